//! A container that has run and ended: `oom-killed`, `init-failed` and `crash-loop`.

use super::crash::Crash;
use super::{Cause, CauseCode, alters, limit_ranges, sentence, suspects};
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, restarts};
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::spec::Role;

pub struct OomKilled;

fn oom_kill<'a>(context: &'a Context<'a>, group: &'a Group) -> Option<Crash<'a>> {
    Crash::of(context, group)
        .filter(|crash| crash.exit.reason == "OOMKilled" || crash.exit.message.contains("OOM-killed"))
}

/// Whether the container's memory limit is not the one in its template.
fn has_foreign_limit(context: &Context, crash: &Crash) -> bool {
    let name = &crash.status.name;
    let admitted = crash.pod.admitted.containers.iter().find(|container| container.name == name);
    let both = context.workload.template.spec.container(name).zip(admitted);
    both.is_some_and(|(written, admitted)| {
        written.resources.limits.get("memory") != admitted.resources.limits.get("memory")
    })
}

impl PodRule for OomKilled {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        let is_filled_in = oom_kill(context, group).is_some_and(|crash| has_foreign_limit(context, &crash));
        Crash::needs(context, group).into_iter().chain(is_filled_in.then_some(Feed::LimitRanges)).collect()
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let crash = oom_kill(context, group)?;
        let name = &crash.status.name;
        let admitted = crash.pod.admitted.containers.iter().find(|container| container.name == name)?;
        let limit = admitted.resources.limits.0.get("memory").or(context
            .workload
            .template
            .spec
            .resources
            .limits
            .0
            .get("memory"));
        let before = context.changes.iter().find_map(|change| match change {
            Difference::Resource { container, resource, limit: true, from, .. }
                if container == name && resource == "memory" =>
            {
                let revision = context.previous()?.number;
                Some(match from {
                    Some(from) => format!("; the limit was {} in revision {revision}", from.show("memory")),
                    None => format!("; revision {revision} had no limit"),
                })
            }
            _ => None,
        });
        let (summary, fix) = match limit {
            Some(limit) => (
                format!(
                    "Container {name} is killed at its {} memory limit{}.",
                    limit.show("memory"),
                    before.unwrap_or_default()
                ),
                "Raise the memory limit, or find what uses more than it did.",
            ),
            None => (
                format!("Container {name} is killed because its node runs out of memory; it has no limit."),
                "Request the memory that it really uses, so that it gets a node with room.",
            ),
        };
        let defaulted = has_foreign_limit(context, &crash).then(|| {
            let by = limit.and_then(|limit| limit_ranges::with_default_limit(context, "memory", *limit));
            format!("that limit is not the template's: {} set it", by.as_deref().unwrap_or("a LimitRange or a webhook"))
        });
        let cause = crash.as_evidence_for(Cause::of(group, CauseCode::OomKilled, summary, fix)).noting(defaulted);
        Some(cause.blaming(context, |change| alters(change, name)).undo_may_help(context))
    }
}

pub struct Crashed;

impl PodRule for Crashed {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        let said = Crash::of(context, group).and_then(|crash| crash.error_line()).unwrap_or_default();
        [Crash::needs(context, group), suspects::needs(context, &said)].concat()
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let crash = Crash::of(context, group).filter(|crash| !restarts::is_by_design(crash.exit))?;
        Some(explain(context, group, &crash))
    }
}

pub fn explain(context: &Context, group: &Group, crash: &Crash) -> Cause {
    let name = &crash.status.name;
    let (code, kind) = match crash.status.role {
        Role::Init => (CauseCode::InitFailed, "Init container"),
        Role::Sidecar => (CauseCode::CrashLoop, "Sidecar"),
        Role::Main => (CauseCode::CrashLoop, "Container"),
    };
    let signal = match crash.exit.code {
        132 => " (SIGILL)",
        134 => " (SIGABRT)",
        137 => " (SIGKILL)",
        139 => " (SIGSEGV)",
        143 => " (SIGTERM)",
        _ => "",
    };
    let said = crash.error_line().unwrap_or_default();
    let summary = format!("{kind} {name} exits with {}{signal}: {said}", crash.exit.code);
    let fix = match crash.exit.code {
        0 => {
            "Keep its process in the foreground: the kubelet restarts whatever ends. One-off work is for an init container or a Job."
        }
        _ => "Read the crashed container's log, and fix what it reports.",
    };
    let cause = crash.as_evidence_for(Cause::of(group, code, sentence(summary), fix));
    let cause = cause.blaming(context, |change| alters(change, name)).undo_may_help(context);
    suspects::add(context, group, cause, &said)
}
