//! Makes a Rollout's pod template and its ReplicaSets' comparable, as `FindNewReplicaSet` does in the controller.
//!
//! The API server adds its defaults to a ReplicaSet's template, and not to a custom resource's. The controller adds a
//! hash, and perhaps labels, annotations and an anti-affinity rule.

use serde_json::{Value, json};

use super::HASH_LABEL;
use crate::rollout::model::template::Template;

/// Fields that the API leaves out when they are false or 0.
const OMITTED_WHEN_ZERO: [&str; 9] =
    ["hostNetwork", "hostPID", "hostIPC", "readOnly", "stdin", "stdinOnce", "tty", "hostPort", "initialDelaySeconds"];
/// Maps whose keys are the user's, and whose empty values count.
const FREE_MAPS: [&str; 5] = ["labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes"];

/// As the API server would store it in a ReplicaSet (`SetObjectDefaults_PodTemplate` in Kubernetes).
pub fn with_defaults(template: &Template) -> Template {
    let mut json = template.json();
    if let Some(spec) = json.get_mut("spec").filter(|spec| spec.is_object()) {
        drop_zeros(spec);
        let usual = json!({"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
            "securityContext": {}, "terminationGracePeriodSeconds": 30});
        fill(spec, &usual);
        if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
            spec["serviceAccount"] = account.clone();
            spec["serviceAccountName"] = account;
        }
        fill_within(spec);
    }
    Template::new(json)
}

fn drop_zeros(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zeros),
        Value::Object(fields) => fields.retain(|key, field| {
            if !FREE_MAPS.contains(&key.as_str()) {
                drop_zeros(field);
            }
            let is_zero = OMITTED_WHEN_ZERO.contains(&key.as_str()) && (*field == false || *field == 0);
            !is_zero && !field.is_null() && (*field != "" || key == "storageClassName")
        }),
        _ => {}
    }
}

fn fill(object: &mut Value, defaults: &Value) {
    let Some((fields, defaults)) = object.as_object_mut().zip(defaults.as_object()) else { return };
    for (key, default) in defaults {
        fields.entry(key).or_insert_with(|| default.clone());
    }
}

/// Each type that has defaults is known by the name of the field that holds it.
fn fill_within(parent: &mut Value) {
    let Value::Object(fields) = parent else { return };
    let is_volume = fields.contains_key("name");
    for (key, field) in fields.iter_mut().filter(|(key, _)| !FREE_MAPS.contains(&key.as_str())) {
        let items = match field {
            Value::Array(items) => items.as_mut_slice(),
            single => std::slice::from_mut(single),
        };
        for item in items {
            let defaults = match key.as_str() {
                "containers" | "initContainers" => json!({
                    "imagePullPolicy": pull_policy(item["image"].as_str().unwrap_or_default()),
                    "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}),
                "ports" => json!({"protocol": "TCP"}),
                "readinessProbe" | "livenessProbe" | "startupProbe" => {
                    json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3})
                }
                "httpGet" => json!({"path": "/", "scheme": "HTTP"}),
                "grpc" => json!({"service": ""}),
                "fieldRef" => json!({"apiVersion": "v1"}),
                "resourceFieldRef" => json!({"divisor": "0"}),
                "volumes" if item.as_object().is_some_and(|volume| volume.len() == 1) => json!({"emptyDir": {}}),
                "secret" | "configMap" | "downwardAPI" | "projected" if is_volume => json!({"defaultMode": 420}),
                "hostPath" => json!({"type": ""}),
                "serviceAccountToken" => json!({"expirationSeconds": 3600}),
                "volumeClaimTemplate" => json!({"metadata": {}}),
                "spec" => json!({"volumeMode": "Filesystem"}),
                "requests" | "limits" | "overhead" => {
                    let amounts = item.as_object_mut().into_iter().flat_map(|amounts| amounts.values_mut());
                    amounts.filter(|amount| amount.is_number()).for_each(|amount| *amount = amount.to_string().into());
                    continue;
                }
                _ => Value::Null,
            };
            fill(item, &defaults);
            fill_within(item);
        }
    }
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_none() => "Always",
        _ => "IfNotPresent",
    }
}

/// A ReplicaSet's template without what the controller added. `added` is the annotation that lists its metadata.
pub fn as_written(template: &Template, added: Option<&str>) -> Template {
    let mut json = template.json();
    let added: Value = added.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    for part in ["labels", "annotations"] {
        if let Some(Value::Object(entries)) = json.pointer_mut(&format!("/metadata/{part}")) {
            entries.retain(|key, _| key != HASH_LABEL && added[part].get(key).is_none());
        }
    }
    let is_added = |term: &Value| {
        let term = term.get("podAffinityTerm").unwrap_or(term);
        term["labelSelector"]["matchExpressions"][0]["key"] == HASH_LABEL
    };
    let rules = json.pointer_mut("/spec/affinity/podAntiAffinity").and_then(Value::as_object_mut);
    if let Some(rules) = rules.filter(|rules| rules.values().filter_map(Value::as_array).flatten().any(is_added)) {
        rules.values_mut().filter_map(Value::as_array_mut).for_each(|terms| terms.retain(|term| !is_added(term)));
        rules.retain(|_, terms| *terms != json!([]));
        for (parent, key) in [("/spec/affinity", "podAntiAffinity"), ("/spec", "affinity")] {
            if let Some(Value::Object(fields)) = json.pointer_mut(parent) {
                fields.retain(|name, field| name != key || *field != json!({}));
            }
        }
    }
    Template::new(json)
}
