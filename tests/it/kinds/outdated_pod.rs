//! An undo of a StatefulSet also deletes the broken pod that the controller would wait for.

use serde_json::Value;

use crate::support::{Namespace, Rule, codes, key};

const NO_DELETE: &[Rule] =
    &[("apps", "statefulsets,controllerrevisions", "get,list,watch,patch"), ("", "pods,events", "get,list,watch")];

fn with_the_manuals_role(ns: &Namespace) -> std::path::PathBuf {
    let mut blocks =
        include_str!("../../../docs/permissions.md").split("```yaml").map(|rest| rest.split("```").next().unwrap());
    let role: Value =
        serde_saphyr::from_str(blocks.find(|block| block.contains("name: rolltop-other-kinds")).unwrap()).unwrap();
    let list = |rule: &Value, key: &str| serde_json::from_value::<Vec<String>>(rule[key].clone()).unwrap().join(",");
    let rules = role["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rule| ["apiGroups", "resources", "verbs"].map(|key| &*list(rule, key).leak()));
    ns.account("on-call", &rules.map(Rule::from).collect::<Vec<_>>())
}

fn uid(ns: &Namespace, pod: &str) -> Value {
    ns.get(&format!("pod/{pod}"))["metadata"]["uid"].take()
}

#[test]
#[ignore = "needs a cluster"]
fn u_and_enter_bring_three_ready_pods_back() {
    let ns = Namespace::staged("sts-bad-image");
    let ready = [uid(&ns, "api-0"), uid(&ns, "api-1")];
    let terminal = ns.rolltop(&["sts/api"]).kubeconfig(with_the_manuals_role(&ns)).terminal(80, 24);
    terminal.wait_for_all(&["STUCK", "api-0 to 1", "Waiting for api-2 to be available"]);
    terminal.press("u");
    terminal.wait_for_all(&["Deletes api-2", "Enter: undo to rev 1"]);
    terminal.press(key::ENTER);
    terminal.wait_for_all(&["COMPLETE", "3 of 3 available"]);
    assert_eq!([uid(&ns, "api-0"), uid(&ns, "api-1")], ready);
    ns.rolltop(&["undo", "sts/api", "--to-revision", "last-good"]).run().exits(0).prints("An undo was already made");
}

#[test]
#[ignore = "needs a cluster"]
fn after_anothers_undo_only_the_deletion_is_left_and_without_permission_it_is_printed() {
    let ns = Namespace::staged("sts-undone-still-stuck");
    let broken = uid(&ns, "api-2");
    let finish = || ns.rolltop(&["undo", "sts/api", "--to-revision", "3"]);
    let status = ns.rolltop(&["status", "sts/api", "--watch=false", "-o", "json"]).run().exits(3).json();
    assert_eq!((&status["kind"], codes(&status["causes"])[0]), (&"StatefulSet".into(), "outdated-pod"));
    finish().arg("--dry-run").run().exits(0).prints("Deletes api-2");
    finish().kubeconfig(ns.account("no-delete", NO_DELETE)).run().exits(1).complains("kubectl delete pod api-2 -n");
    // A dry run of a deletion looks like a real one in the audit log, so the pod has to tell.
    let pod = ns.get("pod/api-2")["metadata"].take();
    assert_eq!((&pod["uid"], &pod["deletionTimestamp"]), (&broken, &Value::Null));

    let terminal = ns.rolltop(&["sts/api"]).terminal(80, 24);
    terminal.wait_for("STUCK");
    terminal.press("u");
    terminal.wait_for_all(&["Delete the outdated pod", "Enter: delete"]);
    terminal.press(key::ENTER);
    terminal.wait_for("COMPLETE");
    assert_eq!(ns.get("sts/api")["metadata"]["generation"], 3);
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_whose_pod_is_kept_is_partly_made_and_the_deletion_alone_is_applied() {
    let ns = Namespace::staged("sts-bad-image");
    let gate = ns.rolltop(&["status", "sts/api", "--patience", "0s", "--undo-on-failure", "-o", "json"]);
    let gate =
        gate.kubeconfig(ns.account("no-delete", NO_DELETE)).run().exits(3).complains("The undo was made. But api-2");
    let line = gate.json_lines().into_iter().find(|line| line.get("applied").is_some()).unwrap();
    assert!(
        line["applied"] == true && line["outcome"] == "partly-made" && !gate.stderr.contains("Not undone"),
        "{gate}"
    );

    ns.rolltop(&["status", "sts/api", "--patience", "0s"]).run().exits(3).prints("outdated-pod");
    let line = ns.rolltop(&["undo", "sts/api", "--to-revision", "3", "-o", "json"]).run().exits(0).json();
    assert!(line["applied"] == true && line["changes"][0] == "deletes Pod api-2", "{line}");
}
