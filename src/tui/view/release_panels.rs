//! What stands under the members of a release: the evidence, its pods over time, what changed, and its revisions.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{FRAME, corner, length, padded, panel, put};
use super::strip::Strips;
use super::why::Why;
use super::{pods, theme};
use crate::change::offer::Choice;
use crate::change::preview;
use crate::document::line::{Ink, Line, line};
use crate::document::{self, Document};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::release::{FieldChange, ObjectChange};
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::tracker::RevisionPods;
use crate::text::{age, some_of};
use crate::tui::state::chart::{Chart, Palette, Window};
use crate::tui::state::list::List;
use crate::tui::state::pages;

/// From this width the chart stands beside the diagnosis.
const WIDE: usize = 120;
/// The left column has at least this, so that a cause keeps its evidence.
const NARROWEST_TEXT: usize = 70;
/// From this width the timeline or the revisions fit in the left column.
pub const WIDE_FOR_A_TABLE: usize = 150;
/// This counts its frame.
pub const SMALLEST_PANEL: usize = 5;
const TALLEST_CHART: usize = 18;

enum Panel<'a> {
    Why(Why<'a>),
    Changes,
    Chart(Chart<'a>),
    Pods(Option<Window>),
}

/// The two columns of a wide screen: text at the left, and the chart and the pods at the right.
pub fn columns(area: Rect) -> Option<[Rect; 2]> {
    let width = usize::from(area.width);
    (width >= WIDE).then(|| Layout::horizontal([length((width * 48 / 100).max(NARROWEST_TEXT)), Fill(1)]).areas(area))
}

/// Why it is in trouble, the chart, what changed and the pods, as far as they have room and something to say.
/// `under` is where the caller draws the timeline or the revisions. Where that is one column, the pods go on beside it.
pub fn details(buffer: &mut Buffer, area: Rect, under: Rect, list: &List, why: Option<Why>, with_changes: bool) {
    let (release, palette) = (&list.release, Palette::default());
    let window = Window::covering(&list.pod_histories, release.now);
    let chart = window.map(|it| Panel::Chart(Chart::new(&list.pod_histories, &palette, it).in_state(release.state)));
    let has_changes = release.record.as_ref().map_or(!release.changes().is_empty(), |record| record.from.is_some());
    let changes = (has_changes && (with_changes || why.is_none())).then_some(Panel::Changes);
    let why = why.map(Panel::Why);
    let pods = release.rollouts().any(|(_, rollout)| rollout.pods().next().is_some()).then_some(Panel::Pods(window));
    match columns(area).filter(|_| has_chart(list) && (why.is_some() || changes.is_some() || under.width < area.width))
    {
        Some([left, right]) => {
            column(buffer, left, list, [why, changes]);
            let beside = if under.width < area.width { under.height } else { 0 };
            column(buffer, Rect { height: right.height + beside, ..right }, list, [chart, pods]);
        }
        None => column(buffer, area, list, [why, chart, changes, pods]),
    }
}

fn has_chart(list: &List) -> bool {
    list.pod_histories.iter().any(|history| !history.samples.is_empty())
}

/// Splits the room under a list into that of the details, and so many rows for the timeline or the revisions.
pub fn split(area: Rect, list: Option<&List>, rows: usize) -> [Rect; 2] {
    let [details, under] = Layout::vertical([Fill(1), length(rows)]).areas(area);
    let fits = usize::from(under.width) >= WIDE_FOR_A_TABLE && list.is_some_and(has_chart) && !details.is_empty();
    let left = columns(under).filter(|_| fits);
    [details, left.map_or(under, |[left, _]| left)]
}

/// Each panel takes what it needs, the most important first. The last that has room takes the rest.
fn column<const N: usize>(buffer: &mut Buffer, mut area: Rect, list: &List, panels: [Option<Panel>; N]) {
    let (width, mut panels) = (usize::from(area.width).saturating_sub(4), panels.into_iter().flatten().peekable());
    while let Some(one) = panels.next().filter(|_| usize::from(area.height) > FRAME) {
        let height = usize::from(area.height);
        let room = height - FRAME;
        let legend;
        let (title, lines) = match &one {
            Panel::Why(why) => {
                legend = Some(Why::legend());
                (why.title.clone(), why.lines(width, room))
            }
            Panel::Changes => {
                let lines: Vec<_> =
                    changes(&list.release).iter().take(room + 1).flat_map(|it| it.wrap(width)).collect();
                legend = (lines.len() > room).then(|| line(Ink::Faint, "d shows all"));
                (line(Ink::CHANGE, "What changed"), lines)
            }
            Panel::Chart(chart) => {
                let rest = match panels.peek() {
                    _ if height < SMALLEST_PANEL * 3 => 0,
                    Some(Panel::Pods(_)) => (count_pods(&list.release) + 1 + FRAME).min(height * 2 / 5),
                    Some(_) => height / 2,
                    None => 0,
                };
                let drawing =
                    chart.draw(width, room.saturating_sub(rest).clamp(SMALLEST_PANEL, TALLEST_CHART).min(room));
                legend = drawing.legend_within(width);
                (line(theme::PODS, "Pods over time"), drawing.lines)
            }
            Panel::Pods(window) => {
                let count = count_pods(&list.release);
                legend = (count >= room).then(|| line(Ink::Faint, format!("1–{} of {count}", room - 1)));
                (line(theme::PODS, format!("Pods ({count})")), pods(&list.release, *window, room, width))
            }
        };
        let is_last = panels.peek().is_none() || lines.len() + FRAME + SMALLEST_PANEL > height;
        let own = if is_last { height } else { lines.len() + FRAME };
        let [own, rest] = Layout::vertical([length(own), Fill(1)]).areas(area);
        let mut inner = panel(buffer, own, title, false);
        if matches!(one, Panel::Chart(_)) {
            // Its axis stands next to its legend.
            [_, inner] = Layout::vertical([Fill(1), length(lines.len())]).areas(inner);
        }
        put(buffer, padded(inner), lines);
        legend.into_iter().for_each(|legend| corner(buffer, own, legend));
        area = rest;
    }
}

fn count_pods(release: &ReleaseReport) -> usize {
    release.rollouts().flat_map(|(_, rollout)| &rollout.revisions).map(|revision| revision.pods.len()).sum()
}

/// The workloads of which only a checksum changed are one line, since they only follow their config.
fn changes(release: &ReleaseReport) -> Vec<Line> {
    let Some(record) = release.record.as_ref().filter(|it| it.applied && !it.changes.is_empty()) else {
        return pages::release::changes(release);
    };
    let follows = |it: &&ObjectChange| !it.fields.is_empty() && it.fields.iter().all(FieldChange::is_checksum);
    let (following, others): (Vec<_>, Vec<_>) = record.changes.iter().partition(follows);
    let names = some_of(following.iter().map(|change| change.name.to_string()));
    let mut lines = document::release::changes(others).page();
    lines
        .extend((!following.is_empty()).then(|| line(Ink::Strong, names).and(Ink::Faint, "  only a checksum changed")));
    lines
}

/// Those that are not Ready first. Where there is room, each has its life beside it, from the start of the chart.
fn pods(release: &ReleaseReport, window: Option<Window>, most: usize, width: usize) -> Vec<Line> {
    let those = |are_ready: bool| {
        let all = release.rollouts().flat_map(|(_, rollout)| rollout.pods().map(|pod| (rollout.state, pod)));
        all.filter(move |(_, (_, pod))| pod.ready == are_ready)
    };
    let row = |(state, (revision, pod)): (State, (&RevisionPods, &Arc<Pod>))| {
        let ink = pods::ink(pod, state);
        let dot = if pod.ready { "● " } else { "○ " };
        [
            line(pods::status_ink(ink), dot).then(line(ink, &pod.name).clip_start(width.saturating_sub(44).max(10))),
            line(Ink::Faint, revision.number.to_string()),
            line(pods::status_ink(ink), pod.status()),
            line(if pod.restarts() == 0 { Ink::Faint } else { ink }, pod.restarts().to_string()),
            line(Ink::Faint, age(release.now - pod.created)),
        ]
    };
    let shown = || those(false).chain(those(true)).take(most);
    // The room for `CrashLoopBackOff` is kept, so that the columns stay put while a status comes and goes.
    let head = ["  POD", "REV", "STATUS          ", "RST", "AGE"].map(|title| line(Ink::Faint, title));
    let table = Document::default().table(&[], [head].into_iter().chain(shown().map(row))).page();
    let start = table.iter().map(Line::width).max().unwrap_or(0) + 2;
    let Some(strips) = window.and_then(|it| Strips::over(it, release.now, width.saturating_sub(start))) else {
        return table;
    };
    let lives = [strips.head()].into_iter().chain(shown().map(|(state, (_, pod))| strips.of_pod(pod, state)));
    table.into_iter().zip(lives).map(|(row, life)| row.pad(start).then(life)).collect()
}

pub fn revisions(buffer: &mut Buffer, area: Rect, list: &List) {
    let row = |choice: &Choice| {
        let [when, outcome] = preview::fate(choice, list.release.now);
        [line(Ink::Strong, &choice.label), when, outcome, line(Ink::Plain, &choice.summary).with_new_values()]
    };
    let shown = list.revisions.iter().take(usize::from(area.height).saturating_sub(FRAME));
    let inner = panel(buffer, area, line(Ink::CHANGE, format!("Revisions ({})", list.revisions.len())), false);
    let rows = Document::default().table(&[], shown.map(row)).page();
    put(buffer, padded(inner), rows.into_iter().map(|row| row.clip_changes(padded(inner).width.into())));
}
