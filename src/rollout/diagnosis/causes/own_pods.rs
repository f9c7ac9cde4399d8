//! A new pod that needs what the workload's own old pods hold: an ordinary wait, or a deadlock.

use chrono::TimeDelta;

use super::{Cause, Severity, UndoHelps, patience};
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::kinds::{Waiting, strategies};
use crate::rollout::model::template::Template;
use crate::rollout::tracker::RevisionPods;

/// The scheduler backs off for up to 10 seconds before it tries a pod again.
pub const RETRY: TimeDelta = TimeDelta::seconds(15);

/// The templates of the revision being replaced, and of any other old one that still has pods.
pub fn templates<'a>(context: &'a Context) -> impl Iterator<Item = &'a Template> {
    let with_pods = context.old().filter(|revision| revision.counts.footprint() > 0);
    with_pods
        .chain(context.previous().filter(|_| !context.progress.finished))
        .filter(|_| context.progress.overlaps)
        .map(|revision| &*revision.template)
}

/// Settles a cause that would clear if an old pod gave up `held`.
pub fn in_the_way(context: &Context, cause: Cause, held: &str) -> Cause {
    if !context.progress.overlaps {
        return cause;
    }
    let cause = cause.undo_may_help(context);
    let old = || context.old().flat_map(|revision| revision.pods.iter()).filter(|pod| !pod.finished());
    let waiting = |cause: Cause, fix: String| {
        Cause { summary: format!("Waiting for an old pod to make way. {}", cause.summary), fix, ..cause }
            .severity(Severity::Waiting)
    };
    if let Some((leaves, pod)) = old().filter_map(|pod| Some((pod.deletion?.deadline, &pod.name))).min() {
        let cause = cause.noting([format!("the terminating pod {pod} still holds {held}")]);
        return match patience::of_departure(context, leaves) {
            None => waiting(cause, "Wait: an old pod is stopping, and that makes way.".into()),
            Some(why) => {
                Cause { fix: format!("See to the terminating pod {pod}: {why}."), ..cause }.severity(Severity::Blocking)
            }
        };
    }
    if context.tracker.journal.pod_left.is_some_and(|at| context.now - at < RETRY) {
        return waiting(cause, "Wait: an old pod has just made way.".into());
    }
    // A stable pod stays until the new ones are available, unless a step has already asked it to go.
    let stays = context.progress.steps.is_some() && context.old().all(|it| it.counts.active() <= it.size);
    if context.workload.paused || stays || old().next().is_none() {
        return cause;
    }
    let starting = |revision: &RevisionPods| {
        revision.pods.iter().any(|pod| {
            let itself = || cause.pods.contains(&pod.name);
            pod.active() && pod.node.is_some() && !pod.available(revision.min_ready, context.now) && !itself()
        })
    };
    let one_will_stop = !matches!(context.progress.waiting, Some(Waiting::NewPods(_)))
        || context.progress.budget.available > context.progress.budget.limits.floor()
        || context.old().any(|revision| revision.counts.active() > revision.size)
        || context.current().is_some_and(starting);
    if one_will_stop {
        return waiting(cause, format!("Wait: an old pod will stop and give up {held}."));
    }
    let controller = context.kind().controller();
    let Some(field) = controller.strategies().map(|strategies| strategies.field) else { return cause };
    let (strategy, replicas) = (context.workload.strategy, context.workload.replicas);
    let advised = strategies::settings(strategy.stopping_one_more(replicas));
    let changed = advised.into_iter().filter(|setting| !strategies::settings(strategy).contains(setting));
    let more = context.progress.budget.limits.max_unavailable + 1;
    let no_surge = if controller.is_per_node() { " and maxSurge to 0" } else { "" };
    let or = cause.code.more_room(context).map(|way| format!(", or {way}")).unwrap_or_default();
    let cost = if more >= context.progress.budget.limits.replicas { ", at the cost of an outage," } else { "" };
    let fix = format!(
        "Waiting will not help. Set maxUnavailable to {more}{no_surge}{cost} so that an old pod stops first{or}. In the dashboard, w and then Enter previews that change."
    );
    // An undo ends this deadlock only because the old pods are still there. The next release meets it again.
    let cause = Cause { fix, undo_helps: UndoHelps::Maybe, deadlock: Some(held.into()), ..cause };
    let command = commands::patch_spec(
        context,
        serde_json::json!({field: {"rollingUpdate": serde_json::Value::from_iter(changed)}}),
    );
    cause.with_command(command).severity(Severity::Blocking)
}
