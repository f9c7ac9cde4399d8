//! Is the new revision worse than the one that it replaces? Error lines, restarts and time to Ready.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{SubsecRound, TimeDelta};

use super::Context;
use crate::rollout::model::RevisionNumber;
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::log_sample::{ErrorLine, LogSample, SampleRef};
use crate::rollout::model::pod::Pod;
use crate::rollout::tracker::{PodState, RevisionPods};
use crate::rollout::{Count, Name, Time};
use crate::text::{count, span};

/// Of each revision.
const SAMPLED_PODS: usize = 2;
/// How far before the release the baseline begins, and how long after the rollout sampling goes on.
const REACH: TimeDelta = TimeDelta::minutes(5);
/// Less log than this gives no rate.
const SHORTEST: TimeDelta = TimeDelta::seconds(10);
/// A clear rise is this many times the errors that the baseline predicts, and `FEW_ERRORS` more.
const RISE: f64 = 3.0;
pub const FEW_ERRORS: Count = 5;
const MOST_NEW_LINES: usize = 5;

#[derive(Clone, Debug)]
pub struct Comparison {
    pub old: Option<Figures>,
    pub new: Figures,
    /// Why the old revision has no rate of errors.
    pub no_baseline: Option<&'static str>,
    pub errors_rose: bool,
    /// The new revision's error lines that the baseline lacks, the commonest first, by their ids.
    pub new_lines: Vec<(u32, ErrorLine)>,
}

#[derive(Clone, Debug)]
pub struct Figures {
    pub revision: RevisionNumber,
    pub errors: Count,
    /// For one pod, to two digits.
    pub errors_per_minute: Option<f64>,
    /// In its newest `pods`.
    pub restarts: Count,
    pub pods: usize,
    /// The median.
    pub ready_after: Option<TimeDelta>,
}

/// The logs to sample now. No verdict waits for them.
pub fn feeds(context: &Context) -> BTreeSet<Feed> {
    let samples = &context.tracker.log_samples;
    let finished_at = context.progress.finished_at.or(context.began());
    let is_recent = !context.progress.finished || finished_at.is_some_and(|at| context.now - at < REACH);
    let Some(container) = container(context).filter(|_| is_recent && !context.workload.paused && !samples.is_forbidden)
    else {
        return BTreeSet::new();
    };
    let feed = |revision: &RevisionPods, pod: &Pod, since: Time, until: Option<Time>| {
        Feed::LogSample(SampleRef {
            revision: revision.uid.clone(),
            pod: pod.name.clone(),
            container: container.clone(),
            since: since.trunc_subsecs(0),
            until: until.map(|until| until.trunc_subsecs(0)),
        })
    };
    let mut feeds = BTreeSet::new();
    if let Some(current) = context.current() {
        // What a pod logs before it is Ready is left out, since the baseline holds no start.
        let ready = [PodState::Ready, PodState::Recovered].into_iter().flat_map(|state| current.pods.with(state));
        feeds.extend(ready.filter_map(|pod| Some(feed(current, pod, pod.ready_changed?, None))).take(SAMPLED_PODS));
    }
    // The baseline ends at the release, after which the old pods lose their requests and log their shutdown.
    let written = context.workload.template_written();
    let is_wanted = samples.baseline.as_ref().is_none_or(|total| total.reads < SAMPLED_PODS);
    if let Some((old, released)) = replaced(context).zip(context.began().or(written)).filter(|_| is_wanted) {
        let baseline = |pod: &Arc<Pod>| {
            let running = pod.containers.iter().find(|status| status.name == container)?.running_since()?;
            (running < released).then(|| feed(old, pod, running.max(released - REACH), Some(released)))
        };
        feeds.extend(old.pods.iter().rev().filter_map(baseline).take(SAMPLED_PODS));
    }
    feeds
}

/// The main container whose image changed, or else the first.
fn container<'a>(context: &'a Context) -> Option<&'a Name> {
    let mut names = context.workload.template.spec.containers.iter().map(|container| &container.name);
    let has_new_image = |name: &&Name| {
        context.changes.iter().any(|change| matches!(change, Difference::Image { container, .. } if container == *name))
    };
    names.clone().find(has_new_image).or(names.next())
}

fn replaced<'a>(context: &'a Context) -> Option<&'a RevisionPods> {
    let sampled = context.tracker.log_samples.baseline.as_ref().map(|total| &total.revision);
    context.old().find(|old| Some(&old.uid) == sampled).or(context.previous())
}

impl Comparison {
    /// None where logs are not sampled.
    pub fn new(context: &Context) -> Option<Self> {
        let samples = Some(&context.tracker.log_samples).filter(|samples| samples.has_begun)?;
        let [before, after] = [&samples.baseline, &samples.current]
            .map(|total| total.as_ref().map(|total| &total.sum).filter(|sum| sum.window >= SHORTEST));
        let old = replaced(context).map(|old| Figures::new(context, old, before));
        let no_baseline = match (&old, &samples.baseline) {
            _ if samples.is_forbidden => Some("you may not read pod logs"),
            (None, _) => Some("there is no earlier revision"),
            (_, None) => Some("no log of an old pod was read"),
            _ => before.is_none().then_some("the old pods ran too briefly"),
        };
        let errors_rose = before.zip(after).is_some_and(|(before, after)| {
            // One error is added, because a short baseline without errors proves little.
            let expected = (before.errors + 1) as f64 / before.minutes() * after.minutes();
            after.errors as f64 >= RISE * expected + FEW_ERRORS as f64
        });
        let lines = after.iter().flat_map(|after| &after.lines);
        let lines = lines.filter(|(id, _)| before.is_none_or(|before| !before.lines.contains_key(*id)));
        let mut lines: Vec<_> = lines.collect();
        lines.sort_by_key(|(_, line)| (Reverse(line.count), &line.example));
        let new_lines: Vec<_> = lines.into_iter().take(MOST_NEW_LINES).map(|(id, it)| (*id, it.clone())).collect();
        context.learn_secrets();
        Some(Self { old, new: Figures::new(context, context.current()?, after), no_baseline, errors_rose, new_lines })
    }

    /// The new lines whose text is known.
    pub fn quotable(&self) -> impl Iterator<Item = &ErrorLine> {
        self.new_lines.iter().map(|(_, line)| line).filter(|line| !line.example.is_empty())
    }

    /// A row for each revision, and then the new lines.
    pub fn describe(&self) -> Vec<String> {
        let mut rows: Vec<_> = self.old.iter().chain([&self.new]).map(Figures::describe).collect();
        rows.extend(self.no_baseline.map(|why| format!("There is no baseline for errors: {why}.")));
        let which = if self.no_baseline.is_some() { "in" } else { "only in" };
        let quote = |line: &ErrorLine| format!("{which} rev {}, {}×: {}", self.new.revision, line.count, line.example);
        rows.extend(self.quotable().map(quote));
        rows
    }
}

impl Figures {
    fn new(context: &Context, revision: &RevisionPods, log: Option<&LogSample>) -> Self {
        let starts = context.tracker.pod_starts.of(&revision.pod_key);
        let mut times: Vec<_> = starts.iter().filter_map(|start| start.ready_after).collect();
        times.sort_unstable();
        Self {
            revision: revision.number,
            errors: log.map_or(0, |log| log.errors),
            errors_per_minute: log.map(|log| rounded(log.errors_per_minute(), 2)),
            restarts: starts.iter().map(|start| start.restarts).sum(),
            pods: starts.len(),
            ready_after: times.get(times.len().saturating_sub(1) / 2).copied(),
        }
    }

    fn describe(&self) -> String {
        let errors = self.errors_per_minute.map(|rate| format!("{} a minute per pod", count(rate, "error line")));
        let restarts = format!("{} in {}", count(self.restarts, "restart"), count(self.pods, "pod"));
        let ready = self.ready_after.map(|time| format!("Ready in {}", span(time)));
        let parts: Vec<_> = [errors, (self.pods > 0).then_some(restarts), ready].into_iter().flatten().collect();
        format!("rev {}: {}", self.revision, if parts.is_empty() { "no pod was seen".into() } else { parts.join(", ") })
    }
}

/// To so many significant digits.
pub fn rounded(rate: f64, digits: usize) -> f64 {
    format!("{rate:.*e}", digits - 1).parse().unwrap_or(rate)
}
