//! Notes on what is serving.

use super::{Note, NoteCode};
use crate::rollout::causes::Cause;
use crate::rollout::census::{self, Crew};
use crate::rollout::difference;
use crate::rollout::scene::Scene;
use crate::text::count;

/// It has never finished a rollout, so there is no service to lose.
fn is_new(scene: &Scene) -> bool {
    !scene.finished && scene.previous().is_none() && scene.current().is_none_or(|crew| crew.set.revision <= 1)
}

pub fn outage(scene: &Scene) -> Option<Note> {
    let replicas = Some(scene.deployment.replicas).filter(|replicas| *replicas > 0 && scene.budget.available == 0)?;
    let warming = census::total(&scene.crews, |crew| crew.tally.warming);
    let called_available = scene.deployment.available.as_ref().is_some_and(|condition| condition.status == Some(true));
    let none = format!("0 of {} available", count(replicas, "pod"));
    let summary = if warming > 0 {
        format!("{none}; {warming} Ready and serving, within minReadySeconds.")
    } else if is_new(scene) {
        format!("Not serving yet: {none}.")
    } else if called_available && scene.budget.limits.floor() == 0 {
        format!("Outage: {none}. Kubernetes says Available=True only because maxUnavailable allows that.")
    } else {
        format!("Outage: {none}.")
    };
    Some(NoteCode::Outage.saying(summary))
}

pub fn below_floor(scene: &Scene) -> Option<Note> {
    let (available, limits) = (scene.budget.available, scene.budget.limits);
    let summary =
        format!("Only {available} of {} pods available, below the floor of {}.", limits.replicas, limits.floor());
    (0 < available && available < limits.floor() && !is_new(scene)).then(|| NoteCode::BelowFloor.saying(summary))
}

pub fn mixed_versions(scene: &Scene) -> Option<Note> {
    let serving = |crew: &Crew| crew.tally.available + crew.tally.warming;
    let new = scene.current().filter(|crew| serving(crew) > 0 && !difference::only_restart(&scene.changes))?;
    let old: Vec<_> = scene.old().filter(|crew| serving(crew) > 0).map(|crew| crew.set.revision.to_string()).collect();
    let summary = format!("Revisions {} and {} are both serving.", old.join(", "), new.set.revision);
    (!old.is_empty()).then(|| NoteCode::MixedVersions.saying(summary))
}

pub fn self_deadlock(scene: &Scene, causes: &[Cause]) -> Option<Note> {
    let (held, code) = causes.iter().find_map(|cause| Some((cause.deadlock.as_ref()?, cause.code)))?;
    let free = code.more_room().map(|way| format!("{way} (no loss), ")).unwrap_or_default();
    let limits = scene.budget.limits;
    let (more, replicas, left) = (limits.max_unavailable + 1, limits.replicas, (limits.floor() - 1).max(0));
    let cost = if left == 0 { "a short outage".into() } else { format!("{left} of {replicas} stay available") };
    Some(NoteCode::SelfDeadlock.saying(format!(
        "Deadlock: its own old pod holds {held} and may not stop first. Ways out: {free}maxUnavailable {more} \
         ({cost}) or Recreate (an outage on every release)."
    )))
}
