//! The writes from the dashboard, in a terminal of 80×24.

use serde_json::{Value, json};

use super::{create, hold, observed, release, released, tag, with_pruned_config, writes};
use crate::helm;
use crate::support::{Answer, Gateway, Namespace, Rolltop, Terminal, deployment, key};

pub(super) fn dashboard(ns: &Namespace) -> Rolltop {
    ns.rolltop(&["deploy/api"])
}

pub(super) fn open(dashboard: Rolltop, shows: &str) -> Terminal {
    let terminal = dashboard.terminal(80, 24);
    terminal.wait_for(shows);
    terminal
}

/// Presses a key, and confirms its preview once that offers this.
pub(super) fn confirm(terminal: &Terminal, keys: &str, offer: &str) {
    terminal.press(keys);
    terminal.wait_for(&format!("Enter: {offer}"));
    terminal.press(key::ENTER);
}

/// Keys are handled in order, so once help has opened and closed, all that came before has had its effect.
fn catch_up(terminal: &Terminal) {
    terminal.press("?");
    terminal.wait_for("━ Keys");
    terminal.press(key::ESC);
    terminal.wait_gone("━ Keys");
}

#[test]
#[ignore = "needs a cluster"]
fn a_blocker_needs_the_name_typed_and_no_paste_confirms() {
    let ns = with_pruned_config("undo-ui-blocked");
    let terminal = open(dashboard(&ns), "undo to rev 2");
    terminal.press("u");
    terminal.wait_for_all(&["Blocked: ConfigMap pruned is gone.", "type api"]);
    terminal.press(key::ENTER);
    terminal.paste("api\r");
    terminal.press(key::ENTER);
    catch_up(&terminal);
    terminal.wait_for("type api");

    terminal.press("j");
    terminal.wait_for("Enter: undo to rev 1");
    terminal.press("G");
    terminal.wait_for("An undo does not change: replicas");
    terminal.paste("\r\n");
    catch_up(&terminal);
    terminal.wait_for("Enter: undo to rev 1");
    assert_eq!(writes(&ns), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn the_typed_name_overrides_a_blocker() {
    let ns = released("undo-ui-typed", &[]);
    ns.patch_pod(json!({"serviceAccountName": "gone"}));
    observed(&ns);
    ns.patch_pod(json!({"serviceAccountName": "default"}));
    observed(&ns);
    let terminal = open(dashboard(&ns), "undo to rev 2");
    terminal.press("u");
    terminal.wait_for("type api");
    confirm(&terminal, "api", "undo to rev 2");
    ns.wait_for("deploy/api", |it| it["spec"]["template"]["spec"]["serviceAccountName"] == "gone");
}

#[test]
#[ignore = "needs a cluster"]
fn pause_a_waiting_change_undo_and_resume_then_restart() {
    let ns = released("undo-ui-paused", &["v2"]);
    let terminal = open(dashboard(&ns), "undo to rev 1");
    confirm(&terminal, "P", "pause");
    terminal.wait_for("paused by rolltop");
    release(&ns, "v3");
    terminal.wait_for("no revision yet");
    confirm(&terminal, "u", "undo to rev 2 and resume");
    terminal.wait_gone("Undo to rev");
    // The write's reply closes the preview, and may come before the watch shows that it is resumed.
    terminal.wait_for("COMPLETE");
    terminal.wait_gone("no revision yet");
    assert_eq!((&observed(&ns)["spec"]["paused"], tag(&ns).as_str()), (&Value::Null, "v2"));
    assert_eq!(ns.get("rs")["items"].as_array().unwrap().len(), 2);
    confirm(&terminal, "r", "restart");
    terminal.wait_for("restart only");
    assert_eq!(writes(&ns), 3);
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_between_preview_and_enter_is_left_intact() {
    let ns = released("undo-ui-landed", &["v2"]);
    let gateway = Gateway::start(&ns.cluster);
    let terminal = open(dashboard(&ns).kubeconfig(gateway.kubeconfig(&ns)), "undo to rev 1");
    terminal.press("u");
    terminal.wait_for("Enter: undo to rev 1");
    release(&ns, "v3");
    terminal.wait_for("another release has landed");
    terminal.press(key::ENTER);
    catch_up(&terminal);
    assert_eq!(writes(&ns), 0);

    // One that lands while the write is on its way can only be caught by the server.
    terminal.press(key::ESC);
    terminal.wait_for("undo to rev 2");
    let (cluster, namespace) = (ns.cluster.clone(), ns.name.clone());
    gateway.rule(move |asked| {
        if asked.is_write() {
            cluster.kubectl(&["-n", &namespace, "set", "image", "deploy/api", "app=lab.invalid/app:v4"]);
        }
        Answer::Pass
    });
    confirm(&terminal, "u", "undo to rev 2");
    terminal.wait_for("another release has landed");
    assert_eq!(tag(&ns), "v4");
}

#[test]
#[ignore = "needs a cluster"]
fn a_revert_leads_the_verdict_and_rings() {
    let ns = Namespace::new("undo-ui-revert");
    create(&ns, deployment("api", 0));
    release(&ns, "v2");
    let terminal = open(dashboard(&ns), "undo to rev 1");
    confirm(&terminal, "u", "undo to rev 1");
    terminal.wait_for("3 (was 1)");
    ns.kubectl(&["set", "image", "deploy/api", "app=lab.invalid/app:v2", "--field-manager=argocd-controller"]);
    terminal.wait_for_all(&["The undo was reverted: argocd-controller", "4 (was 2)", "undo to rev 3"]);
    terminal.wait_until("the bell", |_| terminal.bells() > 0);
}

#[test]
#[ignore = "needs a cluster"]
fn read_only_offers_and_sends_nothing() {
    let ns = released("undo-ui-readonly", &["v2"]);
    let mut terminal = open(dashboard(&ns).arg("--readonly"), "app:v1 → v2");
    assert!(!terminal.text().contains("undo to"));
    for write in ["u", "P", "r"] {
        terminal.press(write);
        terminal.wait_for("so it changes nothing");
        terminal.press(key::ENTER);
        terminal.wait_gone("so it changes nothing");
        terminal.press(key::ESC);
    }
    terminal.press("q");
    terminal.exits(0);
    assert!(ns.requests().iter().all(|request| ["get", "list", "watch"].contains(&request.verb.as_str())));
}

#[test]
#[ignore = "needs a cluster"]
fn each_check_shows_as_it_arrives_and_a_slow_one_can_be_skipped() {
    let ns = with_pruned_config("undo-ui-slow");
    let gateway = Gateway::start(&ns.cluster);
    let terminal = open(dashboard(&ns).kubeconfig(gateway.kubeconfig(&ns)), "undo to rev 2");
    let config = |asked: &crate::support::Asked| asked.target.contains("configmaps/pruned");
    let answer = hold(&gateway, config);
    terminal.press("u");
    terminal.wait_for_all(&["Still checking: config and volumes.", "s skips the wait"]);
    terminal.press(key::ENTER);
    terminal.wait_for("Nothing was changed. Wait for the checks");
    answer();
    terminal.wait_for_all(&["Blocked: ConfigMap pruned is gone.", "type api"]);
    assert_eq!(writes(&ns), 0);

    let _never = hold(&gateway, config);
    terminal.press(key::ESC);
    terminal.press("u");
    terminal.wait_for_all(&["Still checking: config and volumes.", "s skips the wait"]);
    confirm(&terminal, "s", "undo to rev 2 without those checks");
    terminal.wait_for("(revision 2, which is now 4)");
}

#[test]
#[ignore = "needs a cluster"]
fn c_copies_the_command_that_the_preview_shows() {
    let ns = Namespace::new("undo-ui-copy");
    for tag in ["v1", "v2"] {
        helm::upgrade(&ns, 3, &["--set", &format!("replicas=0,image.tag={tag}")]);
        observed(&ns);
    }
    let terminal = open(dashboard(&ns), "undo to rev 1");
    let command = format!("rolltop undo helm/api --to-revision 1 -n {} --context lab", ns.name);
    terminal.press("u");
    terminal.wait_for(&command);
    terminal.press("c");
    terminal.wait_for("Copied the rolltop line");
    terminal.wait_until("the clipboard", |_| terminal.clipboard() == command);
}
