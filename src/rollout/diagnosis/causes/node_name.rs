//! The template's `nodeName` is no node. No scheduler looks at such a pod, and no kubelet either.

use super::{Cause, CauseCode, did_you_mean, touches};
use crate::command::Command;
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::model::change::Feed;

pub struct NoSuchNode;

/// No kubelet has reported on it. Such pods are deleted after a minute, so at times there is none.
fn is_pinned_and_unheard(context: &Context, group: &Group) -> bool {
    !context.workload.template.spec.node_name.is_empty()
        && group.pods.first().is_none_or(|pod| pod.containers.is_empty())
}

impl PodRule for NoSuchNode {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        if is_pinned_and_unheard(context, group) { vec![Feed::Nodes] } else { Vec::new() }
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let wanted = &context.workload.template.spec.node_name;
        let nodes = || context.tracker.nodes.values().map(|node| node.name.as_str());
        if !is_pinned_and_unheard(context, group) || !context.has(&Feed::Nodes) || nodes().any(|node| node == wanted) {
            return None;
        }
        let summary = format!("The template's nodeName is {wanted}, and there is no such node.");
        let fix =
            format!("Correct nodeName, or remove it so that the scheduler chooses.{}", did_you_mean(wanted, nodes()));
        let cause =
            Cause::of(group, CauseCode::NodeSelector, summary, fix).with_command(Command::kubectl(&["get", "nodes"]));
        Some(
            Cause { since: context.began().unwrap_or(group.since), ..cause }
                .blaming(context, |change| touches(change, &["nodeName"])),
        )
    }
}
