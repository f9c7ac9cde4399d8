//! The simulated workload: its spec, who wrote it, and the status that its controller reports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::api::{Api, Identity, decode, stamp};
use super::app::App;
use super::kinds::Canary;
use super::scenario::Settings;
use crate::rollout::kinds::replica_set::REVISION;
use crate::rollout::kinds::strategies;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::change::Feed;
use crate::rollout::model::{CHANGE_CAUSE, Condition, Counts, RevisionNumber};
use crate::rollout::{Count, Time, seconds};
use crate::source::objects::with_workload_type;

pub const HISTORY_LIMIT: usize = 10;
const COMPLETE: &str = "NewReplicaSetAvailable";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";
const PAUSED: &str = "DeploymentPaused";

#[derive(Clone, Debug, Default, PartialEq)]
struct Status {
    observed: i64,
    revision: RevisionNumber,
    counts: Counts,
    available: Option<Condition>,
    progressing: Option<Condition>,
}

pub struct Deployment {
    pub id: Identity,
    pub settings: Settings,
    pub app: Arc<App>,
    pub replicas: Count,
    pub strategy: Strategy,
    pub paused: bool,
    /// Unused by a kind that has no steps.
    pub canary: Canary,
    generation: i64,
    /// Each field manager's last write, and the fields of the spec that it has written.
    managers: BTreeMap<&'static str, (Time, BTreeSet<&'static str>)>,
    status: Status,
}

fn set(condition: &mut Option<Condition>, status: Option<bool>, reason: &str, message: String, now: Time) {
    let since = condition.as_ref().filter(|before| before.status == status).map_or(now, |before| before.since);
    *condition = Some(Condition { status, reason: reason.into(), message, since, updated: now });
}

impl Deployment {
    pub fn create(api: &mut Api, settings: &Settings, app: &Arc<App>, by: &'static str) -> Self {
        let mut deployment = Self {
            id: api.create(settings.kind.name(), settings.name().into()),
            settings: settings.clone(),
            app: app.clone(),
            replicas: settings.replicas.map_or(4, |replicas| replicas.0),
            strategy: settings.strategy(),
            paused: false,
            canary: Canary::default(),
            generation: 0,
            managers: BTreeMap::new(),
            status: Status::default(),
        };
        deployment.written(api, by, &["template", "replicas", "strategy"]);
        deployment
    }

    /// Publishes a change to these fields of the spec.
    pub fn written(&mut self, api: &mut Api, by: &'static str, fields: &[&'static str]) {
        let (at, owned) = self.managers.entry(by).or_default();
        *at = api.now;
        owned.extend(fields);
        self.generation += 1;
        self.publish(api);
    }

    fn reason(&self) -> &str {
        self.status.progressing.as_ref().map_or("", |condition| &condition.reason)
    }

    pub fn complete(&self) -> bool {
        let Counts { replicas, updated, available, .. } = self.status.counts;
        [replicas, updated, available] == [self.replicas; 3] && self.canary.is_promoted()
    }

    pub fn timed_out(&self) -> bool {
        self.reason() == TIMED_OUT
    }

    /// The first second at which the controller would call it late.
    pub fn deadline(&self) -> Option<Time> {
        let running = self.settings.has_deadline() && !self.paused && ![COMPLETE, TIMED_OUT].contains(&self.reason());
        Some(self.status.progressing.as_ref().filter(|_| running)?.updated + self.settings.deadline() + seconds(1))
    }

    pub fn created_set(&mut self, name: &str, now: Time) {
        let message = format!("Created new replica set \"{name}\"");
        set(&mut self.status.progressing, Some(true), "NewReplicaSetCreated", message, now);
    }

    /// `syncRolloutStatus` and `checkPausedConditions` in the controller. `new` is the new ReplicaSet, if there is one.
    pub fn report(&mut self, api: &mut Api, counts: Counts, new: Option<(&Identity, RevisionNumber)>) {
        let (before, now) = (self.status.clone(), api.now);
        self.status.counts = counts;
        self.status.observed = self.generation;
        self.status.revision = new.map_or(before.revision, |(_, revision)| revision);

        let enough = counts.available >= self.strategy.resolve(self.replicas).floor();
        if before.available.as_ref().is_none_or(|condition| condition.status != Some(enough)) {
            let (reason, verb) = if enough {
                ("MinimumReplicasAvailable", "has")
            } else {
                ("MinimumReplicasUnavailable", "does not have")
            };
            let message = format!("Deployment {verb} minimum availability.");
            set(&mut self.status.available, Some(enough), reason, message, now);
        }

        let was = before.counts;
        let progressed = counts.updated > was.updated
            || counts.replicas - counts.updated < was.replicas - was.updated
            || counts.ready > was.ready
            || counts.available > was.available;
        let subject = new.map_or(&self.id, |(set, _)| set);
        let says = |what| format!("{} \"{}\" {what}.", subject.kind, subject.name);
        let progress = match self.reason() {
            PAUSED | TIMED_OUT if self.paused => None,
            _ if self.paused => Some((None, PAUSED, "Deployment is paused".into())),
            COMPLETE if counts.replicas == counts.updated => None,
            _ if self.complete() => Some((Some(true), COMPLETE, says("has successfully progressed"))),
            PAUSED => Some((None, "DeploymentResumed", "Deployment is resumed".into())),
            _ if progressed => Some((Some(true), "ReplicaSetUpdated", says("is progressing"))),
            _ if self.deadline().is_some_and(|at| at <= now) => {
                Some((Some(false), TIMED_OUT, says("has timed out progressing")))
            }
            _ => None,
        };
        if let Some((status, reason, message)) = progress {
            set(&mut self.status.progressing, status, reason, message, now);
        }
        if self.status != before {
            self.publish(api);
        }
    }

    pub fn publish(&self, api: &mut Api) {
        let manifest = self.manifest(&api.namespace);
        let object = with_workload_type!(self.settings.kind, |wrap| wrap(decode(&manifest)));
        api.put(Feed::Workload, &self.id.uid, object);
    }

    pub fn manifest(&self, namespace: &str) -> Value {
        let (name, status) = (&self.id.name, &self.status);
        let tracking = self
            .settings
            .self_heal
            .map(|_| format!("{name}:{}/{}:{namespace}/{name}", self.settings.kind.group(), self.id.kind));
        let annotations = [
            (REVISION, Some(status.revision.to_string())),
            (CHANGE_CAUSE, self.app.cause.clone()),
            ("argocd.argoproj.io/tracking-id", tracking),
        ];
        let managers = self.managers.iter().map(|(manager, (at, fields))| {
            let fields = Value::from_iter(fields.iter().map(|field| (format!("f:{field}"), json!({}))));
            json!({"manager": manager, "operation": "Update", "time": stamp(*at), "fieldsV1": {"f:spec": fields}})
        });
        let conditions = [("Available", &status.available), ("Progressing", &status.progressing)];
        let conditions = conditions.into_iter().filter_map(|(kind, condition)| {
            let Condition { status, reason, message, since, updated } = condition.as_ref()?;
            Some(json!({
                "type": kind, "status": status.map_or("Unknown", |holds| if holds { "True" } else { "False" }),
                "reason": reason, "message": message,
                "lastTransitionTime": stamp(*since), "lastUpdateTime": stamp(*updated),
            }))
        });
        let manifest = json!({
            "apiVersion": self.settings.kind.api_version(),
            "kind": self.id.kind,
            "metadata": {
                "name": name, "namespace": namespace, "uid": self.id.uid, "labels": {"app": name},
                "generation": self.generation, "creationTimestamp": stamp(self.id.created),
                "annotations": Value::from_iter(annotations.into_iter().filter_map(|(key, value)| Some((key, value?)))),
                "managedFields": Value::from_iter(managers),
            },
            "spec": {
                "replicas": self.replicas, "paused": self.paused, "strategy": strategies::json(self.strategy),
                "minReadySeconds": self.settings.min_ready.0.num_seconds(),
                "progressDeadlineSeconds": self.settings.deadline().num_seconds(),
                "revisionHistoryLimit": HISTORY_LIMIT,
                "selector": {"matchLabels": {"app": name}}, "template": self.app.template.json(),
            },
            "status": {
                "observedGeneration": status.observed, "replicas": status.counts.replicas,
                "updatedReplicas": status.counts.updated, "readyReplicas": status.counts.ready,
                "availableReplicas": status.counts.available, "conditions": Value::from_iter(conditions),
            },
        });
        self.settings.simulated().reshape(self, manifest)
    }
}
