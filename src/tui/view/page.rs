//! A page that covers the panes, or on a large terminal a preview that stands in front of them.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Margin, Rect};

use super::canvas::{corner, length, padded, panel, put, rule};
use super::theme;
use crate::document::line::{Ink, Line, line};
use crate::rollout::report::Doubt;
use crate::tui::state::drawn::Size;
use crate::tui::state::{App, Page, what_if};

/// The least width of a preview, so that its frame seldom moves as its text changes.
const DIALOG: usize = 104;
/// The frame and the padding, across.
const EDGES: usize = 4;

/// The place of a preview that leaves much of the screen free.
pub fn dialog(area: Rect, page: &Page) -> Option<Rect> {
    let Page::Preview(preview) = page else { return None };
    let lines = &preview.pager.lines;
    // Its frame, a blank row and the button.
    let height = lines.len() + 4;
    if height + 8 > area.height.into() {
        return None;
    }
    let width = lines.iter().chain([&preview.prompt()]).map(|line| line.width() + EDGES).fold(DIALOG, usize::max);
    let below = Rect { y: area.y + 4, height: area.height - 4, ..area };
    let [place, _] = Layout::vertical([length(height), Fill(1)]).areas(below.centered_horizontally(length(width)));
    (width + 16 <= area.width.into()).then_some(place)
}

/// Returns the size of the text.
pub fn draw(buffer: &mut Buffer, area: Rect, app: &App, page: &Page) -> Size {
    let title = match page {
        Page::Text(page) => page.title.clone(),
        Page::Logs(logs) => logs.title(),
        Page::WhatIf(_) => what_if::TITLE.into(),
        Page::Preview(preview) => preview.title(),
    };
    let pager = page.pager();
    let query = if pager.query.is_empty() { String::new() } else { format!("  /{}", pager.query) };
    let secrets = match page {
        _ if pager.revealed => line(Ink::Warn, "  secrets are shown; s masks them"),
        Page::Text(_) | Page::Logs(_) if pager.lines.iter().any(Line::has_masks) => {
            line(Ink::Faint, "  s shows secrets")
        }
        _ => Line::default(),
    };
    let inner = padded(panel(buffer, area, line(Ink::Accent, title).and(Ink::Warn, query).then(secrets), true));
    let prompt = match page {
        Page::Preview(preview) => preview.prompt().wrap_to(inner.width.into(), 2),
        _ => Vec::new(),
    };
    let [text, bottom] = Layout::vertical([Fill(1), length(prompt.len())]).areas(inner);
    let size = Size { width: text.width.into(), height: text.height.into() };
    let (rows, first, last) = pager.visible(size);
    // The button stands under what it confirms, and not at the foot of an empty page.
    let y = bottom.y.min(text.y.saturating_add(u16::try_from(rows.len() + 1).unwrap_or(u16::MAX)));
    put(buffer, Rect { y, ..bottom }, prompt);
    put(buffer, text, rows.iter().cloned());
    if matches!(page, Page::Preview(_)) {
        for (row, content) in text.rows().zip(&rows) {
            match content.text().trim_end() {
                "" => rule(buffer, row),
                chosen if chosen.starts_with('▸') => theme::select(buffer, row.outer(Margin::new(1, 0))),
                _ => {}
            }
        }
    }
    if pager.following {
        corner(buffer, area, line(Ink::Faint, "following"));
    } else if first > 1 || last < pager.lines.len() {
        let keys = if matches!(page, Page::Preview(_)) { ", pgdn for more" } else { "" };
        corner(buffer, area, line(Ink::Faint, format!("{first}–{last} of {}{keys}", pager.lines.len())));
    }
    let stale = app.board.as_ref().is_some_and(|board| board.report.doubt == Some(Doubt::Stale));
    if stale && matches!(page, Page::Text(_) | Page::Logs(_)) {
        theme::dim(buffer, area);
    }
    size
}
