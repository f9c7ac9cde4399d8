//! What is worth knowing and holds nothing up. Each note is a small rule.

use serde::Serialize;

use super::causes::Cause;
use super::scene::Scene;
use super::shape::codes;
use super::terminating::Terminating;

codes! {
    /// Declared from most to least pressing.
    enum NoteCode {
        Outage = "outage",
        UndoReverted = "undo-reverted",
        NotPermitted = "not-permitted",
        ApiWarning = "api-warning",
    }
}

impl NoteCode {
    /// True of the Deployment day in, day out, so kept out of the verdict's lines.
    pub fn is_standing_advice(self) -> bool {
        self >= Self::ApiWarning
    }
}

/// No text in a note changes with the clock alone, so that a tick is never news.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Note {
    pub code: NoteCode,
    pub summary: String,
}

pub fn gather(scene: &Scene, _causes: &[Cause], _terminating: &[Terminating]) -> Vec<Note> {
    let mut notes: Vec<_> = [outage(scene), undo_reverted(scene)].into_iter().flatten().collect();
    notes.extend(scene.tracker.warnings.iter().map(|text| Note { code: NoteCode::ApiWarning, summary: text.clone() }));
    notes
}

fn outage(scene: &Scene) -> Option<Note> {
    let replicas = scene.deployment.replicas;
    let summary = format!("Outage: 0 of {replicas} pods are available.");
    (replicas > 0 && scene.budget.available == 0).then_some(Note { code: NoteCode::Outage, summary })
}

fn undo_reverted(scene: &Scene) -> Option<Note> {
    let by = scene.tracker.journal.revert.as_ref()?.by.as_deref().unwrap_or("something");
    let summary =
        format!("The undo was reverted: {by} put the template back. Stop it from syncing, or revert at its source.");
    Some(Note { code: NoteCode::UndoReverted, summary })
}
