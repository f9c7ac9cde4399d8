//! Whether a rollout serves: what the lab's recorded cases cannot show.

use std::process::Command;

use serde_json::json;

use crate::support::{Namespace, READ_CORE, codes, deployment, rolltop, until};

/// Revision 1 has the label `tier: front`, and revision 2 has `tier: frontend`. Service api selects this value.
fn relabelled(prefix: &str, selected: &str) -> Namespace {
    let ns = Namespace::new(prefix);
    let spec = json!({"selector": {"app": "api", "tier": selected}, "ports": [{"port": 8080}]});
    ns.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}, "spec": spec}));
    for tier in ["front", "frontend"] {
        let mut deployment = deployment("api", 1);
        deployment["spec"]["template"]["metadata"]["labels"]["tier"] = tier.into();
        ns.apply(deployment);
        ns.settle();
    }
    ns
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn an_empty_service_fails_the_gate_unless_it_may_not_be_read() {
    let ns = relabelled("empty-service", "front");
    ns.rolltop(&["status", "api", "--patience", "0s"]).run().exits(3).prints("tier=frontend");
    ns.rolltop(&[]).terminal(120, 24).wait_for_all(&["OUTAGE", "Service api has no endpoints"]);
    // Without the label, it would read other tests' pods, and those tests count the requests in their namespaces.
    let label = format!("test={}", ns.name);
    ns.kubectl(&["label", "deploy/api", &label]);
    let everywhere = ns.cluster.rolltop(&["-A", "-l", &label]).terminal(160, 24);
    everywhere.wait_for_all(&["OUTAGE", "Service api has no endpoints"]);
    let services = [READ_CORE, &[("", "services", "list,watch")]].concat();
    for (account, rules, unread) in [("core", READ_CORE, "Services"), ("services", &services[..], "EndpointSlices")] {
        let gate = ns.rolltop(&["status", "api", "-o", "json"]).kubeconfig(ns.account(account, rules));
        let report = gate.run().exits(0).json_lines().pop().unwrap();
        assert!(codes(&report["notes"]).contains(&"not-permitted"), "{report}");
        assert!(report["notes"].to_string().contains(&format!("may not read {unread}")), "{report}");
    }
    // Whether the cluster has Rollouts depends on which tests have run.
    let rules = [READ_CORE, &[("argoproj.io", "rollouts", "list,watch")]].concat();
    let table = ns.rolltop(&[]).kubeconfig(ns.account("list", &rules)).run().exits(0);
    table.complains("Not checked: StatefulSets, DaemonSets, Jobs and Services could not be listed.");
    ns.rolltop(&["undo", "api", "--yes"]).run().exits(0);
    let served = json!([{"revision": 3, "count": 1}]);
    ns.status_when("the endpoint", |report| report["services"][0]["endpoints"]["ready"] == served);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn an_open_list_sees_a_release_that_changes_only_a_service() {
    let ns = Namespace::new("edited-service");
    let of_helm = json!({"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": ns.name});
    let select = |app: &str| {
        let metadata = json!({"name": "api", "annotations": of_helm});
        let spec = json!({"selector": {"app": app}, "ports": [{"port": 8080}]});
        ns.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}));
    };
    let mut deployment = deployment("api", 1);
    deployment["metadata"]["annotations"] = of_helm.clone();
    ns.apply(deployment);
    select("api");
    ns.settle();
    let list = ns.rolltop(&[]).terminal(120, 24);
    list.wait_for("✓ complete");
    select("apii");
    list.wait_for_all(&["OUTAGE", "it selects app=apii"]);
    select("api");
    list.wait_for("✓ complete");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_gate_that_passes_still_prints_its_notes_on_services() {
    let ns = Namespace::new("noted-service");
    let spec = json!({"selector": {"app": "apii"}, "ports": [{"port": 8080}]});
    ns.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}, "spec": spec}));
    ns.deploy(1);
    ns.apply(deployment("other", 0));
    ns.settle();
    for targets in [&["api"][..], &["api", "other"]] {
        let passed = ns.rolltop(&["status"]).args(targets).run().exits(0);
        assert_eq!(passed.stdout.matches("selector-mismatch").count(), 1, "{passed}");
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_gate_that_starts_afterwards_reads_the_events_and_undoes() {
    let ns = relabelled("late-gate", "front");
    let gate = ns.rolltop(&["status", "api", "--patience", "0s", "--undo-on-failure"]);
    gate.run().exits(3).complains("The undo has finished");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn an_undo_that_would_empty_the_service_is_refused() {
    let ns = relabelled("moved-service", "frontend");
    ns.rolltop(&["status", "api", "--patience", "0s"]).run().exits(0);
    let refused = ns.rolltop(&["undo", "api", "--to-revision", "1", "--yes"]).run().exits(3);
    assert!(refused.to_string().contains("Service api would have no endpoints"), "{refused}");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_failing_check_is_masked_recorded_and_not_run_by_a_replay() {
    let ns = Namespace::new("check");
    ns.deploy(0);
    ns.settle();
    ns.rolltop(&["status", "api", "--watch=false", "--check", "true"]).run().exits(0);
    let runs = ns.file("runs", "");
    let recording = runs.with_file_name("recording.jsonl");
    let check = format!("echo run >>{}; echo refused with token=abcd1234efgh; exit 22", runs.display());
    let gate = ns.rolltop(&["status", "api", "--patience", "0s", "--check", &check]).arg("--record").arg(&recording);
    gate.run().exits(3).prints("check-failed").prints("exits with 22: refused with token=<masked>");
    let read = |file| std::fs::read_to_string(file).unwrap();
    assert!(!read(&recording).contains("refused"));
    let runs_before = read(&runs);
    rolltop(["status", "--patience", "0s", "--replay"]).arg(&recording).run().exits(3).prints("exits with 22");
    assert_eq!(read(&runs), runs_before);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_processes_of_a_check_end_with_rolltop_even_if_it_is_killed() {
    let ns = Namespace::new("check-processes");
    ns.deploy(0);
    let file = ns.file("pid", "");
    let check = format!("trap '' INT TERM HUP; sleep 600 & echo $! >{}; wait", file.display());
    let gate = ns.rolltop(&["status", "api", "--check", &check, "--check-timeout", "10m"]).spawn();
    let pid = until("the check to start", || std::fs::read_to_string(&file).unwrap(), |pid| pid.ends_with('\n'));
    let state = || {
        let listed = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
        String::from_utf8(listed.stdout).unwrap().trim().to_owned()
    };
    assert!(!state().is_empty());
    gate.signal("KILL");
    until("the check to end", state, |state| state.is_empty() || state.starts_with('Z'));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_long_log_is_read_in_bounded_pieces() {
    let ns = Namespace::new("log-flood");
    let mut deployment = deployment("api", 1);
    let flood = "trap exit TERM; while :; do yes ERROR no table | head -1000; sleep 2; done";
    deployment["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["sh", "-c", flood]);
    ns.apply(deployment);
    let mut status = ns.rolltop(&["status", "api", "-o", "json", "--stable-for", "1h"]).spawn();
    let report = status.json("the note", |report| codes(&report["notes"]).contains(&"no-baseline"));
    assert!(report["notes"].to_string().contains("ERROR no table"), "{report}");
    let reads =
        || ns.requests().into_iter().filter(|request| request.resource == "pods/log").map(|request| request.uri);
    let reads = until("the reads", || reads().collect::<Vec<_>>().join("\n"), |reads| !reads.is_empty());
    for read in reads.lines() {
        assert!(
            read.contains("tailLines=500") && read.contains("limitBytes=65536") && !read.contains("follow"),
            "{read}"
        );
    }
}

#[test]
fn a_check_that_could_prove_nothing_is_wrong_usage() {
    rolltop(["status", "api", "--check", " "]).run().exits(2).complains("it is empty");
    rolltop(["status", "--replay", "file", "--check", "true"]).run().exits(2).complains("--replay");
    rolltop(["--check", "true", "status", "api"]).run().exits(2).complains("after the command");
}
