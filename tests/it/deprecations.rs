//! `rolltop deprecations`.

use std::io::Write;

use serde_json::{Value, json};

use crate::helm;
use crate::support::{Namespace, READ_CORE, Rolltop, deployment, rolltop, until};

fn event(id: &str, stage: &str, api: &str, resource: &str, minute: u32) -> Value {
    let (group, version) = api.split_once('/').unwrap();
    json!({"kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": id, "stage": stage,
        "user": {"username": "ci"}, "userAgent": "deployer/1.0",
        "objectRef": {"apiGroup": group, "apiVersion": version, "resource": resource},
        "requestReceivedTimestamp": format!("2021-03-02T14:{minute:02}:00.000000Z")})
}

fn ingress(id: &str, stage: &str, minute: u32) -> String {
    format!("{}\n", event(id, stage, "extensions/v1beta1", "ingresses", minute))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn from_stdin(log: impl Into<Vec<u8>>, args: &[&str]) -> Rolltop {
    rolltop(["deprecations", "--audit-log", "-"]).args(args).stdin(log)
}

/// The named fields of each finding.
fn fields(report: &Value, names: &[&str]) -> Vec<Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|finding| names.iter().map(|name| finding[name].clone()).collect()).collect()
}

#[test]
fn a_request_counts_once_across_stages_and_files() {
    let current = event("c", "ResponseComplete", "apps/v1", "deployments", 3);
    let stdin = format!("{}{}{current}\r\n", ingress("b", "ResponseStarted", 9), ingress("b", "ResponseComplete", 9));
    let command = from_stdin(stdin, &["one.log", "two.gz", "-o", "json"]);
    let one =
        format!("\u{feff}{}{{\"torn\n\n{}", ingress("a", "RequestReceived", 1), ingress("a", "ResponseComplete", 1));
    std::fs::write(command.home().join("one.log"), one).unwrap();
    let members = [gzip(&ingress("b", "RequestReceived", 9)), gzip(&ingress("d", "RequestReceived", 5))];
    std::fs::write(command.home().join("two.gz"), members.concat()).unwrap();
    let report = command.run().exits(3).json();
    let names = ["api", "resource", "removedIn", "replacement", "user", "userAgent", "count", "first", "last"];
    let want = json!([
        "extensions/v1beta1",
        "ingresses",
        "1.22",
        "networking.k8s.io/v1",
        "ci",
        "deployer/1.0",
        3,
        "2021-03-02T14:01:00Z",
        "2021-03-02T14:09:00Z"
    ]);
    assert_eq!(fields(&report, &names), [want]);
    assert_eq!(json!([report["schema"], report["auditLog"]]), json!([1, {"events": 7, "badLines": 1}]));
    assert_eq!(report["unchecked"], json!(["1 bad line, the first at one.log:2"]));
}

#[test]
fn the_target_release_decides_what_is_reported_and_the_status() {
    let judged = |version| from_stdin(ingress("a", "ResponseComplete", 1), &["--target-version", version]).run();
    judged("1.13").exits(0).prints("No API in use is deprecated");
    judged("1.21").exits(0).prints("to be removed in 1.22; use networking.k8s.io/v1");
    judged("v1.22.3").exits(3).prints("✗ extensions/v1beta1 Ingress: removed in 1.22").prints("1×  ci  deployer/1.0");
    judged("soon").exits(2).complains("such as 1.32");
}

#[test]
fn annotations_reveal_apis_that_the_table_lacks() {
    let mut marked = event("a", "ResponseComplete", "example.com/v1alpha1", "widgets", 1);
    let received = event("a", "RequestReceived", "example.com/v1alpha1", "widgets", 1);
    marked["annotations"] = json!({"k8s.io/deprecated": "true", "k8s.io/removed-release": "1.40"});
    marked["userAgent"] = "\x1b[2Jagent".into();
    let batch = json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": [received, marked]}).to_string();
    let report = from_stdin(batch.clone(), &["--target-version=1.39", "-o", "json"]).run().exits(0).json();
    assert_eq!(fields(&report, &["resource", "removedIn", "count"]), [json!(["widgets", "1.40", 1])]);
    from_stdin(batch, &[]).run().exits(3).prints(r"\x1b[2Jagent");
}

#[test]
fn a_log_that_shows_nothing_is_no_all_clear() {
    for log in ["", "I0302 14:02:31 starting\n", r#"{"kind":"Event","apiVersion":"v1","reason":"Pulled"}"#] {
        from_stdin(log, &[]).run().exits(1).complains("holds no audit events");
    }
    rolltop(["deprecations", "--audit-log", "none.log"]).run().exits(1).complains("cannot open none.log");
    let packed = gzip(&(0..5000).map(|id| ingress(&id.to_string(), "ResponseComplete", 1)).collect::<String>());
    from_stdin(&packed[..packed.len() / 2], &[])
        .run()
        .exits(1)
        .prints("Ingress")
        .complains("cannot read standard input from line");
}

#[test]
fn a_terminal_is_shown_progress() {
    let command = rolltop(["deprecations", "--audit-log", "audit.log"]);
    std::fs::write(command.home().join("audit.log"), ingress("a", "ResponseComplete", 1)).unwrap();
    let mut terminal = command.terminal(120, 24);
    terminal.exits(3);
    assert!(!terminal.wait_for("Ingress").contains(" left"));
    assert!(String::from_utf8_lossy(&terminal.raw()).contains(" left"));
}

/// `v1 Endpoints` is the one API that a default cluster warns of, and only from 1.33.
fn warns_of_endpoints(ns: &Namespace) -> bool {
    ns.try_kubectl(&["get", "endpoints"], "").stderr.contains("deprecated")
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn real_calls_are_found_in_the_real_audit_log() {
    let ns = Namespace::new("audited");
    let caller = ns.account("caller", &[("", "endpoints", "list,watch")]);
    let path = format!("/api/v1/namespaces/{}/endpoints", ns.name);
    for query in ["", "?watch=1&timeoutSeconds=1"] {
        ns.kubectl(&["--kubeconfig", caller.to_str().unwrap(), "get", "--raw", &format!("{path}{query}")]);
    }
    // Older servers write no annotation, so there the table has to find them.
    let target = if warns_of_endpoints(&ns) { "1.20" } else { "1.33" };
    let calls = || {
        let command = rolltop(["deprecations", "-o", "json", "--target-version", target, "--audit-log"]);
        let all = fields(&command.arg(ns.cluster.audit_log()).run().json(), &["user", "api", "resource", "count"]);
        all.into_iter().filter(|finding| finding[0] == ns.user("caller")).collect::<Value>()
    };
    until("both calls", calls, |found| *found == json!([[ns.user("caller"), "v1", "endpoints", 2]]));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_version_that_a_client_used_is_found_where_it_survives() {
    let ns = Namespace::new("traces");
    helm::upgrade(&ns, 3, &["--set", "replicas=0,endpoints=true"]);
    ns.apply(deployment("old", 0));
    let applied = json!({"apiVersion": "extensions/v1beta1", "kind": "Deployment"}).to_string();
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": applied});
    ns.patch("deploy/old", json!({"metadata": {"annotations": annotations}}));
    let search = |args: &[&str]| ns.rolltop(&["deprecations", "-o", "json", "--target-version=1.33"]).args(args).run();

    let of_release = search(&["api"]).exits(0).json();
    assert_eq!(fields(&of_release, &["kind", "release"]), [json!(["Endpoints", format!("{}/api #1", ns.name)])]);
    let by_default = ns.rolltop(&["deprecations", "old"]).run().exits(3);
    by_default.prints("extensions/v1beta1 Deployment: removed in 1.16; use apps/v1").prints("kubectl apply");

    let own =
        [json!(["last-applied", format!("{}/old", ns.name)]), json!(["managed-fields", format!("{}/legacy", ns.name)])];
    for scope in [&[][..], &["-A"]] {
        let output = search(scope).exits(3);
        let found = fields(&output.json(), &["source", "object"]);
        assert!(own.iter().all(|finding| found.contains(finding)), "{output}");
        if warns_of_endpoints(&ns) {
            assert!(found.contains(&json!(["metric", null])), "{output}");
            assert_eq!(output.stderr.matches("Warning: v1 Endpoints is deprecated").count(), 1, "{output}");
        }
    }

    assert!(
        !ns.requests().iter().any(|request| request.uri.contains("/extensions/") || request.uri.contains("/v2beta"))
    );

    let record = json!({"version": 2, "info": {}, "manifest": "apiVersion: batch/v1beta1\nkind: CronJob"});
    helm::store(&ns, 2, "deployed", record.to_string().as_bytes());
    ns.rolltop(&["deprecations", "api"]).run().exits(3).prints("batch/v1beta1 CronJob").prints("before the cluster");

    let reader = ns.account("reader", READ_CORE);
    let limited = |args: &[&str]| ns.rolltop(args).kubeconfig(&reader).run();
    limited(&["deprecations", "api"]).exits(0).prints("not everything was checked").prints("may not read");
    limited(&["deprecations"]).exits(3).prints("metrics: not permitted").prints("ingresses");
    ns.cluster.rolltop(&["deprecations", "-n", "no-such-namespace"]).run().exits(1).complains("not found");
}
