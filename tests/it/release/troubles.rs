//! Each way of breaking the chart is named on the screen and by the gate, and mended by `u`, Enter.

use serde_json::{Value, json};

use super::Shop;
use crate::support::{Terminal, key, rolltop, until};

/// The value that breaks it, the cause, the members that it is about, and what both screen and gate say.
const TROUBLES: [(&str, &str, &[&str], &[&str]); 6] = [
    ("web.tag=v9", "image-pull", &["deploy/web"], &["web app:v1 → app:v9"]),
    (
        "dbHost=db-new",
        "crash-loop",
        &["deploy/api", "deploy/web"],
        &["DB_HOST: db → db-new", "cannot resolve db-new", "ConfigMap shop-config"],
    ),
    ("web.selects=wbe", "no-traffic", &["deploy/web"], &["Service web has no endpoints", "app=wbe"]),
    ("db.tag=v9", "image-pull", &["sts/db"], &["db app:v1 → app:v9"]),
    ("agent.tag=v9", "image-pull", &["ds/agent"], &["agent app:v1 → app:v9"]),
    ("migration=bad", "job-failed", &["job/migrate"], &["relation orders is locked", "has been applied: revision"]),
];

/// As one line, since the screen wraps its sentences.
fn shows(terminal: &Terminal, texts: &[&str]) {
    let unwrapped = |screen: &str| screen.split_whitespace().collect::<Vec<_>>().join(" ");
    terminal.wait_until(&texts.join(", "), |screen| texts.iter().all(|text| unwrapped(screen).contains(text)));
}

fn generations(shop: &Shop) -> [(&'static str, Value); 4] {
    ["deploy/web", "deploy/api", "sts/db", "ds/agent"]
        .map(|name| (name, shop.ns.get(name)["metadata"]["generation"].take()))
}

fn each_trouble_is_named_and_mended(major: u8) {
    let shop = Shop::install(major);
    let recording = shop.ns.file("release.jsonl", "");
    let dashboard = shop.rolltop(&["helm/shop", "--record-logs", "--record-overwrite"]).arg("--record").arg(&recording);
    let mut terminal = dashboard.terminal(100, 30);
    shows(&terminal, &["COMPLETE", "helm/shop #1", "sts/db", "ds/agent"]);
    for (at, (value, code, members, texts)) in TROUBLES.into_iter().enumerate() {
        let (good, before) = (2 * at + 1, generations(&shop));
        shop.upgrade(value).exits(i32::from(code == "job-failed"));
        shows(&terminal, &[texts, &[code]].concat());
        let gate = shop.rolltop(&["status", "helm/shop", "--patience", "0s"]).run().exits(3);
        texts.iter().fold(gate, |gate, text| gate.prints(text)).prints(&format!("Cause ({code})"));
        let look = shop.rolltop(&["status", "helm/shop", "--watch=false", "-o", "json"]);
        until(
            "one cause for all of them",
            || look.run().json_lines().pop().unwrap(),
            |line| line["causes"][0]["code"] == code && line["causes"][0]["members"] == json!(members),
        );

        terminal.press("u");
        shows(&terminal, &[&format!("Enter: undo to #{good}")]);
        terminal.press(key::ENTER);
        shows(&terminal, &["COMPLETE", &format!("helm/shop #{}", good + 2)]);
        assert!(!terminal.text().contains("does not restore"), "{}", terminal.text());
        let healthy = |all: [(&'static str, Value); 4]| {
            Vec::from_iter(all.into_iter().filter(|(name, _)| !members.contains(name) || code == "no-traffic"))
        };
        assert_eq!(healthy(generations(&shop)), healthy(before), "{value}");
    }
    assert_eq!(shop.writes(), ["delete pods"]);
    terminal.press("q");
    terminal.exits(0);

    let replay = rolltop(["replay", "--stopped"]).arg(&recording).terminal(100, 30);
    shows(&replay, &["helm/shop #1", "COMPLETE"]);
    replay.press(">");
    shows(&replay, &["helm/shop #13", "COMPLETE"]);
    let replayed =
        |revision| rolltop(["status", "--patience", "0s", "--revision", revision, "--replay"]).arg(&recording).run();
    replayed("6").exits(3).prints("Service web has no endpoints");
    // The rest of the line is masked, since it comes from the Job's command.
    replayed("12").exits(3).prints("Job migrate has failed: ERROR");
    let report = rolltop(["export", "--full"]).arg(&recording).run().exits(0).stdout;
    let of_release = report.split_once("# Rollout of").unwrap().0;
    assert!(of_release.starts_with("# Release helm/shop"), "{of_release}");
    for text in ["DB\\_HOST", "(`no-traffic`)", "(`job-failed`)", "an undo, which made Helm revision \\#13"] {
        assert!(of_release.contains(text), "{text} is not in {of_release}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn each_trouble_is_named_and_mended_with_helm_3() {
    each_trouble_is_named_and_mended(3);
}

#[test]
#[ignore = "needs a cluster"]
fn each_trouble_is_named_and_mended_with_helm_4() {
    each_trouble_is_named_and_mended(4);
}

#[test]
#[ignore = "needs a cluster"]
fn a_member_on_its_own_agrees_with_the_release_and_points_to_the_rollback() {
    let shop = Shop::install(4);
    let rollback = format!("rolltop undo helm/shop -n {}", shop.ns.name);
    let gate = |target| shop.rolltop(&["status", target, "--patience", "0s"]);
    shop.rolltop(&["status", "shop"]).run().exits(1).complains("write helm/shop");

    shop.upgrade("web.selects=wbe").exits(0);
    until("the Service to be empty", || gate("deploy/web").run(), |run| run.stdout.contains("Cause (no-traffic)"))
        .exits(3)
        .prints("it selects app=wbe")
        .prints(&rollback)
        .prints("An undo would not help");
    shop.rolltop(&[]).run().exits(3).prints("no-traffic: Service web has no endpoints");
    let member = shop.rolltop(&["deploy/web"]).terminal(100, 30);
    member.wait_for_all(&["no endpoints", "u undo helm/shop"]);
    member.press("u");
    shows(&member, &["service/web", "wbe → web", "Enter: undo to #1"]);
    let release = gate("helm/shop").arg("--undo-on-failure").run().exits(3);
    release.prints("An undo of the release would help").complains("The undo has finished");
    gate("deploy/web").run().exits(0);

    shop.upgrade("dbHost=db-new").exits(0);
    until("the config to be blamed", || gate("deploy/api").run(), |run| run.stdout.contains(&rollback));
    shop.rolltop(&["undo", "deploy/api", "--dry-run"])
        .run()
        .prints(&format!("Undo the whole Helm release: {rollback}"));

    let terminal = shop.rolltop(&["helm/shop"]).terminal(100, 30);
    terminal.wait_for("deploy/api");
    terminal.press("\x13");
    terminal.wait_for(&format!("rolltop-{}-shop-", shop.ns.name));
}

#[test]
#[ignore = "needs a cluster"]
fn a_healthy_upgrade_passes_and_its_members_come_and_go() {
    let shop = Shop::install(4);
    let terminal = shop.rolltop(&["helm/shop"]).terminal(80, 24);
    shows(&terminal, &["COMPLETE", "Members (4)"]);
    let mut gate = shop.rolltop(&["status", "helm/shop", "--revision", "2", "--undo-on-failure"]).spawn();
    gate.line("the first revision", |line| line.contains("#1"));
    shop.upgrade("web.tag=v2,workers=1,dbPassword=second-password").exits(0);
    let log = gate.finish().exits(0).prints("DB_PASSWORD changed").prints("deploy/worker-0").prints("unchanged");
    assert!(!log.stdout.contains("-password") && log.stdout.lines().count() < 30, "{log}");
    shows(&terminal, &["COMPLETE", "#1 → #2", "deploy/worker-0", "job/migrate"]);
    terminal.press("d");
    shows(&terminal, &["Secret shop-secret", "DB_PASSWORD changed"]);
    terminal.press(key::ESC);
    shop.upgrade("web.tag=v2").exits(0);
    terminal.wait_until("the worker to go", |screen| screen.contains("#2 → #3") && screen.contains("Members (5)"));
    assert_eq!(shop.writes(), [""; 0]);

    shop.ns.kubectl(&["delete", "deploy/api"]);
    shows(&terminal, &["DEGRADED", "missing-member"]);
    shop.look("missing-member");
}

#[test]
#[ignore = "needs a cluster"]
fn a_hooks_log_is_caught_before_helm_deletes_its_job() {
    let shop = Shop::install(4);
    let terminal = shop.rolltop(&["helm/shop"]).terminal(100, 30);
    shows(&terminal, &["COMPLETE"]);
    shop.upgrade("migration=bad").exits(1);
    for cause in ["job-failed", "release-failed"] {
        assert_eq!(shop.look(cause)["state"], "failed");
    }
    shop.rolltop(&["status", "job/migrate"]).run().exits(3).prints("relation orders is locked");
    shop.upgrade("migration=bad,backoffLimit=1,hookPolicy=hook-failed\\,before-hook-creation").exits(1);
    shop.ns.wait_for("pods", |pods| !pods.to_string().contains("migrate-"));
    shows(&terminal, &["FAILED", "helm/shop #3", "relation orders is locked"]);
    shop.rolltop(&["status", "helm/shop"])
        .run()
        .exits(3)
        .prints("deleted with its log")
        .prints("Nothing of revision 3");
}

#[test]
#[ignore = "needs a cluster"]
fn a_members_own_screen_shows_the_config_that_changed() {
    let shop = Shop::install(4);
    shop.upgrade("dbHost=db-new").exits(0);
    let terminal = shop.rolltop(&["helm/shop"]).terminal(100, 30);
    shows(&terminal, &["crash-loop"]);
    terminal.press(key::ENTER);
    shows(&terminal, &["› deploy/", "DB_HOST: db → db-new", "Budgets"]);
    terminal.press(key::ESC);
    shows(&terminal, &["Members (5)"]);
    terminal.press("l");
    shows(&terminal, &["FATAL cannot resolve db-new", "esc back"]);
    terminal.wait_gone("Members (5)");
}
