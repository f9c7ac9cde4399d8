//! What stands out in a timeline: the moments that matter, and the extremes.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;

use chrono::TimeDelta;

use super::moments::{Moments, release_title, released};
use super::timeline::{ReportInterval, Step, StepKind, Timeline, Visit};
use crate::rollout::diagnosis::causes::{Cause, CauseCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::RevisionNumber;
use crate::rollout::model::budget::Limits;
use crate::rollout::model::change::{Change, Fact, Feed, Update};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::template::Template;
use crate::rollout::report::Rollout;
use crate::rollout::tracker::{Certainty, Sample};
use crate::rollout::{Count, Name, Report, Time, Tracker, Uid};

const SHORTEST_INTERVAL: ReportInterval =
    ReportInterval { busy: TimeDelta::milliseconds(250), idle: TimeDelta::seconds(1) };
const MOST_REPORTS: i32 = 1500;

/// A cause at its most telling, and for how long it was listed.
#[derive(Clone, Debug)]
pub struct CausePeriod {
    pub cause: Cause,
    pub revision: Option<RevisionNumber>,
    pub from: Time,
    pub cleared: Option<Time>,
    /// The workload was stuck, degraded or failed while it was listed.
    pub troubled: bool,
    /// When the pods that were missing were all back. A cause stays listed until restarted containers have run a while.
    pub pods_back: Option<Time>,
    pods_missing: bool,
}

/// A time in which fewer pods were available than the strategy's minimum, or none at all.
#[derive(Clone, Copy, Debug)]
pub struct Shortage {
    pub from: Time,
    pub to: Option<Time>,
    pub lowest: Count,
    pub limits: Limits,
    /// It was under way when rolltop first saw the pods.
    pub began_unseen: bool,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub title: String,
    /// Unknown for an undo that came before the recording.
    pub at: Option<Time>,
    pub by: Option<Name>,
    pub is_undo: bool,
    /// It was complete when the recording began, so it is kept only for want of another.
    pub over_before: bool,
    pub from: Arc<Template>,
    pub to: Arc<Template>,
}

#[derive(Clone, Copy, Debug)]
pub struct LowestAvailability {
    pub at: Time,
    pub available: Count,
    pub replicas: Count,
    pub floor: Count,
}

#[derive(Clone, Debug)]
pub struct PeakPods {
    pub at: Time,
    pub pods: usize,
    pub terminating: usize,
    pub ceiling: Count,
    pub requests: Resources,
}

/// Of one revision's pods.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    /// From creation to Ready.
    pub start_ups: Vec<TimeDelta>,
    /// From deletion until no container ran.
    pub shutdowns: Vec<TimeDelta>,
    /// Shutdowns that took the whole grace period.
    pub killed: usize,
}

#[derive(Default)]
pub struct Summary {
    pub moments: Moments,
    pub cause_periods: Vec<CausePeriod>,
    pub releases: Vec<Release>,
    /// Each is an outage throughout, or not at all.
    pub shortages: Vec<Shortage>,
    pub low: Option<LowestAvailability>,
    pub peak: Option<PeakPods>,
    pub timings: BTreeMap<RevisionNumber, Timings>,
    /// The last report, and the last rollout that could be relied on.
    pub last: Option<Report>,
    pub last_sure: Option<Rollout>,
    /// The periods that have not cleared.
    open: BTreeMap<CauseCode, usize>,
    starting: BTreeSet<Uid>,
    grown_at: Option<Time>,
    last_sample: Option<Arc<Sample>>,
}

/// Readiness that is lost and regained is no start-up. A pod that has lost it did so after a container had started.
fn never_ready(pod: &Pod) -> bool {
    let starts = pod.containers.iter().filter_map(|c| c.previous.as_ref().map_or(c.running_since(), |run| run.started));
    !pod.ready && starts.min().zip(pod.ready_changed).is_none_or(|(started, changed)| changed <= started)
}

impl CausePeriod {
    fn see(&mut self, cause: &Cause, rollout: &Rollout) {
        let weight = |cause: &Cause| (cause.severity, cause.evidence.len());
        if weight(cause) >= weight(&self.cause) {
            self.cause = cause.clone();
        }
        self.cleared = None;
        self.troubled |= rollout.state.troubled();
        if rollout.budget.unavailable_used > 0 || !rollout.finished {
            self.pods_missing = true;
            self.pods_back = None;
        } else if self.pods_missing {
            self.pods_back.get_or_insert(rollout.now);
        }
    }
}

impl Summary {
    /// Also returns the state at the end.
    pub fn of(timeline: &Timeline) -> (Self, Tracker) {
        let mut summary = Self::default();
        let Ok(tracker) = timeline.walk(timeline.report_interval(SHORTEST_INTERVAL, MOST_REPORTS), |visit, tracker| {
            summary.availability(tracker);
            match visit {
                Visit::Step(step) => summary.step(step, tracker),
                Visit::Report(report) => summary.report(report, tracker),
            }
            Ok::<_, Infallible>(())
        });
        (summary, tracker)
    }

    fn step(&mut self, step: &Step, tracker: &Tracker) {
        let StepKind::Apply(change) = &step.kind else { return };
        let Change::Feed(Feed::Pods, update) = &**change else { return };
        let (before, after) = match update {
            Update::Put(Fact::Pod(pod)) => (tracker.pods.get(&pod.uid), Some(pod)),
            Update::Gone(uid) => (tracker.pods.get(uid), None),
            _ => return,
        };
        // A peak may fall between two reports, so it is measured whenever growth is about to end.
        match before {
            None => {
                self.grown_at = Some(step.due);
                self.starting.extend(after.filter(|pod| never_ready(pod)).map(|pod| pod.uid.clone()));
            }
            Some(_) if after.is_none_or(Pod::finished) => self.measure_peak(tracker),
            Some(_) => {}
        }
        let revision_of = |pod: &Pod| {
            let key = pod.key()?;
            tracker.revisions.get(&key.owner).or_else(|| tracker.revisions.values().find(|it| it.pod_key == key))
        };
        let Some((before, revision)) = before.and_then(|pod| Some((pod, revision_of(pod)?))) else { return };
        let timings = self.timings.entry(revision.number).or_default();
        if let Some(pod) = after.filter(|pod| pod.ready && self.starting.remove(&pod.uid)) {
            timings.start_ups.push(pod.ready_changed.unwrap_or(step.at) - pod.created);
        }
        if let Some(deletion) = before.deletion.filter(|_| before.running() && !after.is_some_and(Pod::running)) {
            let exits = after.into_iter().flat_map(|pod| &pod.containers).filter_map(|c| c.exited()?.finished);
            let stopped = exits.max().unwrap_or(step.at);
            timings.shutdowns.push(stopped - deletion.began());
            timings.killed += usize::from(stopped >= deletion.deadline);
        }
    }

    fn measure_peak(&mut self, tracker: &Tracker) {
        let Some(workload) = tracker.workload.as_ref().filter(|_| !tracker.loading()) else { return };
        let highest = self.peak.as_ref().map_or(0, |peak| peak.pods);
        let Some(at) = self.grown_at.take().filter(|_| tracker.pods.len() > highest) else { return };
        let keys: BTreeSet<_> = tracker.own_revisions().into_iter().map(|revision| &revision.pod_key).collect();
        let ours = |pod: &&Arc<Pod>| !pod.finished() && pod.key().is_some_and(|key| keys.contains(&key));
        let pods: Vec<_> = tracker.pods.values().filter(ours).collect();
        if pods.len() > highest {
            let mut requests = Resources::default();
            for pod in &pods {
                requests.add(&pod.admitted.requests);
            }
            let terminating = pods.iter().filter(|pod| pod.deletion.is_some()).count();
            let ceiling = workload.strategy.resolve(workload.replicas).ceiling();
            self.peak = Some(PeakPods { at, pods: pods.len(), terminating, ceiling, requests });
        }
    }

    fn report(&mut self, report: &Report, tracker: &Tracker) {
        self.moments.see(report, tracker);
        self.last = Some(report.clone());
        let Some(rollout) = report.sure() else { return };
        self.measure_peak(tracker);
        let earlier = self.last_sure.replace(rollout.clone());
        self.release(earlier.as_ref(), rollout, tracker);
        self.causes(rollout);
    }

    /// Called after every step, so that no dip falls between two reports.
    fn availability(&mut self, tracker: &Tracker) {
        if !tracker.target.kind.rolls_out() {
            return;
        }
        let latest = tracker.pod_history.samples.last().filter(|sample| sample.certainty == Certainty::Seen);
        let Some(sample) = latest.filter(|sample| self.last_sample.as_ref() != Some(sample)) else { return };
        let began_unseen = self.last_sample.replace(sample.clone()).is_none();
        let Sample { at, limits, .. } = **sample;
        let available = sample.all_available();
        // As a share, so that scaling down is no dip.
        let lower = |low: LowestAvailability| match low.replicas {
            0 => limits.replicas > 0,
            _ => available.saturating_mul(low.replicas) < low.available.saturating_mul(limits.replicas),
        };
        if self.low.is_none_or(lower) {
            self.low = Some(LowestAvailability { at, available, replicas: limits.replicas, floor: limits.floor() });
        }
        let is_short = sample.shortfall() > 0 || (available == 0 && limits.replicas > 0);
        if let Some(open) = self.shortages.last_mut().filter(|shortage| shortage.to.is_none()) {
            if is_short && (open.lowest == 0) == (available == 0) {
                open.lowest = open.lowest.min(available);
                return;
            }
            open.to = Some(at);
        }
        if is_short {
            self.shortages.push(Shortage { from: at, to: None, lowest: available, limits, began_unseen });
        }
    }

    fn release(&mut self, earlier: Option<&Rollout>, rollout: &Rollout, tracker: &Tracker) {
        if released(rollout).is_none_or(|number| earlier.and_then(released) == Some(number)) {
            return;
        }
        let Some((from, title)) = release_title(rollout) else { return };
        self.releases.pop_if(|release| release.over_before);
        let over_before = earlier.is_none() && rollout.state == State::Complete;
        let to = rollout.workload.template.clone();
        let current = rollout.history.revisions().find(|revision| revision.current);
        // With Recreate, the revision comes only after the old pods have gone.
        let template_changed = tracker.pod_history.marks.back().map(|mark| mark.at);
        self.releases.push(Release {
            title,
            at: if earlier.is_some() { template_changed.or(Some(rollout.now)) } else { rollout.began() },
            by: current.and_then(|current| current.author.clone()),
            is_undo: current.is_some_and(|current| current.came_by_undo),
            over_before,
            from: from.template.clone(),
            to,
        });
    }

    fn causes(&mut self, rollout: &Rollout) {
        let revision = rollout.revision();
        let mut open = BTreeMap::new();
        for cause in &rollout.causes {
            let same = |period: &CausePeriod| period.cause.code == cause.code && period.revision == revision;
            // A cause that comes and goes within one revision is one period.
            let at = self.cause_periods.iter().rposition(same).unwrap_or_else(|| {
                self.cause_periods.push(CausePeriod {
                    cause: cause.clone(),
                    revision,
                    from: rollout.now,
                    cleared: None,
                    troubled: false,
                    pods_back: None,
                    pods_missing: false,
                });
                self.cause_periods.len() - 1
            });
            if let Some(period) = self.cause_periods.get_mut(at) {
                period.see(cause, rollout);
            }
            open.insert(cause.code, at);
        }
        for (code, at) in std::mem::replace(&mut self.open, open) {
            if let Some(period) = self.cause_periods.get_mut(at).filter(|_| self.open.get(&code) != Some(&at)) {
                period.cleared = Some(rollout.now);
            }
        }
    }
}
