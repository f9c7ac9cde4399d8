//! Waits and orders of events that the real Argo CD takes too long to show.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::*;
use crate::rollout::model::application::{Kinship, Wanted};
use crate::rollout::model::meta::Stamp;

fn at(seconds: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(1_800_000_000 + seconds)
}

fn commit(digit: char) -> String {
    digit.to_string().repeat(40)
}

/// It has synced this commit, and last looked at Git at `looked`.
fn synced(digit: char, looked: i64) -> Value {
    json!({"spec": {"syncPolicy": {"automated": {}}}, "status": {
        "reconciledAt": at(looked),
        "sync": {"status": "Synced", "revision": commit(digit)},
        "operationState": {"phase": "Succeeded", "finishedAt": at(-100), "syncResult": {"revision": commit(digit)}},
    }})
}

fn unrendered(appeared: i64, looked: i64) -> Value {
    let mut app = synced('a', looked);
    let message = "Failed to load target state: Failed to unmarshal \"a.yaml\": no";
    app["status"]["sync"] = json!({"status": "Unknown", "revision": "HEAD"});
    app["status"]["conditions"] =
        json!([{"type": "ComparisonError", "message": message, "lastTransitionTime": at(appeared)}]);
    app
}

/// It waits for the commit `bbbb…`, from time 0.
fn waiting(first: Value) -> Watched {
    let mut watched =
        Watched { wanted: Some(Wanted { commit: "bbbbbbb".into(), ..Wanted::default() }), ..Watched::default() };
    see(&mut watched, first, 0);
    watched
}

fn see(watched: &mut Watched, app: Value, time: i64) {
    watched.observe(serde_json::from_value(app).unwrap(), at(time));
}

fn gives_up(watched: &Watched, time: i64) -> bool {
    matches!(watched.arrival(at(time)), Arrival::GivenUp(_))
}

fn state(watched: &Watched, time: i64) -> State {
    status(watched, &[], at(time)).state
}

#[test]
fn every_wait_for_a_commit_ends() {
    let mut watched = waiting(synced('a', -10));
    assert_eq!([599, 601].map(|time| gives_up(&watched, time)), [false, true]);
    watched.wanted.as_mut().unwrap().kinship.insert(commit('a').into(), Kinship::Older);
    (1..=5).for_each(|poll| see(&mut watched, synced('a', poll * 120), poll * 120));
    assert_eq!([1799, 1801].map(|time| gives_up(&watched, time)), [false, true]);
}

#[test]
fn an_error_from_before_the_gate_counts_only_once_it_has_outlasted_the_cache() {
    let mut watched = waiting(unrendered(-600, -10));
    see(&mut watched, unrendered(-600, 110), 110);
    assert_eq!(state(&watched, 110), State::Progressing);
    see(&mut watched, unrendered(-600, 230), 230);
    assert_eq!(state(&watched, 230), State::Failed);
}

#[test]
fn an_error_that_a_webhook_brought_just_after_the_commit_counts_at_once() {
    let mut watched = waiting(unrendered(-5, -5));
    for (committed, expected) in [(-20, State::Failed), (-2, State::Progressing)] {
        watched.wanted.as_mut().unwrap().committed = Some(Stamp(at(committed)));
        assert_eq!(state(&watched, 1), expected);
    }
}

#[test]
fn a_later_commit_replaces_mine_only_if_it_is_synced() {
    let mut watched = waiting(synced('b', -10));
    let mut untouched = synced('b', 10);
    untouched["status"]["sync"]["revision"] = commit('c').into();
    see(&mut watched, untouched, 10);
    assert_eq!((watched.arrival(at(10)), state(&watched, 10)), (Arrival::Synced, State::Complete));
    see(&mut watched, synced('d', 20), 20);
    assert!(gives_up(&watched, 20));
}

#[test]
fn a_changed_parameter_is_waited_for_though_the_commit_stays() {
    let source = |tag: &str| json!({"repoURL": "r", "helm": {"parameters": [{"name": "tag", "value": tag, "forceString": false}]}});
    let mut app = synced('b', -10);
    app["spec"]["source"] = source("v2");
    app["status"]["sync"]["comparedTo"]["source"] = source("v1");
    assert_eq!(state(&waiting(app.clone()), 1), State::Progressing);
    app["status"]["sync"]["comparedTo"]["source"] =
        json!({"repoURL": "r", "helm": {"parameters": [{"name": "tag", "value": "v2"}]}});
    assert_eq!(state(&waiting(app), 1), State::Complete);
}

#[test]
fn a_failed_try_is_remembered_while_the_next_one_runs() {
    let trying = |finished: Value, resources: Value| {
        let mut app = synced('b', 0);
        app["operation"] = json!({"sync": {"revision": commit('b')}});
        app["status"]["operationState"] = json!({"phase": "Running", "startedAt": at(0), "finishedAt": finished,
            "retryCount": 3, "syncResult": {"revision": commit('b'), "resources": resources}});
        app
    };
    let refused = json!([{"kind": "Service", "name": "web", "status": "SyncFailed", "message": "denied"}]);
    let mut watched = waiting(trying(json!(at(5)), refused));
    see(&mut watched, trying(Value::Null, json!([])), 10);
    let status = status(&watched, &[], at(10));
    assert_eq!(
        (status.state, status.causes[0].summary.as_str()),
        (State::Stuck, "The sync of bbbbbbb fails: service/web was refused: denied.")
    );
}

#[test]
fn neither_helm_values_nor_a_password_can_be_recorded() {
    let source = json!({"repoURL": "https://bot:hunter2@git.example/shop", "helm": {"values": "key: hunter2"}});
    let mut app = synced('b', 0);
    app["spec"]["source"] = source.clone();
    app["status"]["history"] = json!([{"sources": [source]}]);
    app["metadata"] = json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}});
    assert!(!json!(waiting(app)).to_string().contains("hunter2"));
}
