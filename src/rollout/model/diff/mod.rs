//! The one comparison of two objects. It matches the items of a list by their keys, and files by their lines.

mod defaults;
mod path;
mod renamed;
mod shown;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use similar::{Algorithm, DiffOp, DiffTag};

pub use path::{Path, Step};
pub use renamed::{RenamedConfig, without_hash};
pub use shown::{FieldChange, is_checksum};

use super::quantity::Quantity;
use crate::secret;

/// What tells the items of a list apart, best first. A volume may be mounted twice, so its path comes before its name.
const ITEM_KEYS: [&str; 6] = ["mountPath", "name", "containerPort", "port", "ip", "topologyKey"];
/// After this long, a diff of lines or items is only less minimal.
const EFFORT: Duration = Duration::from_millis(200);

/// A field that differs. Its values are not masked: show it with `Display`, or as a [`FieldChange`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: Path,
    /// None where the field is absent.
    pub old: Option<Value>,
    pub new: Option<Value>,
    /// The field is a list that has the same items in another order. The values are then their keys.
    pub is_reorder: bool,
    /// The values are secret by their place: in a Secret, in a variable called `PASSWORD`, or after `--password`.
    is_secret: bool,
}

impl Change {
    /// A pull policy that does not suit the image may still be the server's default for an earlier one.
    pub fn may_be_default(&self) -> bool {
        let is_policy = matches!(self.path.fields().next_back(), Some("imagePullPolicy" | "pullPolicy"));
        is_policy && self.old.is_none() && self.new.as_ref().is_some_and(|policy| policy != "Never")
    }
}

/// Between two manifests, two live objects, or one of each. Status, the server's own metadata and the defaults that it
/// fills in are left out.
pub fn objects(old: &Value, new: &Value) -> Vec<Change> {
    let is_custom = super::ObjectId::is_custom(new["apiVersion"].as_str().unwrap_or_default());
    Walk { skips_bookkeeping: true, skips_defaults: !is_custom, ..Walk::default() }.run(old, new)
}

/// Every difference, as between two pod templates that the server has filled in.
pub fn exact(old: &Value, new: &Value) -> Vec<Change> {
    Walk::default().run(old, new)
}

/// A string or a number, as a template would write it.
pub fn written(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The runs of two sequences that are equal, and those that are not.
pub fn align<T: std::hash::Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + EFFORT))
}

#[derive(Default)]
struct Walk {
    skips_bookkeeping: bool,
    skips_defaults: bool,
    path: Path,
    found: Vec<Change>,
}

/// The old value and the new one.
type Sides<'a> = [Option<&'a Value>; 2];

impl Walk {
    fn run(mut self, old: &Value, new: &Value) -> Vec<Change> {
        self.compare([Some(old), Some(new)], false);
        self.found
    }

    fn enter(&mut self, step: Step, sides: Sides, is_secret: bool) {
        if sides[0] == sides[1] {
            return;
        }
        self.path.0.push(step);
        if !(self.skips_bookkeeping && defaults::is_bookkeeping(&self.path)) {
            self.compare(sides.map(|side| side.filter(|value| !value.is_null())), is_secret);
        }
        self.path.0.pop();
    }

    fn compare(&mut self, sides: Sides, is_secret: bool) {
        let present = || sides.into_iter().flatten();
        let is_item = matches!(self.path.0.last(), Some(Step::Item { .. } | Step::Index(_)));
        let lists = sides.map(|side| side.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
        match sides {
            [None, None] => {}
            [Some(_), None] | [None, Some(_)] if is_item => self.report(sides, is_secret),
            _ if present().all(Value::is_object) && present().any(|it| *it != Value::Object(Map::new())) => {
                self.fields(sides, is_secret);
            }
            [Some(only), None] | [None, Some(only)]
                if self.skips_defaults && defaults::is_implied(&self.path, only) => {}
            _ if present().all(Value::is_array) => match ITEM_KEYS.into_iter().find(|key| is_key(key, lists)) {
                Some(key) => self.keyed_items(key, lists, is_secret),
                None if present().count() == 2 => self.ordered_items(lists, is_secret),
                None => self.report(sides, is_secret),
            },
            // The server takes zero for absent, and fills in its default.
            [Some(old), Some(new)]
                if self.skips_defaults && [old, new].iter().all(|it| defaults::is_implied(&self.path, it)) => {}
            [Some(old), Some(new)] if old == new || self.is_same_amount(old, new) => {}
            _ => self.report(sides, is_secret),
        }
    }

    fn fields(&mut self, sides: Sides, is_secret: bool) {
        let present = || sides.into_iter().flatten();
        let mut keys: BTreeSet<_> =
            present().filter_map(Value::as_object).flat_map(Map::keys).map(String::as_str).collect();
        // The server mirrors the account's name into this older field.
        let is_pod = present().any(|spec| spec.get("containers").is_some());
        if is_pod && keys.remove("serviceAccount") {
            keys.insert("serviceAccountName");
        }
        let policies: Vec<_> = present().filter_map(|container| container.get("imagePullPolicy")).collect();
        if let [policy] = policies.as_slice()
            && self.skips_defaults
            && present().filter_map(defaults::default_pull_policy).any(|default| *policy == default)
        {
            keys.remove("imagePullPolicy");
        }
        for key in keys {
            let older = if is_pod && key == "serviceAccountName" { "serviceAccount" } else { key };
            let inner = sides.map(|side| side.and_then(|object| object.get(key).or_else(|| object.get(older))));
            if inner[0] != inner[1] {
                let is_secret = is_secret || present().any(|object| secret::is_secret_field(object, key));
                self.enter(Step::Field(key.into()), inner, is_secret);
            }
        }
    }

    fn keyed_items(&mut self, key: &'static str, lists: [&[Value]; 2], is_secret: bool) {
        let mut items = BTreeMap::<_, Sides>::new();
        for (side, list) in lists.into_iter().enumerate() {
            for item in list {
                items.entry(written(&item[key])).or_default()[side] = Some(item);
            }
        }
        let found_before = self.found.len();
        for sides in items.into_values() {
            let value = sides.into_iter().flatten().next().map(|item| item[key].clone()).unwrap_or_default();
            self.enter(Step::Item { key, value }, sides, is_secret);
        }
        let [old, new] = lists.map(|list| Some(list.iter().map(|item| item[key].clone()).collect::<Value>()));
        if self.found.len() == found_before && old != new {
            self.found.push(Change { path: self.path.clone(), old, new, is_reorder: true, is_secret });
        }
    }

    fn ordered_items(&mut self, [old, new]: [&[Value]; 2], is_secret: bool) {
        let [old_texts, new_texts] = [old, new].map(|list| list.iter().map(Value::to_string).collect::<Vec<_>>());
        let follows_flag = |list: &[Value], at: Option<usize>| {
            at.and_then(|at| list.get(at.checked_sub(1)?)?.as_str()).is_some_and(secret::is_secret_flag)
        };
        for run in align(&old_texts, &new_texts).iter().filter(|run| run.tag() != DiffTag::Equal) {
            let (mut removed, mut added) = (run.old_range(), run.new_range());
            while let (from, to) = (removed.next(), added.next())
                && let Some(index) = to.or(from)
            {
                let sides = [from.and_then(|at| old.get(at)), to.and_then(|at| new.get(at))];
                self.enter(Step::Index(index), sides, is_secret || follows_flag(old, from) || follows_flag(new, to));
            }
        }
    }

    /// The server rewrites `0.5` as `500m`, and `1024Mi` as `1Gi`.
    fn is_same_amount(&self, old: &Value, new: &Value) -> bool {
        let amount = |value| Quantity::parse(&written(value));
        let holds_amount =
            |field| matches!(field, "limits" | "requests" | "overhead" | "hard" | "sizeLimit" | "divisor");
        self.path.fields().rev().take(2).any(holds_amount) && amount(old).is_some_and(|old| Some(old) == amount(new))
    }

    fn report(&mut self, sides: Sides, is_secret: bool) {
        let field = self.path.fields().next_back().unwrap_or_default();
        let [old, new] = sides.map(|side| side.map(|value| defaults::without_defaults(field, value)));
        self.found.push(Change { path: self.path.clone(), old, new, is_reorder: false, is_secret });
    }
}

/// Whether every item has this field, and no two items of one list have the same value in it.
fn is_key(key: &str, lists: [&[Value]; 2]) -> bool {
    lists.iter().all(|list| {
        let values = list.iter().filter_map(|item| item.get(key).filter(|it| it.is_string() || it.is_number()));
        values.map(written).collect::<BTreeSet<_>>().len() == list.len()
    })
}
