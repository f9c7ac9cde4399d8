//! Healthy Jobs and DaemonSets that look like failures.

use serde_json::{Value, json};

use crate::support::{Namespace, deployment, until};

pub fn job(name: &str, script: &str) -> Value {
    let container = json!({"name": "run", "image": "lab.invalid/app:v1", "command": ["sh", "-c", script]});
    let template =
        json!({"spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}})
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_may_succeed_is_left_to_its_limits_and_one_that_cannot_is_not() {
    let ns = Namespace::new("pipeline-retry");
    let mut late =
        job("late", "echo . >> /tries/all; [ $(wc -l < /tries/all) -gt 3 ] || { echo 'ERROR: db refused'; exit 1; }");
    let pod = &mut late["spec"]["template"]["spec"];
    pod["restartPolicy"] = "OnFailure".into();
    pod["volumes"] = json!([{"name": "tries", "emptyDir": {}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "tries", "mountPath": "/tries"}]);
    let mut sided = job("sided", "sleep 1; echo 'ERROR: no such table'; exit 1");
    let proxy = "trap 'echo ERROR: proxy stopped; exit 143' TERM; sleep 600 & wait";
    sided["spec"]["backoffLimit"] = 0.into();
    sided["spec"]["template"]["spec"]["initContainers"] = json!([{"name": "proxy", "image": "lab.invalid/app:v1", "restartPolicy": "Always", "command": ["sh", "-c", proxy]}]);
    let mut fine = sided.clone();
    fine["metadata"]["name"] = "fine".into();
    fine["spec"]["completions"] = 2.into();
    fine["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["sleep", "1"]);
    let mut held = job("held", "true");
    held["spec"]["suspend"] = true.into();
    ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": [late, sided, fine, held, job("typo", "migrat")]}));

    let gate = |name| ns.rolltop(&["status", &format!("job/{name}"), "--patience", "0s"]).spawn();
    let [mut late, mut sided, mut fine, mut held, mut typo] = ["late", "sided", "fine", "held", "typo"].map(gate);
    held.finish().exits(0).prints("suspended");
    typo.finish().exits(3).prints("migrat: not found");
    let failed = sided.finish().exits(3).prints("no such table");
    assert!(!failed.stdout.contains("proxy stopped"), "{failed}");
    let passed = fine.finish().exits(0);
    assert!(!passed.stdout.contains("fails"), "{passed}");
    late.finish().exits(0).prints("db refused");
}

#[test]
#[ignore = "needs a cluster"]
fn a_daemonsets_pod_is_up_to_date_by_its_generation_too() {
    let ns = Namespace::new("pipeline-daemon");
    let mut set = deployment("agent", 1);
    set["kind"] = "DaemonSet".into();
    set["spec"].as_object_mut().unwrap().remove("replicas");
    set["spec"]["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": "node-1"});
    set["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    ns.apply(set);
    let look = || ns.rolltop(&["status", "ds/agent", "--watch=false", "-o", "json"]).run().json()["state"].clone();
    until("the first pod", look, |state| state == "complete");
    ns.kubectl(&["set", "image", "ds/agent", "app=lab.invalid/app:v2"]);
    until("the old pod to be held", look, |state| state == "held");

    // As after an upgrade to 1.34: the pod has an earlier revision's hash, and the template's generation.
    ns.kubectl(&["label", "pods", "--all", "--overwrite", "pod-template-generation=2"]);
    ns.patch("ds/agent", r#"{"spec": {"updateStrategy": {"type": "RollingUpdate"}}}"#);
    ns.kubectl(&["rollout", "status", "ds/agent"]);
    assert_eq!(look(), "complete");
}
