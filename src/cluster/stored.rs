//! Reads objects whole, to compare them with a file.

use kube::api::{GetParams, ListParams};
use serde_json::Value;

use super::{ApiError, Client, Failure, Resource};
use crate::rollout::model::ObjectId;
use crate::rollout::model::spec::Selector;

/// None if it is not there. It asks for a list first, since the smallest Role has no `get`.
pub async fn object(client: &Client, api_version: &str, id: &ObjectId) -> Result<Option<Value>, ApiError> {
    let objects = match id.target() {
        Some(target) => Resource::of(target.kind).within(Some(&id.namespace)),
        None => match client.discover(api_version, &id.kind).await? {
            Some(served) => served.within(&id.namespace),
            None => return Ok(None),
        },
    };
    let named = ListParams::default().fields(&format!("metadata.name={}", id.name));
    let read = match client.list::<Value>(objects.clone(), named).await {
        Err(error) if error.failure == Failure::Forbidden => {
            client.json(objects.get(&id.name, &GetParams::default())).await
        }
        list => list.map(|mut list| list.pop()),
    };
    match read {
        Err(error) if error.failure == Failure::NotFound => Ok(None),
        read => read,
    }
}

/// The ReplicaSets or ControllerRevisions of a live workload.
pub async fn revisions(client: &Client, id: &ObjectId, workload: &Value) -> Result<Vec<Value>, ApiError> {
    let Some(target) = id.target().filter(|target| target.kind.rolls_out()) else { return Ok(Vec::new()) };
    let selector: Selector = serde::Deserialize::deserialize(&workload["spec"]["selector"]).unwrap_or_default();
    let all = Resource::revisions_of(target.kind).within(Some(&id.namespace));
    let mut revisions = client.list::<Value>(all, ListParams::default().labels(&selector.to_string())).await?;
    revisions.retain(|revision| {
        let mut owners = revision["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        owners.any(|owner| owner["uid"] == workload["metadata"]["uid"])
    });
    Ok(revisions)
}
