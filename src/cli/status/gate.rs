//! When following a rollout ends, and with which status. A pure function of the reports seen.

use std::time::Duration;

use crate::cli::Exit;
use crate::rollout::facts::RevisionNumber;
use crate::rollout::report::{Doubt, Rollout};
use crate::rollout::state::{NO_ROLLBACK, State};
use crate::rollout::{Report, Time, Uid};

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// All replicas run the new revision and are available
    RolledOut,
    /// And no old pod is still running
    Drained,
}

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub until: Until,
    pub patience: Duration,
    pub stable_for: Duration,
    pub revision: Option<RevisionNumber>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub exit: Exit,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Done,
    Troubled,
    Paused,
    Going,
}

pub struct Gate {
    terms: Terms,
    /// The Deployment and the ReplicaSet being followed, and that one's revision number.
    following: Option<(Uid, Uid, RevisionNumber)>,
    standing: Option<(Standing, Time)>,
}

fn outcome(exit: Exit, message: impl Into<String>) -> Option<Outcome> {
    Some(Outcome { exit, message: message.into() })
}

impl Gate {
    pub fn new(terms: Terms) -> Self {
        Self { terms, following: None, standing: None }
    }

    /// `None` means: keep following.
    pub fn judge(&mut self, report: &Report) -> Option<Outcome> {
        let Some(rollout) = report.sure() else {
            // Time out of contact proves nothing, good or bad.
            self.standing = None;
            let passing = matches!(report.doubt, Some(Doubt::Loading | Doubt::Stale));
            return if passing { None } else { outcome(Exit::Error, report.summary()) };
        };
        if let Some(replaced) = self.replaced(rollout) {
            return outcome(Exit::Replaced, replaced);
        }
        let standing = self.standing(rollout);
        let since = self.standing.filter(|(before, _)| *before == standing).map_or(report.now, |(_, since)| since);
        self.standing = Some((standing, since));
        let lasted = |since: Time, limit: Duration| (report.now - since).to_std().unwrap_or_default() >= limit;
        let patience = self.terms.patience;
        match standing {
            Standing::Done if lasted(since, self.terms.stable_for) => outcome(Exit::Done, ""),
            Standing::Troubled if rollout.state == State::Failed => outcome(Exit::Trouble, NO_ROLLBACK),
            Standing::Troubled if lasted(since, patience) => {
                let message = format!(
                    "it has been {} for {}; nothing was rolled back",
                    rollout.state,
                    humantime::format_duration(patience)
                );
                outcome(Exit::Trouble, message)
            }
            Standing::Paused if lasted(since, patience) => {
                outcome(Exit::Unfinished, "it is paused; resume it with rolltop resume")
            }
            _ => None,
        }
    }

    /// The status of a single look.
    pub fn glance(&mut self, report: &Report) -> Outcome {
        let Some(rollout) = report.sure() else { return Outcome { exit: Exit::Error, message: report.summary() } };
        let exit = match self.standing(rollout) {
            Standing::Done => Exit::Done,
            Standing::Troubled => Exit::Trouble,
            Standing::Paused | Standing::Going => Exit::Unfinished,
        };
        self.replaced(rollout)
            .map_or(Outcome { exit, message: String::new() }, |message| Outcome { exit: Exit::Replaced, message })
    }

    fn standing(&self, rollout: &Rollout) -> Standing {
        match rollout.state {
            // The revision asked for has yet to begin.
            _ if self.terms.revision.is_some() && rollout.revision() < self.terms.revision => Standing::Going,
            State::Complete => Standing::Done,
            State::Draining if self.terms.until == Until::RolledOut => Standing::Done,
            State::Paused => Standing::Paused,
            state if state.troubled() => Standing::Troubled,
            _ => Standing::Going,
        }
    }

    fn replaced(&mut self, rollout: &Rollout) -> Option<String> {
        // Until the controller has seen the template, the ReplicaSet and its number may be the previous release's.
        let set = rollout
            .current
            .as_ref()
            .filter(|set| rollout.deployment.observed() && rollout.deployment.revision == Some(set.revision))?;
        if let Some(wanted) = self.terms.revision {
            return (set.revision > wanted)
                .then(|| format!("revision {wanted} has been replaced by revision {}", set.revision));
        }
        let (deployment, followed, number) =
            self.following.get_or_insert((rollout.deployment.uid.clone(), set.uid.clone(), set.revision));
        if *deployment != rollout.deployment.uid {
            return Some("the Deployment has been deleted and created again".into());
        }
        (*followed != set.uid).then(|| format!("revision {number} has been replaced by revision {}", set.revision))
    }
}
