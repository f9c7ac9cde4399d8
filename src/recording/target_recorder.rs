//! Passes one target's changes to the Recorder, without those that do not belong in a recording.

use std::time::Duration;

use chrono::TimeDelta;
use tokio::time::{Instant, sleep};

use super::feed_names::carries_events;
use super::format::{Entry, Op, Track};
use super::{KeptLogs, Recorder};
use crate::rollout::model::RevisionStore;
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::{Name, Target, Time, Tracker};
use crate::source::objects::others::Involved;
use crate::source::{Clock, Delivery, Object};

/// Past this many waiting entries the watches are slowed down, so that memory stays flat.
const BACKLOG: usize = 1024;
const STALL: Duration = Duration::from_secs(10);
/// A killed process loses at most this much time in which nothing changed.
const TICK: TimeDelta = TimeDelta::seconds(15);
/// The letters of a `pod-template-hash` (apimachinery, `rand.SafeEncodeString`).
const HASH_LETTERS: &str = "bcdfghjklmnpqrstvwxz2456789";

pub struct TargetRecorder {
    recorder: Recorder,
    track: Track,
    target: Target,
    clock: Clock,
    /// None until the first delivery, before which the clock may not have been set by the server's.
    latest: Option<Time>,
    waiting_since: Option<Instant>,
}

impl TargetRecorder {
    pub fn new(recorder: &Recorder, target: Target, clock: Clock) -> Self {
        Self {
            recorder: recorder.clone(),
            track: recorder.new_track(),
            target,
            clock,
            latest: None,
            waiting_since: None,
        }
    }

    /// Waits until the Recorder can take more. Safe to cancel.
    pub async fn wait_for_room(&mut self) {
        while self.recorder.backlog() > BACKLOG {
            if self.waiting_since.get_or_insert_with(Instant::now).elapsed() > STALL {
                self.recorder.give_up();
            }
            sleep(Duration::from_millis(2)).await;
        }
        self.waiting_since = None;
    }

    pub fn record(&mut self, mut delivery: Delivery, tracker: &Tracker) {
        match &mut delivery.change {
            Change::Feed(_, Update::Put(Object::Log(lines))) => {
                self.recorder.logs.retain(lines, tracker, delivery.at);
                if lines.is_empty() {
                    return;
                }
            }
            Change::Feed(_, Update::Put(Object::Check(run))) if self.recorder.logs == KeptLogs::Nothing => {
                run.lines.clear()
            }
            Change::Feed(_, Update::Put(Object::LogSample(sample))) => {
                self.recorder.logs.retain_examples(sample, tracker, delivery.at);
            }
            Change::Feed(_, Update::Put(Object::Event(event))) if !is_ours(&event.involved_object, tracker) => return,
            Change::Feed(feed, Update::Gone(_) | Update::Unreadable { .. }) if carries_events(feed) => return,
            Change::Feed(Feed::Neighbours, Update::Unreadable { name, .. }) => *name = Name::default(),
            _ => {}
        }
        if self.latest.replace(delivery.at).is_none() {
            self.recorder.send(Entry::follow(delivery.at, self.track, &self.target));
        }
        self.recorder.send(Entry::of(self.track, delivery));
    }

    pub fn tick(&mut self, now: Time) {
        self.mark(now, Op::Tick);
    }

    pub fn tick_if_quiet(&mut self, now: Time) {
        if self.latest.is_some_and(|latest| now - latest >= TICK) {
            self.tick(now);
        }
    }

    pub fn printed(&mut self, now: Time) {
        self.mark(now, Op::Printed);
    }

    fn mark(&mut self, now: Time, op: Op) {
        if let Some(latest) = &mut self.latest {
            *latest = now;
            self.recorder.send(Entry::new(now, self.track, op));
        }
    }
}

impl Drop for TargetRecorder {
    fn drop(&mut self) {
        self.mark(self.clock.now(), Op::Leave);
    }
}

/// Stricter than the Tracker, which keeps the events of `api-gateway` beside those of `api` and never shows them.
fn is_ours(object: &Involved, tracker: &Tracker) -> bool {
    let name = object.name.as_str();
    let workload = tracker.target.name.as_str();
    let has_sets = tracker.target.kind.revision_store() == RevisionStore::ReplicaSets;
    let is_set = |name: &str| {
        let hash = name.strip_prefix(workload).and_then(|rest| rest.strip_prefix('-'));
        hash.is_some_and(|hash| hash.chars().all(|c| HASH_LETTERS.contains(c)))
            || tracker.revisions.values().any(|set| set.name == name)
    };
    tracker.may_be_ours(name)
        && match object.kind.as_str() {
            "ReplicaSet" => is_set(name),
            // The longest names have lost the end of their ReplicaSet's.
            "Pod" => {
                name.len() >= 63
                    || name
                        .rsplit_once('-')
                        .is_some_and(|(owner, _)| if has_sets { is_set(owner) } else { owner == workload })
            }
            "PersistentVolumeClaim" => true,
            _ => name == workload,
        }
}
