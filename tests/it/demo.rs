//! `rolltop demo`: that each scenario tells the story that its captions do.

use serde_json::{Value, json};

use crate::support::{Output, codes, key, rolltop};

const VERSION_1: &str = include_str!("../scenarios/version-1.yaml");

fn run(scenario: &str, stdin: &str) -> Output {
    rolltop(["demo", scenario, "--speed", "1000", "-o", "json"]).stdin(stdin).run()
}

struct Story(Vec<Value>);

impl Story {
    fn of(scenario: &str) -> Self {
        Self(run(scenario, "").exits(0).complains("Simulated").json_lines())
    }

    fn states(&self) -> Vec<&str> {
        let mut states: Vec<_> = self.0.iter().map(|line| line["state"].as_str().unwrap()).collect();
        states.dedup();
        states
    }

    fn budget(&self, field: &str) -> (i64, i64) {
        let values = || self.0.iter().map(|line| line["budget"][field].as_i64().unwrap());
        (values().min().unwrap(), values().max().unwrap())
    }

    #[track_caller]
    fn first(&self, list: &str, code: &str) -> &Value {
        let found = self.0.iter().find(|line| codes(&line[list]).contains(&code));
        found.unwrap_or_else(|| panic!("no {code} among the {list}: {:#}", json!(self.0)))
    }

    fn has_causes(&self) -> bool {
        self.0.iter().any(|line| !codes(&line["causes"]).is_empty())
    }

    /// Each revision at the end, newest first, with its former numbers.
    fn revisions(&self) -> Value {
        let revisions = self.0.last().unwrap()["revisions"].as_array().unwrap();
        revisions.iter().map(|revision| json!([revision["revision"], revision["formerly"]])).collect()
    }
}

#[test]
fn the_default_is_stuck_within_seconds_and_recovers() {
    let story = Story(rolltop(["demo", "--speed", "1000", "-o", "json"]).run().exits(0).json_lines());
    assert_eq!(story.states(), ["complete", "progressing", "stuck", "progressing", "draining", "complete"]);
    let stuck = story.first("causes", "insufficient-resources");
    assert!(stuck["time"].as_str() <= Some("2026-03-02T14:00:05Z") && stuck["terminating"] != json!([]), "{stuck}");
    assert_eq!((&stuck["lastGood"], story.budget("available").0), (&json!(3), 5));
}

#[test]
fn a_healthy_release_has_no_cause() {
    let story = Story::of("healthy");
    assert_eq!(story.states(), ["complete", "progressing", "draining", "complete"]);
    assert_eq!((story.budget("available"), story.budget("surgeUsed"), story.has_causes()), ((6, 8), (0, 2), false));
}

#[test]
fn without_room_for_the_surge_nothing_moves() {
    let story = Story::of("no-room");
    assert_eq!((story.states(), story.budget("available")), (vec!["complete", "stuck", "complete"], (4, 4)));
    story.first("causes", "insufficient-resources");
    story.first("notes", "self-deadlock");
}

#[test]
fn a_quarter_of_three_goes_one_by_one() {
    let story = Story::of("rounding");
    assert_eq!(["maxSurge", "maxUnavailable", "available"].map(|field| story.budget(field)), [(1, 1), (0, 0), (3, 3)]);
}

#[test]
fn slow_shutdowns_take_the_footprint_past_the_surge() {
    let story = Story::of("draining");
    assert_eq!((story.budget("surgeUsed"), story.budget("footprint")), ((0, 1), (6, 12)));
    assert_eq!(story.0.iter().find(|line| line["state"] == "draining").unwrap()["budget"]["footprint"], 12);
}

#[test]
fn an_undo_of_a_crash_renumbers() {
    let story = Story::of("crash");
    assert_eq!(story.states(), ["complete", "progressing", "stuck", "progressing", "complete"]);
    assert!(story.0.iter().any(|line| line["causes"][0].to_string().contains("DATABASE_URL is not set")));
    assert_eq!(story.revisions(), json!([[4, [2]], [3, []], [1, []]]));
}

#[test]
fn ready_pods_behind_an_empty_service_earn_no_tick() {
    let story = Story::of("no-traffic");
    assert_eq!(story.states(), ["complete", "stuck", "degraded", "progressing", "draining", "complete"]);
    assert_eq!(story.first("causes", "no-traffic")["services"][0]["endpoints"]["ready"][0]["revision"], 1);
    let empty = story.0.iter().rfind(|line| line["state"] == "degraded").unwrap();
    assert_eq!((&empty["budget"]["available"], &empty["services"][0]["endpoints"]["ready"]), (&json!(4), &json!([])));
}

#[test]
fn a_canary_is_held_until_it_is_promoted() {
    let story = Story::of("canary");
    assert_eq!(story.states(), ["complete", "progressing", "held", "progressing", "draining", "complete"]);
    let held = story.0.iter().find(|line| line["state"] == "held").unwrap();
    assert_eq!((&held["steps"]["step"], &held["steps"]["revisions"][0]["traffic"]), (&json!(4), &json!("25%")));
    assert!(!story.has_causes());
}

#[test]
fn an_analysis_aborts_a_canary_until_it_is_undone() {
    let story = Story::of("canary-aborted");
    assert_eq!(story.states(), ["complete", "progressing", "failed", "complete"]);
    assert!(story.0.iter().any(|line| line["steps"]["metrics"][0]["failuresToAbort"] == 1));
    assert!(story.first("causes", "analysis-failed")["summary"].to_string().contains("error-rate was 0.08"));
    assert_eq!((story.revisions(), story.budget("available").0), (json!([[3, [1]], [2, []]]), 8));
}

#[test]
fn a_passed_deadline_rolls_nothing_back() {
    let story = Story::of("deadline");
    assert_eq!(story.states(), ["complete", "progressing", "stuck", "failed", "progressing", "complete"]);
    let failed = story.0.iter().find(|line| line["state"] == "failed").unwrap();
    assert_eq!((&failed["time"], codes(&failed["causes"])), (&json!("2026-03-02T14:00:24Z"), vec!["image-pull"]));
}

#[test]
fn recreate_is_down_for_fifteen_seconds() {
    let story = Story::of("recreate");
    assert_eq!(story.first("notes", "outage")["time"], "2026-03-02T14:00:04Z");
    let back = story.0.iter().find(|line| line["budget"]["available"] == 1).unwrap();
    assert_eq!((&back["time"], story.budget("footprint").1), (&json!("2026-03-02T14:00:19Z"), 3));
}

#[test]
fn a_config_edit_makes_no_revision_until_a_restart() {
    let story = Story::of("config");
    let edited = story.first("notes", "config-newer-than-pods");
    assert_eq!((&edited["state"], &edited["revision"]), (&json!("complete"), &json!(1)));
    assert_eq!(story.revisions(), json!([[2, []], [1, []]]));
    assert!(!codes(&story.0.last().unwrap()["notes"]).contains(&"config-newer-than-pods"));
}

#[test]
fn self_heal_brings_the_bad_release_back() {
    let story = Story::of("self-heal");
    story.first("causes", "oom-killed");
    assert_eq!(story.first("notes", "undo-reverted")["revision"], 4);
    let is_back = |line: &Value| line["revision"] == 5 && line["state"] == "complete";
    assert!(story.0.iter().any(is_back), "the way out does not stay: {:#}", json!(story.0));
    assert_eq!(story.revisions(), json!([[6, []], [5, [1, 3]], [4, [2]]]));
    assert_eq!(story.states().last(), Some(&"complete"));
}

#[test]
fn runs_are_the_same_at_any_speed() {
    let at = |speed| rolltop(["demo", "crash", "--speed", speed]).run().exits(0).prints("shop/api stuck");
    let (slow, fast) = (at("60"), at("1000"));
    assert_eq!((slow.stdout, slow.stderr), (fast.stdout, fast.stderr));
}

#[test]
fn every_listed_scenario_can_be_copied_and_is_documented() {
    let listed = rolltop(["demo", "--list", "-o", "json"]).run().exits(0).json_lines();
    assert_eq!(
        listed.len(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/scenarios")).unwrap().count()
    );
    for name in listed.iter().map(|line| line["name"].as_str().unwrap()) {
        rolltop(["demo", name, "--source"]).run().exits(0).prints("version: 1");
        assert!(include_str!("../../docs/demos.md").contains(&format!("| `{name}` |")), "{name}");
    }
}

#[test]
fn the_example_in_the_docs_runs() {
    let example = include_str!("../../docs/demos.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    Story(run("-", example).exits(0).json_lines()).first("causes", "crash-loop");
}

#[test]
fn version_1_is_still_read() {
    let story = Story(run("-", VERSION_1).exits(0).complains("Hello.").json_lines());
    for cause in ["readiness-probe", "crash-loop", "oom-killed", "image-pull", "paused"] {
        story.first("causes", cause);
    }
    let last = story.0.last().unwrap();
    assert_eq!(json!([last["namespace"], last["name"], last["state"]]), json!(["store", "web", "complete"]));
    assert_eq!(json!([last["revisions"][0]["images"], last["budget"]["available"]]), json!([["web:7"], 3]));
}

#[test]
fn mistakes_are_reported_with_their_line() {
    run("-", &VERSION_1.replace("grace:", "grase:")).exits(1).complains("standard input:25: unknown field `grase`");
    let endless = "version: 1\ntitle: t\nnodes: []\npod: {image: a}\nstory:\n- until: rolled-out";
    run("-", endless).exits(1).complains("standard input:6: this has not come about");
    run("helthy", "").exits(2).complains("did you mean healthy?");
    run("lost.yaml", "").exits(1).complains("cannot open lost.yaml");
}

#[test]
fn a_scenario_cannot_send_escape_sequences() {
    let hostile = "version: 1\ntitle: \"\\e[2J\"\npod: {image: \"\\e[2J\", fault: bad-image}\nstory: [say: \"\\e[2J\"]";
    let output = rolltop(["demo", "-"]).stdin(hostile).run().exits(0).complains("\\x1b[2J");
    assert!(!output.stdout.contains('\x1b') && !output.stderr.contains('\x1b'));
}

#[test]
fn a_recorded_demo_exports_the_lines_that_it_printed() {
    let demo = rolltop(["demo", "tour", "--speed", "1000", "-o", "json", "--record", "tour.jsonl.gz"]);
    let printed = demo.run().exits(0).stdout;
    assert_eq!(
        rolltop(["export", "tour.jsonl.gz", "--format", "json"]).dir(demo.home()).run().exits(0).stdout,
        printed
    );
}

#[test]
fn the_dashboard_waits_for_an_undo_and_carries_it_out() {
    let mut terminal = rolltop(["demo", "--speed", "20"]).terminal(80, 24);
    terminal.wait_for_all(&["simulated", "STUCK", "Press u"]);
    terminal.press("u");
    terminal.wait_for("Enter: undo to rev 3");
    terminal.press(key::ENTER);
    terminal.wait_for_all(&["COMPLETE", "All done"]);
    terminal.press("q");
    terminal.exits(0);
    assert!(terminal.is_restored());
}

#[test]
fn what_if_follows_the_keys() {
    let terminal = rolltop(["demo", "no-room", "--speed", "20"]).terminal(100, 30);
    terminal.wait_for("Press u");
    terminal.press("w");
    terminal.wait_for_all(&["surge[1]", "4 of 4 available", "It would be stuck"]);
    terminal.press("-");
    terminal.wait_for("may not both be 0");
    terminal.press("\t+%");
    terminal.wait_for_all(&["unavailable[25%]*", "3 of 4 available", "new 4, old 0"]);
    terminal.press(key::ESC);
    terminal.wait_for_all(&["Budgets", "STUCK"]);
}
