//! Each trouble beside the healthy rollout that is most like it.

use super::*;
use crate::rollout::model::spec::{ConfigKind, ConfigRef};

#[test]
fn one_restart_has_healed_once_a_probe_passes_or_the_run_outlasts_the_last() {
    let restarted = |fields| {
        let mut release = Release::with(fields);
        let container = json!({"restartCount": 1, "state": running(4), "lastState": exit(1, 0, 3)});
        release.pod("api-new", 0, pod_status(container, true, 5));
        release
    };
    let probed = restarted(json!({"readinessProbe": {}}));
    assert_eq!(probed.codes(6), []);
    assert!(probed.note(6, NoteCode::Restarted).unwrap().contains("exited with 1"));
    assert_eq!(probed.note(700, NoteCode::Restarted), None);
    let unprobed = restarted(json!({}));
    assert_eq!([unprobed.codes(6), unprobed.codes(21)], [vec![CauseCode::CrashLoop], vec![]]);
}

#[test]
fn an_exit_that_the_kubelet_has_lost_is_kept_unless_another_has_followed() {
    let noted_after = |restarts: i64| {
        let mut release = Release::with(json!({"readinessProbe": {}})).container(json!({"state": exit(1, 0, 3)}));
        for _ in 0..2 {
            release.pod("api-new", 0, pod_status(json!({"restartCount": restarts, "state": running(4)}), true, 5));
        }
        release.note(100, NoteCode::Restarted).is_some()
    };
    assert_eq!([1, 2].map(noted_after), [true, false]);
}

#[test]
fn a_worker_that_ends_well_after_a_long_run_has_not_crashed() {
    let waiting = |code, lasted: i64| {
        let back_off = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        Release::plain()
            .container(json!({"restartCount": 5, "state": back_off, "lastState": exit(code, 300 - lasted, 300)}))
    };
    assert_eq!(waiting(0, 120).codes(305), []);
    assert!(waiting(0, 120).note(305, NoteCode::Restarted).unwrap().contains("waits for the kubelet"));
    assert_eq!([waiting(1, 120).codes(305), waiting(0, 2).codes(305)], [[CauseCode::CrashLoop]; 2]);
}

#[test]
fn a_slow_crash_loop_is_stuck_between_its_crashes() {
    let mut release = Release::of_pod(json!({"containers": [{"name": "app", "image": "app:2"}]}), 5, 600);
    let container = json!({"restartCount": 3, "state": running(400), "lastState": exit(1, 280, 380)});
    release.pod("api-new", 0, pod_status(container, true, 400));
    assert!((400..600).all(|seconds| release.after(seconds).state == State::Stuck));
    assert_eq!(release.after(601).state, State::Progressing);
}

#[test]
fn pods_that_a_shutdown_or_a_critical_pod_ended_are_only_a_note() {
    let ended = |reason: &str| {
        let mut release = Release::plain();
        for created in [1, 2] {
            let mut status = pod_status(json!({"state": exit(137, 2, 9)}), false, 9);
            status["phase"] = "Failed".into();
            status["reason"] = reason.into();
            release.pod("api-new", created, status);
        }
        (release.codes(10), release.note(10, NoteCode::Displaced).is_some())
    };
    assert_eq!([ended("Terminated"), ended("Preempting")], [(vec![], true), (vec![], true)]);
    assert_eq!(ended("Evicted"), (vec![CauseCode::NodeRejected], false));
}

#[test]
fn a_container_that_ends_its_pod_is_stuck_only_while_that_recurs() {
    let mut release = Release::plain();
    let mut fail = |created| {
        let mut status = pod_status(json!({"state": exit(3, created, created + 2)}), false, created);
        status["phase"] = "Failed".into();
        release.pod("api-new", created, status);
        let severity =
            |later| release.after(created + later).causes.into_iter().find(|cause| cause.code == CauseCode::CrashLoop);
        [5, 90].map(|later| severity(later).map(|cause| cause.severity))
    };
    assert_eq!(fail(1), [Some(Severity::Failing), None]);
    assert_eq!(fail(4), [Some(Severity::Blocking), None]);
}

#[test]
fn a_claim_is_waited_for_only_while_something_provisions_it() {
    let states = |provisioner: &str| {
        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
        let annotations = json!({"volume.kubernetes.io/storage-provisioner": provisioner});
        let claim = json!({"metadata": {"uid": "data", "name": "data", "annotations": annotations}});
        let release = Release::of_pod(json!({"containers": [{"name": "app"}], "volumes": volumes}), 5, 0)
            .unschedulable("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.")
            .listing(Feed::Claims, Object::Claim(parse(claim)));
        [60, 400].map(|seconds| release.after(seconds).state)
    };
    assert_eq!(states("disks.example.com"), [State::Progressing, State::Stuck]);
    assert_eq!(states(""), [State::Stuck; 2]);
}

#[test]
fn readiness_must_drop_again_and_again_within_min_ready_to_be_stuck() {
    let after = |spells: i64, each: i64| {
        let mut release =
            Release::of_pod(json!({"containers": [{"name": "app", "image": "app:2"}]}), 5, 90).running(true, 2);
        for spell in 1..=spells {
            release = release.running(false, spell * each).running(true, spell * each + 2);
        }
        let rollout = release.after(spells * each + 3);
        (rollout.state, rollout.causes.iter().any(|cause| cause.summary.contains("minReadySeconds")))
    };
    assert_eq!([after(1, 20), after(3, 20)], [(State::Progressing, true), (State::Stuck, true)]);
    assert_eq!([after(0, 20), after(3, 200)], [(State::Progressing, false); 2]);
}

#[test]
fn a_failed_probe_is_no_drop_while_the_pod_stays_ready() {
    let mut release = Release::plain().running(true, 2).running(false, 20).running(true, 22);
    for second in 23..30 {
        let event = json!({
            "metadata": {"uid": "probe"}, "type": "Warning", "reason": "Unhealthy", "lastTimestamp": at(second),
            "involvedObject": {"kind": "Pod", "uid": "api-new-0", "name": "api-new-abcde"}});
        release.put(Feed::Events, Object::Event(parse(event)));
    }
    let pod = &release.0.pods[&Uid("api-new-0".into())];
    assert_eq!((pod.readiness_drops.unwrap().count, pod.warning.is_some()), (1, true));
    assert_eq!(release.codes(30), []);
}

#[test]
fn available_pods_flap_only_while_they_drop_out_again_and_again() {
    let release = |drops: i64, each: i64| {
        let first = Release::plain().running(true, 2);
        (1..=drops).fold(first, |release, drop| release.running(false, drop * each).running(true, drop * each + 2))
    };
    let severity = |release: &Release, seconds| {
        let mut causes = release.after(seconds).causes.into_iter();
        causes.find(|cause| cause.summary.contains("again and again")).map(|cause| cause.severity)
    };
    let flapping = release(3, 20);
    assert_eq!(
        [63, 100, 110].map(|at| severity(&flapping, at)),
        [Some(Severity::Failing), Some(Severity::Failing), None]
    );
    let down = flapping.running(false, 80);
    assert_eq!([81, 210].map(|at| severity(&down, at)), [Some(Severity::Failing), None]);
    assert_eq!([severity(&release(2, 20), 43), severity(&release(3, 200), 603)], [None, None]);
    assert_eq!(severity(&release(20, 20), 403), Some(Severity::Blocking), "the rollout comes no further");
}

#[test]
fn anti_affinity_meets_the_old_pods_only_in_the_namespaces_of_its_term() {
    let cause = |namespaces: &[&str]| {
        let labels = json!({"labels": {"app": "api"}});
        let term =
            json!({"labelSelector": {"matchLabels": {"app": "api"}}, "topologyKey": "zone", "namespaces": namespaces});
        let mut new = template("app:2", labels.clone());
        new["spec"]["affinity"] =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        let mut release = Release::plain();
        release.revision("api-old", 1, -9000, sized(1, &template("app:1", labels)), json!({}));
        release.revision("api-new", 2, 0, sized(1, &new), json!({}));
        release.write_template(0, "kubectl", 1, &new);
        release.unschedulable("0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules.").cause(20)
    };
    assert!(cause(&[]).deadlock.is_some() && cause(&["billing", "shop"]).deadlock.is_some());
    let elsewhere = cause(&["billing"]);
    assert_eq!((elsewhere.deadlock, elsewhere.undo_helps), (None, UndoHelps::Yes));
    assert!(elsewhere.summary.contains("app=api in namespace billing (by zone)"), "{}", elsewhere.summary);
}

#[test]
fn a_probe_is_stuck_at_once_only_if_it_can_never_pass() {
    let after = |port: &str, complaint: &str| {
        let fields = json!({"ports": [{"name": "web"}], "readinessProbe": {"httpGet": {"port": port}}});
        let mut release = Release::with(fields).running(false, 0);
        let event = json!({"metadata": {"uid": "e"}, "reason": "Unhealthy", "message": format!("Readiness probe failed: {complaint}"),
            "involvedObject": {"uid": "api-new-0", "name": "api-new-abcde", "fieldPath": "spec.containers{app}"}});
        release.put(Feed::Events, Object::Event(parse(event)));
        release.after(3)
    };
    let slow = after("web", "command timed out: \"check\" timed out after 1s");
    assert!(slow.causes[0].fix.contains("timeoutSeconds") && slow.state == State::Progressing);
    let state = |port, complaint| after(port, complaint).state;
    assert_eq!([state("http", ""), state("web", "connection refused")], [State::Stuck, State::Progressing]);
    assert_eq!(state("web", "http: server gave HTTP response to HTTPS client"), State::Stuck);
}

#[test]
fn only_a_limit_that_no_container_fits_in_is_a_wrong_unit() {
    let fix = |memory: &str| {
        let mut release = Release::plain();
        let container = json!({"name": "app", "resources": {"limits": {"memory": memory, "cpu": "128m"}}});
        let pod = json!({"metadata": {"uid": "new", "creationTimestamp": at(0), "ownerReferences": [{"uid": "api-new", "controller": true}]},
            "spec": {"nodeName": "node-1", "containers": [container]}});
        release.put(Feed::Pods, Object::Pod(parse(pod)));
        release.after(1).causes.pop().map(|cause| cause.fix)
    };
    assert!(fix("1500m").unwrap().contains("1500Mi") && fix("512").unwrap().contains("512Mi"));
    assert_eq!(["128M", "16Mi", "0"].map(fix), [None, None, None]);
}

#[test]
fn a_node_name_must_be_a_nodes() {
    let causes = |name: &str| {
        let mut release = Release::of_pod(json!({"containers": [{"name": "app"}], "nodeName": name}), 5, 0);
        release.pod("api-new", 0, json!({"phase": "Pending"}));
        let node = json!({"metadata": {"uid": "n", "name": "node-1"}});
        release.listing(Feed::Nodes, Object::Node(parse(node))).after(1).causes
    };
    assert!(causes("node1")[0].fix.ends_with("Did you mean node-1?"));
    assert_eq!(causes("node-1"), []);
}

#[test]
fn keys_are_known_by_their_managed_fields() {
    let release = |container: Value| {
        let volumes = json!([{"name": "v", "configMap": {"name": "settings"}}]);
        let fields = json!([{"fieldsV1": {"f:data": {".": {}, "f:app.yml": {}}}}]);
        let feed = Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, name: "settings".into() });
        let config = json!({"metadata": {"uid": "c", "name": "settings", "managedFields": fields}});
        Release::of_pod(json!({"containers": [container], "volumes": volumes}), 5, 0)
            .listing(feed, Object::ConfigMap(parse(config)))
    };
    let mounting = |key| release(json!({"name": "app", "volumeMounts": [{"name": "v", "subPath": key}]}));
    assert!(mounting("app.yaml").crashed("").cause(4).fix.ends_with("Did you mean app.yml?"));
    assert_eq!(mounting("app.yml").crashed("").codes(4), [CauseCode::CrashLoop]);
    assert_eq!(mounting("app.yaml").running(true, 1).codes(4), []);
    let missing =
        mounting("").waiting("CreateContainerConfigError", "couldn't find key APP.YML in ConfigMap shop/settings");
    assert!(missing.cause(4).fix.ends_with("Did you mean app.yml?"));
}

#[test]
fn a_runtimes_error_is_put_plainly_and_kept_as_evidence() {
    let error = "OCI runtime create failed: error mounting \"/x\" to rootfs at \"/etc/app\": not a directory: unknown";
    let cause = Release::plain().waiting("RunContainerError", error).cause(2);
    assert!(cause.summary.contains("a directory over a file") && !cause.summary.contains("OCI"));
    assert_eq!((cause.severity, cause.evidence[0].as_str()), (Severity::Blocking, error));
    let busy = Release::plain().waiting("ContainerCreating", "").event(
        1,
        "FailedCreatePodSandBox",
        "no IP addresses available",
    );
    assert_eq!(busy.cause(2).severity, Severity::Waiting);
}

#[test]
fn a_missing_interpreter_is_told_from_a_file_that_the_app_misses() {
    let code = |log| Release::plain().crashed(log).cause(4).code;
    for log in ["exec /run.sh: no such file or directory", "run.sh: /bin/sh^M: bad interpreter: No such file"] {
        assert_eq!(code(log), CauseCode::StartFailed, "{log}");
    }
    for log in ["open /app.conf: no such file or directory", "exec hook: open /hook: no such file or directory"] {
        assert_eq!(code(log), CauseCode::CrashLoop, "{log}");
    }
}

#[test]
fn a_suspect_needs_both_the_words_and_the_setting() {
    let fix = |fields, log| Release::with(fields).crashed(log).cause(4).fix;
    let plain = fix(json!({}), "fatal: no database");
    let read_only = || json!({"securityContext": {"readOnlyRootFilesystem": true}});
    assert!(fix(read_only(), "mkdir: Read-only file system").contains("emptyDir"));
    let env = |names: [&str; 2]| json!({"env": names.map(|name| json!({"name": name, "value": if name == "URL" { "$(HOST)" } else { "" }}))});
    assert!(fix(env(["URL", "HOST"]), "no such host $(HOST)").contains("move HOST before"));
    for (fields, log) in [
        (read_only(), "fatal: no database"),
        (json!({}), "mkdir: Read-only file system"),
        (json!({}), "invalid port tcp://10.0.0.1:80"),
        (json!({}), "failed to acquire lease"),
        (env(["MODE", "HOST"]), "no such host $(HOST)"),
        (json!({}), "failed to listen on tcp://0.0.0.0:80"),
        (env(["HOST", "URL"]), "no such host $(HOST)"),
        (env(["URL", "HOST"]), "syntax error near $(date)"),
        (json!({}), "fatal: no quorum"),
        (json!({}), "fatal: bad release"),
        (json!({}), "cannot get the lock"),
        (json!({}), "bind: address already in use"),
    ] {
        assert_eq!(fix(fields, log), plain, "{log}");
    }
}

#[test]
fn an_edited_config_clears_the_template_only_if_the_finished_rollout_failed_soon_after_it() {
    let undo_helps = |finished: i64, edited: i64, dropped: i64| {
        let mounting = |image| {
            let container = json!({"name": "app", "image": image, "volumeMounts": [{"name": "v"}]});
            json!({"spec": {"containers": [container], "volumes": [{"name": "v", "configMap": {"name": "settings"}}]}})
        };
        let mut release = Release::plain().running(false, dropped);
        release.remove_pod("api-old--9000", finished);
        release.revision("api-old", 1, -9000, sized(0, &mounting("app:1")), json!({}));
        release.revision("api-new", 2, 0, sized(1, &mounting("app:2")), json!({}));
        let done = json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable",
            "lastUpdateTime": at(finished), "message": "ReplicaSet \"api-new\" has successfully progressed."});
        let workload = json!({
            "metadata": {"uid": "api", "name": "api", "namespace": "shop", "generation": 2,
                "annotations": {"deployment.kubernetes.io/revision": "2"}},
            "spec": sized(1, &mounting("app:2")),
            "status": {"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "conditions": [done]}});
        release.put(Feed::Workload, Object::decode_workload(Default::default(), workload).unwrap());
        let fields = json!([{"time": at(edited), "fieldsV1": {"f:data": {"f:app.yml": {}}}}]);
        let config = json!({"metadata": {"uid": "c", "name": "settings", "managedFields": fields}});
        let feed = Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, name: "settings".into() });
        release.listing(feed, Object::ConfigMap(parse(config))).cause(dropped + 5).undo_helps
    };
    assert_eq!(undo_helps(50, 100, 160), UndoHelps::No);
    assert_eq!([undo_helps(50, 10, 160), undo_helps(50, 100, 90), undo_helps(50, 100, 900)], [UndoHelps::Maybe; 3]);
}

#[test]
fn a_startup_probe_is_told_only_once_it_is_slow() {
    let release = Release::with(json!({"startupProbe": {"tcpSocket": {"port": 80}}}))
        .container(json!({"started": false, "state": running(0)}));
    assert_eq!(release.codes(29), []);
    assert!(release.cause(30).summary.contains("has not passed its startup probe (TCP port 80)"));
    assert_eq!(release.after(900).state, State::Progressing);
}

#[test]
fn a_volumes_failed_pull_is_not_the_apps() {
    let summary = |image: &str| {
        let volumes = json!([{"name": "model", "image": {"reference": "model:7"}}]);
        let release =
            Release::of_pod(json!({"containers": [{"name": "app", "image": "app:2"}], "volumes": volumes}), 5, 0);
        release
            .waiting("ErrImagePull", &format!("failed to pull and unpack image \"{image}\": not found"))
            .cause(2)
            .summary
    };
    assert!(summary("model:7").starts_with("The image model:7 of the volume model cannot"));
    assert!(summary("app:2").starts_with("The image app:2 cannot"));
}

#[test]
fn both_wordings_of_an_attached_volume_are_known() {
    for start in ["Multi-Attach error", "Waiting for detach"] {
        let message = format!("{start} for volume \"pvc-1\" Volume is already used by pod(s) api-old-abcde");
        let cause = Release::plain().waiting("ContainerCreating", "").event(1, "FailedAttachVolume", &message).cause(5);
        assert!(cause.summary.contains("attached to another node"), "{start}");
    }
}

#[test]
fn an_undo_is_not_ruled_out_without_evidence() {
    let refused = Release::plain().unschedulable("0/2 nodes are available: 2 node(s) didn't match pod affinity rules.");
    assert_eq!(refused.cause(5).undo_helps, UndoHelps::Maybe);
}
