//! Compares the objects of a file with those in the cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::applied::{Comparison, Standing};
use crate::cluster::{ApiError, Client, stored};
use crate::rollout::model::ObjectId;
use crate::rollout::model::release::is_hook;
use crate::rollout::model::shipment::{Mismatch, MismatchKind};
use crate::secret;

const READS_AT_ONCE: usize = 16;

/// By object. A base and its overlay may both have one, and then either will do.
#[derive(Default)]
pub struct Files(BTreeMap<ObjectId, Vec<Value>>);

/// A hook is not applied with the rest, and a Job with a TTL deletes itself.
pub fn may_be_absent(object: &Value) -> bool {
    is_hook(object) || may_have_expired(object, None)
}

/// `age` is the most that can have passed since it was applied, if that is known.
fn may_have_expired(object: &Value, age: Option<Duration>) -> bool {
    let ttl = object["spec"]["ttlSecondsAfterFinished"].as_u64();
    ttl.is_some_and(|ttl| age.is_none_or(|age| Duration::from_secs(ttl) <= age))
}

impl Files {
    /// `namespace` is for the objects that name none.
    pub fn new(objects: &[Value], namespace: &str) -> Self {
        let mut files = Self::default();
        for object in objects {
            // The command's errors may quote a Secret.
            secret::learn_object(object);
            let id = ObjectId::of(object, namespace);
            if !id.name.is_empty() && !id.kind.is_empty() && !is_hook(object) {
                files.0.entry(id).or_default().push(object.clone());
            }
        }
        files
    }

    /// Compares all of them, or again those that were not applied at an `earlier` look. `age` is that of the deploy
    /// command, if there is one.
    pub async fn mismatches(
        &self,
        client: &Client,
        earlier: Option<&[Mismatch]>,
        age: Option<Duration>,
    ) -> Result<Vec<Mismatch>, ApiError> {
        let (open, settled): (Vec<_>, Vec<_>) =
            earlier.into_iter().flatten().cloned().partition(Mismatch::is_unapplied);
        let due = self.0.iter().filter(|(id, _)| earlier.is_none() || open.iter().any(|it| it.id == **id));
        let looks =
            futures::stream::iter(due).map(|(id, objects)| compare(client, id, objects, age)).buffered(READS_AT_ONCE);
        let found: Vec<_> = looks.try_collect().await?;
        Ok(found.into_iter().flatten().chain(settled).collect())
    }
}

/// Fails only where the server may yet answer.
async fn compare(
    client: &Client,
    id: &ObjectId,
    objects: &[Value],
    age: Option<Duration>,
) -> Result<Option<Mismatch>, ApiError> {
    let mismatch = |kind, fields| Some(Mismatch { id: id.clone(), kind, fields });
    let api_version = objects.iter().find_map(|object| object["apiVersion"].as_str()).unwrap_or("v1");
    let mut live = match stored::object(client, api_version, id).await {
        Ok(Some(live)) => live,
        // The release's own rules tell of any other object that is missing.
        Ok(None) if id.target().is_none() || objects.iter().any(|it| may_have_expired(it, age)) => return Ok(None),
        Ok(None) => return Ok(mismatch(MismatchKind::Absent, Vec::new())),
        Err(error) if error.may_pass() => return Err(error),
        Err(_) => return Ok(mismatch(MismatchKind::Unread, Vec::new())),
    };
    // The items of a list have no kind, and a Secret is known by it.
    if let Some(fields) = live.as_object_mut() {
        fields.insert("kind".into(), id.kind.as_str().into());
    }
    secret::learn_object(&live);
    let comparisons: Vec<_> = objects.iter().map(|object| Comparison::new(object, &live)).collect();
    let revisions = match comparisons.iter().any(Comparison::needs_revisions) {
        true => stored::revisions(client, id, &live).await,
        false => Ok(Vec::new()),
    };
    let revisions = revisions.or_else(|error| if error.may_pass() { Err(error) } else { Ok(Vec::new()) })?;
    let standings = comparisons.iter().map(|comparison| match comparison.standing(&revisions) {
        Standing::NotApplied(changes) => (MismatchKind::NotApplied, changes),
        Standing::GoneBack(changes) => (MismatchKind::GoneBack, changes),
        Standing::Applied(changes) => (MismatchKind::Changed, changes),
    });
    Ok(match standings.max_by_key(|(kind, changes)| (*kind, changes.is_empty())) {
        Some((kind, changes)) if !changes.is_empty() => mismatch(kind, changes.iter().map(Into::into).collect()),
        _ => None,
    })
}
