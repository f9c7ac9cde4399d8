//! Compact, typed facts about everything but pods.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;

use super::budget::Strategy;
use super::quantity::Resources;
use super::spec::{ConfigRef, Labels, Selector, Taint};
use super::template::Template;
use super::{Count, Name, Target, Time, Uid};

pub const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

pub type Annotations = BTreeMap<Name, String>;
pub type RevisionNumber = i64;

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// `None` is the API's `Unknown`.
    pub status: Option<bool>,
    pub reason: Name,
    pub message: String,
    /// When the status last changed.
    pub since: Time,
    pub updated: Time,
}

/// The part of an object that a write touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Template,
    Replicas,
    Paused,
    Strategy,
    Data,
}

/// A field manager's latest write, from `managedFields`.
#[derive(Clone, Debug, PartialEq)]
pub struct Writer {
    pub manager: Name,
    pub at: Time,
    pub areas: Vec<Area>,
    /// Through the `scale` subresource, as autoscalers and `kubectl scale` write.
    pub scaled: bool,
}

/// Who wrote `area` last, as far as `managedFields` tells.
pub fn last_writer(writers: &[Writer], area: Area) -> Option<&Writer> {
    writers.iter().filter(|writer| writer.areas.contains(&area)).max_by_key(|writer| writer.at)
}

#[derive(Clone, Debug)]
pub struct Deployment {
    pub uid: Uid,
    pub target: Target,
    pub created: Time,
    pub deleting: bool,
    pub generation: i64,
    pub observed_generation: i64,
    pub labels: Labels,
    /// Without last-applied-configuration.
    pub annotations: Annotations,
    pub has_last_applied: bool,
    pub writers: Vec<Writer>,
    pub revision: Option<RevisionNumber>,
    pub selector: Selector,
    pub replicas: Count,
    pub strategy: Strategy,
    pub paused: bool,
    pub min_ready: TimeDelta,
    pub progress_deadline: Option<TimeDelta>,
    pub history_limit: Option<Count>,
    pub template: Arc<Template>,
    pub counts: Counts,
    pub progressing: Option<Condition>,
    pub available: Option<Condition>,
    pub replica_failure: Option<Condition>,
}

/// A controller's own counts, which leave out terminating pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub replicas: Count,
    pub updated: Count,
    pub ready: Count,
    pub available: Count,
}

impl Deployment {
    pub fn observed(&self) -> bool {
        self.observed_generation >= self.generation
    }

    /// The controller's own test (`DeploymentComplete`).
    pub fn counts_complete(&self) -> bool {
        self.observed() && [self.counts.replicas, self.counts.updated, self.counts.available] == [self.replicas; 3]
    }

    /// The Progressing condition, if it gives this reason.
    pub fn progress(&self, reason: &str) -> Option<&Condition> {
        self.progressing.as_ref().filter(|condition| condition.reason == reason)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub uid: Uid,
    pub kind: Name,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub struct ReplicaSet {
    pub uid: Uid,
    pub name: Name,
    pub owner: Option<Owner>,
    pub created: Time,
    /// 0 until the controller has numbered it.
    pub revision: RevisionNumber,
    pub formerly: Vec<RevisionNumber>,
    pub annotations: Annotations,
    /// The Deployment's replicas, and those plus the surge, when the controller last sized it.
    pub sized_for: Option<Count>,
    pub sized_within: Option<Count>,
    pub size: Count,
    /// When the controller last sized or annotated it.
    pub resized: Option<Time>,
    pub min_ready: TimeDelta,
    pub template: Arc<Template>,
    pub counts: Counts,
    pub failure: Option<Condition>,
}

impl ReplicaSet {
    pub fn change_cause(&self) -> Option<&str> {
        self.annotations.get(CHANGE_CAUSE).map(String::as_str)
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub uid: Uid,
    pub object: Uid,
    pub kind: Name,
    pub name: Name,
    pub container: Option<Name>,
    pub warning: bool,
    pub reason: Name,
    pub message: String,
    pub count: Count,
    pub first: Time,
    pub last: Time,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub uid: Uid,
    pub name: Name,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub ready: Option<Condition>,
    pub allocatable: Resources,
}

impl Node {
    /// Its kubelet has stopped reporting.
    pub fn lost(&self) -> bool {
        self.ready.as_ref().is_some_and(|ready| ready.status.is_none())
    }
}

/// Any pod that takes room on a node, whoever owns it.
#[derive(Clone, Debug)]
pub struct Neighbour {
    pub uid: Uid,
    pub node: Name,
    pub requests: Resources,
    pub host_ports: Vec<super::spec::Port>,
    /// The end of its grace period, if it is terminating.
    pub leaves: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Quota {
    pub uid: Uid,
    pub name: Name,
    pub hard: Resources,
    pub used: Resources,
    /// It counts only some of the pods.
    pub scoped: bool,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub uid: Uid,
    pub name: Name,
    pub bound: bool,
    pub access_modes: Vec<Name>,
    pub storage_class: Option<Name>,
}

#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub uid: Uid,
    pub name: Name,
    /// The Deployment that it scales, if it scales one.
    pub deployment: Option<Name>,
    pub min: Count,
    pub max: Count,
}

/// A ConfigMap or a Secret, by its metadata alone.
#[derive(Clone, Debug)]
pub struct Config {
    pub uid: Uid,
    pub reference: ConfigRef,
    pub created: Time,
    pub writers: Vec<Writer>,
}

impl Config {
    pub fn written(&self) -> Time {
        last_writer(&self.writers, Area::Data).map_or(self.created, |writer| writer.at)
    }
}
