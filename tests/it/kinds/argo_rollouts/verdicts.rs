//! States, causes and the gate.

use serde_json::json;

use super::*;
use crate::support::{codes, deployment};

fn says(status: &Value, text: &str) {
    assert!(status.to_string().contains(text), "wanted {text:?} in {status:#}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_canary_is_followed_through_its_steps() {
    let rollout = Rollout::stable("steps", canary());
    rollout.is("complete", "Healthy");
    // The status is still that of the revision before.
    rollout.set_template(template("v2"));
    rollout.is("progressing", "Progressing");
    let mut promoted = rollout.ns.rolltop(&["status", "rollout/api", "--until", "promoted", "-o", "json"]).spawn();
    promoted.state("progressing");
    rollout.replica_set(2, template("v2"), 1);
    rollout.wait_for_pods(2);

    rollout.report(2, 1, rollout.analysis("Running", &["0.01", "0.06", "0.0712345678"]));
    let status = rollout.is("progressing", "Progressing");
    assert_eq!((&status["steps"]["step"], &status["lastGood"]), (&json!(2), &json!(1)));
    rollout
        .run("status", &["--watch=false"])
        .prints("app:v1 → v2 (rev 1 → 2)")
        .prints("error-rate: 0.01 0.06 0.0712346 (needs result[0] < 0.05); 1 more failure aborts")
        .prints("canary  rev 2: 1 of 1 available, 50% of the Ready pods");

    rollout.report(2, 1, paused(2, "CanaryPauseStep"));
    says(&rollout.is("held", "Suspended"), "Step 3 of 4: waiting for you to promote it.");
    rollout.run("status", &[]).exits(0);
    promoted.state("held");
    rollout.patch(json!({"spec": {"paused": true}}));
    rollout.report(2, 1, paused(2, "CanaryPauseStep"));
    rollout.is("paused", "Suspended");
    rollout.run("status", &["--watch=false"]).exits(4);
    rollout.patch(json!({"spec": {"paused": false}}));

    rollout.report(2, 1, paused(3, "CanaryPauseStep"));
    says(&rollout.is("progressing", "Suspended"), "a pause of 1h30m, until ");
    // All of its pods are new and available, and it is still not promoted.
    rollout.scale(1, 0);
    rollout.report(2, 1, merged(paused(3, "CanaryPauseStep"), json!({"replicas": 1})));
    rollout.is("progressing", "Suspended");
    assert!(promoted.is_running());
    rollout.report(2, 2, json!({"phase": "Healthy", "currentStepIndex": 4}));
    rollout.is("complete", "Healthy");
    promoted.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_pause_never_passes_with_a_failing_canary() {
    let rollout = Rollout::releasing("broken", canary(), "no-such-tag");
    rollout.report(2, 1, paused(2, "CanaryPauseStep"));
    let mut gate = rollout.ns.rolltop(&["status", "ro/api", "--patience", "1s", "-o", "json"]).spawn();
    let lines = gate.finish().exits(3).json_lines();
    assert!(lines.iter().all(|line| line["state"] != "held"));
    assert_eq!(codes(&lines.last().unwrap()["causes"]), ["image-pull"]);
}

#[test]
#[ignore = "needs a cluster"]
fn what_stops_a_canary_is_named() {
    let rollout = Rollout::releasing("stopped", canary(), "v2");
    rollout.wait_for_pods(2);
    let recorded = |code: &str| {
        let kept = std::env::var_os("ROLLTOP_TEST_KEEP")
            .map(|folder| std::path::Path::new(&folder).join(format!("{code}.jsonl.gz")));
        let file = kept.unwrap_or_else(|| rollout.ns.file(code, "").with_extension("jsonl"));
        let path = file.to_str().unwrap();
        let live = rollout
            .run("status", &["--record-overwrite", "--record", path, "-o", "json"])
            .exits(3)
            .json_lines()
            .pop()
            .unwrap();
        let replayed = rollout.ns.rolltop(&["status", "--replay", path, "-o", "json"]).run().exits(3).json_lines();
        assert_eq!(replayed.last().unwrap()["causes"], live["causes"]);
        assert_eq!(replayed.last().unwrap()["steps"], live["steps"]);
        assert_eq!(codes(&live["causes"]), [code]);
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("s3cr3t"));
    };
    rollout.report(2, 1, merged(rollout.analysis("Inconclusive", &["0.01"]), paused(1, "InconclusiveAnalysisRun")));
    says(&rollout.is("paused", "Suspended"), "the analysis was inconclusive");

    let aborted = |phase| {
        degraded(
            "RolloutAborted",
            &format!("Rollout aborted update to revision 2: Metric \"error-rate\" assessed {phase}"),
        )
    };
    rollout.scale(2, 0);
    rollout.analysis("Failed", &["0.06", "0.06", "0.07"]);
    rollout.report(2, 1, aborted("Failed"));
    let status = rollout.is("failed", "Degraded");
    says(&status, "The canary failed its analysis: error-rate was 0.07 (needs result[0] < 0.05).");
    says(&status, "Stable revision 1 serves (1 of 1 available). The aborted template is still in the spec.");
    assert_eq!((&status["causes"][0]["undoHelps"], &status["steps"]["step"]), (&json!("yes"), &json!(2)));
    recorded("analysis-failed");

    rollout.analysis("Error", &["error"; 5]);
    rollout.report(2, 1, aborted("Error"));
    let status = rollout.is("failed", "Degraded");
    says(&status, "error-rate could not be read, so the release was not judged: dial tcp");
    assert_eq!(status["causes"][0]["undoHelps"], "no");

    // The analysis is from before a retry.
    rollout.report(2, 1, degraded("RolloutAborted", "Rollout aborted update to revision 2"));
    recorded("aborted");
    rollout.report(2, 1, degraded("InvalidSpec", "service \"canary\" not found"));
    rollout.is("failed", "Degraded");
    recorded("invalid-spec");
    rollout.report(2, 1, degraded("ProgressDeadlineExceeded", "ReplicaSet has timed out progressing."));
    rollout.is("failed", "Degraded");
    rollout.run("status", &[]).exits(3).complains("The progress deadline has passed");
}

#[test]
#[ignore = "needs a cluster"]
fn blue_green_shows_a_broken_preview_and_counts_only_active_pods() {
    let strategy = json!({"blueGreen": {"activeService": "api", "autoPromotionEnabled": false}});
    let rollout = Rollout::releasing("blue-green", strategy, "no-such-tag");
    rollout.ns.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"},
        "spec": {"selector": {"app": "api", HASH: HASHES[0]}, "ports": [{"port": 8080}]}}));
    let active = |revision: usize| json!({"blueGreen": {"activeSelector": HASHES[revision - 1]}});
    rollout.report(2, 1, active(1));
    assert_eq!(codes(&rollout.is("stuck", "Progressing")["causes"]), ["image-pull"]);

    rollout.set_template(template("v2"));
    rollout.scale(2, 0);
    rollout.replica_set(3, template("v2"), 1);
    rollout.report(3, 1, merged(paused(0, "BlueGreenPause"), active(1)));
    rollout.is("held", "Suspended");
    let status = rollout.when("the endpoints", |status| status["services"].to_string().contains("\"revision\":1"));
    assert_eq!(status["budget"]["available"], 1);
    assert!(!codes(&status["notes"]).iter().any(|code| ["mixed-versions", "selector-mismatch"].contains(code)));

    rollout.ns.kubectl(&["annotate", &format!("rs/api-{}", HASHES[0]), "scale-down-deadline=2099-01-01T14:30:00Z"]);
    rollout.report(3, 3, merged(json!({"phase": "Healthy"}), active(3)));
    says(&rollout.is("draining", "Healthy"), "The pods of revision 1 stop at 14:30:00 UTC.");
}

#[test]
#[ignore = "needs a cluster"]
fn a_referenced_template_is_read_from_the_replica_sets() {
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"});
    let rollout = Rollout::create("reference", json!({"workloadRef": reference, "strategy": canary()}));
    rollout.ns.apply(deployment("source", 0));
    let seen = |generation: u32| json!({"workloadObservedGeneration": generation.to_string()});
    let edited = |generation: u32| {
        rollout.patch(
            json!({"metadata": {"annotations": {"rollout.argoproj.io/workload-generation": generation.to_string()}}}),
        );
    };
    rollout.replica_set(1, template("v1"), 1);
    edited(1);
    rollout.report(1, 1, merged(json!({"phase": "Healthy"}), seen(1)));
    assert_eq!(rollout.is("complete", "Healthy")["revisions"][0]["images"][0], "lab.invalid/app:v1");

    // A gate that starts before the controller has seen the edit follows the new revision.
    edited(2);
    rollout.is("progressing", "Progressing");
    let mut gate = rollout.ns.rolltop(&["status", "ro/api", "-o", "json"]).spawn();
    gate.state("progressing");
    rollout.report(2, 1, merged(paused(2, "CanaryPauseStep"), seen(2)));
    gate.json("the wait for the ReplicaSet", |line| line.to_string().contains("make the new ReplicaSet"));
    rollout.replica_set(2, template("v2"), 1);
    assert_eq!(gate.finish().exits(0).json_lines().last().unwrap()["revision"], 2);
    rollout.run("status", &["--watch=false"]).prints("app:v1 → v2");
}

#[test]
#[ignore = "needs a cluster"]
fn the_defaults_of_the_api_server_are_no_difference() {
    let mut written = template("v1");
    let probe = json!({"httpGet": {"port": 8080}, "initialDelaySeconds": 0});
    let field = json!({"fieldRef": {"fieldPath": "metadata.name"}});
    written["spec"] = json!({
        "serviceAccountName": "default", "hostNetwork": false, "automountServiceAccountToken": false,
        "initContainers": [{"name": "a", "image": "lab.invalid:5000/init"}, {"name": "b", "image": "b:latest"}],
        "containers": [{
            "name": "app", "image": "lab.invalid/app:v1", "args": [""], "ports": [{"containerPort": 8080}],
            "readinessProbe": probe, "livenessProbe": {"grpc": {"port": 1}}, "lifecycle": {"preStop": {"httpGet": {"port": 1}}},
            "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi"}, "limits": {"cpu": 1}},
            "env": [{"name": "EMPTY", "value": ""}, {"name": "POD", "valueFrom": field},
                {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}],
            "volumeMounts": [{"name": "a", "mountPath": "/a", "readOnly": false}],
        }],
        "volumes": [
            {"name": "a"}, {"name": "b", "secret": {"secretName": "b"}}, {"name": "c", "configMap": {"name": "c"}},
            {"name": "d", "hostPath": {"path": "/d"}}, {"name": "e", "emptyDir": {}},
            {"name": "f", "projected": {"sources": [{"configMap": {"name": "c"}}, {"serviceAccountToken": {"path": "t"}},
                {"downwardAPI": {"items": [merged(json!({"path": "n"}), field.clone())]}}]}},
            {"name": "g", "ephemeral": {"volumeClaimTemplate": {"spec": {"accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1Gi"}}}}}},
        ],
    });
    let spec =
        json!({"replicas": 0, "selector": {"matchLabels": {"app": "api"}}, "template": written, "strategy": canary()});
    let rollout = Rollout::create("defaults", spec);
    rollout.replica_set(1, written.clone(), 0);
    rollout.report(1, 1, json!({"phase": "Healthy"}));
    written["spec"]["containers"][0]["image"] = "lab.invalid/app:v2".into();
    rollout.set_template(written);
    rollout.run("status", &["--watch=false"]).prints("\n  app:v1 → v2 (rev 1 → next)\n");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pause_does_not_pass_while_a_metric_fails() {
    let rollout = Rollout::releasing("measured", canary(), "v2");
    let pausing = |values: &[&str]| {
        rollout.analysis("Running", values);
        let background = json!({"currentBackgroundAnalysisRunStatus": {"name": "api-2-1", "status": "Running"}});
        rollout.report(2, 1, merged(paused(2, "CanaryPauseStep"), json!({"canary": background})));
    };
    pausing(&["0.01", "0.6"]);
    says(&rollout.is("progressing", "Suspended"), "The metric error-rate fails: 0.01 0.6");
    rollout.run("promote", &["--dry-run"]).prints("The metric error-rate fails");
    pausing(&["0.01", "0.6", "0.01"]);
    rollout.is("held", "Suspended");
}
