//! A workload and its revisions, whatever their kind.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;

use super::pod::PodKey;
use super::promotion::Promotion;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::spec::{Labels, Selector};
use crate::rollout::model::template::Template;
use crate::rollout::{Count, Name, Target, Time, Uid};

/// The field manager of rolltop's writes.
pub const MANAGER: &str = "rolltop";
/// Its name where a tool takes fields back only from kubectl. A [`Writer`] has [`MANAGER`] for both.
pub const KUBECTL_MANAGER: &str = "kubectl-rolltop";

/// The namespace and the name of the Helm release that an object with these annotations belongs to.
pub fn helm_release<K: Borrow<str> + Ord>(annotations: &BTreeMap<K, String>) -> Option<(&str, &str)> {
    let read = |key| annotations.get(key).map(String::as_str).filter(|value| !value.is_empty());
    read("meta.helm.sh/release-namespace").zip(read("meta.helm.sh/release-name"))
}

/// Whether a field manager writes only when somebody decides that it should.
pub fn is_by_hand(manager: &str) -> bool {
    // `helm-controller` is Flux's.
    ["kubectl", "helm", MANAGER].iter().any(|tool| manager.starts_with(tool)) && !manager.ends_with("-controller")
}

/// Whether a field manager is kubectl or rolltop, and so no tool that makes releases.
pub fn is_a_person(manager: &str) -> bool {
    is_by_hand(manager) && !manager.starts_with("helm")
}

impl Writer {
    pub fn is_a_person(&self) -> bool {
        is_a_person(&self.manager)
    }
}

pub const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

pub type Annotations = BTreeMap<Name, String>;
pub type RevisionNumber = i64;

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// `None` is the API's `Unknown`.
    pub status: Option<bool>,
    pub reason: Name,
    pub message: String,
    /// When the status last changed.
    pub since: Time,
    pub updated: Time,
}

/// The part of an object that a write touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Template,
    Replicas,
    Paused,
    Strategy,
    Data,
}

/// A field manager's latest write, from `managedFields`.
#[derive(Clone, Debug, PartialEq)]
pub struct Writer {
    pub manager: Name,
    pub at: Time,
    pub areas: Vec<Area>,
    /// How many fields of the template it owns.
    pub template_fields: usize,
    /// Through the `scale` subresource, as autoscalers and `kubectl scale` write.
    pub scaled: bool,
}

/// Who wrote `area` last, as far as `managedFields` tells.
pub fn last_writer(writers: &[Writer], area: Area) -> Option<&Writer> {
    writers.iter().filter(|writer| writer.areas.contains(&area)).max_by_key(|writer| writer.at)
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub uid: Uid,
    pub target: Target,
    pub created: Time,
    pub deleting: bool,
    pub finalizers: Vec<Name>,
    pub generation: i64,
    pub observed_generation: i64,
    pub labels: Labels,
    /// Without last-applied-configuration.
    pub annotations: Annotations,
    pub has_last_applied: bool,
    /// Its controlling owner, such as an operator's custom resource.
    pub owner: Option<Owner>,
    pub writers: Vec<Writer>,
    pub revision: Option<RevisionNumber>,
    pub selector: Selector,
    pub replicas: Count,
    pub strategy: Strategy,
    pub paused: bool,
    pub min_ready: TimeDelta,
    pub progress_deadline: Option<TimeDelta>,
    pub history_limit: Option<Count>,
    pub template: Arc<Template>,
    pub status: Counts,
    /// By type.
    pub conditions: BTreeMap<Name, Condition>,
    /// The name of the revision whose rollout the controller has called complete.
    pub completed_revision: Option<Name>,
    /// When the controller noticed that it is paused.
    pub paused_since: Option<Time>,
    pub ordinals: Ordinals,
    /// How many nodes hold a pod that they should not have.
    pub misscheduled: Count,
    /// There if its pods run to an end, as a Job's do.
    pub run: Option<Run>,
    /// There if a new revision takes over step by step.
    pub promotion: Option<Arc<Promotion>>,
}

/// How far work that is done once has come.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub succeeded: Count,
    /// It fails once more attempts than this have failed.
    pub backoff_limit: Count,
    pub completed: Option<Time>,
    pub failure: Option<Condition>,
}

impl Run {
    pub fn has_ended(&self) -> bool {
        self.completed.is_some() || self.failure.is_some()
    }
}

/// What a workload with numbered pods has besides.
#[derive(Clone, Debug, Default)]
pub struct Ordinals {
    pub start: Count,
    /// `podManagementPolicy` is Parallel.
    pub parallel: bool,
    /// Whether `updateStrategy` has a `rollingUpdate` block, which decides the revision of a pod that is made again.
    pub has_update_block: bool,
    /// `status.currentRevision`: the last revision that finished, or else the first.
    pub base_revision: Name,
    /// The names of its `volumeClaimTemplates`.
    pub claim_templates: Vec<Name>,
    /// `persistentVolumeClaimRetentionPolicy.whenScaled` is Delete.
    pub deletes_claims_when_scaled: bool,
}

/// A controller's own counts, which leave out terminating pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub replicas: Count,
    pub updated: Count,
    pub ready: Count,
    pub available: Count,
}

impl Workload {
    pub fn observed(&self) -> bool {
        self.observed_generation >= self.generation
    }

    /// By the controller's own counts, every replica is updated and available.
    pub fn counts_complete(&self) -> bool {
        self.observed() && [self.status.replicas, self.status.updated, self.status.available] == [self.replicas; 3]
    }

    /// The controller has seen the template, and this revision has its number for it.
    pub fn is_numbered(&self, revision: &Revision) -> bool {
        let agrees = if revision.owns_pods() {
            self.revision == Some(revision.number)
        } else {
            revision.template.same_as(&self.template)
        };
        self.observed() && agrees
    }

    pub fn template_written(&self) -> Option<Time> {
        last_writer(&self.writers, Area::Template).map(|writer| writer.at)
    }

    pub fn has_claims(&self) -> bool {
        self.template.spec.claims().next().is_some() || !self.ordinals.claim_templates.is_empty()
    }

    /// The claims that one of its pods mounts.
    pub fn claims_of(&self, pod: &str) -> Vec<Name> {
        let own = self.ordinals.claim_templates.iter().map(|template| format!("{template}-{pod}").into());
        self.template.spec.claims().cloned().chain(own).collect()
    }

    /// The controller has called this revision's rollout complete.
    pub fn has_completed(&self, revision: &Revision) -> bool {
        // All of its pods may be new and available at a step that is not the last.
        if let Some(promotion) = &self.promotion {
            return self.observed()
                && promotion.has_completed
                && !promotion.is_stale
                && revision.hash == promotion.current;
        }
        let announced = self.completed_revision.as_ref() == Some(&revision.name);
        let counted = self.counts_complete() && self.is_numbered(revision);
        self.observed() && (announced || counted)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub uid: Uid,
    pub kind: Name,
    pub name: Name,
}

/// One pod template of a workload, as a ReplicaSet or a ControllerRevision holds it.
#[derive(Clone, Debug)]
pub struct Revision {
    pub uid: Uid,
    pub name: Name,
    pub owner: Option<Owner>,
    pub created: Time,
    /// 0 until the controller has numbered it.
    pub number: RevisionNumber,
    pub formerly: Vec<RevisionNumber>,
    /// The name that its workload's status knows it by, where that has one.
    pub hash: Name,
    pub annotations: Annotations,
    /// The Deployment's replicas, and those plus the surge, when the controller last sized it.
    pub sized_for: Option<Count>,
    pub sized_within: Option<Count>,
    pub size: Count,
    /// When the controller last sized or annotated it.
    pub resized: Option<Time>,
    pub min_ready: TimeDelta,
    pub template: Arc<Template>,
    pub status: Counts,
    pub failure: Option<Condition>,
    /// What its pods have in common.
    pub pod_key: PodKey,
}

impl Revision {
    /// As a ReplicaSet or a Job does. One that does not has no size and no counts of its own.
    pub fn owns_pods(&self) -> bool {
        self.pod_key.owner == self.uid
    }

    pub fn change_cause(&self) -> Option<&str> {
        self.annotations.get(CHANGE_CAUSE).map(String::as_str)
    }
}
