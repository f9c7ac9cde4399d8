//! `node-selector`, where a release has left a workload that wants a pod on each node with no node at all.

use super::node_choice::{PLACEMENT_FIELDS, label_values};
use super::{Cause, CauseCode, touches};
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::scheduling::fit::Placement;
use crate::text::some_of;

/// A DaemonSet has no replicas to set to 0, so Flagger gives it this selector, which no node matches.
const PARKED_BY_FLAGGER: &str = "flagger.app/scale-to-zero";

pub struct MatchesNoNode;

fn moves_pods(change: &Difference) -> bool {
    touches(change, PLACEMENT_FIELDS) || touches(change, &["nodeName"])
}

fn is_suspect(context: &Context) -> bool {
    let is_parked = context.workload.template.spec.node_selector.contains_key(PARKED_BY_FLAGGER);
    context.progress.matches_no_node && !is_parked && context.changes.iter().any(moves_pods)
}

impl WorkloadRule for MatchesNoNode {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        if is_suspect(context) { vec![Feed::Nodes] } else { Vec::new() }
    }

    fn find(&self, context: &Context) -> Option<Cause> {
        let current = context.current().filter(|_| is_suspect(context))?;
        let previous = context.previous()?;
        let nodes = || context.tracker.nodes.values();
        // A workload for a kind of node that the cluster lacks had no pods before either.
        let had_nodes = || nodes().any(|node| Placement::from(&previous.template.spec).chooses(node));
        if context.tracker.feeds.answered(&Feed::Nodes) != context.is_forbidden(&Feed::Nodes) && !had_nodes() {
            return None;
        }
        let selector = &current.template.spec.node_selector;
        let wanted = match selector == &previous.template.spec.node_selector || selector.is_empty() {
            true => "its new affinity and tolerations".into(),
            false => some_of(selector.iter().map(|(key, value)| format!("{key}={value}"))),
        };
        let offered = selector.keys().filter_map(|key| label_values(context, key));
        let summary =
            format!("No node matches {wanted}, so every pod was removed. Kubernetes calls that a finished rollout.");
        let since = context.began().unwrap_or(current.created);
        let cause =
            Cause::new(CauseCode::NodeSelector, since, summary, "Correct where its pods may go, or label the nodes.");
        Some(cause.noting(offered).with_command(commands::node_labels()).blaming(context, moves_pods))
    }
}
