//! What stands under the members of a release: the evidence, its pods over time, what changed, and its revisions.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect, Size};

use super::canvas::{FRAME, corner, length, padded, panel, put};
use super::why::Why;
use super::{pods, theme};
use crate::change::offer::Choice;
use crate::change::preview;
use crate::document::Document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::pod::Pod;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::tracker::RevisionPods;
use crate::text::age;
use crate::tui::state::chart::{Chart, Palette, Window};
use crate::tui::state::list::List;
use crate::tui::state::pages;

/// From this width the chart stands beside the diagnosis.
const WIDE: usize = 110;
/// This counts its frame.
pub const SMALLEST_PANEL: usize = 5;
const TALLEST_CHART: usize = 11;

enum Panel<'a> {
    Why(Why<'a>),
    Changes,
    Chart(Chart<'a>),
    Pods,
    Revisions,
}

/// Whether so much room holds every panel, the revisions too.
pub fn holds_all(room: Size) -> bool {
    usize::from(room.width) >= WIDE && room.height >= 30
}

/// Why it is in trouble, the chart, what changed and the pods, as far as they have room and something to say.
pub fn details(buffer: &mut Buffer, area: Rect, list: &List, why: Option<Why>) {
    let (release, palette) = (&list.release, Palette::default());
    let window = Window::covering(&list.pod_histories, release.now);
    let chart = window.map(|it| Panel::Chart(Chart::new(&list.pod_histories, &palette, it).in_state(release.state)));
    let why = why.map(Panel::Why);
    let has_changes = release.record.as_ref().map_or(!release.changes().is_empty(), |record| record.from.is_some());
    let changes = has_changes.then_some(Panel::Changes);
    let pods = release.rollouts().any(|(_, rollout)| rollout.pods().next().is_some()).then_some(Panel::Pods);
    if holds_all(area.as_size()) {
        // The chart gets the whole width, between what is so now and what came before.
        let revisions = (!list.revisions.is_empty()).then_some(Panel::Revisions);
        let drawn = if let Some(Panel::Chart(chart)) = &chart { chart.height(TALLEST_CHART) + FRAME } else { 0 };
        let bands =
            [[why, pods], [chart, None], [changes, revisions]].map(|band| Vec::from_iter(band.into_iter().flatten()));
        let share = |band: &Vec<_>, share| if band.is_empty() { length(0) } else { Fill(share) };
        let places = Layout::vertical([share(&bands[0], 4), length(drawn), share(&bands[2], 3)]).split(area);
        for (band, area) in bands.into_iter().zip(places.iter()) {
            let places = Layout::horizontal(band.iter().map(|_| Fill(1))).split(*area);
            band.into_iter().zip(places.iter()).for_each(|(one, area)| column(buffer, *area, list, [Some(one)]));
        }
    } else if usize::from(area.width) >= WIDE && chart.is_some() && (why.is_some() || changes.is_some()) {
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
        let room = height - FRAME;
        let legend;
        let (title, lines) = match &one {
            Panel::Why(why) => {
                legend = why.legend(width, room);
                (why.title.clone(), why.lines(width, room))
            }
            Panel::Changes => {
                let changes = pages::release::changes(&list.release);
                let lines: Vec<_> = changes.iter().take(room + 1).flat_map(|it| it.wrap(width)).collect();
                legend = (lines.len() > room).then(|| line(Ink::Faint, "d shows all"));
                (line(theme::CHANGES, "What changed"), lines)
            }
            Panel::Chart(chart) => {
                let rest = if panels.peek().is_some() { SMALLEST_PANEL + 1 } else { 0 };
                let drawing =
                    chart.draw(width, room.saturating_sub(rest).clamp(SMALLEST_PANEL, TALLEST_CHART).min(room));
                legend = drawing.legend_within(width);
                (line(theme::PODS, "Pods over time"), drawing.lines)
            }
            Panel::Revisions => return revisions(buffer, area, list),
            Panel::Pods => {
                let revisions = list.release.rollouts().flat_map(|(_, rollout)| &rollout.revisions);
                let count: usize = revisions.map(|revision| revision.pods.len()).sum();
                legend = (count >= room).then(|| line(Ink::Faint, format!("{} more", count + 1 - room)));
                (line(theme::PODS, format!("Pods ({count})")), pods(&list.release, room, width))
            }
        };
        let is_last = panels.peek().is_none() || lines.len() + FRAME + SMALLEST_PANEL > height;
        let own = if is_last { height } else { lines.len() + FRAME };
        let [own, rest] = Layout::vertical([length(own), Fill(1)]).areas(area);
        let inner = panel(buffer, own, title, false);
        put(buffer, padded(inner), lines);
        legend.into_iter().for_each(|legend| corner(buffer, own, legend));
        area = rest;
    }
}

/// Those that are not Ready first.
fn pods(release: &ReleaseReport, most: usize, width: usize) -> Vec<Line> {
    let those = |are_ready: bool| {
        let all = release.rollouts().flat_map(|(_, rollout)| rollout.pods().map(|pod| (rollout.state, pod)));
        all.filter(move |(_, (_, pod))| pod.ready == are_ready)
    };
    let row = |(state, (revision, pod)): (State, (&RevisionPods, &Arc<Pod>))| {
        let ink = pods::ink(pod, state);
        let dot = if pod.ready { "● " } else { "○ " };
        [
            line(pods::status_ink(ink), dot).then(line(ink, &pod.name).clip_start(width.saturating_sub(44).max(12))),
            line(Ink::Faint, format!("rev {}", revision.number)),
            line(pods::status_ink(ink), pod.status()),
            line(ink, pod.restarts().to_string()),
            line(Ink::Faint, age(release.now - pod.created)),
            line(Ink::Faint, pod.node.as_deref().unwrap_or_default()),
        ]
    };
    let rows = those(false).chain(those(true)).take(most).map(row);
    let head = ["  POD", "REV", "STATUS", "RST", "AGE", "NODE"].map(|title| line(Ink::Strong, title));
    Document::default().table(&[], [head].into_iter().chain(rows)).page()
}

pub fn revisions(buffer: &mut Buffer, area: Rect, list: &List) {
    let row = |choice: &Choice| {
        let [when, outcome] = preview::fate(choice, list.release.now);
        [line(Ink::Strong, &choice.label), when, outcome, line(Ink::Plain, &choice.summary).with_new_values()]
    };
    let shown = list.revisions.iter().take(usize::from(area.height).saturating_sub(FRAME));
    let inner = panel(buffer, area, line(theme::CHANGES, format!("Revisions ({})", list.revisions.len())), false);
    put(buffer, padded(inner), Document::default().table(&[], shown.map(row)).page());
}
