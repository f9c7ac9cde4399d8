//! A failed `--check` counts against the release, and against the members that the release changed.

use super::Member;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, Severity, UndoHelps};
use crate::rollout::model::release::Record;
use crate::rollout::report::Rollout;
use crate::rollout::report::list::WorkloadRow;

/// Takes the failed check from the members that the release left alone. If that is all of them, gives it back as the
/// release's own cause.
pub fn share_out(members: &mut [Member], record: Option<&Record>) -> Option<Cause> {
    fn rollout(member: &Member) -> Option<&Rollout> {
        let report = member.workload().filter(|report| report.target.kind.rolls_out())?;
        report.without_check.as_deref().unwrap_or(report).sure()
    }
    members.iter().find(|member| member.report.without_check.is_some())?;
    // Without a record, the release is the latest rollout and those that overlap it.
    let latest = members.iter().filter_map(|member| rollout(member)?.began()).max();
    let is_changed = |member: &Member| match (record, rollout(member)) {
        (_, None) => record.is_none() && latest.is_none(),
        (Some(record), _) => record.from.is_none() || record.change_of(&member.id).is_some(),
        (None, Some(rollout)) => rollout.began() == latest || !rollout.finished || rollout.since >= latest,
    };
    let has_changed_any = members.iter().any(is_changed);
    let mut failure = None;
    for member in members.iter_mut().filter(|member| !is_changed(member)) {
        let Some(report) = member.report.without_check.clone() else { continue };
        failure = member.causes.drain(..).find(|cause| cause.code == CauseCode::CheckFailed).or(failure);
        member.causes.extend(report.sure().into_iter().flat_map(|rollout| rollout.causes.clone()));
        member.row = WorkloadRow::of(&report);
        member.report = report;
    }
    let failure = failure.filter(|cause| !has_changed_any && cause.severity > Severity::Waiting)?;
    // Its last sentence is about that member's own rollout, which was an earlier release.
    let summary = failure.summary.rsplit_once(". ").map_or(failure.summary.clone(), |(fact, _)| format!("{fact}."));
    let fix = "The release changed no workload. Look at what else it changed, and run the command by hand.".into();
    Some(Cause { summary, fix, command: None, undo_helps: UndoHelps::Maybe, ..failure })
}
