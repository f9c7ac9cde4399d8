//! What the lab cannot stage, since it runs no webhook. The rest is tested against the real API server.

use super::*;

fn deployment(image: &str, cpu: &str) -> Value {
    let app = json!({"name": "app", "image": image, "resources": {"requests": {"cpu": cpu}}});
    json!({"kind": "Deployment", "metadata": {"name": "api"}, "spec": {"template": {"spec": {"containers": [app]}}}})
}

/// The object after `file` was applied, and a webhook made `stored` of it and added a container.
fn live(file: &Value, mut stored: Value, operation: &str) -> Value {
    let app = json!({".": {}, "f:name": {}, "f:image": {}, "f:resources": {"f:requests": {"f:cpu": {}}}});
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {r#"k:{"name":"app"}"#: app}}}}});
    stored["metadata"]["managedFields"] = json!([{"manager": "kubectl", "operation": operation, "fieldsV1": fields}]);
    stored["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "proxy"}));
    if operation == "Update" {
        stored["metadata"]["annotations"] = json!({LAST_APPLIED: file.to_string()});
    }
    stored
}

fn is_applied(file: &Value, live: &Value) -> bool {
    matches!(Comparison::new(file, live).standing(std::slice::from_ref(live)), Standing::Applied(_))
}

#[test]
fn a_webhooks_rewriting_raises_no_alarm_and_hides_no_newer_file() {
    let file = deployment("docker.io/shop/app:v1", "0.5");
    for (operation, cpu) in [("Update", "100m"), ("Apply", "500m")] {
        let live = live(&file, deployment("mirror.invalid/app:v1@sha256:0a", cpu), operation);
        assert!(is_applied(&file, &live), "{operation}");
        for newer in [deployment("docker.io/shop/app:v11", "0.5"), deployment("docker.io/shop/app:v1", "2")] {
            assert!(!is_applied(&newer, &live), "{operation}: {newer}");
        }
    }
}

#[test]
fn only_a_quantity_has_other_spellings() {
    let config = |version| json!({"data": {"version": version}});
    assert!(!is_applied(&config("1.10"), &config("1.1")));
}

#[test]
fn a_file_that_only_names_an_object_asks_for_nothing() {
    let file = deployment("app:v1", "1");
    assert!(is_applied(
        &json!({"kind": "Deployment", "metadata": {"name": "api"}}),
        &live(&file, file.clone(), "Update")
    ));
}
