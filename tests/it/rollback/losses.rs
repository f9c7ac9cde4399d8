//! Each way in which Helm's rollback can do harm is a blocker, and is in the preview.

use serde_json::json;

use super::*;
use crate::support::{await_seconds, key, until};

#[test]
#[ignore = "needs a cluster"]
fn a_scale_and_a_rotated_secret_are_not_overwritten_unasked() {
    with_each_helm(|shop| {
        let secret = object("v1", "Secret", "db", json!({"stringData": {"password": "first-password"}}));
        let objects = [app("api", "v1", 1), secret];
        shop.ship(&objects);
        shop.ns.kubectl(&["scale", "deploy/api", "--replicas", "2"]);
        shop.ns.patch("secret/db", json!({"stringData": {"password": "rotated-password"}}));
        let live = || [shop.ns.get("deploy/api")["spec"]["replicas"].take(), shop.ns.get("secret/db")["data"].take()];
        let edited = live();
        shop.upgrading(&[&objects[..], &[hook("pre-upgrade", job("migrate", "false"))]].concat()).run().exits(1);

        let gate = shop.gate().prints("Blocker (overwrites-live-change)").complains("nothing was changed");
        let gate =
            gate.prints("deploy/api replicas (scaled by kubectl").prints("secret/db password (set by kubectl-patch");
        assert!(!gate.to_string().contains("-password") && !gate.stdout.contains("changes no object"), "{gate}");
        assert_eq!((live(), shop.revisions().len()), (edited, 2));

        shop.undo(&["--force"]).run().exits(0).prints("2 → 1");
        assert_eq!(live()[0], 1);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_scale_down_that_deletes_claims_is_blocked_and_only_the_failing_workload_is_offered() {
    with_each_helm(|shop| {
        shop.ship(&[app("api", "v1", 1), database(0)]);
        shop.upgrade(&[app("api", "v9", 1), database(2)]);
        let claims = || shop.ns.get("pvc")["items"].as_array().unwrap().len();
        until("the claims", claims, |claims| *claims == 2);
        let look = shop.rolltop(&["status", "deploy/api", "--watch=false"]);
        until("the pull to fail", || look.run(), |look| look.code == Some(3));
        let gate = shop.gate().prints("Blocker (deletes-data): This deletes the claims of db-0 to 1");
        gate.complains("rolltop undo deploy/api --to-revision last-good");

        let terminal = shop.rolltop(&["helm/shop"]).terminal(80, 24);
        terminal.wait_for("image-pull");
        terminal.press("u");
        terminal.wait_for_all(&["Blocked: This deletes the claims", "Press o to undo only", "type shop"]);
        terminal.press("o");
        terminal.wait_for("Enter: undo deploy/api");
        terminal.press(key::ENTER);
        terminal.wait_for("Undone: deploy/api.");
        assert_eq!((shop.image("api"), claims(), shop.revisions().len()), ("v1".into(), 2, 2));
    });
}

#[test]
#[ignore = "needs a cluster"]
fn what_a_killed_helm_left_and_what_a_hook_replaces_are_deletions() {
    with_each_helm(|shop| {
        shop.upgrade(&[config("app", "1"), hook("pre-install,pre-rollback", claim("scratch"))]);
        let upgrade = [config("app", "2"), hook("pre-upgrade", config("prepare", "")), claim("uploads")];
        shop.kill_an_upgrade(&upgrade, "pvc/uploads", |_| true);
        assert_eq!(shop.revisions()[1]["status"], "pending-upgrade");

        let line = shop.undo(&["--yes", "-o", "json"]).run().exits(3).json();
        let lost = blocked_by(&line, "deletes-data");
        assert!(lost.contains("uploads") && lost.contains("scratch"), "{lost}");
        assert!(line["changes"].to_string().contains("changes ConfigMap app (value: 2 → 1)"), "{line}");
        let status = shop.rolltop(&["status", "helm/shop", "--watch=false"]).run();
        assert!(!status.stdout.contains("Nothing of"), "{status}");
        shop.ns.get("pvc/uploads");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_template_that_was_undone_does_not_come_back() {
    with_each_helm(|shop| {
        shop.ship(&[app("api", "v2", 1)]);
        shop.ship(&[app("api", "v3", 1)]);
        shop.rolltop(&["undo", "deploy/api", "--watch"]).run().exits(0);
        shop.upgrading(&[app("api", "v1", 1), hook("pre-upgrade", invalid("prepare"))]).run().exits(1);

        let bad = shop.undo(&["--to-revision", "2", "--dry-run"]).run().exits(3).prints("app:v2 → app:v3");
        bad.prints("Revision 2 has a pod template that was undone in deploy/api. The last good one is 1.");
        shop.gate().prints("rolled back to revision 1");
        assert_eq!(shop.image("api"), "v2");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_target_that_the_server_no_longer_takes_cannot_be_applied() {
    with_each_helm(|shop| {
        let group = format!("{}.example.com", shop.ns.name);
        let define = |serves_beta: bool| {
            let schema = json!({"openAPIV3Schema": {"type": "object"}});
            let version =
                |name, served, storage| json!({"name": name, "served": served, "storage": storage, "schema": schema});
            let versions = [version("v1beta1", serves_beta, false), version("v1", true, true)];
            let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Rule", "plural": "rules"}, "versions": versions});
            let name = format!("rules.{group}");
            shop.ns.apply(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({"spec": spec})));
            let ask = || shop.ns.try_kubectl(&["get", "--raw", &format!("/apis/{group}/v1beta1")], "");
            until("discovery to follow", ask, |answer| (answer.code == Some(0)) == serves_beta);
        };
        let rule = |version: &str| object(&format!("{group}/{version}"), "Rule", "r", json!({}));
        let frozen = |value| {
            let mut frozen = config("app", value);
            frozen["immutable"] = (value == "2").into();
            frozen
        };
        define(true);
        crate::support::eventually("Helm to find the kind", || {
            let install = shop.upgrading(&[rule("v1beta1"), frozen("1")]).run();
            if install.code == Some(0) { Ok(()) } else { Err(install) }
        });
        shop.upgrade(&[rule("v1"), frozen("2")]);
        define(false);

        let why = blocked_by(&shop.undo(&["--yes", "-o", "json"]).run().exits(3).json(), "cannot-be-applied");
        assert!(why.contains("Rule r in") && why.contains("v1beta1") && why.contains("immutable"), "{why}");
        assert_eq!(shop.revisions().len(), 2);
        // Helm's error about an API that is gone has two lines.
        let forced = shop.undo(&["--force"]).run().exits(1).complains("no matches for kind");
        forced.complains("ensure CRDs are installed first");
        shop.ns.kubectl(&["delete", "crd", &format!("rules.{group}"), "--wait=false"]);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn an_old_migration_does_not_run_again() {
    with_each_helm(|shop| {
        shop.ship(&[app("api", "v1", 1), job("migrate-1", "true")]);
        shop.upgrade(&[app("api", "v9", 1), job("migrate-2", "true")]);
        shop.gate().prints("Blocker (reruns-job): This creates Job migrate-1 again");
        assert_eq!(shop.ns.kubectl(&["get", "jobs", "-o", "name"]).trim(), "job.batch/migrate-2");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn no_revision_is_pruned_and_the_oldest_can_be_chosen() {
    with_each_helm(|shop| {
        (1..=12).for_each(|revision| shop.upgrade(&[config("app", &revision.to_string())]));
        shop.undo(&["--to-revision", "1"]).run().exits(0).prints("12 → 1");
        assert_eq!(shop.revisions().len(), 13);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn objects_that_cannot_be_read_are_not_rolled_back_unattended() {
    let shop = Release::new(4);
    shop.upgrade(&[config("app", "1")]);
    shop.upgrade(&[config("app", "2")]);
    let account = shop.ns.account("blind", &[("", "secrets", "get,list,watch,create,update")]);
    let line = shop.undo(&["--to-revision", "1", "--yes", "-o", "json"]).kubeconfig(account).run().exits(3).json();
    assert!(blocked_by(&line, "not-read").contains("ConfigMap app"));
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_was_deleted_by_hand_or_taken_over_is_not_put_back_unasked() {
    with_each_helm(|shop| {
        let others = [config("switch", ""), config("moved", "")];
        shop.upgrade(&[&[config("app", "1")], &others[..]].concat());
        shop.upgrade(&[&[config("app", "2"), config("added", "")], &others[..]].concat());
        shop.ns.kubectl(&["delete", "configmap/switch"]);
        let taken = ["configmap/moved", "configmap/added"];
        shop.ns.kubectl(&[&["annotate", "--overwrite"], &taken[..], &["meta.helm.sh/release-name=other"]].concat());

        let preview = shop.undo(&["--to-revision", "1", "--yes"]).run().exits(3).prints("overwrites-live-change");
        let rows = [("switch", "removed by hand"), ("moved", "/other"), ("added", "/other")];
        for (name, why) in rows {
            let is_its_row = |line: &str| line.starts_with(&format!("! configmap/{name}")) && line.ends_with(why);
            assert!(preview.stdout.lines().any(is_its_row), "{name}: {preview}");
        }
        assert_eq!(shop.revisions().len(), 2);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn the_live_objects_say_whether_a_release_is_at_a_revision() {
    with_each_helm(|shop| {
        shop.upgrade(&[config("app", "1")]);
        shop.upgrade(&[config("app", "2")]);
        shop.undo(&["--to-revision", "2"]).run().exits(0).prints("already matches revision 2");
        shop.ns.patch("configmap/app", json!({"data": {"value": "3"}}));
        shop.undo(&["--to-revision", "2"]).run().exits(3).prints("3 → 2");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn fewer_replicas_in_mid_rollout_are_blocked_where_they_would_stop_the_only_pod_that_serves() {
    let shop = Release::new(4);
    let sizes = || shop.ns.kubectl(&["get", "rs", "-o", "jsonpath={.items[*].spec.replicas}"]);
    shop.ship(&[app("api", "v1", 1)]);
    // ReplicaSets are ordered by the second of their creation.
    await_seconds(1);
    shop.upgrade(&[app("api", "v9", 1)]);
    until("the surge", sizes, |sizes| sizes == "1 1");
    assert_eq!(shop.preview(&["--to-revision", "1"])["blockers"], json!([]));
    shop.upgrade(&[app("api", "v8", 2)]);
    until("a pod of each revision", sizes, |sizes| sizes == "1 1 1");
    assert!(blocked_by(&shop.preview(&["--to-revision", "1"]), "outage").contains("from 2 replicas to 1"));

    shop.undo(&["--to-revision", "1", "--force"]).run().exits(0);
    let events = || shop.ns.kubectl(&["get", "events", "--field-selector", "reason=Killing", "-o", "name"]);
    until("Kubernetes to stop the pod, as was foreseen", events, |events| !events.is_empty());
}
