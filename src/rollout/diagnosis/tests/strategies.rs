//! StatefulSets under the strategies of Kubernetes 1.37, and pods with a fixed place on a lost node.

use super::*;
use crate::rollout::model::Kind;

/// `api-0` and `api-1` have revision 1, and revision 2 was written at 0.
fn released(kind: Kind, spec: Value, second_pod: Value) -> Release {
    let mut release = Release::of_kind(kind).controller_revision(2, "app:2").own_pod("api-1", 1, second_pod);
    let written = json!([{"time": at(0), "fieldsV1": {"f:spec": {"f:template": {}}}}]);
    let mut workload = json!({
        "metadata": {"uid": "api", "name": "api", "namespace": "shop", "generation": 2, "managedFields": written},
        "spec": spec, "status": {"observedGeneration": 2, "desiredNumberScheduled": 2}});
    workload["spec"]["replicas"] = 2.into();
    workload["spec"]["template"] = template("app:2", json!({}));
    release.put(Feed::Workload, Object::decode_workload(kind, workload).unwrap());
    release
}

fn ready() -> Value {
    pod_status(json!({}), true, -9000)
}

fn broken() -> Value {
    pod_status(json!({"restartCount": 5, "state": exit(1, -3, -2)}), false, -100)
}

#[test]
fn recreate_deletes_every_pod_and_none_is_to_be_deleted_by_hand() {
    let after = |name: &str, pod| released(Kind::StatefulSet, json!({"updateStrategy": {"type": name}}), pod).after(1);
    assert_eq!(after("Recreate", ready()).waiting_for, "Next, the controller deletes api-1 and 1 more.");
    assert_eq!(after("RollingUpdate", ready()).waiting_for, "Next, the controller deletes api-1.");
    assert_eq!(after("Recreate", broken()).causes, []);
    assert_eq!(after("RollingUpdate", broken()).causes[0].code, CauseCode::OutdatedPod);
}

#[test]
fn parallel_replaces_a_broken_pod_outside_the_budget_unless_the_controller_shows_otherwise() {
    let spec = json!({"podManagementPolicy": "Parallel", "updateStrategy": {"rollingUpdate": {"maxUnavailable": 1}}});
    let release = released(Kind::StatefulSet, spec, broken());
    assert_eq!(release.codes(1), []);
    assert_eq!(release.after(1).waiting_for, "Next, the controller deletes api-1.");
    assert_eq!(release.cause(20).code, CauseCode::OutdatedPod);
}

#[test]
fn an_unknown_strategy_is_taken_for_no_known_one() {
    for kind in [Kind::StatefulSet, Kind::DaemonSet] {
        let rollout = released(kind, json!({"updateStrategy": {"type": "InPlace"}}), broken()).after(600);
        assert!(rollout.waiting_for.contains("does not know this update strategy"), "{}", rollout.waiting_for);
        assert_eq!((rollout.state, rollout.causes), (State::Progressing, Vec::new()));
    }
}

#[test]
fn a_lost_node_is_named_in_place_of_advice_to_delete_its_pod() {
    let mut overruled = pod_status(json!({"state": running(-9000)}), false, -100);
    overruled["containerStatuses"][0]["ready"] = true.into();
    let codes = |status: &str| {
        let node = json!({"metadata": {"uid": "n", "name": "node-1"}, "status": {"conditions": [{"type": "Ready", "status": status}]}});
        released(Kind::StatefulSet, json!({}), overruled.clone())
            .listing(Feed::Nodes, Object::Node(parse(node)))
            .codes(60)
    };
    assert_eq!([codes("Unknown"), codes("True")], [[CauseCode::NodeLost], [CauseCode::OutdatedPod]]);
}

#[test]
fn a_daemon_set_goes_on_without_a_node_only_if_that_was_down_before_and_fits_the_budget() {
    let state = |down_since: i64, lost_nodes: i64| {
        let mut release = released(Kind::DaemonSet, json!({}), ready());
        release.remove_pod("api-0", 0);
        release = release.own_pod("api-1", 2, pod_status(json!({}), true, 9));
        for node in (0..lost_nodes).map(|number| format!("lost-{number}")) {
            let pod = json!({
                "metadata": {"uid": node, "name": format!("api-{node}"), "deletionTimestamp": at(30), "deletionGracePeriodSeconds": 30,
                    "labels": {"controller-revision-hash": "api-rev1"}, "ownerReferences": [{"uid": "api", "controller": true}]},
                "spec": {"nodeName": node}, "status": pod_status(json!({"state": running(-9000)}), false, down_since)});
            release.put(Feed::Pods, Object::Pod(parse(pod)));
            let unknown = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": at(down_since)});
            let node = json!({"metadata": {"uid": node, "name": node}, "status": {"conditions": [unknown]}});
            release = release.listing(Feed::Nodes, Object::Node(parse(node)));
        }
        release.after(100).state
    };
    assert_eq!([state(-100, 1), state(5, 1), state(-100, 2)], [State::Complete, State::Stuck, State::Stuck]);
}
