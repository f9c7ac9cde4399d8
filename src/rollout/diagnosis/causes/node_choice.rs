//! No node is open to the pod at all: `node-unavailable`, `taint` and `node-selector`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cause, CauseCode, agreeing, between, subject, touches};
use crate::command::Command;
use crate::rollout::Name;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::Unscheduled;
use crate::rollout::model::spec::{NodeTerm, Taint};
use crate::rollout::scheduling::fit::Placement;
use crate::rollout::scheduling::message::{Filter, Rejection};
use crate::text::some_of;

pub const PLACEMENT_FIELDS: &[&str] = &["nodeSelector", "affinity", "tolerations"];

/// The scheduler tests cordons and taints before labels, so its counts cannot tell whether a tainted node was one that
/// the pod wanted. The nodes themselves can.
pub fn none_allowed(context: &Context, group: &Group, pod: &Unscheduled, closest: &Rejection) -> Cause {
    let who = subject(context, group);
    let nodes = || context.tracker.nodes.values();
    let mut barred: BTreeMap<String, Vec<&Name>> = BTreeMap::new();
    let mut ailing: BTreeMap<&str, Vec<&Name>> = BTreeMap::new();
    let known = closest.filter() != Filter::NoNodes && context.has(&Feed::Nodes);
    for node in nodes().filter(|node| known && Placement::from(pod).chooses(node)) {
        let taints = Placement::from(pod).barriers(node);
        let (unwell, meant): (Vec<_>, Vec<_>) = taints.iter().partition(|taint| ailment(&taint.key).is_some());
        match (meant.first(), unwell.first().and_then(|taint| ailment(&taint.key))) {
            (Some(taint), _) => barred.entry(show(taint)).or_default().push(&node.name),
            (None, Some(state)) => ailing.entry(state).or_default().push(&node.name),
            (None, None) => {}
        }
    }
    let unavailable = |why: String| {
        let summary = format!("No node is available for {who}: {why}.");
        Cause::of(group, CauseCode::NodeUnavailable, summary, "Uncordon, repair or add a node.")
            .with_command(Command::kubectl(&["get", "nodes"]))
    };
    let tainted = |taint: String| {
        let summary = format!("{who} {} not tolerate {taint}.", agreeing(group, "does", "do"));
        Cause::of(group, CauseCode::Taint, summary, "Add the toleration, or aim the pods at other nodes.").with_command(
            Command::kubectl(&["get", "nodes", "-o", "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints"]),
        )
    };
    let named = between(&closest.reason, "taint {", "}").map(|taint| taint.replace(": ", "="));
    let named = named.as_deref().map(|taint| taint.trim_end_matches('='));
    let cause = match closest.filter() {
        Filter::NoNodes => unavailable("the cluster has none".into()),
        // A node that would do but for its health outranks ones that were never meant for this pod.
        _ if !ailing.is_empty() => {
            let states = ailing.iter().map(|(state, nodes)| format!("{} {} {state}", some_of(nodes), is_or_are(nodes)));
            let cordoned = ailing.get("cordoned").and_then(|nodes| nodes.first());
            let command = cordoned.map(|node| Command::kubectl(&["uncordon", node]));
            unavailable(states.collect::<Vec<_>>().join("; ")).with_command(command)
        }
        _ if !barred.is_empty() => {
            let taints = barred.iter().map(|(taint, nodes)| format!("{taint} on {}", some_of(nodes)));
            tainted(format!("the taint {}", some_of(taints)))
        }
        Filter::NodeChoice => node_selector(context, group, pod, &closest.reason),
        _ if known && !nodes().any(|node| Placement::from(pod).chooses(node)) => {
            node_selector(context, group, pod, &closest.reason)
        }
        Filter::Cordon => unavailable("all are cordoned".into()),
        _ => match named.map(|taint| (taint, ailment(taint))) {
            Some((_, Some(state))) => unavailable(format!("they are {state}")),
            Some((taint, None)) => tainted(format!("the taint {taint}")),
            None => tainted("the nodes' taints".into()),
        },
    };
    cause.blaming(context, |change| touches(change, PLACEMENT_FIELDS))
}

fn is_or_are<T>(items: &[T]) -> &'static str {
    if items.len() == 1 { "is" } else { "are" }
}

/// As `kubectl taint` takes it.
fn show(Taint { key, value, effect }: &Taint) -> String {
    if value.is_empty() { format!("{key}:{effect}") } else { format!("{key}={value}:{effect}") }
}

fn node_selector(context: &Context, group: &Group, pod: &Unscheduled, reason: &str) -> Cause {
    let who = subject(context, group);
    let wishes = wishes(pod);
    let summary = match wishes.as_str() {
        "" => format!("The nodes are ruled out for {who}: they {reason}."),
        _ => format!("{who} {} a node with {wishes}, and no usable node has that.", agreeing(group, "needs", "need")),
    };
    let offered = wished_keys(pod).filter_map(|key| label_values(context, key));
    let fix = "Correct the nodeSelector or node affinity, or label a node.";
    Cause::of(group, CauseCode::NodeSelector, summary, fix).with_command(commands::node_labels()).noting(offered)
}

/// A line of evidence on the values that the nodes have for a label, once they are known.
pub fn label_values(context: &Context, key: &Name) -> Option<String> {
    let values: BTreeSet<_> = context.tracker.nodes.values().filter_map(|node| node.labels.get(key)).collect();
    context.has(&Feed::Nodes).then(|| match values.is_empty() {
        true => format!("no node has the label {key}"),
        false => format!("the nodes' {key}: {}", some_of(values)),
    })
}

/// The state of a node that a taint stands for, where Kubernetes set it and nobody meant it to be tolerated.
fn ailment(taint: &str) -> Option<&'static str> {
    Some(match taint.strip_prefix("node.kubernetes.io/")? {
        "unschedulable" => "cordoned",
        "not-ready" => "not ready",
        "unreachable" => "unreachable",
        "disk-pressure" => "short of disk",
        "memory-pressure" => "short of memory",
        "pid-pressure" => "short of process ids",
        "network-unavailable" => "without a network",
        _ => return None,
    })
}

/// What the pod asks of a node's labels.
fn wishes(pod: &Unscheduled) -> String {
    let labels = pod.node_selector.iter().map(|(key, value)| format!("{key}={value}"));
    let term = |term: &NodeTerm| {
        term.match_expressions
            .iter()
            .chain(&term.match_fields)
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" and ")
    };
    let terms = pod.affinity.node_affinity.required.iter();
    let affinity = terms.map(|terms| terms.node_selector_terms.iter().map(term).collect::<Vec<_>>().join(", or "));
    labels.chain(affinity).collect::<Vec<_>>().join(" and ")
}

/// The label keys that the pod asks about.
fn wished_keys(pod: &Unscheduled) -> impl Iterator<Item = &Name> {
    let terms = pod.affinity.node_affinity.required.iter().flat_map(|terms| &terms.node_selector_terms);
    pod.node_selector.keys().chain(terms.flat_map(|term| &term.match_expressions).map(|requirement| &requirement.key))
}
