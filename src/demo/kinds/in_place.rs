//! The simulated controllers of StatefulSets and DaemonSets. Every step is the decision of their rule in `kinds`.

use serde_json::Value;

use super::Simulated;
use crate::demo::api::decode;
use crate::demo::cluster::Cluster;
use crate::demo::deployment::Deployment;
use crate::demo::replica_set::ReplicaSet;
use crate::demo::scenario::Settings;
use crate::rollout::kinds::controller_revision::ControllerRevision;
use crate::rollout::kinds::{WorkloadObject, daemon_set, stateful_set};
use crate::rollout::model::Workload;
use crate::rollout::model::budget::{Amount, Strategy};
use crate::rollout::{Name, Time, Uid};

const HASH_LABEL: &str = "controller-revision-hash";
const COUNTS: [&str; 4] = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];

pub struct StatefulSets;

impl Simulated for StatefulSets {
    fn unused_keys(&self) -> &'static [&'static str] {
        &["strategy", "maxSurge", "maxUnavailable", "progressDeadline", "steps"]
    }

    fn hash_label(&self) -> &'static str {
        HASH_LABEL
    }

    fn strategy(&self, _: &Settings) -> Strategy {
        Strategy::ByOrdinal { unavailable: None, partition: 0 }
    }

    fn sync(&self, cluster: &mut Cluster, new: Option<usize>) -> bool {
        sync(cluster, new, |set, cluster, current| by_ordinal(set, &cluster.sets, current, cluster.api.now))
    }

    fn reshape(&self, _: &Deployment, manifest: Value) -> Value {
        let replicas = manifest["spec"]["replicas"].clone();
        let mut manifest = reshape(manifest, COUNTS);
        manifest["spec"]["replicas"] = replicas;
        manifest
    }

    fn waits_for_outdated_pods(&self) -> bool {
        true
    }
}

pub struct DaemonSets;

impl Simulated for DaemonSets {
    fn unused_keys(&self) -> &'static [&'static str] {
        &["strategy", "maxSurge", "replicas", "progressDeadline", "steps"]
    }

    fn hash_label(&self) -> &'static str {
        HASH_LABEL
    }

    fn strategy(&self, settings: &Settings) -> Strategy {
        let unavailable = settings.max_unavailable.map_or(Amount::Pods(1), |written| written.0);
        Strategy::ByNode { surge: Amount::Pods(0), unavailable }
    }

    fn sync(&self, cluster: &mut Cluster, new: Option<usize>) -> bool {
        sync(cluster, new, |set, cluster, current| {
            by_node(set, &cluster.sets, current, &cluster.nodes.open(), cluster.api.now)
        })
    }

    fn reshape(&self, _: &Deployment, manifest: Value) -> Value {
        let replicas = manifest["spec"]["replicas"].clone();
        let counts = ["currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"];
        let mut manifest = reshape(manifest, counts);
        manifest["status"]["desiredNumberScheduled"] = replicas;
        manifest
    }
}

enum Step {
    /// A StatefulSet's pod, by its name.
    CreateNamed(String),
    /// A DaemonSet's pod, by its node.
    CreateOn(String),
    Delete(Uid),
}

/// Creates a revision, or creates or deletes one pod, and tells whether it did.
fn sync(cluster: &mut Cluster, new: Option<usize>, decide: fn(&Workload, &Cluster, usize) -> Option<Step>) -> bool {
    let Some(current) = new else {
        cluster.add_revision();
        cluster.sets.last().into_iter().for_each(|revision| revision.publish(&mut cluster.api));
        return true;
    };
    cluster.prune(new);
    let manifest = cluster.deployment.manifest(&cluster.api.namespace);
    let Ok(set) = WorkloadObject::decode(cluster.deployment.settings.kind, manifest) else { return false };
    let set = set.fact();
    let step = decide(&set, cluster, current);
    let Cluster { api, sets: revisions, .. } = cluster;
    let (name, node) = match step {
        None => return false,
        Some(Step::CreateNamed(name)) => (name, None),
        Some(Step::CreateOn(node)) => (format!("{}-{}", set.target.name, api.suffix(5)), Some(node)),
        Some(Step::Delete(uid)) => {
            let mut pods = revisions.iter_mut().flat_map(|revision| &mut revision.pods);
            return pods.find(|pod| pod.id.uid == uid).map(|pod| pod.delete(api)).is_some();
        }
    };
    revisions.get_mut(current).map(|revision| revision.add_pod(api, name, node)).is_some()
}

fn by_ordinal(set: &Workload, revisions: &[ReplicaSet], current: usize, now: Time) -> Option<Step> {
    use stateful_set::controller::{Slots, SyncStep};
    let target = decode::<ControllerRevision>(&revisions.get(current)?.manifest(&set.target.namespace)).fact();
    let pods = revisions.iter().flat_map(|revision| &revision.pods).filter(|pod| !pod.gone());
    let slots = Slots::of(set, now, Some(&target), pods.map(|pod| &pod.fact));
    match slots.next_step() {
        SyncStep::Create { lowest, .. } => Some(Step::CreateNamed(slots.name(lowest))),
        SyncStep::Delete(pods) => Some(Step::Delete(slots.pods.get(pods.first()?)?.uid.clone())),
        SyncStep::Wait(_) | SyncStep::Nothing => None,
    }
}

fn by_node(set: &Workload, revisions: &[ReplicaSet], current: usize, open: &[String], now: Time) -> Option<Step> {
    use daemon_set::controller::{Nodes, SyncStep};
    let pods = revisions.iter().enumerate().flat_map(|(at, revision)| {
        revision.pods.iter().filter(|pod| !pod.gone()).map(move |pod| (at == current, &*pod.fact))
    });
    let nodes = Nodes::of(set, now, pods.clone());
    let step = nodes.next_step();
    match step {
        SyncStep::Create(_) => {
            let empty = open.iter().find(|node| !nodes.with_pods.contains_key(&Name::from(node.as_str())));
            Some(Step::CreateOn(empty.cloned().or_else(|| Some(nodes.next_node(step)?.to_string()))?))
        }
        SyncStep::Delete(_) => {
            let node = nodes.next_node(step);
            let mut old = pods.filter(|(is_new, pod)| !is_new && pod.active()).map(|(_, pod)| pod);
            Some(Step::Delete(old.find(|pod| pod.intended_node() == node)?.uid.clone()))
        }
        SyncStep::Wait { .. } | SyncStep::Nothing => None,
    }
}

/// `counts` are the kind's names for [`COUNTS`].
fn reshape(mut manifest: Value, counts: [&str; 4]) -> Value {
    let (spec, status) = (manifest["spec"].take(), manifest["status"].take());
    let kept = ["selector", "template", "minReadySeconds", "revisionHistoryLimit"];
    manifest["spec"] = Value::from_iter(kept.map(|key| (key, spec[key].clone())));
    manifest["spec"]["updateStrategy"] = spec["strategy"].clone();
    if let Some(annotations) = manifest["metadata"]["annotations"].as_object_mut() {
        annotations.retain(|key, _| !key.starts_with("deployment.kubernetes.io/"));
    }
    let fields = counts.into_iter().zip(COUNTS).chain([("observedGeneration", "observedGeneration")]);
    manifest["status"] = Value::from_iter(fields.map(|(to, from)| (to, status[from].clone())));
    manifest
}
