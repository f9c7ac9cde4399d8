//! Which kinds a command line reaches.

use serde_json::json;

use super::{daemon_set, stateful_set};
use crate::support::{Namespace, READ_CORE, deployment};

/// One workload of each kind, all without pods and with the label `team: shop`, and their manifest.
fn one_of_each(prefix: &str) -> (Namespace, String) {
    let ns = Namespace::new(prefix);
    let objects = [deployment("api", 0), stateful_set("db", 0), daemon_set("agent")].map(|mut object| {
        object["metadata"]["labels"] = json!({"team": "shop"});
        object.to_string()
    });
    let file = ns.file("all.yaml", objects.join("\n---\n")).to_str().unwrap().to_owned();
    ns.kubectl(&["apply", "-f", &file]);
    (ns, file)
}

#[test]
#[ignore = "needs a cluster"]
fn reads_reach_every_kind_that_the_role_covers() {
    let (ns, file) = one_of_each("kinds-read");
    let kinds = |args: &[&str]| {
        let lines = ns.rolltop(&["status", "-o", "json"]).args(args).run().exits(0).json_lines();
        lines.iter().map(|line| line["kind"].as_str().unwrap().to_owned()).collect::<std::collections::BTreeSet<_>>()
    };
    for args in [&["-f", file.as_str()][..], &["all", "-l", "team=shop"]] {
        assert_eq!(Vec::from_iter(kinds(args)), ["DaemonSet", "Deployment", "StatefulSet"]);
    }
    assert_eq!(Vec::from_iter(kinds(&["-l", "team=shop"])), ["Deployment"]);
    assert_eq!(Vec::from_iter(kinds(&["sts", "-l", "team=shop"])), ["StatefulSet"]);
    ns.rolltop(&["status", "db"]).run().exits(1).complains("db is a StatefulSet: write sts/db");
    ns.rolltop(&["history", "ds/agent"]).run().exits(0).prints("daemonset.apps/agent");
    ns.rolltop(&["plan", "sts/db", "--replicas", "3"]).run().exits(0).prints("2 of 3 available");
    ns.rolltop(&[]).terminal(80, 24).wait_for_all(&["Releases (3)", "deploy/api", "sts/db", "ds/agent"]);

    let account = ns.account("deployments", READ_CORE);
    ns.rolltop(&["status", "-f", &file])
        .kubeconfig(&account)
        .run()
        .exits(1)
        .complains("may not list and watch StatefulSets");
    let list = ns.rolltop(&[]).kubeconfig(&account).terminal(120, 24);
    // Rollouts are named in between, once another test has defined that kind.
    list.wait_for_all(&["Releases (1)", "Not checked: StatefulSets, DaemonSets", "and Services could not be listed"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_write_reaches_every_kind_but_for_a_bare_selector() {
    let (ns, file) = one_of_each("kinds-write");
    let generations =
        || ["deploy/api", "sts/db", "ds/agent"].map(|it| ns.get(it)["metadata"]["generation"].as_i64().unwrap());
    ns.rolltop(&["restart", "--yes", "-l", "team=shop"]).run().exits(0).complains("sts/db, ds/agent");
    assert_eq!(generations(), [2, 1, 1]);
    for args in [&["-f", file.as_str()][..], &["all", "-l", "team=shop"]] {
        let restart = ns.rolltop(&["restart", "--yes"]).args(args).run().exits(0).complains("This is for 3 workloads");
        restart.prints("statefulset.apps/db restarted");
    }
    assert_eq!(generations(), [4, 3, 3]);
    ns.rolltop(&["pause", "sts/db"]).run().exits(1).complains("Only a Deployment can be paused");
}
