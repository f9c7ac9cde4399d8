//! How meanings look. A frame is drawn in [`Paint`]s, which become colours once it is finished.

mod areas;
mod colours;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};

pub use colours::Rgb;

use crate::document::line::Ink;
use crate::rollout::diagnosis::state::State;
use crate::text;
use colours::{Hue, Paint, Role};

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub colours: Colours,
    pub ascii: bool,
    /// The terminal's own, once it has said.
    pub background: Option<Rgb>,
}

/// What the terminal can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    None,
    /// The 256 of xterm.
    Indexed,
    All,
}

/// For the titles and frames of the panels about pods.
pub const PODS: Ink = Ink::Series(2);

pub fn style(ink: Ink) -> Style {
    match ink {
        Ink::Plain => Style::new(),
        Ink::Strong => Style::new().bold(),
        _ => Style::new().fg(Paint::new(Hue::of(ink), 100).into()),
    }
}

/// A frame is quieter than what it holds, except the one that has the focus.
pub fn frame(ink: Ink, focused: bool) -> Style {
    Style::new().fg(Paint::new(Hue::of(ink), if focused { 100 } else { 42 }).into())
}

pub fn symbol(state: State) -> &'static str {
    match state {
        State::Failed | State::Degraded | State::Stuck => "✗",
        State::Unknown => "?",
        State::Progressing => "►",
        State::Paused | State::Held => "‖",
        State::Draining => "◌",
        State::Complete => "✓",
    }
}

/// Makes a bar of the row under the cursor.
pub fn select(buffer: &mut Buffer, row: Rect) {
    behind(buffer, row, Paint { role: Role::Cursor, ..Paint::new(Hue::Blue, 20) });
}

/// Sets an area apart with a trace of colour. It means nothing, so a terminal that cannot show it goes without.
pub fn tint(buffer: &mut Buffer, area: Rect, ink: Ink) {
    behind(buffer, area, Paint { role: Role::Tint, ..Paint::new(Hue::of(ink), 11) });
}

fn behind(buffer: &mut Buffer, area: Rect, paint: Paint) {
    buffer.set_style(area, Style::new().bg(paint.into()));
}

/// Makes old data look old.
pub fn dim(buffer: &mut Buffer, area: Rect) {
    let grey = style(Ink::Faint).bg(Color::Reset);
    buffer.set_style(area, grey.remove_modifier(Modifier::BOLD).add_modifier(Modifier::DIM));
}

/// Lets a screen fade behind a dialog.
pub fn recede(buffer: &mut Buffer, area: Rect) {
    for place in area.intersection(buffer.area).positions() {
        let cell = &mut buffer[place];
        let ink = Paint::of(cell.fg).unwrap_or(Paint::new(Hue::Text, 100));
        cell.fg = Paint { strength: ink.strength / 5 * 2, ..ink }.into();
        let behind = Paint::of(cell.bg).map(|it| Paint { strength: it.strength / 4, role: Role::Tint, ..it });
        (cell.bg, cell.modifier) = (behind.map_or(Color::Reset, Color::from), Modifier::DIM);
    }
}

impl Theme {
    /// Where there is colour, it takes the place of the symbols that tell a chart's layers apart.
    pub fn shade(self, buffer: &mut Buffer) {
        if self.colours != Colours::None && !self.ascii {
            areas::fill_charts(buffer, self.colours == Colours::All);
        }
        if self.colours == Colours::All {
            areas::fade_strips(buffer);
        }
    }

    /// Takes a finished frame down to what the terminal, or its user, can do with.
    pub fn apply(self, buffer: &mut Buffer) {
        // A frame has few colours, and the search for the nearest of 256 is slow.
        let mut known = std::collections::HashMap::new();
        for cell in &mut buffer.content {
            let paints = (cell.fg, cell.bg);
            if paints != (Color::Reset, Color::Reset) {
                let (ink, behind) = (Paint::of(cell.fg), Paint::of(cell.bg));
                if self.colours == Colours::None {
                    cell.modifier.set(Modifier::DIM, ink.is_some_and(|it| it.hue == Hue::Grey || it.strength < 100));
                    let is_cursor = behind.is_some_and(|it| it.role == Role::Cursor);
                    cell.modifier |= if is_cursor { Modifier::REVERSED } else { Modifier::empty() };
                }
                (cell.fg, cell.bg) = *known.entry(paints).or_insert_with(|| self.colours_of(ink, behind));
            }
            if cell.symbol().len() > 1 && (self.ascii || cell.symbol().contains(text::is_unsafe)) {
                cell.set_char(cell.symbol().chars().next().map_or(' ', ascii));
            }
        }
    }
}

fn ascii(symbol: char) -> char {
    match symbol {
        '─' | '┄' | '–' | '—' => '-',
        '│' | '┃' | '‖' | '┤' => '|',
        '━' | '▞' => '=',
        '╭' | '╮' | '╰' | '╯' | '┼' | '└' | '├' | '✓' | '◐' => '+',
        '█' | '●' | '■' | '▅' | '▆' | '▇' => '#',
        '▓' => '%',
        '·' => '.',
        '░' => ':',
        '▫' | '□' | '▁' | '▂' | '▃' | '▄' => '_',
        '○' | '▒' => 'o',
        '◌' | '…' => '~',
        '→' | '›' | '▸' | '►' => '>',
        '←' => '<',
        '↑' => '^',
        '↓' | '▼' => 'v',
        '✗' | '×' => 'x',
        '◆' => '*',
        _ => '?',
    }
}
