//! Deployments, whose revisions are ReplicaSets.

pub mod controller;
mod forecast;
pub mod objects;
mod progress;

use self::controller::{DeploymentState, SyncStep};
use super::strategies::{SURGE, Strategies, UNAVAILABLE};
use super::{Controller, Forecaster, Progress, replica_set};
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::pod::{Pod, RECOVERY};
use crate::rollout::model::{CHANGE_CAUSE, Condition, Event, Revision, Workload};
use crate::rollout::tracker::{Snapshot, Tracker};
use crate::rollout::{Count, Name, Time, seconds};

const PROGRESSING: &str = "Progressing";

/// What an undo leaves as it is: the controller's own, and those by which a tool knows the Deployment for its own.
const KEPT_ANNOTATIONS: [&str; 9] = [
    "deployment.kubernetes.io/",
    "deprecated.deployment.rollback.to",
    "kubectl.kubernetes.io/last-applied-configuration",
    "meta.helm.sh/",
    "argocd.argoproj.io/",
    "fluxcd.io/",
    "kapp.k14s.io/",
    "config.k8s.io/",
    "configmanagement.gke.io/",
];

const STRATEGIES: Strategies = Strategies {
    field: "strategy",
    settings: [SURGE, UNAVAILABLE],
    rolling: Strategy::DEFAULT,
    other: Strategy::Recreate,
    gated: None,
    allows_unused_settings: false,
};

pub struct DeploymentController;

impl Controller for DeploymentController {
    fn progress(&self, snapshot: &mut Snapshot, _: &Tracker) -> Progress {
        progress::of(snapshot)
    }

    fn can_pause(&self) -> bool {
        true
    }

    fn replacement(&self, snapshot: &Snapshot, pod: &Pod) -> Option<String> {
        Some(replica_set::replacement(snapshot, pod))
    }

    fn strategies(&self) -> Option<&'static Strategies> {
        Some(&STRATEGIES)
    }

    fn has_replicas(&self) -> bool {
        true
    }

    fn available_after_scaling(&self, snapshot: &Snapshot, after: &Workload) -> Option<Count> {
        let mut state =
            DeploymentState { replicas: after.replicas, strategy: after.strategy, ..progress::state(snapshot) };
        let step @ SyncStep::Scale(_) = state.next_step() else { return None };
        state.take(&step);
        Some(state.sets.iter().map(|set| set.available).sum())
    }

    fn plainly_complete(&self, deployment: &Workload, now: Time) -> bool {
        let within = |at: Option<Time>, span| at.is_some_and(|at| now - at < span);
        let finished_at = deployment.conditions.get(PROGRESSING).map(|condition| condition.updated);
        let grace = seconds(deployment.template.spec.grace_seconds());
        let may_drain = deployment.revision > Some(1) && within(finished_at, grace + RECOVERY);
        // Crashing pods are available between crashes.
        let available_since = deployment.conditions.get("Available").map(|condition| condition.since);
        let recovered_at = available_since.filter(|at| Some(*at) > finished_at);
        deployment.counts_complete() && !deployment.paused && !may_drain && !within(recovered_at, RECOVERY)
    }

    fn concerns(&self, set: &Revision, event: &Event) -> bool {
        replica_set::concerns(set, event)
    }

    /// The target's come back as with kubectl. But where kubectl drops every one that was added since, this drops only
    /// the change-cause.
    fn annotations_after_undo(&self, deployment: &Workload, target: &Revision) -> Vec<(Name, Option<String>)> {
        let (now, then) = (&deployment.annotations, &target.annotations);
        let restored = then.iter().filter(|(key, value)| {
            now.get(*key) != Some(value) && !KEPT_ANNOTATIONS.iter().any(|kept| key.contains(kept))
        });
        let dropped =
            (now.contains_key(CHANGE_CAUSE) && !then.contains_key(CHANGE_CAUSE)).then(|| (CHANGE_CAUSE.into(), None));
        restored.map(|(key, value)| (key.clone(), Some(value.clone()))).chain(dropped).collect()
    }

    fn forecaster(&self) -> Result<Forecaster, &'static str> {
        Ok(forecast::of)
    }
}

/// The Progressing condition, if it gives this reason.
fn progressing<'a>(deployment: &'a Workload, reason: &str) -> Option<&'a Condition> {
    deployment.conditions.get(PROGRESSING).filter(|condition| condition.reason == reason)
}

/// The name that a Progressing condition's message quotes: a ReplicaSet's, or else the Deployment's.
fn subject(condition: &Condition) -> Option<&str> {
    condition.message.split('"').nth(1)
}
