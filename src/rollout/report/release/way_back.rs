//! Whether trouble is undone by going back with the whole release, or with its workloads alone.

use super::ReleaseReport;
use crate::rollout::diagnosis::config;
use crate::rollout::model::release::{Record, Tool};
use crate::rollout::model::{Area, last_writer};
use crate::rollout::report::Rollout;

/// Whether an undo of this workload would leave something that its Helm release has changed with it.
pub fn needs_its_release(rollout: &Rollout, record: Option<&Record>) -> bool {
    let used = config::used_by(&rollout.workload.template);
    let has_changed_config = |record: &Record| {
        let is_its = |id| record.changes.iter().any(|change| change.is_of(id));
        let has_new_pods = rollout.state.troubled() || record.has_changed(&(&rollout.workload.target).into());
        record.applied && !record.is_rollback && has_new_pods && used.iter().any(is_its)
    };
    let is_helms = rollout.history.bad_config.as_ref().is_some_and(|config| config.rollback.is_some());
    is_helms
        || record.is_some_and(|record| {
            !is_changed_by_hand(rollout, record) && (has_changed_config(record) || rollout.has_only_a_broken_service())
        })
}

/// Its template was written after Helm had finished, and by another tool.
fn is_changed_by_hand(rollout: &Rollout, record: &Record) -> bool {
    let writer = last_writer(&rollout.workload.writers, Area::Template);
    record.status.succeeded()
        && writer.is_some_and(|it| Tool::of_manager(&it.manager).is_none() && Some(it.at) >= record.finished())
}

impl ReleaseReport {
    /// The workloads that are in trouble.
    pub fn failing(&self) -> impl Iterator<Item = &Rollout> {
        self.rollouts().map(|(_, rollout)| rollout).filter(|rollout| rollout.state.troubled())
    }

    /// It has no revisions of its own, or all its trouble is in templates that were changed by hand since the latest.
    pub fn is_undone_by_members(&self) -> bool {
        let Some(record) = &self.record else { return self.owner.is_none() };
        let mut failing = self.failing().peekable();
        failing.peek().is_some()
            && failing.all(|rollout| {
                // An undo by hand that did not help leaves the release as the way back.
                let was_undone = rollout.history.revisions().any(|revision| revision.came_by_undo);
                is_changed_by_hand(rollout, record) && !was_undone && !needs_its_release(rollout, Some(record))
            })
    }
}
