//! The dashboard's main job, in a pseudo-terminal against the real cluster.

use serde_json::json;

use crate::support::{Namespace, READ_CORE, Terminal, deployment, key, until};

pub fn open(ns: &Namespace) -> Terminal {
    ns.rolltop(&["deploy/api"]).terminal(80, 24)
}

fn image(ns: &Namespace) -> String {
    ns.get("deploy/api")["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_good_release_runs_through_all_four_panes() {
    let ns = Namespace::new("release");
    let mut api = deployment("api", 1);
    let pod = &mut api["spec"]["template"]["spec"];
    pod["terminationGracePeriodSeconds"] = json!(900);
    pod["containers"][0]["lifecycle"] =
        json!({"preStop": {"exec": {"command": ["sh", "-c", "until [ -e /tmp/go ]; do sleep 1; done"]}}});
    pod["containers"][0]["resources"] = json!({"requests": {"cpu": "1m", "memory": "4Mi"}});
    ns.apply(api);
    ns.settle();
    let old = ns.get("pods")["items"][0]["metadata"]["name"].as_str().unwrap().to_owned();
    let terminal = open(&ns);
    terminal.wait_for_all(&[
        "lab ›",
        "deploy/api",
        "● live",
        "COMPLETE",
        "[1] Budgets",
        "[2] Pending",
        "[3] Terminating",
        "[4] Revisions",
    ]);
    assert!(!terminal.text().contains("deadline"));

    ns.patch_container(json!({"image": "lab.invalid/app:v2", "readinessProbe": {"exec": {"command": ["ls", "/tmp/go"]}, "periodSeconds": 1}}));
    terminal.wait_for_all(&[
        "PROGRESSING",
        "rev 1 → 2",
        "app:v1 → v2",
        "deadline in",
        "1 extra, 1 allowed",
        "1× running, not Ready",
    ]);
    terminal.wait_for(&format!("Likely next: …{}", &old[old.len() - 5..]));

    ns.patch("deploy/api", json!({"spec": {"minReadySeconds": 500}}));
    let pods = ns.get("pods");
    let new = pods["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pod| pod["metadata"]["name"].as_str().unwrap())
        .find(|name| *name != old);
    ns.kubectl(&["exec", new.unwrap(), "--", "touch", "/tmp/go"]);
    terminal.wait_for_all(&["1× Ready ", "available in ", "minReadySeconds is 500", "0 of 1 available, 1 Ready"]);

    ns.patch("deploy/api", json!({"spec": {"minReadySeconds": 0}}));
    terminal.wait_for_all(&[
        "DRAINING",
        "s left",
        "rev 1 still running on node-1",
        "[preStop › SIGTERM]",
        "These pods get no new traffic",
    ]);
    terminal.wait_for_all(&["2 pods. The limit of 2 does not count 1", "1m cpu, 4Mi memory"]);
    ns.try_kubectl(&["exec", &old, "--", "touch", "/tmp/go"], "");
    terminal.wait_for_all(&["COMPLETE", "No pod is terminating", "u undo to rev 1"]);
    assert!(terminal.bells() >= 3);
    assert_eq!(terminal.title(), format!("complete: {}/api - rolltop", ns.name));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn u_and_enter_rescue_a_bad_image_and_do_not_bring_it_back() {
    let ns = Namespace::staged("bad-image");
    let terminal = open(&ns);
    terminal.wait_for_all(&["STUCK", "app:v9 cannot be pulled", "u undo to rev 1"]);
    terminal.press("u");
    terminal.wait_for_all(&[
        "context lab",
        &ns.name,
        "Go back to app:v1 (revision 1, which becomes 3)",
        "app:v9 → app:v1",
        "Enter: undo to rev 1",
    ]);
    terminal.press(key::ENTER);
    terminal.wait_for_all(&["COMPLETE", "3 (was 1)"]);

    for terminal in [terminal, open(&ns)] {
        terminal.wait_for("COMPLETE");
        terminal.press("u");
        terminal.wait_for("An undo was already made");
        terminal.press(key::ENTER);
        terminal.press("?");
        terminal.wait_for("Keys");
    }
    assert_eq!(image(&ns), "lab.invalid/app:v1");
    assert_eq!(ns.requests().iter().filter(|request| request.is_write() && !request.uri.contains("dryRun")).count(), 1);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn it_works_for_a_user_who_may_read_only_the_three_kinds() {
    let ns = Namespace::staged("bad-image");
    let terminal = ns.rolltop(&["api"]).kubeconfig(ns.account("reader", READ_CORE)).terminal(80, 24);
    terminal.wait_for_all(&["● live", "STUCK", "app:v9"]);
    terminal.press("e");
    terminal.wait_for("You may not read events");
    terminal.press("u");
    terminal.wait_for("You may not patch this workload");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_list_puts_trouble_first_and_opens_a_deployment() {
    let ns = Namespace::staged("bad-image");
    let mut well = deployment("aardvark", 0);
    well["metadata"]["labels"] = json!({"tier": "zoo"});
    ns.apply(well);
    let terminal = ns.rolltop(&[]).terminal(80, 24);
    terminal.wait_for_all(&["Releases (2)", "✗ stuck", "image-pull", "✓ complete"]);
    assert!(terminal.find("▸deploy/api").unwrap().1 < terminal.find("aardvark").unwrap().1);
    terminal.press("/aard");
    terminal.wait_gone("stuck");
    terminal.press(&key::ENTER.repeat(2));
    terminal.wait_for_all(&["deploy/aardvark", "Scaled to 0"]);
    terminal.press("u");
    terminal.wait_for("no earlier revision");
    terminal.press(&key::ESC.repeat(3));
    terminal.wait_for_all(&["Releases (2)", "✗ stuck"]);

    ns.cluster.rolltop(&["-A", "-l", "tier=zoo"]).terminal(80, 24).wait_for_all(&[
        "all namespaces",
        "Workloads (1)",
        "/aardvark",
    ]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_name_that_matches_nothing_is_explained() {
    let ns = Namespace::new("names");
    ns.deploy(0);
    let mut db = deployment("db", 0);
    db["kind"] = json!("StatefulSet");
    ns.apply(db);
    for (name, message) in [("aip", "Did you mean api?"), ("db", "db is a StatefulSet"), ("ds/db", "write sts/db")] {
        let mut terminal = ns.rolltop(&[name]).terminal(200, 24);
        terminal.exits(1);
        terminal.wait_for(message);
        assert!(terminal.is_restored());
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_deployment_deleted_while_watched_says_so_and_is_followed_again() {
    let ns = Namespace::new("deleted");
    ns.deploy(0);
    let terminal = open(&ns);
    terminal.wait_for("COMPLETE");
    ns.kubectl(&["delete", "deploy/api"]);
    terminal.wait_for_all(&["DELETED", "has been deleted"]);
    ns.deploy(0);
    terminal.wait_for_all(&["COMPLETE", "rev 1"]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn logs_follow_a_revision_and_show_a_crashed_run() {
    let ns = Namespace::staged("crash");
    let terminal = open(&ns);
    terminal.wait_for_all(&["STUCK", "━ [2] Why"]);
    // Between two runs the kubelet may have removed the one asked for.
    let crashed_run = || {
        terminal.press("p");
        terminal.wait_for("Crashed run");
        terminal.wait_until("the end of the log", |screen| screen.contains("--------"))
    };
    until("the crashed run's log", crashed_run, |screen| screen.contains("column plan_id is missing"));
    terminal.press(&format!("{}4Gl", key::ESC));
    terminal.wait_for("Logs: 2 pods › app");
    terminal.wait_until("both pods' lines", |screen| screen.matches("serving v1").count() == 2);
    terminal.press("/nowhere\r");
    terminal.wait_for("No match.");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn logs_offer_each_container() {
    let ns = Namespace::new("containers");
    let mut api = deployment("api", 1);
    api["spec"]["template"]["spec"]["initContainers"] =
        json!([{"name": "setup", "image": "lab.invalid/app:v1", "command": ["echo", "all set"]}]);
    ns.apply(api);
    ns.settle();
    let terminal = open(&ns);
    terminal.wait_for("COMPLETE");
    terminal.press("l");
    terminal.wait_for("serving v1");
    terminal.press(key::TAB);
    terminal.wait_for_all(&["› setup", "all set"]);
}
