//! Reads Helm's release records from their Secrets.

use std::collections::BTreeMap;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;

use super::{ApiError, Client, Failure, Resource};
use crate::helm::manifest::{self, Origin};
use crate::helm::{DecodeError, Release, ReleaseId, Status};

/// How many of the newest revisions are read when all are wanted. Helm keeps 10 unless told otherwise.
const HISTORY: usize = 30;

#[derive(Clone, Debug, thiserror::Error)]
pub enum HelmError {
    #[error(
        "Helm keeps its releases in Secrets, and you may not read those in {0}; ask for get and list on secrets there"
    )]
    Forbidden(String),
    #[error(
        "release {0} is stored in ConfigMaps (HELM_DRIVER=configmap), and rolltop reads only Secrets; use `helm get values`"
    )]
    ConfigMaps(ReleaseId),
    #[error("no Secret holds release {0}: it was uninstalled, or Helm uses another storage driver; try `helm list`")]
    Missing(ReleaseId),
    #[error("the release in Secret {secret} {problem}; try another revision")]
    Unreadable { secret: String, problem: DecodeError },
    #[error("cannot read the Helm release: {0}")]
    Api(ApiError),
}

impl HelmError {
    fn new(error: ApiError, namespace: Option<&str>) -> Self {
        match (error.failure, namespace) {
            (Failure::Forbidden, Some(namespace)) => Self::Forbidden(format!("namespace {namespace}")),
            (Failure::Forbidden, None) => Self::Forbidden("every namespace".into()),
            _ => Self::Api(error),
        }
    }
}

/// What a record's labels say, which is known without reading any value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub namespace: String,
    pub release: String,
    pub revision: u32,
    pub status: Status,
    secret: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

async fn labelled(
    client: &Client,
    resource: Resource,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Stored>, ApiError> {
    let selector = name.map_or_else(|| "owner=helm".into(), |name| format!("owner=helm,name={name}"));
    let list: List<Item> =
        client.json(resource.list(namespace).param("labelSelector", &selector).metadata_list()).await?;
    let stored = list.items.into_iter().flatten().filter_map(|Item { metadata }| {
        Some(Stored {
            release: metadata.labels.get("name")?.clone(),
            revision: metadata.labels.get("version")?.parse().ok()?,
            status: Status::parse(metadata.labels.get("status")?),
            namespace: metadata.namespace,
            secret: metadata.name,
        })
    });
    let mut stored: Vec<_> = stored.collect();
    stored.sort_by_key(|stored| std::cmp::Reverse(stored.revision));
    Ok(stored)
}

/// Every revision of every release in a namespace, or in the cluster, newest first.
pub async fn all_revisions(client: &Client, namespace: Option<&str>) -> Result<Vec<Stored>, HelmError> {
    labelled(client, Resource::SECRETS, namespace, None).await.map_err(|error| HelmError::new(error, namespace))
}

/// A release's revisions, newest first and never none. Only metadata leaves the server.
pub async fn revisions(client: &Client, id: &ReleaseId) -> Result<Vec<Stored>, HelmError> {
    let mut refused = None;
    for namespace in [Some(&id.namespace), id.flux_namespace.as_ref()].into_iter().flatten() {
        match labelled(client, Resource::SECRETS, Some(namespace), Some(&id.name)).await {
            Ok(stored) if stored.is_empty() => {}
            Ok(stored) => return Ok(stored),
            Err(error) => refused = refused.or(Some(HelmError::new(error, Some(namespace)))),
        }
    }
    if let Some(error) = refused {
        return Err(error);
    }
    match labelled(client, Resource::CONFIG_MAPS, Some(&id.namespace), Some(&id.name)).await {
        Ok(stored) if !stored.is_empty() => Err(HelmError::ConfigMaps(id.clone())),
        _ => Err(HelmError::Missing(id.clone())),
    }
}

pub async fn read(client: &Client, stored: &Stored) -> Result<Release, HelmError> {
    #[derive(Deserialize)]
    struct Secret {
        #[serde(default)]
        data: BTreeMap<String, String>,
    }
    let request = Resource::SECRETS.get(&stored.namespace, &stored.secret);
    let mut secret: Secret = client.json(request).await.map_err(|e| HelmError::new(e, Some(&stored.namespace)))?;
    let data = secret.data.remove("release").unwrap_or_default();
    let decoded = tokio::task::spawn_blocking(move || Release::decode(&data)).await.unwrap_or(Err(DecodeError::Json));
    decoded
        .map_err(|problem| HelmError::Unreadable { secret: format!("{}/{}", stored.namespace, stored.secret), problem })
}

/// The newest of `stored`, in the same order.
async fn read_recent(client: &Client, stored: &[Stored]) -> Vec<Result<Release, HelmError>> {
    let reads: Vec<_> = stored.iter().take(HISTORY).map(|stored| read(client, stored)).collect();
    futures::stream::iter(reads).buffered(5).collect().await
}

/// What an undo needs to know of a release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub revision: u32,
    pub status: Status,
    /// If so, Helm's next upgrade or rollback conflicts with the fields that an undo changed.
    pub server_side_apply: bool,
    /// The revision to give `helm rollback`.
    pub origin: Option<Origin>,
}

/// A release's latest revision, and the one that rendered `template` for the Deployment of this name.
pub async fn standing(
    client: &Client,
    id: &ReleaseId,
    deployment: &str,
    template: &Value,
) -> Result<Standing, HelmError> {
    let mut reads = read_recent(client, &revisions(client, id).await?).await.into_iter();
    let latest = reads.next().ok_or_else(|| HelmError::Missing(id.clone()))??;
    let (revision, status, server_side_apply) = (latest.revision, latest.status, latest.server_side_apply);
    let releases: Vec<_> = std::iter::once(latest).chain(reads.flatten()).collect();
    Ok(Standing { revision, status, server_side_apply, origin: manifest::origin(&releases, deployment, template) })
}
