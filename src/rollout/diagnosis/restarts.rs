//! Whether a container that has been restarted is well again. It is judged by what its next run does.

use chrono::TimeDelta;

use super::Context;
use crate::rollout::model::pod::{ContainerStatus, Exit, Pod, RECOVERY};
use crate::rollout::{Count, Time};

/// A run this short ended during start-up.
pub const BRIEF: TimeDelta = TimeDelta::seconds(10);
/// A run this long that ends with 0 has done its work, as a worker does that starts afresh after so many jobs.
const FULL_RUN: TimeDelta = TimeDelta::seconds(30);
/// After a run this long the kubelet forgets its back-off.
const FORGOTTEN: TimeDelta = TimeDelta::minutes(10);
/// The kubelet restarts at once, then after 10 and 20 seconds. A container that ends a fourth time has had its chances.
pub const CHANCES: Count = 4;

pub fn is_by_design(exit: &Exit) -> bool {
    exit.code == 0 && exit.lasted() >= Some(FULL_RUN)
}

/// It has crashed more than once, and its present run has not yet outlasted the last.
pub fn is_between_crashes(status: &ContainerStatus, now: Time) -> bool {
    let Some((exit, since)) = status.previous.as_deref().zip(status.running_since()) else { return false };
    let last_run = exit.lasted().unwrap_or_default();
    // A node that restarts ends every container with `Unknown`, and a restart count never falls.
    let crashed = exit.code != 0 && !exit.reason.contains("Unknown");
    status.restarts > 1 && crashed && last_run < FORGOTTEN && now - since <= last_run * 2
}

/// Without a probe a container is ready the moment that it starts, which proves nothing.
fn is_probed(context: &Context, status: &ContainerStatus) -> bool {
    let container = context.workload.template.spec.container(&status.name);
    container.is_some_and(|container| container.readiness_probe.is_some() || container.startup_probe.is_some())
}

/// Its present run is past its startup probe and clearly longer than the last, and it has not crashed too often for
/// that to mean anything.
pub fn is_promising(context: &Context, status: &ContainerStatus) -> bool {
    let Some((exit, since)) = status.previous.as_deref().zip(status.running_since()) else { return false };
    let too_often = if is_probed(context, status) { CHANCES } else { 2 };
    // A busy kubelet is slow to report an exit, so a run that only seems to go on needs longer.
    let margin = if status.ready { BRIEF } else { BRIEF * 2 };
    status.started && status.exits() < too_often && context.now - since > exit.lasted().unwrap_or_default() * 2 + margin
}

pub fn has_healed(context: &Context, pod: &Pod, status: &ContainerStatus) -> bool {
    let Some((exit, since)) = status.previous.as_deref().zip(status.running_since()) else { return false };
    let run = context.now - since;
    let outlived = run > RECOVERY && run > exit.lasted().unwrap_or_default() * 2;
    // It ran well for long, and what keeps it from being Ready now has nothing to do with that old exit.
    let was_ready = !pod.ready && pod.ready_changed > Some(since + RECOVERY);
    let during_rollout = !context.progress.finished || exit.finished <= context.progress.finished_at;
    let stumbled_once = status.restarts <= 1 && is_probed(context, status) && during_rollout;
    // A pod can be Ready while its liveness probe fails, so only a longer run shows that this probe passes now.
    let mut events =
        context.tracker.events.of(&pod.uid).iter().filter(|event| event.container.as_ref() == Some(&status.name));
    let was_killed = events.any(|event| event.reason == "Killing" && event.message.contains("failed liveness probe"));
    let stumbled_once = stumbled_once && (!was_killed || run > exit.lasted().unwrap_or_default() + BRIEF);
    outlived || was_ready || (status.ready && (stumbled_once || is_promising(context, status)))
}
