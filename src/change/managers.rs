//! Who set a field of a live object, by its `managedFields`.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use crate::rollout::model::diff::{self, Change};
use crate::rollout::model::is_a_person;
use crate::rollout::model::meta::{self, Stamp};
use crate::rollout::{Name, Time};

/// Controllers that fill their fields in again at once: a ClusterRole's aggregated rules, and a webhook's `caBundle`.
const REFILLERS: [&str; 3] = ["clusterrole-aggregation-controller", "cert-manager-cainjector", "cainjector"];

/// Somebody who has changed an object outside its release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    Manager {
        name: Name,
        at: Option<Time>,
        has_scaled: bool,
    },
    /// Removing a field or an object leaves no entry.
    Remover,
    /// Another Helm release has taken the object over.
    Release(Name),
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, at, has_scaled) = match self {
            Self::Manager { name, at, has_scaled } => (name, at, has_scaled),
            Self::Remover => return f.write_str("removed by hand"),
            Self::Release(name) => return write!(f, "it now belongs to the release {name}"),
        };
        write!(f, "{} by {name}", if *has_scaled { "scaled" } else { "set" })?;
        at.map_or(Ok(()), |at| write!(f, " at {} UTC", at.format("%b %-d %H:%M")))
    }
}

struct Entry<'a> {
    manager: &'a str,
    is_apply: bool,
    subresource: &'a str,
    at: Option<Time>,
    fields: &'a Value,
    is_helm: bool,
}

impl Entry<'_> {
    fn is_an_edit(&self) -> bool {
        !self.is_helm && !REFILLERS.contains(&self.manager)
    }

    fn has_content(&self) -> bool {
        let mut parts = self.fields.as_object().into_iter().flatten().map(|(part, _)| part.as_str());
        parts.any(|part| !["f:metadata", "f:status"].contains(&part))
    }

    fn author(&self) -> Author {
        Author::Manager { name: self.manager.into(), at: self.at, has_scaled: self.subresource == "scale" }
    }
}

pub struct Managers<'a> {
    live: &'a Value,
    entries: Vec<Entry<'a>>,
}

impl<'a> Managers<'a> {
    pub fn of(live: &'a Value) -> Self {
        let text = |value: &'a Value| value.as_str().unwrap_or_default();
        let entry = |entry: &'a Value| {
            let (manager, fields) = (text(&entry["manager"]), &entry["fieldsV1"]);
            // Helm's manager is the name of its program, or of the tool that embeds it. People also set that
            // annotation with kubectl, to have Helm adopt an object.
            let marks_the_release = fields["f:metadata"]["f:annotations"].get("f:meta.helm.sh/release-name").is_some();
            Entry {
                is_helm: manager == "helm" || (marks_the_release && !manager.starts_with("kubectl")),
                is_apply: entry["operation"] == "Apply",
                subresource: text(&entry["subresource"]),
                at: meta::time(Stamp::deserialize(&entry["time"]).ok()),
                manager,
                fields,
            }
        };
        let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten().map(entry);
        Self { live, entries: entries.filter(|entry| entry.subresource != "status").collect() }
    }

    pub fn helm_wrote_at(&self) -> Option<Time> {
        self.entries.iter().filter(|entry| entry.is_helm).filter_map(|entry| entry.at).max()
    }

    pub fn helm_wrote_client_side(&self) -> bool {
        self.entries.iter().any(|entry| entry.manager == "helm" && !entry.is_apply)
    }

    /// Who gave a field its live value, unless that was Helm. `manifests` are those that Helm may have applied last.
    pub fn other_than_helm(&self, change: &Change, manifests: &[&Value]) -> Option<Author> {
        let owners =
            self.entries.iter().filter_map(|entry| Some((change.path.ownership(entry.fields, self.live)?, entry)));
        // Where Helm shares a field, the other manager has asked for this value too.
        if let Some((_, owner)) = owners.max_by_key(|(depth, entry)| (*depth, !entry.is_helm, entry.at)) {
            return owner.is_an_edit().then(|| owner.author());
        }
        let has_it = |manifest: &&Value| {
            let lost = diff::objects(manifest, self.live);
            lost.iter().any(|lost| lost.new.is_none() && change.path.0.starts_with(&lost.path.0))
        };
        (change.old.is_none() && !manifests.is_empty() && manifests.iter().all(has_it)).then_some(Author::Remover)
    }

    /// Who else has written more of the object than its metadata. Kubernetes' own controllers fill in and scale.
    pub fn editor(&self) -> Option<Author> {
        let others = self.entries.iter().filter(|entry| entry.is_an_edit() && !entry.manager.starts_with("kube-"));
        others.filter(|entry| entry.has_content()).max_by_key(|entry| entry.at).map(Entry::author)
    }

    /// The latest manager to write more than the metadata, with its fields, if that was a person's edit.
    pub fn last_edit_by_hand(&self) -> Option<(&'a str, &'a Value)> {
        let is_by_hand = |it: &Entry| is_a_person(it.manager) && !it.is_apply && !it.manager.ends_with("-apply");
        let last = self.entries.iter().filter(|it| it.has_content()).max_by_key(|it| (it.at, is_by_hand(it)))?;
        is_by_hand(last).then_some((last.manager, last.fields))
    }

    /// [`Self::editor`] for a hook. Helm does not mark its hooks, so a tool that embeds Helm would read as an editor.
    pub fn editor_of_a_hook(&self) -> Option<Author> {
        let is_plain = |entry: &Entry| entry.is_helm || entry.manager.starts_with("kubectl");
        self.editor().filter(|_| self.entries.iter().any(is_plain))
    }

    /// The Helm release that the object belongs to, if that is not this one.
    pub fn release_other_than(&self, namespace: &str, name: &str) -> Option<Author> {
        let said = |key: &str| self.live["metadata"]["annotations"][key].as_str();
        let its = said("meta.helm.sh/release-namespace").zip(said("meta.helm.sh/release-name"))?;
        (its != (namespace, name)).then(|| Author::Release(format!("{}/{}", its.0, its.1).into()))
    }
}
