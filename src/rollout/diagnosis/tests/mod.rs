//! What a test cluster cannot be made to show: minutes passing, other registries' words, other people's clocks.

mod blame;
mod facts;
mod kinds;
mod look_alikes;
mod others;
mod serving;
mod strategies;

use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::causes::{Cause, CauseCode, Severity, UndoHelps};
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::change::{Change, Feed, LogRef, Update};
use crate::rollout::report::Rollout;
use crate::rollout::{Report, Target, Time, Tracker, Uid};
use crate::source::objects::Object;

/// The release began at 0.
fn at(seconds: i64) -> Time {
    Time::from_timestamp(1_800_000_000 + seconds, 0).unwrap()
}

fn parse<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// One old pod serves, and one new pod is on its way.
struct Release(Tracker);

impl Release {
    fn new(container: Value, old_pod_needed: i64) -> Self {
        Self::of_pod(json!({"containers": [container]}), old_pod_needed, 0)
    }

    fn of_pod(new: Value, old_pod_needed: i64, min_ready: i64) -> Self {
        let mut release = Self(Tracker::new(Target::deployment("shop", "api")));
        let template = |spec: &Value| json!({"spec": spec});
        let old = json!({"containers": [{"name": "app", "image": "app:1"}]});
        let workload = json!({
            "metadata": {"uid": "api", "name": "api", "namespace": "shop", "generation": 2},
            "spec": {"replicas": 1, "template": template(&new)}, "status": {"observedGeneration": 2}});
        release.put(Feed::Workload, Object::decode_workload(Default::default(), workload).unwrap());
        for (name, revision, spec, available) in [("api-old", "1", &old, 1), ("api-new", "2", &new, 0)] {
            let set = json!({
                "metadata": {"uid": name, "name": name, "creationTimestamp": at(-9000 * available),
                    "annotations": {"deployment.kubernetes.io/revision": revision},
                    "ownerReferences": [{"uid": "api", "controller": true}]},
                "spec": {"replicas": 1, "template": template(spec), "minReadySeconds": min_ready},
                "status": {"replicas": 1, "availableReplicas": available}});
            release.put(Feed::Revisions, Object::decode_revision(Default::default(), set).unwrap());
        }
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": at(old_pod_needed - 9000)});
        release.pod("api-old", -9000, json!({"phase": "Running", "conditions": [ready]}));
        for feed in Feed::CORE {
            release.0.apply(Change::Feed(feed, Update::Listed), at(0));
        }
        release
    }

    fn plain() -> Self {
        Self::new(json!({"name": "app", "image": "app:2"}), 5)
    }

    fn put(&mut self, feed: Feed, object: Object) {
        self.0.apply(Change::Feed(feed, Update::Put(object.fact())), at(0));
    }

    fn pod(&mut self, set: &str, created: i64, status: Value) {
        let node = if status.to_string().contains("PodScheduled") { "" } else { "node-1" };
        let pod = json!({
            "metadata": {"uid": format!("{set}-{created}"), "name": format!("{set}-abcde"), "creationTimestamp": at(created),
                "ownerReferences": [{"uid": set, "kind": "ReplicaSet", "controller": true}]},
            "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app:2"}]}, "status": status});
        self.put(Feed::Pods, Object::Pod(parse(pod)));
    }

    fn container(mut self, mut status: Value) -> Self {
        status["name"] = "app".into();
        self.pod("api-new", 0, json!({"phase": "Running", "containerStatuses": [status]}));
        self
    }

    fn waiting(self, reason: &str, message: &str) -> Self {
        self.container(json!({"state": {"waiting": {"reason": reason, "message": message}}}))
    }

    fn unschedulable(mut self, message: &str) -> Self {
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        self.pod("api-new", 0, json!({"phase": "Pending", "conditions": [condition]}));
        self
    }

    fn event(mut self, seconds: i64, reason: &str, message: &str) -> Self {
        let event = json!({
            "metadata": {"uid": reason}, "reason": reason, "message": message, "lastTimestamp": at(seconds),
            "involvedObject": {"kind": "Pod", "uid": "api-new-0", "name": "api-new-abcde"}});
        self.put(Feed::Events, Object::Event(parse(event)));
        self
    }

    fn after(&self, seconds: i64) -> Rollout {
        Report::new(&self.0, at(seconds)).rollout.unwrap()
    }

    fn cause(&self, seconds: i64) -> Cause {
        self.after(seconds).causes.remove(0)
    }

    /// The new container has these fields too.
    fn with(mut fields: Value) -> Self {
        fields["name"] = "app".into();
        fields["image"] = "app:2".into();
        Self::new(fields, 5)
    }

    /// Running since 0, and Ready or not since then.
    fn running(mut self, ready: bool, since: i64) -> Self {
        self.pod("api-new", 0, pod_status(json!({"state": running(0)}), ready, since));
        self
    }

    fn crashed(self, log: &str) -> Self {
        let mut release = self.container(json!({"restartCount": 1, "state": exit(1, 2, 3)}));
        let run = LogRef {
            pod: "api-new-abcde".into(),
            container: "app".into(),
            restarts: 1,
            previous: false,
            reading: None,
        };
        release.put(Feed::Log(run), Object::Log(log.lines().map(String::from).collect()));
        release
    }

    fn listing(mut self, feed: Feed, object: Object) -> Self {
        self.put(feed.clone(), object);
        self.0.apply(Change::Feed(feed, Update::Listed), at(0));
        self
    }

    /// A field manager writes the workload.
    fn write(&mut self, seconds: i64, by: &str, replicas: i64, image: &str) {
        self.write_template(seconds, by, replicas, &template(image, json!({})));
    }

    fn write_template(&mut self, seconds: i64, by: &str, replicas: i64, template: &Value) {
        let fields = json!({"f:spec": {"f:replicas": {}, "f:template": {}}});
        let workload = json!({
            "metadata": {"uid": "api", "name": "api", "namespace": "shop", "generation": 2,
                "managedFields": [{"manager": by, "time": at(seconds), "fieldsV1": fields}]},
            "spec": {"replicas": replicas, "template": template},
            "status": {"observedGeneration": 2}});
        let fact = Object::decode_workload(Default::default(), workload).unwrap().fact();
        self.0.apply(Change::Feed(Feed::Workload, Update::Put(fact)), at(seconds));
    }

    /// Adds or replaces a ReplicaSet. `metadata` is what it has beyond the usual.
    fn revision(&mut self, name: &str, number: i64, created: i64, spec: Value, mut metadata: Value) {
        metadata["uid"] = name.into();
        metadata["name"] = name.into();
        metadata["creationTimestamp"] = json!(at(created));
        metadata["annotations"]["deployment.kubernetes.io/revision"] = number.to_string().into();
        metadata["ownerReferences"] = json!([{"uid": "api", "controller": true}]);
        self.put(
            Feed::Revisions,
            Object::decode_revision(Default::default(), json!({"metadata": metadata, "spec": spec})).unwrap(),
        );
    }

    fn remove_pod(&mut self, uid: &str, seconds: i64) {
        self.0.apply(Change::Feed(Feed::Pods, Update::Gone(Uid(uid.into()))), at(seconds));
    }

    fn codes(&self, seconds: i64) -> Vec<CauseCode> {
        self.after(seconds).causes.iter().map(|cause| cause.code).collect()
    }

    fn note(&self, seconds: i64, code: NoteCode) -> Option<String> {
        self.after(seconds).notes.into_iter().find(|note| note.code == code).map(|note| note.summary)
    }
}

fn template(image: &str, metadata: Value) -> Value {
    let spec = json!({"containers": [{"name": "app", "image": image}]});
    if metadata == json!({}) { json!({"spec": spec}) } else { json!({"metadata": metadata, "spec": spec}) }
}

/// The spec of a ReplicaSet.
fn sized(replicas: i64, template: &Value) -> Value {
    json!({"replicas": replicas, "template": template})
}

fn running(since: i64) -> Value {
    json!({"running": {"startedAt": at(since)}})
}

fn exit(code: i32, started: i64, finished: i64) -> Value {
    json!({"terminated": {"exitCode": code, "reason": "Error", "startedAt": at(started), "finishedAt": at(finished)}})
}

fn pod_status(mut container: Value, ready: bool, since: i64) -> Value {
    container["name"] = "app".into();
    container["ready"] = ready.into();
    let condition =
        json!({"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": at(since)});
    json!({"phase": "Running", "conditions": [condition], "containerStatuses": [container]})
}

#[test]
fn a_slow_start_is_stuck_only_past_every_allowance() {
    let stuck_from = |startup_failures: i64, old_pod_needed| {
        let startup = json!({"periodSeconds": 10, "failureThreshold": startup_failures});
        let container = json!({"name": "app", "image": "app:2", "readinessProbe": {}, "startupProbe": startup});
        let running = json!({"started": true, "state": {"running": {"startedAt": at(1)}}});
        let release = Release::new(container, old_pod_needed).container(running);
        assert_eq!(release.cause(60).code, CauseCode::ReadinessProbe);
        (0..2000).find(|seconds| release.after(*seconds).state == State::Stuck)
    };
    assert_eq!(stuck_from(3, 5), Some(301));
    assert_eq!(stuck_from(3, 400), Some(801));
    assert_eq!(stuck_from(90, 5), Some(901));
}

#[test]
fn a_first_exit_is_not_stuck_and_a_second_is_until_a_run_outlasts_it() {
    let exit = json!({"terminated": {"exitCode": 1, "startedAt": at(1), "finishedAt": at(4)}});
    let first = Release::plain().container(json!({"restartCount": 0, "state": exit}));
    assert_eq!((first.cause(5).code, first.after(5).state), (CauseCode::CrashLoop, State::Progressing));
    let running = json!({"running": {"startedAt": at(20)}});
    let probed = Release::new(json!({"name": "app", "image": "app:2", "readinessProbe": {}}), 5);
    let third = probed.container(json!({"restartCount": 2, "state": running, "lastState": exit}));
    assert_eq!([third.after(22).state, third.after(50).state], [State::Stuck, State::Progressing]);
}

#[test]
fn registries_words_are_told_apart() {
    for (message, meaning) in [
        ("rpc error: code = NotFound desc = failed to resolve reference \"app:2\": app:2: not found", "no such image"),
        ("reading manifest 2 in quay.io/app: manifest unknown", "no such image"),
        ("failed to authorize: failed to fetch anonymous token: 401 Unauthorized", "refuses access"),
        ("pull access denied, repository does not exist or may require authorization", "or needs a login"),
        ("429 Too Many Requests - Server message: toomanyrequests", "rate-limited"),
        ("no match for platform in manifest: not found", "platform"),
        ("x509: certificate signed by unknown authority", "TLS"),
    ] {
        let release = Release::plain().waiting("ErrImagePull", message).waiting("ImagePullBackOff", "Back-off pulling");
        let cause = release.cause(9);
        assert!(cause.summary.contains(meaning), "{message}: {}", cause.summary);
        assert_eq!((cause.evidence[0].as_str(), cause.undo_helps), (message, UndoHelps::Yes));
    }
}

#[test]
fn a_reason_that_no_rule_knows_is_shown_whole() {
    let cause = Release::plain().waiting("QuantumFault", "the qubit decohered").cause(9);
    assert_eq!(cause.code, CauseCode::Unknown);
    assert!(cause.summary.contains("QuantumFault") && cause.summary.contains("the qubit decohered"));
    let cause = Release::plain().unschedulable("0/3 nodes are available: 3 cannot allocate all claims.").cause(9);
    assert!(cause.code == CauseCode::Unknown && cause.summary.contains("cannot allocate all claims"));
}

#[test]
fn a_long_pull_is_told_and_never_stuck() {
    let release = Release::plain().waiting("ContainerCreating", "").event(1, "Pulling", "Pulling image \"app:2\"");
    assert_eq!(release.after(29).causes, []);
    assert_eq!(release.cause(30).summary, "The node is still pulling app:2 for 1 new pod.");
    assert_eq!((release.cause(400).severity, release.after(400).state), (Severity::Waiting, State::Progressing));
}

#[test]
fn a_mount_that_has_since_worked_is_no_cause() {
    let failed = Release::plain().waiting("ContainerCreating", "").event(1, "FailedMount", "for volume \"a\" : busy");
    assert_eq!(failed.cause(5).code, CauseCode::VolumeMount);
    assert_eq!(failed.event(6, "Pulling", "Pulling image").after(9).causes, []);
}

#[test]
fn without_the_nodes_a_taint_is_named_from_the_message() {
    let cause = |taint| {
        Release::plain()
            .unschedulable(&format!("0/2 nodes are available: 2 node(s) had untolerated taint {taint}."))
            .cause(9)
    };
    assert!(cause("{gpu: true}").summary.contains("the taint gpu=true"));
    assert_eq!(cause("{node.kubernetes.io/not-ready: }").code, CauseCode::NodeUnavailable);
}

#[test]
fn a_node_is_waited_for_until_it_is_overdue_or_refused() {
    let message = "0/2 nodes are available: 2 Insufficient cpu.";
    let release = Release::plain().unschedulable(message).event(9, "Nominated", "Pod should schedule on: nodeclaim/a");
    assert_eq!([release.after(300).state, release.after(1000).state], [State::Progressing, State::Stuck]);
    let cause = release.event(20, "NotTriggerScaleUp", "max node group size reached").cause(30);
    assert_eq!(cause.code, CauseCode::InsufficientResources);
    assert!(cause.evidence.iter().any(|line| line.contains("max node group size")));
}

#[test]
fn a_step_that_never_comes_is_a_silent_controller() {
    let mut release = Release::plain();
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": at(10)});
    release.pod("api-new", 0, json!({"phase": "Running", "conditions": [ready]}));
    assert_eq!(release.after(39).causes, []);
    assert_eq!(release.cause(41).code, CauseCode::ControllerSilent);
}

#[test]
fn evictions_are_a_cause_only_while_they_recur() {
    let mut release = Release::plain();
    let ready = |status, since| json!([{"type": "Ready", "status": status, "lastTransitionTime": at(since)}]);
    let mut evict = |created, ended| {
        let evicted =
            json!({"phase": "Failed", "reason": "Evicted", "message": "full", "conditions": ready("False", ended)});
        release.pod("api-new", created, evicted);
        release.pod("api-new", ended, json!({"phase": "Running", "conditions": ready("True", ended + 2)}));
        [5, 90]
            .map(|later| release.after(ended + later).causes.iter().any(|cause| cause.code == CauseCode::NodeRejected))
    };
    assert_eq!(evict(0, 40), [false, false]);
    assert_eq!(evict(40, 80), [true, false]);
}

#[test]
fn only_a_real_skew_is_noted() {
    let note = |seconds| {
        let mut release = Release::plain();
        release.0.apply(Change::Skew(seconds), at(0));
        release.after(1).notes.into_iter().find(|note| note.code == NoteCode::ClockSkew).map(|note| note.summary)
    };
    assert_eq!(note(2), None);
    assert!(note(-TimeDelta::minutes(7).num_seconds()).unwrap().contains("7m ahead"));
}
