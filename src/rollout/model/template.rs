//! A pod template, kept whole so that an undo loses no field, with a typed view beside it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, Once};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::difference::{Difference, short_image};
use crate::rollout::Name;
use crate::rollout::model::quantity::Quantity;
use crate::rollout::model::spec::{Labels, PodSpec};
use crate::secret;

pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Hundreds may be held, each with thousands of env variables, so the JSON is kept as text and parsed on demand.
#[derive(Debug)]
pub struct Template {
    text: Box<str>,
    pub labels: Labels,
    pub spec: PodSpec,
    pub digest: Digest,
    /// Equal for templates that differ only by a restart.
    pub digest_without_restart: Digest,
    /// The latest differences from other templates, which every report would otherwise work out again.
    pub(super) compared: Mutex<Vec<(Digest, Vec<Difference>)>>,
    secrets_learned: Once,
}

/// Equal for templates that the controller takes to be the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest(u64);

impl Digest {
    fn of(plain: &Value) -> Self {
        let mut hasher = DefaultHasher::new();
        hash(plain, false, &mut hasher);
        Self(hasher.finish())
    }
}

impl Default for Template {
    fn default() -> Self {
        Self::new(Value::Null)
    }
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Serialize for Template {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::new)
    }
}

impl Template {
    pub fn new(json: Value) -> Self {
        let text = json.to_string().into();
        let plain = plain(json);
        let labels = plain.pointer("/metadata/labels").and_then(|v| Labels::deserialize(v).ok()).unwrap_or_default();
        let spec = plain.get("spec").and_then(|v| PodSpec::deserialize(v).ok()).unwrap_or_default();
        let digest = Digest::of(&plain);
        let digest_without_restart = Digest::of(&without(plain, &[restart_pointer()]));
        Self {
            text,
            labels,
            spec,
            digest,
            digest_without_restart,
            compared: Mutex::default(),
            secrets_learned: Once::new(),
        }
    }

    /// As the API server gave it.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Without `pod-template-hash` and the nulls that servers add: what people should see.
    pub fn plain(&self) -> Value {
        plain(self.json())
    }

    /// The controller's test for whether a revision has this template.
    pub fn same_as(&self, other: &Self) -> bool {
        self.digest == other.digest
    }

    /// Whether this is what applying `applied` over `base` gives. An apply leaves the fields that it does not name,
    /// and a manifest never names a restart.
    pub fn is_applied_over(&self, applied: &Self, base: &Self) -> bool {
        let [result, applied_fields, base_fields] = [self, applied, base].map(Self::without_restart);
        self.same_as(applied) || (!same(&result, &base_fields) && overlays(&result, &applied_fields, &base_fields))
    }

    pub fn without_restart(&self) -> Value {
        without(self.plain(), &[restart_pointer()])
    }

    /// Whether they are the same but for what is under these JSON pointers.
    pub fn same_outside(&self, other: &Self, pointers: &[String]) -> bool {
        same(&without(self.plain(), pointers), &without(other.plain(), pointers))
    }

    /// What the workload's template becomes on an undo to this one.
    pub fn without_hash(&self) -> Value {
        let mut json = self.json();
        remove_hash(&mut json);
        json
    }

    /// Has its values that look secret masked wherever they are quoted. That takes time, so it waits until needed.
    pub fn learn_secrets(&self) {
        self.secrets_learned.call_once(|| secret::learn_template(self.plain()));
    }

    /// A container's `env`, in its order. The typed view has no names, since a template may have thousands.
    pub fn env_names(&self, container: &str) -> Vec<Name> {
        let json = self.json();
        let env = container_in(&json, container).and_then(|it| it["env"].as_array());
        env.into_iter().flatten().filter_map(|variable| variable["name"].as_str()).map(Name::from).collect()
    }

    /// `app:v2, proxy:1.4`.
    pub fn short_images(&self) -> String {
        self.images().into_iter().map(short_image).collect::<Vec<_>>().join(", ")
    }

    pub fn images(&self) -> Vec<&str> {
        self.spec.containers.iter().map(|container| container.image.as_str()).collect()
    }
}

/// The container or init container of this name, in a template's JSON.
pub fn container_in<'a>(template: &'a Value, name: &str) -> Option<&'a Value> {
    let lists = ["initContainers", "containers"].into_iter().filter_map(|list| template["spec"][list].as_array());
    lists.flatten().find(|container| container["name"] == name)
}

fn plain(mut json: Value) -> Value {
    remove_hash(&mut json);
    tidy(&mut json);
    json
}

fn restart_pointer() -> String {
    format!("/metadata/annotations/{}", RESTARTED_AT.replace('/', "~1"))
}

fn without(mut plain: Value, pointers: &[String]) -> Value {
    for pointer in pointers {
        if let Some(field) = plain.pointer_mut(pointer) {
            *field = Value::Null;
        }
    }
    tidy(&mut plain);
    plain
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
fn same(a: &Value, b: &Value) -> bool {
    Digest::of(a) == Digest::of(b)
}

/// `amounts` says that the strings in this value are quantities.
fn hash(value: &Value, amounts: bool, hasher: &mut DefaultHasher) {
    std::mem::discriminant(value).hash(hasher);
    match value {
        Value::Object(fields) => {
            fields.len().hash(hasher);
            for (key, field) in fields {
                key.hash(hasher);
                let holds_amounts = matches!(key.as_str(), "requests" | "limits" | "overhead" | "sizeLimit");
                hash(field, amounts || holds_amounts, hasher);
            }
        }
        Value::Array(items) => {
            items.len().hash(hasher);
            for item in items {
                hash(item, amounts, hasher);
            }
        }
        Value::String(text) if amounts => Quantity::parse(text).map(|amount| amount.0).ok_or(text).hash(hasher),
        other => other.hash(hasher),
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
        let workload = template(json!({"app": "api"}), "1Gi", 1);
        assert!(workload.same_as(&template(json!({"app": "api", "pod-template-hash": "x"}), "1073741824", 1)));
        assert!(!workload.same_as(&template(json!({"app": "api"}), "1Gi", 2)));
    }
}
