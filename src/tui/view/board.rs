//! Lays out one workload's verdict and panes for the room there is.
//!
//! ```text
//!  prod-eu › shop › deploy/api               ● live     header
//!  ✗ STUCK 10s  api:2.4.0 → 2.5.0                       verdict: the headline,
//!  3 new pods fit on no node.                           and the reasons
//! ╭ [1] Budgets ─────────╮╭ [2] Pending ───────────╮
//! │ gauges, revisions,   │╰────────────────────────╯
//! │ pods over time       │╭ [3] Terminating ───────╮
//! ╰──────────────────────╯╰────────────────────────╯
//! ╭ [4] Revisions ─────────────────────────────────╮
//! ╰────────────────────────────────────────────────╯
//! ╭ [5] Pods ────────────╮╭ [6] Events ────────────╮    on a large terminal
//! ╰──────────────────────╯╰────────────────────────╯
//!  u undo  enter details  ? help                        footer
//! ```
//!
//! In trouble, a Terminating pane that has nothing to say gives its room to the pods, and pane 2 comes first, with the
//! cause and its evidence.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect, Size};

use super::canvas::{FRAME, Row, Rows, length, padded, panel};
use super::{budgets, pending, pods, revisions, steps, terminating, theme, verdict};
use crate::document::line::{Ink, Line, line};
use crate::rollout::report::{Doubt, Rollout};
use crate::tui::state::App;
use crate::tui::state::board::{Board, Item, Pane, PaneState};
use crate::tui::state::drawn::DrawnList;

/// Below this, only the focused pane is shown.
const FOUR_PANES: Size = Size::new(70, 13);
/// From this height, the cause stands in its pane and not under the headline.
const ROOM_FOR_WHY: u16 = 20;
const IN_TROUBLE: [Pane; 5] = [Pane::Budgets, Pane::Pending, Pane::Revisions, Pane::Pods, Pane::Events];

/// Whether a terminal has room for the pod table and the events beside the four panes.
pub fn has_extras(terminal: Size) -> bool {
    terminal.width >= FOUR_PANES.width && terminal.height >= 32
}

/// What a pane needs to say what it lists.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub board: &'a Board,
    pub rollout: &'a Rollout,
    /// The second pane begins with the cause, its impact and its fix.
    pub has_why: bool,
    /// `u` would make the undo that is advised, and not go to a revision that the user has chosen.
    pub has_key: bool,
    /// Of the text inside the frame.
    pub width: usize,
    pub height: usize,
}

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App, board: &Board) -> Vec<DrawnList> {
    let (width, report) = (usize::from(padded(area).width), &board.report);
    let extras = has_extras(buffer.area.as_size());
    let most = if board.rollout().is_none() { area.height } else { (area.height.saturating_sub(1) / 5).clamp(2, 6) };
    let is_narrow = area.width < FOUR_PANES.width;
    let has_why = board.shows_trouble() && app.lone_pane(extras).is_none() && !is_narrow && area.height >= ROOM_FOR_WHY;
    let reasons = verdict::reasons(report, !has_why, width, most.into());
    // Two rows are kept even when one would do, so that the panes seldom jump.
    let rows = if area.height > 13 && !has_why { reasons.len().max(2) } else { reasons.len() };
    let [top, area] = Layout::vertical([length(rows + 1), Fill(1)]).areas(area);
    verdict::band(buffer, top, [verdict::headline(board, width)].into_iter().chain(reasons).collect(), report.state());
    let Some(rollout) = board.rollout().filter(|_| area.height > 2) else { return Vec::new() };

    let cramped = is_narrow || area.height < FOUR_PANES.height;
    let view = |area: Rect| View {
        board,
        rollout,
        has_why,
        has_key: app.may_write() && board.chosen_revision().is_none(),
        width: usize::from(area.width).saturating_sub(4),
        height: usize::from(area.height).saturating_sub(FRAME),
    };
    // Steps wait for long, and need the width.
    let is_at_rest = rollout.steps.is_some() || (rollout.finished && rollout.causes.is_empty());
    let calm = is_at_rest && rollout.pending.is_empty() && rollout.terminating.is_empty();
    let wants = |pane, area| {
        let (view, shows_evidence) = (view(area), pane == Pane::Pending && board.shows_trouble());
        let evidence = if shows_evidence { evidence(view, view.height).len() } else { 0 };
        (rows_of(pane, view).height(view.height) + evidence).max(1) + FRAME
    };
    let places = match app.lone_pane(extras).or(cramped.then_some(board.focus)) {
        Some(pane) => vec![(pane, area)],
        None if board.shows_trouble() => arrange_for_trouble(area, extras, wants),
        None => arrange(area, extras, calm, wants),
    };
    let drawn = places.into_iter().map(|(pane, area)| {
        let (state, focused) = (board.pane(pane), pane == board.focus);
        let filter = if state.filter.is_empty() { String::new() } else { format!(" /{}", state.filter) };
        let ink = match pane {
            Pane::Pending if board.shows_trouble() => Ink::Bad,
            Pane::Budgets | Pane::Pending | Pane::Terminating => Ink::Accent,
            Pane::Revisions => Ink::CHANGE,
            Pane::Pods | Pane::Events => theme::PODS,
        };
        let number = line(Ink::Faint, format!("[{}] ", pane as usize + 1));
        let title = number.and(ink, title(pane, board, rollout)).and(Ink::Warn, filter);
        panel(buffer, area, title, focused);
        let first = app.drawn.list(Some(pane)).map_or(0, DrawnList::first);
        let marked = focused || (pane == Pane::Revisions && board.chosen_revision().is_some());
        let view = view(area);
        let mut rows = rows_of(pane, view);
        if pane == Pane::Pending {
            let spare = view.height - rows.height(view.height);
            rows.foot.extend(evidence(view, spare));
        }
        DrawnList { pane: Some(pane), ..rows.draw(buffer, area, state.cursor, marked, first) }
    });
    let drawn = drawn.collect();
    // Pods that were known and are now forbidden are as old as any stale data.
    if report.doubt == Some(Doubt::Stale)
        || (rollout.pods_known && matches!(report.doubt, Some(Doubt::Forbidden { .. })))
    {
        theme::dim(buffer, area);
    }
    drawn
}

/// The log and the changes. A small pane leaves out a log that its cause quotes.
fn evidence(view @ View { board, rollout, width, .. }: View, height: usize) -> Vec<Line> {
    let is_small = view.has_why && view.height < 12;
    let summary = rollout.causes.first().filter(|_| is_small).map_or("", |cause| &cause.summary);
    board.evidence.lines(summary, width, height)
}

/// `wants` is the height that a pane would fill, frame included, of the area offered.
fn arrange(area: Rect, extras: bool, calm: bool, wants: impl Fn(Pane, Rect) -> usize) -> Vec<(Pane, Rect)> {
    let height = usize::from(area.height);
    let (top, timeline) = if extras {
        ((height / 2).clamp(12, 24), wants(Pane::Revisions, area).clamp(4, (height / 4).max(4)))
    } else {
        let timeline = wants(Pane::Revisions, area).clamp(4, (height / 3).max(4));
        (height.saturating_sub(timeline), timeline)
    };
    let [upper, revisions, lower] = Layout::vertical([length(top), length(timeline), Fill(1)]).areas(area);
    let split = if area.width < 100 { area.width * 58 / 100 } else { (area.width * 45 / 100).max(55) };
    let side_by_side = |left: u16, area: Rect| Layout::horizontal([Length(left), Fill(1)]).areas::<2>(area);
    let [left, right] = side_by_side(split, upper);
    // Each gets what it needs, and where both need more than there is, Pending gets the larger half.
    let (waiting, leaving) = (wants(Pane::Pending, right), wants(Pane::Terminating, right));
    let pending_rows = if waiting + leaving <= top && leaving > 3 && waiting == 3 {
        waiting
    } else {
        top.saturating_sub(leaving).max(waiting.min(top * 3 / 5))
    };
    // With nothing to tell, the two are a line each under the budgets.
    let (budgets, [pending, terminating]) = if calm {
        let [budgets, both] = Layout::vertical([Fill(1), length(FRAME + 1)]).areas(upper);
        (budgets, side_by_side(split, both))
    } else {
        (left, Layout::vertical([length(pending_rows.min(top.saturating_sub(3))), Fill(1)]).areas(right))
    };
    let mut places = vec![
        (Pane::Budgets, budgets),
        (Pane::Pending, pending),
        (Pane::Terminating, terminating),
        (Pane::Revisions, revisions),
    ];
    if extras {
        let [pods, events] = if area.width >= 120 {
            side_by_side(split.max(66), lower)
        } else {
            let table = wants(Pane::Pods, lower);
            let table = if usize::from(lower.height) >= table + 4 { table } else { lower.height.into() };
            Layout::vertical([length(table), Fill(1)]).areas(lower)
        };
        places.push((Pane::Pods, pods));
        places.extend((!events.is_empty()).then_some((Pane::Events, events)));
    }
    places
}

/// No pod is terminating, so that pane gives way to the evidence and to the pods.
fn arrange_for_trouble(area: Rect, extras: bool, wants: impl Fn(Pane, Rect) -> usize) -> Vec<(Pane, Rect)> {
    let height = usize::from(area.height);
    // The revisions get a third row if that takes none from the advice or the budgets.
    let least = if wants(Pane::Pending, area) + 7 + 5 <= height { 5 } else { 4 };
    let timeline = wants(Pane::Revisions, area).clamp(4, (height / if extras { 4 } else { 5 }).max(least));
    let side_by_side = |left: u16, area: Rect| Layout::horizontal([Length(left), Fill(1)]).areas::<2>(area);
    if extras && area.width >= 120 {
        let split = area.width * 48 / 100;
        let [left, right] = side_by_side(split, Rect { height: area.height * 3 / 5, ..area });
        let top = wants(Pane::Budgets, right).max(wants(Pane::Pending, left) + timeline).min(height * 3 / 5);
        let pods = wants(Pane::Pods, area).min((height - top).saturating_sub(6));
        let [upper, pods, events] = Layout::vertical([length(top), length(pods), Fill(1)]).areas(area);
        let [left, budgets] = side_by_side(split, upper);
        let [pending, revisions] = Layout::vertical([Fill(1), length(timeline)]).areas(left);
        return IN_TROUBLE.into_iter().zip([budgets, pending, revisions, pods, events]).collect();
    }
    let evidence = wants(Pane::Pending, area).min((height - timeline).saturating_sub(7).max((height - timeline) / 2));
    let middle = (height - timeline - evidence).min(if extras { 14 } else { usize::MAX });
    let [pending, both, revisions, events] =
        Layout::vertical([length(evidence), length(middle), length(timeline), Fill(1)]).areas(area);
    let [budgets, pods] = side_by_side(area.width * 55 / 100, both);
    let mut places =
        vec![(Pane::Pending, pending), (Pane::Budgets, budgets), (Pane::Pods, pods), (Pane::Revisions, revisions)];
    places.extend((events.height > 2).then_some((Pane::Events, events)));
    places
}

fn title(pane: Pane, board: &Board, rollout: &Rollout) -> String {
    if pane == Pane::Pending && pending::is_past_pending(board, rollout) {
        return "Why".into();
    }
    if let Some(steps) = rollout.steps.as_ref().filter(|_| pane == Pane::Budgets) {
        return steps.title();
    }
    let count = match pane {
        Pane::Pending => rollout.pending.iter().map(|group| group.count).sum(),
        Pane::Terminating => rollout.terminating.len() as i64,
        Pane::Pods => rollout.revisions.iter().map(|revision| revision.pods.len() as i64).sum(),
        Pane::Budgets | Pane::Revisions | Pane::Events => 0,
    };
    if count > 0 { format!("{pane:?} ({count})") } else { format!("{pane:?}") }
}

fn rows_of(pane: Pane, view: View) -> Rows {
    let state = view.board.pane(pane);
    match pane {
        Pane::Pending | Pane::Terminating | Pane::Pods if !view.rollout.pods_known => {
            let forbidden = matches!(view.board.report.doubt, Some(Doubt::Forbidden { .. }));
            Rows::remark(if forbidden { "Unknown: you may not read pods." } else { "Loading pods…" }, view.width)
        }
        _ if state.items.is_empty() && !state.filter.is_empty() => {
            Rows::remark("Nothing matches. Esc clears the filter.", view.width)
        }
        Pane::Budgets => view.rollout.steps.as_ref().map_or_else(|| budgets::rows(view), |it| steps::rows(view, it)),
        Pane::Pending => pending::rows(view),
        Pane::Terminating => terminating::rows(view),
        Pane::Revisions => revisions::rows(view),
        Pane::Pods => pods::table(view),
        Pane::Events => pods::events(view),
    }
}

impl<'a> View<'a> {
    /// A pane's items as rows.
    pub fn rows<R: Into<Row>>(self, pane: Pane, item: impl Fn(usize, &'a Item) -> Vec<R> + 'a) -> Rows<'a> {
        let PaneState { items, total, .. } = self.board.pane(pane);
        let rows = Rows::new(items.len(), move |at| items.get(at).map(|one| item(at, one)).unwrap_or_default());
        Rows { total: *total, ..rows }
    }
}
