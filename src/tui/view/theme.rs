//! How meanings look. No background is ever set, and each colour reads on both dark and light terminals.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};

use crate::document::line::Ink;
use crate::rollout::diagnosis::state::State;
use crate::text;

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub colour: bool,
    pub ascii: bool,
}

const GREY: Color = Color::Indexed(244);
/// None of them is green, orange or red, which tell of health.
const SERIES: [u8; 6] = [33, 134, 37, 99, 67, 169];

pub fn style(ink: Ink) -> Style {
    match ink {
        Ink::Plain => Style::new(),
        Ink::Strong => Style::new().bold(),
        Ink::Faint => Style::new().fg(GREY),
        // A palette's own blue or red is often lost on black, and its yellow on white.
        Ink::Accent => Style::new().fg(Color::Indexed(33)),
        Ink::Warn => Style::new().fg(Color::Indexed(172)),
        Ink::Good => Style::new().fg(Color::Green),
        Ink::Bad => Style::new().fg(Color::Indexed(196)),
        Ink::Series(place) => Style::new().fg(Color::Indexed(SERIES[usize::from(place) % SERIES.len()])),
    }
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

/// Makes old data look old.
pub fn dim(buffer: &mut Buffer, area: Rect) {
    buffer.set_style(area, Style::new().fg(GREY).remove_modifier(Modifier::BOLD).add_modifier(Modifier::DIM));
}

impl Theme {
    /// Takes a finished frame down to what the terminal, or its user, can do with.
    pub fn apply(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if !self.colour {
                cell.modifier.set(Modifier::DIM, cell.fg == GREY);
                cell.fg = Color::Reset;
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
        '━' | '▓' => '=',
        '╭' | '╮' | '╰' | '╯' | '┏' | '┓' | '┗' | '┛' | '└' | '✓' | '◐' => '+',
        '█' | '▌' | '●' | '■' | '▅' | '▆' | '▇' => '#',
        '▉' => '%',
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
