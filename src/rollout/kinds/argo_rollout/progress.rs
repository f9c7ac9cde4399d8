//! How far a Rollout has come and what it waits for, as its status and its pods tell.

use super::steps;
use crate::rollout::Time;
use crate::rollout::kinds::steps::{Role, Steps};
use crate::rollout::kinds::{Deadline, Failure, NO_ROLLBACK, Progress, Waiting};
use crate::rollout::model::budget::Budget;
use crate::rollout::model::promotion::{Canary, Promotion, Step, Style, Trouble, TroubleKind};
use crate::rollout::tracker::{PodCounts, Snapshot, Tracker};
use crate::text::{count, out_of, span};

pub fn of(snapshot: &Snapshot, tracker: &Tracker, promotion: &Promotion) -> Progress {
    let (workload, steps) = (&snapshot.workload, steps::of(snapshot, tracker, promotion));
    let available = match &promotion.style {
        // A preview pod takes no request.
        Style::BlueGreen { active, .. } if !active.is_empty() => {
            snapshot.revisions.iter().filter(|it| it.hash == *active).map(|it| it.counts.available).sum()
        }
        _ => snapshot.available(),
    };
    let desired = snapshot.revisions.iter().map(|revision| revision.size).sum();
    let limits = workload.strategy.resolve(workload.replicas);
    let budget = Budget::new(limits, desired, available, snapshot.total(PodCounts::footprint));
    let unread = Progress {
        finished: false,
        waiting: Some(Waiting::Nothing),
        overlaps: true,
        steps: Some(steps.clone()),
        ..Progress::new(snapshot, budget, "Waiting for the Argo Rollouts controller to act on the change.".into())
    };
    // It may have written the generation, and not yet the hash of the new template.
    let is_of_another = |hash| snapshot.old().any(|old| old.hash == hash) && !promotion.has(TroubleKind::InvalidSpec);
    if !workload.observed() || promotion.is_stale || is_of_another(promotion.current.as_str()) {
        return unread;
    }
    if let Some(trouble) = &promotion.trouble {
        let summary = describe_trouble(snapshot, promotion, trouble);
        let is_late = trouble.kind == TroubleKind::TimedOut;
        return Progress {
            next_step: if is_late { describe(snapshot, promotion, &steps, &budget) } else { summary.clone() },
            deadline: if is_late { Deadline::Passed(trouble.since) } else { Deadline::Idle },
            failure: Some(Failure { since: trouble.since, summary }),
            ..unread
        };
    }
    let next_step = describe(snapshot, promotion, &steps, &budget);
    let is_waiting_for_a_person =
        promotion.pause.is_some_and(|pause| pause.is_planned) && promotion.running_step() == Some(&Step::Pause(None));
    // The controller pauses whatever becomes of the pods.
    let is_steady = snapshot.current().is_some_and(|new| new.steady(snapshot.now) >= new.size);
    let is_held = is_waiting_for_a_person && is_steady && !promotion.is_skipping && steps.failing_metric().is_none();
    let completed = workload.conditions.get("Progressing").filter(|it| it.reason == "NewReplicaSetAvailable");
    Progress {
        finished: snapshot.has_completed() && promotion.is_promoted() && promotion.restart.is_none(),
        finished_at: completed.map(|condition| condition.updated),
        paused: workload.paused || promotion.pause.is_some_and(|pause| !pause.is_planned),
        held: is_held.then(|| next_step.clone()),
        next_step,
        ..unread
    }
}

fn describe_trouble(snapshot: &Snapshot, promotion: &Promotion, trouble: &Trouble) -> String {
    let stable = snapshot.revisions.iter().find(|revision| promotion.is_stable(revision) && !revision.current);
    match (trouble.kind, stable) {
        (TroubleKind::TimedOut, _) => NO_ROLLBACK.into(),
        (TroubleKind::InvalidSpec, _) => "The controller does nothing until the spec is valid.".into(),
        (TroubleKind::Aborted, None) => "It is aborted, and has no other stable revision to serve.".into(),
        (TroubleKind::Aborted, Some(stable)) => format!(
            "Stable revision {} {} ({}). The aborted template is still in the spec.",
            stable.number,
            if stable.counts.available > 0 { "serves" } else { "should serve" },
            out_of(stable.counts.available, snapshot.workload.replicas, "available")
        ),
    }
}

fn clock(at: Time) -> String {
    at.format("%H:%M:%S UTC").to_string()
}

fn describe(snapshot: &Snapshot, promotion: &Promotion, steps: &Steps, budget: &Budget) -> String {
    let workload = &snapshot.workload;
    let new = snapshot.current().and_then(|new| steps.roles.iter().find(|role| role.revision == new.uid));
    let noun = if promotion.is_promoted() { "more pod".into() } else { format!("more {} pod", promotion.candidate()) };
    let missing = new.map(|new| new.wanted - new.available).filter(|missing| *missing > 0);
    let pods = missing.map(|missing| format!("waiting for {} to be available", count(missing, &noun)));
    match promotion.running_step().filter(|_| !promotion.is_skipping) {
        _ if workload.deleting => "The Rollout is being deleted.".into(),
        _ if workload.paused => "It is paused by hand, and takes no step until it is resumed.".into(),
        _ if promotion.pause.is_some_and(|pause| !pause.is_planned) => "Waiting for you to promote or undo it.".into(),
        _ if new.is_none() => "Waiting for the controller to make the new ReplicaSet.".into(),
        Some(step) => {
            let (at, all) = (promotion.step + 1, promotion.steps.len());
            let is_unstarted = *step == Step::Pause(None) && new.is_some_and(|new| new.wanted + new.available == 0);
            let caution = match steps.failing_metric() {
                Some(metric) => format!(" The metric {metric}."),
                None if is_unstarted && workload.replicas > 0 => " No pod of this revision runs yet.".into(),
                None => String::new(),
            };
            format!("Step {at} of {all}: {}.{caution}", describe_step(step, promotion, steps, pods))
        }
        None if promotion.restart.is_some() => "Restarting: the controller replaces the pods, a few at a time.".into(),
        None => match pods {
            Some(pods) => format!("No step is left: {pods}."),
            None if !promotion.is_promoted() => "No step is left: waiting for the controller to call it stable.".into(),
            None => describe_end(steps, budget),
        },
    }
}

/// `pods` tells of new pods that are not available, if there are any.
fn describe_step(step: &Step, promotion: &Promotion, steps: &Steps, pods: Option<String>) -> String {
    let is_unverified = matches!(&promotion.style, Style::Canary(Canary { routing: Some(it), .. }) if it.is_unverified);
    match (step, pods) {
        (Step::Pause(None), None) => "waiting for you to promote it".into(),
        (Step::Pause(None), Some(pods)) => format!("a pause until you promote it, and {pods}"),
        (Step::Pause(Some(length)), _) => match steps.ends_at {
            Some(end) => format!("a pause of {}, until {}", span(*length), clock(end)),
            None => format!("a pause of {}", span(*length)),
        },
        (Step::Analysis, _) => "waiting for the analysis to pass".into(),
        (Step::Experiment, _) => "waiting for the experiment to pass".into(),
        (Step::Plugin(name), _) => format!("waiting for the plugin {name}"),
        (Step::Weight(weight), Some(pods)) => format!("{pods}, for {} of the traffic", promotion.percent(*weight)),
        (_, Some(pods)) => pods,
        (Step::Weight(_), None) if is_unverified => "waiting for the router to confirm the weight".into(),
        (Step::Switch, None) => "waiting for the active Service to move to the new pods".into(),
        _ => "the pods are available, and the controller has yet to move on".into(),
    }
}

fn describe_end(steps: &Steps, budget: &Budget) -> String {
    let available = out_of(budget.available.min(budget.limits.replicas), budget.limits.replicas, "available");
    match steps.roles.iter().find(|role| role.name == "old" && role.wanted > 0) {
        _ if budget.limits.replicas == 0 => "Scaled to 0: no pods are wanted.".into(),
        Some(Role { number, stops_at: Some(at), .. }) => {
            format!("Promoted, with {available}. The pods of revision {number} stop at {}.", clock(*at))
        }
        Some(Role { number, .. }) => format!("Promoted, with {available}. Revision {number} still has pods."),
        None => format!("Promoted, with {available}."),
    }
}
