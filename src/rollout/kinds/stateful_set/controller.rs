//! The StatefulSet controller's rule, from `updateStatefulSet` in pkg/controller/statefulset.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;

use crate::rollout::model::budget::Strategy;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::{Revision, Workload};
use crate::rollout::tracker::Snapshot;
use crate::rollout::{Count, Time};

/// A controller acts on a change well within this time.
const REACTION: TimeDelta = TimeDelta::seconds(10);

/// A pod's ordinal less `ordinals.start`. The pods that are wanted have the slots from 0 up to the replicas.
pub type Slot = Count;

pub struct Slots<'a> {
    pub workload: &'a Workload,
    now: Time,
    /// The revision that pods should have. None until the controller has made it.
    target: Option<&'a Revision>,
    pub pods: BTreeMap<Slot, &'a Arc<Pod>>,
}

/// What the controller does next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SyncStep {
    /// So many pods, the lowest in this slot.
    Create {
        lowest: Slot,
        pods: Count,
    },
    Delete(Vec<Slot>),
    /// For this slot's pod to be available, or to be gone if it is terminating.
    Wait(Slot),
    Nothing,
}

pub fn ordinal(set: &str, pod: &str) -> Option<Count> {
    pod.strip_prefix(set)?.strip_prefix('-')?.parse::<u32>().ok().map(Count::from)
}

impl<'a> Slots<'a> {
    pub fn new(snapshot: &'a Snapshot, target: Option<&'a Revision>) -> Self {
        Self::of(&snapshot.workload, snapshot.now, target, snapshot.pods().map(|(_, pod)| pod))
    }

    pub fn of(
        workload: &'a Workload,
        now: Time,
        target: Option<&'a Revision>,
        pods: impl Iterator<Item = &'a Arc<Pod>>,
    ) -> Self {
        let slot = |pod: &Pod| Some(ordinal(&workload.target.name, &pod.name)? - workload.ordinals.start);
        let pods = pods.filter_map(|pod| Some((slot(pod)?, pod))).collect();
        Self { workload, now, target, pods }
    }

    pub fn name(&self, slot: Slot) -> String {
        format!("{}-{}", self.workload.target.name, slot + self.workload.ordinals.start)
    }

    pub fn is_available(&self, slot: Slot) -> bool {
        self.pods.get(&slot).is_some_and(|pod| pod.available(self.workload.min_ready, self.now))
    }

    pub fn is_outdated(&self, pod: &Pod) -> bool {
        self.target.is_none_or(|target| pod.revision_hash != target.pod_key.revision_hash)
    }

    /// The pods in the slots that are wanted, lowest first.
    pub fn wanted(&self) -> impl DoubleEndedIterator<Item = (Slot, &'a Arc<Pod>)> + Clone {
        self.pods.range(0..self.workload.replicas).map(|(slot, pod)| (*slot, *pod))
    }

    /// The controller replaces no pod below this slot.
    pub fn partition(&self) -> Slot {
        match self.workload.strategy {
            Strategy::ByOrdinal { partition, .. } => partition,
            Strategy::Recreate => 0,
            _ => self.workload.replicas,
        }
    }

    pub fn unavailable(&self) -> Count {
        self.workload.replicas - self.wanted().filter(|(slot, _)| self.is_available(*slot)).count() as Count
    }

    /// How many may be unavailable at once, where the feature gate for that is on.
    fn budget(&self) -> Option<Count> {
        let Workload { strategy, replicas, .. } = *self.workload;
        matches!(strategy, Strategy::ByOrdinal { unavailable: Some(_), .. })
            .then(|| strategy.resolve(replicas).max_unavailable)
    }

    /// The outdated pods that the controller is still to replace, highest first.
    pub fn to_replace(&self) -> impl Iterator<Item = (Slot, &'a Arc<Pod>)> {
        self.wanted()
            .rev()
            .filter(|(slot, pod)| *slot >= self.partition() && self.is_outdated(pod) && pod.deletion.is_none())
    }

    pub fn next_step(&self) -> SyncStep {
        let lowest_unavailable = (0..self.workload.replicas).find(|slot| !self.is_available(*slot));
        let step = self
            .recreate()
            .or_else(|| self.repair(lowest_unavailable))
            .or_else(|| self.scale_down())
            .or_else(|| self.update());
        step.or(lowest_unavailable.map(SyncStep::Wait)).unwrap_or(SyncStep::Nothing)
    }

    /// Recreate, from 1.37, deletes every outdated pod, and makes no pod until they have all gone.
    fn recreate(&self) -> Option<SyncStep> {
        let all = self.pods.iter().rev().filter(|_| self.workload.strategy == Strategy::Recreate);
        let mut outdated = all.filter(|(_, pod)| self.is_outdated(pod));
        let running: Vec<_> =
            outdated.clone().filter(|(_, pod)| pod.deletion.is_none()).map(|(slot, _)| *slot).collect();
        if running.is_empty() {
            outdated.next().map(|(slot, _)| SyncStep::Wait(*slot))
        } else {
            Some(SyncStep::Delete(running))
        }
    }

    /// From 1.37, Parallel deletes the outdated pods that are unavailable whatever the budget. Nothing in the objects
    /// tells the version, so a controller that has had time for that and has not done it is taken for an earlier one.
    fn deleted_outside_budget(&self) -> Vec<Slot> {
        let is_due = |pod: &Pod| {
            let since = pod.readiness_since().max(self.workload.template_written().unwrap_or_default());
            self.now - since < REACTION
        };
        let applies = self.workload.ordinals.parallel && self.budget().is_some();
        let unavailable = self.to_replace().filter(|(slot, pod)| applies && !self.is_available(*slot) && is_due(pod));
        unavailable.map(|(slot, _)| slot).collect()
    }

    /// OrderedReady goes no further than the lowest slot that is unavailable, whatever its pod's revision.
    fn repair(&self, lowest_unavailable: Option<Slot>) -> Option<SyncStep> {
        let (lowest, replicas) = (lowest_unavailable?, self.workload.replicas);
        let has_ended = |pod: &Pod| pod.finished() && pod.deletion.is_none();
        if !self.workload.ordinals.parallel {
            return Some(match self.pods.get(&lowest) {
                None => SyncStep::Create { lowest, pods: 1 },
                Some(pod) if has_ended(pod) => SyncStep::Delete(vec![lowest]),
                Some(_) => SyncStep::Wait(lowest),
            });
        }
        if let Some(lowest) = (lowest..replicas).find(|slot| !self.pods.contains_key(slot)) {
            return Some(SyncStep::Create { lowest, pods: replicas - self.wanted().count() as Count });
        }
        let ended: Vec<_> = self.wanted().filter(|(_, pod)| has_ended(pod)).map(|(slot, _)| slot).collect();
        (!ended.is_empty()).then_some(SyncStep::Delete(ended))
    }

    fn scale_down(&self) -> Option<SyncStep> {
        let mut surplus = self.pods.iter().rev().filter(|(slot, _)| !(0..self.workload.replicas).contains(slot));
        if self.workload.ordinals.parallel {
            let running: Vec<_> = surplus.filter(|(_, pod)| pod.deletion.is_none()).map(|(slot, _)| *slot).collect();
            return (!running.is_empty()).then_some(SyncStep::Delete(running));
        }
        let (&highest, pod) = surplus.next()?;
        Some(if pod.deletion.is_some() { SyncStep::Wait(highest) } else { SyncStep::Delete(vec![highest]) })
    }

    fn update(&self) -> Option<SyncStep> {
        let (highest, _) = self.to_replace().next()?;
        let Some(budget) = self.budget() else {
            let above = (highest + 1..self.workload.replicas).rev().find(|slot| !self.is_available(*slot));
            return Some(above.map_or(SyncStep::Delete(vec![highest]), SyncStep::Wait));
        };
        let left = usize::try_from(budget - self.unavailable()).unwrap_or(0);
        let mut slots = self.deleted_outside_budget();
        let within: Vec<_> =
            self.to_replace().map(|(slot, _)| slot).filter(|slot| !slots.contains(slot)).take(left).collect();
        slots.extend(within);
        (!slots.is_empty()).then_some(SyncStep::Delete(slots))
    }

    /// A pod below this slot is made again at the base revision: one below the partition, or without a `rollingUpdate`
    /// block one of the lowest. `is_going` tells the pods that are deleted first.
    pub fn lowest_made_at_target(&self, is_going: impl Fn(&Pod) -> bool) -> Slot {
        let Workload { strategy, ordinals, .. } = self.workload;
        let base_is_target = self.target.is_some_and(|target| target.name == ordinals.base_revision);
        let stays_at_base = |(_, pod): &(Slot, &Arc<Pod>)| {
            pod.active() && !is_going(pod) && pod.revision_hash.as_ref() == Some(&ordinals.base_revision)
        };
        match strategy {
            Strategy::ByOrdinal { .. } if base_is_target => 0,
            Strategy::ByOrdinal { partition, .. } if ordinals.has_update_block => *partition,
            Strategy::ByOrdinal { .. } => self.wanted().filter(stays_at_base).count() as Count,
            _ => 0,
        }
    }

    /// The outdated pods that are not Ready, where the controller waits for them before it will replace them and where
    /// they would come back at the target revision. Lowest first.
    pub fn to_delete_by_hand(&self) -> Vec<Arc<Pod>> {
        let Workload { strategy, ordinals, .. } = self.workload;
        if matches!(strategy, Strategy::Recreate | Strategy::Unknown) {
            return Vec::new();
        }
        let waits = !ordinals.parallel
            || *strategy == Strategy::OnDelete
            || self.budget().is_some_and(|budget| self.unavailable() >= budget);
        let is_broken = |pod: &Pod| waits && pod.active() && !pod.ready && self.is_outdated(pod);
        let lowest_updated = self.lowest_made_at_target(is_broken);
        let helps = |slot: Slot, pod: &Pod| is_broken(pod) && slot >= lowest_updated;
        // OrderedReady makes no pod again while a lower one stays unavailable.
        let is_lasting_gap = |slot: &Slot| {
            !self.is_available(*slot)
                && self.pods.get(slot).is_none_or(|pod| !helps(*slot, pod) && pod.active() && !pod.ready)
        };
        let gap = (0..self.workload.replicas).take_while(|_| !ordinals.parallel).find(is_lasting_gap);
        let pods = self.wanted().filter(|(slot, pod)| helps(*slot, pod) && gap.is_none_or(|gap| *slot < gap));
        pods.map(|(_, pod)| pod.clone()).collect()
    }
}
