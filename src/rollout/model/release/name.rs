//! Which release is meant, and which tool ships it.

use std::fmt;

use crate::rollout::Name;
use crate::rollout::model::application::Clue;
use crate::rollout::model::{Workload, helm_release};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Helm,
    ArgoCd,
}

impl Tool {
    /// Its usual field manager.
    pub fn manager(self) -> &'static str {
        if self == Self::Helm { "helm" } else { "argocd-controller" }
    }

    /// The tool that writes under this field manager.
    pub fn of_manager(manager: &str) -> Option<Self> {
        match manager {
            "helm" | "helm-controller" => Some(Self::Helm),
            _ => manager.starts_with("argocd-").then_some(Self::ArgoCd),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseName {
    pub tool: Tool,
    /// Empty for an Application in Argo CD's own namespace, which its objects do not name.
    pub namespace: Name,
    pub name: Name,
}

impl ReleaseName {
    pub fn helm(namespace: &str, name: &str) -> Self {
        Self { tool: Tool::Helm, namespace: namespace.into(), name: name.into() }
    }

    /// By the workload's own metadata. Helm's annotations stay on a workload that Argo CD has taken over.
    pub fn of(workload: &Workload) -> Option<Self> {
        match Clue::of_workload(workload).filter(|clue| clue.sure && !clue.name.is_empty()) {
            Some(Clue { namespace, name, .. }) => {
                Some(Self { tool: Tool::ArgoCd, namespace: namespace.unwrap_or_default().into(), name: name.into() })
            }
            None => helm_release(&workload.annotations).map(|(namespace, name)| Self::helm(namespace, name)),
        }
    }
}

/// `helm/shop` or `app/shop`.
impl fmt::Display for ReleaseName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", if self.tool == Tool::Helm { "helm" } else { "app" }, self.name)
    }
}
