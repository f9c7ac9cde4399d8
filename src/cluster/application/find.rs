//! Finds the Argo CD Application that manages an object.

use futures::future;
use kube::api::ListParams;

use super::{API, APPLICATIONS, USUAL_NAMESPACES};
use crate::cluster::{ApiError, Client, Failure, Resource, reads};
use crate::rollout::model::application::{Application, Clue, Metadata};
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::{Kind, ObjectId};

api_shape! {
    struct Discovery { resources: Vec<Served> }
    struct Tracked { metadata: Metadata }
    struct Served { kind: String }
}

async fn candidates(client: &Client, clue: &Clue, home: &str) -> Result<Vec<Application>, ApiError> {
    let get = async |namespace: &str| client.get::<Application>(APPLICATIONS, namespace, &clue.name).await;
    if let Some(namespace) = &clue.namespace {
        return Ok(vec![get(namespace).await?]);
    }
    let named = if clue.name.is_empty() { String::new() } else { format!("metadata.name={}", clue.name) };
    match client.list(APPLICATIONS.within(None), ListParams::default().fields(&named)).await {
        Err(error) if error.failure == Failure::Forbidden && !named.is_empty() => {
            let gets: Vec<_> = USUAL_NAMESPACES.into_iter().chain([home]).map(get).collect();
            let found: Vec<_> = future::join_all(gets).await.into_iter().flatten().collect();
            if found.is_empty() { Err(error) } else { Ok(found) }
        }
        listed => listed,
    }
}

/// The Application that manages an object.
pub async fn find(client: &Client, clue: &Clue, object: &ObjectId) -> Result<Option<Application>, ApiError> {
    // A hub has an Application for each of its clusters, and they may all list an object of this name.
    let listing = |apps: &[Application]| {
        apps.iter().filter(|app| app.lists(object)).min_by_key(|app| !app.spec.destination.is_local()).cloned()
    };
    let named = candidates(client, clue, &object.namespace).await?;
    let found = listing(&named);
    if found.is_some() || !clue.sure || clue.name.is_empty() {
        return Ok(found);
    }
    if let Some(never_synced) = named.into_iter().find(|app| app.status.resources.is_empty()) {
        return Ok(Some(never_synced));
    }
    // The label may be a chart's, on an object that Argo CD tracks by a label of its own.
    let all = client.list(APPLICATIONS.within(None), ListParams::default()).await?;
    Ok(listing(&all))
}

/// A refusal comes before a 404, so only discovery, which everyone may read, tells whether there are Applications.
pub async fn installed(client: &Client) -> bool {
    match client.json::<Discovery>(reads::path(API)).await {
        Ok(api) => api.resources.iter().any(|resource| resource.kind == "Application"),
        Err(error) => error.failure != Failure::NotFound,
    }
}

/// The Application that deployed a chart under this release name. Argo CD only renders charts, so Helm knows of none.
pub async fn of_chart(client: &Client, namespace: &str, release: &str) -> Option<String> {
    let labelled = async |(kind, label): (Kind, &str)| {
        let params = ListParams::default().labels(&format!("{label}={release}"));
        client.list_metadata::<Tracked>(Resource::of(kind).within(Some(namespace)), params).await.unwrap_or_default()
    };
    let kinds = Kind::ALL.into_iter().filter(|kind| kind.is_built_in());
    let lists = kinds.flat_map(|kind| ["app.kubernetes.io/instance", "release"].map(|label| (kind, label)));
    let workloads = future::join_all(lists.map(labelled)).await.into_iter().flatten();
    workloads.filter_map(|workload| workload.metadata.tracked_by().map(String::from)).next()
}
