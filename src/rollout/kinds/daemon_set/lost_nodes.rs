//! Nodes that were down before the release. While the budget allows for them, the rollout goes on without them.

use std::collections::BTreeSet;

use super::controller::Nodes;
use crate::rollout::kinds::{Progress, Waiting};
use crate::rollout::tracker::{PodState, Snapshot, Tracker};
use crate::rollout::{Count, Name};
use crate::text::count;

/// `lost` are the nodes that are down and have no available pod.
pub fn skip(progress: &mut Progress, snapshot: &Snapshot, tracker: &Tracker, nodes: &Nodes, lost: &BTreeSet<&Name>) {
    let Some(began) = snapshot.began().or(snapshot.workload.template_written()) else { return };
    // The node controller marks the pods of a lost node as not Ready.
    let states = [PodState::Failing, PodState::Waiting, PodState::Terminating];
    let mut unready = snapshot.old().flat_map(|old| states.iter().flat_map(|state| old.pods.with(*state)));
    let was_down = unready.any(|pod| !pod.finished() && !pod.ready && pod.readiness_since() <= began);
    progress.may_have_lost_node = was_down || !lost.is_empty();

    let down_before = tracker.nodes.values().filter(|node| node.ready.as_ref().is_some_and(|it| it.since <= began));
    let skipped: BTreeSet<_> = down_before.map(|node| &node.name).filter(|name| lost.contains(name)).collect();
    let others = || nodes.with_pods.iter().filter(|(name, _)| !skipped.contains(*name)).map(|(_, pods)| pods);
    let has_reached_all = nodes.empty() == 0 && others().all(|pods| pods.new.is_some() && pods.old.is_none());
    let limits = progress.budget.limits;
    let budget_left = limits.max_unavailable.max(limits.max_surge) - skipped.len() as Count;
    let is_within_budget = budget_left > 0 || (budget_left == 0 && (has_reached_all || limits.max_surge > 0));
    if skipped.is_empty() || !is_within_budget || others().next().is_none() || !snapshot.workload.strategy.is_rolling()
    {
        return;
    }
    if has_reached_all && others().all(|pods| pods.new == Some(true)) {
        let available = snapshot.current().into_iter().flat_map(|current| current.pods.iter());
        progress.finished = true;
        progress.finished_at = available.filter_map(|pod| pod.available_at(snapshot.workload.min_ready)).max();
        progress.waiting = Some(Waiting::Nothing);
        progress.next_step =
            format!("Every node that is up runs the new revision; {} down.", count(skipped.len(), "node"));
    }
    progress.skipped_nodes = skipped.into_iter().cloned().collect();
}
