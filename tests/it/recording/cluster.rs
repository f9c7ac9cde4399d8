//! Real rollouts, recorded.

use serde_json::{Value, json};

use super::{export, text};
use crate::support::{Namespace, codes, deployment, key};

const FOR_EVER: [&str; 4] = ["--patience", "1h", "--stable-for", "1h"];

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_real_rollout_replays_to_the_lines_that_were_printed() {
    let ns = Namespace::new("replayed");
    ns.deploy(2);
    ns.release("missing");
    let file = ns.file("run.jsonl.gz", "an older file");
    let mut status = ns.follow(&[&FOR_EVER[..], &["--record", file.to_str().unwrap(), "--record-overwrite"]].concat());
    status.state("stuck");
    ns.kubectl(&["scale", "deploy/api", "--replicas=1"]);
    status.json("the scaling", |line| line["budget"]["replicas"] == 1 && line["budget"]["footprint"] == 2);
    ns.kubectl(&["rollout", "undo", "deploy/api"]);
    let live = status.finish().exits(5);
    assert!(live.json_lines().len() > 2);
    assert_eq!(export(&file, "json").exits(0).stdout, live.stdout);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn planted_secrets_are_in_no_recording_or_export() {
    let ns = Namespace::new("planted");
    ns.kubectl(&["create", "secret", "generic", "db", "--from-literal=password=PLANTED-in-a-secret"]);
    ns.kubectl(&["create", "configmap", "settings", "--from-literal=url=PLANTED-in-a-configmap"]);
    ns.apply(deployment("api-neighbour", 0));
    let mut api = deployment("api", 1);
    let shell = |script: &str| json!(["sh", "-c", format!("{script} # PLANTED-in-a-command")]);
    let container = |name: &str, mut fields: Value| {
        (fields["name"], fields["image"]) = (name.into(), "lab.invalid/app:v1".into());
        fields["env"] = json!([{"name": "TOKEN", "value": "PLANTED-in-env"}]);
        fields["envFrom"] = json!([{"secretRef": {"name": "db"}}, {"configMapRef": {"name": "settings"}}]);
        fields
    };
    let idle = shell("sleep 3600");
    let tell = shell("echo $password $url $TOKEN; exit 1");
    let request = json!({"port": 9, "path": "/ok?key=PLANTED-in-a-query", "httpHeaders": [{"name": "K", "value": "PLANTED-in-a-header"}]});
    api["metadata"]["annotations"] = json!({"note": "PLANTED-in-an-annotation", "kubernetes.io/change-cause": "kubectl set env OLD=PLANTED-in-a-cause"});
    api["spec"]["template"]["metadata"]["annotations"] = json!({"vault": "PLANTED-in-the-template"});
    api["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 1.into();
    api["spec"]["template"]["spec"]["containers"] = json!([
        container(
            "crashes",
            json!({"command": tell, "args": ["--key=PLANTED-in-an-arg"], "terminationMessagePolicy": "FallbackToLogsOnError"})
        ),
        container(
            "probed",
            json!({"command": idle, "readinessProbe": {"exec": {"command": tell}, "periodSeconds": 2}})
        ),
        container("asked", json!({"command": idle, "readinessProbe": {"httpGet": request, "periodSeconds": 2}})),
        container("absent", json!({"command": ["/PLANTED-in-a-program"]})),
        container("hooked", json!({"command": idle, "lifecycle": {"postStart": {"exec": {"command": tell}}}})),
    ]);
    ns.apply(api);

    let program = ns.rolltop(&["api", "--record", "live.jsonl"]);
    let mut dashboard = program.terminal(200, 120);
    dashboard.wait_for("recording");
    ns.kubectl(&["scale", "deploy/api-neighbour", "--replicas=1"]);
    dashboard.wait_for("[1] Budgets");
    dashboard.press("e");
    // What follows would prove nothing if the secrets had never reached rolltop.
    dashboard.wait_for_all(&["PLANTED-in-a-configmap", "/ok?<masked>", "PLANTED-in-a-program", "PostStart"]);
    dashboard.press(key::CTRL_S);
    dashboard.wait_for("Saved rolltop-");
    dashboard.press("q");
    dashboard.exits(0);

    let files = program.home().read_dir().unwrap().map(|file| file.unwrap().path());
    let files: Vec<_> = files.filter(|file| file.to_string_lossy().contains(".jsonl")).collect();
    assert_eq!(files.len(), 2);
    for file in files {
        let exports = ["json", "markdown", "cast"].map(|format| export(&file, format).exits(0).stdout);
        for line in exports.iter().chain([&text(&file)]).flat_map(|text| text.lines()) {
            assert!(!line.contains("PLANTED") && !line.contains("neighbour-"), "{line}");
        }
        let last = export(&file, "json").json_lines().pop().unwrap();
        assert!(last["revision"] == 1 && !codes(&last["causes"]).is_empty(), "{last:#}");
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn several_deployments_share_a_file() {
    let ns = Namespace::new("several");
    ["api", "web"].into_iter().for_each(|name| ns.apply(deployment(name, 0)));
    ["api", "web"].into_iter().for_each(|name| ns.settle_named(name));
    let program = ns.rolltop(&["status", "api", "web", "--watch=false", "--record", "both.jsonl"]);
    program.run().exits(0);
    let file = program.home().join("both.jsonl");
    export(&file, "markdown").exits(0).prints("Never in trouble: deploy/api, deploy/web.");
    crate::support::rolltop(["export", "--full"]).arg(&file).run().exits(0).prints("/api\n").prints("/web\n");
    let of = |name| crate::support::rolltop(["export", "-o", "json"]).arg(&file).arg(name).run();
    assert!(of("deploy/web").exits(0).json_lines().iter().all(|line| line["name"] == "web"));
    of("db").exits(1).complains("db is not in").complains("/web");
}
