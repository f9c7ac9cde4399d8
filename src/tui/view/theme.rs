//! How meanings look. The terminal's background is not known, so each colour reads on both dark and light.

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};

use crate::document::line::Ink;
use crate::rollout::diagnosis::state::State;
use crate::text;

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub colours: Colours,
    pub ascii: bool,
}

/// What the terminal can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    None,
    /// The 256 of xterm.
    Indexed,
    All,
}

const GREY: Color = Color::from_u32(0x818893);
const BLUE: Color = Color::from_u32(0x4a8fe7);
const GREEN: Color = Color::from_u32(0x36a268);
const AMBER: Color = Color::from_u32(0xc48218);
const RED: Color = Color::from_u32(0xe8565c);
const VIOLET: Color = Color::from_u32(0xa278e0);
const TEAL: Color = Color::from_u32(0x1f9fab);
/// None of them is green, amber or red, which tell of health.
const SERIES: [Color; 6] =
    [BLUE, VIOLET, TEAL, Color::from_u32(0x7880f0), Color::from_u32(0x6a8caf), Color::from_u32(0xd068b0)];
/// The background of the row under the cursor.
const CURSOR: Color = Color::from_u32(0x203a64);
const WHITE: Color = Color::from_u32(0xffffff);
/// What frames and the foot of a chart fade to.
const SLATE: Color = Color::from_u32(0x4a505c);
const DEEP: Color = Color::from_u32(0x1c3c5c);

/// For the titles and frames of panels: those about changes, and those about pods.
pub const CHANGES: Ink = Ink::Series(1);
pub const PODS: Ink = Ink::Series(2);

fn colour(ink: Ink) -> Option<Color> {
    Some(match ink {
        Ink::Plain | Ink::Strong => return None,
        Ink::Faint => GREY,
        Ink::Accent => BLUE,
        Ink::Warn => AMBER,
        Ink::Good => GREEN,
        Ink::Bad => RED,
        Ink::Series(place) => SERIES[usize::from(place) % SERIES.len()],
    })
}

pub fn style(ink: Ink) -> Style {
    let style = Style { fg: colour(ink), ..Style::new() };
    if ink == Ink::Strong { style.bold() } else { style }
}

/// A frame is quieter than what it holds, except the one that has the focus.
pub fn frame(ink: Ink, focused: bool) -> Style {
    Style::new().fg(if focused { BLUE } else { mix(colour(ink).unwrap_or(BLUE), SLATE, 0.75) })
}

fn mix(from: Color, to: Color, share: f32) -> Color {
    let (Color::Rgb(a, b, c), Color::Rgb(x, y, z)) = (from, to) else { return to };
    let part = |from: u8, to: u8| (f32::from(from) * (1.0 - share) + f32::from(to) * share).round() as u8;
    Color::Rgb(part(a, x), part(b, y), part(c, z))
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

/// Makes a bar of the row under the cursor. Its colours are lightened, so that they keep their meanings.
pub fn select(buffer: &mut Buffer, row: Rect) {
    for place in row.positions() {
        if let Some(cell) = buffer.cell_mut(place).filter(|cell| !cell.modifier.contains(Modifier::REVERSED)) {
            (cell.fg, cell.bg) = (mix(cell.fg, WHITE, 0.35), CURSOR);
        }
    }
}

/// Makes old data look old.
pub fn dim(buffer: &mut Buffer, area: Rect) {
    let grey = Style::new().fg(GREY).bg(Color::Reset);
    buffer.set_style(area, grey.remove_modifier(Modifier::BOLD).add_modifier(Modifier::DIM));
}

impl Theme {
    /// Fades a chart's stack from its top down, and a strip from its end back, so that the eye follows both.
    pub fn shade(self, buffer: &mut Buffer) {
        if self.colours != Colours::All {
            return;
        }
        for column in buffer.area.columns() {
            let (mut above, mut light) = (None, 1.0);
            for place in column.positions() {
                let cell = &mut buffer[place];
                let block = matches!(cell.symbol(), "█" | "▉" | "▓").then_some(cell.fg);
                light = if block.is_some() && block == above { light * 0.75 } else { 0.8 };
                above = block;
                if block.is_some() {
                    cell.fg = mix(cell.fg, DEEP, 0.9 * (1.0 - light));
                }
            }
        }
        let is_run = |a: &Cell, b: &Cell| a.symbol() == "■" && a == b;
        for run in buffer.content.chunk_by_mut(is_run).filter(|run| run.len() > 4 && run[0].bg != CURSOR) {
            let length = run.len() as f32;
            for (place, cell) in run.iter_mut().rev().enumerate() {
                cell.fg = mix(cell.fg, DEEP, 0.5 * place as f32 / length);
            }
        }
    }

    /// Takes a finished frame down to what the terminal, or its user, can do with.
    pub fn apply(self, buffer: &mut Buffer) {
        // A frame has few colours, and the search for the nearest is slow.
        let mut nearest = std::collections::HashMap::new();
        let mut indexed = |colour| match colour {
            // The nearest to this one is a green.
            CURSOR => Color::Indexed(237),
            Color::Rgb(r, g, b) => *nearest
                .entry(colour)
                .or_insert_with(|| Color::Indexed(anstyle_lossy::rgb_to_xterm((r, g, b).into()).0)),
            other => other,
        };
        for cell in &mut buffer.content {
            match self.colours {
                Colours::None => {
                    cell.modifier.set(Modifier::DIM, cell.fg == GREY);
                    cell.modifier |= if cell.bg == CURSOR { Modifier::REVERSED } else { Modifier::empty() };
                    (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
                }
                Colours::Indexed => (cell.fg, cell.bg) = (indexed(cell.fg), indexed(cell.bg)),
                Colours::All => {}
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
        '━' | '▉' => '=',
        '╭' | '╮' | '╰' | '╯' | '┏' | '┓' | '┗' | '┛' | '└' | '├' | '✓' | '◐' => '+',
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

#[cfg(test)]
mod tests {
    use super::*;

    /// As WCAG defines it.
    fn contrast(a: Color, b: Color) -> f32 {
        let luminance = |colour| {
            let Color::Rgb(r, g, b) = colour else { panic!("{colour}") };
            let linear = |part: u8| ((f32::from(part) / 255.0 + 0.055) / 1.055).powf(2.4);
            0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05
        };
        (luminance(a) / luminance(b)).max(luminance(b) / luminance(a))
    }

    #[test]
    fn every_colour_reads_on_dark_on_light_and_under_the_cursor() {
        for colour in [GREY, GREEN, AMBER, RED].into_iter().chain(SERIES) {
            assert!(contrast(colour, Color::from_u32(0x1e1e1e)) >= 4.5, "{colour} on dark");
            assert!(contrast(colour, WHITE) >= 3.0, "{colour} on light");
            assert!(contrast(mix(colour, WHITE, 0.35), CURSOR) >= 4.5, "{colour} under the cursor");
        }
    }
}
