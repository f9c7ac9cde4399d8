//! How far a StatefulSet's rollout has come, by its pods' own labels: its status counts terminating pods, and is equal
//! for a finished rollout and one that was just undone.

use super::controller::{Slot, Slots, SyncStep};
use crate::rollout::Count;
use crate::rollout::kinds::places::{PlaceGroup, PlaceState, Places};
use crate::rollout::kinds::{Progress, Waiting, controller_revision};
use crate::rollout::model::Revision;
use crate::rollout::model::budget::{Budget, Strategy};
use crate::rollout::model::pod::Pod;
use crate::rollout::tracker::Snapshot;
use crate::text::count;

/// With how many pods the controller is about to create.
pub fn of(snapshot: &Snapshot, current: &Revision, budget: Budget) -> (Progress, Count) {
    let set = &snapshot.workload;
    let slots = Slots::new(snapshot, Some(current));
    let step = slots.next_step();
    let kept = slots.wanted().filter(|(_, pod)| slots.is_outdated(pod)).count();
    let held = (step == SyncStep::Nothing && kept > 0).then(|| match set.strategy {
        Strategy::ByOrdinal { partition, .. } => {
            format!(
                "The partition {partition} keeps {} at an older revision. Lower it to go on (w in the dashboard).",
                count(kept, "pod")
            )
        }
        _ => controller_revision::held_by_on_delete(kept as Count),
    });
    let awaited = if let SyncStep::Wait(slot) = step { slots.pods.get(&slot).copied() } else { None };
    let mut awaited_old_pods = slots.to_delete_by_hand();
    if let SyncStep::Delete(going) = &step {
        awaited_old_pods.retain(|pod| going.iter().filter_map(|slot| slots.pods.get(slot)).all(|it| it.uid != pod.uid));
    }
    if awaited_old_pods.is_empty() {
        awaited_old_pods.extend(awaited.filter(|pod| pod.active() && !pod.ready && slots.is_outdated(pod)).cloned());
    }
    let progress = Progress {
        finished: snapshot.has_completed() && kept == 0,
        finished_at: controller_revision::finished_at(snapshot),
        waiting: match step {
            SyncStep::Wait(_) if awaited.is_some_and(|pod| pod.deletion.is_some()) => Some(Waiting::OldPods(1)),
            SyncStep::Wait(_) if slots.to_replace().next().is_some() => Some(Waiting::NewPods(1)),
            SyncStep::Wait(_) => Some(Waiting::LastPods(slots.unavailable())),
            SyncStep::Nothing => Some(Waiting::Nothing),
            SyncStep::Create { .. } | SyncStep::Delete(_) => None,
        },
        next_to_stop: slots
            .to_replace()
            .take(budget.limits.max_unavailable.min(3) as usize)
            .map(|(_, pod)| pod.clone())
            .collect(),
        awaited_old_pods,
        reuses_names: true,
        withheld: if awaited.is_some() { set.replicas - slots.wanted().count() as Count } else { 0 },
        places: places(&slots, &step),
        held: held.clone(),
        ..Progress::new(snapshot, budget, held.unwrap_or_else(|| describe(&slots, &step)))
    };
    (progress, if let SyncStep::Create { pods, .. } = step { pods } else { 0 })
}

fn describe(slots: &Slots, step: &SyncStep) -> String {
    let replicas = slots.workload.replicas;
    let and_more = |pods: Count| if pods > 1 { format!(" and {} more", pods - 1) } else { String::new() };
    match step {
        _ if slots.workload.deleting => "The StatefulSet is being deleted; the controller does nothing more.".into(),
        SyncStep::Create { lowest, pods } => {
            format!("Next, the controller creates {}{}.", slots.name(*lowest), and_more(*pods))
        }
        SyncStep::Delete(pods) => {
            let first = pods.first().map(|slot| slots.name(*slot)).unwrap_or_default();
            format!("Next, the controller deletes {first}{}.", and_more(pods.len() as Count))
        }
        SyncStep::Wait(slot) if slots.pods.get(slot).is_some_and(|pod| pod.deletion.is_some()) => {
            format!("Waiting for {} to stop.", slots.name(*slot))
        }
        SyncStep::Wait(slot) => match slots.to_replace().next() {
            Some((next, _)) if next == *slot => {
                format!("Waiting for {} to be available before it is replaced.", slots.name(*slot))
            }
            Some((next, _)) => {
                format!("Waiting for {} to be available before {} may stop.", slots.name(*slot), slots.name(next))
            }
            None => format!("Waiting for {} to become available.", slots.name(*slot)),
        },
        SyncStep::Nothing if replicas == 0 => "Scaled to 0: no pods are wanted.".into(),
        SyncStep::Nothing => format!("{replicas} of {replicas} available; the controller has nothing left to do."),
    }
}

/// What the controller does once this pod has been deleted.
pub fn replacement(snapshot: &Snapshot, pod: &Pod) -> String {
    let slots = Slots::new(snapshot, snapshot.current().map(|current| &*current.object));
    let Some((slot, _)) = slots.wanted().find(|(_, other)| other.uid == pod.uid) else {
        return "It is no longer wanted, so it is not made again.".into();
    };
    let ordinals = &snapshot.workload.ordinals;
    let base = snapshot.revisions.iter().find(|revision| revision.name == ordinals.base_revision);
    let at_target = slot >= slots.lowest_made_at_target(|other| other.uid == pod.uid);
    let revision = controller_revision::named(if at_target { snapshot.current() } else { base });
    let awaited = (0..slot).take_while(|_| !ordinals.parallel).find(|lower| !slots.is_available(*lower));
    let when = awaited.map(|lower| format!(", but not until {} is available", slots.name(lower))).unwrap_or_default();
    format!("The controller then makes {} again, with {revision}{when}.", pod.name)
}

/// In ordinal order, with neighbours that are alike in one group.
fn places(slots: &Slots, step: &SyncStep) -> Places {
    let (replicas, partition) = (slots.workload.replicas, slots.partition());
    let mut runs: Vec<(Slot, Slot, PlaceState, Option<String>)> = Vec::new();
    let mut add = |first: Slot, last: Slot, state, remark| match runs.last_mut() {
        _ if last < first => {}
        Some(run) if (run.1 + 1, run.2, &run.3) == (first, state, &remark) => run.1 = last,
        _ => runs.push((first, last, state, remark)),
    };
    let mut next = 0;
    for (&slot, pod) in &slots.pods {
        add(next, slot.min(replicas) - 1, PlaceState::Empty, None);
        next = next.max(slot + 1);
        let state = match (slots.is_outdated(pod), slots.is_available(slot)) {
            _ if pod.deletion.is_some() => PlaceState::Terminating,
            (false, true) => PlaceState::Updated,
            (false, false) => PlaceState::Starting,
            (true, true) => PlaceState::Old,
            (true, false) => PlaceState::OldUnavailable,
        };
        let remark = match slots.workload.strategy {
            _ if *step == SyncStep::Wait(slot) => Some("the rollout waits for it".into()),
            _ if !(0..replicas).contains(&slot) => Some("no longer wanted".into()),
            Strategy::ByOrdinal { .. } if slot < partition => Some(format!("below partition {partition}")),
            _ => None,
        };
        add(slot, slot, state, remark);
    }
    add(next, replicas - 1, PlaceState::Empty, None);
    let group = |(first, last, state, remark): (Slot, Slot, _, _)| {
        let to = if last > first { format!(" to {}", last + slots.workload.ordinals.start) } else { String::new() };
        PlaceGroup { names: slots.name(first) + &to, count: last - first + 1, state, remark }
    };
    runs.into_iter().map(group).collect()
}
