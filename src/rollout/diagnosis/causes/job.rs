//! `job-failed`: a Job has failed, or its attempts keep failing.

use super::crash::Crash;
use super::{Cause, CauseCode, Severity, sentence};
use crate::rollout::Count;
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::spec::Role;

/// So many attempts that run out of memory are no chance.
const OOM_ATTEMPTS: Count = 3;

pub struct JobFailed;

/// Newest first. None once the Job has succeeded.
fn crashes<'a>(context: &'a Context<'a>) -> impl Iterator<Item = Crash<'a>> {
    let failed = context.tracker.failed_attempts().into_iter().rev().filter(|_| !context.progress.finished);
    failed.filter_map(|(pod, status)| Crash::in_container(context, pod, status))
}

/// The newest whose log has been read, since the last pod may be deleted too soon for that.
fn quoted_crash<'a>(context: &'a Context<'a>) -> Option<Crash<'a>> {
    crashes(context).find(|crash| context.tracker.has_log_of(crash.pod)).or_else(|| crashes(context).next())
}

/// Whether every attempt fails in a way that no wait mends. Any other may be waiting for something that is late, such as
/// a database, and is left to the Job's own limits.
fn cannot_succeed(context: &Context, attempts: Count) -> bool {
    crashes(context).all(|Crash { exit, .. }| match exit.reason.as_str() {
        "StartError" | "ContainerCannotRun" => true,
        "OOMKilled" => attempts >= OOM_ATTEMPTS,
        // A shell's codes for a command that cannot be run, or is not there.
        _ => matches!(exit.code, 126 | 127),
    })
}

/// Whether a cause of a Job's pods holds the Job up. A container that runs and ends is an attempt, which [`JobFailed`]
/// tells of. Only a sidecar that keeps the others from starting is not.
pub fn holds_up(context: &Context, cause: &Cause) -> bool {
    let is_held_by_sidecar = |pod: &Pod| {
        let mut main = pod.containers.iter().filter(|status| status.role == Role::Main);
        let first = pod.containers.iter().find(|status| !status.lets_pod_proceed());
        first.is_some_and(|status| status.role == Role::Sidecar)
            && main.all(|status| status.waiting().is_some() && status.restarts == 0)
    };
    let mut pods = context.pods().map(|(_, pod)| pod).filter(|pod| pod.active() && cause.pods.contains(&pod.name));
    !(cause.code.is_in_the_app() || cause.code == CauseCode::OomKilled) || pods.any(|pod| is_held_by_sidecar(pod))
}

impl WorkloadRule for JobFailed {
    /// The logs that are quoted stay, since they cannot be read again once their pod is deleted.
    fn needs(&self, context: &Context) -> Vec<Feed> {
        let quoted = quoted_crash(context).map(|crash| &crash.pod.name);
        let read = context.tracker.logs.keys().filter(|log| Some(&log.pod) == quoted).cloned();
        read.chain(crashes(context).next().map(|last| last.log_ref())).map(Feed::Log).collect()
    }

    fn find(&self, context: &Context) -> Option<Cause> {
        let run = context.workload.run.as_ref()?;
        let name = &context.workload.target.name;
        let crash = quoted_crash(context);
        let failed = context.tracker.failed_attempts();
        let attempts: Count = failed.iter().map(|(_, status)| status.exits().max(1)).sum();
        let why = crash.as_ref().map(|crash| match crash.error_line() {
            _ if crash.exit.reason == "OOMKilled" => format!("container {} ran out of memory", crash.status.name),
            Some(line) => line,
            None => format!("container {} exited with {}", crash.status.name, crash.exit.code),
        });
        let (summary, since, severity) = match (&run.failure, why) {
            (Some(failure), why) => {
                let why = why.unwrap_or_else(|| failure.message.clone());
                (format!("Job {name} has failed: {why}"), failure.since, Severity::Blocking)
            }
            (None, Some(why)) if context.tracker.deleted.is_some() => (
                format!("Job {name} was deleted while it kept failing: {why}"),
                context.tracker.deleted?,
                Severity::Blocking,
            ),
            (None, why) => {
                let severity = if cannot_succeed(context, attempts) { Severity::Blocking } else { Severity::Failing };
                let next = if attempts > run.backoff_limit { "" } else { ", and is being tried again" };
                (format!("Job {name} fails{next}: {}", why?), failed.first()?.0.created, severity)
            }
        };
        let fix = "Fix what the Job reports, and run it again.";
        let mut cause = Cause::new(CauseCode::JobFailed, since, sentence(summary), fix);
        cause.command = Some(commands::kubectl(context, &["describe", "job", name]));
        if let Some(crash) = &crash {
            cause = crash.as_evidence_for(cause);
            cause.pods = failed.iter().map(|(pod, _)| pod.name.clone()).collect();
        }
        let ending = match &run.failure {
            Some(failure) => format!("{}: {}", failure.reason, failure.message),
            None => format!("failed attempts: {attempts}; its backoffLimit is {}", run.backoff_limit),
        };
        let command = cause.command.take().filter(|_| context.tracker.deleted.is_none());
        Some(Cause { severity, early_exit: None, command, ..cause }.noting([ending]))
    }
}
