//! A cluster with the real Argo CD, and an Application in it with a Git repository of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::binary::script;
use super::{Cluster, Namespace, PrivateCluster, Rolltop, Setup, until};

/// Argo CD's definitions and controllers would disturb other tests, so it has a cluster to itself. The tests that run
/// at the same time share it, and the last one removes it.
pub struct ArgoLab {
    pub cluster: Cluster,
    port: String,
    _own: Option<PrivateCluster>,
}

impl ArgoLab {
    /// With `ROLLTOP_TEST_ARGOCD_KUBECONFIG`, a lab that was started by hand.
    pub fn get() -> Arc<Self> {
        static RUNNING: Mutex<Weak<ArgoLab>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        running.upgrade().unwrap_or_else(|| {
            let given = std::env::var_os("ROLLTOP_TEST_ARGOCD_KUBECONFIG").map(PathBuf::from);
            let own = given.is_none().then(|| PrivateCluster::start(Setup { kubelet: true, ..Setup::default() }));
            let cluster =
                given.map_or_else(|| Cluster::clone(own.as_ref().unwrap()), |kubeconfig| Cluster { kubeconfig });
            let port = cluster.server().rsplit(':').next().unwrap().into();
            if let Some(own) = &own {
                script(own.script("argocd").arg("up"));
            }
            let lab = Arc::new(Self { cluster, port, _own: own });
            *running = Arc::downgrade(&lab);
            lab
        })
    }

    /// Lets Argo CD deploy to a namespace of another lab.
    pub fn add(&self, ns: &Namespace) {
        let mut command = self.cluster.script("argocd");
        script(
            command.env("LAB_PORT", &self.port).arg("add").arg(ns.cluster.kubeconfig().parent().unwrap()).arg(&ns.name),
        );
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) {
        self.cluster.try_kubectl(&["-n", "argocd", "apply", "-f", "-"], &object.to_string()).exits(0);
    }

    #[track_caller]
    pub fn object(&self, what: &str) -> Value {
        self.cluster.try_kubectl(&["-n", "argocd", "get", what, "-o", "json"], "").exits(0).json()
    }

    #[track_caller]
    pub fn merge(&self, what: &str, patch: Value) {
        self.cluster.kubectl(&["-n", "argocd", "patch", what, "--type=merge", "-p", &patch.to_string()]);
    }

    pub fn delete(&self, what: &str) {
        self.cluster.try_kubectl(&["-n", "argocd", "delete", what, "--wait=false"], "");
    }
}

/// An Application that is named after its namespace. It is deleted when dropped.
pub struct App {
    pub ns: Namespace,
    pub name: String,
    repo: TempDir,
    pub lab: Arc<ArgoLab>,
}

impl App {
    /// It has an empty repository, and is not created yet.
    pub fn new(prefix: &str) -> Self {
        let lab = ArgoLab::get();
        Self::deploying_to(lab.cluster.namespace(prefix), lab)
    }

    pub fn deploying_to(ns: Namespace, lab: Arc<ArgoLab>) -> Self {
        let app = Self { name: ns.name.clone(), ns, repo: TempDir::new().unwrap(), lab };
        app.git(&["init", "-q"]);
        app
    }

    pub fn checkout(&self) -> &Path {
        self.repo.path()
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.checkout());
        script(git.args(["-c", "user.name=test", "-c", "user.email=test@lab.invalid"]).args(args)).trim().into()
    }

    /// Writes these files and commits. Argo CD learns of it at its next poll, or by [`Self::refresh`].
    #[track_caller]
    pub fn commit(&self, files: &[(&str, String)]) -> String {
        for (name, text) in files {
            let path = self.checkout().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "A change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn source(&self, path: &str) -> Value {
        json!({"repoURL": format!("file://{}", self.checkout().display()), "path": path, "targetRevision": "HEAD"})
    }

    /// It syncs the folder `deploy` by itself, prunes and heals.
    pub fn manifest(&self) -> Value {
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": self.name}, "spec": {
            "project": "default",
            "source": self.source("deploy"),
            "destination": {"server": "https://kubernetes.default.svc", "namespace": self.name},
            "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
        }})
    }

    pub fn id(&self) -> String {
        format!("applications.argoproj.io/{}", self.name)
    }

    pub fn reference(&self) -> String {
        format!("app/{}", self.name)
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        self.lab.object(&self.id())
    }

    #[track_caller]
    pub fn merge(&self, patch: Value) {
        self.lab.merge(&self.id(), patch);
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        until(what, || self.get(), test)
    }

    /// Makes Argo CD look at Git, as a webhook or a poll would, and waits until it has.
    #[track_caller]
    pub fn refresh(&self) {
        let name = "argocd.argoproj.io/refresh";
        self.merge(json!({"metadata": {"annotations": {name: "normal"}}}));
        self.wait_for("Argo CD to look at Git", |app| app["metadata"]["annotations"][name].is_null());
    }

    /// `rolltop WORDS app/NAME`, in the checkout and with no `-n`.
    pub fn rolltop(&self, words: &[&str]) -> Rolltop {
        let (command, flags) = words.split_at(usize::from(words.first().is_some_and(|word| !word.starts_with('-'))));
        self.lab.cluster.rolltop(command).arg(self.reference()).args(flags).dir(self.checkout())
    }

    /// How often rolltop has written to it.
    pub fn writes(&self) -> usize {
        let requests = self.lab.cluster.requests(&self.name);
        requests.iter().filter(|request| request.agent.starts_with("rolltop") && request.is_write()).count()
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.lab.delete(&self.id());
    }
}
