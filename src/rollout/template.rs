//! A pod template, kept whole so that an undo loses no field, with a typed view beside it.

use serde::Deserialize;
use serde_json::Value;

use super::quantity::Quantity;
use super::spec::{Labels, PodSpec};

pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

#[derive(Clone, Debug)]
pub struct Template {
    /// As the API server gave it.
    pub json: Value,
    /// Without `pod-template-hash` and the nulls that servers add: what people should see.
    pub plain: Value,
    pub labels: Labels,
    pub spec: PodSpec,
}

impl Template {
    pub fn new(json: Value) -> Self {
        let mut plain = json.clone();
        remove_hash(&mut plain);
        tidy(&mut plain);
        let labels = plain.pointer("/metadata/labels").and_then(|v| Labels::deserialize(v).ok()).unwrap_or_default();
        let spec = plain.get("spec").and_then(|v| PodSpec::deserialize(v).ok()).unwrap_or_default();
        Self { json, plain, labels, spec }
    }

    /// The controller's test for "this ReplicaSet is that template's".
    pub fn same_as(&self, other: &Self) -> bool {
        same(&self.plain, &other.plain)
    }

    /// Whether this is what applying `applied` over `base` gives. An apply leaves the fields that it does not name,
    /// and a manifest never names a restart.
    pub fn is_applied_over(&self, applied: &Self, base: &Self) -> bool {
        let [result, applied_fields, base_fields] = [self, applied, base].map(Self::without_restart);
        self.same_as(applied) || (!same(&result, &base_fields) && overlays(&result, &applied_fields, &base_fields))
    }

    pub fn without_restart(&self) -> Value {
        self.without(&[format!("/metadata/annotations/{}", RESTARTED_AT.replace('/', "~1"))])
    }

    /// Whether they are the same but for what is under these JSON pointers.
    pub fn same_outside(&self, other: &Self, pointers: &[String]) -> bool {
        same(&self.without(pointers), &other.without(pointers))
    }

    fn without(&self, pointers: &[String]) -> Value {
        let mut plain = self.plain.clone();
        for pointer in pointers {
            if let Some(field) = plain.pointer_mut(pointer) {
                *field = Value::Null;
            }
        }
        tidy(&mut plain);
        plain
    }

    /// What a Deployment's template becomes on an undo to this ReplicaSet's.
    pub fn without_hash(&self) -> Value {
        let mut json = self.json.clone();
        remove_hash(&mut json);
        json
    }

    pub fn images(&self) -> Vec<&str> {
        self.spec.containers.iter().map(|container| container.image.as_str()).collect()
    }
}

fn remove_hash(template: &mut Value) {
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.remove("pod-template-hash");
    }
}

/// Drops what the API treats as absent. Other empty objects stay: `emptyDir: {}` means something.
fn tidy(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(fields) => fields.retain(|key, field| {
            tidy(field);
            match field {
                Value::Null => false,
                Value::Array(items) => !items.is_empty(),
                Value::Object(inner) => {
                    !inner.is_empty() || !matches!(key.as_str(), "labels" | "annotations" | "resources")
                }
                _ => true,
            }
        }),
        _ => {}
    }
}

fn overlays(result: &Value, applied: &Value, base: &Value) -> bool {
    // The API merges lists of named items by name.
    let keyed = |value: &Value| match value {
        Value::Object(fields) => Some(fields.clone()),
        Value::Array(items) => items.iter().map(|item| Some((item["name"].as_str()?.into(), item.clone()))).collect(),
        _ => None,
    };
    let (Some(result), Some(applied)) = (keyed(result), keyed(applied)) else { return same(result, applied) };
    let base = keyed(base).unwrap_or_default();
    applied.keys().all(|key| result.contains_key(key))
        && result.iter().all(|(key, field)| {
            let before = base.get(key).unwrap_or(&Value::Null);
            applied.get(key).map_or_else(|| same(field, before), |applied| overlays(field, applied, before))
        })
}

/// Equal, where `1Gi` and `1073741824` are the same amount.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    same_under(a, b, false)
}

fn same_under(a: &Value, b: &Value, amounts: bool) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| {
                    let amounts = amounts || matches!(key.as_str(), "requests" | "limits" | "overhead" | "sizeLimit");
                    b.get(key).is_some_and(|b| same_under(a, b, amounts))
                })
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_under(a, b, amounts))
        }
        (Value::String(a), Value::String(b)) if amounts && a != b => {
            Quantity::parse(a).is_some_and(|a| Some(a) == Quantity::parse(b))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_apply_over_an_undo_keeps_what_the_undo_brought_back() {
        let template = |image, names: &[&str]| {
            let env: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
            Template::new(json!({"spec": {"containers": [{"name": "app", "image": image, "env": env}]}}))
        };
        let (undone, restored) = (template("v2", &["NEW"]), template("v1", &["OLD"]));
        assert!(undone.is_applied_over(&undone, &restored));
        assert!(template("v2", &["OLD", "NEW"]).is_applied_over(&undone, &restored));
        assert!(!template("v2", &["NEW", "FIX"]).is_applied_over(&undone, &restored));
        assert!(!template("v3", &["NEW"]).is_applied_over(&undone, &restored));
    }

    #[test]
    fn equality_ignores_the_hash_and_notation_but_not_unknown_fields() {
        let template = |labels, memory, extra| {
            let container = json!({"name": "app", "resources": {"limits": {"memory": memory}}});
            Template::new(json!({"metadata": {"labels": labels}, "spec": {"containers": [container], "future": extra}}))
        };
        let deployment = template(json!({"app": "api"}), "1Gi", 1);
        assert!(deployment.same_as(&template(json!({"app": "api", "pod-template-hash": "x"}), "1073741824", 1)));
        assert!(!deployment.same_as(&template(json!({"app": "api"}), "1Gi", 2)));
    }
}
