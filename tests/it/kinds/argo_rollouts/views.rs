//! The dashboard, the list, history and releases.

use serde_json::json;

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_small_screen_tells_the_step_the_wait_and_the_health() {
    let mut strategy = canary();
    strategy["canary"]["trafficRouting"] = json!({"nginx": {"stableIngress": "api"}});
    let rollout = Rollout::releasing("screen", strategy, "v2");
    let mut status = rollout.analysis("Running", &["0.01", "0.06", "0.07"]);
    status["canary"]["weights"] = json!({"canary": {"weight": 5, "podTemplateHash": HASHES[1]},
        "stable": {"weight": 95, "podTemplateHash": HASHES[0]}});
    rollout.report(2, 1, status);
    let terminal = rollout.ns.rolltop(&["ro/api"]).terminal(80, 24);
    terminal.wait_for_all(&[
        "Canary, step 2 of 4",
        "waiting for the analysis to pass",
        "1 of 1 available   5% of the traffic",
        "1 more failure aborts",
    ]);
    terminal.press("w");
    terminal.wait_for("does not predict");
    rollout.ns.rolltop(&[]).terminal(100, 24).wait_for_all(&["ro/api", "Step 2 of 4"]);
    rollout.run("history", &[]).exits(0).prints("app:v1 → v2");
    rollout.run("plan", &[]).exits(2).complains("does not predict");

    rollout.report(2, 1, degraded("RolloutAborted", "Rollout aborted update to revision 2"));
    rollout.ns.rolltop(&["status", "all", "-l", "app=api"]).run().exits(3).prints("Somebody aborted the release.");
    let manifest = rollout
        .ns
        .file("api.json", json!({"apiVersion": API, "kind": "Rollout", "metadata": {"name": "api"}}).to_string());
    rollout.ns.rolltop(&["status"]).arg("-f").arg(manifest).run().exits(3);
}
