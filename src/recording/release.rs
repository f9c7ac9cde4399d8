//! What a recording keeps of a release besides its members' own tracks, and the clock on which they are replayed.

use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::TimeDelta;

use super::format::{APPLICATION, Entry, Op, Track, UntaggedObject};
use super::moments::Moment;
use super::player::{Control, Playback, Player};
use super::timeline::{LONGEST, StepKind, Timeline};
use super::{AnswerLog, Recorder};
use crate::rollout::model::change::Change;
use crate::rollout::model::release::Listed;
use crate::rollout::report::release::{Membership, Subject};
use crate::rollout::{Target, Time, Tracker};

/// Members that were opened together begin and end this close to each other.
pub(super) const TOGETHER: TimeDelta = TimeDelta::seconds(2);
/// However long a recording is, stepping through it makes about this many reports of its members.
const MOST_REPORTS: usize = 40_000;

pub struct ReleaseRecorder {
    recorder: Recorder,
    /// None until there is something to record.
    track: Option<Track>,
    subject: Subject,
}

impl ReleaseRecorder {
    pub fn new(recorder: &Recorder, subject: Subject) -> Self {
        Self { recorder: recorder.clone(), track: None, subject }
    }

    pub fn record(&mut self, at: Time, Membership { listed, objects, record, shipment, application, .. }: &Membership) {
        if let Some(watched) = application {
            return self.recorder.send(Entry {
                namespace: self.subject.namespace.as_str().into(),
                name: self.subject.name.as_str().into(),
                feed: APPLICATION.into(),
                shipment: shipment.clone(),
                object: Some(UntaggedObject::Application(watched.clone())),
                ..Entry::new(at, *self.track.get_or_insert_with(|| self.recorder.new_track()), Op::Release)
            });
        }
        // The track of a lone workload says all that there is to say.
        if self.track.is_none() && record.is_none() && objects.is_empty() && shipment.is_none() && listed.len() == 1 {
            return;
        }
        self.recorder.send(Entry {
            namespace: self.subject.namespace.as_str().into(),
            name: self.subject.name.as_str().into(),
            object: record.clone().map(UntaggedObject::Release),
            members: if record.is_none() { listed.to_vec() } else { Vec::new() },
            objects: if record.is_none() { objects.to_vec() } else { Vec::new() },
            shipment: shipment.clone(),
            ..Entry::new(at, *self.track.get_or_insert_with(|| self.recorder.new_track()), Op::Release)
        });
    }
}

pub struct ReleaseEntry {
    pub at: Time,
    pub subject: Subject,
    pub membership: Membership,
}

pub struct ReleasePlayer {
    pub subject: Subject,
    entries: Vec<ReleaseEntry>,
    /// Each workload, and when it was followed. They are the members where no entry lists any.
    followed: Vec<(Listed, RangeInclusive<Time>)>,
    /// When the objects that are not workloads were followed. Empty if they were not.
    span: RangeInclusive<Time>,
    /// When something changes, in order.
    changes: Vec<Time>,
    /// It has no steps, so the Tracker that it moves stays empty.
    clock: (Player, Tracker),
}

impl ReleasePlayer {
    /// None with neither an entry nor a timeline.
    pub fn new(entries: Vec<ReleaseEntry>, timelines: &[Timeline], answers: &AnswerLog) -> Option<Self> {
        let named = |Subject { namespace, name }| Target { namespace, name, kind: Default::default() };
        let first =
            timelines.first().map(|it| it.target.clone()).or_else(|| Some(named(entries.first()?.subject.clone())))?;
        let has_rollouts = timelines.iter().any(|timeline| timeline.target.kind.rolls_out());
        let followed = |timeline: &Timeline| {
            // Before format 3 no entry listed a manifest's members, but only they were given their own Services.
            let is_of_manifest = timeline.steps.iter().any(
                |step| matches!(&step.kind, StepKind::Apply(change) if matches!(**change, Change::OwnServices(_))),
            );
            let optional = is_of_manifest && has_rollouts && !timeline.target.kind.rolls_out();
            // A workload that was left stays a member, unless it was left because a selector lost it.
            let end = if entries.is_empty() { Time::MAX_UTC } else { timeline.end + TOGETHER };
            (Listed { optional, ..Listed::of(&(&timeline.target).into()) }, timeline.start - TOGETHER..=end)
        };
        let steps = timelines.iter().flat_map(|timeline| &timeline.steps).map(|step| step.due);
        let mut changes: Vec<_> = steps.chain(entries.iter().map(|entry| entry.at)).chain(answers.times()).collect();
        changes.sort_unstable();
        let lone = || Subject { namespace: first.namespace.clone(), name: first.reference() };
        // Workloads may come and go, or there may be none, so the answers also tell how long it lasted.
        let start = answers.times().next().or(entries.first().map(|entry| entry.at).filter(|_| timelines.is_empty()));
        let (start, end) =
            start.map_or((Time::MAX_UTC, Time::MIN_UTC), |start| (start, answers.end.clamp(start, start + LONGEST)));
        Some(Self {
            span: start..=end,
            subject: entries.first().map_or_else(lone, |entry| entry.subject.clone()),
            followed: timelines.iter().map(followed).collect(),
            changes,
            clock: (
                Player::empty(Playback::stopped(Time::MIN_UTC, Time::MIN_UTC, Vec::new())),
                Tracker::new(first.clone()),
            ),
            entries,
        })
    }

    /// Spans the members' playbacks, and marks all their moments.
    pub fn with_moments<'a>(mut self, members: impl Iterator<Item = (&'a Target, &'a Playback)>) -> Self {
        self.clock.0 = Player::empty(Playback::of_members(members, self.span.clone()));
        self
    }

    pub fn playback(&self) -> &Playback {
        self.clock.0.playback()
    }

    pub fn control(&mut self, control: Control) {
        let (player, tracker) = &mut self.clock;
        player.control(control, tracker);
    }

    /// Plays on. Safe to cancel.
    pub async fn advance(&mut self) {
        let (player, tracker) = &mut self.clock;
        player.wait().await;
        player.catch_up(tracker);
    }

    /// Jumps to the next change, by at least `burst` and at most `quiet`. Tells whether it came to one. None at the end.
    pub fn step(&mut self, burst: Duration, quiet: Duration) -> Option<bool> {
        let Playback { start, end, position, .. } = *self.playback();
        let least = (end - start) / (MOST_REPORTS / self.followed.len().max(1)).max(100) as i32;
        let [soonest, latest] = [burst, quiet].map(|wait| (position + wait).max(position + least));
        let change = self.changes.get(self.changes.partition_point(|at| *at <= position)).filter(|at| **at <= latest);
        let (to, has_changed) = (change.map_or(latest, |at| soonest.max(*at)), change.is_some());
        self.control(Control::Seek(to));
        (position < end).then_some(has_changed)
    }

    pub fn membership(&self) -> Membership {
        let now = self.playback().position;
        match self.entries.iter().rfind(|entry| entry.at <= now).or(self.entries.first()) {
            Some(ReleaseEntry { membership, .. })
                if membership.record.is_some()
                    || membership.application.is_some()
                    || membership.shipment.is_some()
                    || !membership.listed.is_empty()
                    || !membership.objects.is_empty() =>
            {
                membership.clone()
            }
            _ => {
                let followed = self.followed.iter().filter(|(_, span)| span.contains(&now));
                Membership::of(followed.map(|(listed, _)| listed.clone()).collect())
            }
        }
    }
}

impl Playback {
    /// Stopped at the first member's start.
    fn of_members<'a>(members: impl Iterator<Item = (&'a Target, &'a Playback)>, span: RangeInclusive<Time>) -> Self {
        let ((mut start, mut end), mut moments) = (span.into_inner(), Vec::new());
        for (target, playback) in members {
            (start, end) = (start.min(playback.start), end.max(playback.end));
            let named = |it: &Moment| Moment { text: format!("{}: {}", target.reference(), it.text), ..it.clone() };
            moments.extend(playback.moments.iter().map(named));
        }
        moments.sort_by_key(|moment| moment.at);
        Self::stopped(start.min(end), end, moments)
    }
}
