//! What an edit changed. The cluster keeps no old copy, but kubectl's annotation or Helm's record may be one.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::cluster::helm::{self, Item};
use crate::cluster::{Client, stored};
use crate::helm::{ReleaseId, manifest};
use crate::rollout::model::ObjectId;
use crate::rollout::model::diff::{self, FieldChange};

const UNKNOWN: &str = "The cluster keeps no earlier copy of it, so the difference is not known.";

/// A live object beside the copy that was last applied.
pub struct LastApplied {
    /// Where the copy is from, such as `helm/shop #3`.
    pub source: String,
    pub is_of_helm: bool,
    /// A later deploy may have written the object without leaving a copy.
    pub is_outdated: bool,
    pub api_version: String,
    pub applied: Value,
    pub live: Value,
}

/// The error says why there is no copy.
pub async fn last_applied(client: &Client, id: &ObjectId) -> Result<LastApplied> {
    if id.kind == "Secret" {
        bail!("A Secret's values are not read for this.");
    }
    let api_version = if id.group.is_empty() { "v1".into() } else { format!("{}/v1", id.group) };
    let live = stored::object(client, &api_version, id).await?.context("It has been deleted.")?;
    let Item { metadata } = serde::Deserialize::deserialize(&live)?;
    let release = ReleaseId::of(&metadata.labels, &metadata.annotations);
    let (source, applied, is_outdated) = match &release {
        Some(release) => {
            let stored = helm::revisions(client, release).await?;
            let deployed = stored.iter().find(|stored| stored.status.succeeded()).context(UNKNOWN)?;
            let read = helm::read(client, deployed).await?;
            let mut objects = manifest::objects(manifest::documents(&read.manifest));
            let object = objects.find(|object| ObjectId::of(object, &read.namespace) == *id);
            (
                format!("helm/{} #{}", release.name, deployed.revision),
                object,
                stored.iter().any(|it| it.revision > deployed.revision),
            )
        }
        None => {
            // Of the server-side appliers, only kubectl's default manager keeps the copy up to date.
            let mut managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
            let is_taken_over = managers.any(|it| it["operation"] == "Apply" && it["manager"] != "kubectl");
            let copy = metadata.annotations.get("kubectl.kubernetes.io/last-applied-configuration");
            ("the last kubectl apply".into(), copy.and_then(|copy| serde_json::from_str(copy).ok()), is_taken_over)
        }
    };
    Ok(LastApplied {
        source,
        is_of_helm: release.is_some(),
        is_outdated,
        api_version,
        applied: applied.context(UNKNOWN)?,
        live,
    })
}

/// What the live object was compared with, and how it differs.
pub async fn since_applied(client: &Client, id: &ObjectId) -> Result<(String, Vec<FieldChange>)> {
    let LastApplied { source, applied, live, .. } = last_applied(client, id).await?;
    let is_edit = |change: &&diff::Change| match change.path.names().first() {
        Some(&("data" | "binaryData")) => true,
        // What the spec has gained is mostly the server's defaults.
        Some(&"spec") => change.old.is_some() || change.path.names().contains(&"selector"),
        _ => false,
    };
    let changes: Vec<_> = diff::objects(&applied, &live).iter().filter(is_edit).map(FieldChange::from).collect();
    if changes.is_empty() { bail!("It is as {source} left it. {UNKNOWN}") } else { Ok((source, changes)) }
}
