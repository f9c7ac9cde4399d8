//! Taking a commit back, and letting the fix in.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{api, gate, hook, live, serving};
use crate::support::{App, Output, Rolltop, await_seconds, codes, eventually, key, until};

const PERMISSIONS: &str = include_str!("../../../docs/permissions.md");

fn policy(app: &App) -> Value {
    app.get()["spec"]["syncPolicy"]["automated"].take()
}

#[track_caller]
fn fail(app: &App, files: &[(&str, String)]) -> String {
    let bad = app.commit(files);
    gate(app, &bad).args(["--refresh", "--patience", "0s"]).run().exits(3);
    bad
}

fn dry_run(undo: Rolltop) -> Output {
    undo.args(["--dry-run", "-o", "json"]).run()
}

#[track_caller]
fn paste(app: &App, blocked: &Output) {
    let command = blocked.json()["blockers"][0]["command"].as_str().unwrap().to_owned();
    Rolltop::program("sh").args(["-c", &command]).kubeconfig(app.lab.cluster.kubeconfig()).run().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn u_and_enter_restore_pods_and_config_and_resume_ships_the_fix() {
    let app = App::new("argo-undo");
    let first = app.commit(&[api("v1", "old"), hook("PreSync", "true")]);
    let mut manifest = app.manifest();
    let before = json!({"prune": true, "selfHeal": true, "allowEmpty": false});
    manifest["spec"]["syncPolicy"]["automated"] = before.clone();
    app.lab.apply(&manifest);
    gate(&app, &first).run().exits(0);
    let added = (
        "deploy/added.yaml",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "added"}}).to_string(),
    );
    fail(&app, &[api("nope", "new"), added, ("deploy/migrate.yaml", String::new())]);
    // A later commit has the same pod template, and is no better.
    let bad = fail(&app, &[api("nope", "newer")]);
    let job = app.ns.get("job/migrate")["metadata"]["uid"].take();
    app.rolltop(&["history"]).run().exits(0).prints(&bad[..7]).prints("failed").prints(&first[..7]);

    let screen = app.rolltop(&[]).terminal(120, 36);
    screen.wait_for("STUCK");
    let writes = app.writes();
    screen.press("u");
    screen.wait_for_all(&[
        &format!("Enter: go back to {}", &first[..7]),
        "Turn the automatic sync off",
        "cannot read the manifests",
    ]);
    screen.press(key::ENTER);
    let revert = format!("git revert {}..{}", &first[..7], &bad[..7]);
    screen.wait_for_all(&["COMPLETE", "Automatic sync is off: undone by admin", &revert]);
    assert_eq!((live(&app).as_str(), app.writes() - writes, policy(&app)), ("v1 old", 1, Value::Null));
    app.rolltop(&["undo"]).run().exits(0).prints("already");
    app.rolltop(&["status"]).run().exits(0).prints(&revert);
    app.rolltop(&["history"]).run().exits(0).prints(&revert);
    dry_run(app.rolltop(&["resume"])).exits(0).prints("target-failed-before");

    // Self-heal would have come within seconds, and each refresh is one more chance for it.
    let undone_at = Instant::now();
    eventually("a minute to pass", || {
        app.refresh();
        assert_eq!(live(&app), "v1 old");
        if undone_at.elapsed() > Duration::from_secs(60) { Ok(()) } else { Err("it holds") }
    });
    assert_eq!(app.ns.get("job/migrate")["metadata"]["uid"], job, "the hook ran again");
    app.ns.get("configmap/added");

    let fix = app.commit(&[api("v2", "fixed")]);
    app.rolltop(&["resume"]).run().exits(0);
    assert_eq!(policy(&app), before);
    gate(&app, &fix).run().exits(0);
    assert_eq!(live(&app), "v2 fixed");
    let history = app.get()["status"]["history"].take();
    assert_eq!(history.as_array().unwrap().iter().filter(|entry| entry["revision"] == *bad).count(), 1, "{history}");
    screen.wait_gone("Automatic sync is off");
}

#[test]
#[ignore = "needs a cluster"]
fn a_gate_ends_a_running_sync_and_takes_it_back_with_the_smallest_roles() {
    let app = App::new("argo-roles");
    let first = app.commit(&[api("v1", "old")]);
    let mut manifest = app.manifest();
    manifest["spec"]["sources"] = json!([manifest["spec"]["source"].take()]);
    app.lab.apply(&manifest);
    let role = |name: &str| {
        let blocks = PERMISSIONS.split("```yaml").skip(1).map(|rest| rest.split("```").next().unwrap());
        blocks
            .map(|block| serde_saphyr::from_str::<Value>(block).unwrap())
            .find(|it| it["metadata"]["name"] == name)
            .unwrap()
    };
    let user = app.ns.account("pipeline", &[]);
    let grant = |name: &str, namespace: &str| {
        let kubectl = |args: &[&str], stdin: &str| {
            app.lab.cluster.try_kubectl(&[&["-n", namespace], args].concat(), stdin).exits(0)
        };
        kubectl(&["apply", "-f", "-"], &role(name).to_string());
        kubectl(
            &[
                "create",
                "rolebinding",
                &format!("{name}-{}", app.name),
                "--role",
                name,
                "--user",
                &app.ns.user("pipeline"),
            ],
            "",
        );
    };
    let as_user = |rolltop: Rolltop| rolltop.kubeconfig(&user);
    as_user(gate(&app, &first)).run().exits(1).complains("applications.argoproj.io");
    grant("rolltop-watch", &app.name);
    grant("rolltop-argocd-watch", "argocd");
    until("the Roles to work", || as_user(gate(&app, &first)).run(), |output| output.code == Some(0));

    // The sync waits for the Deployment before its last wave, and so never ends.
    let metadata = json!({"name": "last", "annotations": {"argocd.argoproj.io/sync-wave": "1"}});
    let last = ("deploy/last.yaml", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string());
    let bad = fail(&app, &[api("nope", "new"), last]);
    as_user(app.rolltop(&["undo"])).run().exits(1).complains("You may not patch this Application");
    grant("rolltop-argocd-undo", "argocd");
    let preview = || as_user(app.rolltop(&["undo", "--dry-run"])).run();
    until("the preview", preview, |output| output.code == Some(0)).prints("is still running. It is ended first");
    let undone = as_user(gate(&app, &bad)).arg("--undo-on-failure").run().exits(3).complains("The undo has finished");
    assert_eq!((live(&app).as_str(), policy(&app)), ("v1 old", Value::Null), "{undone}");
    app.rolltop(&["status"]).run().exits(0).prints(&app.ns.user("pipeline"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_workload_that_argo_cd_would_heal_offers_its_application() {
    let (app, first) = serving("argo-heal");
    fail(&app, &[api("nope", "new")]);
    let findings = |undo: Rolltop| {
        let report = dry_run(undo).json();
        let all = ["blockers", "warnings"].iter().flat_map(|list| codes(&report[list]));
        all.filter(|code| code.starts_with("gitops")).map(String::from).collect::<Vec<_>>()
    };
    let undo = || app.ns.rolltop(&["undo", "api"]);
    let blocked = dry_run(undo()).exits(3).prints(&format!("rolltop undo {}", app.reference()));
    assert_eq!(codes(&blocked.json()["blockers"]), ["gitops-will-revert"]);
    let deployer = app.ns.account("deployer", &[("apps", "deployments,replicasets", "get,list,watch,patch")]);
    dry_run(undo().kubeconfig(deployer)).exits(0).prints("could not be read (forbidden)");
    let ignore = |pointer| json!({"spec": {"ignoreDifferences": [{"group": "apps", "kind": "Deployment", "jsonPointers": [pointer]}]}});
    app.merge(ignore("/spec/template/spec/containers/0/image"));
    assert_eq!(findings(undo()), ["gitops-managed"]);
    app.merge(json!({"spec": {"ignoreDifferences": null, "syncPolicy": {"automated": {"enabled": false}}}}));
    assert_eq!(findings(undo()), ["gitops-managed"]);
    app.merge(json!({"spec": {"syncPolicy": {"automated": {"enabled": true}}}}));

    let screen = app.ns.rolltop(&["api"]).terminal(120, 36);
    screen.wait_for("STUCK");
    screen.press("u");
    screen.wait_for(&format!("to undo {} instead", app.reference()));
    screen.press("o");
    screen.wait_for(&format!("Enter: go back to {}", &first[..7]));
    screen.press(key::ENTER);
    screen.wait_for("COMPLETE");
    until("the config", || live(&app), |live| live == "v1 old");
}

#[test]
#[ignore = "needs a cluster"]
fn argo_cd_does_not_heal_after_a_failed_sync_of_the_same_commit() {
    let (app, _) = serving("argo-failed");
    super::without_retries(&app);
    fail(&app, &[api("v2", "new"), hook("PostSync", "exit 1")]);
    app.wait_for("the sync to fail", |app| app["status"]["operationState"]["phase"] == "Failed");
    dry_run(app.ns.rolltop(&["undo", "api"])).exits(0).prints("failed its last sync");
    app.rolltop(&["undo", "--watch"]).run().exits(0).prints("hook-not-reversed");
    assert_eq!(live(&app), "v1 old");
}

#[test]
#[ignore = "needs a cluster"]
fn an_application_set_blocks_until_it_is_told_to_let_go() {
    let app = App::new("argo-set");
    let first = app.commit(&[api("v1", "old")]);
    let set = format!("applicationsets.argoproj.io/{}", app.name);
    let kept = json!({"jsonPointers": ["/spec/source/targetRevision"]});
    let template = json!({"metadata": {"name": "{{name}}"}, "spec": app.manifest()["spec"]});
    let spec = json!({"generators": [{"list": {"elements": [{"name": app.name}]}}], "template": template, "ignoreApplicationDifferences": [kept]});
    app.lab.apply(&json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": app.name}, "spec": spec}));
    until("the Application", || gate(&app, &first).run(), |output| output.code == Some(0));
    fail(&app, &[api("nope", "new")]);

    let blocked = dry_run(app.rolltop(&["undo"])).exits(3).prints(&format!("ApplicationSet {}", app.name));
    paste(&app, &blocked);
    assert_eq!(app.lab.object(&set)["spec"]["ignoreApplicationDifferences"][0], kept);
    app.rolltop(&["undo", "--watch"]).run().exits(0);
    assert_eq!((live(&app).as_str(), policy(&app)), ("v1 old", Value::Null));
    let fix = app.commit(&[api("v2", "fixed")]);
    app.rolltop(&["resume"]).run().exits(0);
    gate(&app, &fix).run().exits(0);

    // Without that rule, the write does not hold, and rolltop says so.
    app.lab.merge(&set, json!({"spec": {"ignoreApplicationDifferences": null}}));
    app.rolltop(&["undo", "--force", "--to-revision", &first]).run().complains("turned the automatic sync on again");
    app.lab.delete(&set);
}

#[test]
#[ignore = "needs a cluster"]
fn a_self_healing_parent_blocks_until_its_own_sync_is_off() {
    let (child, parent) = (App::new("argo-leaf"), App::new("argo-root"));
    let good = child.commit(&[api("v1", "old")]);
    let first = parent.commit(&[("deploy/child.yaml", child.manifest().to_string())]);
    let mut manifest = parent.manifest();
    manifest["spec"]["destination"]["namespace"] = "argocd".into();
    parent.lab.apply(&manifest);
    gate(&parent, &first).run().exits(0);
    gate(&child, &good).run().exits(0);
    fail(&child, &[api("nope", "new")]);
    paste(&child, &dry_run(child.rolltop(&["undo"])).exits(3).prints(&format!("parent app {}", parent.name)));
    assert_eq!(policy(&parent), Value::Null);
    child.rolltop(&["undo", "--watch"]).run().exits(0);
    assert_eq!(live(&child), "v1 old");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pruned_job_is_not_run_again_and_an_added_workload_is_said_to_stay() {
    let migration = |name: &str| {
        let mut job: Value = serde_json::from_str(&hook("", "true").1).unwrap();
        job["metadata"] = json!({"name": name});
        ("deploy/migrate.yaml", job.to_string())
    };
    let app = App::new("argo-job");
    let first = app.commit(&[api("v1", "old"), migration("migrate-1")]);
    let mut manifest = app.manifest();
    manifest["spec"]["syncPolicy"]["automated"]["selfHeal"] = false.into();
    app.lab.apply(&manifest);
    gate(&app, &first).run().exits(0);
    await_seconds(1);
    let added = ("deploy/added.yaml", crate::support::deployment("added", 0).to_string());
    let bad = app.commit(&[api("nope", "new"), migration("migrate-2"), added]);
    let refused = gate(&app, &bad).args(["--refresh", "--undo-on-failure"]).run().exits(3);
    refused.prints("Blocker (reruns-job): Job migrate-1");
    app.rolltop(&["undo", "--dry-run"]).run().exits(3).prints("deploy/added was added since");

    // After a self-heal, Argo CD no longer says what it pruned.
    app.ns.patch("configmap/settings", json!({"data": {"MODE": "edited"}}));
    app.merge(json!({"spec": {"syncPolicy": {"automated": {"selfHeal": true}}}}));
    app.wait_for("the self-heal", |app| {
        let sync = &app["status"]["operationState"];
        sync["phase"] == "Succeeded" && sync["operation"]["sync"]["resources"].is_array()
    });
    gate(&app, &bad).arg("--undo-on-failure").run().exits(3).prints("Blocker (reruns-job): Job migrate-2");
    assert_eq!(live(&app), "nope new");
}

#[test]
#[ignore = "needs a cluster"]
fn a_sync_that_is_turned_off_after_a_resume_is_not_taken_for_the_undo() {
    let (app, _) = serving("argo-later");
    fail(&app, &[api("nope", "new")]);
    app.rolltop(&["undo", "--watch"]).run().exits(0);
    let fix = app.commit(&[api("v1", "old")]);
    app.refresh();
    app.rolltop(&["resume"]).run().exits(0);
    gate(&app, &fix).run().exits(0);
    for later in [json!({"enabled": false, "prune": false}), Value::Null] {
        app.merge(json!({"spec": {"syncPolicy": {"automated": later}}}));
        app.rolltop(&["resume"]).run().exits(1).complains("did not turn off");
    }
}
