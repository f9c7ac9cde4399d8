//! Advice that differs by the kind of workload.

use super::*;
use crate::rollout::model::{Kind, LockKind};

impl Release {
    /// Two pods are wanted, and `api-0` serves with revision 1. The template is `app:2`, which has no revision yet.
    pub(super) fn of_kind(kind: Kind) -> Self {
        let mut release = Self(Tracker::new(Target { kind, ..Target::deployment("shop", "api") }));
        let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
        let mut workload = json!({
            "metadata": {"uid": "api", "name": "api", "namespace": "shop", "generation": 2},
            "spec": {"replicas": 2, "template": template("app:2", json!({}))},
            "status": {"observedGeneration": 2, "desiredNumberScheduled": 2}});
        if kind == Kind::DaemonSet {
            workload["spec"]["updateStrategy"] = strategy;
        }
        release.put(Feed::Workload, Object::decode_workload(kind, workload).unwrap());
        for feed in Feed::CORE {
            release.0.apply(Change::Feed(feed, Update::Listed), at(0));
        }
        release.controller_revision(1, "app:1").own_pod("api-0", 1, pod_status(json!({}), true, -9000))
    }

    pub(super) fn controller_revision(mut self, number: i64, image: &str) -> Self {
        let name = format!("api-rev{number}");
        let created = at(if number == 1 { -9000 } else { 0 });
        let revision = json!({
            "metadata": {"uid": name, "name": name, "creationTimestamp": created,
                "ownerReferences": [{"uid": "api", "name": "api", "controller": true}]},
            "revision": number, "data": {"spec": {"template": template(image, json!({}))}}});
        self.put(Feed::Revisions, Object::decode_revision(self.0.target.kind, revision).unwrap());
        self
    }

    pub(super) fn own_pod(mut self, name: &str, revision: i64, status: Value) -> Self {
        let pod = json!({
            "metadata": {"uid": name, "name": name, "creationTimestamp": at(0),
                "labels": {"controller-revision-hash": format!("api-rev{revision}")},
                "ownerReferences": [{"uid": "api", "kind": self.0.target.kind.name(), "controller": true}]},
            "spec": {"nodeName": "node-1", "containers": [{"name": "app"}]}, "status": status});
        self.put(Feed::Pods, Object::Pod(parse(pod)));
        self
    }

    fn new_pod(self, status: Value) -> Self {
        self.controller_revision(2, "app:2").own_pod("api-1", 2, status)
    }

    fn fix(&self, code: CauseCode) -> String {
        self.after(40).causes.into_iter().find(|cause| cause.code == code).unwrap().fix
    }
}

#[test]
fn only_a_deployments_pods_are_said_to_be_replaced_on_a_lost_node() {
    let mut overruled = pod_status(json!({"state": running(0)}), false, 5);
    overruled["containerStatuses"][0]["ready"] = true.into();
    for kind in [Kind::StatefulSet, Kind::DaemonSet] {
        let fix = Release::of_kind(kind).new_pod(overruled.clone()).fix(CauseCode::NodeLost);
        assert!(fix.contains("its pods are not replaced"), "{fix}");
    }
    let mut deployment = Release::plain();
    deployment.pod("api-new", 0, overruled);
    assert!(deployment.fix(CauseCode::NodeLost).contains("replaced after their toleration"));
}

#[test]
fn a_kind_that_cannot_pause_is_not_told_to() {
    for kind in [Kind::StatefulSet, Kind::DaemonSet] {
        let rewrite = |release: Release, number| release.controller_revision(number, &format!("mirror/app:{number}"));
        let cause = (2..5).fold(Release::of_kind(kind), rewrite).cause(5);
        assert_eq!(cause.fix, "Stop the mutating webhook or policy from matching ControllerRevisions.");
        assert_eq!(cause.command, None);
    }
}

#[test]
fn an_old_pod_is_in_the_way_only_where_it_runs_beside_its_replacement() {
    let fix = |kind| {
        let status = pod_status(json!({"restartCount": 1, "state": exit(1, 2, 3)}), false, 0);
        let mut release = Release::of_kind(kind).new_pod(status);
        let run = LogRef { pod: "api-1".into(), container: "app".into(), restarts: 1, previous: false, reading: None };
        release.put(Feed::Log(run), Object::Log(vec!["fatal: cannot acquire the leader lease".into()]));
        release.put(Feed::Locks(LockKind::Lease), Object::Lease(parse(json!({"spec": {"holderIdentity": "api-0"}}))));
        release.fix(CauseCode::CrashLoop)
    };
    assert!(fix(Kind::DaemonSet).contains("Set maxSurge to 0"));
    assert!(!fix(Kind::StatefulSet).contains("the old pod must stop first"));
}

#[test]
fn a_pod_is_said_to_wait_for_peers_only_while_they_are_not_made() {
    let crashed = || pod_status(json!({"restartCount": 1, "state": exit(1, 2, 3)}), false, 0);
    let blames_the_order = |mut release: Release, pod: &str, log: &str| {
        let run = LogRef { pod: pod.into(), container: "app".into(), restarts: 1, previous: false, reading: None };
        release.put(Feed::Log(run), Object::Log(vec![log.into()]));
        release.fix(CauseCode::CrashLoop).contains("podManagementPolicy")
    };
    let set = || Release::of_kind(Kind::StatefulSet);
    let alone = || set().controller_revision(2, "app:2").own_pod("api-0", 2, crashed());
    assert!(blames_the_order(alone(), "api-0", "fatal: no quorum"));
    assert!(!blames_the_order(alone(), "api-0", "fatal: no database"));
    assert!(!blames_the_order(set().new_pod(crashed()), "api-1", "fatal: no quorum"));
}
