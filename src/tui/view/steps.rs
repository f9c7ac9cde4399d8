//! Pane 1 of a release that goes step by step: its steps, each revision's part, and the analyses.

use super::board::View;
use super::canvas::Rows;
use super::{budgets, traffic};
use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::rollout::kinds::steps::{Role, StepState, Steps};
use crate::rollout::model::analysis::{Metric, Phase};
use crate::text::span;
use crate::tui::state::board::{Item, Pane};

/// How many of a metric's measurements get a mark.
const MARKS: usize = 5;

pub fn rows<'a>(view: View<'a>, steps: &'a Steps) -> Rows<'a> {
    let View { rollout, width, height, .. } = view;
    let most = rollout.revisions.iter().map(|it| it.size.max(it.counts.active()) + it.counts.terminating).max();
    let numbers = steps.roles.iter().map(|role| role.number.to_string().len()).max().unwrap_or(0);
    let names = steps.roles.iter().map(|role| role.name.len()).max().unwrap_or(0);
    let counts = steps.roles.iter().map(|role| role.pods().len()).max().unwrap_or(0);
    let row = move |role: &Role, is_wide: bool| {
        let revision = rollout.revisions.iter().find(|revision| revision.uid == role.revision);
        let symbols = revision
            .filter(|_| is_wide)
            .map(|it| budgets::pods(it, rollout.state, most.unwrap_or(0), (width / 5).max(6)));
        let is_current = revision.is_some_and(|revision| revision.current);
        let ink = if role.available < role.wanted { Ink::Warn } else { Ink::Plain };
        let share = match (is_wide, steps.is_routed) {
            (false, _) => "",
            (true, true) => " of the traffic",
            (true, false) => " of the Ready pods",
        };
        let traffic = role.traffic.as_ref().map(|traffic| format!("{traffic:>4}{share}"));
        let stops = role.stops_at.map(|at| format!("stops in {}", span(at - rollout.now)));
        line(
            if is_current { Ink::Strong } else { Ink::Plain },
            format!("{:names$} rev {:<numbers$} ", role.name, role.number),
        )
        .then(symbols.unwrap_or_default())
        .hang()
        .and(ink, format!("{:counts$} ", role.pods()))
        .and(Ink::Plain, stops.or(traffic).unwrap_or_default())
    };
    let is_wide = steps.roles.iter().all(|role| row(role, true).width() <= width);
    let mut rows = view.rows(Pane::Budgets, move |_, item| {
        let role = steps.roles.iter().find(|role| matches!(item, Item::Revision(uid) if *uid == role.revision));
        role.map(|role| row(role, is_wide).wrap_to(width, 2)).unwrap_or_default()
    });
    rows.head = track(steps, rollout.now, width).into_iter().map(Into::into).collect();
    let room = height.saturating_sub(rows.height(height));
    rows.foot = metrics(&steps.metrics(), width, room);
    let services = traffic::rows(view);
    if rows.height(height) + services.len() <= height {
        rows.foot.extend(services);
    }
    budgets::add_chart(view, rows, budgets::chart(view))
}

/// The steps in one row. Those furthest from the present one give way.
fn track(steps: &Steps, now: Time, width: usize) -> Option<Line> {
    let draw = |(label, state): &(String, StepState)| {
        let left =
            steps.ends_at.filter(|_| *state == StepState::Running).map(|at| format!(" ({} left)", span(at - now)));
        let text = format!("{} {label}{}", state.symbol(), left.unwrap_or_default());
        match state {
            StepState::Done => line(Ink::Good, text),
            StepState::Running | StepState::Paused => Line::default().and_marked(Ink::Accent, format!(" {text} ")),
            StepState::Failed => Line::default().and_marked(Ink::Bad, format!(" {text} ")),
            StepState::Ahead => line(Ink::Faint, text),
        }
    };
    let (at, all) = (steps.position().unwrap_or(0), steps.list.len());
    let between = |first: usize, end: usize| {
        let more = |is_cut: bool| is_cut.then(|| line(Ink::Faint, "…"));
        let shown = steps.list.iter().take(end).skip(first).map(draw);
        more(first > 0).into_iter().chain(shown).chain(more(end < all)).reduce(|a, b| a.and(Ink::Plain, "  ").then(b))
    };
    // Each try has one more step, by turns after the present one and before it.
    let tries = (1..=all).map(|shown| {
        let first = at.saturating_sub((shown - 1) / 2).min(all - shown);
        between(first, first + shown)
    });
    tries
        .flatten()
        .enumerate()
        .take_while(|(index, row)| *index == 0 || row.width() <= width)
        .last()
        .map(|(_, row)| row)
}

/// In at most `room` rows.
fn metrics(metrics: &[&Metric], width: usize, room: usize) -> Vec<Line> {
    let mut rows = Vec::new();
    for (at, metric) in metrics.iter().enumerate() {
        let more = metrics.len() - at - 1;
        let wrapped = describe(metric, width);
        if at > 0 && rows.len() + wrapped.len() + usize::from(more > 0) > room {
            rows.push(line(Ink::Faint, format!("and {} more", more + 1)));
            break;
        }
        rows.extend(wrapped);
    }
    rows
}

fn describe(metric: &Metric, width: usize) -> Vec<Line> {
    let latest = metric.measurements.iter().skip(metric.measurements.len().saturating_sub(MARKS));
    let marks =
        latest.fold(line(Ink::Plain, format!("{} ", metric.name)), |marks, measurement| match measurement.phase {
            Phase::Successful => marks.and(Ink::Good, "✓"),
            Phase::Failed => marks.and(Ink::Bad, "✗"),
            Phase::Error => marks.and(Ink::Warn, "!"),
            Phase::Inconclusive | Phase::Running => marks.and(Ink::Warn, "?"),
        });
    let is_well = metric.is_dry_run || metric.measurements.iter().all(|it| it.phase == Phase::Successful);
    let outlook = line(if is_well { Ink::Faint } else { Ink::Bad }, metric.outlook().unwrap_or_default());
    let whole = marks.clone().and(Ink::Plain, format!(" {}  ", metric.values())).then(outlook.clone());
    if whole.width() <= width {
        return vec![whole];
    }
    let values = line(Ink::Plain, "  ").hang().and(Ink::Plain, metric.values()).wrap_to(width, 2);
    [vec![marks.and(Ink::Plain, "  ").then(outlook).clip(width)], values].concat()
}
