//! Pods over time, stacked by revision, between the strategy's two limits.
//!
//! ```text
//!          9 ┤     ░░░░
//!  at most 7 ┤┄┄▒▒▒▒▒▒▒░░░┄┄┄┄┄
//! at least 6 ┤▓▓▓▓▓████████████
//!          1 ┤▓▓▓▓▓▓▓▓▓████████
//!   14:00:00 └◆ release 14:02:31
//! ```
//!
//! Each row stands for one place in the stack, and shows the pod in that place. The two limits and the place just
//! over the upper one always have a row, so a dip or an overshoot of one pod in thousands is still seen.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::document::line::{Ink, Line, line};
use crate::rollout::model::budget::Limits;
use crate::rollout::model::pod::PodKey;
use crate::rollout::report::Rollout;
use crate::rollout::tracker::{Certainty, MarkKind, PodHistory, Sample};
use crate::rollout::{Count, Time};

/// The least time that is shown before a release, and after the last change.
const MARGIN: TimeDelta = TimeDelta::seconds(3);

/// What a cell shows. Declared in the order of the legend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Current,
    Replaced,
    Older,
    Starting,
    Terminating,
    TooFew,
    Unknown,
}

impl Layer {
    /// That of a revision's available pods.
    pub fn of(key: &PodKey, rollout: &Rollout) -> Self {
        match rollout.revisions.iter().find(|revision| revision.pod_key == *key) {
            Some(revision) if revision.current => Self::Current,
            Some(revision) if Some(revision.number) == rollout.from => Self::Replaced,
            _ => Self::Older,
        }
    }

    pub fn symbol(self) -> (Ink, &'static str) {
        match self {
            Self::Current => (Ink::Good, "█"),
            Self::Replaced => (Ink::Accent, "▓"),
            Self::Older => (Ink::Plain, "▚"),
            Self::Starting => (Ink::Warn, "▒"),
            Self::Terminating => (Ink::Plain, "░"),
            Self::TooFew => (Ink::Bad, "▼"),
            Self::Unknown => (Ink::Faint, "?"),
        }
    }

    fn name(self, rollout: &Rollout) -> String {
        match self {
            Self::Current => rollout.revision().map_or("new".into(), |number| format!("rev {number}")),
            Self::Replaced => rollout.from.map_or("old".into(), |number| format!("rev {number}")),
            Self::Older => "older".into(),
            Self::Starting => "not available".into(),
            Self::Terminating => "terminating".into(),
            Self::TooFew => "too few".into(),
            Self::Unknown => "not seen".into(),
        }
    }
}

/// The stretch of time that is drawn.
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

pub struct Chart<'a> {
    history: &'a PodHistory,
    rollout: &'a Rollout,
    window: Window,
    limits: Limits,
    /// The most pods in the window, or the upper limit.
    top: Count,
}

/// A chart as text, and what its symbols mean.
pub struct Drawing {
    pub lines: Vec<Line>,
    pub legend: Vec<Line>,
    /// The column at which its time begins.
    pub margin: usize,
}

impl<'a> Chart<'a> {
    pub fn new(history: &'a PodHistory, rollout: &'a Rollout, window: Window) -> Self {
        let limits = rollout.budget.limits;
        let totals = between(history, window.start, window.end, true).iter().map(|sample| sample.total());
        Self { history, rollout, window, limits, top: totals.fold(limits.ceiling().max(1), Count::max) }
    }

    /// A row for each pod, and the axis.
    pub fn full_height(&self) -> usize {
        self.top as usize + 1
    }

    pub fn draw(&self, width: usize, height: usize) -> Drawing {
        let has_axis = height > 3 || height >= self.full_height();
        let places = self.places(height - usize::from(has_axis));
        let margin = places.iter().map(|place| self.label(*place, &places).width()).fold("14:00:00".len(), usize::max);
        let count = width.saturating_sub(margin + 2);
        let samples: Vec<_> = (0..count).map(|column| self.sample(column, count)).collect();
        let columns: Vec<_> = samples.iter().map(|sample| self.column(*sample, &places)).collect();

        let mut lines = Vec::new();
        for (row, place) in places.iter().enumerate().rev() {
            let label = self.label(*place, &places);
            let mut text = Line::default().pad(margin - label.width()).then(label).and(Ink::Faint, " ┤");
            let empty = match *place {
                place if place == self.limits.floor() => "─",
                place if place == self.limits.ceiling() => "┄",
                _ => " ",
            };
            for (sample, column) in samples.iter().zip(&columns) {
                let (ink, symbol) = column[row].map_or((Ink::Faint, empty), Layer::symbol);
                text = text.and_verbatim(if is_reconstructed(*sample) { Ink::Faint } else { ink }, symbol);
            }
            lines.push(text);
        }
        if has_axis {
            let start = format!("{:>margin$} └", self.window.start.format("%T").to_string());
            lines.push(line(Ink::Faint, start).then(self.axis(&samples)));
        }

        let mut layers: Vec<_> = columns.into_iter().flatten().flatten().collect();
        layers.sort_unstable();
        layers.dedup();
        let entry = |layer: Layer| {
            let (ink, symbol) = layer.symbol();
            line(ink, symbol).and(Ink::Faint, format!(" {}", layer.name(self.rollout)))
        };
        let mut legend: Vec<_> = layers.into_iter().map(entry).collect();
        if samples.iter().any(|sample| is_reconstructed(*sample)) {
            legend.push(line(Ink::Faint, "· reconstructed"));
        }
        Drawing { lines, legend, margin: margin + 2 }
    }

    /// The places in the stack that get a row, from the bottom.
    fn places(&self, rows: usize) -> Vec<Count> {
        let mut fixed = Vec::new();
        for place in [self.limits.floor(), self.limits.ceiling(), self.limits.ceiling() + 1, 1, self.top] {
            if (1..=self.top).contains(&place) && !fixed.contains(&place) && fixed.len() < rows {
                fixed.push(place);
            }
        }
        fixed.sort_unstable();
        // Each further row goes where the rows are furthest apart.
        let mut gaps: Vec<_> = fixed.windows(2).map(|pair| (pair[0], pair[1] - pair[0], 1)).collect();
        for _ in fixed.len()..rows {
            let open = gaps.iter_mut().filter(|(_, length, parts)| parts < length);
            if let Some((.., parts)) = open.max_by_key(|(_, length, parts)| *length * 100 / *parts) {
                *parts += 1;
            }
        }
        for (from, length, parts) in gaps {
            fixed.extend((1..parts).map(|part| from + length * part / parts));
        }
        fixed.sort_unstable();
        fixed
    }

    fn label(&self, place: Count, places: &[Count]) -> Line {
        match (place == self.limits.floor(), place == self.limits.ceiling()) {
            (true, true) => line(Ink::Plain, format!("wanted {place}")),
            (true, false) => line(Ink::Plain, format!("at least {place}")),
            (false, true) => line(Ink::Plain, format!("at most {place}")),
            // A low chart has one row for the whole overshoot.
            _ if places.last() == Some(&place) && place < self.top => line(Ink::Warn, format!("up to {}", self.top)),
            (false, false) => line(Ink::Faint, place.to_string()),
        }
    }

    /// The deepest dip in a column's time, or else the most pods.
    fn sample(&self, column: usize, columns: usize) -> Option<&'a Sample> {
        let (from, to) = (self.window.time_of(column, columns), self.window.time_of(column + 1, columns));
        let samples = between(self.history, from, to, column + 1 == columns);
        samples.iter().max_by_key(|sample| (sample.shortfall(), sample.total())).map(Arc::as_ref)
    }

    fn column(&self, sample: Option<&Sample>, places: &[Count]) -> Vec<Option<Layer>> {
        let Some(sample) = sample else { return vec![None; places.len()] };
        let available = sample.all_available();
        let mut stack: Vec<_> = sample.available.iter().map(|(key, n)| (Layer::of(key, self.rollout), *n)).collect();
        // Pods that were not seen must not read as a dip.
        if sample.certainty != Certainty::Seen {
            stack.push((Layer::Unknown, (sample.limits.floor() - available).max(0)));
        }
        stack.sort_unstable_by(|a, b| b.cmp(a));
        stack.extend([(Layer::Starting, sample.starting), (Layer::Terminating, sample.terminating)]);
        let dip = places.iter().find(|place| sample.shortfall() > 0 && **place >= sample.limits.floor());
        let layer = |place: &Count| {
            let mut height = 0;
            let reached = stack.iter().find(|(_, count)| {
                height += count;
                height >= *place
            });
            if Some(place) == dip { Some(Layer::TooFew) } else { reached.map(|(layer, _)| *layer) }
        };
        places.iter().map(layer).collect()
    }

    fn axis(&self, samples: &[Option<&Sample>]) -> Line {
        let Window { start, end } = self.window;
        let plain = |sample: &Option<&Sample>| (Ink::Faint, if is_reconstructed(*sample) { '·' } else { '─' });
        let mut cells: Vec<_> = samples.iter().map(plain).collect();
        let mut labels = Vec::new();
        for mark in self.history.marks.iter().filter(|mark| (start..=end).contains(&mark.at)) {
            let (ink, symbol, name) = match mark.kind {
                MarkKind::Release => (Ink::Accent, '◆', " release "),
                MarkKind::Undo => (Ink::Warn, '←', " undo "),
            };
            let column = self.window.column_of(mark.at, cells.len());
            if let Some(cell) = cells.get_mut(column) {
                *cell = (ink, symbol);
            }
            labels.push((column + 1, ink, name.to_owned()));
        }
        let last = end.format(" %T").to_string();
        labels.push((cells.len().saturating_sub(last.len()), Ink::Faint, last));
        for (column, ink, label) in labels {
            let room = cells.get_mut(column..column + label.len());
            if let Some(room) = room.filter(|room| room.iter().all(|(_, symbol)| matches!(symbol, '·' | '─'))) {
                for (cell, symbol) in room.iter_mut().zip(label.chars()) {
                    *cell = (ink, symbol);
                }
            }
        }
        cells.into_iter().fold(Line::default(), |axis, (ink, symbol)| axis.and_verbatim(ink, symbol.to_string()))
    }
}

fn is_reconstructed(sample: Option<&Sample>) -> bool {
    sample.is_some_and(|sample| sample.certainty == Certainty::Reconstructed)
}

/// The samples that held at some time from `from` until `to`.
fn between(history: &PodHistory, from: Time, to: Time, including_end: bool) -> &[Arc<Sample>] {
    let first = history.samples.partition_point(|sample| sample.at <= from).saturating_sub(1);
    let end = history.samples.partition_point(|sample| sample.at < to || (including_end && sample.at == to));
    history.samples.get(first..end.max(first + 1)).unwrap_or_default()
}
