//! The workload's pods over time: how many there were in each state, and the lives of those that are gone.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use chrono::TimeDelta;

use super::life::{Life, LifeStage};
use super::{Freshness, SortedPods, Tracker};
use crate::rollout::model::budget::Limits;
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::{Pod, PodKey};
use crate::rollout::{Count, Time};

/// The longest that opening another screen may take, for its chart to go on from the last one.
const HANDOVER: TimeDelta = TimeDelta::seconds(5);
const MAX_SAMPLES: usize = 2400;
/// Thinning merges samples whose ages differ by less than one part in this many.
const RESOLUTION: f64 = 40.0;
const MAX_MARKS: usize = 100;
pub const MAX_LIVES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    Seen,
    /// From the timestamps of the pods that existed when rolltop started. Those that had gone by then are missing.
    Reconstructed,
    /// The data was stale, so the counts are empty.
    Unknown,
}

/// The pods from this time until the next sample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Time,
    pub certainty: Certainty,
    /// Of each revision that has any.
    pub available: Vec<(PodKey, Count)>,
    /// Neither available nor terminating.
    pub starting: Count,
    pub terminating: Count,
    pub limits: Limits,
}

impl Sample {
    fn empty(at: Time, certainty: Certainty, limits: Limits) -> Self {
        Self { at, certainty, available: Vec::new(), starting: 0, terminating: 0, limits }
    }

    pub fn all_available(&self) -> Count {
        self.available.iter().map(|(_, count)| count).sum()
    }

    pub fn total(&self) -> Count {
        self.all_available() + self.starting + self.terminating
    }

    /// By how many pods it is known to be under the strategy's minimum.
    pub fn shortfall(&self) -> Count {
        if self.certainty == Certainty::Seen { (self.limits.floor() - self.all_available()).max(0) } else { 0 }
    }

    /// One revision has all the pods that are wanted, and there is no other pod.
    pub fn is_calm(&self) -> bool {
        self.certainty == Certainty::Seen
            && self.available.len() <= 1
            && [self.all_available(), self.total()] == [self.limits.replicas; 2]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Release,
    /// An earlier template came back.
    Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub at: Time,
    pub kind: MarkKind,
}

/// Cloning it copies no list.
#[derive(Clone, Debug, Default)]
pub struct PodHistory {
    /// Oldest first, like the other two.
    pub samples: Arc<Vec<Arc<Sample>>>,
    pub marks: Arc<VecDeque<Mark>>,
    pub gone: Arc<VecDeque<Arc<Life>>>,
}

pub(super) fn push_within<T: Clone>(list: &mut Arc<VecDeque<T>>, item: T, most: usize) {
    let list = Arc::make_mut(list);
    if list.len() >= most {
        list.pop_front();
    }
    list.push_back(item);
}

impl PodHistory {
    pub(super) fn mark(&mut self, at: Time, kind: MarkKind) {
        push_within(&mut self.marks, Mark { at, kind }, MAX_MARKS);
    }

    /// Begins it with what another watch saw up to `until`, if this one began just after that.
    pub fn continue_from(&mut self, earlier: &Self, until: Time) {
        let first_seen = self.samples.iter().position(|sample| sample.certainty == Certainty::Seen);
        let Some(own) = first_seen.map(|first| &self.samples[first..]) else { return };
        if (TimeDelta::zero()..=HANDOVER).contains(&(own[0].at - until)) && !earlier.samples.is_empty() {
            let marks = earlier.marks.iter().chain(self.marks.iter().filter(|mark| mark.at > until));
            self.marks = Arc::new(marks.copied().collect());
            self.samples = Arc::new(earlier.samples.iter().chain(own).cloned().collect());
        }
    }

    fn add(&mut self, mut sample: Sample) {
        if let Some(last) = self.samples.last() {
            let at = sample.at.max(last.at);
            sample.at = last.at;
            if sample == **last {
                return;
            }
            sample.at = at;
        }
        let samples = Arc::make_mut(&mut self.samples);
        if samples.len() >= MAX_SAMPLES {
            *samples = thinned(samples, sample.at);
        }
        samples.push(Arc::new(sample));
    }
}

/// Of samples that are about as old, keeps the lowest, the highest and the last, so that no dip or peak is lost.
fn thinned(samples: &[Arc<Sample>], now: Time) -> Vec<Arc<Sample>> {
    let age = |sample: &Sample| ((now - sample.at).as_seconds_f64().ln_1p() * RESOLUTION) as i64;
    let mut kept = Vec::new();
    for alike in samples.chunk_by(|a, b| age(a) == age(b) && a.certainty == b.certainty) {
        let numbered = || alike.iter().enumerate();
        let lowest = numbered().min_by_key(|(_, it)| (-it.shortfall(), it.all_available())).map(|(at, _)| at);
        let highest = numbered().max_by_key(|(_, it)| it.total()).map(|(at, _)| at);
        let wanted = [lowest, highest, Some(alike.len() - 1)];
        kept.extend(numbered().filter(|(at, _)| wanted.contains(&Some(*at))).map(|(_, sample)| sample.clone()));
    }
    kept.split_off(kept.len().saturating_sub(MAX_SAMPLES * 3 / 4))
}

impl Tracker {
    /// The lives of the workload's pods that still exist.
    pub fn lives(&self, now: Time) -> impl Iterator<Item = Life> {
        let min_ready = self.workload.as_ref().map(|workload| workload.min_ready).unwrap_or_default();
        self.own_pods().flat_map(|(_, pods)| pods.iter()).filter_map(move |pod| Life::of(pod, min_ready, now, false))
    }

    /// A pod may be seen before its revision, and is then known by its name.
    fn owns(&self, key: &PodKey, pod: &Pod) -> bool {
        let Some(workload) = &self.workload else { return false };
        match self.revisions.values().find(|revision| revision.pod_key == *key) {
            Some(revision) => revision.owner.as_ref().is_some_and(|owner| owner.uid == workload.uid),
            None => key.owner == workload.uid || (self.current_revision().is_none() && self.may_be_ours(&pod.name)),
        }
    }

    fn own_pods(&self) -> impl Iterator<Item = (&PodKey, &SortedPods)> {
        self.pods_by_revision.iter().filter(|(key, pods)| pods.iter().next().is_some_and(|pod| self.owns(key, pod)))
    }

    pub(super) fn keep_life(&mut self, pod: &Pod, now: Time) {
        let life = self.workload.as_ref().and_then(|workload| Life::of(pod, workload.min_ready, now, true));
        if let Some(life) = life.filter(|life| self.owns(&life.key, pod)) {
            push_within(&mut self.pod_history.gone, Arc::new(life), MAX_LIVES);
        }
    }

    /// Called after each change. Its cost grows with the revisions, and not with the pods.
    pub(super) fn count_pods(&mut self, now: Time) {
        let Some(workload) = self.workload.as_ref().filter(|_| Feed::CORE.iter().all(|feed| self.feeds.loaded(feed)))
        else {
            return;
        };
        let mut sample = Sample::empty(now, Certainty::Seen, workload.strategy.resolve(workload.replicas));
        match self.feeds.freshness(true) {
            Freshness::Stale(outage) => sample = Sample::empty(outage.since, Certainty::Unknown, sample.limits),
            _ if self.feeds.denied().is_some() => sample.certainty = Certainty::Unknown,
            _ => {
                for (key, pods) in self.own_pods() {
                    let lists = pods.by_availability(workload.min_ready, now);
                    let available: usize = lists.iter().map(|(available, _)| available.len()).sum();
                    let ready: usize = lists.iter().map(|(_, ready)| ready.len()).sum();
                    sample.available.extend((available > 0).then(|| (key.clone(), available as Count)));
                    sample.starting += pods.unready + ready as Count;
                    sample.terminating += pods.terminating;
                }
            }
        }
        if self.pod_history.samples.is_empty() && !sample.is_calm() {
            self.reconstruct(&sample);
        }
        self.pod_history.add(sample);
    }

    /// Fills in the time from just before what is under way to the first sample.
    fn reconstruct(&mut self, first: &Sample) {
        let lives: Vec<_> = self.lives(first.at).collect();
        let turn = self.current_revision().and_then(|revision| self.journal.turn_of(revision));
        let released = turn.filter(|turn| !turn.completed || first.terminating > 0).and_then(|turn| turn.began);
        let released = released.filter(|began| *began < first.at);
        let unsettled = lives.iter().filter_map(|life| match life.latest() {
            (LifeStage::Available | LifeStage::Gone | LifeStage::Killed, _) => None,
            (stage, _) if stage < LifeStage::Available => Some(life.created()),
            (_, since) => Some(since),
        });
        let Some(start) = released.or(unsettled.min()).filter(|start| *start < first.at) else { return };
        if released.is_some() && self.pod_history.marks.is_empty() {
            self.pod_history.mark(start, MarkKind::Release);
        }
        // A little of the time before it shows what the release did. An earlier rollout's pods are gone, so that is left out.
        let settled = lives.iter().flat_map(Life::stages).map(|(_, at)| *at).filter(|at| *at < start).max();
        let start = settled.map_or(start, |settled| settled.max(start - (first.at - start) / 6));

        let mut changes = BTreeMap::<Time, Vec<_>>::new();
        for life in &lives {
            let mut before = None;
            for (stage, at) in life.stages() {
                let changes = changes.entry((*at).max(start)).or_default();
                changes.push((&life.key, *stage, 1));
                changes.extend(before.replace(*stage).map(|left| (&life.key, left, -1)));
            }
        }
        let mut sample = Sample::empty(start, Certainty::Reconstructed, first.limits);
        let mut available = BTreeMap::<&PodKey, Count>::new();
        for (at, changes) in changes.range(..first.at) {
            for (key, stage, change) in changes {
                match stage {
                    LifeStage::Available => *available.entry(key).or_default() += change,
                    LifeStage::PreStop | LifeStage::Sigterm => sample.terminating += change,
                    LifeStage::Gone | LifeStage::Killed => {}
                    _ => sample.starting += change,
                }
            }
            sample.at = *at;
            sample.available = available.iter().filter(|(_, n)| **n > 0).map(|(key, n)| ((*key).clone(), *n)).collect();
            self.pod_history.add(sample.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::{Uid, seconds};

    #[test]
    fn a_history_goes_on_from_another_only_if_it_began_just_after_that() {
        let (limits, at) =
            (Limits { replicas: 1, max_surge: 1, max_unavailable: 0 }, |at| Time::UNIX_EPOCH + seconds(at));
        let of = |samples: &[(i64, Certainty)]| {
            let samples =
                samples.iter().map(|(second, certainty)| Sample::empty(at(*second), *certainty, limits).into());
            PodHistory { samples: Arc::new(samples.collect()), ..PodHistory::default() }
        };
        let joined = |until| {
            let mut later = of(&[(5, Certainty::Reconstructed), (61, Certainty::Seen)]);
            later.continue_from(&of(&[(0, Certainty::Seen), (10, Certainty::Seen)]), at(until));
            later.samples.iter().map(|sample| sample.at.timestamp()).collect::<Vec<_>>()
        };
        assert_eq!(joined(60), [0, 10, 61]);
        assert_eq!(joined(30), [5, 61], "nobody watched for half a minute");
    }

    #[test]
    fn a_long_history_stays_bounded_and_keeps_its_dip_and_its_peak() {
        let limits = Limits { replicas: 10, max_surge: 1, max_unavailable: 1 };
        let key = PodKey { owner: Uid::default(), revision_hash: None };
        let mut history = PodHistory::default();
        for second in 0..20_000 {
            let mut sample = Sample::empty(Time::UNIX_EPOCH + seconds(second), Certainty::Seen, limits);
            sample.available = vec![(key.clone(), if second == 700 { 2 } else { 10 - second % 2 })];
            sample.terminating = if second == 9000 { 30 } else { 0 };
            history.add(sample);
        }
        assert!(history.samples.len() <= MAX_SAMPLES);
        let when = |test: fn(&Sample) -> bool| history.samples.iter().find(|it| test(it)).map(|it| it.at.timestamp());
        assert_eq!((when(|it| it.shortfall() == 7), when(|it| it.total() == 40)), (Some(700), Some(9000)));
    }
}
