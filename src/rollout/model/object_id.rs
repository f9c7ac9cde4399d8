//! Which object is meant, whatever its kind.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Name, Target};

/// The API version is left out, since one object is served under several.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: Name,
    pub kind: Name,
    /// Empty for an object that is known to belong to no namespace.
    pub namespace: Name,
    pub name: Name,
}

/// Kubernetes' own API groups that have a dot, without `.k8s.io`. Add-ons such as Gateway API use that domain too.
const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration certificates coordination discovery \
    events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage";

impl ObjectId {
    /// From a manifest or a live object. `namespace` is for one that names none.
    pub fn of(object: &Value, namespace: &str) -> Self {
        let text = |value: &Value| Name::from(value.as_str().unwrap_or_default());
        let own = text(&object["metadata"]["namespace"]);
        Self {
            group: text(&object["apiVersion"]).split_once('/').map(|(group, _)| group.into()).unwrap_or_default(),
            kind: text(&object["kind"]),
            namespace: if own.is_empty() { namespace.into() } else { own },
            name: text(&object["metadata"]["name"]),
        }
    }

    /// The same object as a workload, if it is of a kind that rolltop follows.
    pub fn target(&self) -> Option<Target> {
        let kind = Kind::of_object(&self.group, &self.kind)?;
        Some(Target { namespace: self.namespace.to_string(), name: self.name.to_string(), kind })
    }

    /// Whether objects of this API group, or of this `GROUP/VERSION`, are custom resources.
    pub fn is_custom(api: &str) -> bool {
        let group = api.split('/').next().unwrap_or_default();
        group.contains('.') && !BUILT_IN_GROUPS.split(' ').any(|known| group.strip_suffix(".k8s.io") == Some(known))
    }

    /// With a workload's usual group in place of an old or a missing one.
    pub fn with_current_group(self) -> Self {
        Kind::of_object(&self.group, &self.kind)
            .map_or(self.clone(), |kind| Self { group: kind.group().into(), ..self })
    }

    /// `deploy/api` or `configmap/settings`, as kubectl takes it.
    pub fn reference(&self) -> String {
        self.target().map_or_else(|| format!("{}/{}", self.kind.to_lowercase(), self.name), |target| target.reference())
    }
}

impl From<&Target> for ObjectId {
    fn from(Target { namespace, name, kind }: &Target) -> Self {
        Self { group: kind.group().into(), kind: kind.name().into(), namespace: namespace.into(), name: name.into() }
    }
}

/// `ConfigMap settings`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
