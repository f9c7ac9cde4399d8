//! The timeline: revisions, the gaps between them, and the edits that made none.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::bad_config::BadConfig;
use super::last_good::{self, LastGood, NoChoice};
use super::result::{self, RolloutResult};
use super::turns::{SLACK, Start, Turns};
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::template::Template;
use crate::rollout::model::{Area, Revision, RevisionNumber, difference, last_writer};
use crate::rollout::tracker::{Edit, EditKind, PodCounts, RevisionPods};
use crate::rollout::{Count, Name, Time, Uid};

#[derive(Clone, Debug)]
pub struct RevisionInfo {
    pub object: Arc<Revision>,
    pub current: bool,
    pub counts: PodCounts,
    /// Its pods that are available and have not just restarted.
    pub steady: Count,
    /// When its latest turn began. Unknown for a revision whose return was not seen.
    pub began: Option<Time>,
    /// The same, or else an estimate.
    pub began_about: Time,
    pub author: Option<Name>,
    /// From the revision before it, where that one is still there.
    pub changes: Option<Vec<Difference>>,
    /// The change-cause is the one before's, which the controller copies until someone changes it.
    pub inherited_cause: bool,
    pub result: Option<RolloutResult>,
    /// An undo went back past it.
    pub undone: bool,
    /// It is current, and an undo made it so.
    pub came_by_undo: bool,
}

impl RevisionInfo {
    pub fn failed(&self) -> bool {
        matches!(self.result, Some(RolloutResult::Failed(_)))
    }

    /// What it changed, or else what it runs.
    pub fn summary(&self) -> String {
        self.changes.as_deref().map_or_else(|| self.template.short_images(), difference::summary)
    }

    /// How an old revision fared, where that is known.
    pub fn outcome(&self) -> Option<String> {
        Some(match self.result {
            Some(RolloutResult::Failed(Some(code))) => format!("failed: {code}"),
            Some(RolloutResult::Failed(None)) => "failed".into(),
            _ if self.undone => "undone".into(),
            _ if self.counts.available > 0 => "serving".into(),
            Some(RolloutResult::Completed) => "completed".into(),
            Some(RolloutResult::Superseded) => "superseded".into(),
            None => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub enum Entry {
    Revision(RevisionInfo),
    /// Numbers whose revisions are gone.
    Pruned(RangeInclusive<RevisionNumber>),
    Edit(Edit),
}

#[derive(Clone, Debug)]
pub struct History {
    /// Newest first.
    pub entries: Vec<Entry>,
    pub last_good: Result<LastGood, NoChoice>,
    pub bad_config: Option<BadConfig>,
}

impl History {
    pub fn revisions(&self) -> impl DoubleEndedIterator<Item = &RevisionInfo> + Clone {
        self.entries
            .iter()
            .filter_map(|entry| if let Entry::Revision(revision) = entry { Some(revision) } else { None })
    }

    /// Whether the choice of the last good revision waits for a feed that is on its way.
    pub fn awaits_evidence(&self) -> bool {
        matches!(self.last_good, Err(NoChoice::Unread { loading: true, .. }))
    }

    /// What a template that has no revision yet would change.
    pub fn waiting_summary(&self, template: &Template) -> String {
        let last = self.revisions().next().map(|last| difference::between(&last.template, template));
        last.map_or_else(|| template.short_images(), |changes| difference::summary(&changes))
    }

    /// `causes` are the current revision's.
    pub fn new(context: &Context, causes: &[Cause]) -> Self {
        let turns = Turns::new(context);
        let results = result::of_each(context, &turns, causes);
        let undos = turns.undos(|uid| matches!(results.get(uid), Some(RolloutResult::Failed(_))));
        let describe = |revision: &RevisionPods| {
            let before = turns.revision(revision.number - 1).filter(|before| before.uid != revision.uid);
            let Start { at: began, author } = turns.start(revision);
            RevisionInfo {
                object: revision.object.clone(),
                current: revision.current,
                counts: revision.counts,
                steady: revision.steady(context.now),
                began,
                began_about: turns.rough_start(revision),
                author,
                changes: before.map(|before| context.tracker.differences(&before.template, &revision.template)),
                // An undo brings the revision's own change-cause back.
                inherited_cause: revision.formerly.is_empty()
                    && revision
                        .change_cause()
                        .is_some_and(|cause| before.is_some_and(|b| b.change_cause() == Some(cause))),
                result: results.get(&revision.uid).copied(),
                undone: !revision.current && undos.undone.iter().any(|turns| turns.contains(&revision.number)),
                came_by_undo: revision.current && undos.current_is_one,
            }
        };
        let kept = context.revisions.iter().filter(|revision| !context.tracker.pruned.contains(&revision.uid));
        let mut revisions: Vec<_> = kept.map(describe).collect();
        revisions.sort_by_key(|revision| std::cmp::Reverse(revision.number));
        Self {
            last_good: last_good::choose(context, &revisions, causes),
            bad_config: BadConfig::find(context, &revisions, causes),
            entries: timeline(revisions, edits(context, &turns), &turns),
        }
    }

    pub fn revision(&self, uid: &Uid) -> Option<&RevisionInfo> {
        self.revisions().find(|revision| revision.uid == *uid)
    }

    /// Why a revision is not good, to follow "Revision N".
    pub fn objection(&self, revision: &RevisionInfo) -> Option<String> {
        last_good::objection(self.revisions(), revision)
    }
}

/// Puts the edits, which are oldest first, and the gaps between the revisions, which are newest first.
fn timeline(revisions: Vec<RevisionInfo>, mut edits: Vec<Edit>, turns: &Turns) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut revisions = revisions.into_iter().peekable();
    while let Some(revision) = revisions.next() {
        while let Some(edit) = edits.pop_if(|edit| revision.began.is_some_and(|began| edit.at >= began)) {
            entries.push(Entry::Edit(edit));
        }
        let mut above = revision.number;
        let below = revisions.peek().map_or(0, |next| next.number);
        // A ControllerRevision keeps no former number, so a gap may as well be one that came back.
        let gaps_are_pruned = revision.owns_pods();
        entries.push(Entry::Revision(revision));
        for number in turns.used(below + 1..above).chain([below]) {
            if gaps_are_pruned && above - number > 1 {
                entries.push(Entry::Pruned(number + 1..=above - 1));
            }
            above = number;
        }
    }
    entries.extend(edits.into_iter().rev().map(Entry::Edit));
    entries
}

/// Oldest first: those in the journal, and those that the objects still show.
fn edits(context: &Context, turns: &Turns) -> Vec<Edit> {
    let mut edits: Vec<_> = context.tracker.journal.edits.iter().cloned().collect();
    // Deleting a ConfigMap and creating it again is an edit too.
    let users_began = context.current().map(|revision| revision.created + SLACK);
    for config in context.tracker.configs.values().filter(|config| users_began.is_some_and(|at| config.created > at)) {
        let creator = config.writers.iter().find(|writer| writer.at == config.created).map(|w| w.manager.clone());
        let edit =
            Edit { at: config.created, dated: true, kind: EditKind::Config(config.reference.clone()), by: creator };
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
    if !edits.iter().any(|edit| matches!(edit.kind, EditKind::Scaled { .. })) {
        edits.extend(undated_scaling(context, turns));
    }
    edits.retain(|edit| edit.at >= context.workload.created);
    edits.sort_by_key(|edit| edit.at);
    edits
}

/// A write to `scale` leaves no time. But each revision keeps the replicas wanted when it was last sized, so the
/// scaling came during the first revision that knows today's number.
fn undated_scaling(context: &Context, turns: &Turns) -> Option<Edit> {
    let to = context.workload.replicas;
    let writer = last_writer(&context.workload.writers, Area::Replicas);
    let sets = context.revisions.iter();
    let other = sets.clone().filter(|set| set.sized_for.is_some_and(|n| n != to)).max_by_key(|set| set.number);
    // Scaling to 0 through `scale` leaves no entry at all: it only takes the field from its owner.
    let emptied = to == 0 && writer.is_none() && !context.workload.writers.is_empty();
    if other.is_none() && !emptied && writer.is_none_or(|writer| !writer.scaled) {
        return None;
    }
    let since = sets.filter(|set| set.number > other.map_or(0, |other| other.number));
    let first = since.min_by_key(|set| set.number)?;
    let at = turns.start(first).at.or(first.resized)?;
    let kind = EditKind::Scaled { from: other.and_then(|other| other.sized_for), to };
    Some(Edit { at, dated: false, kind, by: writer.map(|writer| writer.manager.clone()) })
}

impl std::ops::Deref for RevisionInfo {
    type Target = Revision;

    fn deref(&self) -> &Revision {
        &self.object
    }
}

#[cfg(test)]
mod tests;
