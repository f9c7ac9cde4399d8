//! The simulated controller of each kind of workload.

mod argo_rollout;
mod deployment;
mod in_place;

use serde_json::Value;

use super::cluster::Cluster;
use super::deployment::Deployment;
use super::scenario::Settings;
use crate::rollout::model::Kind;
use crate::rollout::model::budget::Strategy;

pub use argo_rollout::Canary;

pub trait Simulated: Sync {
    /// The keys of a scenario's `deployment` that mean nothing for this kind.
    fn unused_keys(&self) -> &'static [&'static str];

    fn strategy(&self, settings: &Settings) -> Strategy;

    /// One sync of the controller. Tells whether it did anything. `new` is the index of the current revision.
    fn sync(&self, cluster: &mut Cluster, new: Option<usize>) -> bool;

    /// Turns a Deployment's manifest into this kind's.
    fn reshape(&self, _workload: &Deployment, manifest: Value) -> Value {
        manifest
    }

    /// The same for a Deployment's ReplicaSet.
    fn reshape_revision(&self, manifest: Value) -> Value {
        manifest
    }

    /// The label by which a pod shows its revision.
    fn hash_label(&self) -> &'static str;

    /// Whether the controller waits for a broken pod after an undo, so that rolltop deletes it.
    fn waits_for_outdated_pods(&self) -> bool {
        false
    }
}

/// None for a kind that does not roll out.
pub fn simulated(kind: Kind) -> Option<&'static dyn Simulated> {
    match kind {
        Kind::Deployment => Some(&deployment::Deployments),
        Kind::StatefulSet => Some(&in_place::StatefulSets),
        Kind::DaemonSet => Some(&in_place::DaemonSets),
        Kind::Rollout => Some(&argo_rollout::Rollouts),
        _ => None,
    }
}

impl Settings {
    /// A scenario of a kind that is not simulated is refused when it is read.
    pub fn simulated(&self) -> &'static dyn Simulated {
        simulated(self.kind).unwrap_or(&deployment::Deployments)
    }
}
