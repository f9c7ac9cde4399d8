//! One row's past as a strip: when it was changed, and since when it has been in its state.

use chrono::TimeDelta;

use super::theme;
use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::overview::{Entry, Row};
use crate::text::age;
use crate::tui::state::chart::Window;

const SHORTEST: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Copy)]
pub struct Strips<'a> {
    entries: &'a [Entry],
    window: Window,
    pub cells: usize,
}

impl<'a> Strips<'a> {
    /// They begin just before the oldest of the timeline's entries.
    pub fn new(entries: &'a [Entry], now: Time, cells: usize) -> Option<Self> {
        let span = (now - entries.last()?.at).max(SHORTEST);
        Some(Self { entries, window: Window::new(now - span - span / 20, now), cells })
    }

    pub fn head(self) -> Line {
        let start = line(Ink::Faint, format!("{} ago", age(self.window.end - self.window.start)));
        start.spread(line(Ink::Faint, "now"), self.cells)
    }

    pub fn legend() -> Line {
        line(theme::CHANGES, "◆").and(Ink::Faint, " changed  ━ complete  ■ not complete  · not known")
    }

    /// What came before its state is not known, so that has only dots.
    pub fn of(self, row: &Row) -> Line {
        let column = |at| self.window.column_of(at, self.cells);
        let mut cells = vec![(Ink::Faint, "·"); self.cells];
        let since = row.began().map_or(self.cells, column);
        let symbol = if row.state == State::Complete { "━" } else { "■" };
        cells.iter_mut().skip(since).for_each(|cell| *cell = (Ink::of(row.state), symbol));
        let is_its = |entry: &&Entry| !entry.is_trouble && entry.object == row.name && entry.namespace == row.namespace;
        for entry in self.entries.iter().filter(is_its) {
            if let Some(cell) = cells.get_mut(column(entry.at)) {
                *cell = (theme::CHANGES, "◆");
            }
        }
        cells.into_iter().fold(Line::default(), |strip, (ink, symbol)| strip.and_verbatim(ink, symbol))
    }
}
