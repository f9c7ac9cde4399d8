//! Folds changes into what is known: today's objects, and what the cluster forgets.

mod apply;
mod checks;
mod departures;
mod events;
mod feeds;
mod journal;
mod life;
mod pod_history;
mod promoted;
mod runs;
mod samples;
mod snapshot;
mod sorted_pods;
mod template_generation;
mod turn_end;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use checks::{CheckResult, Checks};
pub use departures::Departures;
pub use events::{Events, generated_from};
pub use feeds::{Feeds, Freshness, Health};
pub use journal::{Edit, EditKind, Journal, Turn, TurnEnd};
pub use life::{Life, LifeStage};
pub use pod_history::{Certainty, MAX_LIVES, MarkKind, PodHistory, Sample};
pub use samples::{LogSamples, PodStarts};
pub use snapshot::{PodCounts, RevisionPods, Snapshot};
pub use sorted_pods::{PodState, SortedPods};

use crate::rollout::model::analysis::Analysis;
use crate::rollout::model::change::LogRef;
use crate::rollout::model::diff::{FieldChange, RenamedConfig};
use crate::rollout::model::difference::{self, Difference};
use crate::rollout::model::pod::{AdmittedSpec, Pod, PodKey};
use crate::rollout::model::service::{EndpointSlice, Service};
use crate::rollout::model::spec::ConfigRef;
use crate::rollout::model::template::Template;
use crate::rollout::model::{
    Autoscaler, Claim, Config, LimitRange, Lock, Namespace, Neighbour, Node, OtherPod, Quota, Revision, Workload,
};
use crate::rollout::{Name, Target, Time, Uid};

/// Shared, so that cloning a Tracker or making a report copies no object.
pub type Store<T> = BTreeMap<Uid, Arc<T>>;

#[derive(Clone, Debug)]
pub struct Tracker {
    pub target: Target,
    pub feeds: Feeds,
    pub workload: Option<Arc<Workload>>,
    /// When a workload that was being followed went away.
    pub deleted: Option<Time>,
    /// Everything that the selector matches, whoever owns it.
    pub revisions: Store<Revision>,
    /// Revisions that are gone, and kept while their pods are not: pruning does not wait for grace periods.
    pub pruned: BTreeSet<Uid>,
    pub pods: Store<Pod>,
    /// The same pods by revision. None is empty.
    pub pods_by_revision: BTreeMap<PodKey, SortedPods>,
    pub events: Events,
    pub nodes: Store<Node>,
    pub neighbours: Store<Neighbour>,
    pub other_pods: Store<OtherPod>,
    pub limit_ranges: Store<LimitRange>,
    pub locks: Store<Lock>,
    pub quotas: Store<Quota>,
    pub claims: Store<Claim>,
    pub namespace: Option<Namespace>,
    pub autoscalers: Store<Autoscaler>,
    pub analyses: Store<Analysis>,
    pub services: Store<Service>,
    pub endpoint_slices: Store<EndpointSlice>,
    pub configs: BTreeMap<ConfigRef, Config>,
    pub config_diffs: BTreeMap<RenamedConfig, Vec<FieldChange>>,
    pub logs: BTreeMap<LogRef, Vec<String>>,
    pub checks: Checks,
    pub log_samples: LogSamples,
    pub pod_starts: PodStarts,
    pub journal: Journal,
    pub pod_history: PodHistory,
    /// Seconds by which the server's clock is ahead of this machine's.
    pub skew: i64,
    pub warnings: Vec<String>,
    /// A demo's latest.
    pub caption: String,
    /// None unless a manifest or a Helm release has been read.
    pub own_services: Option<Vec<Name>>,
    /// The spec of each revision's latest pod, for the next pod to share.
    admitted: BTreeMap<PodKey, Arc<AdmittedSpec>>,
    current_generation: Option<template_generation::CurrentGeneration>,
}

impl Tracker {
    /// What differs between two templates, and inside the config that they name by its hash.
    pub fn differences(&self, from: &Template, to: &Template) -> Vec<Difference> {
        let mut differences = difference::between(from, to);
        if !self.config_diffs.is_empty() {
            differences.iter_mut().for_each(|difference| difference.explain(&self.config_diffs));
        }
        differences
    }

    pub fn new(target: Target) -> Self {
        Self {
            target,
            feeds: Feeds::default(),
            workload: None,
            deleted: None,
            revisions: Store::new(),
            pruned: BTreeSet::new(),
            pods: Store::new(),
            pods_by_revision: BTreeMap::new(),
            events: Events::default(),
            nodes: Store::new(),
            neighbours: Store::new(),
            other_pods: Store::new(),
            limit_ranges: Store::new(),
            locks: Store::new(),
            quotas: Store::new(),
            claims: Store::new(),
            namespace: None,
            autoscalers: Store::new(),
            analyses: Store::new(),
            services: Store::new(),
            endpoint_slices: Store::new(),
            configs: BTreeMap::new(),
            config_diffs: BTreeMap::new(),
            logs: BTreeMap::new(),
            checks: Checks::default(),
            log_samples: LogSamples::default(),
            pod_starts: PodStarts::default(),
            journal: Journal::default(),
            pod_history: PodHistory::default(),
            skew: 0,
            warnings: Vec::new(),
            caption: String::new(),
            own_services: None,
            admitted: BTreeMap::new(),
            current_generation: None,
        }
    }

    /// What a verdict needs is still on its way.
    pub fn loading(&self) -> bool {
        self.feeds.freshness(self.workload.is_some()) == Freshness::Loading
    }

    /// The workload's own revisions, by owner UID, oldest first.
    pub fn own_revisions(&self) -> Vec<&Arc<Revision>> {
        let ours = |set: &&Arc<Revision>| {
            set.owner.as_ref().zip(self.workload.as_ref()).is_some_and(|(owner, workload)| owner.uid == workload.uid)
        };
        let mut sets: Vec<_> = self.revisions.values().filter(ours).collect();
        sets.sort_by_key(|set| (set.created, &set.name));
        sets
    }

    /// The revision with the workload's template. There may be none yet.
    pub fn current_revision(&self) -> Option<&Arc<Revision>> {
        if let Some(named) = self.named_revision() {
            return named;
        }
        let template = &self.workload.as_ref()?.template;
        let alike = self
            .own_revisions()
            .into_iter()
            .filter(|it| !self.pruned.contains(&it.uid) && it.template.same_as(template));
        // Of several, the controller takes the oldest ReplicaSet, or the ControllerRevision with the highest number.
        alike.min_by_key(|revision| if revision.owns_pods() { 0 } else { -revision.number })
    }

    /// An event may come before its pod, so it is kept on the strength of its name and shown on that of its owner.
    pub fn may_be_ours(&self, name: &str) -> bool {
        events::generated_from(name, &self.target.name)
            || self.revisions.values().any(|set| set.owns_pods() && events::generated_from(name, &set.name))
            || self.claims.values().any(|claim| claim.name == name && self.waits_for(claim))
    }

    /// Whether one of its pods uses the claim, and that has no volume.
    pub fn waits_for(&self, claim: &Claim) -> bool {
        let is_used =
            |workload: &Workload| self.pods.values().any(|it| workload.claims_of(&it.name).contains(&claim.name));
        !claim.bound && self.workload.as_deref().is_some_and(is_used)
    }
}
