//! The blockers and warnings.

use std::time::Duration;

use serde_json::{Value, json};

use super::{create, dry_run, findings, observed, paste, release, released, tag, undo, with_pruned_config, writes};
use crate::helm;
use crate::support::{Answer, Gateway, Namespace, deployment, key, until};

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
    let ns = Namespace::staged("pruned-config");
    undo(&ns, &[]).run().exits(3).complains("Blocker (missing-reference): ConfigMap settings-7f2 is gone. Recreate it");
    assert_eq!(dry_run(undo(&ns, &["--yes"])).exits(3).json()["applied"], false);
    let prompt = || {
        let terminal = undo(&ns, &[]).terminal(200, 50);
        terminal.wait_for("type api:");
        terminal
    };
    let mut terminal = prompt();
    terminal.press(&format!("y{}", key::ENTER));
    terminal.exits(3);
    assert_eq!(writes(&ns), 0);

    let mut terminal = prompt();
    terminal.press(&format!("api{}", key::ENTER));
    terminal.exits(0);
    assert_eq!(writes(&ns), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_blocker_holds_on_a_slow_link() {
    const ROUND_TRIP: Duration = Duration::from_millis(700);
    let ns = with_pruned_config("undo-slow-link");
    let gateway = Gateway::start(&ns.cluster);
    // The ConfigMap's answer takes as long as it does on a new connection, with one packet lost.
    gateway.rule(|asked| {
        let trips = if asked.target.contains("configmaps/pruned") { 4 } else { 1 };
        Answer::PassAfter(Box::new(move || std::thread::sleep(ROUND_TRIP * trips)))
    });
    let output = undo(&ns, &["--yes"]).kubeconfig(gateway.kubeconfig(&ns)).run().exits(3);
    output.complains("Still checking: config and volumes").complains("ConfigMap pruned is gone");
    assert_eq!(writes(&ns), 0);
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
fn a_check_that_hangs_ends_at_the_request_timeout_and_force_does_not_wait_for_it() {
    let ns = released("undo-slow", &[]);
    refer(&ns, json!({"serviceAccountName": "robot"}));
    refer(&ns, json!({"hostname": "plain"}));
    let gateway = Gateway::start(&ns.cluster);
    let slow = |target: &str| target.contains("serviceaccounts") || target.contains("dryRun");
    gateway.rule(move |asked| if slow(&asked.target) { Answer::Hang } else { Answer::Pass });
    let run = |args| undo(&ns, args).kubeconfig(gateway.kubeconfig(&ns)).run();
    let unanswered = "Blocker (unchecked): Not checked (no answer): ServiceAccount robot, the server's dry run.";
    run(&["--request-timeout=5s", "--yes"]).exits(3).complains(unanswered);
    let forced = run(&["--request-timeout=0", "--force"]).exits(0).prints("rolled back");
    forced.complains("Not checked (no answer): config and volumes, the server's");
    assert_eq!(writes(&ns), 1);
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
        .prints("An undo does not restore ConfigMap settings, edited since revision 2 began.");
}

#[test]
#[ignore = "needs a cluster"]
fn an_edit_before_a_reused_replica_sets_latest_turn_is_no_warning() {
    let ns = released("undo-reused", &[]);
    ns.kubectl(&["create", "configmap", "settings", "--from-literal=MODE=blue"]);
    ns.patch_container(json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}));
    observed(&ns);
    release(&ns, "v2");
    ns.kubectl(&["scale", "deploy/api", "--replicas=1"]);
    ns.settle();
    // Times are whole seconds, so the edit is made until it is later than both revisions.
    let edited = || {
        ns.patch("configmap/settings", json!({"data": {"MODE": fastrand::u32(..).to_string()}}));
        ns.kubectl(&["get", "configmap/settings", "-o", "jsonpath={.metadata.managedFields[-1].time}"])
    };
    let created = ns.kubectl(&["get", "rs", "-o", "jsonpath={.items[*].metadata.creationTimestamp}"]);
    until("a later second", edited, |time| created.split(' ').all(|created| created < time.as_str()));
    assert_eq!(findings(&dry_run(undo(&ns, &[]))), ["config-not-restored"]);

    for tag in ["v1", "v3"] {
        release(&ns, tag);
        ns.settle();
    }
    let reused = dry_run(undo(&ns, &[]));
    assert_eq!(reused.json()["toRevision"], 4);
    assert_eq!(findings(&reused), [""; 0]);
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
    assert_eq!(findings(&check("2").prints("room for 0 of the 1 new pod (64 cpu each)")), ["will-not-fit"]);
    assert_eq!(findings(&check("3").prints("No node accepts the new pods")), ["will-not-fit"]);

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
    for major in [3, 4] {
        let ns = Namespace::new("undo-helm");
        // Helm's second revision changes no template, so its numbers run ahead of the Deployment's.
        for tag in ["v1", "v1", "v2", "v3"] {
            helm::upgrade(&ns, major, &["--set", &format!("replicas=0,image.tag={tag}")]);
            observed(&ns);
        }
        let same = "Revision 3 of the Helm release api has this pod template. To roll the whole release back:";
        let output = dry_run(undo(&ns, &[])).exits(0).prints(same);
        assert_eq!(findings(&output), ["helm-managed"]);
        let command = &output.json()["warnings"][0]["command"];
        assert_eq!(*command, format!("rolltop undo helm/api --to-revision 3 -n {} --context lab", ns.name));
        paste(&ns, command);
        assert_eq!(tag(&ns), "v2");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn what_else_a_helm_rollback_changes_is_told() {
    let ns = Namespace::new("undo-helm-others");
    let chart = tempfile::TempDir::new().unwrap();
    let upgrade = |selector: &str, mode: &str| {
        let service = |name| {
            let spec = json!({"selector": {"app": selector}, "ports": [{"port": 80}]});
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
        };
        let mut api = deployment("api", 0);
        api["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "MODE", "value": mode}]);
        helm::write(chart.path(), "Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        for (file, object) in [("api", api), ("web", service("web")), ("admin", service("admin"))] {
            helm::write(chart.path(), &format!("templates/{file}.yaml"), format!("{object:#}"));
        }
        helm::helm_in(&ns, 4, &["upgrade", "--install", "shop", chart.path().to_str().unwrap()]).exits(0);
        observed(&ns);
    };
    upgrade("broken", "a");
    upgrade("api", "b");
    let advice = dry_run(undo(&ns, &[])).json()["warnings"][0]["command"].as_str().unwrap().to_owned();
    let rollback = dry_run(ns.cluster.rolltop(&[]).args(advice.split(' ').skip(1))).exits(3);
    rollback.prints("changes Service admin (selector.app: api → broken)").prints("changes Service web (selector.app");
}

#[test]
#[ignore = "needs a cluster"]
fn after_the_advice_for_helm_4_the_next_upgrade_succeeds() {
    let ns = Namespace::new("undo-helm-conflict");
    for tag in ["v1", "v2"] {
        helm::upgrade(&ns, 4, &["--set", &format!("replicas=0,image.tag={tag}")]);
        observed(&ns);
    }
    let output = undo(&ns, &["-o", "json"]).run().exits(0).prints("add --force-conflicts to helm upgrade, even if");
    paste(&ns, &output.json()["warnings"][0]["command"]);
    let without_the_flag = ["upgrade", "api", helm::CHART, "--set", "replicas=0,image.tag=v3"];
    helm::helm_in(&ns, 4, &without_the_flag).exits(1).complains(r#"conflict with "rolltop""#);
    helm::upgrade(&ns, 4, &["--set", "replicas=0,image.tag=v3", "--force-conflicts"]);
    assert_eq!(tag(&ns), "v3");
    // Once is enough.
    helm::upgrade(&ns, 4, &["--set", "replicas=0,image.tag=v4"]);
}

#[test]
#[ignore = "needs a cluster"]
fn the_check_of_room_lists_pods_node_by_node() {
    let ns = released("undo-room", &[]);
    ns.patch_container(json!({"resources": {"requests": {"cpu": "1m"}}}));
    observed(&ns);
    refer(&ns, json!({"hostname": "plain"}));
    ns.kubectl(&["scale", "deploy/api", "--replicas=1"]);
    ns.settle();
    let gateway = Gateway::start(&ns.cluster);
    assert_eq!(findings(&dry_run(undo(&ns, &[]).kubeconfig(gateway.kubeconfig(&ns)))), [""; 0]);
    let mut lists = gateway.asked();
    lists.retain(|asked| asked.target.starts_with("/api/v1/pods"));
    assert!(!lists.is_empty() && lists.iter().all(|list| list.target.contains("spec.nodeName%3D")), "{lists:?}");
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
