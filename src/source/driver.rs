//! Connects a source to a Tracker, for the dashboard and every command.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{Command, Delivery, Source};
use crate::rollout::change::Feed;
use crate::rollout::tracker::Freshness;
use crate::rollout::{Report, Target, Time, Tracker};

/// How many deliveries to apply before letting a key press in.
const BATCH: usize = 512;
/// How long a verdict may wait for the optional feeds that its rules asked for.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(5);
/// How long a look waits for a server that is throttling it.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(30);

pub struct Driver {
    tracker: Tracker,
    source: Source,
    /// Asked for by the user's view, whatever the rules need.
    pinned: BTreeSet<Feed>,
    wanted: BTreeSet<Feed>,
}

impl Driver {
    pub fn new(target: Target, source: Source) -> Self {
        Self { tracker: Tracker::new(target), source, pinned: BTreeSet::new(), wanted: BTreeSet::new() }
    }

    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    pub fn now(&self) -> Time {
        self.source.clock.now()
    }

    /// Waits for changes and applies those that have come. Safe to cancel. Never returns once the source has ended.
    pub async fn advance(&mut self) {
        let mut batch = Vec::new();
        if self.source.deliveries.recv_many(&mut batch, BATCH).await == 0 {
            std::future::pending::<()>().await;
        }
        for Delivery { at, change } in batch {
            self.tracker.apply(change.map(|object| object.fact()), at);
        }
    }

    /// Applies changes until `deadline`, so that a burst costs one report.
    pub async fn advance_until(&mut self, deadline: Instant) {
        while Instant::now() < deadline && timeout_at(deadline, self.advance()).await.is_ok() {}
    }

    /// The report for this moment. Whatever its rules lack is asked of the source.
    pub fn report(&mut self) -> Report {
        let report = Report::new(&self.tracker, self.now());
        let wanted = &report.needs | &self.pinned;
        if wanted != self.wanted {
            self.wanted.clone_from(&wanted);
            self.send(Command::Want(wanted));
        }
        report
    }

    /// The first report whose feeds have all answered, for commands that look once.
    pub async fn settled(&mut self) -> Report {
        let (mut patience, throttled_until) = (None, Instant::now() + THROTTLE_PATIENCE);
        loop {
            // A report in mid-list would be thrown away.
            if !self.tracker.loading() {
                let report = self.report();
                if matches!(&report.freshness, Freshness::Stale(outage) if outage.throttled)
                    && timeout_at(throttled_until, self.advance()).await.is_ok()
                {
                    continue;
                }
                let pinned = self.pinned.iter().all(|feed| self.tracker.feeds.answered(feed));
                let deadline = *patience.get_or_insert(Instant::now() + LOOKUP_PATIENCE);
                if report.doubt.is_some()
                    || (report.answered && pinned)
                    || timeout_at(deadline, self.advance()).await.is_err()
                {
                    return report;
                }
            } else {
                self.advance().await;
            }
        }
    }

    /// Keeps a feed running from the next report on.
    pub fn pin(&mut self, feed: Feed) {
        self.pinned.insert(feed);
    }

    pub fn send(&self, command: Command) {
        // A source that has ended drops the command, and with it the reply channel.
        let _ = self.source.commands.send(command);
    }
}
