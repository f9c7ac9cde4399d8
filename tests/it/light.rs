//! How little rolltop asks of the API server, by its audit log.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Gateway, Namespace, Protocol, deployment, until};

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_healthy_deployment_costs_three_narrowed_lists_and_the_services() {
    let ns = Namespace::new("light");
    ns.deploy(1);
    ns.settle();
    ns.rolltop(&["status", "api", "--watch=false"]).run().exits(0);
    let kinds = || ns.requests().into_iter().map(|request| request.resource).collect::<BTreeSet<_>>();
    until("the lists", || format!("{:?}", kinds()), |_| kinds().len() >= 4);
    assert_eq!(kinds(), ["deployments", "pods", "replicasets", "services"].map(String::from).into());
    for request in ns.requests().iter().filter(|request| request.resource != "services") {
        assert!(
            request.uri.contains("labelSelector=app%3Dapi") || request.uri.contains("metadata.name%3Dapi"),
            "{}",
            request.uri
        );
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_list_of_healthy_deployments_is_one_watch_for_each_kind() {
    let ns = Namespace::new("fleet");
    let items: Vec<_> = (0..30).map(|n| deployment(&format!("app-{n}"), 0)).collect();
    ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
    let numbered = |all: &serde_json::Value| {
        all["items"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| one["status"]["observedGeneration"] == one["metadata"]["generation"])
    };
    ns.wait_for("deployments", numbered);
    let mut terminal = ns.rolltop(&[]).terminal(80, 24);
    terminal.wait_for_all(&["Releases (30)", "● live"]);
    terminal.press("q");
    terminal.exits(0);
    until("the list", || ns.requests().len(), |count| *count > 0);
    let kinds = "deployments statefulsets daemonsets rollouts jobs services secrets configmaps ingresses events";
    for request in ns.requests() {
        let is_of_one = request.uri.contains("metadata.name") || request.uri.contains("labelSelector");
        assert!(kinds.split(' ').any(|kind| request.resource == kind) && !is_of_one, "{}", request.uri);
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn many_deployments_share_one_connection_and_their_watches() {
    let ns = Namespace::new("many");
    let mut items: Vec<_> = (0..20).map(|n| deployment(&format!("app-{n}"), 0)).collect();
    for item in &mut items {
        item["metadata"]["labels"] = json!({"team": "shop"});
        item["spec"]["paused"] = true.into();
    }
    ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
    let gateway = Gateway::speaking(Protocol::Http2, &ns.cluster);
    let command = ns.rolltop(&["status", "-l", "team=shop", "--watch=false", "-o", "json"]);
    let reports = command.kubeconfig(gateway.kubeconfig(&ns)).run().json_lines();
    assert_eq!(reports.iter().filter(|report| report["freshness"] == "live").count(), 20, "{reports:?}");
    // The second is for a machine so busy that the server was slow to answer.
    assert!(gateway.connections() <= 2, "{}", gateway.connections());
    let asked = gateway.asked();
    let pod_lists: Vec<_> = asked.iter().filter(|asked| asked.target.contains("/pods") && !asked.is_watch()).collect();
    // Three of their own, and three ever wider ones, if they arrive one by one.
    assert!((1..=6).contains(&pod_lists.len()), "{pod_lists:?}");
}
