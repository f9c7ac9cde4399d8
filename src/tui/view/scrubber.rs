//! The line of a replay or of the rewound past: whether it plays, where it is, and the moments that matter.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::canvas::put;
use super::theme;
use crate::document::line::{Ink, Line, line};
use crate::recording::moments::MomentKind;
use crate::recording::player::Playback;
use crate::rollout::diagnosis::state::State;
use crate::text::span;
use crate::tui::state::drawn::DrawnBar;

pub fn replay(buffer: &mut Buffer, area: Rect, playback: &Playback) -> DrawnBar {
    let Playback { start, end, position, playing, speed, .. } = *playback;
    let state = match playing {
        true => line(Ink::Accent, "► playing"),
        false => line(Ink::Warn, if position == end { "‖ the end" } else { "‖ stopped" }),
    };
    let left = state.and(Ink::Plain, format!(" {speed}×")).pad(16);
    // As wide as it will ever be, so that the bar keeps still.
    let right = line(Ink::Plain, format!(" {:>6}", span(position - start)));
    let right = right.and(Ink::Faint, format!(" / {}", span(end - start)));
    draw(buffer, area, playback, left, right)
}

pub fn rewound(buffer: &mut Buffer, area: Rect, playback: &Playback, present: Option<State>) -> DrawnBar {
    let Playback { end, position, playing, speed, .. } = *playback;
    let when = format!(" PAST {}, {} ago ", position.format("%T"), span(end - position));
    let left = Line::default().and_marked(Ink::Warn, when).pad(27);
    let left = left.then(line(Ink::Accent, if playing { format!(" ► {speed}×") } else { String::new() }).pad(8));
    let present = present.unwrap_or(State::Unknown);
    let right =
        line(Ink::Plain, " now ").and_marked(Ink::of(present), format!(" {} {present} ", theme::symbol(present)));
    draw(buffer, area, playback, left, right.pad(20))
}

fn draw(buffer: &mut Buffer, area: Rect, playback: &Playback, left: Line, right: Line) -> DrawnBar {
    let cells = usize::from(area.width).saturating_sub(left.width() + right.width());
    let drawn =
        DrawnBar { row: area.y, left: area.x + left.width() as u16, cells: cells as u16, room: area.width.into() };
    put(buffer, area, [left.then(bar(playback, cells)).then(right)]);
    drawn
}

fn bar(playback: &Playback, cells: usize) -> Line {
    let mut marks = vec![None; cells];
    for moment in playback.moments.iter() {
        if let Some(mark) = marks.get_mut(playback.cell_of(moment.at, cells)) {
            *mark = Some(moment.kind.min(mark.unwrap_or(MomentKind::Other)));
        }
    }
    let here = playback.cell_of(playback.position, cells);
    marks.into_iter().enumerate().fold(Line::default(), |bar, (cell, mark)| {
        let (ink, symbol) = match mark {
            _ if cell == here => (Ink::Strong, "█"),
            Some(MomentKind::Trouble) => (Ink::Bad, "✗"),
            Some(MomentKind::Release) => (Ink::Accent, "◆"),
            Some(MomentKind::Finished) => (Ink::Good, "✓"),
            Some(MomentKind::Other) => (Ink::Plain, "○"),
            None if cell < here => (Ink::Accent, "━"),
            None => (Ink::Faint, "─"),
        };
        bar.and(ink, symbol)
    })
}
