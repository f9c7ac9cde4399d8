//! What someone else did, and what shows only over time.

use super::*;
use crate::rollout::model::Revision;
use crate::rollout::model::change::{Fact, Outage};
use crate::rollout::model::spec::{ConfigKind, ConfigRef};

#[test]
fn pods_that_go_one_after_another_churn_and_those_that_go_together_do_not() {
    let churns = |lives: [(i64, i64); 3], later: i64| {
        let mut release = Release::plain();
        for (created, gone) in lives {
            release.pod("api-new", created, json!({"phase": "Pending"}));
            release.remove_pod(&format!("api-new-{created}"), gone);
        }
        release.codes(30 + later).contains(&CauseCode::PodChurn)
    };
    let in_turn = [(1, 10), (10, 20), (20, 30)];
    assert_eq!(
        [churns(in_turn, 5), churns(in_turn, 200), churns([(1, 30), (2, 30), (3, 30)], 5)],
        [true, false, false]
    );
}

#[test]
fn replicas_are_fought_over_only_where_a_writer_insists() {
    let conflict = |writes: [(&str, i64); 3], later: i64| {
        let mut release = Release::plain();
        for (seconds, (by, replicas)) in [10, 20, 30].into_iter().zip(writes) {
            release.write(seconds, by, replicas, "app:2");
        }
        release.after(30 + later).causes.into_iter().find(|cause| cause.code == CauseCode::ReplicasConflict)
    };
    let fight = [("sync", 2), ("scaler", 5), ("sync", 2)];
    assert!(conflict(fight, 1).unwrap().summary.ends_with("scaler to 5, and sync to 2."));
    assert_eq!(conflict(fight, 120), None);
    assert_eq!(conflict([("kube-controller-manager", 3), ("helm", 1), ("kube-controller-manager", 3)], 1), None);
    assert_eq!(conflict([("scaler", 2), ("scaler", 5), ("scaler", 2)], 1), None);
    assert_eq!(conflict([("scaler", 2), ("kubectl", 5), ("scaler", 3)], 1), None);
}

#[test]
fn a_template_is_fought_over_only_where_it_keeps_coming_back() {
    let conflict = |writers: &[&str]| {
        let mut release = Release::plain();
        for (turn, by) in (1..).zip(writers) {
            release.write(turn * 15, by, 1, if turn % 2 == 0 { "app:2" } else { "app:1" });
        }
        release.after(50).causes.into_iter().find(|cause| cause.code == CauseCode::ReplicaSetChurn)
    };
    assert!(conflict(&["flux", "operator", "flux"]).unwrap().summary.starts_with("flux and operator keep"));
    assert_eq!(conflict(&["flux", "operator"]), None);
    assert_eq!(conflict(&["rolltop", "flux", "rolltop"]), None);
}

#[test]
fn a_release_is_reverted_by_a_program_and_undone_by_a_person() {
    let reverted = |by, seconds| {
        let mut release = Release::plain();
        release.write(seconds, by, 1, "app:1");
        release.note(seconds + 1, NoteCode::ReleaseReverted).is_some()
    };
    assert_eq!(
        [reverted("operator", 2), reverted("kubectl", 2), reverted("argocd-controller", 300)],
        [true, false, false]
    );
    assert_eq!([reverted("helm-controller", 2), reverted("helm", 2)], [true, false]);
}

#[test]
fn an_operator_that_takes_back_its_own_release_reverts_nothing() {
    let reverted = |author: Option<&str>, seconds| {
        let mut release = Release::plain();
        if let Some(author) = author {
            release.write(0, author, 1, "app:2");
        }
        release.write(seconds, "operator", 1, "app:1");
        let owner =
            crate::rollout::model::Owner { uid: Uid("queue".into()), kind: "Queue".into(), name: "orders".into() };
        std::sync::Arc::make_mut(release.0.workload.as_mut().unwrap()).owner = Some(owner);
        release.note(seconds + 1, NoteCode::ReleaseReverted).is_some()
    };
    assert_eq!([reverted(Some("operator"), 2), reverted(Some("operator"), 120), reverted(None, 120)], [false; 3]);
    assert_eq!([reverted(Some("kubectl-set"), 120), reverted(None, 2)], [true; 2]);
}

#[test]
fn a_replica_set_that_leaves_the_selector_and_comes_back_is_current_again() {
    let mut release = Release::plain().running(true, 2);
    let current = Revision::clone(release.0.current_revision().unwrap());
    release.0.apply(Change::Feed(Feed::Revisions, Update::Gone(current.uid.clone())), at(3));
    assert!(release.0.current_revision().is_none());
    release.0.apply(Change::Feed(Feed::Revisions, Update::Put(Fact::Revision(current))), at(4));
    release.remove_pod("api-new-0", 5);
    assert_eq!(release.after(6).revision(), Some(2));
}

#[test]
fn a_config_that_is_read_at_the_second_try_was_not_edited() {
    let mut release = Release::plain();
    let feed = Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, name: "settings".into() });
    let outage = Outage { since: at(0), why: "throttled".into(), retry_at: None, throttled: true };
    release.0.apply(Change::Feed(feed.clone(), Update::Broken(outage)), at(0));
    let creation = json!({"manager": "kubectl", "time": at(-50), "fieldsV1": {"f:data": {}}});
    let metadata = json!({"uid": "c", "name": "settings", "creationTimestamp": at(-50), "managedFields": [creation]});
    let release = release.listing(feed, Object::ConfigMap(parse(json!({"metadata": metadata}))));
    assert_eq!(release.0.journal.edits, []);
}

#[test]
fn a_namespace_is_read_only_in_a_stall_and_blamed_only_if_it_is_going() {
    let release = |deleted: Option<Time>| {
        let namespace = json!({"metadata": {"uid": "shop", "deletionTimestamp": deleted}});
        Release::plain().listing(Feed::Namespace, Object::Namespace(parse(namespace)))
    };
    assert_eq!([release(Some(at(1))).codes(15), release(None).codes(15)], [vec![CauseCode::BeingDeleted], vec![]]);
    let is_read = |release: Release| Report::new(&release.0, at(20)).needs.contains(&Feed::Namespace);
    assert_eq!([is_read(Release::plain()), is_read(Release::plain().running(false, 0))], [true, false]);
}

#[test]
fn an_annotation_is_stale_only_on_the_one_revision_that_has_all_the_pods() {
    let is_stale = |desired: &str, new_pods: i64| {
        let mut release = Release::plain();
        let annotated = json!({"annotations": {"deployment.kubernetes.io/desired-replicas": desired}});
        release.revision("api-old", 1, -9000, sized(1, &template("app:1", json!({}))), annotated);
        release.revision("api-new", 2, 0, sized(new_pods, &template("app:2", json!({}))), json!({}));
        release.codes(5).contains(&CauseCode::StaleAnnotation)
    };
    // The last is an ordinary scaling in mid-rollout.
    assert_eq!([is_stale("3", 0), is_stale("1", 0), is_stale("3", 1)], [true, false, false]);
}

#[test]
fn revisions_are_endless_only_while_the_same_stamp_outruns_each_rollout() {
    let stamped = |turn: i64| template("app:2", json!({"annotations": {"stamp": turn.to_string()}}));
    let fixed = |turn: i64| template(&format!("app:2.{turn}"), json!({}));
    let cause = |turns: i64, template_of: &dyn Fn(i64) -> Value, old_pods: i64, later: i64| {
        let mut release = Release::plain();
        release.revision("api-old", 1, -9000, sized(old_pods, &template("app:1", json!({}))), json!({}));
        release.revision("api-new", 2, -8000, sized(0, &template("app:2", json!({}))), json!({}));
        for turn in 1..=turns {
            let spec = sized((turn == turns).into(), &template_of(turn));
            release.revision(&format!("api-{turn}"), 2 + turn, turn * 15, spec, json!({}));
        }
        release.write_template(turns * 15, "reloader", 1, &template_of(turns));
        release.after(turns * 15 + later).causes.into_iter().find(|cause| cause.code == CauseCode::ReplicaSetChurn)
    };
    assert!(cause(4, &stamped, 1, 1).unwrap().summary.starts_with("reloader keeps rewriting"));
    assert_eq!(cause(3, &stamped, 1, 1), None, "a few restarts");
    assert_eq!(cause(4, &fixed, 1, 1), None, "one fix after another");
    assert_eq!(cause(4, &stamped, 0, 1), None, "the rollouts finish");
    assert_eq!(cause(4, &stamped, 1, 60), None, "the writer has stopped");
}

#[test]
fn a_preemption_is_news_only_if_it_took_our_pods_lately() {
    let note = |victim: &str, seconds: i64| {
        let event = json!({"metadata": {"uid": "e"}, "reason": "Preempted", "lastTimestamp": at(10),
            "involvedObject": {"kind": "Pod", "uid": "gone", "name": victim}, "related": {"name": "agent"}});
        let mut release = Release::plain().running(true, 15);
        release.put(Feed::Events, Object::Event(parse(event)));
        release.note(seconds, NoteCode::Preempted)
    };
    assert!(note("api-new-fghjk", 20).unwrap().contains("agent, which has a higher priority, preempted 1 pod"));
    assert!(note("api-old-fghjk", 20).is_some(), "the old revision still serves");
    assert_eq!([note("api-new-fghjk", 700), note("api-new-worker-fghjk", 20)], [None, None]);
}

#[test]
fn a_revision_without_pods_never_ran_only_if_nothing_shows_that_it_had_any() {
    let never_ran = |metadata: Value, had_a_pod: bool| {
        let mut release = Release::plain();
        if had_a_pod {
            release = release.running(true, 2);
            release.remove_pod("api-new-0", 60);
        }
        release.remove_pod("api-old--9000", 60);
        release.revision("api-old", 1, -9000, sized(0, &template("app:1", json!({}))), json!({}));
        release.revision("api-new", 2, 0, sized(0, &template("app:2", json!({}))), metadata);
        release.write(60, "kubectl", 0, "app:2");
        release.note(70, NoteCode::NeverRan).is_some()
    };
    let sized_at = |seconds| {
        let fields = json!({"f:spec": {"f:replicas": {}}});
        json!({"managedFields": [{"manager": "kube-controller-manager", "time": at(seconds), "fieldsV1": fields}]})
    };
    assert_eq!(
        [never_ran(sized_at(0), false), never_ran(sized_at(60), false), never_ran(sized_at(0), true)],
        [true, false, false]
    );
    assert_eq!(Release::plain().note(1, NoteCode::NeverRan), None);
}

#[test]
fn old_pods_were_killed_only_if_sigkill_came_at_the_end_of_a_real_grace_period() {
    let note = |set: &str, grace: i64, code: i32, ended: i64| {
        let mut release = Release::plain();
        let pod = json!({
            "metadata": {"uid": "going", "creationTimestamp": at(-9000), "deletionTimestamp": at(10 + grace),
                "deletionGracePeriodSeconds": grace, "ownerReferences": [{"uid": set, "controller": true}]},
            "status": pod_status(json!({"state": exit(code, -9000, ended)}), false, 10)});
        release.put(Feed::Pods, Object::Pod(parse(pod)));
        release.remove_pod("going", ended + 1);
        release.note(50, NoteCode::OldPodsKilled)
    };
    assert!(note("api-old", 30, 137, 40).unwrap().contains("grace period of 30s"));
    assert_eq!(note("api-old", 30, 0, 39), None, "it drained just in time");
    assert_eq!(note("api-old", 30, 137, 12), None, "something else killed it");
    assert_eq!(note("api-old", 1, 137, 11), None, "it was given no time");
    assert_eq!(note("api-new", 30, 137, 40), None, "it is no old pod");
}

#[test]
fn replicas_are_cut_only_by_another_writer_than_the_workloads_autoscaler() {
    let note = |by: &str, to: i64, scaled: &str| {
        let target = json!({"kind": "Deployment", "name": scaled});
        let autoscaler = json!({"metadata": {"uid": "h", "name": "scaler"}, "spec": {"scaleTargetRef": target}});
        let mut release = Release::plain().listing(Feed::Autoscalers, Object::Autoscaler(parse(autoscaler)));
        release.write(10, "kube-controller-manager", 5, "app:2");
        release.write(20, by, to, "app:2");
        release.note(21, NoteCode::ReplicasCut)
    };
    assert!(note("helm", 2, "api").unwrap().starts_with("helm cut replicas from 5 to 2, though the autoscaler scaler"));
    assert_eq!(note("kube-controller-manager", 2, "api"), None, "the autoscaler scales down");
    assert_eq!(note("helm", 2, "worker"), None, "it has no autoscaler");
    assert_eq!([note("kubectl", 8, "api"), note("kubectl", 0, "api")], [None, None]);
}
