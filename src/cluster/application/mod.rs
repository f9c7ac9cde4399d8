//! Reads and watches Argo CD's objects, through the Kubernetes API alone. Its Secrets are never read.

mod find;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use kube::api::{ListParams, PostParams};
use serde_json::{Value, json};

pub use find::{find, installed, of_chart};

use super::watch::{Field, Query, Watch};
use super::write::{Mode, Patch};
use super::{ApiError, Client, Failure, Link, Resource};
use crate::rollout::model::MANAGER;
use crate::rollout::model::application::Application;
use crate::rollout::model::application::window::{Project, Window};
use crate::rollout::model::change::Update;
use crate::rollout::tracker::Health;
use crate::rollout::{Name, Uid};
use crate::text::near_misses;

const API: &str = "/apis/argoproj.io/v1alpha1";
pub const APPLICATIONS: Resource = Resource(API, "applications");
pub const APPLICATION_SETS: Resource = Resource(API, "applicationsets");
const PROJECTS: Resource = Resource(API, "appprojects");
const REVIEWS: Resource = Resource("/apis/authentication.k8s.io/v1", "selfsubjectreviews");
/// Where Argo CD is usually installed.
const USUAL_NAMESPACES: [&str; 2] = ["argocd", "openshift-gitops"];

pub async fn read(client: &Client, namespace: &str, name: &str) -> Result<Application, ApiError> {
    client.get(APPLICATIONS, namespace, name).await
}

/// The Application of this name in the namespace given with `-n`, or else in the context's or in Argo CD's own.
pub async fn locate(client: &Client, name: &str) -> Result<Application> {
    let identity = client.identity();
    let mut namespaces = vec![identity.namespace.as_str()];
    namespaces
        .extend(USUAL_NAMESPACES.iter().filter(|usual| !identity.namespace_given && **usual != identity.namespace));
    let mut forbidden = Vec::new();
    for namespace in &namespaces {
        match read(client, namespace, name).await {
            Err(error) if error.failure == Failure::NotFound => {}
            Err(error) if error.failure == Failure::Forbidden => forbidden.push(*namespace),
            found => return Ok(found?),
        }
    }
    if !installed(client).await {
        bail!(
            "{} has no Argo CD Applications; choose the cluster that Argo CD runs in with --context",
            identity.context
        );
    }
    if forbidden.len() == namespaces.len() {
        bail!(
            "you may not read Applications in namespace {}; ask for get, list and watch on applications.argoproj.io",
            forbidden.join(" or ")
        );
    }
    namespaces.retain(|namespace| !forbidden.contains(namespace));
    let all: Vec<Application> =
        client.list_metadata(APPLICATIONS.within(None), ListParams::default()).await.unwrap_or_default();
    let elsewhere = all.iter().find(|app| app.metadata.name == name).map(|app| &app.metadata.namespace);
    let advice = match (elsewhere, near_misses(name, all.iter().map(|app| app.metadata.name.as_str())).first()) {
        (Some(namespace), _) => format!("there is one in {namespace}, so write -n {namespace}"),
        (None, Some(near)) => format!("did you mean app/{near}?"),
        (None, None) => "give the Application's own namespace with -n".into(),
    };
    bail!("there is no Application {name} in namespace {}; {advice}", namespaces.join(" or "))
}

/// Asks Argo CD to look at Git now.
pub async fn refresh(client: &Client, app: &Application) -> Result<(), ApiError> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}));
    let (applications, mode) =
        (APPLICATIONS.within(Some(&app.metadata.namespace)), Mode { manager: MANAGER, dry_run: false });
    client.patch::<Application>(applications, &app.metadata.name, patch, mode).await.map(drop)
}

/// The name under which the server knows the user, or nothing if it does not say.
pub async fn user(client: &Client) -> Name {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request = REVIEWS.within(None).create(&PostParams::default(), review.to_string().into_bytes());
    let review: Value = client.json(request).await.unwrap_or_default();
    review["status"]["userInfo"]["username"].as_str().unwrap_or_default().into()
}

/// The sync windows of its project that apply to it.
pub async fn windows(client: &Client, app: &Application) -> Result<Vec<Window>, ApiError> {
    let home = &app.status.controller_namespace;
    let namespace = if home.is_empty() { app.metadata.namespace.as_str() } else { home };
    let name = if app.spec.project.is_empty() { "default" } else { &app.spec.project };
    let project: Project = client.get(PROJECTS, namespace, name).await?;
    let windows = project.spec.sync_windows.into_iter().filter(|window| window.applies_to(app));
    let in_its_zone = |window: Window| Some(Window { utc_offset: utc_offset(client, &window.time_zone)?, ..window });
    // One window that cannot be placed in time may be the one that is open.
    Ok(windows.map(in_its_zone).collect::<Option<_>>().unwrap_or_default())
}

fn utc_offset(client: &Client, zone: &str) -> Option<i32> {
    if ["", "UTC"].contains(&zone) {
        return Some(0);
    }
    // The name becomes a path, and must stay among this machine's time zones.
    let is_name = zone.starts_with(char::is_alphabetic) && !zone.contains('.');
    let zone = is_name.then(|| tz::TimeZone::from_posix_tz(zone))?.ok()?;
    Some(zone.find_local_time_type(client.now().timestamp()).ok()?.ut_offset())
}

/// Follows one Application, or all of a namespace.
pub struct ApplicationWatch {
    watch: Watch,
    known: BTreeMap<Uid, Application>,
    is_live: bool,
}

impl ApplicationWatch {
    pub fn new(link: &Link, namespace: &str, name: Option<&str>) -> Self {
        let all = Query::new(APPLICATIONS, Some(namespace));
        let query = name.into_iter().fold(all, |query, name| query.with(Field::Name, name));
        Self { watch: Watch::new(link, query), known: BTreeMap::new(), is_live: false }
    }

    /// None until they have been listed.
    pub fn known(&self) -> Option<impl Iterator<Item = &Application>> {
        self.is_live.then(|| self.known.values())
    }

    /// Waits for the next change, or says why they are not known. Safe to cancel.
    pub async fn advance(&mut self) -> Result<(), Health> {
        loop {
            match self.watch.next_decoded::<Application>().await {
                Update::Listing => (self.known, self.is_live) = (BTreeMap::new(), false),
                Update::Listed => self.is_live = true,
                Update::Put(app) => drop(self.known.insert(app.metadata.uid.clone(), app)),
                Update::Gone(uid) | Update::Unreadable { uid, .. } => drop(self.known.remove(&uid)),
                Update::Closed => continue,
                Update::Broken(outage) => {
                    self.is_live = false;
                    return Err(Health::Broken(outage));
                }
                Update::Denied(why) => {
                    self.is_live = false;
                    return Err(Health::Denied(format!(
                        "ask for list and watch on applications.argoproj.io. The server said: {why}"
                    )));
                }
            }
            if self.is_live {
                return Ok(());
            }
        }
    }
}
