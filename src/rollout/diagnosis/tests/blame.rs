//! Whether the release is at fault, each finding beside the look-alike that must not get it.

use super::*;
use crate::rollout::diagnosis::causes::Blame;
use crate::rollout::model::spec::{ConfigKind, ConfigRef};
use crate::rollout::revisions::last_good::NoChoice;

fn app(image: &str) -> Value {
    let container = json!({"name": "app", "image": image, "envFrom": [{"configMapRef": {"name": "settings"}}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 80}}});
    json!({"spec": {"containers": [container]}})
}

impl Release {
    /// Revision 2 finished rolling out at 10, and its three pods have been Ready since 5.
    fn finished(annotations: Value) -> Self {
        let mut release = Self::plain();
        release.remove_pod("api-old--9000", 10);
        release.revision("api-old", 1, -9000, sized(0, &app("app:1")), json!({}));
        release.revision("api-new", 2, 0, sized(3, &app("app:2")), json!({}));
        let done = json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable",
            "lastUpdateTime": at(10), "message": "ReplicaSet \"api-new\" has successfully progressed."});
        let mut workload = json!({
            "metadata": {"uid": "api", "name": "api", "namespace": "shop", "generation": 2, "annotations": annotations},
            "spec": sized(3, &app("app:2")),
            "status": {"observedGeneration": 2, "replicas": 3, "updatedReplicas": 3, "conditions": [done]}});
        workload["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = "2".into();
        release.put(Feed::Workload, Object::decode_workload(Default::default(), workload).unwrap());
        for created in 0..3 {
            release.pod("api-new", created, pod_status(json!({"state": running(3)}), true, 5));
        }
        release.listed(Feed::OtherPods).listed(Feed::Events)
    }

    fn listed(mut self, feed: Feed) -> Self {
        self.0.apply(Change::Feed(feed, Update::Listed), at(0));
        self
    }

    /// The first pods stop being Ready at these times.
    fn dropping(mut self, times: &[i64]) -> Self {
        for (created, time) in (0..).zip(times) {
            self.pod("api-new", created, pod_status(json!({"state": running(3)}), false, *time));
            self.complain(&format!("api-new-{created}"), "HTTP probe failed with statuscode: 404");
        }
        self
    }

    fn complain(&mut self, pod: &str, why: &str) {
        let event = json!({"metadata": {"uid": pod}, "reason": "Unhealthy", "message": format!("Readiness probe failed: {why}"),
            "involvedObject": {"uid": pod, "name": "api-abcde", "fieldPath": "spec.containers{app}"}});
        self.put(Feed::Events, Object::Event(parse(event)));
    }

    /// All three exit at 300, and their next run ends so.
    fn crashing(mut self, next_run: Value) -> Self {
        for created in 0..3 {
            self.pod("api-new", created, pod_status(json!({"state": exit(1, 3, 300)}), false, 300));
            self.pod("api-new", created, pod_status(json!({"restartCount": 1, "state": next_run}), false, 300));
        }
        self
    }

    fn other_pod(mut self, name: &str, kind: &str, created: i64, failed: i64) -> Self {
        let pod = json!({
            "metadata": {"uid": name, "name": name, "creationTimestamp": at(created),
                "ownerReferences": [{"uid": "other", "kind": kind, "name": name, "controller": true}]},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": at(failed)}]}});
        self.put(Feed::OtherPods, Object::OtherPod(parse(pod)));
        self
    }

    fn blame(&self, seconds: i64) -> Blame {
        self.cause(seconds).blame
    }
}

fn served() -> Release {
    Release::finished(json!({}))
}

#[test]
fn pods_that_served_and_then_failed_together_clear_the_release() {
    let rollout = served().dropping(&[300, 302, 309]).other_pod("db-0", "StatefulSet", -9000, 290).after(320);
    let cause = &rollout.causes[0];
    assert!(cause.summary.starts_with("This is not the release. The readiness probe"), "{}", cause.summary);
    assert_eq!(cause.undo_helps, UndoHelps::No);
    let evidence = cause.evidence.join("\n");
    assert!(evidence.contains("3 pods had served for 4m") && evidence.contains("db-0 also stopped"), "{evidence}");
    assert!(!evidence.contains("app:1") && !rollout.title().contains("app:1") && !cause.fix.contains("path"));
    assert_eq!(rollout.history.last_good, Err(NoChoice::NotTheRelease));
    assert!(rollout.advised_undo().is_none() && rollout.history.revisions().all(|revision| !revision.failed()));
}

#[test]
fn pods_that_fail_soon_or_alone_or_one_by_one_do_not() {
    for times in [&[40, 41, 42][..], &[300], &[100, 200, 300]] {
        let rollout = served().dropping(times).after(320);
        assert_eq!(
            (rollout.causes[0].blame, rollout.causes[0].undo_helps),
            (Blame::Open, UndoHelps::Maybe),
            "{times:?}"
        );
        assert_eq!(rollout.advised_undo().map(|good| good.revision), Some(1));
    }
}

#[test]
fn another_workload_is_a_witness_only_if_it_failed_first() {
    let blame = |failed| served().dropping(&[300]).other_pod("web-0", "StatefulSet", -9000, failed).blame(325);
    assert_eq!([blame(290), blame(310), blame(100)], [Blame::Cleared, Blame::Open, Blame::Open]);
}

#[test]
fn a_pod_that_is_being_replaced_or_always_crashes_is_no_witness() {
    let blame = |deleted: Option<Time>, restarts: i64| {
        let unready = json!({"type": "Ready", "status": "False", "lastTransitionTime": at(290)});
        let pod = json!({"metadata": {"uid": "w", "name": "web", "deletionTimestamp": deleted},
            "status": {"phase": "Running", "conditions": [unready], "containerStatuses": [{"restartCount": restarts}]}});
        served().dropping(&[300]).listing(Feed::OtherPods, Object::OtherPod(parse(pod))).blame(325)
    };
    assert_eq!([blame(None, 0), blame(Some(at(320)), 0), blame(None, 40)], [Blame::Cleared, Blame::Open, Blame::Open]);
}

#[test]
fn crashes_clear_it_only_if_a_restart_cures_nothing_and_memory_did_not_run_out() {
    assert_eq!(served().crashing(exit(1, 301, 302)).blame(310), Blame::Cleared);
    assert_eq!(served().crashing(exit(1, 301, 600)).blame(610), Blame::Open, "each run lasts as long");
    let mut killed = exit(137, 301, 302);
    killed["terminated"]["reason"] = "OOMKilled".into();
    assert_eq!(served().crashing(killed).blame(310), Blame::Open);
    let mut heap = exit(1, 301, 302);
    heap["terminated"]["message"] = "java.lang.OutOfMemoryError: Java heap space".into();
    assert_eq!(served().crashing(heap).blame(310), Blame::Open);
}

#[test]
fn a_recent_release_with_side_effects_is_doubted_and_not_cleared() {
    let edited = |release: Release| {
        let fields = json!([{"time": at(-2), "fieldsV1": {"f:data": {"f:URL": {}}}}]);
        let config = json!({"metadata": {"uid": "c", "name": "settings", "managedFields": fields}});
        let feed = Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, name: "settings".into() });
        release.listing(feed, Object::ConfigMap(parse(config)))
    };
    let by_helm =
        || Release::finished(json!({"meta.helm.sh/release-name": "a", "meta.helm.sh/release-namespace": "a"}));
    for (release, blame, why) in [
        (edited(served()), Blame::Doubted, "but ConfigMap settings changed"),
        (served().other_pod("migrate", "Job", -20, -10), Blame::Doubted, "but Job migrate ran"),
        (by_helm(), Blame::UpToOwner, "whether it ran a hook"),
    ] {
        let cause = release.dropping(&[300; 3]).cause(320);
        assert_eq!((cause.blame, cause.undo_helps), (blame, UndoHelps::Maybe), "{why}");
        assert!(cause.summary.starts_with("This may not be") && cause.evidence.concat().contains(why), "{cause:?}");
    }
    assert_eq!(edited(by_helm()).dropping(&[9000; 3]).blame(9020), Blame::Cleared, "hours later");
    assert_eq!(served().other_pod("report-30000000", "Job", -20, -10).dropping(&[300; 3]).blame(320), Blame::Cleared);
}

#[test]
fn old_pods_clear_it_only_if_they_fail_the_same_way_and_have_worked() {
    let blame = |old_dropped: i64, old_complaint: &str| {
        let mut release = Release::with(json!({"readinessProbe": {}})).running(false, 0).listed(Feed::OtherPods);
        release.remove_pod("api-old--9000", 0);
        release.pod("api-old", -9000, pod_status(json!({"state": running(-9000)}), false, old_dropped));
        release.complain("api-new-0", "HTTP probe failed with statuscode: 503");
        release.complain("api-old--9000", old_complaint);
        release.blame(20)
    };
    assert_eq!(blame(-30, "HTTP probe failed with statuscode: 503"), Blame::Cleared);
    assert_eq!(blame(-30, "connection refused"), Blame::Open);
    assert_eq!(blame(-9000, "HTTP probe failed with statuscode: 503"), Blame::Open, "it was never Ready");
}

#[test]
fn one_healthy_new_pod_only_lowers_yes_to_maybe() {
    let mut release = Release::plain().crashed("fatal: no database");
    release.pod("api-new", 1, pod_status(json!({"state": running(2)}), true, 3));
    assert_eq!([10, 60].map(|seconds| release.cause(seconds).undo_helps), [UndoHelps::Yes, UndoHelps::Maybe]);
}

#[test]
fn only_a_probe_that_has_never_passed_is_to_be_corrected() {
    let mut release = Release::with(json!({"readinessProbe": {}})).running(false, 0);
    release.complain("api-new-0", "HTTP probe failed with statuscode: 404");
    assert_eq!(release.cause(20).fix, "Correct the probe's path.");
    assert!(release.running(false, 15).cause(20).fix.starts_with("The probe passed before"));
}
