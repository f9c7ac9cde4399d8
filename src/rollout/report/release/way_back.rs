//! Whether trouble is undone by going back with the whole release or with its workloads alone, and which have gone back.

use chrono::TimeDelta;

use super::{Member, ReleaseReport};
use crate::rollout::diagnosis::config;
use crate::rollout::model::release::{Record, Tool};
use crate::rollout::model::{Area, Writer, last_writer};
use crate::rollout::report::Rollout;
use crate::text::some_of;

/// A controller makes a template's revision within about this long.
const NEW_REVISION: TimeDelta = TimeDelta::seconds(5);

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

/// Whether an undo has taken the workload to a revision from before this record.
fn has_left(rollout: &Rollout, record: &Record) -> bool {
    let Some(began) = record.creation_timestamp.map(|began| began.0) else { return false };
    let first_since = rollout.revisions.iter().map(|revision| revision.created).filter(|at| *at >= began).min();
    // The undo of a later edit may have come back to the record's own template.
    let was_edited = first_since.zip(record.finished()).is_some_and(|(made, finished)| made > finished + NEW_REVISION);
    let written = rollout.workload.template_written();
    rollout.current().is_some_and(|current| current.created < began) && written >= Some(began) && !was_edited
}

impl ReleaseReport {
    /// Names the workloads that were undone by hand, and so no longer run what their owner's revision has.
    pub fn gone_back(&self) -> Option<String> {
        let has_gone_back = |(member, rollout): &(&Member, &Rollout)| {
            let writer = last_writer(&rollout.workload.writers, Area::Template);
            writer.is_some_and(Writer::is_a_person)
                && rollout.history.revisions().any(|revision| revision.came_by_undo)
                && (self.record.as_ref().is_some_and(|record| has_left(rollout, record))
                    || self.application.as_ref().is_some_and(|it| it.application.is_out_of_sync(&member.id)))
        };
        let names = some_of(self.rollouts().filter(has_gone_back).map(|(member, _)| member.id.reference()));
        (!names.is_empty()).then(|| format!("{names} has gone back, and no longer runs what {} has", self.subject.name))
    }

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
