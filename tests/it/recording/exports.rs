//! What a recording exports to.

use std::collections::BTreeSet;
use std::num::NonZeroU16;

use serde_json::{Value, json};

use super::{SAMPLE, export, text};
use crate::support::{Rolltop, codes, key, rolltop};

/// What `status -o json` printed while the sample was recorded.
const PRINTED: &str = include_str!("../../recordings/v1.status.jsonl");

const WITH_A_JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/releases/missing-member.jsonl.gz");

/// The facts in a line, without the wording, which later versions may improve.
fn facts(line: &Value) -> Value {
    let pick = |object: &Value, fields: &str| Value::from_iter(fields.split(' ').map(|field| object[field].clone()));
    let each =
        |list: &str, fields| Value::from_iter(line[list].as_array().unwrap().iter().map(|item| pick(item, fields)));
    json!([
        pick(line, "freshness namespace name uid state revision lastGood deadline"),
        pick(&line["budget"], "replicas maxSurge maxUnavailable surgeUsed unavailableUsed available footprint"),
        codes(&line["causes"]),
        each("terminating", "pod revision graceSeconds running"),
        each("revisions", "revision formerly replicaSet images changeCause"),
    ])
}

#[test]
fn format_1_replays_to_the_reports_that_were_printed_live() {
    replays_as_printed(SAMPLE, PRINTED, &["crash-loop", "image-pull"]);
}

/// Like the first sample, this one is never recorded again.
#[test]
fn format_2_replays_to_the_reports_that_were_printed_live() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/v2.jsonl.gz");
    let printed = text(sample.replace(".jsonl.gz", ".status.jsonl"));
    replays_as_printed(sample, &printed, &["no-traffic"]);
}

fn replays_as_printed(sample: &str, printed: &str, wanted_causes: &[&str]) {
    let changes = |lines: Vec<Value>| {
        let mut changes: Vec<_> = lines.iter().map(|line| (line["time"].clone(), facts(line))).collect();
        changes.dedup_by_key(|(_, facts)| facts.clone());
        changes
    };
    let live: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let causes: BTreeSet<_> = live.iter().flat_map(|line| codes(&line["causes"])).collect();
    assert!(wanted_causes.iter().all(|cause| causes.contains(cause)));
    let replayed = export(sample, "json").exits(0);
    assert_eq!(replayed.stderr, "");
    assert_eq!(changes(replayed.json_lines()), changes(live));
}

#[test]
fn scaling_down_is_not_the_lowest_availability() {
    let story = "[release: {image: b}, until: drained, scale: 2, wait: 10s]";
    let scenario = format!(
        "{{version: 1, title: t, deployment: {{replicas: 10, maxUnavailable: 5}}, pod: {{image: a}}, story: {story}}}"
    );
    let demo = rolltop(["demo", "-", "--speed", "1000", "--record", "r.jsonl"]).stdin(scenario);
    demo.run().exits(0);
    rolltop(["export", "r.jsonl", "--full"]).dir(demo.home()).run().exits(0).prints("Lowest availability: **5 of 10**");
}

#[test]
fn an_outage_lasts_as_long_as_no_pod_was_available_and_earlier_events_are_left_out() {
    let scenario = "{version: 1, title: t, deployment: {replicas: 2, strategy: Recreate}, pod: {image: a, startup: 2s}, \
        before: [release: {image: b}, wait: 5m], \
        story: [wait: 5s, release: {image: c, fault: crash}, wait: 58s, undo, until: drained, wait: 2m]}";
    let demo = rolltop(["demo", "-", "--speed", "1000", "--record", "r.jsonl"]).stdin(scenario);
    demo.run().exits(0);
    let report = rolltop(["export", "r.jsonl", "--full"]).dir(demo.home()).run().exits(0).stdout;
    assert!(report.contains("no pod was available for **1m02s**, from 14:00:05 to 14:01:07"), "{report}");
    assert!(report.contains("for **2s**, from 14:01:07 to 14:01:09; 1 at worst"), "{report}");
    assert!(report.contains("**What changed:** release b → c (rev 2 → 3) at 14:00:05"), "{report}");
    assert!(report.contains("(rev 3 → 4, back to rev 2) at 14:01:03, by kubectl"), "{report}");
    assert!(report.contains('▼') && !report.split_once("## Events").unwrap().1.contains("| 13:5"), "{report}");
}

#[test]
fn the_incident_report_has_the_figures_the_story_and_the_diffs() {
    let report = rolltop(["export", SAMPLE, "--full"]).run().exits(0).stdout;
    let mut rest = report.as_str();
    for part in [
        "# Rollout of rec-shop/api",
        "## Impact, 1 of 2",
        "**Recovered:** ",
        "**What changed:** ",
        "release app:v1 → v2",
        "**What ended it:** undo app:v2 → v1",
        "**Root cause:** Container app exits with 3",
        "## Impact, 2 of 2",
        "**Not recovered**",
        "(`image-pull`)",
        "**At the end: stuck, app:v1 → ",
        "(rev 3 → 4).**",
        "at most 5 ┤",
        "Lowest availability: **3 of 4**",
        "Peak footprint: **6 pods**",
        "60m cpu, 48Mi memory",
        "## Timeline",
        "ConfigMap settings edited",
        "app:v1 → v2",
        "(rev 1 → 2)",
        "stuck: Container app exits with 3",
        "(rev 2 → 3, back to rev 1)",
        "complete: ",
        "### `crash-loop` in rev 2",
        "### `image-pull` in rev 4",
        "| 3 | start-up (created to Ready) | 1 |",
        "| 1 | shutdown (deleted to stopped) | 1 |",
        "-       value: \"[masked-",
        "+       value: \"[masked-",
        "## Final conditions",
        "| Available | True |",
        "## Events",
        "| Warning | Pod api-",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or out of place in:\n{report}")).1;
    }
}

#[test]
fn the_incident_report_is_one_page_that_begins_with_who_was_hit() {
    let demo = rolltop(["demo", "release", "--speed", "1000", "--record", "r.jsonl"]);
    demo.run().exits(0).prints("deploy/web: ");
    let page = export(demo.home().join("r.jsonl"), "markdown").exits(0).stdout;
    let parts = [
        "**deploy/api:**",
        "**deploy/web:**",
        "**Root cause:**",
        "**What changed:**",
        "**What ended it:** deploy/api: undo",
    ];
    let places = parts.map(|part| page.find(part).unwrap_or_else(|| panic!("no {part} in:\n{page}")));
    assert!(places.is_sorted() && page.contains('┤') && !page.contains("None was seen"), "{page}");
    assert_eq!(page.lines().skip(1).filter(|line| line.contains("sts/db")).count(), 1, "{page}");

    let releases = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/releases")).unwrap();
    for file in releases.map(|entry| entry.unwrap().path()).chain([demo.home().join("r.jsonl"), SAMPLE.into()]) {
        let page = export(&file, "markdown").exits(0).stdout;
        assert!(page.lines().count() <= 80, "{file:?}:\n{page}");
    }
    export(SAMPLE, "markdown").exits(0).prints("**Not recovered**").prints("one of 2 incidents");
}

#[test]
fn a_cast_keeps_the_screens_the_pages_and_the_preview_that_were_opened() {
    let demo = rolltop(["demo", "release", "--speed", "10", "--record", "r.jsonl"]);
    let mut terminal = demo.terminal(80, 24);
    terminal.wait_for_all(&["Members (3)", "STUCK", "Press u"]);
    let story =
        [(key::ENTER, "[1] Budgets"), ("t", "Each pod's life"), (key::ESC, "[1] Budgets"), (key::ESC, "Members (3)")];
    let story = story.into_iter().chain([("u", "Enter: undo deploy/api"), (key::ENTER, "Recovered")]);
    for (keys, shown) in story.clone() {
        terminal.press(keys);
        terminal.wait_for(shown);
    }
    terminal.press("q");
    terminal.exits(0);

    let file = demo.home().join("r.jsonl");
    assert!(!text(&file).contains("db-new"), "a preview holds no value that the recording masks");
    let mut screens = play(&export(&file, "cast").exits(0).json_lines()).0.into_iter();
    for (_, shown) in story {
        assert!(screens.any(|screen| screen.contains(shown)), "the cast lacks {shown:?}, or has it out of order");
    }
}

#[test]
fn the_incident_report_fits_each_kind() {
    for scenario in ["stateful-set", "daemon-set"] {
        let demo = rolltop(["demo", scenario, "--speed", "1000", "--record", "r.jsonl"]);
        demo.run().exits(0);
        let report = rolltop(["export", "r.jsonl", "--full"]).dir(demo.home()).run().exits(0);
        let report = report.prints("Peak footprint: **").prints("| start-up (created to Ready) |").stdout;
        assert!(!report.contains("more nodes"), "{report}");
    }
    let report = rolltop(["export", WITH_A_JOB, "job/migrate"]).run().exits(0).prints("At the end: complete").stdout;
    assert!(report.contains("None was seen") && !report.contains("never became Ready"), "{report}");
}

/// The screens of a cast, and the seconds between them.
fn play(cast: &[Value]) -> (Vec<String>, Vec<f64>) {
    let size = |field: &str| NonZeroU16::new(cast[0][field].as_u64().unwrap() as u16).unwrap();
    let mut parser = vt100::Parser::new(size("height"), size("width"), 0);
    let screen = |event: &Value| {
        assert_eq!(event[1], "o");
        parser.process(event[2].as_str().unwrap().as_bytes());
        parser.screen().contents()
    };
    let gaps = cast[1..].windows(2).map(|pair| pair[1][0].as_f64().unwrap() - pair[0][0].as_f64().unwrap());
    (cast[1..].iter().map(screen).collect(), gaps.collect())
}

#[test]
fn a_cast_shows_the_dashboard_and_shortens_idle_stretches() {
    let demo = rolltop(["demo", "deadline", "--speed", "1000", "--record", "run.jsonl"]);
    demo.run().exits(0);
    let cast = export(demo.home().join("run.jsonl"), "cast").exits(0).json_lines();
    assert_eq!((&cast[0]["version"], &cast[0]["width"]), (&json!(2), &json!(80)));
    let (screens, gaps) = play(&cast);
    assert!(screens.iter().any(|screen| screen.contains("FAILED") && screen.contains("[4] Revisions")));
    assert!(screens.iter().skip(1).all(|screen| screen.contains("(simulated)")));
    assert!(gaps.iter().all(|gap| (0.0..=3.001).contains(gap)), "{gaps:?}");

    let lines = export(demo.home().join("run.jsonl"), "json").json_lines();
    let time = |line: &Value| chrono::DateTime::parse_from_rfc3339(line["time"].as_str().unwrap()).unwrap();
    let recorded = (time(lines.last().unwrap()) - time(&lines[0])).as_seconds_f64();
    assert!(gaps.iter().sum::<f64>() < recorded, "{gaps:?} against {recorded}");
}

#[test]
#[ignore = "needs the tools that tests/run installs"]
fn asciinema_plays_the_cast() {
    let asciinema = Rolltop::program("asciinema").args(["play", "--speed", "100", "run.cast"]);
    std::fs::write(asciinema.home().join("run.cast"), export(SAMPLE, "cast").exits(0).stdout).unwrap();
    let mut terminal = asciinema.terminal(80, 24);
    terminal.wait_for_all(&["STUCK", "app:v1 → v9", "the end"]);
    terminal.exits(0);
}

#[test]
fn hostile_text_stays_text_in_every_export() {
    let hostile = r"\u001b]0;owned\u0007\u009b2J\u202e<script>![x](http://evil.example)\n# forged | cell ```";
    let mut recording = text(SAMPLE).replace("\"context\":\"", &format!("\"context\":\"{hostile}"));
    for field in ["\"message\":\"", "\"image\":\"", "change-cause\":\""] {
        recording = recording.replace(field, &format!("{field}{hostile}"));
    }
    let run = |format| rolltop(["export", "-", "--full", "--format", format]).stdin(recording.clone()).run().exits(0);
    for output in ["json", "markdown", "cast"].map(run) {
        assert!(output.stdout.contains("owned"));
        assert!(!output.stdout.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'));
    }
    let drawn: String = run("cast").json_lines()[1..].iter().map(|event| event[2].as_str().unwrap()).collect();
    assert!(!drawn.contains("\x1b]") && !drawn.contains(['\x07', '\u{9b}', '\u{202e}']));

    let (report, mut fence) = (run("markdown").stdout, None);
    for line in report.lines() {
        match fence {
            Some(open) if line == open => fence = None,
            Some(_) => {}
            None if line.starts_with("```") => fence = Some(line.trim_end_matches(char::is_alphabetic)),
            None => assert!(
                !["<script>", "![x]", "http://", " # forged", "d | cell"].iter().any(|raw| line.contains(raw)),
                "{line}"
            ),
        }
    }
    assert_eq!(fence, None);
}

#[test]
fn a_demo_keeps_its_captions_and_a_change_of_strategy() {
    let story = "[say: First, wait: 2s, strategy: {type: Recreate}, say: Second, release: {image: b}, until: drained]";
    let scenario = format!("{{version: 1, title: t, pod: {{image: a}}, story: {story}}}");
    let demo = rolltop(["demo", "-", "--speed", "1000", "--record", "r.jsonl"]).stdin(scenario);
    demo.run().exits(0);
    let file = demo.home().join("r.jsonl");
    let (screens, _) = play(&export(&file, "cast").exits(0).json_lines());
    let shown = |caption| screens.iter().position(|screen| screen.contains(caption)).unwrap();
    assert!(shown("┃ First") < shown("┃ Second"));
    export(&file, "markdown").exits(0).prints("strategy set to Recreate").prints("no pod was available");
}

/// In this recording of `slow-oom`, the kubelet's status after the restart has no `lastState`.
#[test]
fn an_oom_kill_stays_a_note_though_the_kubelet_has_lost_it() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/lost-last-state.jsonl.gz");
    let reports = rolltop(["export", "--format", "json", file]).run().exits(0).json_lines();
    let notes = &reports.last().unwrap()["notes"];
    assert!(notes.to_string().contains("killed at its 32Mi memory limit"), "{notes}");
}
