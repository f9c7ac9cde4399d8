use std::io::{Cursor, Write};

use chrono::TimeDelta;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::buffer::{Buffer, ChunkWriter};
use super::format::{Entry, Header};
use super::player::{Control, Player};
use super::recorder::save_in;
use super::summary::Summary;
use super::timeline::Timeline;
use super::{Origin, Recording, compaction};
use crate::demo::{Audience, START, Simulation, Stepper};
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::{Report, Target, Time, Tracker, seconds};

type Lines = Vec<(Time, Vec<u8>)>;

/// A scenario's entries, and the state that they lead to.
fn played(scenario: &str, until: i64) -> (Lines, Tracker) {
    let mut stepper = Stepper::new(Simulation::built_in(scenario, Audience::Nobody));
    stepper.simulation.want(&[Feed::Events].into());
    let mut entries = vec![Entry::follow(START, 0, &stepper.trackers[0].target)];
    for second in 0..=until {
        stepper.step_to(second, |delivery| {
            if !matches!(delivery.change, Change::Feed(Feed::Log(_), Update::Put(_))) {
                entries.push(Entry::of(0, delivery.clone()));
            }
        });
    }
    (entries.iter().map(|entry| (entry.at.0, serde_json::to_vec(entry).unwrap())).collect(), stepper.trackers.remove(0))
}

fn header() -> Header {
    Header::new(Origin::default(), false)
}

fn file<'a>(lines: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(&header()).unwrap();
    lines.into_iter().for_each(|line| bytes.extend([b"\n", line].concat()));
    bytes
}

fn read(bytes: &[u8]) -> anyhow::Result<Recording> {
    Recording::read(Cursor::new(bytes))
}

fn timeline(lines: &[(Time, Vec<u8>)]) -> Timeline {
    let mut recording = read(&file(lines.iter().map(|(_, line)| &line[..]))).unwrap();
    assert_eq!(recording.cut.as_deref(), Some("it was cut short"));
    recording.timelines.remove(0)
}

fn last_state(timeline: &Timeline) -> Tracker {
    let mut tracker = Tracker::new(timeline.target.clone());
    timeline.steps.iter().for_each(|step| step.apply(&mut tracker));
    tracker
}

/// What does not depend on having seen the past.
fn present(tracker: &Tracker, now: Time) -> String {
    let report = Report::new(tracker, now);
    let pods: Vec<_> = tracker.pods.values().map(|pod| (&pod.name, pod.ready, pod.status())).collect();
    let rollout = report.rollout.as_ref().map(|rollout| (rollout.revision(), rollout.budget, &rollout.waiting_for));
    format!("{:?} {:?} {rollout:?} {pods:?} {}", report.doubt, report.state(), tracker.events.iter().count())
}

fn entries(values: impl IntoIterator<Item = Value>) -> Lines {
    let follow = json!({"op": "follow", "namespace": "shop", "name": "api"});
    let line = |mut value: Value| {
        let at = START + TimeDelta::seconds(value["at"].as_i64().unwrap_or(0));
        value["at"] = json!(at);
        (at, value.to_string().into_bytes())
    };
    [follow].into_iter().chain(values).map(line).collect()
}

/// With everything before `cut` folded.
fn folded(lines: &[(Time, Vec<u8>)], cut: usize) -> Lines {
    let mut chunk_writer = ChunkWriter::new();
    lines[..cut].iter().for_each(|(_, line)| chunk_writer.push(line).unwrap());
    let chunk = chunk_writer.seal(START).unwrap();
    let mut out = Vec::new();
    let base = compaction::compact(&[chunk], &mut chunk_writer).unwrap();
    base.each_line(|line| {
        out.push((START, line.to_vec()));
        Ok(())
    })
    .unwrap();
    out.extend_from_slice(&lines[cut..]);
    out
}

#[test]
fn a_full_buffer_drops_its_start_and_still_opens_to_the_right_state() {
    let (lines, live) = played("draining", 40);
    let mut buffer = Buffer::new(12 << 10);
    lines.iter().for_each(|(at, line)| buffer.push(line, *at).unwrap());
    let (folder, end) = (tempfile::tempdir().unwrap(), START + seconds(40));
    let contents = buffer.contents().unwrap();
    let saved = save_in(folder.path(), "a", &header(), &contents, end).unwrap();
    let since = saved.since.unwrap();

    let recording = Recording::open(&saved.path).unwrap();
    assert!(recording.caveats()[0].contains("start of the recording was dropped"));
    assert!(since > START && recording.timelines[0].start == since);
    assert_eq!(present(&last_state(&recording.timelines[0]), end), present(&live, end));
    let again = save_in(folder.path(), "a", &header(), &contents, end).unwrap();
    assert!(again.path.ends_with("a-2.jsonl.gz"));
}

#[test]
fn the_buffer_stays_flat_over_a_hundred_rollouts() {
    let (lines, _) = played("healthy", 20);
    let (capacity, mut sizes) = (64 << 10, Vec::new());
    let mut buffer = Buffer::new(capacity);
    for _ in 0..100 {
        lines.iter().for_each(|(at, line)| buffer.push(line, *at).unwrap());
        sizes.push(buffer.contents().unwrap().size());
    }
    assert!(buffer.contents().unwrap().base.is_some());
    assert!(sizes.iter().all(|size| *size <= capacity), "{sizes:?}");
}

#[test]
fn seeking_gives_the_state_that_playing_would() {
    let (mut lines, _) = played("crash", 90);
    // Enough steps for several checkpoints.
    let times = 1500_usize.div_ceil(lines.len());
    lines = lines.into_iter().flat_map(|line| std::iter::repeat_n(line, times)).collect();
    let mut tracker = Tracker::new(Target::deployment(String::new(), String::new()));
    let whole = timeline(&lines);
    assert!(whole.steps.len() > 1000);
    tracker.target = whole.target.clone();
    let mut player = Player::new(whole, &mut tracker);
    for second in [80, 3, 41, 42, 40, 0, 66, 12] {
        player.control(Control::Seek(START + seconds(second)), &mut tracker);
        let now = player.playback().position;
        let played = last_state(&timeline(&lines[..lines.partition_point(|(at, _)| *at <= now)]));
        assert_eq!(present(&tracker, now), present(&played, now), "at {second}");
        assert_eq!(tracker.pod_history.samples, played.pod_history.samples);
    }
}

#[test]
fn a_recording_cut_at_any_byte_opens_or_is_refused_clearly() {
    let pod = |uid| json!({"at": 1, "op": "put", "feed": "pods", "object": {"metadata": {"uid": uid, "name": "é"}}});
    let lines = entries([pod("a"), pod("b"), json!({"at": 2, "op": "end"})]);
    let plain = file(lines.iter().map(|(_, line)| &line[..]));
    for cut in 0..plain.len() {
        let whole = lines.iter().filter(|(_, line)| plain[..cut].windows(line.len()).any(|part| part == line)).count();
        match read(&plain[..cut]) {
            Ok(recording) => {
                assert_eq!(recording.cut.as_deref(), Some("it was cut short"), "at {cut}");
                assert_eq!(recording.timelines[0].steps.len(), whole);
            }
            Err(error) => assert!(whole == 0 && error.to_string().contains("cut short"), "at {cut}: {error}"),
        }
    }
    assert_eq!(read(&plain).unwrap().cut, None);

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    plain.split_inclusive(|byte| *byte == b'\n').for_each(|line| gzip.write_all(line).and(gzip.flush()).unwrap());
    let gzip = gzip.finish().unwrap();
    let steps = |cut| read(&gzip[..cut]).map(|recording| recording.timelines[0].steps.len());
    let counts: Vec<_> = (2..=gzip.len()).map(steps).collect();
    assert!(
        counts.iter().all(|count| count.as_ref().err().is_none_or(|error| error.to_string().contains("cut short")))
    );
    let mut counts: Vec<_> = counts.into_iter().map(|count| count.unwrap_or(0)).collect();
    counts.dedup();
    assert_eq!(counts, [0, 1, 2, 3]);
}

#[test]
fn what_a_later_rolltop_may_add_is_skipped() {
    let timeline = timeline(&entries([
        json!({"op": "bookmark", "text": "hello"}),
        json!({"op": "put", "feed": "budgets", "object": [1]}),
        json!({"op": "put", "feed": "pods", "more": 1, "object": {"metadata": {"uid": "a"}, "future": {}}}),
    ]));
    assert_eq!((timeline.steps.len(), last_state(&timeline).pods.len()), (2, 1));
}

#[test]
fn commas_inside_a_string_are_not_values() {
    let message = format!("\\\"{}", "0,1,".repeat(5000));
    assert_eq!(timeline(&entries([json!({"op": "warning", "message": message})])).steps.len(), 2);
}

#[test]
fn a_clock_that_is_set_back_moves_what_came_before() {
    let listed = |at| json!({"at": at, "op": "listed", "feed": "pods"});
    let timeline = timeline(&entries([listed(2), listed(-3600), listed(-3590), listed(-3591), listed(-3580)]));
    let dues: Vec<_> = timeline.steps.iter().map(|step| (step.due - timeline.start).num_seconds()).collect();
    assert_eq!((dues, timeline.end - timeline.start), (vec![0, 2, 2, 11, 11, 22], TimeDelta::seconds(22)));
}

#[test]
fn a_deployment_that_was_left_is_stale_until_it_is_opened_again() {
    let again = json!({"at": 60, "track": 1, "op": "follow", "namespace": "shop", "name": "api"});
    let listed = |at, track| json!({"at": at, "track": track, "op": "listed", "feed": "deployment"});
    let lines = entries([listed(0, 0), json!({"at": 10, "op": "leave"}), again, listed(60, 1)]);
    let moments = Summary::of(&timeline(&lines)).0.moments;
    let told: Vec<_> =
        moments.list.iter().map(|moment| ((moment.at - START).num_seconds(), &moment.text[..15])).collect();
    assert_eq!(told, [(0, "There is no Dep"), (10, "No current data"), (60, "There is no Dep")]);
}

fn any_entry() -> impl Strategy<Value = Value> {
    let ops = ["listing", "listed", "put", "put", "put", "gone", "unreadable", "denied", "broken", "closed"];
    let contact = ["contact-lost", "contact-back"];
    let op = prop::sample::select([&ops[..], &contact].concat());
    (op, prop::sample::select(vec!["pods", "nodes"]), "[a-c]", "[a-z]").prop_map(|(op, feed, uid, name)| {
        let object = (op == "put").then(|| json!({"metadata": {"uid": uid, "name": name}}));
        json!({"op": op, "feed": feed, "uid": uid, "name": name, "message": name, "object": object})
    })
}

/// Every leaf of a JSON value.
fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn folding_keeps_the_state_wherever_it_cuts(changes in prop::collection::vec(any_entry(), 0..30), cut in 1..31_usize) {
        let lines = entries(changes);
        let state = |lines: &Lines| {
            let tracker = last_state(&timeline(lines));
            let feeds = [Feed::Pods, Feed::Nodes].map(|feed| (tracker.feeds.loaded(&feed), tracker.feeds.health(&feed)));
            let unreadable: Vec<_> = tracker.feeds.unreadable_objects().collect();
            format!("{:?}", (&tracker.pods, &tracker.nodes, feeds, unreadable, &tracker.feeds.contact))
        };
        prop_assert_eq!(state(&folded(&lines, cut.min(lines.len()))), state(&lines));
    }

    #[test]
    fn any_bytes_are_refused_or_opened_as_cut(start in prop::sample::select(vec![&b""[..], b"\x1f\x8b\x08", b"\xff\xfe"]), bytes: Vec<u8>) {
        prop_assert!(read(&[start, &bytes].concat()).is_err());
        let lines = entries([]);
        prop_assert!(read(&file([&lines[0].1[..], &bytes])).unwrap().cut.is_some());
    }
}

#[test]
fn absurd_times_and_numbers_never_panic() {
    let (lines, _) = played("tour", 25);
    let values: Vec<Value> = lines.iter().map(|(_, line)| serde_json::from_slice(line).unwrap()).collect();
    let (mut random, mut opened) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20 {
        let mut values = values.clone();
        for leaf in values.iter_mut().flat_map(|entry| entry.get_mut("object")).flat_map(leaves) {
            match &*leaf {
                _ if random.u8(..12) > 0 => {}
                Value::Number(_) => *leaf = json!([i32::MIN, -1, 0, i32::MAX][random.usize(..4)]),
                Value::String(text) if text.parse::<Time>().is_ok() => {
                    *leaf = json!(["0000-01-01T00:00:00Z", "9999-12-31T23:59:60Z"][random.usize(..2)]);
                }
                _ => {}
            }
        }
        let lines: Vec<_> = values.iter().map(|value| (START, value.to_string().into_bytes())).collect();
        opened += usize::from(Summary::of(&timeline(&lines)).0.last.is_some());
    }
    assert_eq!(opened, 20);
}
