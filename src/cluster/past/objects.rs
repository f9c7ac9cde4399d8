//! The few fields of several kinds that the timeline reads.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cluster::helm::Stored;
use crate::rollout::model::ObjectId;
use crate::rollout::model::edited::{Edited, HelmRevision, Past, Scaling, Written};
use crate::rollout::model::meta::{self, Stamp};
use crate::rollout::model::release::{ReleaseName, Status};
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::Labels;
use crate::rollout::{Name, Time, Uid};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub metadata: Metadata,
    spec: Spec,
    involved_object: Involved,
    last_timestamp: Option<Stamp>,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub uid: Uid,
    name: Name,
    namespace: Name,
    creation_timestamp: Option<Stamp>,
    labels: Labels,
    managed_fields: Vec<Managed>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Managed {
    manager: Name,
    time: Option<Stamp>,
    #[serde(rename = "fieldsV1")]
    fields: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Keys,
    #[serde(rename = "f:data")]
    data: Keys,
    #[serde(rename = "f:binaryData")]
    binary_data: Keys,
    #[serde(rename = "f:stringData")]
    string_data: Keys,
}

type Keys = BTreeMap<Name, IgnoredAny>;

api_shape! {
    struct Involved { uid: Uid }
    struct Spec { selector: Labels, default_backend: Backend, rules: Vec<Rule> }
    struct Rule { http: Http }
    struct Http { paths: Vec<Path> }
    struct Path { backend: Backend }
    struct Backend { service: Option<Named> }
    struct Named { name: Name }
}

impl Object {
    /// Tells whether it was worth keeping.
    pub fn add_to(&self, past: &mut Past, [group, kind]: [&str; 2], from: Option<Time>) -> bool {
        let uid = self.metadata.uid.clone();
        if let Some(revision) = self.helm_revision().filter(|_| kind == "Secret") {
            let record = past.helm.remove(&uid).and_then(|before| before.record);
            past.helm.insert(uid, HelmRevision { record, ..revision });
        } else if let Some(scaling) = self.scaling() {
            past.scalings.insert(uid, scaling);
        } else if let Some(edited) =
            self.edited(group, kind).filter(|it| it.writes.iter().any(|it| Some(it.at) >= from))
        {
            past.objects.insert(uid, edited);
        } else {
            return false;
        }
        true
    }

    fn helm_revision(&self) -> Option<HelmRevision> {
        let Metadata { labels, namespace, creation_timestamp, .. } = &self.metadata;
        labels.get("owner").filter(|owner| *owner == "helm")?;
        Some(HelmRevision {
            release: ReleaseName::helm(namespace, labels.get("name")?),
            number: labels.get("version")?.parse().ok()?,
            status: Status::parse(labels.get("status")?),
            created: meta::time(*creation_timestamp),
            record: None,
        })
    }

    /// From `Scaled up replica set api-7d from 2 to 5`. Older controllers put `from` last, or leave it out.
    fn scaling(&self) -> Option<Scaling> {
        let after = |word| self.message.split(' ').skip_while(|it| *it != word).nth(1)?.parse().ok();
        let workload = self.involved_object.uid.clone();
        Some(Scaling { workload, at: self.last_timestamp?.0, from: after("from"), to: after("to")? })
    }

    fn edited(&self, group: &str, kind: &str) -> Option<Edited> {
        let Self { metadata, spec, .. } = self;
        let written = |Managed { manager, time, fields }: &Managed| {
            let owned = [&fields.spec, &fields.data, &fields.binary_data, &fields.string_data];
            let keys = owned.into_iter().flat_map(Keys::keys).filter_map(|key| key.strip_prefix("f:"));
            let keys: Vec<_> = keys.map(Name::from).collect();
            (!keys.is_empty()).then_some(Written { manager: manager.clone(), at: meta::time(*time)?, keys })
        };
        let backends = spec.rules.iter().flat_map(|rule| &rule.http.paths).map(|path| &path.backend);
        let backends = backends.chain([&spec.default_backend]).filter_map(|backend| backend.service.as_ref());
        let (namespace, name) = (metadata.namespace.clone(), metadata.name.clone());
        Some(Edited {
            id: ObjectId { group: group.into(), kind: kind.into(), namespace, name },
            created: meta::time(metadata.creation_timestamp)?,
            writes: metadata.managed_fields.iter().filter_map(written).collect(),
            selector: spec.selector.clone(),
            backends: backends.map(|service| service.name.clone()).collect(),
        })
    }
}

impl From<&HelmRevision> for Stored {
    fn from(HelmRevision { release, number, status, created, .. }: &HelmRevision) -> Self {
        Self {
            namespace: release.namespace.to_string(),
            release: release.name.to_string(),
            revision: *number,
            status: *status,
            created: *created,
            modified: None,
            secret: format!("sh.helm.release.v1.{}.v{number}", release.name),
        }
    }
}
