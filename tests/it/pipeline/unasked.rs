//! With no command, the gate still does not mislead.

use serde_json::json;

use super::Pipeline;
use crate::helm::store;
use crate::support::{Namespace, await_seconds, deployment};

#[test]
#[ignore = "needs a cluster"]
fn it_says_what_it_did_not_see_and_a_rollback_is_no_deploy() {
    let pipeline = Pipeline::installed(4);
    for target in ["helm/shop", "api"] {
        pipeline.run(&format!("rolltop status {target}")).exits(0).complains("saw no rollout").complains(" old");
    }
    for (name, value) in [("HELM_NAMESPACE", "other"), ("HELM_KUBECONTEXT", "other"), ("HELM_DRIVER", "configmap")] {
        pipeline.line("rolltop status helm/shop").env(name, value).run().exits(2).complains(name);
    }
    pipeline.line("rolltop status helm/shop").env("HELM_NAMESPACE", &pipeline.ns.name).run().exits(0);

    let mut gate = pipeline.line("rolltop status helm/shop --revision 2 --patience 1s").spawn();
    gate.line("the first revision", |line| line.contains("#1"));
    pipeline.run("helm upgrade shop ./chart --set tag=v9").exits(0);
    let failed = gate.finish().exits(3);
    assert!(!failed.stderr.contains("saw no rollout"), "{failed}");

    pipeline.run("helm rollback shop").exits(0);
    let gate = pipeline.run("rolltop status helm/shop --undo-on-failure --record rolled-back.jsonl.gz").exits(3);
    gate.prints("Cause (rolled-back)").complains("Not undone");
    pipeline.replays("rolled-back");
    pipeline.run("rolltop status helm/shop").exits(0);
    pipeline.run("rolltop status helm/shop --undo-on-failure --revision 3").exits(0);
    assert_eq!(pipeline.latest().0, 3);
}

#[test]
#[ignore = "needs a cluster"]
fn a_revision_that_finished_long_ago_is_not_undone() {
    let ns = Namespace::new("pipeline-old");
    for (revision, status, minutes_ago) in [(1, "superseded", 60), (2, "deployed", 11)] {
        let time = chrono::Utc::now() - chrono::TimeDelta::minutes(minutes_ago);
        let manifest = deployment(&format!("api-{revision}"), 0).to_string();
        let record =
            json!({"version": revision, "info": {"status": status, "last_deployed": time}, "manifest": manifest});
        store(&ns, revision, status, record.to_string().as_bytes());
    }
    let gate = ns.rolltop(&["status", "helm/api", "--patience", "0s", "--undo-on-failure"]).run().exits(3);
    gate.complains("11m old").complains("Not undone").complains("over 10 minutes");
}

#[test]
#[ignore = "needs a cluster"]
fn every_namespace_may_be_looked_at_with_watch_false() {
    let ns = Namespace::new("pipeline-all");
    let mut api = deployment("api", 0);
    api["metadata"]["labels"] = json!({"team": ns.name});
    ns.apply(api);
    ns.settle();
    let status = |watch| ns.cluster.rolltop(&["status", "-A", watch, "-l", &format!("team={}", ns.name)]).run();
    status("--watch=false").exits(0).prints("deploy/api");
    status("--watch=true").exits(2);
}

#[test]
#[ignore = "needs a cluster"]
fn a_member_that_was_undone_alone_does_not_run_what_helm_shipped() {
    let pipeline = Pipeline::installed(4);
    await_seconds(1);
    let mut gate =
        pipeline.line("rolltop status helm/shop --patience 5m -- helm upgrade shop ./chart --set tag=v9").spawn();
    gate.line("the trouble", |line| line.contains("cannot be pulled"));
    pipeline.run("kubectl rollout undo deploy/api").exits(0);
    gate.finish().exits(5).complains("deploy/api has gone back");
    pipeline.run("rolltop status helm/shop --revision 2 --undo-on-failure").exits(5);
    pipeline.run("rolltop status helm/shop").exits(0).prints("member-undone");
    assert_eq!(pipeline.latest().0, 2);

    // The undo of a later edit comes back to what Helm shipped.
    pipeline.run("rolltop status helm/shop -- helm upgrade shop ./chart --set tag=v2 --force-conflicts").exits(0);
    pipeline.run("kubectl set image deploy/api app=lab.invalid/app:v3").exits(0);
    pipeline.ns.settle();
    pipeline.run("kubectl rollout undo deploy/api").exits(0);
    let passed = pipeline.run("rolltop status helm/shop --revision 3").exits(0);
    assert!(!passed.stdout.contains("member-undone"), "{passed}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_that_was_turned_off_gets_no_tick() {
    let pipeline = Pipeline::installed(4);
    pipeline.commit("{hook: 'exit 1'}");
    let passed = pipeline.run("rolltop status helm/shop -- helm upgrade shop ./chart --no-hooks").exits(0);
    assert!(!passed.stdout.contains("hook has succeeded"), "{passed}");
}
