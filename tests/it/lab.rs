//! Checks of the support that, if it were blind, would let other tests pass for nothing.

use crate::support::{Namespace, READ_CORE, Rolltop, key, until};

#[test]
fn the_terminal_notices_modes_left_on() {
    let script = r"stty -echo; printf '\033]2;busy\007\007one'; read -r _; stty echo; printf ' two'; read -r _; exit 7";
    let mut terminal = Rolltop::program("sh").args(["-c", script]).terminal(40, 5);
    terminal.wait_for("one");
    assert!(!terminal.is_restored());
    assert_eq!((terminal.title().as_str(), terminal.bells()), ("busy", 1));
    terminal.press(key::ENTER);
    terminal.wait_for("two");
    terminal.press(key::ENTER);
    terminal.exits(7);
    assert!(terminal.is_restored());
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_audit_log_shows_what_an_account_asked() {
    let ns = Namespace::new("audit");
    ns.deploy(1);
    let reader = ns.account("reader", READ_CORE);
    ns.rolltop(&["status", "api"]).kubeconfig(reader).run().exits(0);
    let by_reader = || ns.requests().iter().filter(|request| request.user == ns.user("reader")).count();
    until("the reader's requests", by_reader, |count| *count > 0);
    assert!(!ns.requests().iter().any(|request| request.is_write()));
    assert!(ns.cluster.requests(&ns.name).iter().any(|request| request.is_write()));
}
