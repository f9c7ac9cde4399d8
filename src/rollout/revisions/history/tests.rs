//! The timeline and the last good revision, as a first look at the cluster gives them.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::*;
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::model::template::RESTARTED_AT;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::finding::FindingCode;
use crate::rollout::revisions::last_good::Why;
use crate::rollout::{Report, Target, Tracker};
use crate::source::Object;

fn minute(minute: i64) -> Time {
    Time::default() + TimeDelta::minutes(minute)
}

/// A ReplicaSet whose turn N began at minute N, and which was emptied before the turn after the next.
fn set(numbers: &[i64], tag: &str) -> Value {
    let (last, formerly) = numbers.split_last().unwrap();
    let formerly: Vec<_> = formerly.iter().map(i64::to_string).collect();
    let (image, restart) = tag.split_once('+').map_or((tag, None), |(image, restart)| (image, Some(restart)));
    json!({
        "metadata": {
            "uid": tag, "name": tag, "creationTimestamp": minute(numbers[0]),
            "ownerReferences": [{"uid": "api", "controller": true}],
            "annotations": {
                "deployment.kubernetes.io/revision": last.to_string(),
                "deployment.kubernetes.io/revision-history": formerly.join(","),
            },
            "managedFields": [{"time": minute(last + 1), "fieldsV1": {"f:spec": {"f:replicas": {}}}}],
        },
        "spec": {"replicas": 0, "template": {
            "metadata": {"annotations": {RESTARTED_AT: restart}},
            "spec": {"containers": [{"name": "app", "image": format!("app:{image}")}]},
        }},
    })
}

fn serving(mut set: Value) -> Value {
    set["spec"]["replicas"] = 2.into();
    set["status"] = json!({"replicas": 2, "readyReplicas": 2, "availableReplicas": 2});
    set
}

fn ready_pods(set: &Value) -> impl Iterator<Item = Value> {
    let uid = &set["metadata"]["uid"];
    (0..set["status"]["readyReplicas"].as_i64().unwrap_or(0)).map(move |at| {
        json!({
            "metadata": {"uid": format!("{uid}-{at}"), "ownerReferences": [{"uid": uid, "controller": true}]},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        })
    })
}

fn failing(mut set: Value) -> Value {
    set["status"] = json!({"conditions": [{"type": "ReplicaFailure", "status": "True"}]});
    set
}

/// A Deployment with the last ReplicaSet's template. It is past its deadline if that one is failing.
fn workload(sets: &[Value]) -> Value {
    let current = sets.last().unwrap();
    let reason = match (&current["status"]["conditions"], &current["status"]["availableReplicas"]) {
        (Value::Array(_), _) => "ProgressDeadlineExceeded",
        (_, Value::Number(_)) => "NewReplicaSetAvailable",
        _ => "ReplicaSetUpdated",
    };
    json!({
        "metadata": {"uid": "api", "name": "api", "creationTimestamp": minute(1)},
        "spec": {"replicas": 2, "progressDeadlineSeconds": 600, "template": current["spec"]["template"]},
        "status": {"conditions": [{"type": "Progressing", "reason": reason, "message": current["metadata"]["name"].to_string()}]},
    })
}

fn put_deployment(tracker: &mut Tracker, workload: &Value) {
    let object = Object::decode_workload(Default::default(), workload.clone()).unwrap();
    tracker.apply(Change::Feed(Feed::Workload, Update::Put(object.fact())), minute(60));
}

fn track(workload: &Value, sets: &[Value]) -> Tracker {
    let mut tracker = Tracker::new(Target::deployment("shop", "api"));
    put_deployment(&mut tracker, workload);
    let pods: Vec<_> =
        sets.iter().flat_map(ready_pods).map(|pod| Object::Pod(serde_json::from_value(pod).unwrap()).fact()).collect();
    let sets = sets.iter().map(|set| Object::decode_revision(Default::default(), set).unwrap().fact());
    for update in sets.map(Update::Put).chain([Update::Listed]) {
        tracker.apply(Change::Feed(Feed::Revisions, update), minute(60));
    }
    for update in pods.into_iter().map(Update::Put).chain([Update::Listed]) {
        tracker.apply(Change::Feed(Feed::Pods, update), minute(60));
    }
    tracker.apply(Change::Feed(Feed::Events, Update::Listed), minute(60));
    tracker
}

fn rollout(tracker: &Tracker) -> Rollout {
    Report::new(tracker, minute(60)).rollout.unwrap()
}

fn look(sets: &[Value]) -> Rollout {
    rollout(&track(&workload(sets), sets))
}

fn last_good(sets: &[Value]) -> Option<(i64, Why)> {
    look(sets).last_good().map(|good| (good.revision, good.why))
}

fn timeline(rollout: &Rollout) -> Vec<String> {
    let line = |entry: &Entry| match entry {
        Entry::Revision(revision) => format!("{} {}", revision.number, revision.summary()),
        Entry::Pruned(numbers) => format!("{numbers:?} pruned"),
        Entry::Edit(edit) => {
            format!("{} {} by {}", edit.age(rollout.now), edit.kind, edit.by.as_deref().unwrap_or("?"))
        }
    };
    rollout.history.entries.iter().map(line).collect()
}

fn writer(manager: &str, at: Option<Time>, field: &str) -> Value {
    let subresource = if at.is_none() { "scale" } else { "" };
    json!({"manager": manager, "time": at, "subresource": subresource, "fieldsV1": {"f:spec": {field: {}}}})
}

#[test]
fn a_guess_waits_for_the_pods_and_the_events_and_says_if_they_are_refused() {
    let sets = [set(&[1], "v1"), set(&[2], "v2")];
    assert_eq!(last_good(&sets), Some((1, Why::Guess)));
    for feed in [Feed::Pods, Feed::Events] {
        let mut tracker = track(&workload(&sets), &sets);
        for (update, loading) in [(Update::Closed, true), (Update::Denied("forbidden".into()), false)] {
            tracker.apply(Change::Feed(feed.clone(), update), minute(60));
            assert_eq!(
                rollout(&tracker).history.last_good,
                Err(NoChoice::Unread { feed: feed.clone(), loading, so_far: 1 })
            );
        }
    }
}

#[test]
fn shipping_forward_again_is_no_undo() {
    let sets = [set(&[1], "v1"), set(&[2, 4], "v2"), serving(set(&[3, 5], "v3"))];
    assert_eq!(last_good(&sets), Some((4, Why::Guess)));
    assert!(look(&sets).history.revisions().all(|revision| !revision.undone));
}

#[test]
fn a_failed_restart_goes_back_to_the_pods_that_serve() {
    assert_eq!(last_good(&[serving(set(&[1], "v1")), failing(set(&[2], "v1+again"))]), Some((1, Why::Serving)));
}

#[test]
fn a_revert_within_the_undos_second_is_the_write_of_whoever_gained_fields() {
    let sets = [serving(set(&[1], "v1")), set(&[2], "bad")];
    let mut tracker = track(&workload(&sets), &sets);
    let owning = |manager, fields: Value| json!({"manager": manager, "time": minute(10), "fieldsV1": {"f:spec": {"f:template": fields}}});
    let undo = [owning("argocd", json!({"f:name": {}})), owning("rolltop", json!({"f:image": {}}))];
    let revert = [owning("argocd", json!({"f:name": {}, "f:image": {}}))];
    for (set, writers) in [(&sets[1], &revert[..]), (&sets[0], &undo), (&sets[1], &revert)] {
        let mut written = workload(std::slice::from_ref(set));
        written["metadata"]["managedFields"] = json!(writers);
        put_deployment(&mut tracker, &written);
    }
    assert_eq!(tracker.journal.revert.unwrap().by.unwrap(), "argocd");
}

#[test]
fn in_mid_rollout_the_serving_revision_is_the_last_good_one() {
    assert_eq!(last_good(&[serving(set(&[1], "v1")), set(&[2], "v2"), set(&[3], "v3")]), Some((1, Why::Serving)));
}

#[test]
fn what_was_undone_is_never_offered_even_before_the_renumbering_or_while_it_serves() {
    assert_eq!(last_good(&[serving(set(&[2], "bad")), set(&[1], "v1")]), None);
    assert_eq!(last_good(&[serving(set(&[2], "bad")), set(&[1, 3], "v1")]), None);
    assert_eq!(last_good(&[set(&[2], "bad"), set(&[3], "worse"), serving(set(&[1, 4], "v1"))]), None);
}

#[test]
fn the_target_of_an_undo_is_good_for_the_next_release() {
    let sets = [set(&[2], "v1+again"), set(&[1, 3], "v1"), serving(set(&[4], "v3"))];
    assert_eq!(last_good(&sets), Some((3, Why::Guess)));
}

#[test]
fn a_restart_of_a_failing_revision_taints_it() {
    let sets = [set(&[1], "v1"), set(&[2], "bad"), failing(set(&[3], "bad+again"))];
    assert_eq!(last_good(&sets), Some((1, Why::Guess)));
    let plan = look(&sets).plan_undo(&Uid("bad".into()), false).unwrap();
    assert_eq!(plan.findings[0].code, FindingCode::TargetFailedBefore);
    assert!(plan.findings[0].summary.ends_with("restart from 3, which failed. The last good one is 1."));
}

#[test]
fn a_bad_release_that_comes_back_and_fails_does_not_taint_the_good_one() {
    let good = serving(set(&[1, 3], "v1"));
    assert_eq!(last_good(&[good.clone(), failing(set(&[2, 4], "bad"))]), Some((3, Why::Serving)));
    assert_eq!(last_good(&[good, set(&[2, 4], "bad")]), Some((3, Why::Serving)));
    let sets = [serving(set(&[2, 4], "bad")), failing(set(&[1, 3, 5], "v1"))];
    let mut undone = workload(&sets);
    undone["metadata"]["managedFields"] = json!([writer("rolltop", Some(minute(5)), "f:template")]);
    assert_eq!(rollout(&track(&undone, &sets)).history.last_good, Err(NoChoice::NoneGood));
}

#[test]
fn a_revision_that_its_predecessor_outlasted_never_finished() {
    let mut sets = [set(&[1], "v1"), set(&[2], "v2"), serving(set(&[3], "v3"))];
    assert_eq!(last_good(&sets), Some((2, Why::Guess)));
    sets[0]["metadata"]["managedFields"][0]["time"] = json!(minute(4));
    assert_eq!(last_good(&sets), Some((1, Why::Guess)));
    assert_eq!(look(&sets).history.revisions().nth(1).unwrap().outcome().unwrap(), "superseded");
}

#[test]
fn a_waiting_template_goes_back_to_what_ran_last() {
    let sets = [set(&[1], "v1"), serving(set(&[2], "v2"))];
    let mut waiting = workload(&sets);
    waiting["spec"]["template"] = set(&[3], "v3")["spec"]["template"].take();
    let rollout = rollout(&track(&waiting, &sets));
    assert_eq!(rollout.last_good().map(|good| (good.revision, good.why)), Some((2, Why::RanLast)));
    let plan = rollout.plan_undo(&rollout.last_good().unwrap().uid, false).unwrap();
    assert_eq!(plan.renumbering(), "revision 2 stays");
}

#[test]
fn gaps_leave_out_the_numbers_that_live_on() {
    let rollout = look(&[set(&[6], "v6"), serving(set(&[3, 7], "v3"))]);
    assert_eq!(timeline(&rollout), ["7 app:v6 → v3", "6 app:v6", "4..=5 pruned", "1..=2 pruned"]);
}

#[test]
fn scaling_without_a_time_is_placed_but_not_dated() {
    let mut sets = [set(&[1], "v1"), set(&[2], "v2"), serving(set(&[3], "v3"))];
    for (set, replicas) in sets.iter_mut().zip(["5", "2", "2"]) {
        set["metadata"]["annotations"]["deployment.kubernetes.io/desired-replicas"] = replicas.into();
    }
    let mut workload = workload(&sets);
    workload["metadata"]["managedFields"] =
        json!([writer("kubectl", None, "f:replicas"), writer("patcher", Some(minute(50)), "f:strategy")]);
    let mut tracker = track(&workload, &sets);
    let lines = timeline(&rollout(&tracker));
    assert!(lines[0].starts_with("10m strategy set to") && lines[0].ends_with("by patcher"), "{lines:?}");
    assert_eq!(lines[1..4], ["3 app:v2 → v3", "earlier scaled 5 → 2 by kubectl", "2 app:v1 → v2"]);

    workload["spec"]["replicas"] = 3.into();
    put_deployment(&mut tracker, &workload);
    assert_eq!(timeline(&rollout(&tracker))[0], "0s scaled 2 → 3 by kubectl");
}

#[test]
fn an_earlier_revisions_writer_is_not_taken_for_the_undos() {
    let sets = [set(&[2], "v1+again"), serving(set(&[1, 3], "v1"))];
    let mut workload = workload(&sets);
    workload["metadata"]["managedFields"] = json!([writer("ci", Some(minute(1)), "f:template")]);
    let rollout = rollout(&track(&workload, &sets));
    let current = rollout.history.revisions().next().unwrap();
    assert_eq!((current.began, &current.author), (None, &None));
}

#[test]
fn a_revert_is_another_managers_return_to_the_undone_template() {
    let sets = [serving(set(&[1], "v1")), set(&[2], "bad")];
    let reverted_by = |manager| {
        let mut tracker = track(&workload(&sets), &sets);
        for (at, (manager, set)) in (10..).zip([("rolltop", &sets[0]), (manager, &sets[1])]) {
            let mut written = workload(std::slice::from_ref(set));
            written["metadata"]["managedFields"] = json!([writer(manager, Some(minute(at)), "f:template")]);
            put_deployment(&mut tracker, &written);
        }
        tracker.journal.revert.and_then(|revert| revert.by)
    };
    assert_eq!(reverted_by("argocd-controller").unwrap(), "argocd-controller");
    assert_eq!(reverted_by("rolltop"), None);
}

#[test]
fn a_write_with_no_author_is_a_revert_only_where_a_program_owns_the_template() {
    let sets = [set(&[1], "v1+restarted"), serving(set(&[2], "v1"))];
    let is_reverted = |owner| {
        let mut tracker = track(&workload(&sets), &sets);
        let [owner, undo] = [(owner, 1), ("rolltop", 10)].map(|(by, at)| writer(by, Some(minute(at)), "f:template"));
        for (set, writers) in [(&sets[0], json!([owner, undo])), (&sets[1], json!([owner]))] {
            let mut written = workload(std::slice::from_ref(set));
            written["metadata"]["managedFields"] = writers;
            put_deployment(&mut tracker, &written);
        }
        tracker.journal.revert.is_some()
    };
    assert_eq!([is_reverted("argocd-controller"), is_reverted("kubectl-set")], [true, false]);
}

#[test]
fn a_release_is_no_undo_though_its_revision_is_seen_before_its_template() {
    let sets = [serving(set(&[1], "v1")), set(&[2], "v2")];
    let mut tracker = track(&workload(&sets[..1]), &sets);
    for written in [&sets[..], &sets[..1], &sets[..]] {
        put_deployment(&mut tracker, &workload(written));
    }
    let returning = tracker.journal.template_writes.iter().map(|write| write.returning);
    assert_eq!(Vec::from_iter(returning), [false, true, true]);
}

#[test]
fn revisions_that_a_webhook_rewrote_and_that_never_had_a_pod_are_passed_over() {
    let sets = [serving(set(&[1], "v1")), set(&[2], "v2-stamped"), set(&[3], "v2-stamped-again")];
    let rollout = rollout(&track(&workload(&[set(&[4], "v2")]), &sets));
    assert_eq!(rollout.last_good().map(|good| (good.revision, good.why)), Some((1, Why::Serving)));
}

#[test]
fn a_revision_that_completed_without_a_pod_is_only_a_guess() {
    for (first, why) in [(serving(set(&[1], "v1")), Why::SeenComplete), (set(&[1], "v1"), Why::Guess)] {
        let sets = [first];
        let mut finished = workload(&sets);
        finished["status"]["conditions"][0]["reason"] = "NewReplicaSetAvailable".into();
        let mut tracker = track(&finished, &sets);
        tracker.apply(Change::Feed(Feed::Workload, Update::Listed), minute(60));
        put_deployment(&mut tracker, &workload(&[set(&[2], "v2")]));
        for set in [set(&[1], "v1"), set(&[2], "v2")] {
            let fact = Object::decode_revision(Default::default(), set).unwrap().fact();
            tracker.apply(Change::Feed(Feed::Revisions, Update::Put(fact)), minute(60));
        }
        for update in [Update::Listing, Update::Listed] {
            tracker.apply(Change::Feed(Feed::Pods, update), minute(60));
        }
        assert_eq!(rollout(&tracker).last_good().map(|good| good.why), Some(why));
    }
}
