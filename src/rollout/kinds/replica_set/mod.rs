//! What the kinds whose revisions are ReplicaSets share.

pub mod scale_down;

use crate::rollout::Count;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::{Event, Revision};
use crate::rollout::tracker::{Snapshot, generated_from};

pub const PREFIX: &str = "deployment.kubernetes.io/";
pub const REVISION: &str = "deployment.kubernetes.io/revision";
pub const REVISION_HISTORY: &str = "deployment.kubernetes.io/revision-history";
pub const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
pub const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";

/// A ReplicaSet as the controller sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplicaSetState {
    pub size: Count,
    pub available: Count,
    /// The `desired-replicas` and `max-replicas` annotations, which each resize rewrites.
    pub sized_for: Option<Count>,
    pub sized_within: Option<Count>,
}

impl From<&Revision> for ReplicaSetState {
    fn from(set: &Revision) -> Self {
        Self {
            size: set.size,
            available: set.status.available,
            sized_for: set.sized_for,
            sized_within: set.sized_within,
        }
    }
}

pub(super) fn concerns(set: &Revision, event: &Event) -> bool {
    match event.kind.as_str() {
        "ReplicaSet" => event.name == set.name,
        // A pod's name is its ReplicaSet's and a dash, cut to 58 characters, and then five random ones.
        "Pod" => generated_from(&event.name, &set.name) && event.name.len() == set.name.len().min(57) + 6,
        _ => false,
    }
}

pub(super) fn replacement(snapshot: &Snapshot, pod: &Pod) -> String {
    match snapshot.revision_of_pod(pod).filter(|_| pod.active()) {
        Some(revision) => format!("Its ReplicaSet then starts another pod of revision {}.", revision.number),
        None => "It has ended, so no pod takes its place.".into(),
    }
}
