//! Where the server keeps a kind that is named only at run time, as in a manifest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kube::core::Request;
use serde::Deserialize;

use super::{ApiError, Client, Failure, lock, reads};
use crate::rollout::model::ObjectId;

/// One kind in one API version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    pub api_version: String,
    pub plural: String,
    pub is_namespaced: bool,
    /// False for a custom resource, which takes no strategic merge patch.
    pub is_built_in: bool,
}

impl Served {
    /// Builds the requests for its objects in a namespace. A kind that has no namespaces ignores it.
    pub fn within(&self, namespace: &str) -> Request {
        reads::collection(&self.api_version, &self.plural, self.is_namespaced.then_some(namespace))
    }
}

#[derive(Deserialize)]
struct ResourceList {
    #[serde(default)]
    resources: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    kind: String,
    #[serde(default)]
    namespaced: bool,
}

/// The kinds of each API version. The inner lock makes many questions about one version wait for one request.
#[derive(Default)]
pub(super) struct Discovered(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Vec<Entry>>>>>);

impl Client {
    /// None if the server does not serve it. That answer is not kept, since a release may be about to add the kind.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Served>, ApiError> {
        let is_a_name = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        };
        if !api_version.splitn(2, '/').all(is_a_name) {
            return Ok(None);
        }
        let known = lock(&self.discovered.0).entry(api_version.into()).or_default().clone();
        let mut known = known.lock().await;
        let is_it = |entry: &&Entry| entry.kind == kind && !entry.name.contains('/');
        if !known.iter().any(|entry| is_it(&entry)) {
            let path = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
            *known = match self.patiently(|| self.json::<ResourceList>(reads::path(&path))).await {
                Err(error) if error.failure == Failure::NotFound => Vec::new(),
                list => list?.resources,
            };
        }
        Ok(known.iter().find(is_it).map(|entry| Served {
            api_version: api_version.into(),
            plural: entry.name.clone(),
            is_namespaced: entry.namespaced,
            is_built_in: !ObjectId::is_custom(api_version),
        }))
    }
}
