//! The verdict: which state a rollout is in, since when, and what its deadline is doing.

use super::causes::{Cause, CauseCode, Grip};
use super::controller::Step;
use super::facts::{Area, Condition, Deployment, ReplicaSet, last_writer};
use super::scene::Scene;
use super::shape::codes;
use super::{Time, census};

pub const NO_ROLLBACK: &str = "The progress deadline has passed. Nothing rolls back by itself.";

codes! {
    /// Declared from most to least in need of attention.
    enum State {
        Failed = "failed",
        Degraded = "degraded",
        Stuck = "stuck",
        Unknown = "unknown",
        Progressing = "progressing",
        Paused = "paused",
        Draining = "draining",
        Complete = "complete",
    }
}

impl State {
    pub fn troubled(self) -> bool {
        self <= Self::Stuck
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// The controller is not running one.
    Idle,
    Running(Time),
    Passed(Time),
}

/// A condition can outlive its ReplicaSet's turn; only its message says whose it is.
fn is_about(condition: &Condition, name: &str) -> bool {
    condition.message.contains(&format!("\"{name}\""))
}

/// The controller has called this ReplicaSet's rollout complete.
pub fn controller_finished(deployment: &Deployment, set: &ReplicaSet) -> bool {
    let announced =
        deployment.progress("NewReplicaSetAvailable").is_some_and(|condition| is_about(condition, &set.name));
    let counted = deployment.counts_complete() && deployment.revision == Some(set.revision);
    deployment.observed() && (announced || counted)
}

pub fn deadline(scene: &Scene) -> Deadline {
    let deployment = scene.deployment;
    let (Some(limit), Some(condition)) = (deployment.progress_deadline, &deployment.progressing) else {
        return Deadline::Idle;
    };
    let subject = scene.current().map_or(deployment.target.name.as_str(), |crew| crew.set.name.as_str());
    match condition.reason.as_str() {
        _ if scene.finished || !deployment.observed() => Deadline::Idle,
        "ProgressDeadlineExceeded" if is_about(condition, subject) => Deadline::Passed(condition.updated),
        "ProgressDeadlineExceeded" | "NewReplicaSetAvailable" => Deadline::Idle,
        _ if deployment.paused || deployment.deleting || matches!(scene.step, Step::Scale(_)) => Deadline::Idle,
        _ => Deadline::Running(condition.updated + limit),
    }
}

/// The state, and since when it has held.
pub fn judge(scene: &Scene, causes: &[Cause]) -> (State, Option<Time>) {
    let deployment = scene.deployment;
    let earliest = |grip: Grip| causes.iter().filter(|cause| cause.grip >= grip).map(|cause| cause.since).min();
    let completed = deployment.progress("NewReplicaSetAvailable").map(|condition| condition.updated);
    if deployment.paused {
        let paused = causes.iter().find(|cause| cause.code == CauseCode::Paused);
        return (State::Paused, paused.map(|cause| cause.since));
    }
    if let Deadline::Passed(at) = deadline(scene) {
        return (State::Failed, Some(at));
    }
    if !scene.finished {
        // Recreate has no new ReplicaSet to date the rollout by until the old pods are gone.
        let began = scene.began().or(last_writer(&deployment.writers, Area::Template).map(|writer| writer.at));
        return earliest(Grip::Holds).map_or((State::Progressing, began), |since| (State::Stuck, Some(since)));
    }
    if let Some(since) = earliest(Grip::Failing) {
        return (State::Degraded, Some(since).max(completed));
    }
    if scene.current().is_none_or(|crew| crew.tally.available < deployment.replicas) {
        return (State::Progressing, scene.groups.iter().map(|group| group.since).min());
    }
    let running = |crew: &census::Crew| crew.pods.iter().any(|pod| pod.active() || pod.running());
    (if scene.old().any(running) { State::Draining } else { State::Complete }, completed)
}
