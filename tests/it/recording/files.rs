//! Writing recordings safely, and reading ones that are cut, huge or hostile.

use std::io::Write;
use std::path::Path;

use flate2::{Compression, write::GzEncoder};
use serde_json::Value;

use super::{SAMPLE, export, text};
use crate::support::{Output, Rolltop, codes, rolltop, until};

const HEADER: &str = "{\"format\":\"rolltop-recording\",\"version\":1}\n";
const FOLLOW: &str = "{\"at\":\"2026-01-01T00:00:00Z\",\"op\":\"follow\",\"namespace\":\"shop\",\"name\":\"api\"}\n";

fn demo(scenario: &str, file: &str) -> Rolltop {
    rolltop(["demo", scenario, "-o", "json", "--record", file])
}

fn read(contents: impl Into<Vec<u8>>) -> Output {
    rolltop(["export", "-", "--format", "json"]).stdin(contents).run()
}

#[test]
fn a_demo_exports_the_lines_that_it_printed_less_its_logs() {
    let logs = regex::Regex::new(r#","log: [^"]*""#).unwrap();
    for scenario in ["healthy", "no-room", "draining", "recreate", "config", "self-heal"] {
        let program = demo(scenario, "run.jsonl.gz").args(["--speed", "1000"]);
        let live = program.run().exits(0).complains("rolltop replay run.jsonl.gz");
        let replayed = export(program.home().join("run.jsonl.gz"), "json").exits(0);
        assert_eq!((&*replayed.stdout, &*replayed.stderr), (&*logs.replace_all(&live.stdout, ""), ""), "{scenario}");
    }
}

/// A release that crashes, with more in its log than a diagnosis quotes.
const TALKATIVE_CRASH: &str = r#"
version: 1
title: A crash with a long log
deployment: {replicas: 1}
pod: {image: "api:1", env: {DB_LOGIN: swordfish}}
story:
  - release:
      image: "api:2"
      fault: crash
      log: ["customer 4711 signed in", step 1, step 2, 'sent {"password":"marlin77"}', "using swordfish", "fatal: no table"]
  - wait: 30s
"#;

#[test]
fn log_lines_are_kept_only_when_asked_and_only_as_quoted_and_masked() {
    let record = |flags: &[&str]| {
        let program = demo("crash.yaml", "run.jsonl").args(["--speed", "1000"]).args(flags);
        std::fs::write(program.home().join("crash.yaml"), TALKATIVE_CRASH).unwrap();
        program.run().prints("fatal: no table").prints("using swordfish");
        let file = program.home().join("run.jsonl");
        (text(&file), export(&file, "json").exits(0))
    };
    let (file, _) = record(&[]);
    assert!(!file.contains("no table"));

    let (file, replayed) = record(&["--record-logs"]);
    replayed.prints(": fatal: no table").prints("log: step 1").prints("log: using [masked-");
    for text in ["swordfish", "marlin77", "customer 4711"] {
        assert!(!file.contains(text), "{text} is in {file}");
    }

    let (file, _) = record(&["--record-logs", "--record-unmasked"]);
    assert!(file.contains("customer 4711") && !file.contains("marlin77"), "{file}");
}

#[test]
fn the_gate_judges_a_recording_on_its_own_clock() {
    let stuck = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/cases/bad-image.from-signal.jsonl.gz");
    let status = |flags: &[&str]| rolltop(["status", "--replay", stuck]).args(flags).run();
    status(&["--patience", "5s"]).exits(3).prints("app:v9").complains("stuck for 5s");
    status(&["--patience", "1h"]).exits(4).complains("the recording ends before there is a verdict");
    assert_eq!(status(&["-o", "json"]).exits(3).json_lines().last().unwrap()["state"], "stuck");
    status(&["deploy/api"]).exits(2).complains("cannot be used with");
}

#[test]
#[cfg(unix)]
fn a_file_is_private_and_is_replaced_only_when_asked() {
    use std::os::unix::fs::PermissionsExt;
    let program = demo("healthy", "run.jsonl").args(["--speed", "1000"]);
    let file = program.home().join("run.jsonl");
    std::fs::write(&file, "precious").unwrap();
    program.run().exits(1).complains("already exists").complains("--record-overwrite");
    assert_eq!(text(&file), "precious");
    program.clone().arg("--record-overwrite").run().exits(0);
    assert!(text(&file).starts_with("{\"format\":\"rolltop-recording\",\"version\":3,"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    rolltop(["--record", "run.jsonl", "demo"]).run().exits(2).complains("after the command");
}

#[test]
fn a_killed_recording_opens_and_says_so_and_a_terminated_one_is_whole() {
    for (signal, cut) in [("KILL", true), ("TERM", false)] {
        let program = demo("deadline", "run.jsonl.gz").args(["--speed", "0.1"]);
        let (mut running, file) = (program.spawn(), program.home().join("run.jsonl.gz"));
        until("something to be on disk", || export(&file, "json"), |output| output.stdout.contains("\"live\""));
        running.signal(signal);
        running.finish();
        let opened = export(&file, "json").exits(0).prints("\"live\"");
        assert_eq!(opened.stderr.contains("ends at its last whole entry: it was cut short"), cut, "{opened}");
    }
}

#[test]
fn a_hang_up_ends_a_recording_cleanly() {
    for (format, shown) in [(&[][..], "[1] Budgets"), (&["-o", "json"], "schema")] {
        let program = rolltop(["demo", "deadline", "--speed", "0.1", "--record", "run.jsonl.gz"]).args(format);
        let mut terminal = program.terminal(200, 50);
        terminal.wait_for(shown);
        terminal.signal("HUP");
        terminal.exits(if format.is_empty() { 0 } else { 129 });
        assert_eq!(export(program.home().join("run.jsonl.gz"), "json").exits(0).stderr, "");
    }
}

/// Runs rolltop with room for 8 KiB in any file.
fn short_of_room(args: &[&str]) -> Rolltop {
    let script = r#"trap '' XFSZ; ulimit -f 16; exec "$0" "$@""#;
    Rolltop::program("sh").args(["-c", script, env!("CARGO_BIN_EXE_rolltop")]).args(args)
}

#[test]
fn a_full_disk_stops_the_recording_and_nothing_else() {
    let program = short_of_room(&["demo", "healthy", "--speed", "1000", "-o", "json", "--record", "run.jsonl"]);
    let live = program.run().exits(0).complains("Recording has stopped").complains("run.jsonl holds what came before");
    assert_eq!(live.json_lines().last().unwrap()["revision"], 2);
    export(program.home().join("run.jsonl"), "json").exits(0).complains("it was cut short");

    let mut dashboard = short_of_room(&["demo", "healthy", "--speed", "20", "--record", "run.jsonl"]).terminal(100, 30);
    dashboard.wait_for_all(&["not recording", "COMPLETE", "rev 2"]);
    dashboard.press("q");
    dashboard.exits(0);
}

#[test]
fn other_files_and_newer_formats_are_refused_by_name() {
    read("").exits(1).complains("it is empty");
    read("apiVersion: apps/v1\n").exits(1).complains("does not begin as a rolltop recording does");
    read(HEADER).exits(1).complains("nothing to show");
    read("{\"format\":\"rolltop-recording\",\"version\":99,\"context\":[]}\nanything")
        .exits(1)
        .complains("version 99")
        .complains("install a newer rolltop");
    export("absent.jsonl", "json").exits(1).complains("cannot open absent.jsonl");
}

#[test]
fn files_past_the_limits_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let huge = folder.path().join("huge.jsonl");
    std::fs::File::create(&huge).unwrap().set_len(513 << 20).unwrap();
    export(&huge, "json").exits(1).complains("limit of 512 MiB");

    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let bomb = [gzip(HEADER), gzip(&(" ".repeat(1 << 20) + "\n")).repeat(40)].concat();
    read(bomb).exits(1).complains("limit of 250 times its size");
    read(HEADER.to_owned() + &"x".repeat(5 << 20)).exits(1).complains("line 2 is over the limit of 4 MiB");
    read(HEADER.to_owned() + &"{},".repeat(5000)).exits(1).complains("one value in four bytes");
    read([HEADER, FOLLOW, &FOLLOW.replace("2026", "9999")].concat()).exits(1).complains("limit of 366 days");
}

#[test]
fn a_damaged_line_ends_the_recording_there() {
    let nested = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let deep = format!(
        r#"{{"at":"2026-01-01T00:00:00Z","op":"put","feed":"deployment","object":{{"spec":{{"template":{nested}}}}}}}"#
    );
    for line in ["\0\0\0", r#"{"at":"+262142-01-01T00:00:00Z","op":"tick"}"#, &deep] {
        read([HEADER, FOLLOW, line, "\n", FOLLOW].concat()).exits(0).complains("line 3 is damaged");
    }
}

#[test]
fn a_recording_that_windows_has_saved_again_reads_the_same() {
    let (expected, crlf) =
        (export(SAMPLE, "json").exits(0).stdout, format!("\u{feff}{}", text(SAMPLE).replace('\n', "\r\n")));
    let utf16: Vec<_> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [crlf.into_bytes(), utf16] {
        let output = read(bytes).exits(0);
        assert_eq!((&output.stdout, output.stderr.as_str()), (&expected, ""));
    }
}

/// Made in the dashboard on a real cluster: a Helm release gets an image that cannot be pulled, and its undo is
/// previewed. Beside it is the last line of a gate that ran meanwhile. Like the other samples, it is never made again.
#[test]
fn format_3_replays_to_the_live_verdict_on_a_release_and_keeps_the_preview() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/v3.jsonl.gz");
    assert!(text(sample).starts_with("{\"format\":\"rolltop-recording\",\"version\":3,"));
    let live: Value = serde_json::from_str(&text(sample.replace(".jsonl.gz", ".status.jsonl"))).unwrap();
    assert_eq!((&live["kind"], codes(&live["causes"])), (&"Release".into(), vec!["image-pull"]));

    let gate = rolltop(["status", "--replay", sample, "--patience", "3s", "-o", "json"]).run().exits(3);
    let replayed = gate.json_lines().pop().unwrap();
    for field in ["namespace", "name", "state", "revision", "helmStatus", "members"] {
        assert_eq!(replayed[field], live[field], "{field}");
    }
    assert_eq!(codes(&replayed["causes"]), codes(&live["causes"]));
    assert_eq!(export(sample, "cast").exits(0).prints("An undo cannot restore data").stderr, "");
}

#[test]
fn there_is_a_sample_of_each_version_up_to_the_one_that_is_written() {
    let program = demo("healthy", "run.jsonl").args(["--speed", "1000"]);
    program.run().exits(0);
    let version = |file: &Path| {
        serde_json::from_str::<Value>(text(file).lines().next().unwrap()).unwrap()["version"].as_u64().unwrap()
    };
    for number in 1..=version(&program.home().join("run.jsonl")) {
        let sample = Path::new(SAMPLE).with_file_name(format!("v{number}.jsonl.gz"));
        assert_eq!(version(&sample), number);
        export(&sample, "markdown").exits(0);
    }
}
