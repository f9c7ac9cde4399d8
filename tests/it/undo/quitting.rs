//! Quitting while a write is under way.

use super::dashboard::{confirm, dashboard, open};
use super::{hold, released, tag, undo};
use crate::support::{Asked, Gateway, eventually, key};

const WAITING: &str = "Waiting for the write to finish";

#[test]
#[ignore = "needs a cluster"]
fn the_dashboard_waits_for_its_write_until_a_second_ctrl_c() {
    let ns = released("undo-quit-ui", &["v2"]);
    let gateway = Gateway::start(&ns.cluster);
    let start = || open(dashboard(&ns).kubeconfig(gateway.kubeconfig(&ns)), "undo to rev 1");

    let _never = hold(&gateway, Asked::is_write);
    let mut terminal = start();
    confirm(&terminal, "u", "undo to rev 1");
    terminal.press(&key::CTRL_C.repeat(2));
    terminal.exits(1);
    terminal.wait_for("The outcome of the undo is unknown");
    assert!(terminal.is_restored());

    let answer = hold(&gateway, Asked::is_write);
    let mut terminal = start();
    confirm(&terminal, "u", "undo to rev 1");
    terminal.press("qq");
    terminal.wait_for(WAITING);
    answer();
    terminal.exits(0);
    terminal.wait_for("(revision 1, which is now 3).");
    assert_eq!(tag(&ns), "v1");
}

#[test]
#[ignore = "needs a cluster"]
fn a_command_waits_for_its_write_until_a_second_signal() {
    let ns = released("undo-quit", &["v2"]);
    let interrupted = || {
        let gateway = Gateway::start(&ns.cluster);
        let answer = hold(&gateway, Asked::is_write);
        let mut running = undo(&ns, &[]).kubeconfig(gateway.kubeconfig(&ns)).spawn();
        eventually("the write", || gateway.asked().into_iter().find(Asked::is_write).ok_or("none"));
        running.signal("INT");
        running.complaint(WAITING);
        (running, answer, gateway)
    };
    let (mut running, _never, _gateway) = interrupted();
    running.signal("INT");
    running.finish().exits(130).complains("The outcome of the write is unknown");

    let (mut running, answer, _gateway) = interrupted();
    answer();
    running.finish().exits(0).prints("rolled back");
    assert_eq!(tag(&ns), "v1");
}
