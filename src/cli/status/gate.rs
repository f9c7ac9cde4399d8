//! When following a rollout ends, and with which status. A pure function of the reports seen.

mod release;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use crate::cli::Exit;
use crate::rollout::diagnosis::causes::{Cause, Severity};
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::{RevisionNumber, Workload};
use crate::rollout::report::{Doubt, Rollout};
use crate::rollout::{Report, Time, Uid};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);
const NOT_UNDONE: &str = "; nothing was rolled back";

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// All replicas run the new revision and are available
    RolledOut,
    /// The same as rolled-out, and no old pod is still running
    Drained,
}

#[derive(Clone, Debug)]
pub struct Terms {
    pub until: Until,
    /// None is [`DEFAULT_PATIENCE`], and for a crash loop also the kubelet's next restart.
    pub patience: Option<Duration>,
    pub stable_for: Duration,
    pub revision: Option<RevisionNumber>,
    /// To follow an undo: the workload that it was made on, and the generation that it gave.
    pub undo: Option<(Uid, i64)>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub exit: Exit,
    pub message: String,
}

impl Outcome {
    /// Without the words that an undo makes untrue.
    pub fn beside_an_undo(self) -> Self {
        Self { message: self.message.trim_end_matches(NOT_UNDONE).into(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Done,
    Troubled,
    Paused,
    Going,
}

impl Progress {
    fn of(state: State, until: Until) -> Self {
        match state {
            State::Complete | State::Held => Self::Done,
            State::Draining if until == Until::RolledOut => Self::Done,
            State::Paused => Self::Paused,
            state if state.troubled() => Self::Troubled,
            _ => Self::Going,
        }
    }

    fn exit(self) -> Exit {
        match self {
            Self::Done => Exit::Done,
            Self::Troubled => Exit::Trouble,
            Self::Paused | Self::Going => Exit::Unfinished,
        }
    }
}

/// The status of a single look at something in this state.
pub fn exit_for(state: State, until: Until) -> Exit {
    Progress::of(state, until).exit()
}

pub struct Gate {
    terms: Terms,
    /// The workload as it was first seen, whose template is the one being followed, and that one's revision number.
    following: Option<(Arc<Workload>, Option<RevisionNumber>)>,
    /// How the rollout stands, and since when.
    progress: Option<(Progress, Time)>,
}

fn outcome(exit: Exit, message: impl Into<String>) -> Option<Outcome> {
    Some(Outcome { exit, message: message.into() })
}

/// Whether all of these causes that make it `state` are containers that the kubelet may yet restart with success, and
/// that have not ended again since `due`.
fn awaits_restart<'a>(state: State, causes: impl Iterator<Item = &'a Cause>, due: Time) -> bool {
    let least = if state == State::Degraded { Severity::Failing } else { Severity::Blocking };
    let mut troubles = causes.filter(|cause| cause.severity >= least).peekable();
    troubles.peek().is_some() && troubles.all(|cause| cause.early_exit.is_some_and(|at| at < due))
}

impl Gate {
    pub fn new(terms: Terms) -> Self {
        Self { terms, following: None, progress: None }
    }

    /// Whether success takes time as well.
    pub fn waits(&self) -> bool {
        !self.terms.stable_for.is_zero()
    }

    /// Whether the watch has yet to bring the undo.
    pub fn lags(&self, report: &Report) -> bool {
        let seen = report.sure().map(|rollout| &rollout.workload).zip(self.terms.undo.as_ref());
        seen.is_some_and(|(seen, (uid, generation))| seen.uid == *uid && seen.generation < *generation)
    }

    /// `None` means: keep following.
    pub fn judge(&mut self, report: &Report) -> Option<Outcome> {
        let Some(rollout) = report.sure() else {
            // Time out of contact proves nothing, good or bad.
            self.progress = None;
            let passing = matches!(report.doubt, Some(Doubt::Loading | Doubt::Stale));
            return if passing { None } else { outcome(Exit::Error, report.summary()) };
        };
        if self.lags(report) {
            return None;
        }
        let revert = rollout.notes.iter().find(|note| note.code == NoteCode::UndoReverted && self.terms.undo.is_some());
        if let Some(replaced) = revert.map(|note| note.summary.clone()).or_else(|| self.replaced(rollout)) {
            return outcome(Exit::Replaced, replaced);
        }
        let failure = rollout.failure.as_ref().map_or("", |failure| failure.summary.as_str());
        let failure = (rollout.state == State::Failed).then_some(failure);
        self.weigh(self.progress(rollout), rollout.state, failure, rollout.causes.iter(), report.now)
    }

    /// Whether it has stood like this for long enough. A `failure` needs no patience.
    fn weigh<'a>(
        &mut self,
        progress: Progress,
        state: State,
        failure: Option<&str>,
        causes: impl Iterator<Item = &'a Cause>,
        now: Time,
    ) -> Option<Outcome> {
        let since = self.progress.filter(|(before, _)| *before == progress).map_or(now, |(_, since)| since);
        self.progress = Some((progress, since));
        let lasted = |since: Time, limit: Duration| (now - since).to_std().unwrap_or_default() >= limit;
        let patience = self.terms.patience.unwrap_or(DEFAULT_PATIENCE);
        match progress {
            Progress::Done if lasted(since, self.terms.stable_for) => outcome(Exit::Done, ""),
            Progress::Troubled if let Some(failure) = failure => outcome(Exit::Trouble, failure),
            Progress::Troubled if self.terms.patience.is_none() && awaits_restart(state, causes, since + patience) => {
                None
            }
            Progress::Troubled if lasted(since, patience) => outcome(
                Exit::Trouble,
                format!("it has been {state} for {}{NOT_UNDONE}", humantime::format_duration(patience)),
            ),
            Progress::Paused if lasted(since, patience) => {
                outcome(Exit::Unfinished, "it is paused; resume it with rolltop resume")
            }
            _ => None,
        }
    }

    /// The status of a single look.
    pub fn glance(&mut self, report: &Report) -> Outcome {
        let Some(rollout) = report.sure() else { return Outcome { exit: Exit::Error, message: report.summary() } };
        let exit = self.progress(rollout).exit();
        self.replaced(rollout)
            .map_or(Outcome { exit, message: String::new() }, |message| Outcome { exit: Exit::Replaced, message })
    }

    fn progress(&self, rollout: &Rollout) -> Progress {
        let asked_for_later = rollout.revision().zip(self.terms.revision).is_some_and(|(now, wanted)| now < wanted);
        // The revision asked for, or the one that replaces it, has yet to be numbered.
        let is_early = asked_for_later || (self.overtaken(rollout) && !rollout.state.troubled());
        if is_early { Progress::Going } else { Progress::of(rollout.state, self.terms.until) }
    }

    /// Whether the workload no longer has the template being followed.
    fn overtaken(&self, rollout: &Rollout) -> bool {
        self.following.as_ref().is_some_and(|(first, _)| !first.template.same_as(&rollout.workload.template))
    }

    fn replaced(&mut self, rollout: &Rollout) -> Option<String> {
        let workload = &rollout.workload;
        // Until the controller has seen the template, the revision's number may be that of an earlier turn.
        let number =
            rollout.revision().filter(|_| rollout.current().is_some_and(|current| workload.is_numbered(current)));
        if let Some(wanted) = self.terms.revision {
            let number = number.filter(|number| *number > wanted)?;
            return Some(format!("revision {wanted} has been replaced by revision {number}"));
        }
        let reverted = rollout.notes.iter().find(|note| note.code == NoteCode::ReleaseReverted);
        if let Some(note) = reverted.filter(|_| self.terms.undo.is_none()) {
            return Some(note.summary.clone());
        }
        let overtaken = self.overtaken(rollout);
        let (first, followed) = self.following.get_or_insert((workload.clone(), None));
        if first.uid != workload.uid {
            return Some(format!("the {} has been deleted and created again", workload.target.kind));
        }
        if !overtaken {
            *followed = followed.or(number);
            return None;
        }
        let was = followed.map_or("the release being followed".into(), |number| format!("revision {number}"));
        let held_back = workload.paused || workload.strategy == Strategy::Recreate;
        let by = number.map(|number| format!("revision {number}")).or(held_back.then(|| "another template".into()))?;
        Some(format!("{was} has been replaced by {by}"))
    }
}
