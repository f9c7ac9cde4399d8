//! `waiting-for-termination`: no new pod may start until old ones are gone.

use super::{Cause, CauseCode, Severity, UndoHelps, patience};
use crate::command::Command;
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::terminating::{Holder, Terminating};
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::kinds::Waiting;
use crate::rollout::model::budget::Strategy;
use crate::text::{count, some_of, span};

/// The most pods named in one command.
const MOST_NAMED: usize = 5;

pub struct WaitingForTermination;

impl WorkloadRule for WaitingForTermination {
    fn find(&self, context: &Context) -> Option<Cause> {
        let Some(Waiting::OldPods(_)) = context.progress.waiting else { return None };
        let awaited = || context.terminating.iter().filter(|stopping| !context.progress.skips(&stopping.pod));
        let mut pods: Vec<_> = awaited().filter(|stopping| !stopping.pod.finished()).collect();
        // A pod that has stopped still holds its name, which its replacement needs.
        if pods.is_empty() && context.progress.reuses_names {
            pods.extend(awaited());
        }
        let last = pods.last()?.deletion;
        let old = count(pods.len(), "old pod");
        let grace = span(last.grace);
        // The controller starts no deadline for this wait, so the grace period is measured against a whole one.
        let too_long = context.workload.progress_deadline.is_some_and(|limit| last.grace > limit);
        let overdue = pods.iter().find_map(|stopping| {
            let late = patience::of_departure(context, stopping.deletion.deadline).is_some();
            stopping.held_by.as_ref().filter(|_| late)
        });
        if context.workload.strategy != Strategy::Recreate || context.progress.reuses_names {
            return overdue.map(|holder| holds_its_place(context, &pods, holder));
        }
        // A second delete with a shorter grace period does not interrupt a kubelet that is already stopping the pod.
        let names = pods.iter().take(MOST_NAMED).map(|stopping| &stopping.pod.name);
        let delete = commands::kubectl(context, &["delete", "pod", "--force"]).with(names);
        let force = format!("If old and new may run side by side for a while: {delete}");
        // The controller waits only for the pods of other revisions, so going back to theirs starts pods at once.
        let back = context.previous().filter(|old| pods.iter().all(|stopping| stopping.revision == old.number));
        let undo = back.map(|old| {
            format!(
                "An undo ends the wait: pods of revision {} start at once, beside those that are stopping.",
                old.number
            )
        });
        let (summary, fix, severity) = match overdue {
            Some(holder) => (
                format!("Recreate waits for {old} past the grace period, held by {holder}."),
                format!("Once you know that its processes have stopped: {delete}"),
                Severity::Blocking,
            ),
            None if too_long => (
                format!("Recreate waits for {old} to stop, which may take {grace}: longer than the progress deadline."),
                undo.unwrap_or(force),
                Severity::Blocking,
            ),
            None => (
                format!("Recreate waits for {old} to stop, which may take {grace}."),
                "Wait.".into(),
                Severity::Waiting,
            ),
        };
        let names: Vec<_> = pods.iter().map(|stopping| stopping.pod.name.clone()).collect();
        let hook = pods.iter().any(|stopping| stopping.pre_stop).then(|| "a preStop hook runs before SIGTERM".into());
        let cause = Cause::new(CauseCode::WaitingForTermination, last.began(), summary, fix);
        let cause = cause.noting([format!("terminating: {}", some_of(&names))]).noting(hook).severity(severity);
        let undo_helps = if back.is_some() { UndoHelps::Yes } else { UndoHelps::No };
        Some(Cause { pods: names, undo_helps, ..cause })
    }
}

/// Where a pod has a fixed place, forcing it away can leave two live copies of it.
fn holds_its_place(context: &Context, stopping: &[&Terminating], holder: &Holder) -> Cause {
    let pods: Vec<_> = stopping.iter().filter(|stopping| stopping.held_by.as_ref() == Some(holder)).collect();
    let names: Vec<_> = pods.iter().map(|stopping| stopping.pod.name.clone()).collect();
    let (code, fix) = match holder {
        Holder::LostNode(node) => (
            CauseCode::NodeLost,
            format!("Repair the node. Or, once it is surely off: {}", Command::kubectl(&["delete", "node", node])),
        ),
        Holder::Finalizers(_) => (
            CauseCode::WaitingForTermination,
            "The pod has stopped. Check the controller that should remove the finalizer.".into(),
        ),
        Holder::Kubelet => (
            CauseCode::WaitingForTermination,
            "Find what holds it. Do not force it away while it may be running.".into(),
        ),
    };
    let summary = format!(
        "The {} waits for {}, which is past its grace period, held by {holder}.",
        context.kind(),
        some_of(&names)
    );
    let since = pods.first().map_or(context.now, |stopping| stopping.deletion.deadline);
    Cause { pods: names, ..Cause::new(code, since, summary, fix) }
}
