//! One revision of a release, with its manifest read and its chart left out.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::helm::Stored;
use crate::helm::{Hook, Release, Status, manifest};
use crate::rollout::Time;
use crate::rollout::model::ObjectId;
use crate::rollout::model::service::Service;
use crate::rollout::model::template::Template;
use crate::source::objects::service;

/// It holds Secrets, so it has no `Debug`.
pub struct Rendered {
    pub number: u32,
    pub status: Status,
    /// When Helm began it, by the API server's clock.
    pub began: Option<Time>,
    /// Such as `shop-1.2.0`.
    pub chart: String,
    pub description: String,
    pub has_failed: bool,
    pub rolled_back_to: Option<u32>,
    pub server_side_apply: bool,
    /// That of the objects that name none.
    pub namespace: String,
    pub objects: BTreeMap<ObjectId, Value>,
    /// The templates whose documents could not be read.
    pub unread: Vec<String>,
    pub hooks: Vec<Hook>,
}

impl Rendered {
    pub fn new(release: Release, stored: &Stored) -> Self {
        let namespace = if release.namespace.is_empty() { &stored.namespace } else { &release.namespace }.clone();
        let (mut objects, mut unread) = (BTreeMap::new(), Vec::new());
        for document in manifest::documents(&release.manifest) {
            match document.objects() {
                Ok(found) => objects.extend(found.into_iter().map(|it| (ObjectId::of(&it, &namespace), it))),
                Err(_) => unread.push(document.source().unwrap_or("a part of the manifest").into()),
            }
        }
        Self {
            number: release.revision,
            status: release.status,
            began: stored.created,
            has_failed: release.has_failed(),
            rolled_back_to: release.rolled_back_to(),
            server_side_apply: release.server_side_apply,
            description: release.description,
            chart: release.chart,
            hooks: release.hooks,
            namespace,
            objects,
            unread,
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.status.succeeded() && !self.has_failed
    }

    /// Helm gave up in a hook that runs first, so it applied none of the objects.
    pub fn stopped_before_applying(&self) -> bool {
        ["pre-upgrade hooks failed", "failed pre-install"].iter().any(|why| self.description.contains(why))
    }

    /// Helm applied the objects, and gave up waiting for them.
    pub fn was_never_ready(&self) -> bool {
        let says = |words| self.description.contains(words);
        self.has_failed
            && !says("hooks failed")
            && ["not ready", "timed out", "deadline exceeded"].into_iter().any(says)
    }

    pub fn template_of(&self, workload: &ObjectId) -> Option<&Value> {
        self.objects.get(workload)?.pointer("/spec/template")
    }

    /// The pod templates of all its objects, each with its namespace.
    pub fn templates(&self) -> Vec<(&str, Template)> {
        let template = |id: &ObjectId| self.template_of(id).cloned().map(Template::new);
        self.objects.keys().filter_map(|id| Some((id.namespace.as_str(), template(id)?))).collect()
    }

    /// The Services that select pods.
    pub fn services(&self) -> BTreeMap<&ObjectId, Service> {
        let services = self.objects.iter().filter(|(id, _)| id.group.is_empty() && id.kind == "Service");
        let decoded = services.filter_map(|(id, object)| Some((id, decode_service(object.clone())?)));
        decoded.filter(|(_, service)| !service.selector.is_empty()).collect()
    }
}

fn decode_service(mut object: Value) -> Option<Service> {
    let spec = object.get_mut("spec")?.as_object_mut()?;
    spec.retain(|_, value| !value.is_null());
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        // The server fills in the target port, so a manifest may lack it.
        let number = port.get("port")?.clone();
        port.retain(|_, value| !value.is_null());
        port.entry("targetPort").or_insert(number);
    }
    let spec = service::ServiceSpec::deserialize(&object["spec"]).ok()?;
    Some(service::Service { spec, ..Default::default() }.fact())
}
