//! The past of one row as a strip: a release's changes, a workload's pods, or one pod's life.

use chrono::TimeDelta;

use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::pod::{Deletion, Pod};
use crate::rollout::report::overview::{Entry, Row};
use crate::rollout::tracker::PodHistory;
use crate::text::age;
use crate::tui::state::chart::Window;

/// The columns that a list's last text and its strips need together.
pub const ROOM_FOR_STRIPS: usize = 64;
const NARROWEST: usize = 12;
/// A pod that turned Ready later than this may have been Ready before.
const LONGEST_START: TimeDelta = TimeDelta::minutes(5);
const SHORTEST: TimeDelta = TimeDelta::minutes(1);

type Cell = (Ink, &'static str);
const WELL: Cell = (Ink::Good, "━");
const NOT_READY: Cell = (Ink::Warn, "■");
const FAILING: Cell = (Ink::Bad, "■");
const TOO_FEW: Cell = (Ink::Bad, "▼");
const NONE: Cell = (Ink::Plain, " ");
const UNKNOWN: Cell = (Ink::Faint, "·");
const CHANGED: Cell = (Ink::CHANGE, "◆");
/// Where periods share a cell, it shows the last of these, so that a short outage is not lost.
const BY_HARM: [&str; 6] = [" ", "·", "━", "┄", "■", "▼"];

pub const ROW_LEGEND: &[(Cell, &str)] =
    &[(CHANGED, "changed"), (WELL, "complete"), (FAILING, "in trouble"), (UNKNOWN, "not known")];
pub const WORKLOAD_LEGEND: &[(Cell, &str)] = &[
    (CHANGED, "release"),
    (WELL, "available"),
    (NOT_READY, "not Ready"),
    (FAILING, "failing"),
    (TOO_FEW, "too few"),
    (UNKNOWN, "not known"),
];

pub fn legend(entries: &[(Cell, &str)]) -> Line {
    let entries = entries.iter().map(|((ink, symbol), word)| line(*ink, symbol).and(Ink::Faint, format!(" {word}")));
    entries.reduce(|all, entry| all.and(Ink::Plain, "  ").then(entry)).unwrap_or_default()
}

#[derive(Clone, Copy)]
pub struct Strips {
    window: Window,
    now: Time,
    pub cells: usize,
}

impl Strips {
    /// None where they would be too narrow to read.
    pub fn over(window: Window, now: Time, cells: usize) -> Option<Self> {
        (cells >= NARROWEST).then_some(Self { window: Window::new(window.start, now), now, cells })
    }

    /// They begin just before the oldest of the timeline's entries.
    pub fn of_timeline(entries: &[Entry], now: Time, cells: usize) -> Option<Self> {
        let span = (now - entries.last()?.at).max(SHORTEST);
        Self::over(Window::new(now - span - span / 20, now), now, cells)
    }

    pub fn head(self) -> Line {
        let start = line(Ink::Faint, format!("{} ago", age(self.now - self.window.start)));
        start.spread(line(Ink::Faint, "now"), self.cells)
    }

    /// What came before its state is not known.
    pub fn of_row(self, row: &Row, entries: &[Entry]) -> Line {
        let state = match row.state {
            State::Complete => WELL,
            State::Unknown => UNKNOWN,
            state if state.troubled() => FAILING,
            state => (Ink::of(state), "┄"),
        };
        let is_its = |entry: &&Entry| !entry.is_trouble && entry.object == row.name && entry.namespace == row.namespace;
        let changes = entries.iter().filter(is_its).map(|entry| (entry.at, CHANGED));
        self.draw(UNKNOWN, row.began().map(|at| (at, state)), changes)
    }

    pub fn of_workload(self, history: &PodHistory, state: State) -> Line {
        let first = history.samples.partition_point(|sample| sample.at <= self.window.start).saturating_sub(1);
        let periods = history.samples.iter().skip(first).map(|sample| match sample.starting {
            _ if sample.shortfall() > 0 => (sample.at, TOO_FEW),
            0 => (sample.at, if sample.all_available() > 0 { WELL } else { UNKNOWN }),
            _ => (sample.at, (Ink::of_unready(state), "■")),
        });
        self.draw(UNKNOWN, periods, history.marks.iter().map(|mark| (mark.at, CHANGED)))
    }

    /// A pod tells only of its latest change of readiness, and of each container's last two exits.
    pub fn of_pod(self, pod: &Pod, state: State) -> Line {
        let (since, unready) = (pod.readiness_since(), (Ink::of_unready(state), "■"));
        let was_starting =
            pod.ready && pod.restarts() == 0 && pod.readiness_drops.is_none() && since - pod.created <= LONGEST_START;
        let mut periods = vec![(pod.created, if was_starting { NOT_READY } else { UNKNOWN })];
        let deleted = pod.deletion.map(Deletion::began);
        if deleted.is_none_or(|deleted| since < deleted) {
            periods.push((
                since,
                if pod.ready {
                    WELL
                } else if pod.finished() {
                    NONE
                } else {
                    unready
                },
            ));
        }
        periods.extend(deleted.map(|at| (at, (Ink::Faint, "┄"))));
        let exits = pod.containers.iter().flat_map(|it| it.previous.as_deref().into_iter().chain(it.exited()));
        let exits = exits.filter(|exit| exit.code != 0).filter_map(|exit| Some((exit.finished?, (Ink::Bad, "✗"))));
        self.draw(NONE, periods, exits)
    }

    /// Each period lasts until the next begins. A mark stands over them.
    fn draw(
        self,
        before: Cell,
        periods: impl IntoIterator<Item = (Time, Cell)>,
        marks: impl Iterator<Item = (Time, Cell)>,
    ) -> Line {
        let mut cells = vec![before; self.cells];
        let column = |at| self.window.column_of(at, self.cells);
        for (at, cell) in periods.into_iter().take_while(|(at, _)| *at <= self.now) {
            let (first, harm) = (column(at), |cell: &Cell| BY_HARM.iter().position(|symbol| *symbol == cell.1));
            let shared = if at > self.window.start { std::cmp::max_by_key(cells[first], cell, harm) } else { cell };
            cells[first..].fill(cell);
            cells[first] = shared;
        }
        for (at, cell) in marks.filter(|(at, _)| (self.window.start..=self.now).contains(at)) {
            cells[column(at)] = cell;
        }
        let runs = cells.chunk_by(|a, b| a == b);
        runs.fold(Line::default(), |strip, run| strip.and_verbatim(run[0].0, run[0].1.repeat(run.len())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::seconds;

    const START: Time = Time::UNIX_EPOCH;

    #[test]
    fn a_short_outage_is_kept_and_what_is_outside_the_window_is_not() {
        let (start, now) = (START + seconds(100), START + seconds(1300));
        let strips = Strips::over(Window::new(start, now), now, 12).unwrap();
        let periods = [(0, FAILING), (50, WELL), (410, TOO_FEW), (420, WELL), (1400, FAILING)];
        let marks = [(20, CHANGED), (750, CHANGED)].into_iter().map(|(at, cell)| (START + seconds(at), cell));
        let strip = strips.draw(UNKNOWN, periods.map(|(at, cell)| (START + seconds(at), cell)), marks);
        assert_eq!(strip.text(), "━━━▼━━◆━━━━━");
    }
}
