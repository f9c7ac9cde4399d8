//! Kubernetes' own kinds, and what a pod template needs.

use serde_json::{Value, json};

use super::{Shop, api, manifest, object, release_line, service, state_of};
use crate::support::{Namespace, PrivateCluster, READ_CORE, Setup, codes};

fn claim(name: &str, class: &str) -> Value {
    let resources = json!({"requests": {"storage": "1Gi"}});
    let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": resources});
    object("v1", "PersistentVolumeClaim", name, spec)
}

fn autoscaler(target: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": target});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "api", json!({"maxReplicas": 3, "scaleTargetRef": target}))
}

#[test]
#[ignore = "needs a cluster"]
fn what_only_waits_is_a_note_and_what_can_never_work_fails() {
    let shop = Shop::new();
    let mut class = object("storage.k8s.io/v1", "StorageClass", &shop.ns.name, Value::Null);
    class["provisioner"] = "example.test/disks".into();
    class["volumeBindingMode"] = "WaitForFirstConsumer".into();
    let mut balancer = service("api");
    balancer["spec"]["type"] = "LoadBalancer".into();
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "api"}}});
    let budget = object("policy/v1", "PodDisruptionBudget", "api", budget);
    let waiting = claim("later", &shop.ns.name);
    let ship = |more: &[&Value]| shop.ship(&[&[&api(), &class, &balancer, &budget, &waiting], more].concat());
    ship(&[&autoscaler("api")]);
    shop.passes();
    for note in
        ["is bound when a pod first uses it", "Service api has no address", "allows no eviction", "does not scale"]
    {
        shop.notes(note);
    }
    ship(&[&autoscaler("apii")]);
    shop.fails("degraded", "resource-not-ready", "scales Deployment apii, which does not exist");
    ship(&[&claim("backups", "gone")]);
    shop.fails("stuck", "volume-claim", "PersistentVolumeClaim backups cannot be bound");
    ship(&[]);
    shop.ns.kubectl(&["delete", "pdb/api", &format!("storageclass/{}", shop.ns.name)]);
    shop.fails("degraded", "missing-member", "is in the release, and not in the cluster");
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_must_not_delete_what_the_next_pod_needs() {
    let shop = Shop::new();
    let plain = |kind, name| object("v1", kind, name, Value::Null);
    let [account, secret, extra, old] =
        [("ServiceAccount", "api"), ("Secret", "api"), ("ConfigMap", "extra"), ("ConfigMap", "old")]
            .map(|(kind, name)| plain(kind, name));
    let needing = |sources: &[&Value]| {
        let mut api = api();
        api["spec"]["template"]["spec"]["serviceAccountName"] = "api".into();
        api["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!(sources);
        api
    };
    let (needed, optional) =
        (json!({"secretRef": {"name": "api"}}), json!({"configMapRef": {"name": "extra", "optional": true}}));
    shop.ship(&[
        &needing(&[&needed, &optional, &json!({"configMapRef": {"name": "old"}})]),
        &account,
        &secret,
        &extra,
        &old,
    ]);
    shop.passes();
    let api = needing(&[&needed, &optional]);
    shop.ship(&[&api, &account, &secret]);
    shop.passes();

    shop.ship(&[&api, &account]);
    let line = shop.fails("degraded", "missing-config", "it needs Secret api, which this release deleted");
    assert_eq!((state_of(&line, "Deployment", "api"), &line["causes"][0]["undoHelps"]), ("degraded", &json!("yes")));
    // The same deploy again changes nothing, and must not pass.
    shop.ship(&[&api, &account]);
    shop.fails("degraded", "missing-config", "it needs Secret api, which does not exist");
    let mut hook = object(
        "batch/v1",
        "Job",
        "make-secret",
        json!({"template": {"spec": {"restartPolicy": "Never",
        "containers": [{"name": "app", "image": "lab.invalid/app:v1", "command": ["true"]}]}}}),
    );
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-upgrade"});
    shop.ship(&[&api, &account, &hook, &extra]);
    shop.notes("needs Secret api, which does not exist. A Job may be meant to make it");
    shop.ship(&[&api, &secret]);
    shop.fails("degraded", "missing-service-account", "it needs ServiceAccount api, which this release deleted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_bare_pod_that_fails_fails_the_release() {
    let shop = Shop::new();
    let pod = |name, command| {
        let container = json!({"name": "app", "image": "lab.invalid/app:v1", "command": [command]});
        object("v1", "Pod", name, json!({"restartPolicy": "Never", "containers": [container]}))
    };
    shop.ship(&[&pod("good", "true")]);
    assert_eq!(state_of(&shop.passes(), "Pod", "good"), "complete");
    shop.ship(&[&pod("bad", "false")]);
    shop.fails("failed", "resource-not-ready", "Pod bad has failed: container app exited with 1");
}

/// An APIService that is not available holds up every namespace's deletion, so it gets a cluster of its own.
#[test]
#[ignore = "needs a cluster"]
fn an_api_service_must_be_available() {
    let cluster = PrivateCluster::start(Setup::default());
    let shop = Shop::within(cluster.namespace("members"));
    let spec =
        json!({"group": "metrics.example.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100});
    let mut api_service = object("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.test", spec);
    shop.ship(&[&api_service]);
    assert_eq!(state_of(&shop.passes(), "APIService", "v1.metrics.example.test"), "complete");
    api_service["spec"]["service"] = json!({"namespace": shop.ns.name, "name": "gone"});
    shop.ship(&[&api_service]);
    shop.fails("stuck", "resource-not-ready", "is not available: service/gone");
}

#[test]
#[ignore = "needs a cluster"]
fn the_smallest_role_gates_a_manifest_and_what_it_may_not_read_is_named() {
    let ns = Namespace::new("members");
    let config = object("v1", "ConfigMap", "settings", Value::Null);
    let mut hook = object("v1", "ConfigMap", "for-a-test", Value::Null);
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "test"});
    ns.apply(manifest(&[&api(), &service("api"), &config]));
    let file = ns.file("all.yaml", manifest(&[&api(), &service("api"), &config, &hook]));
    let gate = || ns.rolltop(&["status", "-o", "json", "--patience", "0s"]).arg("-f").arg(&file);
    let line = release_line(gate().kubeconfig(ns.account("watcher", READ_CORE)).run().exits(0));
    let notes = line["notes"].to_string();
    assert!(notes.contains("settings; Service api") && codes(&line["notes"]).contains(&"not-permitted"), "{line}");

    let line = release_line(gate().run().exits(0));
    assert!(codes(&line["notes"]).is_empty() && state_of(&line, "ConfigMap", "settings") == "exists", "{line}");
    ns.kubectl(&["delete", "configmap/settings"]);
    assert_eq!(codes(&release_line(gate().run().exits(3))["causes"]), ["missing-member"]);
}
