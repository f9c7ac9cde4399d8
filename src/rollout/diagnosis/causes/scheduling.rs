//! The scheduler finds no node, or is not asked to.

use chrono::TimeDelta;

use super::{Cause, CauseCode, Severity, node_choice, patience, peers, room, sentence, subject, touches, volumes};
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, preemption};
use crate::rollout::model::change::Feed;
use crate::rollout::scheduling::message;
use crate::rollout::scheduling::message::{Filter, Rejection};
use crate::text::some_of;

/// The cluster autoscaler's own limit, `--max-node-provision-time`.
const PROVISIONING: TimeDelta = TimeDelta::minutes(15);
const SCHEDULER_SILENCE: TimeDelta = TimeDelta::minutes(1);

pub struct Gated;

impl PodRule for Gated {
    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let gates = &group.pods.first().filter(|_| group.stage == Stage::Gated)?.unscheduled.as_ref()?.gates;
        let summary = format!(
            "The scheduling gate {} holds {} back from the scheduler.",
            some_of(gates),
            subject(context, group)
        );
        let cause =
            Cause::of(group, CauseCode::SchedulingGate, summary, "Check the controller that should remove the gate.");
        Some(
            cause
                .blaming(context, |change| touches(change, &["schedulingGates"]))
                .severity(patience::of_slow_start(context, group)),
        )
    }
}

/// The cluster autoscaler and Karpenter announce a node in an event on the pod.
pub struct NodeComing;

impl PodRule for NodeComing {
    fn needs(&self, _: &Context, group: &Group) -> Vec<Feed> {
        let pod = group.pods.first().filter(|pod| group.stage == Stage::Unscheduled && pod.unscheduled.is_some());
        pod.map(|pod| vec![Feed::EventsOf(pod.name.clone())]).unwrap_or_default()
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let pod = group.pods.first().filter(|pod| group.stage == Stage::Unscheduled && pod.unscheduled.is_some())?;
        let reasons = ["TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"];
        let event =
            context.tracker.events.of(&pod.uid).iter().rfind(|event| reasons.contains(&event.reason.as_str()))?;
        if !matches!(event.reason.as_str(), "TriggeredScaleUp" | "Nominated") {
            return None;
        }
        let who = subject(context, group);
        let (summary, fix, severity) = if context.now - group.since > PROVISIONING {
            let summary = format!("The node that an autoscaler is adding for {who} has not come in 15 minutes.");
            (summary, "Check the autoscaler's log and the cloud's quota.", Severity::Blocking)
        } else {
            (
                format!("An autoscaler is adding a node for {who}."),
                "Wait: a node takes a few minutes.",
                Severity::Waiting,
            )
        };
        Some(
            Cause::of(group, CauseCode::WaitingForNode, summary, fix)
                .noting([event.message.clone()])
                .undo_may_help(context)
                .severity(severity),
        )
    }
}

pub struct Unschedulable;

impl PodRule for Unschedulable {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        let pod = group.pods.first().and_then(|pod| pod.unscheduled.as_ref());
        let rejections = pod.map(|pod| message::parse(&pod.condition.message)).unwrap_or_default();
        match closest(&rejections).map(Rejection::filter) {
            Some(Filter::Cordon | Filter::Taint | Filter::NodeChoice) => vec![Feed::Nodes],
            Some(Filter::Ports) if peers::old_pods_hold_host_port(context) => Vec::new(),
            Some(Filter::Resources) if has_other_requests(context, group) => {
                vec![Feed::Nodes, Feed::Neighbours, Feed::LimitRanges]
            }
            Some(Filter::Ports | Filter::Resources) => vec![Feed::Nodes, Feed::Neighbours],
            Some(Filter::Volumes) => volumes::needs(context, group),
            _ => Vec::new(),
        }
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let first = group.pods.first().filter(|_| group.stage == Stage::Unscheduled)?;
        let Some(pod) = first.unscheduled.as_deref() else { return unanswered(context, group) };
        let rejections = message::parse(&pod.condition.message);
        let closest = closest(&rejections);
        let cause = match closest.map(|closest| (closest.filter(), closest)) {
            Some((Filter::NoNodes | Filter::Cordon | Filter::Taint | Filter::NodeChoice, closest)) => {
                node_choice::none_allowed(context, group, pod, closest)
            }
            Some((Filter::Ports, _)) => peers::host_port(context, group, pod),
            Some((Filter::Resources, _)) => room::insufficient(context, group, pod, &rejections)?,
            Some((Filter::Volumes, closest)) => volumes::claim(context, group, &closest.reason),
            Some((Filter::Spread, closest)) => peers::spread(context, group, &closest.reason),
            Some((Filter::Affinity, _)) => peers::affinity(context, group, pod),
            Some((Filter::AntiAffinity, _)) => peers::anti_affinity(context, group),
            Some((Filter::Other, _)) | None => {
                let why = closest.map_or(pod.condition.reason.as_str(), |closest| &closest.reason);
                let summary = sentence(format!("The scheduler places {} nowhere: {why}", subject(context, group)));
                let cause = Cause::of(
                    group,
                    CauseCode::Unknown,
                    summary,
                    "Read the scheduler's whole message, in the evidence.",
                );
                cause.noting([pod.condition.message.clone()]).undo_may_help(context)
            }
        };
        let refusal =
            ["NotTriggerScaleUp", "FailedScaleUp"].map(|reason| context.tracker.events.latest(&first.uid, reason));
        let cause = cause.noting(refusal.into_iter().flatten().map(|event| format!("autoscaler: {}", event.message)));
        let cause = match preemption::describe(context) {
            // The room of the pods that are stopping is promised to the one that preempted them.
            Some(what) if cause.code == CauseCode::InsufficientResources => Cause {
                fix: "Add a node, or give these pods a priorityClassName that is no lower.".into(),
                severity: cause.severity.max(Severity::Failing),
                ..cause.noting([what])
            },
            what => cause.noting(what),
        };
        Some(match &pod.nominated_node {
            Some(node) if cause.severity == Severity::Blocking => {
                let fix = format!("Wait: the scheduler is preempting pods on {node} to make way.");
                Cause { fix, deadlock: None, ..cause }.severity(patience::of_slow_start(context, group))
            }
            _ => cause,
        })
    }
}

/// Whether admission has changed what the pods request.
fn has_other_requests(context: &Context, group: &Group) -> bool {
    group.pods.first().is_some_and(|pod| pod.admitted.requests != context.workload.template.spec.requests())
}

fn unanswered(context: &Context, group: &Group) -> Option<Cause> {
    let name = &context.workload.template.spec.scheduler_name;
    let summary = format!("The scheduler {name} has not looked at {} for over a minute.", subject(context, group));
    // A scheduler with thousands of pods in its queue is slow, not absent.
    let pods = context.current()?.pods.iter();
    let last_sign = pods.filter_map(|pod| pod.scheduled_at).chain([group.since]).max()?;
    let fix = match name.as_str() {
        "" | "default-scheduler" => "kube-scheduler may be down or overloaded, or waiting for a volume or a device.",
        _ => "Check schedulerName, and that this scheduler is running.",
    };
    let cause = Cause::of(group, CauseCode::Unknown, summary, fix);
    (context.now - last_sign > SCHEDULER_SILENCE)
        .then(|| cause.blaming(context, |change| touches(change, &["schedulerName"])))
}

/// The reason of the nodes that passed most of the scheduler's filters.
fn closest(rejections: &[Rejection]) -> Option<&Rejection> {
    rejections.iter().max_by_key(|rejection| (rejection.filter(), rejection.nodes))
}
