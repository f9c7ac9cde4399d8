//! A DaemonSet's pod is also up to date if its generation label is that of the template, whatever its hash says.
//! Kubernetes 1.34 changed how templates are hashed, so after an upgrade the controller keeps such pods.

use std::sync::Arc;

use super::Tracker;
use crate::rollout::Name;
use crate::rollout::model::pod::Pod;

const ANNOTATION: &str = "deprecated.daemonset.template.generation";

/// The template's generation, and the hash of the revision that has that template.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct CurrentGeneration {
    generation: Name,
    hash: Option<Name>,
}

impl Tracker {
    /// Gives a pod the hash of the revision that its controller counts it under.
    pub(super) fn assign_revision(&self, pod: &mut Pod) {
        let Some(labels) = &pod.generation_labels else { return };
        let current = self.current_generation.as_ref().filter(|current| current.generation == labels.generation);
        pod.revision_hash = current.map_or(&labels.hash, |current| &current.hash).clone();
    }

    /// Sorts the pods again when the template or its revision has changed.
    pub(super) fn follow_generation(&mut self) {
        let Some(generation) = self.workload.as_ref().and_then(|workload| workload.annotations.get(ANNOTATION)) else {
            return;
        };
        let hash = self.current_revision().map(|revision| revision.pod_key.revision_hash.clone());
        let current = hash.map(|hash| CurrentGeneration { generation: generation.into(), hash });
        if current == self.current_generation {
            return;
        }
        self.current_generation = current;
        for uid in Vec::from_iter(self.pods.keys().cloned()) {
            if let Some(pod) = self.take_pod(&uid) {
                self.add_pod(Arc::unwrap_or_clone(pod));
            }
        }
    }
}
