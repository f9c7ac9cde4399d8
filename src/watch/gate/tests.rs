//! The gate over simulated rollouts, a report a second. No real time passes.

use super::part::DEFAULT_PATIENCE;
use super::*;
use crate::demo::{Audience, Scenario, Simulation, Stepper};
use crate::rollout::Report;
use crate::rollout::model::release::Listed;
use crate::rollout::report::Doubt;
use crate::rollout::tracker::Freshness;

const GOOD: &str = r#"release: {image: "api:2"}"#;
const BAD: &str = r#"release: {image: "api:9", fault: bad-image}"#;

/// The reports of the 90 seconds after the first step. Old pods take over 20 seconds to stop.
fn reports(deployment: &str, story: &[&str]) -> Vec<Report> {
    let story = story.join("\n  - ");
    let pod = r#"{image: "api:1", preStop: 20s}"#;
    let text = format!("version: 1\ntitle: test\ndeployment: {{{deployment}}}\npod: {pod}\nstory:\n  - {story}\n");
    let simulation = Simulation::new(Scenario::parse(&text, "test").unwrap(), Audience::Viewer).unwrap();
    let mut stepper = Stepper::new(simulation);
    (1..=90).map(|second| stepper.step_to(second, |_| ())).collect()
}

fn terms() -> Terms {
    Terms { patience: Some(Duration::from_secs(20)), ..Terms::default() }
}

/// The outcome for a release of this one workload.
fn judge(gate: &mut Gate, report: &Report, is_single_look: bool) -> Option<Outcome> {
    let member = Member::new(report.clone().into(), &Listed::of(&(&report.target).into()));
    let release = ReleaseReport::new(Default::default(), None, Freshness::Live, vec![member], report.now);
    gate.judge(&release, is_single_look).pop()?.outcome
}

/// The second at which the gate ends, and its status.
fn ends(terms: Terms, reports: &[Report]) -> Option<(usize, Exit)> {
    let mut gate = Gate::new(terms);
    reports.iter().enumerate().find_map(|(second, report)| Some((second, judge(&mut gate, report, false)?.exit)))
}

#[track_caller]
fn first(state: State, reports: &[Report]) -> usize {
    reports.iter().position(|report| report.state() == state).unwrap()
}

#[test]
fn a_good_release_passes_once_rolled_out_or_if_asked_once_drained() {
    let reports = reports("", &[GOOD]);
    let impatient = Terms { patience: Some(Duration::ZERO), ..terms() };
    assert_eq!(ends(impatient, &reports), Some((first(State::Draining, &reports), Exit::Done)));
    let drained = Terms { until: Until::Drained, ..terms() };
    assert_eq!(ends(drained, &reports), Some((first(State::Complete, &reports), Exit::Done)));
}

#[test]
fn a_stuck_release_fails_when_the_patience_runs_out() {
    let reports = reports("", &[BAD]);
    assert_eq!(ends(terms(), &reports), Some((first(State::Stuck, &reports) + 20, Exit::Trouble)));
}

#[test]
fn a_passed_deadline_fails_whatever_the_patience() {
    let reports = reports("progressDeadline: 10s", &[BAD]);
    let patient = Terms { patience: Some(Duration::from_secs(3600)), ..terms() };
    assert_eq!(ends(patient, &reports), Some((first(State::Failed, &reports), Exit::Trouble)));
}

#[test]
fn a_pause_is_unfinished_unless_it_ends_within_the_patience() {
    let paused = reports("", &[GOOD, "wait: 2s", "pause"]);
    assert_eq!(ends(terms(), &paused), Some((first(State::Paused, &paused) + 20, Exit::Unfinished)));
    let resumed = reports("", &[GOOD, "wait: 2s", "pause", "wait: 15s", "resume"]);
    assert_eq!(ends(terms(), &resumed), Some((first(State::Draining, &resumed), Exit::Done)));
}

#[test]
fn time_out_of_contact_counts_neither_as_stable_nor_as_stuck() {
    let stable = || Terms { stable_for: Duration::from_secs(20), ..terms() };
    for (release, state, exit) in [(GOOD, State::Draining, Exit::Done), (BAD, State::Stuck, Exit::Trouble)] {
        let mut reports = reports("", &[release]);
        let since = first(state, &reports);
        assert_eq!(ends(stable(), &reports), Some((since + 20, exit)));
        for report in &mut reports[since + 10..since + 30] {
            report.doubt = Some(Doubt::Stale);
        }
        assert_eq!(ends(stable(), &reports), Some((since + 50, exit)));
    }
}

#[test]
fn a_workload_that_goes_is_an_error_at_once() {
    let mut reports = reports("", &[BAD]);
    reports[3].doubt = Some(Doubt::Deleted);
    assert_eq!(ends(terms(), &reports), Some((3, Exit::Error)));
}

#[test]
fn an_undo_that_succeeds_is_no_success_of_the_release_that_it_replaced() {
    let reports = reports("", &[BAD, "wait: 10s", "undo"]);
    let mut gate = Gate::new(terms());
    let outcome = reports.iter().find_map(|report| judge(&mut gate, report, false)).unwrap();
    assert_eq!(outcome, Outcome { exit: Exit::Replaced, message: "revision 2 has been replaced by revision 3".into() });
}

#[test]
fn a_named_revision_is_waited_for_and_an_earlier_one_is_replaced() {
    let reports = reports("", &["wait: 10s", GOOD]);
    let revision = |number: u32| Terms { revision: Some(number.to_string().into()), ..terms() };
    assert_eq!(ends(terms(), &reports), Some((0, Exit::Done)));
    assert_eq!(ends(revision(2), &reports), Some((first(State::Draining, &reports), Exit::Done)));
    assert_eq!(ends(revision(1), &reports[15..]), Some((0, Exit::Replaced)));
    assert_eq!(ends(revision(3), &reports), None);
}

#[test]
fn following_an_undo_ignores_reports_from_before_it() {
    let reports = reports("progressDeadline: 10s", &[BAD, "wait: 30s", "undo"]);
    let failed = &reports[first(State::Failed, &reports)..];
    let undone = &reports[89].sure().unwrap().workload;
    let following = Terms { written: Some([(undone.uid.clone(), undone.generation)].into()), ..terms() };
    assert_eq!(ends(terms(), failed), Some((0, Exit::Trouble)));
    assert_eq!(ends(following, failed).map(|(_, exit)| exit), Some(Exit::Done));
}

#[test]
fn nothing_passes_before_the_services_have_been_read_or_refused() {
    use crate::rollout::model::change::{Change, Feed, Outage, Update};
    let broken = Outage { since: crate::demo::START, why: "503".into(), retry_at: None, throttled: false };
    let refused = Update::Denied("forbidden".into());
    for (answer, passes) in
        [(Update::Listing, false), (Update::Broken(broken), false), (refused, true), (Update::Listed, true)]
    {
        let Stepper { mut trackers, simulation } = Stepper::watched("healthy", Audience::Viewer, 0);
        let mut tracker = trackers.remove(0);
        for update in [Update::Closed, Update::Listing, answer] {
            tracker.apply(Change::Feed(Feed::Services, update), simulation.now());
        }
        assert_eq!(ends(terms(), &[Report::new(&tracker, simulation.now())]), passes.then_some((0, Exit::Done)));
    }
}

/// A good release at second 11, with a check every other second that passes where `passes` says.
fn checked(passes: impl Fn(i64) -> bool) -> Vec<Report> {
    use crate::rollout::model::change::{Change, Fact, Feed, Update};
    use crate::rollout::model::check::{CheckRun, Ending};
    let text = format!("version: 1\ntitle: test\npod: {{image: a}}\nstory: [wait: 11s, {GOOD}]");
    let mut stepper = Stepper::new(Simulation::new(Scenario::parse(&text, "test").unwrap(), Audience::Viewer).unwrap());
    stepper.trackers[0].apply(Change::Feed(Feed::Check, Update::Listing), crate::demo::START);
    let report = |second: i64| {
        let now = stepper.step_to(second, |_| ()).now;
        if second % 2 == 0 {
            let output = vec![format!("500 after {second}ms")];
            let run = CheckRun { started: now, ending: Ending::Exited, exit_code: (!passes(second)).into(), output };
            stepper.trackers[0].apply(Change::Feed(Feed::Check, Update::Put(Fact::Check(run))), now);
        }
        Report::new(&stepper.trackers[0], now)
    };
    (0..=120).map(report).skip(11).collect()
}

#[test]
fn a_check_counts_once_the_rollout_has_finished_and_throughout_the_stable_time() {
    let stable = || Terms { stable_for: Duration::from_secs(20), ..terms() };
    let exit = |terms, reports: &[Report]| ends(terms, reports).map(|(_, exit)| exit);
    let last_cause = |reports: &[Report]| reports.last().unwrap().sure().unwrap().causes[0].summary.clone();
    let healthy = checked(|_| true);
    let finished = healthy.iter().position(|report| report.sure().unwrap().finished).unwrap() as i64 + 11;
    assert_eq!(exit(terms(), &healthy), Some(Exit::Done));

    let broken_at_the_end = checked(|second| second < finished);
    assert_eq!(exit(terms(), &broken_at_the_end), Some(Exit::Trouble));
    assert!(last_cause(&broken_at_the_end).ends_with("It passed before this release."));
    assert_eq!(last_cause(&broken_at_the_end), last_cause(&broken_at_the_end[..90]));
    assert!(last_cause(&checked(|_| false)).ends_with("It was failing before this release too."));

    let impatient = Terms { patience: Some(Duration::ZERO), ..terms() };
    assert_eq!(exit(impatient, &checked(|second| second >= finished)), Some(Exit::Done));
    assert_eq!(exit(stable(), &checked(|second| second % 4 == 0)), Some(Exit::Trouble));
    let (unbroken, _) = ends(stable(), &healthy).unwrap();
    let (after_a_blip, status) = ends(stable(), &checked(|second| second / 2 != finished / 2 + 5)).unwrap();
    assert!(status == Exit::Done && after_a_blip >= unbroken + 10, "{unbroken} {after_a_blip}");
}

#[test]
fn a_single_look_has_no_patience() {
    let look =
        |state, reports: &[Report]| judge(&mut Gate::new(terms()), &reports[first(state, reports)], true).unwrap().exit;
    let good = reports("", &[GOOD]);
    assert_eq!(look(State::Progressing, &good), Exit::Unfinished);
    assert_eq!(look(State::Complete, &good), Exit::Done);
    assert_eq!(look(State::Stuck, &reports("", &[BAD])), Exit::Trouble);
}

#[test]
fn by_default_a_crash_loop_gets_its_next_restart_and_a_bad_image_does_not() {
    let end = |patience, reports: &[Report]| ends(Terms { patience, ..terms() }, reports).unwrap();
    let crashing = reports("", &[r#"release: {image: "api:2", fault: crash}"#]);
    let stuck = first(State::Stuck, &crashing);
    assert_eq!(end(Some(DEFAULT_PATIENCE), &crashing), (stuck + 30, Exit::Trouble));
    let (second, exit) = end(None, &crashing);
    assert!(second > stuck + 30 && exit == Exit::Trouble, "stuck at {stuck}, ended at {second}");
    let bad = reports("", &[BAD]);
    assert_eq!(end(None, &bad), end(Some(DEFAULT_PATIENCE), &bad));
}
