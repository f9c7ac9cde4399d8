//! The objects that the owner of a release asks for, whatever their kind.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rollout::model::shape::is_default;
use crate::rollout::model::{Name, ObjectId};

/// An object with one of these annotations is made and deleted as its tool sees fit.
const HOOKS: [&str; 2] = ["helm.sh/hook", "argocd.argoproj.io/hook"];

/// An object that the owner of a release asks for, or has just taken out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Asked {
    #[serde(flatten)]
    pub id: ObjectId,
    pub api_version: Name,
    #[serde(rename = "type")]
    pub touch: Touch,
    /// It need not exist, as a hook need not.
    #[serde(skip_serializing_if = "is_default")]
    pub is_optional: bool,
}

/// What the latest revision did to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Touch {
    /// The owner keeps no history, so the time of the object's last write has to tell.
    #[default]
    Unknown,
    Changed,
    Unchanged,
    Deleted,
}

impl Asked {
    pub fn of(id: &ObjectId, manifest: &Value) -> Self {
        Self {
            id: id.clone(),
            api_version: manifest["apiVersion"].as_str().unwrap_or_default().into(),
            touch: Touch::Unknown,
            is_optional: is_hook(manifest),
        }
    }
}

pub fn is_hook(manifest: &Value) -> bool {
    HOOKS.iter().any(|hook| manifest["metadata"]["annotations"].get(hook).is_some())
}
