//! Notes that hold day in, day out.

use std::collections::BTreeSet;

use super::{Note, NoteCode};
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::rule::NoteRule;
use crate::rollout::diagnosis::{Context, scaling};
use crate::rollout::model::change::Feed;
use crate::rollout::seconds;
use crate::text::{age, some_of};

/// Less than this is lost in a `Date` header's whole seconds and a slow answer.
const NOTABLE_SKEW: i64 = 30;

pub struct SelectorOverlap;

impl NoteRule for SelectorOverlap {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let owners = context.tracker.revisions.values().filter(|set| set.size > 0).filter_map(|set| set.owner.as_ref());
        let others = owners.filter(|owner| owner.uid != context.workload.uid);
        let others: BTreeSet<_> = others.map(|owner| format!("{} {}", owner.kind, owner.name)).collect();
        let summary = format!(
            "The selector also matches the pods of {}. They are left out here; a Service may not.",
            some_of(&others)
        );
        (!others.is_empty()).then(|| NoteCode::SelectorOverlap.saying(summary))
    }
}

pub struct ClockSkew;

impl NoteRule for ClockSkew {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let skew = context.tracker.skew;
        let by = age(seconds(skew.saturating_abs()));
        let side = if skew > 0 { "behind" } else { "ahead of" };
        let summary = format!("This machine's clock is {by} {side} the API server's. Times here are the server's.");
        (skew.saturating_abs() >= NOTABLE_SKEW).then(|| NoteCode::ClockSkew.saying(summary))
    }
}

/// Autoscalers are looked for only once something has written through the `scale` subresource.
pub struct Autoscaled;

impl NoteRule for Autoscaled {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        let scaled = context.workload.writers.iter().any(|writer| writer.scaled);
        if scaled { vec![Feed::Autoscalers] } else { Vec::new() }
    }

    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let scaler = scaling::autoscaler(context)?;
        let name = &scaler.name;
        let min = scaler.min;
        let max = scaler.max;
        Some(
            NoteCode::Autoscaled
                .saying(format!("The autoscaler {name} sets replicas, from {min} to {max}; the budgets move with it.")),
        )
    }
}

pub struct NoHistory;

impl NoteRule for NoHistory {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let summary = match context.workload.history_limit {
            Some(0) => "revisionHistoryLimit is 0: once a rollout finishes, there is no revision to undo to.".into(),
            _ if context.previous().is_none() && context.current()?.number > 1 => {
                format!(
                    "The earlier {}s have been deleted, so there is no revision to undo to.",
                    context.kind().revision_kind()
                )
            }
            _ => return None,
        };
        Some(NoteCode::NoHistory.saying(summary))
    }
}

pub struct NoReadinessProbe;

impl NoteRule for NoReadinessProbe {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let mut containers = context.workload.template.spec.all_containers();
        let probed = containers.any(|(_, container)| container.is_probed());
        let summary =
            "No readiness probe: a pod counts as available the moment it starts, so a broken release can finish.";
        (!probed).then(|| NoteCode::NoReadinessProbe.saying(summary))
    }
}

pub struct MutableTag;

impl NoteRule for MutableTag {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let floating = context.workload.template.spec.movable_images();
        let summary = format!(
            "The tag of {} can move: pods may run different code, and an undo may not bring the old back.",
            some_of(&floating)
        );
        (!floating.is_empty()).then(|| NoteCode::MutableTag.saying(summary))
    }
}

pub struct Unreadable;

impl NoteRule for Unreadable {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let mut names = context.tracker.feeds.unreadable_objects().map(|(_, name)| name).peekable();
        names.peek()?;
        Some(NoteCode::Unreadable.saying(format!("Could not decode {}, so the counts may be off.", some_of(names))))
    }
}
