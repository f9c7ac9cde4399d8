//! `sync-failed`: a commit cannot be rendered, or cannot be applied.

use super::{Stage, command};
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, Severity, UndoHelps};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::application::message::{self, Fault};
use crate::rollout::model::application::{Condition, OperationState, Resource, SyncStatus, Watched};
use crate::rollout::model::meta;
use crate::text::clip;

/// Fewer failed tries than this may be a wait for something that is late, such as a webhook or a new kind.
const TRIES: i64 = 3;
const LONGEST_REASON: usize = 400;

/// `FILE: REASON`.
pub fn in_short(message: &str) -> String {
    let Fault { file, reason } = message::cut(message);
    let reason = clip(&reason, LONGEST_REASON);
    file.map_or_else(|| reason.to_string(), |file| format!("{file}: {reason}"))
}

/// Argo CD has no manifests to apply, or will not apply them.
pub fn of_comparison(watched: &Watched, error: &Condition, now: Time) -> Stage {
    let app = &watched.application;
    let since = meta::time(error.last_transition_time).unwrap_or(now);
    let is_rendering = error.message.starts_with("Failed to load target state");
    // Without a file, the fault may be in reaching Git, and may pass.
    let is_in_a_file = is_rendering && message::cut(&error.message).file.is_some();
    let (what, fix) = match error.kind.as_str() {
        _ if is_in_a_file => ("Argo CD cannot render the newest commit", "Correct that file, and push."),
        _ if is_rendering => {
            ("Argo CD cannot render the newest commit", "Correct the commit, or the Application's source.")
        }
        "SyncError" => ("Argo CD will not sync", "Correct the commit, or sync it by hand in Argo CD."),
        "InvalidSpecError" => ("Argo CD refuses this Application", "Correct the Application, or its project."),
        _ => ("Argo CD cannot compare Git with the cluster", "Correct what it reports."),
    };
    let summary = format!("{what}: {}.", in_short(&error.message));
    let running = app.status.history.last().map(|last| format!("Nothing was applied, so {} still runs.", last.commits));
    let cause = Cause::new(CauseCode::SyncFailed, since, summary, fix).noting(running);
    Stage::of(if is_in_a_file { State::Failed } else { State::Stuck }, cause)
}

/// A sync that has failed, or the last try of one that is being tried again.
pub fn of_sync(watched: &Watched, sync: &OperationState, now: Time) -> Stage {
    let (app, commits) = (&watched.application, sync.commits());
    let results = || sync.sync_result.iter().flat_map(|result| &result.resources);
    let refused = results().find(|it| it.status == SyncStatus::SyncFailed);
    let failed = refused.or_else(|| results().find(|it| it.hook_phase.has_failed()));
    let why = match failed {
        _ if sync.message.starts_with("Operation terminated") => "it was terminated".into(),
        Some(Resource { hook_type, message, .. }) if refused.is_none() && !hook_type.is_empty() => {
            format!("its {hook_type} hook {} has failed: {}", named(failed), in_short(message))
        }
        Some(resource) if refused.is_none() => {
            format!("{} is not healthy: {}", named(failed), in_short(&resource.message))
        }
        Some(resource) => format!("{} was refused: {}", named(failed), in_short(&resource.message)),
        None => in_short(&sync.message),
    };
    let is_final = !sync.phase.is_running();
    let is_invalid = refused
        .is_some_and(|it| [" is invalid: ", "cannot be handled as"].iter().any(|words| it.message.contains(words)));
    let (state, severity) = match is_final {
        true => (State::Failed, Severity::Blocking),
        false if is_invalid || sync.retry_count >= TRIES => (State::Stuck, Severity::Blocking),
        false => (State::Progressing, Severity::Failing),
    };
    let next = match (is_final, app.automated()) {
        (true, Some(_)) => "Argo CD has given up on this commit, and does not try it again.".into(),
        (true, None) => "Nothing tries it again.".into(),
        (false, _) if sync.operation.retry.limit < 0 => "Argo CD tries it again for ever.".into(),
        (false, _) => format!("Argo CD tries it again, up to {} times.", sync.operation.retry.limit),
    };
    let has_applied =
        results().any(|it| it.hook_type.is_empty() && it.status == SyncStatus::Synced && it.sync_phase == "Sync");
    let applied = match (has_applied, app.status.history.last()) {
        (true, _) => format!("Some objects of {commits} have been applied."),
        (false, Some(last)) => format!("Nothing of {commits} has been applied, so {} still runs.", last.commits),
        (false, None) => "Nothing has been applied.".into(),
    };
    let since = meta::time(sync.started_at).unwrap_or(now);
    let summary = format!("The sync of {commits} {}: {why}.", if is_final { "has failed" } else { "fails" });
    let mut cause =
        Cause::new(CauseCode::SyncFailed, since, summary, "Correct it in Git, and push.").noting([next, applied]);
    cause.severity = severity;
    if has_applied && !app.status.history.is_empty() {
        cause.undo_helps = UndoHelps::Yes;
        cause = cause.with_command(command(app, "undo"));
    }
    Stage::of(state, cause)
}

fn named(resource: Option<&Resource>) -> String {
    resource.map(|resource| resource.id().reference()).unwrap_or_default()
}
