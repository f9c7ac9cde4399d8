//! Argo Rollouts, which promote a canary or a preview step by step. Their status is read, and never predicted.

pub mod analysis_run;
pub mod objects;
mod progress;
pub mod sizes;
mod status;
mod steps;
pub mod template;
#[cfg(test)]
mod tests;
mod writes;

use chrono::DateTime;

use super::edit::{Edit, GuardedPatch};
use super::{Controller, Forecaster, Program, Progress, replica_set};
use crate::rollout::model::budget::Budget;
use crate::rollout::model::pod::{Pod, RECOVERY};
use crate::rollout::model::{Event, Revision, Workload};
use crate::rollout::tracker::{Snapshot, Tracker};
use crate::rollout::{Time, seconds};

/// On ReplicaSets, pods and AnalysisRuns, and in the selectors of the Services that the controller manages.
pub const HASH_LABEL: &str = "rollouts-pod-template-hash";

pub struct RolloutController;

impl Controller for RolloutController {
    fn progress(&self, snapshot: &mut Snapshot, tracker: &Tracker) -> Progress {
        match &snapshot.workload.promotion {
            Some(promotion) => progress::of(snapshot, tracker, promotion),
            None => Progress::new(snapshot, Budget::new(snapshot.workload.strategy.resolve(0), 0, 0, 0), String::new()),
        }
    }

    fn program(&self) -> Program {
        Program { name: "The Argo Rollouts controller", namespace: "argo-rollouts" }
    }

    fn can_pause(&self) -> bool {
        true
    }

    fn replacement(&self, snapshot: &Snapshot, pod: &Pod) -> Option<String> {
        Some(replica_set::replacement(snapshot, pod))
    }

    fn has_steps(&self) -> bool {
        true
    }

    fn patches(&self, workload: &Workload, edit: &Edit) -> Vec<GuardedPatch> {
        workload.promotion.as_ref().map(|promotion| writes::patches(workload, promotion, edit)).unwrap_or_default()
    }

    fn has_replicas(&self) -> bool {
        true
    }

    fn plainly_complete(&self, workload: &Workload, now: Time) -> bool {
        let Some(promotion) = &workload.promotion else { return false };
        let settling = seconds(workload.template.spec.grace_seconds()) + RECOVERY;
        let is_quiet = workload.conditions.values().all(|condition| now - condition.updated > settling);
        let is_idle = promotion.trouble.is_none() && promotion.restart.is_none() && !workload.paused;
        // Only a ReplicaSet tells what a Rollout with a `workloadRef` runs.
        let is_known = !promotion.is_stale && !promotion.has_reference();
        promotion.has_completed && workload.counts_complete() && is_quiet && is_idle && is_known
    }

    fn forecaster(&self) -> Result<Forecaster, &'static str> {
        Err("rolltop reads a Rollout's status, and does not predict its controller")
    }

    fn concerns(&self, set: &Revision, event: &Event) -> bool {
        replica_set::concerns(set, event)
    }
}

/// When the controller stops the pods of a ReplicaSet that it keeps for a while after the traffic has left it.
fn scale_down_deadline(set: &Revision) -> Option<Time> {
    Some(DateTime::parse_from_rfc3339(set.annotations.get("scale-down-deadline")?).ok()?.to_utc())
}
