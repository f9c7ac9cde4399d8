//! Compares what a chart rendered with what the API server holds, leaving out what the server fills in.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::rollout::model::quantity::Quantity;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Field(String),
    /// The item of a list whose `key` has this value.
    Item {
        key: &'static str,
        value: Value,
    },
}

impl Step {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Field(name) => Some(name),
            Self::Item { value, .. } => value.as_str(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Added(Value),
    Removed(Value),
    Changed { rendered: Value, live: Value },
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub path: Vec<Step>,
    pub change: Change,
    /// A pull policy that does not suit the image may still be the default for an earlier one.
    pub maybe_default: bool,
}

/// `spec.template.spec.containers[app].image`.
pub fn path_text(path: &[Step]) -> String {
    let steps = path.iter().map(|step| match step {
        Step::Field(name) => format!(".{name}"),
        Step::Item { value: Value::String(name), .. } => format!("[{name}]"),
        Step::Item { value, .. } => format!("[{value}]"),
    });
    steps.collect::<String>().trim_start_matches('.').into()
}

/// The labels, annotations and spec of two workloads.
pub fn workloads(rendered: &Value, live: &Value) -> Vec<Difference> {
    let part = |object: &Value| {
        let metadata = &object["metadata"];
        let mut labels = metadata["labels"].clone();
        let mut annotations = metadata["annotations"].clone();
        if let Some(labels) = labels.as_object_mut() {
            labels
                .retain(|key, _| key != "app.kubernetes.io/managed-by" && !key.starts_with("helm.toolkit.fluxcd.io/"));
        }
        if let Some(annotations) = annotations.as_object_mut() {
            annotations.retain(|key, _| !BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix)));
        }
        let mut spec = object["spec"].clone();
        // The server adds a type and a status to each of a StatefulSet's claim templates.
        let claims = spec.get_mut("volumeClaimTemplates").and_then(Value::as_array_mut).into_iter().flatten();
        for claim in claims.filter_map(Value::as_object_mut) {
            claim.retain(|key, _| key == "metadata" || key == "spec");
        }
        serde_json::json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
    };
    differences(&part(rendered), &part(live))
}

/// Annotations that Helm, kubectl and the controller keep for themselves.
const BOOKKEEPING: [&str; 5] = [
    "meta.helm.sh/",
    "deprecated.daemonset.template.generation",
    "deployment.kubernetes.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
];

/// Maps whose keys are the user's, so that no rule about field names applies inside them.
const FREE_MAPS: [&str; 8] =
    ["labels", "annotations", "nodeSelector", "matchLabels", "limits", "requests", "overhead", "volumeAttributes"];

/// Fields where zero or false differs from absent. Elsewhere the server drops them.
const ZERO_MATTERS: [&str; 15] = [
    "replicas",
    "revisionHistoryLimit",
    "maxSurge",
    "maxUnavailable",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
    "automountServiceAccountToken",
    "enableServiceLinks",
    "hostUsers",
    "allowPrivilegeEscalation",
    "runAsNonRoot",
    "runAsUser",
    "runAsGroup",
    "fsGroup",
    "defaultMode",
];

/// Whether the server would fill this in (pkg/apis/{apps,core}/v1/defaults.go).
fn is_default(parent: &str, field: &str, value: &Value) -> bool {
    match (parent, field) {
        ("spec", "replicas") | (_, "timeoutSeconds" | "successThreshold") => value == 1,
        ("spec", "revisionHistoryLimit") | (_, "periodSeconds") => value == 10,
        ("spec", "progressDeadlineSeconds") => value == 600,
        ("spec", "terminationGracePeriodSeconds") => value == 30,
        ("spec", "dnsPolicy") => value == "ClusterFirst",
        ("spec", "restartPolicy") => value == "Always",
        ("spec", "schedulerName") => value == "default-scheduler",
        ("spec", "podManagementPolicy") => value == "OrderedReady",
        ("persistentVolumeClaimRetentionPolicy", _) => value == "Retain",
        ("strategy" | "updateStrategy", "type") => value == "RollingUpdate",
        ("fieldRef", "apiVersion") => value == "v1",
        ("resourceFieldRef", "divisor") => value == "0",
        ("serviceAccountToken", "expirationSeconds") => value == 3600,
        ("httpGet", "scheme") => value == "HTTP",
        ("httpGet", "path") => value == "/",
        ("ports", "protocol") => value == "TCP",
        ("spec", "volumeMode") => value == "Filesystem",
        (_, "failureThreshold") => value == 3,
        (_, "defaultMode") => value == 0o644,
        (_, "terminationMessagePath") => value == "/dev/termination-log",
        (_, "terminationMessagePolicy") => value == "File",
        _ => false,
    }
}

/// A Deployment's budgets are under `strategy`, and the other kinds' under `updateStrategy`.
fn is_default_budget(path: &[Step], value: &Value) -> bool {
    let names: Vec<_> = path.iter().filter_map(Step::name).collect();
    match names.as_slice() {
        ["spec", "strategy", "rollingUpdate", _] => value == "25%",
        ["spec", "updateStrategy", "rollingUpdate", "maxSurge"] => value == 0,
        ["spec", "updateStrategy", "rollingUpdate", "maxUnavailable"] => value == 1,
        _ => false,
    }
}

fn default_pull_policy(container: &Value) -> Option<&'static str> {
    let image = container.get("image")?.as_str()?.rsplit('/').next()?;
    let is_latest = image.split('@').next()?.ends_with(":latest") || !image.contains(':');
    Some(if is_latest { "Always" } else { "IfNotPresent" })
}

pub fn differences(rendered: &Value, live: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    walk(&mut Vec::new(), prune("", rendered, false).as_ref(), prune("", live, false).as_ref(), &mut found);
    found
}

/// Drops what means the same as absent. `name` is the field that holds `value`.
fn prune(name: &str, value: &Value, drop_defaults: bool) -> Option<Value> {
    match value {
        Value::Object(fields) if FREE_MAPS.contains(&name) => {
            let mut fields = fields.clone();
            fields.retain(|key, value| !value.is_null() && key != "pod-template-hash");
            (!fields.is_empty()).then_some(fields.into())
        }
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, value)| !(drop_defaults && is_default(name, key, value)));
            let mut kept: Map<_, _> =
                kept.filter_map(|(key, value)| Some((key.clone(), prune(key, value, drop_defaults)?))).collect();
            // The server mirrors the account's name into this older field.
            if let Some(account) = kept.remove("serviceAccount") {
                kept.entry("serviceAccountName").or_insert(account);
            }
            (!kept.is_empty()).then_some(kept.into())
        }
        Value::Array(items) => {
            let item = |item: &Value| match item {
                Value::Object(_) => prune(name, item, drop_defaults).unwrap_or_else(|| Map::new().into()),
                _ => item.clone(),
            };
            (!items.is_empty()).then(|| items.iter().map(item).collect())
        }
        Value::Null => None,
        _ => (ZERO_MATTERS.contains(&name) || !(value == "" || value == false || value == 0)).then(|| value.clone()),
    }
}

/// The last two field names on a path.
fn names(path: &[Step]) -> (&str, &str) {
    let mut fields = path.iter().rev().filter_map(|step| match step {
        Step::Field(name) => Some(name.as_str()),
        Step::Item { .. } => None,
    });
    let field = fields.next().unwrap_or_default();
    (fields.next().unwrap_or_default(), field)
}

fn walk(path: &mut Vec<Step>, rendered: Option<&Value>, live: Option<&Value>, found: &mut Vec<Difference>) {
    if let Some(children) = children(path, rendered, live) {
        for (step, rendered, live) in children {
            path.push(step);
            walk(path, rendered, live, found);
            path.pop();
        }
        return;
    }
    let (parent, field) = names(path);
    let plain = |value: &Value| match value {
        Value::Object(_) | Value::Array(_) => prune(field, value, true).unwrap_or_default(),
        _ => value.clone(),
    };
    let change = match (rendered, live) {
        (Some(one), None) | (None, Some(one)) if is_default(parent, field, one) || is_default_budget(path, one) => {
            return;
        }
        (Some(a), Some(b)) if plain(a) == plain(b) || same_quantity(parent, field, a, b) => return,
        (Some(rendered), Some(live)) => Change::Changed { rendered: plain(rendered), live: plain(live) },
        (Some(rendered), None) => Change::Removed(plain(rendered)),
        (None, Some(live)) => Change::Added(plain(live)),
        (None, None) => return,
    };
    let maybe_default = matches!(field, "imagePullPolicy" | "pullPolicy")
        && matches!(&change, Change::Added(policy) if policy != "Never");
    found.push(Difference { path: path.clone(), change, maybe_default });
}

type Child<'a> = (Step, Option<&'a Value>, Option<&'a Value>);

/// The parts to compare one by one, or `None` where the two are compared whole.
fn children<'a>(path: &[Step], rendered: Option<&'a Value>, live: Option<&'a Value>) -> Option<Vec<Child<'a>>> {
    let both = || [rendered, live].into_iter().flatten();
    let lone_item = matches!(path.last(), Some(Step::Item { .. })) && both().count() == 1;
    if both().all(Value::is_object) && !lone_item {
        let mut keys: BTreeSet<_> = both().filter_map(Value::as_object).flat_map(Map::keys).collect();
        let policies: Vec<_> = both().filter_map(|container| container.get("imagePullPolicy")).collect();
        if let [policy] = policies.as_slice()
            && both().filter_map(default_pull_policy).any(|default| *policy == default)
        {
            keys.retain(|key| *key != "imagePullPolicy");
        }
        let child =
            |key: &String| (Step::Field(key.clone()), rendered.and_then(|v| v.get(key)), live.and_then(|v| v.get(key)));
        return Some(keys.into_iter().map(child).collect());
    }
    let key = match names(path).1 {
        "volumeMounts" => "mountPath",
        "ports" if path.len() == 2 => "port",
        "ports" => "containerPort",
        _ => "name",
    };
    let index = |list: Option<&'a Value>| {
        let Some(list) = list else { return Some(Default::default()) };
        let items = list.as_array()?;
        let index: std::collections::BTreeMap<_, _> =
            items.iter().filter_map(|item| Some((item.get(key)?.to_string(), item))).collect();
        (index.len() == items.len()).then_some(index)
    };
    let (rendered, live) = (index(rendered)?, index(live)?);
    let added = live.iter().filter(|(id, _)| !rendered.contains_key(*id));
    let child = |(id, item): (&String, &&Value)| {
        (Step::Item { key, value: item[key].clone() }, rendered.get(id).copied(), live.get(id).copied())
    };
    Some(rendered.iter().chain(added).map(child).collect())
}

/// The server rewrites `0.5` as `500m`, and `1024Mi` as `1Gi`.
fn same_quantity(parent: &str, field: &str, a: &Value, b: &Value) -> bool {
    let amount = |value: &Value| Quantity::parse(&crate::rollout::model::diff::written(value));
    (matches!(parent, "limits" | "requests" | "overhead") || matches!(field, "sizeLimit" | "divisor"))
        && amount(a).is_some_and(|a| Some(a) == amount(b))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(rendered: Value, live: Value) -> Vec<String> {
        let pod = |container| json!({"spec": {"containers": [container]}});
        let found = differences(&pod(rendered), &pod(live));
        found.iter().map(|d| path_text(&d.path).replace("spec.containers[app].", "")).collect()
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
    }

    #[test]
    fn changes_are_found_by_name_in_lists() {
        let rendered = json!({"name": "app", "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
            "securityContext": {"allowPrivilegeEscalation": false}, "resources": {"limits": {"cpu": 1}}});
        let live = json!({"name": "app", "env": [{"name": "C", "value": "3"}, {"name": "B", "value": "9"}],
            "resources": {"limits": {"cpu": "1001m"}}});
        let want =
            ["env[A]", "env[B].value", "env[C]", "resources.limits.cpu", "securityContext.allowPrivilegeEscalation"];
        assert_eq!(paths(rendered, live), want);
    }
}
