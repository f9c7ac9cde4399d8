//! A simulated Argo Rollouts controller, for a canary with no traffic router.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::Simulated;
use super::deployment::Deployments;
use crate::demo::api::{Api, Identity, decode, stamp};
use crate::demo::cluster::Cluster;
use crate::demo::deployment::Deployment;
use crate::demo::scenario::{CanaryStep, Settings};
use crate::rollout::kinds::argo_rollout::{HASH_LABEL, sizes, template};
use crate::rollout::kinds::replica_set::ReplicaSetState;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::change::Feed;
use crate::rollout::model::template::Template;
use crate::rollout::{Count, Time, Uid};
use crate::source::Object;

const METRIC: &str = "error-rate";
const INTERVAL: TimeDelta = TimeDelta::seconds(3);
const MEASUREMENTS: usize = 5;
const FAILURE_LIMIT: usize = 2;
/// In percent.
const HIGHEST_ERROR_RATE: Count = 5;
const FAILED: &str = "Metric \"error-rate\" assessed Failed due to failed (3) > failureLimit (2)";

/// What the controller keeps in a Rollout's status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Canary {
    current: String,
    stable: String,
    step: usize,
    paused_since: Option<Time>,
    /// When, and why.
    aborted: Option<(Time, Option<&'static str>)>,
    run: Option<Run>,
    /// When the present step next needs the controller.
    pub wakes: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
struct Run {
    uid: Uid,
    name: String,
    began: Time,
    /// In percent.
    values: Vec<Count>,
}

impl Canary {
    pub fn is_promoted(&self) -> bool {
        self.current == self.stable
    }

    pub fn is_held(&self) -> bool {
        self.paused_since.is_some() && self.wakes.is_none()
    }

    pub fn is_aborted(&self) -> bool {
        self.aborted.is_some()
    }

    fn go_to(&mut self, step: usize) {
        *self = Self { step, paused_since: None, run: None, wakes: None, ..self.clone() };
    }

    /// `is_full` skips every step. Otherwise it only ends a pause.
    pub fn promote(&mut self, is_full: bool) {
        if is_full {
            self.aborted = None;
            self.go_to(usize::MAX);
        } else if self.paused_since.is_some() {
            self.go_to(self.step + 1);
        }
    }

    pub fn abort(&mut self, now: Time, why: Option<&'static str>) {
        *self = Self { step: 0, paused_since: None, wakes: None, aborted: Some((now, why)), ..self.clone() };
    }
}

impl Run {
    fn failures(&self) -> usize {
        self.values.iter().filter(|value| **value >= HIGHEST_ERROR_RATE).count()
    }

    fn phase(&self) -> &'static str {
        match self.values.len() {
            _ if self.failures() > FAILURE_LIMIT => "Failed",
            MEASUREMENTS.. => "Successful",
            _ => "Running",
        }
    }

    fn publish(&self, api: &mut Api, owner: &Identity, canary: &Canary) {
        let measurements = self.values.iter().zip(1..).map(|(value, nth)| {
            json!({"phase": if *value < HIGHEST_ERROR_RATE { "Successful" } else { "Failed" },
                "value": format!("[{}]", *value as f64 / 100.0), "finishedAt": stamp(self.began + INTERVAL * nth)})
        });
        let condition = format!("result[0] < {}", HIGHEST_ERROR_RATE as f64 / 100.0);
        let manifest = json!({
            "metadata": {"uid": self.uid, "name": self.name, "creationTimestamp": stamp(self.began),
                "labels": {HASH_LABEL: canary.current, "step-index": canary.step.to_string()},
                "ownerReferences": owner.as_owner()},
            "spec": {"metrics": [{"name": METRIC, "successCondition": condition, "failureLimit": FAILURE_LIMIT}]},
            "status": {"phase": self.phase(), "message": if self.phase() == "Failed" { FAILED } else { "" },
                "metricResults": [{"name": METRIC, "phase": self.phase(), "failed": self.failures(),
                    "measurements": Vec::from_iter(measurements)}]},
        });
        api.put(Feed::Analyses(canary.current.as_str().into()), &self.uid, Object::Analysis(decode(&manifest)));
    }
}

pub struct Rollouts;

impl Simulated for Rollouts {
    fn unused_keys(&self) -> &'static [&'static str] {
        &["strategy", "progressDeadline"]
    }

    fn hash_label(&self) -> &'static str {
        HASH_LABEL
    }

    fn strategy(&self, settings: &Settings) -> Strategy {
        let (surge, unavailable) = Deployments.strategy(settings).amounts();
        Strategy::Canary { surge, unavailable }
    }

    fn sync(&self, cluster: &mut Cluster, new: Option<usize>) -> bool {
        let Some((at, set)) = new.and_then(|at| Some((at, cluster.sets.get(at)?))) else {
            let at = cluster.add_revision();
            cluster.resize(at, ReplicaSetState::default());
            return true;
        };
        let (before, hash) = (cluster.deployment.canary.clone(), set.hash.clone());
        let workload = &mut cluster.deployment;
        if before.current != hash {
            let stable = if before.stable.is_empty() { hash.clone() } else { before.stable.clone() };
            workload.canary = Canary { current: hash, stable, ..Canary::default() };
        }
        let steps = workload.settings.steps.len();
        workload.canary.step = if workload.canary.is_promoted() { steps } else { workload.canary.step.min(steps) };
        let has_resized = !workload.paused && resize(cluster);
        if !has_resized && !cluster.deployment.paused {
            take_step(cluster, at);
        }
        cluster.prune(new);
        cluster.deployment.publish(&mut cluster.api);
        has_resized || cluster.deployment.canary != before
    }

    fn reshape(&self, workload: &Deployment, mut manifest: Value) -> Value {
        let (canary, spec) = (&workload.canary, &mut manifest["spec"]);
        let mut strategy = spec["strategy"]["rollingUpdate"].take();
        strategy["steps"] = Value::from_iter(workload.settings.steps.iter().map(|step| match step {
            CanaryStep::SetWeight(weight) => json!({"setWeight": weight.0}),
            CanaryStep::Pause(length) => json!({"pause": {"duration": length.0.num_seconds()}}),
            CanaryStep::WaitForPromotion => json!({"pause": {}}),
            CanaryStep::Analysis => json!({"analysis": {"templates": [{"templateName": METRIC}]}}),
        }));
        spec["strategy"] = json!({"canary": strategy});
        let status = &mut manifest["status"];
        let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
        conditions.retain(|condition| condition["reason"] == "NewReplicaSetAvailable" && canary.is_promoted());
        conditions.extend(canary.aborted.map(|(at, why)| {
            let message =
                format!("Rollout aborted the update{}", why.map(|why| format!(": {why}")).unwrap_or_default());
            json!({"type": "Progressing", "status": "False", "reason": "RolloutAborted", "message": message,
                "lastTransitionTime": stamp(at)})
        }));
        let pauses = canary.paused_since.map(|since| json!({"reason": "CanaryPauseStep", "startTime": stamp(since)}));
        let run = canary.run.as_ref().map(|run| json!({"name": run.name, "status": run.phase()}));
        let own = [
            ("conditions", conditions.into()),
            ("currentPodHash", json!(canary.current)),
            ("stableRS", json!(canary.stable)),
            ("currentStepIndex", json!(canary.step.min(workload.settings.steps.len()))),
            ("controllerPause", json!(pauses.is_some())),
            ("pauseConditions", Value::from_iter(pauses)),
            ("abort", json!(canary.is_aborted())),
            ("canary", json!({"currentStepAnalysisRunStatus": run})),
        ];
        own.into_iter().for_each(|(key, value)| status[key] = value);
        rename_annotations(manifest)
    }

    fn reshape_revision(&self, mut manifest: Value) -> Value {
        let written = Template::new(manifest["spec"]["template"].take());
        manifest["spec"]["template"] = template::with_defaults(&written).json();
        rename_annotations(manifest)
    }
}

fn rename_annotations(mut manifest: Value) -> Value {
    let annotations = manifest["metadata"]["annotations"].take();
    let all = annotations.as_object().into_iter().flatten();
    let renamed =
        all.map(|(key, value)| (key.replace("deployment.kubernetes.io", "rollout.argoproj.io"), value.clone()));
    manifest["metadata"]["annotations"] = Value::from_iter(renamed);
    manifest
}

/// The pods that the step asks for, of the revision with this hash.
fn wanted(workload: &Deployment, hash: &str) -> Count {
    let (canary, steps) = (&workload.canary, &workload.settings.steps);
    let mut so_far = steps.iter().take(canary.step + 1).rev();
    let weight = match canary.step {
        _ if canary.is_aborted() => 0,
        step if step >= steps.len() => 100,
        _ => so_far.find_map(|step| if let CanaryStep::SetWeight(it) = step { Some(it.0) } else { None }).unwrap_or(0),
    };
    let may_surge = workload.strategy.resolve(workload.replicas).max_surge > 0;
    match sizes::by_pod_count(workload.replicas, weight, 100, may_surge) {
        (new, _) if hash == canary.current => new,
        (_, stable) if hash == canary.stable => stable,
        _ => 0,
    }
}

/// Moves one ReplicaSet towards its size, within the budgets. Tells whether it did.
fn resize(cluster: &mut Cluster) -> bool {
    let (workload, sets) = (&cluster.deployment, &cluster.sets);
    let limits = workload.strategy.resolve(workload.replicas);
    let room = (limits.ceiling() - sets.iter().map(|set| set.sizing.size).sum::<Count>()).max(0);
    let spare = (sets.iter().map(|set| set.sizing.available).sum::<Count>() - limits.floor()).max(0);
    let resized = sets.iter().enumerate().find_map(|(at, set)| {
        let ReplicaSetState { size, available, .. } = set.sizing;
        let to = wanted(workload, &set.hash).clamp((available - spare).min(size), size + room);
        (to != size).then_some((at, ReplicaSetState { size: to, sized_for: Some(workload.replicas), ..set.sizing }))
    });
    resized.map(|(at, sizing)| cluster.resize(at, sizing)).is_some()
}

fn take_step(cluster: &mut Cluster, new: usize) {
    let Cluster { api, deployment: workload, sets, .. } = cluster;
    let has_its_pods = sets.iter().all(|set| {
        let wanted = wanted(workload, &set.hash);
        set.sizing.size == wanted && (set.hash != workload.canary.current || set.sizing.available == wanted)
    });
    let canary = &mut workload.canary;
    let Some(new) = sets.get(new).filter(|_| !canary.is_promoted() && !canary.is_aborted()) else { return };
    let is_over = match workload.settings.steps.get(canary.step) {
        None => {
            if has_its_pods {
                canary.stable.clone_from(&canary.current);
            }
            false
        }
        Some(CanaryStep::SetWeight(_)) => has_its_pods,
        Some(CanaryStep::WaitForPromotion) => {
            canary.paused_since.get_or_insert(api.now);
            false
        }
        Some(CanaryStep::Pause(length)) => {
            canary.wakes = Some(*canary.paused_since.get_or_insert(api.now) + length.0);
            canary.wakes <= Some(api.now)
        }
        Some(CanaryStep::Analysis) => {
            let name = format!("{}-{}-{}", new.id.name, new.revision, canary.step);
            let start = || Run { uid: api.uid(), name, began: api.now, values: Vec::new() };
            let mut run = canary.run.take().unwrap_or_else(start);
            if canary.wakes.is_some_and(|at| at <= api.now) {
                // A fault takes some requests to show.
                let share = (run.values.len() as Count + 1).min(4);
                run.values.push((new.app.error_rate * share + 3) / 4);
            }
            canary.wakes = canary.wakes.filter(|at| *at > api.now).or(Some(api.now + INTERVAL));
            run.publish(api, &workload.id, canary);
            let phase = canary.run.insert(run).phase();
            if phase == "Failed" {
                canary.abort(api.now, Some(FAILED));
            }
            phase == "Successful"
        }
    };
    if is_over {
        canary.go_to(canary.step + 1);
    }
}
