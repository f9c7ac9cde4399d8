//! Services and error lines, where they give only a note or a warning.

use super::*;
use crate::rollout::model::log_sample::SampleRef;
use crate::rollout::revisions::finding::FindingCode;
use crate::source::objects::log_sample::LogSample;

impl Release {
    /// The old pods have `tier: front`, and the new ones `tier: api`. All have `app: api`.
    fn relabelled() -> Self {
        let labelled = |image, tier| template(image, json!({"labels": {"app": "api", "tier": tier}}));
        let mut release = Self::plain().running(true, 2);
        release.revision("api-old", 1, -9000, sized(1, &labelled("app:1", "front")), json!({}));
        release.revision("api-new", 2, 0, sized(1, &labelled("app:2", "api")), json!({}));
        release.write_template(0, "kubectl", 1, &labelled("app:2", "api"));
        release
    }

    /// A Service whose ready endpoints are the pods with these names.
    fn service(self, name: &str, selector: Value, pods: &[&str]) -> Self {
        let service = json!({"metadata": {"uid": name, "name": name}, "spec": {"selector": selector}});
        let endpoints: Vec<_> = pods.iter().map(|pod| json!({"targetRef": {"uid": pod, "name": pod}})).collect();
        let slice =
            json!({"metadata": {"uid": name, "labels": {"kubernetes.io/service-name": name}}, "endpoints": endpoints});
        self.listing(Feed::Services, Object::Service(parse(service)))
            .listing(Feed::Endpoints(name.into()), Object::EndpointSlice(parse(slice)))
    }

    /// Half a minute of one pod's log.
    fn logging(mut self, set: &str, errors: usize) -> Self {
        let until = (set == "api-old").then(|| at(0));
        let log =
            SampleRef { revision: Uid(set.into()), pod: "pod".into(), container: "app".into(), since: at(0), until };
        let window = TimeDelta::seconds(30);
        let sample = LogSample::of(std::iter::repeat_n("ERROR no table", errors), window, window);
        self.put(Feed::LogSample(log), Object::LogSample(Box::new(sample)));
        self
    }
}

#[test]
fn a_service_that_the_pods_left_is_only_a_note_while_it_has_other_pods() {
    let behind = |pods| Release::relabelled().service("front", json!({"tier": "front"}), pods);
    let shared = behind(&["api-old-abcde", "web-abcde"]);
    assert_eq!(shared.codes(5), []);
    assert!(
        shared
            .note(5, NoteCode::SelectorMismatch)
            .unwrap()
            .contains("selects tier=front, and the new pods have tier=api")
    );
    let alone = behind(&["api-old-abcde"]);
    assert_eq!((alone.codes(5), alone.note(5, NoteCode::SelectorMismatch)), (vec![CauseCode::NoTraffic], None));
}

#[test]
fn a_service_gets_no_note_until_its_endpoints_are_read_or_refused() {
    let service = json!({"metadata": {"uid": "front", "name": "front"}, "spec": {"selector": {"tier": "front"}}});
    let mut release = Release::relabelled().listing(Feed::Services, Object::Service(parse(service)));
    assert_eq!(release.note(5, NoteCode::SelectorMismatch), None);
    release.0.apply(Change::Feed(Feed::Endpoints("front".into()), Update::Denied("forbidden".into())), at(5));
    assert!(release.note(5, NoteCode::SelectorMismatch).is_some());
}

#[test]
fn a_service_that_never_selected_the_pods_is_noted_only_if_it_is_empty_and_has_their_name() {
    let note = |name, pods| {
        Release::relabelled().service(name, json!({"app": "apii"}), pods).note(5, NoteCode::SelectorMismatch)
    };
    assert!(note("api", &[]).unwrap().contains("It selects app=apii, which these pods lack"));
    assert_eq!([note("api", &["blue-abcde"]), note("billing", &[])], [None, None]);
}

#[test]
fn a_workloads_own_empty_service_is_only_a_wait_while_its_pods_may_yet_be_labelled() {
    let causes = |pods| {
        let mut release = Release::relabelled().service("api", json!({"role": "leader"}), pods);
        release.0.own_services = Some(vec!["api".into()]);
        let of_traffic = release.after(5).causes.into_iter().filter(|cause| cause.code == CauseCode::NoTraffic);
        of_traffic.map(|cause| cause.severity).collect::<Vec<_>>()
    };
    assert_eq!(causes(&[]), [Severity::Waiting]);
    assert_eq!([causes(&["api-new-abcde"]), causes(&["proxy-abcde"])], [[], []]);
}

#[test]
fn endpoints_do_not_clear_a_service_that_has_just_been_edited() {
    let awaited = |selector: Value, seconds| {
        let mut release = Release::relabelled().service("api", selector.clone(), &["api-new-abcde"]);
        let metadata = json!({"uid": "api", "name": "api", "managedFields": [{"time": at(60)}]});
        let edited = json!({"metadata": metadata, "spec": {"selector": selector}});
        release.put(Feed::Services, Object::Service(parse(edited)));
        release.0.own_services = Some(vec!["api".into()]);
        release.after(seconds).traffic.awaited
    };
    let waiting = "Service api has just changed. Waiting for its endpoints.";
    assert_eq!(awaited(json!({"app": "apii"}), 61).as_deref(), Some(waiting));
    assert_eq!([awaited(json!({"app": "apii"}), 70), awaited(json!({"app": "api"}), 61)], [None, None]);
}

#[test]
fn a_service_that_moved_to_pods_that_are_not_ready_is_an_outage_unless_it_is_new() {
    let outage = |created, pods| {
        let mut release = Release::relabelled().running(false, 2).service("api", json!({"tier": "api"}), pods);
        let metadata =
            json!({"uid": "api", "name": "api", "creationTimestamp": at(created), "managedFields": [{"time": at(0)}]});
        let service = json!({"metadata": metadata, "spec": {"selector": {"tier": "api"}}});
        release.put(Feed::Services, Object::Service(parse(service)));
        release.note(30, NoteCode::Outage)
    };
    assert!(outage(-9000, &[]).unwrap().contains("Service api has no endpoints"));
    assert_eq!([outage(0, &[]), outage(-9000, &["web-abcde"])], [None, None]);
}

#[test]
fn an_undo_that_empties_a_service_is_blocked_only_if_no_other_is_left() {
    let findings = |services: &[&str]| {
        let add = |release: Release, key: &&str| release.service(key, json!({*key: "api"}), &["api-new-abcde"]);
        let rollout = services.iter().fold(Release::relabelled(), add).after(5);
        let findings = rollout.plan_undo(&Uid("api-old".into()), false).unwrap().findings.into_iter();
        let of_services = findings.filter(|finding| finding.summary.starts_with("Service tier would have"));
        of_services
            .map(|finding| (finding.code, finding.blocks(crate::rollout::revisions::finding::Reader::Person)))
            .collect::<Vec<_>>()
    };
    assert_eq!(findings(&["tier"]), [(FindingCode::NoTraffic, true)]);
    assert_eq!(findings(&["app", "tier"]), [(FindingCode::EmptiesService, false)]);
    assert_eq!(findings(&["app"]), []);
}

#[test]
fn errors_with_nothing_to_compare_them_to_are_not_said_to_have_risen() {
    let notes = |release: Release| [NoteCode::NoBaseline, NoteCode::ErrorsRose].map(|code| release.note(40, code));
    let new = |errors| Release::plain().running(true, 2).logging("api-new", errors);
    let alone = "A new pod logs about 60 error lines a minute. There is no baseline: no log of an old pod was read. \
        Commonest: ERROR no table";
    assert_eq!(notes(new(30)), [Some(alone.into()), None]);
    assert_eq!([notes(new(4)), notes(new(30).logging("api-old", 25))], [[None, None], [None, None]]);
    assert_eq!(notes(new(30).logging("api-old", 0)).map(|note| note.is_some()), [false, true]);
}

#[test]
fn a_flood_of_different_errors_is_counted_whole_and_kept_within_the_limits() {
    let mut release = Release::plain();
    let log = SampleRef {
        revision: Uid("api-new".into()),
        pod: "pod".into(),
        container: "app".into(),
        since: at(0),
        until: None,
    };
    let window = TimeDelta::seconds(5);
    for read in 1..=10 {
        // Lines that differ only in numbers would fold into one.
        let line = |n: usize| format!("ERROR {} {}", "x".repeat(read), "no ".repeat(100 + n));
        let lines: Vec<_> = (0..50).map(line).collect();
        let sample = LogSample::of(lines.iter().map(String::as_str), window, window);
        assert_eq!(sample.lines.len(), 30);
        release.put(Feed::LogSample(log.clone()), Object::LogSample(Box::new(sample)));
    }
    let kept = &release.0.log_samples.current.as_ref().unwrap().sum;
    assert_eq!((kept.errors, kept.lines.len()), (500, 100));
    assert!(kept.lines.values().all(|line| (1..=200).contains(&line.example.chars().count())));
}

#[test]
fn an_empty_service_is_noted_only_if_its_name_says_that_it_is_the_workloads() {
    let is_noted = |name| {
        let release = Release::relabelled().service(name, json!({"app": "api", "version": "v2"}), &[]);
        release.note(5, NoteCode::SelectorMismatch).is_some()
    };
    assert_eq!(["api", "api-service", "api-svc", "api-canary"].map(is_noted), [true, true, true, false]);
}
