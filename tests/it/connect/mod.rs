//! Each way of connecting, tried by rolltop and by kubectl on the same kubeconfig.

mod dashboard;
mod errors;
mod files;
mod logins;
mod proxies;
mod replies;
mod tls;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Namespace, Output, READ_CORE, Rolltop, deployment};

/// A namespace whose deploy/api can be read with `token`, and by the user `jo`.
struct Site {
    ns: Namespace,
    /// Both programs print it, which shows that they reached the same cluster and namespace.
    uid: String,
    token: String,
    server: String,
}

/// The same arguments and environment for both programs.
#[derive(Clone)]
struct Attempt<'a> {
    site: &'a Site,
    rolltop: Rolltop,
    kubectl: Rolltop,
}

const ROLLTOP: [&str; 6] = [env!("CARGO_BIN_EXE_rolltop"), "status", "api", "--watch=false", "-o", "json"];
const KUBECTL: [&str; 5] = ["kubectl", "get", "deploy/api", "-o", "json"];

impl Site {
    fn new(prefix: &str) -> Self {
        let ns = Namespace::new(&format!("connect-{prefix}"));
        ns.apply(deployment("api", 0));
        let reader = fs::read_to_string(ns.account("reader", READ_CORE)).unwrap();
        let reader: Value = serde_json::from_str(&reader).unwrap();
        ns.kubectl(&["create", "rolebinding", "jo", "--role=reader", "--user=jo", "--group=on-call"]);
        ns.settle();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        Self {
            uid: text(&ns.get("deploy/api")["metadata"]["uid"]),
            token: text(&reader["users"][0]["user"]["token"]),
            server: text(&reader["clusters"][0]["cluster"]["server"]),
            ns,
        }
    }

    /// A kubeconfig for the lab, with these fields laid over its cluster's and this user.
    fn config(&self, cluster: Value, user: Value) -> Value {
        let mut fields = json!({"server": self.server, "certificate-authority": self.ns.cluster.authority()});
        fields.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": fields}],
            "users": [{"name": "me", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me", "namespace": self.ns.name}}],
        })
    }

    fn reader(&self) -> Value {
        json!({"token": self.token})
    }

    fn write(&self, contents: impl ToString) -> PathBuf {
        self.ns.file(&format!("{:x}", fastrand::u64(..)), contents.to_string())
    }

    /// A shell script, beside the kubeconfigs.
    fn script(&self, name: &str, body: &str) -> PathBuf {
        // Copied by another process: one that this one forked meanwhile would hold the file open, and so unrunnable.
        let source = self.write(format!("#!/bin/sh\ncd \"$(dirname \"$0\")\"\n{body}\n"));
        fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
        Rolltop::program("cp").arg(&source).arg(source.with_file_name(name)).run().exits(0);
        source.with_file_name(name)
    }

    /// With no kubeconfig yet.
    fn attempt(&self) -> Attempt<'_> {
        self.attempt_under(&["env"])
    }

    /// In a mount namespace of its own, after a script has run there.
    fn attempt_after(&self, script: &str) -> Attempt<'_> {
        self.attempt_under(&["unshare", "--mount", "sh", "-ec", &format!("{script}; exec \"$@\""), "sh"])
    }

    fn attempt_under(&self, wrapper: &[&str]) -> Attempt<'_> {
        let start = || Rolltop::program(wrapper[0]).args(&wrapper[1..]);
        Attempt { site: self, rolltop: start().args(ROLLTOP), kubectl: start().args(KUBECTL) }
    }

    fn with(&self, cluster: Value, user: Value) -> Attempt<'_> {
        self.attempt().kubeconfig(self.write(self.config(cluster, user)))
    }

    fn with_cluster(&self, cluster: Value) -> Attempt<'_> {
        self.with(cluster, self.reader())
    }

    fn with_user(&self, user: Value) -> Attempt<'_> {
        self.with(json!({}), user)
    }

    /// Runs openssl beside the kubeconfigs, where `$CA` and `$CA_KEY` are the lab's authority, and gives that folder.
    fn openssl(&self, script: &str) -> PathBuf {
        let folder = self.write("").with_file_name("");
        let authority = self.ns.cluster.authority();
        let shell = Rolltop::program("sh").args(["-ec", script]).dir(&folder);
        shell.env("CA_KEY", authority.with_extension("key")).env("CA", authority).run().exits(0);
        folder
    }
}

impl Attempt<'_> {
    fn map(self, change: impl Fn(Rolltop) -> Rolltop) -> Self {
        Self { rolltop: change(self.rolltop), kubectl: change(self.kubectl), ..self }
    }

    fn args(self, args: &[&str]) -> Self {
        self.map(|program| program.args(args))
    }

    fn env(self, name: &str, value: &str) -> Self {
        self.map(|program| program.env(name, value))
    }

    fn kubeconfig(self, path: impl AsRef<Path>) -> Self {
        self.map(|program| program.kubeconfig(&path))
    }

    #[track_caller]
    fn both_connect(&self) -> Output {
        self.kubectl.run().exits(0).prints(&self.site.uid);
        self.rolltop_connects()
    }

    #[track_caller]
    fn rolltop_connects(&self) -> Output {
        self.rolltop.run().exits(0).prints(&self.site.uid)
    }

    #[track_caller]
    fn both_fail(&self, complaint: &str) -> Output {
        self.kubectl.run().exits(1);
        self.rolltop_fails(complaint)
    }

    #[track_caller]
    fn rolltop_fails(&self, complaint: &str) -> Output {
        let output = self.rolltop.run().exits(1).complains(complaint);
        assert!(!output.stderr.contains(&self.site.token), "{output}");
        output
    }
}

fn base64_of(path: impl AsRef<Path>) -> String {
    BASE64_STANDARD.encode(fs::read(path).unwrap())
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
