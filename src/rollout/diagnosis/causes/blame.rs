//! Is it the release at all? The pods that it did not touch, and the time of the failure, may clear it.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::crash::Crash;
use super::{Cause, Severity, UndoHelps, probes, side_effects};
use crate::rollout::Time;
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::pending::{self, Group, Stage};
use crate::rollout::model::OtherPod;
use crate::rollout::model::change::Feed;
use crate::rollout::model::relapse::{Relapse, SERVED_LONG};
use crate::rollout::tracker::{PodState, RevisionPods};
use crate::text::{age, count, some_of};

/// Probes notice one event up to a period apart, and take a few periods to be sure.
const SAME_MOMENT: TimeDelta = TimeDelta::seconds(45);
/// A change this long before a failure may have led to it.
const JUST_BEFORE: TimeDelta = TimeDelta::minutes(5);
/// A pod that has been Ready for this long, without a restart, runs well.
const RUNS_WELL: TimeDelta = TimeDelta::seconds(30);
const CLEARED: &str = "This is not the release. ";
const DOUBTED: &str = "This may not be the release. ";
const HOOKS_UNKNOWN: &str = "only the whole release shows whether it ran a hook";

/// Declared from the least to the most in the release's favour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blame {
    /// Nothing rules the release out.
    Open,
    /// The evidence would clear the release, but for its side effects.
    Doubted,
    /// The evidence clears the release, unless its owner, such as Helm, ran a hook or changed other objects.
    UpToOwner,
    Cleared,
}

impl Cause {
    /// Says that the release is not at fault.
    pub fn clear_release(&mut self) {
        self.lead_with(CLEARED);
        self.evidence.retain(|line| !line.starts_with(super::CHANGED_SINCE));
        self.fix = "Read the log, and look at what the pods depend on, such as a database or another service.".into();
        self.undo_helps = UndoHelps::No;
        self.blame = Blame::Cleared;
    }

    /// Says that the evidence would clear the release, but for something else that it did.
    pub fn doubt_release(&mut self, side_effect: &str) {
        self.lead_with(DOUBTED);
        self.evidence.push(format!("but {side_effect}"));
        self.undo_helps = UndoHelps::Maybe;
        self.blame = Blame::Doubted;
    }

    /// Replaces what was said of the release before.
    fn lead_with(&mut self, verdict: &str) {
        self.summary = format!("{verdict}{}", self.summary.trim_start_matches(CLEARED).trim_start_matches(DOUBTED));
        self.evidence.retain(|line| !line.ends_with(HOOKS_UNKNOWN));
    }
}

/// A fact that speaks for the release.
struct Alibi {
    told: String,
    /// When the failure began.
    at: Time,
    /// It is enough to clear a release that has no side effects.
    is_strong: bool,
}

fn is_weighed(context: &Context, group: &Group, cause: &Cause) -> bool {
    cause.code.is_in_the_app()
        && !cause.is_old
        && cause.undo_helps != UndoHelps::No
        && !is_out_of_memory(context, group)
}

/// A leak kills pods together, long after their start. A runtime with a heap of its own exits before the kernel kills it.
fn is_out_of_memory(context: &Context, group: &Group) -> bool {
    let mut exits = group.pods.iter().flat_map(|pod| &pod.containers).filter_map(|status| status.last_exit());
    let said = Crash::of(context, group).and_then(|crash| crash.error_line()).unwrap_or_default();
    exits.any(|exit| exit.reason == "OOMKilled") || said.to_lowercase().replace(' ', "").contains("outofmemory")
}

pub fn needs(context: &Context, group: &Group, cause: &Cause) -> Vec<Feed> {
    if !is_weighed(context, group, cause) {
        return Vec::new();
    }
    let old = old_groups(context, group).map(|(_, groups)| groups).unwrap_or_default();
    let mut feeds: Vec<_> = old.iter().flat_map(|old| Crash::needs(context, old)).collect();
    if relapse_of(group).is_some() || old_pods_fail_alike(context, group).is_some() {
        feeds.push(Feed::OtherPods);
    }
    feeds
}

/// Lowers what a cause says of an undo by the evidence that the release is not at fault.
pub fn weigh(context: &Context, group: &Group, cause: Cause) -> Cause {
    if !is_weighed(context, group, &cause) {
        return cause;
    }
    let alibis = [old_pods_fail_alike(context, group), served_then_failed(context, group)];
    let alibis: Vec<_> = alibis.into_iter().flatten().collect();
    let Some(at) = alibis.iter().map(|alibi| alibi.at).min() else {
        return match healthy_pod(context, group).filter(|_| cause.undo_helps == UndoHelps::Yes) {
            Some(told) => Cause { undo_helps: UndoHelps::Maybe, ..cause }.noting([told]),
            None => cause,
        };
    };
    let told = alibis.iter().map(|alibi| alibi.told.clone()).chain(meanwhile(context, at));
    let mut cause = Cause { undo_helps: UndoHelps::Maybe, ..cause }.noting(told);
    if !alibis.iter().any(|alibi| alibi.is_strong) || !context.tracker.feeds.answered(&Feed::OtherPods) {
        return cause;
    }
    match side_effects::find(context, at) {
        Some(effect) => cause.doubt_release(&effect),
        None if side_effects::may_have_run_hook(context, at) => {
            cause.doubt_release(HOOKS_UNKNOWN);
            cause.blame = Blame::UpToOwner;
        }
        None => cause.clear_release(),
    }
    cause
}

/// The exit code of a group's container, if it has crashed.
fn exit_code(context: &Context, group: &Group) -> Option<i32> {
    Crash::of(context, group).map(|crash| crash.exit.code)
}

/// The line that explains a crash, or else a probe's complaint, without what differs from pod to pod.
fn symptom(context: &Context, group: &Group) -> Option<String> {
    let said = Crash::of(context, group).and_then(|crash| crash.error_line());
    said.map(|line| line.replace(char::is_numeric, "")).or_else(|| probes::complaint(context, group))
}

/// The old revision that has most to show, and those of its pods that fail at the same point as the group's.
fn old_groups<'a>(context: &'a Context, group: &Group) -> Option<(&'a RevisionPods, Vec<Group>)> {
    let old = context.old().max_by_key(|old| (old.counts.available, old.counts.active()))?;
    let mut groups = pending::groups(old, context.now);
    groups.retain(|other| {
        let code = exit_code(context, other);
        let fails = code.is_some() || other.stage == Stage::NotReady;
        fails && other.container == group.container && code == exit_code(context, group)
    });
    Some((old, groups))
}

fn old_pods_fail_alike(context: &Context, group: &Group) -> Option<Alibi> {
    let (old, groups) = old_groups(context, group)?;
    let symptom_of_new = symptom(context, group)?;
    let alike = groups.iter().filter(|other| symptom(context, other).as_ref() == Some(&symptom_of_new));
    let pods: Vec<_> = alike.flat_map(|other| &other.pods).collect();
    let at = pods.iter().map(|pod| pod.relapse.map_or(pod.readiness_since(), |relapse| relapse.at)).min()?;
    // A revision that never worked is no witness: this release may be a fix of it that has failed too.
    // With a probe, a pod that was Ready late in its life, and in no run since, has worked, though that was not seen.
    let is_probed = old.template.spec.containers.iter().all(|container| container.is_probed());
    let had_served = pods.iter().all(|pod| pod.relapse.is_some_and(|relapse| !relapse.is_guess || is_probed));
    let has_worked = had_served || !old.pods.with(PodState::Ready).is_empty();
    let is_many = pods.len() as i64 * 2 >= old.counts.active();
    let fail = if pods.len() == 1 { "fails" } else { "fail" };
    let told = format!("{} of revision {} {fail} the same way", some_of(pods.iter().map(|pod| &pod.name)), old.number);
    Some(Alibi { told, at, is_strong: has_worked && is_many })
}

fn relapse_of(group: &Group) -> Option<Relapse> {
    group.pods.iter().filter_map(|pod| pod.relapse).min_by_key(|relapse| relapse.at)
}

fn is_same_moment(one: Time, other: Time) -> bool {
    (one - other).abs() <= SAME_MOMENT
}

fn served_then_failed(context: &Context, group: &Group) -> Option<Alibi> {
    let current = context.current()?;
    let own = relapse_of(group)?;
    let relapses = current.pods.iter().filter_map(|pod| pod.relapse).filter(|other| is_same_moment(other.at, own.at));
    let relapses: Vec<_> = relapses.collect();
    let at = relapses.iter().map(|relapse| relapse.at).min()?;
    let served = relapses.iter().map(|relapse| relapse.served).min()?;
    let is_together = relapses.len() > 1 && relapses.len() as i64 * 2 > current.counts.active();
    let is_seen = relapses.iter().all(|relapse| !relapse.is_guess);
    // Until the old pods have gone, the new ones have not borne the whole load.
    let seen_finished = context.turn.as_ref().and_then(|turn| turn.completed_at);
    let finished = context.progress.finished_at.into_iter().chain(seen_finished).min();
    let bore_the_load = context.progress.finished && finished.is_some_and(|finished| at - finished >= SERVED_LONG);
    // What a restart cures, or what takes as long again to come back, is in the process itself.
    let outlasts_restart = Crash::of(context, group).is_none_or(|crash| {
        crash.exit.started >= Some(own.at) && crash.lasted().is_some_and(|lasted| lasted * 2 < own.served)
    });
    // Callers fail after what they call, so only those that failed first are witnesses.
    let is_shared = others(context).any(|pod| pod.failed.is_some_and(|it| it <= at && is_same_moment(it, at)));
    let when = at.format("%H:%M:%S");
    let told = match relapses.len() {
        1 => format!("1 pod had served for {}, and then failed at {when} UTC", age(served)),
        pods => {
            format!("{} had served for {}, and then failed together at {when} UTC", count(pods, "pod"), age(served))
        }
    };
    Some(Alibi { told, at, is_strong: bore_the_load && outlasts_restart && ((is_together && is_seen) || is_shared) })
}

fn healthy_pod(context: &Context, group: &Group) -> Option<String> {
    let pod = context.current()?.pods.with(PodState::Ready).first()?;
    // A pod that is younger than the others' runs may yet end as they do.
    let run = Crash::of(context, group).and_then(|crash| crash.lasted()).unwrap_or_default();
    (context.now - pod.readiness_since() > RUNS_WELL + run)
        .then(|| format!("{} runs well with the same template", pod.name))
}

/// The namespace's pods that belong to something else.
fn others<'a>(context: &'a Context) -> impl Iterator<Item = &'a OtherPod> {
    let is_ours = |pod: &OtherPod| {
        pod.owner.as_ref().is_some_and(|owner| context.revisions.iter().any(|it| it.pod_key.owner == owner.uid))
    };
    context.tracker.other_pods.values().map(|pod| &**pod).filter(move |pod| !is_ours(pod))
}

/// What else changed around the time of the failure.
fn meanwhile(context: &Context, at: Time) -> Vec<String> {
    let is_then = |time: Time| (at - JUST_BEFORE..=at + SAME_MOMENT).contains(&time);
    let pods = |what: &str, time: fn(&OtherPod) -> Option<Time>| {
        let pods = others(context).filter(|pod| time(pod).is_some_and(is_then));
        let names: BTreeSet<_> = pods.map(|pod| &pod.name).collect();
        (!names.is_empty()).then(|| format!("around that time, {} {what}", some_of(names)))
    };
    let edits = context.tracker.journal.edits.iter().filter(|edit| edit.dated && is_then(edit.at));
    let edits: BTreeSet<_> = edits.map(|edit| edit.kind.to_string()).collect();
    let edited = (!edits.is_empty()).then(|| format!("around that time: {}", some_of(edits)));
    let failed = pods("also stopped being Ready", |pod| pod.failed);
    let unready = pods("was created, and is not Ready", |pod| Some(pod.created).filter(|_| pod.is_starting));
    [failed, unready, edited].into_iter().flatten().collect()
}

/// Whether a cause clears the release, and no other speaks against it.
pub fn clear_the_release<'a>(causes: impl IntoIterator<Item = &'a Cause> + Clone) -> bool {
    let is_cleared = |cause: &Cause| cause.blame == Blame::Cleared;
    let is_harmless = |cause: &Cause| cause.undo_helps == UndoHelps::No || cause.severity == Severity::Waiting;
    causes.clone().into_iter().any(is_cleared) && causes.into_iter().all(is_harmless)
}
