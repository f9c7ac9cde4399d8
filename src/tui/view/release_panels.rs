//! What stands under the members of a release: the evidence, its pods over time, what changed, and its revisions.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{corner, length, padded, panel, put};
use crate::change::offer::Choice;
use crate::change::preview;
use crate::document::Document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::causes::{Cause, Severity, UndoHelps};
use crate::rollout::model::ObjectId;
use crate::rollout::model::pod::Pod;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::{ReleaseReport, SharedCause};
use crate::rollout::tracker::RevisionPods;
use crate::text::age;
use crate::tui::state::chart::{Chart, Palette, Window};
use crate::tui::state::list::List;
use crate::tui::state::pages;

/// From this width the chart stands beside the diagnosis.
const WIDE: usize = 110;
pub const FRAME: usize = 2;
/// These two count their frames.
pub const SMALLEST_PANEL: usize = 5;
const TALLEST_CHART: usize = 22;
/// The rows for the log of the failing member.
const LOG: usize = 12;

enum Panel<'a> {
    Why,
    Changes,
    Chart(Chart<'a>),
    Pods,
}

/// The evidence, the chart, what changed and the pods, as far as they have room and something to say.
pub fn details(buffer: &mut Buffer, area: Rect, list: &List) {
    let (release, palette) = (&list.release, Palette::default());
    let window = Window::covering(&list.pod_histories, release.now);
    let chart = window.map(|window| Panel::Chart(Chart::new(&list.pod_histories, &palette, window)));
    let why = release.causes.iter().any(|shared| shared.cause.severity > Severity::Waiting).then_some(Panel::Why);
    let has_changes = release.record.as_ref().map_or(!release.changes().is_empty(), |record| record.from.is_some());
    let changes = has_changes.then_some(Panel::Changes);
    let pods = release.rollouts().any(|(_, rollout)| rollout.pods().next().is_some()).then_some(Panel::Pods);
    if usize::from(area.width) >= WIDE && chart.is_some() && (why.is_some() || changes.is_some()) {
        let [left, right] = Layout::horizontal([Fill(1), Fill(1)]).areas(area);
        column(buffer, left, list, [why, changes]);
        column(buffer, right, list, [chart, pods]);
    } else {
        column(buffer, area, list, [why, chart, changes, pods]);
    }
}

/// Each panel takes what it needs, the most important first. The last that has room takes the rest.
fn column<const N: usize>(buffer: &mut Buffer, mut area: Rect, list: &List, panels: [Option<Panel>; N]) {
    let (width, mut panels) = (usize::from(area.width).saturating_sub(4), panels.into_iter().flatten().peekable());
    while let Some(one) = panels.next().filter(|_| usize::from(area.height) > FRAME) {
        let height = usize::from(area.height);
        let (title, mut lines) = match &one {
            Panel::Why => ("Why", why(&list.release, list.evidence.has_log())),
            Panel::Changes => ("What changed", pages::release::changes(&list.release)),
            Panel::Chart(_) => ("Pods over time", Vec::new()),
            Panel::Pods => ("Pods", pods(&list.release, height, width)),
        };
        lines = lines.iter().take(height).flat_map(|line| line.wrap(width)).collect();
        let mut legend = None;
        match &one {
            Panel::Why => {
                lines.extend(list.evidence.lines(width, (height - FRAME).saturating_sub(lines.len()).min(LOG)))
            }
            Panel::Chart(chart) => {
                let room =
                    if panels.peek().is_some() { (height / 2).max(SMALLEST_PANEL + 2).min(height) } else { height };
                let drawing = chart.draw(width, room.min(TALLEST_CHART) - FRAME);
                (legend, lines) = (drawing.legend_within(width), drawing.lines);
            }
            _ => {}
        }
        let is_last = panels.peek().is_none() || lines.len() + FRAME + SMALLEST_PANEL > height;
        let own = if is_last { height } else { lines.len() + FRAME };
        let [own, rest] = Layout::vertical([length(own), Fill(1)]).areas(area);
        let inner = panel(buffer, own, line(Ink::Strong, title), false);
        put(buffer, padded(inner), lines);
        legend.into_iter().for_each(|legend| corner(buffer, own, legend));
        area = rest;
    }
}

/// Those that are not Ready first.
fn pods(release: &ReleaseReport, most: usize, width: usize) -> Vec<Line> {
    let those = |are_ready: bool| {
        let all = release.rollouts().flat_map(|(_, rollout)| rollout.pods());
        all.filter(move |(_, pod)| pod.ready == are_ready)
    };
    let row = |(revision, pod): (&RevisionPods, &Arc<Pod>)| {
        let ink = match pod.ready {
            _ if !pod.active() => Ink::Faint,
            true => Ink::Plain,
            false => Ink::Warn,
        };
        [
            line(ink, &pod.name).clip_start(width.saturating_sub(42).max(12)),
            line(Ink::Faint, format!("rev {}", revision.number)),
            line(ink, pod.status()),
            line(ink, pod.restarts().to_string()),
            line(Ink::Faint, age(release.now - pod.created)),
        ]
    };
    let rows = those(false).chain(those(true)).take(most).map(row);
    Document::default().table(&["POD", "REV", "STATUS", "RST", "AGE"], rows).page()
}

/// The causes in full. The summary of the first stands under the headline already, and its log follows.
fn why(release: &ReleaseReport, has_log: bool) -> Vec<Line> {
    let mut failing = release.causes.iter().filter(|shared| shared.cause.severity > Severity::Waiting);
    let edited = release.failing().next().and_then(Rollout::edit_to_undo).filter(|_| release.is_undone_by_members());
    let mut lines = failing.next().map(|first| facts(&first.cause, has_log, edited)).unwrap_or_default();
    for SharedCause { cause, context, .. } in failing {
        lines.extend([Line::default(), line(Ink::Strong, &cause.summary)]);
        lines.extend(facts(&cause.clone().noting(context.clone()), false, None));
    }
    lines
}

/// What to do about a cause, and its evidence, each under a label. `u` stands for the command of an undo.
pub fn facts(cause: &Cause, has_log: bool, edited: Option<ObjectId>) -> Vec<Line> {
    let labelled = |label: &str| line(Ink::Faint, format!("{label:<6}")).hang();
    let seen = cause.evidence.iter().filter(|text| !(has_log && text.starts_with("log: ")));
    let seen = seen.enumerate().map(|(at, text)| labelled(if at == 0 { "Seen" } else { "" }).and(Ink::Plain, text));
    let command = cause.command.iter().map(ToString::to_string).filter(|it| !it.starts_with("rolltop undo "));
    let command = command.map(|command| labelled("").and_verbatim(Ink::Accent, command));
    let (ink, undo) = match edited {
        Some(id) => (Ink::Good, format!("An undo of the edit of {id} would help.")),
        None => (if cause.undo_helps == UndoHelps::Yes { Ink::Good } else { Ink::Warn }, cause.outlook()),
    };
    let (fix, undo) = (labelled("Fix").and(Ink::Plain, &cause.fix), labelled("Undo").and(ink, undo));
    seen.chain([fix]).chain(command).chain([undo]).collect()
}

pub fn revisions(buffer: &mut Buffer, area: Rect, list: &List) {
    let row = |choice: &Choice| {
        let [when, outcome] = preview::fate(choice, list.release.now);
        [line(Ink::Strong, &choice.label), when, outcome, line(Ink::Plain, &choice.summary).with_new_values()]
    };
    let shown = list.revisions.iter().take(usize::from(area.height).saturating_sub(FRAME));
    let inner = panel(buffer, area, line(Ink::Strong, format!("Revisions ({})", list.revisions.len())), false);
    put(buffer, padded(inner), Document::default().table(&[], shown.map(row)).page());
}
