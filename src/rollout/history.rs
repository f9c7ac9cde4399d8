//! The timeline: revisions, the gaps between them, and the edits that made none.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use chrono::TimeDelta;

use super::causes::{Cause, CauseCode};
use super::census::{Crew, Tally};
use super::change::Feed;
use super::difference::{self, Difference, short_image};
use super::facts::{Area, Event, ReplicaSet, RevisionNumber, Writer, last_writer};
use super::pod::{ContainerStatus, Pod};
use super::scene::Scene;
use super::state::{self, Deadline};
use super::template::Template;
use super::tracker::{Edit, EditKind, Fate};
use super::{Name, Time};

/// Each costs a watch.
const MOST_CONFIGS: usize = 24;
/// How far apart the whole-second times of one deployment's writes may be.
const SLACK: TimeDelta = TimeDelta::seconds(2);

#[derive(Clone, Debug)]
pub struct Revision {
    pub set: Arc<ReplicaSet>,
    pub current: bool,
    pub tally: Tally,
    /// Unknown for a reused ReplicaSet whose return was not seen.
    pub began: Option<Time>,
    pub author: Option<Name>,
    /// From the revision before it, where that one is still there.
    pub changes: Option<Vec<Difference>>,
    /// The change-cause is the one before's, which the controller copies until someone changes it.
    pub inherited_cause: bool,
    pub fate: Option<Fate>,
    /// An undo went back past it.
    pub undone: bool,
}

impl Revision {
    pub fn number(&self) -> RevisionNumber {
        self.set.revision
    }

    pub fn failed(&self) -> bool {
        matches!(self.fate, Some(Fate::Failed(_)))
    }

    /// What it changed, or else what it runs.
    pub fn summary(&self) -> String {
        self.changes.as_deref().map_or_else(|| images(&self.set.template), difference::summary)
    }

    /// How an old revision fared, where that is known.
    pub fn outcome(&self) -> Option<String> {
        Some(match self.fate {
            Some(Fate::Failed(Some(code))) => format!("failed: {code}"),
            Some(Fate::Failed(None)) => "failed".into(),
            _ if self.undone => "undone".into(),
            _ if self.tally.available > 0 => "serving".into(),
            Some(Fate::Completed) => "completed".into(),
            Some(Fate::Superseded) => "superseded".into(),
            None => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub enum Entry {
    Revision(Revision),
    /// Numbers whose ReplicaSets are gone.
    Pruned(RangeInclusive<RevisionNumber>),
    Edit(Edit),
}

/// Newest first.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub entries: Vec<Entry>,
}

impl History {
    pub fn revisions(&self) -> impl DoubleEndedIterator<Item = &Revision> + Clone {
        self.entries
            .iter()
            .filter_map(|entry| if let Entry::Revision(revision) = entry { Some(revision) } else { None })
    }

    /// What a template that has no ReplicaSet yet would change.
    pub fn waiting_summary(&self, template: &Template) -> String {
        let last = self.revisions().next().map(|last| difference::between(&last.set.template, template));
        last.map_or_else(|| images(template), |changes| difference::summary(&changes))
    }

    pub fn new(scene: &Scene, causes: &[Cause]) -> Self {
        let uses = scene.deployment.template.spec.config_uses();
        for config in uses.into_iter().map(|used| used.config).collect::<BTreeSet<_>>().into_iter().take(MOST_CONFIGS) {
            scene.need(Feed::Config(config));
        }
        let mut crews: Vec<_> =
            scene.crews.iter().filter(|crew| !scene.tracker.pruned.contains(&crew.set.uid)).collect();
        crews.sort_by_key(|crew| std::cmp::Reverse(crew.set.revision));
        let used: BTreeSet<_> = crews.iter().flat_map(|crew| numbers(&crew.set)).collect();
        let failure = current_failure(scene, causes);
        let undone = undone_numbers(scene, failure.is_some());
        let mut edits = edits(scene);

        let mut entries = Vec::new();
        for (at, crew) in crews.iter().enumerate() {
            let revision = describe(scene, crew, failure, &undone);
            while let Some(edit) = edits.pop_if(|edit| revision.began.is_some_and(|began| edit.at >= began)) {
                entries.push(Entry::Edit(edit));
            }
            entries.push(Entry::Revision(revision));
            let below = crews.get(at + 1).map_or(0, |next| next.set.revision);
            let mut above = crew.set.revision;
            for number in used.iter().rev().copied().filter(|n| below < *n && *n < crew.set.revision).chain([below]) {
                if above - number > 1 {
                    entries.push(Entry::Pruned(number + 1..=above - 1));
                }
                above = number;
            }
        }
        entries.extend(edits.into_iter().rev().map(Entry::Edit));
        Self { entries }
    }
}

/// Every number that a ReplicaSet has had, oldest first.
fn numbers(set: &ReplicaSet) -> impl Iterator<Item = RevisionNumber> + Clone {
    set.formerly.iter().copied().chain([set.revision])
}

fn images(template: &Template) -> String {
    template.images().into_iter().map(short_image).collect::<Vec<_>>().join(", ")
}

/// Oldest first: those in the journal, and those that the objects still betray.
fn edits(scene: &Scene) -> Vec<Edit> {
    let mut edits: Vec<_> = scene.tracker.journal.edits.iter().cloned().collect();
    // Deleting a ConfigMap and creating it again is an edit too.
    let users_began = scene.current().map(|crew| crew.set.created + SLACK);
    for config in scene.tracker.configs.values().filter(|config| users_began.is_some_and(|at| config.created > at)) {
        let creator = config.writers.iter().find(|writer| writer.at == config.created).map(|w| w.manager.clone());
        let edit =
            Edit { at: config.created, dated: true, kind: EditKind::Config(config.reference.clone()), by: creator };
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
    if !edits.iter().any(|edit| matches!(edit.kind, EditKind::Scaled { .. })) {
        edits.extend(undated_scaling(scene));
    }
    edits.retain(|edit| edit.at >= scene.deployment.created);
    edits.sort_by_key(|edit| edit.at);
    edits
}

/// A write to `scale` leaves no time. But each ReplicaSet keeps the replicas wanted when it was last sized, so the
/// scaling came during the first revision that knows today's number.
fn undated_scaling(scene: &Scene) -> Option<Edit> {
    let to = scene.deployment.replicas;
    let writer = last_writer(&scene.deployment.writers, Area::Replicas);
    let sets = scene.crews.iter().map(|crew| &crew.set);
    let other = sets.clone().filter(|set| set.sized_for.is_some_and(|n| n != to)).max_by_key(|set| set.revision);
    if other.is_none() && writer.is_none_or(|writer| !writer.scaled) {
        return None;
    }
    let since = sets.filter(|set| set.revision > other.map_or(0, |other| other.revision));
    let first = since.min_by_key(|set| set.revision)?;
    let at = turn(scene, first).began.or(first.resized)?;
    let kind = EditKind::Scaled { from: other.and_then(|other| other.sized_for), to };
    Some(Edit { at, dated: false, kind, by: writer.map(|writer| writer.manager.clone()) })
}

fn current_failure(scene: &Scene, causes: &[Cause]) -> Option<Fate> {
    let cause = causes.iter().find(|cause| cause.is_failure()).map(|cause| cause.code);
    (cause.is_some() || matches!(state::deadline(scene), Deadline::Passed(_))).then_some(Fate::Failed(cause))
}

/// The turns that an undo went back past.
fn undone_numbers(scene: &Scene, failing: bool) -> Vec<Range<RevisionNumber>> {
    let sets = scene.crews.iter().map(|crew| &crew.set);
    let next = sets.clone().map(|set| set.revision).max().unwrap_or(0) + 1;
    let mut returns: Vec<_> = sets.flat_map(|set| numbers(set).zip(numbers(set).skip(1))).collect();
    // Until the controller renumbers it, the target of an undo is current with a lower number.
    returns
        .extend(scene.current().map(|crew| (crew.set.revision, next)).filter(|(was, _)| (1..next - 1).contains(was)));
    returns.sort_by_key(|(_, became)| *became);
    // Bringing an undone revision back is no verdict on the one that it displaces, if it fails again or was a revert.
    let relapsed = failing || scene.tracker.journal.revert.is_some();
    let (mut undos, mut redos) = (Vec::<Range<RevisionNumber>>::new(), Vec::new());
    for (was, became) in returns {
        if !undos.iter().any(|undo| undo.contains(&was)) {
            undos.push(was + 1..became);
        } else if !relapsed || became < next - 1 {
            redos.push(was + 1..became);
        }
    }
    [undos, redos].concat()
}

#[derive(Default)]
struct Turn {
    began: Option<Time>,
    author: Option<Name>,
}

/// When a ReplicaSet's latest turn began and by whose write: as it was seen, or as `managedFields` still tells.
fn turn(scene: &Scene, set: &ReplicaSet) -> Turn {
    let seen = scene.tracker.journal.records.get(&set.uid).filter(|record| record.revision == set.revision);
    let mut turn = seen.map(|seen| Turn { began: seen.began, author: seen.author.clone() }).unwrap_or_default();
    let writers = scene.deployment.writers.iter().filter(|writer| writer.areas.contains(&Area::Template));
    let others = scene.crews.iter().map(|crew| &crew.set).filter(|other| other.uid != set.uid);
    let is_current = scene.current().is_some_and(|crew| crew.set.uid == set.uid);
    // A write that only removes fields leaves no entry, so the latest entry may be an earlier revision's.
    let since_the_others = |writer: &&Writer| others.clone().all(|other| writer.at > other.created);
    let writer = match (set.formerly.is_empty(), is_current) {
        (_, true) => writers.max_by_key(|writer| writer.at).filter(since_the_others),
        (true, false) => writers.filter(|w| (set.created - SLACK..=set.created).contains(&w.at)).max_by_key(|w| w.at),
        (false, false) => None,
    };
    let first = set.formerly.is_empty().then_some(set.created);
    if turn.began.is_none() || (first.is_some() && turn.author.is_none()) {
        turn = Turn { began: first.or(writer.map(|writer| writer.at)), author: writer.map(|w| w.manager.clone()) };
    }
    turn
}

fn describe(scene: &Scene, crew: &Crew, failure: Option<Fate>, undone: &[Range<RevisionNumber>]) -> Revision {
    let set = &crew.set;
    let record = scene.tracker.journal.records.get(&set.uid);
    let mut others = scene.crews.iter().map(|crew| &crew.set).filter(|other| other.uid != set.uid);
    let before = others.find(|other| numbers(other).any(|n| n == set.revision - 1));
    let fate = match record.and_then(|record| record.fate) {
        seen if crew.current => failure.or(seen.filter(|_| record.is_some_and(|r| r.revision == set.revision))),
        // It may have been replaced a moment before its failure showed.
        seen @ Some(Fate::Superseded) => signs_of_fate(scene, crew).or(seen),
        seen => seen.or_else(|| signs_of_fate(scene, crew)),
    };
    let Turn { began, author } = turn(scene, set);
    Revision {
        set: set.clone(),
        current: crew.current,
        tally: crew.tally,
        began,
        author,
        changes: before.map(|before| difference::between(&before.template, &set.template)),
        // An undo brings the revision's own change-cause back.
        inherited_cause: set.formerly.is_empty()
            && set.change_cause().is_some_and(|cause| before.is_some_and(|b| b.change_cause() == Some(cause))),
        fate,
        undone: !crew.current && undone.iter().any(|range| range.contains(&set.revision)),
    }
}

/// For a revision whose turn was not watched: what its pods, its events and the ReplicaSets before it still show.
fn signs_of_fate(scene: &Scene, crew: &Crew) -> Option<Fate> {
    let failing = |container: &ContainerStatus| {
        container.previous.is_some()
            || container
                .waiting()
                .is_some_and(|w| !matches!(w.reason.as_str(), "" | "ContainerCreating" | "PodInitializing"))
    };
    let stuck = |pod: &&Arc<Pod>| pod.active() && (pod.unscheduled.is_some() || pod.containers.iter().any(failing));
    if let Some(pod) = crew.pods.iter().take_while(|_| crew.tally.available == 0).find(stuck) {
        let pull = pod.containers.iter().any(|container| container.pull_error.is_some());
        return Some(Fate::Failed(pull.then_some(CauseCode::ImagePull)));
    }

    let sets = scene.crews.iter().map(|crew| &crew.set);
    let earlier = sets.clone().filter(|set| set.revision < crew.set.revision);
    let emptied = earlier.clone().filter_map(|set| set.resized).max();
    let replaced =
        sets.clone().find(|set| set.revision == crew.set.revision + 1).and_then(|set| turn(scene, set).began);
    let unfinished = earlier.clone().any(|set| set.size > 0) || emptied.zip(replaced).is_some_and(|(a, b)| a > b);
    // Trouble that ended before the revision took over was cured.
    let lasting = |event: &&Arc<Event>| unfinished || emptied.is_none_or(|emptied| event.last > emptied);
    let failure = |event: &&Arc<Event>| {
        matches!(event.reason.as_str(), "Failed" | "BackOff") && event.concerns_set(&crew.set.name)
    };
    let warned = || scene.tracker.events.warnings().filter(failure).any(|event| lasting(&event));
    let idle = crew.tally.available == 0 && crew.pods.iter().all(|pod| !pod.ready);
    if idle && (crew.set.failure.is_some() || warned()) {
        return Some(Fate::Failed(None));
    }
    unfinished.then_some(Fate::Superseded)
}

#[cfg(test)]
mod tests;
