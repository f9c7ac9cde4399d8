//! The terminal itself: modes, signals, the mouse and resizing. The demo stands in for a cluster.

use crate::support::{Rolltop, Terminal, key, rolltop, until};

fn demo() -> Terminal {
    let terminal = rolltop(["demo"]).terminal(80, 24);
    terminal.wait_for("[4] Revisions");
    assert!(!terminal.is_restored());
    terminal
}

#[test]
fn the_terminal_is_restored_after_quit_and_after_signals() {
    let endings: [fn(&Terminal); 4] =
        [|t| t.press("q"), |t| t.press(key::CTRL_C), |t| t.signal("TERM"), |t| t.signal("INT")];
    for end in endings {
        let mut terminal = demo();
        end(&terminal);
        terminal.exits(0);
        assert!(terminal.is_restored());
    }
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let script = r#"set -m; "$0" demo; echo "in the shell"; read -r _; fg; echo "ended with $?""#;
    let mut terminal = Rolltop::program("bash").args(["-c", script, env!("CARGO_BIN_EXE_rolltop")]).terminal(80, 24);
    terminal.wait_for("[4] Revisions");
    terminal.press(key::CTRL_Z);
    terminal.wait_for("in the shell");
    assert!(terminal.is_restored());
    terminal.press(key::ENTER);
    terminal.wait_for("[4] Revisions");
    terminal.press("q");
    terminal.wait_for("ended with 0");
    terminal.exits(0);
}

#[test]
fn the_mouse_focuses_opens_and_scrolls() {
    let terminal = demo();
    terminal.press("1");
    terminal.wait_for("━ [1] Budgets");
    // Nothing moves once the story waits for an undo.
    terminal.wait_for("Press u");
    let (column, row) = terminal.find("release 2.4.0").unwrap();
    terminal.click(column, row);
    terminal.wait_for_all(&["━ [4] Revisions", "▸■ rev 3"]);
    terminal.click(column, row);
    terminal.wait_for_all(&["Revision 3", "ReplicaSet"]);
    terminal.wheel(10, 10, 1);
    terminal.wait_gone("ReplicaSet  ");
    terminal.press("c");
    until("the clipboard", || terminal.clipboard(), |text| text.contains("image: registry.example.com/shop/api:2.4.0"));
}

#[test]
fn resizing_shows_more_or_less() {
    let terminal = demo();
    terminal.resize(160, 50);
    terminal.wait_for_all(&["[5] Pods", "[6] Events"]);
    terminal.resize(50, 12);
    terminal.press("4");
    terminal.wait_until("one pane", |screen| screen.contains("[4] Revisions") && !screen.contains("Budgets"));
}

#[test]
fn no_color_and_ascii_reach_the_terminal() {
    let terminal = rolltop(["demo", "--ascii"]).env("NO_COLOR", "1").terminal(80, 24);
    terminal.wait_for("[4] Revisions");
    let raw = String::from_utf8(terminal.raw()).unwrap();
    assert!(raw.is_ascii() && !raw.contains("38;5;"));
}

#[test]
fn a_mistyped_command_is_not_taken_for_deployments() {
    for (line, meant) in [("stauts api", "status"), ("rollout undo deploy/api", "undo"), ("rollback api", "undo")] {
        rolltop(line.split(' ')).run().exits(2).complains(&format!("did you mean rolltop {meant}?"));
    }
}

#[test]
fn no_kubeconfig_is_explained_before_the_screen_is_taken() {
    let mut terminal = rolltop(["deploy/api"]).terminal(200, 24);
    terminal.exits(1);
    terminal.wait_for_all(&["kubeconfig", "rolltop demo"]);
}

#[test]
fn the_colours_follow_the_background_that_the_terminal_names() {
    let mut terminal = rolltop(["demo"]).env("COLORTERM", "truecolor").terminal(80, 24);
    let has_sent = |text: &str| String::from_utf8_lossy(&terminal.raw()).contains(text);
    terminal.wait_until("the question", |_| has_sent("\x1b]11;?"));
    // Taken for keys, this would move the focus and open pages.
    terminal.press("\x1b]11;rgb:ffff/fdfd/eeee\x1b\\");
    terminal.wait_until("the blue for a light terminal", |_| has_sent("38;2;11;98;206"));
    terminal.wait_for("[4] Revisions");
    assert!(!terminal.text().contains("━ [1] Budgets"));
    terminal.press("q");
    terminal.exits(0);
}
