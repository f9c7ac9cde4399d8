//! Panes 5 and 6: the pod table and the stream of events.

use ratatui::layout::Constraint::{Fill, Length};

use super::board::View;
use super::canvas::{Row, Rows, length};
use super::strip::Strips;
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::pod::Pod;
use crate::text::age;
use crate::tui::state::board::{Item, Pane};
use crate::tui::state::chart::Window;
use crate::tui::state::pages::event_line;

/// For a pod's row.
pub fn ink(pod: &Pod, state: State) -> Ink {
    match pod.ready {
        _ if !pod.active() => Ink::Faint,
        true => Ink::Plain,
        false => Ink::of_unready(state),
    }
}

/// Of a Ready pod's row, only the status has a colour.
pub fn status_ink(row: Ink) -> Ink {
    if row == Ink::Plain { Ink::Good } else { row }
}

pub fn table(view: View) -> Rows {
    let View { rollout, width, .. } = view;
    if rollout.revisions.iter().all(|revision| revision.pods.is_empty()) {
        return Rows::remark("No pods.", width);
    }
    let longest = rollout
        .revisions
        .iter()
        .filter_map(|revision| Some(revision.pods.iter().next()?.name.len()))
        .max()
        .unwrap_or(0);
    let (names, is_narrow) = (longest.min(width.saturating_sub(48)).max(6), width < 48);
    let nodes = rollout.pods().take(100).filter_map(|(_, pod)| Some(pod.node.as_ref()?.len())).fold(4, usize::max);
    let window = Window::latest(&view.board.pod_history, rollout.now);
    let strips = window.and_then(|it| Strips::over(it, rollout.now, width.saturating_sub(names + nodes + 41)));
    let cells =
        move |name: Line, ink: Ink, [revision, ready, status, restarts, age, node]: [&str; 6], life: Option<Line>| {
            let mut cells = vec![
                // The end of a name tells pods apart.
                name.clip_start(names),
                line(Ink::Faint, format!("{revision:>3}")),
                line(ink, ready),
                line(status_ink(ink), status),
                line(ink, format!("{restarts:>3}")),
                line(Ink::Faint, format!("{age:>4}")),
                line(Ink::Faint, node),
            ];
            cells.extend(life);
            if is_narrow {
                cells.remove(2);
            }
            Row::Cells(cells)
        };
    let mut rows = view.rows(Pane::Pods, move |_, item| {
        let Item::Pod(pod) = item else { return Vec::new() };
        let revision = rollout.revision_of_pod(pod).map(|set| set.number.to_string()).unwrap_or_default();
        let ink = ink(pod, rollout.state);
        let (ready, containers) = pod.ready_of();
        let next =
            if !is_narrow && rollout.next_to_stop.iter().any(|next| next.uid == pod.uid) { " (next)" } else { "" };
        let (ready, status, restarts) =
            (format!("{ready}/{containers}"), pod.status() + next, pod.restarts().to_string());
        let node = pod.node.as_deref().unwrap_or_default();
        vec![cells(
            line(ink, &pod.name),
            ink,
            [&revision, &ready, &status, &restarts, &age(rollout.now - pod.created), node],
            strips.map(|strips| strips.of_pod(pod, rollout.state)),
        )]
    });
    rows.columns = vec![length(names), Length(3), Length(5), Length(17), Length(3), Length(4), Fill(1)];
    rows.columns.extend(strips.map(|strips| length(strips.cells)));
    if is_narrow {
        rows.columns = vec![length(names), Length(3), Fill(1), Length(3)];
    }
    rows.head.push(cells(
        line(Ink::Faint, "POD"),
        Ink::Faint,
        ["REV", "READY", "STATUS", "RST", "AGE", "NODE"],
        strips.map(Strips::head),
    ));
    rows
}

pub fn events(view: View) -> Rows {
    if view.board.pane(Pane::Events).items.is_empty() {
        return Rows::remark("No recent events. Press e for all that the cluster has.", view.width);
    }
    view.rows(Pane::Events, move |_, item| match item {
        Item::Event(event) => event_line(event, view.rollout.now, if view.width > 76 { 34 } else { 0 })
            .wrap_to(view.width, if event.warning { 2 } else { 1 }),
        _ => Vec::new(),
    })
}
