//! Helm's revisions beside the workload's, and what each did to the values.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::compute::{self, Computed};
use super::inspection::{Inspection, ReleaseSummary, Unreadable, annotated_revision};
use super::mask::Masker;
use super::tree::{self, Table, covers};
use super::{Release, manifest};
use crate::rollout::model::Kind;

/// A side that lacks the key is left out, which is not the same as null.
#[derive(Serialize)]
pub struct KeyChange {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Value>,
}

pub(super) fn changes(from: &Table, to: &Table, masker: &Masker) -> Vec<KeyChange> {
    let change = |compute::Delta { path, from, to }| {
        let mask = |value| masker.value(&path, value);
        KeyChange { key: tree::key(&path), from: from.map(mask), to: to.map(mask) }
    };
    compute::deltas(from, to).into_iter().map(change).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ValuesDiff {
    pub from_revision: u32,
    pub to_revision: u32,
    /// In the computed values.
    pub changes: Vec<KeyChange>,
    /// User values that the first revision has and the second lacks, with what took their place.
    pub dropped: Vec<KeyChange>,
    /// User values that are the same in both. Helm does not record whether they were reused or given again.
    pub carried_over: Vec<String>,
    /// The first revision's values became the second's chart defaults, which is what `--reuse-values` does.
    pub reused_values: bool,
}

impl ValuesDiff {
    pub fn new(from: &Release, to: &Release, masker: &Masker) -> Result<Self> {
        let (old, new) = (Computed::of(from)?, Computed::of(to)?);
        let in_defaults = |release: &Release, (path, tree): &(Vec<&str>, &tree::Tree)| {
            let top = path.first().and_then(|key| release.defaults.get(*key));
            path.iter().skip(1).fold(top, |value, key| value?.get(key)) == Some(&tree.value())
        };
        let overrides: Vec<_> =
            tree::leaves(&old.user).filter(|leaf| !leaf.1.is_null() && !in_defaults(from, leaf)).collect();
        let carried = carried_over(&old.user, &new.user);
        Ok(Self {
            from_revision: from.revision,
            to_revision: to.revision,
            changes: changes(&old.values, &new.values, masker),
            dropped: dropped(&old.user, &new, masker),
            reused_values: !carried.is_empty()
                && !overrides.is_empty()
                && overrides.iter().all(|leaf| in_defaults(to, leaf)),
            carried_over: carried,
        })
    }

    /// Keeps what is about one key or the keys inside it.
    pub fn narrow(&mut self, key: &str) {
        self.changes.retain(|change| covers(key, &change.key));
        self.dropped.retain(|change| covers(key, &change.key));
        self.carried_over.retain(|carried| covers(key, carried));
    }
}

pub(super) fn dropped(old: &Table, new: &Computed, masker: &Masker) -> Vec<KeyChange> {
    let gone = tree::leaves(old).filter(|(path, tree)| tree.table().is_none() && tree::find(&new.user, path).is_none());
    let change = |(path, tree): (Vec<&str>, &tree::Tree)| {
        let mask = |tree: &tree::Tree| masker.value(&path, tree.value());
        KeyChange { key: tree::key(&path), from: Some(mask(tree)), to: tree::find(&new.values, &path).map(mask) }
    };
    gone.map(change).collect()
}

fn carried_over(old: &Table, new: &Table) -> Vec<String> {
    let same =
        tree::leaves(old).filter(|(path, tree)| tree::find(new, path).is_some_and(|new| new.value() == tree.value()));
    same.map(|(path, _)| tree::key(&path)).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    #[serde(skip)]
    pub kind: Kind,
    /// Newest first.
    pub revisions: Vec<Entry>,
    pub unreadable: Vec<Unreadable>,
    /// The workload's revisions that no stored release revision rendered. `None` where they cannot be listed.
    pub outside_helm: Option<Vec<Outside>>,
    /// The workload's current revision.
    pub live_revision: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub release: ReleaseSummary,
    /// The workload's revision with the pod template that this one rendered.
    pub deployment_revision: Option<u64>,
    /// Against the revision that was in force before it.
    pub diff: Option<ValuesDiff>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outside {
    pub deployment_revision: u64,
    /// The release revision that it only adds to, as a restart does.
    pub adds_to: Option<u32>,
}

impl History {
    pub fn new(inspection: &Inspection, masker: &Masker) -> Self {
        let [namespace, name] = manifest::identity(&inspection.workload);
        let entry = |release: &Release| {
            let rendered = manifest::workload(release, inspection.kind, namespace, name).unwrap_or_default();
            let same =
                inspection.templates.iter().flatten().filter(|(_, t)| manifest::additions(&rendered, t) == Some(0));
            Entry {
                release: inspection.summary(release),
                deployment_revision: same.map(|(revision, _)| *revision).max(),
                diff: inspection.before(release).and_then(|before| ValuesDiff::new(before, release, masker).ok()),
            }
        };
        let outside = |(revision, template): &(u64, Value)| {
            let origin = manifest::origin(&inspection.releases, inspection.kind, namespace, name, template);
            let outside = Outside { deployment_revision: *revision, adds_to: origin.map(|origin| origin.revision) };
            origin.is_none_or(|origin| !origin.exact).then_some(outside)
        };
        let newest = inspection.templates.iter().flatten().map(|(revision, _)| *revision).next();
        Self {
            kind: inspection.kind,
            revisions: inspection.releases.iter().map(entry).collect(),
            unreadable: inspection.unreadable.clone(),
            outside_helm: inspection.templates.as_ref().map(|all| all.iter().filter_map(outside).collect()),
            live_revision: annotated_revision(&inspection.workload).or(newest),
        }
    }
}
