//! The dashboard on a recording, and Ctrl-S.

use super::{SAMPLE, export, text};
use crate::support::{Terminal, key, rolltop};

fn stopped() -> Terminal {
    let terminal = rolltop(["replay", SAMPLE, "--stopped"]).terminal(80, 24);
    terminal.wait_for_all(&["replay", "COMPLETE", "stopped 1×", " 0s / ", "[4] Revisions"]);
    terminal
}

#[test]
fn keys_go_from_moment_to_moment_and_back() {
    let mut terminal = stopped();
    terminal.press("]");
    terminal.wait_for_all(&["COMPLETE", "ConfigMap settings edited by kubectl-patch"]);
    terminal.press("]");
    terminal.wait_for_all(&["PROGRESSING", "release: app:v1 → v2"]);
    terminal.press(">");
    terminal.wait_for_all(&["the end", "STUCK", "rev 3 → 4"]);
    terminal.press("[");
    terminal.wait_for_all(&["stopped", "  stuck: "]);
    terminal.press("<");
    terminal
        .wait_until("the start, with nothing of later", |screen| screen.contains(" 0s / ") && !screen.contains("v2"));
    terminal.press(&[key::RIGHT, key::RIGHT, key::LEFT].concat());
    terminal.wait_until("one leap on", |screen| screen.contains(" 1s / ") || screen.contains(" 2s / "));
    assert_eq!(terminal.bells(), 0);
    terminal.press("q");
    terminal.exits(0);
    assert!(terminal.is_restored());
}

#[test]
fn it_plays_to_the_end_at_the_chosen_speed() {
    let terminal = stopped();
    terminal.press("-");
    terminal.wait_for("0.5×");
    terminal.press("++++++++++ ");
    terminal.wait_for_all(&["the end 128×", "STUCK"]);
}

#[test]
fn a_click_on_a_mark_goes_to_its_moment() {
    let terminal = stopped();
    let (column, row) = terminal.find("✗").unwrap();
    terminal.click(column, row);
    terminal.wait_for_all(&["STUCK", "exits with 3"]);
}

#[test]
fn a_replay_cannot_write_and_needs_a_terminal() {
    let terminal = stopped();
    terminal.press(">u");
    assert!(!terminal.wait_for("A replay cannot change anything.").contains("undo to"));
    rolltop(["replay", SAMPLE]).run().exits(2).complains("rolltop export");
}

#[test]
fn a_cut_recording_says_so_on_screen() {
    let (program, whole) = (rolltop(["replay", "cut.jsonl"]), text(SAMPLE));
    std::fs::write(program.home().join("cut.jsonl"), &whole.as_bytes()[..whole.len() / 2]).unwrap();
    program.terminal(80, 24).wait_for_all(&["[4] Revisions", "ends at its last whole entry"]);
}

#[test]
fn ctrl_s_saves_everything_since_the_start() {
    let program = rolltop(["demo", "healthy", "--speed", "20"]);
    let mut terminal = program.terminal(80, 24);
    terminal.wait_for_all(&["COMPLETE", "rev 2"]);
    terminal.press(key::CTRL_S);
    let screen = terminal.wait_for(".jsonl.gz");
    let name = screen.split_whitespace().find(|word| word.ends_with(".jsonl.gz")).unwrap();
    terminal.press("q");
    terminal.exits(0);
    terminal.wait_for("To watch it: rolltop replay");

    let saved = export(program.home().join(name), "json").exits(0);
    let lines = saved.json_lines();
    assert_eq!((saved.stderr.as_str(), lines[0]["revision"].as_i64()), ("", Some(1)));
    assert!(lines.iter().any(|line| line["state"] == "progressing"));
    assert_eq!(lines.last().unwrap()["revision"], 2);
}
