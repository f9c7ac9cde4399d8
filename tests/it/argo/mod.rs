//! `app/NAME`, against the real Argo CD.

mod gate;
mod recorded;
mod surroundings;
mod undo;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{App, Output, Rolltop, codes, deployment};

const API: &str = "deploy/api.yaml";

/// A ConfigMap with `MODE`, and a Deployment of one pod that reads it.
fn api(tag: &str, mode: &str) -> (&'static str, String) {
    let config =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"MODE": mode}});
    let mut api = deployment("api", 1);
    api["spec"]["template"]["spec"]["containers"][0] = json!({"name": "app", "image": format!("lab.invalid/app:{tag}"), "envFrom": [{"configMapRef": {"name": "settings"}}]});
    (API, format!("---\n{config}\n---\n{api}\n"))
}

fn unrenderable() -> (&'static str, String) {
    ("deploy/extra.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: extra\n c: [\n".into())
}

fn hook(phase: &str, script: &str) -> (&'static str, String) {
    let container = json!({"name": "migrate", "image": "lab.invalid/app:v1", "command": ["sh", "-c", script]});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"name": "migrate", "annotations": {"argocd.argoproj.io/hook": phase}},
        "spec": {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    });
    ("deploy/migrate.yaml", job.to_string())
}

/// An Application whose first commit, which is returned too, has rolled out.
#[track_caller]
fn serving(prefix: &str) -> (App, String) {
    let app = App::new(prefix);
    let first = app.commit(&[api("v1", "old")]);
    app.lab.apply(&app.manifest());
    gate(&app, &first).run().exits(0);
    (app, first)
}

fn gate(app: &App, commit: &str) -> Rolltop {
    app.rolltop(&["status", "--revision", commit, "--patience", "3s"])
}

/// Makes Argo CD give up at the first failure. By default it tries five times more, for minutes.
fn without_retries(app: &App) {
    app.merge(json!({"spec": {"syncPolicy": {"retry": {"limit": 0}}}}));
}

/// With `ROLLTOP_TEST_KEEP` set, the run is recorded in that folder.
fn kept(rolltop: Rolltop, name: &str) -> Rolltop {
    let Some(folder) = std::env::var_os("ROLLTOP_TEST_KEEP") else { return rolltop };
    rolltop
        .args(["--record-overwrite", "--record-logs", "--record"])
        .arg(Path::new(&folder).join(format!("{name}.jsonl.gz")))
}

/// The last line about the whole release, of `-o json`.
#[track_caller]
fn verdict(output: &Output) -> Value {
    output.json_lines().into_iter().rfind(|line| line["kind"] == "Release").unwrap_or_else(|| panic!("{output}"))
}

#[track_caller]
fn causes(output: &Output) -> Vec<String> {
    codes(&verdict(output)["causes"]).into_iter().map(String::from).collect()
}

/// The image's tag and the config that the cluster has.
#[track_caller]
fn live(app: &App) -> String {
    let image = app.ns.kubectl(&["get", "deploy/api", "-o", "jsonpath={.spec.template.spec.containers[0].image}"]);
    let mode = app.ns.kubectl(&["get", "configmap/settings", "-o", "jsonpath={.data.MODE}"]);
    format!("{} {mode}", image.rsplit(':').next().unwrap())
}
