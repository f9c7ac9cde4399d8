//! What the panes and pages say of real rollouts at 80×24.

use serde_json::json;

use crate::dashboard::open;
use crate::support::{Namespace, key};

macro_rules! reads {
    ($($test:ident: $case:literal => $texts:expr;)*) => {$(
        #[test]
        #[ignore = "needs a cluster: run tests/run"]
        fn $test() {
            let ns = Namespace::staged($case);
            open(&ns).wait_for_all(&$texts);
        }
    )*};
}

reads! {
    no_room: "no-room" => ["STUCK", "64 cpu", "1 extra, 1 allowed", "0 down, 0 allowed", "3 of 3 must stay", "Insufficient cpu"];
    quota: "quota" => ["STUCK", "team-pods", "1× could not be created"];
    draining: "draining" => ["DRAINING", "2 old pods are still running", "Terminating (2)", "4 pods. The limit of 3 does not count 2"];
    paused: "paused" => ["PAUSED", "rev 1 → next", "no revision yet: app:v1 → v2"];
    shared_selector: "shared-selector" => ["COMPLETE", "2 of 2 available", "2 pods (limit 3)", "No pod is waiting"];
    deadline: "deadline" => ["FAILED", "deadline passed", "Nothing rolls back by itself"];
    finalizer: "finalizer" => ["overdue", "held by finalizer", "example.com/hold", "stopped on node-1"];
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_timeline_shows_pruned_gaps_templates_and_diffs() {
    let ns = Namespace::new("timeline");
    ns.deploy(0);
    ns.patch("deploy/api", json!({"spec": {"revisionHistoryLimit": 1}}));
    for tag in ["v2", "v3"] {
        ns.settle();
        ns.release(tag);
    }
    let terminal = open(&ns);
    terminal.wait_for_all(&["app:v2 → v3", "1 is pruned (revisionHistoryLimit is 1)"]);
    terminal.press("4d");
    terminal.wait_for_all(&["Diff: rev 2 → 3", "-   - image: lab.invalid/app:v2", "+   - image: lab.invalid/app:v3"]);
    terminal.press(&format!("{}j{}", key::ESC, key::ENTER));
    terminal.wait_for_all(&["Revision 2", "Template", "image: lab.invalid/app:v2"]);
    terminal.press("y");
    terminal.wait_for_all(&["YAML of api-", "kind: ReplicaSet"]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn events_stay_after_the_cluster_has_dropped_them() {
    let ns = Namespace::new("events");
    ns.deploy(1);
    ns.settle();
    let terminal = open(&ns);
    terminal.wait_for("COMPLETE");
    terminal.press("e");
    terminal.wait_for_all(&["ScalingReplicaSet", "Scheduled"]);
    ns.kubectl(&["delete", "events", "--all"]);
    ns.kubectl(&["scale", "deploy/api", "--replicas=0"]);
    terminal.wait_for_all(&["Scaled down", "Scaled up", "Scheduled"]);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_pod_marked_as_next_is_the_one_that_stops() {
    let ns = Namespace::staged("bad-image");
    let pods = ns.get("pods");
    let serving = pods["items"].as_array().unwrap().iter().filter(|pod| pod["status"]["phase"] == "Running");
    let names: Vec<_> = serving.map(|pod| pod["metadata"]["name"].as_str().unwrap()).collect();
    let terminal = open(&ns);
    // In trouble, this pane shows only when it is asked for.
    terminal.wait_for("STUCK");
    terminal.press("3");
    for (name, cost) in [(names[0], -1), (names[1], -2)] {
        ns.kubectl(&["annotate", "pod", name, &format!("controller.kubernetes.io/pod-deletion-cost={cost}")]);
        terminal.wait_for(&format!("Likely next: …{}", &name[name.len() - 5..]));
    }
    ns.patch("deploy/api", json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}));
    ns.kubectl(&["wait", "--for=delete", &format!("pod/{}", names[1]), "--timeout=120s"]);
    terminal.wait_for_all(&["1 extra, 1 allowed", &format!("Likely next: …{}", &names[0][names[0].len() - 5..])]);
}
