//! Each write leaves what the plugin's does, and is refused once the Rollout has moved on.

use serde_json::json;

use super::*;

fn image(object: &Value) -> &Value {
    &object["spec"]["template"]["spec"]["containers"][0]["image"]
}

#[test]
#[ignore = "needs a cluster"]
fn promote_ends_a_pause_and_skips_a_running_step_only_when_asked() {
    let rollout = Rollout::releasing("promote", canary(), "v2");
    let status = || rollout.get()["status"].clone();
    rollout.report(2, 1, rollout.analysis("Running", &[]));
    let before = status();
    rollout.run("promote", &[]).exits(1).complains("a running step is not skipped unasked");
    rollout.run("promote", &["--full", "--dry-run"]).exits(0).prints("It skips: analysis, pause, 1h30m.");
    rollout.run("promote", &["--full", "--readonly"]).exits(1);
    assert_eq!(status(), before);
    rollout.run("promote", &["--full"]).exits(0).prints("rollout.argoproj.io/api fully promoted");
    assert_eq!(status(), merged(before, json!({"promoteFull": true})));

    rollout.run("pause", &[]).exits(0);
    rollout.report(2, 1, paused(2, "CanaryPauseStep"));
    let mut expected = status();
    rollout.run("promote", &[]).exits(0);
    expected.as_object_mut().unwrap().remove("pauseConditions");
    assert_eq!((status(), &rollout.get()["spec"]["paused"]), (expected, &json!(false)));

    rollout.report(2, 1, merged(rollout.analysis("Inconclusive", &["0.01"]), paused(1, "InconclusiveAnalysisRun")));
    rollout.run("promote", &[]).exits(0);
    let after = status();
    assert_eq!(
        json!([after["pauseConditions"], after["controllerPause"], after["currentStepIndex"]]),
        json!([null, false, 2])
    );

    rollout.run("pause", &[]).exits(0);
    rollout.run("resume", &[]).exits(0);
    rollout.run("restart", &[]).exits(3).complains("Every pod stops at once");
    rollout.run("restart", &["--force"]).exits(0);
    let spec = rollout.get()["spec"].clone();
    assert!(spec["restartAt"].is_string() && spec["template"] == template("v2"), "{spec}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_write_is_refused_once_the_release_has_moved_on() {
    let rollout = Rollout::releasing("moved", canary(), "v2");
    let next_pause = || paused(3, "CanaryPauseStep");
    let aborted = degraded("RolloutAborted", "Rollout aborted update to revision 2");
    for (command, stable, moved) in
        [(&["promote"][..], 1, next_pause()), (&["promote", "--full"], 1, aborted), (&["undo"], 2, json!({}))]
    {
        rollout.report(2, 1, paused(2, "CanaryPauseStep"));
        let mut prompt = rollout.ns.rolltop(command).arg("ro/api").terminal(120, 30);
        prompt.wait_for("[y/N]");
        rollout.report(2, stable, moved);
        let before = rollout.get();
        prompt.press("y\r");
        prompt.wait_for("has moved on since the preview");
        prompt.exits(1);
        assert_eq!(rollout.get(), before);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_goes_to_the_stable_revision_or_offers_to_skip_the_steps() {
    let rollout = Rollout::releasing("undo", canary(), "v2");
    rollout.set_template(template("v3"));
    rollout.scale(2, 0);
    rollout.replica_set(3, template("v3"), 0);
    rollout.report(3, 1, json!({}));
    rollout.run("undo", &["--dry-run"]).exits(0).prints("It is the stable revision, so this takes effect at once");
    rollout.run("undo", &[]).exits(0);
    let undone = rollout.get();
    let written = &undone["spec"]["template"];
    assert_eq!(image(&undone), "lab.invalid/app:v1");
    assert_eq!((&written["metadata"]["labels"], &written["spec"]["affinity"]), (&json!({"app": "api"}), &Value::Null));
    rollout.report(1, 1, json!({"phase": "Healthy"}));
    rollout.run("undo", &[]).exits(0).prints("skipped rollback");

    rollout.run("undo", &["--to-revision", "2", "--dry-run"]).exits(0).prints("This runs 4 steps again");
    let mut undo = rollout.ns.rolltop(&["undo", "ro/api", "--to-revision", "2", "--full"]).spawn();
    let written = rollout.ns.wait_for("rollout/api", |it| image(it) == "lab.invalid/app:v2");
    assert_eq!(written["status"]["promoteFull"], Value::Null);
    rollout.report(2, 1, json!({}));
    undo.finish().exits(0);
    assert_eq!(rollout.get()["status"]["promoteFull"], true);
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_writes_to_the_object_that_holds_the_template() {
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"});
    let rollout = Rollout::create("undo-reference", json!({"workloadRef": reference, "strategy": canary()}));
    let mut source = crate::support::deployment("api", 0);
    source["metadata"]["name"] = "source".into();
    source["spec"]["template"] = template("v2");
    rollout.ns.apply(source);
    rollout.ns.settle_named("source");
    rollout.replica_set(1, template("v1"), 1);
    rollout.replica_set(2, template("v2"), 0);
    let has_seen = |generation: &str| {
        rollout.patch(json!({"metadata": {"annotations": {"rollout.argoproj.io/workload-generation": generation}}}));
        rollout.report(2, 1, json!({"workloadObservedGeneration": generation}));
    };
    // The Deployment has an edit that the preview did not show.
    has_seen("0");
    rollout.run("undo", &[]).exits(1);
    has_seen("1");
    let mut undo = rollout.ns.rolltop(&["undo", "ro/api"]).spawn();
    rollout.ns.wait_for("deploy/source", |it| image(it) == "lab.invalid/app:v1");
    rollout.report(1, 1, json!({}));
    undo.finish().exits(0);
    assert_eq!(rollout.get()["spec"]["template"], Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn where_argo_cd_would_revert_an_undo_it_offers_an_abort() {
    let rollout = Rollout::releasing("abort", canary(), "v2");
    let ns = &rollout.ns;
    define(ns, "Application", json!({}));
    ns.apply(json!({"apiVersion": API, "kind": "Application", "metadata": {"name": ns.name},
        "spec": {"source": {"repoURL": "https://git.example/shop.git"}, "destination": {"namespace": ns.name},
            "syncPolicy": {"automated": {"selfHeal": true}}}}));
    let tracking = format!("{0}:argoproj.io/Rollout:{0}/api", ns.name);
    rollout.patch(json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": tracking}}}));
    rollout.run("undo", &[]).exits(3).complains("To abort it instead");
    let terminal = ns.rolltop(&["ro/api"]).terminal(100, 30);
    terminal.wait_for("Canary, step 1 of 4");
    terminal.press("u");
    terminal.wait_for("to abort instead");
    terminal.press("o");
    terminal.wait_for_all(&["Pods and traffic return to the stable revision", "Enter"]);
    let aborted = until(
        "the abort",
        || {
            terminal.press("\r");
            rollout.get()
        },
        |it| it["status"]["abort"] == true,
    );
    assert_eq!(image(&aborted), "lab.invalid/app:v2");
}
