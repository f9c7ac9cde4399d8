//! Which pods a ReplicaSet deletes first.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use crate::rollout::model::pod::{Phase, Pod};
use crate::rollout::model::spec::Role;
use crate::rollout::tracker::{PodState, Snapshot};
use crate::rollout::{Count, Name, Time};

const MOST_PREDICTED: Count = 3;

/// The old pods that the next scale-down is likely to take: from the oldest ReplicaSet, unavailable ones first.
pub fn next_to_stop(snapshot: &Snapshot) -> Vec<Arc<Pod>> {
    let old = || snapshot.revisions.iter().filter(|revision| !revision.current && revision.size > 0);
    let revision = old().find(|revision| revision.counts.active() > revision.counts.available).or_else(|| old().next());
    let Some(revision) = revision.filter(|_| !snapshot.workload.paused) else { return Vec::new() };
    let mut on_node: HashMap<Option<&Name>, Count> = HashMap::new();
    for (node, pods) in snapshot.revisions.iter().flat_map(|revision| revision.pods.on_nodes()) {
        *on_node.entry(node).or_default() += pods;
    }
    let active = PodState::ALL.into_iter().filter(|state| *state != PodState::Terminating);
    let active = active.flat_map(|state| revision.pods.with(state)).filter(|pod| pod.active());
    let crowd = |pod: &Pod| on_node.get(&pod.node.as_ref()).copied().unwrap_or(0);
    let ranked = active.map(|pod| (pod, crowd(pod))).map(|(pod, crowd)| (basics(pod, crowd), (pod, crowd)));
    let mut ranked: Vec<_> = ranked.collect();
    let at_once = snapshot.current().map_or(1, |new| new.size - new.counts.available).clamp(1, MOST_PREDICTED) as usize;
    // Only ties need the costly part of the ranking.
    if ranked.len() > at_once {
        let last = ranked.select_nth_unstable_by_key(at_once - 1, |(basics, _)| *basics).1.0;
        ranked.retain(|(basics, _)| *basics <= last);
    }
    // The ranking is not a total order, so it picks and does not sort.
    let pick = |_| {
        let first = ranked.iter().enumerate().min_by(|(_, a), (_, b)| rank(&a.1, &b.1, snapshot.now))?.0;
        Some(ranked.swap_remove(first).1.0.clone())
    };
    (0..at_once).map_while(pick).collect()
}

fn basics(pod: &Pod, crowd: Count) -> (bool, Phase, bool, i32, Count) {
    (pod.node.is_some(), pod.phase, pod.ready, pod.deletion_cost, -crowd)
}

/// `ActivePodsWithRanks.Less` in pkg/controller/controller_utils.go.
pub fn rank((a, a_crowd): &(&Arc<Pod>, Count), (b, b_crowd): &(&Arc<Pod>, Count), now: Time) -> Ordering {
    let younger = |a_time: Time, b_time: Time| {
        let bucket = |time: Time| (now - time).num_nanoseconds().unwrap_or(i64::MAX).checked_ilog2();
        if a_time == b_time { Ordering::Equal } else { (bucket(a_time), &a.uid).cmp(&(bucket(b_time), &b.uid)) }
    };
    let restarts = |pod: &Pod| {
        [Role::Main, Role::Sidecar]
            .map(|role| pod.containers.iter().filter(|c| c.role == role).map(|c| c.restarts).max())
    };
    basics(a, *a_crowd)
        .cmp(&basics(b, *b_crowd))
        .then_with(|| {
            a.ready_changed.zip(b.ready_changed).filter(|_| a.ready).map_or(Ordering::Equal, |(a, b)| younger(a, b))
        })
        .then_with(|| restarts(b).cmp(&restarts(a)))
        .then_with(|| younger(a.created, b.created))
}
