//! API objects cut down to the fields that rolltop reads, and the facts that they become.

pub mod check;
pub mod log_sample;
pub mod others;
pub mod pod;
pub mod service;

pub use crate::rollout::model::meta;

use std::sync::Arc;

use serde::Deserializer;

use crate::rollout::kinds::registry::AnalysisRun;
use crate::rollout::kinds::{RevisionObject, WorkloadObject};
use crate::rollout::model::LockKind;
use crate::rollout::model::change::Fact;
use crate::rollout::model::diff::FieldChange;
use crate::rollout::model::spec::ConfigKind;
use crate::rollout::model::{Kind, Workload};

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Workload(WorkloadObject),
    Revision(RevisionObject),
    Pod(Box<pod::Pod>),
    Event(Box<others::Event>),
    Node(Box<others::Node>),
    Neighbour(Box<pod::Neighbour>),
    OtherPod(Box<others::OtherPod>),
    LimitRange(Box<others::LimitRange>),
    Lease(Box<others::Lock>),
    /// A ConfigMap that may serve as a lock.
    OwnedConfigMap(Box<others::Lock>),
    Quota(Box<others::Quota>),
    Claim(Box<others::Claim>),
    Namespace(Box<others::Namespace>),
    Autoscaler(Box<others::Autoscaler>),
    Analysis(Box<AnalysisRun>),
    Service(Box<service::Service>),
    EndpointSlice(Box<service::EndpointSlice>),
    ConfigMap(Box<others::Config>),
    Secret(Box<others::Config>),
    Check(Box<check::CheckRun>),
    LogSample(Box<log_sample::LogSample>),
    ConfigDiff(Vec<FieldChange>),
    Log(Vec<String>),
}

/// Runs `$body` with `$wrap` as the function that makes an [`Object`] of this kind of workload, which tells the type
/// to decode.
macro_rules! with_workload_type {
    ($kind:expr, |$wrap:ident| $body:expr) => {
        $crate::rollout::kinds::registry::with_workload_variant!($kind, |variant| {
            let $wrap = |object| $crate::source::Object::Workload(variant(object));
            $body
        })
    };
}

pub(crate) use with_workload_type;

impl Object {
    pub fn decode_workload<'de, D: Deserializer<'de>>(kind: Kind, json: D) -> Result<Self, D::Error> {
        WorkloadObject::decode(kind, json).map(Self::Workload)
    }

    /// `kind` is the workload's.
    pub fn decode_revision<'de, D: Deserializer<'de>>(kind: Kind, json: D) -> Result<Self, D::Error> {
        RevisionObject::decode(kind, json).map(Self::Revision)
    }

    pub fn workload(&self) -> Option<Arc<Workload>> {
        if let Fact::Workload(workload) = self.fact() { Some(workload) } else { None }
    }

    pub fn fact(&self) -> Fact {
        match self {
            Self::Workload(object) => Fact::Workload(Arc::new(object.fact())),
            Self::Revision(object) => Fact::Revision(object.fact()),
            Self::Pod(object) => Fact::Pod(object.fact()),
            Self::Event(object) => Fact::Event(object.fact()),
            Self::Node(object) => Fact::Node(object.fact()),
            Self::Neighbour(object) => Fact::Neighbour(object.fact()),
            Self::OtherPod(object) => Fact::OtherPod(object.fact()),
            Self::LimitRange(object) => Fact::LimitRange(object.fact()),
            Self::Lease(object) => Fact::Lock(object.fact(LockKind::Lease)),
            Self::OwnedConfigMap(object) => Fact::Lock(object.fact(LockKind::ConfigMap)),
            Self::Quota(object) => Fact::Quota(object.fact()),
            Self::Claim(object) => Fact::Claim(object.fact()),
            Self::Namespace(object) => Fact::Namespace(object.fact()),
            Self::Autoscaler(object) => Fact::Autoscaler(object.fact()),
            Self::Analysis(object) => Fact::Analysis(object.fact()),
            Self::Service(object) => Fact::Service(object.fact()),
            Self::EndpointSlice(object) => Fact::EndpointSlice(object.fact()),
            Self::ConfigMap(object) => Fact::Config(object.fact(ConfigKind::ConfigMap)),
            Self::Secret(object) => Fact::Config(object.fact(ConfigKind::Secret)),
            Self::Check(run) => Fact::Check(run.fact()),
            Self::LogSample(sample) => Fact::LogSample(sample.fact()),
            Self::ConfigDiff(fields) => Fact::ConfigDiff(fields.clone()),
            Self::Log(lines) => Fact::Log(lines.clone()),
        }
    }
}
