//! One pod in full, standing for its group where it has one.

use std::sync::Arc;

use super::{diagnosis, event_line, field, heading};
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::terminating::{Shutdown, Terminating};
use crate::rollout::model::pod::{AdmittedContainer, ContainerState, Exit, Pod};
use crate::rollout::model::spec::Role;
use crate::rollout::report::Rollout;
use crate::rollout::{Time, Tracker};
use crate::text::{count, span};

const MOST_NAMED: usize = 20;

pub fn page(pods: &[&Arc<Pod>], rollout: &Rollout, tracker: &Tracker) -> Option<(String, Vec<Line>)> {
    let (pod, others) = pods.split_first()?;
    let (now, set) = (rollout.now, rollout.revision_of_pod(pod)?);
    let mut lines = Vec::new();
    for cause in rollout.causes.iter().filter(|cause| cause.pods.contains(&pod.name)) {
        lines.extend(diagnosis::cause(cause).into_iter().skip(1).chain([Line::default()]));
    }
    let (ready, containers) = pod.ready_of();
    lines.push(field(
        "status",
        format!("{}, {ready} of {containers} Ready, {}", pod.status(), count(pod.restarts(), "restart")),
    ));
    if let Some(group) = rollout.pending.iter().find(|group| group.pods.iter().any(|other| other.uid == pod.uid)) {
        lines.push(field("pending", &group.reason));
        lines.extend(group.details.iter().map(|detail| field("", detail)));
    }
    if let Some(at) = pod.available_at(set.min_ready).filter(|at| *at > now) {
        lines.push(field("available in", span(at - now)));
    }
    lines.push(field("revision", format!("{} ({})", set.number, set.name)));
    lines.push(field("node", pod.node.as_deref().unwrap_or("none yet")));
    lines.push(field("age", span(now - pod.created)));
    lines.extend(pod.admitted.requests.cpu_and_memory().map(|requests| field("requests", requests)));
    if !others.is_empty() {
        let names: Vec<_> = others.iter().take(MOST_NAMED).map(|pod| pod.name.as_str()).collect();
        let more =
            if others.len() > MOST_NAMED { format!(" and {} more", others.len() - MOST_NAMED) } else { String::new() };
        lines.push(field("same trouble", names.join(" ") + &more));
    }
    if let Some(leaving) = rollout.terminating.iter().find(|leaving| leaving.pod.uid == pod.uid) {
        lines.extend(termination(leaving, now));
    }
    lines.extend(pod.admitted.containers.iter().flat_map(|built| container(pod, built, now)));
    let events = tracker.events.of(&pod.uid);
    if !events.is_empty() {
        lines.extend(heading("Events").into_iter().chain(events.iter().map(|event| event_line(event, now, 0))));
    }
    Some((format!("Pod {}", pod.name), lines))
}

fn container(pod: &Pod, built: &AdmittedContainer, now: Time) -> Vec<Line> {
    let role = match built.role {
        Role::Init => "Init container",
        Role::Sidecar => "Sidecar",
        Role::Main => "Container",
    };
    let mut lines = Vec::from(heading(format!("{role} {}", built.name)));
    lines.push(field("image", &built.image));
    let ended = |exit: &Exit| {
        let ago = exit.finished.map(|at| format!(" {} ago", span(now - at))).unwrap_or_default();
        format!("exited with {} ({}){ago} {}", exit.code, exit.reason, exit.message)
    };
    if let Some(status) = pod.containers.iter().find(|status| status.name == built.name) {
        let state = match &status.state {
            ContainerState::Waiting(waiting) => format!("waiting: {} {}", waiting.reason, waiting.message),
            ContainerState::Running { since } => {
                format!("running for {}, {}Ready", span(now - *since), if status.ready { "" } else { "not " })
            }
            ContainerState::Exited(exit) => ended(exit),
        };
        lines.push(field("state", state));
        lines.extend(status.previous.as_deref().map(|exit| field("run before", ended(exit))));
    }
    lines.extend(built.resources.requests.cpu_and_memory().map(|requests| field("requests", requests)));
    lines.extend(built.resources.limits.cpu_and_memory().map(|limits| field("limits", limits)));
    lines
}

fn termination(leaving: &Terminating, now: Time) -> Vec<Line> {
    let mut lines = Vec::from(heading("Terminating"));
    let grace = format!(
        "{} of {}; its containers are {}",
        leaving.countdown(now),
        span(leaving.deletion.grace),
        leaving.processes()
    );
    lines.extend([field("grace period", grace), field("shutdown", "").then(shutdown(leaving))]);
    if leaving.pre_stop && leaving.shutdown == Shutdown::Requested {
        lines.push(field("", "The API does not show whether the preStop hook has finished."));
    }
    lines.extend(leaving.held_by.as_ref().map(|holder| field("held by", holder.to_string())));
    lines.push(field("traffic", "It gets no new traffic from Services, even while it is Ready."));
    lines
}

/// The steps of a shutdown in order, with brackets round as much as the API shows of where it is.
pub fn shutdown(leaving: &Terminating) -> Line {
    let (before, now, after) = match (leaving.shutdown, leaving.pre_stop) {
        (Shutdown::Requested, true) => ("", "preStop › SIGTERM", " › SIGKILL"),
        (Shutdown::Requested, false) => ("", "deleted", " › SIGTERM › SIGKILL"),
        (Shutdown::Signalled, true) => ("preStop › ", "SIGTERM", " › SIGKILL"),
        (Shutdown::Signalled, false) => ("deleted › ", "SIGTERM", " › SIGKILL"),
        (Shutdown::Exited, true) => ("preStop › SIGTERM › ", "exited", ""),
        (Shutdown::Exited, false) => ("deleted › SIGTERM › ", "exited", ""),
        (Shutdown::Killed, true) => ("preStop › SIGTERM › ", "SIGKILL", ""),
        (Shutdown::Killed, false) => ("deleted › SIGTERM › ", "SIGKILL", ""),
    };
    line(Ink::Faint, before).and(Ink::Strong, format!("[{now}]")).and(Ink::Faint, after)
}
