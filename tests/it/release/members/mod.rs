//! The objects of a release that are not workloads: each trouble beside its healthy look-alike.

mod built_in;
mod cost;
mod cron_jobs;
mod custom;
mod routes;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::helm::{helm_in, write};
use crate::support::{Namespace, Output, Rolltop, await_seconds, codes, deployment, until};

/// The Helm release `shop`, of whatever objects a test gives it.
struct Shop {
    ns: Namespace,
    chart: PathBuf,
}

impl Shop {
    fn new() -> Self {
        Self::within(Namespace::new("members"))
    }

    fn within(ns: Namespace) -> Self {
        let file = ns.file("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        Self { chart: file.parent().unwrap().into(), ns }
    }

    #[track_caller]
    fn ship(&self, objects: &[&Value]) {
        write(&self.chart, "templates/all.yaml", manifest(objects));
        helm_in(&self.ns, 4, &["upgrade", "--install", "shop", self.chart.to_str().unwrap()]).exits(0);
    }

    fn status(&self, args: &[&str]) -> Rolltop {
        self.ns.rolltop(&["status", "helm/shop"]).args(args)
    }

    fn look(&self) -> Value {
        release_line(self.status(&["--watch=false", "-o", "json"]).run())
    }

    /// The release's line, once the gate has passed it.
    #[track_caller]
    fn passes(&self) -> Value {
        release_line(self.status(&["--timeout", "90s", "-o", "json"]).run().exits(0))
    }

    /// The release's line, once its first cause is this one and the gate fails on it.
    #[track_caller]
    fn fails(&self, state: &str, code: &str, text: &str) -> Value {
        let is_it = |line: &Value| {
            let cause = &line["causes"][0];
            line["state"] == state && cause["code"] == code && cause["summary"].as_str().unwrap().contains(text)
        };
        let line = until(text, || self.look(), is_it);
        self.status(&["--patience", "0s"]).run().exits(3).prints(code);
        line
    }

    #[track_caller]
    fn notes(&self, text: &str) {
        let line = until(text, || self.look(), |line| line["notes"].to_string().contains(text));
        assert!(line["state"] == "complete" && codes(&line["causes"]).is_empty(), "{line}");
    }
}

fn manifest(objects: &[&Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

#[track_caller]
fn release_line(output: Output) -> Value {
    let line = output.json_lines().into_iter().rfind(|line| line["kind"] == "Release");
    line.unwrap_or_else(|| panic!("no line for the release: {}{}", output.stdout, output.stderr))
}

#[track_caller]
fn state_of<'a>(line: &'a Value, kind: &str, name: &str) -> &'a str {
    let member = line["members"].as_array().unwrap().iter().find(|it| it["kind"] == kind && it["name"] == name);
    member.unwrap_or_else(|| panic!("no member {kind} {name} in {line}"))["state"].as_str().unwrap()
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !spec.is_null() {
        object["spec"] = spec;
    }
    object
}

fn api() -> Value {
    let mut api = deployment("api", 1);
    let pod = &mut api["spec"]["template"]["spec"];
    pod["terminationGracePeriodSeconds"] = 0.into();
    pod["containers"][0]["ports"] = json!([{"containerPort": 8080}]);
    api
}

fn service(name: &str) -> Value {
    let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}]);
    object("v1", "Service", name, json!({"selector": {"app": "api"}, "ports": ports}))
}

/// Defines a kind that takes any fields. No controller runs, so the test writes each status.
#[track_caller]
fn define(ns: &Namespace, group: &str, kind: &str, plural: &str) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let names = json!({"kind": kind, "plural": plural});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    let name = format!("{plural}.{group}");
    let mut definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, spec);
    definition["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, for tests"});
    ns.try_kubectl(&["apply", "--server-side", "-f", "-"], &definition.to_string()).exits(0);
    until("the kind to be served", || ns.try_kubectl(&["get", &name], "").code == Some(0), |is_served| *is_served);
}

#[track_caller]
fn set_status(ns: &Namespace, what: &str, status: Value) {
    let patch = json!({"status": status}).to_string();
    ns.kubectl(&["patch", what, "--subresource=status", "--type=merge", "-p", &patch]);
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    let now = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now})
}
