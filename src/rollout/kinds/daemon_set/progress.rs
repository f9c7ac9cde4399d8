//! How far a DaemonSet's rollout has come, by its pods: its status leaves out the nodes that are lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::controller::{NodePods, Nodes, SyncStep};
use crate::rollout::kinds::places::{PlaceGroup, PlaceState, Places};
use crate::rollout::kinds::{Progress, Waiting, controller_revision};
use crate::rollout::model::budget::Budget;
use crate::rollout::model::pod::{Deletion, Pod};
use crate::rollout::tracker::{Snapshot, Tracker};
use crate::rollout::{Count, Name};
use crate::text::{count, out_of};

/// A group of more nodes than this is counted and not named.
const MOST_NAMED: usize = 2;

/// With how many pods the controller is about to create.
pub fn of(snapshot: &Snapshot, tracker: &Tracker, mut budget: Budget) -> (Progress, Count) {
    let set = &snapshot.workload;
    let nodes = Nodes::new(snapshot);
    let (step, outdated) = (nodes.next_step(), nodes.outdated());
    let is_lost =
        |name: &&Name| nodes.with_pods.get(name).is_some_and(|node| node.new != Some(true) && node.old != Some(true));
    let not_ready = tracker.nodes.values().filter(|node| node.is_down());
    let lost: BTreeSet<_> = not_ready.map(|node| &node.name).filter(is_lost).collect();
    let uses_budget = outdated > 0 && budget.limits.max_surge == 0 && set.strategy.is_rolling();
    budget.surge_used = nodes.surging();
    if uses_budget {
        budget.unavailable_used = nodes.unavailable();
    }
    let held = (step == SyncStep::Nothing && outdated > 0 && !set.strategy.is_rolling())
        .then(|| controller_revision::held_by_on_delete(outdated));
    let next_step = match step {
        _ if set.deleting => "The DaemonSet is being deleted; the controller does nothing more.".into(),
        SyncStep::Create(pods) => format!("Next, the controller creates a pod on {}.", count(pods, "node")),
        SyncStep::Delete(pods) => format!("Next, the controller deletes the old pod on {}.", count(pods, "node")),
        SyncStep::Wait { .. } if uses_budget && !lost.is_empty() => format!(
            "Waiting: maxUnavailable is {}, and lost nodes use {} of it.",
            budget.limits.max_unavailable,
            lost.len()
        ),
        SyncStep::Wait { starting: 0, terminating } => {
            format!("Waiting for the old pod to stop on {}.", count(terminating, "node"))
        }
        SyncStep::Wait { starting, .. } if outdated > 0 => format!(
            "Waiting for {} to be available; {} still to update.",
            count(starting, "new pod"),
            count(outdated, "node")
        ),
        SyncStep::Wait { starting, .. } => format!("Waiting for {} to become available.", count(starting, "more pod")),
        SyncStep::Nothing if set.replicas == 0 => "No node matches, so no pods are wanted.".into(),
        SyncStep::Nothing => {
            format!("{}; the controller has nothing left to do.", out_of(budget.available, set.replicas, "available"))
        }
    };
    let mut progress = Progress {
        finished_at: controller_revision::finished_at(snapshot),
        waiting: match step {
            SyncStep::Wait { starting: 0, terminating } => Some(Waiting::OldPods(terminating)),
            SyncStep::Wait { starting, .. } if outdated + nodes.surging() > 0 => Some(Waiting::NewPods(starting)),
            SyncStep::Wait { starting, .. } => Some(Waiting::LastPods(starting)),
            SyncStep::Nothing => Some(Waiting::Nothing),
            SyncStep::Create(_) | SyncStep::Delete(_) => None,
        },
        overlaps: budget.limits.max_surge > 0,
        replaced_at_once: if set.strategy.is_rolling() {
            nodes.outdated_and_down() + stopped_while_down(snapshot, &lost)
        } else {
            0
        },
        matches_no_node: set.replicas == 0,
        places: places(&nodes, &lost, uses_budget),
        held: held.clone(),
        ..Progress::new(snapshot, budget, held.unwrap_or(next_step))
    };
    super::lost_nodes::skip(&mut progress, snapshot, tracker, &nodes, &lost);
    (progress, if let SyncStep::Create(pods) = step { pods } else { 0 })
}

/// The old pods that were not Ready when they were deleted, and that are still within their grace period.
fn stopped_while_down(snapshot: &Snapshot, lost: &BTreeSet<&Name>) -> Count {
    let was_down = |pod: &&Arc<Pod>| {
        let Some(Deletion { deadline, grace }) = pod.deletion else { return false };
        let is_lost = pod.node.as_ref().is_some_and(|node| lost.contains(node));
        !pod.ready && !is_lost && pod.readiness_since() < deadline - grace && snapshot.now < deadline
    };
    snapshot.old().flat_map(|revision| revision.pods.iter()).filter(was_down).count() as Count
}

/// A group for each state, so that a thousand nodes take no more room than three.
fn places(nodes: &Nodes, lost: &BTreeSet<&Name>, uses_budget: bool) -> Places {
    let mut by_state = BTreeMap::<_, Vec<&str>>::new();
    for (name, node) in &nodes.with_pods {
        let state = match *node {
            _ if lost.contains(name) => PlaceState::Lost,
            NodePods { new: Some(true), .. } => PlaceState::Updated,
            NodePods { new: Some(false), .. } => PlaceState::Starting,
            NodePods { old: Some(true), .. } => PlaceState::Old,
            NodePods { old: Some(false), .. } => PlaceState::OldUnavailable,
            _ => PlaceState::Terminating,
        };
        by_state.entry(state).or_default().push(name);
    }
    let group = |(state, names): (PlaceState, Vec<&str>)| PlaceGroup {
        names: if names.len() > MOST_NAMED { count(names.len(), "node") } else { names.join(", ") },
        count: names.len() as Count,
        state,
        remark: (state == PlaceState::Lost && uses_budget).then(|| "uses the budget".into()),
    };
    let mut places: Places = by_state.into_iter().map(group).collect();
    if let empty @ 1.. = nodes.empty() {
        places.push(PlaceGroup { names: count(empty, "node"), count: empty, state: PlaceState::Empty, remark: None });
    }
    places.sort_by_key(|group| group.state);
    places
}
