//! What a namespace's metadata, events and Helm records tell of its recent past.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::release::{Record, ReleaseName, Status};
use super::spec::Labels;
use super::{Count, Name, ObjectId, Time, Uid};

#[derive(Clone, Debug, Default)]
pub struct Past {
    pub objects: BTreeMap<Uid, Edited>,
    /// By the UID of the event.
    pub scalings: BTreeMap<Uid, Scaling>,
    /// By the UID of the Secret.
    pub helm: BTreeMap<Uid, HelmRevision>,
    /// The resources whose list has not come yet, and those that cannot be listed.
    pub loading: BTreeSet<&'static str>,
    pub unread: BTreeSet<&'static str>,
}

impl Past {
    pub fn knows_helm(&self) -> bool {
        !self.loading.contains("secrets") && !self.unread.contains("secrets")
    }
}

/// A ConfigMap, a Secret, a Service or an Ingress.
#[derive(Clone, Debug)]
pub struct Edited {
    pub id: ObjectId,
    pub created: Time,
    /// The latest of each field manager that owns some of its data or its spec.
    pub writes: Vec<Written>,
    /// A Service's.
    pub selector: Labels,
    /// The Services that an Ingress sends to.
    pub backends: BTreeSet<Name>,
}

#[derive(Clone, Debug)]
pub struct Written {
    pub manager: Name,
    pub at: Time,
    /// The keys of the data, or the fields of the spec, that this manager owns.
    pub keys: Vec<Name>,
}

#[derive(Clone, Debug)]
pub struct Scaling {
    pub workload: Uid,
    pub at: Time,
    pub from: Option<Count>,
    pub to: Count,
}

#[derive(Clone, Debug)]
pub struct HelmRevision {
    /// With the namespace of the records.
    pub release: ReleaseName,
    pub number: u32,
    pub status: Status,
    pub created: Option<Time>,
    /// What it changed. Only the latest few are read.
    pub record: Option<Arc<Record>>,
}
