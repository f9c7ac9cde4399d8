//! The typed view of a pod spec: the parts that rules read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::rollout::Name;
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::shape::{Present, api_shape};

pub type Labels = BTreeMap<Name, Name>;

api_shape! {
    struct PodSpec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        node_name: Name,
        node_selector: Labels,
        tolerations: Vec<Toleration>,
        affinity: Affinity,
        topology_spread_constraints: Vec<Spread>,
        volumes: Vec<Volume>,
        service_account_name: Name,
        image_pull_secrets: Vec<Named>,
        termination_grace_period_seconds: Option<i64>,
        scheduler_name: Name,
        runtime_class_name: Name,
        priority_class_name: Name,
        host_network: bool,
        enable_service_links: Option<bool>,
        overhead: Resources,
        resources: Requirements,
    }
    struct Container {
        name: Name,
        image: Name,
        image_pull_policy: Name,
        restart_policy: Name,
        command: Vec<String>,
        resources: Requirements,
        ports: Vec<Port>,
        env: Vec<Env>,
        env_from: Vec<EnvFrom>,
        volume_mounts: Vec<Mount>,
        readiness_probe: Option<Probe>,
        liveness_probe: Option<Probe>,
        startup_probe: Option<Probe>,
        lifecycle: Lifecycle,
        security_context: SecurityContext,
    }
    struct SecurityContext { read_only_root_filesystem: bool }
    struct Requirements { requests: Resources, limits: Resources }
    struct Port { name: Name, container_port: i32, host_port: i32, protocol: Name, #[serde(rename = "hostIP")] host_ip: Name }
    struct Lifecycle { pre_stop: Option<Present>, post_start: Option<Present> }
    struct Probe {
        http_get: Option<Endpoint>,
        tcp_socket: Option<Endpoint>,
        grpc: Option<Endpoint>,
        initial_delay_seconds: i32,
        period_seconds: Option<i32>,
        timeout_seconds: Option<i32>,
        failure_threshold: Option<i32>,
    }
    struct Endpoint { host: Name, path: String, port: IntOrString }
    struct Env { value_from: Option<Box<EnvSource>> }
    struct EnvSource { config_map_key_ref: Option<Named>, secret_key_ref: Option<Named> }
    struct EnvFrom { config_map_ref: Option<Named>, secret_ref: Option<Named> }
    /// Any of the API's references to a ConfigMap or a Secret.
    struct Named { #[serde(alias = "secretName")] name: Name, key: Name, items: Vec<Item>, optional: bool }
    struct Item { key: Name, path: Name }
    struct Mount { name: Name, mount_path: String, sub_path: String, sub_path_expr: String, read_only: bool }
    struct Volume {
        name: Name,
        config_map: Option<Named>,
        secret: Option<Named>,
        projected: Option<Projected>,
        persistent_volume_claim: Option<ClaimSource>,
        host_path: Option<HostPath>,
        image: Option<ImageSource>,
    }
    struct HostPath { path: String }
    struct ImageSource { reference: Name }
    struct Projected { sources: Vec<Volume> }
    struct ClaimSource { claim_name: Name }
    struct Toleration { key: Name, operator: Name, value: Name, effect: Name }
    struct Taint { key: Name, value: Name, effect: Name }
    struct Affinity { node_affinity: NodeAffinity, pod_affinity: PodAffinity, pod_anti_affinity: PodAffinity }
    struct NodeAffinity { #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")] required: Option<NodeTerms> }
    struct NodeTerms { node_selector_terms: Vec<NodeTerm> }
    struct NodeTerm { match_expressions: Vec<Requirement>, match_fields: Vec<Requirement> }
    struct PodAffinity { #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")] required: Vec<PodTerm> }
    struct PodTerm {
        label_selector: Option<Selector>,
        topology_key: Name,
        match_label_keys: Vec<Name>,
        namespaces: Vec<Name>,
        namespace_selector: Option<Selector>,
    }
    struct Spread { max_skew: i32, topology_key: Name, when_unsatisfiable: Name, label_selector: Option<Selector>, match_label_keys: Vec<Name> }
    struct Selector { match_labels: Labels, match_expressions: Vec<Requirement> }
    struct Requirement { key: Name, operator: Name, values: Vec<Name> }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum IntOrString {
    Int(i32),
    Text(Name),
}

impl Default for IntOrString {
    fn default() -> Self {
        Self::Int(0)
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(n) => n.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// In the API's `labelSelector` syntax.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(Requirement::to_string);
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.operator.as_str() {
            "Exists" => write!(f, "{}", self.key),
            "DoesNotExist" => write!(f, "!{}", self.key),
            operator => write!(f, "{} {} ({})", self.key, operator.to_lowercase(), self.values.join(",")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    /// An init container that keeps running.
    Sidecar,
    Main,
}

impl Role {
    pub fn of_init(restart_policy: &str) -> Self {
        if restart_policy == "Always" { Self::Sidecar } else { Self::Init }
    }
}

impl PodTerm {
    /// Whether a term of a pod in this namespace may be about that namespace's pods. A selector may match any.
    pub fn covers_own(&self, namespace: &str) -> bool {
        let named = self.namespaces.iter().any(|name| name == namespace);
        self.namespaces.is_empty() || named || self.namespace_selector.is_some()
    }
}

impl Requirements {
    /// The API server gives a pod, though not a template, its limit where it states no request.
    pub fn defaulted_requests(&self) -> Resources {
        Resources(self.limits.0.iter().chain(&self.requests.0).map(|(name, amount)| (name.clone(), *amount)).collect())
    }
}

/// Any tag can be moved; these are meant to be.
fn has_mutable_tag(image: &str) -> bool {
    let tag = image.rsplit('/').next().and_then(|name| name.split_once(':')).map_or("latest", |(_, tag)| tag);
    matches!(tag, "latest" | "main" | "master" | "stable" | "edge" | "dev" | "develop" | "nightly")
}

/// The room that the scheduler finds for a pod (component-helpers, `resource.PodRequests`). Init containers come first.
pub fn effective_requests<'a>(
    containers: impl Iterator<Item = (Role, &'a Requirements)>,
    pod: &Requirements,
    overhead: &Resources,
) -> Resources {
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    for (role, requirements) in containers {
        let mut requests = requirements.defaulted_requests();
        if role == Role::Init {
            requests.add(&running);
            peak.raise_to(&requests);
        } else {
            running.add(&requests);
        }
    }
    running.raise_to(&peak);
    // A pod's own limit stands for its request, where neither it nor a container states one.
    for (resource, limit) in &pod.limits.0 {
        running.0.entry(resource.clone()).or_insert(*limit);
    }
    running.0.extend(pod.requests.0.clone());
    running.add(overhead);
    running
}

/// What a pod's limits count for in a quota (`resource.PodLimits`). Only a resource that has a limit gets the overhead.
pub fn effective_limits<'a>(
    containers: impl Iterator<Item = (Role, &'a Requirements)>,
    pod: &Requirements,
    overhead: &Resources,
) -> Resources {
    let as_requests = |it: &Requirements| Requirements { requests: it.limits.clone(), ..Requirements::default() };
    let containers: Vec<_> = containers.map(|(role, resources)| (role, as_requests(resources))).collect();
    let containers = containers.iter().map(|(role, limits)| (*role, limits));
    let mut limits = effective_requests(containers, &as_requests(pod), &Resources::default());
    let mut overhead = overhead.clone();
    overhead.0.retain(|resource, _| limits.0.contains_key(resource));
    limits.add(&overhead);
    limits
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ConfigKind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConfigRef {
    pub kind: ConfigKind,
    pub name: Name,
}

impl fmt::Display for ConfigRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.name)
    }
}

/// How a ConfigMap or a Secret reaches a container. Only a mounted file follows later edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Env,
    SubPath,
    Mount,
}

#[derive(Clone, Debug)]
pub struct ConfigUse {
    pub config: ConfigRef,
    /// The keys that are asked for by name.
    pub keys: Vec<Name>,
    pub optional: bool,
    pub route: Route,
}

impl Container {
    /// Whether Ready means more for it than that it has started.
    pub fn is_probed(&self) -> bool {
        self.readiness_probe.is_some() || self.startup_probe.is_some()
    }
}

impl PodSpec {
    /// Init containers first, each in its order.
    pub fn all_containers(&self) -> impl Iterator<Item = (Role, &Container)> {
        let init = self.init_containers.iter().map(|c| (Role::of_init(&c.restart_policy), c));
        init.chain(self.containers.iter().map(|c| (Role::Main, c)))
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.all_containers().map(|(_, c)| c).find(|c| c.name == name)
    }

    /// The images whose tag may name another build by now. Whoever pulls a tag on every start expects it to move.
    pub fn movable_images(&self) -> BTreeSet<&str> {
        let containers = self.all_containers().map(|(_, container)| container).filter(|it| !it.image.contains('@'));
        let movable = containers.filter(|it| it.image_pull_policy == "Always" || has_mutable_tag(&it.image));
        movable.map(|container| container.image.as_str()).collect()
    }

    pub fn requests(&self) -> Resources {
        effective_requests(self.all_containers().map(|(role, c)| (role, &c.resources)), &self.resources, &self.overhead)
    }

    pub fn limits(&self) -> Resources {
        effective_limits(self.all_containers().map(|(role, c)| (role, &c.resources)), &self.resources, &self.overhead)
    }

    pub fn grace_seconds(&self) -> i64 {
        self.termination_grace_period_seconds.unwrap_or(30)
    }

    pub fn claims(&self) -> impl Iterator<Item = &Name> {
        self.volumes.iter().filter_map(|volume| Some(&volume.persistent_volume_claim.as_ref()?.claim_name))
    }

    /// Every use of a ConfigMap or a Secret, in env and in volumes.
    pub fn config_uses(&self) -> Vec<ConfigUse> {
        let mut uses = Vec::new();
        let mut add = |config_map: &Option<Named>, secret: &Option<Named>, route| {
            for (kind, named) in [(ConfigKind::ConfigMap, config_map), (ConfigKind::Secret, secret)] {
                let Some(named) = named else { continue };
                let keys = named.items.iter().map(|item| &item.key).chain([&named.key]).filter(|key| !key.is_empty());
                let config = ConfigRef { kind, name: named.name.clone() };
                uses.push(ConfigUse { config, keys: keys.cloned().collect(), optional: named.optional, route });
            }
        };
        for (_, container) in self.all_containers() {
            for source in container.env.iter().filter_map(|env| env.value_from.as_ref()) {
                add(&source.config_map_key_ref, &source.secret_key_ref, Route::Env);
            }
            for source in &container.env_from {
                add(&source.config_map_ref, &source.secret_ref, Route::Env);
            }
            for mount in &container.volume_mounts {
                let whole = mount.sub_path.is_empty() && mount.sub_path_expr.is_empty();
                for volume in self.volumes.iter().filter(|volume| volume.name == mount.name) {
                    for source in volume.projected.iter().flat_map(|p| &p.sources).chain([volume]) {
                        add(&source.config_map, &source.secret, if whole { Route::Mount } else { Route::SubPath });
                    }
                }
            }
        }
        uses
    }
}

impl Affinity {
    /// The one node that it names.
    pub fn pinned_node(&self) -> Option<&Name> {
        let [term] = self.node_affinity.required.as_ref()?.node_selector_terms.as_slice() else { return None };
        let by_name = term.match_fields.iter().find(|field| field.operator == "In" && field.values.len() == 1)?;
        by_name.values.first()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_count_sidecars_init_peaks_limits_and_overhead() {
        let spec: PodSpec = serde_json::from_value(json!({
            "initContainers": [
                {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "100m", "memory": "1Mi"}}},
                {"name": "migrate", "resources": {"requests": {"cpu": "2"}}}],
            "containers": [{"name": "app", "resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": 4, "memory": "7Mi"}}}],
            "overhead": {"cpu": "50m"}}))
        .unwrap();
        assert_eq!(spec.requests().cpu_and_memory().unwrap(), "2.15 cpu, 8Mi memory");
        assert_eq!(spec.limits().cpu_and_memory().unwrap(), "4.05 cpu, 7Mi memory");
    }

    #[test]
    fn a_pods_limit_stands_for_a_request_that_nothing_states() {
        let spec: PodSpec = serde_json::from_value(json!({
            "containers": [{"name": "app", "resources": {"requests": {"cpu": "500m"}}}],
            "resources": {"limits": {"cpu": "4", "memory": "1Gi"}}}))
        .unwrap();
        assert_eq!(spec.requests().cpu_and_memory().unwrap(), "500m cpu, 1Gi memory");
    }

    #[test]
    fn config_uses_know_their_route() {
        let spec: PodSpec = serde_json::from_value(json!({
            "containers": [{"name": "app", "envFrom": [{"configMapRef": {"name": "a"}}],
                "volumeMounts": [{"name": "v", "subPath": "x"}, {"name": "p"}]}],
            "volumes": [{"name": "v", "secret": {"secretName": "b"}},
                {"name": "p", "projected": {"sources": [{"configMap": {"name": "c"}}]}}]}))
        .unwrap();
        let uses: Vec<_> = spec.config_uses().iter().map(|u| format!("{} {:?}", u.config, u.route)).collect();
        assert_eq!(uses, ["ConfigMap a Env", "Secret b SubPath", "ConfigMap c Mount"]);
    }
}
