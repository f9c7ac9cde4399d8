//! Undoes an edit by hand of a ConfigMap, a Service or an Ingress, from the copy that Helm or kubectl kept.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::effect::written;
use super::managers::Managers;
use super::offer::{NoChange, Offer};
use super::patch::refused;
use super::{Change, Effect, Outcome, Step, Subject, Words};
use crate::cluster::past::{self, LastApplied};
use crate::cluster::write::{Mode, Patch};
use crate::cluster::{ApiError, Client, Failure, Served};
use crate::rollout::model::patch::{op, pointer_step};
use crate::rollout::model::{MANAGER, ObjectId};

/// The parts of an object whose keys are put back, each as a whole.
const SECTIONS: [&str; 3] = ["data", "binaryData", "spec"];

pub struct Restore {
    id: ObjectId,
    served: Served,
    operations: Vec<Value>,
}

/// Leaves out the values.
impl std::fmt::Debug for Restore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Restore({})", self.id)
    }
}

impl Offer {
    /// Takes back what the latest editor of this object has set. `by` is who the user takes that to be.
    pub async fn of_edit(client: &Client, id: &ObjectId, by: Option<&str>) -> Self {
        let change =
            plan(client, id, by).await.map_err(|why| why.downcast().unwrap_or_else(|why| format!("{why:#}").into()));
        Self { choices: Vec::new(), chosen: None, change }
    }
}

/// Puts back the keys that `edited` owns, and those that are gone. What others have set stays.
fn operations(applied: &Value, live: &Value, edited: &Value) -> Vec<Value> {
    let of_section = |section: &str| {
        let keys =
            [applied, live].into_iter().filter_map(|object| object[section].as_object()).flat_map(|it| it.keys());
        let mut operations = Vec::new();
        for key in BTreeSet::from_iter(keys) {
            let (was, is) = (&applied[section][key], &live[section][key]);
            let path = format!("/{section}/{}", pointer_step(key));
            let is_edited = edited[format!("f:{section}")].get(format!("f:{key}")).is_some();
            if was != is && (is_edited || is.is_null()) {
                operations.push(if was.is_null() {
                    json!({"op": "remove", "path": path})
                } else {
                    op("add", &path, was)
                });
            }
        }
        let is_missing = live.get(section).is_none() && !operations.is_empty();
        is_missing.then(|| op("add", &format!("/{section}"), json!({}))).into_iter().chain(operations)
    };
    SECTIONS.into_iter().flat_map(of_section).collect()
}

async fn plan(client: &Client, id: &ObjectId, by: Option<&str>) -> Result<Change> {
    let LastApplied { source, applied, live, api_version, is_of_helm, is_outdated } =
        past::last_applied(client, id).await?;
    let (reference, managers) = (id.reference(), Managers::of(&live));
    let not_by_hand =
        || format!("The latest write to {reference} was not an edit with kubectl, so there is none to undo.");
    let (editor, edited) = managers.last_edit_by_hand().with_context(not_by_hand)?;
    if editor == MANAGER {
        let why = format!("The edit of {reference} has been undone already. A container reads it at its next start.");
        return Err(NoChange::Done { why, revision: 0 }.into());
    }
    ensure!(by.is_none_or(|by| by == editor), "Only the latest edit of {reference} can be undone. It is by {editor}.");
    ensure!(
        !is_outdated,
        "A deploy may have written {reference} since {source}, so its values before the edit are not known."
    );
    let guards = ["uid", "resourceVersion"].map(|it| op("test", &format!("/metadata/{it}"), &live["metadata"][it]));
    let served = client.discover(&api_version, &id.kind).await?.context("The cluster no longer serves its kind.")?;
    let restore =
        Restore { id: id.clone(), served, operations: [guards.into(), operations(&applied, &live, edited)].concat() };
    let mut after = restore.send(client, true).await.map_err(|error| anyhow!(explain(&error)))?;
    // An item of a list has neither of these.
    let mut before = written(&live);
    for field in ["apiVersion", "kind"] {
        before[field] = after[field].clone();
    }
    after = written(&after);
    let effect = Effect::new(id.clone(), Some(&before), Some(&after));
    ensure!(!effect.fields.is_empty(), "There is nothing to undo: these values of {reference} match {source}.");
    ensure!(
        before["spec"]["type"] == after["spec"]["type"],
        "The undo would change the type of {reference}, which may release its address. Use kubectl."
    );
    let restart = "A container sees this at its next start. One that crashes starts again within 5 minutes.";
    let conflict = "If the next helm upgrade changes these fields, it needs --force-conflicts.";
    let words = Words {
        noun: "undo",
        title: format!("Undo the edit of {reference}"),
        verb: "undo the edit".into(),
        headline: format!("Restore the values of {source}. This undoes every edit by {editor} since then."),
        details: (id.kind == "ConfigMap").then(|| restart.into()).into_iter().collect(),
        cautions: (is_of_helm && !managers.helm_wrote_client_side()).then(|| conflict.into()).into_iter().collect(),
        limits: Some("It restarts no pod, and keeps no copy of the edit.".into()),
        done: format!("Undone: the edit of {reference}."),
    };
    let change = Change {
        subject: Subject { namespace: id.namespace.to_string(), name: id.name.to_string(), reference },
        steps: vec![Step::Restore(Arc::new(restore))],
        effects: vec![effect],
        findings: Vec::new(),
        standing: None,
        command: None,
        instead: None,
        words,
    };
    Ok(change.judged())
}

fn explain(error: &ApiError) -> String {
    match error.failure {
        // A failed `test` is a bare 422, which names no field.
        Failure::Refused(422) if !error.message.contains(" is invalid") => {
            "It has been written again since the preview. Nothing was changed; look again.".into()
        }
        _ => refused(error),
    }
}

impl Restore {
    async fn send(&self, client: &Client, dry_run: bool) -> Result<Value, ApiError> {
        let (patch, mode) = (Patch::Json(self.operations.clone().into()), Mode { manager: MANAGER, dry_run });
        client.patch(self.served.within(&self.id.namespace), &self.id.name, patch, mode).await
    }

    pub(super) async fn make(&self, client: &Client) -> Outcome {
        match self.send(client, false).await {
            Ok(_) => Outcome::Made,
            Err(error) if error.leaves_a_write_unknown() => Outcome::Unknown(format!(
                "No reply came ({}), so the change may or may not have been made. Press u to look again.",
                error.message
            )),
            Err(error) => Outcome::NotMade(explain(&error)),
        }
    }
}
