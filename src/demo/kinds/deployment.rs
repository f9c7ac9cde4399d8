//! The simulated Deployment controller. Every resize of a ReplicaSet is [`DeploymentState`]'s decision.

use super::Simulated;
use crate::demo::cluster::Cluster;
use crate::demo::scenario::{Allowance, Settings, StrategyKind};
use crate::rollout::Count;
use crate::rollout::kinds::deployment::controller::{DeploymentState, Resize, SyncStep};
use crate::rollout::kinds::replica_set::ReplicaSetState;
use crate::rollout::model::budget::{Amount, Strategy};

pub struct Deployments;

impl Simulated for Deployments {
    fn unused_keys(&self) -> &'static [&'static str] {
        &["steps"]
    }

    fn hash_label(&self) -> &'static str {
        "pod-template-hash"
    }

    fn strategy(&self, settings: &Settings) -> Strategy {
        let amount = |written: Option<Allowance>| written.map_or(Amount::DEFAULT, |written| written.0);
        match settings.strategy {
            StrategyKind::Recreate => Strategy::Recreate,
            StrategyKind::RollingUpdate => {
                Strategy::Rolling { surge: amount(settings.max_surge), unavailable: amount(settings.max_unavailable) }
            }
        }
    }

    fn sync(&self, cluster: &mut Cluster, new: Option<usize>) -> bool {
        let old = cluster.sets.iter().enumerate().filter(|(at, _)| Some(*at) != new);
        let mut state = DeploymentState {
            replicas: cluster.deployment.replicas,
            strategy: cluster.deployment.strategy,
            paused: cluster.deployment.paused,
            sets: cluster.sets.iter().map(|set| set.sizing).collect(),
            new,
            old_pods: old.flat_map(|(_, set)| &set.pods).filter(|pod| !pod.fact.finished()).count() as Count,
        };
        let step = state.next_step();
        state.take(&step);
        let resizes = match step {
            SyncStep::Wait(_) => {
                cluster.prune(new);
                return false;
            }
            SyncStep::Roll(resizes) | SyncStep::Scale(resizes) => resizes,
            SyncStep::Create { size } => vec![Resize { set: cluster.add_revision(), to: size }],
        };
        for Resize { set, to } in resizes {
            cluster.resize(set, ReplicaSetState { size: to, ..state.sets.get(set).copied().unwrap_or_default() });
        }
        true
    }
}
