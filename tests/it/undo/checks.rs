//! The blockers and warnings.

use serde_json::{Value, json};

use super::{HURRIED, create, dry_run, findings, observed, paste, release, released, tag, undo, writes};
use crate::helm;
use crate::support::{Answer, Gateway, Namespace, deployment, eventually, key, until};

fn summaries(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|finding| finding["summary"].as_str().unwrap()).collect()
}

/// Replaces the first container's environment and the volumes in a new revision.
fn refer(ns: &Namespace, pod: Value) {
    let mut spec = deployment("api", 0)["spec"]["template"]["spec"].clone();
    for (key, value) in pod.as_object().unwrap() {
        let of_container = ["env", "envFrom", "volumeMounts"].contains(&key.as_str());
        *if of_container { &mut spec["containers"][0][key] } else { &mut spec[key] } = value.clone();
    }
    let patch = json!([{"op": "replace", "path": "/spec/template/spec", "value": spec}]);
    ns.kubectl(&["patch", "deploy/api", "--type=json", "-p", &patch.to_string()]);
    observed(ns);
}

#[test]
#[ignore = "needs a cluster"]
fn pruned_config_blocks_with_no_write() {
    let ns = eventually("checks that finish in time", || {
        let ns = Namespace::staged("pruned-config");
        let output = undo(&ns, &[]).run();
        if output.stderr.contains(HURRIED) {
            return Err(output);
        }
        output.exits(3).complains("Blocker (missing-reference): ConfigMap settings-7f2 is gone. Recreate it");
        Ok(ns)
    });
    assert_eq!(dry_run(undo(&ns, &["--yes"])).exits(3).json()["applied"], false);
    let prompt = || until("a prompt for the name", || Prompt::open(&ns), |it| !it.0.text().contains(HURRIED)).0;
    let mut terminal = prompt();
    terminal.press(&format!("y{}", key::ENTER));
    terminal.exits(3);
    assert_eq!(writes(&ns), 0);

    let mut terminal = prompt();
    terminal.press(&format!("api{}", key::ENTER));
    terminal.exits(0);
    assert_eq!(writes(&ns), 1);
}

struct Prompt(crate::support::Terminal);

impl Prompt {
    fn open(ns: &Namespace) -> Self {
        let terminal = undo(ns, &[]).terminal(200, 50);
        terminal.wait_until("a question", |text| text.contains("type api:") || text.contains("[y/N]"));
        Self(terminal)
    }
}

impl std::fmt::Display for Prompt {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0.text())
    }
}

#[test]
#[ignore = "needs a cluster"]
fn every_kind_of_reference_is_checked_and_a_working_revision_is_named() {
    let ns = released("undo-references", &[]);
    ns.kubectl(&["create", "secret", "generic", "db", "--from-literal=user=hunter2"]);
    let secret_key = |key, optional| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": "db", "key": key, "optional": optional}}});
    refer(&ns, json!({"envFrom": [{"configMapRef": {"name": "also-gone"}}]}));
    refer(
        &ns,
        json!({
            "env": [secret_key("user", false), secret_key("password", false), secret_key("hint", true)],
            "envFrom": [{"configMapRef": {"name": "extras", "optional": true}}],
            "volumeMounts": [{"name": "all", "mountPath": "/all"}],
            "volumes": [
                {"name": "all", "projected": {"sources": [{"configMap": {"name": "files"}}]}},
                {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            ],
            "serviceAccountName": "robot",
        }),
    );
    refer(&ns, json!({"hostname": "plain"}));
    let output = dry_run(undo(&ns, &[])).exits(3);
    assert_eq!(
        summaries(&output.json()["blockers"]),
        [
            "ConfigMap files is gone.",
            "Secret db has no key password.",
            "PersistentVolumeClaim data is gone.",
            "ServiceAccount robot is gone. Recreate them, or go back to revision 1.",
        ]
    );
    assert!(!output.to_string().contains("hunter2"));

    let account = ns.account("deployer", &[("apps", "deployments,replicasets", "get,list,watch,patch")]);
    let blind = dry_run(undo(&ns, &[]).kubeconfig(account))
        .exits(0)
        .prints("Not checked (forbidden): ConfigMap files, Secret db");
    assert_eq!(findings(&blind), ["unchecked"]);
    assert_eq!(undo(&ns, &["--force", "-o", "json"]).run().exits(0).json()["applied"], true);
}

#[test]
#[ignore = "needs a cluster"]
fn a_pull_secret_that_is_gone_is_a_warning() {
    let ns = released("undo-pull-secret", &[]);
    refer(&ns, json!({"imagePullSecrets": [{"name": "registry"}]}));
    refer(&ns, json!({"hostname": "plain"}));
    assert_eq!(findings(&dry_run(undo(&ns, &[])).exits(0).prints("Pull Secret registry")), ["missing-pull-secret"]);
    ns.kubectl(&["create", "secret", "generic", "registry"]);
    assert_eq!(findings(&dry_run(undo(&ns, &[]))), [""; 0]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_check_that_hangs_keeps_no_one_from_an_undo() {
    let ns = released("undo-slow", &[]);
    refer(&ns, json!({"serviceAccountName": "robot"}));
    refer(&ns, json!({"hostname": "plain"}));
    let gateway = Gateway::start(&ns.cluster);
    let slow = |target: &str| target.contains("serviceaccounts") || target.contains("dryRun");
    gateway.rule(move |asked| if slow(&asked.target) { Answer::Hang } else { Answer::Pass });
    let output = undo(&ns, &[]).kubeconfig(gateway.kubeconfig(&ns)).run().exits(0).prints("rolled back");
    output.complains("Not checked (no answer): ServiceAccount robot, the server's dry run.");
}

#[test]
#[ignore = "needs a cluster"]
fn what_does_not_come_back_is_told() {
    let ns = released("undo-stays", &[]);
    ns.kubectl(&["create", "configmap", "settings", "--from-literal=MODE=blue"]);
    ns.patch_container(json!({"image": "lab.invalid/app:latest", "envFrom": [{"configMapRef": {"name": "settings"}}]}));
    observed(&ns);
    release(&ns, "v2");
    assert_eq!(findings(&dry_run(undo(&ns, &[]))), ["mutable-tag"]);
    // Times are whole seconds, so the edit is made until it is later than the revision.
    let edited = || {
        ns.patch("configmap/settings", json!({"data": {"MODE": fastrand::u32(..).to_string()}}));
        dry_run(undo(&ns, &[])).exits(0)
    };
    until("the edit to count", edited, |output| findings(output) == ["mutable-tag", "config-not-restored"])
        .prints("ConfigMap settings changed after revision 2");
}

#[test]
#[ignore = "needs a cluster"]
fn the_last_applied_manifest_matters_only_where_the_undo_departs_from_it() {
    let ns = Namespace::new("undo-applied");
    let mut manifest = deployment("api", 0);
    ns.apply(&manifest);
    observed(&ns);
    release(&ns, "v2");
    assert_eq!(findings(&dry_run(undo(&ns, &[]))), [""; 0]);
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "lab.invalid/app:v3".into();
    ns.apply(&manifest);
    observed(&ns);
    assert_eq!(findings(&dry_run(undo(&ns, &[]))), ["last-applied-stale"]);
}

#[test]
#[ignore = "needs a cluster"]
fn new_pods_must_pass_admission_and_fit() {
    let ns = released("undo-pods", &[]);
    ns.patch_container(json!({"resources": {"requests": {"cpu": "64"}}}));
    observed(&ns);
    refer(&ns, json!({"nodeSelector": {"disk": "gone"}}));
    refer(&ns, json!({"hostname": "plain"}));
    let check = |revision| dry_run(undo(&ns, &["--to-revision", revision])).exits(0);
    assert_eq!(findings(&check("2")), [""; 0], "with no replicas it needs no pods");
    ns.kubectl(&["scale", "deploy/api", "--replicas=1"]);
    ns.settle();
    assert_eq!(findings(&check("1")), [""; 0]);
    assert_eq!(findings(&check("2").prints("room for 0 of its 1 new pod (64 cpu each)")), ["will-not-fit"]);
    assert_eq!(findings(&check("3").prints("No node would take")), ["will-not-fit"]);

    ns.kubectl(&["create", "quota", "team", "--hard=pods=1"]);
    until("the quota to count", || check("1"), |output| output.stdout.contains("refused: exceeded quota: team"));
    ns.patch("deploy/api", json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}));
    assert_eq!(findings(&check("1")), [""; 0], "the old pod may now make way");
    ns.kubectl(&["label", "namespace", &ns.name, "pod-security.kubernetes.io/enforce=restricted"]);
    let refused = until("the policy to hold", || check("1"), |output| output.stdout.contains("violates PodSecurity"));
    assert_eq!((findings(&refused), writes(&ns)), (vec!["pods-refused".into()], 0));
}

#[test]
#[ignore = "needs a cluster"]
fn recreate_does_not_wait_for_the_targets_own_terminating_pods() {
    let ns = Namespace::staged("recreate-held");
    let output = dry_run(undo(&ns, &[])).exits(0);
    assert_eq!(output.json()["toRevision"], 1);
    assert!(findings(&output).contains(&"starts-beside-terminating".into()), "{output}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_helm_release_is_matched_to_its_revision() {
    for (major, consequence) in [(3, "overwrites it"), (4, "may fail on a conflict")] {
        let ns = Namespace::new("undo-helm");
        // Helm's second revision changes no template, so its numbers run ahead of the Deployment's.
        for tag in ["v1", "v1", "v2", "v3"] {
            helm::upgrade(&ns, major, &["--set", &format!("replicas=0,image.tag={tag}")]);
            observed(&ns);
        }
        let output = dry_run(undo(&ns, &[])).exits(0).prints(consequence).prints("Release api revision 3 is the same");
        assert_eq!(findings(&output), ["helm-managed"]);
        let command = &output.json()["warnings"][0]["command"];
        assert_eq!(*command, format!("helm rollback api 3 -n {} --kube-context lab", ns.name));
        paste(&ns, command);
        assert_eq!(tag(&ns), "v2");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_helm_label_alone_is_not_a_release() {
    let ns = Namespace::new("undo-label");
    let mut object = deployment("api", 0);
    object["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "api"});
    create(&ns, object);
    release(&ns, "v2");
    assert_eq!(findings(&dry_run(undo(&ns, &[]))), [""; 0]);
}
