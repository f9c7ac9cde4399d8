//! What happened over time: edits that make no revision, how each revision fared, and availability.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use crate::rollout::budget::Strategy;
use crate::rollout::causes::CauseCode;
use crate::rollout::facts::{Area, Config, Deployment, ReplicaSet, RevisionNumber, last_writer};
use crate::rollout::report::Rollout;
use crate::rollout::spec::ConfigRef;
use crate::rollout::state::{self, State};
use crate::rollout::template::Template;
use crate::rollout::{Count, Name, Time, Uid};

const MAX_EDITS: usize = 200;
const MAX_SAMPLES: usize = 2000;

/// How a revision's latest turn as the current one ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Completed,
    Failed(Option<CauseCode>),
    /// Replaced before it finished, with nothing wrong.
    Superseded,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub revision: RevisionNumber,
    pub began: Option<Time>,
    pub author: Option<Name>,
    pub fate: Option<Fate>,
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
    pub kind: EditKind,
    pub by: Option<Name>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Time,
    pub available: Count,
    pub floor: Count,
}

/// Something put back the template that an undo had replaced.
#[derive(Clone, Debug)]
pub struct Revert {
    pub at: Time,
    pub by: Option<Name>,
}

#[derive(Clone, Debug)]
struct TemplateChange {
    at: Time,
    by: Option<Name>,
    /// If the change was an undo, the template that it replaced.
    undid: Option<Arc<Template>>,
}

#[derive(Clone, Debug, Default)]
pub struct Journal {
    /// By ReplicaSet.
    pub records: BTreeMap<Uid, Record>,
    pub edits: VecDeque<Edit>,
    pub availability: VecDeque<Sample>,
    pub revert: Option<Revert>,
    /// When the latest generation was first seen.
    pub generation_seen: Option<Time>,
    template_change: Option<TemplateChange>,
}

/// The manager whose entry for `area` is new since `before`. Times alone are too coarse: they are whole seconds.
fn author(before: &Deployment, after: &Deployment, area: Area) -> Option<Name> {
    let fresh = after.writers.iter().filter(|writer| writer.areas.contains(&area) && !before.writers.contains(writer));
    fresh.max_by_key(|writer| writer.at).map(|writer| writer.manager.clone())
}

impl Journal {
    /// Begins with what `managedFields` still tells of the past.
    pub(super) fn starting_from(deployment: &Deployment, now: Time) -> Self {
        let mut journal = Self { generation_seen: Some(now), ..Self::default() };
        let edits = [
            (Area::Replicas, EditKind::Scaled { from: None, to: deployment.replicas }),
            (Area::Strategy, EditKind::Strategy(deployment.strategy)),
            (Area::Paused, if deployment.paused { EditKind::Paused } else { EditKind::Resumed }),
        ];
        for (area, kind) in edits {
            // An entry's time is that of its latest write, so it dates `area` only if it covers nothing else.
            if let Some(writer) = last_writer(&deployment.writers, area).filter(|w| w.areas == [area]) {
                journal.add(Edit { at: writer.at, kind, by: Some(writer.manager.clone()) });
            }
        }
        journal
    }

    fn add(&mut self, edit: Edit) {
        if !self.edits.contains(&edit) {
            self.edits.push_back(edit);
        }
        if self.edits.len() > MAX_EDITS {
            self.edits.pop_front();
        }
    }

    pub(super) fn spec_changed(&mut self, before: &Deployment, after: &Deployment, now: Time) {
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
            self.add(Edit { at: now, kind, by: author(before, after, area) });
        }
    }

    /// `returning` says that the new template is an old ReplicaSet's.
    pub(super) fn template_changed(
        &mut self,
        before: &Deployment,
        after: &Deployment,
        outgoing: Option<&Rollout>,
        returning: bool,
        now: Time,
    ) {
        if let Some((rollout, set)) = outgoing.and_then(|rollout| Some((rollout, rollout.current.as_ref()?))) {
            let cause = rollout.causes.iter().find(|cause| cause.is_failure()).map(|cause| cause.code);
            let record = self.records.entry(set.uid.clone()).or_default();
            record.fate = Some(match record.fate {
                _ if cause.is_some() || rollout.state == State::Failed => Fate::Failed(cause),
                Some(Fate::Completed) => Fate::Completed,
                _ => Fate::Superseded,
            });
        }
        let by = author(before, after, Area::Template);
        let last = self.template_change.take();
        let reverted =
            last.is_some_and(|last| last.by != by && last.undid.is_some_and(|undid| undid.same_as(&after.template)));
        self.revert = reverted.then(|| Revert { at: now, by: by.clone() });
        let undid = (returning && !reverted).then(|| before.template.clone());
        self.template_change = Some(TemplateChange { at: now, by, undid });
    }

    pub(super) fn config_seen(&mut self, config: &Config, recreated: bool) {
        if recreated || config.written() > config.created {
            let by = last_writer(&config.writers, Area::Data).map(|writer| writer.manager.clone());
            self.add(Edit { at: config.written(), kind: EditKind::Config(config.reference.clone()), by });
        }
    }

    /// Called whenever the Deployment or a ReplicaSet has changed.
    pub(super) fn observe(
        &mut self,
        deployment: &Deployment,
        current: Option<&ReplicaSet>,
        available: Count,
        now: Time,
    ) {
        let floor = deployment.strategy.resolve(deployment.replicas).floor();
        if self.availability.back().is_none_or(|last| (last.available, last.floor) != (available, floor)) {
            self.sample(Sample { at: now, available, floor });
        }
        let Some(set) = current else { return };
        let record = self.records.entry(set.uid.clone()).or_default();
        if record.revision != set.revision {
            let writer = last_writer(&deployment.writers, Area::Template);
            let (began, author) = match &self.template_change {
                Some(change) => (Some(change.at), change.by.clone()),
                None if set.formerly.is_empty() => (Some(set.created), writer.map(|writer| writer.manager.clone())),
                None => (writer.map(|writer| writer.at), writer.map(|writer| writer.manager.clone())),
            };
            // A ReplicaSet is as old as its first turn, unless a pause held the change back.
            let began = if set.formerly.is_empty() { Some(set.created) } else { began };
            *record = Record { revision: set.revision, began, author, fate: None };
        }
        if state::controller_finished(deployment, set) {
            record.fate = Some(Fate::Completed);
        }
    }

    /// When full, pairs of samples merge and keep their lower count, so that no dip is lost.
    fn sample(&mut self, sample: Sample) {
        if self.availability.len() >= MAX_SAMPLES {
            let all = Vec::from(std::mem::take(&mut self.availability));
            let lowest = |pair: &[Sample]| pair.iter().min_by_key(|sample| sample.available).copied();
            self.availability = all.chunks(2).filter_map(lowest).collect();
        }
        self.availability.push_back(sample);
    }

    pub(super) fn forget(&mut self, set: &Uid) {
        self.records.remove(set);
    }
}
