//! What a change does to one object: its live state, and its state afterwards.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::managers::Author;
use crate::rollout::model::diff::{self, FieldChange};
use crate::rollout::model::{ObjectId, Workload};
use crate::source::Object;

/// Labels that change on every object with each version of a chart.
const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// In the order of a preview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Deletes,
    Changes,
    Creates,
    /// It is a hook. The live object of its name, if there is one, is deleted.
    Runs,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Deletes => "deletes",
            Self::Changes => "changes",
            Self::Creates => "creates",
            Self::Runs => "runs",
        })
    }
}

#[derive(Clone)]
pub struct Effect {
    pub object: ObjectId,
    pub verb: Verb,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Empty unless it changes the object.
    pub fields: Vec<Field>,
    /// Who has edited, deleted or taken over the object as a whole, outside the release.
    pub edited_by: Option<Author>,
    /// The same two states in the model, if the object is a workload.
    pub(super) workloads: [Option<Arc<Workload>>; 2],
}

#[derive(Clone)]
pub struct Field {
    pub change: diff::Change,
    /// The same, short and masked.
    pub shown: FieldChange,
    /// Who set the live value, if that was done outside the release.
    pub set_by: Option<Author>,
}

/// Leaves out the values, which may be a Secret's.
impl fmt::Debug for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Field {
    /// It only records the chart's version. In a pod template such a label is no such field, since it replaces every pod.
    pub fn is_version_label(&self) -> bool {
        let names = self.change.path.names();
        self.set_by.is_none() && matches!(names[..], ["metadata", "labels", label] if VERSION_LABELS.contains(&label))
    }
}

fn fields(before: &Value, after: &Value) -> Vec<Field> {
    let field = |change| Field { shown: FieldChange::from(&change), change, set_by: None };
    let mut fields: Vec<_> = diff::objects(before, after).into_iter().map(field).collect();
    fields.sort_by_key(|field| (field.shown.image.is_none(), field.shown.is_checksum(), field.is_version_label()));
    fields
}

/// An object without what only the server writes.
pub(super) fn written(live: &Value) -> Value {
    let mut object = live.clone();
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        let of_the_server = ["managedFields", "uid", "resourceVersion", "generation", "creationTimestamp"];
        metadata.retain(|field, _| !of_the_server.contains(&field.as_str()));
    }
    object
}

impl Effect {
    pub(super) fn new(object: ObjectId, before: Option<&Value>, after: Option<&Value>) -> Self {
        before.into_iter().chain(after).for_each(crate::secret::learn_object);
        let workload = |state: Option<&Value>| Object::decode_workload(object.target()?.kind, state?).ok()?.workload();
        let workloads = [before, after].map(workload);
        let (verb, fields) = match (before, after) {
            (Some(before), Some(after)) => (Verb::Changes, fields(before, after)),
            (None, Some(_)) => (Verb::Creates, Vec::new()),
            (_, None) => (Verb::Deletes, Vec::new()),
        };
        Self {
            object,
            verb,
            before: before.map(written),
            after: after.map(written),
            fields,
            edited_by: None,
            workloads,
        }
    }

    /// `objects` are the fields of the two states that may differ.
    pub(super) fn on_workload(workloads: [Arc<Workload>; 2], [before, after]: [Value; 2]) -> Self {
        Self {
            object: (&workloads[0].target).into(),
            verb: Verb::Changes,
            fields: fields(&before, &after),
            before: Some(before),
            after: Some(after),
            edited_by: None,
            workloads: workloads.map(Some),
        }
    }

    /// The deletion of a pod.
    pub(super) fn on_pod(namespace: &str, name: &str) -> Self {
        let pod =
            ObjectId { kind: "Pod".into(), namespace: namespace.into(), name: name.into(), ..ObjectId::default() };
        Self::new(pod, None, None)
    }

    /// It does more than run a hook, or a Job that has finished and gone.
    pub(super) fn is_lasting(&self) -> bool {
        self.verb != Verb::Runs && !self.runs_again()
    }

    /// It creates a Job, or a pod that runs once.
    pub(super) fn runs_again(&self) -> bool {
        let restart_policy = self.after.as_ref().and_then(|object| object["spec"]["restartPolicy"].as_str());
        let is_such_a_pod = self.object.kind == "Pod" && restart_policy.is_some_and(|policy| policy != "Always");
        let is_a_job = self.object.target().is_some_and(|target| !target.kind.rolls_out());
        self.verb == Verb::Creates && (is_such_a_pod || is_a_job)
    }

    pub fn deletes(&self) -> bool {
        self.verb == Verb::Deletes || (self.verb == Verb::Runs && self.before.is_some())
    }

    pub(super) fn workload_before(&self) -> Option<&Arc<Workload>> {
        self.workloads[0].as_ref()
    }

    pub(super) fn workload_after(&self) -> Option<&Arc<Workload>> {
        self.workloads[1].as_ref()
    }

    pub(super) fn workload_change(&self) -> Option<(&Workload, &Workload)> {
        Some((self.workload_before()?, self.workload_after()?))
    }

    /// Whether whoever has seen this effect has also seen all that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let is_known = |new: &Field| {
            self.fields.iter().any(|known| known.change.path == new.change.path && known.change.old == new.change.old)
        };
        (&self.object, self.verb) == (&other.object, other.verb)
            && other.fields.iter().all(is_known)
            && (self.edited_by.is_some() || other.edited_by.is_none())
    }
}

/// `deletes ConfigMap old`, or `changes Service web (selector.app: web → wbe)`.
impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hook = if self.verb == Verb::Runs { " the hook" } else { "" };
        write!(f, "{}{hook} {}", self.verb, self.object)?;
        let fields: Vec<_> = self.fields.iter().map(|field| field.shown.to_string()).collect();
        if fields.is_empty() { Ok(()) } else { write!(f, " ({})", fields.join(", ")) }
    }
}
