//! Other pods decide where the pod may go: `host-port`, `affinity`, `anti-affinity` and `topology-spread`.

use std::collections::BTreeSet;

use super::{Cause, CauseCode, agreeing, own_pods, subject, touches};
use crate::command::Command;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::Unscheduled;
use crate::rollout::model::spec::PodTerm;
use crate::rollout::model::template::Template;
use crate::rollout::scheduling::fit::{Placement, applies, clash, host_ports};
use crate::text::some_of;

pub fn old_pods_hold_host_port(context: &Context) -> bool {
    let wanted = host_ports(&context.workload.template.spec);
    own_pods::templates(context).any(|old| clash(&host_ports(&old.spec), &wanted))
}

pub fn host_port(context: &Context, group: &Group, pod: &Unscheduled) -> Cause {
    let wanted = host_ports(&context.workload.template.spec);
    let ports = format!("host port {}", some_of(wanted.iter().map(|port| port.host_port).collect::<BTreeSet<_>>()));
    let summary = format!(
        "{} {} {ports}, which is taken on every usable node.",
        subject(context, group),
        agreeing(group, "needs", "need")
    );
    let cause = Cause::of(
        group,
        CauseCode::HostPort,
        summary,
        "Use a Service instead of hostPort, choose another port, or add a node.",
    );
    if old_pods_hold_host_port(context) {
        return own_pods::in_the_way(context, cause, &ports);
    }
    let known = context.has(&Feed::Nodes) && context.has(&Feed::Neighbours);
    let usable: BTreeSet<_> =
        context.tracker.nodes.values().filter(|node| Placement::from(pod).allows(node)).map(|n| &n.name).collect();
    let holders = context.tracker.neighbours.values().filter(|other| known && usable.contains(&other.node));
    let holders: BTreeSet<_> =
        holders.filter(|other| clash(&other.host_ports, &wanted)).map(|other| &other.node).collect();
    let held = (!holders.is_empty()).then(|| format!("another workload has it on {}", some_of(holders)));
    cause.noting(held).blaming(context, |change| touches(change, &["ports", "hostNetwork"]))
}

fn describe(terms: &[PodTerm]) -> String {
    let term = |term: &PodTerm| {
        let is_listed = !term.namespaces.is_empty() && term.namespace_selector.is_none();
        let place = if is_listed { format!(" in namespace {}", some_of(&term.namespaces)) } else { String::new() };
        format!("{}{place} (by {})", term.label_selector.clone().unwrap_or_default(), term.topology_key)
    };
    some_of(terms.iter().map(term))
}

/// Lists the pods that the first term is about, with their nodes.
fn list_pods(context: &Context, terms: &[PodTerm]) -> Option<Command> {
    let term = terms.first()?;
    let selector = term.label_selector.as_ref()?.to_string();
    Some(match term.namespaces.is_empty() && term.namespace_selector.is_none() {
        true => commands::kubectl(context, &["get", "pods", "-o", "wide", "-l", &selector]),
        false => Command::kubectl(&["get", "pods", "-o", "wide", "-l", &selector, "-A"]),
    })
}

pub fn affinity(context: &Context, group: &Group, pod: &Unscheduled) -> Cause {
    let wanted = describe(&pod.affinity.pod_affinity.required);
    let summary =
        format!("{} must run beside a pod with {wanted}, and no usable node has one.", subject(context, group));
    Cause::of(
        group,
        CauseCode::Affinity,
        summary,
        "Start the pods that it must be near, or make the affinity preferred.",
    )
    .with_command(list_pods(context, &pod.affinity.pod_affinity.required))
    .blaming(context, |change| touches(change, &["affinity"]))
}

fn repels(context: &Context, holder: &Template, other: &Template) -> bool {
    let terms = holder.spec.affinity.pod_anti_affinity.required.iter();
    let mut terms = terms.filter(|term| term.covers_own(&context.workload.target.namespace));
    terms.any(|term| applies(term.label_selector.as_ref(), &term.match_label_keys, &holder.labels, &other.labels))
}

pub fn anti_affinity(context: &Context, group: &Group) -> Cause {
    let who = subject(context, group);
    let new = &context.workload.template;
    let summary = match new.spec.affinity.pod_anti_affinity.required.as_slice() {
        [] => format!("The anti-affinity of pods already running keeps {who} off every usable node."),
        terms => format!("{who} may not run beside a pod with {}, and every usable node has one.", describe(terms)),
    };
    let cause = Cause::of(group, CauseCode::AntiAffinity, summary, "Add a node, or make the anti-affinity preferred.")
        .with_command(list_pods(context, &new.spec.affinity.pod_anti_affinity.required));
    if own_pods::templates(context).any(|old| repels(context, new, old) || repels(context, old, new)) {
        return own_pods::in_the_way(context, cause, "the last place that anti-affinity allows");
    }
    cause.blaming(context, |change| touches(change, &["affinity"]))
}

pub fn spread(context: &Context, group: &Group, reason: &str) -> Cause {
    let who = subject(context, group);
    let new = &context.workload.template;
    let rules =
        || new.spec.topology_spread_constraints.iter().filter(|rule| rule.when_unsatisfiable != "ScheduleAnyway");
    let command = rules().next().map(|rule| Command::kubectl(&["get", "nodes", "-L", &rule.topology_key]));
    let cause = |summary, fix| Cause::of(group, CauseCode::TopologySpread, summary, fix).with_command(command.clone());
    let changed = |change: &_| touches(change, &["topologySpreadConstraints"]);
    if reason.contains("missing required label") {
        let keys = some_of(rules().map(|rule| &rule.topology_key));
        let summary = format!("{who} must be spread by {keys}, and the usable nodes lack that label.");
        return cause(summary, "Label the nodes, or correct the topologyKey.").blaming(context, changed);
    }
    let limits = some_of(rules().map(|rule| format!("{} (maxSkew {})", rule.topology_key, rule.max_skew)));
    let summary = format!("{who} would upset the spread by {limits} on every usable node.");
    let cause =
        cause(summary, "Make a node usable where there are fewest pods, or set whenUnsatisfiable: ScheduleAnyway.");
    let counted = |old: &Template| {
        rules().any(|rule| applies(rule.label_selector.as_ref(), &rule.match_label_keys, &new.labels, &old.labels))
    };
    if own_pods::templates(context).any(counted) {
        return own_pods::in_the_way(context, cause, "the last place that the spread allows");
    }
    cause.blaming(context, changed)
}
