//! Notes on what is serving.

use super::{Note, NoteCode};
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::rule::NoteRule;
use crate::rollout::model::difference;
use crate::rollout::tracker::RevisionPods;
use crate::text::count;

/// It has never finished a rollout, so there is no service to lose.
fn is_new(context: &Context) -> bool {
    !context.progress.finished
        && context.previous().is_none()
        && context.current().is_none_or(|revision| revision.number <= 1)
}

pub struct Outage;

impl NoteRule for Outage {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        if let Some(service) = context.traffic.ahead_of_pods(context) {
            let why = "it now sends only to the new pods, and none of them is Ready";
            return Some(NoteCode::Outage.saying(format!("Outage: Service {} has no endpoints: {why}.", service.name)));
        }
        let replicas = Some(context.workload.replicas)
            .filter(|replicas| *replicas > 0 && context.progress.budget.available == 0)?;
        let ready = context.total(|counts| counts.in_min_ready);
        let called_available =
            context.workload.conditions.get("Available").is_some_and(|condition| condition.status == Some(true));
        let none = format!("0 of {} available", count(replicas, "pod"));
        let summary = if ready > 0 {
            format!("{none}; {ready} Ready and serving, within minReadySeconds.")
        } else if is_new(context) {
            format!("Not serving yet: {none}.")
        } else if called_available && context.progress.budget.limits.floor() == 0 {
            format!("Outage: {none}. Kubernetes says Available=True only because maxUnavailable allows that.")
        } else {
            format!("Outage: {none}.")
        };
        Some(NoteCode::Outage.saying(summary))
    }
}

pub struct BelowFloor;

impl NoteRule for BelowFloor {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let available = context.progress.budget.available;
        let limits = context.progress.budget.limits;
        let summary = format!(
            "Only {available} of {} pods are available, and at least {} should be.",
            limits.replicas,
            limits.floor()
        );
        (0 < available && available < limits.floor() && !is_new(context)).then(|| NoteCode::BelowFloor.saying(summary))
    }
}

pub struct MixedVersions;

impl NoteRule for MixedVersions {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        // The steps say which revisions serve, and that is as planned.
        if context.progress.steps.is_some() {
            return None;
        }
        let serving = |revision: &RevisionPods| revision.counts.available + revision.counts.in_min_ready;
        let new = context
            .current()
            .filter(|revision| serving(revision) > 0 && !difference::only_restart(&context.changes))?;
        let old: Vec<_> = context
            .old()
            .filter(|revision| serving(revision) > 0)
            .map(|revision| revision.number.to_string())
            .collect();
        let summary = format!("Revisions {} and {} are both serving.", old.join(", "), new.number);
        (!old.is_empty()).then(|| NoteCode::MixedVersions.saying(summary))
    }
}

pub struct SelfDeadlock;

impl NoteRule for SelfDeadlock {
    fn find(&self, context: &Context, causes: &[Cause]) -> Option<Note> {
        let (held, code) = causes.iter().find_map(|cause| Some((cause.deadlock.as_ref()?, cause.code)))?;
        let free = code.more_room(context).map(|way| format!("{way} (no loss), ")).unwrap_or_default();
        let limits = context.progress.budget.limits;
        let (more, replicas, left) = (limits.max_unavailable + 1, limits.replicas, (limits.floor() - 1).max(0));
        let cost = if left == 0 { "a short outage".into() } else { format!("{left} of {replicas} stay available") };
        let other = if context.kind().controller().is_per_node() {
            "with maxSurge 0"
        } else {
            "or Recreate (an outage on every release)"
        };
        Some(NoteCode::SelfDeadlock.saying(format!(
            "Deadlock: its own old pod holds {held} and cannot stop first. Ways out: {free}maxUnavailable {more} \
         ({cost}) {other}."
        )))
    }
}
