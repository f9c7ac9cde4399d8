//! Incidents that are opened afterwards, with only the namespace known.

use serde_json::json;

use crate::helm::helm_in;
use crate::support::{Answer, Gateway, Namespace, Output, Terminal, await_seconds, deployment, key, until};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts/shop");

fn shop() -> Namespace {
    let ns = Namespace::new("first");
    helm_in(&ns, 4, &["install", "shop", CHART]).exits(0);
    ns.rolltop(&["status", "helm/shop"]).run().exits(0);
    ns
}

fn upgrade(ns: &Namespace, values: &str) -> Output {
    helm_in(ns, 4, &["upgrade", "shop", CHART, "--reset-values", "--set", values])
}

/// Presses `u`, and Enter on the preview that has this button.
fn undo(terminal: &Terminal, button: &str) {
    terminal.press("u");
    terminal.wait_for(&format!("Enter: {button}"));
    terminal.press(key::ENTER);
    terminal.wait_for("Undone");
}

/// The text of a command, once it holds all of these.
fn printed(ns: &Namespace, args: &[&str], texts: &[&str]) -> Output {
    until(&format!("{texts:?}"), || ns.rolltop(args).run(), |it| texts.iter().all(|text| it.stdout.contains(text)))
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn bad_config_is_named_on_the_first_screen_and_a_member_is_undone_with_its_release() {
    let ns = shop();
    upgrade(&ns, "dbHost=db-new").exits(0);
    let table =
        printed(&ns, &["status"], &["helm/shop", "  deploy/api", "  deploy/web", "cannot resolve db-new"]).exits(3);
    assert!(!table.stdout.contains("sts/db"), "a healthy member takes no room: {table}");
    let history = printed(&ns, &["history"], &["#1 → #2: DB_HOST: db → db-new", "✗ stuck"]);
    assert!(!history.stdout.contains("configmap/shop-config"), "Helm's own writes are its release: {history}");
    ns.rolltop(&["history", "helm/shop"]).run().exits(0).prints("DB_HOST: db → db-new").prints("#1");
    ns.rolltop(&["diff", "helm/shop"]).run().exits(0).prints("#1 → #2").prints("DB_HOST: db → db-new");
    ns.rolltop(&["diff", "helm/shop", "2", "last-good"]).run().exits(0).prints("DB_HOST: db-new → db");

    let terminal = ns.rolltop(&[]).terminal(80, 24);
    terminal.wait_for_all(&["helm/shop", "cannot resolve db-new", "#1 → #2"]);
    terminal.press(key::ENTER);
    terminal.wait_for_all(&["Members", "Why", "Revisions (2)"]);
    terminal.press(key::ENTER);
    terminal.wait_for_all(&["[2] Why", "DB_HOST: db → db-new", "u undo helm/shop"]);
    terminal.press(key::ENTER);
    terminal.wait_for("Pod ");
    for screen in ["Budgets", "Members", "Releases (1)"] {
        terminal.press(key::ESC);
        terminal.wait_for(screen);
    }
    terminal.wait_for("cannot resolve db-new");
    // A key that comes before Helm's record waits for it, also through errors.
    let gateway = Gateway::start(&ns.cluster);
    gateway.rule(|asked| if asked.target.contains("/secrets/sh.helm") { Answer::status(503) } else { Answer::Pass });
    let early = ns.rolltop(&["deploy/api"]).kubeconfig(gateway.kubeconfig(&ns)).terminal(80, 24);
    early.wait_for("STUCK");
    early.press("u");
    early.wait_for("Reading the Helm release");
    gateway.rule(|_| Answer::Pass);
    early.wait_for("Enter: undo to #1");
    drop(early);
    terminal.press("j");
    terminal.wait_for("▸├ deploy/api");
    undo(&terminal, "undo to #1");
    terminal.wait_for("COMPLETE");
    assert_eq!(ns.get("cm/shop-config")["data"]["DB_HOST"], "db");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_failed_hook_and_a_broken_service_show_and_an_image_set_by_hand_is_undone_alone() {
    let ns = shop();
    upgrade(&ns, "migration=locked").exits(1);
    let terminal = ns.rolltop(&[]).terminal(100, 30);
    terminal.wait_for_all(&["Releases (1)", "job/migrate", "relation orders is locked", "(failed)"]);

    upgrade(&ns, "web.selects=wbe").exits(0);
    terminal.wait_for_all(&["OUTAGE", "deploy/web"]);
    terminal.wait_gone("orders is locked");
    terminal.press("u");
    terminal.wait_for_all(&["Undo to #1", "wbe → web", "DEGRADED OUTAGE"]);
    drop(terminal);

    upgrade(&ns, "web.selects=web").exits(0);
    ns.release("v9");
    let terminal = ns.rolltop(&[]).terminal(100, 30);
    terminal.wait_for_all(&["deploy/api", "image-pull", "kubectl-set"]);
    undo(&terminal, "undo to rev 1");
    assert_eq!(helm_in(&ns, 4, &["status", "shop", "-o", "json"]).json()["version"], 4);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn edits_and_scaling_are_found_afterwards_with_their_writers_and_readers() {
    let ns = Namespace::new("changed");
    let mut api = deployment("api", 1);
    api["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "smtp"}}]);
    let path =
        json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "api", "port": {"number": 80}}}});
    ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"MODE": "fast", "ZONE": "a"}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "smtp"}, "stringData": {"KEY": "first-planted-key"}},
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}, "spec": {"selector": {"app": "api"}, "ports": [{"port": 80}]}},
        {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "front"}, "spec": {"rules": [{"http": {"paths": [path]}}]}},
        api,
    ]}));
    ns.settle();
    // The cluster dates a write to a second, so an edit is told from the creation only once that has passed.
    let age = || ns.rolltop(&["status"]).run();
    until("the rollout to be 2 seconds old", age, |it| {
        it.code == Some(0) && !it.stdout.contains(" 0s") && !it.stdout.contains(" 1s")
    });
    ns.kubectl(&["patch", "cm/settings", "--field-manager=operator", "-p", r#"{"data": {"ZONE": "b"}}"#]);
    ns.patch("cm/settings", json!({"data": {"MODE": "slow"}}));
    ns.patch("secret/smtp", json!({"stringData": {"KEY": "second-planted-key"}}));
    ns.patch("svc/api", json!({"spec": {"selector": {"app": "ipa"}}}));
    ns.kubectl(&["scale", "deploy/api", "--replicas=2"]);

    let expected = [
        "edited MODE; read by deploy/api",
        "edited KEY; read by deploy/api",
        "edited selector; selects no workload",
        "created; sends to svc/api",
        "scaled 1 → 2",
        "kubectl-patch",
    ];
    let history = printed(&ns, &["history"], &expected).exits(0);
    assert!(!history.stdout.contains("planted") && !history.stdout.contains("kube-root-ca"), "{history}");
    let lines = ns.rolltop(&["history", "-o", "json"]).run().json_lines();
    assert!(lines.iter().any(|it| it["name"] == "configmap/settings" && it["by"] == "kubectl-patch"), "{lines:?}");

    let terminal = ns.rolltop(&[]).terminal(100, 30);
    terminal.wait_for_all(&["no-traffic", "edited MODE"]);
    terminal.press("/edited MODE\r");
    terminal.wait_gone("edited KEY");
    terminal.press(key::ENTER);
    terminal.wait_for_all(&["From the last kubectl apply", "MODE: fast → slow"]);

    // A write after the preview stops the undo, and what another tool has set stays.
    terminal.press("u");
    terminal.wait_for_all(&["Enter: undo the edit", "slow → fast"]);
    ns.kubectl(&["label", "cm/settings", "seen=yes"]);
    terminal.press(key::ENTER);
    terminal.wait_for("written again since the preview");
    terminal.press(key::ESC);
    undo(&terminal, "undo the edit");
    assert_eq!(ns.get("cm/settings")["data"], json!({"MODE": "fast", "ZONE": "b"}));

    let terminal = ns.rolltop(&[]).terminal(100, 30);
    terminal.wait_for_all(&["no-traffic", "edited selector"]);
    terminal.press("/edited selector\r");
    terminal.wait_gone("edited KEY");
    undo(&terminal, "undo the edit");
    assert_eq!(ns.get("svc/api")["spec"]["selector"], json!({"app": "api"}));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_warning_of_a_moved_port_goes_once_the_service_is_mended() {
    let ns = Namespace::new("port");
    let mut api = deployment("api", 1);
    api["spec"]["template"]["spec"]["containers"][0]["ports"] = json!([{"containerPort": 8080}]);
    let spec = |port| json!({"selector": {"app": "api"}, "ports": [{"port": 80, "targetPort": port}]});
    ns.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}, "spec": spec(8080)}));
    ns.apply(api);
    ns.settle();
    await_seconds(2);
    ns.patch("svc/api", json!({"spec": spec(9090)}));
    let terminal = ns.rolltop(&[]).terminal(120, 30);
    terminal.wait_for("sends to port 9090");
    ns.patch("svc/api", json!({"spec": spec(8080)}));
    terminal.wait_gone("sends to port 9090");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_failed_job_is_listed_until_a_later_run_succeeds() {
    let ns = Namespace::new("jobs");
    let job = |command: &str| {
        let container = json!({"name": "job", "image": "lab.invalid/app:v1", "command": ["sh", "-c", command]});
        json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}})
    };
    let run = |name: &str, command: &str| {
        let spec = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job(command)}});
        ns.apply(json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "report"}, "spec": spec}));
        ns.kubectl(&["create", "job", name, "--from=cronjob/report"]);
    };
    run("report-1", "echo 'ERROR: no such bucket'; exit 1");
    printed(&ns, &["status"], &["job/report-1", "no such bucket"]).exits(3);
    run("report-2", "true");
    until("the failure to be over", || ns.rolltop(&["status"]).run(), |it| it.code == Some(0) && it.stdout.is_empty());
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn errors_that_came_with_a_finished_rollout_are_shown() {
    let ns = Namespace::new("errors");
    ns.deploy(1);
    ns.patch_container(json!({"command": ["sh", "-c", "while :; do echo 'ERROR cart is empty'; sleep 0.5; done"]}));
    ns.settle();
    let terminal = ns.rolltop(&[]).terminal(120, 30);
    terminal.wait_for_all(&["! A new pod logs about", "rev 2"]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn config_that_was_edited_by_hand_is_not_put_down_to_the_release() {
    let ns = shop();
    upgrade(&ns, "dbHost=db-new").exits(0);
    printed(&ns, &["status"], &["cannot resolve db-new"]);
    ns.rolltop(&["undo", "helm/shop", "--yes"]).run().exits(0);
    let terminal = ns.rolltop(&["helm/shop"]).terminal(100, 30);
    terminal
        .wait_until("#2 to be marked", |screen| screen.lines().any(|it| it.contains("#2 ") && it.contains("✗ undone")));

    await_seconds(1);
    ns.patch("cm/shop-config", json!({"data": {"DB_HOST": "db-other"}}));
    ns.kubectl(&["rollout", "restart", "deploy/api"]);
    let look = printed(&ns, &["status", "helm/shop", "--watch=false"], &["Restore ConfigMap shop-config: "]);
    assert!(!look.stdout.contains("which this release changed"), "{look}");
    let terminal = ns.rolltop(&[]).terminal(100, 30);
    terminal.wait_for_all(&[
        "Changed by hand after #3",
        "An undo of the edit of ConfigMap shop-config",
        "edited DB_HOST",
    ]);
    undo(&terminal, "undo the edit");
    assert_eq!(ns.get("cm/shop-config")["data"]["DB_HOST"], "db");
    terminal.wait_for("COMPLETE");

    ns.patch("svc/web", json!({"spec": {"selector": {"app": "wbe"}}}));
    let look = printed(&ns, &["status", "helm/shop", "--watch=false"], &["Service web was edited after this release"]);
    assert!(!look.stdout.contains("would not help"), "{look}");
}
