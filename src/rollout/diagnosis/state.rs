//! The verdict: which state a rollout is in, and since when.

use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, Severity};
use crate::rollout::diagnosis::check::Verdict;
pub use crate::rollout::kinds::NO_ROLLBACK;
use crate::rollout::model::shape::codes;
use crate::rollout::tracker::RevisionPods;
use crate::rollout::{Count, Time};

codes! {
    /// Declared from most to least in need of attention.
    enum State {
        Failed = "failed",
        Degraded = "degraded",
        Stuck = "stuck",
        Unknown = "unknown",
        Progressing = "progressing",
        Paused = "paused",
        Held = "held",
        Draining = "draining",
        Complete = "complete",
    }
}

impl State {
    pub fn troubled(self) -> bool {
        self <= Self::Stuck
    }
}

/// The state, and since when it has held.
pub fn judge(context: &Context, causes: &[Cause]) -> (State, Option<Time>) {
    let workload = &context.workload;
    let earliest =
        |severity: Severity| causes.iter().filter(|cause| cause.severity >= severity).map(|cause| cause.since).min();
    let completed = context.progress.finished_at;
    if let Some(failure) = &context.progress.failure {
        return (State::Failed, Some(failure.since));
    }
    if !context.kind().rolls_out() {
        return match earliest(Severity::Blocking) {
            _ if completed.is_some() => (State::Complete, completed),
            Some(since) => (State::Stuck, Some(since)),
            // A suspended Job is meant to stay as it is, so nothing waits for it.
            None => (if workload.paused { State::Held } else { State::Progressing }, Some(workload.created)),
        };
    }
    if context.progress.paused {
        let paused = causes.iter().find(|cause| cause.code == CauseCode::Paused);
        return (State::Paused, paused.map(|cause| cause.since));
    }
    if !context.progress.finished {
        let paused_at = workload.promotion.as_ref().and_then(|promotion| Some(promotion.pause?.since));
        if context.progress.held.is_some() && earliest(Severity::Failing).is_none() {
            return unproven(context).unwrap_or((State::Held, paused_at.or(context.began())));
        }
        // Recreate has no new revision to date the rollout by until the old pods are gone.
        let began = context.began().or(workload.template_written());
        return earliest(Severity::Blocking).map_or((State::Progressing, began), |since| (State::Stuck, Some(since)));
    }
    if let Some(since) = earliest(Severity::Failing) {
        return (State::Degraded, Some(since).max(completed));
    }
    let wanted = workload.replicas - context.progress.skipped_nodes.len() as Count;
    if context.current().is_none_or(|revision| revision.counts.available < wanted) {
        return (State::Progressing, context.groups.iter().map(|group| group.since).min());
    }
    let running = |revision: &RevisionPods| {
        revision.pods.iter().any(|pod| (pod.active() || pod.running()) && !context.progress.skips(pod))
    };
    unproven(context).unwrap_or((if context.old().any(running) { State::Draining } else { State::Complete }, completed))
}

/// The state of a rollout whose pods are well, for as long as it is not known to serve.
fn unproven(context: &Context) -> Option<(State, Option<Time>)> {
    if context.check.as_ref().is_some_and(|check| check.verdict != Verdict::Passes) {
        return Some((State::Progressing, context.progress.finished_at));
    }
    context.traffic.awaited.as_ref().map(|_| (State::Unknown, None))
}
