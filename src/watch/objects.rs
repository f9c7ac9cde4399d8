//! The answers to the lookups of the rules of health, from the cluster or from a recording.

use std::collections::BTreeSet;

use crate::cluster::Link;
use crate::cluster::members::lookups::{self, Lookups};
use crate::recording::{AnswerLog, AnswerRecorder, Recorder};
use crate::rollout::Time;
use crate::rollout::health::object::{Answers, Lookup};
use crate::source::Clock;

pub enum Objects {
    Live(Live),
    Replay(AnswerLog),
}

pub struct Live {
    source: Lookups,
    answers: Answers,
    clock: Clock,
    recording: Option<AnswerRecorder>,
}

impl Objects {
    pub fn live(link: &Link, recorder: Option<&Recorder>) -> Self {
        let recording = recorder.map(|recorder| AnswerRecorder::new(recorder, link.clock.clone()));
        let source = lookups::follow(link);
        Self::Live(Live { source, answers: Answers::new(), clock: link.clock.clone(), recording })
    }

    /// Adds to what is looked up.
    pub fn want(&self, lookups: &BTreeSet<Lookup>) {
        let Self::Live(live) = self else { return };
        live.source.wanted.send_if_modified(|wanted| {
            let new: Vec<_> = lookups.difference(wanted).cloned().collect();
            let is_new = !new.is_empty();
            wanted.extend(new);
            is_new
        });
    }

    /// Waits for answers, and takes all that have come. Safe to cancel.
    pub async fn advance(&mut self) {
        let Self::Live(live) = self else { return std::future::pending().await };
        let mut batch = Vec::new();
        if live.source.answers.recv_many(&mut batch, usize::MAX).await == 0 {
            return std::future::pending().await;
        }
        for (lookup, answer) in batch {
            if let Some(recording) = &mut live.recording {
                recording.record(live.clock.now(), &lookup, &answer);
            }
            live.answers.insert(lookup, answer);
        }
    }

    /// `now` matters only to a replay.
    pub fn answers(&mut self, now: Time) -> &Answers {
        match self {
            Self::Live(live) => &live.answers,
            Self::Replay(log) => log.at(now),
        }
    }
}
