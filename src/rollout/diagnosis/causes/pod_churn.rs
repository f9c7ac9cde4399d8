//! `pod-churn`: pods are made and removed in a loop. Each is young, so no single one looks late.

use chrono::TimeDelta;

use super::{Cause, CauseCode, Severity};
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::{Context, commands, preemption, scaling};

/// A node's drain may catch a pod's replacement too, and seldom the one after.
const ROUNDS: usize = 3;
const YOUNG: TimeDelta = TimeDelta::minutes(5);
/// Times are cut to the second, and come from different clocks.
const SLACK: TimeDelta = TimeDelta::seconds(3);
/// A pod is counted only once it has gone, which its grace period delays.
const LAPSE: TimeDelta = TimeDelta::seconds(45);

pub struct PodChurn;

impl WorkloadRule for PodChurn {
    fn find(&self, context: &Context) -> Option<Cause> {
        let current = context.current().filter(|current| current.size > 0)?;
        // Only what came after the rollout's best point counts, and after the last scaling, which removes pods too.
        let advanced = context.turn.as_ref().and_then(|turn| turn.advanced.or(turn.began));
        let from = advanced.max(scaling::newest_first(context).next().map(|scaling| scaling.at + SLACK));
        let gone = context.tracker.journal.departures.iter().rev();
        let mut gone = gone
            .filter(|pod| pod.key == current.pod_key && Some(pod.deleted) > from && pod.deleted - pod.created < YOUNG);
        let last = gone.next()?;
        let mut rounds = vec![last];
        for pod in gone {
            if rounds.last().is_some_and(|later| pod.created < later.created && pod.deleted <= later.created + SLACK) {
                rounds.push(pod);
            }
        }
        let longest = rounds.iter().map(|pod| pod.gone - pod.created).max()?;
        if rounds.len() < ROUNDS || context.now - last.gone > longest * 2 + LAPSE {
            return None;
        }
        let (by, fix) = match last.disruption.as_ref().map(|disruption| disruption.reason.as_str()) {
            Some("EvictionByEvictionAPI") => {
                ("are evicted", "Find what evicts them, such as a descheduler, a vertical autoscaler or a drain.")
            }
            Some("PreemptionByScheduler") => ("are preempted", "Raise their priority, or add a node."),
            Some("DeletionByTaintManager") => {
                ("are removed for a NoExecute taint", "Tolerate the taint, or keep the pods off that node.")
            }
            Some("DeletionByPodGC") => {
                ("are removed because their node is gone", "Keep the pods off nodes that do not last.")
            }
            _ => ("are deleted", "Find what deletes them: the API server's audit log names it."),
        };
        let summary = format!("Pods {by} soon after they are made, again and again.");
        let since = rounds.last()?.deleted;
        let is_short = current.counts.available < current.size || !context.progress.finished;
        let cause = Cause::new(CauseCode::PodChurn, since, summary, fix)
            .with_command(commands::events(context))
            .noting(preemption::describe(context))
            .noting(last.disruption.as_ref().map(|disruption| disruption.message.clone()))
            .severity(if is_short { Severity::Blocking } else { Severity::Waiting });
        Some(cause.undo_may_help(context))
    }
}
