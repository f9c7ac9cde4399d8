//! Several workloads without Helm: a manifest, a selector, and the whole cluster.

use serde_json::{Value, json};

use crate::support::{Namespace, await_seconds, deployment, key, rolltop, until};

fn labelled(name: &str) -> Value {
    let mut deployment = deployment(name, 1);
    deployment["metadata"]["labels"] = json!({"team": "shop"});
    deployment
}

fn job(name: &str, script: &str) -> Value {
    let container = json!({"name": "run", "image": "lab.invalid/app:v1", "command": ["sh", "-c", script]});
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": template}})
}

fn break_image(ns: &Namespace, name: &str) {
    ns.kubectl(&["set", "image", &format!("deploy/{name}"), "*=lab.invalid/app:v9"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_manifests_gate_covers_its_jobs_and_undoes_only_what_fails() {
    let ns = Namespace::new("release-file");
    let mut objects = vec![labelled("front"), labelled("orders"), job("seed", "true")];
    objects.iter().for_each(|object| ns.apply(object));
    let mut late = job("never-applied", "echo 'ERROR: no such table'; exit 1");
    late["spec"]["ttlSecondsAfterFinished"] = 600.into();
    objects.push(late.clone());
    let file = ns.file("all.json", json!({"kind": "List", "items": objects}).to_string());
    let gate = || ns.rolltop(&["status", "--patience", "0s"]).arg("-f").arg(&file);
    let log = gate().run().exits(0).prints("job/seed").complains("job/never-applied is not in");
    assert!(log.stdout.lines().count() <= 16, "{log}");

    ns.kubectl(&["rollout", "restart", "deploy"]);
    gate().args(["--revision", "2"]).run().exits(0);
    let without_ttl = ns.rolltop(&["status", "--patience", "0s", "-f", "-"]).stdin(job("other", "true").to_string());
    without_ttl.run().exits(3).prints("Cause (not-applied)");

    break_image(&ns, "orders");
    let log =
        gate().arg("--undo-on-failure").run().exits(3).prints("orders rolled back").complains("The undo has finished");
    log.prints("Cause (image-pull)").prints("undone");
    let writes = ns.requests().into_iter().filter(|request| request.is_write()).map(|request| request.uri);
    assert!(matches!(&Vec::from_iter(writes)[..], [only] if only.contains("deployments/orders")));

    ns.apply(late);
    let log = gate().arg("--undo-on-failure").run().exits(3).prints("Cause (job-failed)").prints("no such table");
    log.complains("Not undone. A Job has no revision");
    gate().args(["--undo-on-failure", "--readonly"]).run().exits(1).complains("read-only");
}

#[test]
#[ignore = "needs a cluster"]
fn a_manifest_fails_if_its_own_service_selects_nothing() {
    let ns = Namespace::new("release-service");
    let service = |name, app| {
        let spec = json!({"selector": {"app": app}, "ports": [{"port": 8080}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    };
    let gate = |objects: &[Value]| {
        objects.iter().for_each(|object| ns.apply(object));
        let file = ns.file("all.json", json!({"kind": "List", "items": objects}).to_string());
        ns.rolltop(&["status", "--patience", "0s"]).arg("-f").arg(file)
    };
    gate(&[labelled("web"), service("web", "web"), service("later", "not-yet")]).run().exits(0);

    // Without a manifest, only an edit says that a Service which selects nothing was this Deployment's.
    ns.apply(labelled("later"));
    ns.rolltop(&["status", "later"]).run().exits(0);
    await_seconds(1);

    let recording = ns.file("gate.jsonl", "");
    let broken = gate(&[labelled("web"), service("web", "wbe")]);
    let broken = broken.args(["--undo-on-failure", "--record-overwrite", "--record"]).arg(&recording);
    let failed = until("the gate to fail", || broken.run(), |run| run.stdout.contains("Cause (no-traffic)"));
    failed.exits(3).prints("it selects app=wbe").complains("Not undone");
    rolltop(["status", "--patience", "0s", "--replay"]).arg(&recording).run().exits(3).prints("it selects app=wbe");
    ns.rolltop(&["status", "web", "--patience", "0s"]).run().exits(3).prints("it selects app=wbe");

    // A Service that the manifest gives to another workload is not this one's, even while it is empty.
    gate(&[labelled("web"), deployment("green", 0), service("web", "green")]).run().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_is_offered_nothing_that_needs_a_rollout() {
    let ns = Namespace::new("release-job");
    ns.apply(job("migrate", "echo 'ERROR: no such table'; exit 1"));
    let terminal = ns.rolltop(&["job/migrate"]).terminal(80, 24);
    let screen = terminal.wait_for_all(&["no such table", "q quit"]);
    assert!(!screen.contains("u undo") && !screen.contains("esc back"), "{screen}");
    for key in ["u", "r", "P", "w"] {
        terminal.press(key);
        terminal.wait_for("A Job runs once");
        terminal.press("j");
        terminal.wait_for("q quit");
    }
    ns.rolltop(&["plan", "job/migrate"]).run().exits(2).complains("no rollout to plan");
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_on_failure_is_not_made_on_a_guess_or_past_a_blocker() {
    let ns = Namespace::new("release-unsure");
    let mut api = deployment("api", 1);
    api["spec"]["strategy"] = json!({"type": "Recreate"});
    let mut needy = deployment("needy", 1);
    needy["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
    ns.kubectl(&["create", "configmap", "settings"]);
    for (name, object) in [("api", api), ("needy", needy)] {
        ns.apply(object);
        ns.settle_named(name);
    }
    let container = json!({"name": "app", "image": "lab.invalid/app:v9", "envFrom": null});
    ns.patch("deploy/needy", json!({"spec": {"template": {"spec": {"containers": [container]}}}}));
    ns.kubectl(&["delete", "configmap", "settings"]);
    // The revision before the last has failed too, and no pod is left to show that the first ran well.
    for (revision, tag) in [(2, "v8"), (3, "v9")] {
        ns.release(tag);
        let is_its_pull = |status: &Value| status["causes"][0]["summary"].to_string().contains(tag);
        ns.status_when(&format!("revision {revision} to fail"), |it| it["state"] == "stuck" && is_its_pull(it));
    }
    let gate = ns.rolltop(&["status", "api", "needy", "--patience", "0s", "--undo-on-failure"]).run().exits(3);
    gate.complains("is only a guess").complains("missing-reference").complains("The undo is blocked");
    assert!(!ns.requests().iter().any(|request| request.is_write()));
}

#[test]
#[ignore = "needs a cluster"]
fn an_outage_comes_first_in_the_table_and_on_screen_and_u_works_from_there() {
    let ns = Namespace::new("release-triage");
    let team = format!("team={}", ns.name);
    for name in ["alpha", "beta", "zulu"] {
        let mut object = labelled(name);
        object["metadata"]["labels"]["team"] = json!(ns.name);
        if name == "zulu" {
            object["spec"]["strategy"] = json!({"type": "Recreate"});
        }
        ns.apply(object);
    }
    ns.rolltop(&["status", "-l", &team]).run().exits(0);
    let (list, release) = (ns.rolltop(&[]).terminal(100, 24), ns.rolltop(&["-l", &team]).terminal(100, 24));
    release.wait_for_all(&["COMPLETE", "Members (3)"]);
    for name in ["beta", "zulu"] {
        break_image(&ns, name);
    }
    for terminal in [&list, &release] {
        terminal.wait_for_all(&["OUTAGE", "stuck"]);
        assert!(terminal.find("OUTAGE").unwrap().1 < terminal.find("✗ stuck").unwrap().1);
    }
    release.wait_for("Why  deploy/beta, deploy/zulu");

    let everywhere = ns.cluster.rolltop(&["status", "-A", "-l", &team]);
    for (table, namespaces) in [(everywhere.run(), 1), (ns.rolltop(&[]).run(), 0)] {
        let table = table.exits(3).prints("image-pull: ");
        let rows: Vec<Vec<_>> =
            table.stdout.lines().map(|row| row.split_whitespace().skip(namespaces).take(2).collect()).collect();
        assert_eq!(
            rows,
            [["NAME", "STATE"], ["deploy/zulu", "outage"], ["deploy/beta", "stuck"], ["deploy/alpha", "complete"]]
        );
    }
    let lines = everywhere.args(["-o", "json"]).run().exits(3).json_lines();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["state"])), ["complete", "stuck", "stuck"]);

    list.press("u");
    list.wait_for_all(&["deploy/zulu", "Enter: undo to rev 1"]);
    list.press(key::ENTER);
    release
        .wait_until("the outage to end", |screen| !screen.contains("OUTAGE") && screen.contains("Why  deploy/beta ─"));
    let mut fourth = labelled("gamma");
    fourth["metadata"]["labels"]["team"] = json!(ns.name);
    ns.apply(fourth);
    release.wait_for("Members (4)");
}
