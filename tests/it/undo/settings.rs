//! The what-if's replicas and strategy, applied from the dashboard.

use serde_json::{Value, json};

use super::dashboard::{confirm, dashboard, open};
use super::{create, hold, paste, released};
use crate::helm;
use crate::kinds::{daemon_set, stateful_set};
use crate::support::{Asked, Gateway, Namespace, Terminal, eventually, key};

/// From a Deployment's board to the preview of one more replica.
pub(super) fn preview_one_more(terminal: &Terminal) {
    terminal.press(&format!("w{}+{}", key::LEFT, key::ENTER));
}

/// What the page says, whichever way its lines are wrapped.
#[track_caller]
pub(super) fn says(terminal: &Terminal, text: &str) {
    let words = |screen: &str| screen.replace(['│', '─'], " ").split_whitespace().collect::<Vec<_>>().join(" ");
    terminal.wait_until(text, |screen| words(screen).contains(text));
}

pub(super) fn close_preview(terminal: &Terminal) {
    terminal.press(&key::ESC.repeat(2));
    terminal.wait_for("Budgets");
}

#[test]
#[ignore = "needs a cluster"]
fn w_and_enter_end_a_deadlock() {
    let ns = Namespace::staged("quota");
    let terminal = open(dashboard(&ns), "STUCK");
    terminal.press("w");
    says(&terminal, "way out of the deadlock: maxUnavailable 25% → 1");
    terminal.press(key::ENTER);
    says(&terminal, "available pods may fall from 2 to 1");
    confirm(&terminal, "", "apply");
    terminal.wait_for("Changed: maxUnavailable 25% → 1.");
    assert_eq!(
        ns.get("deploy/api")["spec"]["strategy"]["rollingUpdate"],
        json!({"maxSurge": "25%", "maxUnavailable": 1})
    );
    ns.wait_for("deploy/api", |api| api["status"]["updatedReplicas"].as_i64() > Some(0));
}

#[test]
#[ignore = "needs a cluster"]
fn a_change_that_lands_after_the_preview_is_not_overwritten_and_quitting_waits() {
    let ns = released("settings-race", &[]);
    let gateway = Gateway::start(&ns.cluster);
    let mut terminal = open(dashboard(&ns).kubeconfig(gateway.kubeconfig(&ns)), "COMPLETE");
    let answer = hold(&gateway, Asked::is_write);
    confirm(&terminal, "w+\r", "apply");
    eventually("the write", || gateway.asked().into_iter().find(Asked::is_write).ok_or("none"));
    ns.patch("deploy/api", json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 3}}}}));
    answer();
    says(&terminal, "have changed since the preview. Nothing was changed");

    // The what-if has taken the other change in, and still holds ours.
    let answer = hold(&gateway, Asked::is_write);
    terminal.press(key::ESC);
    confirm(&terminal, key::ENTER, "apply");
    terminal.press("q");
    terminal.wait_for("Waiting for the write to finish");
    answer();
    terminal.exits(0);
    terminal.wait_for("Changed: maxSurge 25% → 30%.");
    assert_eq!(
        ns.get("deploy/api")["spec"]["strategy"]["rollingUpdate"],
        json!({"maxSurge": "30%", "maxUnavailable": 3})
    );
}

#[test]
#[ignore = "needs a cluster"]
fn each_kind_takes_the_settings_that_it_has() {
    let ns = Namespace::new("settings-kinds");
    let mut db = stateful_set("db", 2);
    db["spec"]["template"]["spec"]["schedulerName"] = "nobody".into();
    db["spec"]["updateStrategy"] = json!({"type": "RollingUpdate"});
    db["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": "Delete"});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    db["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    create(&ns, db);
    create(&ns, daemon_set("agent"));
    let strategy = |target| ns.get(target)["spec"]["updateStrategy"].take();

    let terminal = open(ns.rolltop(&["sts/db"]), "db-0");
    for partition in [1, 2] {
        confirm(&terminal, "w\t+\r", "apply");
        terminal.wait_for_all(&[
            &format!("Changed: partition {} → {partition}.", partition - 1),
            &format!("unavailable 1, partition {partition}"),
        ]);
        assert_eq!(strategy("sts/db")["rollingUpdate"]["partition"], partition);
    }
    // Only a server whose feature gate is on fills the field in.
    if strategy("sts/db")["rollingUpdate"]["maxUnavailable"].is_null() {
        terminal.press("w+\r");
        says(&terminal, "its feature gate MaxUnavailableStatefulSet is off.");
        close_preview(&terminal);
    }
    terminal.press(&format!("w{}-\r", key::LEFT));
    says(&terminal, "Blocked: This deletes the claims of db-1, and their data");
    says(&terminal, "type db");
    confirm(&terminal, "\rdb", "apply");
    terminal.wait_for("Changed: replicas 2 → 1.");

    let terminal = open(ns.rolltop(&["ds/agent"]), "COMPLETE");
    terminal.press("w+\r");
    says(&terminal, "That cannot be applied: a DaemonSet takes either maxSurge or maxUnavailable");
    confirm(&terminal, "\t-\r", "apply");
    terminal.wait_for_all(&["Changed: maxSurge 0 → 1, maxUnavailable 1 → 0.", "surge 1, unavailable 0"]);
    terminal.press("w\t\t\t\t+\r");
    terminal.wait_for_all(&["strategy RollingUpdate → OnDelete", "Enter: apply"]);
    terminal.press("c");
    terminal.wait_for("Copied");
    paste(&ns, &Value::from(terminal.clipboard()));
    says(&terminal, "have changed since the preview");
    assert_eq!(strategy("ds/agent"), json!({"type": "OnDelete"}));
}

#[test]
#[ignore = "needs a cluster"]
fn helm_and_an_autoscaler_are_named_for_what_they_set() {
    let ns = Namespace::new("settings-owners");
    helm::upgrade(&ns, 4, &["--set", "replicas=0"]);
    let terminal = open(dashboard(&ns), "COMPLETE");
    preview_one_more(&terminal);
    says(&terminal, "Helm release api sets this too, so its next upgrade fails without --force-conflicts.");
    close_preview(&terminal);

    ns.kubectl(&["autoscale", "deploy/api", "--min=2", "--max=3"]);
    preview_one_more(&terminal);
    says(&terminal, "Blocked: The autoscaler api keeps the replicas from 2 to 3");
    close_preview(&terminal);

    terminal.press("w+\r");
    let screen =
        terminal.wait_until("the checks", |screen| screen.contains("Enter: apply") && !screen.contains("checking"));
    assert!(!screen.contains("Helm release") && !screen.contains("autoscaler"), "{screen}");
}
