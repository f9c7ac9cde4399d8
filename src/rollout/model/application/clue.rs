//! Which Application an object belongs to, by its own annotations and labels.

use super::{Application, INSTANCE_LABELS, Metadata, TRACKING_ID};
use crate::rollout::model::{Name, ObjectId, Workload};

/// What an object itself says of the Application that manages it.
pub struct Clue {
    /// Known only for an Application outside Argo CD's own namespace.
    pub namespace: Option<String>,
    /// Empty where only a field manager gives Argo CD away.
    pub name: String,
    /// False for a label that any chart may have set.
    pub sure: bool,
}

impl Metadata {
    /// The name of the Application that tracks this object, of whatever kind it is.
    pub fn tracked_by(&self) -> Option<&str> {
        let id = self.annotations.as_ref().and_then(|annotations| annotations.tracking_id.as_deref());
        let app = id.and_then(|id| id.split(':').next()).or(self.labels.own_instance.as_deref())?;
        app.rsplit('_').next()
    }
}

impl Clue {
    pub fn of_workload(workload: &Workload) -> Option<Self> {
        let labels = INSTANCE_LABELS.map(|label| workload.labels.get(label));
        let clue = Self::of(&ObjectId::from(&workload.target), workload.annotations.get(TRACKING_ID), labels);
        if !workload.writers.iter().any(|writer| writer.manager.starts_with("argocd-")) {
            return clue;
        }
        let unnamed = Self { namespace: None, name: String::new(), sure: true };
        Some(clue.map_or(unnamed, |clue| Self { sure: true, ..clue }))
    }

    pub fn of_application(app: &Application) -> Option<Self> {
        let tracking_id = app.metadata.annotations.as_ref().and_then(|annotations| annotations.tracking_id.as_ref());
        let labels = &app.metadata.labels;
        Self::of(&app.id(), tracking_id, [labels.own_instance.as_ref(), labels.instance.as_ref()])
    }

    fn of(object: &ObjectId, tracking_id: Option<&String>, labels: [Option<&Name>; 2]) -> Option<Self> {
        // A copy of another object carries that one's id, and Argo CD ignores it.
        let own_id = format!(":{}/{}:{}/{}", object.group, object.kind, object.namespace, object.name);
        let tracked = tracking_id.and_then(|id| id.strip_suffix(&own_id));
        let [own_label, shared_label] = labels.map(|label| label.map(Name::as_str));
        let sure = tracked.or(own_label);
        let app = sure.or(shared_label)?;
        Some(match app.split_once('_') {
            Some((namespace, name)) => {
                Self { namespace: Some(namespace.into()), name: name.into(), sure: sure.is_some() }
            }
            None => Self { namespace: None, name: app.into(), sure: sure.is_some() },
        })
    }
}
