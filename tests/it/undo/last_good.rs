//! Which revision `last-good` is, after the things that people do in a hurry.

use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::{create, dry_run, findings, observed, released, tag, undo, writes};
use crate::support::{Answer, Gateway, Namespace, READ_CORE, codes, deployment, key};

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

/// The first undo goes to the first revision, and a second one changes nothing.
fn is_rescued_once(ns: &Namespace) {
    undo(ns, LAST_GOOD).arg("--watch").run().exits(0).prints("rolled back").prints("1 of 1 new pods available");
    undo(ns, LAST_GOOD).run().exits(0).prints("An undo was already made");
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
    undo(&ns, LAST_GOOD).run().exits(0).prints("An undo was already made");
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

#[test]
#[ignore = "needs a cluster"]
fn shipping_forward_again_is_no_undo() {
    let ns = released("undo-again", &["v2", "v3", "v2", "v3"]);
    undo(&ns, LAST_GOOD).run().exits(0).prints("app:v3 → app:v2 (revision 4 becomes 6)");
}

#[test]
#[ignore = "needs a cluster"]
fn a_second_undo_writes_nothing_and_u_chooses_nothing() {
    let ns = released("undo-retried", &["v2", "v3"]);
    undo(&ns, LAST_GOOD).run().exits(0);
    let written = writes(&ns);
    undo(&ns, LAST_GOOD)
        .run()
        .exits(0)
        .prints("skipped rollback")
        .prints("An undo was already made")
        .prints(" ago, at 2");
    let terminal = ns.rolltop(&["deploy/api"]).terminal(80, 24);
    terminal.wait_for("rev 4");
    terminal.press("u");
    terminal.wait_for("An undo was already made");
    terminal.press(key::ENTER);
    assert_eq!((tag(&ns).as_str(), writes(&ns)), ("v2", written));
}

#[test]
#[ignore = "needs a cluster"]
fn of_several_targets_only_those_in_trouble_are_undone() {
    let ns = with_a_bad_release("undo-several");
    create(&ns, deployment("front", 0));
    ns.kubectl(&["set", "image", "deploy/front", "app=lab.invalid/app:v2"]);
    ns.settle_named("front");
    let manifest = ns.file("shop.yaml", format!("{}\n---\n{}", deployment("front", 0), deployment("api", 1)));
    let undo = ns.rolltop(&["undo", "--yes", "-f", manifest.to_str().unwrap()]).args(LAST_GOOD).run().exits(0);
    undo.prints("front skipped rollback (it runs app:v2, and is not failing)").prints("back: app:v9 → app:v1 (");
    assert_eq!(ns.get("deploy/front")["metadata"]["generation"], 2);
}

#[test]
#[ignore = "needs a cluster"]
fn a_guess_waits_for_the_events_and_is_not_made_without_them() {
    let ns = Namespace::new("undo-evidence");
    ns.deploy(1);
    ns.patch_pod(
        json!({"volumes": [{"name": "state", "emptyDir": {}}], "terminationGracePeriodSeconds": 1, "containers": [{
            "name": "app", "volumeMounts": [{"name": "state", "mountPath": "/state"}],
            "command": ["sh", "-c", "[ ! -e /state/ran ] && touch /state/ran && sleep 5; exit 1"],
        }]}),
    );
    ns.wait_for("events", |events| events.to_string().contains("Back-off restarting"));
    ns.patch_container(json!({"command": null, "image": "lab.invalid/app:v3"}));
    observed(&ns);
    ns.settle();
    ns.wait_for("pods", |pods| pods["items"].as_array().unwrap().len() == 1);

    // The link takes longer over the events than rolltop waits for what only sharpens the history.
    let gateway = Gateway::start(&ns.cluster);
    let mut throttled = false;
    gateway.rule(move |asked| match asked.target.contains("/events") && !std::mem::replace(&mut throttled, true) {
        true => Answer::throttle(3),
        false => Answer::Pass,
    });
    assert_eq!(dry_run(undo(&ns, LAST_GOOD).kubeconfig(gateway.kubeconfig(&ns))).json()["toRevision"], 1);

    // A preview that is opened before the events have come makes its choice when they do.
    let events_may_come = Arc::new(OnceLock::new());
    let held = events_may_come.clone();
    gateway.rule(move |asked| match (asked.target.contains("/events"), held.clone()) {
        (true, held) => Answer::PassAfter(Box::new(move || *held.wait())),
        (false, _) => Answer::Pass,
    });
    let terminal = ns.rolltop(&["api"]).kubeconfig(gateway.kubeconfig(&ns)).terminal(120, 30);
    terminal.wait_for("● live");
    terminal.press("u");
    terminal.wait_for("The events that tell which revisions failed");
    events_may_come.set(()).unwrap();
    terminal.wait_for("Undo to rev 1");

    let blind = ns.account("blind", &[READ_CORE, &[("apps", "deployments", "patch")]].concat());
    undo(&ns, LAST_GOOD)
        .arg("--yes")
        .kubeconfig(blind)
        .run()
        .exits(1)
        .complains("events that tell which revisions failed");
    assert_eq!(tag(&ns), "v3");
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_ends_the_outage_of_a_recreate_that_waits() {
    let ns = Namespace::staged("recreate-held");
    assert_eq!(ns.status_when("the wait", |it| it["state"] == "stuck")["causes"][0]["undoHelps"], "yes");
    undo(&ns, LAST_GOOD).run().exits(0).prints("revision 1 stays");
    ns.status_when("new pods of revision 1", |it| it["budget"]["available"] == 2);
    undo(&ns, LAST_GOOD).run().exits(0).prints("An undo was already made");
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_that_leaves_a_bad_config_says_so_before_and_after() {
    let ns = Namespace::staged("bad-config");
    ns.status_when("the crash", |it| codes(&it["causes"]).contains(&"crash-loop"));
    let preview = dry_run(undo(&ns, LAST_GOOD));
    assert_eq!(findings(&preview)[0], "bad-config");
    assert!(!findings(&preview).iter().any(|code| *code == "config-not-restored"), "one warning is enough");
    undo(&ns, LAST_GOOD).run().exits(0).complains("any new pod will fail");
    let after = ns.status_when("the warning", |it| codes(&it["notes"]).contains(&"bad-config"));
    assert!(!codes(&after["notes"]).contains(&"config-newer-than-pods"), "{after}");
    let terminal = ns.rolltop(&["deploy/api"]).terminal(80, 24);
    terminal.wait_for("An undo does not restore ConfigMap settings");
    // The times of writes are whole seconds.
    crate::support::eventually("the repair to end the warning", || {
        ns.patch("configmap/settings", json!({"data": {"MODE": "ok", "AT": chrono::Utc::now().to_rfc3339()}}));
        (!codes(&ns.status()["notes"]).contains(&"bad-config")).then_some(()).ok_or("it is still there")
    });
}
