//! The graceful deletion of one pod that is not Ready, and what it would bring about.

use std::sync::Arc;

use super::finding::{Finding, FindingCode};
use crate::rollout::diagnosis::causes::{Cause, CauseCode};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::{Owner, Workload};
use crate::rollout::tracker::Snapshot;
use crate::text::{some_of, span};

#[derive(Clone, Debug)]
pub struct PodDeletion {
    pub workload: Arc<Workload>,
    pub pod: Arc<Pod>,
    /// What follows, in sentences.
    pub effects: Vec<String>,
    pub findings: Vec<Finding>,
}

impl PodDeletion {
    /// Of the first of `pods` that is stuck, where those that a cause names come first. Or else why there is none.
    pub fn new(snapshot: &Snapshot, causes: &[Cause], pods: &[&Arc<Pod>]) -> Result<Self, String> {
        if !snapshot.pods_known {
            return Err("The pods have not been read yet. Try again once they show.".into());
        }
        let stuck: Vec<_> = pods.iter().filter(|pod| !pod.ready && pod.deletion.is_none()).collect();
        let named = causes.iter().find_map(|cause| {
            let names: std::collections::HashSet<_> = cause.pods.iter().collect();
            Some((**stuck.iter().find(|pod| names.contains(&pod.name))?, Some(cause)))
        });
        let (pod, cause) = named.or(stuck.first().map(|pod| (**pod, None))).ok_or_else(|| none_is_stuck(pods))?;
        let workload = snapshot.workload.clone();
        let kind = workload.target.kind;
        let replacement =
            kind.controller().replacement(snapshot, pod).ok_or(format!("rolltop deletes no pod of a {kind}."))?;
        let template = snapshot.revision_of_pod(pod).map_or(&workload.template, |revision| &revision.template);
        let claims = workload.claims_of(&pod.name);
        let kept = if claims.is_empty() { String::new() } else { format!(" Its claims stay: {}.", some_of(claims)) };
        let grace = span(crate::rollout::seconds(template.spec.grace_seconds()));
        let loss =
            format!("It gets {grace} to stop, and is never forced. Its logs and emptyDir volumes are lost.{kept}");
        let mut findings = Vec::from_iter(cause.and_then(warning));
        findings.extend((!pod.finalizers.is_empty()).then(|| {
            let summary = format!("It stays Terminating until its finalizer {} is removed.", some_of(&pod.finalizers));
            Finding::new(FindingCode::StaysTerminating, summary)
        }));
        findings.extend(workload.owner.as_ref().map(|Owner { kind: owner, name, .. }| {
            let summary =
                format!("{owner} {name} owns this {kind}. Its operator may have its own way to replace a pod.");
            Finding::new(FindingCode::OperatorManaged, summary)
        }));
        Ok(Self { workload, pod: pod.clone(), effects: vec![replacement, loss], findings })
    }
}

fn none_is_stuck(pods: &[&Arc<Pod>]) -> String {
    match pods {
        [pod] if pod.deletion.is_some() => {
            format!("{} is already being deleted, and rolltop never forces that.", pod.name)
        }
        [pod] => format!("{} is Ready, and rolltop deletes only a pod that is not.", pod.name),
        _ => "No pod is stuck. rolltop deletes only a pod that is not Ready.".into(),
    }
}

fn warning(cause: &Cause) -> Option<Finding> {
    if cause.code == CauseCode::NodeLost {
        let summary = "Its node is lost, so it stays Terminating until that node returns or is deleted.";
        return Some(Finding::new(FindingCode::StaysTerminating, summary.into()));
    }
    // A pod of an older revision comes back as the current one.
    cause.is_failure().then(|| Finding::same_trouble(cause))
}
