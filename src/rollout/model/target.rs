//! Which workload is meant.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
}

impl Kind {
    /// The kinds that roll out. A Job does not, so it is followed only where it is named, or is part of a release.
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];

    /// From any of kubectl's spellings, such as `sts`, `StatefulSet` or `statefulsets.v1.apps`.
    pub fn named(word: &str) -> Option<Self> {
        let word = word.to_lowercase();
        let word = word.strip_suffix(".apps").map_or(word.as_str(), |word| word.trim_end_matches(".v1"));
        Self::ALL.into_iter().find(|kind| [kind.short(), kind.singular(), kind.plural()].contains(&word))
    }

    /// From an object's own fields. Other API groups have kinds of the same names.
    pub fn of_object(api_version: &str, kind: &str) -> Option<Self> {
        let is_built_in = !api_version.contains('.');
        Self::ALL.into_iter().chain([Self::Job]).find(|known| is_built_in && known.name() == kind)
    }

    /// Its pods are meant to end.
    pub fn is_done_once(self) -> bool {
        self == Self::Job
    }

    /// kubectl's short name.
    pub fn short(self) -> &'static str {
        match self {
            Self::Deployment => "deploy",
            Self::StatefulSet => "sts",
            Self::DaemonSet => "ds",
            Self::Job => "job",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::Job => "Job",
        }
    }

    pub fn group(self) -> &'static str {
        if self == Self::Job { "batch" } else { "apps" }
    }

    /// The name of its API resource.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
            Self::Job => "jobs",
        }
    }

    fn singular(self) -> &'static str {
        self.plural().trim_end_matches('s')
    }

    /// The kind of the objects that hold its revisions.
    pub fn revision_kind(self) -> &'static str {
        match self {
            Self::Deployment => "ReplicaSet",
            Self::StatefulSet | Self::DaemonSet => "ControllerRevision",
            Self::Job => "Job",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub namespace: String,
    pub name: String,
    pub kind: Kind,
}

/// `shop/api`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Target {
    #[cfg(test)]
    pub fn deployment(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into(), kind: Kind::Deployment }
    }

    /// `deployment.apps/api`, as kubectl prints it.
    pub fn qualified_name(&self) -> String {
        format!("{}.{}/{}", self.kind.singular(), self.kind.group(), self.name)
    }

    /// Its name, after its kind unless it is a Deployment, which is what a bare name means.
    pub fn short_name(&self) -> String {
        if self.kind == Kind::Deployment { self.name.clone() } else { self.reference() }
    }

    /// `deploy/api`, as commands take it.
    pub fn reference(&self) -> String {
        format!("{}/{}", self.kind.short(), self.name)
    }
}
