//! A change to the template, down to the field, with its old and new value.

use serde_json::Value;

use crate::rollout::model::diff::{self, Change, Step};
use crate::rollout::model::difference::{Difference, MOST_KEPT};
use crate::secret;

/// A longer value is left to the diff.
const LONGEST_VALUE: usize = 60;

/// `memory limit 512Mi → 16Mi, securityContext.readOnlyRootFilesystem: true (was unset)`.
pub fn exactly(changes: &[&Difference]) -> String {
    let mut told: Vec<String> = Vec::new();
    let mut untold = 0;
    for change in changes {
        let mut fields = match change.field() {
            Some(field) => field.configs.iter().cloned().chain(field.changes.iter().map(tell)).collect(),
            None => vec![change.to_string()],
        };
        untold += change.field().map_or(0, |field| field.count - field.changes.len());
        fields.retain(|field| !told.contains(field));
        told.extend(fields);
    }
    let more = untold + told.len().saturating_sub(MOST_KEPT);
    told.truncate(MOST_KEPT);
    let told = told.join(", ");
    if more > 0 { format!("{told} and {more} more") } else { told }
}

fn tell(change: &Change) -> String {
    let path = &change.path;
    match (path.0.last(), change.masked().map(shown)) {
        _ if change.is_reorder => format!("{path} is in another order"),
        (Some(Step::Item { .. }), _) if change.old.is_none() => format!("adds {path}"),
        (Some(Step::Item { .. }), _) => format!("removes {path}"),
        (_, [Some(old), Some(new)]) if !change.is_file() => format!("{path}: {new} (was {old})"),
        _ => format!("{path} changed"),
    }
}

fn shown(value: Option<Value>) -> Option<String> {
    let text = match value {
        None => "unset".into(),
        Some(value) if value == "" => value.to_string(),
        Some(value) => diff::written(&value),
    };
    (text.len() <= LONGEST_VALUE && !secret::has_mask(&text)).then_some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rollout::model::difference;
    use crate::rollout::model::template::Template;

    fn told(from: Value, to: Value) -> String {
        let [from, to] = [from, to].map(|mut container| {
            container["name"] = "app".into();
            Template::new(json!({"spec": {"containers": [container]}}))
        });
        exactly(&difference::between(&from, &to).iter().collect::<Vec<_>>())
    }

    #[test]
    fn a_change_is_told_with_both_values() {
        let old = json!({"env": [{"name": "MODE", "value": "ok"}]});
        let new = json!({"env": [{"name": "MODE", "value": "err"}], "securityContext": {"runAsUser": 10},
            "volumeMounts": [{"name": "code", "mountPath": "/app"}]});
        let wanted =
            "env[MODE].value: err (was ok), securityContext.runAsUser: 10 (was unset), adds volumeMounts[/app]";
        assert_eq!(told(old, new), wanted);
    }

    #[test]
    fn a_list_that_only_moved_is_told_so() {
        let with = |names: [&str; 2]| json!({"env": names.map(|name| json!({"name": name, "value": "1"}))});
        assert_eq!(told(with(["A", "B"]), with(["B", "A"])), "env is in another order");
    }

    #[test]
    fn neither_value_of_a_secret_is_told() {
        let with = |secret| json!({"env": [{"name": "DB_PASSWORD", "value": secret}], "args": ["--password", secret]});
        assert_eq!(told(with("old1"), with("new2")), "env[DB_PASSWORD].value changed, args[1] changed");
    }
}
