//! Connects a source to a Tracker, for the dashboard and every command.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::{FutureExt, OptionFuture};
use tokio::time::{Instant, timeout_at};

use crate::recording::player::{Control, Playback, Player};
use crate::recording::timeline::Timeline;
use crate::recording::{Recorder, Rewind, TargetRecorder};
use crate::rollout::diagnosis::traffic;
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::{Name, Report, Target, Time, Tracker};
use crate::source::{Checker, Command, Delivery, Object, Source};

/// How many deliveries to apply before letting a key press in.
const BATCH: usize = 512;
/// How long a verdict may wait for the optional feeds that its rules asked for.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(5);
/// How long a command that reports once waits for a server that is throttling it.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(30);

enum Input {
    Live(Source, Option<TargetRecorder>),
    Replay(Player),
}

pub struct Driver {
    tracker: Tracker,
    input: Input,
    checker: Option<Checker>,
    samples_logs: bool,
    /// Service names that have not been passed to the Tracker yet.
    own_services: Option<Vec<Name>>,
    /// Whether a live source's past is wanted. It is kept from the first report that has something to show.
    keeps_past: bool,
    rewind: Option<Rewind>,
    /// Asked for by the user's view, whatever the rules need.
    pinned: BTreeSet<Feed>,
    wanted: BTreeSet<Feed>,
}

impl Driver {
    pub fn new(target: Target, source: Source) -> Self {
        let mut driver = Self::with(Tracker::new(target), Input::Live(source, None));
        driver.want([Feed::Services].into());
        driver
    }

    /// Stopped at the start. It drops every command, so it can neither write nor reach a cluster.
    pub fn replay(timeline: Timeline) -> Self {
        let mut tracker = Tracker::new(timeline.target.clone());
        let player = Player::new(timeline, &mut tracker);
        Self::with(tracker, Input::Replay(player))
    }

    fn with(tracker: Tracker, input: Input) -> Self {
        Self {
            tracker,
            input,
            checker: None,
            samples_logs: false,
            own_services: None,
            keeps_past: false,
            rewind: None,
            pinned: BTreeSet::new(),
            wanted: BTreeSet::new(),
        }
    }

    /// Hands every delivery to the recorder as well. Call it before the first `advance`.
    pub fn recorded(mut self, recorder: Option<&Recorder>) -> Self {
        if let (Input::Live(source, recording @ None), Some(recorder)) = (&mut self.input, recorder) {
            *recording = Some(TargetRecorder::new(recorder, self.tracker.target.clone(), source.clock.clone()));
            // A file is for afterwards, when the events will have expired.
            if recorder.file().is_some() {
                self.pinned.extend([Feed::Events, Feed::EventBacklog]);
            }
        }
        self
    }

    /// Takes in the results of `--check` as well. Call it before the first `advance`.
    pub fn checked(self, checker: Option<&Checker>) -> Self {
        Self { checker: checker.cloned(), ..self }
    }

    /// Compares the new revision's logs with the old one's, for someone who stays to see the result.
    pub fn sampling_logs(self, samples_logs: bool) -> Self {
        Self { samples_logs, ..self }
    }

    /// Names the Services that come with the workload, from the next report on.
    pub fn set_own_services(&mut self, names: Vec<Name>) {
        self.own_services = Some(names);
    }

    /// Lets [`Self::control`] rewind a live source.
    pub fn keep_past(&mut self) {
        self.keeps_past = matches!(self.input, Input::Live(..));
    }

    /// Tells the recording that this report was printed, so that an export prints the same one.
    pub fn printed(&mut self, report: &Report) {
        if let Input::Live(_, Some(recording)) = &mut self.input {
            recording.printed(report.now);
        }
    }

    /// Brings the recording up to this moment, however long ago the last change was.
    pub fn record_time(&mut self) {
        if let Input::Live(source, Some(recording)) = &mut self.input {
            recording.tick(source.clock.now());
        }
    }

    /// Where a replay is, or a live source that has been rewound.
    pub fn playback(&self) -> Option<&Playback> {
        if let Input::Replay(player) = &self.input { Some(player.playback()) } else { Some(self.rewound()?.0) }
    }

    /// The past that is being looked at. Everything else here stays in the present.
    pub fn rewound(&self) -> Option<(&Playback, &Tracker)> {
        self.rewind.as_ref()?.shown()
    }

    pub fn control(&mut self, control: Control) {
        match (&mut self.input, &mut self.rewind) {
            (Input::Replay(player), _) => player.control(control, &mut self.tracker),
            (Input::Live(source, _), Some(rewind)) => rewind.control(control, &self.tracker, source.clock.now()),
            (Input::Live(..), None) => {}
        }
    }

    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    pub fn now(&self) -> Time {
        match &self.input {
            Input::Live(source, _) => source.clock.now(),
            Input::Replay(player) => player.playback().position,
        }
    }

    /// Waits for changes and applies those that have come. Safe to cancel. Never returns once the source has ended.
    pub async fn advance(&mut self) {
        while !self.take_changes().await {}
    }

    /// Tells whether any of them was about this workload. Its source also passes on its neighbours' events.
    async fn take_changes(&mut self) -> bool {
        let (source, recording) = match &mut self.input {
            Input::Live(source, recording) => (source, recording),
            Input::Replay(player) => {
                player.wait().await;
                player.catch_up(&mut self.tracker);
                return true;
            }
        };
        if let Some(recording) = recording {
            recording.wait_for_room().await;
        }
        let mut batch = Vec::new();
        // Before its first delivery, the source's clock may not have been set.
        let has_begun = self.tracker.feeds.has_begun(&Feed::Services);
        let checked = OptionFuture::from(self.checker.as_mut().filter(|_| has_begun).map(|it| it.next(&source.clock)));
        tokio::select! {
            true = source.deliveries.recv_many(&mut batch, BATCH).map(|count| count > 0) => {}
            Some(result) = checked => batch.push(result),
            Some(()) = OptionFuture::from(self.rewind.as_mut().map(Rewind::advance)) => return true,
            else => std::future::pending().await,
        }
        // From its first entry on, the Tracker and the recording know that the verdict has to wait for these.
        if let Some(at) = batch.first().map(|first| first.at).filter(|_| !has_begun) {
            let awaited = [Feed::Services].into_iter().chain(self.checker.as_ref().map(|_| Feed::Check));
            batch.splice(0..0, awaited.map(|feed| Delivery { at, change: Change::Feed(feed, Update::Listing) }));
        }
        let mut is_news = false;
        for delivery in batch {
            match &delivery.change {
                Change::Feed(_, Update::Put(Object::Event(event)))
                    if !self.tracker.may_be_ours(&event.involved_object.name) => {}
                _ => {
                    self.apply(delivery);
                    is_news = true;
                }
            }
        }
        is_news
    }

    fn apply(&mut self, delivery: Delivery) {
        let mut change = delivery.facts();
        if let Some(rewind) = &mut self.rewind {
            rewind.keep(&mut change, delivery.at, &self.tracker);
        }
        self.tracker.apply(change, delivery.at);
        if let Input::Live(_, Some(recording)) = &mut self.input {
            recording.record(delivery, &self.tracker);
        }
    }

    /// Applies changes until `deadline`, so that a burst costs one report.
    pub async fn advance_until(&mut self, deadline: Instant) {
        while Instant::now() < deadline && timeout_at(deadline, self.advance()).await.is_ok() {}
    }

    /// The report for this moment. Whatever its rules lack is asked of the source.
    pub fn report(&mut self) -> Report {
        // Before its first delivery, the source's clock may not have been set.
        let has_begun = matches!(self.input, Input::Live(..)) && self.tracker.feeds.has_begun(&Feed::Services);
        let is_news = |names: &Vec<Name>| self.tracker.own_services.as_ref() != Some(names);
        if let Some(names) = self.own_services.take_if(|_| has_begun).filter(is_news) {
            self.apply(Delivery { at: self.now(), change: Change::OwnServices(names) });
        }
        let report = Report::new(&self.tracker, self.now());
        if let Input::Live(_, Some(recording)) = &mut self.input {
            recording.tick_if_quiet(report.now);
        }
        if self.keeps_past && !self.tracker.loading() {
            self.rewind.get_or_insert_with(|| Rewind::new(&self.tracker, report.now)).see(&report, &self.tracker);
        }
        // Events wait: they would slow the pods down, and a recording masks only the values that it has already seen.
        let ready = self.tracker.feeds.answered(&Feed::Revisions) && !self.tracker.loading();
        let mut wanted = if ready { &report.needs | &self.pinned } else { report.needs.clone() };
        if let Some(rollout) = report.rollout.as_ref().filter(|_| ready && self.samples_logs) {
            wanted.extend(rollout.logs_to_sample.iter().cloned());
        }
        self.want(wanted);
        report
    }

    fn want(&mut self, wanted: BTreeSet<Feed>) {
        if wanted != self.wanted {
            self.wanted.clone_from(&wanted);
            self.send(Command::Want(wanted));
        }
    }

    /// The first report whose feeds have all answered, for commands that look once.
    pub async fn settled(&mut self) -> Report {
        let mut lookup_deadline = None;
        let throttled_until = Instant::now() + THROTTLE_PATIENCE;
        loop {
            // A report in mid-list would be thrown away.
            if !self.tracker.loading() {
                let report = self.report();
                if report.freshness.is_throttled() && timeout_at(throttled_until, self.advance()).await.is_ok() {
                    continue;
                }
                let pinned = self.pinned.iter().all(|feed| self.tracker.feeds.answered(feed));
                let deadline = *lookup_deadline.get_or_insert(Instant::now() + LOOKUP_PATIENCE);
                if report.doubt.is_some()
                    || (report.answered && pinned)
                    || timeout_at(deadline, self.advance()).await.is_err()
                {
                    return report;
                }
            } else {
                self.want(&self.wanted | &traffic::early_feeds(&self.tracker));
                self.advance().await;
            }
        }
    }

    /// Keeps a feed running from the next report on.
    pub fn pin(&mut self, feed: Feed) {
        self.pinned.insert(feed);
    }

    pub fn unpin(&mut self, feed: &Feed) {
        self.pinned.remove(feed);
    }

    pub fn send(&self, command: Command) {
        // A source that has ended drops the command, and with it the reply channel.
        if let Input::Live(source, _) = &self.input {
            let _ = source.commands.unbounded_send(command);
        }
    }
}

impl Delivery {
    /// Leaves the object to be recorded, without copying it.
    fn facts(&self) -> Change {
        match &self.change {
            Change::Feed(feed, Update::Put(object)) => Change::Feed(feed.clone(), Update::Put(object.fact())),
            other => other.clone().map(|object: Object| object.fact()),
        }
    }
}
