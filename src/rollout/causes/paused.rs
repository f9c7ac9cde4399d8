//! `paused`.

use super::{Cause, CauseCode, Grip, UndoHelps};
use crate::rollout::difference;
use crate::rollout::scene::Scene;

pub fn paused(scene: &Scene) -> Option<Cause> {
    let deployment = Some(scene.deployment).filter(|deployment| deployment.paused)?;
    let summary = match scene.current() {
        Some(_) if scene.finished => "Paused, with no change waiting.".into(),
        Some(_) => format!("Paused in mid-rollout: {}.", difference::summary(&scene.changes)),
        None => {
            let images = deployment.template.images().join(", ");
            format!(
                "Paused with a change waiting ({}); on resume it runs {images}.",
                difference::summary(&scene.changes)
            )
        }
    };
    Some(Cause {
        code: CauseCode::Paused,
        summary,
        evidence: vec!["spec.paused is true".into()],
        fix: "Resume it to roll the change out.".into(),
        undo_helps: UndoHelps::No,
        pods: Vec::new(),
        since: deployment.progress("DeploymentPaused").map_or(deployment.created, |condition| condition.updated),
        grip: Grip::Holds,
    })
}
