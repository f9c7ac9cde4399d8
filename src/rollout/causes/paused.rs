//! `paused`.

use super::{Cause, CauseCode};
use crate::rollout::difference;
use crate::rollout::scene::Scene;

pub fn paused(scene: &Scene) -> Option<Cause> {
    let deployment = Some(scene.deployment).filter(|deployment| deployment.paused)?;
    let changes = difference::summary(&scene.changes);
    let (summary, fix) = match scene.current() {
        Some(_) if scene.finished => {
            ("Paused, with no change waiting.".into(), "Resume it, or the next release will not start.")
        }
        Some(_) => (format!("Paused in mid-rollout: {changes}."), "Resume it to finish the rollout."),
        None if scene.changes.is_empty() => ("Paused before its first rollout.".into(), "Resume it to start its pods."),
        None => (format!("Paused with a change waiting: {changes}."), "Resume it to roll the change out."),
    };
    let since = deployment.progress("DeploymentPaused").map_or(deployment.created, |condition| condition.updated);
    let images = format!("on resume it runs {}", deployment.template.images().join(", "));
    Some(Cause::new(CauseCode::Paused, since, summary, fix).noting(["spec.paused is true".into(), images]))
}
