//! Pods. There may be thousands, so only what a rule reads is decoded.

use std::sync::Arc;

use super::meta::{self, Condition, OwnerReference, Stamp};
use crate::rollout::model::pod::{
    self as fact, AdmittedContainer, AdmittedSpec, ContainerState, Deletion, Exit, Explained, Phase, ReadinessDrops,
    Unscheduled,
};
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::relapse::Relapse;
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec;
use crate::rollout::model::spec::{Affinity, Labels, Lifecycle, Port, Requirements, Role, Toleration};
use crate::rollout::{Name, Uid, model, seconds};

/// Waiting reasons whose message says why a pull failed, unlike `ImagePullBackOff`'s on older kubelets.
const PULL_ERRORS: [&str; 6] = [
    "ErrImagePull",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];

api_shape! {
    struct Pod { metadata: Metadata, spec: Spec, status: Status }
    struct Metadata {
        uid: Uid,
        name: Name,
        #[serde(skip_serializing)] resource_version: Name,
        creation_timestamp: Option<Stamp>,
        deletion_timestamp: Option<Stamp>,
        deletion_grace_period_seconds: i64,
        labels: PodLabels,
        annotations: Annotations,
        owner_references: Vec<OwnerReference>,
        finalizers: Vec<Name>,
    }
    struct PodLabels {
        #[serde(rename = "controller-revision-hash")] revision_hash: Name,
        #[serde(rename = "pod-template-generation")] generation: Name,
    }
    struct Annotations { #[serde(rename = "controller.kubernetes.io/pod-deletion-cost")] deletion_cost: Name }
    struct Spec {
        node_name: Name,
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        overhead: Resources,
        resources: Requirements,
        node_selector: Labels,
        tolerations: Vec<Toleration>,
        affinity: Affinity,
        scheduling_gates: Vec<Gate>,
        readiness_gates: Vec<Gate>,
    }
    struct Container { name: Name, image: Name, restart_policy: Name, resources: Requirements, lifecycle: Lifecycle }
    struct Gate { #[serde(alias = "conditionType")] name: Name }
    struct Status {
        phase: Name,
        reason: Name,
        message: String,
        nominated_node_name: Name,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<ContainerStatus>,
        container_statuses: Vec<ContainerStatus>,
    }
    struct ContainerStatus { name: Name, ready: bool, started: Option<bool>, restart_count: i32, state: State, last_state: State }
    struct State { waiting: Option<Box<Detail>>, running: Option<Running>, terminated: Option<Box<Detail>> }
    struct Running { started_at: Option<Stamp> }
    struct Detail { reason: Name, message: String, exit_code: i32, started_at: Option<Stamp>, finished_at: Option<Stamp> }

    /// Anybody's pod, of which only the room that it takes is read: not even its name.
    struct Neighbour { metadata: NeighbourMetadata, spec: NeighbourSpec }
    struct NeighbourMetadata {
        uid: Uid,
        #[serde(skip_serializing)] name: Name,
        #[serde(skip_serializing)] resource_version: Name,
        deletion_timestamp: Option<Stamp>,
    }
    struct NeighbourSpec {
        node_name: Name,
        containers: Vec<NeighbourContainer>,
        init_containers: Vec<NeighbourContainer>,
        overhead: Resources,
        resources: Requirements,
    }
    struct NeighbourContainer { restart_policy: Name, resources: Requirements, ports: Vec<Port> }
}

impl Pod {
    pub fn fact(&self) -> fact::Pod {
        let Self { metadata, spec, status } = self;
        let condition = |kind: &str| meta::find(&status.conditions, kind);
        let (scheduled, ready) = (condition("PodScheduled"), condition("Ready"));
        let admitted = spec.admitted();
        let role = |name: &Name| admitted.containers.iter().find(|c| c.name == name).map_or(Role::Main, |c| c.role);
        let statuses = status.init_container_statuses.iter().chain(&status.container_statuses);
        let closed = |gate: &&Gate| !condition(&gate.name).is_some_and(Condition::holds);
        let containers: Vec<_> = statuses.map(|status| status.fact(role(&status.name))).collect();
        let mut pod = fact::Pod {
            uid: metadata.uid.clone(),
            name: metadata.name.clone(),
            owner: meta::controller(&metadata.owner_references).map(|owner| owner.uid),
            revision_hash: meta::some(&metadata.labels.revision_hash),
            generation_labels: meta::some(&metadata.labels.generation).map(|generation| {
                Box::new(fact::GenerationLabels { generation, hash: meta::some(&metadata.labels.revision_hash) })
            }),
            created: meta::time(metadata.creation_timestamp).unwrap_or_default(),
            node: meta::some(&spec.node_name),
            pinned_node: spec.affinity.pinned_node().filter(|_| spec.node_name.is_empty()).cloned(),
            phase: match status.phase.as_str() {
                "Running" => Phase::Running,
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                "Unknown" => Phase::Unknown,
                _ => Phase::Pending,
            },
            rejection: meta::some(&status.reason)
                .map(|reason| Box::new(Explained { reason, message: status.message.clone() })),
            disruption: condition("DisruptionTarget")
                .filter(|c| c.holds())
                .map(|c| Box::new(Explained { reason: c.reason.clone(), message: c.message.clone() })),
            unscheduled: scheduled.filter(|c| !c.holds() && spec.node_name.is_empty()).map(|c| self.unscheduled(c)),
            scheduled_at: scheduled.filter(|c| c.holds()).and_then(|c| meta::time(c.last_transition_time)),
            ready: ready.is_some_and(Condition::holds),
            ready_changed: ready.and_then(|ready| meta::time(ready.last_transition_time)),
            first_started: containers.iter().filter_map(fact::ContainerStatus::earliest_start).min(),
            first_ready: ready.filter(|ready| ready.holds()).and_then(|ready| meta::time(ready.last_transition_time)),
            readiness_drops: None,
            relapse: None,
            closed_gates: spec.readiness_gates.iter().filter(closed).map(|gate| gate.name.clone()).collect(),
            deletion: meta::time(metadata.deletion_timestamp)
                .map(|deadline| Deletion { deadline, grace: seconds(metadata.deletion_grace_period_seconds) }),
            deletion_cost: metadata.annotations.deletion_cost.parse().unwrap_or(0),
            finalizers: metadata.finalizers.clone(),
            containers,
            admitted: Arc::new(admitted),
            warning: None,
            signalled: false,
            pulled: false,
        };
        pod.readiness_drops = pod.ran_before_drop().map(|after| ReadinessDrops::default().and_one(after));
        pod.relapse = Relapse::by_status(&pod);
        pod
    }

    fn unscheduled(&self, condition: &Condition) -> Box<Unscheduled> {
        Box::new(Unscheduled {
            condition: condition.fact(),
            gates: self.spec.scheduling_gates.iter().map(|gate| gate.name.clone()).collect(),
            nominated_node: meta::some(&self.status.nominated_node_name),
            node_selector: self.spec.node_selector.clone(),
            tolerations: self.spec.tolerations.clone(),
            affinity: self.spec.affinity.clone(),
        })
    }
}

impl Spec {
    fn admitted(&self) -> AdmittedSpec {
        let init = self.init_containers.iter().map(|c| (Role::of_init(&c.restart_policy), c));
        let built = |(role, container): (Role, &Container)| AdmittedContainer {
            name: container.name.clone(),
            image: container.image.clone(),
            role,
            resources: container.resources.clone(),
            pre_stop: container.lifecycle.pre_stop.is_some(),
        };
        let containers: Vec<_> = init.chain(self.containers.iter().map(|c| (Role::Main, c))).map(built).collect();
        let requests = spec::effective_requests(
            containers.iter().map(|c| (c.role, &c.resources)),
            &self.resources,
            &self.overhead,
        );
        AdmittedSpec {
            containers,
            requests,
            resources: self.resources.clone(),
            overhead: self.overhead.clone(),
            tolerations: self.tolerations.clone(),
            node_selector: self.node_selector.clone(),
        }
    }
}

impl ContainerStatus {
    fn fact(&self, role: Role) -> fact::ContainerStatus {
        let State { waiting, running, terminated } = &self.state;
        let state = match (running, terminated) {
            (Some(running), _) => ContainerState::Running { since: meta::time(running.started_at).unwrap_or_default() },
            (_, Some(exit)) => ContainerState::Exited(exit.exit()),
            _ => {
                let Detail { reason, message, .. } = waiting.as_deref().cloned().unwrap_or_default();
                ContainerState::Waiting(Box::new(Explained { reason, message }))
            }
        };
        let pull_error = waiting.as_ref().filter(|waiting| PULL_ERRORS.contains(&waiting.reason.as_str()));
        fact::ContainerStatus {
            name: self.name.clone(),
            role,
            ready: self.ready,
            started: self.started.unwrap_or(running.is_some()),
            restarts: self.restart_count.max(0).into(),
            state,
            previous: self.last_state.terminated.as_deref().map(Detail::exit),
            pull_error: pull_error.map(|waiting| waiting.message.as_str().into()),
            post_start_failed: waiting.as_ref().is_some_and(|waiting| waiting.reason == "PostStartHookError"),
            ends_alike_since: terminated
                .as_ref()
                .or(self.last_state.terminated.as_ref())
                .and_then(|exit| meta::time(exit.started_at)),
        }
    }
}

impl Detail {
    fn exit(&self) -> Box<Exit> {
        Box::new(Exit {
            code: self.exit_code,
            reason: self.reason.clone(),
            message: self.message.clone(),
            started: meta::time(self.started_at),
            finished: meta::time(self.finished_at),
        })
    }
}

impl Neighbour {
    pub fn fact(&self) -> model::Neighbour {
        let spec = &self.spec;
        let init = spec.init_containers.iter().map(|c| (Role::of_init(&c.restart_policy), &c.resources));
        let containers = init.chain(spec.containers.iter().map(|c| (Role::Main, &c.resources)));
        let sidecars = spec.init_containers.iter().filter(|c| Role::of_init(&c.restart_policy) == Role::Sidecar);
        let ports = spec.containers.iter().chain(sidecars).flat_map(|container| &container.ports);
        model::Neighbour {
            uid: self.metadata.uid.clone(),
            node: spec.node_name.clone(),
            requests: spec::effective_requests(containers, &spec.resources, &spec.overhead),
            host_ports: ports.filter(|port| port.host_port > 0).cloned().collect(),
            leaves: meta::time(self.metadata.deletion_timestamp),
        }
    }
}
