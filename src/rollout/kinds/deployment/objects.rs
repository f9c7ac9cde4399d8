//! Deployments and ReplicaSets as the API gives them, and the facts that they become.

use std::sync::Arc;

use crate::rollout::kinds::objects::{Metadata, Status, StrategySpec, count, unless_off};
use crate::rollout::kinds::replica_set::{DESIRED_REPLICAS, MAX_REPLICAS, PREFIX, REVISION, REVISION_HISTORY};
use crate::rollout::model::Kind;
use crate::rollout::model::meta::{self, ManagedFields};
use crate::rollout::model::pod::PodKey;
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::Selector;
use crate::rollout::model::template::Template;
use crate::rollout::{Count, Name, model, seconds};

api_shape! {
    struct Deployment { metadata: Metadata, spec: Spec, status: Status }
    struct ReplicaSet { metadata: Metadata, spec: Spec, status: Status }
    struct Spec {
        replicas: Option<i32>,
        selector: Selector,
        template: Arc<Template>,
        strategy: StrategySpec,
        min_ready_seconds: i32,
        revision_history_limit: Option<i32>,
        paused: bool,
        progress_deadline_seconds: Option<i32>,
    }
}

fn number(text: &str) -> Option<Count> {
    text.trim().parse::<u32>().ok().map(Count::from)
}

impl Metadata {
    pub fn number(&self, annotation: &str) -> Option<Count> {
        number(self.annotations.get(annotation)?)
    }
}

impl Deployment {
    pub fn fact(&self) -> model::Workload {
        let Self { metadata, spec, status } = self;
        let progress = status.condition(super::PROGRESSING);
        let progressing = |reason: &str| progress.as_ref().filter(|condition| condition.reason == reason);
        model::Workload {
            observed_generation: status.observed_generation,
            revision: metadata.number(REVISION),
            replicas: count(spec.replicas.unwrap_or(1)),
            strategy: super::STRATEGIES.read(&spec.strategy),
            paused: spec.paused,
            min_ready: seconds(spec.min_ready_seconds.into()),
            progress_deadline: unless_off(spec.progress_deadline_seconds).map(seconds),
            history_limit: unless_off(spec.revision_history_limit),
            status: status.counts(),
            conditions: status.conditions.iter().map(|condition| (condition.kind.clone(), condition.fact())).collect(),
            completed_revision: progressing("NewReplicaSetAvailable").and_then(super::subject).map(Name::from),
            paused_since: progressing("DeploymentPaused").map(|condition| condition.updated),
            ..metadata.workload(Kind::Deployment, &spec.selector, &spec.template)
        }
    }
}

impl ReplicaSet {
    pub fn fact(&self) -> model::Revision {
        self.revision(PREFIX)
    }

    /// `prefix` is that of its controller's annotations.
    pub fn revision(&self, prefix: &str) -> model::Revision {
        let Self { metadata, spec, status } = self;
        let key = |annotation: &str| annotation.replace(PREFIX, prefix);
        let formerly =
            metadata.annotations.get(key(REVISION_HISTORY).as_str()).into_iter().flat_map(|list| list.split(','));
        model::Revision {
            uid: metadata.uid.clone(),
            name: metadata.name.clone(),
            owner: meta::controller(&metadata.owner_references),
            created: meta::time(metadata.creation_timestamp).unwrap_or_default(),
            number: metadata.number(&key(REVISION)).unwrap_or(0),
            hash: Name::default(),
            formerly: formerly.filter_map(number).collect(),
            annotations: metadata.annotations.clone(),
            sized_for: metadata.number(&key(DESIRED_REPLICAS)),
            sized_within: metadata.number(&key(MAX_REPLICAS)),
            size: count(spec.replicas.unwrap_or(1)),
            resized: metadata.managed_fields.iter().filter_map(ManagedFields::sized_at).max(),
            min_ready: seconds(spec.min_ready_seconds.into()),
            template: spec.template.clone(),
            status: status.counts(),
            pod_key: PodKey { owner: metadata.uid.clone(), revision_hash: None },
            failure: status.condition("ReplicaFailure").filter(|failure| failure.status == Some(true)),
        }
    }
}
