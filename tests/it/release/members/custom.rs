//! Custom resources, and the workloads that they own or park.

use std::path::Path;

use serde_json::{Value, json};

use super::{Shop, api, await_seconds, condition, define, object, release_line, set_status, state_of};
use crate::support::{deployment, rolltop, until};

const GROUP: &str = "members.example.test";

fn sync(spec: Value) -> Value {
    object(&format!("{GROUP}/v1"), "Sync", "db", spec)
}

fn ready(status: &str, reason: &str, message: &str) -> Value {
    json!({"conditions": [condition("Ready", status, reason, message)]})
}

#[test]
#[ignore = "needs a cluster"]
fn a_resource_that_fails_is_quoted_and_replays_and_a_recording_keeps_no_more_of_it() {
    let shop = Shop::new();
    define(&shop.ns, GROUP, "Sync", "syncs");
    shop.ns.apply(object(&format!("{GROUP}/v1"), "Sync", "neighbour", json!({})));
    shop.ship(&[&sync(json!({"store": "vault"}))]);
    assert_eq!(state_of(&shop.passes(), "Sync", "db"), "exists");
    set_status(&shop.ns, "sync/db", ready("False", "Creating", "making the database"));
    shop.status(&["--watch=false"]).run().exits(4).prints("making the database");
    set_status(&shop.ns, "sync/db", ready("True", "Synced", ""));
    assert_eq!(state_of(&shop.passes(), "Sync", "db"), "exists");

    shop.ship(&[&sync(json!({"store": "typo"}))]);
    shop.ns.kubectl(&["patch", "sync/db", "--type=merge", "-p", r#"{"spec":{"unread":"planted-in-the-spec"}}"#]);
    let mut status = ready("False", "NoStore", "the store was not found");
    status["endpoint"] = "planted-in-the-status".into();
    set_status(&shop.ns, "sync/db", status);
    let line = shop.fails("stuck", "resource-not-ready", "Sync db is not ready: the store was not found.");
    assert_eq!(line["causes"][0]["undoHelps"], "yes");

    let file = shop.ns.file("release.jsonl", "");
    let record =
        |file: &Path| shop.status(&["--watch=false", "--record-overwrite", "--record"]).arg(file).run().exits(3);
    record(&file);
    let kept = std::fs::read_to_string(&file).unwrap();
    assert!(
        kept.contains("NoStore") && ["planted", "endpoint", "neighbour"].iter().all(|it| !kept.contains(it)),
        "{kept}"
    );
    let replayed =
        release_line(rolltop(["status", "--watch=false", "-o", "json", "--replay"]).arg(&file).run().exits(3));
    assert_eq!(replayed["causes"][0]["summary"], line["causes"][0]["summary"]);
    if let Some(folder) = std::env::var_os("ROLLTOP_TEST_KEEP") {
        record(&Path::new(&folder).join("resource-not-ready.jsonl.gz"));
    }

    await_seconds(1);
    shop.ship(&[&sync(json!({"store": "typo"})), &object("v1", "ConfigMap", "settings", Value::Null)]);
    shop.fails("stuck", "resource-not-ready", "This is older than the release, which did not change it.");
    shop.status(&["--patience", "0s", "--undo-on-failure"]).run().exits(3);
    assert_eq!(shop.look()["revision"], 3);
}

#[test]
#[ignore = "needs a cluster"]
fn a_workload_that_a_resource_owns_is_followed_under_it() {
    let shop = Shop::new();
    define(&shop.ns, GROUP, "Sync", "syncs");
    shop.ship(&[&sync(json!({}))]);
    set_status(&shop.ns, "sync/db", ready("True", "Synced", ""));
    let uid = shop.ns.get("sync/db")["metadata"]["uid"].take();
    let mut owned = api();
    owned["metadata"]["ownerReferences"] =
        json!([{"apiVersion": format!("{GROUP}/v1"), "kind": "Sync", "name": "db", "uid": uid}]);
    shop.ns.apply(owned);
    shop.ns.apply(deployment("unrelated", 0));
    let line = shop.passes();
    assert!(state_of(&line, "Deployment", "api") == "complete" && !line.to_string().contains("unrelated"), "{line}");
    shop.ns.release("v9");
    shop.fails("stuck", "image-pull", "deploy/api");
    shop.ns.rolltop(&["helm/shop"]).terminal(120, 30).wait_for_all(&["deploy/api", "of sync/db", "image-pull"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_workload_that_flagger_has_parked_gives_no_verdict_of_its_own() {
    let shop = Shop::new();
    define(&shop.ns, "flagger.app", "Canary", "canaries");
    let canary = object("flagger.app/v1", "Canary", "api", json!({"targetRef": {"kind": "Deployment", "name": "api"}}));
    let phase = |phase: &str, message| {
        set_status(
            &shop.ns,
            "canary/api",
            json!({"phase": phase, "conditions": [condition("Promoted", "Unknown", phase, message)]}),
        )
    };
    let mut api = deployment("api", 0);
    shop.ship(&[&api, &canary]);
    until("its first revision", || shop.ns.kubectl(&["get", "rs", "-o", "name"]), |sets| !sets.is_empty());
    phase("Succeeded", "");
    assert_eq!(state_of(&shop.passes(), "Canary", "api"), "complete");

    await_seconds(4);
    api["spec"]["template"]["spec"]["containers"][0]["image"] = "lab.invalid/app:v2".into();
    shop.ship(&[&api, &canary]);
    shop.ns.settle();
    shop.status(&["--watch=false"]).run().exits(4).prints("has not yet begun to roll out the new pod template");
    phase("Failed", "Canary analysis failed, Deployment scaled to zero.");
    shop.fails("stuck", "resource-not-ready", "Canary analysis failed");

    let mut agent = super::api();
    agent["kind"] = "DaemonSet".into();
    agent["spec"].as_object_mut().unwrap().remove("replicas");
    agent["spec"]["selector"]["matchLabels"]["app"] = "agent".into();
    agent["spec"]["template"]["metadata"]["labels"]["app"] = "agent".into();
    shop.ns.apply(agent);
    let gate = || shop.ns.rolltop(&["status", "ds/api", "--patience", "0s"]).run();
    gate().exits(0);
    let select = |label: &str| {
        shop.ns.patch("ds/api", json!({"spec": {"template": {"spec": {"nodeSelector": {label: "true"}}}}}))
    };
    select("example.test/typo");
    gate().exits(3);
    shop.ns.kubectl(&["rollout", "undo", "ds/api"]);
    gate().exits(0);
    select("flagger.app/scale-to-zero");
    gate().exits(0);
}
