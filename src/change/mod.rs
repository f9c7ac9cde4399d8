//! Plans, checks and makes every write.
//!
//! A [`Change`] is a list of steps and their effects on the live objects. [`rules`] and [`checks`] give its findings,
//! [`policy`] decides whether it may go ahead, [`preview`] says what it does, and [`make`] ends in an [`Outcome`].

pub mod argo;
pub mod checks;
mod delete;
mod effect;
mod helm;
mod managers;
pub mod offer;
mod outcome;
mod patch;
pub mod policy;
pub mod preview;
mod promotion;
mod restore;
mod rules;
mod workload;

use std::sync::Arc;

pub use effect::{Effect, Verb};
pub use helm::Rollback;
pub use outcome::Outcome;
pub use patch::read as read_workload;

use crate::cluster::Client;
use crate::command::Command;
use crate::rollout::Uid;
use crate::rollout::model::Workload;
use crate::rollout::report::release::ReleaseReport;
pub use crate::rollout::revisions::finding::{Checked, Finding, FindingCode, Reader};
use crate::rollout::revisions::settings;
use crate::rollout::revisions::undo::{UndoPlan, Write};

#[derive(Clone, Debug)]
pub enum Step {
    /// To one workload, or to its pods.
    Write(Write),
    HelmRollback(Arc<Rollback>),
    /// To an Argo CD Application.
    Sync(Arc<argo::Sync>),
    /// To an object that was edited by hand.
    Restore(Arc<restore::Restore>),
}

#[derive(Clone, Debug)]
pub struct Change {
    pub subject: Subject,
    pub steps: Vec<Step>,
    pub effects: Vec<Effect>,
    /// What is known to stand against it before any check has run.
    pub findings: Vec<Finding>,
    /// For a way back: what speaks for the revision, if it is the last good one.
    pub standing: Option<Standing>,
    pub words: Words,
    /// The same change with kubectl or Helm.
    pub command: Option<Command>,
    /// A smaller change, to offer where a blocker stops this one.
    pub instead: Option<Box<Change>>,
}

/// What is changed, as the user named it.
#[derive(Clone, Debug)]
pub struct Subject {
    pub namespace: String,
    /// What has to be typed to override a blocker.
    pub name: String,
    /// Such as `deploy/api` or `helm/shop`.
    pub reference: String,
}

#[derive(Clone, Debug)]
pub struct Standing {
    pub sentence: String,
    /// It is known to have run well, so it gets a tick.
    pub is_proven: bool,
    /// Why it is not good enough to be chosen with nobody there.
    pub doubt: Option<String>,
}

/// How every view speaks of a change.
#[derive(Clone, Debug, Default)]
pub struct Words {
    /// Such as `undo`.
    pub noun: &'static str,
    /// Such as `Undo to rev 3`.
    pub title: String,
    /// To follow "Enter:", such as `undo to rev 3`.
    pub verb: String,
    pub headline: String,
    /// What follows from it, in sentences.
    pub details: Vec<String>,
    /// Details that need attention.
    pub cautions: Vec<String>,
    /// What it leaves as it is.
    pub limits: Option<String>,
    /// What to say once it is made.
    pub done: String,
}

/// What [`make`] did.
pub struct Made {
    pub outcome: Outcome,
    /// Each workload that was patched, with its generation afterwards.
    pub generations: Vec<(Uid, i64)>,
}

impl Change {
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.steps.iter().filter_map(|step| if let Step::Write(write) = step { Some(write) } else { None })
    }

    /// For each workload that goes back to a revision that the cluster still has.
    fn undos(&self) -> impl Iterator<Item = &UndoPlan> {
        self.steps.iter().flat_map(|step| match step {
            Step::Write(Write::Undo(plan)) => std::slice::from_ref(&**plan),
            Step::Write(_) | Step::Restore(_) => &[],
            Step::HelmRollback(rollback) => &rollback.undos,
            Step::Sync(sync) => &sync.undos,
        })
    }

    /// Without its command, and with no value but images and counts. It can then be put into a recording.
    pub fn without_values(&self) -> Self {
        let mut change = Self { command: None, instead: None, ..self.clone() };
        for shown in change.effects.iter_mut().flat_map(|effect| &mut effect.fields).map(|field| &mut field.shown) {
            shown.lines.clear();
            if shown.key != "replicas" {
                (shown.from, shown.to) = (None, None);
            }
        }
        change
    }

    pub fn doubt(&self) -> Option<&str> {
        self.standing.as_ref()?.doubt.as_deref()
    }

    /// Whether it starts a rollout, which is then worth following.
    pub fn replaces_pods(&self) -> bool {
        let keeps_pods = |step: &Step| {
            matches!(
                step,
                Step::Write(Write::Pause(_) | Write::Resume(_) | Write::Settings(_) | Write::Advance(..))
                    | Step::Restore(_)
            )
        };
        !self.steps.iter().all(keeps_pods)
    }

    /// Why a write to this workload would be refused, if a later change has overtaken the preview.
    pub fn overtaken_in(&self, now: &Workload) -> Option<String> {
        self.writes().filter(|write| write.workload().target == now.target).find_map(|write| {
            let then = write.workload();
            let has_landed = then.uid != now.uid || !then.template.same_as(&now.template);
            match write {
                Write::Pause(_) => None,
                _ if has_landed => Some(patch::TEMPLATE_CHANGED.into()),
                _ if promotion::has_moved(write, now) => Some(promotion::MOVED_ON.into()),
                Write::Settings(change) if change.is_overtaken(now) => Some(settings::OVERTAKEN.into()),
                _ => None,
            }
        })
    }

    /// The same for a release and its members.
    pub fn overtaken_in_release(&self, release: &ReleaseReport) -> Option<String> {
        let of_step = |step: &Step| match step {
            Step::HelmRollback(rollback) => rollback.overtaken_by(release.record.as_ref()?),
            Step::Sync(sync) => sync.overtaken_by(&release.application.as_ref()?.application),
            Step::Restore(_) => None,
            Step::Write(_) => release.rollouts().find_map(|(_, rollout)| self.overtaken_in(&rollout.workload)),
        };
        self.steps.iter().find_map(of_step)
    }

    /// Adds what the rules find in its effects.
    fn judged(mut self) -> Self {
        self.findings.extend(rules::findings(&self.effects));
        self.findings.sort_by_key(|finding| finding.code);
        self
    }
}

/// Makes the steps in order, and stops at the first that fails. `manager` replaces rolltop's own field manager.
pub async fn make(client: &Client, change: &Change, manager: Option<&str>) -> Made {
    let mut generations = Vec::new();
    for (at, step) in change.steps.iter().enumerate() {
        let outcome = match step {
            Step::Write(write) => patch::make(client, write, manager, &mut generations).await,
            Step::Sync(sync) => argo::make(sync).await,
            Step::Restore(restore) => restore.make(client).await,
            Step::HelmRollback(rollback) => helm::make(client, rollback, &change.effects).await,
        };
        if outcome != Outcome::Made {
            let done = format!("{at} of its {} steps were made.", change.steps.len());
            return Made { outcome: if at == 0 { outcome } else { outcome.after(&done) }, generations };
        }
    }
    Made { outcome: Outcome::Made, generations }
}
