//! The new revision's pods that are not yet available, grouped by the reason that the cluster gives.

use std::collections::HashMap;
use std::sync::Arc;

use super::restarts;
use crate::rollout::model::pod::{ContainerState, ContainerStatus, Pod};
use crate::rollout::model::spec::Role;
use crate::rollout::scheduling::message;
use crate::rollout::tracker::{PodState, RevisionPods, Snapshot};
use crate::rollout::{Count, Name, Time};

/// How far a pod has come, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// The controller has not created it.
    Uncreated,
    Gated,
    Unscheduled,
    /// The kubelet refused or evicted it, or a container ended it. Such pods linger, and their controller does not count them.
    Rejected,
    /// A container is waiting, or has exited.
    Stopped,
    Initializing,
    NotReady,
    /// Inside `minReadySeconds`.
    MinReady,
    /// Available, but restarted within the last minute, or between two crashes.
    Restarted,
    /// Available, between two drops of its readiness.
    Flapping,
}

/// Pods that are alike in every way that a diagnosis could tell, so that one can stand for all.
#[derive(Clone, Debug)]
pub struct Group {
    pub stage: Stage,
    pub reason: String,
    pub details: Vec<String>,
    /// The container at fault.
    pub container: Option<Name>,
    pub count: Count,
    /// Oldest first. Empty for pods that do not exist.
    pub pods: Vec<Arc<Pod>>,
    pub since: Time,
    /// Its pods are of an older revision.
    pub is_old: bool,
}

impl Group {
    /// Its pods were ended by their node's shutdown, or to make room for a critical pod. That is no fault of theirs.
    pub fn was_displaced(&self) -> bool {
        self.stage == Stage::Rejected
            && matches!(self.reason.as_str(), "Terminated" | "NodeShutdown" | "Shutdown" | "Preempting")
    }

    pub fn status(&self) -> Option<&ContainerStatus> {
        self.pods.first()?.containers.iter().find(|status| Some(&status.name) == self.container.as_ref())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key<'a> {
    stage: Stage,
    reason: &'a str,
    container: Option<&'a str>,
    exit: Option<(i32, &'a str)>,
    /// The latest warning's reason.
    warning: Option<&'a str>,
}

/// The first container that keeps the pod from being Ready. One that is merely waiting its turn comes last.
fn culprit(pod: &Pod) -> Option<&ContainerStatus> {
    let init = pod.containers.iter().find(|container| !container.lets_pod_proceed());
    let unready = || pod.containers.iter().filter(|container| container.role != Role::Init && !container.ready);
    let failing = |c: &&ContainerStatus| {
        c.last_exit().is_some()
            || c.waiting().is_some_and(|w| !matches!(w.reason.as_str(), "ContainerCreating" | "PodInitializing"))
    };
    init.or_else(|| unready().find(failing)).or_else(|| unready().next())
}

/// The container that ended a pod, as one with a `restartPolicy` of its own can.
fn first_to_fail(pod: &Pod) -> Option<&ContainerStatus> {
    let failed =
        pod.containers.iter().filter_map(|status| Some((status, status.exited().filter(|exit| exit.code != 0)?)));
    failed.min_by_key(|(_, exit)| (exit.finished.is_none(), exit.finished)).map(|(status, _)| status)
}

/// The container that the pod's latest warning is about, or else the first main one.
fn last_to_warn(pod: &Pod) -> Option<&ContainerStatus> {
    let name = pod.warning.as_ref().and_then(|event| event.container.as_ref());
    pod.containers.iter().find(|status| name.map_or(status.role == Role::Main, |name| status.name == name))
}

fn key<'a>(pod: &'a Pod, revision: &RevisionPods, now: Time) -> Option<Key<'a>> {
    let (stage, reason, container) = if pod.deletion.is_some() {
        return None;
    } else if pod.finished() {
        match &pod.rejection {
            Some(rejection) => (Stage::Rejected, rejection.reason.as_str(), None),
            None => (Stage::Rejected, "Failed", first_to_fail(pod)),
        }
    } else if pod.ready {
        let between_crashes = || pod.containers.iter().find(|status| restarts::is_between_crashes(status, now));
        match pod.just_restarted(now).or_else(between_crashes) {
            container if !pod.available(revision.min_ready, now) => (Stage::MinReady, "", container),
            None if pod.is_flapping(now) => (Stage::Flapping, "", last_to_warn(pod)),
            container => (Stage::Restarted, "", Some(container?)),
        }
    } else if pod.node.is_none() {
        match &pod.unscheduled {
            Some(unscheduled) if !unscheduled.gates.is_empty() => (Stage::Gated, "", None),
            unscheduled => {
                (Stage::Unscheduled, unscheduled.as_ref().map_or("", |u| u.condition.message.as_str()), None)
            }
        }
    } else {
        let container = culprit(pod);
        match container.map(|container| (&container.state, container.lets_pod_proceed())) {
            Some((ContainerState::Waiting(waiting), _)) => (Stage::Stopped, waiting.reason.as_str(), container),
            Some((ContainerState::Exited(exit), _)) => (Stage::Stopped, exit.reason.as_str(), container),
            Some((_, false)) => (Stage::Initializing, "", container),
            None if pod.containers.is_empty() => (Stage::Stopped, "", None),
            _ => (Stage::NotReady, "", container),
        }
    };
    Some(Key {
        stage,
        reason,
        container: container.map(|container| container.name.as_str()),
        exit: container.and_then(ContainerStatus::last_exit).map(|exit| (exit.code, exit.reason.as_str())),
        warning: pod.warning.as_ref().map(|event| event.reason.as_str()),
    })
}

/// Earliest stage first.
pub fn groups(revision: &RevisionPods, now: Time) -> Vec<Group> {
    let [_, (_, in_min_ready)] = revision.pods.by_availability(revision.min_ready, now);
    let unwell = [PodState::Failing, PodState::Waiting, PodState::Recovered].map(|state| revision.pods.with(state));
    let keyed =
        unwell.into_iter().chain([in_min_ready]).flatten().filter_map(|pod| Some((key(pod, revision, now)?, pod)));
    let mut alike: HashMap<Key, Vec<Arc<Pod>>> = HashMap::new();
    // Pods of one age are mostly alike, which spares a lookup for each.
    for run in keyed.collect::<Vec<_>>().chunk_by(|(a, _), (b, _)| a == b) {
        alike.entry(run[0].0).or_default().extend(run.iter().map(|(_, pod)| Arc::clone(pod)));
    }
    let mut groups: Vec<_> = alike.into_iter().filter_map(|(key, pods)| describe(key, pods, revision)).collect();
    let missing = revision.size - revision.counts.active();
    if missing > 0 {
        let failure = revision.failure.as_ref();
        groups.push(Group {
            stage: Stage::Uncreated,
            reason: if failure.is_some() { "could not be created" } else { "not created yet" }.into(),
            details: failure.map(|failure| failure.message.clone()).into_iter().collect(),
            container: None,
            count: missing,
            pods: Vec::new(),
            is_old: false,
            since: failure.map_or(now, |failure| failure.since),
        });
    }
    groups.sort_by_cached_key(|group| (group.stage, group.since, group.pods.first().map(|pod| pod.name.clone())));
    groups
}

/// Takes these pods out of their groups.
pub fn leave_out(groups: &mut Vec<Group>, is_left_out: impl Fn(&Pod) -> bool) {
    for group in groups.iter_mut() {
        group.count -= group.pods.extract_if(.., |pod| is_left_out(pod)).count() as Count;
    }
    groups.retain(|group| group.count > 0);
}

/// A group for each of these pods of older revisions.
pub fn of_old_pods(snapshot: &Snapshot, pods: &[Arc<Pod>]) -> Vec<Group> {
    let group = |pod: &Arc<Pod>| {
        let revision = snapshot.revision_of_pod(pod)?;
        describe(key(pod, revision, snapshot.now)?, vec![pod.clone()], revision)
    };
    pods.iter().filter_map(group).collect()
}

/// The scheduler's reasons. For a pod that is meant for one node, those of the other nodes say nothing.
fn unschedulable(pods: &[Arc<Pod>], message: &str) -> Vec<String> {
    let mut rejections = message::parse(message);
    let nodes: Vec<_> = pods.iter().filter_map(|pod| pod.intended_node()).collect();
    rejections.retain(|rejection| nodes.is_empty() || rejection.filter() != message::Filter::NodeChoice);
    let line = |rejection: &message::Rejection| match nodes.as_slice() {
        [] => rejection.to_string(),
        nodes => format!("{}: {}", crate::text::some_of(nodes), rejection.reason),
    };
    rejections.iter().map(line).collect()
}

fn describe(key: Key, mut pods: Vec<Arc<Pod>>, revision: &RevisionPods) -> Option<Group> {
    pods.sort_by(|a, b| (a.created, &a.name).cmp(&(b.created, &b.name)));
    let pod = pods.first()?;
    let status = pod.containers.iter().find(|status| Some(status.name.as_str()) == key.container);
    let warning = pod.warning.as_ref().map(|event| event.message.clone());
    let exit = status.and_then(|status| {
        let exit = status.last_exit()?;
        let restarts = crate::text::count(status.restarts, "restart");
        Some(format!("{} exited with {} ({}), {restarts}", status.name, exit.code, exit.reason))
    });
    let (reason, details): (&str, Vec<String>) = match key.stage {
        Stage::Gated => {
            ("SchedulingGated", pod.unscheduled.iter().flat_map(|u| &u.gates).map(|g| format!("gate {g}")).collect())
        }
        Stage::Unscheduled if key.reason.is_empty() => ("waiting for the scheduler", Vec::new()),
        Stage::Unscheduled => ("Unschedulable", unschedulable(&pods, key.reason)),
        Stage::Rejected => (key.reason, pod.rejection.iter().map(|rejection| rejection.message.clone()).collect()),
        Stage::Stopped | Stage::Uncreated => {
            let pull = status.and_then(|status| status.pull_error.as_deref()).map(String::from);
            let message =
                status.and_then(ContainerStatus::waiting).map(|w| w.message.clone()).filter(|m| !m.is_empty());
            let reason = if key.reason.is_empty() { "waiting for the kubelet" } else { key.reason };
            (reason, pull.or(exit).or(message).or(warning).into_iter().collect())
        }
        Stage::Initializing => {
            ("initializing", exit.or(key.container.map(|c| format!("{c} is running"))).into_iter().collect())
        }
        Stage::NotReady => {
            let gates = pod.closed_gates.iter().map(|gate| format!("readiness gate {gate}"));
            ("running, not Ready", warning.into_iter().chain(exit).chain(gates).collect())
        }
        Stage::MinReady => {
            ("Ready, not yet available", vec![format!("minReadySeconds is {}", revision.min_ready.num_seconds())])
        }
        Stage::Flapping => ("Ready now and then", warning.into_iter().collect()),
        Stage::Restarted => ("restarted", exit.into_iter().collect()),
    };
    let since = if pod.ready { pod.ready_changed } else { pod.ready_changed.filter(|_| pod.restarts() == 0) };
    Some(Group {
        stage: key.stage,
        reason: reason.into(),
        details,
        container: key.container.map(Name::from),
        count: pods.len() as Count,
        since: since.unwrap_or(pod.created),
        pods,
        is_old: !revision.current,
    })
}
