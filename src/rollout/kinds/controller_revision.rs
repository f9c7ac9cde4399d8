//! ControllerRevisions, and what else StatefulSets and DaemonSets share: their pods belong to the workload itself, and
//! a label tells each one's revision.

use std::sync::Arc;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Progress;
use super::objects::Metadata;
use crate::rollout::model::budget::Budget;
use crate::rollout::model::pod::{PodKey, RECOVERY};
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::template::Template;
use crate::rollout::model::{Condition, Event, Revision, Workload, meta};
use crate::rollout::tracker::{PodCounts, RevisionPods, Snapshot, Tracker, generated_from};
use crate::rollout::{Count, Time, seconds};
use crate::text::count;

api_shape! {
    struct ControllerRevision { metadata: Metadata, data: Data, revision: i64 }
    struct Data { spec: Spec }
    struct Spec { #[serde(deserialize_with = "without_directive")] template: Arc<Template> }
}

/// The data is a patch, whose template says to replace the whole.
fn without_directive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Template>, D::Error> {
    let mut template = Value::deserialize(deserializer)?;
    if let Some(fields) = template.as_object_mut() {
        fields.remove("$patch");
    }
    Ok(Arc::new(Template::new(template)))
}

impl ControllerRevision {
    pub fn fact(&self) -> Revision {
        let metadata = &self.metadata;
        let owner = meta::controller(&metadata.owner_references);
        // A DaemonSet's pods have the same label as their revision. A StatefulSet's have its whole name in theirs.
        let hash = metadata.labels.get("controller-revision-hash").unwrap_or(&metadata.name);
        let pods_owner = owner.as_ref().map(|owner| owner.uid.clone()).unwrap_or_default();
        Revision {
            uid: metadata.uid.clone(),
            name: metadata.name.clone(),
            owner,
            created: meta::time(metadata.creation_timestamp).unwrap_or_default(),
            number: self.revision.clamp(0, u32::MAX.into()),
            formerly: Vec::new(),
            hash: Default::default(),
            annotations: metadata.annotations.clone(),
            sized_for: None,
            sized_within: None,
            size: 0,
            resized: None,
            min_ready: Default::default(),
            template: self.data.spec.template.clone(),
            status: Default::default(),
            failure: None,
            pod_key: PodKey { owner: pods_owner, revision_hash: Some(hash.clone()) },
        }
    }
}

/// `by_pods` is asked once the pods are known and the controller has made the current revision. It also tells how many
/// pods the controller is about to create.
pub(super) fn progress(
    snapshot: &mut Snapshot,
    tracker: &Tracker,
    by_pods: impl FnOnce(&Snapshot, &Revision, Budget) -> (Progress, Count),
) -> Progress {
    let set = &snapshot.workload;
    let budget =
        Budget::new(set.strategy.resolve(set.replicas), 0, snapshot.available(), snapshot.total(PodCounts::footprint));
    let (progress, missing) = match snapshot.current().filter(|_| set.observed()) {
        _ if !snapshot.pods_known => (Progress::new(snapshot, budget, "Its pods are not known.".into()), 0),
        None => (Progress::new(snapshot, budget, "Next, the controller reads the new spec.".into()), 0),
        Some(current) => by_pods(snapshot, current, budget),
    };
    want_more_pods(snapshot, tracker, missing);
    progress
}

/// `revision 4`.
pub(super) fn named(revision: Option<&RevisionPods>) -> String {
    revision.map_or("the new template".into(), |revision| format!("revision {}", revision.number))
}

pub(super) fn held_by_on_delete(pods: Count) -> String {
    format!("OnDelete keeps {} at an older revision. Delete a pod to update it.", count(pods, "pod"))
}

/// Adds pods that do not exist yet to the current revision. Only an event on the workload tells that they were refused.
pub(super) fn want_more_pods(snapshot: &mut Snapshot, tracker: &Tracker, pods: Count) {
    let written = snapshot.workload.template_written();
    let last_created = snapshot.pods().map(|(_, pod)| pod.created).max();
    let event = tracker.events.latest(&snapshot.workload.uid, "FailedCreate");
    let lacks_pods = pods > 0 || snapshot.current().is_some_and(|it| it.size > it.counts.active());
    let refusal =
        event.filter(|event| lacks_pods && Some(event.last) >= last_created.max(snapshot.began().or(written)));
    if let Some(current) = snapshot.revisions.iter_mut().find(|revision| revision.current) {
        current.size += pods;
        current.failure = refusal.map(|event| Condition {
            status: Some(true),
            reason: event.reason.clone(),
            message: event.message.clone(),
            since: event.first,
            updated: event.last,
        });
    }
}

/// When the last pod became available. Neither kind has a condition that says so.
pub(super) fn finished_at(snapshot: &Snapshot) -> Option<Time> {
    let current = snapshot.current().filter(|_| snapshot.has_completed())?;
    let first_starts = current.pods.iter().filter(|pod| pod.restarts() == 0);
    first_starts.filter_map(|pod| pod.available_at(current.min_ready)).max().max(snapshot.began())
}

pub(super) fn plainly_complete(workload: &Workload, now: Time) -> bool {
    let written = workload.template_written();
    let settling = seconds(workload.template.spec.grace_seconds()) + RECOVERY;
    workload.counts_complete() && written.is_none_or(|at| now - at > settling)
}

/// The random or numbered end of a pod's name, if the event is about a pod that is named after the revision's owner.
pub(super) fn pod_suffix<'a>(revision: &Revision, event: &'a Event) -> Option<&'a str> {
    let owner = &revision.owner.as_ref()?.name;
    let suffix = event.name.get(owner.len().min(57) + 1..)?;
    (event.kind == "Pod" && generated_from(&event.name, owner) && !suffix.contains('-')).then_some(suffix)
}
