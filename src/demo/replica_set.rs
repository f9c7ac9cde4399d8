//! A simulated revision: a ReplicaSet, with the controller that keeps its pods, or a ControllerRevision.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::api::{Api, Identity, stamp};
use super::app::App;
use super::kinds::Simulated;
use super::pod::Pod;
use super::scenario::Settings;
use crate::rollout::kinds::replica_set::{
    DESIRED_REPLICAS, MAX_REPLICAS, REVISION, REVISION_HISTORY, ReplicaSetState, scale_down,
};
use crate::rollout::model::change::Feed;
use crate::rollout::model::{CHANGE_CAUSE, Counts, Kind, RevisionNumber, RevisionStore};
use crate::rollout::{Count, Name, Time, seconds};
use crate::source::Object;

/// How many of the Deployment's active pods each node has.
pub type Crowding = HashMap<Option<Name>, Count>;

pub struct ReplicaSet {
    pub id: Identity,
    pub app: Arc<App>,
    pub hash: String,
    pub revision: RevisionNumber,
    pub formerly: Vec<RevisionNumber>,
    pub sizing: ReplicaSetState,
    pub counts: Counts,
    pub pods: Vec<Pod>,
    owner: Identity,
    /// The owner's.
    kind: Kind,
    controller: &'static dyn Simulated,
    labels: Value,
    min_ready: TimeDelta,
    made: Count,
}

impl ReplicaSet {
    pub fn create(api: &mut Api, owner: &Identity, app: &Arc<App>, settings: &Settings) -> Self {
        let hash = api.suffix(9);
        let mut labels = json!(app.template.labels);
        labels[settings.simulated().hash_label()] = hash.as_str().into();
        Self {
            id: api.create(settings.kind.revision_kind(), format!("{}-{hash}", owner.name)),
            app: app.clone(),
            hash,
            revision: 0,
            formerly: Vec::new(),
            sizing: ReplicaSetState::default(),
            counts: Counts::default(),
            pods: Vec::new(),
            owner: owner.clone(),
            labels,
            kind: settings.kind,
            controller: settings.simulated(),
            min_ready: settings.min_ready.0,
            made: 0,
        }
    }

    pub fn active(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.fact.active())
    }

    fn owns_pods(&self) -> bool {
        self.kind.revision_store() == RevisionStore::ReplicaSets
    }

    /// Adds a pod that belongs to the workload itself. `node` is the only one that it may go to.
    pub fn add_pod(&mut self, api: &mut Api, name: String, node: Option<String>) {
        let pod = Pod::named(api, name, node, &self.owner, &self.labels, &self.app, seconds(self.made % 3));
        api.tell(&self.owner, None, "SuccessfulCreate", format!("Created pod: {}", pod.id.name));
        self.pods.push(pod);
        self.made += 1;
    }

    /// Creates or deletes pods to match its size, if it owns them, and counts them.
    pub fn sync(&mut self, api: &mut Api, crowding: &Crowding) {
        let surplus = if self.owns_pods() { self.active().count() as Count - self.sizing.size } else { 0 };
        for _ in surplus..0 {
            let pod = Pod::create(api, &self.id, &self.labels, &self.app, seconds(self.made % 3));
            api.tell(&self.id, None, "SuccessfulCreate", format!("Created pod: {}", pod.id.name));
            self.pods.push(pod);
            self.made += 1;
        }
        for _ in 0..surplus {
            let (now, crowd) = (api.now, |pod: &Pod| crowding.get(&pod.fact.node).copied().unwrap_or(0));
            let active = self.pods.iter_mut().filter(|pod| pod.fact.active());
            if let Some(pod) = active.min_by(|a, b| scale_down::rank(&(&a.fact, crowd(a)), &(&b.fact, crowd(b)), now)) {
                api.tell(&self.id, None, "SuccessfulDelete", format!("Deleted pod: {}", pod.id.name));
                pod.delete(api);
            }
        }
        self.pods.retain(|pod| !pod.gone());
        let counts = Counts {
            replicas: self.active().count() as Count,
            updated: 0,
            ready: self.active().filter(|pod| pod.fact.ready).count() as Count,
            available: self.active().filter(|pod| pod.fact.available(self.min_ready, api.now)).count() as Count,
        };
        self.sizing.available = counts.available;
        if std::mem::replace(&mut self.counts, counts) != counts {
            self.publish(api);
        }
    }

    /// When its pods next change by themselves.
    pub fn wakes(&self, now: Time) -> Option<Time> {
        self.pods.iter().filter_map(|pod| pod.due).chain(self.next_available(now)).min()
    }

    /// When a pod will next have been Ready for long enough.
    pub fn next_available(&self, now: Time) -> Option<Time> {
        self.active().filter_map(|pod| pod.fact.available_at(self.min_ready)).filter(|at| *at > now).min()
    }

    pub fn publish(&self, api: &mut Api) {
        let manifest = self.manifest(&api.namespace);
        if let Ok(object) = Object::decode_revision(self.kind, &manifest) {
            api.put(Feed::Revisions, &self.id.uid, object);
        }
    }

    pub fn manifest(&self, namespace: &str) -> Value {
        if !self.owns_pods() {
            return json!({
                "apiVersion": "apps/v1", "kind": self.id.kind, "revision": self.revision,
                "metadata": {
                    "name": self.id.name, "namespace": namespace, "uid": self.id.uid, "labels": self.labels,
                    "creationTimestamp": stamp(self.id.created), "ownerReferences": self.owner.as_owner(),
                    "annotations": Value::from_iter(self.app.cause.clone().map(|cause| (CHANGE_CAUSE, cause))),
                },
                "data": {"spec": {"template": self.app.template.json()}},
            });
        }
        let formerly: Vec<_> = self.formerly.iter().map(ToString::to_string).collect();
        let annotations = [
            (REVISION, Some(self.revision.to_string())),
            (REVISION_HISTORY, (!formerly.is_empty()).then(|| formerly.join(","))),
            (DESIRED_REPLICAS, self.sizing.sized_for.map(|n| n.to_string())),
            (MAX_REPLICAS, self.sizing.sized_within.map(|n| n.to_string())),
            (CHANGE_CAUSE, self.app.cause.clone()),
        ];
        let mut template = self.app.template.json();
        template["metadata"]["labels"] = self.labels.clone();
        self.controller.reshape_revision(json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {
                "name": self.id.name, "namespace": namespace, "uid": self.id.uid, "labels": self.labels,
                "creationTimestamp": stamp(self.id.created), "ownerReferences": self.owner.as_owner(),
                "annotations": Value::from_iter(annotations.into_iter().filter_map(|(key, value)| Some((key, value?)))),
            },
            "spec": {
                "replicas": self.sizing.size, "minReadySeconds": self.min_ready.num_seconds(),
                "selector": {"matchLabels": self.labels}, "template": template,
            },
            "status": {
                "replicas": self.counts.replicas, "readyReplicas": self.counts.ready,
                "availableReplicas": self.counts.available,
            },
        }))
    }
}
