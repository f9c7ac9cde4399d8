//! What stands under the members of a release: the evidence, its pods over time, what changed, and its revisions.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{corner, length, padded, panel, put};
use crate::change::offer::Choice;
use crate::change::preview;
use crate::document::Document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::causes::Severity;
use crate::rollout::report::release::{ReleaseReport, SharedCause};
use crate::tui::state::chart::{Chart, Palette, Window};
use crate::tui::state::list::List;
use crate::tui::state::pages;

/// From this width the chart stands beside the diagnosis.
const WIDE: usize = 110;
pub const FRAME: usize = 2;
/// These two count their frames.
pub const SMALLEST_PANEL: usize = 5;
const TALLEST_CHART: usize = 16;

/// The evidence, the chart and what changed, as far as they have room and something to say.
pub fn details(buffer: &mut Buffer, area: Rect, list: &List) {
    let (release, height) = (&list.release, usize::from(area.height));
    let inside = |area: Rect| usize::from(area.width).saturating_sub(4);
    let text = |buffer: &mut Buffer, area: Rect, title: &str, lines: &[Line]| {
        let inner = panel(buffer, area, line(Ink::Strong, title), false);
        put(buffer, padded(inner), lines.iter().flat_map(|line| line.wrap(inside(area))));
    };
    let needs = |lines: &[Line], area| lines.iter().map(|line| line.wrap(inside(area)).len()).sum::<usize>() + FRAME;
    let (palette, window) = (Palette::default(), Window::covering(&list.pod_histories, release.now));
    let chart = window.map(|window| Chart::new(&list.pod_histories, &palette, window));
    let has_changes = release.record.as_ref().is_some_and(|record| record.from.is_some());
    let mut changes = if has_changes { pages::release::changes(release) } else { Vec::new() };
    let (mut why, mut rest) = (why(release), area);

    if !why.is_empty() {
        let [own, other] = match usize::from(area.width) >= WIDE && chart.is_some() {
            true => Layout::horizontal([Fill(1), Fill(1)]).areas(area),
            false if chart.is_some() && needs(&why, area) + SMALLEST_PANEL + 1 < height => {
                Layout::vertical([Fill(1), length((height - needs(&why, area)).min(height / 2))]).areas(area)
            }
            false => [area, Rect::default()],
        };
        let spare = usize::from(own.height).saturating_sub(needs(&why, own) + 1);
        let log = list.evidence.lines(inside(own), spare);
        why.extend((!log.is_empty()).then(Line::default).into_iter().chain(log));
        text(buffer, own, "Why", &why);
        rest = other;
    }
    let height = usize::from(rest.height);
    let for_chart =
        chart.as_ref().map_or(0, |chart| (chart.full_height() + FRAME).clamp(SMALLEST_PANEL, TALLEST_CHART));
    if height < for_chart.min(SMALLEST_PANEL + 2) + SMALLEST_PANEL {
        changes.clear();
    }
    let for_changes = if changes.is_empty() {
        0
    } else {
        needs(&changes, rest).min(height / 2).max(height.saturating_sub(for_chart))
    };
    let [upper, lower] = Layout::vertical([Fill(1), length(for_changes)]).areas(rest);
    if let Some(chart) = chart.filter(|_| usize::from(upper.height) > FRAME) {
        let drawing = chart.draw(inside(upper), usize::from(upper.height) - FRAME);
        let inner = panel(buffer, upper, line(Ink::Strong, "Pods over time"), false);
        drawing.legend_within(inside(upper)).into_iter().for_each(|legend| corner(buffer, upper, legend));
        let gap = usize::from(inner.height).saturating_sub(drawing.lines.len());
        put(buffer, padded(inner), vec![Line::default(); gap].into_iter().chain(drawing.lines));
    }
    if !changes.is_empty() {
        text(buffer, lower, "What changed", &changes);
    }
}

/// The causes in full. The summary of the first stands under the headline already.
fn why(release: &ReleaseReport) -> Vec<Line> {
    let failing = release.causes.iter().filter(|shared| shared.cause.severity > Severity::Waiting);
    let bare = |(at, shared): (usize, &SharedCause)| {
        let shared = SharedCause { context: shared.context.clone().filter(|_| at > 0), ..shared.clone() };
        pages::release::cause(&shared)
    };
    failing.enumerate().flat_map(bare).skip(2).collect()
}

pub fn revisions(buffer: &mut Buffer, area: Rect, list: &List) {
    let row = |choice: &Choice| {
        let [when, outcome] = preview::fate(choice, list.release.now);
        [line(Ink::Strong, &choice.label), when, outcome, line(Ink::Plain, &choice.summary)]
    };
    let shown = list.revisions.iter().take(usize::from(area.height).saturating_sub(FRAME));
    let inner = panel(buffer, area, line(Ink::Strong, format!("Revisions ({})", list.revisions.len())), false);
    put(buffer, padded(inner), Document::default().table(&[], shown.map(row)).page());
}
