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
mod strip;
mod terminating;
#[cfg(test)]
mod tests;
mod theme;
mod traffic;
mod verdict;
mod why;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::widgets::{Clear, Widget};

pub use board::has_extras;
pub use theme::{Colours, Rgb, Theme};

use crate::document::line::{Ink, line};
use crate::tui::state::App;
use crate::tui::state::drawn::{Drawn, DrawnList};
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
    theme::tint(buffer, footer_area, Ink::Faint);
    if let Some(playback) = app.playback.as_ref().filter(|_| !scrubber_area.is_empty()) {
        drawn.scrubber = Some(scrubber::replay(buffer, padded(scrubber_area), playback));
    }
    let caption = line(Ink::Accent, "┃ ").hang().and(Ink::Plain, &app.caption);
    put(buffer, padded(caption_area), caption.wrap_to(width, 2));
    match app.pages.last() {
        None => {
            drawn.lists = screen(buffer, area, app);
            theme.shade(buffer);
        }
        Some(open) => {
            let dialog = page::dialog(area, open);
            if let Some(dialog) = dialog {
                screen(buffer, headline_area.union(area), app);
                theme.shade(buffer);
                theme::recede(buffer, area);
                Clear.render(dialog.outer(Margin::new(1, 0)), buffer);
            } else {
                let of_release = || app.release().map(|release| release::headline(release, width));
                let headline = app.board.as_ref().map(|board| verdict::headline(board, width)).or_else(of_release);
                let state = app.board.as_ref().map(|it| it.report.state()).or(app.release().map(|it| it.state));
                if let Some((headline, state)) = headline.zip(state) {
                    verdict::band(buffer, headline_area, vec![headline], state);
                }
            }
            drawn.page = page::draw(buffer, dialog.unwrap_or(area), app, open);
        }
    }
    theme.apply(buffer);
    drawn
}

/// The workload, the release or the first screen: whichever is in front.
fn screen(buffer: &mut Buffer, area: Rect, app: &App) -> Vec<DrawnList> {
    match (&app.board, &app.list) {
        (Some(board), _) => board::draw(buffer, area, app, board),
        (_, Some(list)) => vec![release::draw(buffer, area, app, list)],
        _ => app.overview.iter().flat_map(|overview| overview::draw(buffer, area, app, overview)).collect(),
    }
}
