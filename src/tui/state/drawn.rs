//! What the last frame put where, so that clicks and paging can be understood.

use super::board::Pane;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// A list on screen: a pane, or with no pane the list of workloads.
#[derive(Clone, Debug, Default)]
pub struct DrawnList {
    pub pane: Option<Pane>,
    pub columns: std::ops::Range<u16>,
    pub rows: std::ops::Range<u16>,
    /// The screen row of each row of each item that was drawn, with the item's index.
    pub items: Vec<(u16, usize)>,
}

/// A replay's bar, and the width of the line that it is on.
#[derive(Clone, Copy, Debug)]
pub struct DrawnBar {
    pub row: u16,
    pub left: u16,
    pub cells: u16,
    pub room: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Drawn {
    /// Of the whole screen.
    pub width: usize,
    pub scrubber: Option<DrawnBar>,
    pub lists: Vec<DrawnList>,
    /// The text area of the open page.
    pub page: Size,
}

impl DrawnList {
    pub fn first(&self) -> usize {
        self.items.first().map_or(0, |(_, item)| *item)
    }

    /// How many items make a page.
    pub fn page(&self) -> usize {
        self.items.last().map_or(1, |(_, last)| last - self.first()).max(1)
    }
}

impl Drawn {
    pub fn list(&self, pane: Option<Pane>) -> Option<&DrawnList> {
        self.lists.iter().find(|list| list.pane == pane)
    }

    /// The list under the pointer, and the item if there is one.
    pub fn at(&self, column: u16, row: u16) -> Option<(Option<Pane>, Option<usize>)> {
        let list = self.lists.iter().find(|list| list.columns.contains(&column) && list.rows.contains(&row))?;
        Some((list.pane, list.items.iter().find(|(at, _)| *at == row).map(|(_, item)| *item)))
    }
}
