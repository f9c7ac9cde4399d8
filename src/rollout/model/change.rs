//! What a source can tell the Tracker, and what the Tracker can ask for.

use std::sync::Arc;

use crate::rollout::model::analysis::Analysis;
use crate::rollout::model::check::CheckRun;
use crate::rollout::model::diff::{FieldChange, RenamedConfig};
use crate::rollout::model::log_sample::{LogSample, SampleRef};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::service::{EndpointSlice, Service};
use crate::rollout::model::spec::ConfigRef;
use crate::rollout::model::{
    Autoscaler, Claim, Config, Event, LimitRange, Lock, LockKind, Namespace, Neighbour, Node, OtherPod, Quota,
    Revision, Workload,
};
use crate::rollout::{Count, Name, Time, Uid};

/// A stream of one kind of object. The first three always run; the others only while a report needs them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    Workload,
    Revisions,
    Pods,
    /// The namespace's past warnings, then every new event. The API cannot select the events of a set of pods.
    Events,
    /// The past events of the objects with this name, read once.
    EventsOf(Name),
    /// The namespace's past ordinary events, read once.
    EventBacklog,
    Nodes,
    Neighbours,
    /// All of the namespace's pods, to see what else has failed.
    OtherPods,
    Quotas,
    LimitRanges,
    /// The namespace's, to see whether an old pod holds one.
    Locks(LockKind),
    Claims,
    /// The workload's own, read once.
    Namespace,
    Autoscalers,
    /// Those of the revision with this hash.
    Analyses(Name),
    /// All of the namespace's, since the API cannot select Services by what they select.
    Services,
    /// The EndpointSlices of the Service with this name.
    Endpoints(Name),
    /// The runs of `--check`, which come from this machine and not from the source.
    Check,
    Config(ConfigRef),
    /// What differs between config and the config that it replaces, read once.
    ConfigDiff(RenamedConfig),
    /// The last lines of one run of a container, read once.
    Log(LogRef),
    /// Counts of the errors in one container's log.
    LogSample(SampleRef),
}

impl Feed {
    /// No verdict stands without these.
    pub const CORE: [Self; 3] = [Self::Workload, Self::Revisions, Self::Pods];

    /// The same as [`Self::noun`], with the kinds of a workload and its revisions named.
    pub fn noun_for(&self, kind: super::Kind) -> String {
        match self {
            Self::Workload => format!("{kind}s"),
            Self::Revisions => format!("{}s", kind.revision_kind()),
            _ => self.noun(),
        }
    }

    /// What it reads, for messages.
    pub fn noun(&self) -> String {
        match self {
            Self::Workload => "workloads",
            Self::Revisions => "revisions",
            Self::Pods => "pods",
            Self::Events | Self::EventsOf(_) | Self::EventBacklog => "events",
            Self::Nodes => "nodes",
            Self::Neighbours => "pods in all namespaces",
            Self::OtherPods => "the namespace's other pods",
            Self::LimitRanges => "LimitRanges",
            Self::Locks(kind) => return format!("{kind:?}s"),
            Self::Quotas => "ResourceQuotas",
            Self::Claims => "PersistentVolumeClaims",
            Self::Namespace => "the namespace",
            Self::Autoscalers => "HorizontalPodAutoscalers",
            Self::Analyses(_) => "AnalysisRuns",
            Self::Services => "Services",
            Self::Endpoints(_) => "EndpointSlices",
            Self::Check => "results of the check",
            Self::Config(config) | Self::ConfigDiff(RenamedConfig { to: config, .. }) => {
                return format!("{:?}s", config.kind);
            }
            Self::Log(_) | Self::LogSample(_) => "pod logs",
        }
        .into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogRef {
    pub pod: Name,
    pub container: Name,
    /// Tells one crash from the next.
    pub restarts: Count,
    pub previous: bool,
    /// Tells one reading of a container that still runs from the next. None for a run that has ended.
    pub reading: Option<i64>,
}

/// `T` is an API object on its way from a source, and a [`Fact`] on its way into the Tracker.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<T = Fact> {
    Feed(Feed, Update<T>),
    /// The API server stopped answering, or answers again.
    Contact(Option<Outage>),
    /// How many seconds the server's clock is ahead of this machine's.
    Skew(i64),
    /// A `Warning` header.
    Warning(String),
    /// A demo's commentary.
    Caption(String),
    /// The Services that the manifest or the Helm release means for the workload.
    OwnServices(Vec<Name>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Update<T> {
    /// A full list begins. Whatever has not been put again by `Listed` is gone.
    Listing,
    Listed,
    Put(T),
    Gone(Uid),
    /// An object that could not be decoded. What was known of it stays.
    Unreadable {
        uid: Uid,
        name: Name,
    },
    Denied(String),
    Broken(Outage),
    /// No longer needed, and no longer kept up to date.
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outage {
    /// When the data was last known to be current.
    pub since: Time,
    pub why: String,
    pub retry_at: Option<Time>,
    /// The server is there, and has asked to be left alone for a while.
    pub throttled: bool,
}

#[derive(Clone, Debug)]
pub enum Fact {
    Workload(Arc<Workload>),
    Revision(Revision),
    Pod(Pod),
    Event(Event),
    Node(Node),
    Neighbour(Neighbour),
    OtherPod(OtherPod),
    Quota(Quota),
    LimitRange(LimitRange),
    Lock(Lock),
    Claim(Claim),
    Namespace(Namespace),
    Autoscaler(Autoscaler),
    Analysis(Analysis),
    Service(Service),
    EndpointSlice(EndpointSlice),
    Check(CheckRun),
    LogSample(LogSample),
    Config(Config),
    ConfigDiff(Vec<FieldChange>),
    Log(Vec<String>),
}

impl<T> Update<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Update<U> {
        match self {
            Self::Listing => Update::Listing,
            Self::Listed => Update::Listed,
            Self::Put(object) => Update::Put(convert(object)),
            Self::Gone(uid) => Update::Gone(uid),
            Self::Unreadable { uid, name } => Update::Unreadable { uid, name },
            Self::Denied(why) => Update::Denied(why),
            Self::Broken(outage) => Update::Broken(outage),
            Self::Closed => Update::Closed,
        }
    }
}

impl<T> Change<T> {
    /// The same change, with its object converted.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Change<U> {
        match self {
            Self::Feed(feed, update) => Change::Feed(feed, update.map(convert)),
            Self::Contact(outage) => Change::Contact(outage),
            Self::Skew(seconds) => Change::Skew(seconds),
            Self::Warning(text) => Change::Warning(text),
            Self::Caption(text) => Change::Caption(text),
            Self::OwnServices(names) => Change::OwnServices(names),
        }
    }
}
