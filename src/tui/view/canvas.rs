//! What every part draws with: lines, framed panels, and lists that lay out only their visible rows.

use std::cell::RefCell;
use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Flex, Layout, Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text;
use ratatui::widgets::{self, Block, BorderType, Borders, LineGauge, Table, Widget};

use super::theme;
use crate::document::line::{Ink, Line, Span, line};
use crate::tui::state::drawn::DrawnList;

/// The rows or columns that a panel's frame takes.
pub const FRAME: usize = 2;

fn styled(line: &Line) -> text::Line<'static> {
    let span = |span: &Span| {
        let style = theme::style(span.ink);
        let style = if span.marked { style.add_modifier(Modifier::REVERSED | Modifier::BOLD) } else { style };
        text::Span::styled(span.text().to_owned(), style)
    };
    line.spans().iter().map(span).collect()
}

/// Each line on a row of its own, cut to fit.
pub fn put(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Line>) {
    let area = area.intersection(buffer.area);
    for (row, line) in area.rows().zip(lines) {
        buffer.set_line(row.x, row.y, &styled(&line.clip(row.width.into())), row.width);
    }
}

pub fn length(cells: usize) -> Constraint {
    Constraint::Length(cells.try_into().unwrap_or(u16::MAX))
}

pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// A frame in the colour of its title. Heavy dashes tell the focus without colour. Returns the room inside.
pub fn panel(buffer: &mut Buffer, area: Rect, title: Line, focused: bool) -> Rect {
    let name = title.spans().iter().position(|span| span.ink != Ink::Faint).unwrap_or(0);
    let ink = title.spans().get(name).map_or(Ink::Plain, |span| span.ink);
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(theme::frame(ink, focused));
    let inner = block.inner(area);
    block.render(area, buffer);
    let bold: usize = title.spans().iter().take(name + 1).map(|span| span.text().chars().count()).sum();
    let [before, after] = if focused { ["━ ", " ━"] } else { [" "; 2] };
    let title = title.clip(usize::from(area.width).saturating_sub(6));
    let title = line(ink, before).then(title).and(ink, after);
    let edge = Rect { height: 1, ..padded(area) }.intersection(padded(area));
    let cells =
        |from: usize, cells: usize| Rect { x: edge.x + from as u16, width: cells as u16, ..edge }.intersection(edge);
    buffer.set_style(cells(0, title.width()), Style::reset());
    buffer.set_style(cells(before.chars().count(), bold), theme::style(Ink::Strong));
    put(buffer, edge, [title]);
    inner
}

/// A quiet line between two parts of a panel.
pub fn rule(buffer: &mut Buffer, row: Rect) {
    Block::new().borders(Borders::TOP).border_style(theme::frame(Ink::Accent, false)).render(row, buffer);
}

/// Sets a remark into the right of a panel's bottom edge.
pub fn corner(buffer: &mut Buffer, panel: Rect, remark: Line) {
    let remark = line(Ink::Faint, " ").then(remark).and(Ink::Faint, " ");
    let edge = padded(panel).rows().next_back().unwrap_or_default();
    let [place] = Layout::horizontal([length(remark.width() + 1)]).flex(Flex::End).areas(edge);
    buffer.set_style(Rect { width: place.width.saturating_sub(1), ..place }, Style::reset());
    put(buffer, place, [remark]);
}

/// What a list shows. Lines above and below the items stay put while these scroll.
pub struct Rows<'a> {
    pub head: Vec<Row>,
    pub columns: Vec<Constraint>,
    pub count: usize,
    /// Of the whole list, which these items begin. It may not be known.
    pub total: Option<usize>,
    pub item: Box<dyn Fn(usize) -> Vec<Row> + 'a>,
    /// The rows of the items that have been measured, which the layout asks for several times.
    pub measured: RefCell<BTreeMap<usize, Vec<Row>>>,
    /// Shown as far as the items leave room.
    pub foot: Vec<Line>,
    /// Set into the frame, unless the list has to say how far it is scrolled.
    pub legend: Option<Line>,
}

impl<'a> Rows<'a> {
    pub fn new<R: Into<Row>>(count: usize, item: impl Fn(usize) -> Vec<R> + 'a) -> Self {
        let item = Box::new(move |at: usize| item(at).into_iter().map(Into::into).collect::<Vec<Row>>());
        let measured = RefCell::default();
        Self {
            head: Vec::new(),
            columns: Vec::new(),
            count,
            total: Some(count),
            item,
            measured,
            foot: Vec::new(),
            legend: None,
        }
    }

    pub fn remark(text: &str, width: usize) -> Self {
        let head = line(Ink::Faint, text).wrap(width).into_iter().map(Row::Text).collect();
        Self { head, ..Self::new(0, |_| Vec::<Row>::new()) }
    }

    /// The rows that it would fill, counting no further than `most`.
    pub fn height(&self, most: usize) -> usize {
        let items = (0..self.count).flat_map(|at| 0..self.height_of(at)).take(most).count();
        (self.head.len() + items + self.foot.len()).min(most)
    }

    fn height_of(&self, at: usize) -> usize {
        self.measured.borrow_mut().entry(at).or_insert_with(|| (self.item)(at)).len()
    }

    /// Draws inside the panel at `outer`, keeping the cursor in view and otherwise starting from item `first`.
    pub fn draw(self, buffer: &mut Buffer, outer: Rect, cursor: usize, marked: bool, first: usize) -> DrawnList {
        let inner = outer.inner(Margin::new(1, 1));
        // A heading never takes the last row from the items.
        let head = self.head.len().min(usize::from(inner.height).saturating_sub(usize::from(self.count > 0)));
        let room = usize::from(inner.height) - head;
        let first = self.first_visible(first.min(cursor), cursor, room);
        let rows_of = |at| self.measured.borrow_mut().remove(&at).unwrap_or_else(|| (self.item)(at));
        let rows = (first..self.count).flat_map(|at| rows_of(at).into_iter().map(move |row| (at, row)));
        let (items, lines): (Vec<_>, Vec<_>) = rows.take(room).unzip();
        let [top, list, bottom] =
            Layout::vertical([length(head), length(lines.len()), Constraint::Fill(1)]).areas(inner);
        let head = padded(top).rows().zip(self.head);
        for (area, row) in head.chain(padded(list).rows().zip(lines)) {
            row.draw(buffer, area, &self.columns);
        }
        put(buffer, padded(bottom), self.foot.iter().cloned());
        let items: Vec<_> = (list.top()..list.bottom()).zip(items).collect();
        if let Some((y, _)) = items.iter().find(|(_, at)| marked && *at == cursor) {
            let row = Rect { y: *y, height: 1, ..list };
            put(buffer, Rect { width: 1, ..row }, [line(Ink::Plain, "▸")]);
            theme::select(buffer, row);
        }
        let shown = items.last().map_or(0, |(_, last)| last + 1);
        if room > 0 && (first > 0 || shown < self.count) {
            let total = self.total.map_or("many".into(), |total| total.to_string());
            corner(buffer, outer, line(Ink::Faint, format!("{}–{shown} of {total}", first + 1)));
        } else if let Some(legend) = self.legend {
            corner(buffer, outer, legend);
        }
        DrawnList { pane: None, columns: outer.left()..outer.right(), rows: outer.top()..outer.bottom(), items }
    }

    fn first_visible(&self, first: usize, cursor: usize, room: usize) -> usize {
        // The earliest item from which everything up to `last` fits.
        let ending_at = |last: usize| {
            let mut used = 0;
            let fits = |at: &usize| {
                used += self.height_of(*at);
                used <= room
            };
            (0..=last).rev().take_while(fits).last().unwrap_or(last)
        };
        match self.count.checked_sub(1) {
            Some(last) if cursor > 0 => first.max(ending_at(cursor.min(last))).min(ending_at(last)),
            _ => 0,
        }
    }
}

/// One row of a list.
#[derive(Clone)]
pub enum Row {
    Text(Line),
    /// In the list's columns.
    Cells(Vec<Line>),
    Gauge(Gauge),
}

/// A bar of `cells`, with `part / whole` of it filled, between two texts.
#[derive(Clone)]
pub struct Gauge {
    pub label: Line,
    pub ink: Ink,
    pub part: i64,
    pub whole: i64,
    pub cells: usize,
    pub after: Line,
}

impl From<Line> for Row {
    fn from(line: Line) -> Self {
        Self::Text(line)
    }
}

impl Row {
    fn draw(self, buffer: &mut Buffer, area: Rect, columns: &[Constraint]) {
        match self {
            Self::Text(line) => put(buffer, area, [line]),
            Self::Cells(cells) => {
                // A name in red is that of something in trouble.
                if cells.first().is_some_and(|name| name.spans().last().is_some_and(|span| span.ink == Ink::Bad)) {
                    theme::tint(buffer, area.outer(Margin::new(1, 0)), Ink::Bad);
                }
                let widths = Layout::horizontal(columns).spacing(1).split(area);
                let cells = cells
                    .into_iter()
                    .zip(widths.iter())
                    .map(|(cell, room)| styled(&cell.clip_changes(room.width.into())));
                Widget::render(Table::new([widgets::Row::new(cells)], columns), area, buffer);
            }
            Self::Gauge(Gauge { label, ink, part, whole, cells, after }) => {
                let [bar, rest] =
                    Layout::horizontal([length(label.width() + 1 + cells), Constraint::Fill(1)]).areas(area);
                // Anything above nothing shows.
                let least = if part > 0 { 1.01 / cells.max(1) as f64 } else { 0.0 };
                LineGauge::default()
                    .label(styled(&label))
                    .ratio((part as f64 / whole.max(1) as f64).max(least).min(1.0))
                    .filled_symbol("━")
                    .filled_style(theme::style(ink))
                    .unfilled_symbol("─")
                    .unfilled_style(theme::style(Ink::Faint))
                    .render(bar, buffer);
                put(buffer, rest, [after]);
            }
        }
    }
}
