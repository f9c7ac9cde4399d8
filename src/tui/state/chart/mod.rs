//! Pods over time, stacked by revision, between the strategy's two limits.
//!
//! ```text
//!          8 ┤     ░░░░
//!  at most 6 ┤┄┄▒▒▒▒▒▒▒▄▄▄┄┄┄┄┄
//! at least 4 ┼█████▓▓▓▓▓▓▓▓▓▓▓▓
//!          2 ┤█████████▓▓▓▓▓▓▓▓
//!   14:00:00 └◆ release 14:02:31
//! ```
//!
//! Every row stands for as many pods. A dip under the lower limit has a symbol of its own, so that one missing pod
//! in thousands is still seen.

mod palette;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use palette::{Layer, Palette};
pub use window::Window;

use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::state::State;
use crate::rollout::tracker::{Certainty, MarkKind, PodHistory, Sample};
use crate::rollout::{Count, Time};

const PART_BLOCKS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];

pub struct Chart<'a> {
    /// Of one workload, or of each in a release.
    histories: &'a [PodHistory],
    palette: &'a Palette,
    window: Window,
    floor: Count,
    ceiling: Count,
    /// The most pods in the window, or the upper limit.
    top: Count,
    /// For the pods that are not available.
    unready: Ink,
}

/// A chart as text, and what its symbols mean.
pub struct Drawing {
    pub lines: Vec<Line>,
    pub legend: Vec<Line>,
    /// The column at which its time begins.
    pub margin: usize,
}

/// The pods in the time of one column.
#[derive(Default)]
struct Column {
    stack: BTreeMap<Layer, Count>,
    is_short: bool,
    is_reconstructed: bool,
    is_unseen: bool,
}

/// How the pods are spread over the rows. One of the first two is 1.
#[derive(Clone, Copy)]
struct Scale {
    pods_in_a_row: Count,
    rows_for_a_pod: Count,
    rows: Count,
}

impl Scale {
    fn new(top: Count, room: Count) -> Self {
        let (pods_in_a_row, rows_for_a_pod) = ((top + room - 1) / room, (room / top).clamp(1, 3));
        Self { pods_in_a_row, rows_for_a_pod, rows: (top + pods_in_a_row - 1) / pods_in_a_row * rows_for_a_pod }
    }

    /// The row in which a stack of so many pods ends. The lowest is 1.
    fn row_of(self, pods: Count) -> Count {
        (pods + self.pods_in_a_row - 1) / self.pods_in_a_row * self.rows_for_a_pod
    }

    /// How many pods are under a row, and how many reach to its top.
    fn span(self, row: Count) -> (Count, Count) {
        let below = (row - 1) / self.rows_for_a_pod * self.pods_in_a_row;
        (below, below + self.pods_in_a_row)
    }
}

impl<'a> Chart<'a> {
    pub fn new(histories: &'a [PodHistory], palette: &'a Palette, window: Window) -> Self {
        let (mut floor, mut ceiling, mut top) = (0, 0, 0);
        for history in histories {
            let samples = between(history, window.start, window.end, true);
            let Some(last) = samples.last() else { continue };
            floor += last.limits.floor();
            ceiling += last.limits.ceiling();
            top += samples.iter().map(|sample| sample.total()).fold(last.limits.ceiling(), Count::max);
        }
        Self { histories, palette, window, floor, ceiling, top: top.max(1), unready: Layer::Starting.symbol().0 }
    }

    /// The pods that are not available get the colour that they have in the lists.
    pub fn in_state(self, state: State) -> Self {
        Self { unready: Ink::of_unready(state), ..self }
    }

    fn ink(&self, layer: Layer) -> Ink {
        if layer == Layer::Starting { self.unready } else { layer.symbol().0 }
    }

    /// A row for each pod, and the axis.
    pub fn full_height(&self) -> usize {
        self.top as usize + 1
    }

    /// And whether the axis has room.
    fn scale(&self, height: usize) -> (Scale, bool) {
        let has_axis = height > 3 || height >= self.full_height();
        (Scale::new(self.top, (height - usize::from(has_axis)).max(1) as Count), has_axis)
    }

    pub fn draw(&self, width: usize, height: usize) -> Drawing {
        let (scale, has_axis) = self.scale(height);
        let labels: Vec<_> = (1..=scale.rows).map(|row| (row, self.label(row, scale))).collect();
        let margin = labels.iter().map(|(_, label)| label.width()).fold("14:00:00".len(), usize::max);
        let count = width.saturating_sub(margin + 2);
        let columns: Vec<_> = (0..count).map(|column| self.column(column, count)).collect();

        let (mut lines, mut layers) = (Vec::new(), BTreeSet::new());
        for (row, label) in labels.into_iter().rev() {
            let (tick, limit) = match row {
                row if row == scale.row_of(self.floor) => (" ┼", "─"),
                row if row == scale.row_of(self.ceiling) => (" ┤", "┄"),
                _ => (" ┤", " "),
            };
            let mut text = Line::default().pad(margin - label.width()).then(label).and(Ink::Faint, tick);
            for column in &columns {
                let cell = self.cell(column, row, scale);
                layers.extend(cell.map(|(layer, _)| layer));
                let empty = (Ink::Faint, if column.is_unseen { " " } else { limit });
                let (ink, symbol) = cell.map_or(empty, |(layer, symbol)| (self.ink(layer), symbol));
                text = text.and_verbatim(ink, symbol);
            }
            lines.push(text);
        }
        if has_axis {
            let start = format!("{:>margin$} └", self.window.start.format("%T").to_string());
            lines.push(line(Ink::Faint, start).then(self.axis(&columns)));
        }

        let entry =
            |layer| line(self.ink(layer), layer.symbol().1).and(Ink::Faint, format!(" {}", self.palette.name(layer)));
        let mut legend: Vec<_> = layers.into_iter().map(entry).collect();
        if columns.iter().any(|column| column.is_reconstructed) {
            legend.push(line(Ink::Faint, "· reconstructed"));
        }
        Drawing { lines, legend, margin: margin + 2 }
    }

    fn label(&self, row: Count, scale: Scale) -> Line {
        let (floor, ceiling, (_, pods)) = (self.floor, self.ceiling, scale.span(row));
        match (row == scale.row_of(floor), row == scale.row_of(ceiling)) {
            (true, true) if floor == ceiling => line(Ink::Plain, format!("wanted {floor}")),
            (true, true) => line(Ink::Plain, format!("{floor} to {ceiling}")),
            (true, false) => line(Ink::Plain, format!("at least {floor}")),
            (false, true) => line(Ink::Plain, format!("at most {ceiling}")),
            _ if row == scale.row_of(pods) && (scale.rows <= 8 || scale.rows_for_a_pod > 1 || row % 2 == 0) => {
                line(Ink::Faint, pods.to_string())
            }
            _ => Line::default(),
        }
    }

    /// Of each workload, the deepest dip in the column's time, or else the most pods.
    fn column(&self, at: usize, columns: usize) -> Column {
        let (from, to) = (self.window.time_of(at, columns), self.window.time_of(at + 1, columns));
        let mut column = Column::default();
        for history in self.histories {
            let samples = between(history, from, to, at + 1 == columns).iter();
            let Some(sample) = samples.max_by_key(|sample| (sample.shortfall(), sample.total())) else { continue };
            let available = sample.available.iter().map(|(key, count)| (self.palette.layer(key), *count));
            let others = [(Layer::Starting, sample.starting), (Layer::Terminating, sample.terminating)];
            // Before a member's first sample, only its available pods are taken to have been there.
            for (layer, count) in available.chain(others.into_iter().filter(|_| sample.at <= to)) {
                *column.stack.entry(layer).or_default() += count;
            }
            column.is_short |= sample.shortfall() > 0;
            column.is_reconstructed |= sample.certainty == Certainty::Reconstructed;
            column.is_unseen |= sample.certainty != Certainty::Seen;
        }
        column
    }

    /// The layer that has most of the cell. Where the stack ends inside the cell, a part block shows how far it goes.
    fn cell(&self, column: &Column, row: Count, scale: Scale) -> Option<(Layer, &'static str)> {
        let is_floor = row == scale.row_of(self.floor);
        if column.is_short && is_floor {
            return Some((Layer::TooFew, Layer::TooFew.symbol().1));
        }
        let ((bottom, top), mut height) = (scale.span(row), 0);
        let shares = column.stack.iter().map(|(layer, count)| {
            height += count;
            (height.min(top) - (height - count).max(bottom), *layer)
        });
        // The row of the minimum shows the available pods that meet it.
        let rank = |&(share, layer): &(Count, Layer)| (is_floor && layer <= Layer::Available, share, layer);
        let (_, layer) = shares.filter(|(share, _)| *share > 0).max_by_key(rank)?;
        let eighths = ((height - bottom) * 8 / scale.pods_in_a_row).max(1) as usize;
        Some((layer, PART_BLOCKS.get(eighths - 1).copied().unwrap_or(layer.symbol().1)))
    }

    fn axis(&self, columns: &[Column]) -> Line {
        let Window { start, end } = self.window;
        let plain = |column: &Column| (Ink::Faint, if column.is_reconstructed { '·' } else { '─' });
        let mut cells: Vec<_> = columns.iter().map(plain).collect();
        let mut labels = Vec::new();
        for mark in self.histories.iter().flat_map(|it| it.marks.iter()).filter(|mark| (start..=end).contains(&mark.at))
        {
            let (ink, symbol, name) = match mark.kind {
                MarkKind::Release => (Ink::CHANGE, '◆', " release "),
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

/// The samples that held at some time from `from` until `to`.
fn between(history: &PodHistory, from: Time, to: Time, including_end: bool) -> &[Arc<Sample>] {
    let first = history.samples.partition_point(|sample| sample.at <= from).saturating_sub(1);
    let end = history.samples.partition_point(|sample| sample.at < to || (including_end && sample.at == to));
    history.samples.get(first..end.max(first + 1)).unwrap_or_default()
}

impl Drawing {
    /// The legend in one line. The revisions give way first, since their rows have their symbols too.
    pub fn legend_within(&self, width: usize) -> Option<Line> {
        let from = |first| self.legend.iter().skip(first).cloned().reduce(|all, it| all.and(Ink::Plain, "  ").then(it));
        (0..self.legend.len()).filter_map(from).find(|legend| legend.width() + 1 < width)
    }
}
