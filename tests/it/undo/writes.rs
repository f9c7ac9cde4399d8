//! What the writes do, and when they do nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{create, dry_run, mark, observed, paste, release, released, tag, undo, writes};
use crate::support::{Answer, Gateway, Namespace, READ_CORE, deployment, key, rolltop, until};

const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

/// The template, the change-cause, and each ReplicaSet's numbers and change-cause by its name.
fn standing(ns: &Namespace) -> Value {
    let deployment = observed(ns);
    let set = |set: &Value| {
        let annotation = |key: &str| set["metadata"]["annotations"][key].clone();
        let numbers =
            ["revision", "revision-history"].map(|key| annotation(&format!("deployment.kubernetes.io/{key}")));
        (set["metadata"]["name"].to_string(), json!([numbers, annotation(CHANGE_CAUSE)]))
    };
    let sets: BTreeMap<_, _> = ns.get("rs")["items"].as_array().unwrap().iter().map(set).collect();
    let (spec, annotations) = (&deployment["spec"], &deployment["metadata"]["annotations"]);
    json!({"spec": spec, "cause": annotations[CHANGE_CAUSE], "sets": sets})
}

/// Takes the same steps in two namespaces, undoing with kubectl in one and with rolltop in the other.
fn agrees_with_kubectl(seed: u64) {
    let (theirs, ours) = (Namespace::new("undo-kubectl"), Namespace::new("undo-rolltop"));
    let mut first = deployment("api", 1);
    // No pod ever gets a node, so no rollout ends and nothing depends on timing.
    first["spec"]["template"]["spec"]["schedulerName"] = "none".into();
    first["spec"]["revisionHistoryLimit"] = 99.into();
    let both = |args: &[&str], stdin: &str| [&theirs, &ours].map(|ns| ns.try_kubectl(args, stdin).exits(0));
    let patch = |patch: Value| both(&["patch", "deploy/api", "-p", &patch.to_string()], "");
    both(&["create", "-f", "-"], &first.to_string());
    let (mut random, mut undone) = (fastrand::Rng::with_seed(seed), 0);
    for step in 0..16 {
        let highest = observed(&ours)["metadata"]["annotations"]["deployment.kubernetes.io/revision"].clone();
        observed(&theirs);
        match random.u8(..8) {
            0..3 => {
                let container = json!({"name": "app", "image": format!("app:{}", random.u8(..4)), "args": [random.u8(..2).to_string()]});
                let cause = [json!({}), json!({CHANGE_CAUSE: null}), json!({CHANGE_CAUSE: format!("step {step}")})];
                let metadata = json!({"annotations": cause[random.usize(..3)]});
                patch(json!({"metadata": metadata, "spec": {"template": {"spec": {"containers": [container]}}}}));
            }
            3 => {
                let restarted = json!({"kubectl.kubernetes.io/restartedAt": format!("2026-01-01T00:00:{step:02}Z")});
                patch(json!({"spec": {"template": {"metadata": {"annotations": restarted}}}}));
            }
            4 => drop(both(&["scale", "deploy/api", "--replicas", &random.u8(1..3).to_string()], "")),
            _ => {
                let to = random.u32(..=highest.as_str().unwrap().parse::<u32>().unwrap()).to_string();
                let expected = theirs.try_kubectl(&["rollout", "undo", "deploy/api", "--to-revision", &to], "");
                let output = undo(&ours, &["--to-revision", &to]).run().exits(expected.code.unwrap());
                undone += usize::from(output.stdout.contains("rolled back"));
                assert_eq!(standing(&ours), standing(&theirs), "seed {seed}, step {step}: {output}");
            }
        }
    }
    assert!(undone > 1, "seed {seed} hardly undoes anything");
}

#[test]
#[ignore = "needs a cluster"]
fn generated_sequences_end_as_with_kubectl() {
    [1, 2, 3].into_iter().for_each(agrees_with_kubectl);
}

#[test]
#[ignore = "needs a cluster"]
fn any_field_comes_back_and_ownership_stays() {
    let ns = released("undo-fields", &[]);
    // k8s-openapi's earliest version knows neither pod-level resources nor a recursively read-only mount.
    let mount = json!({"name": "v", "mountPath": "/v", "readOnly": true, "recursiveReadOnly": "IfPossible"});
    let container = json!({"name": "app", "args": ["a && b <c> \u{2028}é\u{8}\u{7f}"], "volumeMounts": [mount]});
    ns.patch_pod(json!({"containers": [container], "volumes": [{"name": "v", "emptyDir": {}}], "resources": {"limits": {"cpu": "1"}}}));
    let before = observed(&ns)["spec"]["template"].clone();
    assert_eq!(before["spec"]["containers"][0]["volumeMounts"][0]["recursiveReadOnly"], "IfPossible");
    ns.patch_pod(json!({"resources": null, "containers": [{"name": "app", "args": ["b > c"], "volumeMounts": null}]}));
    observed(&ns);
    let owners = json!({"meta.helm.sh/release-name": "api", "argocd.argoproj.io/tracking-id": "x", "team": "shop"});
    mark(&ns, json!({"annotations": owners}));

    undo(&ns, &["--field-manager", "pager"])
        .run()
        .exits(0)
        .prints("deployment.apps/api rolled back: app:v1 (revision 2 becomes 4)");
    let after = observed(&ns);
    assert_eq!(after["spec"]["template"], before);
    owners
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&after["metadata"]["annotations"][key], value));
    assert!(
        ns.kubectl(&["get", "deploy/api", "-o", "json", "--show-managed-fields"]).contains(r#""manager": "pager""#)
    );
}

#[test]
#[ignore = "needs a cluster"]
fn what_cannot_be_undone_is_explained_and_nothing_is_written() {
    let ns = released("undo-refused", &[]);
    undo(&ns, &[]).run().exits(1).complains("no earlier revision");
    release(&ns, "v2");
    undo(&ns, &["--to-revision", "2"])
        .run()
        .exits(0)
        .prints("skipped rollback (current template already matches revision 2)");
    undo(&ns, &["--to-revision", "7"]).run().exits(1).complains("no revision 7. The cluster still has: 1, 2.");
    undo(&ns, &["--to-revision", "-1"]).run().exits(2);
    undo(&ns, &[]).kubeconfig(ns.account("reader", READ_CORE)).run().exits(1).complains("You may not patch");
    ns.rolltop(&["undo", "aip"]).run().exits(1).complains("Did you mean api?");
    ns.rolltop(&["resume", "api"]).run().exits(1).complains("is not paused");
    ns.kubectl(&["rollout", "pause", "deploy/api"]);
    undo(&ns, &[]).run().exits(1).complains("Add --resume");
    ns.rolltop(&["pause", "api"]).run().exits(1).complains("already paused");
    ns.rolltop(&["restart", "api"]).run().exits(1).complains("Resume it first");
    assert_eq!(writes(&ns), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn it_needs_no_more_permissions_than_kubectl_and_a_watch() {
    let ns = released("undo-least", &["v2"]);
    let account = ns.account("least", &[("apps", "deployments,replicasets", "get,list,watch,patch")]);
    undo(&ns, &[]).kubeconfig(account).run().exits(0);
    assert_eq!(tag(&ns), "v1");
}

#[test]
#[ignore = "needs a cluster"]
fn a_paused_change_is_undone_and_never_rolls_out() {
    let ns = released("undo-paused", &["v2"]);
    ns.rolltop(&["pause", "api"]).run().exits(0).prints("deployment.apps/api paused");
    release(&ns, "v3");
    undo(&ns, &["--resume"]).run().exits(0).prints("rolled back and resumed: app:v3 → app:v2 (revision 2 stays)");
    assert_eq!((&observed(&ns)["spec"]["paused"], tag(&ns).as_str()), (&Value::Null, "v2"));
    assert_eq!((ns.get("rs")["items"].as_array().unwrap().len(), writes(&ns)), (2, 2));
}

#[test]
#[ignore = "needs a cluster"]
fn several_deployments_need_yes() {
    let ns = released("undo-several", &[]);
    create(&ns, deployment("web", 0));
    ns.kubectl(&["label", "deploy", "--all", "tier=front"]);
    ns.rolltop(&["restart", "-l", "tier=front"]).run().exits(2).complains("add --yes");
    assert_eq!(writes(&ns), 0);
    let lines = ns.rolltop(&["restart", "-l", "tier=front", "--yes", "-o", "json"]).run().exits(0).json_lines();
    assert_eq!(
        lines[1],
        json!({"schema": 1, "namespace": ns.name, "name": "web", "action": "restart", "applied": true, "outcome": "made"})
    );

    let stamp =
        || observed(&ns)["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].clone();
    let (first, manifest) = (stamp(), deployment("api", 0).to_string());
    ns.rolltop(&["restart", "-f", "-"]).stdin(manifest).run().exits(0).prints("deployment.apps/api restarted");
    assert!(first.is_string() && stamp() != first);

    ns.rolltop(&["pause", "api"]).run().exits(0);
    ns.rolltop(&["pause", "api", "web", "-y"]).run().exits(1).complains("already paused").prints("web paused");
    ns.rolltop(&["resume", "deploy", "-y"]).run().exits(0).prints("api resumed").prints("web resumed");
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_of_several_lists_them_and_takes_back_only_those_that_fail() {
    let ns = released("undo-failing", &["v2"]);
    let mut database = deployment("db", 0);
    database["kind"] = "StatefulSet".into();
    ns.apply(&database);
    ns.wait_for("sts/db", |set| set["status"]["observedGeneration"] == 1);
    ns.kubectl(&["set", "image", "sts/db", "app=lab.invalid/app:v2"]);
    ns.patch("deploy/api", json!({"spec": {"replicas": 1, "template": {"spec": {"priorityClassName": "missing"}}}}));
    ns.status_when("the pods to be refused", |status| status["state"] == "stuck");

    let manifests = format!("{}\n---\n{database}", deployment("api", 0));
    let undo = ns.rolltop(&["undo", "-f", "-", "--yes"]).stdin(manifests).run().exits(0);
    let undo = undo.complains("This is for 2 workloads: deploy/api, sts/db.").prints("deployment.apps/api rolled back");
    undo.prints("statefulset.apps/db skipped rollback (it runs app:v2, and is not failing)");
}

#[test]
#[ignore = "needs a cluster"]
fn a_restart_is_blocked_if_new_pods_could_not_start() {
    let ns = released("undo-restart", &[]);
    ns.patch_container(json!({"envFrom": [{"configMapRef": {"name": "gone"}}]}));
    ns.rolltop(&["restart", "api"]).run().exits(3).complains("Blocker (missing-reference): ConfigMap gone is gone.");
    assert_eq!(writes(&ns), 0);
    ns.rolltop(&["restart", "api", "--force"]).run().exits(0).prints("restarted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_deployment_that_is_named_twice_is_undone_once() {
    let ns = released("undo-twice", &["v2"]);
    let manifests = format!("{0}\n---\n{0}", deployment("api", 0));
    ns.rolltop(&["undo", "-f", "-", "--yes"]).stdin(manifests).run().exits(0);
    assert_eq!((writes(&ns), tag(&ns).as_str()), (1, "v1"));
    observed(&ns);
    undo(&ns, &["deploy/api", "--yes"]).run().exits(0);
    assert_eq!((writes(&ns), tag(&ns).as_str()), (2, "v2"));
}

#[test]
fn a_selector_that_would_be_lost_never_selects_everything() {
    rolltop(["-l", "app=web", "restart", "deployment", "--yes"]).run().exits(2).complains("after the command");
    rolltop(["-A", "undo", "deployment", "--yes"]).run().exits(2).complains("after the command");
    rolltop(["undo", "-l", "", "--yes"]).run().exits(2).complains("-l is empty");
}

#[test]
#[ignore = "needs a cluster"]
fn a_throttled_read_is_waited_out() {
    let ns = released("undo-throttled", &[]);
    let (gateway, mut asked_before) = (Gateway::start(&ns.cluster), BTreeSet::new());
    gateway.rule(move |asked| match asked.method == "GET" && asked_before.insert(asked.target.clone()) {
        true => Answer::throttle(1),
        false => Answer::Pass,
    });
    let pause = ns.rolltop(&["pause", "deployment"]).kubeconfig(gateway.kubeconfig(&ns));
    pause.run().exits(0).complains("trying again in 1s").prints("api paused");
}

#[test]
#[ignore = "needs a cluster"]
fn a_webhook_that_is_down_fails_the_dry_run() {
    let ns = released("undo-webhook", &["v2"]);
    let hook = json!({
        "name": "down.lab.invalid", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": ns.name, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["UPDATE"]}],
    });
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": ns.name, "uid": ns.get(&format!("ns/{}", ns.name))["metadata"]["uid"]});
    ns.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": ns.name, "ownerReferences": [owner]}, "webhooks": [hook],
    }));
    let refused = until("the webhook to count", || undo(&ns, &["--dry-run"]).run(), |output| output.code == Some(1));
    refused.complains("refused, so nothing was changed").complains("failed calling webhook");
    ns.rolltop(&["pause", "api"]).run().exits(1).complains("refused, so nothing was changed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_dry_run_writes_nothing_and_its_kubectl_line_works() {
    let ns = released("undo-dry", &["v2"]);
    for verb in ["undo", "pause", "restart"] {
        ns.rolltop(&[verb, "api", "--dry-run=client"]).run().exits(0).prints("(dry run)");
    }
    assert!(ns.requests().iter().all(|request| ["get", "list", "watch"].contains(&request.verb.as_str())));
    ns.rolltop(&["restart", "api", "--dry-run=server"]).run().exits(0).prints("(server dry run)");
    undo(&ns, &["--dry-run"])
        .run()
        .exits(0)
        .prints(&format!("lab › {} › deploy/api", ns.name))
        .prints("Go back to app:v1");
    let report = dry_run(undo(&ns, &[])).exits(0).json();
    let fields = ["schema", "toRevision", "newRevision", "blockers", "warnings", "applied"].map(|key| &report[key]);
    assert_eq!(json!(fields), json!([1, 1, 3, [], [], false]));
    assert_eq!((writes(&ns), tag(&ns).as_str()), (0, "v2"));
    paste(&ns, &report["kubectl"]);
    assert_eq!(tag(&ns), "v1");
}

#[test]
#[ignore = "needs a cluster"]
fn read_only_sends_nothing() {
    let ns = released("undo-readonly", &["v2"]);
    for verb in ["undo", "pause", "resume", "restart"] {
        ns.rolltop(&["--readonly", verb, "api"]).run().exits(1).complains("read-only");
        ns.rolltop(&[verb, "api", "--yes"]).env("ROLLTOP_READONLY", "1").run().exits(1).complains("read-only");
    }
    assert_eq!(ns.requests().len(), 0);
    ns.rolltop(&["history", "api", "--readonly"]).run().exits(0);
}

#[test]
fn read_only_refuses_before_it_connects() {
    rolltop(["undo", "api", "--readonly"]).run().exits(1).complains("read-only mode forbids every write");
}

#[test]
#[ignore = "needs a cluster"]
fn on_a_terminal_it_asks_and_holds_to_what_it_showed() {
    let ns = released("undo-asks", &["v2"]);
    let answer = |meanwhile: &dyn Fn(), answer: &str, said: &str, code| {
        let mut terminal = undo(&ns, &["--to-revision", "1"]).terminal(200, 50);
        terminal.wait_for("Undo to rev 1? [y/N]");
        meanwhile();
        terminal.press(&format!("{answer}{}", key::ENTER));
        terminal.wait_for(said);
        terminal.exits(code);
    };
    answer(&|| {}, "", "Not confirmed", 1);
    answer(&|| release(&ns, "v3"), "y", "another release has landed", 1);
    answer(&|| drop(ns.kubectl(&["rollout", "pause", "deploy/api"])), "y", "paused or resumed since", 1);
    assert_eq!(tag(&ns), "v3");
    ns.kubectl(&["rollout", "resume", "deploy/api"]);
    let status_changes = || {
        ns.kubectl(&["scale", "deploy/api", "--replicas=1"]);
        ns.settle();
    };
    answer(&status_changes, "y", "rolled back", 0);
    assert_eq!(tag(&ns), "v1");
}

#[test]
#[ignore = "needs a cluster"]
fn a_write_without_a_reply_is_looked_up_and_never_sent_again() {
    let ns = released("undo-lost", &["v2"]);
    let gateway = Gateway::start(&ns.cluster);
    let undo = undo(&ns, &[]).kubeconfig(gateway.kubeconfig(&ns));
    gateway.rule(|asked| if asked.is_write() { Answer::Reset } else { Answer::Pass });
    undo.run().exits(1).complains("does not show the change").complains("may still land");
    gateway.rule(|asked| if asked.is_write() { Answer::LoseReply } else { Answer::Pass });
    undo.run().exits(0).prints("rolled back");
    assert_eq!((gateway.asked().iter().filter(|asked| asked.is_write()).count(), tag(&ns).as_str()), (2, "v1"));
}
