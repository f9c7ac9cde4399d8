//! Scrolls, wraps and searches lines. Only what is on screen is ever wrapped.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::action::Action;
use super::drawn::Size;
use crate::document::line::{Line, matches};

/// A line, and a row of it once wrapped.
type Position = (usize, usize);

#[derive(Debug, Default)]
pub struct Pager {
    pub lines: VecDeque<Line>,
    pub query: String,
    /// Stays at the end as lines arrive.
    pub following: bool,
    /// Secrets are shown in place of their masks.
    pub revealed: bool,
    unwrapped: bool,
    /// Reaching the end starts following again.
    tails: bool,
    top: Position,
    left: usize,
    /// The line of the current match, which near the end cannot be scrolled to the top.
    found: Option<usize>,
}

impl Pager {
    pub fn new(lines: Vec<Line>) -> Self {
        Self { lines: lines.into(), ..Self::default() }
    }

    pub fn tailing() -> Self {
        Self { following: true, tails: true, ..Self::default() }
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| self.shown(line).text()).collect::<Vec<_>>().join("\n")
    }

    fn shown<'a>(&self, line: &'a Line) -> Cow<'a, Line> {
        if self.revealed { Cow::Owned(line.revealed()) } else { Cow::Borrowed(line) }
    }

    /// Drops the first line without moving what is on screen.
    pub fn drop_first(&mut self) {
        self.lines.pop_front();
        self.top.0 = self.top.0.saturating_sub(1);
        self.found = self.found.and_then(|at| at.checked_sub(1));
    }

    /// The rows on screen, and the numbers of the first and last line among them.
    pub fn visible(&self, size: Size) -> (Vec<Line>, usize, usize) {
        let (first, skip) = self.start(size);
        let rows = self.lines.iter().enumerate().skip(first).flat_map(|(at, line)| {
            let line = self.shown(line);
            let line = if self.query.is_empty() { line.into_owned() } else { line.highlight(&self.query) };
            let rows = if self.unwrapped { vec![line.columns(self.left, size.width)] } else { line.wrap(size.width) };
            rows.into_iter().map(move |row| (at, row))
        });
        let (numbers, rows): (Vec<_>, Vec<_>) = rows.skip(skip).take(size.height).unzip();
        (rows, first + 1, numbers.last().map_or(0, |last| last + 1))
    }

    pub fn act(&mut self, action: Action, size: Size) {
        let page = size.height.saturating_sub(1).max(1) as isize;
        match action {
            Action::Up => self.scroll(-1, size),
            Action::Down => self.scroll(1, size),
            Action::PageUp => self.scroll(-page, size),
            Action::PageDown => self.scroll(page, size),
            Action::Top => self.stop_at(0),
            Action::Bottom => {
                self.top = self.end(size);
                self.following = self.tails;
            }
            Action::Left => self.left = self.left.saturating_sub(8),
            Action::Right if self.unwrapped => self.left += 8,
            Action::Reveal => self.revealed = !self.revealed,
            Action::Wrap => {
                self.unwrapped = !self.unwrapped;
                self.left = 0;
                self.top.1 = 0;
            }
            _ => {}
        }
    }

    pub fn search(&mut self, query: &str) {
        self.query = query.into();
        self.found = None;
    }

    /// Moves to the next match in either direction, round the end. False if there is none.
    pub fn find(&mut self, forward: bool, size: Size) -> bool {
        let count = self.lines.len();
        let from = match self.found {
            Some(at) if forward => at + 1,
            Some(at) => at,
            None if self.following => count,
            None => self.start(size).0,
        };
        let order = (0..count).map(|step| if forward { from + step } else { from + count - 1 - step } % count);
        let hit = |at: &usize| self.lines.get(*at).is_some_and(|line| matches(&self.shown(line).text(), &self.query));
        self.found = order.into_iter().find(hit).filter(|_| !self.query.is_empty());
        if let Some(at) = self.found {
            self.stop_at(at);
        }
        self.found.is_some()
    }

    fn stop_at(&mut self, line: usize) {
        self.top = (line, 0);
        self.following = false;
    }

    fn height(&self, line: usize, size: Size) -> usize {
        self.lines.get(line).filter(|_| !self.unwrapped).map_or(1, |line| self.shown(line).wrap(size.width).len())
    }

    fn start(&self, size: Size) -> Position {
        if self.following { self.end(size) } else { self.top.min(self.end(size)) }
    }

    /// The position that puts the last row at the bottom.
    fn end(&self, size: Size) -> Position {
        self.back((self.lines.len(), 0), size.height, size)
    }

    fn back(&self, (mut line, mut row): Position, mut by: usize, size: Size) -> Position {
        while by > row && line > 0 {
            by -= row;
            line -= 1;
            row = self.height(line, size);
        }
        (line, row.saturating_sub(by))
    }

    fn scroll(&mut self, by: isize, size: Size) {
        let (mut line, mut row) = self.back(self.start(size), by.min(0).unsigned_abs(), size);
        for _ in 0..by {
            row += 1;
            if row >= self.height(line, size) {
                line += 1;
                row = 0;
            }
        }
        self.top = (line, row).min(self.end(size));
        self.following = self.tails && self.top == self.end(size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::line::{Ink, line};

    const SIZE: Size = Size { width: 5, height: 2 };

    fn shown(pager: &Pager) -> Vec<String> {
        pager.visible(SIZE).0.iter().map(Line::text).collect()
    }

    #[test]
    fn scrolls_by_wrapped_rows_and_follows_again_at_the_end() {
        let mut pager = Pager::tailing();
        pager.lines.extend(["one", "two three four"].map(|text| line(Ink::Plain, text)));
        assert_eq!(shown(&pager), ["three", "four"]);
        pager.act(Action::Up, SIZE);
        pager.lines.push_back(line(Ink::Plain, "five"));
        assert_eq!(shown(&pager), ["two", "three"]);
        pager.act(Action::PageDown, SIZE);
        pager.act(Action::Down, SIZE);
        pager.lines.push_back(line(Ink::Plain, "six"));
        assert_eq!(shown(&pager), ["five", "six"]);
    }

    #[test]
    fn search_goes_round_the_end() {
        let mut pager = Pager::new(["ab", "x", "AB2", "y", "z"].map(|text| line(Ink::Plain, text)).into());
        pager.search("ab");
        let tops: Vec<_> = (0..3).map(|_| pager.find(true, SIZE).then(|| shown(&pager).remove(0)).unwrap()).collect();
        assert_eq!(tops, ["ab", "AB2", "ab"]);
    }
}
