//! How a live workload differs from what Helm rendered, and who made it so.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mask::Masker;
use super::{Release, manifest};
use crate::rollout::model::Kind;
use crate::rollout::model::diff::{self, Change};
use crate::rollout::model::template::RESTARTED_AT;
use crate::text;

#[derive(Serialize)]
pub struct Drift {
    #[serde(skip)]
    pub kind: Kind,
    /// The release revision that was compared.
    pub revision: u32,
    pub fields: Vec<Field>,
}

#[derive(Serialize)]
pub struct Field {
    pub path: String,
    pub rendered: Option<Value>,
    pub live: Option<Value>,
    /// The field manager that owns it now. Nobody owns a removed field.
    pub manager: Option<String>,
    /// What that manager is, in words.
    pub by: Option<String>,
    pub time: Option<DateTime<Utc>>,
    /// A restart, or a count of replicas that the chart leaves to others.
    pub expected: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    manager: String,
    subresource: String,
    time: Option<DateTime<Utc>>,
    fields_v1: Value,
}

impl Drift {
    /// `None` when the revision rendered no such workload.
    pub(super) fn new(release: &Release, kind: Kind, live: &Value, masker: &Masker) -> Option<Self> {
        let [namespace, name] = manifest::identity(live);
        let rendered = manifest::workload(release, kind, namespace, name)?;
        let managers = Vec::<Manager>::deserialize(&live["metadata"]["managedFields"]).unwrap_or_default();
        let fields = diff::objects(&rendered, live)
            .into_iter()
            .filter(is_drift)
            .filter_map(|change| field(change, live, &managers, masker));
        Some(Self { kind, revision: release.revision, fields: fields.collect() })
    }

    /// The note `manifest-drift`. It names fields and managers, and no values.
    pub fn summary(&self) -> Option<String> {
        let drifted: Vec<_> = self.fields.iter().filter(|field| !field.expected).collect();
        let one = |field: &&Field| match &field.by {
            Some(by) => format!("{} by {by}", field.short_path()),
            None => field.short_path().into(),
        };
        let more = drifted.len().checked_sub(2).filter(|more| *more > 0);
        let more = more.map(|more| format!(", and {}", text::count(more, "more field"))).unwrap_or_default();
        let named = drifted.iter().take(2).map(one).collect::<Vec<_>>().join(", ");
        (!drifted.is_empty()).then(|| format!("Changed since Helm revision {}: {named}{more}.", self.revision))
    }
}

impl Field {
    pub fn short_path(&self) -> &str {
        ["spec.template.spec.", "spec."].iter().find_map(|start| self.path.strip_prefix(start)).unwrap_or(&self.path)
    }
}

/// Helm and Flux add their labels when they apply a manifest.
fn is_drift(change: &Change) -> bool {
    match change.path.names().as_slice() {
        ["metadata", "labels", key] => {
            *key != "app.kubernetes.io/managed-by" && !key.starts_with("helm.toolkit.fluxcd.io/")
        }
        ["metadata", "annotations", ..] | ["spec", ..] => !change.is_reorder,
        _ => false,
    }
}

fn field(change: Change, object: &Value, managers: &[Manager], masker: &Masker) -> Option<Field> {
    let path = &change.path;
    let owners = managers.iter().filter_map(|it| Some((path.ownership(&it.fields_v1, object)?, it.time, it)));
    let owner = owners.max_by_key(|owner| (owner.0, owner.1)).map(|owner| owner.2);
    if change.may_be_default() && owner.is_none_or(|owner| owner.manager.contains("helm")) {
        return None;
    }
    let owner = owner.filter(|_| change.new.is_some());
    let text = path.to_string();
    let replicas = text == "spec.replicas";
    let keys: Vec<_> = path.fields().collect();
    let [rendered, live] =
        if crate::secret::shown() { [change.old.clone(), change.new.clone()] } else { change.masked() };
    let by = match owner {
        Some(owner) => Some(describe(owner, &text)),
        // A Scale object leaves a count of 0 out, so nobody comes to own it.
        None => (replicas && live == Some(0.into())).then(|| "kubectl scale or an autoscaler".into()),
    };
    Some(Field {
        expected: text.ends_with(RESTARTED_AT) || replicas && rendered.is_none(),
        rendered: rendered.map(|value| masker.value(&keys, value)),
        live: live.map(|value| masker.value(&keys, value)),
        manager: owner.map(|owner| owner.manager.clone()),
        time: owner.and_then(|owner| owner.time),
        by,
        path: text,
    })
}

fn describe(owner: &Manager, path: &str) -> String {
    match (owner.manager.as_str(), owner.subresource.as_str()) {
        ("kubectl", "scale") => "kubectl scale".into(),
        ("kube-controller-manager" | "horizontal-pod-autoscaler", "scale") => "an autoscaler".into(),
        (manager, "scale") => format!("{manager}, scaling"),
        ("kubectl-rollout" | "rolltop", _) if path.ends_with(RESTARTED_AT) => "a restart".into(),
        // Most kubectl commands sign with their own name; this one does not.
        ("kubectl", _) if path.starts_with("spec.template") => "kubectl, likely an undo".into(),
        ("rolltop", _) if path.starts_with("spec.template") => "an undo in rolltop".into(),
        ("kubectl-client-side-apply", _) => "kubectl apply".into(),
        (manager, _) => manager.replacen("kubectl-", "kubectl ", 1),
    }
}
