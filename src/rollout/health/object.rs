//! Any object of a release, cut down to what the rules of `health` read. A recording holds it in this form.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::rollout::model::meta::{self, OwnerReference, Stamp};
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::{IntOrString, PodSpec};
use crate::rollout::model::{Name, ObjectId, Time, Uid};

api_shape! {
    struct Object {
        uid: Uid,
        name: Name,
        generation: i64,
        created_at: Option<Stamp>,
        deleted_at: Option<Stamp>,
        /// When its spec or its data was last written, and when its status was, by `managedFields`.
        written_at: Option<Stamp>,
        status_written_at: Option<Stamp>,
        owners: Vec<OwnerReference>,
        facts: Facts,
    }

    /// What an object says of itself.
    struct Status { observed_generation: Option<i64>, conditions: Vec<Condition>, phases: Vec<Phase>, message: String }
    struct Condition {
        #[serde(rename = "type")] kind: Name,
        status: Name,
        reason: Name,
        message: String,
        observed_generation: Option<i64>,
        changed_at: Option<Stamp>,
    }
    /// A field such as `status.phase` or `status.state`, and its value.
    struct Phase { key: Name, phase: Name }

    struct Custom {
        status: Status,
        /// `spec.suspend` or `spec.paused`.
        is_paused: bool,
        /// The workload whose replicas it sets.
        scales: Option<Reference>,
        /// For a route of the Gateway API.
        backends: Vec<Backend>,
    }
    /// An object in the same namespace.
    struct Reference { api_version: Name, kind: Name, name: Name }
    /// A Service that a route sends to. The namespace is empty where it is the route's own.
    struct Backend { hostname: Name, path: Name, namespace: Name, name: Name, port: Option<IntOrString> }
    struct Ingress { backends: Vec<Backend>, has_address: bool }
    struct Service { #[serde(rename = "type")] kind: Name, ports: Vec<Port>, has_address: bool }
    struct Port { name: Name, port: i32 }
    struct Claim { phase: Name, volume_name: Name, has_provisioner: bool }
    struct Autoscaler { scales: Reference, conditions: Vec<Condition> }
    struct DisruptionBudget { expected_pods: i64, disruptions_allowed: i64 }
    struct Pod {
        phase: Name,
        reason: Name,
        message: String,
        conditions: Vec<Condition>,
        containers: Vec<Container>,
        /// One of its containers has no readiness or startup probe.
        is_unprobed: bool,
    }
    /// `reason` is why it waits or why it ended.
    struct Container { name: Name, reason: Name, message: String, exit_code: Option<i32> }
    struct CronJob { is_suspended: bool, template_written_at: Option<Stamp>, needs: Vec<Reference> }
    struct Job { conditions: Vec<Condition> }
    struct Event { reason: Name, message: String, last_at: Option<Stamp> }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Facts {
    /// Only its metadata was read.
    #[default]
    None,
    Custom(Custom),
    Ingress(Ingress),
    Service(Service),
    Claim(Claim),
    Autoscaler(Autoscaler),
    DisruptionBudget(DisruptionBudget),
    ApiService(Status),
    Pod(Pod),
    CronJob(CronJob),
    Job(Job),
    /// Its name is that of the object that it is about.
    Event(Event),
}

impl Object {
    pub fn created(&self) -> Time {
        meta::time(self.created_at).unwrap_or_default()
    }

    pub fn written(&self) -> Time {
        meta::time(self.written_at).unwrap_or(self.created())
    }

    /// The Services that it sends requests to, if it is a route.
    pub fn backends(&self) -> &[Backend] {
        match &self.facts {
            Facts::Ingress(Ingress { backends, .. }) | Facts::Custom(Custom { backends, .. }) => backends,
            _ => &[],
        }
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }

    pub fn changed(&self) -> Option<Time> {
        meta::time(self.changed_at)
    }
}

pub fn condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.kind == kind)
}

impl Reference {
    pub fn core(kind: &str, name: &str) -> Self {
        Self { api_version: "v1".into(), kind: kind.into(), name: name.into() }
    }

    /// What must exist for a pod to start. A missing image pull Secret does not stop one.
    pub fn needed_by(spec: &PodSpec) -> Vec<Self> {
        let account = Some(&spec.service_account_name).filter(|name| !["", "default"].contains(&name.as_str()));
        let configs = spec.config_uses().into_iter().filter(|it| !it.optional);
        let mut needs: Vec<_> = account.map(|name| Self::core("ServiceAccount", name)).into_iter().collect();
        needs.extend(configs.map(|it| Self::core(&format!("{:?}", it.config.kind), &it.config.name)));
        needs.extend(spec.claims().map(|name| Self::core("PersistentVolumeClaim", name)));
        needs.retain(|need| !need.name.is_empty());
        needs.sort_by(|a, b| (&a.kind, &a.name).cmp(&(&b.kind, &b.name)));
        needs.dedup();
        needs
    }

    pub fn lookup(&self, namespace: &str) -> Lookup {
        Lookup::named(&self.api_version, &self.kind, namespace, &self.name)
    }
}

/// A question to the cluster, which is answered again whenever the answer changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lookup {
    #[serde(flatten)]
    pub id: ObjectId,
    /// The one to try first. The group's preferred version is used if it is empty or not served.
    pub api_version: Name,
    /// With this, it asks for the objects that one of this kind owns. `id.name` is the owner's, or empty for any.
    #[serde(skip_serializing_if = "Name::is_empty")]
    pub owner_kind: Name,
}

impl Lookup {
    /// With an empty name, it asks for all of the kind.
    pub fn named(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let id = ObjectId { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() };
        Self { id, api_version: api_version.into(), owner_kind: Name::default() }
    }

    /// The events of a claim, which alone say why it is not bound.
    pub fn events_of_claim(claim: &ObjectId) -> Self {
        Self::named("v1", "Event", &claim.namespace, &claim.name)
    }

    pub fn is_for_events(&self) -> bool {
        self.id.group.is_empty() && self.id.kind == "Event"
    }

    pub fn finds(&self, object: &Object) -> bool {
        let is_named = |name: &Name| self.id.name.is_empty() || self.id.name == name;
        if self.owner_kind.is_empty() {
            return is_named(&object.name);
        }
        object.owners.iter().any(|owner| owner.kind == self.owner_kind && is_named(&owner.name))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// Empty if there is no such object.
    Found(Vec<Arc<Object>>),
    Forbidden,
    /// The server has no such kind.
    NotServed,
    Broken {
        message: String,
    },
}

/// The latest answer to each lookup.
pub type Answers = BTreeMap<Lookup, Answer>;
