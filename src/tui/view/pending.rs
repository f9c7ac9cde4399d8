//! Pane 2: the new revision's pods that are not yet available, by reason.

use super::board::View;
use super::canvas::{Row, Rows};
use super::why::{self, labelled};
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::causes::{Cause, Severity};
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::model::pod::Phase;
use crate::rollout::report::Rollout;
use crate::text::span;
use crate::tui::state::board::{Board, Item, Pane};
use crate::tui::state::pages::suffix;

const MOST_NAMED: usize = 12;
const TALLEST_WHY: usize = 10;

/// No pod is waiting and yet there is trouble, so the pane has its evidence.
fn is_about_the_cause(board: &Board, rollout: &Rollout) -> bool {
    board.shows_trouble() && rollout.pending.is_empty() && !rollout.causes.is_empty()
}

/// The trouble is not in pods that Kubernetes calls Pending, so that title would mislead.
pub fn is_past_pending(board: &Board, rollout: &Rollout) -> bool {
    let has_run = |group: &Group| !group.pods.is_empty() && group.pods.iter().all(|pod| pod.phase != Phase::Pending);
    board.shows_trouble() && !rollout.causes.is_empty() && rollout.pending.iter().all(has_run)
}

pub fn rows(view: View) -> Rows {
    let mut head = Vec::new();
    if view.has_why {
        let most = view.height.saturating_sub(reasons(view).height(view.height)).max(view.height * 2 / 3);
        head = why::of_workload(&view.board.report, view.has_key, view.width, most.min(TALLEST_WHY));
        head.extend((head.len() < most && view.height >= TALLEST_WHY).then(Line::default));
    }
    let mut rows = reasons(View { height: view.height - head.len(), ..view });
    rows.head.splice(..0, head.into_iter().map(Row::Text));
    rows
}

fn reasons(view: View) -> Rows {
    let View { rollout, width, .. } = view;
    if let Some(cause) = rollout.causes.first().filter(|_| is_about_the_cause(view.board, rollout)) {
        let quoted = cause.evidence.iter().enumerate();
        let quoted = quoted.map(|(at, text)| labelled(if at == 0 { "Seen" } else { "" }, Ink::Plain, text));
        let mut rows = Rows::new(0, |_| Vec::<Line>::new());
        let advice = fix(view, cause, 3);
        rows.foot =
            quoted.flat_map(|text| text.wrap_to(width, 2)).take(view.height.saturating_sub(advice.len())).collect();
        rows.foot.extend(advice);
        return rows;
    }
    if rollout.pending.is_empty() {
        let none = if rollout.current().is_some() { "No pod is waiting." } else { "No new pod exists yet." };
        let mut rows = Rows::remark(none, width);
        rows.foot =
            rollout.causes.first().map(|cause| fix(view, cause, view.height.saturating_sub(1))).unwrap_or_default();
        return rows;
    }
    view.rows(Pane::Pending, move |_, item| match item {
        Item::Group(at) => rollout.pending.get(*at).map(|one| group(view, one)).unwrap_or_default(),
        Item::Pod(pod) => {
            let place = line(
                Ink::Faint,
                format!("{}  {}", pod.node.as_deref().unwrap_or("no node"), span(rollout.now - pod.created)),
            );
            vec![line(Ink::Plain, format!("   {}", pod.name)).spread(place, width)]
        }
        _ => Vec::new(),
    })
}

fn group(view: View, group: &Group) -> Vec<Line> {
    let View { board, rollout, width, height, .. } = view;
    // A cause that names no pod is about the ones that do not exist.
    let explains = |cause: &&Cause| {
        group
            .pods
            .first()
            .map_or(cause.pods.is_empty() && !group.details.is_empty(), |pod| cause.pods.contains(&pod.name))
    };
    let cause = rollout.causes.iter().find(explains);
    let ink = cause.map_or(Ink::Plain, |cause| if cause.severity == Severity::Waiting { Ink::Warn } else { Ink::Bad });
    let next =
        rollout.current().and_then(|revision| revision.next_available).filter(|_| group.stage == Stage::MinReady);
    let clock =
        next.map_or_else(|| span(rollout.now - group.since), |at| format!("available in {}", span(at - rollout.now)));
    let reason = if next.is_some() { "Ready" } else { &group.reason };
    let mut lines = vec![line(ink, format!("{}× {reason}", group.count)).spread(line(Ink::Faint, clock), width)];

    // Groups share the pane; within a share, the details come before the advice, up to a point.
    let bare = rollout.pending.iter().filter(|group| group.details.is_empty()).count();
    let share = match rollout.pending.len() - bare {
        told if group.details.is_empty() => usize::from(height >= told * 6 + bare * 2),
        told => (height.saturating_sub(bare) / told.clamp(1, 3)).max(2) - 1,
    };
    let detail = |(at, detail)| match board.shows_trouble() {
        true => labelled(if at == 0 { "Seen" } else { "" }, Ink::Plain, detail),
        false => line(Ink::Plain, "  ").hang().and(Ink::Plain, detail),
    };
    let details = || group.details.iter().enumerate().map(detail);
    let essential = details().map(|detail| detail.wrap_to(width, 2).len()).sum::<usize>().min(share);
    let unused = share.saturating_sub(details().map(|detail| detail.wrap(width).len()).sum());
    let advice =
        cause.map(|cause| fix(view, cause, (share / 2).max(unused).min(share - essential))).unwrap_or_default();
    let room = share - advice.len();
    let each = if essential < share { 2 } else { 1 }.max(room.div_ceil(group.details.len().max(1)));
    lines.extend(details().flat_map(|detail| detail.wrap_to(width, each)).take(room));
    if lines.len() + advice.len() <= share && !group.pods.is_empty() && !board.zoomed && !board.shows_trouble() {
        let names: Vec<_> = group.pods.iter().take(MOST_NAMED).map(|pod| format!("…{}", suffix(&pod.name))).collect();
        lines.push(line(Ink::Faint, format!("  {}", names.join(" "))));
    }
    lines.extend(advice);
    lines
}

fn fix(View { board, rollout, width, has_why, .. }: View, cause: &Cause, most: usize) -> Vec<Line> {
    if has_why && rollout.causes.first().is_some_and(|first| std::ptr::eq(first, cause)) {
        return Vec::new();
    }
    let start = if board.shows_trouble() { labelled("Fix", Ink::Plain, "") } else { line(Ink::Accent, "→ ").hang() };
    start.and(Ink::Plain, &cause.fix).wrap_to(width, most)
}
