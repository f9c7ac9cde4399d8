//! The dashboard on a dead network, and with a login that runs out.

use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::json;

use super::Site;
use crate::liveness::{Stage, within};
use crate::support::{Answer, Gateway, Harm, Rolltop, Terminal, key, rolltop, until};

const LIVE: [&str; 3] = ["● live", "COMPLETE", "Revisions"];

fn is_dim(terminal: &Terminal, text: &str) -> bool {
    terminal.find(text).is_some_and(|(column, row)| terminal.screen().cell(row, column).unwrap().dim())
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_dead_network_dims_the_panes_and_leaves_the_keys_working() {
    let stage = Stage::new("dead-network", 1);
    let mut terminal = stage.rolltop(&["api"]).terminal(80, 24);
    let is_stale = |screen: &str| screen.lines().next().unwrap().contains(" stale ");
    within(Duration::from_secs(10), || {
        stage.gateway.come_back();
        terminal.wait_for_all(&LIVE);
        terminal.wait_until("bright panes", |_| !is_dim(&terminal, "1 of 1 available"));
        stage.gateway.go_silent();
        let began = Instant::now();
        terminal.wait_until("a stale header", is_stale);
        began.elapsed()
    });
    terminal.wait_until("dim panes", |_| is_dim(&terminal, "1 of 1 available"));
    let age = Regex::new(r"stale [1-5]\ds").unwrap();
    terminal.wait_until("the data to age", |screen| age.is_match(screen) && !screen.contains("COMPLETE"));
    terminal.wait_for_all(&["no answer from", "Trying again"]);

    // Each of these waits for the server, and none may hold up the next key.
    for page in ["y", "l", "r", "?"] {
        terminal.press(page);
        terminal.press(key::ESC);
    }
    terminal.press("?");
    terminal.wait_for("undo, after a preview");
    terminal.press("q");
    terminal.exits(0);
    assert!(terminal.is_restored());
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn it_can_be_left_before_the_first_answer_and_waits_out_a_throttled_start() {
    let stage = Stage::new("first-answer", 0);
    for args in [&["api"][..], &[]] {
        stage.gateway.go_silent();
        let mut terminal = stage.rolltop(args).terminal(80, 24);
        terminal.wait_for("loading");
        terminal.press("q");
        terminal.exits(0);

        stage.gateway.come_back();
        stage
            .gateway
            .rule(|asked| if asked.target.contains("deployments") { Answer::throttle(1) } else { Answer::Pass });
        let terminal = stage.rolltop(args).terminal(120, 24);
        terminal.wait_for("throttling");
        stage.gateway.rule(|_| Answer::Pass);
        terminal.wait_for("● live");
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_followed_log_carries_on_after_a_silence() {
    let stage = Stage::new("log-silence", 0);
    stage.ns.patch_container(json!({"command": ["sh", "-c", "touch /tmp/log; echo first-$((1+1)); tail -f /tmp/log"]}));
    stage.ns.kubectl(&["scale", "deploy/api", "--replicas=1"]);
    stage.ns.settle();
    let terminal = stage.rolltop(&["api"]).terminal(100, 24);
    terminal.wait_for_all(&LIVE);
    terminal.press("l");
    terminal.wait_for("first-2");
    stage.gateway.go_silent();
    stage.ns.kubectl(&["exec", "deploy/api", "--", "sh", "-c", "echo second >>/tmp/log"]);
    terminal.wait_for(" stale ");
    stage.gateway.come_back();
    assert_eq!(terminal.wait_for("second").matches("first-2").count(), 1);
}

/// A dashboard whose first login is about to be refused. The plugin's later runs do as `body` says.
fn expiring(site: &Site, mode: &str, body: &str) -> (Gateway, Terminal) {
    let gateway = Gateway::start(&site.ns.cluster);
    let first = site.ns.kubectl(&["create", "token", "reader"]).trim().to_owned();
    site.ns.file("first", super::logins::credential(json!({"token": first})));
    let user = site.plugin(mode, &format!("if [ -e first ]; then cat first; rm first; exit; fi\n{body}"));
    let program: Rolltop = rolltop(["api"]).kubeconfig(site.write(site.config(json!({"server": gateway.url()}), user)));
    let terminal = program.terminal(100, 24);
    terminal.wait_for_all(&LIVE);
    assert_eq!(site.runs().len(), 1);
    let refused = format!("Bearer {first}");
    gateway.rule(
        move |asked| if asked.header("authorization") == Some(&refused) { Answer::status(401) } else { Answer::Pass },
    );
    gateway.harm("", Harm::End);
    (gateway, terminal)
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_plugin_that_must_prompt_gets_the_terminal_and_gives_it_back() {
    let site = Site::new("lend");
    for (mode, ask, interactive) in [
        ("Always", "printf Code: >&2; read -r c", &[true][..]),
        ("IfAvailable", "printf Code: >&2; read -r c", &[false, true]),
        // As password prompts do, going round its standard streams.
        ("IfAvailable", "stty -echo </dev/tty; printf Code: >/dev/tty; read -r c </dev/tty; stty echo", &[false, true]),
    ] {
        let (_gateway, mut terminal) = expiring(&site, mode, &format!("{ask}; [ \"$c\" = q42 ] && cat good"));
        terminal.wait_for_all(&["logging in again with ./plugin", "Code:"]);
        assert!(!terminal.screen().alternate_screen());
        terminal.press("q42\r");
        assert!(!terminal.wait_for_all(&LIVE).contains("Code:"));
        assert_eq!(site.runs().iter().map(|run| run["spec"]["interactive"] == true).collect::<Vec<_>>(), interactive);
        terminal.press("q");
        terminal.exits(0);
        assert!(terminal.is_restored());
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_plugin_that_need_not_prompt_is_never_seen_even_when_it_fails() {
    let site = Site::new("unseen");
    let (gateway, terminal) = expiring(&site, "Never", "echo chatter >&2; [ -e mended ] && cat good");
    terminal.wait_for_all(&[" stale ", "./plugin failed"]);
    site.ns.file("mended", "");
    terminal.wait_for_all(&LIVE);
    until("the watches", || gateway.watching("/pods"), |open| *open == 1);
    let raw = String::from_utf8_lossy(&terminal.raw()).into_owned();
    assert!(!raw.contains("chatter") && !raw.contains("\x1b[?1049l"));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_plugin_that_hangs_in_silence_leaves_the_dashboard_and_its_keys() {
    let site = Site::new("hangs");
    let (_gateway, mut terminal) = expiring(&site, "IfAvailable", "sh -c 'echo $$ >child; exec sleep 600'; cat good");
    let age = Regex::new(r"stale [2-5]\ds").unwrap();
    terminal.wait_until("the data to age", |screen| age.is_match(screen));
    assert!(!String::from_utf8_lossy(&terminal.raw()).contains("\x1b[?1049l"));
    terminal.press("q");
    terminal.exits(0);
    let child = std::fs::read_to_string(site.write("").with_file_name("child")).unwrap();
    let state = || std::fs::read_to_string(format!("/proc/{}/stat", child.trim())).unwrap_or_default();
    until("the plugin's child to end", state, |state| !state.contains(") S "));
}
