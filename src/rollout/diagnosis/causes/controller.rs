//! What holds the controller itself: `replicaset-churn` and `controller-silent`.

use std::sync::Arc;

use chrono::TimeDelta;

use super::{Cause, CauseCode};
use crate::command::Command;
use crate::rollout::Time;
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::kinds::Program;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::{Area, difference, last_writer};
use crate::text::count;

const SILENCE: TimeDelta = TimeDelta::seconds(30);
/// So many revisions for one template show that something rewrites each.
const TOO_MANY_COPIES: usize = 3;
/// So many revisions in one minute show that something rewrites the template.
const TOO_MANY_A_MINUTE: usize = 10;

pub struct Churn;

impl WorkloadRule for Churn {
    fn find(&self, context: &Context) -> Option<Cause> {
        let workload = Some(&context.workload).filter(|workload| !workload.paused && !context.progress.finished)?;
        let kind = context.kind();
        let object = context.kind().revision_kind();
        let newest = &context.revisions.last()?.object;
        let writer = last_writer(&workload.writers, Area::Template);
        let made_since = |at: Time| context.revisions.iter().filter(move |revision| revision.created >= at);
        let written = writer.map_or(context.now - TimeDelta::minutes(1), |writer| writer.at);
        if context.current().is_none() && made_since(written).count() >= TOO_MANY_COPIES {
            let rewritten = difference::summary(&difference::between(&workload.template, &newest.template));
            let made = count(made_since(written).count(), object);
            let summary = format!("{made} were made for one template, because something rewrites each: {rewritten}.");
            let stop =
                if kind.controller().can_pause() { format!("Pause the {kind}, then stop") } else { "Stop".into() };
            let fix = format!("{stop} the mutating webhook or policy from matching {object}s.");
            let why = format!("no {object} has the {kind}'s template, so the controller keeps making another");
            let pause = kind.controller().can_pause().then(|| commands::rolltop(context, "pause"));
            return Some(
                Cause::new(CauseCode::ReplicaSetChurn, written, summary, fix).noting([why]).with_command(pause),
            );
        }
        let minute = newest.created - TimeDelta::minutes(1);
        let made = made_since(minute).count();
        (made >= TOO_MANY_A_MINUTE && context.now - newest.created < SILENCE).then(|| {
            let by = writer.map_or("something", |writer| writer.manager.as_str());
            let summary = format!("{made} {object}s were made within a minute: {by} keeps rewriting the template.");
            let fix = "Find the two tools that disagree about the template, and stop one.";
            Cause::new(CauseCode::ReplicaSetChurn, minute, summary, fix).with_command(commands::show_writers(context))
        })
    }
}

pub struct Silent;

impl WorkloadRule for Silent {
    fn find(&self, context: &Context) -> Option<Cause> {
        let workload = Some(&context.workload).filter(|workload| !workload.deleting)?;
        let journal = &context.tracker.journal;
        let (since, summary) = if workload.observed() {
            let miscounted = context.revisions.iter().any(|revision| {
                let wrong_size = revision.failure.is_none() && revision.counts.active() != revision.size;
                revision.owns_pods() && (wrong_size || revision.counts.available != revision.status.available)
            });
            let summary = match context.progress.waiting {
                _ if context.progress.finished && context.progress.budget.unavailable_used == 0 => return None,
                None if context.current().is_some_and(|current| current.failure.is_some() && !current.owns_pods()) => {
                    return None;
                }
                Some(_) if !miscounted => return None,
                Some(_) => "The controller has not caught up with its pods for over 30s.".into(),
                None => {
                    format!("The {} controller has a step to take, and has not taken it for over 30s.", context.kind())
                }
            };
            (quiet_since(context, SILENCE)?, summary)
        } else {
            let latest = workload.generation;
            let seen = workload.observed_generation;
            let summary =
                format!("The controller has not seen generation {latest} for over 30s; the last it saw is {seen}.");
            (journal.generation_seen?, summary)
        };
        // A controller that has seen the latest change runs, or did a moment ago.
        let Program { name, namespace } = context.kind().controller().program();
        let fix = match workload.observed() {
            true => {
                "The reason does not show from here. The events or kube-controller-manager's log may give it.".into()
            }
            false => format!("{name} is probably down or overloaded. It would have to carry out an undo too."),
        };
        let cause = Cause::new(CauseCode::ControllerSilent, since + SILENCE, summary, fix);
        let cause = if workload.observed() {
            cause.with_command(commands::events(context)).undo_may_help(context)
        } else {
            cause.with_command(Command::kubectl(&["get", "pods", "-n", namespace]))
        };
        (context.now - since > SILENCE).then_some(cause)
    }
}

/// The last moment at which the controllers were given something to do, or did something, if that is over `span` ago.
pub fn quiet_since(context: &Context, span: TimeDelta) -> Option<Time> {
    let journal = &context.tracker.journal;
    // This spares a busy rollout the look at every pod.
    if journal.last_change.is_some_and(|at| (context.now - span..=context.now).contains(&at)) {
        return None;
    }
    let pods = context.revisions.iter().flat_map(|revision| {
        let times = |pod: &Arc<Pod>| {
            let deleted = pod.deletion.map(|deletion| deletion.began());
            [Some(pod.created), pod.ready_changed, pod.available_at(revision.min_ready), deleted]
        };
        revision.pods.iter().flat_map(times).flatten()
    });
    let last = pods.chain(journal.last_change).chain(journal.generation_seen).filter(|at| *at <= context.now).max();
    last.filter(|at| context.now - *at > span)
}
