//! What Helm's latest record says of a release.

use chrono::TimeDelta;

use super::{Member, OwnerStatus};
use crate::command::Command;
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::message;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::meta;
use crate::rollout::model::release::{Record, Status};
use crate::text::some_of;

/// Helm waits five minutes at a time unless told otherwise, and leaves no sign when it is killed.
const LONG_PENDING: TimeDelta = TimeDelta::minutes(10);

pub fn status(record: &Record, members: &[Member], now: Time) -> OwnerStatus {
    let cause = of_record(record, members, now);
    let is_abandoned = cause.as_ref().is_some_and(|cause| cause.code == CauseCode::ReleasePending);
    let hook_fails = members.iter().any(|member| member.hook.is_some() && member.row.state.troubled());
    // An earlier revision that failed may have applied some of the same changes.
    let runs_first_hook =
        |member: &Member| member.is_running_hook() && member.hook.iter().any(|it| it.event.starts_with("pre-"));
    let is_early = !record.applied || !record.not_applied.is_empty() || members.iter().any(runs_first_hook);
    let status = record.status;
    let state = match status {
        Status::Failed => State::Failed,
        _ if is_abandoned => State::Stuck,
        _ if status.is_pending() => State::Progressing,
        _ if status.succeeded() => State::Complete,
        _ => State::Unknown,
    };
    OwnerStatus {
        revision: record.revision.to_string().into(),
        revisions: record.revisions(),
        state,
        since: meta::time(record.creation_timestamp),
        causes: cause.into_iter().collect(),
        is_working: status.is_pending(),
        holds_members: status.is_pending()
            && is_early
            && !has_reached_members(record, members)
            && !hook_fails
            && !is_abandoned,
        gone: (state == State::Unknown).then(|| format!("Helm says that it is {}", status.word())),
        arrival: None,
        waiting_for: (!status.succeeded()).then(|| format!("Waiting for Helm: the release is {}.", status.word())),
    }
}

/// Whether a workload shows that Helm has applied this revision. Its record does not: the last hook that runs first stays
/// `Running` there throughout `--wait`.
pub fn has_reached_members(record: &Record, members: &[Member]) -> bool {
    let is_written = |member: &Member| {
        let written = member.workload().and_then(|report| report.sure()?.workload.template_written());
        let is_changed = record.from.is_none() || record.change_of(&member.id).is_some();
        member.hook.is_none() && is_changed && written.is_some() && written >= meta::time(record.creation_timestamp)
    };
    members.iter().any(is_written) && !members.iter().any(Member::is_running_hook)
}

pub fn what_was_applied(record: &Record) -> String {
    let revision = record.revision;
    let missing = some_of(record.not_applied.iter().map(|object| object.id().reference()));
    // Helm's record is right about a revision that has succeeded, or whose first hooks have failed.
    let is_sure =
        record.is_verified || record.status.succeeded() || (record.status == Status::Failed && !record.applied);
    match (record.applied, is_sure, record.from) {
        (true, ..) if !missing.is_empty() => {
            format!("Revision {revision} has been applied only in part, and not to {missing}.")
        }
        (true, true, _) => format!("The objects of revision {revision} have been applied."),
        (true, false, _) => format!("Some or all objects of revision {revision} may have been applied."),
        (false, true, Some(from)) => {
            format!("Nothing of revision {revision} has been applied: revision {from} still runs.")
        }
        (false, true, None) => "Nothing of the release has been applied.".into(),
        (false, false, _) => format!("By Helm's record, revision {revision} has not got past its first hooks."),
    }
}

fn of_record(record: &Record, members: &[Member], now: Time) -> Option<Cause> {
    let began = record.began().unwrap_or(now);
    let (revision, status) = (record.revision, record.status.word());
    let cause = match record.status {
        Status::Uninstalled => {
            let summary = "Helm has uninstalled the release, and kept its history.".into();
            let fix = "If that was a mistake, this installs its last revision again. Deleted data does not come back.";
            let command = Command::helm(&["rollback", &record.name, &revision.to_string(), "-n", &record.namespace]);
            let cause = Cause::new(CauseCode::MissingMember, began, summary, fix).with_command(command);
            return Some(Cause { undo_helps: UndoHelps::Yes, ..cause });
        }
        Status::Failed => {
            let why = record.message.split_once(" failed: ").map_or(record.message.as_str(), |(_, why)| why);
            let why = message::of_refusal(why);
            let summary =
                format!("Helm says that revision {revision} has failed: {}.", why.trim_end_matches(['.', '\n']));
            Cause::new(
                CauseCode::ReleaseFailed,
                began,
                summary,
                "Fix what failed and upgrade again, or undo the release.",
            )
        }
        _ if record.status.is_pending()
            && now - began > LONG_PENDING
            && !members.iter().any(|it| it.is_running_hook() || (it.counts && it.row.state == State::Progressing)) =>
        {
            let summary =
                format!("Revision {revision} has been {status} for over 10 minutes, so Helm may have been killed.");
            let fix = "Helm refuses upgrades while a revision is pending. If no Helm is running, undo the release.";
            Cause::new(CauseCode::ReleasePending, began + LONG_PENDING, summary, fix)
        }
        _ => return None,
    };
    let Record { name, namespace, .. } = record;
    Some(match record.from {
        Some(_) => {
            let only_status = "Fix what failed and upgrade again. An undo only clears Helm's failed status.";
            let cause = match record.status == Status::Failed && !record.applied {
                true => Cause { fix: only_status.into(), undo_helps: UndoHelps::Maybe, ..cause },
                false => Cause { undo_helps: UndoHelps::Yes, ..cause },
            };
            cause.noting([what_was_applied(record)]).with_command(Command::rolltop(&[
                "undo",
                &format!("helm/{name}"),
                "-n",
                namespace,
            ]))
        }
        None => Cause {
            fix: "There is no revision to go back to. Fix it, uninstall it, and install it again.".into(),
            ..cause
        }
        .with_command(Command::helm(&["uninstall", name, "-n", namespace])),
    })
}
