//! StatefulSets and DaemonSets, against the real cluster. Their diagnoses are in `tests/lab/cases/workloads.yaml`.

mod argo_rollouts;
mod commands;
mod grid;
mod like_kubectl;
pub mod look_alikes;
mod outdated_pod;
mod targets;

use serde_json::{Value, json};

use crate::support::deployment;

/// Like [`deployment`].
pub fn stateful_set(name: &str, replicas: u32) -> Value {
    let mut set = deployment(name, replicas);
    set["kind"] = json!("StatefulSet");
    set["spec"]["serviceName"] = json!(name);
    set
}

/// Like [`deployment`]. It matches no node, which spares the lab.
pub fn daemon_set(name: &str) -> Value {
    let mut set = deployment(name, 0);
    set["kind"] = json!("DaemonSet");
    set["spec"].as_object_mut().unwrap().remove("replicas");
    set["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": "none"});
    set
}
