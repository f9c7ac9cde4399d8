//! The choice of a revision from Helm's records alone. The members' part in it is tested against the cluster.

use serde_json::json;

use super::*;
use crate::change::Reader;
use crate::helm::release;
use crate::rollout::Time;
use crate::rollout::report::release::Subject;

type History<'a> = &'a [(&'a str, &'a str, &'a [&'a str])];

fn report() -> ReleaseReport {
    let subject = Subject { namespace: "shop".into(), name: "helm/shop".into() };
    ReleaseReport::new(subject, None, Freshness::Live, Vec::new(), Time::UNIX_EPOCH)
}

/// Each revision, oldest first, is its status, its description and its objects, each as JSON or only as a kind.
/// Also gives how many records were read.
fn walk(history: History, wanted: Option<u32>) -> (Result<Choosing, NoChange>, usize) {
    let stored = |(at, (status, ..)): (usize, &(&str, &str, &[&str]))| Stored {
        modified: None,
        namespace: "shop".into(),
        revision: at as u32 + 1,
        status: Status::parse(status),
        ..Stored::default()
    };
    let stored: Vec<_> = history.iter().enumerate().map(stored).rev().collect();
    let reads = std::cell::Cell::new(0);
    let read = |stored: Stored| {
        reads.set(reads.get() + 1);
        let (status, description, objects) = history[stored.revision as usize - 1];
        let of_kind = |kind: &str| json!({"kind": kind, "metadata": {"name": "it"}}).to_string();
        let object = |text: &&str| if text.starts_with('{') { (*text).into() } else { of_kind(text) };
        let manifest = objects.iter().map(object).collect::<Vec<_>>().join("\n---\n");
        let info = json!({"status": status, "description": description});
        std::future::ready(Ok(release(json!({"version": stored.revision, "info": info, "manifest": manifest}))))
    };
    let walk = futures::FutureExt::now_or_never(history::walk(&stored, read, &report(), wanted)).unwrap();
    (walk.choosing, reads.get())
}

fn chosen(history: History) -> Result<u32, String> {
    walk(history, None).0.map(|choosing| choosing.target.number).map_err(|why| why.to_string())
}

fn findings(history: History, wanted: Option<u32>) -> Vec<Finding> {
    about_the_revision(&walk(history, wanted).0.unwrap(), &report())
}

fn is_guess(history: History) -> bool {
    walk(history, None).0.unwrap().proof == Proof::None
}

const FAILED: &str = r#"Upgrade "shop" failed: timed out"#;

#[test]
fn failed_revisions_are_passed_over_even_where_helm_calls_them_superseded() {
    let good = ("superseded", "Install complete", &["A"][..]);
    assert_eq!(chosen(&[good, ("failed", FAILED, &["B"]), ("failed", FAILED, &["C"])]), Ok(1));
    assert_eq!(chosen(&[good, ("superseded", FAILED, &["B"]), ("failed", FAILED, &["C"])]), Ok(1));
    assert!(
        chosen(&[("failed", FAILED, &["B"]), ("failed", FAILED, &["C"])])
            .unwrap_err()
            .starts_with("No earlier revision is good")
    );
    assert!(chosen(&[good]).unwrap_err().contains("no earlier revision"));
}

#[test]
fn a_second_rollback_does_nothing_and_what_was_rolled_back_is_not_good() {
    let mut history = vec![
        ("superseded", "Install complete", &["A"][..]),
        ("superseded", "Upgrade complete", &["B"]),
        ("deployed", "Rollback to 1", &["A"]),
    ];
    assert!(matches!(walk(&history, None).0, Err(NoChange::Done { revision: 1, .. })));
    assert_eq!([1, 2].map(|wanted| walk(&history, Some(wanted)).0.unwrap().is_recorded()), [true, false]);
    assert_eq!(findings(&history, Some(2))[0].summary, "Revision 2 was rolled back.");
    history.push(("deployed", "Upgrade complete", &["C"]));
    assert_eq!(chosen(&history), Ok(3));
}

#[test]
fn an_upgrade_that_changed_nothing_is_no_step_back() {
    let upgrade = |objects: &'static [&str]| ("superseded", "Upgrade complete", objects);
    assert_eq!(chosen(&[upgrade(&["A"]), upgrade(&["B"]), upgrade(&["B"])]), Ok(1));
}

#[test]
fn the_same_objects_are_good_only_if_helm_failed_before_they_mattered() {
    let after = |description| {
        chosen(&[
            ("superseded", "Install complete", &["A"]),
            ("deployed", "Upgrade complete", &["B"]),
            ("failed", description, &["B"]),
        ])
    };
    assert_eq!(after(FAILED), Ok(1));
    assert_eq!(after(r#"Upgrade "shop" failed: pre-upgrade hooks failed: timed out"#), Ok(2));
}

#[test]
fn racing_helm_is_a_blocker() {
    let blockers = |latest| {
        let findings = findings(&[("deployed", "Install complete", &["A"]), latest], None);
        findings.into_iter().filter(|it| it.blocks(Reader::Person)).map(|finding| finding.code).collect::<Vec<_>>()
    };
    assert_eq!(blockers(("pending-upgrade", "Preparing upgrade", &["B"])), [FindingCode::HelmRunning]);
    assert_eq!(blockers(("failed", FAILED, &["B"])), []);
}

#[test]
fn a_revision_whose_workload_cannot_be_seen_is_a_guess_unless_it_was_deployed_when_this_release_began() {
    let installed = ("superseded", "Install complete", &["Deployment"][..]);
    assert!(!is_guess(&[installed, ("failed", FAILED, &["B"])]));
    let service =
        |app| json!({"kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"app": app}}}).to_string();
    let pods = json!({"kind": "Canary", "spec": {"template": {"metadata": {"labels": {"app": "web"}}}}}).to_string();
    let (broken, mended) = ([&*pods, &service("wbe")], [&*pods, &service("web")]);
    assert!(is_guess(&[installed, ("deployed", "Upgrade complete", &broken), ("failed", FAILED, &mended)]));
}

#[test]
fn any_of_a_hundred_revisions_can_be_chosen_and_few_are_read() {
    let kinds: Vec<_> = (0..100).map(|at| format!("Kind{at}")).collect();
    let objects: Vec<_> = kinds.iter().map(|kind| [kind.as_str()]).collect();
    let history: Vec<_> = objects.iter().map(|objects| ("superseded", "Upgrade complete", &objects[..])).collect();
    let (choosing, reads) = walk(&history, Some(1));
    assert_eq!((choosing.unwrap().target.number, reads), (1, 3));
}

#[test]
fn a_revision_that_empties_a_service_is_passed_over_and_blocked() {
    let service = |app: &str, port: &str| {
        let spec = json!({"selector": {"app": app}, "ports": [{"port": 80, "targetPort": port}]});
        json!({"kind": "Service", "metadata": {"name": "web"}, "spec": spec}).to_string()
    };
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"ports": [{"name": "http"}]}]}});
    let web = json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": pod}}).to_string();
    let good = service("web", "http");
    for broken in [service("wbe", "http"), service("web", "htpp")] {
        let objects = [[&web, &good, "A"], [&web, &broken, "B"], [&web, &good, "C"], [&web, &broken, "D"]];
        let history = objects.each_ref().map(|objects| ("superseded", "Upgrade complete", &objects[..]));
        assert_eq!(chosen(&history[..3]), Ok(1));
        let findings = findings(&history[..3], Some(2));
        assert!(
            findings.iter().any(|it| it.code == FindingCode::NoTraffic && it.blocks(Reader::Person)),
            "{findings:?}"
        );
        // An operator may label the pods, so a Service that is the same in both revisions says nothing.
        assert_eq!(chosen(&[history[0], history[1], history[3]]), Ok(2));
    }
}

#[test]
fn a_revision_whose_service_sends_to_an_undeclared_port_is_a_guess() {
    let pod =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"ports": [{"containerPort": 80}]}]}});
    let web = json!({"kind": "Canary", "metadata": {"name": "web"}, "spec": {"template": pod}}).to_string();
    let guesses = |ports: [u16; 2]| {
        let services = ports.map(|port| {
            let spec = json!({"selector": {"app": "web"}, "ports": [{"port": port}]});
            json!({"kind": "Service", "metadata": {"name": "web"}, "spec": spec}).to_string()
        });
        let (then, now) = ([&web, &services[0], "A"], [&web, &services[1], "B"]);
        is_guess(&[("superseded", "Install complete", &then), ("failed", FAILED, &now)])
    };
    assert_eq!([[9090, 80], [9090, 9090], [80, 9090]].map(guesses), [true, false, false]);
}
