//! What the API objects of every kind of workload share.

use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use crate::rollout::model::budget::{Amount, Strategy};
use crate::rollout::model::meta::{self, Condition, ManagedFields, OwnerReference, Stamp};
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::{IntOrString, Labels, Selector};
use crate::rollout::model::template::Template;
use crate::rollout::model::{self, Annotations, Counts, Kind, Workload};
use crate::rollout::{Count, Name, Target, Uid};

api_shape! {
    struct Metadata {
        uid: Uid,
        name: Name,
        namespace: String,
        #[serde(skip_serializing)] resource_version: Name,
        generation: i64,
        creation_timestamp: Option<Stamp>,
        deletion_timestamp: Option<Stamp>,
        labels: Labels,
        #[serde(deserialize_with = "without_last_applied")] annotations: Annotations,
        owner_references: Vec<OwnerReference>,
        finalizers: Vec<Name>,
        managed_fields: Vec<ManagedFields>,
    }
    /// Of the kinds that have replicas.
    struct Status {
        observed_generation: i64,
        replicas: i32,
        updated_replicas: i32,
        ready_replicas: i32,
        available_replicas: i32,
        conditions: Vec<Condition>,
        current_revision: Name,
        update_revision: Name,
    }
    struct StrategySpec { #[serde(rename = "type")] kind: Name, rolling_update: Option<RollingUpdate> }
    struct RollingUpdate { max_surge: Option<IntOrString>, max_unavailable: Option<IntOrString>, partition: i32 }
}

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// That annotation is a whole second copy of the object. Only the fact that it is there is kept.
fn without_last_applied<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Annotations, D::Error> {
    let mut annotations = Option::<Annotations>::deserialize(deserializer)?.unwrap_or_default();
    annotations.entry(LAST_APPLIED.into()).and_modify(|copy| *copy = String::new());
    Ok(annotations)
}

pub fn count(n: i32) -> Count {
    n.max(0).into()
}

/// The largest 32-bit integer turns a limit off.
pub fn unless_off(limit: Option<i32>) -> Option<Count> {
    limit.filter(|limit| *limit != i32::MAX).map(count)
}

impl Status {
    pub fn counts(&self) -> Counts {
        Counts {
            replicas: count(self.replicas),
            updated: count(self.updated_replicas),
            ready: count(self.ready_replicas),
            available: count(self.available_replicas),
        }
    }

    pub fn condition(&self, kind: &str) -> Option<model::Condition> {
        meta::find(&self.conditions, kind).map(Condition::fact)
    }
}

impl StrategySpec {
    /// maxSurge and maxUnavailable, where they are given.
    pub fn amounts(&self) -> (Option<Amount>, Option<Amount>) {
        let amount = |written: &Option<IntOrString>| written.as_ref()?.to_string().parse().ok();
        self.rolling_update.as_ref().map(|it| (amount(&it.max_surge), amount(&it.max_unavailable))).unwrap_or_default()
    }
}

impl Metadata {
    /// With nothing yet of its spec's settings or its status.
    pub fn workload(&self, kind: Kind, selector: &Selector, template: &Arc<Template>) -> Workload {
        let mut annotations = self.annotations.clone();
        Workload {
            uid: self.uid.clone(),
            target: Target { namespace: self.namespace.clone(), name: self.name.to_string(), kind },
            created: meta::time(self.creation_timestamp).unwrap_or_default(),
            deleting: self.deletion_timestamp.is_some(),
            finalizers: self.finalizers.clone(),
            generation: self.generation,
            labels: self.labels.clone(),
            has_last_applied: annotations.remove(LAST_APPLIED).is_some(),
            annotations,
            owner: meta::controller(&self.owner_references),
            writers: meta::writers(&self.managed_fields, Default::default()),
            selector: selector.clone(),
            template: template.clone(),
            observed_generation: 0,
            revision: None,
            replicas: 0,
            strategy: Strategy::DEFAULT,
            paused: false,
            min_ready: Default::default(),
            progress_deadline: None,
            history_limit: None,
            status: Default::default(),
            conditions: Default::default(),
            completed_revision: None,
            paused_since: None,
            ordinals: Default::default(),
            misscheduled: 0,
            run: None,
            promotion: None,
        }
    }
}
