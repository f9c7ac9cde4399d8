//! A workload and its pods at one moment, by revision.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::{Condition, Revision, Workload};
use crate::rollout::tracker::{PodState, SortedPods, Turn};
use crate::rollout::{Count, Time, Tracker};
use crate::text::{out_of, span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodCounts {
    pub available: Count,
    /// Ready, but inside `minReadySeconds`.
    pub in_min_ready: Count,
    pub unready: Count,
    pub terminating: Count,
}

impl PodCounts {
    /// What the controller counts.
    pub fn active(&self) -> Count {
        self.available + self.in_min_ready + self.unready
    }

    pub fn footprint(&self) -> Count {
        self.active() + self.terminating
    }
}

/// A revision and its pods.
#[derive(Clone, Debug)]
pub struct RevisionPods {
    pub object: Arc<Revision>,
    /// It has the workload's template.
    pub current: bool,
    pub pods: SortedPods,
    pub counts: PodCounts,
    /// How many pods the controller wants of it, and why it cannot create them. Where the revision does not own its
    /// pods, these count only those that exist, until the kind's controller has added what it wants.
    pub size: Count,
    pub failure: Option<Condition>,
    pub min_ready: TimeDelta,
    /// When the next pod inside `minReadySeconds` becomes available.
    pub next_available: Option<Time>,
}

impl RevisionPods {
    /// The pods that are available and have not just restarted. A pod that crashes is available between its crashes.
    pub fn steady(&self, now: Time) -> Count {
        let restarted = self.pods.with(PodState::Recovered).iter().filter(|pod| pod.just_restarted(now).is_some());
        self.counts.available - restarted.filter(|pod| pod.available(self.min_ready, now)).count() as Count
    }

    /// `1 of 4 available, 1 Ready (available in 8s), 2 not Ready`.
    pub fn describe(&self, replicas: Count, now: Time) -> String {
        let PodCounts { available, in_min_ready, unready, terminating } = self.counts;
        let wait = self.next_available.map(|at| format!(" (available in {})", span(at - now))).unwrap_or_default();
        let parts = [
            (self.current, out_of(available, replicas, "available")),
            (!self.current && (available > 0 || self.counts.footprint() == 0), format!("{available} available")),
            (in_min_ready > 0, format!("{in_min_ready} Ready{wait}")),
            (unready > 0, format!("{unready} not Ready")),
            (terminating > 0, format!("{terminating} terminating")),
        ];
        parts.into_iter().filter_map(|(shown, part)| shown.then_some(part)).collect::<Vec<_>>().join(", ")
    }

    /// Until the pods have loaded, the counts are the controller's own.
    fn new(tracker: &Tracker, workload: &Workload, object: &Arc<Revision>, current: bool, now: Time) -> Self {
        let min_ready = if object.owns_pods() { object.min_ready } else { workload.min_ready };
        let mut counts = PodCounts::default();
        let mut next_available = None;
        let known = tracker.feeds.loaded(&Feed::Pods);
        let pods = tracker.pods_by_revision.get(&object.pod_key).filter(|_| known).cloned().unwrap_or_default();
        if known {
            counts.unready = pods.unready;
            counts.terminating = pods.terminating;
            for (available, waiting) in pods.by_availability(min_ready, now) {
                counts.available += available.len() as Count;
                counts.in_min_ready += waiting.len() as Count;
                let next = waiting.first().and_then(|pod| pod.available_at(min_ready));
                next_available = next_available.into_iter().chain(next).min();
            }
        } else {
            let status = if current && !object.owns_pods() { workload.status } else { object.status };
            counts.available = status.available;
            counts.in_min_ready = (status.ready - status.available).max(0);
            counts.unready = (status.replicas - status.ready).max(0);
        }
        let size = if object.owns_pods() { object.size } else { counts.active() };
        Self {
            object: object.clone(),
            current,
            pods,
            counts,
            size,
            failure: object.failure.clone(),
            min_ready,
            next_available,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub workload: Arc<Workload>,
    /// The moment that this describes.
    pub now: Time,
    /// In the order of their creation.
    pub revisions: Vec<RevisionPods>,
    /// False while the pods are loading or may not be read.
    pub pods_known: bool,
    /// What was seen of the current revision's turn.
    pub turn: Option<Turn>,
    /// Available pods that were seen before their revision. Left out, they would make a healthy rollout look short.
    unclaimed: Count,
}

impl Snapshot {
    /// Call it before quoting what the pods say. It has their templates' secrets masked there.
    pub fn learn_secrets(&self) {
        crate::secret::keep_readable(&self.workload.target.namespace);
        crate::secret::keep_readable(&self.workload.target.name);
        self.workload.template.learn_secrets();
        self.revisions.iter().filter(|it| !it.pods.is_empty()).for_each(|revision| revision.template.learn_secrets());
    }

    pub fn new(tracker: &Tracker, workload: &Arc<Workload>, now: Time) -> Self {
        let current = tracker.current_revision();
        let with_pods = |object: &Arc<Revision>| {
            RevisionPods::new(tracker, workload, object, current.is_some_and(|current| current.uid == object.uid), now)
        };
        let unknown = tracker.pods_by_revision.iter().filter(|_| current.is_none());
        let unknown = unknown.filter(|(key, _)| tracker.revisions.values().all(|revision| revision.pod_key != **key));
        let unclaimed = unknown.flat_map(|(_, pods)| pods.iter());
        let unclaimed =
            unclaimed.filter(|pod| tracker.may_be_ours(&pod.name) && pod.available(workload.min_ready, now));
        Self {
            workload: workload.clone(),
            now,
            revisions: tracker.own_revisions().into_iter().map(with_pods).collect(),
            pods_known: tracker.feeds.loaded(&Feed::Pods),
            turn: current.and_then(|current| tracker.journal.turn_of(current)).cloned(),
            unclaimed: unclaimed.count() as Count,
        }
    }

    /// The revision with the workload's template. There may be none yet.
    pub fn current(&self) -> Option<&RevisionPods> {
        self.revisions.iter().find(|revision| revision.current)
    }

    pub fn old(&self) -> impl Iterator<Item = &RevisionPods> {
        self.revisions.iter().filter(|revision| !revision.current)
    }

    /// The revision being replaced: the one that serves most, or else the last before this one.
    pub fn previous(&self) -> Option<&RevisionPods> {
        self.old().max_by_key(|revision| (revision.counts.available, revision.number))
    }

    /// False while a template that is written in another object has yet to show in a revision.
    pub fn knows_template(&self) -> bool {
        let referring = self.workload.promotion.as_ref().filter(|promotion| promotion.has_reference());
        referring.is_none_or(|promotion| self.workload.observed() && !promotion.is_stale && self.current().is_some())
    }

    /// When the current revision's turn began.
    pub fn began(&self) -> Option<Time> {
        self.turn.as_ref()?.began
    }

    /// The controller has called the current rollout complete, now or earlier in this turn.
    pub fn has_completed(&self) -> bool {
        self.current().is_some_and(|current| {
            let newest = self.revisions.iter().all(|other| other.number <= current.number);
            let seen = newest && self.workload.observed() && self.turn.as_ref().is_some_and(|turn| turn.completed);
            seen || self.workload.has_completed(current)
        })
    }

    pub fn total(&self, count: impl Fn(&PodCounts) -> Count) -> Count {
        self.revisions.iter().map(|revision| count(&revision.counts)).sum()
    }

    pub fn available(&self) -> Count {
        self.total(|counts| counts.available) + self.unclaimed
    }

    /// The newest revision's first.
    pub fn pods(&self) -> impl Iterator<Item = (&RevisionPods, &Arc<Pod>)> {
        self.revisions.iter().rev().flat_map(|revision| revision.pods.iter().map(move |pod| (revision, pod)))
    }

    pub fn revision_of_pod(&self, pod: &Pod) -> Option<&RevisionPods> {
        let key = pod.key()?;
        self.revisions.iter().find(|revision| revision.pod_key == key)
    }
}

impl std::ops::Deref for RevisionPods {
    type Target = Revision;

    fn deref(&self) -> &Revision {
        &self.object
    }
}
