//! `rolltop status` as a gate in CI.

use chrono::DateTime;
use serde_json::{Value, json};

use crate::support::{Namespace, Output, codes, deployment, rolltop};

/// Pods of this template become Ready when the test says so, with [`open`].
fn held() -> Value {
    json!({"readinessProbe": {"exec": {"command": ["test", "-e", "/tmp/go"]}, "periodSeconds": 1}})
}

fn open(ns: &Namespace, pod: &Value) {
    ns.kubectl(&["exec", pod.as_str().unwrap(), "--", "touch", "/tmp/go"]);
}

/// The container may end before the exec does, so its status says nothing.
fn kill(ns: &Namespace, pod: &str, program: &str) {
    ns.try_kubectl(&["exec", pod, "--", "sh", "-c", &format!("kill $(pidof {program})")], "");
}

fn states(output: &Output) -> Vec<String> {
    let mut states: Vec<_> =
        output.json_lines().iter().map(|line| line["state"].as_str().unwrap().to_owned()).collect();
    states.dedup();
    states
}

#[test]
fn wrong_usage_exits_with_2() {
    rolltop(["status", "api", "--timeout", "5"]).run().exits(2).complains("90s");
    rolltop(["status", "api", "--until", "done"]).run().exits(2).complains("drained");
    rolltop(["status", "api", "--patience=-1s"]).run().exits(2);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_slow_healthy_release_passes_with_no_patience_at_all() {
    let ns = Namespace::new("gate-slow");
    ns.deploy(2);
    let slow = "trap exit TERM; sleep 4; httpd -f -p 8080 -h /www & wait";
    ns.patch(
        "deploy/api",
        json!({"spec": {"minReadySeconds": 2, "template": {"spec": {
            "initContainers": [{"name": "migrate", "image": "lab.invalid/app:v1", "command": ["sleep", "2"]}],
            "containers": [{"name": "app", "command": ["sh", "-c", slow],
                "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1}}],
        }}}}),
    );
    let output = ns.follow(&["--patience=0s", "--until=drained"]).finish().exits(0);
    assert_eq!(states(&output).last().unwrap(), "complete");
    let mut lines = output.json_lines();
    lines.iter_mut().for_each(|line| line["time"] = Value::Null);
    assert!(lines.windows(2).all(|pair| pair[0] != pair[1]), "a line that says nothing new: {output}");
}

/// Each surge pod is refused or unschedulable until an old pod has gone, and that is how such a rollout works.
#[test]
#[ignore = "needs a cluster: run tests/run"]
fn taking_turns_with_old_pods_is_not_stuck() {
    let ns = Namespace::new("gate-turns");
    let mut api = deployment("api", 1);
    api["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}});
    api["spec"]["template"]["spec"]["containers"][0]["lifecycle"] =
        json!({"preStop": {"exec": {"command": ["sleep", "6"]}}});
    api["spec"]["template"]["spec"]["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "api"}}}]}});
    ns.apply(api);
    ns.settle();
    ns.release("v2");
    let output = ns.follow(&["--patience=5s"]).finish().exits(0);
    assert!(output.json_lines().iter().all(|line| !codes(&line["notes"]).contains(&"self-deadlock")), "{output}");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_stuck_release_fails_with_its_diagnosis() {
    let ns = Namespace::staged("bad-image");
    let output = ns.rolltop(&["status", "deploy/api", "--patience=2s"]).run().exits(3);
    let output =
        output.prints("app:v9 cannot be pulled").prints("--to-revision 1").complains("nothing was rolled back");
    let (time, news) = output.stdout.lines().next().unwrap().split_once(' ').unwrap();
    assert!(DateTime::parse_from_rfc3339(time).is_ok() && news.contains("stuck"), "{output}");
    assert!(!output.stdout.contains('\x1b'));

    ns.rolltop(&["status", "api", "--watch=false"]).run().exits(3);
    let waited = ns.rolltop(&["status", "api", "--timeout=3s", "--patience=1h"]).run();
    waited.exits(4).complains("The rollout goes on, and nothing was rolled back");
    assert!(!ns.requests().iter().any(|request| request.is_write()));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_release_that_is_repaired_within_the_patience_passes() {
    let ns = Namespace::staged("missing-secret");
    let mut status = ns.follow(&["--patience=1h"]);
    status.state("stuck");
    ns.kubectl(&["create", "secret", "generic", "db-login", "--from-literal=PASSWORD=hunter2"]);
    let output = status.finish().exits(0);
    assert!(!output.stdout.contains("hunter2"));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_passed_deadline_fails_at_once_and_its_undo_does_not() {
    let ns = Namespace::staged("deadline");
    ns.rolltop(&["status", "api", "--patience=1h"]).run().exits(3).prints("image-pull");
    ns.kubectl(&["rollout", "undo", "deploy/api"]);
    ns.follow(&["--patience=0s"]).finish().exits(0);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_paused_rollout_is_unfinished() {
    let ns = Namespace::staged("paused");
    ns.rolltop(&["status", "api", "--patience=1s"]).run().exits(4).complains("paused");
    let mut status = ns.follow(&["--patience=1h"]);
    status.state("paused");
    ns.kubectl(&["rollout", "resume", "deploy/api"]);
    assert_eq!(status.finish().exits(0).json_lines().last().unwrap()["revision"], 2);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn until_drained_waits_for_the_old_pods() {
    let ns = Namespace::staged("draining");
    assert_eq!(states(&ns.follow(&[]).finish().exits(0)), ["draining"]);
    ns.follow(&["--until=drained", "--watch=false"]).finish().exits(4);
    let mut status = ns.follow(&["--until=drained"]);
    for pod in status.state("draining")["terminating"].as_array().unwrap() {
        assert!(status.is_running());
        kill(&ns, pod["pod"].as_str().unwrap(), "sleep");
    }
    assert_eq!(states(&status.finish().exits(0)), ["draining", "complete"]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn stable_for_catches_a_crash_after_completion() {
    let ns = Namespace::new("gate-stable");
    ns.deploy(1);
    ns.follow(&["--stable-for=2s"]).finish().exits(0);
    let mut status = ns.follow(&["--stable-for=1h", "--patience=2s"]);
    status.state("complete");
    kill(&ns, "deploy/api", "httpd");
    let output = status.finish().exits(3).complains("degraded");
    assert_eq!(output.json_lines().last().unwrap()["causes"][0]["code"], "crash-loop");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_replaced_revision_exits_with_5() {
    let ns = Namespace::new("gate-replaced");
    ns.deploy(1);
    ns.patch_container(held());
    let (mut current, mut named, mut next) =
        (ns.follow(&[]), ns.follow(&["--revision=2"]), ns.follow(&["--revision=3"]));
    for status in [&mut current, &mut named, &mut next] {
        status.json("revision 2 at its probe", |report| report["causes"][0]["code"] == "readiness-probe");
    }
    ns.follow(&["--watch=false"]).finish().exits(4);
    ns.follow(&["--revision=1"]).finish().exits(5);
    ns.release("v2");
    current.finish().exits(5).complains("revision 2 has been replaced by revision 3");
    named.finish().exits(5);
    let report =
        next.json("revision 3 at its probe", |r| r["revision"] == 3 && r["causes"][0]["code"] == "readiness-probe");
    open(&ns, &report["causes"][0]["pods"][0]);
    next.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn several_targets_give_the_worst_status() {
    let ns = Namespace::staged("no-room");
    let mut idle = deployment("idle", 1);
    idle["spec"]["paused"] = true.into();
    ns.apply(idle);
    ns.apply(deployment("web", 1));
    let status = |targets: &[&str]| ns.rolltop(&["status", "--patience=1s", "-o", "json"]).args(targets).run();

    let lines = status(&["deploy/web", "deploy/idle", "deploy/api"]).exits(3).json_lines();
    let last = |name: &str| lines.iter().rfind(|line| line["name"] == name).unwrap()["state"].clone();
    assert_eq!([last("web"), last("idle"), last("api")], ["complete", "paused", "stuck"]);
    status(&["deploy/web", "deploy/idle"]).exits(4);
    status(&["deploy/api", "deploy/wbe"]).exits(1).complains("web");
    assert_eq!(status(&["deploy/api", "deploy/web", "--watch=false"]).exits(3).json_lines().len(), 2);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_deployment_deleted_meanwhile_is_an_error() {
    let ns = Namespace::staged("gated");
    let mut status = ns.follow(&[]);
    status.state("progressing");
    ns.kubectl(&["delete", "deploy/api"]);
    status.finish().exits(1).complains("deleted");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn without_a_terminal_the_dashboard_is_status() {
    let ns = Namespace::new("gate-pipe");
    ns.apply(deployment("api", 1));
    let output = ns.rolltop(&["deploy/api"]).run().exits(0).prints("/api complete");
    assert!(!output.stdout.contains('\x1b'));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_release_undone_before_it_has_a_replica_set_is_replaced() {
    let ns = Namespace::staged("recreate-held");
    let mut status = ns.follow(&["--patience", "1h"]);
    status.state("stuck");
    ns.release("v1");
    status.finish().exits(5).complains("the release being followed has been replaced");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_revision_that_a_pause_holds_back_is_not_waited_for() {
    let ns = Namespace::staged("paused");
    ns.rolltop(&["status", "api", "--revision", "2", "--patience", "0s"]).run().exits(4).complains("paused");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn pods_still_drain_after_their_replica_set_is_pruned() {
    let ns = Namespace::staged("draining");
    let mut status = ns.follow(&["--until", "drained"]);
    status.state("draining");
    ns.patch("deploy/api", r#"{"spec": {"revisionHistoryLimit": 0}}"#);
    let pruned = status.json("one revision", |line| line["revisions"].as_array().unwrap().len() == 1);
    assert_eq!((&pruned["state"], &pruned["budget"]["footprint"]), (&"draining".into(), &4.into()));
    assert!(pruned["lastGood"].is_null());
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_manifest_does_not_override_the_namespace_flag() {
    let ns = Namespace::new("mismatch");
    let manifest = ns.file("api.yaml", "{kind: Deployment, metadata: {name: api, namespace: prod}}");
    ns.rolltop(&["undo"]).arg("-f").arg(manifest).run().exits(2).complains("in namespace prod");
}
