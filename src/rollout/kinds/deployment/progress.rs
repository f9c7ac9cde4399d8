//! How far a Deployment's rollout has come: its budgets, the controller's next step, and the deadline.

use super::controller::{DeploymentState, SyncStep};
use super::{PROGRESSING, progressing};
use crate::rollout::kinds::replica_set::{ReplicaSetState, scale_down};
use crate::rollout::kinds::{Deadline, Failure, NO_ROLLBACK, Progress, Waiting};
use crate::rollout::model::budget::Budget;
use crate::rollout::tracker::{PodCounts, Snapshot};
use crate::text::{count, out_of};

pub fn state(snapshot: &Snapshot) -> DeploymentState {
    let deployment = &snapshot.workload;
    DeploymentState {
        replicas: deployment.replicas,
        strategy: deployment.strategy,
        paused: deployment.paused,
        sets: snapshot.revisions.iter().map(|revision| ReplicaSetState::from(&*revision.object)).collect(),
        new: snapshot.revisions.iter().position(|revision| revision.current),
        old_pods: snapshot.old().map(|revision| revision.counts.footprint()).sum(),
    }
}

pub fn of(snapshot: &Snapshot) -> Progress {
    let deployment = &snapshot.workload;
    let state = state(snapshot);
    let step = state.next_step();
    let budget =
        Budget::new(state.limits(), state.desired(), snapshot.available(), snapshot.total(PodCounts::footprint));
    let finished = snapshot.has_completed();
    let deadline = if finished { Deadline::Idle } else { deadline(snapshot, &step) };
    Progress {
        failure: match deadline {
            Deadline::Passed(since) if !deployment.paused => Some(Failure { since, summary: NO_ROLLBACK.into() }),
            _ => None,
        },
        finished_at: progressing(deployment, "NewReplicaSetAvailable").map(|condition| condition.updated),
        waiting: if let SyncStep::Wait(waiting) = step { Some(waiting) } else { None },
        deadline,
        next_to_stop: scale_down::next_to_stop(snapshot),
        revision_refused: progressing(deployment, "ReplicaSetCreateError").filter(|_| state.new.is_none()).cloned(),
        overlaps: true,
        ..Progress::new(snapshot, budget, describe(snapshot, &step, &budget))
    }
}

fn deadline(snapshot: &Snapshot, step: &SyncStep) -> Deadline {
    let deployment = &snapshot.workload;
    let (Some(limit), Some(condition)) = (deployment.progress_deadline, deployment.conditions.get(PROGRESSING)) else {
        return Deadline::Idle;
    };
    // A condition can outlive its ReplicaSet's turn; only its message says whose it is.
    let subject = snapshot.current().map_or(deployment.target.name.as_str(), |current| current.name.as_str());
    let is_current = super::subject(condition) == Some(subject);
    match condition.reason.as_str() {
        _ if !deployment.observed() => Deadline::Idle,
        "ProgressDeadlineExceeded" if is_current => Deadline::Passed(condition.updated),
        "ProgressDeadlineExceeded" | "NewReplicaSetAvailable" => Deadline::Idle,
        _ if deployment.paused || deployment.deleting || matches!(step, SyncStep::Scale(_)) => Deadline::Idle,
        _ => Deadline::Running(condition.updated + limit),
    }
}

fn describe(snapshot: &Snapshot, step: &SyncStep, budget: &Budget) -> String {
    let limits = budget.limits;
    let revision = |at: usize| snapshot.revisions.get(at).map_or(0, |revision| revision.number);
    match step {
        _ if snapshot.workload.deleting => "The Deployment is being deleted; the controller does nothing more.".into(),
        SyncStep::Create { size } => {
            format!("Next, the controller creates the new ReplicaSet with {}.", count(size, "pod"))
        }
        SyncStep::Roll(resizes) | SyncStep::Scale(resizes) => {
            let moves: Vec<_> =
                resizes.iter().map(|resize| format!("rev {} to {}", revision(resize.set), resize.to)).collect();
            format!("Next, the controller scales {}.", moves.join(" and "))
        }
        SyncStep::Wait(Waiting::Resume) => "The controller only scales while paused; it rolls nothing out.".into(),
        SyncStep::Wait(Waiting::NewPods(pods)) => format!(
            "Waiting for {} before an old one may stop: {} of {} must stay available.",
            count(pods, "new pod"),
            limits.floor(),
            limits.replicas
        ),
        SyncStep::Wait(Waiting::OldPods(pods)) => {
            format!("Recreate starts nothing until {} gone.", are(*pods, "old pod"))
        }
        // The controller counts by the ReplicaSets' status, which follows the pods by a moment.
        SyncStep::Wait(Waiting::LastPods(pods)) if budget.available < limits.replicas || !snapshot.has_completed() => {
            format!("Waiting for {} to become available.", count(pods, "more pod"))
        }
        SyncStep::Wait(Waiting::Nothing) if limits.replicas == 0 => "Scaled to 0: no pods are wanted.".into(),
        SyncStep::Wait(Waiting::Nothing | Waiting::LastPods(_)) => {
            let running =
                snapshot.old().flat_map(|revision| revision.pods.iter()).filter(|pod| pod.running()).count() as i64;
            let available = out_of(budget.available, limits.replicas, "available");
            match running {
                0 => format!("{available}; the controller has nothing left to do."),
                _ => format!("{available}, but {} still running.", are(running, "old pod")),
            }
        }
    }
}

fn are(n: i64, noun: &str) -> String {
    format!("{} {}", count(n, noun), if n == 1 { "is" } else { "are" })
}
