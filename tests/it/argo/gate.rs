//! What the gate and the screen say of each kind of commit.

use serde_json::json;

use super::{API, api, causes, gate, hook, kept, live, serving, verdict, without_retries};
use crate::support::{App, codes, key};

const JSON: [&str; 2] = ["-o", "json"];

#[test]
#[ignore = "needs a cluster"]
fn a_good_commit_is_waited_for_and_one_that_changes_nothing_passes() {
    let (app, first) = serving("argo-good");
    // A self-heal may follow a sync at once, and Argo CD then forgets that sync's hooks.
    app.merge(json!({"spec": {"syncPolicy": {"automated": {"selfHeal": false}}}}));
    let good = app.commit(&[api("v2", "new"), hook("PreSync", "sleep 2")]);
    let mut running = kept(gate(&app, &good[..8]), "good").spawn();
    let waiting = running.line("the wait", |line| line.contains("Waiting for Argo CD to see commit"));
    assert!(waiting.contains(&first[..7]), "{waiting}");
    let screen = app.rolltop(&[]).terminal(100, 30);
    screen.wait_for_all(&["COMPLETE", &first[..7]]);
    app.refresh();
    running.finish().exits(0).prints("waiting for the PreSync hook job/migrate");
    assert_eq!(live(&app), "v2 new");
    screen.wait_for_all(&["COMPLETE", &format!("{} → {}", &first[..7], &good[..7]), "PreSync migrate"]);
    assert_eq!(app.writes(), 0);

    let docs = app.commit(&[("README.md", "Words".into())]);
    gate(&app, &docs).arg("--watch=false").run().exits(4);
    kept(gate(&app, &docs), "no-change").arg("--refresh").run().exits(0).prints("changes no manifest");
    screen.wait_for(&docs[..7]);
    assert_eq!(app.writes(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_bad_image_is_named_while_argo_cd_gives_no_reason() {
    let (app, first) = serving("argo-image");
    let bad = app.commit(&[api("nope", "new")]);
    let output = kept(gate(&app, &bad), "bad-image").arg("--refresh").args(JSON).run().exits(3);
    assert_eq!(causes(&output), ["image-pull"]);
    assert_eq!(app.get()["status"]["health"]["status"], "Progressing");
    app.rolltop(&[]).terminal(80, 24).wait_for_all(&["STUCK", "deploy/api", "nope", &bad[..7]]);
    app.ns.rolltop(&["api"]).terminal(100, 30).wait_for(&app.reference());

    let list = app.ns.rolltop(&[]).terminal(120, 30);
    let synced = format!("synced {}", &bad[..7]);
    list.wait_until("the Application with its trouble, and its sync", |screen| {
        let has_row = |words: &[&str]| screen.lines().any(|row| words.iter().all(|word| row.contains(word)));
        let name = app.reference();
        screen.contains("Releases (1)") && has_row(&[&name, "stuck"]) && has_row(&[&name, &synced, "nope"])
    });
    list.press(key::ENTER);
    list.wait_for_all(&["STUCK", &format!("{} → {}", &first[..7], &bad[..7]), "deploy/api"]);
    list.wait_gone("Releases (1)");
    list.press(key::ESC);
    list.wait_for_all(&["Releases (1)", &synced]);
    let diff = app.rolltop(&["diff"]).run().exits(0).prints(&format!("{} → {}", &first[..7], &bad[..7]));
    diff.prints("deploy/api").prints("app:v1").prints("app:nope");

    // The commit before still fails while the fix is on its way, and must not fail the fix's gate.
    let fix = app.commit(&[api("v2", "new"), hook("PreSync", "sleep 6")]);
    let mut running = gate(&app, &fix).spawn();
    running.line("the wait", |line| line.contains("Waiting for Argo CD to see commit"));
    app.refresh();
    running.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_failing_hook_is_named_with_its_log() {
    let (app, first) = serving("argo-hook");
    without_retries(&app);
    // A recording masks the script, and so any words that its log repeats side by side.
    let script = "echo starting; what=column; echo FATAL $what exists; exit 1";
    let bad = app.commit(&[api("v2", "new"), hook("PreSync", script)]);
    let output = kept(gate(&app, &bad), "hook").arg("--refresh").args(JSON).run().exits(3);
    assert_eq!(causes(&output), ["job-failed", "sync-failed"]);
    assert!(verdict(&output)["summary"].as_str().unwrap().contains("FATAL column exists"), "{output}");
    app.wait_for("the sync to fail", |app| app["status"]["operationState"]["phase"] == "Failed");
    let still = format!("so {} still runs", &first[..7]);
    app.rolltop(&["status"]).run().exits(3).prints("has given up on this commit").prints(&still);
    app.rolltop(&[]).terminal(80, 24).wait_for_all(&["FAILED", "FATAL column exists", "PreSync migrate"]);
    assert_eq!(live(&app), "v1 old");
}

#[test]
#[ignore = "needs a cluster"]
fn a_file_that_cannot_be_rendered_or_applied_is_named() {
    let (app, _) = serving("argo-render");
    let broken = app.commit(&[super::unrenderable()]);
    let output = kept(gate(&app, &broken), "sync-failed").arg("--refresh").args(JSON).run().exits(3);
    assert_eq!(causes(&output), ["sync-failed"]);
    output.prints("cannot render the newest commit: extra.yaml: ");
    app.rolltop(&[]).terminal(80, 24).wait_for_all(&["FAILED", "extra.yaml"]);

    // The error that Argo CD has now is the earlier commit's.
    let (_, manifest) = api("v2", "old");
    let refused = app
        .commit(&[("deploy/extra.yaml", String::new()), (API, manifest.replace("\"replicas\":1", "\"replicas\":-1"))]);
    let mut running = kept(gate(&app, &refused), "refused").spawn();
    running.line("the wait", |line| line.contains("Waiting for Argo CD to see commit") && line.contains("extra.yaml"));
    app.refresh();
    let output = running.finish().exits(3).prints("deploy/api was refused").prints("spec.replicas: Invalid value: -1");
    assert!(!output.stdout.contains("error when patching"), "{output}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_commit_that_is_overtaken_is_judged_only_if_git_says_that_it_is_contained() {
    let (app, _) = serving("argo-overtaken");
    let mine = app.commit(&[api("v2", "old")]);
    let later = app.commit(&[api("v3", "old")]);
    let contains = format!("{}, which contains {}", &later[..7], &mine[..7]);
    kept(gate(&app, &mine), "overtaken").arg("--refresh").run().exits(0).prints(&contains);
    assert_eq!(live(&app), "v3 old");

    let elsewhere = tempfile::tempdir().unwrap();
    let mut running = kept(gate(&app, &mine), "overtaken-unknown").dir(elsewhere.path()).spawn();
    running.line("the wait", |line| line.contains("Waiting for Argo CD to see commit"));
    crate::support::eventually("the gate to give up", || {
        app.refresh();
        if running.is_running() { Err(running.output()) } else { Ok(()) }
    });
    running.finish().exits(5).complains(&later[..7]).complains(&mine[..7]);
}

#[test]
#[ignore = "needs a cluster"]
fn several_sources_and_waves_are_followed() {
    let (app, other) = (App::new("argo-sources"), App::new("argo-second"));
    let last = |value: &str| {
        let metadata = json!({"name": "last", "annotations": {"argocd.argoproj.io/sync-wave": "2"}});
        (
            "deploy/last.yaml",
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": value}}).to_string(),
        )
    };
    app.commit(&[api("v1", "old")]);
    let first = other.commit(&[last("1")]);
    let mut manifest = app.manifest();
    manifest["spec"]["sources"] = json!([manifest["spec"]["source"].take(), other.source("deploy")]);
    app.lab.apply(&manifest);
    gate(&app, &first).run().exits(0);

    other.commit(&[last("2")]);
    let bad = app.commit(&[api("nope", "new")]);
    let output = gate(&app, &bad).arg("--refresh").args(JSON).run().exits(3);
    assert_eq!(causes(&output), ["image-pull"]);
    assert!(codes(&verdict(&output)["notes"]).contains(&"out-of-sync"), "{output}");
    app.rolltop(&[]).terminal(100, 30).wait_for_all(&["wave 0 waits for deploy/api", "wave 2", "configmap/last"]);

    let fix = app.commit(&[api("v2", "new")]);
    let output = kept(gate(&app, &fix), "behind").arg("--refresh").args(JSON).run().exits(3);
    assert!(causes(&output).contains(&"sync-blocked".into()), "{output}");
}

#[test]
#[ignore = "needs a cluster"]
fn it_says_when_nothing_will_happen_by_itself() {
    let (app, _) = serving("argo-idle");
    let window = json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["argo-*"]});
    let spec =
        json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}], "syncWindows": [window]});
    app.lab.apply(&json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": app.name}, "spec": spec}));
    app.merge(json!({"spec": {"project": app.name}}));
    app.refresh();
    let commit = app.commit(&[api("v2", "old")]);
    kept(gate(&app, &commit), "sync-blocked").arg("--refresh").run().exits(4).prints("a deny window is active");

    app.merge(json!({"spec": {"project": "default", "syncPolicy": {"automated": null}}}));
    gate(&app, &commit).run().exits(4).prints("will not be synced by itself: the automatic sync is off");
    app.rolltop(&["status", "--watch=false"]).run().exits(4);
    assert_eq!(live(&app), "v1 old");
}

#[test]
#[ignore = "needs a cluster"]
fn a_sync_of_only_some_objects_is_not_the_commit() {
    let (app, _) = serving("argo-partial");
    app.merge(json!({"spec": {"syncPolicy": {"automated": null}}}));
    let next = app.commit(&[api("v2", "new")]);
    app.refresh();
    let sync = |resources| {
        app.merge(json!({"operation": {"initiatedBy": {"username": "ops"}, "sync": {"revision": next, "resources": resources}}}));
        app.wait_for("the sync to end", |app| app["operation"].is_null());
    };
    sync(json!([{"kind": "ConfigMap", "name": "settings"}]));
    gate(&app, &next).run().exits(4);
    assert_eq!(live(&app), "v1 new");
    sync(json!(null));
    gate(&app, &next).run().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_commit_that_changes_nothing_does_not_hide_a_hook_that_failed_after_the_sync() {
    let (app, _) = serving("argo-smoke");
    without_retries(&app);
    let bad = app.commit(&[api("v2", "new"), hook("PostSync", "exit 1")]);
    gate(&app, &bad).arg("--refresh").run().exits(3);
    app.wait_for("the sync to fail", |app| app["status"]["operationState"]["phase"] == "Failed");
    let later = app.commit(&[("README.md", "Words.".into())]);
    gate(&app, &later).arg("--refresh").run().exits(3).prints("PostSync hook");
    let fix = app.commit(&[api("v3", "new"), hook("PostSync", "true")]);
    gate(&app, &fix).arg("--refresh").run().exits(0);
}
