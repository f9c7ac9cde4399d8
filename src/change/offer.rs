//! The ways back that are on offer for a workload or a release, and the change that goes to one of them.

use super::{Change, Subject, argo, helm};
use crate::cluster::Client;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::revisions::history::RevisionInfo;
use crate::rollout::revisions::undo::{Refusal, Write};
use crate::rollout::{Time, Uid};
use crate::watch::WayBack;

/// A revision to go back to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// A workload's. It is held by UID, since its number changes.
    Revision(Uid),
    /// Helm's revision, or the id of an entry in Argo CD's history.
    Release(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fared {
    Well,
    Badly,
    Unknown,
}

/// One row in the table of revisions.
#[derive(Clone, Debug)]
pub struct Choice {
    /// None for the current revision.
    pub pick: Option<Pick>,
    /// Such as `#13` for a release, or `rev 3` for a workload.
    pub label: String,
    pub began: Option<Time>,
    pub fared: Fared,
    /// How it fared, in a word.
    pub outcome: String,
    pub summary: String,
}

/// Why there is no change to make.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoChange {
    /// It has been made already, which is a success, so that a script may run twice.
    #[error("{why}")]
    Done { why: String, revision: u32 },
    #[error("{0}")]
    Cannot(String),
}

impl From<String> for NoChange {
    fn from(why: String) -> Self {
        Self::Cannot(why)
    }
}

#[derive(Debug)]
pub struct Offer {
    /// Newest first.
    pub choices: Vec<Choice>,
    pub chosen: Option<Pick>,
    pub change: Result<Change, NoChange>,
}

impl Offer {
    pub(super) fn of_none(why: impl ToString) -> Self {
        Self { choices: Vec::new(), chosen: None, change: Err(why.to_string().into()) }
    }

    /// To the revision with this UID. With none, it offers only the deletion that is left of an earlier undo.
    pub fn of_workload(rollout: &Rollout, revision: Option<Uid>) -> Self {
        let choices = choices(rollout);
        let write = match &revision {
            Some(uid) => rollout.plan_undo(uid, true).map(|plan| Write::Undo(plan.into())).map_err(|it| it.to_string()),
            None if let Some(deletion) = rollout.plan_deletion() => Ok(deletion),
            None if choices.iter().all(|choice| choice.pick.is_none()) => Err(Refusal::NoHistory.to_string()),
            None => {
                let why = rollout.history.last_good.as_ref().err().map(|why| why.sentence(rollout.now) + " ");
                Err(format!("{}No revision is chosen. Press j to pick one yourself.", why.unwrap_or_default()))
            }
        };
        let change = write.and_then(|write| Change::of_write(write, Some(rollout))).map_err(NoChange::Cannot);
        Self { choices, chosen: revision.map(Pick::Revision), change }
    }

    /// Undoes the failing workloads of a release, and leaves the rest.
    pub fn of_members(report: &ReleaseReport) -> Self {
        let (namespace, reference) = (report.subject.namespace.clone(), report.subject.name.clone());
        let name = report.failing().next().map(|first| first.workload.target.name.clone()).unwrap_or_default();
        let none = "No failing workload has a last good revision that would help. Open one to see why.";
        let change = only_the_failing(Subject { namespace, name, reference }, report).ok_or(none.to_owned().into());
        Self { choices: Vec::new(), chosen: None, change }
    }

    /// To the revision `wanted`, or else the last good one. `dry_runs` allows asking the server what a write would leave.
    pub async fn of_release(
        client: &Client,
        way_back: &WayBack,
        report: &ReleaseReport,
        wanted: Option<u32>,
        dry_runs: bool,
    ) -> Self {
        let mut offer = match way_back {
            WayBack::HelmRollback(id) => helm::offer(client, id, report, wanted, dry_runs).await,
            // Argo CD would revert an undo of only some of its workloads.
            WayBack::Sync(client) => return argo::offer(client, report, wanted).await,
            WayBack::EachMember => return Self::of_members(report),
        };
        if let Ok(change) = &mut offer.change {
            change.instead = only_the_failing(change.subject.clone(), report).map(Box::new);
        }
        offer
    }
}

/// The revisions of a release and how each fared, newest first.
pub async fn release_choices(client: &Client, way_back: &WayBack, report: &ReleaseReport) -> Vec<Choice> {
    match (way_back, &report.application) {
        (WayBack::HelmRollback(id), _) => helm::choices(client, id, report).await,
        (_, Some(watched)) => argo::choices(watched, report),
        _ => Vec::new(),
    }
}

pub fn choices(rollout: &Rollout) -> Vec<Choice> {
    let choice = |revision: &RevisionInfo| {
        let outcome = revision.outcome().unwrap_or_default();
        let (fared, outcome) = match rollout.history.objection(revision) {
            _ if revision.current && rollout.state.troubled() => (Fared::Badly, rollout.state.to_string()),
            _ if revision.current => (Fared::Unknown, "current".into()),
            Some(_) if outcome.is_empty() => (Fared::Badly, "failed".into()),
            Some(_) => (Fared::Badly, outcome.split(':').next().unwrap_or_default().into()),
            None if revision.steady > 0 || outcome == "completed" => (Fared::Well, outcome),
            None => (Fared::Unknown, outcome),
        };
        Choice {
            pick: (!revision.current).then(|| Pick::Revision(revision.uid.clone())),
            label: format!("rev {}", revision.number),
            began: revision.began,
            summary: revision.summary(),
            fared,
            outcome,
        }
    };
    rollout.history.revisions().map(choice).collect()
}

/// Undoes each workload that is failing, and that an undo of its own may help.
fn only_the_failing(subject: Subject, report: &ReleaseReport) -> Option<Change> {
    let failing = report.failing().filter(|rollout| rollout.beyond_undo().is_none());
    let undo = |rollout: &Rollout| Offer::of_workload(rollout, Some(rollout.last_good()?.uid.clone())).change.ok();
    Change::of_members(subject, failing.filter_map(undo).collect())
}
