//! `still-starting`: which step a slow pod is at, and what it last said.
//!
//! A long pull or a long migration may be just what was meant, so this is told and left to the progress deadline.

use chrono::TimeDelta;

use super::{Cause, CauseCode, Severity, alters, probes, sentence, setup, subject, suspects};
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, commands, logs};
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::spec::Role;

/// A step that takes less is not worth a word.
const SLOW_STEP: TimeDelta = TimeDelta::seconds(30);

pub struct StillStarting;

/// The group's first pod, if it is not through its start and has been at this step for long.
fn slow_pod<'a>(context: &Context, group: &'a Group) -> Option<&'a Pod> {
    let pod = group.pods.first()?;
    let began = match group.stage {
        Stage::Initializing | Stage::NotReady => {
            group.status().filter(|status| status.role == Role::Init || !status.started)?.running_since()?
        }
        Stage::Stopped if group.status()?.waiting()?.is_normal() => {
            let ended = pod.containers.iter().filter_map(|status| status.last_exit()?.finished);
            ended.chain(pod.scheduled_at).chain([pod.created]).max()?
        }
        _ => return None,
    };
    (context.now - began >= SLOW_STEP).then_some(pod)
}

impl PodRule for StillStarting {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        match slow_pod(context, group) {
            Some(pod) if group.stage == Stage::Stopped => vec![Feed::EventsOf(pod.name.clone())],
            Some(_) => {
                let suspects = suspects::needs(context, &logs::Said::by(context, group).words());
                [logs::needs_while_running(context, group), suspects].concat()
            }
            None => Vec::new(),
        }
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let pod = slow_pod(context, group)?;
        let cause = if group.stage == Stage::Stopped {
            not_running(context, group, pod)?
        } else {
            running(context, group, pod)?
        };
        Some(cause.severity(Severity::Waiting).undo_may_help(context))
    }
}

fn running(context: &Context, group: &Group, pod: &Pod) -> Option<Cause> {
    let status = group.status()?;
    let name = &status.name;
    let who = subject(context, group);
    let probe = context.workload.template.spec.container(name).and_then(|container| container.startup_probe.as_ref());
    let step = match status.role {
        Role::Init => format!("Init container {name} is still running in {who}"),
        Role::Sidecar => format!("Sidecar {name} has not passed its startup probe{} in {who}", probes::target(probe)),
        Role::Main => format!("Container {name} has not passed its startup probe{} in {who}", probes::target(probe)),
    };
    let said = logs::Said::by(context, group);
    let summary = said.quoted().map_or(step.clone(), |said| format!("{step}. Its {said}"));
    let fix = "Wait if that takes this long. If not, read its log: it may be waiting for something that will not come.";
    let cause = Cause::of(group, CauseCode::StillStarting, sentence(summary), fix)
        .with_command(commands::logs(context, &pod.name, name, false))
        .blaming(context, |change| alters(change, name));
    Some(suspects::add(context, group, cause, &said.words()))
}

/// The kubelet reports nothing from the first pull until the last postStart hook has returned. Only events tell.
fn not_running(context: &Context, group: &Group, pod: &Pod) -> Option<Cause> {
    let who = subject(context, group);
    let spec = &context.workload.template.spec;
    let has_hook = |name: &str| spec.container(name).is_some_and(|container| container.lifecycle.post_start.is_some());
    let events = context.tracker.events.of(&pod.uid);
    let started = events.iter().filter(|event| event.reason == "Started").filter_map(|event| event.container.as_ref());
    let unreported = |name: &str| pod.containers.iter().any(|status| status.name == name && status.waiting().is_some());
    let hooked = started.rev().find(|name| has_hook(name) && unreported(name));
    let cause = |summary, fix: &str| Cause::of(group, CauseCode::StillStarting, sentence(summary), fix);
    let cause = match (events.last(), hooked) {
        (Some(event), _) if event.reason == "Pulling" => {
            let image = event.message.split('"').nth(1).unwrap_or("an image");
            cause(
                format!("The node is still pulling {image} for {who}"),
                "Wait: a large image or a slow registry takes minutes.",
            )
        }
        (_, Some(name)) => {
            let fix =
                "Make the hook end, or move its work into the container. Until it ends there is no probe and no log.";
            cause(format!("The postStart hook of {name} has not returned in {who}"), fix)
                .blaming(context, |change| alters(change, name))
        }
        (last, None) if setup::creating(group) => {
            let mut summary = format!("The kubelet reports no container of {who} as running yet");
            if let Some(status) = pod.containers.iter().find(|status| has_hook(&status.name)) {
                summary += &format!(". The postStart hook of {} may not have returned", status.name);
            }
            let last = last.map(|event| format!("last event: {}", event.message));
            cause(summary, "Read the pod's events, and the kubelet's log on its node.").noting(last)
        }
        _ => return None,
    };
    Some(cause.with_command(commands::describe_pod(context, group)))
}
