use serde_json::{Value, json};

use super::*;

fn pod(container: Value) -> Value {
    json!({"spec": {"containers": [container]}})
}

fn paths(old: Value, new: Value) -> Vec<String> {
    objects(&pod(old), &pod(new)).iter().map(|change| change.path.skip(3).to_string()).collect()
}

fn told(old: Value, new: Value) -> Vec<String> {
    objects(&old, &new).iter().map(ToString::to_string).collect()
}

#[test]
fn what_the_server_fills_in_or_rewrites_is_no_difference() {
    let rendered = json!({"name": "app", "env": [{"name": "A", "value": ""}], "args": null, "tty": false,
        "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        "readinessProbe": {"httpGet": {"port": 80}, "timeoutSeconds": 0}});
    let live = json!({"name": "app", "env": [{"name": "A"}], "terminationMessagePolicy": "File",
        "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}},
        "readinessProbe": {"httpGet": {"port": 80, "path": "/", "scheme": "HTTP"}, "timeoutSeconds": 1}});
    assert_eq!(paths(rendered, live), [""; 0]);
    let live = |version| json!({"metadata": {"resourceVersion": version}, "status": {"replicas": version}});
    assert_eq!(told(live(1), live(2)), [""; 0]);
}

#[test]
fn a_custom_resource_has_no_known_defaults() {
    let with = |spec| json!({"apiVersion": "a.example/v1", "spec": spec});
    assert_eq!(told(with(json!({})), with(json!({"tls": false}))), ["tls: false (new)"]);
}

#[test]
fn changes_are_found_by_name_in_lists() {
    let rendered = json!({"name": "app", "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
        "securityContext": {"allowPrivilegeEscalation": false}, "resources": {"limits": {"cpu": 1}}});
    let live = json!({"name": "app", "env": [{"name": "C", "value": "3"}, {"name": "B", "value": "9"}],
        "resources": {"limits": {"cpu": "1001m"}}});
    let want = ["env[A]", "env[B].value", "env[C]", "resources.limits.cpu", "securityContext.allowPrivilegeEscalation"];
    assert_eq!(paths(rendered, live), want);
}

#[test]
fn a_list_without_keys_is_told_by_the_items_that_differ() {
    let args = |args: &[&str]| pod(json!({"name": "app", "args": args}));
    assert_eq!(
        told(args(&["-v", "serve", "--zone=old", "--token", "one"]), args(&["serve", "--zone=new", "--token", "two"])),
        ["args[0]: -v (removed)", "args[1]: --zone=old → --zone=new", "args[3] changed"]
    );
    let rules = |verbs: &[&str]| json!({"rules": [{"verbs": ["get"]}, {"resources": ["pods"], "verbs": verbs}]});
    assert_eq!(told(rules(&["get", "list"]), rules(&["get"])), ["rules[1].verbs[1]: list (removed)"]);
}

#[test]
fn a_long_value_is_shown_where_it_differs() {
    let with = |end| json!({"data": {"OPTS": format!("{}{end}", "-x ".repeat(40))}});
    assert_eq!(told(with("a"), with("b")), ["OPTS: …x -x -x -x -x -x -x a → …x -x -x -x -x -x -x b"]);
}

#[test]
fn a_file_is_a_count_of_lines_and_keeps_every_changed_line_for_the_dashboard() {
    let with = |word| json!({"data": {"a.conf": format!("port 1\nhost {word}\nsame\nrequirepass {word}\n")}});
    let field = FieldChange::from(&objects(&with("old"), &with("new"))[0]);
    assert_eq!(field.to_string(), "a.conf changed in 2 lines");
    assert_eq!(serde_json::to_value(&field).unwrap(), json!({"key": "a.conf", "lineCount": 2}));
    let masked: Vec<_> = field.lines.iter().map(|line| &line.masked).collect();
    assert_eq!(masked, ["host old", "host new", "requirepass <masked>", "requirepass <masked>"]);
}

#[test]
fn a_manager_owns_an_item_by_its_own_keys() {
    let with = |host| json!({"ports": [{"name": "web", "containerPort": 80, "protocol": "TCP", "hostPort": host}]});
    let path = &objects(&with(1), &with(2))[0].path;
    let fields =
        |port| json!({"f:ports": {format!(r#"k:{{"containerPort":{port},"protocol":"TCP"}}"#): {"f:hostPort": {}}}});
    assert_eq!(path.to_string(), "ports[web].hostPort");
    assert_eq!([80, 81].map(|port| path.ownership(&fields(port), &with(2))), [Some(3), None]);
    assert_eq!(path.ownership(&json!({"f:ports": {}}), &with(2)), Some(1));
}
