//! The release in the dashboard's header, `v` and `!`.

use serde_json::json;

use super::{CHART, helm_in, store, upgrade};
use crate::support::{Namespace, READ_CORE, Request, key, rolltop, until};

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn v_shows_the_release_and_keeps_up_with_it() {
    let ns = Namespace::new("v");
    upgrade(&ns, 4, &["--set", "replicas=0,databasePassword=hunter2-db"]);
    ns.settle();
    let mut terminal = ns.rolltop(&["api"]).terminal(80, 24);
    terminal.wait_for("helm/api #1");
    upgrade(&ns, 4, &["--set", "replicas=0,image.tag=v2"]);
    terminal.wait_for_all(&["helm/api #2  ", "v1 → v2"]);
    let reads_a_secret = |request: &Request| request.resource == "secrets" && request.uri.contains("/sh.helm");
    assert!(!ns.requests().iter().any(reads_a_secret), "a release was read before anyone asked");

    terminal.press("v");
    terminal.wait_for_all(&["[values]", "#2, deployed", "matches Helm revision 2", "user value", "<masked>"]);
    ns.kubectl(&["scale", "deploy/api", "--replicas=1"]);
    terminal.wait_for_all(&["by kubectl scale", "replicas: 0 → 1", "#2 drifted"]);
    terminal.press("v");
    terminal.wait_for_all(&["[history]", "rev 2 (live)", "dropped: databasePassword"]);
    terminal.press("v");
    terminal.wait_for_all(&["[diff]", "revision 1 → 2", "image.tag: v1 → v2"]);
    terminal.press("v");
    terminal.wait_for_all(&["[manifest]", "kind: Secret"]);
    terminal.press(key::ESC);
    terminal.wait_gone("[manifest]");

    terminal.press("i");
    terminal.wait_for_all(&["manifest-drift", "Changed since Helm revision 2"]);
    terminal.press(key::ESC);
    terminal.wait_gone("manifest-drift");
    terminal.press("4GkmGv");
    terminal.wait_for("#1, superseded");
    terminal.press("vv");
    terminal.wait_for("revision 2 → 1");
    terminal.press("v");
    terminal.wait_for("database: <masked>");

    helm_in(&ns, 4, &["upgrade", "api", CHART, "--set", "replicas=-1"]).exits(1);
    terminal.wait_for("#3 failed");
    store(&ns, 4, "pending-upgrade", br#"{"version": 4, "info": {"status": "pending-upgrade"}}"#);
    terminal.wait_for("#4 pending");
    terminal.press("q");
    terminal.exits(0);
    assert!(!String::from_utf8_lossy(&terminal.raw()).contains("hunter2"));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn v_shows_the_latest_release_before_the_controller_has_made_its_revision() {
    let ns = Namespace::new("v-early");
    upgrade(&ns, 3, &["--set", "replicas=0"]);
    ns.settle();
    ns.kubectl(&["rollout", "pause", "deploy/api"]);
    upgrade(&ns, 3, &["--set", "replicas=0,image.tag=v2"]);
    let terminal = ns.rolltop(&["api"]).terminal(80, 24);
    terminal.wait_for_all(&["helm/api #2", "no revision yet"]);
    terminal.press("v");
    terminal.wait_for_all(&["[values]", "#2, deployed"]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_user_who_may_not_read_secrets_loses_nothing_else() {
    let ns = Namespace::new("no-secrets");
    upgrade(&ns, 3, &["--set", "replicas=0"]);
    let terminal = ns.rolltop(&["api"]).kubeconfig(ns.account("reader", READ_CORE)).terminal(80, 24);
    terminal.wait_for_all(&["helm/api  ", "● live", "COMPLETE"]);
    terminal.press("v");
    terminal.wait_for_all(&["you may not read", "● live", "COMPLETE"]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_dry_run_s_warning_is_shown_beside_the_deprecations() {
    let ns = Namespace::new("bang");
    upgrade(&ns, 3, &["--set", "replicas=0"]);
    ns.settle();
    let record = json!({"version": 2, "info": {}, "manifest": "apiVersion: batch/v1beta1\nkind: CronJob"});
    store(&ns, 2, "deployed", record.to_string().as_bytes());
    ns.kubectl(&["label", "namespace", &ns.name, "pod-security.kubernetes.io/warn=restricted"]);
    // Admission learns of the label from a watch of its own.
    let change = ["set", "env", "deploy/api", "A=1", "--dry-run=server"];
    until("the warning", || ns.try_kubectl(&change, "").stderr, |said| said.contains("PodSecurity"));

    let terminal = ns.rolltop(&["api"]).terminal(80, 24);
    terminal.wait_for("COMPLETE");
    terminal.press("!");
    terminal.wait_for_all(&["None so far", "batch/v1beta1 CronJob: removed in 1.25"]);
    terminal.press("r");
    terminal.wait_for_all(&["Enter: restart", "! 1"]);
    terminal.press(key::ESC);
    let screen = terminal.wait_for_all(&["own requests", "would violate PodSecurity"]);
    assert_eq!(screen.matches("would violate").count(), 1, "{screen}");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_recording_holds_no_values() {
    let ns = Namespace::new("recorded");
    upgrade(&ns, 4, &["--set", "replicas=0,remark=only-in-helm"]);
    let command = ns.rolltop(&["api", "--record", "session.jsonl"]);
    let mut terminal = command.terminal(80, 24);
    terminal.wait_for("helm/api #1");
    terminal.press("v");
    terminal.wait_for("only-in-helm");
    terminal.press("q");
    terminal.exits(0);
    let path = command.home().join("session.jsonl");
    let recorded = std::fs::read_to_string(&path).unwrap();
    assert!(
        recorded.contains("lab.invalid/app") && !recorded.contains("only-in-helm") && !recorded.contains("sh.helm")
    );

    let replay = rolltop(["replay"]).arg(path).terminal(80, 24);
    replay.wait_for_all(&["replay", "rev 1"]);
    replay.press("v");
    replay.wait_for("recordings hold none");
}
