//! The scheduler finds no node, or is not asked to.

use chrono::TimeDelta;

use super::{Cause, CauseCode, Grip, node_choice, patience, peers, room, sentence, some_of, subject, touches, volumes};
use crate::rollout::change::Feed;
use crate::rollout::pending::{Group, Stage};
use crate::rollout::scene::Scene;
use crate::rollout::scheduler::{self, Filter};

/// The cluster autoscaler's own limit, `--max-node-provision-time`.
const PROVISIONING: TimeDelta = TimeDelta::minutes(15);
const SCHEDULER_SILENCE: TimeDelta = TimeDelta::minutes(1);

pub fn gated(scene: &Scene, group: &Group) -> Option<Cause> {
    let gates = &group.pods.first().filter(|_| group.stage == Stage::Gated)?.unscheduled.as_ref()?.gates;
    let summary =
        format!("The scheduling gate {} holds {} back from the scheduler.", some_of(gates), subject(scene, group));
    let cause =
        Cause::of(group, CauseCode::SchedulingGate, summary, "Check the controller that should remove the gate.");
    Some(
        cause
            .blaming(scene, |change| touches(change, &["schedulingGates"]))
            .grip(patience::of_slow_start(scene, group)),
    )
}

/// The cluster autoscaler and Karpenter announce a node in an event on the pod.
pub fn node_coming(scene: &Scene, group: &Group) -> Option<Cause> {
    let pod = group.pods.first().filter(|pod| group.stage == Stage::Unscheduled && pod.unscheduled.is_some())?;
    scene.need(Feed::EventsOf(pod.name.clone()));
    let reasons = ["TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"];
    let event = scene.tracker.events.of(&pod.uid).iter().rfind(|event| reasons.contains(&event.reason.as_str()))?;
    if !matches!(event.reason.as_str(), "TriggeredScaleUp" | "Nominated") {
        return None;
    }
    let who = subject(scene, group);
    let (summary, fix, grip) = if scene.now - group.since > PROVISIONING {
        let summary = format!("The node that an autoscaler is adding for {who} has not come in 15 minutes.");
        (summary, "Check the autoscaler's log and the cloud's quota.", Grip::Holds)
    } else {
        (format!("An autoscaler is adding a node for {who}."), "Wait: a node takes a few minutes.", Grip::Waiting)
    };
    Some(Cause::of(group, CauseCode::WaitingForNode, summary, fix).noting([event.message.clone()]).grip(grip))
}

pub fn unschedulable(scene: &Scene, group: &Group) -> Option<Cause> {
    let first = group.pods.first().filter(|_| group.stage == Stage::Unscheduled)?;
    let Some(pod) = first.unscheduled.as_deref() else { return unanswered(scene, group) };
    let rejections = scheduler::parse(&pod.condition.message);
    let closest = rejections.iter().max_by_key(|rejection| (rejection.filter(), rejection.nodes));
    let cause = match closest.map(|closest| (closest.filter(), closest)) {
        Some((Filter::NoNodes | Filter::Cordon | Filter::Taint | Filter::NodeChoice, closest)) => {
            node_choice::none_allowed(scene, group, pod, closest)
        }
        Some((Filter::Ports, _)) => peers::host_port(scene, group, pod),
        Some((Filter::Resources, _)) => room::insufficient(scene, group, pod, &rejections)?,
        Some((Filter::Volumes, closest)) => volumes::claim(scene, group, &closest.reason),
        Some((Filter::Spread, closest)) => peers::spread(scene, group, &closest.reason),
        Some((Filter::Affinity, _)) => peers::affinity(scene, group, pod),
        Some((Filter::AntiAffinity, _)) => peers::anti_affinity(scene, group),
        Some((Filter::Other, _)) | None => {
            let why = closest.map_or(pod.condition.reason.as_str(), |closest| &closest.reason);
            let summary = sentence(format!("The scheduler places {} nowhere: {why}", subject(scene, group)));
            let cause =
                Cause::of(group, CauseCode::Unknown, summary, "Read the scheduler's whole message, in the evidence.");
            cause.noting([pod.condition.message.clone()]).undo_may_help(scene)
        }
    };
    let refusal = ["NotTriggerScaleUp", "FailedScaleUp"].map(|reason| scene.tracker.events.latest(&first.uid, reason));
    let cause = cause.noting(refusal.into_iter().flatten().map(|event| format!("autoscaler: {}", event.message)));
    Some(match &pod.nominated_node {
        Some(node) if cause.grip == Grip::Holds => {
            let fix = format!("Wait: the scheduler is preempting pods on {node} to make way.");
            Cause { fix, deadlock: None, ..cause }.grip(patience::of_slow_start(scene, group))
        }
        _ => cause,
    })
}

fn unanswered(scene: &Scene, group: &Group) -> Option<Cause> {
    let name = &scene.deployment.template.spec.scheduler_name;
    let summary = format!("The scheduler {name} has not looked at {} for over a minute.", subject(scene, group));
    // A scheduler with thousands of pods in its queue is slow, not absent.
    let pods = scene.current()?.pods.iter();
    let last_sign = pods.filter_map(|pod| pod.scheduled_at).chain([group.since]).max()?;
    let cause =
        Cause::of(group, CauseCode::Unknown, summary, "Check schedulerName, and that this scheduler is running.");
    (scene.now - last_sign > SCHEDULER_SILENCE)
        .then(|| cause.blaming(scene, |change| touches(change, &["schedulerName"])))
}
