//! Causes that need a cluster of their own: they change its nodes or stop its controllers.

use serde_json::Value;

use super::cases;
use crate::support::{PrivateCluster, READ_CORE, Setup, codes, deployment, until};

fn first_cause(report: &Value) -> &str {
    report["causes"][0]["code"].as_str().unwrap_or_default()
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn cases_with_many_nodes() {
    let flags = "--node-monitor-grace-period=25s";
    let cluster = PrivateCluster::start(Setup { simulated_nodes: 12, controller_flags: flags, ..Setup::default() });
    std::thread::scope(|scope| {
        for name in cases::with_nodes() {
            let cluster = &cluster;
            scope.spawn(move || {
                let ns = cluster.namespace(&name);
                ns.stage(&name);
                cases::check(&ns, &name);
                if name == "last-room" {
                    // An old pod of the same size is in the way, whatever the nodes hold.
                    let reader = ns.account("reader", READ_CORE);
                    let look = ns.rolltop(&["status", "api", "--watch=false"]).kubeconfig(reader);
                    look.run().exits(3).prints("self-deadlock").prints("you may not read nodes");
                }
            });
        }
    });
}

const REWRITE_REPLICA_SETS: &str = r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: stamp}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [replicasets]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: '[JSONPatch{op: "add", path: "/spec/template/metadata/labels/stamped", value: "yes"}]'}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: stamp}
spec: {policyName: stamp}
"#;

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn no_nodes_a_silent_controller_and_churn() {
    let apiserver_flags =
        "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true";
    let cluster = PrivateCluster::start(Setup { apiserver_flags, ..Setup::default() });
    let ns = cluster.namespace("bare");
    ns.apply(deployment("api", 1));
    let report = ns.status_when("no nodes", |report| first_cause(report) == "node-unavailable");
    assert_eq!(report["state"], "stuck");

    // A bad release passes its deadline, and is undone while no controller is there to clear the failure.
    ns.patch("deploy/api", r#"{"spec": {"progressDeadlineSeconds": 2}}"#);
    ns.release("v9");
    ns.status_when("the deadline", |report| report["state"] == "failed" && report["revision"] == 2);
    cluster.stop_part("kube-controller-manager");
    ns.kubectl(&["rollout", "undo", "deploy/api"]);
    assert!(ns.get("deploy/api")["status"].to_string().contains("ProgressDeadlineExceeded"));
    assert_ne!(ns.status()["state"], "failed");
    let report = ns.status_when("the silence", |report| first_cause(report) == "controller-silent");
    assert_eq!((&report["state"], &report["deadline"]), (&"stuck".into(), &Value::Null));
    cluster.start_part("kube-controller-manager");
    ns.status_when("the controller", |report| !codes(&report["causes"]).contains(&"controller-silent"));

    // The quota keeps the controller from making ReplicaSets without end. Its failed attempts are charged too.
    let ns = cluster.namespace("churn");
    ns.apply(REWRITE_REPLICA_SETS);
    ns.kubectl(&["create", "quota", "sets", "--hard=count/replicasets.apps=40"]);
    let mut probe = deployment("probe", 0);
    probe["kind"] = "ReplicaSet".into();
    let create = || ns.try_kubectl(&["create", "--dry-run=server", "-o", "json", "-f", "-"], &probe.to_string());
    until("the policy", create, |output| output.stdout.contains("stamped"));
    ns.apply(deployment("api", 1));
    let report = ns.status_when("the churn", |report| first_cause(report) == "replicaset-churn");
    assert!(report["causes"][0]["summary"].as_str().unwrap().contains("label stamped"), "{report:#}");
    assert_eq!(report["state"], "stuck");
}
