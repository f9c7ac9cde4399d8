//! A Job as the API gives it, and the facts that it becomes.

use std::sync::Arc;

use crate::rollout::kinds::objects::{Metadata, count};
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::meta::{self, Condition};
use crate::rollout::model::pod::PodKey;
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::Selector;
use crate::rollout::model::template::Template;
use crate::rollout::model::{Counts, Kind, Owner, Revision, Run, Workload};

api_shape! {
    struct Job { metadata: Metadata, spec: Spec, status: Status }
    struct Spec { selector: Selector, template: Arc<Template>, completions: Option<i32>, backoff_limit: i32, suspend: bool }
    struct Status { active: i32, ready: i32, succeeded: i32, conditions: Vec<Condition> }
}

impl Job {
    /// Its replicas are the pods that have to succeed.
    pub fn fact(&self) -> Workload {
        let Self { metadata, spec, status } = self;
        let condition = |kind| meta::find(&status.conditions, kind).filter(|it| it.holds()).map(Condition::fact);
        Workload {
            // A Job's status does not say which generation it is of.
            observed_generation: metadata.generation,
            revision: Some(1),
            replicas: count(spec.completions.unwrap_or(1)),
            strategy: Strategy::RunToCompletion,
            paused: spec.suspend,
            run: Some(Run {
                succeeded: count(status.succeeded),
                backoff_limit: count(spec.backoff_limit),
                completed: condition("Complete").map(|condition| condition.since),
                // FailureTarget comes first, while the pods still terminate.
                failure: condition("FailureTarget").or(condition("Failed")),
            }),
            ..metadata.workload(Kind::Job, &spec.selector, &spec.template)
        }
    }

    /// Its one template, with the pods that it has made from it.
    pub fn revision(&self) -> Revision {
        let Metadata { uid, name, creation_timestamp, .. } = &self.metadata;
        let (active, ready) = (count(self.status.active), count(self.status.ready));
        let has_begun = self.status != Status::default();
        Revision {
            uid: uid.clone(),
            name: name.clone(),
            owner: Some(Owner { uid: uid.clone(), kind: Kind::Job.name().into(), name: name.clone() }),
            created: meta::time(*creation_timestamp).unwrap_or_default(),
            number: 1,
            formerly: Vec::new(),
            hash: Default::default(),
            annotations: Default::default(),
            sized_for: None,
            sized_within: None,
            size: if has_begun { active } else { 1 },
            resized: None,
            min_ready: Default::default(),
            template: self.spec.template.clone(),
            status: Counts { replicas: active, updated: active, ready, available: ready },
            failure: None,
            pod_key: PodKey { owner: uid.clone(), revision_hash: None },
        }
    }
}
