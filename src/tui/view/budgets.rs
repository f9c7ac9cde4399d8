//! Pane 1: the two budgets, pods by revision, the real footprint, and pods over time.

use super::board::View;
use super::canvas::{Gauge, Row, Rows};
use super::{check, places, traffic};
use crate::document::line::{Ink, Line, line};
use crate::rollout::Count;
use crate::rollout::diagnosis::state::State;
use crate::rollout::kinds::strategies::Strategies;
use crate::rollout::model::budget::{Amount, Strategy};
use crate::rollout::tracker::RevisionPods;
use crate::tui::state::board::{Item, Pane};
use crate::tui::state::chart::{Chart, Window};

/// Three places of the stack, and the axis.
const SMALLEST_CHART: usize = 4;
const TALLEST_CHART: usize = 16;
/// The column at which the rows have their figures, in a pane that is wide enough.
pub const LABEL: usize = "unavailable ".len();
pub const ROOM_FOR_COLUMNS: usize = 56;

pub fn rows(view: View) -> Rows {
    let View { rollout, width, height, .. } = view;
    let revisions = rollout.active_revisions();
    let chart = chart(view);
    // The check's row comes under the chart.
    let height = height.saturating_sub(rollout.check.iter().len());
    let wanted = chart.as_ref().map_or(0, |(chart, _)| chart.full_height().min(TALLEST_CHART));
    let wrapped = if height >= revisions.len() * 2 + 4 + wanted.min(SMALLEST_CHART) { 3 } else { 1 };
    let most = revisions
        .iter()
        .map(|revision| slots(revision, rollout.state).iter().map(|(count, ..)| count).sum())
        .max()
        .unwrap_or(0);
    let label = revisions.iter().map(|revision| revision.number.to_string().len() + 7).max().unwrap_or(0);
    let label = label.max(if width >= ROOM_FOR_COLUMNS { LABEL } else { 0 });
    let row = move |revision: &RevisionPods, with_symbols: bool| {
        let (ink, symbol) = view.board.palette.layer(&revision.pod_key).symbol();
        let name = format!(" rev {}{}", revision.number, if with_symbols { "" } else { ": " });
        let name = line(ink, symbol).and(if revision.current { Ink::Strong } else { Ink::Plain }, name).pad(label);
        let symbols =
            if with_symbols { pods(revision, rollout.state, most, (width / 4).max(6)) } else { Line::default() };
        name.then(symbols).hang().and(Ink::Plain, revision.describe(rollout.budget.limits.replicas, rollout.now))
    };
    // The words matter more than the symbols, which the chart repeats.
    let with_symbols = wrapped > 1 || revisions.iter().all(|revision| row(revision, true).width() <= width);
    let mut rows = view.rows(Pane::Budgets, move |_, item| {
        let revision = revisions.iter().find(|revision| matches!(item, Item::Revision(uid) if *uid == revision.uid));
        revision.map(|revision| row(revision, with_symbols).wrap_to(width, wrapped)).unwrap_or_default()
    });
    let (gauges, arithmetic) = gauges(view);
    rows.head = gauges;
    rows.foot = traffic::rows(view);
    let room = height.saturating_sub(rows.height(height));
    let most = room.saturating_sub(wanted.min(SMALLEST_CHART)).max(2);
    rows.foot.splice(..0, places::rows(&rollout.places, width, most, room));

    // The rest is added in order of importance, as far as it leaves the chart its room.
    let fits = |rows: &Rows, more: usize, chart: usize| rows.height(height) + more + wanted.min(chart) <= height;
    let over = rollout.budget.footprint > rollout.budget.limits.ceiling();
    let footprint = line(Ink::Faint, if width >= ROOM_FOR_COLUMNS { "in all      " } else { "" }).hang();
    let footprint = footprint.and(if over { Ink::Warn } else { Ink::Faint }, rollout.footprint()).wrap_to(width, 3);
    if rollout.pods_known && fits(&rows, footprint.len(), SMALLEST_CHART) {
        rows.foot.extend(footprint);
    }
    // Without a percentage, it only repeats what the gauges say.
    let strategy = rollout.workload.strategy;
    let has_percentage = strategy.is_rolling() && !matches!(strategy.amounts(), (Amount::Pods(_), Amount::Pods(_)));
    if has_percentage && fits(&rows, arithmetic.len(), SMALLEST_CHART + 1) {
        rows.head.extend(arithmetic.into_iter().map(Row::Text));
    }
    if fits(&rows, 1, TALLEST_CHART / 2) {
        rows.foot.push(Line::default());
    }
    if fits(&rows, 1, TALLEST_CHART) {
        rows.head.push(Line::default().into());
    }
    add_chart(view, rows, chart)
}

pub fn chart<'a>(view: View<'a>) -> Option<(Chart<'a>, Window)> {
    let rollout = view.rollout;
    let history = &view.board.pod_history;
    // A check can fail long after the pods have settled.
    let up_to_date = |window: Window| Window { end: window.end.max(rollout.now), ..window };
    let window =
        Window::latest(history, rollout.now).map(|it| if rollout.check.is_some() { up_to_date(it) } else { it });
    window.map(|window| {
        (Chart::new(std::slice::from_ref(history), &view.board.palette, window).in_state(rollout.state), window)
    })
}

/// Adds the chart in the room that is left, and the check's row under it.
pub fn add_chart<'a>(view: View, mut rows: Rows<'a>, chart: Option<(Chart, Window)>) -> Rows<'a> {
    let (View { rollout, width, .. }, (chart, window)) = (view, chart.unzip());
    let height = view.height.saturating_sub(rollout.check.iter().len());
    let room = (height - rows.height(height)).min(TALLEST_CHART);
    let mut margin = "check ✓ ".chars().count();
    if let Some(chart) = chart.filter(|_| room > 1) {
        let drawing = chart.draw(width, room);
        rows.legend = drawing.legend_within(width);
        rows.foot.extend(drawing.lines);
        margin = drawing.margin;
    }
    if let Some((results, Window { start, end })) = rollout.check.as_ref().zip(window) {
        let strip = check::strip(results, end, end - start, width.saturating_sub(margin));
        rows.foot.push(check::label(results).pad(margin).then(strip));
    }
    rows
}

/// The gauges of the budgets that the kind has, and how their limits come about where that does not fit beside them.
fn gauges(View { rollout, width, .. }: View) -> (Vec<Row>, Vec<Line>) {
    const CELLS: usize = 12;
    let (budget, strategy) = (rollout.budget, rollout.workload.strategy);
    let [surge, unavailable] = budget.describe();
    let [surge_why, unavailable_why] = strategy.explain(budget.limits.replicas);
    let figures_width = surge.len().max(unavailable.len()) + 1;
    let needed = LABEL + figures_width;
    let why_width = surge_why.len().max(unavailable_why.len()) + 2;
    let (limits, used) = (budget.limits, budget.surge_used.max(budget.unavailable_used));
    let pods = limits.max_surge.max(limits.max_unavailable).max(used) as usize;
    let beside = needed + why_width + (pods * 2).min(CELLS / 2) <= width;
    let cells = width.saturating_sub(needed + if beside { why_width } else { 0 }).clamp(1, CELLS);
    // Recreate has no surge to go over.
    let over_surge = if strategy == Strategy::Recreate { Ink::Warn } else { Ink::Bad };
    let budgets = [
        ("surge", budget.surge_used, budget.limits.max_surge, over_surge, surge, surge_why),
        ("unavailable", budget.unavailable_used, budget.limits.max_unavailable, Ink::Bad, unavailable, unavailable_why),
    ];
    let mut gauges = Vec::new();
    let mut arithmetic = Vec::new();
    let has_surge = rollout.workload.target.kind.controller().strategies().is_some_and(Strategies::has_surge);
    let skipped = usize::from(!has_surge && budget.surge_used == 0);
    for (name, used, limit, over, figures, why) in budgets.into_iter().skip(skipped) {
        let ink = match used.cmp(&limit) {
            _ if used == 0 => Ink::Plain,
            std::cmp::Ordering::Less => Ink::Accent,
            std::cmp::Ordering::Equal => Ink::Warn,
            std::cmp::Ordering::Greater => over,
        };
        let mut after = line(ink, format!(" {figures}")).pad(figures_width);
        if beside {
            after = after.and(Ink::Faint, format!("  {why}"));
        } else {
            arithmetic.push(line(Ink::Faint, format!("{name}: {why}")));
        }
        let label = line(Ink::Faint, name).pad(LABEL - 1);
        gauges.push(if pods <= cells {
            let gap = if pods * 2 <= cells + 1 { " " } else { "" };
            let row = |symbol: &str, count: Count| format!("{symbol}{gap}").repeat(count.max(0) as usize);
            let bar = line(ink, row("■", used)).and(Ink::Faint, row("□", limit - used));
            let width = (pods * (1 + gap.len())).saturating_sub(gap.len());
            label.and(Ink::Plain, " ").then(bar.pad(width).columns(0, width)).then(after).into()
        } else {
            Row::Gauge(Gauge { label, ink, part: used, whole: limit, cells, after })
        });
    }
    (gauges, arithmetic)
}

/// How many pods are in each condition, with its symbol.
fn slots(revision: &RevisionPods, state: State) -> [(Count, &'static str, Ink); 5] {
    let counts = revision.counts;
    [
        (counts.available, "●", Ink::Good),
        (counts.in_min_ready, "◐", Ink::Accent),
        (counts.unready, "○", Ink::of_unready(state)),
        ((revision.size - counts.active()).max(0), "·", Ink::Warn),
        (counts.terminating, "◌", Ink::Faint),
    ]
}

/// A symbol for each pod while they fit, and past that, for each share of the `most` in any revision.
pub fn pods(revision: &RevisionPods, state: State, most: Count, room: usize) -> Line {
    let gap = if most * 2 <= room as Count { " " } else { "" };
    let scale = (room as f64 / most.max(1) as f64).min(1.0);
    let cells = |count: Count| if count == 0 { 0 } else { ((count as f64 * scale).round() as usize).max(1) };
    let drawn = slots(revision, state).into_iter().fold(Line::default(), |drawn, (count, symbol, ink)| {
        drawn.and(ink, format!("{symbol}{gap}").repeat(cells(count)))
    });
    let column = if gap.is_empty() { cells(most) + 2 } else { cells(most) * 2 + 1 };
    let column = column.max(drawn.width() + 1);
    drawn.pad(column)
}
