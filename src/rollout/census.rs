//! The Deployment's pods at one moment, by ReplicaSet.

use std::sync::Arc;

use super::change::Feed;
use super::facts::ReplicaSet;
use super::tracker::Roster;
use super::{Count, Time, Tracker};
use crate::text::span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub available: Count,
    /// Ready, but inside `minReadySeconds`.
    pub warming: Count,
    pub unready: Count,
    pub terminating: Count,
}

impl Tally {
    /// What the ReplicaSet counts.
    pub fn active(&self) -> Count {
        self.available + self.warming + self.unready
    }

    pub fn footprint(&self) -> Count {
        self.active() + self.terminating
    }
}

/// A ReplicaSet and its pods.
#[derive(Clone, Debug)]
pub struct Crew {
    pub set: Arc<ReplicaSet>,
    /// It has the Deployment's template.
    pub current: bool,
    pub pods: Roster,
    pub tally: Tally,
    /// When the next warming pod becomes available.
    pub next_available: Option<Time>,
}

impl Crew {
    /// `1 of 4 available, 1 Ready (counts in 8s), 2 not Ready`.
    pub fn describe(&self, replicas: Count, now: Time) -> String {
        let Tally { available, warming, unready, terminating } = self.tally;
        let wait = self.next_available.map(|at| format!(" (counts in {})", span(at - now))).unwrap_or_default();
        let parts = [
            (self.current, format!("{available} of {replicas} available")),
            (!self.current && (available > 0 || self.tally.footprint() == 0), format!("{available} available")),
            (warming > 0, format!("{warming} Ready{wait}")),
            (unready > 0, format!("{unready} not Ready")),
            (terminating > 0, format!("{terminating} terminating")),
        ];
        parts.into_iter().filter_map(|(shown, part)| shown.then_some(part)).collect::<Vec<_>>().join(", ")
    }
}

/// Oldest ReplicaSet first. Until the pods have loaded, the tallies are the ReplicaSets' own counts.
pub fn take(tracker: &Tracker, now: Time) -> Vec<Crew> {
    let current = tracker.current_set().map(|set| &set.uid);
    let crew = |set: &Arc<ReplicaSet>| Crew {
        set: set.clone(),
        current: Some(&set.uid) == current,
        pods: Roster::default(),
        tally: Tally::default(),
        next_available: None,
    };
    let mut crews: Vec<_> = tracker.owned_sets().into_iter().map(crew).collect();
    if !tracker.feeds.loaded(&Feed::Pods) {
        for Crew { set, tally, .. } in &mut crews {
            let counts = set.counts;
            tally.available = counts.available;
            (tally.warming, tally.unready) =
                ((counts.ready - counts.available).max(0), (counts.replicas - counts.ready).max(0));
        }
        return crews;
    }
    for crew in &mut crews {
        let Some(pods) = tracker.rosters.get(&crew.set.uid) else { continue };
        crew.tally = Tally { unready: pods.unready, terminating: pods.terminating, ..Tally::default() };
        for (available, warming) in pods.by_availability(crew.set.min_ready, now) {
            crew.tally.available += available.len() as Count;
            crew.tally.warming += warming.len() as Count;
            let next = warming.first().and_then(|pod| pod.available_at(crew.set.min_ready));
            crew.next_available = crew.next_available.into_iter().chain(next).min();
        }
        crew.pods = pods.clone();
    }
    crews
}

/// Available pods that were seen before their ReplicaSet. Left out, they would make a healthy rollout look short.
pub fn unclaimed(tracker: &Tracker, crews: &[Crew], now: Time) -> Count {
    let Some(deployment) = tracker.deployment.as_ref().filter(|_| !crews.iter().any(|crew| crew.current)) else {
        return 0;
    };
    let unknown = tracker.rosters.iter().filter(|(owner, _)| !tracker.replica_sets.contains_key(owner));
    let pods = unknown.flat_map(|(_, pods)| pods.iter()).filter(|pod| tracker.may_be_ours(&pod.name));
    pods.filter(|pod| pod.active() && pod.available(deployment.min_ready, now)).count() as Count
}

pub fn total(crews: &[Crew], count: impl Fn(&Crew) -> Count) -> Count {
    crews.iter().map(count).sum()
}
