//! The timeline: revisions, the gaps between them, and the edits that made none.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::causes::{Cause, CauseCode};
use super::census::{Crew, Tally};
use super::change::Feed;
use super::difference::{self, Difference, short_image};
use super::facts::{ReplicaSet, RevisionNumber};
use super::pod::{ContainerStatus, Pod};
use super::scene::Scene;
use super::tracker::{Edit, Fate};
use super::{Name, Time};

/// Each costs a watch.
const MOST_CONFIGS: usize = 24;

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
        let images = || self.set.template.images().into_iter().map(short_image).collect::<Vec<_>>().join(", ");
        self.changes.as_deref().map_or_else(images, difference::summary)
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

    pub fn new(scene: &Scene, causes: &[Cause]) -> Self {
        let uses = scene.deployment.template.spec.config_uses();
        for config in uses.into_iter().map(|used| used.config).collect::<BTreeSet<_>>().into_iter().take(MOST_CONFIGS) {
            scene.need(Feed::Config(config));
        }
        let mut crews: Vec<_> = scene.crews.iter().collect();
        crews.sort_by_key(|crew| std::cmp::Reverse(crew.set.revision));
        let used: BTreeSet<_> = crews.iter().flat_map(|crew| numbers(&crew.set)).collect();
        let mut edits: Vec<_> =
            scene.tracker.journal.edits.iter().filter(|e| e.at >= scene.deployment.created).collect();
        edits.sort_by_key(|edit| edit.at);

        let mut entries = Vec::new();
        for (at, crew) in crews.iter().enumerate() {
            let revision = describe(scene, crew, causes);
            while let Some(edit) = edits.pop_if(|edit| revision.began.is_some_and(|began| edit.at >= began)) {
                entries.push(Entry::Edit(edit.clone()));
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
        entries.extend(edits.into_iter().rev().cloned().map(Entry::Edit));
        Self { entries }
    }
}

/// Every number that a ReplicaSet has had, oldest first.
fn numbers(set: &ReplicaSet) -> impl Iterator<Item = RevisionNumber> + Clone {
    set.formerly.iter().copied().chain([set.revision])
}

fn describe(scene: &Scene, crew: &Crew, causes: &[Cause]) -> Revision {
    let (set, sets) = (&crew.set, || scene.crews.iter().map(|crew| &crew.set));
    let record = scene.tracker.journal.records.get(&set.uid);
    let turn = record.filter(|record| record.revision == set.revision);
    let before = sets().find(|other| other.uid != set.uid && numbers(other).any(|n| n == set.revision - 1));
    let went_back_past = |other: &Arc<ReplicaSet>| {
        numbers(other).zip(numbers(other).skip(1)).any(|(was, became)| was < set.revision && set.revision < became)
    };
    // Until the controller renumbers it, the target of an undo is current with a lower number.
    let just_undone = scene.current().is_some_and(|current| (1..set.revision).contains(&current.set.revision));
    let fate = if crew.current {
        let cause = causes.iter().find(|cause| cause.is_failure());
        cause.map(|cause| Fate::Failed(Some(cause.code))).or(turn.and_then(|record| record.fate))
    } else {
        record.and_then(|record| record.fate).or_else(|| signs_of_failure(scene, crew))
    };
    Revision {
        set: set.clone(),
        current: crew.current,
        tally: crew.tally,
        began: turn.and_then(|record| record.began).or(set.formerly.is_empty().then_some(set.created)),
        author: turn.and_then(|record| record.author.clone()),
        changes: before.map(|before| difference::between(&before.template, &set.template)),
        inherited_cause: set.change_cause().is_some() && before.is_some_and(|b| b.change_cause() == set.change_cause()),
        fate,
        undone: !crew.current && (just_undone || sets().any(went_back_past)),
    }
}

/// For a revision whose turn was not watched: what its pods, or its events, still show.
fn signs_of_failure(scene: &Scene, crew: &Crew) -> Option<Fate> {
    if crew.tally.available > 0 {
        return None;
    }
    let failing = |container: &ContainerStatus| {
        container.previous.is_some()
            || container
                .waiting()
                .is_some_and(|w| !matches!(w.reason.as_str(), "" | "ContainerCreating" | "PodInitializing"))
    };
    let stuck = |pod: &&Arc<Pod>| pod.active() && (pod.unscheduled.is_some() || pod.containers.iter().any(failing));
    if let Some(pod) = crew.pods.iter().find(stuck) {
        let pull = pod.containers.iter().any(|container| container.pull_error.is_some());
        return Some(Fate::Failed(pull.then_some(CauseCode::ImagePull)));
    }
    let warned = || {
        let mut failures =
            scene.tracker.events.iter().filter(|e| e.warning && matches!(e.reason.as_str(), "Failed" | "BackOff"));
        crew.pods.iter().all(|pod| !pod.ready) && failures.any(|event| event.concerns_set(&crew.set.name))
    };
    (crew.set.failure.is_some() || warned()).then_some(Fate::Failed(None))
}
