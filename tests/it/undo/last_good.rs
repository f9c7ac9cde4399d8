//! Which revision `last-good` is, after the things that people do in a hurry.

use super::{dry_run, findings, observed, tag, undo};
use crate::support::{Namespace, codes};

const LAST_GOOD: &[&str] = &["--to-revision", "last-good"];

/// Waits until this revision is the current one and cannot pull its image.
fn fails(ns: &Namespace, revision: u32) {
    ns.status_when("a failing pull", |it| it["revision"] == revision && codes(&it["causes"]).contains(&"image-pull"));
}

fn with_a_bad_release(prefix: &str) -> Namespace {
    let ns = Namespace::new(prefix);
    ns.deploy(1);
    ns.release("v9");
    fails(&ns, 2);
    ns
}

/// The first undo goes to the first revision, and a second one finds nothing to go to.
fn is_rescued_once(ns: &Namespace) {
    undo(ns, LAST_GOOD).arg("--watch").run().exits(0).prints("rolled back").prints("1 of 1 new pods available");
    undo(ns, LAST_GOOD).run().exits(1).complains("No other revision is good");
    assert_eq!(tag(ns), "v1");
}

#[test]
#[ignore = "needs a cluster"]
fn bad_then_restart_goes_to_revision_1() {
    let ns = Namespace::staged("bad-then-restart");
    fails(&ns, 3);
    let previous = dry_run(undo(&ns, &[])).exits(0).prints("The last good one is 1.");
    assert_eq!((&previous.json()["toRevision"], findings(&previous)[0].as_str()), (&2.into(), "target-failed-before"));
    undo(&ns, LAST_GOOD).run().exits(0).prints("revision 1 becomes 4");
    undo(&ns, LAST_GOOD).run().exits(1).complains("No other revision is good");
}

#[test]
#[ignore = "needs a cluster"]
fn bad_undo_undo_and_the_bad_one_back() {
    let ns = with_a_bad_release("undo-twice");
    assert_eq!(findings(&dry_run(undo(&ns, LAST_GOOD))), [""; 0]);
    is_rescued_once(&ns);
    // Like kubectl, a plain undo takes the previous revision, whatever it is.
    undo(&ns, &[]).run().exits(0).complains("target-failed-before");
    fails(&ns, 4);
    is_rescued_once(&ns);
}

#[test]
#[ignore = "needs a cluster"]
fn bad_bad_undo_undo() {
    let ns = with_a_bad_release("undo-bad-bad");
    ns.release("v8");
    fails(&ns, 3);
    is_rescued_once(&ns);
}

#[test]
#[ignore = "needs a cluster"]
fn a_bad_release_that_was_fixed_forward_is_passed_over() {
    let ns = with_a_bad_release("undo-forward");
    ns.release("v2");
    observed(&ns);
    ns.settle();
    assert_eq!(dry_run(undo(&ns, LAST_GOOD)).json()["toRevision"], 1);
}
