//! Turns the symbols of charts and strips into shades of colour.

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Position;
use ratatui::style::Modifier;

use super::colours::{Hue, Paint};

/// The strength of a layer's top row, and what is left of it in each row below.
const TOP: f32 = 44.0;
const FADE: f32 = 0.78;

/// Each layer becomes a line over a fill that fades, and each limit a dashed line. A chart is known by its axis.
/// With `fine_shades`, each row fades in two steps.
pub fn fill_charts(buffer: &mut Buffer, fine_shades: bool) {
    // For each column, the layer in the row above and how strong it was.
    let mut above = vec![None; buffer.area.width.into()];
    for row in buffer.area.rows() {
        let mut axis = None;
        for (Position { x, y }, above) in row.positions().zip(&mut above) {
            let cell = &mut buffer[(x, y)];
            let (symbol, before) = (cell.symbol().chars().next().unwrap_or(' '), above.take());
            // Stale data is all grey, so only its symbols tell the layers apart.
            let Some(Paint { hue, .. }) = Paint::of(cell.fg).filter(|_| !cell.modifier.contains(Modifier::DIM)) else {
                continue;
            };
            match (symbol, axis) {
                ('┤' | '┼', _) if hue == Hue::Grey => {
                    // An area's line is at the top of its row, so a tick in the middle would miss it.
                    axis = Some(symbol);
                    cell.set_char('│').set_fg(Paint::new(hue, 45).into());
                }
                ('─' | '┄', Some(_)) => drop(cell.set_char(dash(x)).set_fg(Paint::new(hue, 60).into())),
                ('│', _) => axis = None,
                ('█' | '▓' | '▞' | '▒' | '░', None) => drop(cell.set_char('■')),
                ('▁'..='▇', Some(_)) => {
                    cell.fg = Paint::new(hue, 62).into();
                    *above = Some((hue, TOP / FADE));
                }
                ('█' | '▓' | '▞' | '▒' | '░' | '▼', Some(axis)) => {
                    let faded = before.filter(|(layer, _)| *layer == hue).map(|(_, strength)| strength * FADE);
                    let strength = faded.unwrap_or(TOP);
                    let shade = |strength: f32| Paint::new(hue, strength.max(5.0) as u8).into();
                    cell.bg = shade(strength);
                    *above = Some((hue, strength));
                    match faded {
                        _ if symbol == '▼' => cell,
                        None => cell.set_char('▔'),
                        Some(_) if axis == '┼' => cell.set_char(dash(x)).set_fg(Paint::new(hue, 70).into()),
                        Some(_) if fine_shades => cell.set_char('▄').set_fg(shade(strength * FADE.sqrt())),
                        Some(_) => cell.set_char(' '),
                    };
                }
                _ => {}
            }
        }
    }
}

fn dash(column: u16) -> char {
    if column.is_multiple_of(2) { '▔' } else { ' ' }
}

/// A strip grows brighter toward its end, which is the present.
pub fn fade_strips(buffer: &mut Buffer) {
    let is_bar = |cell: &Cell| matches!(cell.symbol(), "■" | "━");
    let is_part = |cell: &Cell| is_bar(cell) || matches!(cell.symbol(), "◆" | "✗" | "▼");
    for strip in buffer.content.chunk_by_mut(|a, b| is_part(a) && is_part(b)).filter(|strip| strip.len() > 4) {
        let length = strip.len().max(16);
        for (age, cell) in strip.iter_mut().rev().enumerate().filter(|(_, cell)| is_bar(cell)) {
            // Amber would turn to brown.
            if let Some(paint) = Paint::of(cell.fg).filter(|paint| paint.hue != Hue::Amber) {
                cell.fg = Paint { strength: (100 - 62 * age / length) as u8, ..paint }.into();
            }
        }
    }
}
