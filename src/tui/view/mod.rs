//! Draws the app, and does no I/O. `board.rs` has a picture of the screen.

mod application;
mod board;
mod budgets;
mod canvas;
mod check;
mod footer;
mod header;
mod overview;
mod page;
mod pending;
mod places;
mod pods;
mod release;
mod release_panels;
mod revisions;
mod scrubber;
mod steps;
mod terminating;
#[cfg(test)]
mod tests;
mod theme;
mod traffic;
mod verdict;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::Layout;

pub use board::has_extras;
pub use theme::Theme;

use crate::document::line::{Ink, line};
use crate::tui::state::App;
use crate::tui::state::drawn::Drawn;
use canvas::{length, padded, put};

pub fn draw(buffer: &mut Buffer, app: &App, theme: Theme) -> Drawn {
    let mut drawn = Drawn { width: buffer.area.width.into(), ..Drawn::default() };
    let width = usize::from(padded(buffer.area).width);
    // A part is shown only while more than so many rows are left, so the smallest terminals keep the verdict.
    let mut left = usize::from(buffer.area.height);
    let mut rows_if_over = |least: usize, rows: usize| {
        let rows = if left > least { rows } else { 0 };
        left -= rows;
        length(rows)
    };
    let footer = footer::footer(app, width);
    let header_rows = rows_if_over(if app.is_rewound() { 0 } else { 2 }, 1);
    let footer_rows = rows_if_over(5, footer.len());
    let scrubber_rows = rows_if_over(5, usize::from(app.playback.is_some() && !app.is_rewound()));
    let caption_rows = rows_if_over(16, if app.caption.is_empty() || app.shows_help() { 0 } else { 2 });
    let headline_rows =
        rows_if_over(8, usize::from((app.board.is_some() || app.release().is_some()) && !app.pages.is_empty()));
    let [header_area, headline_area, area, caption_area, scrubber_area, footer_area] =
        Layout::vertical([header_rows, headline_rows, Fill(1), caption_rows, scrubber_rows, footer_rows])
            .areas(buffer.area);

    // The past takes the header's place, so that the rest is drawn just as it was.
    match app.playback.as_ref().filter(|_| app.is_rewound()) {
        Some(playback) => {
            drawn.scrubber = Some(scrubber::rewound(buffer, padded(header_area), playback, app.announced))
        }
        None => put(buffer, padded(header_area), [header::header(app, width)]),
    }
    put(buffer, padded(footer_area), footer);
    if let Some(playback) = app.playback.as_ref().filter(|_| !scrubber_area.is_empty()) {
        drawn.scrubber = Some(scrubber::replay(buffer, padded(scrubber_area), playback));
    }
    let caption = line(Ink::Accent, "┃ ").hang().and(Ink::Plain, &app.caption);
    put(buffer, padded(caption_area), caption.wrap_to(width, 2));
    match (app.pages.last(), &app.board, &app.list) {
        (Some(open), board, _) => {
            let of_release = || app.release().map(|release| release::headline(release, width));
            put(
                buffer,
                padded(headline_area),
                board.as_ref().map(|board| verdict::headline(board, width)).or_else(of_release),
            );
            drawn.page = page::draw(buffer, area, app, open);
        }
        (_, Some(board), _) => drawn.lists = board::draw(buffer, area, app, board),
        (.., Some(list)) => drawn.lists.push(release::draw(buffer, area, app, list)),
        _ => drawn.lists = app.overview.iter().flat_map(|it| overview::draw(buffer, area, app, it)).collect(),
    }
    theme.apply(buffer);
    drawn
}
