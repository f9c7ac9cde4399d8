//! Where a field is in an object.

use std::fmt;

use serde_json::Value;

use crate::rollout::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Field(Name),
    /// The item of a list whose `key` has this value.
    Item {
        key: &'static str,
        value: Value,
    },
    /// An item of a list that has no key: its place in the new list, or in the old one if it was removed.
    Index(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// A word for each step, to match against: a field's name, an item's name, or else nothing.
    pub fn names(&self) -> Vec<&str> {
        let names = self.0.iter().map(|step| match step {
            Step::Field(name) => name.as_str(),
            Step::Item { value, .. } => value.as_str().unwrap_or_default(),
            Step::Index(_) => "",
        });
        names.collect()
    }

    /// The names of the fields, without the items between them.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None })
    }

    /// Without its first steps.
    pub fn skip(&self, steps: usize) -> Self {
        Self(self.0.iter().skip(steps).cloned().collect())
    }

    /// The short name of the field, such as `DB_HOST`, `env LEVEL`, `image` or `selector.app`.
    pub fn label(&self) -> String {
        let names = self.names();
        let skipped = match names.as_slice() {
            ["data" | "stringData" | "binaryData", key] => return (*key).into(),
            [.., "env", name] | [.., "env", name, "value"] if !name.is_empty() => return format!("env {name}"),
            [.., "metadata", "annotations", name] => return format!("annotation {name}"),
            [.., "metadata", "labels", name] => return format!("label {name}"),
            ["spec", "jobTemplate", "spec", "template", "spec", _, ..] => 5,
            ["spec", "template", "spec", _, ..] => 3,
            ["spec", _, ..] => 1,
            _ => 0,
        };
        let in_container = matches!(names.get(skipped..), Some(["containers" | "initContainers", _, _, ..]));
        self.skip(if in_container { skipped + 2 } else { skipped }).to_string()
    }

    /// Whether a manager owns this field of `object`, or a whole value above it. `fields` is the manager's `fieldsV1`.
    /// The number is how many steps it spells out, so the greater one is the closer owner.
    pub fn ownership(&self, mut fields: &Value, mut object: &Value) -> Option<usize> {
        for (depth, step) in self.0.iter().enumerate() {
            let owned = fields.as_object()?;
            if owned.is_empty() {
                return Some(depth);
            }
            object = match step {
                Step::Field(name) => object.get(name.as_str())?,
                Step::Item { key, value } => object.as_array()?.iter().find(|item| item[key] == *value)?,
                Step::Index(at) => object.get(at)?,
            };
            fields = match step {
                Step::Field(name) => owned.get(&format!("f:{name}"))?,
                _ => owned.iter().find(|(entry, _)| names_item(entry, object))?.1,
            };
        }
        Some(self.0.len())
    }
}

/// In `fieldsV1`, `k:` names an item by its keys, and `v:` by its value.
fn names_item(entry: &str, item: &Value) -> bool {
    match entry.split_once(':').map(|(form, json)| (form, serde_json::from_str::<Value>(json))) {
        Some(("k", Ok(Value::Object(keys)))) => keys.iter().all(|(key, value)| item[key] == *value),
        Some(("v", Ok(value))) => value == *item,
        _ => false,
    }
}

/// `spec.template.spec.containers[app].image`.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, step)| match step {
            Step::Field(name) => write!(f, "{}{name}", if at == 0 { "" } else { "." }),
            Step::Item { value, .. } => write!(f, "[{}]", super::written(value)),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}
