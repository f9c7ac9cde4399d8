//! When a rollback is made, and when it is not.

use serde_json::json;

use super::Shop;
use crate::helm::store;
use crate::support::{Namespace, codes, key, until};

#[test]
#[ignore = "needs a cluster"]
fn the_last_good_revision_is_chosen_and_only_a_confirmed_rollback_runs_helm() {
    let shop = Shop::install(4);
    shop.upgrade("web.tag=v9").exits(0);
    shop.rolltop(&["status", "helm/shop", "--patience", "0s"]).run().exits(3);
    shop.upgrade("web.tag=v9,workers=1").exits(0);
    let undo = || shop.rolltop(&["undo", "helm/shop"]);
    let dry = undo()
        .arg("--dry-run")
        .run()
        .exits(0)
        .prints("Go back to #1. Helm saves it as #4.")
        .prints("! deploy/worker-0  deleted");
    dry.prints("Hook migrate has run since revision 1").prints("helm rollback shop 1 -n");
    undo()
        .args(["--to-revision", "2", "--dry-run"])
        .run()
        .prints("Revision 2 has a pod template that failed in deploy/web");
    undo().arg("--readonly").run().exits(1).complains("read-only");
    undo()
        .env("PATH", "/nonexistent")
        .run()
        .exits(1)
        .complains("helm is not on your PATH")
        .complains("helm rollback shop 1");
    shop.rolltop(&["restart", "helm/shop"]).run().exits(2).complains("is a release");
    shop.rolltop(&["status", "helm/shpo"]).run().exits(1).complains("helm list");

    let terminal = shop.rolltop(&["helm/shop"]).terminal(80, 24);
    terminal.wait_for("STUCK");
    terminal.press("u");
    terminal.wait_for("Enter: undo to #1");
    shop.upgrade("web.tag=v8").exits(0);
    terminal.wait_for("is now at revision 4");
    terminal.press(key::ENTER);
    assert_eq!(shop.revision(), 4);

    // The environment must not give Helm another user than rolltop's.
    let gate = shop
        .rolltop(&["status", "helm/shop", "--patience", "0s", "--undo-on-failure"])
        .env("HELM_KUBEASUSER", "nobody");
    gate.run()
        .exits(3)
        .prints("rolled back to revision 1, which Helm saves as revision 5")
        .complains("The undo has finished");
    undo().run().exits(0).prints("skipped rollback");
    assert_eq!((shop.revision(), shop.writes()), (5, Vec::new()));
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_does_not_bring_back_a_broken_service() {
    let shop = Shop::install(4);
    shop.upgrade("web.selects=wbe").exits(0);
    shop.upgrade("api.tag=v9").exits(0);
    let blocked = shop.rolltop(&["undo", "helm/shop", "--to-revision", "2", "--yes"]).run().exits(3);
    blocked.prints("Service web would have no endpoints");
    let gate = shop.rolltop(&["status", "helm/shop", "--patience", "0s"]);
    until("the pull to fail", || gate.run(), |run| run.stdout.contains("Cause (image-pull)"));
    shop.rolltop(&["undo", "helm/shop", "--yes"]).run().exits(0).prints("rolled back to revision 1");
}

#[test]
#[ignore = "needs a cluster"]
fn after_helms_own_rollback_only_the_outdated_pod_is_left_to_delete() {
    let shop = Shop::install(4);
    let gate = || shop.rolltop(&["status", "helm/shop", "--patience", "0s"]);
    let undo = || shop.rolltop(&["undo", "helm/shop"]);
    shop.upgrade("rollbackHook=true").exits(0);
    shop.upgrade("db.tag=v9").exits(0);
    gate().run().exits(3);
    undo().args(["--to-revision", "2", "--dry-run"]).run().prints("configmap/before-rollback  hook     runs");

    shop.helm(&["rollback", "shop", "1"]).exits(0);
    until("the pod to be outdated", || gate().run(), |run| run.stdout.contains("Cause (outdated-pod)"));
    let refused = undo().run().exits(1).complains("an outdated pod still blocks sts/db");
    let (_, command) = refused.stderr.rsplit_once("rolltop undo").unwrap();
    shop.rolltop(&["undo"]).args(command.split_whitespace()).run().exits(0);
    shop.rolltop(&["status", "helm/shop"]).run().exits(0);
    // The first deletion is the preview's dry run.
    assert_eq!((shop.revision(), shop.writes()), (4, vec!["delete pods".to_owned(); 2]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_pending_release_is_left_to_helm_until_it_has_been_pending_for_long() {
    let ns = Namespace::new("release-pending");
    let record = |revision: u32, status: &str, minutes_ago| {
        let time = chrono::Utc::now() - chrono::TimeDelta::minutes(minutes_ago);
        let manifest = crate::support::deployment("api", 0).to_string();
        let record =
            json!({"version": revision, "info": {"status": status, "last_deployed": time}, "manifest": manifest});
        store(&ns, revision, status, record.to_string().as_bytes());
    };
    ns.deploy(0);
    record(1, "deployed", 60);
    record(2, "pending-upgrade", 1);
    ns.rolltop(&["status", "helm/api", "--watch=false"]).run().exits(4).prints("pending-upgrade");
    let gate = ns.rolltop(&["status", "helm/api", "--timeout", "1s", "--undo-on-failure"]).run();
    gate.exits(4).complains("Not undone. It has not failed");
    let undo = || ns.rolltop(&["undo", "helm/api", "-o", "json"]);
    assert_eq!(codes(&undo().run().exits(3).json()["blockers"]), ["helm-running"]);

    record(3, "pending-upgrade", 11);
    let mut look = ns.rolltop(&["status", "helm/api", "--watch=false"]);
    if let Some(folder) = std::env::var_os("ROLLTOP_TEST_KEEP") {
        look = look
            .args(["--record-overwrite", "--record"])
            .arg(std::path::Path::new(&folder).join("release-pending.jsonl.gz"));
    }
    look.run().exits(3).prints("release-pending").prints("rolltop undo helm/api");
    let gate = ns.rolltop(&["status", "helm/api", "--patience", "0s", "--undo-on-failure"]).run();
    gate.exits(3).complains("Not undone. Helm may still be working on it");
    let dry = undo().arg("--dry-run").run().exits(0).json();
    assert_eq!(json!([dry["toRevision"], dry["blockers"], dry["applied"]]), json!([1, [], false]));
}
