//! The past of one row as a strip: a release's changes, a workload's pods, or one pod's life.

use chrono::TimeDelta;

use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::pod::Pod;
use crate::rollout::report::overview::{Entry, Row};
use crate::rollout::tracker::{Life, LifeStage, PodHistory};
use crate::text::age;
use crate::tui::state::chart::Window;

/// The columns that a list's last text and its strips need together.
pub const ROOM_FOR_STRIPS: usize = 64;
const NARROWEST: usize = 12;
const SHORTEST: TimeDelta = TimeDelta::minutes(1);

type Cell = (Ink, &'static str);
const WELL: Cell = (Ink::Good, "━");
const UNKNOWN: Cell = (Ink::Faint, "·");
const CHANGED: Cell = (Ink::CHANGE, "◆");

/// `words` say what a change, a thin line and a red bar mean here.
pub fn legend(words: [&str; 3]) -> Line {
    let entry = |legend: Line, ((ink, symbol), word)| legend.and(ink, symbol).and(Ink::Faint, format!(" {word}  "));
    [CHANGED, WELL, (Ink::Bad, "■")].into_iter().zip(words).fold(Line::default(), entry).and(Ink::Faint, "· not known")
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
        let state = if row.state == State::Complete { WELL } else { (Ink::of(row.state), "■") };
        let is_its = |entry: &&Entry| !entry.is_trouble && entry.object == row.name && entry.namespace == row.namespace;
        let changes = entries.iter().filter(is_its).map(|entry| (entry.at, CHANGED));
        self.draw(UNKNOWN, row.began().map(|at| (at, state)), changes)
    }

    pub fn of_workload(self, history: &PodHistory, state: State) -> Line {
        let first = history.samples.partition_point(|sample| sample.at <= self.window.start).saturating_sub(1);
        let periods = history.samples.iter().skip(first).map(|sample| match sample.starting {
            _ if sample.shortfall() > 0 => (sample.at, (Ink::Bad, "▼")),
            0 => (sample.at, if sample.all_available() > 0 { WELL } else { UNKNOWN }),
            _ => (sample.at, (Ink::of_unready(state), "■")),
        });
        self.draw(UNKNOWN, periods, history.marks.iter().map(|mark| (mark.at, CHANGED)))
    }

    /// The kubelet keeps only a container's last two exits.
    pub fn of_pod(self, pod: &Pod, state: State) -> Line {
        let life = Life::of(pod, TimeDelta::zero(), self.now, false);
        let unready = if pod.ready { Ink::Warn } else { Ink::of_unready(state) };
        let periods = life.iter().flat_map(Life::stages).map(|(stage, at)| match stage {
            LifeStage::Ready | LifeStage::Available => (*at, WELL),
            LifeStage::PreStop | LifeStage::Sigterm => (*at, (Ink::Faint, "┄")),
            LifeStage::Gone | LifeStage::Killed => (*at, (Ink::Plain, " ")),
            _ => (*at, (unready, "■")),
        });
        let exits = pod.containers.iter().flat_map(|it| it.previous.as_deref().into_iter().chain(it.exited()));
        let exits = exits.filter(|exit| exit.code != 0).filter_map(|exit| Some((exit.finished?, (Ink::Bad, "✗"))));
        self.draw((Ink::Plain, " "), periods, exits)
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
            cells[column(at)..].fill(cell);
        }
        for (at, cell) in marks.filter(|(at, _)| (self.window.start..=self.now).contains(at)) {
            cells[column(at)] = cell;
        }
        let runs = cells.chunk_by(|a, b| a == b);
        runs.fold(Line::default(), |strip, run| strip.and_verbatim(run[0].0, run[0].1.repeat(run.len())))
    }
}
