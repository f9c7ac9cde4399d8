//! The pod's node lets it down: `node-rejected` and `node-lost`.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{Cause, CauseCode, Severity, sentence, subject, touches};
use crate::command::Command;
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::pod::RECOVERY;
use crate::text::{count, some_of};

/// Once its replacement has had this long, an eviction no longer explains anything.
const RECENT: TimeDelta = TimeDelta::minutes(5);
/// The scheduler may lose a race for a node's room a few times in a row. Each time the next pod gets a new chance.
const LOST_RACES: usize = 5;
const KUBELET_SILENCE: TimeDelta = TimeDelta::seconds(30);

fn describe_node(pod: &Pod) -> Option<Command> {
    Some(commands::describe_global("node", pod.node.as_ref()?))
}

/// Rejected pods linger for days, so they count only while nothing has taken their place, or their successors keep
/// going the same way.
pub struct Rejected;

impl PodRule for Rejected {
    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let revision = context.current().filter(|_| group.stage == Stage::Rejected && !group.was_displaced())?;
        let newest = |only_ready: bool| {
            revision.pods.iter().filter(|pod| pod.active() && (pod.ready || !only_ready)).map(|pod| pod.created).max()
        };
        let newest_ready = newest(true);
        let newest_active = newest(false);
        let began = context.began();
        let recent =
            |pod: &&Arc<Pod>| context.now - pod.readiness_since() < RECENT && Some(pod.readiness_since()) >= began;
        let lately = || group.pods.iter().filter(recent);
        let first_end = lately().map(|pod| pod.readiness_since()).min();
        // Pods that never ran took nothing away, so they are over once the others are available.
        let has_healed = revision.counts.available >= revision.size && lately().all(|pod| pod.first_started.is_none());
        let recurring = lately().count() > 1
            && !(has_healed && group.reason != "Evicted")
            && lately().any(|pod| Some(pod.created) >= first_end && context.now - pod.readiness_since() < RECOVERY);
        let unreplaced = |pod: &&Arc<Pod>| {
            let current = recent(pod) || (newest_active < Some(pod.created) && Some(pod.readiness_since()) >= began);
            revision.counts.available < revision.size && current && newest_ready <= Some(pod.created)
        };
        let pods: Vec<_> = if recurring { lately().collect() } else { group.pods.iter().filter(unreplaced).collect() };
        let rejection = pods.last()?.rejection.as_ref()?;
        let nodes = some_of(pods.iter().filter_map(|pod| pod.node.as_ref()).collect::<BTreeSet<_>>());
        let why = rejection.message.trim_start_matches("Pod was rejected: ");
        let (verb, fix) = match rejection.reason.as_str() {
            "Evicted" => ("evicted", "Raise the request or limit of what ran out, or relieve the node."),
            "SysctlForbidden" => ("refused", "Remove the sysctl, or allow it with the kubelet's allowedUnsafeSysctls."),
            _ => ("refused", "Change what the kubelet objects to, or keep the pods off that node."),
        };
        let summary = sentence(format!("The kubelet on {nodes} {verb} {}: {why}", count(pods.len(), "pod")));
        let cause = Cause::of(group, CauseCode::NodeRejected, summary, fix)
            .noting([format!("reason {}", rejection.reason)])
            .with_command(describe_node(pods.last()?));
        let cause = cause.blaming(context, |change| {
            matches!(change, Difference::Resource { .. })
                || touches(change, &["securityContext", "nodeName", "volumes"])
        });
        let since = pods.iter().map(|pod| pod.readiness_since()).min()?;
        let is_a_race = rejection.reason.starts_with("OutOf") || rejection.reason == "UnexpectedAdmissionError";
        let severity = match pods.len() {
            ..LOST_RACES if is_a_race => Severity::Waiting,
            1 => Severity::Failing,
            _ => Severity::Blocking,
        };
        Some(
            Cause { pods: pods.iter().map(|pod| pod.name.clone()).collect(), since, severity, ..cause }
                .undo_may_help(context),
        )
    }
}

pub struct Lost;

impl PodRule for Lost {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        if node_is_suspect(context, group) { vec![Feed::Nodes] } else { Vec::new() }
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        if !node_is_suspect(context, group) {
            return None;
        }
        let known = context.has(&Feed::Nodes);
        let overruled = is_overruled(group);
        let down = context.tracker.nodes.values().filter(|node| node.is_down());
        let down: BTreeSet<_> = down.map(|node| &node.name).collect();
        let on_lost =
            |pod: &&Arc<Pod>| if known { pod.node.as_ref().is_some_and(|node| down.contains(node)) } else { overruled };
        let pods: Vec<_> = group.pods.iter().filter(on_lost).cloned().collect();
        let group = Group { count: pods.len().try_into().ok().filter(|count| *count > 0)?, pods, ..group.clone() };
        let nodes: BTreeSet<_> = group.pods.iter().filter_map(|pod| pod.node.as_ref()).collect();
        let conditions = context.tracker.nodes.values().filter(|node| nodes.contains(&node.name)).take(3);
        let conditions = conditions.filter_map(|node| Some(format!("{}: {}", node.name, node.ready.as_ref()?.message)));
        let (noun, verb) = if nodes.len() == 1 { ("Node", "has") } else { ("Nodes", "have") };
        let guess = if known { "" } else { " probably" };
        let summary = format!(
            "{noun} {} {verb}{guess} stopped reporting Ready, which takes {} out of service.",
            some_of(&nodes),
            subject(context, &group)
        );
        // A pod with a fixed name or node cannot be replaced while its kubelet has not confirmed that it stopped.
        let fix = match context.current().is_none_or(|current| current.owns_pods()) {
            true => "Repair or delete the node. Its pods are replaced after their toleration, by default 5 minutes.",
            false => {
                "Repair the node, or delete it once you are sure that it is off. Until then, its pods are not replaced."
            }
        };
        Some(
            Cause::of(&group, CauseCode::NodeLost, summary, fix)
                .noting(conditions)
                .with_command(describe_node(group.pods.first()?)),
        )
    }
}

/// Only the node controller marks a pod not Ready and leaves its containers ready.
fn is_overruled(group: &Group) -> bool {
    group.stage == Stage::NotReady
        && group.container.is_none()
        && group.pods.iter().take(1).all(|pod| pod.closed_gates.is_empty())
}

/// Whether a pod's trouble is its node's, as far as is known.
pub fn is_on_lost_node(context: &Context, pod: &Pod) -> bool {
    match context.has(&Feed::Nodes) {
        true => context.tracker.nodes.values().any(|node| node.is_down() && Some(&node.name) == pod.node.as_ref()),
        false => {
            context.groups.iter().any(|group| is_overruled(group) && group.pods.iter().any(|it| it.uid == pod.uid))
        }
    }
}

fn node_is_suspect(context: &Context, group: &Group) -> bool {
    group.pods.first().filter(|pod| pod.active() && pod.node.is_some() && !pod.ready).is_some_and(|pod| {
        let unheard = pod.containers.is_empty() && context.now - group.since > KUBELET_SILENCE;
        is_overruled(group) || unheard || context.tracker.events.latest(&pod.uid, "NodeNotReady").is_some()
    })
}
