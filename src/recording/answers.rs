//! What a recording keeps of the objects of a release that are not workloads: each answer to a lookup.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Recorder;
use super::format::{Entry, Op, Track, UntaggedObject};
use super::release::TOGETHER;
use crate::rollout::health::object::{Answer, Answers, Lookup};
use crate::rollout::model::ObjectId;
use crate::rollout::{Time, Uid};
use crate::source::Clock;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answered {
    lookup: Lookup,
    answer: Answer,
}

pub struct AnswerRecorder {
    recorder: Recorder,
    /// None until there is something to record.
    track: Option<Track>,
    clock: Clock,
}

impl AnswerRecorder {
    pub fn new(recorder: &Recorder, clock: Clock) -> Self {
        Self { recorder: recorder.clone(), track: None, clock }
    }

    pub fn record(&mut self, at: Time, lookup: &Lookup, answer: &Answer) {
        let Lookup { id: ObjectId { group, kind, namespace, name }, api_version, owner_kind } = lookup;
        self.recorder.send(Entry {
            // A later entry with the same key replaces this one.
            uid: Some(Uid(format!("{group}/{api_version}/{kind}/{namespace}/{owner_kind}/{name}").into())),
            object: Some(UntaggedObject::Answer(Answered { lookup: lookup.clone(), answer: answer.clone() }.into())),
            ..Entry::new(at, *self.track.get_or_insert_with(|| self.recorder.new_track()), Op::Answer)
        });
    }
}

impl Drop for AnswerRecorder {
    /// Marks the end, which nothing else does in a release that has no workload.
    fn drop(&mut self) {
        if let Some(track) = self.track {
            self.recorder.send(Entry::new(self.clock.now(), track, Op::Tick));
        }
    }
}

/// The answers of a recording, in order.
#[derive(Default)]
pub struct AnswerLog {
    entries: Vec<(Time, Answered)>,
    /// The time of the recording's last entry.
    pub(super) end: Time,
    /// What the first entries answer, one each. They count from the start, so that a replay opens on a verdict.
    opening: BTreeSet<Lookup>,
    answers: Answers,
    /// How many entries `answers` holds.
    applied: usize,
}

impl AnswerLog {
    pub(super) fn push(&mut self, at: Time, answered: Answered) {
        let is_early = self.entries.first().is_none_or(|(first, _)| at - *first <= TOGETHER);
        if is_early && self.opening.len() == self.entries.len() {
            self.opening.insert(answered.lookup.clone());
        }
        // The clock may step back, and the order must hold.
        self.entries.push((self.entries.last().map_or(at, |(before, _)| at.max(*before)), answered));
    }

    pub(super) fn times(&self) -> impl Iterator<Item = Time> {
        self.entries.iter().map(|(at, _)| *at)
    }

    pub fn at(&mut self, now: Time) -> &Answers {
        let due = self.entries.partition_point(|(at, _)| *at <= now).max(self.opening.len());
        if due < self.applied {
            self.answers.clear();
            self.applied = 0;
        }
        let new = self.entries.iter().take(due).skip(self.applied);
        self.answers.extend(new.map(|(_, it)| (it.lookup.clone(), it.answer.clone())));
        self.applied = due;
        &self.answers
    }
}
