//! The diff of two pod templates, sorted into the kinds of change that rules ask about, in a few words each.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, PoisonError};

use serde_json::Value;

use crate::rollout::Name;
use crate::rollout::model::diff::{self, Change, FieldChange, RenamedConfig};
use crate::rollout::model::quantity::Quantity;
use crate::rollout::model::template::{RESTARTED_AT, Template};
use crate::secret;

/// How many changes of one field are kept, with their values.
pub const MOST_KEPT: usize = 6;
const MOST_TOLD: usize = 2;
const LONGEST_ENV_VALUE: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    Image {
        container: Name,
        from: Name,
        to: Name,
    },
    ContainerAdded(Name),
    ContainerRemoved(Name),
    Resource {
        container: Name,
        resource: Name,
        limit: bool,
        from: Option<Quantity>,
        to: Option<Quantity>,
    },
    Env {
        container: Name,
        names: Arc<[Name]>,
        field: Field,
    },
    /// Any other field of a container, such as `command` or `readinessProbe`.
    ContainerField {
        container: Name,
        field: Field,
    },
    PodField(Field),
    Label(Name),
    Annotation(Name),
    Restart,
}

/// A field of a pod or a container, with the first of the changes inside it. Their paths begin at the field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: Name,
    pub changes: Arc<[Change]>,
    pub count: usize,
    /// Those changes in a few words, unless their values are masked.
    told: Option<Arc<str>>,
    /// What differs inside the config that the field now names. These stand in place of the changes of name.
    pub configs: Vec<String>,
}

impl Field {
    /// `depth` is the field's place in the changes' paths.
    fn new(name: &str, changes: &[Change], depth: usize) -> Self {
        let kept: Arc<[_]> = changes.iter().take(MOST_KEPT).map(|change| change.below(depth)).collect();
        let told = match name {
            "env" if kept.iter().all(|change| matches!(change.path.0.get(1), Some(diff::Step::Item { .. }))) => {
                (changes.len() <= MOST_TOLD).then(|| kept.iter().map(tell_env).collect::<Vec<_>>().join(", "))
            }
            _ => tell_values(&kept, changes.len()),
        };
        Self { name: name.into(), changes: kept, count: changes.len(), told: told.map(Into::into), configs: Vec::new() }
    }

    fn explain(&mut self, known: &BTreeMap<RenamedConfig, Vec<FieldChange>>) {
        let (mut configs, mut others) = (Vec::new(), Vec::new());
        for change in self.changes.iter() {
            let fields = RenamedConfig::of(change).and_then(|renamed| known.get_key_value(&renamed));
            match fields.filter(|(_, fields)| !fields.is_empty()) {
                Some((renamed, fields)) => configs.push(renamed.describe(fields)),
                None => others.push(change.clone()),
            }
        }
        if !configs.is_empty() {
            let count = self.count - configs.len();
            configs.dedup();
            *self = Self { configs, count, ..Self::new(&self.name, &others, 0) };
        }
    }

    pub fn as_str(&self) -> &str {
        &self.name
    }
}

/// `MODE ok → err`, where both values are short and neither looks secret.
fn tell_env(change: &Change) -> String {
    let names = change.path.names();
    let name = names.get(1).unwrap_or(&"");
    let is_plain = |text: &&str| {
        (1..=LONGEST_ENV_VALUE).contains(&text.len())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
    };
    let masked = change.masked();
    match masked.each_ref().map(|side| side.as_ref().and_then(Value::as_str).filter(is_plain)) {
        _ if names.len() == 2 && change.old.is_none() => format!("adds env {name}"),
        _ if names.len() == 2 => format!("removes env {name}"),
        [Some(old), Some(new)] => format!("{name} {old} → {new}"),
        _ => format!("env {name} changed"),
    }
}

/// `args[2]: --zone=old → --zone=new`.
fn tell_values(changes: &[Change], count: usize) -> Option<String> {
    let told: Vec<_> =
        changes.iter().take(if count > MOST_TOLD { 1 } else { count }).map(tell_value).collect::<Option<_>>()?;
    let more = if count > told.len() { format!(" and {} more", count - told.len()) } else { String::new() };
    Some(told.join(", ") + &more)
}

fn tell_value(change: &Change) -> Option<String> {
    if let Some(diff::Step::Item { .. }) = change.path.0.last() {
        return Some(format!("{} {}", if change.old.is_none() { "adds" } else { "removes" }, change.path));
    }
    let field = FieldChange::from(change);
    let values = || field.from.iter().chain(&field.to);
    (values().count() > 0 && !values().any(|value| secret::has_mask(value))).then(|| field.masked())
}

impl Difference {
    /// For a reader: `MODE ok → err`. `Display` gives the terser form that JSON has, with no values but images.
    pub fn describe(&self) -> String {
        let field = self.field();
        let own = field.is_none_or(|field| !field.changes.is_empty()).then(|| self.describe_own());
        field.into_iter().flat_map(|field| field.configs.iter().cloned()).chain(own).collect::<Vec<_>>().join(", ")
    }

    fn describe_own(&self) -> String {
        match (self, self.field()) {
            (_, Some(field)) if field.name.ends_with("Probe") => format!("{self} changed"),
            (_, Some(Field { told: Some(told), .. })) => told.to_string(),
            (Self::Env { .. } | Self::Label(_) | Self::Annotation(_), _) => format!("{self} changed"),
            _ => self.to_string(),
        }
    }

    pub fn field(&self) -> Option<&Field> {
        match self {
            Self::Env { field, .. } | Self::ContainerField { field, .. } | Self::PodField(field) => Some(field),
            _ => None,
        }
    }

    /// Puts what differs inside renamed config, where that is known, in place of its names.
    pub fn explain(&mut self, known: &BTreeMap<RenamedConfig, Vec<FieldChange>>) {
        if let Self::Env { field, .. } | Self::ContainerField { field, .. } | Self::PodField(field) = self {
            field.explain(known);
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Image { .. } => 0,
            Self::ContainerAdded(_) => 1,
            Self::ContainerRemoved(_) => 2,
            Self::Resource { .. } => 3,
            Self::Env { .. } => 4,
            Self::ContainerField { .. } => 5,
            Self::PodField(_) => 6,
            Self::Label(_) => 7,
            Self::Annotation(_) => 8,
            Self::Restart => 9,
        }
    }

    /// It changes what runs, unlike a label, an annotation or a restart.
    pub fn is_in_spec(&self) -> bool {
        !matches!(self, Self::Label(_) | Self::Annotation(_) | Self::Restart)
    }
}

/// A template is compared with the revision before it, the one that it replaces, and an undo's target.
const REMEMBERED: usize = 4;

pub fn between(from: &Template, to: &Template) -> Vec<Difference> {
    let mut compared = to.compared.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, known)) = compared.iter().find(|(digest, _)| *digest == from.digest) {
        return known.clone();
    }
    let found = compare(from, to);
    compared.insert(0, (from.digest, found.clone()));
    compared.truncate(REMEMBERED);
    found
}

fn compare(from: &Template, to: &Template) -> Vec<Difference> {
    let changes = diff::exact(&from.plain(), &to.plain());
    let mut found: Vec<_> = changes.chunk_by(|a, b| group(a) == group(b)).filter_map(classify).collect();
    // Requests come before limits.
    let is_limit = |it: &Difference| matches!(it, Difference::Resource { limit: true, .. });
    found.sort_by_key(|difference| (difference.rank(), is_limit(difference)));
    found
}

/// The start of a change's path, which it shares with the other changes of the same [`Difference`].
fn group(change: &Change) -> Vec<&str> {
    let mut names = change.path.names();
    names.truncate(match names.as_slice() {
        ["spec", "containers" | "initContainers", _, "resources", "limits" | "requests", _] => 6,
        ["spec", "containers" | "initContainers", ..] => 4,
        ["metadata", ..] => 3,
        _ => 2,
    });
    names
}

fn classify(changes: &[Change]) -> Option<Difference> {
    let first = changes.first()?;
    let [from, to] = [&first.old, &first.new].map(|side| side.as_ref().map(diff::written));
    Some(match *group(first).as_slice() {
        ["metadata", "labels", key] => Difference::Label(key.into()),
        ["metadata", "annotations", RESTARTED_AT] => Difference::Restart,
        ["metadata", "annotations", key] => Difference::Annotation(key.into()),
        ["spec", field] => Difference::PodField(Field::new(field, changes, 1)),
        ["spec", _, name] if from.is_none() => Difference::ContainerAdded(name.into()),
        ["spec", _, name] => Difference::ContainerRemoved(name.into()),
        ["spec", _, name, "image"] => {
            let [from, to] = [from, to].map(|image| image.unwrap_or_default().into());
            Difference::Image { container: name.into(), from, to }
        }
        ["spec", _, name, "resources", bound, resource] => {
            let [from, to] = [from, to].map(|amount| Quantity::parse(&amount?));
            Difference::Resource {
                container: name.into(),
                resource: resource.into(),
                limit: bound == "limits",
                from,
                to,
            }
        }
        ["spec", _, name, "env"] if matches!(first.path.0.get(4), Some(diff::Step::Item { .. })) => {
            let mut variables = changes.to_vec();
            variables.dedup_by(|a, b| a.path.0.get(4) == b.path.0.get(4));
            let names = variables.iter().filter_map(|change| change.path.names().get(4).map(|name| Name::from(*name)));
            Difference::Env { container: name.into(), names: names.collect(), field: Field::new("env", &variables, 3) }
        }
        ["spec", _, name, field] => {
            Difference::ContainerField { container: name.into(), field: Field::new(field, changes, 3) }
        }
        _ => return None,
    })
}

/// An image without its registry and path, and with its digest cut short: `app:v2`.
pub fn short_image(image: &str) -> String {
    let last = image.rsplit('/').next().unwrap_or(image);
    match last.split_once("@sha256:") {
        Some((name, digest)) => format!("{name}@{}", digest.chars().take(8).collect::<String>()),
        None => last.into(),
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Image { from, to, .. } => {
                let (old, new) = (short_image(from), short_image(to));
                match (old.split_once(':'), new.split_once(':')) {
                    _ if old == new => write!(f, "{from} → {to}"),
                    (Some((a, _)), Some((b, tag))) if a == b => write!(f, "{old} → {tag}"),
                    _ => write!(f, "{old} → {new}"),
                }
            }
            Self::ContainerAdded(name) => write!(f, "adds container {name}"),
            Self::ContainerRemoved(name) => write!(f, "removes container {name}"),
            Self::Resource { resource, limit, from, to, .. } => {
                let show = |amount: &Option<Quantity>| amount.map_or("none".into(), |amount| amount.show(resource));
                write!(f, "{resource}{} {} → {}", if *limit { " limit" } else { "" }, show(from), show(to))
            }
            Self::Env { names, .. } => match &**names {
                [first, second, rest @ ..] if rest.len() > 1 => {
                    write!(f, "env {first} {second} and {} more", rest.len())
                }
                _ => write!(f, "env {}", names.join(" ")),
            },
            Self::ContainerField { field, .. } | Self::PodField(field) => match field.name.strip_suffix("Probe") {
                Some(kind) => write!(f, "{kind} probe"),
                None => write!(f, "{} changed", field.name),
            },
            Self::Label(key) => write!(f, "label {key}"),
            Self::Annotation(key) => write!(f, "annotation {key}"),
            Self::Restart => f.write_str("restart"),
        }
    }
}

pub fn only_restart(differences: &[Difference]) -> bool {
    differences == [Difference::Restart]
}

/// One line for a whole list.
pub fn summary(differences: &[Difference]) -> String {
    if only_restart(differences) {
        return "restart only".into();
    }
    let mut parts: Vec<String> = Vec::new();
    for part in differences.iter().filter(|d| **d != Difference::Restart).map(Difference::describe) {
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    if parts.is_empty() { "no change".into() } else { parts.join(", ") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn told(from: Value, to: Value) -> String {
        let template = |container| Template::new(json!({"spec": {"containers": [container]}}));
        summary(&between(&template(from), &template(to)))
    }

    #[test]
    fn names_images_resources_env_and_probes_without_a_secret_value() {
        let from = json!({"name": "a", "image": "r.io:5000/x/api:2.4", "resources": {"requests": {"cpu": "500m"}},
            "env": [{"name": "KEEP", "value": "1"}, {"name": "TOKEN", "value": "old"}]});
        let to = json!({"name": "a", "image": "r.io:5000/x/api:2.5", "resources": {"requests": {"cpu": "2"}},
            "env": [{"name": "KEEP", "value": "1"}, {"name": "TOKEN", "value": "new"}], "readinessProbe": {"periodSeconds": 1}});
        assert_eq!(told(from, to), "api:2.4 → 2.5, cpu 500m → 2, env TOKEN changed, readiness probe changed");
    }

    #[test]
    fn an_env_value_is_told_only_if_it_is_short_and_plain() {
        let env = |name: &str, value: &str| json!({"name": "a", "env": [{"name": name, "value": value}]});
        assert_eq!(told(env("MODE", "ok"), env("MODE", "err")), "MODE ok → err");
        assert_eq!(told(env("A", "1"), env("B", "1")), "removes env A, adds env B");
        for hidden in ["postgres://a:b@db", "[masked-01]", "0123456789abcdef0", "two words"] {
            assert_eq!(told(env("MODE", "ok"), env("MODE", hidden)), "env MODE changed");
        }
    }

    #[test]
    fn any_other_field_is_told_by_its_values() {
        let with =
            |zone, config| json!({"name": "a", "args": ["-v", zone], "envFrom": [{"configMapRef": {"name": config}}]});
        let wanted = "args[1]: --zone=a → --zone=b, envFrom[0].configMapRef.name: old → new";
        assert_eq!(told(with("--zone=a", "old"), with("--zone=b", "new")), wanted);
        assert_eq!(told(with("--token=a", "same"), with("--token=b", "same")), "args changed");
    }

    #[test]
    fn a_move_between_registries_is_told_in_full() {
        let image = |image| json!({"name": "a", "image": image});
        assert_eq!(told(image("a.io/api:1"), image("b.io/api:1")), "a.io/api:1 → b.io/api:1");
    }

    #[test]
    fn a_restart_is_only_a_restart() {
        let restarted = Template::new(json!({"metadata": {"annotations": {RESTARTED_AT: "now"}}}));
        assert_eq!(summary(&between(&Template::new(json!({})), &restarted)), "restart only");
    }
}
