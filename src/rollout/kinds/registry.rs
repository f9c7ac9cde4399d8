//! The one list of each kind's controller and API objects.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Controller, argo_rollout, controller_revision, daemon_set, deployment, job, stateful_set};
use crate::rollout::model::{Kind, Revision, Workload};

impl Kind {
    pub fn controller(self) -> &'static dyn Controller {
        match self {
            Self::Deployment => &deployment::DeploymentController,
            Self::StatefulSet => &stateful_set::StatefulSetController,
            Self::DaemonSet => &daemon_set::DaemonSetController,
            Self::Rollout => &argo_rollout::RolloutController,
            Self::Job => &job::JobController,
        }
    }
}

/// A workload as the API gives it, cut down to the fields that rolltop reads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum WorkloadObject {
    Deployment(Box<deployment::objects::Deployment>),
    StatefulSet(Box<stateful_set::objects::StatefulSet>),
    DaemonSet(Box<daemon_set::objects::DaemonSet>),
    Rollout(Box<argo_rollout::objects::Rollout>),
    Job(Box<job::objects::Job>),
}

/// The same for an object that holds a revision.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum RevisionObject {
    ReplicaSet(Box<deployment::objects::ReplicaSet>),
    RolloutReplicaSet(Box<argo_rollout::objects::ReplicaSet>),
    ControllerRevision(Box<controller_revision::ControllerRevision>),
    Job(Box<job::objects::Job>),
}

pub use argo_rollout::HASH_LABEL as ANALYSIS_LABEL;
pub use argo_rollout::analysis_run::AnalysisRun;

/// Runs `$body` with `$wrap` as the variant of [`WorkloadObject`] for a kind, which tells the type to decode.
macro_rules! with_workload_variant {
    ($kind:expr, |$wrap:ident| $body:expr) => {
        $crate::rollout::kinds::registry::with_workload_variant!($kind, $wrap, $body, Deployment StatefulSet DaemonSet Rollout Job)
    };
    ($kind:expr, $wrap:ident, $body:expr, $($variant:ident)*) => {
        match $kind {$(
            $crate::rollout::model::Kind::$variant => {
                let $wrap = $crate::rollout::kinds::WorkloadObject::$variant;
                $body
            }
        )*}
    };
}

/// The same for the [`RevisionObject`] of a kind of workload.
macro_rules! with_revision_variant {
    ($kind:expr, |$wrap:ident| $body:expr) => {
        $crate::rollout::kinds::registry::with_revision_variant!(
            $kind, $wrap, $body,
            Deployment => ReplicaSet, StatefulSet | DaemonSet => ControllerRevision, Rollout => RolloutReplicaSet, Job => Job
        )
    };
    ($kind:expr, $wrap:ident, $body:expr, $($($owner:ident)|* => $variant:ident),*) => {
        match $kind {$(
            $($crate::rollout::model::Kind::$owner)|* => {
                let $wrap = $crate::rollout::kinds::RevisionObject::$variant;
                $body
            }
        )*}
    };
}

pub(crate) use {with_revision_variant, with_workload_variant};

impl WorkloadObject {
    pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, json: D) -> Result<Self, D::Error> {
        with_workload_variant!(kind, |wrap| Box::deserialize(json).map(wrap))
    }

    pub fn fact(&self) -> Workload {
        match self {
            Self::Deployment(object) => object.fact(),
            Self::StatefulSet(object) => object.fact(),
            Self::DaemonSet(object) => object.fact(),
            Self::Rollout(object) => object.fact(),
            Self::Job(object) => object.fact(),
        }
    }
}

impl RevisionObject {
    pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, json: D) -> Result<Self, D::Error> {
        with_revision_variant!(kind, |wrap| Box::deserialize(json).map(wrap))
    }

    pub fn fact(&self) -> Revision {
        match self {
            Self::ReplicaSet(object) => object.fact(),
            Self::RolloutReplicaSet(object) => object.fact(),
            Self::ControllerRevision(object) => object.fact(),
            Self::Job(object) => object.revision(),
        }
    }
}
