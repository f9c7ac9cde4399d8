//! The documents of a rendered manifest.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Release;
use crate::rollout::model::Kind;
use crate::rollout::model::diff::{self, Change, Step};
use crate::yaml;

pub struct Document<'a>(pub &'a str);

impl Document<'_> {
    /// The template that rendered it.
    pub fn source(&self) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix("# Source: "))
    }

    /// Its object, or the items of its List.
    pub fn objects(&self) -> anyhow::Result<Vec<Value>> {
        let is_list = |object: &Value| object["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        Ok(match self.parse::<Value>()?.filter(Value::is_object) {
            Some(list) if is_list(&list) && list["items"].is_array() => serde_json::from_value(list["items"].clone())?,
            object => object.into_iter().collect(),
        })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> anyhow::Result<Option<T>> {
        Ok(yaml::documents(self.0, self.source().unwrap_or("the manifest"))?.pop())
    }
}

/// Split before parsing, as Helm does, so that one odd document does not hide the others.
pub fn documents(manifest: &str) -> impl Iterator<Item = Document<'_>> {
    let parts = manifest.strip_prefix("---\n").unwrap_or(manifest).split("\n---\n");
    parts.filter(|part| !part.trim().is_empty()).map(Document)
}

/// The objects in the documents that can be parsed, with each List taken apart.
pub fn objects<'a>(documents: impl Iterator<Item = Document<'a>>) -> impl Iterator<Item = Value> {
    documents.filter_map(|document| document.objects().ok()).flatten()
}

/// An object's namespace and name.
pub(super) fn identity(live: &Value) -> [&str; 2] {
    ["namespace", "name"].map(|field| live["metadata"][field].as_str().unwrap_or_default())
}

/// The workload as the revision rendered it. One that names no namespace is in the release's.
pub fn workload(release: &Release, kind: Kind, namespace: &str, name: &str) -> Option<Value> {
    objects(documents(&release.manifest).filter(|document| document.0.contains(kind.name())))
        .filter(|object| object["kind"] == kind.name() && object["metadata"]["name"] == name)
        .filter(|object| object["metadata"]["namespace"].as_str().is_none_or(|own| ["", namespace].contains(&own)))
        .min_by_key(|object| object["metadata"]["namespace"] != namespace)
}

/// The release revision that rendered a pod template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub revision: u32,
    /// False when the template has all that was rendered and more, such as a restart or a variable added by hand.
    pub exact: bool,
}

/// How many fields a pod template has beyond a rendered workload's; `None` when it changes or lacks any.
pub fn additions(rendered: &Value, template: &Value) -> Option<usize> {
    let changes = diff::objects(&rendered["spec"]["template"], template);
    // A list without keys, such as `args`, is one value.
    let adds = |change: &Change| change.old.is_none() && !change.path.0.iter().any(|it| matches!(it, Step::Index(_)));
    let mut real = changes.iter().filter(|change| !change.may_be_default() && !change.is_reorder);
    real.try_fold(0, |count, change| adds(change).then_some(count + 1))
}

/// How well a revision fits a pod template. The greatest is the closest; among equals one that succeeded, then the newest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Likeness {
    additions: std::cmp::Reverse<usize>,
    succeeded: bool,
    revision: u32,
}

impl From<Likeness> for Origin {
    fn from(closest: Likeness) -> Self {
        Self { revision: closest.revision, exact: closest.additions.0 == 0 }
    }
}

pub fn likeness(release: &Release, kind: Kind, namespace: &str, name: &str, template: &Value) -> Option<Likeness> {
    let additions = std::cmp::Reverse(additions(&workload(release, kind, namespace, name)?, template)?);
    Some(Likeness { additions, succeeded: release.status.succeeded(), revision: release.revision })
}

pub fn origin(releases: &[Release], kind: Kind, namespace: &str, name: &str, template: &Value) -> Option<Origin> {
    releases.iter().filter_map(|release| likeness(release, kind, namespace, name, template)).max().map(Origin::from)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::helm::release::tests::release;

    fn template(container: Value) -> Value {
        json!({"spec": {"containers": [container]}})
    }

    fn revision(number: u32, status: &str, container: Value) -> Release {
        let object =
            json!({"kind": "Deployment", "metadata": {"name": "api"}, "spec": {"template": template(container)}});
        let manifest = format!("---\n# Source: a\nDeployment: [\n---\n# Source: b\n{object}\n");
        release(json!({"version": number, "info": {"status": status}, "manifest": manifest}))
    }

    #[test]
    fn of_two_deployments_of_one_name_the_namespace_decides() {
        let object = |metadata| json!({"kind": "Deployment", "metadata": metadata});
        let (home, away) = (object(json!({"name": "api"})), object(json!({"name": "api", "namespace": "away"})));
        for manifest in [format!("{home}\n---\n{away}"), format!("{away}\n---\n{home}")] {
            let release = release(json!({"version": 1, "info": {"status": "deployed"}, "manifest": manifest}));
            assert_eq!(
                ["shop", "away"].map(|namespace| workload(&release, Kind::Deployment, namespace, "api").unwrap()),
                [home.clone(), away.clone()]
            );
        }
    }

    #[test]
    fn the_closest_successful_revision_is_the_origin() {
        let plain = json!({"name": "app", "image": "app:1"});
        let with_env = json!({"name": "app", "image": "app:1", "env": [{"name": "A", "value": "1"}]});
        let releases = [
            revision(1, "superseded", with_env.clone()),
            revision(2, "deployed", plain.clone()),
            revision(3, "failed", plain.clone()),
        ];
        let of = |container| {
            origin(&releases, Kind::Deployment, "shop", "api", &template(container)).map(|o| (o.revision, o.exact))
        };
        assert_eq!(of(with_env), Some((1, true)));
        assert_eq!(of(plain), Some((2, true)));
        assert_eq!(of(json!({"name": "app", "image": "app:1", "args": ["-v"]})), Some((2, false)));
        assert_eq!(of(json!({"name": "app", "image": "app:2"})), None);
    }
}
