//! Services and EndpointSlices. Endpoints' addresses are not read.

use super::meta::{self, Stamp};
use crate::rollout::model::service as fact;
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::{IntOrString, Labels};
use crate::rollout::{Name, Uid};

api_shape! {
    struct Service { metadata: ServiceMetadata, spec: ServiceSpec }
    struct ServiceMetadata { uid: Uid, name: Name, namespace: Name, creation_timestamp: Option<Stamp>, annotations: Annotations, managed_fields: Vec<FieldsEntry> }
    struct FieldsEntry { time: Option<Stamp> }
    struct Annotations { #[serde(rename = "meta.helm.sh/release-name")] helm_release: Name }
    struct ServiceSpec {
        #[serde(rename = "type")] kind: Name,
        #[serde(rename = "clusterIP")] cluster_ip: Name,
        selector: Labels,
        ports: Vec<ServicePort>,
        publish_not_ready_addresses: bool,
    }
    struct ServicePort { name: Name, protocol: Name, target_port: IntOrString }

    /// The API writes an empty list here as null.
    struct EndpointSlice { metadata: SliceMetadata, ports: Option<Vec<SlicePort>>, endpoints: Option<Vec<Endpoint>> }
    struct SliceMetadata { uid: Uid, name: Name, labels: SliceLabels }
    struct SliceLabels { #[serde(rename = "kubernetes.io/service-name")] service: Name }
    struct SlicePort { name: Name }
    struct Endpoint { conditions: Conditions, target_ref: PodReference }
    struct Conditions { ready: Option<bool>, serving: Option<bool>, terminating: bool }
    struct PodReference { uid: Uid, name: Name }
}

impl Service {
    pub fn fact(&self) -> fact::Service {
        let Self { metadata, spec } = self;
        let port = |port: &ServicePort| fact::ServicePort {
            name: port.name.clone(),
            protocol: port.protocol.clone(),
            target: port.target_port.clone(),
        };
        fact::Service {
            uid: metadata.uid.clone(),
            name: metadata.name.clone(),
            helm_release: metadata.annotations.helm_release.clone(),
            created: meta::time(metadata.creation_timestamp).unwrap_or_default(),
            written: metadata.managed_fields.iter().filter_map(|entry| meta::time(entry.time)).max(),
            selector: if spec.kind == "ExternalName" { Labels::new() } else { spec.selector.clone() },
            ports: spec.ports.iter().map(port).collect(),
            cluster_ip: spec.cluster_ip.clone(),
            headless: spec.cluster_ip == "None",
            publishes_not_ready: spec.publish_not_ready_addresses,
        }
    }
}

impl EndpointSlice {
    pub fn fact(&self) -> fact::EndpointSlice {
        let endpoint = |Endpoint { conditions, target_ref }: &Endpoint| fact::Endpoint {
            pod: target_ref.uid.clone(),
            pod_name: target_ref.name.clone(),
            ready: conditions.ready.unwrap_or(true),
            serving: conditions.serving.unwrap_or(true),
            terminating: conditions.terminating,
        };
        fact::EndpointSlice {
            uid: self.metadata.uid.clone(),
            service: self.metadata.labels.service.clone(),
            ports: self.ports.iter().flatten().map(|port| port.name.clone()).collect(),
            endpoints: self.endpoints.iter().flatten().map(endpoint).collect(),
        }
    }
}
