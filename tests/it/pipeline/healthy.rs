//! Healthy releases that look like failures, each beside the failure.

use serde_json::json;

use super::Pipeline;
use crate::helm::store;
use crate::kinds::look_alikes::job;
use crate::support::{Namespace, deployment, until};

#[test]
#[ignore = "needs a cluster"]
fn where_ready_only_means_started_the_containers_must_run_for_a_while() {
    let pipeline = Pipeline::new(4);
    let gate = |flags| {
        pipeline.run(&format!("rolltop status -f shop.yaml --patience 0s {flags} -- kubectl apply -f shop.yaml"))
    };
    let is_told = |run: crate::support::Output| run.stdout.contains("have run for 15s");
    assert!(!is_told(gate("").exits(0)));
    pipeline.commit("{probe: false}");
    assert!(!is_told(gate("--stable-for 0").exits(0)));
    pipeline.commit("{probe: false, tag: v2}");
    assert!(is_told(gate("").exits(0)));
    assert!(!is_told(gate("").exits(0)));
    pipeline.commit("{probe: false, script: 'exit 1'}");
    gate("").exits(3).prints("Cause (crash-loop)");
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_has_deleted_itself_is_judged_by_its_events() {
    let pipeline = Pipeline::new(4);
    for (name, script) in [("good", "true"), ("bad", "exit 1"), ("unseen", "true")] {
        let mut job = job(name, script);
        job["spec"]["backoffLimit"] = 0.into();
        job["spec"]["ttlSecondsAfterFinished"] = 0.into();
        pipeline.ns.file(&format!("{name}.json"), job.to_string());
    }
    let gate = |name: &str, more: &str| pipeline.run(&format!("rolltop status --patience 0s -f {name}.json {more}"));
    gate("good", "-- kubectl apply -f good.json").exits(0);
    gate("bad", "-- kubectl apply -f bad.json").exits(3).prints("Cause (job-failed)");
    until("both to go", || pipeline.ns.kubectl(&["get", "jobs", "-o", "name"]), String::is_empty);
    gate("good", "").exits(0).complains("succeeded");
    gate("bad", "").exits(3).prints("Cause (job-failed)");
    let unseen = gate("unseen", "").exits(0).complains("how it ended is not known");
    assert!(!unseen.stdout.contains("complete"), "{unseen}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_long_helm_upgrade_is_not_abandoned_while_its_members_progress() {
    let ns = Namespace::new("pipeline-long");
    let mut api = deployment("api", 1);
    api["spec"]["minReadySeconds"] = 300.into();
    let time = chrono::Utc::now() - chrono::TimeDelta::minutes(11);
    let record = json!({"version": 1, "info": {"status": "pending-install", "last_deployed": time}, "manifest": api.to_string()});
    store(&ns, 1, "pending-install", record.to_string().as_bytes());
    ns.apply(api);
    let look = || ns.rolltop(&["status", "helm/api", "--watch=false"]).run();
    assert!(!look().exits(4).stdout.contains("release-pending"));
    ns.patch("deploy/api", r#"{"spec": {"minReadySeconds": 0}}"#);
    ns.settle();
    until("Helm to be missed", look, |run| run.stdout.contains("release-pending")).exits(3);
}
