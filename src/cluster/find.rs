//! Finds workloads by label, and explains a name that matches none.

use kube::api::ListParams;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{ApiError, Client, Resource, helm};
use crate::helm::ReleaseId;
use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::text::{count, near_misses};

impl Client {
    /// Whether these are workloads of a kind that the cluster does not have. A list of them would not tell: the server
    /// refuses it to most users before it looks for the kind.
    pub(super) async fn lacks(&self, resource: Resource) -> bool {
        let kind = Kind::KNOWN.into_iter().find(|kind| !kind.is_built_in() && Resource::of(*kind) == resource);
        let Some(kind) = kind else { return false };
        matches!(self.discover(kind.api_version(), kind.name()).await, Ok(None))
    }
}

/// Each with its namespace.
async fn names(
    client: &Client,
    resource: Resource,
    namespace: Option<&str>,
    labels: &str,
) -> Result<Vec<(String, String)>, ApiError> {
    #[derive(Deserialize)]
    struct Item {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(default)]
        namespace: String,
        name: String,
    }
    let items: Vec<Item> =
        client.list_metadata(resource.within(namespace), ListParams::default().labels(labels)).await?;
    Ok(items.into_iter().map(|item| (item.metadata.namespace, item.metadata.name)).collect())
}

/// The workloads of a kind in a namespace, or in all, that match a label selector.
pub async fn workloads(
    client: &Client,
    kind: Kind,
    namespace: Option<&str>,
    labels: &str,
) -> Result<Vec<Target>, ApiError> {
    if client.lacks(Resource::of(kind)).await {
        return Ok(Vec::new());
    }
    let found = names(client, Resource::of(kind), namespace, labels).await?;
    Ok(found.into_iter().map(|(namespace, name)| Target { namespace, name, kind }).collect())
}

pub async fn namespaces(client: &Client) -> Result<Vec<String>, ApiError> {
    Ok(names(client, Resource::NAMESPACES, None, "").await?.into_iter().map(|(_, name)| name).collect())
}

/// What the user may have meant by a workload that does not exist. Whatever may not be read is passed over.
pub async fn hint(client: &Client, wanted: &Target) -> String {
    let Target { namespace, name, kind } = wanted;
    for other in Kind::KNOWN.into_iter().filter(|other| other != kind) {
        if client.get_metadata::<IgnoredAny>(Resource::of(other), Some(namespace), name).await.is_ok() {
            return format!("{name} is a {other}: write {}/{name}.", other.short());
        }
    }
    if helm::revisions(client, &ReleaseId::new(namespace, name)).await.is_ok() {
        return format!("{name} is a Helm release: write helm/{name}.");
    }
    if client.lacks(Resource::of(*kind)).await {
        return format!("This cluster does not have the kind {kind} of {}. Check the context.", kind.api_version());
    }
    let here = workloads(client, *kind, Some(namespace), "").await.unwrap_or_default();
    let near = near_misses(name, here.iter().map(|target| target.name.as_str()));
    if !near.is_empty() {
        return format!("Did you mean {}?", near.join(" or "));
    }
    let everywhere = workloads(client, *kind, None, "").await.unwrap_or_default();
    let homes: Vec<_> = everywhere.iter().filter(|t| t.name == *name).map(|t| t.namespace.as_str()).collect();
    let near = near_misses(namespace, homes.iter().copied());
    let likely = if near.is_empty() { &homes } else { &near };
    if likely.is_empty() {
        return "Run rolltop -A to list the workloads, or check the context.".into();
    }
    let flags: Vec<_> = likely.iter().take(3).map(|namespace| format!("-n {namespace}")).collect();
    format!("The name is in use in {}: try {}.", count(homes.len(), "other namespace"), flags.join(" or "))
}
