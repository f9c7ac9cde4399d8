//! What is kept of a Job. Kubernetes and Helm delete it, or its pods, just when they tell why it failed.

use std::sync::Arc;

use super::Tracker;
use crate::rollout::Uid;
use crate::rollout::model::Event;
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::{ContainerStatus, Pod};
use crate::rollout::model::spec::Role;

/// The reasons of the events by which the Job controller tells of an end. All but the first are warnings.
const ENDINGS: [&str; 6] = [
    "Completed",
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "MaxFailedIndexesExceeded",
    "FailedIndexes",
];

/// The container that failed an attempt. One that was stopped from outside, as by an eviction, has not failed.
/// Nor has a sidecar: the kubelet stops it when the others have ended, and ignores its exit code.
fn failed_container(pod: &Pod) -> Option<&ContainerStatus> {
    let has_failed = |status: &&ContainerStatus| {
        let was_stopped = |code| matches!(code, 137 | 143) && (pod.deletion.is_some() || pod.disruption.is_some());
        status.role != Role::Sidecar && status.last_exit().is_some_and(|exit| exit.code != 0 && !was_stopped(exit.code))
    };
    pod.containers.iter().find(has_failed)
}

impl Tracker {
    /// The Job's pods in which a container has failed, oldest first.
    pub fn failed_attempts(&self) -> Vec<(&Arc<Pod>, &ContainerStatus)> {
        let Some(job) = self.workload.as_ref().filter(|workload| workload.run.is_some()) else { return Vec::new() };
        let own = self.pods.values().filter(|pod| pod.owner.as_ref() == Some(&job.uid));
        let mut failed: Vec<_> = own.filter_map(|pod| Some((pod, failed_container(pod)?))).collect();
        failed.sort_by_key(|(pod, _)| (pod.created, &pod.name));
        failed
    }

    /// The event by which the controller ended the latest Job of this name. It outlives a Job that has a TTL.
    pub fn last_word_of_run(&self) -> Option<&Arc<Event>> {
        let is_its_own = |event: &&Arc<Event>| event.kind == self.target.kind.name() && event.name == self.target.name;
        let latest = self.events.iter().rfind(is_its_own)?;
        self.events.of(&latest.object).iter().rfind(|event| ENDINGS.contains(&event.reason.as_str()))
    }

    pub fn has_log_of(&self, pod: &Pod) -> bool {
        self.logs.iter().any(|(log, lines)| log.pod == pod.name && !lines.is_empty())
    }

    /// Whether an object stays although it is gone: a Job that has ended or has failed once, its last failed pod, and
    /// any whose log has been read.
    pub(super) fn outlives_deletion(&self, feed: &Feed, uid: &Uid) -> bool {
        let Some((job, run)) = self.workload.as_ref().and_then(|job| Some((job, job.run.as_ref()?))) else {
            return false;
        };
        let last_failed = self.failed_attempts().pop().map(|(pod, _)| &pod.uid);
        match feed {
            Feed::Workload | Feed::Revisions => *uid == job.uid && (run.has_ended() || last_failed.is_some()),
            Feed::Pods => {
                last_failed == Some(uid)
                    || self
                        .pods
                        .get(uid)
                        .is_some_and(|pod| pod.owner.as_ref() == Some(&job.uid) && self.has_log_of(pod))
            }
            _ => false,
        }
    }
}
