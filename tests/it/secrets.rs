//! No command prints a password from the cluster's text, unless `--show-secrets` asks for it.

mod everywhere;

use serde_json::json;

use crate::support::{Namespace, deployment, rolltop, until};

/// Every password in these tests begins with this.
const PASSWORD: &str = "hunter2";

/// Waits until the command shows all of `secrets` when asked to, and then requires that it shows none unasked.
#[track_caller]
fn masks(ns: &Namespace, args: &[&str], secrets: &[&str], readable: &str) {
    let command = ns.rolltop(args);
    let shown = command.clone().arg("--show-secrets");
    let holds_all = |text: &str| secrets.iter().all(|secret| text.contains(&format!("{PASSWORD}-{secret}")));
    until("the secrets to be shown", || shown.run(), |output| holds_all(&output.stdout));
    let masked = || {
        let output = command.run();
        assert!(!output.to_string().contains(PASSWORD), "{output}");
        output
    };
    until("the words round them", masked, |output| output.stdout.contains(readable));
}

#[test]
#[ignore = "needs a cluster"]
fn what_containers_and_probes_say_is_masked() {
    let ns = Namespace::new("secrets-status");
    let crashes = "echo \"login refused for $DB_PASSWORD\"; echo 'error: postgres://app:hunter2-url@db'; \
        echo 'using password=hunter2-log'; echo 'gave up: password=hunter2-message' > /dev/termination-log; exit 1";
    let containers = [
        ("api", json!({"command": ["sh", "-c", crashes], "env": [{"name": "DB_PASSWORD", "value": "hunter2-env"}]})),
        (
            "http",
            json!({"readinessProbe": {"httpGet": {"path": "/ok?k=hunter2-query", "port": 1}, "periodSeconds": 1}}),
        ),
        (
            "exec",
            json!({"readinessProbe": {"exec": {"command": ["sh", "-c", "echo token=hunter2-$0; exit 1", "exec"]}, "periodSeconds": 1}}),
        ),
    ];
    for (name, mut container) in containers {
        container["name"] = "app".into();
        container["image"] = "lab.invalid/app:v1".into();
        let mut object = deployment(name, 1);
        object["spec"]["template"]["spec"]["containers"][0] = container;
        ns.apply(object);
    }
    for format in ["text", "json"] {
        let status = |name| ["status", name, "--watch=false", "-o", format];
        masks(&ns, &status("api"), &["env", "url", "log", "message"], "error: postgres://app:<masked>@db");
        masks(&ns, &status("http"), &["query"], "GET /ok?<masked> on port 1");
        masks(&ns, &status("exec"), &["exec"], "token=<masked>");
    }
    let list = ns.rolltop(&[]).terminal(220, 24);
    list.wait_for_all(&["gave up: password=<masked>", "/ok?<masked>", "token=<masked>"]);
    assert!(!String::from_utf8_lossy(&list.raw()).contains(PASSWORD));
    ns.rolltop(&["--show-secrets"]).terminal(220, 24).wait_for("password=hunter2-message");
}

#[test]
#[ignore = "needs a cluster"]
fn change_causes_and_templates_are_masked() {
    let ns = Namespace::new("secrets-history");
    ns.deploy(0);
    let cause = "deploy.sh --password hunter2-flag --from https://ci:hunter2-url@git.example/shop";
    let container = json!({"name": "app", "env": [{"name": "API_TOKEN", "value": "hunter2-env"}]});
    ns.patch(
        "deploy/api",
        json!({"metadata": {"annotations": {"kubernetes.io/change-cause": cause}},
            "spec": {"template": {"spec": {"containers": [container]}}}}),
    );
    let readable = "deploy.sh --password <masked> --from https://ci:<masked>@git.example/shop";
    for format in ["text", "json"] {
        masks(&ns, &["history", "api", "-o", format], &["flag", "url"], readable);
        masks(&ns, &["history", "api", "--revision", "2", "-o", format], &["flag", "env"], "API_TOKEN");
        masks(&ns, &["diff", "api", "-o", format], &["env"], "API_TOKEN");
    }
    masks(&ns, &["status", "api", "--watch=false", "-o", "json"], &["flag", "url"], readable);
    ns.patch_container(json!({"env": [{"name": "API_TOKEN", "value": "hunter2-next"}]}));
    ns.settle();
    masks(&ns, &["undo", "api", "--dry-run"], &["env", "next"], "API_TOKEN");

    // A recording is masked whatever the screen shows.
    let file = ns.file("secrets.jsonl.gz", "");
    std::fs::remove_file(&file).unwrap();
    ns.rolltop(&["status", "api", "--watch=false", "--show-secrets"]).arg("--record").arg(&file).run().exits(0);
    let replayed = rolltop(["export", "--format=json", "--show-secrets"]).arg(&file).run().exits(0);
    assert!(!replayed.prints("deploy.sh --password [masked-").stdout.contains(PASSWORD));
}
