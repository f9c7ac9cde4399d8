//! The patch that Helm sends under client-side apply (`createPatch` in its `pkg/kube/client.go`).
//!
//! `original` is the object in the highest revision, `target` is that in the revision to go back to.

use serde_json::{Map, Value, json};

/// The key by which Kubernetes merges the items of a list. Any other list is replaced whole.
fn merge_key(path: &[&str]) -> Option<&'static str> {
    match path {
        ["spec", "ports"] => Some("port"),
        [.., "containers" | "initContainers", "ports"] => Some("containerPort"),
        [.., "containers" | "initContainers", "env"] | ["webhooks" | "secrets"] | [.., "matchConditions"] => {
            Some("name")
        }
        [.., "spec", "containers" | "initContainers" | "volumes" | "imagePullSecrets"] => Some("name"),
        [.., "spec", "resourceClaims" | "schedulingGates"] => Some("name"),
        [.., "volumeMounts"] => Some("mountPath"),
        [.., "volumeDevices"] => Some("devicePath"),
        [.., "hostAliases"] => Some("ip"),
        [.., "topologySpreadConstraints"] => Some("topologyKey"),
        [.., "metadata", "ownerReferences"] => Some("uid"),
        _ => None,
    }
}

/// These hold one choice of several, so a patch also clears the fields that it does not name.
fn retains_keys(path: &[&str]) -> bool {
    matches!(path, ["spec", "strategy"] | [.., "spec", "volumes"])
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// For Kubernetes' own kinds. It sets all that the target has, and removes what only the original has.
pub fn strategic(original: &Value, target: &Value, live: &Value) -> Value {
    three_way(&[], original, target, live).into()
}

fn three_way(path: &[&str], original: &Value, target: &Value, live: &Value) -> Map<String, Value> {
    let mut patch = Map::new();
    for (field, wanted) in target.as_object().into_iter().flatten() {
        let path = [path, &[field]].concat();
        let (was, now) = (&original[field], &live[field]);
        match merge_key(&path) {
            Some(key) if wanted.is_array() && now.is_array() => patch.extend(list(&path, key, was, wanted, now)),
            _ if wanted.is_object() && now.is_object() => {
                let inner = three_way(&path, was, wanted, now);
                patch.extend((!inner.is_empty()).then(|| (field.clone(), inner.into())));
            }
            _ if wanted != now => drop(patch.insert(field.clone(), wanted.clone())),
            _ => {}
        }
    }
    let keys = |object: &Value| Vec::from_iter(object.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
    let is_dropped = |field: &String| target.get(field).is_none() && live.get(field).is_some();
    patch.extend(keys(original).into_iter().filter(is_dropped).map(|field| (field, Value::Null)));
    if retains_keys(path) && !keys(target).is_empty() && keys(live).iter().any(is_dropped) {
        let retained = keys(target).into_iter().filter(|field| !target[field].is_null());
        patch.insert("$retainKeys".into(), retained.collect());
    }
    patch
}

/// The entries of a patch for one list: its changed items, and their order.
fn list(path: &[&str], key: &str, original: &Value, target: &Value, live: &Value) -> Vec<(String, Value)> {
    let mut changed = Vec::new();
    for (at, item) in items(target).iter().enumerate() {
        // One port may be there twice, for TCP and for UDP.
        let is_twin = |other: &&Value| other[key] == item[key];
        let nth = items(target).iter().take(at).filter(is_twin).count();
        let [was, now] = [original, live].map(|list| items(list).iter().filter(is_twin).nth(nth));
        let Some(now) = now else {
            changed.push(item.clone());
            continue;
        };
        let mut patch = three_way(path, was.unwrap_or(&Value::Null), item, now);
        if !patch.is_empty() {
            patch.insert(key.into(), item[key].clone());
            changed.push(patch.into());
        }
    }
    let is_in = |list: &Value, item: &Value| items(list).iter().any(|other| other[key] == item[key]);
    let dropped = items(original).iter().filter(|item| !is_in(target, item) && is_in(live, item));
    changed.extend(dropped.map(|item| json!({"$patch": "delete", key: item[key]})));

    let order =
        |list| Vec::from_iter(items(list).iter().filter(|it| is_in(target, it)).map(|it| json!({key: it[key]})));
    let field = path.last().copied().unwrap_or_default();
    let mut entries = Vec::new();
    if !items(target).is_empty() && (!changed.is_empty() || order(target) != order(live)) {
        entries.push((format!("$setElementOrder/{field}"), order(target).into()));
    }
    if !changed.is_empty() {
        entries.push((field.into(), changed.into()));
    }
    entries
}

/// For custom resources. It holds only what differs between the two revisions, whatever is live.
pub fn merge(original: &Value, target: &Value) -> Value {
    let (Some(was), Some(wanted)) = (original.as_object(), target.as_object()) else { return target.clone() };
    let changed = wanted.iter().filter(|(field, value)| was.get(*field) != Some(value));
    let changed = changed.map(|(field, value)| (field.clone(), merge(&original[field], value)));
    let dropped = was.keys().filter(|field| !wanted.contains_key(*field)).map(|field| (field.clone(), Value::Null));
    Value::Object(changed.chain(dropped).collect())
}

/// What either patch would leave, for when the server gives no dry run. It knows no defaults and no webhooks.
pub fn estimate(live: &Value, patch: &Value, is_strategic: bool) -> Value {
    let mut object = live.clone();
    apply(&[], &mut object, patch, is_strategic);
    object
}

/// Applies a JSON merge patch.
pub fn apply_merge(object: &mut Value, patch: &Value) {
    apply(&[], object, patch, false);
}

fn apply(path: &[&str], object: &mut Value, patch: &Value, is_strategic: bool) {
    match (object, patch, merge_key(path).filter(|_| is_strategic)) {
        (Value::Object(fields), Value::Object(changes), _) => {
            for (field, change) in changes.iter().filter(|(field, _)| !(is_strategic && field.starts_with('$'))) {
                if change.is_null() {
                    fields.remove(field);
                } else {
                    apply(&[path, &[field]].concat(), fields.entry(field).or_insert(Value::Null), change, is_strategic);
                }
            }
        }
        (Value::Array(list), Value::Array(changes), Some(key)) => {
            for change in changes {
                match list.iter_mut().find(|item| item[key] == change[key]) {
                    _ if change["$patch"] == "delete" => list.retain(|item| item[key] != change[key]),
                    Some(item) => apply(path, item, change, is_strategic),
                    None => list.push(change.clone()),
                }
            }
        }
        (object, Value::Object(_), _) if !is_strategic => {
            *object = json!({});
            apply(path, object, patch, false);
        }
        (object, patch, _) => *object = patch.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(env: Value) -> Value {
        json!({"spec": {"containers": [{"name": "app", "env": env}]}})
    }

    #[test]
    fn what_was_added_by_hand_stays_and_what_the_chart_sets_is_set_back() {
        let variable = |name, value| json!({"name": name, "value": value});
        let original = pod(json!([variable("KEPT", "1"), variable("NEW", "1")]));
        let target = pod(json!([variable("KEPT", "1")]));
        let live = pod(json!([variable("KEPT", "edited"), variable("NEW", "1"), variable("MINE", "1")]));
        let after = estimate(&live, &strategic(&original, &target, &live), true);
        assert_eq!(after, pod(json!([variable("KEPT", "1"), variable("MINE", "1")])));
    }

    #[test]
    fn a_port_that_is_there_twice_is_no_change() {
        let service = json!({"spec": {"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]}});
        assert_eq!(strategic(&service, &service, &service), json!({}));
    }

    #[test]
    fn a_custom_resource_gets_only_what_differs_between_the_revisions() {
        let patch = merge(&json!({"spec": {"a": 1, "b": 2, "c": 3}}), &json!({"spec": {"a": 1, "b": 1}}));
        assert_eq!(patch, json!({"spec": {"b": 1, "c": null}}));
    }
}
