//! Whether an object of a file has been applied. It has if the live object, its last-applied copy or the applier's
//! managed fields show it.

#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::rollout::model::diff::{self, Change, Path, Step};
use crate::rollout::model::{ObjectId, is_a_person};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const NUMBER: &str = "deployment.kubernetes.io/revision";
const FORMER_NUMBERS: &str = "deployment.kubernetes.io/revision-history";

/// Each holds what differs, from the cluster to the file.
#[derive(Debug)]
pub enum Standing {
    /// What differs was changed by a webhook, or after the apply.
    Applied(Vec<Change>),
    NotApplied(Vec<Change>),
    /// It was applied, and the workload has gone back to an earlier revision.
    GoneBack(Vec<Change>),
}

/// An object of a file beside the live one.
pub struct Comparison<'a> {
    file: Value,
    live: &'a Value,
    /// From the live object to the file. Where `new` is None, the file does not set the field.
    changes: Vec<Change>,
    /// From the last-applied copy to the file, if there is a copy.
    since_last_apply: Option<Vec<Change>>,
    /// The entry of `managedFields` that stands for the apply.
    applier: &'a Value,
}

impl<'a> Comparison<'a> {
    pub fn new(file: &Value, live: &'a Value) -> Self {
        let file = asked_for(file);
        // Any other write also owns the defaults, so it looks larger than it is.
        let weight = |entry: &&Value| size(&entry["fieldsV1"]) * if entry["operation"] == "Apply" { 4 } else { 1 };
        let applier = managers(live).max_by_key(weight).unwrap_or(&Value::Null);
        let copy = live["metadata"]["annotations"][LAST_APPLIED].as_str();
        let copy =
            copy.and_then(|copy| serde_json::from_str(copy).ok()).map(|copy| differences(&asked_for(&copy), &file));
        // A server-side apply may leave an older copy as it is.
        let since_last_apply = copy.filter(|changes| changes.is_empty() || applier["operation"] != "Apply");
        let mut changes = differences(live, &file);
        changes.retain(|change| {
            !leaves_to_the_server(change) || since_last_apply.iter().flatten().any(|edit| edit.path == change.path)
        });
        Self { changes, file, live, since_last_apply, applier }
    }

    fn others_own(&self, path: &Path) -> bool {
        managers(self.live)
            .any(|entry| entry != self.applier && path.ownership(&entry["fieldsV1"], self.live).is_some())
    }

    fn a_person_owns(&self, path: &Path) -> bool {
        let mut people = managers(self.live).filter(|entry| entry["manager"].as_str().is_some_and(is_a_person));
        people.any(|entry| entry != self.applier && path.ownership(&entry["fieldsV1"], self.live).is_some())
    }

    /// Whether the difference is one that an apply of the file would have removed.
    fn is_unapplied(&self, change: &Change) -> bool {
        let Change { path, new, .. } = change;
        // Tools add labels and annotations of their own as they apply.
        if new.is_none() && path.fields().next() == Some("metadata") {
            return false;
        }
        if let Some(since) = &self.since_last_apply {
            return since.iter().any(|edit| overlap(&edit.path, path) && (new.is_some() || edit.old.is_some()));
        }
        let owned = path.ownership(&self.applier["fieldsV1"], self.live);
        if new.is_some() {
            return !is_same_image(change) && (owned.is_some() || !self.others_own(path));
        }
        let is_item = matches!(path.0.last(), Some(Step::Item { .. } | Step::Index(_)));
        let is_selector = matches!(path.fields().nth_back(1), Some("nodeSelector" | "selector"));
        // Lists without keys, and selectors, are owned whole.
        let is_its_own = owned.is_some_and(|depth| depth + usize::from(is_item || is_selector) >= path.0.len());
        is_its_own && (is_item || self.applier["operation"] == "Apply")
    }

    /// Whether the pod template may have been changed since the apply. Only then does [`Self::standing`] need revisions.
    pub fn needs_revisions(&self) -> bool {
        let in_template = |change: &&Change| change.path.names().starts_with(&["spec", "template"]);
        self.changes.iter().filter(in_template).any(|change| change.new.is_some() || self.others_own(&change.path))
    }

    /// `revisions` are the workload's ReplicaSets or ControllerRevisions.
    pub fn standing(&self, revisions: &[Value]) -> Standing {
        // A file that has nothing but names says which object is meant, and asks for nothing.
        let only_names = |field: &String| ["apiVersion", "kind", "metadata"].contains(&field.as_str());
        if self.file.as_object().is_none_or(|fields| fields.keys().all(only_names)) {
            return Standing::Applied(Vec::new());
        }
        let those = |test: &dyn Fn(&Change) -> bool| Vec::from_iter(self.changes.iter().filter(|it| test(it)).cloned());
        let unapplied = those(&|change| self.is_unapplied(change));
        if !unapplied.is_empty() {
            return Standing::NotApplied(unapplied);
        }
        if let Some(left) = left_behind(&self.file, revisions) {
            return Standing::GoneBack(differences(&template(self.live), &template(left)));
        }
        // A server-side apply that conflicts with an edit is refused, and then looks just like an edit that came after it.
        let edits = those(&|change| change.new.is_some());
        let has_run = revisions.iter().chain([self.live]).any(|revision| distance(&self.file, revision).0 == 0);
        // Other objects have no revisions to tell the two apart. Either way, a person's value stands in place of the file's.
        let is_overruled =
            ObjectId::of(&self.file, "").target().is_none() && edits.iter().any(|it| self.a_person_owns(&it.path));
        match self.since_last_apply.is_none() && (is_overruled || (!revisions.is_empty() && !has_run)) {
            true => Standing::NotApplied(edits),
            false => Standing::Applied(edits),
        }
    }
}

/// The order of a list, and how an object is named, are not compared.
fn differences(old: &Value, new: &Value) -> Vec<Change> {
    let is_name =
        |path: &Path| matches!(path.names()[..], ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"]);
    let mut changes = diff::objects(old, new);
    changes.retain(|change| !change.is_reorder && !is_name(&change.path));
    changes
}

/// An empty text, as in `clusterIP: ""`, gets the server's default, except where it is the user's own data.
fn leaves_to_the_server(change: &Change) -> bool {
    let is_data = |field| ["data", "value", "labels", "annotations", "args", "command"].contains(&field);
    change.new.as_ref().is_some_and(|new| new == "") && !change.path.fields().any(is_data)
}

/// Whether one is within the other. A list without keys counts as one value.
fn overlap(a: &Path, b: &Path) -> bool {
    a.0.iter().zip(&b.0).take_while(|(step, _)| !matches!(step, Step::Index(_))).all(|(a, b)| a == b)
}

/// Managed fields hold no values, so a webhook's work cannot be told from an older file. The usual kind is known by its
/// result: it moves an image to a mirror, or pins its digest.
fn is_same_image(change: &Change) -> bool {
    let sides = [&change.old, &change.new].map(|side| side.as_ref()?.as_str()?.rsplit('/').next());
    let [Some(live), Some(file)] = sides else { return false };
    change.path.fields().next_back() == Some("image")
        && live.strip_prefix(file).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
}

fn managers(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["managedFields"].as_array().into_iter().flatten().filter(|entry| entry["subresource"] != "status")
}

fn size(fields: &Value) -> usize {
    fields.as_object().map_or(0, |fields| fields.len() + fields.values().map(size).sum::<usize>())
}

/// A workload, a ReplicaSet or a ControllerRevision, with nothing but its pod template.
fn template(object: &Value) -> Value {
    let template = object["spec"].get("template").unwrap_or(&object["data"]["spec"]["template"]);
    json!({"spec": {"template": {"metadata": template["metadata"], "spec": template["spec"]}}})
}

/// How much of the file's template a revision lacks, and then how much it has besides. Less is closer.
fn distance(file: &Value, revision: &Value) -> (usize, usize) {
    let changes = differences(&template(revision), &template(file));
    let count = |is_asked| changes.iter().filter(|it| it.new.is_some() == is_asked && !is_same_image(it)).count();
    (count(true), count(false))
}

/// The revision that is closest to the file, if the workload went from it to one that it had had before, and has not come
/// back.
fn left_behind<'a>(file: &Value, revisions: &'a [Value]) -> Option<&'a Value> {
    let number = |revision: &Value| {
        revision["revision"].as_i64().or_else(|| revision["metadata"]["annotations"][NUMBER].as_str()?.parse().ok())
    };
    let created = |revision: &'a Value| revision["metadata"]["creationTimestamp"].as_str();
    let mut newest_first: Vec<_> = revisions.iter().map(|it| (it, distance(file, it))).collect();
    newest_first.sort_by_key(|(revision, _)| std::cmp::Reverse(number(revision)));
    let (at, &(closest, least)) = newest_first.iter().enumerate().min_by_key(|(_, (_, distance))| *distance)?;
    // A younger revision that lacks nothing of the file has only had something added, such as a restart.
    let is_apart =
        |(later, distance): &(&'a Value, (usize, usize))| created(later) < created(closest) || distance.0 > least.0;
    let has_returned = |(later, _): &(&'a Value, _)| {
        later["metadata"]["annotations"].get(FORMER_NUMBERS).is_some() || created(later) < created(closest)
    };
    let later = &newest_first[..at];
    (is_apart(later.first()?) && later.iter().any(|it| has_returned(it) && is_apart(it))).then_some(closest)
}

/// As the API server stores it: a Secret's `stringData` becomes its `data`. Of the metadata, an apply sets only these.
fn asked_for(object: &Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    let metadata = &object["metadata"];
    fields.insert("metadata".into(), json!({"labels": metadata["labels"], "annotations": metadata["annotations"]}));
    if let Some(Value::Object(texts)) = fields.remove("stringData") {
        let mut data = object["data"].as_object().cloned().unwrap_or_default();
        data.extend(texts.into_iter().map(|(key, text)| (key, BASE64_STANDARD.encode(diff::written(&text)).into())));
        fields.insert("data".into(), data.into());
    }
    fields.into()
}
