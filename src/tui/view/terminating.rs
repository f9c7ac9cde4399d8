//! Pane 3: each terminating pod's way through its grace period, and the pods likely to follow.

use super::board::View;
use super::canvas::{Gauge, Row, Rows};
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::terminating::Terminating;
use crate::rollout::model::pod::Pod;
use crate::tui::state::board::{Item, Pane};
use crate::tui::state::pages::pod::shutdown;
use crate::tui::state::pages::suffix;

/// From this width a pod takes one row, and its shutdown another.
const WIDE: usize = 72;
/// Beyond this many, a line of totals comes first.
const MANY: usize = 4;

/// How much is told of a pod.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Countdown,
    Facts,
    Shutdown,
}

pub fn rows(view: View) -> Rows {
    let View { board, rollout, width, .. } = view;
    let state = board.pane(Pane::Terminating);
    let Some(first) = state.items.first() else { return Rows::remark("No pod is terminating.", width) };
    if rollout.terminating.is_empty() && !board.zoomed {
        let names = rollout.next_to_stop.iter().map(|pod| format!(" …{}", suffix(&pod.name))).collect::<String>();
        let row = vec![line(Ink::Faint, format!("None. Likely next:{names}"))];
        return Rows::new(usize::from(matches!(first, Item::Pod(_))), move |_| row.clone());
    }
    let mut rows = view.rows(Pane::Terminating, move |at, item| match item {
        Item::Terminating(index, _) => {
            // Where they would not all fit, only the pod being looked at takes more than its countdown.
            let roomy = rollout.terminating.len() * 2 < view.height || rollout.terminating.len() == 1;
            let all_steps_fit = state.items.len() * (if width >= WIDE { 2 } else { 3 }) < view.height;
            let detail = match at == state.cursor {
                _ if board.zoomed || all_steps_fit => Detail::Shutdown,
                true if roomy || board.focus == Pane::Terminating => Detail::Shutdown,
                _ if roomy => Detail::Facts,
                _ => Detail::Countdown,
            };
            rollout.terminating.get(*index).map(|one| leaving(view, one, detail)).unwrap_or_default()
        }
        Item::Pod(pod) => vec![name(pod, width, Ink::Faint).and(Ink::Faint, " likely next to stop").into()],
        _ => Vec::new(),
    });
    let all = &rollout.terminating;
    if all.len() > MANY {
        let (running, overdue) =
            (all.iter().filter(|one| one.running()).count(), all.iter().filter(|one| one.held_by.is_some()).count());
        let overdue = if overdue > 0 { format!(", {overdue} overdue") } else { String::new() };
        rows.head.push(line(Ink::Faint, format!("{running} still running")).and(Ink::Bad, overdue).into());
    }
    if all.iter().any(|one| one.running()) {
        rows.foot = line(Ink::Faint, "These pods get no new traffic.").wrap(width);
    }
    rows
}

fn name(pod: &Pod, width: usize, ink: Ink) -> Line {
    if width >= WIDE + pod.name.len() { line(ink, &pod.name) } else { line(ink, format!("…{}", suffix(&pod.name))) }
}

fn leaving(View { rollout, width, .. }: View, leaving: &Terminating, detail: Detail) -> Vec<Row> {
    let (pod, now, grace) = (&leaving.pod, rollout.now, leaving.deletion.grace);
    let ink = if leaving.held_by.is_some() { Ink::Bad } else { Ink::Warn };
    let countdown = match leaving.held_by {
        Some(_) => Line::default().and_marked(ink, leaving.countdown(now)),
        None => line(ink, format!("{:>11}", leaving.countdown(now))),
    };
    let facts =
        format!("rev {} {} on {}", leaving.revision, leaving.processes(), pod.node.as_deref().unwrap_or("no node"));
    let label = name(pod, width, Ink::Plain);
    let cells = width.saturating_sub(label.width() + countdown.width() + 2).min(if width >= WIDE { 18 } else { 40 });
    let elapsed = (grace - (leaving.deletion.deadline - now)).num_seconds().max(grace.is_zero().into());
    let mut after = line(Ink::Plain, " ").then(countdown);
    let mut lines = Vec::new();
    if width >= WIDE {
        after = after.and(Ink::Faint, format!("  {facts}"));
    } else if detail != Detail::Countdown {
        lines.push(line(Ink::Faint, format!(" {facts}")));
    }
    if let Some(holder) = &leaving.held_by {
        lines.extend(line(Ink::Bad, format!(" held by {holder}")).wrap_to(width, 2));
    }
    lines.extend((detail == Detail::Shutdown).then(|| line(Ink::Plain, " ").then(shutdown(leaving))));
    let gauge = Gauge { label, ink, part: elapsed, whole: grace.num_seconds(), cells, after };
    [Row::Gauge(gauge)].into_iter().chain(lines.into_iter().map(Row::Text)).collect()
}
