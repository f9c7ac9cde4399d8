//! One audit event, of which only what tells who called which API is read.

use std::borrow::Cow;

use serde::Deserialize;

use crate::deprecation::table;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow, rename = "auditID")]
    pub id: Cow<'a, str>,
    #[serde(borrow)]
    pub stage: Cow<'a, str>,
    #[serde(borrow, rename = "requestURI")]
    uri: Cow<'a, str>,
    pub user: Option<User>,
    pub user_agent: Option<String>,
    object_ref: Option<ObjectRef>,
    pub request_received_timestamp: Option<String>,
    pub stage_timestamp: Option<String>,
    pub timestamp: Option<String>,
    pub annotations: Option<Annotations>,
    /// The webhook backend sends events in batches.
    pub items: Vec<Event<'a>>,
}

#[derive(Deserialize)]
pub struct User {
    pub username: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectRef {
    api_group: String,
    api_version: String,
    resource: String,
}

#[derive(Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "k8s.io/deprecated")]
    pub deprecated: Option<String>,
    #[serde(rename = "k8s.io/removed-release")]
    pub removed: Option<String>,
}

impl Event<'_> {
    pub fn is_audit(&self) -> bool {
        !self.id.is_empty() || self.api_version.starts_with("audit.k8s.io/") && self.items.is_empty()
    }

    /// The API and the resource.
    pub fn target(&self) -> Option<(String, &str)> {
        if let Some(object) = self.object_ref.as_ref().filter(|object| !object.api_version.is_empty()) {
            return Some((table::api_name(&object.api_group, &object.api_version), &object.resource));
        }
        let path: Vec<_> = self.uri.split('?').next()?.split('/').skip(1).collect();
        let (api, rest) = match path.as_slice() {
            ["api", version, rest @ ..] => (table::api_name("", version), rest),
            ["apis", group, version, rest @ ..] => (table::api_name(group, version), rest),
            _ => return None,
        };
        match rest.strip_prefix(&["watch"]).unwrap_or(rest) {
            ["namespaces", _, resource, ..] | [resource, ..] => Some((api, resource)),
            [] => None,
        }
    }
}
