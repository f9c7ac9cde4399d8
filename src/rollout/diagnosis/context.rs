//! One moment of a rollout, as every rule sees it.

use super::check::Check;
use super::pending::{self, Group, Stage};
use super::terminating::{self, Terminating};
use super::traffic::Traffic;
use crate::rollout::Tracker;
use crate::rollout::kinds::Progress;
use crate::rollout::model::Kind;
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::tracker::{Health, Snapshot};

/// A [`Snapshot`], with what many rules would otherwise each work out.
pub struct Context<'a> {
    pub tracker: &'a Tracker,
    pub snapshot: Snapshot,
    pub progress: Progress,
    /// The current revision's pods that are not plainly well, and any older ones that the controller waits for.
    pub groups: Vec<Group>,
    pub terminating: Vec<Terminating>,
    pub traffic: Traffic,
    pub check: Option<Check>,
    /// From the revision before to the workload's template.
    pub changes: Vec<Difference>,
}

impl<'a> Context<'a> {
    pub fn new(tracker: &'a Tracker, mut snapshot: Snapshot) -> Self {
        let progress =
            snapshot.workload.target.kind.controller().progress(&mut snapshot, tracker).without_guessing(&snapshot);
        let current = snapshot.current().filter(|_| snapshot.pods_known);
        let mut groups = current.map(|revision| pending::groups(revision, snapshot.now)).unwrap_or_default();
        pending::leave_out(&mut groups, |pod| progress.skips(pod));
        groups.extend(pending::of_old_pods(&snapshot, &progress.awaited_old_pods));
        // A Job's pods are meant to end, and the rule for `job-failed` tells of those that end badly.
        if let Some(run) = &snapshot.workload.run {
            let has_run = |group: &Group| {
                group.stage >= Stage::Rejected
                    && group.status().is_none_or(|status| status.waiting().is_none() || status.last_exit().is_some())
            };
            groups.retain(|group| !run.has_ended() && !has_run(group));
        }
        let template = &snapshot.workload.template;
        Self {
            tracker,
            check: Check::new(tracker, &snapshot, &progress).filter(|_| snapshot.workload.target.kind.rolls_out()),
            progress,
            groups,
            terminating: terminating::list(&snapshot, tracker),
            traffic: Traffic::new(tracker, &snapshot),
            changes: snapshot.previous().map(|old| tracker.differences(&old.template, template)).unwrap_or_default(),
            snapshot,
        }
    }

    pub fn kind(&self) -> Kind {
        self.workload.target.kind
    }

    /// Whether a feed's objects can be relied on.
    pub fn has(&self, feed: &Feed) -> bool {
        *self.tracker.feeds.health(feed) == Health::Live
    }

    pub fn is_forbidden(&self, feed: &Feed) -> bool {
        matches!(self.tracker.feeds.health(feed), Health::Denied(_))
    }
}

impl std::ops::Deref for Context<'_> {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}
