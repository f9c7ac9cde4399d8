//! The kinds of workload, and how the API knows each. How each behaves is in its folder of `kinds`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The default is what a bare name means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Deployment,
    StatefulSet,
    DaemonSet,
    /// Of Argo Rollouts.
    Rollout,
    Job,
}

/// Where a kind keeps its pod templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RevisionStore {
    ReplicaSets,
    ControllerRevisions,
    /// The workload has one template for life, so nothing rolls out.
    Itself,
}

struct Api {
    name: &'static str,
    short: &'static str,
    plural: &'static str,
    path: &'static str,
    revisions: RevisionStore,
}

impl Kind {
    pub const KNOWN: [Self; 5] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet, Self::Rollout, Self::Job];
    /// The kinds that roll out. A Job does not, so it is followed only where it is named, or is part of a release.
    pub const ALL: [Self; 4] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet, Self::Rollout];

    fn api(self) -> Api {
        use RevisionStore::{ControllerRevisions, Itself, ReplicaSets};
        let (name, short, plural, path, revisions) = match self {
            Self::Deployment => ("Deployment", "deploy", "deployments", "/apis/apps/v1", ReplicaSets),
            Self::StatefulSet => ("StatefulSet", "sts", "statefulsets", "/apis/apps/v1", ControllerRevisions),
            Self::DaemonSet => ("DaemonSet", "ds", "daemonsets", "/apis/apps/v1", ControllerRevisions),
            Self::Rollout => ("Rollout", "ro", "rollouts", "/apis/argoproj.io/v1alpha1", ReplicaSets),
            Self::Job => ("Job", "job", "jobs", "/apis/batch/v1", Itself),
        };
        Api { name, short, plural, path, revisions }
    }

    /// A kind that rolls out, from any of kubectl's spellings, such as `sts`, `StatefulSet` or `statefulsets.v1.apps`.
    pub fn named(word: &str) -> Option<Self> {
        Self::spelled(word).filter(|kind| kind.rolls_out())
    }

    /// The same, for every kind.
    pub fn spelled(word: &str) -> Option<Self> {
        let word = word.to_lowercase();
        let (name, qualifier) = word.split_once('.').map_or((word.as_str(), None), |(name, rest)| (name, Some(rest)));
        Self::KNOWN.into_iter().find(|kind| {
            let (group, version) = kind.group_and_version();
            [kind.short(), kind.singular(), kind.plural()].contains(&name)
                && qualifier.is_none_or(|qualifier| qualifier == group || qualifier == format!("{version}.{group}"))
        })
    }

    /// From an object's own fields. Other API groups have kinds of the same names.
    pub fn of_object(api_version: &str, kind: &str) -> Option<Self> {
        let group = api_version.split('/').next().unwrap_or_default();
        // Old manifests have a built-in kind in another built-in group, such as `extensions`.
        let is_its_group = |known: Self| known.group() == group || (known.is_built_in() && !group.contains('.'));
        Self::KNOWN.into_iter().find(|known| known.name() == kind && is_its_group(*known))
    }

    /// False for a custom resource, which a cluster may not have.
    pub fn is_built_in(self) -> bool {
        !self.group().contains('.')
    }

    /// False if its pods run to completion, and are never replaced by a newer revision.
    pub fn rolls_out(self) -> bool {
        self.revision_store() != RevisionStore::Itself
    }

    /// kubectl's short name.
    pub fn short(self) -> &'static str {
        self.api().short
    }

    pub fn name(self) -> &'static str {
        self.api().name
    }

    /// The name of its API resource.
    pub fn plural(self) -> &'static str {
        self.api().plural
    }

    pub fn singular(self) -> &'static str {
        self.plural().trim_end_matches('s')
    }

    /// Such as `/apis/apps/v1`.
    pub fn api_path(self) -> &'static str {
        self.api().path
    }

    pub fn api_version(self) -> &'static str {
        self.api_path().trim_start_matches("/apis/")
    }

    fn group_and_version(self) -> (&'static str, &'static str) {
        self.api_version().split_once('/').unwrap_or_default()
    }

    pub fn group(self) -> &'static str {
        self.group_and_version().0
    }

    pub fn revision_store(self) -> RevisionStore {
        self.api().revisions
    }

    /// The kind of the objects that hold its revisions.
    pub fn revision_kind(self) -> &'static str {
        match self.revision_store() {
            RevisionStore::ReplicaSets => "ReplicaSet",
            RevisionStore::ControllerRevisions => "ControllerRevision",
            RevisionStore::Itself => self.name(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
