//! Which revision a rollback takes, and what its preview says of it.

use serde_json::json;

use super::*;
use crate::support::{await_seconds, until};

#[test]
#[ignore = "needs a cluster"]
fn the_revision_that_was_deployed_is_good_enough_when_no_pod_of_it_is_left() {
    with_each_helm(|shop| {
        let recreated = |tag, memory: &str, script: &str| {
            let mut api = app("api", tag, 1);
            api["spec"]["strategy"] = json!({"type": "Recreate"});
            let container = &mut api["spec"]["template"]["spec"]["containers"][0];
            container["resources"] = json!({"limits": {"memory": memory}});
            container["command"] = json!(["sh", "-c", script]);
            api
        };
        shop.ship(&[app("web", "v1", 1), recreated("v1", "64Mi", "httpd -f -p 8080")]);
        shop.upgrade(&[app("web", "v2", 1), recreated("v2", "64Mi", "tail /dev/zero")]);
        shop.ns.settle_named("web");
        shop.gate().prints("rolled back to revision 1").complains("The undo has finished");
        assert_eq!([shop.image("web"), shop.image("api")], ["v1", "v1"]);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_retry_with_the_same_values_does_not_make_them_good() {
    with_each_helm(|shop| {
        shop.upgrade(&[config("app", "1")]);
        let broken = [config("app", "2"), claim("never-bound")];
        shop.upgrade(&broken);
        shop.upgrading(&broken).args(["--wait", "--timeout", "2s"]).run().exits(1);
        assert_eq!(shop.preview(&[])["toRevision"], 1);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_check_does_not_count_against_a_member_that_did_not_change() {
    with_each_helm(|shop| {
        for (tag, value) in [("v1", "1"), ("v2", "2"), ("v2", "3"), ("v2", "4")] {
            shop.ship(&[app("api", tag, 1), config("app", value)]);
        }
        let gate = shop.rolltop(&["status", "helm/shop", "--check", "exit 1", "--patience", "0s", "--undo-on-failure"]);
        gate.env("PATH", format!("{}:/usr/bin:/bin", shop.helm_folder().display())).run().exits(3);
        assert_eq!((shop.image("api"), shop.ns.get("cm/app")["data"]["value"].take()), ("v2".into(), "3".into()));
    });
}

#[test]
#[ignore = "needs a cluster"]
fn members_of_one_name_in_two_namespaces_are_told_apart() {
    with_each_helm(|shop| {
        let other = Namespace::new("rollback-other");
        let both = |tag| {
            let mut second = app("api", tag, 1);
            second["metadata"]["namespace"] = other.name.clone().into();
            [app("api", "v1", 1), second]
        };
        shop.ship(&both("v1"));
        shop.upgrade(&both("v9"));
        shop.gate().prints(&format!("deploy/api -n {}", other.name)).complains("The undo has finished");
        assert_eq!(shop.ns.get("deploy/api")["metadata"]["generation"], 1);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn an_uninstalled_release_comes_back_with_its_last_revision() {
    with_each_helm(|shop| {
        shop.upgrade(&[config("app", "1")]);
        shop.upgrade(&[config("app", "2")]);
        shop.helm(&["uninstall", "shop", "--keep-history"]).run().exits(0);
        shop.undo(&["--yes"]).run().exits(0).prints("created").prints("rolled back to revision 2");
        assert_eq!(shop.ns.get("cm/app")["data"]["value"], "2");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_kept_object_is_not_created_and_a_hook_with_no_pod_has_not_run() {
    with_each_helm(|shop| {
        shop.upgrade(&[config("app", "1"), kept(config("kept", ""))]);
        let mut stranded = job("prepare", "true");
        stranded["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": "none"});
        shop.upgrade(&[config("app", "2")]);
        shop.upgrading(&[config("app", "3"), hook("pre-upgrade", stranded)]).args(["--timeout", "2s"]).run().exits(1);

        let line = shop.preview(&["--to-revision", "1"]);
        assert_eq!(line["changes"], json!(["changes ConfigMap app (value: 2 → 1)"]));
        assert!(!codes(&line["warnings"]).contains(&"hook-not-reversed"), "{line}");
        // Helm 3 fails part-way at a live object that its highest revision lacks.
        assert_eq!(codes(&line["blockers"]), if shop.major == 3 { &["cannot-be-applied"][..] } else { &[] });
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_reference_is_checked_as_the_rollback_leaves_it() {
    with_each_helm(|shop| {
        let reading = |names: &[&str]| {
            let mut api = app("api", "v1", 0);
            let from = names.iter().map(|name| json!({"configMapRef": {"name": name}}));
            api["spec"]["template"]["spec"]["containers"][0]["envFrom"] = from.collect();
            api
        };
        shop.upgrade(&[reading(&["own", "outside"]), config("own", "1")]);
        shop.upgrade(&[reading(&["new"]), config("new", "1")]);
        let preview = || shop.preview(&["--to-revision", "1"]);
        let missing = blocked_by(&preview(), "missing-reference");
        assert!(missing.contains("ConfigMap outside is gone") && !missing.contains("own"), "{missing}");
        shop.ns.apply(config("outside", ""));
        until("the blocker to go", preview, |line| codes(&line["blockers"]).is_empty());
    });
}

#[test]
#[ignore = "needs a cluster"]
fn config_that_no_pod_has_started_with_is_passed_over() {
    with_each_helm(|shop| {
        let reading = |tag, script: &str| {
            let mut api = app("api", tag, 1);
            let container = &mut api["spec"]["template"]["spec"]["containers"][0];
            container["envFrom"] = json!([{"configMapRef": {"name": "app"}}]);
            container["command"] = json!(["sh", "-c", format!("{script} && httpd -f -p 8080")]);
            api
        };
        let checks = r#"[ "$value" = ok ]"#;
        shop.ship(&[reading("v1", checks), config("app", "ok"), config("other", "1")]);
        await_seconds(1);
        shop.upgrade(&[reading("v1", checks), config("app", "ok"), config("other", "2")]);
        // A revision that left the config alone is good, although it started no pod.
        shop.upgrade(&[reading("v2", "false"), config("app", "ok"), config("other", "2")]);
        shop.rolltop(&["status", "helm/shop", "--patience", "0s"]).run().exits(3);
        assert_eq!(shop.preview(&[])["toRevision"], 2);

        shop.ship(&[reading("v1", checks), config("app", "ok"), config("other", "3")]);
        shop.upgrade(&[reading("v1", checks), config("app", "bad"), config("other", "3")]);
        shop.upgrade(&[reading("v3", checks), config("app", "bad"), config("other", "3")]);
        shop.rolltop(&["status", "helm/shop", "--patience", "0s"]).run().exits(3);
        assert_eq!(shop.preview(&[])["toRevision"], 4);
        let chosen = shop.preview(&["--to-revision", "5"]).to_string();
        assert!(chosen.contains("config with which no pod of deploy/api has started well"), "{chosen}");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn crashes_from_before_a_rollback_are_no_reason_to_go_further_back() {
    let shop = Release::new(3);
    let mut api = app("api", "v1", 1);
    let container = &mut api["spec"]["template"]["spec"]["containers"][0];
    container["envFrom"] = json!([{"configMapRef": {"name": "app"}}]);
    container["command"] = json!(["sh", "-c", r#"[ "$value" != bad ] && httpd -f -p 8080"#]);
    shop.ship(&[api.clone(), config("app", "older")]);
    shop.ship(&[api.clone(), config("app", "ok")]);
    shop.upgrade(&[api, config("app", "bad")]);
    shop.ns.kubectl(&["delete", "pods", "--all", "--wait=false"]);
    let container = || shop.ns.get("pods")["items"][0]["status"]["containerStatuses"][0].clone();
    until("a third restart, after which the kubelet waits for long", container, |status| {
        status["restartCount"].as_u64() >= Some(3) && status["state"]["running"].is_null()
    });
    shop.helm(&["rollback", "shop", "2"]).run().exits(0);
    shop.undo(&["--yes"]).run().exits(0).prints("A rollback to revision 2 was already made");
    assert_eq!(shop.revisions().len(), 4);
}
