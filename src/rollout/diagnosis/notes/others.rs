//! Notes on what someone else did.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{Note, NoteCode};
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::rule::NoteRule;
use crate::rollout::diagnosis::{Context, preemption};
use crate::rollout::model::change::Feed;
use crate::rollout::model::release::Tool;
use crate::rollout::model::{Area, difference, is_by_hand, last_writer};
use crate::text::{count, some_of};

const NEWS_FOR: TimeDelta = TimeDelta::minutes(10);
/// A template that is put back this soon was put back by a program.
const REFLEX: TimeDelta = TimeDelta::seconds(30);

pub struct UndoReverted;

impl NoteRule for UndoReverted {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let by = context.tracker.journal.revert.as_ref()?.by.as_deref().unwrap_or("something");
        let summary = format!(
            "The undo was reverted: {by} put the template back. Stop it from syncing, or revert at its source."
        );
        Some(NoteCode::UndoReverted.saying(summary))
    }
}

/// An operator or a sync tool put its own template back over a release.
pub struct ReleaseReverted;

impl NoteRule for ReleaseReverted {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let current = context.current().filter(|_| context.tracker.journal.revert.is_none())?;
        let release = context.old().max_by_key(|revision| revision.number)?;
        let has_returned =
            release.created > current.created || (release.created == current.created && !current.formerly.is_empty());
        let write = context.tracker.journal.template_writes.last();
        let seen = write.and_then(|write| Some((write.by.as_ref()?, write.at)));
        let written = last_writer(&context.workload.writers, Area::Template).map(|writer| (&writer.manager, writer.at));
        let (by, at) = seen.or(written).filter(|(by, _)| has_returned && !is_by_hand(by))?;
        let owner = context.workload.owner.as_ref();
        // An operator or Argo CD that takes back its own release was told to. Afterwards, nothing shows whose the release was.
        let is_its_own = write.and_then(|write| write.over.as_ref()).map(|over| over == by);
        if (owner.is_some() || Tool::of_manager(by) == Some(Tool::ArgoCd)) && is_its_own == Some(true) {
            return None;
        }
        let within = if owner.is_some() && is_its_own == Some(false) { NEWS_FOR } else { REFLEX };
        if at < release.created || at - release.created > within || context.now - at > NEWS_FOR {
            return None;
        }
        let lost = difference::summary(&difference::between(&current.template, &release.template));
        let source = owner.map_or("its source".into(), |owner| {
            format!("{} {}, which owns this {}", owner.kind, owner.name, context.kind())
        });
        Some(NoteCode::ReleaseReverted.saying(format!(
            "The release ({lost}) was reverted: {by} put its own template back. Make the change in {source}."
        )))
    }
}

pub struct Preempted;

impl NoteRule for Preempted {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        preemption::needs(context)
    }

    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        preemption::describe(context).map(|what| NoteCode::Preempted.saying(format!("To make room, {what}.")))
    }
}

/// A node that shut down, or a kubelet that made room for a critical pod.
pub struct Displaced;

impl NoteRule for Displaced {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let pods = context.groups.iter().filter(|group| group.was_displaced()).flat_map(|group| &group.pods);
        let pods: Vec<_> = pods.filter(|pod| context.now - pod.readiness_since() < NEWS_FOR).collect();
        let why = match pods.last()?.rejection.as_ref()?.reason.as_str() {
            "Preempting" => "to make room for a critical pod",
            _ => "because the node was shutting down",
        };
        let nodes = some_of(pods.iter().filter_map(|pod| pod.node.as_ref()).collect::<BTreeSet<_>>());
        Some(NoteCode::Displaced.saying(format!("The kubelet on {nodes} ended {} {why}.", count(pods.len(), "pod"))))
    }
}
