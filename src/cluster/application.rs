//! Finds the Argo CD Application that manages an object.

use futures::future;
use kube::api::ListParams;

use crate::cluster::{ApiError, Client, Failure, Resource, reads};
use crate::rollout::model::application::{Application, INSTANCE_LABELS, TRACKING_ID};
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::{Name, ObjectId, Workload};

const API: &str = "/apis/argoproj.io/v1alpha1";
pub const APPLICATIONS: Resource = Resource(API, "applications");
pub const APPLICATION_SETS: Resource = Resource(API, "applicationsets");
/// Where to look for someone who may not list Applications everywhere.
const USUAL_NAMESPACES: [&str; 2] = ["argocd", "openshift-gitops"];

api_shape! {
    struct Discovery { resources: Vec<Served> }
    struct Served { kind: String }
}

/// What an object itself says of the Application that manages it.
pub struct Clue {
    /// Known only for an Application outside Argo CD's own namespace.
    namespace: Option<String>,
    /// Empty where only a field manager gives Argo CD away.
    pub name: String,
    /// False for a label that any chart may have set.
    pub sure: bool,
}

impl Clue {
    pub fn of_workload(workload: &Workload) -> Option<Self> {
        let labels = INSTANCE_LABELS.map(|label| workload.labels.get(label));
        let clue = Self::of(&ObjectId::from(&workload.target), workload.annotations.get(TRACKING_ID), labels);
        if !workload.writers.iter().any(|writer| writer.manager.starts_with("argocd-")) {
            return clue;
        }
        let unnamed = Self { namespace: None, name: String::new(), sure: true };
        Some(clue.map_or(unnamed, |clue| Self { sure: true, ..clue }))
    }

    pub fn of_application(app: &Application) -> Option<Self> {
        let tracking_id = app.metadata.annotations.as_ref().and_then(|annotations| annotations.tracking_id.as_ref());
        let labels = &app.metadata.labels;
        Self::of(&app.id(), tracking_id, [labels.own_instance.as_ref(), labels.instance.as_ref()])
    }

    fn of(object: &ObjectId, tracking_id: Option<&String>, labels: [Option<&Name>; 2]) -> Option<Self> {
        // A copy of another object carries that one's id, and Argo CD ignores it.
        let own_id = format!(":{}/{}:{}/{}", object.group, object.kind, object.namespace, object.name);
        let tracked = tracking_id.and_then(|id| id.strip_suffix(&own_id));
        let [own_label, shared_label] = labels.map(|label| label.map(Name::as_str));
        let sure = tracked.or(own_label);
        let app = sure.or(shared_label)?;
        Some(match app.split_once('_') {
            Some((namespace, name)) => {
                Self { namespace: Some(namespace.into()), name: name.into(), sure: sure.is_some() }
            }
            None => Self { namespace: None, name: app.into(), sure: sure.is_some() },
        })
    }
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
