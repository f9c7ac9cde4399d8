//! A workload together with the revisions of its release.

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;

use super::drift::Drift;
use super::mask::Masker;
use super::{Release, ReleaseId, Status, changes};
use crate::rollout::kinds::replica_set::REVISION;
use crate::rollout::model::Kind;

/// Everything that was read from the cluster. It holds secrets; the reports built from it do not.
pub struct Inspection {
    pub id: ReleaseId,
    /// The API server's time.
    pub now: DateTime<Utc>,
    pub kind: Kind,
    pub workload: Value,
    /// The workload's revisions, newest first, with their pod templates; `None` where they could not be listed.
    pub templates: Option<Vec<(u64, Value)>>,
    /// Newest first.
    pub releases: Vec<Release>,
    pub unreadable: Vec<Unreadable>,
    /// What [`argo_claim`] says of the workload.
    pub argo: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Unreadable {
    pub revision: u32,
    pub problem: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseSummary {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub status: Status,
    pub chart: String,
    pub time: Option<DateTime<Utc>>,
    pub description: String,
    pub server_side_apply: bool,
}

impl Inspection {
    /// A revision by its number, or the latest.
    pub fn release(&self, revision: Option<u32>) -> Result<&Release> {
        let mut known: Vec<_> =
            self.releases.iter().map(|r| r.revision).chain(self.unreadable.iter().map(|r| r.revision)).collect();
        known.sort_unstable();
        let wanted = revision.or(known.last().copied()).unwrap_or_default();
        if let Some(release) = self.releases.iter().find(|release| release.revision == wanted) {
            return Ok(release);
        }
        if let Some(unreadable) = self.unreadable.iter().find(|unreadable| unreadable.revision == wanted) {
            bail!("{}", unreadable.problem);
        }
        let known: Vec<_> = known.iter().map(u32::to_string).collect();
        bail!("release {} has no revision {wanted}; it has {}", self.id, known.join(", "))
    }

    /// The revision that Helm's next upgrade starts from.
    pub fn deployed(&self) -> Option<&Release> {
        self.releases.iter().find(|release| release.status == Status::Deployed).or(self.releases.first())
    }

    /// The revision that was in force when this one was made.
    pub fn before(&self, release: &Release) -> Option<&Release> {
        let earlier = || self.releases.iter().filter(|earlier| earlier.revision < release.revision);
        let before = earlier().find(|earlier| earlier.status.succeeded()).or(earlier().next())?;
        let hidden = self.unreadable.iter().any(|gap| (before.revision..release.revision).contains(&gap.revision));
        (!hidden).then_some(before)
    }

    /// A masker that knows the secrets of every revision, since an undo can bring an old one back.
    pub fn masker(&self) -> Masker {
        changes::masker(&self.releases)
    }

    pub(super) fn summary(&self, release: &Release) -> ReleaseSummary {
        ReleaseSummary {
            name: self.id.name.clone(),
            namespace: self.id.namespace.clone(),
            revision: release.revision,
            status: release.status,
            chart: release.chart.clone(),
            time: release.time,
            description: crate::secret::mask(&release.description).into(),
            server_side_apply: release.server_side_apply,
        }
    }

    /// Against the revision asked for. Otherwise against the closer of the deployed and the latest, because a
    /// failed or pending upgrade may or may not have reached the workload.
    pub fn drift(&self, revision: Option<u32>, masker: &Masker) -> Option<Drift> {
        let candidates = [self.release(revision).ok(), self.deployed().filter(|_| revision.is_none())];
        let drifts = candidates
            .into_iter()
            .flatten()
            .filter_map(|release| Drift::new(release, self.kind, &self.workload, masker));
        drifts.min_by_key(|drift| drift.fields.len())
    }
}

/// What shows that Argo CD manages a workload, in words. The label `app.kubernetes.io/instance` does not.
pub fn argo_claim(kind: Kind, workload: &Value) -> Option<String> {
    let metadata = &workload["metadata"];
    let itself = format!(":{}/{kind}:{}/{}", kind.group(), metadata["namespace"].as_str()?, metadata["name"].as_str()?);
    let tracked =
        metadata["annotations"]["argocd.argoproj.io/tracking-id"].as_str().and_then(|id| id.strip_suffix(&itself));
    let mut managers = metadata["managedFields"].as_array().into_iter().flatten().filter_map(|m| m["manager"].as_str());
    match tracked.or(metadata["labels"]["argocd.argoproj.io/instance"].as_str()) {
        Some(application) => Some(format!("Argo CD's Application {application}")),
        None => managers.any(|manager| manager.starts_with("argocd-")).then(|| "Argo CD".into()),
    }
}

/// The revision of a Deployment or a ReplicaSet.
pub fn annotated_revision(object: &Value) -> Option<u64> {
    object["metadata"]["annotations"][REVISION].as_str()?.parse().ok()
}
