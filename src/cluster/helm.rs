//! Reads Helm's release records from their Secrets.

mod applied;

use std::collections::BTreeMap;

use futures::StreamExt;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;

use super::{ApiError, Client, Failure, Resource};
use crate::helm::manifest::{self, Origin};
use crate::helm::{self, DecodeError, Inspection, Release, ReleaseId, Status, Unreadable};
use crate::rollout::model::meta::{self, Stamp};
use crate::rollout::model::release::Record;
use crate::rollout::{Target, Time, Uid};
pub(super) use applied::Applied;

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
    #[error("there is no Helm release {} in namespace {}; check the name and -n with `helm list -A`. rolltop reads Helm's Secrets, and not another storage driver", .0.name, .0.namespace)]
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    pub namespace: String,
    pub release: String,
    pub revision: u32,
    pub status: Status,
    pub created: Option<Time>,
    pub modified: Option<Time>,
    pub secret: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub uid: Uid,
    pub creation_timestamp: Option<Stamp>,
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(super) struct Item {
    pub metadata: Metadata,
}

impl Stored {
    pub(super) fn of(metadata: Metadata) -> Option<Self> {
        Some(Self {
            release: metadata.labels.get("name")?.clone(),
            revision: metadata.labels.get("version")?.parse().ok()?,
            status: Status::parse(metadata.labels.get("status")?),
            created: meta::time(metadata.creation_timestamp),
            modified: metadata
                .labels
                .get("modifiedAt")
                .and_then(|at| Time::from_timestamp(at.parse::<u32>().ok()?.into(), 0)),
            namespace: metadata.namespace,
            secret: metadata.name,
        })
    }
}

/// Selects the records of one release, or of all.
pub(super) fn selector(name: Option<&str>) -> String {
    name.map_or_else(|| "owner=helm".into(), |name| format!("owner=helm,name={name}"))
}

async fn labelled(
    client: &Client,
    resource: Resource,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Stored>, ApiError> {
    let params = ListParams::default().labels(&selector(name));
    let items: Vec<Item> = client.list_metadata(resource.within(namespace), params).await?;
    let mut stored: Vec<_> = items.into_iter().filter_map(|item| Stored::of(item.metadata)).collect();
    stored.sort_by_key(|stored| std::cmp::Reverse(stored.revision));
    Ok(stored)
}

/// Every revision of every release in a namespace, or in the cluster, newest first.
pub async fn all_revisions(client: &Client, namespace: Option<&str>) -> Result<Vec<Stored>, HelmError> {
    labelled(client, Resource::SECRETS, namespace, None).await.map_err(|error| HelmError::new(error, namespace))
}

/// Whether any release there is kept by Helm's `configmap` driver, which rolltop does not read.
pub async fn any_in_config_maps(client: &Client, namespace: Option<&str>) -> bool {
    labelled(client, Resource::CONFIG_MAPS, namespace, None).await.is_ok_and(|stored| !stored.is_empty())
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
    if let Some(namespace) = flux_storage(client, id).await.filter(|namespace| *namespace != id.namespace) {
        let stored = labelled(client, Resource::SECRETS, Some(&namespace), Some(&id.name)).await;
        match stored.map_err(|error| HelmError::new(error, Some(&namespace)))? {
            stored if stored.is_empty() => {}
            stored => return Ok(stored),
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

/// Where Flux keeps the records of a release that has a workload in `id.namespace`.
async fn flux_storage(client: &Client, id: &ReleaseId) -> Option<String> {
    const NAME: &str = "helm.toolkit.fluxcd.io/name";
    let list = |kind| {
        let workloads = Resource::of(kind).within(Some(&id.namespace));
        client.list_metadata::<Item>(workloads, ListParams::default().labels(NAME))
    };
    let kinds = crate::rollout::model::Kind::ALL.into_iter().filter(|kind| kind.is_built_in());
    let workloads = futures::future::join_all(kinds.map(list)).await.into_iter().flatten().flatten();
    let (namespace, name) = workloads.into_iter().find_map(|Item { metadata }| {
        let its = ReleaseId::of(&metadata.labels, &metadata.annotations).filter(|its| its.name == id.name)?;
        its.flux_namespace.zip(metadata.labels.get(NAME).cloned())
    })?;
    let releases = Resource("/apis/helm.toolkit.fluxcd.io/v2", "helmreleases");
    let release: Value = client.get(releases, &namespace, &name).await.unwrap_or_default();
    Some(release["spec"]["storageNamespace"].as_str().map_or(namespace, String::from))
}

pub async fn read(client: &Client, stored: &Stored) -> Result<Release, HelmError> {
    #[derive(Deserialize)]
    struct Secret {
        #[serde(default)]
        data: BTreeMap<String, String>,
    }
    let secret = client.get(Resource::SECRETS, &stored.namespace, &stored.secret).await;
    let mut secret: Secret = secret.map_err(|error| HelmError::new(error, Some(&stored.namespace)))?;
    let data = secret.data.remove("release").unwrap_or_default();
    let decoded = tokio::task::spawn_blocking(move || Release::decode(&data)).await.unwrap_or(Err(DecodeError::Json));
    decoded
        .map_err(|problem| HelmError::Unreadable { secret: format!("{}/{}", stored.namespace, stored.secret), problem })
}

/// In the order of `stored`.
async fn read_all(client: &Client, stored: &[Stored]) -> Vec<Result<Release, HelmError>> {
    let reads: Vec<_> = stored.iter().map(|stored| read(client, stored)).collect();
    futures::stream::iter(reads).buffered(5).collect().await
}

/// What the latest of these revisions holds, and what it changed. They are newest first, and at least one.
pub async fn record(client: &Client, id: &ReleaseId, stored: &[Stored]) -> Result<Record, HelmError> {
    Ok(record_and_applied(client, id, stored).await?.0)
}

/// The same, with the means to see more of a pending revision being applied.
pub(super) async fn record_and_applied(
    client: &Client,
    id: &ReleaseId,
    stored: &[Stored],
) -> Result<(Record, Applied), HelmError> {
    let (latest, earlier) = stored.split_first().ok_or_else(|| HelmError::Missing(id.clone()))?;
    // An upgrade starts from the last revision that succeeded, and a rollback from the one before it, whatever that is.
    let succeeded = earlier.iter().find(|stored| stored.status.succeeded());
    let read_if_any = async |stored: Option<&Stored>| read(client, stored?).await.ok();
    let (release, mut from) = futures::join!(read(client, latest), read_if_any(succeeded));
    let release = release?;
    if succeeded != earlier.first() && (release.is_rollback() || succeeded.is_none()) {
        from = read_if_any(earlier.first()).await;
    }
    let (id, created) = (id.clone(), latest.created);
    // A large manifest would hold up the keys.
    let compared = tokio::task::spawn_blocking(move || {
        let applied = Applied::new(&release, from.as_ref(), &id.namespace);
        (helm::members::record(&id, &release, from.as_ref(), created), applied)
    });
    let unreadable = |_| HelmError::Unreadable { secret: latest.secret.clone(), problem: DecodeError::Json };
    let (mut record, mut applied) = compared.await.map_err(unreadable)?;
    record.update_time = latest.modified.map(Stamp);
    applied.read(client, &mut record).await;
    Ok((record, applied))
}

/// What an undo needs to know of a release.
#[derive(Clone, Debug, PartialEq)]
pub struct ReleaseState {
    pub revision: u32,
    pub status: Status,
    /// If so, Helm's next upgrade or rollback conflicts with the fields that an undo changed.
    pub server_side_apply: bool,
    /// The revision to roll the release back to.
    pub origin: Option<Origin>,
}

/// A release's latest revision, and the one that rendered `template` for this Deployment.
pub async fn release_state(
    client: &Client,
    id: &ReleaseId,
    deployment: &Target,
    template: &Value,
) -> Result<ReleaseState, HelmError> {
    let mut stored = revisions(client, id).await?;
    stored.truncate(HISTORY);
    let (latest, earlier) = stored.split_first().ok_or_else(|| HelmError::Missing(id.clone()))?;
    let latest = read(client, latest).await?;
    let Release { revision, status, server_side_apply, .. } = latest;
    let Target { namespace, name, kind } = deployment;
    let likeness = |release: Release| manifest::likeness(&release, *kind, namespace, name, template);
    // Records are large, so each is dropped as soon as it has been compared.
    let reads: Vec<_> = earlier.iter().map(|stored| async { likeness(read(client, stored).await.ok()?) }).collect();
    let earlier: Vec<_> = futures::stream::iter(reads).buffered(5).collect().await;
    let origin = earlier.into_iter().chain([likeness(latest)]).flatten().max().map(Origin::from);
    Ok(ReleaseState { revision, status, server_side_apply, origin })
}

/// A workload with its release's recent revisions, and any older ones that are `named`.
pub async fn inspect(client: &Client, target: &Target, named: &[u32]) -> anyhow::Result<Inspection> {
    let Target { namespace, name, kind } = target;
    let workload: Value = client.get(Resource::of(*kind), namespace, name).await?;
    let metadata = Metadata::deserialize(&workload["metadata"]).unwrap_or_default();
    let argo = helm::argo_claim(*kind, &workload);
    let name = target.reference();
    let rendered_by = |argo: &str| {
        anyhow::anyhow!(
            "{argo} manages {name}, and Argo CD only renders charts, so there is no Helm release. Read the \
             Application's spec.source.helm, where the order is not helm's: valueFiles, then values, valuesObject and \
             parameters, which win"
        )
    };
    let Some(id) = ReleaseId::of(&metadata.labels, &metadata.annotations) else {
        let plain =
            || anyhow::anyhow!("no Helm release owns {name}; for a chart alone, use `rolltop values --chart DIR`");
        return Err(argo.as_deref().map_or_else(plain, rendered_by));
    };
    let (stored, templates) = futures::join!(revisions(client, &id), templates(client, target, &workload));
    let stored = match (stored, &argo) {
        (Err(HelmError::Missing(_)), Some(argo)) => return Err(rendered_by(argo)),
        (stored, _) => stored?,
    };
    // A revision is compared with the one before it.
    let is_named = |stored: &Stored| named.iter().any(|n| (n.saturating_sub(1)..=*n).contains(&stored.revision));
    let wanted =
        stored.into_iter().enumerate().filter(|(i, s)| *i < HISTORY || is_named(s) || s.status == Status::Deployed);
    let stored: Vec<_> = wanted.map(|(_, stored)| stored).collect();
    let mut releases = Vec::new();
    let mut unreadable = Vec::new();
    for (stored, read) in stored.iter().zip(read_all(client, &stored).await) {
        match read {
            Ok(release) => releases.push(release),
            Err(error @ HelmError::Forbidden(_)) => return Err(error.into()),
            Err(error) => unreadable.push(Unreadable { revision: stored.revision, problem: error.to_string() }),
        }
    }
    Ok(Inspection { id, now: client.now(), kind: *kind, workload, templates, releases, unreadable, argo })
}

/// The pod templates of a workload's revisions, newest first.
async fn templates(client: &Client, target: &Target, workload: &Value) -> Option<Vec<(u64, Value)>> {
    let labels = workload["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector: Vec<_> = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    let params = ListParams::default().labels(&selector.join(","));
    let sets: Vec<Value> =
        client.list(Resource::revisions_of(target.kind).within(Some(&target.namespace)), params).await.ok()?;
    let owned = sets.into_iter().filter_map(|set| {
        let mut owners = set["metadata"]["ownerReferences"].as_array()?.iter();
        owners.find(|owner| owner["uid"] == workload["metadata"]["uid"])?;
        // A ControllerRevision holds a patch, whose template says to replace the whole.
        let mut template = set.get("data").unwrap_or(&set)["spec"]["template"].clone();
        template.as_object_mut()?.remove("$patch");
        Some((set["revision"].as_u64().or_else(|| helm::annotated_revision(&set))?, template))
    });
    let mut templates: Vec<(u64, Value)> = owned.collect();
    templates.sort_by_key(|(revision, _)| std::cmp::Reverse(*revision));
    Some(templates)
}
