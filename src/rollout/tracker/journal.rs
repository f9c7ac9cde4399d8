//! What happened over time: edits that make no revision, and each revision's latest turn.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use super::Departures;
use crate::rollout::Tracker;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::spec::{ConfigRef, Route};
use crate::rollout::model::template::Template;
use crate::rollout::model::{Area, Config, Revision, RevisionNumber, Workload, is_by_hand, last_writer};
use crate::rollout::model::{MANAGER, Writer};
use crate::rollout::{Count, Name, Time, Uid};
use crate::text;

const MAX_EDITS: usize = 200;
const MAX_TEMPLATE_WRITES: usize = 8;

/// What was seen of the time for which a revision was the current one.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    number: RevisionNumber,
    pub began: Option<Time>,
    pub author: Option<Name>,
    /// It began with a write that brought this revision's template back.
    pub returned: bool,
    /// The controller called its rollout complete.
    pub completed: bool,
    /// When that was first seen.
    pub completed_at: Option<Time>,
    /// A pod of it has been available.
    pub served: bool,
    /// The most of its pods that have been available at once, and when that was first seen.
    pub most_available: Count,
    pub advanced: Option<Time>,
    pub end: Option<TurnEnd>,
}

pub(super) struct CurrentRevision {
    pub object: Arc<Revision>,
    /// How many of its pods are available.
    pub available: Count,
    /// No other was created after it.
    pub is_youngest: bool,
}

/// A revision's pods at the moment when another template replaced it.
#[derive(Clone, Debug)]
pub struct TurnEnd {
    pub at: Time,
    /// The pods that were available and had not just restarted, and the rest of those that it wanted.
    pub steady: Count,
    pub unsteady: Count,
    /// Enough to diagnose it later. None where it was complete and every pod was steady.
    pub sample: Option<Arc<Tracker>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EditKind {
    Scaled { from: Option<Count>, to: Count },
    Paused,
    Resumed,
    Strategy(Strategy),
    Config(ConfigRef),
}

/// A change that makes no revision.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub at: Time,
    /// False where the cluster keeps no time, and `at` only places it among the revisions.
    pub dated: bool,
    pub kind: EditKind,
    pub by: Option<Name>,
}

impl Edit {
    /// For an edit of a ConfigMap or a Secret, whether running pods see it.
    pub fn reach(&self, template: &Template) -> &'static str {
        let EditKind::Config(config) = &self.kind else { return "" };
        let uses = template.spec.config_uses();
        match uses.iter().filter(|used| used.config == *config).map(|used| used.route == Route::Mount).min() {
            Some(true) => "; pods see it as a mounted file",
            Some(false) => "; pods see it only after a restart",
            None => "",
        }
    }

    /// `41m`, or `earlier`.
    pub fn age(&self, now: Time) -> String {
        if self.dated { text::age(now - self.at) } else { "earlier".into() }
    }
}

impl fmt::Display for EditKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scaled { from: Some(from), to } => write!(f, "scaled {from} → {to}"),
            Self::Scaled { from: None, to } => write!(f, "scaled to {to}"),
            Self::Paused => f.write_str("paused"),
            Self::Resumed => f.write_str("resumed"),
            Self::Strategy(strategy) => write!(f, "strategy set to {strategy}"),
            Self::Config(config) => write!(f, "{config} edited"),
        }
    }
}

/// Something put back the template that an undo had replaced.
#[derive(Clone, Debug)]
pub struct Revert {
    pub at: Time,
    pub by: Option<Name>,
}

/// A write that changed the template.
#[derive(Clone, Debug)]
pub struct TemplateWrite {
    pub at: Time,
    pub by: Option<Name>,
    /// Who had written the template that it replaced.
    pub over: Option<Name>,
    /// The new template is that of a revision that already existed.
    pub returning: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Journal {
    /// Each revision's latest.
    turns: BTreeMap<Uid, Turn>,
    /// The revision whose turn it is.
    current: Option<Uid>,
    pub edits: VecDeque<Edit>,
    pub revert: Option<Revert>,
    /// When the workload was first seen.
    pub watched_from: Option<Time>,
    /// When the latest generation was first seen.
    pub generation_seen: Option<Time>,
    /// When the workload, a revision or a pod last changed while being watched, and when a pod last went.
    pub last_change: Option<Time>,
    pub pod_left: Option<Time>,
    pub departures: Departures,
    /// The latest few, oldest first.
    pub template_writes: Vec<TemplateWrite>,
    /// If the last of them was an undo, the template that it replaced.
    undid: Option<Arc<Template>>,
}

/// The manager whose entry for `area` is new since `before`. Times alone are too coarse: they are whole seconds.
/// A write that only removes fields, such as kubectl's resume, leaves no entry.
fn author(before: &Workload, after: &Workload, area: Area) -> Option<Name> {
    // Whoever changes a single field becomes its only owner, though an entry for `scale` looks the same each time.
    let single = matches!(area, Area::Replicas | Area::Paused);
    // Within one second, a write shows only in the fields that its manager has taken from others.
    let is_fresh = |writer: &Writer| {
        let same_write =
            |old: &&Writer| (&old.manager, old.at) == (&writer.manager, writer.at) && old.areas.contains(&area);
        before.writers.iter().filter(same_write).all(|old| writer.template_fields > old.template_fields)
    };
    let fresh = after.writers.iter().filter(|writer| writer.areas.contains(&area) && (single || is_fresh(writer)));
    fresh.max_by_key(|writer| writer.at).map(|writer| writer.manager.clone())
}

impl Journal {
    /// Begins with what `managedFields` still tells of the past.
    pub(super) fn starting_from(workload: &Workload, now: Time) -> Self {
        // A write through the `scale` subresource leaves no time.
        let writes = workload.writers.iter().map(|writer| if writer.scaled { now } else { writer.at }).max();
        let written = writes.map_or(now, |at| workload.conditions.values().map(|c| c.updated).fold(at, Time::max));
        let mut journal = Self { watched_from: Some(now), generation_seen: Some(written.min(now)), ..Self::default() };
        let edits = [
            (Area::Replicas, EditKind::Scaled { from: None, to: workload.replicas }),
            (Area::Strategy, EditKind::Strategy(workload.strategy)),
            (Area::Paused, if workload.paused { EditKind::Paused } else { EditKind::Resumed }),
        ];
        for (area, kind) in edits {
            let writer = last_writer(&workload.writers, area);
            // An entry's time is that of its latest write, so it dates `area` only if it covers nothing else.
            let written = writer.filter(|writer| writer.areas == [area] && !writer.scaled).map(|writer| writer.at);
            let noticed = workload.paused_since.filter(|_| kind == EditKind::Paused);
            if let Some(at) = written.or(noticed) {
                journal.add(Edit { at, dated: true, kind, by: writer.map(|writer| writer.manager.clone()) });
            }
        }
        journal
    }

    /// The turn that gave a revision its present number, if that was seen.
    pub fn turn_of(&self, revision: &Revision) -> Option<&Turn> {
        self.turns.get(&revision.uid).filter(|turn| turn.number == revision.number)
    }

    /// What a diagnosis reads of the journal, where `current` is the current revision.
    pub(super) fn sample_for(&self, current: Option<&Uid>) -> Self {
        let turn = current.and_then(|uid| Some((uid.clone(), self.turns.get(uid)?.clone())));
        Self { turns: turn.into_iter().collect(), pod_left: self.pod_left, ..Self::default() }
    }

    fn add(&mut self, edit: Edit) {
        if !self.edits.contains(&edit) {
            self.edits.push_back(edit);
        }
        if self.edits.len() > MAX_EDITS {
            self.edits.pop_front();
        }
    }

    pub(super) fn spec_changed(&mut self, before: &Workload, after: &Workload, now: Time) {
        if before.generation != after.generation && before.observed() {
            self.generation_seen = Some(now);
        }
        let edits = [
            (
                before.replicas != after.replicas,
                Area::Replicas,
                EditKind::Scaled { from: Some(before.replicas), to: after.replicas },
            ),
            (before.strategy != after.strategy, Area::Strategy, EditKind::Strategy(after.strategy)),
            (
                before.paused != after.paused,
                Area::Paused,
                if after.paused { EditKind::Paused } else { EditKind::Resumed },
            ),
        ];
        for (_, area, kind) in edits.into_iter().filter(|(changed, ..)| *changed) {
            self.add(Edit { at: now, dated: true, kind, by: author(before, after, area) });
        }
    }

    /// `end` is the outgoing revision's. `returning` says that the new template is an old revision's.
    pub(super) fn template_changed(
        &mut self,
        before: &Workload,
        after: &Workload,
        end: Option<(Uid, TurnEnd)>,
        returning: bool,
        now: Time,
    ) {
        if let Some((revision, end)) = end
            && let Some(turn) = self.turns.get_mut(&revision)
        {
            turn.end = Some(end);
        }
        self.current = None;
        let by = author(before, after, Area::Template);
        let put_back = self.undid.take().is_some_and(|undid| after.template.is_applied_over(&undid, &before.template));
        // An undo of an undo is deliberate.
        let is_by_another = self.template_writes.last().is_some_and(|last| last.by != by);
        // A write that only removes fields has no author, and needs a program that could have made it.
        let is_program = |writer: &Writer| writer.areas.contains(&Area::Template) && !is_by_hand(&writer.manager);
        let is_suspect = by.as_ref().map_or_else(|| after.writers.iter().any(is_program), |by| by != MANAGER);
        let reverted = put_back && is_by_another && is_suspect;
        self.revert = reverted.then(|| Revert { at: now, by: by.clone() });
        self.undid = (returning && !reverted).then(|| before.template.clone());
        let unseen = || last_writer(&before.writers, Area::Template).map(|writer| writer.manager.clone());
        let over = self.template_writes.last().map_or_else(unseen, |last| last.by.clone());
        if self.template_writes.len() >= MAX_TEMPLATE_WRITES {
            self.template_writes.remove(0);
        }
        self.template_writes.push(TemplateWrite { at: now, by, over, returning });
    }

    pub(super) fn config_seen(&mut self, config: &Config, recreated: bool) {
        // Each manager that still owns a key tells of its latest edit.
        let edits =
            config.writers.iter().filter(|w| w.areas.contains(&Area::Data) && (recreated || w.at > config.created));
        for writer in edits {
            let kind = EditKind::Config(config.reference.clone());
            self.add(Edit { at: writer.at, dated: true, kind, by: Some(writer.manager.clone()) });
        }
    }

    /// Called whenever the workload or a revision has changed.
    pub(super) fn observe(&mut self, workload: &Workload, current: Option<CurrentRevision>, now: Time) {
        let Some(CurrentRevision { object: revision, available, is_youngest }) = current else { return };
        let change = self.template_writes.last();
        let is_new_turn = self.current.replace(revision.uid.clone()).as_ref() != Some(&revision.uid);
        let returned = change.is_some_and(|change| change.returning);
        let turn = self.turns.entry(revision.uid.clone()).or_default();
        if is_new_turn || turn.number != revision.number {
            // A revision is as old as its first turn, even where a pause held the change back.
            let is_first = revision.formerly.is_empty() && is_youngest && !returned;
            let began = if is_first { Some(revision.created) } else { change.map(|change| change.at) };
            let author = change.and_then(|change| change.by.clone());
            *turn = Turn { number: revision.number, began, author, returned, ..Turn::default() };
        }
        turn.served |= available > 0;
        if available > turn.most_available {
            turn.most_available = available;
            turn.advanced = Some(now);
        }
        turn.completed |= workload.has_completed(&revision);
        turn.completed_at = turn.completed_at.or(turn.completed.then_some(now));
    }

    pub(super) fn forget(&mut self, revision: &Uid) {
        self.turns.remove(revision);
    }
}
