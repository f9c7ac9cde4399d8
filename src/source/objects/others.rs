//! Events, and the objects that are read only when a rule needs them.

use super::meta::{self, Condition, ManagedFields, Meta, OwnerReference, Stamp};
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::relapse::SERVED_LONG;
use crate::rollout::model::shape::{Present, api_shape};
use crate::rollout::model::spec::{ConfigKind, ConfigRef, Labels, Taint};
use crate::rollout::{Name, Uid, model};

/// An outage restarts a pod this often in its first minute.
const FEW_RESTARTS: i32 = 3;

api_shape! {
    struct Event {
        metadata: Meta,
        involved_object: Involved,
        related: Related,
        #[serde(rename = "type")] kind: Name,
        reason: Name,
        message: String,
        count: i32,
        first_timestamp: Option<Stamp>,
        last_timestamp: Option<Stamp>,
        event_time: Option<Stamp>,
        series: Option<Series>,
    }
    struct Involved { uid: Uid, kind: Name, name: Name, field_path: Name }
    struct Related { name: Name }
    struct Series { count: i32, last_observed_time: Option<Stamp> }

    struct Node { metadata: NodeMetadata, spec: NodeSpec, status: NodeStatus }
    struct NodeMetadata { uid: Uid, name: Name, #[serde(skip_serializing)] resource_version: Name, labels: Labels }
    struct NodeSpec { taints: Vec<Taint>, unschedulable: bool }
    struct NodeStatus { allocatable: Resources, conditions: Vec<Condition> }

    struct Quota { metadata: Meta, spec: QuotaSpec, status: QuotaStatus }
    struct QuotaSpec { scopes: Vec<Name>, scope_selector: Option<Present> }
    struct QuotaStatus { hard: Resources, used: Resources }

    struct LimitRange { metadata: Meta, spec: LimitRangeSpec }
    struct LimitRangeSpec { limits: Vec<Limit> }
    struct Limit { default: Resources, default_request: Resources, min: Resources, max: Resources, max_limit_request_ratio: Resources }

    /// A Lease or a ConfigMap, of which only who has it is read.
    struct Lock { metadata: OwnedMetadata, spec: LockSpec }
    struct LockSpec { holder_identity: Name }
    struct OwnedMetadata {
        uid: Uid,
        name: Name,
        #[serde(skip_serializing)] resource_version: Name,
        creation_timestamp: Option<Stamp>,
        deletion_timestamp: Option<Stamp>,
        owner_references: Vec<OwnerReference>,
    }

    struct OtherPod { metadata: OwnedMetadata, status: OtherPodStatus }
    struct OtherPodStatus { phase: Name, conditions: Vec<OtherPodCondition>, container_statuses: Vec<Restarts> }
    struct Restarts { restart_count: i32 }
    struct OtherPodCondition { #[serde(rename = "type")] kind: Name, status: Name, last_transition_time: Option<Stamp> }

    struct Claim { metadata: ClaimMetadata, spec: ClaimSpec, status: ClaimStatus }
    struct ClaimMetadata { uid: Uid, name: Name, #[serde(skip_serializing)] resource_version: Name, annotations: ClaimAnnotations }
    struct ClaimAnnotations { #[serde(rename = "volume.kubernetes.io/storage-provisioner")] provisioner: Name }
    struct ClaimSpec { access_modes: Vec<Name>, storage_class_name: Name }
    struct ClaimStatus { phase: Name }

    struct Namespace { metadata: NamespaceMetadata }
    struct NamespaceMetadata { uid: Uid, deletion_timestamp: Option<Stamp> }

    struct Autoscaler { metadata: Meta, spec: AutoscalerSpec, status: AutoscalerStatus }
    struct AutoscalerStatus { last_scale_time: Option<Stamp> }
    struct AutoscalerSpec { scale_target_ref: Involved, min_replicas: Option<i32>, max_replicas: i32 }

    /// A ConfigMap or a Secret. Annotations are not read: on a Secret, last-applied holds the data.
    struct Config { metadata: ConfigMetadata }
    struct ConfigMetadata {
        uid: Uid,
        name: Name,
        #[serde(skip_serializing)] resource_version: Name,
        creation_timestamp: Option<Stamp>,
        managed_fields: Vec<ManagedFields>,
    }
}

impl Event {
    pub fn fact(&self) -> model::Event {
        let object = &self.involved_object;
        let first = meta::time(self.first_timestamp.or(self.event_time).or(self.last_timestamp)).unwrap_or_default();
        let last = self.series.as_ref().and_then(|series| series.last_observed_time).or(self.last_timestamp);
        model::Event {
            uid: self.metadata.uid.clone(),
            object: object.uid.clone(),
            kind: object.kind.clone(),
            name: object.name.clone(),
            // `spec.containers{app}`
            container: object.field_path.split_once('{').map(|(_, name)| name.trim_end_matches('}').into()),
            related: meta::some(&self.related.name),
            warning: self.kind == "Warning",
            reason: self.reason.clone(),
            message: self.message.trim_start_matches("(combined from similar events): ").trim_end().into(),
            count: self.series.as_ref().map_or(self.count, |series| series.count).max(1).into(),
            first,
            last: meta::time(last).unwrap_or(first),
        }
    }
}

impl Node {
    pub fn fact(&self) -> model::Node {
        model::Node {
            uid: self.metadata.uid.clone(),
            name: self.metadata.name.clone(),
            labels: self.metadata.labels.clone(),
            taints: self.spec.taints.clone(),
            cordoned: self.spec.unschedulable,
            ready: meta::find(&self.status.conditions, "Ready").map(Condition::fact),
            allocatable: self.status.allocatable.clone(),
        }
    }
}

impl Quota {
    pub fn fact(&self) -> model::Quota {
        let QuotaStatus { hard, used } = self.status.clone();
        let scoped = !self.spec.scopes.is_empty() || self.spec.scope_selector.is_some();
        model::Quota { uid: self.metadata.uid.clone(), name: self.metadata.name.clone(), hard, used, scoped }
    }
}

impl LimitRange {
    pub fn fact(&self) -> model::LimitRange {
        let all = |part: fn(&Limit) -> &Resources| self.spec.limits.iter().flat_map(move |limit| part(limit).0.clone());
        let bounds = all(|it| &it.min).chain(all(|it| &it.max)).chain(all(|it| &it.max_limit_request_ratio));
        model::LimitRange {
            uid: self.metadata.uid.clone(),
            name: self.metadata.name.clone(),
            default_limits: Resources(all(|it| &it.default).collect()),
            default_requests: Resources(all(|it| &it.default_request).collect()),
            bounded: bounds.map(|(resource, _)| resource).collect(),
        }
    }
}

impl Lock {
    pub fn fact(&self, kind: model::LockKind) -> model::Lock {
        let owners = self.metadata.owner_references.iter().filter(|owner| owner.kind == "Pod");
        model::Lock {
            uid: self.metadata.uid.clone(),
            kind,
            name: self.metadata.name.clone(),
            holders: owners.map(|owner| owner.name.clone()).chain(meta::some(&self.spec.holder_identity)).collect(),
        }
    }
}

impl OtherPod {
    pub fn fact(&self) -> model::OtherPod {
        let created = meta::time(self.metadata.creation_timestamp).unwrap_or_default();
        let owner = meta::controller(&self.metadata.owner_references);
        let has_ended = matches!(self.status.phase.as_str(), "Succeeded" | "Failed");
        // One that is being replaced, or that always crashes, stops being Ready for reasons of its own.
        let always_crashes = self.status.container_statuses.iter().any(|status| status.restart_count > FEW_RESTARTS);
        let is_going = has_ended || self.metadata.deletion_timestamp.is_some();
        let serves = !is_going && !always_crashes && owner.as_ref().is_none_or(|owner| owner.kind != "Job");
        let ready = self.status.conditions.iter().find(|condition| condition.kind == "Ready");
        let is_down = serves && ready.is_none_or(|ready| ready.status != "True");
        let changed = ready.and_then(|ready| meta::time(ready.last_transition_time));
        let failed = changed.filter(|at| is_down && self.status.phase == "Running" && *at - created >= SERVED_LONG);
        model::OtherPod {
            uid: self.metadata.uid.clone(),
            name: self.metadata.name.clone(),
            owner,
            created,
            failed,
            is_starting: is_down && failed.is_none(),
        }
    }
}

impl Claim {
    pub fn fact(&self) -> model::Claim {
        model::Claim {
            uid: self.metadata.uid.clone(),
            name: self.metadata.name.clone(),
            bound: self.status.phase == "Bound",
            access_modes: self.spec.access_modes.clone(),
            storage_class: meta::some(&self.spec.storage_class_name),
            provisioner: meta::some(&self.metadata.annotations.provisioner),
        }
    }
}

impl Namespace {
    pub fn fact(&self) -> model::Namespace {
        model::Namespace { uid: self.metadata.uid.clone(), deleted: meta::time(self.metadata.deletion_timestamp) }
    }
}

impl Autoscaler {
    pub fn fact(&self) -> model::Autoscaler {
        let target = &self.spec.scale_target_ref;
        model::Autoscaler {
            uid: self.metadata.uid.clone(),
            name: self.metadata.name.clone(),
            scales: model::Kind::named(&target.kind).map(|kind| (kind, target.name.clone())),
            min: self.spec.min_replicas.unwrap_or(1).into(),
            max: self.spec.max_replicas.into(),
            last_scaled: meta::time(self.status.last_scale_time),
        }
    }
}

impl Config {
    pub fn fact(&self, kind: ConfigKind) -> model::Config {
        let created = meta::time(self.metadata.creation_timestamp).unwrap_or_default();
        model::Config {
            uid: self.metadata.uid.clone(),
            reference: ConfigRef { kind, name: self.metadata.name.clone() },
            created,
            writers: meta::writers(&self.metadata.managed_fields, created),
            keys: self.metadata.managed_fields.iter().flat_map(ManagedFields::data_keys).map(Name::from).collect(),
        }
    }
}
