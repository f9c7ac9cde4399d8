//! What differs between the manifests of two revisions, with secrets masked.

use std::collections::BTreeMap;

use serde_json::Value;

use super::tree::{self, Source, SourceKind};
use super::{Masker, Release, manifest};
use crate::rollout::Name;
use crate::rollout::model::ObjectId;
use crate::rollout::model::diff::{self, Change, FieldChange};
use crate::rollout::model::release::{ObjectChange, Verb};
use crate::secret;

/// Labels that change on every object with each version of a chart.
const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// Learns the secrets in these revisions' values, and in the Secrets that they rendered.
pub fn masker<'a>(releases: impl IntoIterator<Item = &'a Release>) -> Masker {
    let (mut masker, source) = (Masker::default(), Source::new(SourceKind::Release, ""));
    for release in releases {
        let hooks = release.hooks.iter().filter_map(|hook| hook.manifest.as_deref());
        let documents = hooks.chain([release.manifest.as_str()]).flat_map(manifest::documents);
        manifest::objects(documents.filter(|it| it.0.contains("Secret"))).for_each(|it| secret::learn_object(&it));
        for values in [&release.defaults, &release.user_values] {
            masker.learn(&tree::table(values, &source));
        }
    }
    masker
}

/// Deletions first, and hooks last.
pub fn between(from: &Release, to: &Release) -> Vec<ObjectChange> {
    masker([from, to]);
    of_objects([from, to].map(objects))
}

fn of_objects([mut before, after]: [BTreeMap<ObjectId, Value>; 2]) -> Vec<ObjectChange> {
    let mut renamed: BTreeMap<_, _> = (before.iter().filter(|(id, _)| !after.contains_key(id)))
        .filter_map(|(id, object)| Some((lasting_id(id, object)?, id.clone())))
        .collect();
    let mut changes = Vec::new();
    for (id, new) in &after {
        let old = before.remove(id).or_else(|| before.remove(&renamed.remove(&lasting_id(id, new)?)?));
        changes.push(match old {
            Some(old) => ObjectChange { fields: fields(&old, new), ..change(id, new, Verb::Changes) },
            None => change(id, new, Verb::Creates),
        });
    }
    for (id, old) in &before {
        let stays = is_hook(old) || old["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep";
        changes.push(change(id, old, if stays { Verb::Drops } else { Verb::Deletes }));
    }
    changes.retain(|change| change.verb != Verb::Changes || !change.fields.is_empty());
    changes.sort_by_cached_key(|it| (it.is_hook, it.verb, it.kind.clone(), it.name.clone()));
    changes
}

fn change(id: &ObjectId, object: &Value, verb: Verb) -> ObjectChange {
    let ObjectId { kind, namespace, name, .. } = id.clone();
    ObjectChange { kind, namespace, name, verb, is_hook: is_hook(object), fields: Vec::new() }
}

/// Without the end of its name, for an object that gets a new one in each revision: a hook, or config with a hash.
fn lasting_id(id: &ObjectId, object: &Value) -> Option<ObjectId> {
    let stem = match id.kind.as_str() {
        _ if is_hook(object) => id.name.rsplit_once('-')?.0,
        "ConfigMap" | "Secret" => diff::without_hash(&id.name)?,
        _ => return None,
    };
    Some(ObjectId { name: Name::from(stem), ..id.clone() })
}

fn is_hook(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/hook"].is_string()
}

/// With the hooks, but for those that only `helm test` runs.
fn objects(release: &Release) -> BTreeMap<ObjectId, Value> {
    let hooks = release.hooks.iter().filter(|hook| hook.events.iter().flatten().any(|it| !it.starts_with("test")));
    let texts = hooks.filter_map(|hook| hook.manifest.as_deref()).chain([release.manifest.as_str()]);
    let keyed = manifest::objects(texts.flat_map(manifest::documents)).map(|object| {
        let id = ObjectId::of(&object, &release.namespace).with_current_group();
        secret::keep_readable(&id.name);
        (id, object)
    });
    keyed.filter(|(id, _)| !id.kind.is_empty()).collect()
}

fn fields(before: &Value, after: &Value) -> Vec<FieldChange> {
    // In a pod template a version label counts, since it replaces every pod.
    let is_noise = |change: &Change| match change.path.names().as_slice() {
        ["metadata", "labels", label] => VERSION_LABELS.contains(label),
        ["metadata", "name"] => true,
        _ => false,
    };
    let changes = diff::objects(before, after);
    let mut fields: Vec<_> = changes.iter().filter(|it| !is_noise(it)).map(FieldChange::from).collect();
    fields.sort_by_key(|field| (field.image.is_none(), field.is_checksum()));
    fields
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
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
            "ConfigMap settings DB_HOST: db1 → db2, ConfigMap settings app.ini changed in 1 line, Service old removed, \
             web web:2.1 → web:2.2, PersistentVolumeClaim new added, Service new added, \
             PersistentVolumeClaim old left the release and was kept"
        );
    }

    #[test]
    fn hooks_and_hashed_config_are_compared_whatever_their_new_names() {
        let with = |hash: &str, word: &str| {
            let metadata = json!({"name": format!("migrate-{word}"), "annotations": {"helm.sh/hook": "pre-upgrade"}});
            let job = json!({"kind": "Job", "metadata": metadata, "spec": {"template": {"spec": {"nodeSelector": {"pool": word}}}}});
            let config =
                json!({"kind": "ConfigMap", "metadata": {"name": format!("app-{hash}")}, "data": {"HOST": word}});
            let hook = json!({"manifest": job.to_string(), "events": ["pre-upgrade"]});
            release(json!({"version": 1, "info": {}, "manifest": config.to_string(), "hooks": [hook]}))
        };
        assert_eq!(
            summary(&between(&with("6ct58987ht", "a"), &with("g9df72cd5b", "b"))),
            "ConfigMap app-g9df72cd5b HOST: a → b, hook Job migrate-b nodeSelector.pool: a → b"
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
        assert_eq!(summary(&changes), "Secret db user changed, web env API_TOKEN changed, web env DSN changed");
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
            "ConfigMap db copy changed, Secret db conn changed"
        );
    }
}
