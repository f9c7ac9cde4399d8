//! The file: a header line, then an entry a line. Every later rolltop must read what this writes.

use std::sync::Arc;

use chrono::SubsecRound;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::answers::Answered;
use super::feed_names::{feed_name, feed_named};
use super::view::View;
use crate::rollout::model::Kind;
use crate::rollout::model::LockKind;
use crate::rollout::model::application::Watched;
use crate::rollout::model::change::{Change, Feed, Outage, Update};
use crate::rollout::model::release::Asked;
use crate::rollout::model::release::{Listed, Record};
use crate::rollout::model::shape::is_default;
use crate::rollout::model::shipment::Shipment;
use crate::rollout::model::spec::{ConfigKind, ConfigRef};
use crate::rollout::{Name, Target, Time, Uid};
use crate::source::objects::meta::Stamp;
use crate::source::{Delivery, Object};

pub const FORMAT: &str = "rolltop-recording";
pub const VERSION: u64 = 3;

// A writer stops at these and a reader refuses past them, so they may rise and never fall.
pub const MAX_BYTES: u64 = 512 << 20;
pub const MAX_LINE: usize = 4 << 20;
pub const MAX_ENTRIES: usize = 2_000_000;

/// Where the changes came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The kubeconfig context, or `demo`.
    pub context: String,
    pub simulated: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub format: String,
    pub version: u64,
    /// The version that wrote it.
    pub rolltop: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub masked: bool,
    pub start_dropped: bool,
}

impl Header {
    pub fn new(origin: Origin, masked: bool) -> Self {
        let rolltop = env!("CARGO_PKG_VERSION").into();
        Self { format: FORMAT.into(), version: VERSION, rolltop, origin, masked, start_dropped: false }
    }
}

/// The feed of a `release` entry whose object is an Argo CD Application.
pub const APPLICATION: &str = "application";

/// One workload, from when it was opened until it was left.
pub type Track = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    Follow,
    Listing,
    Listed,
    Put,
    Gone,
    Unreadable,
    Denied,
    Broken,
    Closed,
    ContactLost,
    ContactBack,
    Skew,
    Warning,
    Caption,
    OwnServices,
    Printed,
    Tick,
    Release,
    Answer,
    View,
    Leave,
    End,
    /// Added by a later rolltop.
    #[serde(other)]
    Unknown,
}

/// `O` is the form in which the API object is held.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<O> {
    pub at: Stamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub track: Track,
    pub op: Op,
    #[serde(default, skip_serializing_if = "is_default")]
    pub feed: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<Uid>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Name,
    /// Of the workload that is followed. Version 1 had only Deployments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub names: Vec<Name>,
    /// Those of a release whose owner keeps no record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub members: Vec<Listed>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shipment: Option<Arc<Shipment>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub objects: Vec<Asked>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Stamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Stamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub throttled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub seconds: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<O>,
}

impl<O> Entry<O> {
    pub fn new(at: Time, track: Track, op: Op) -> Self {
        Self {
            at: Stamp(at.trunc_subsecs(6)),
            track,
            op,
            feed: Name::default(),
            uid: None,
            namespace: Name::default(),
            kind: Kind::default(),
            name: Name::default(),
            names: Vec::new(),
            members: Vec::new(),
            shipment: None,
            objects: Vec::new(),
            message: String::new(),
            since: None,
            retry_at: None,
            throttled: false,
            seconds: 0,
            object: None,
        }
    }

    pub fn follow(at: Time, track: Track, target: &Target) -> Self {
        let namespace = target.namespace.as_str().into();
        let name = target.name.as_str().into();
        Self { namespace, name, kind: target.kind, ..Self::new(at, track, Op::Follow) }
    }

    fn with_outage(self, Outage { since, why, retry_at, throttled }: Outage) -> Self {
        Self { message: why, since: Some(Stamp(since)), retry_at: retry_at.map(Stamp), throttled, ..self }
    }

    fn outage(self) -> Outage {
        Outage {
            since: self.since.unwrap_or(self.at).0,
            why: self.message,
            retry_at: self.retry_at.map(|at| at.0),
            throttled: self.throttled,
        }
    }
}

/// An API object, written without its kind, which its feed tells.
#[derive(Debug)]
pub enum UntaggedObject {
    Api(Object),
    Release(Arc<Record>),
    Application(Arc<Watched>),
    Answer(Box<Answered>),
    View(Box<View>),
}

impl Serialize for UntaggedObject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = match self {
            Self::Api(object) => object,
            Self::Answer(answered) => return answered.serialize(serializer),
            Self::View(view) => return view.serialize(serializer),
            Self::Application(watched) => return watched.serialize(serializer),
            Self::Release(record) => return record.serialize(serializer),
        };
        match object {
            Object::Workload(object) => object.serialize(serializer),
            Object::Revision(object) => object.serialize(serializer),
            Object::Pod(object) => object.serialize(serializer),
            Object::Event(object) => object.serialize(serializer),
            Object::Node(object) => object.serialize(serializer),
            Object::Neighbour(object) => object.serialize(serializer),
            Object::OtherPod(object) => object.serialize(serializer),
            Object::LimitRange(object) => object.serialize(serializer),
            Object::Lease(object) | Object::OwnedConfigMap(object) => object.serialize(serializer),
            Object::Quota(object) => object.serialize(serializer),
            Object::Claim(object) => object.serialize(serializer),
            Object::Namespace(object) => object.serialize(serializer),
            Object::Autoscaler(object) => object.serialize(serializer),
            Object::Analysis(object) => object.serialize(serializer),
            Object::Service(object) => object.serialize(serializer),
            Object::EndpointSlice(object) => object.serialize(serializer),
            Object::Check(run) => run.serialize(serializer),
            Object::LogSample(sample) => sample.serialize(serializer),
            Object::ConfigMap(object) | Object::Secret(object) => object.serialize(serializer),
            Object::ConfigDiff(fields) => fields.serialize(serializer),
            Object::Log(lines) => {
                let lines = lines.iter().map(|line| LogLine { message: line.clone() }).collect();
                Log { lines }.serialize(serializer)
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Log {
    lines: Vec<LogLine>,
}

/// Redaction treats every field named `message` as free text.
#[derive(Serialize, Deserialize)]
struct LogLine {
    message: String,
}

impl Entry<UntaggedObject> {
    pub fn of(track: Track, Delivery { at, change }: Delivery) -> Self {
        let entry = |op| Self::new(at, track, op);
        match change {
            Change::Contact(Some(outage)) => entry(Op::ContactLost).with_outage(outage),
            Change::Contact(None) => entry(Op::ContactBack),
            Change::Skew(seconds) => Self { seconds, ..entry(Op::Skew) },
            Change::Caption(message) => Self { message, ..entry(Op::Caption) },
            Change::OwnServices(names) => Self { names, ..entry(Op::OwnServices) },
            Change::Warning(message) => Self { message, ..entry(Op::Warning) },
            Change::Feed(feed, update) => {
                let entry = |op| Self { feed: feed_name(&feed), ..entry(op) };
                match update {
                    Update::Listing => entry(Op::Listing),
                    Update::Listed => entry(Op::Listed),
                    Update::Put(object) => Self { object: Some(UntaggedObject::Api(object)), ..entry(Op::Put) },
                    Update::Gone(uid) => Self { uid: Some(uid), ..entry(Op::Gone) },
                    Update::Unreadable { uid, name } => Self { uid: Some(uid), name, ..entry(Op::Unreadable) },
                    Update::Denied(message) => Self { message, ..entry(Op::Denied) },
                    Update::Broken(outage) => entry(Op::Broken).with_outage(outage),
                    Update::Closed => entry(Op::Closed),
                }
            }
        }
    }
}

impl Entry<&RawValue> {
    /// None for an entry that is no change, or that only a later rolltop knows. `kind` is that of its track.
    pub fn change(self, kind: Kind) -> serde_json::Result<Option<Change<Object>>> {
        let missing = <serde_json::Error as serde::de::Error>::missing_field;
        let feed = match (self.op, feed_named(&self.feed)) {
            (Op::ContactLost, _) => return Ok(Some(Change::Contact(Some(self.outage())))),
            (Op::ContactBack, _) => return Ok(Some(Change::Contact(None))),
            (Op::Skew, _) => return Ok(Some(Change::Skew(self.seconds.clamp(i32::MIN.into(), i32::MAX.into())))),
            (Op::Caption, _) => return Ok(Some(Change::Caption(self.message))),
            (Op::OwnServices, _) => return Ok(Some(Change::OwnServices(self.names))),
            (Op::Warning, _) => return Ok(Some(Change::Warning(self.message))),
            (_, Some(feed)) => feed,
            (_, None) => return Ok(None),
        };
        let update = match self.op {
            Op::Listing => Update::Listing,
            Op::Listed => Update::Listed,
            Op::Put => Update::Put(decode(&feed, kind, self.object.ok_or_else(|| missing("object"))?.get())?),
            Op::Gone => Update::Gone(self.uid.ok_or_else(|| missing("uid"))?),
            Op::Unreadable => Update::Unreadable { uid: self.uid.ok_or_else(|| missing("uid"))?, name: self.name },
            Op::Denied => Update::Denied(self.message),
            Op::Broken => Update::Broken(self.outage()),
            Op::Closed => Update::Closed,
            _ => return Ok(None),
        };
        Ok(Some(Change::Feed(feed, update)))
    }
}

fn decode(feed: &Feed, kind: Kind, json: &str) -> serde_json::Result<Object> {
    use serde_json::from_str;
    Ok(match feed {
        Feed::Workload => Object::decode_workload(kind, &mut serde_json::Deserializer::from_str(json))?,
        Feed::Revisions => Object::decode_revision(kind, &mut serde_json::Deserializer::from_str(json))?,
        Feed::Pods => Object::Pod(from_str(json)?),
        Feed::Events | Feed::EventsOf(_) | Feed::EventBacklog => Object::Event(from_str(json)?),
        Feed::Nodes => Object::Node(from_str(json)?),
        Feed::Neighbours => Object::Neighbour(from_str(json)?),
        Feed::OtherPods => Object::OtherPod(from_str(json)?),
        Feed::LimitRanges => Object::LimitRange(from_str(json)?),
        Feed::Locks(LockKind::Lease) => Object::Lease(from_str(json)?),
        Feed::Locks(LockKind::ConfigMap) => Object::OwnedConfigMap(from_str(json)?),
        Feed::Quotas => Object::Quota(from_str(json)?),
        Feed::Claims => Object::Claim(from_str(json)?),
        Feed::Namespace => Object::Namespace(from_str(json)?),
        Feed::Autoscalers => Object::Autoscaler(from_str(json)?),
        Feed::Analyses(_) => Object::Analysis(from_str(json)?),
        Feed::Services => Object::Service(from_str(json)?),
        Feed::Endpoints(_) => Object::EndpointSlice(from_str(json)?),
        Feed::Check => Object::Check(from_str(json)?),
        Feed::LogSample(_) => Object::LogSample(from_str(json)?),
        Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, .. }) => Object::ConfigMap(from_str(json)?),
        Feed::Config(ConfigRef { kind: ConfigKind::Secret, .. }) => Object::Secret(from_str(json)?),
        Feed::ConfigDiff(_) => Object::ConfigDiff(from_str(json)?),
        Feed::Log(_) => Object::Log(from_str::<Log>(json)?.lines.into_iter().map(|line| line.message).collect()),
    })
}
