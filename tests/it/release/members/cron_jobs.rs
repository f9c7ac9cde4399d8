//! A CronJob as a source of Jobs.

use serde_json::{Value, json};

use super::{Shop, await_seconds, object, release_line, state_of};

/// Its schedule never comes, so the test starts each run.
fn cron_job(tag: &str, script: &str) -> Value {
    let container = json!({"name": "app", "image": format!("lab.invalid/app:{tag}"), "command": ["sh", "-c", script]});
    let pod = json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]});
    let job = json!({"spec": {"backoffLimit": 0, "template": {"spec": pod}}});
    object("batch/v1", "CronJob", "report", json!({"schedule": "0 0 30 2 *", "jobTemplate": job}))
}

#[test]
#[ignore = "needs a cluster"]
fn only_runs_of_the_new_template_count_and_the_gate_waits_for_none() {
    let shop = Shop::new();
    let run = |name| shop.ns.kubectl(&["create", "job", name, "--from=cronjob/report"]);
    shop.ship(&[&cron_job("v1", "echo FATAL no table orders; exit 1")]);
    shop.passes();
    run("first");
    let line = shop.fails("failed", "job-failed", "no table orders");
    assert_eq!(state_of(&line, "Job", "first"), "failed");
    shop.ns.rolltop(&["status", "cronjob/report"]).run().exits(3).prints("job/first");

    await_seconds(1);
    shop.ship(&[&cron_job("v1", "sleep 600")]);
    shop.notes("An earlier run of CronJob report has failed: Job first");
    run("slow");
    shop.passes();
    let runs = release_line(shop.ns.rolltop(&["status", "cj/report", "-o", "json"]).run().exits(0));
    assert_eq!([state_of(&runs, "Job", "first"), state_of(&runs, "Job", "slow")], ["failed", "progressing"]);

    await_seconds(1);
    shop.ship(&[&cron_job("v9", "true")]);
    run("cannot-start");
    shop.fails("stuck", "image-pull", "job/cannot-start");
    shop.ns.rolltop(&["status", "cronjob/nothing", "--patience", "0s"]).run().exits(1).complains("no CronJob nothing");
}
