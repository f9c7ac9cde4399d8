//! The simulated cluster as the dashboard meets it. The scenarios' stories are checked through the binary.

use proptest::prelude::*;
use tokio::sync::{mpsc, oneshot};

use super::*;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::change::Feed;
use crate::rollout::revisions::finding::FindingCode;
use crate::rollout::revisions::undo::Write;
use crate::source::{Command, LogRequest, ObjectRef};
use crate::watch::Driver;

fn undo(report: &Report) -> Write {
    let rollout = report.sure().unwrap();
    Write::Undo(Box::new(rollout.plan_undo(&rollout.last_good().unwrap().uid, true).unwrap()))
}

fn play(text: &str) -> anyhow::Result<Stepper> {
    Ok(Stepper::new(Simulation::new(Scenario::parse(text, "f")?, Audience::Nobody)?))
}

fn last_caption(stepper: &mut Stepper) -> String {
    stepper.report();
    stepper.trackers[0].caption.clone()
}

fn failing(fault: &str, before: &str) -> Scenario {
    let text = format!("version: 1\ntitle: t\npod: {{image: a, fault: {fault}}}\nstory: []\nbefore: [{before}]");
    Scenario::parse(&text, "f").unwrap()
}

#[test]
fn skipping_repeated_failures_changes_nothing() {
    for (fault, event) in [("crash", "Back-off"), ("out-of-memory", "Back-off"), ("never-ready", "probe failed")] {
        let listed = |skips: bool| {
            let mut cluster = cluster::Cluster::new(&failing(fault, ""), simulation::START);
            cluster.settle();
            let end = simulation::START + chrono::TimeDelta::hours(5);
            while let Some(next) = cluster.wakes().filter(|next| *next <= end) {
                cluster.api.now = next;
                cluster.settle();
                if skips {
                    cluster.skip_repeats(end);
                }
            }
            for feed in [Feed::Pods, Feed::Events, Feed::EventBacklog] {
                cluster.api.open(&feed);
            }
            format!("{:#?}", cluster.api.take_deliveries())
        };
        assert!(listed(true).contains(event));
        assert_eq!(listed(true), listed(false));
    }
}

#[test]
fn only_restarts_that_are_played_count_against_their_limit() {
    assert!(simulation::past(&failing("crash", &"wait: 300d,".repeat(100)), true, 200).is_ok());
    let releases: String = (0..50).map(|n| format!("release: {{image: b{n}, fault: crash}}, wait: 300d,")).collect();
    let error = simulation::past(&failing("crash", &releases), true, 200).err().unwrap();
    assert!(error.to_string().contains("200 container restarts"), "{error}");
}

#[test]
fn the_tour_fills_every_pane_and_waits_for_the_viewer() {
    let mut stepper = Stepper::watched("tour", Audience::Viewer, 12);
    let rollout = stepper.report().sure().unwrap().clone();
    assert!(!rollout.pending.is_empty() && !rollout.terminating.is_empty());
    assert_eq!((rollout.state, rollout.history.revisions().count()), (State::Stuck, 4));
    assert!(last_caption(&mut stepper).contains("Press u"));
    assert_eq!(stepper.step_to(300, |_| ()).state(), State::Stuck);
}

#[test]
fn an_invitation_can_be_taken_up_early() {
    let mut stepper = Stepper::watched("tour", Audience::Viewer, 2);
    let write = undo(&stepper.report());
    stepper.simulation.write(&write).unwrap();
    assert!(last_caption(&mut stepper).contains("grows again"));
    assert!(stepper.simulation.write(&write).unwrap_err().contains("The template has changed"));
    let report = stepper.step_to(120, |_| ());
    assert_eq!((report.state(), report.sure().unwrap().revision()), (State::Complete, Some(5)));
    assert_eq!(stepper.simulation.place(), None);
}

#[test]
fn a_pause_holds_the_rollout_and_the_story() {
    let mut stepper = Stepper::watched("rounding", Audience::Viewer, 6);
    let deployment = stepper.report().sure().unwrap().workload.clone();
    stepper.simulation.write(&Write::Pause(deployment)).unwrap();
    let paused = stepper.step_to(1000, |_| ()).sure().unwrap().clone();
    assert_eq!((paused.state, paused.current().unwrap().size), (State::Paused, 1));
    assert!(last_caption(&mut stepper).starts_with("Paused"));
    stepper.simulation.write(&Write::Resume(paused.workload.clone())).unwrap();
    assert_eq!(stepper.step_to(1001, |_| ()).state(), State::Progressing);
    assert_eq!(stepper.step_to(1100, |_| ()).state(), State::Complete);
}

#[test]
fn an_uninvited_restart_makes_a_revision_and_ends_the_story() {
    let mut stepper = Stepper::watched("crash", Audience::Viewer, 1);
    let report = stepper.report();
    stepper.simulation.write(&Write::Restart(report.sure().unwrap().workload.clone(), report.now)).unwrap();
    assert!(last_caption(&mut stepper).contains("taken over"));
    let report = stepper.step_to(100, |_| ());
    assert_eq!((report.state(), report.sure().unwrap().revision()), (State::Complete, Some(3)));
}

#[test]
fn self_heal_blocks_an_undo() {
    let mut stepper = Stepper::watched("self-heal", Audience::Viewer, 14);
    let write = undo(&stepper.report());
    let codes: Vec<_> =
        stepper.simulation.clusters[0].check(&write).findings.iter().map(|finding| finding.code).collect();
    assert_eq!(codes, [FindingCode::GitopsWillRevert]);
}

#[test]
fn old_revisions_are_pruned() {
    let before = "- restart\n- wait: 1h\n".repeat(15);
    let mut stepper = play(&format!("version: 1\ntitle: t\npod: {{image: a}}\nstory: []\nbefore:\n{before}")).unwrap();
    let numbers: Vec<_> = stepper.report().sure().unwrap().history.revisions().map(|r| r.number).collect();
    assert_eq!(numbers, Vec::from_iter((6..=16).rev()));
}

#[tokio::test]
async fn the_source_obeys_commands() {
    let simulation = Simulation::built_in("crash", Audience::Viewer);
    let target = simulation.targets().remove(0);
    let mut driver = Driver::new(target, live::start(simulation, 100.0).remove(0));
    while !driver.tracker().caption.contains("Press u") {
        driver.advance().await;
    }
    let report = driver.settled().await;
    let pod = report.sure().unwrap().pending[0].pods[0].name.clone();

    let (sender, mut lines) = mpsc::channel(1);
    driver.send(Command::Logs(LogRequest { pod: pod.clone(), container: "api".into(), previous: true }, sender));
    assert!(lines.recv().await.unwrap().text.starts_with("starting"));
    assert_eq!(lines.recv().await.unwrap().text, "fatal: DATABASE_URL is not set");
    assert!(lines.recv().await.is_none());

    let (reply, manifest) = oneshot::channel();
    driver.send(Command::Manifest(ObjectRef::Pod(pod.clone()), reply));
    assert_eq!(manifest.await.unwrap().unwrap()["metadata"]["name"], pod.as_str());

    let (reply, written) = oneshot::channel();
    driver.send(Command::Write(undo(&report), reply));
    written.await.unwrap().unwrap();
    while driver.report().state() != State::Complete {
        driver.advance().await;
    }
    assert_eq!(driver.report().sure().unwrap().revision(), Some(4));
}

fn step() -> impl Strategy<Value = String> {
    let fault = "(, fault: (crash|bad-image|never-ready|out-of-memory))?";
    let steps = format!("undo|restart|pause|resume|scale: [0-9]|wait: [0-9]s|release: \\{{image: [ab]{fault}\\}}");
    proptest::string::string_regex(&steps).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::testing::seeded() })]
    #[test]
    fn a_good_release_ends_any_story_complete(
        strategy in "strategy: Recreate|maxSurge: [0-2], maxUnavailable: 1|maxSurge: 30%, maxUnavailable: 0",
        steps in prop::collection::vec(step(), 0..10),
    ) {
        let story = format!("[restart, {} resume, release: {{image: good}}]", steps.iter().map(|s| format!("{s},")).collect::<String>());
        let text = format!("version: 1\ntitle: t\npod: {{image: a}}\ndeployment: {{{strategy}}}\nstory: {story}");
        let report = play(&text).unwrap().step_to(500, |_| ());
        let budget = report.sure().unwrap().budget;
        prop_assert_eq!((report.state(), budget.footprint), (State::Complete, budget.limits.replicas), "{}", text);
    }
}

#[test]
fn a_stateful_set_is_freed_only_by_an_undo_that_also_deletes_its_pod() {
    let mut stepper = Stepper::watched("stateful-set", Audience::Viewer, 25);
    let rollout = stepper.report().rollout.unwrap();
    let mut plan = rollout.plan_undo(&rollout.last_good().unwrap().uid, false).unwrap();
    assert_eq!(std::mem::take(&mut plan.outdated).iter().map(|pod| pod.name.as_str()).collect::<Vec<_>>(), ["db-2"]);
    stepper.simulation.write(&Write::Undo(plan.into())).unwrap();
    let rollout = stepper.step_to(90, |_| ()).rollout.unwrap();
    assert_eq!((rollout.state, rollout.causes[0].code.to_string().as_str()), (State::Stuck, "outdated-pod"));
    stepper.simulation.write(&rollout.plan_deletion().unwrap()).unwrap();
    assert_eq!(stepper.step_to(120, |_| ()).state(), State::Complete);
}

#[test]
fn a_daemon_set_names_the_nodes_that_its_pending_pods_are_meant_for() {
    let rollout = Stepper::watched("daemon-set", Audience::Viewer, 50).report().rollout.unwrap();
    let places: Vec<_> =
        rollout.places.iter().map(|group| format!("{} {}", group.names, group.state.describe())).collect();
    assert_eq!(places, ["10 nodes updated", "node-1, node-2 new, unavailable"]);
    assert_eq!((rollout.state, rollout.budget.limits.max_unavailable), (State::Stuck, 2));
}

#[test]
fn a_story_can_change_the_strategy() {
    let story = "version: 1\ntitle: t\npod: {image: a}\nstory: [strategy: {maxSurge: 0, maxUnavailable: 3}]";
    let limits = play(story).unwrap().step_to(1, |_| ()).rollout.unwrap().budget.limits;
    assert_eq!((limits.max_surge, limits.max_unavailable), (0, 3));
}
