//! Ingresses and HTTPRoutes, and the Services that they send to.

use serde_json::{Value, json};

use super::{Shop, api, await_seconds, define, object, service, state_of};
use crate::support::key;

fn ingress(backends: &[Value]) -> Value {
    let path = |(at, backend)| json!({"path": format!("/{at}"), "pathType": "Prefix", "backend": backend});
    let paths: Vec<_> = backends.iter().enumerate().map(path).collect();
    object(
        "networking.k8s.io/v1",
        "Ingress",
        "shop",
        json!({"rules": [{"host": "shop.test", "http": {"paths": paths}}]}),
    )
}

fn to(name: &str, port: Value) -> Value {
    json!({"service": {"name": name, "port": if port.is_string() { json!({"name": port}) } else { json!({"number": port}) }}})
}

#[test]
#[ignore = "needs a cluster"]
fn an_ingress_needs_its_service_and_port_unless_the_backend_is_no_ordinary_service() {
    let shop = Shop::new();
    let outside = object("v1", "Service", "outside", json!({"type": "ExternalName", "externalName": "example.test"}));
    let bucket = json!({"resource": {"apiGroup": "example.test", "kind": "Bucket", "name": "files"}});
    let ship = |backends: &[Value]| shop.ship(&[&api(), &service("api"), &outside, &ingress(backends)]);
    let unusual = [to("outside", 443.into()), to("redirect", "use-annotation".into()), bucket];
    ship(&[&[to("api", 80.into()), to("api", "http".into())], &unusual[..]].concat());
    assert_eq!(state_of(&shop.passes(), "Ingress", "shop"), "exists");
    shop.notes("Ingress shop has no address yet");

    ship(&[to("api", 8080.into())]);
    shop.fails("degraded", "no-traffic", "port 8080 of Service api, which has http (80)");
    ship(&[to("api", 80.into()), to("apii", 80.into())]);
    let line = shop.fails("degraded", "no-traffic", "Service apii, which does not exist. The release has Service api.");
    assert_eq!(line["causes"][0]["undoHelps"], "yes");
    let paths =
        ["shop.test/0 → svc/api:80 → deploy/api: 1 ready in rev 1", "shop.test/1 → svc/apii:80 ✗ no such Service"];
    assert!(paths.iter().all(|path| line["causes"][0]["evidence"].to_string().contains(path)), "{line}");

    let terminal = shop.ns.rolltop(&["helm/shop"]).terminal(120, 30);
    let screen = terminal.wait_for_all(&["ingress/shop", "no-traffic", "svc/apii:80 ✗ no such"]);
    assert!(!screen.contains("outside") && !screen.contains("Not checked"), "{screen}");
    let terminal = shop.ns.rolltop(&["deploy/api"]).terminal(160, 40);
    terminal.wait_for_all(&["→ svc/api:80", "svc/apii:80 ✗ no such Service", "1 ready in rev 1"]);
    terminal.press(key::CTRL_C);
}

#[test]
#[ignore = "needs a cluster"]
fn trouble_from_before_the_release_fails_the_gate_and_sets_off_no_undo() {
    let shop = Shop::new();
    let (mut broken, mut config) =
        (ingress(&[to("gone", 80.into())]), object("v1", "ConfigMap", "settings", Value::Null));
    shop.ship(&[&broken, &config]);
    await_seconds(1);
    broken["metadata"]["labels"] = json!({"helm.sh/chart": "shop-1.0.1"});
    config["data"] = json!({"A": "b"});
    shop.ship(&[&broken, &config]);
    let line = shop.fails("degraded", "no-traffic", "The release did not change it, so this is older");
    assert_eq!(line["causes"][0]["undoHelps"], "no");
    shop.status(&["--patience", "0s", "--undo-on-failure"]).run().exits(3);
    assert_eq!(shop.look()["revision"], 2);
}

#[test]
#[ignore = "needs a cluster"]
fn an_http_route_needs_the_services_that_get_requests() {
    let shop = Shop::new();
    define(&shop.ns, "gateway.networking.k8s.io", "HTTPRoute", "httproutes");
    let ship = |backends: Value| {
        let route =
            object("gateway.networking.k8s.io/v1", "HTTPRoute", "shop", json!({"rules": [{"backendRefs": backends}]}));
        shop.ship(&[&service("api"), &route]);
    };
    let (idle, other) = (json!({"name": "next", "port": 80, "weight": 0}), json!({"kind": "Bucket", "name": "files"}));
    ship(json!([{"name": "api", "port": 80}, idle, other]));
    shop.passes();
    ship(json!([{"name": "next", "port": 80}]));
    shop.fails("degraded", "no-traffic", "HTTPRoute shop sends to Service next, which does not exist");
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_moved_to_an_undeclared_port_is_a_note_that_the_list_shows() {
    let shop = Shop::new();
    let mut moved = service("api");
    shop.ship(&[&api(), &moved]);
    shop.passes();
    let table = shop.ns.rolltop(&["status"]).run().exits(0).prints("helm/shop");
    assert!(!table.stdout.contains("sends to"), "{table}");
    await_seconds(1);
    moved["spec"]["ports"][0]["targetPort"] = 9090.into();
    shop.ship(&[&api(), &moved]);
    shop.notes("Service api sends to port 9090");
    shop.ns.rolltop(&[]).terminal(160, 24).wait_for("Service api sends to port 9090");
}
