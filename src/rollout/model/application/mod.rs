//! An Argo CD Application. Helm values and the passwords in URLs are left out, so it can be shown and recorded.

mod clue;
pub mod message;
mod source;
mod undone;
mod watched;
pub mod window;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::meta::{OwnerReference, Stamp};
use super::shape::api_shape;
use super::{Name, ObjectId, Uid};
pub use clue::Clue;
pub use source::{Commits, Source, without_login};
pub use undone::{UNDONE, Undone};
pub use watched::{Arrival, Kinship, Wanted, Watched};

pub const GROUP: &str = "argoproj.io";
pub const KIND: &str = "Application";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
/// The customary `application.instanceLabelKey`, and the default one, which ordinary charts set too.
const INSTANCE_LABELS: [&str; 2] = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];

api_shape! {
    struct Application {
        metadata: Metadata,
        spec: Spec,
        /// A sync that was asked for. Argo CD removes it when the sync ends.
        operation: Option<Operation>,
        status: Status,
    }
    struct Metadata {
        uid: Uid,
        name: String,
        namespace: String,
        labels: Labels,
        annotations: Option<Annotations>,
        owner_references: Vec<OwnerReference>,
        deletion_timestamp: Option<Stamp>,
    }
    struct Labels {
        #[serde(rename = "argocd.argoproj.io/instance")] own_instance: Option<Name>,
        #[serde(rename = "app.kubernetes.io/instance")] instance: Option<Name>,
    }
    struct Annotations {
        #[serde(rename = "argocd.argoproj.io/tracking-id")] tracking_id: Option<String>,
        #[serde(rename = "argocd.argoproj.io/skip-reconcile")] skip_reconcile: Name,
        /// Argo CD removes it once it has looked at Git.
        #[serde(rename = "argocd.argoproj.io/refresh")] refresh: Option<Name>,
        #[serde(rename = "rolltop/undone")] undone: Option<String>,
    }
    struct Spec {
        project: Name,
        source: Option<Source>,
        sources: Vec<Source>,
        destination: Destination,
        sync_policy: Option<SyncPolicy>,
        ignore_differences: Vec<Ignore>,
    }
    struct Destination { server: String, name: String, namespace: Name }
    struct SyncPolicy { automated: Option<Automated>, sync_options: Vec<Name> }
    struct Ignore {
        group: String,
        kind: String,
        name: String,
        namespace: String,
        json_pointers: Vec<String>,
        managed_fields_managers: Vec<String>,
    }
    struct Operation { sync: SyncRequest, initiated_by: Initiator, retry: Retry, #[serde(deserialize_with = "undone::own_info")] info: Vec<Info> }
    struct Info { name: Name, value: String }
    struct SyncRequest {
        #[serde(flatten)] commits: Commits,
        dry_run: bool,
        /// Set for a sync of only some objects, such as a self-heal.
        resources: Vec<Resource>,
    }
    struct Initiator { username: Name, automated: bool }
    /// A negative limit means for ever. With `refresh`, each try takes the newest commit.
    struct Retry { limit: i64, refresh: bool }
    struct Status {
        /// Where Argo CD and its AppProjects are.
        controller_namespace: Name,
        sync: Comparison,
        health: Health,
        conditions: Vec<Condition>,
        resources: Vec<Resource>,
        operation_state: Option<OperationState>,
        /// The syncs that succeeded, oldest first, whatever became of their pods.
        history: Vec<Deployed>,
        reconciled_at: Option<Stamp>,
    }
    /// What Git has. While it cannot be rendered, `commits` holds the branch's name and no commit.
    struct Comparison { status: SyncStatus, #[serde(flatten)] commits: Commits, compared_to: ComparedTo }
    struct ComparedTo { source: Option<Source>, sources: Vec<Source> }
    struct Health { status: Name, message: String, last_transition_time: Option<Stamp> }
    struct Condition { #[serde(rename = "type")] kind: Name, #[serde(deserialize_with = "message::read")] message: String, last_transition_time: Option<Stamp> }
    struct Resource {
        group: Name,
        version: Name,
        kind: Name,
        namespace: Name,
        name: Name,
        status: SyncStatus,
        hook: bool,
        requires_pruning: bool,
        sync_wave: i64,
        /// The rest is set only in the result of a sync. `hookPhase` is set for what is no hook, too.
        hook_type: Name,
        hook_phase: Phase,
        sync_phase: Name,
        message: String,
    }
    struct OperationState {
        operation: Operation,
        phase: Phase,
        #[serde(deserialize_with = "message::read")] message: String,
        retry_count: i64,
        started_at: Option<Stamp>,
        finished_at: Option<Stamp>,
        sync_result: Option<SyncResult>,
    }
    struct SyncResult { #[serde(flatten)] commits: Commits, resources: Vec<Resource>, source: Option<Source>, sources: Vec<Source> }
    struct Deployed {
        id: u32,
        #[serde(flatten)] commits: Commits,
        source: Option<Source>,
        sources: Vec<Source>,
        deploy_started_at: Option<Stamp>,
        deployed_at: Option<Stamp>,
        initiated_by: Initiator,
    }
    struct ApplicationSet { spec: SetSpec }
    struct SetSpec { sync_policy: SetPolicy, ignore_application_differences: Option<Vec<Ignore>> }
    struct SetPolicy { applications_sync: Name }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SyncStatus {
    Synced,
    OutOfSync,
    SyncFailed,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Running,
    Terminating,
    Succeeded,
    Failed,
    Error,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Phase {
    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Terminating => "terminating",
            Self::Succeeded => "succeeded",
            Self::Failed | Self::Error => "failed",
            Self::Unknown => "unknown",
        }
    }

    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }

    pub fn is_running(self) -> bool {
        matches!(self, Self::Running | Self::Terminating)
    }
}

/// Kept exactly as written, with any field that a later Argo CD adds, so that it can be put back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Automated(BTreeMap<Name, Value>);

impl Automated {
    fn flag(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    pub fn is_enabled(&self) -> bool {
        self.flag("enabled") != Some(false)
    }

    pub fn prunes(&self) -> bool {
        self.flag("prune") == Some(true)
    }

    pub fn self_heals(&self) -> bool {
        self.flag("selfHeal") == Some(true)
    }
}

/// `automatic sync with prune and selfHeal`.
impl fmt::Display for Automated {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let set: Vec<_> =
            ["prune", "selfHeal", "allowEmpty"].into_iter().filter(|it| self.flag(it) == Some(true)).collect();
        if set.is_empty() {
            f.write_str("automatic sync")
        } else {
            write!(f, "automatic sync with {}", set.join(" and "))
        }
    }
}

impl Application {
    pub fn id(&self) -> ObjectId {
        let Metadata { name, namespace, .. } = &self.metadata;
        ObjectId { group: GROUP.into(), kind: KIND.into(), namespace: namespace.into(), name: name.into() }
    }

    /// `app/NAME`.
    pub fn reference(&self) -> String {
        format!("app/{}", self.metadata.name)
    }

    pub fn sources(&self) -> &[Source] {
        source::in_use(&self.spec.source, &self.spec.sources)
    }

    /// The policy of the automatic sync, while that is on.
    pub fn automated(&self) -> Option<&Automated> {
        self.spec.sync_policy.as_ref()?.automated.as_ref().filter(|automated| automated.is_enabled())
    }

    /// An annotation tells Argo CD to leave it alone.
    pub fn is_skipped(&self) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|annotations| annotations.skip_reconcile == "true")
    }

    pub fn self_heals(&self) -> bool {
        self.automated().is_some_and(Automated::self_heals) && !self.is_skipped() && !self.last_sync_failed()
    }

    /// The last sync failed, and Git has not moved since. Argo CD does not try that revision again (`autoSync`).
    pub fn last_sync_failed(&self) -> bool {
        self.last_sync().is_some_and(|sync| sync.phase.has_failed() && *sync.commits() == self.status.sync.commits)
    }

    /// The last sync, if it applied what Git still has and then failed in a hook. A later commit that changes no manifest
    /// begins no other.
    pub fn failed_after_applying(&self) -> Option<&OperationState> {
        let is_failed = |hook: &Resource| hook.hook_type == "PostSync" && hook.hook_phase.has_failed();
        let sync =
            self.last_sync().filter(|it| it.phase.has_failed() && self.status.sync.status == SyncStatus::Synced)?;
        sync.sync_result.iter().flat_map(|result| &result.resources).any(is_failed).then_some(sync)
    }

    pub fn is_out_of_sync(&self, object: &ObjectId) -> bool {
        self.status.resources.iter().any(|it| it.status == SyncStatus::OutOfSync && it.id() == *object)
    }

    /// The sync that runs, or else the last one. A dry run is none.
    pub fn last_sync(&self) -> Option<&OperationState> {
        self.status.operation_state.as_ref().filter(|state| !state.operation.sync.dry_run)
    }

    pub fn ignore_rules(&self, object: &ObjectId) -> impl Iterator<Item = &Ignore> {
        self.spec.ignore_differences.iter().filter(move |rule| {
            [object.group.as_str(), "*"].contains(&rule.group.as_str())
                && [object.kind.as_str(), "*"].contains(&rule.kind.as_str())
                && ["", &object.name].contains(&rule.name.as_str())
                && ["", &object.namespace].contains(&rule.namespace.as_str())
        })
    }

    pub fn lists(&self, object: &ObjectId) -> bool {
        let mut listed = self.status.resources.iter();
        listed.any(|it| it.kind == object.kind && it.namespace == object.namespace && it.name == object.name)
    }

    /// The ApplicationSet that made it.
    pub fn set(&self) -> Option<&str> {
        self.metadata.owner_references.iter().find(|owner| owner.kind == "ApplicationSet").map(|it| it.name.as_str())
    }
}

impl Deployed {
    pub fn sources(&self) -> &[Source] {
        source::in_use(&self.source, &self.sources)
    }
}

impl Destination {
    /// Whether it is the cluster that the Application itself is in.
    pub fn is_local(&self) -> bool {
        let host = self.server.trim_start_matches("https://").trim_end_matches('/').trim_end_matches(":443");
        match host {
            "" => self.name == "in-cluster",
            host => host.trim_end_matches(".cluster.local") == "kubernetes.default.svc",
        }
    }
}

impl Resource {
    pub fn id(&self) -> ObjectId {
        let Self { group, kind, namespace, name, .. } = self.clone();
        ObjectId { group, kind, namespace, name }
    }
}

impl OperationState {
    /// It is of only some objects, by hand or as a self-heal. Such a sync is no new release, and gets no history entry.
    pub fn is_selective(&self) -> bool {
        !self.operation.sync.resources.is_empty()
    }

    /// A request may name a branch, and its result names the commit.
    pub fn commits(&self) -> &Commits {
        let resolved = self.sync_result.as_ref().map(|result| &result.commits).filter(|commits| !commits.is_empty());
        resolved.unwrap_or(&self.operation.sync.commits)
    }
}
