//! Advice that needs a fact, troubles that heal, and causes that stay.

use super::*;
use crate::rollout::model::LockKind;
use crate::rollout::tracker::LifeStage;

#[test]
fn recreate_is_advised_only_where_the_old_pod_holds_what_the_log_waits_for() {
    let cause = |log: &str, holder: &str| {
        let lease = json!({"metadata": {"uid": "l", "name": "api-lock"}, "spec": {"holderIdentity": holder}});
        Release::plain().crashed(log).listing(Feed::Locks(LockKind::Lease), Object::Lease(parse(lease))).cause(4)
    };
    let held = cause("fatal: cannot acquire the lease", "api-old-abcde_17");
    assert!(held.summary.ends_with("holds the Lease api-lock.") && held.fix.contains("Recreate"), "{held:?}");
    for (log, holder, undo_helps) in [
        ("fatal: cannot acquire the lease", "billing-abcde_17", UndoHelps::Maybe),
        ("fatal: cannot acquire the lease", "api-old-abcdef", UndoHelps::Maybe),
        ("fatal: kafka: leader election in progress", "api-old-abcde_17", UndoHelps::Maybe),
        ("fatal: too many connections", "api-old-abcde_17", UndoHelps::Maybe),
        ("fatal: kafka: LEADER_NOT_AVAILABLE", "api-old-abcde_17", UndoHelps::Yes),
    ] {
        let cause = cause(log, holder);
        assert!(cause.fix.starts_with("Read the") && cause.undo_helps == undo_helps, "{cause:?}");
    }
    let owned = json!({"metadata": {"uid": "c", "name": "api-lock", "ownerReferences": [{"kind": "Pod", "name": "api-old-abcde"}]}});
    let release = Release::plain().crashed("fatal: not the leader");
    let cause = release.listing(Feed::Locks(LockKind::ConfigMap), Object::OwnedConfigMap(parse(owned))).cause(4);
    assert!(cause.summary.ends_with("holds the ConfigMap api-lock."), "{cause:?}");
}

#[test]
fn a_lock_is_the_old_pods_only_if_it_can_lie_on_their_shared_claim() {
    let advises_recreate = |log: &str, read_only: bool| {
        let spec = |image| {
            let mount = json!({"name": "v", "mountPath": "/data", "readOnly": read_only});
            json!({"containers": [{"name": "app", "image": image, "volumeMounts": [mount]}],
                "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]})
        };
        let mut release = Release::of_pod(spec("app:2"), 5, 0).crashed(log);
        release.revision("api-old", 1, -9000, sized(1, &json!({"spec": spec("app:1")})), json!({}));
        release.cause(4).fix.contains("Recreate")
    };
    assert!(advises_recreate("cannot lock /data/db", false) && advises_recreate("error: database is locked", false));
    assert!(!advises_recreate("cannot lock /tmp/pid", false) && !advises_recreate("error: table is locked", false));
    assert!(!advises_recreate("error: database is locked", true));
}

#[test]
fn a_services_variable_is_named_only_for_that_services_address() {
    let fix = |log: &str| {
        let service = json!({"metadata": {"uid": "s", "name": "my-cache"}, "spec": {"clusterIP": "10.0.0.1"}});
        Release::plain().crashed(log).listing(Feed::Services, Object::Service(parse(service))).cause(4).fix
    };
    assert!(fix("invalid port tcp://10.0.0.1:80").starts_with("Set MY_CACHE_PORT"));
    for log in ["invalid port tcp://10.0.0.17:80", "cannot connect to tcp://10.0.0.1:80"] {
        assert!(fix(log).starts_with("Read the"), "{log}");
    }
}

#[test]
fn a_rate_limit_is_waited_out_unless_it_lasts_or_hides_another_error() {
    let limited = || Release::plain().waiting("ErrImagePull", "pull QPS exceeded").waiting("ImagePullBackOff", "");
    assert_eq!([60, 400].map(|seconds| limited().after(seconds).state), [State::Progressing, State::Stuck]);
    assert_eq!(limited().waiting("ErrImagePull", "app:2: not found").after(60).state, State::Stuck);
}

#[test]
fn refusals_for_room_are_a_race_until_they_go_on_and_over_once_replaced() {
    let refused = |pods: i64, reason: &str| {
        let mut release = Release::plain();
        for created in 0..pods {
            release.pod("api-new", created, json!({"phase": "Failed", "reason": reason, "message": "no room"}));
        }
        release
    };
    let state = |pods, reason| refused(pods, reason).after(10).state;
    assert_eq!([state(2, "OutOfcpu"), state(6, "OutOfcpu")], [State::Progressing, State::Stuck]);
    assert_eq!(state(2, "SysctlForbidden"), State::Stuck);
    let mut replaced = refused(6, "OutOfcpu");
    replaced.pod("api-new", 7, pod_status(json!({"state": running(8)}), true, 9));
    assert_eq!(replaced.codes(10), []);
}

#[test]
fn a_failing_post_start_hook_stays_the_cause_whichever_feed_comes_first() {
    let hooked = || Release::with(json!({"lifecycle": {"postStart": {}}}));
    let ended = |code, run: i64| json!({"restartCount": run, "state": exit(code, run * 20, run * 20 + 1)});
    let code = |release: Release| release.cause(90).code;
    assert_eq!(code(hooked().container(ended(143, 1))), CauseCode::StartFailed, "no event has come");
    let told = || hooked().waiting("PostStartHookError", "hook failed").container(ended(0, 1));
    assert_eq!(code(told().container(ended(0, 2))), CauseCode::StartFailed, "the app exits with 0 on SIGTERM");
    assert_eq!(code(told().container(ended(1, 2))), CauseCode::CrashLoop, "it now ends in another way");
    assert_eq!(code(hooked().container(json!({"state": exit(143, 0, 80)}))), CauseCode::CrashLoop, "it ran for long");
    assert_eq!(code(Release::plain().container(ended(143, 1))), CauseCode::CrashLoop, "it has no hook");
}

#[test]
fn a_probes_kill_stays_the_cause_of_like_exits_whose_event_has_not_come() {
    let code = |second_run: i64| {
        let mut release = Release::plain().container(json!({"state": exit(0, 0, 20)}));
        let event = json!({"metadata": {"uid": "e"}, "reason": "Killing", "message": "failed liveness probe", "lastTimestamp": at(20),
            "involvedObject": {"uid": "api-new-0", "name": "api-new-abcde", "fieldPath": "spec.containers{app}"}});
        release.put(Feed::Events, Object::Event(parse(event)));
        release.container(json!({"restartCount": 1, "state": exit(0, 21, 21 + second_run)})).cause(50).code
    };
    assert_eq!([code(20), code(1)], [CauseCode::LivenessProbe, CauseCode::CrashLoop]);
}

#[test]
fn a_tag_may_move_if_it_is_always_pulled_and_not_pinned() {
    let is_noted = |image: &str, policy: &str| {
        let release = Release::new(json!({"name": "app", "image": image, "imagePullPolicy": policy}), 5);
        release.note(1, NoteCode::MutableTag).is_some()
    };
    assert!(is_noted("app:staging", "Always") && is_noted("app:latest", "IfNotPresent"));
    assert!(!is_noted("app:staging", "IfNotPresent") && !is_noted("app:staging@sha256:ab", "Always"));
}

#[test]
fn time_is_put_down_to_pulling_only_where_an_image_was_pulled() {
    let has_pulled = |reason: &str| {
        let mut release = Release::plain();
        let scheduled = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": at(0)});
        release.pod("api-new", 0, json!({"phase": "Pending", "conditions": [scheduled]}));
        release.event(1, reason, "image").0.lives(at(9)).any(|life| life.began(LifeStage::Pulling).is_some())
    };
    assert_eq!([has_pulled("Pulling"), has_pulled("Pulled")], [true, false]);
}

#[test]
fn a_liveness_kill_has_healed_only_once_the_next_run_is_longer() {
    let codes = |reason: &str, seconds: i64| {
        let mut release = Release::with(json!({"readinessProbe": {}}));
        let status = json!({"restartCount": 1, "state": running(21), "lastState": exit(0, 0, 20)});
        release.pod("api-new", 0, pod_status(status, true, 23));
        let event = json!({"metadata": {"uid": "e"}, "reason": reason, "message": "failed liveness probe", "lastTimestamp": at(20),
            "involvedObject": {"uid": "api-new-0", "name": "api-new-abcde", "fieldPath": "spec.containers{app}"}});
        release.put(Feed::Events, Object::Event(parse(event)));
        release.codes(seconds)
    };
    assert_eq!(codes("Killing", 30), [CauseCode::LivenessProbe]);
    assert_eq!([codes("Killing", 52), codes("Other", 30)], [[], []]);
}

#[test]
fn a_missing_device_is_not_cured_by_a_lower_request() {
    let fix = |lacking: &str| {
        let release = Release::with(json!({"resources": {"limits": {"cpu": "3", "example.com/gpu": "1"}}}));
        release.unschedulable(&format!("0/1 nodes are available: {lacking}.")).cause(5).fix
    };
    assert!(fix("1 Insufficient cpu").contains("lower request"));
    assert!(!fix("1 Insufficient cpu, 1 Insufficient example.com/gpu").contains("lower request"));
}
