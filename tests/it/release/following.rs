//! Who is in a release, who is to blame, and what was applied.

use serde_json::{Value, json};

use crate::helm::helm_in;
use crate::support::{Namespace, Output, await_seconds, deployment, rolltop, until};

/// Installs or upgrades the release `shop` to these objects.
fn ship(ns: &Namespace, objects: &[Value]) -> Output {
    helm_in(ns, 4, &["upgrade", "--install", "shop", &chart(ns, objects)])
}

fn chart(ns: &Namespace, objects: &[Value]) -> String {
    let folder = ns.file("unused", "").with_file_name("chart");
    crate::helm::write(&folder, "Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    let documents: Vec<_> = objects.iter().map(|object| format!(" {object}")).collect();
    crate::helm::write(&folder, "templates/all.yaml", documents.join("\n---\n"));
    folder.to_str().unwrap().into()
}

fn app(name: &str, tag: &str, replicas: u32) -> Value {
    let mut app = deployment(name, replicas);
    app["spec"]["template"]["spec"]["containers"][0]["image"] = format!("lab.invalid/app:{tag}").into();
    app
}

fn config(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"mode": value}})
}

fn job(name: &str, tag: &str) -> Value {
    let container = json!({"name": "run", "image": format!("lab.invalid/app:{tag}"), "command": ["true"]});
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}})
}

fn release_line(ns: &Namespace) -> Value {
    let look = ns.rolltop(&["status", "helm/shop", "--watch=false", "-o", "json"]);
    look.run().json_lines().pop().unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_check_counts_against_what_the_release_changed() {
    let ns = Namespace::new("blame-check");
    ship(&ns, &[app("web", "v1", 0), app("mail", "v1", 0), config("a")]).exits(0);
    ns.settle_named("mail");
    await_seconds(1);
    let blamed = || {
        let gate = ns.rolltop(&["status", "helm/shop", "--patience", "0s", "--check", "false", "-o", "json"]);
        let line = gate.run().exits(3).json_lines().pop().unwrap();
        assert_eq!(crate::support::codes(&line["causes"]), ["check-failed"], "{line}");
        line["causes"][0]["members"].clone()
    };
    ship(&ns, &[app("web", "v2", 0), app("mail", "v1", 0), config("a")]).exits(0);
    assert_eq!(blamed(), json!(["deploy/web"]));
    ship(&ns, &[app("web", "v2", 0), app("mail", "v1", 0), config("b")]).exits(0);
    assert_eq!(blamed(), json!([]));

    let named = ns.rolltop(&["status", "web", "mail", "--patience", "0s", "--check", "false"]).run().exits(3);
    assert!(named.stderr.contains("/web: it has been") && !named.stderr.contains("/mail: "), "{named}");
}

#[test]
#[ignore = "needs a cluster"]
fn the_live_objects_tell_what_was_applied() {
    let ns = Namespace::new("applied");
    ship(&ns, &[app("web", "v1", 0), job("seed", "v1")]).exits(0);
    // A Job's template cannot be changed.
    ship(&ns, &[app("web", "v2", 0), job("seed", "v2")]).exits(1);
    let gate = ns.rolltop(&["status", "helm/shop", "--patience", "0s"]);
    gate.run().exits(3).prints("Revision 2 has been applied only in part, and not to job/seed.");
    ship(&ns, &[app("web", "v1", 0), job("seed", "v2")]).exits(1);
    gate.run().exits(3).prints("Nothing of revision 3 has been applied");
}

#[test]
#[ignore = "needs a cluster"]
fn a_helm_that_was_killed_after_its_hook_has_applied_its_objects() {
    let ns = Namespace::new("applied-killed");
    ship(&ns, &[app("web", "v1", 0)]).exits(0);
    let mut hook = job("prepare", "v1");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-upgrade"});
    let mut gate = ns.rolltop(&["status", "helm/shop", "--revision", "2", "--patience", "0s"]).spawn();
    let broken = chart(&ns, &[app("web", "v9", 1), hook]);
    let helm = crate::helm::helm(4).kubeconfig(ns.cluster.kubeconfig());
    let helm = helm.args(["upgrade", "shop", &broken, "--wait", "-n", &ns.name]).spawn();
    ns.wait_for("deploy/web", |web| web["spec"]["replicas"] == 1);
    helm.signal("KILL");
    gate.finish().exits(3).prints("Cause (image-pull)").prints("(pending-upgrade)");
}

#[test]
#[ignore = "needs a cluster"]
fn the_advice_for_an_uninstalled_release_works() {
    let ns = Namespace::new("uninstalled");
    ship(&ns, &[app("web", "v1", 0)]).exits(0);
    ship(&ns, &[app("web", "v2", 0)]).exits(0);
    helm_in(&ns, 4, &["uninstall", "shop", "--keep-history"]).exits(0);
    let gate = ns.rolltop(&["status", "helm/shop"]);
    let told = gate.run().exits(1).complains("uninstalled").prints("helm rollback shop 2 -n");
    assert!(!told.stdout.contains("helm upgrade"), "{told}");
    helm_in(&ns, 4, &["rollback", "shop", "2"]).exits(0);
    gate.run().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn namesakes_in_two_namespaces_are_two_members_and_flux_keeps_its_records_elsewhere() {
    let (ns, target) = (Namespace::new("namesakes"), Namespace::new("namesakes-target"));
    let there = |tag| {
        let mut there = app("web", tag, 0);
        there["metadata"]["namespace"] = json!(target.name);
        there["metadata"]["labels"] =
            json!({"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": ns.name});
        there
    };
    ship(&ns, &[app("web", "v1", 0), there("v1")]).exits(0);
    ship(&ns, &[app("web", "v1", 0), there("v2")]).exits(0);
    let table = ns.rolltop(&["status", "helm/shop"]).run().exits(0).stdout;
    let row = |namespace: &str| table.lines().find(|row| row.starts_with(&format!("{namespace} "))).unwrap();
    assert!(row(&ns.name).contains("unchanged") && row(&target.name).contains("complete"), "{table}");

    let mut gate = target.rolltop(&["status", "helm/shop", "--revision", "3"]).spawn();
    gate.line("the second revision", |line| line.contains("#2"));
    ship(&ns, &[app("web", "v1", 0), there("v3")]).exits(0);
    gate.finish().exits(0).prints("#2 → #3");
}

#[test]
#[ignore = "needs a cluster"]
fn members_fail_for_one_reason_only_if_their_facts_are_equal() {
    let ns = Namespace::new("facts");
    let failing = |name, status| {
        let mut app = app(name, "v1", 1);
        let script = format!("echo $(date +%FT%T) ERROR upstream answered {status}; exit 1");
        app["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
        app
    };
    ship(&ns, &[failing("one", 404), failing("two", 503), failing("three", 503)]).exits(0);
    let members = || {
        let causes = release_line(&ns)["causes"].take();
        let mut members: Vec<_> = causes.as_array().unwrap().iter().map(|it| it["members"].to_string()).collect();
        members.sort();
        members.concat()
    };
    until("two causes", members, |members| members == r#"["deploy/one"]["deploy/three","deploy/two"]"#);
}

#[test]
#[ignore = "needs a cluster"]
fn a_replay_gives_the_live_exit_status_and_a_signal_closes_the_recording() {
    let ns = Namespace::new("replayed");
    ns.apply(app("web", "v1", 0));
    let manifest = |name, job| ns.file(name, json!({"kind": "List", "items": [app("web", "v1", 0), job]}).to_string());
    let mut expiring = job("gone", "v1");
    expiring["spec"]["ttlSecondsAfterFinished"] = 600.into();
    let (with_ttl, without_ttl) = (manifest("ttl.json", expiring), manifest("all.json", job("gone", "v1")));
    let recording = ns.file("gate.jsonl", "");
    let gate = |args: &[&str]| ns.rolltop(&["status", "--record-overwrite"]).arg("--record").arg(&recording).args(args);
    let replay = rolltop(["status", "--replay"]).arg(&recording);
    for (args, exit) in
        [(["-f", with_ttl.to_str().unwrap()], 0), (["-f", without_ttl.to_str().unwrap()], 3), (["web", "job/gone"], 1)]
    {
        gate(&args).arg("--patience=0s").run().exits(exit);
        replay.clone().arg("--patience=0s").run().exits(exit);
    }
    let mut waiting = gate(&["web", "--revision", "2", "--undo-on-failure"]).spawn();
    waiting.line("the first revision", |line| line.contains("rev 1"));
    waiting.signal("TERM");
    waiting.finish().exits(143).complains("Recorded.");
    let replayed = replay.args(["--revision", "2"]).run().exits(4);
    assert!(!replayed.stderr.contains("cut short"), "{replayed}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_whole_release_is_rewound() {
    let ns = Namespace::new("rewound");
    ship(&ns, &[app("web", "v1", 0), app("mail", "v1", 0)]).exits(0);
    let terminal = ns.rolltop(&["helm/shop"]).terminal(100, 24);
    terminal.wait_for_all(&["COMPLETE", "deploy/mail", "app:v1"]);
    ship(&ns, &[app("web", "v2", 0)]).exits(0);
    terminal.wait_for_all(&["#1 → #2", "Members (1)"]);
    terminal.press("<");
    terminal.wait_for_all(&["Members (2)", "deploy/mail"]);
    terminal.press("u");
    terminal.wait_for("This is the past");
    terminal.press(">");
    terminal.wait_for_all(&["#1 → #2", "Members (1)"]);
}
