//! The stretch of time that a chart shows.

use chrono::TimeDelta;

use crate::rollout::Time;
use crate::rollout::tracker::{MarkKind, PodHistory};

/// The least time that is shown before a release, and after the last change.
const MARGIN: TimeDelta = TimeDelta::seconds(3);

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub start: Time,
    pub end: Time,
}

impl Window {
    pub fn new(start: Time, end: Time) -> Self {
        Self { start, end: end.max(start + TimeDelta::milliseconds(1)) }
    }

    /// The latest release with its undos, from just before it. A long calm after it is cut short.
    pub fn latest(history: &PodHistory, now: Time) -> Option<Self> {
        let (first, last) = (history.samples.first()?, history.samples.last()?);
        let release = history.marks.iter().rfind(|mark| mark.kind == MarkKind::Release).or(history.marks.front());
        // A release that came in the middle of something else is shown with that.
        let began = release.and_then(|release| {
            let before = history.samples.partition_point(|sample| sample.at < release.at);
            let calm = history.samples.get(..before)?.iter().rposition(|sample| sample.is_calm())?;
            Some(history.samples.get(calm + 1).map_or(release.at, |next| next.at.min(release.at)))
        });
        let busy = last.at - began.unwrap_or(first.at);
        let settled =
            last.is_calm() && history.samples.len() > 1 && history.marks.iter().all(|mark| mark.at <= last.at);
        let end = if settled { now.min(last.at + (busy / 4).max(MARGIN * 3)) } else { now };
        let start = began.map_or(first.at, |began| first.at.max(began - ((end - began) / 10).max(MARGIN)));
        Some(Self::new(start, end))
    }

    /// One that takes in the latest release of each.
    pub fn covering(histories: &[PodHistory], now: Time) -> Option<Self> {
        let has_release = histories.iter().any(|history| !history.marks.is_empty());
        let released = histories.iter().filter(|history| !has_release || !history.marks.is_empty());
        let windows = released.filter_map(|history| Self::latest(history, now));
        let whole = windows.reduce(|a, b| Self::new(a.start.min(b.start), a.end.max(b.end)))?;
        // A replay or a rewind stands before the end of the histories.
        Some(Self::new(whole.start.min(now), whole.end.min(now)))
    }

    /// When one of so many columns begins.
    pub fn time_of(self, column: usize, columns: usize) -> Time {
        let share = column as f64 / columns.max(1) as f64;
        self.start + TimeDelta::microseconds(((self.end - self.start).as_seconds_f64() * share * 1e6).round() as i64)
    }

    pub fn column_of(self, at: Time, columns: usize) -> usize {
        let share = (at - self.start).as_seconds_f64() / (self.end - self.start).as_seconds_f64();
        ((share * columns as f64) as usize).min(columns.saturating_sub(1))
    }
}
