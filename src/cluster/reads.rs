//! Single reads, with no watch behind them. Their paths are known, so no discovery is needed.

use std::time::Duration;

use kube::api::{DynamicObject, GetParams, ListParams};
use kube::core::{ApiResource, Request, Resource as _};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::backoff::Backoff;
use super::{ApiError, Client, Failure};
use crate::rollout::model::{Kind, RevisionStore};

/// As many objects as client-go asks for at once.
pub(super) const PAGE_SIZE: u32 = 500;
/// How long a read waits for a server that is throttling it.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(30);

/// A kind of object: its API's path and its plural.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource(pub &'static str, pub &'static str);

impl Resource {
    pub const REPLICA_SETS: Self = Self("/apis/apps/v1", "replicasets");
    pub const NAMESPACES: Self = Self("/api/v1", "namespaces");
    pub const AUTOSCALERS: Self = Self("/apis/autoscaling/v2", "horizontalpodautoscalers");
    pub const NODES: Self = Self("/api/v1", "nodes");
    pub const PODS: Self = Self("/api/v1", "pods");
    pub const EVENTS: Self = Self("/api/v1", "events");
    pub const SECRETS: Self = Self("/api/v1", "secrets");
    pub const CONFIG_MAPS: Self = Self("/api/v1", "configmaps");

    pub fn of(kind: Kind) -> Self {
        Self(kind.api_path(), kind.plural())
    }

    pub fn revisions_of(kind: Kind) -> Self {
        match kind.revision_store() {
            RevisionStore::ReplicaSets => Self::REPLICA_SETS,
            RevisionStore::ControllerRevisions => Self("/apis/apps/v1", "controllerrevisions"),
            RevisionStore::Itself => Self::of(kind),
        }
    }

    /// Builds the requests for its objects in a namespace, or in the whole cluster.
    pub fn within(self, namespace: Option<&str>) -> Request {
        let Self(api, plural) = self;
        collection(api.trim_start_matches("/apis/").trim_start_matches("/api/"), plural, namespace)
    }
}

/// [`Resource::within`], for a resource that is named only at run time.
pub(super) fn collection(api_version: &str, plural: &str, namespace: Option<&str>) -> Request {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let resource = ApiResource {
        group: group.into(),
        version: version.into(),
        api_version: api_version.into(),
        kind: String::new(),
        plural: plural.into(),
    };
    Request::new(DynamicObject::url_path(&resource, namespace))
}

/// A request for a path that holds no objects, such as `/version`.
pub(super) fn path(path: &str) -> http::Result<http::Request<Vec<u8>>> {
    http::Request::get(path).body(Vec::new())
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: kube::core::ListMeta,
    items: Option<Vec<T>>,
}

impl Client {
    pub async fn get<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: &str,
        name: &str,
    ) -> Result<T, ApiError> {
        self.json(resource.within(Some(namespace)).get(name, &GetParams::default())).await
    }

    /// The object's data never leaves the server.
    pub async fn get_metadata<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<T, ApiError> {
        self.json(resource.within(namespace).get_metadata(name, &GetParams::default())).await
    }

    pub(super) async fn list<T: DeserializeOwned>(&self, of: Request, params: ListParams) -> Result<Vec<T>, ApiError> {
        self.pages(params, |params| of.list(params)).await
    }

    pub async fn list_all<T: DeserializeOwned>(&self, of: Request) -> Result<Vec<T>, ApiError> {
        self.list(of, ListParams::default()).await
    }

    /// The objects' data never leaves the server.
    pub(super) async fn list_metadata<T: DeserializeOwned>(
        &self,
        of: Request,
        params: ListParams,
    ) -> Result<Vec<T>, ApiError> {
        self.pages(params, |params| of.list_metadata(params)).await
    }

    /// A few objects from the API server's cache, which may be a moment behind, and which does not page.
    pub async fn list_cached<T: DeserializeOwned>(&self, of: Request, fields: &str) -> Result<Vec<T>, ApiError> {
        let params = ListParams::default().fields(fields).match_any();
        let page: Page<T> = self.patiently(|| self.json(of.list(&params))).await?;
        Ok(page.items.unwrap_or_default())
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        params: ListParams,
        request: impl Fn(&ListParams) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Vec<T>, ApiError> {
        let mut params = params.limit(PAGE_SIZE);
        let mut items = Vec::new();
        loop {
            let page: Page<T> = self.patiently(|| self.json(request(&params))).await?;
            items.extend(page.items.into_iter().flatten());
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(items);
            }
        }
    }

    /// Waits out throttling, as kubectl does.
    pub async fn patiently<T, F>(&self, read: impl Fn() -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let mut backoff = Backoff::default();
        let began = Instant::now();
        loop {
            let error = match read().await {
                Err(error) if error.failure == Failure::Throttled => error,
                answer => return answer,
            };
            let wait = backoff.next(error.retry_after);
            if began.elapsed() + wait > THROTTLE_PATIENCE {
                return Err(error);
            }
            self.warn_of_wait(&error, wait);
            sleep(wait).await;
        }
    }
}
