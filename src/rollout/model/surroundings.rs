//! What surrounds a workload: events, nodes, other pods, quotas, claims, autoscalers and config.

use std::collections::BTreeSet;

use super::quantity::Resources;
use super::spec::{ConfigRef, Labels, Taint};
use super::{Area, Condition, Count, Name, Owner, Time, Uid, Writer, last_writer};

#[derive(Clone, Debug)]
pub struct Event {
    pub uid: Uid,
    pub object: Uid,
    pub kind: Name,
    pub name: Name,
    pub container: Option<Name>,
    /// The name of a second object, such as the pod that preempted this one.
    pub related: Option<Name>,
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
    /// It is not Ready, for whatever reason.
    pub fn is_down(&self) -> bool {
        self.ready.as_ref().is_some_and(|ready| ready.status != Some(true))
    }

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
    /// What has been asked to make its volume.
    pub provisioner: Option<Name>,
}

#[derive(Clone, Debug)]
pub struct Namespace {
    pub uid: Uid,
    /// When its deletion began.
    pub deleted: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub uid: Uid,
    pub name: Name,
    /// The workload that it scales, if that is of a known kind.
    pub scales: Option<(super::Kind, Name)>,
    pub min: Count,
    pub max: Count,
    pub last_scaled: Option<Time>,
}

/// Any pod of the namespace, whoever owns it.
#[derive(Clone, Debug)]
pub struct OtherPod {
    pub uid: Uid,
    pub name: Name,
    pub owner: Option<Owner>,
    pub created: Time,
    /// When it stopped being Ready, if it had been there for long.
    pub failed: Option<Time>,
    /// It is meant to become Ready, and never has been.
    pub is_starting: bool,
}

impl OtherPod {
    /// Its Job, unless a CronJob made that. Those end in the minutes since 1970.
    pub fn one_off_job(&self) -> Option<&Name> {
        let job = &self.owner.as_ref().filter(|owner| owner.kind == "Job")?.name;
        let is_scheduled = job.rsplit_once('-').is_some_and(|(_, end)| end.len() == 8 && end.parse::<u32>().is_ok());
        (!is_scheduled).then_some(job)
    }
}

/// What a LimitRange says of containers.
#[derive(Clone, Debug)]
pub struct LimitRange {
    pub uid: Uid,
    pub name: Name,
    pub default_limits: Resources,
    pub default_requests: Resources,
    /// The resources for which it has a minimum, a maximum or a ratio.
    pub bounded: BTreeSet<Name>,
}

/// The kinds of object through which pods choose a leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockKind {
    Lease,
    ConfigMap,
}

#[derive(Clone, Debug)]
pub struct Lock {
    pub uid: Uid,
    pub kind: LockKind,
    pub name: Name,
    /// A Lease's `holderIdentity`, and the pods that own the object.
    pub holders: Vec<Name>,
}

impl Lock {
    /// An identity is mostly the pod's name, and then `_` and an id.
    pub fn is_held_by(&self, pod: &str) -> bool {
        let mut rests = self.holders.iter().filter_map(|holder| holder.strip_prefix(pod));
        rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
    }
}

/// A ConfigMap or a Secret, by its metadata alone.
#[derive(Clone, Debug)]
pub struct Config {
    pub uid: Uid,
    pub reference: ConfigRef,
    pub created: Time,
    pub writers: Vec<Writer>,
    /// As far as `managedFields` tells: empty where that has been stripped.
    pub keys: BTreeSet<Name>,
}

impl Config {
    pub fn written(&self) -> Time {
        last_writer(&self.writers, Area::Data).map_or(self.created, |writer| writer.at)
    }
}
