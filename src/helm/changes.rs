//! What differs between the manifests of two revisions, with secrets masked.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::compare::{self, Difference, Step};
use super::tree::{self, Source, SourceKind};
use super::{Masker, Release, manifest, mask};
use crate::rollout::Target;
use crate::rollout::model::release::{FieldChange, ObjectChange, Verb, is_checksum};
use crate::text::clip;

/// Labels that change on every object with each version of a chart.
const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];
const VALUE_WIDTH: usize = 60;

/// Knows the secret values of these revisions. What it masks may be recorded, so `--show-secrets` has no part in it.
pub fn masker<'a>(releases: impl IntoIterator<Item = &'a Release>) -> Masker {
    taught(Masker::new(false), releases)
}

/// Adds the secrets in these revisions' values, and in the Secrets that they rendered.
pub(super) fn taught<'a>(mut masker: Masker, releases: impl IntoIterator<Item = &'a Release>) -> Masker {
    let source = Source::new(SourceKind::Release, "");
    for release in releases {
        let secrets = manifest::objects(manifest::documents(&release.manifest).filter(|it| it.0.contains("Secret")));
        let secrets = secrets.filter(|object| object["kind"] == "Secret").map(|secret| decoded(&secret));
        for values in [release.defaults.clone(), release.user_values.clone()].into_iter().chain(secrets) {
            masker.learn(&tree::table(&values, &source));
        }
    }
    masker
}

/// A Secret with all its values as text.
fn decoded(secret: &Value) -> Map<String, Value> {
    let entries = |field| secret[field].as_object().into_iter().flatten();
    let decode = |(key, value): (&String, &Value)| {
        Some((key.clone(), String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()?.into()))
    };
    let plain = entries("stringData").map(|(key, value)| (key.clone(), value.clone()));
    let all: Map<_, _> = entries("data").filter_map(decode).chain(plain).collect();
    Map::from_iter([("kind".into(), "Secret".into()), ("stringData".into(), all.into())])
}

/// Deletions first.
pub fn between(from: &Release, to: &Release) -> Vec<ObjectChange> {
    of_objects([from, to].map(objects), &masker([from, to]))
}

/// The same, without the change to one workload's pod template.
pub fn beside_template(from: &Release, to: &Release, workload: &Target) -> Vec<ObjectChange> {
    let mut sides = [from, to].map(objects);
    for ([kind, name, _], object) in sides.iter_mut().flatten() {
        if let Some(spec) =
            object["spec"].as_object_mut().filter(|_| kind == workload.kind.name() && *name == workload.name)
        {
            spec.remove("template");
        }
    }
    of_objects(sides, &masker([from, to]))
}

fn of_objects([before, after]: [BTreeMap<[String; 3], Value>; 2], masker: &Masker) -> Vec<ObjectChange> {
    let mut changes = Vec::new();
    for id in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let (verb, fields) = match (before.get(id), after.get(id)) {
            (Some(before), Some(after)) => (Verb::Changes, fields(before, after, masker)),
            (Some(before), None) if before["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep" => continue,
            (Some(_), None) => (Verb::Deletes, Vec::new()),
            (None, _) => (Verb::Creates, Vec::new()),
        };
        if verb != Verb::Changes || !fields.is_empty() {
            let [kind, name, namespace] = id;
            changes.push(ObjectChange {
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.into(),
                verb,
                fields,
            });
        }
    }
    changes.sort_by_key(|change| change.verb);
    changes
}

/// By kind, name and namespace.
fn objects(release: &Release) -> BTreeMap<[String; 3], Value> {
    let keyed = manifest::objects(manifest::documents(&release.manifest)).filter_map(|object| {
        let [namespace, name] = manifest::identity(&object);
        let namespace = if namespace.is_empty() { &release.namespace } else { namespace };
        Some(([object["kind"].as_str()?, name, namespace].map(String::from), object))
    });
    keyed.collect()
}

/// The objects are compared as they are, and the values are then taken from masked copies.
fn fields(before: &Value, after: &Value, masker: &Masker) -> Vec<FieldChange> {
    let mut differences = if before == after { Vec::new() } else { compare::differences(before, after) };
    differences.retain(|difference| !is_version_label(difference));
    if differences.is_empty() {
        return Vec::new();
    }
    let masked = [before, after].map(|object| masker.value(&[], object.clone()));
    let field = |difference: &Difference| {
        let [from, to] = masked.each_ref().map(|object| at(object, &difference.path).map(written));
        let key = label(&difference.path);
        match from.as_deref().zip(to.as_deref()) {
            Some((from, to)) if key == "image" => {
                FieldChange { key, image: Some([from.into(), to.into()]), ..Default::default() }
            }
            // A short password can be found from its checksum.
            Some(_) if key.starts_with("annotation ") && is_checksum(&key) => FieldChange { key, ..Default::default() },
            _ => {
                let [from, to] = first_lines_that_differ(from, to);
                FieldChange { key, from, to, image: None }
            }
        }
    };
    let mut fields: Vec<_> = differences.iter().map(field).collect();
    fields.sort_by_key(|field| (field.image.is_none(), field.is_checksum()));
    fields
}

fn at<'a>(object: &'a Value, path: &[Step]) -> Option<&'a Value> {
    path.iter().try_fold(object, |inner, step| match step {
        Step::Field(name) => inner.get(name),
        Step::Item { key, value } => inner.as_array()?.iter().find(|item| item[key] == *value),
    })
}

/// An env var is written as its value.
fn written(value: &Value) -> String {
    mask::written(value.get("value").filter(|_| value.get("name").is_some()).unwrap_or(value))
}

/// A value may be a whole file.
fn first_lines_that_differ(from: Option<String>, to: Option<String>) -> [Option<String>; 2] {
    let [before, after] = [&from, &to].map(|text| text.as_deref().unwrap_or_default().lines());
    let same = before.zip(after).take_while(|(before, after)| before == after).count();
    [from, to].map(|text| Some(clip(text?.lines().nth(same).unwrap_or("…").trim(), VALUE_WIDTH).into()))
}

/// The short name of a field, such as `DB_HOST`, `env LEVEL` or `selector.app`.
fn label(path: &[Step]) -> String {
    let names: Vec<_> = path.iter().map(|step| step.name().unwrap_or_default()).collect();
    let from = |skipped: usize| compare::path_text(path.get(skipped..).unwrap_or_default());
    match names.as_slice() {
        ["data" | "stringData" | "binaryData", key] => (*key).into(),
        [.., "env", name] | [.., "env", name, "value"] => format!("env {name}"),
        [.., "metadata", "annotations", name] => format!("annotation {name}"),
        [.., "metadata", "labels", name] => format!("label {name}"),
        ["spec", "template", "spec", "containers" | "initContainers", _, _, ..] => from(5),
        ["spec", "template", "spec", _, ..] => from(3),
        ["spec", _, ..] => from(1),
        _ => from(0),
    }
}

/// In a pod template such a label counts, since it replaces every pod.
fn is_version_label(difference: &Difference) -> bool {
    let names: Vec<_> = difference.path.iter().filter_map(Step::name).collect();
    matches!(names.as_slice(), ["metadata", "labels", label] if VERSION_LABELS.contains(label))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::helm::release::tests::release;
    use crate::rollout::model::release::summary;

    fn revision(version: u32, values: Value, objects: &[Value]) -> Release {
        let manifest = objects.iter().map(Value::to_string).collect::<Vec<_>>().join("\n---\n");
        release(json!({"version": version, "info": {"status": "deployed"}, "config": values, "manifest": manifest}))
    }

    fn shop(version: u32, only_here: &str) -> Release {
        let metadata = |name| json!({"name": name, "labels": {"helm.sh/chart": format!("shop-{version}")}});
        let template = json!({
            "metadata": {"annotations": {"checksum/config": format!("ab{version}")}},
            "spec": {"containers": [{"name": "app", "image": format!("r.io/web:2.{version}")}]},
        });
        let data = json!({"DB_HOST": format!("db{version}"), "app.ini": format!("[a]\nlevel={version}\nsame=1")});
        let kept = json!({"name": only_here, "annotations": {"helm.sh/resource-policy": "keep"}});
        let objects = [
            json!({"kind": "Deployment", "metadata": metadata("web"), "spec": {"template": template}}),
            json!({"kind": "Service", "metadata": metadata("same"), "spec": {"type": "NodePort"}}),
            json!({"kind": "Service", "metadata": metadata(only_here)}),
            json!({"kind": "ConfigMap", "metadata": metadata("settings"), "data": data}),
            json!({"kind": "PersistentVolumeClaim", "metadata": kept}),
        ];
        revision(version, json!({}), &objects)
    }

    #[test]
    fn config_stands_in_place_of_its_checksum_and_version_labels_do_not_count() {
        assert_eq!(
            summary(&between(&shop(1, "old"), &shop(2, "new"))),
            "config DB_HOST: db1 → db2, config app.ini: level=1 → level=2, Service old removed, web web:2.1 → web:2.2, \
             PersistentVolumeClaim new added, Service new added"
        );
    }

    #[test]
    fn a_services_ports_are_compared_one_by_one() {
        let with = |target: Value| {
            let ports = json!([{"port": 80, "targetPort": target}, {"port": 443}]);
            revision(1, json!({}), &[json!({"kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": ports}})])
        };
        let changes = between(&with("http".into()), &with(9090.into()));
        assert_eq!(summary(&changes), "Service web ports[80].targetPort: http → 9090");
    }

    #[test]
    fn a_secret_value_is_masked_wherever_it_turns_up() {
        let with = |password: &str| {
            let env = json!([{"name": "DSN", "value": format!("host=db pw={password}")}, {"name": "API_TOKEN", "value": password.len().to_string().repeat(9)}]);
            let template = json!({"spec": {"containers": [{"name": "app", "env": env}]}});
            let objects = [
                json!({"kind": "Secret", "metadata": {"name": "db"}, "stringData": {"user": password.to_uppercase()}}),
                json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}}),
            ];
            revision(1, json!({"db": {"password": password}}), &objects)
        };
        let changes = between(&with("correct-horse"), &with("battery-staple"));
        assert_eq!(summary(&changes), "config user changed, web env API_TOKEN changed, web env DSN changed");
        let recorded = serde_json::to_string(&changes).unwrap().to_lowercase();
        assert!(!["horse", "staple", "1313"].iter().any(|secret| recorded.contains(secret)), "{recorded}");
    }

    #[test]
    fn what_a_secret_holds_is_masked_under_a_harmless_name_too() {
        let with = |text: &str| {
            let secret =
                json!({"kind": "Secret", "metadata": {"name": "db"}, "data": {"conn": BASE64_STANDARD.encode(text)}});
            revision(
                1,
                json!({}),
                &[json!({"kind": "ConfigMap", "metadata": {"name": "db"}, "data": {"copy": text}}), secret],
            )
        };
        assert_eq!(
            summary(&between(&with("open sesame"), &with("swordfish"))),
            "config copy changed, config conn changed"
        );
    }
}
