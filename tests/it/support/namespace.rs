//! A namespace for one test.

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::binary::script;
use super::{Cluster, Output, Rolltop, Running, eventually, until};

/// One rule of a Role: API group, resources and verbs, the last two separated by commas.
pub type Rule<'a> = (&'a str, &'a str, &'a str);

/// The least that rolltop needs.
pub const READ_CORE: &[Rule] = &[("apps", "deployments,replicasets", "get,list,watch"), ("", "pods", "get,list,watch")];

/// A Deployment of the lab's `app:v1`, whose pods have the label `app: NAME` and one container, `app`.
pub fn deployment(name: &str, replicas: u32) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "app", "image": "lab.invalid/app:v1"}]},
            },
        },
    })
}

/// Removed when dropped, unless `ROLLTOP_TEST_KEEP` is set. Methods that name no Deployment are about `api`.
pub struct Namespace {
    pub name: String,
    pub cluster: Cluster,
    files: TempDir,
}

impl Namespace {
    /// A new namespace on the shared cluster, whose name starts with `prefix`.
    #[track_caller]
    pub fn new(prefix: &str) -> Self {
        Cluster::shared().namespace(prefix)
    }

    /// A new namespace on the shared cluster, with one of the cases in `tests/lab/cases` staged in it.
    #[track_caller]
    pub fn staged(case: &str) -> Self {
        let namespace = Self::new(case);
        namespace.stage(case);
        namespace
    }

    #[track_caller]
    pub fn create(cluster: Cluster, name: String) -> Self {
        // Bringing the ServiceAccount saves the first pods from being refused until the controller has made it.
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}},
        ]});
        cluster.try_kubectl(&["apply", "--server-side", "--validate=false", "-f", "-"], &objects.to_string()).exits(0);
        Self { name, cluster, files: TempDir::new().unwrap() }
    }

    /// Stages a case as deploy/api, and returns once the cluster shows it.
    #[track_caller]
    pub fn stage(&self, case: &str) {
        script(self.cluster.script("stage").args(["--into", &self.name, case]));
    }

    /// Runs kubectl in this namespace, which must succeed, and returns its stdout.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args, "").exits(0).stdout
    }

    #[track_caller]
    pub fn try_kubectl(&self, args: &[&str], stdin: &str) -> Output {
        self.cluster.try_kubectl(&[&["-n", &self.name], args].concat(), stdin)
    }

    /// Applies YAML text or a JSON value.
    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        self.try_kubectl(&["apply", "-f", "-"], &manifest.to_string()).exits(0);
    }

    /// An object such as `deploy/api`, or a list such as `pods`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.try_kubectl(&["get", what, "-o", "json"], "").exits(0).json()
    }

    /// Sends a strategic merge patch, as YAML text or a JSON value.
    #[track_caller]
    pub fn patch(&self, what: &str, patch: impl ToString) {
        self.kubectl(&["patch", what, "-p", &patch.to_string()]);
    }

    /// Creates deploy/api and waits for it to roll out.
    #[track_caller]
    pub fn deploy(&self, replicas: u32) {
        self.apply(deployment("api", replicas));
        self.settle();
    }

    /// Starts a release of `lab.invalid/app:TAG`. Only `v1`, `v2` and `v3` can be pulled.
    #[track_caller]
    pub fn release(&self, tag: &str) {
        self.kubectl(&["set", "image", "deploy/api", &format!("app=lab.invalid/app:{tag}")]);
    }

    /// Starts a release that merges these fields into the container.
    #[track_caller]
    pub fn patch_container(&self, mut fields: Value) {
        fields["name"] = "app".into();
        self.patch_pod(json!({"containers": [fields]}));
    }

    /// Starts a release that merges these fields into the pod's spec.
    #[track_caller]
    pub fn patch_pod(&self, fields: Value) {
        self.patch("deploy/api", json!({"spec": {"template": {"spec": fields}}}));
    }

    /// Waits until kubectl calls the rollout done.
    #[track_caller]
    pub fn settle(&self) {
        self.settle_named("api");
    }

    #[track_caller]
    pub fn settle_named(&self, deployment: &str) {
        // kubectl gives up on a deadline failure, even one that an undo is about to clear.
        eventually("the rollout to finish", || {
            let output = self.try_kubectl(&["rollout", "status", "deploy", deployment, "--timeout=30s"], "");
            if output.code == Some(0) { Ok(()) } else { Err(self.kubectl(&["get", "deploy,rs,pods,events"])) }
        });
    }

    /// Waits until an object or a list passes `test`.
    #[track_caller]
    pub fn wait_for(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        until(what, || self.get(what), test)
    }

    /// The binary, as the administrator, with `-n` for this namespace.
    pub fn rolltop(&self, args: &[&str]) -> Rolltop {
        self.cluster.rolltop(args).args(["-n", &self.name])
    }

    /// The report of `status --watch=false -o json`.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.rolltop(&["status", "api", "--watch=false", "-o", "json"]).run().json()
    }

    /// Asks for the report until it passes `test`.
    #[track_caller]
    pub fn status_when(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        until(what, || self.status(), test)
    }

    /// Starts `status api -o json` with more arguments.
    pub fn follow(&self, args: &[&str]) -> Running {
        self.rolltop(&["status", "api", "-o", "json"]).args(args).spawn()
    }

    /// Makes a ServiceAccount with these rules in this namespace, and returns a kubeconfig for it.
    #[track_caller]
    pub fn account(&self, name: &str, rules: &[Rule]) -> PathBuf {
        let list = |words: &str| words.split(',').map(String::from).collect::<Vec<_>>();
        let rule = |(group, resources, verbs): &Rule| json!({"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)});
        let rbac = "rbac.authorization.k8s.io/v1";
        self.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
            {"apiVersion": rbac, "kind": "Role", "metadata": {"name": name}, "rules": Vec::from_iter(rules.iter().map(rule))},
            {"apiVersion": rbac, "kind": "RoleBinding", "metadata": {"name": name},
             "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
             "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.name}]},
        ]}));
        if let Some(last) = rules.last() {
            self.until_allowed(name, &rule(last));
        }
        let token = self.kubectl(&["create", "token", name]);
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {
                "server": self.cluster.server(), "certificate-authority": self.cluster.authority(),
            }}],
            "users": [{"name": name, "user": {"token": token.trim()}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name, "namespace": self.name}}],
        });
        self.file(&format!("{name}.kubeconfig"), config.to_string())
    }

    /// Waits until the authorizer, which learns of Roles by a watch of its own, lets an account use a rule.
    #[track_caller]
    pub fn until_allowed(&self, account: &str, rule: &Value) {
        let first = |list: &str| rule[list][0].as_str().unwrap_or_default();
        let (resource, subresource) = first("resources").split_once('/').unwrap_or((first("resources"), ""));
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": {
            "user": self.user(account),
            "resourceAttributes": {"namespace": self.name, "verb": first("verbs"), "group": first("apiGroups"),
                "resource": resource, "subresource": subresource, "name": first("resourceNames")},
        }});
        let ask = ["create", "--raw", "/apis/authorization.k8s.io/v1/subjectaccessreviews", "-f", "-"];
        let answer = || self.try_kubectl(&ask, &review.to_string()).stdout;
        until("the rule to take effect", answer, |answer| answer.contains(r#""allowed":true"#));
    }

    /// The name under which the audit log knows an account.
    pub fn user(&self, account: &str) -> String {
        format!("system:serviceaccount:{}:{account}", self.name)
    }

    /// Writes a file that lasts as long as the namespace.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.files.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }
}

impl Drop for Namespace {
    /// Does not sit out grace periods or finalizers: pods left behind would use up the node.
    fn drop(&mut self) {
        if std::env::var_os("ROLLTOP_TEST_KEEP").is_some() {
            return;
        }
        self.try_kubectl(&["delete", "namespace", &self.name, "--wait=false", "--request-timeout=20s"], "");
        let pods = format!("/api/v1/namespaces/{}/pods?gracePeriodSeconds=0", self.name);
        let deleted = self.try_kubectl(&["delete", "--raw", &pods, "--request-timeout=20s"], "").stdout;
        let deleted: Value = serde_json::from_str(&deleted).unwrap_or_default();
        for pod in deleted["items"].as_array().into_iter().flatten().map(|pod| &pod["metadata"]) {
            if let (Some(name), true) = (pod["name"].as_str(), pod["finalizers"].is_array()) {
                self.try_kubectl(&["patch", "pod", name, "-p", r#"{"metadata":{"finalizers":null}}"#], "");
            }
        }
    }
}
