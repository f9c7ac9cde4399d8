//! Argo Rollouts. Its controller is not among the lab's programs, so the tests write its status and its ReplicaSets.
//! The ReplicaSets' pods, the API server's defaults and the Services' endpoints are real.

mod verdicts;
mod views;
mod writes;

use std::sync::Once;

use serde_json::{Value, json};

use crate::support::{Namespace, Output, until};

const API: &str = "argoproj.io/v1alpha1";
const HASH: &str = "rollouts-pod-template-hash";
/// The hash of each revision, from 1.
const HASHES: [&str; 3] = ["5d5d5d5d5d", "6f6f6f6f6f", "7c7c7c7c7c"];

/// The Rollout `api`, with one replica.
struct Rollout {
    ns: Namespace,
}

fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

fn template(tag: &str) -> Value {
    json!({"metadata": {"labels": {"app": "api"}},
        "spec": {"terminationGracePeriodSeconds": 1, "containers": [{"name": "app", "image": format!("lab.invalid/app:{tag}")}]}})
}

fn canary() -> Value {
    json!({"canary": {"steps": [{"setWeight": 50}, {"analysis": {}}, {"pause": {}}, {"pause": {"duration": "1h30m"}}]}})
}

fn paused(step: usize, reason: &str) -> Value {
    json!({"phase": "Paused", "message": reason, "currentStepIndex": step, "controllerPause": true,
        "pauseConditions": [{"reason": reason, "startTime": now()}]})
}

fn degraded(reason: &str, message: &str) -> Value {
    let kind = if reason == "InvalidSpec" { reason } else { "Progressing" };
    json!({"phase": "Degraded", "message": format!("{reason}: {message}"), "abort": reason == "RolloutAborted",
        "conditions": [{"type": kind, "status": "False", "reason": reason, "message": message, "lastTransitionTime": now()}]})
}

/// A definition stays, since other tests may be using it.
fn define(ns: &Namespace, kind: &str, subresources: Value) {
    let plural = format!("{}s", kind.to_lowercase());
    let name = format!("{plural}.argoproj.io");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name},
        "spec": {"group": "argoproj.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": subresources}]},
    });
    // It may be there already.
    ns.try_kubectl(&["create", "-f", "-"], &definition.to_string());
    until("the kind to be served", || ns.try_kubectl(&["get", &name], ""), |it| it.code == Some(0));
}

impl Rollout {
    fn create(prefix: &str, spec: Value) -> Self {
        static INSTALL: Once = Once::new();
        let ns = Namespace::new(prefix);
        INSTALL.call_once(|| {
            define(&ns, "Rollout", json!({"status": {}}));
            define(&ns, "AnalysisRun", json!({}));
        });
        ns.apply(json!({"apiVersion": API, "kind": "Rollout", "metadata": {"name": "api", "labels": {"app": "api"}}, "spec": spec}));
        Self { ns }
    }

    /// Revision 1 is promoted, and available.
    fn stable(prefix: &str, strategy: Value) -> Self {
        let spec =
            json!({"selector": {"matchLabels": {"app": "api"}}, "template": template("v1"), "strategy": strategy});
        let rollout = Self::create(prefix, spec);
        rollout.replica_set(1, template("v1"), 1);
        rollout.wait_for_pods(1);
        rollout.report(1, 1, json!({"phase": "Healthy"}));
        rollout
    }

    /// The same, and revision 2 has a pod of this image.
    fn releasing(prefix: &str, strategy: Value, tag: &str) -> Self {
        let rollout = Self::stable(prefix, strategy);
        rollout.set_template(template(tag));
        rollout.replica_set(2, template(tag), 1);
        rollout.report(2, 1, json!({}));
        rollout
    }

    fn get(&self) -> Value {
        self.ns.get("rollout/api")
    }

    fn patch(&self, patch: Value) {
        self.ns.kubectl(&["patch", "rollout/api", "--type=merge", "-p", &patch.to_string()]);
    }

    fn set_template(&self, template: Value) {
        self.patch(json!({"spec": {"template": template}}));
    }

    fn owner(&self) -> Value {
        json!([{"apiVersion": API, "kind": "Rollout", "name": "api", "uid": self.get()["metadata"]["uid"], "controller": true}])
    }

    /// With all that the controller may add to a template.
    fn replica_set(&self, revision: usize, mut template: Value, replicas: u32) {
        let (hash, added) = (HASHES[revision - 1], json!({"labels": {"role": "any"}}));
        let labels = json!({"app": "api", HASH: hash});
        template["metadata"]["labels"] = json!({"app": "api", HASH: hash, "role": "any"});
        let term = json!({"topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchExpressions": [{"key": HASH, "operator": "In", "values": [HASHES[0]]}]}});
        template["spec"]["affinity"] = json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}});
        let annotations = json!({"rollout.argoproj.io/revision": revision.to_string(),
            "rollout.argoproj.io/ephemeral-metadata": added.to_string()});
        self.ns.apply(json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {"name": format!("api-{hash}"), "labels": labels, "annotations": annotations, "ownerReferences": self.owner()},
            "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
        }));
    }

    fn scale(&self, revision: usize, replicas: u32) {
        self.ns.kubectl(&["scale", &format!("rs/api-{}", HASHES[revision - 1]), &format!("--replicas={replicas}")]);
    }

    fn wait_for_pods(&self, revision: usize) {
        let name = format!("rs/api-{}", HASHES[revision - 1]);
        self.ns.wait_for(&name, |set| set["status"]["availableReplicas"] == set["spec"]["replicas"]);
    }

    /// Replaces the status: these revisions are the current and the stable one, and `fields` tell the rest.
    fn report(&self, current: usize, stable: usize, fields: Value) {
        let mut status = json!({
            "observedGeneration": self.get()["metadata"]["generation"].to_string(), "phase": "Progressing",
            "currentPodHash": HASHES[current - 1], "stableRS": HASHES[stable - 1], "selector": "app=api",
            "replicas": if current == stable { 1 } else { 2 }, "updatedReplicas": 1, "availableReplicas": 1,
        });
        status.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let patch = json!([{"op": "add", "path": "/status", "value": status}]).to_string();
        self.ns.kubectl(&["patch", "rollout/api", "--subresource=status", "--type=json", "-p", &patch]);
    }

    /// Writes the analysis of step 2, and gives the part of a status that names it. Each value is `error`, or a number.
    fn analysis(&self, phase: &str, values: &[&str]) -> Value {
        let measurements = values.iter().map(|value| match value.parse::<f64>() {
            Ok(number) => {
                json!({"phase": if number < 0.05 { "Successful" } else { "Failed" }, "value": format!("[{value}]")})
            }
            Err(_) => json!({"phase": "Error", "message": "dial tcp: lookup prometheus: no such host"}),
        });
        let measurements = Vec::from_iter(measurements);
        let count = |phase: &str| measurements.iter().filter(|it| it["phase"] == phase).count();
        self.ns.apply(json!({
            "apiVersion": API, "kind": "AnalysisRun",
            "metadata": {"name": "api-2-1", "labels": {HASH: HASHES[1], "step-index": "1"}, "ownerReferences": self.owner()},
            "spec": {"args": [{"name": "token", "value": "s3cr3t-t0ken"}],
                "metrics": [{"name": "error-rate", "successCondition": "result[0] < 0.05", "failureLimit": 2}]},
            "status": {"phase": phase, "message": format!("Metric \"error-rate\" assessed {phase}"), "metricResults": [{
                "name": "error-rate", "phase": phase, "failed": count("Failed"), "consecutiveError": count("Error"),
                "measurements": measurements}]},
        }));
        json!({"currentStepIndex": 1, "canary": {"currentStepAnalysisRunStatus": {"name": "api-2-1", "status": phase}}})
    }

    fn run(&self, verb: &str, args: &[&str]) -> Output {
        self.ns.rolltop(&[verb, "ro/api"]).args(args).run()
    }

    #[track_caller]
    fn when(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        until(what, || self.run("status", &["--watch=false", "-o", "json"]).json(), test)
    }

    /// Waits for a state, and holds it against Argo CD's verdict on the same object.
    #[track_caller]
    fn is(&self, state: &str, argo_cd: &str) -> Value {
        let status = self.when(state, |status| status["state"] == state);
        if let Some(program) = std::env::var_os("ROLLTOP_TEST_ARGOCD") {
            let object = self.ns.file("rollout.json", self.get().to_string());
            let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}});
            let verdict = crate::support::Rolltop::program(program)
                .args(["admin", "settings", "resource-overrides", "health"])
                .arg(object)
                .arg("--argocd-cm-path")
                .arg(self.ns.file("argocd-cm.json", settings.to_string()));
            verdict.run().exits(0).prints(&format!("STATUS: {argo_cd}"));
        }
        status
    }
}

fn merged(mut first: Value, second: Value) -> Value {
    first.as_object_mut().unwrap().extend(second.as_object().unwrap().clone());
    first
}
