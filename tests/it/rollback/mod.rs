//! A rollback changes what its preview shows and loses nothing, with real Helm 3 and 4.

mod choice;
mod connection;
mod histories;
mod losses;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::helm::{helm, write};
use crate::support::{Namespace, Output, Rolltop, codes, deployment};

/// The release `shop`, whose chart is whatever objects the test gives.
struct Release {
    ns: Namespace,
    major: u8,
    chart: TempDir,
}

/// Runs a test with each Helm, side by side.
fn with_each_helm(test: impl Fn(Release) + Sync) {
    std::thread::scope(|scope| {
        for major in [3, 4] {
            let test = &test;
            scope.spawn(move || test(Release::new(major)));
        }
    });
}

impl Release {
    fn new(major: u8) -> Self {
        let chart = TempDir::new().unwrap();
        write(chart.path(), "Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        Self { ns: Namespace::new(&format!("rollback-{major}")), major, chart }
    }

    fn helm(&self, args: &[&str]) -> Rolltop {
        helm(self.major).kubeconfig(self.ns.cluster.kubeconfig()).args(["-n", &self.ns.name]).args(args)
    }

    fn upgrading(&self, objects: &[Value]) -> Rolltop {
        let documents: Vec<_> = objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
        write(self.chart.path(), "templates/all.yaml", documents.join("\n---\n"));
        self.helm(&["upgrade", "--install", "--history-max", "0", "shop"]).arg(self.chart.path())
    }

    #[track_caller]
    fn upgrade(&self, objects: &[Value]) {
        self.upgrading(objects).run().exits(0);
    }

    /// Upgrades, and waits until the gate passes.
    #[track_caller]
    fn ship(&self, objects: &[Value]) {
        self.upgrade(objects);
        self.rolltop(&["status", "helm/shop"]).run().exits(0);
    }

    /// Kills Helm once it has applied an object that passes the test, and is waiting for pods.
    fn kill_an_upgrade(&self, objects: &[Value], what: &str, is_applied: impl Fn(&Value) -> bool) {
        let mut helm = self.upgrading(objects).arg("--wait").spawn();
        crate::support::eventually("Helm to apply", || {
            let seen = self.ns.try_kubectl(&["get", what, "-o", "json"], "");
            let is_over = (seen.code == Some(0) && is_applied(&seen.json())) || !helm.is_running();
            if is_over { Ok(()) } else { Err(seen) }
        });
        if helm.is_running() {
            helm.signal("KILL");
        }
        helm.finish();
    }

    /// The folder of this release's Helm.
    fn helm_folder(&self) -> PathBuf {
        let helm_3 = std::env::var_os("ROLLTOP_TEST_HELM3").filter(|_| self.major == 3);
        let on_path = || std::env::split_paths(&std::env::var_os("PATH").unwrap()).find(|it| it.join("helm").exists());
        helm_3.map(|helm| Path::new(&helm).parent().unwrap().to_owned()).or_else(on_path).unwrap()
    }

    fn rolltop(&self, args: &[&str]) -> Rolltop {
        self.ns.rolltop(args).env("PATH", self.helm_folder())
    }

    fn undo(&self, args: &[&str]) -> Rolltop {
        self.rolltop(&["undo", "helm/shop"]).args(args)
    }

    /// The line of a dry run.
    fn preview(&self, args: &[&str]) -> Value {
        self.undo(&["--dry-run", "-o", "json"]).args(args).run().json()
    }

    /// The gate with `--undo-on-failure`, which fails whether it undoes or not.
    #[track_caller]
    fn gate(&self) -> Output {
        self.rolltop(&["status", "helm/shop", "--patience", "0s", "--undo-on-failure"]).run().exits(3)
    }

    fn revisions(&self) -> Vec<Value> {
        self.helm(&["history", "shop", "--max", "200", "-o", "json"]).run().json().as_array().unwrap().clone()
    }

    fn image(&self, name: &str) -> String {
        let workload = self.ns.get(&format!("deploy/{name}"));
        workload["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().replace("lab.invalid/app:", "")
    }
}

#[track_caller]
fn blocked_by(line: &Value, code: &str) -> String {
    let blockers = line["blockers"].as_array().unwrap().iter().filter(|blocker| blocker["code"] == code);
    let summaries: Vec<_> = blockers.map(|blocker| blocker["summary"].as_str().unwrap()).collect();
    assert!(codes(&line["blockers"]).contains(&code), "no {code} in {line}");
    summaries.join(" ")
}

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    rest["apiVersion"] = api_version.into();
    rest["kind"] = kind.into();
    rest["metadata"]["name"] = name.into();
    rest
}

/// Only the tags `v1`, `v2` and `v3` can be pulled.
fn app(name: &str, tag: &str, replicas: u32) -> Value {
    let mut app = deployment(name, replicas);
    let pod = &mut app["spec"]["template"]["spec"];
    pod["terminationGracePeriodSeconds"] = 0.into();
    pod["containers"][0]["image"] = format!("lab.invalid/app:{tag}").into();
    pod["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1});
    app
}

fn config(name: &str, value: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"value": value}}))
}

fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}})
}

fn claim(name: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name, json!({"spec": claim_spec()}))
}

/// Its claims go when it is scaled down.
fn database(replicas: u32) -> Value {
    let mut database = app("db", "v1", replicas);
    database["kind"] = "StatefulSet".into();
    database["spec"]["podManagementPolicy"] = "Parallel".into();
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": "Delete"});
    database["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
    database
}

fn job(name: &str, command: &str) -> Value {
    let container = json!({"name": "job", "image": "lab.invalid/app:v1", "command": [command]});
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    object("batch/v1", "Job", name, json!({"spec": {"backoffLimit": 0, "template": template}}))
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

fn hook(event: &str, object: Value) -> Value {
    annotated(object, "helm.sh/hook", event)
}

fn kept(object: Value) -> Value {
    annotated(object, "helm.sh/resource-policy", "keep")
}

/// The server refuses it, which fails an upgrade with no wait for any pod.
fn invalid(name: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"not a key": ""}}))
}
