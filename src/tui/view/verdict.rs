//! Is it fine, and if not, why?

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::canvas::{padded, put};
use super::theme;
use crate::document::line::{Ink, Line, first_sentence, line};
use crate::rollout::Report;
use crate::rollout::diagnosis::causes::Severity;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::{NO_ROLLBACK, State};
use crate::rollout::kinds::Deadline;
use crate::rollout::report::list::{Harm, WorkloadRow};
use crate::rollout::report::{Doubt, Rollout};
use crate::rollout::tracker::Freshness;
use crate::text::{age, span};
use crate::tui::state::board::Board;

/// The columns that the changes keep, even where the revisions then give way.
const LEAST_CHANGES: usize = 14;

/// The state, how long it has held, what changed, the revisions and the deadline.
pub fn headline(board: &Board, width: usize) -> Line {
    let report = &board.report;
    let state = report.state();
    let word = match report.doubt {
        Some(Doubt::Loading) => "LOADING".into(),
        Some(Doubt::Deleted) => "DELETED".into(),
        _ => state.to_string().to_uppercase(),
    };
    let mut left = badge(state, &word, WorkloadRow::of(report).harm);
    // A reverted undo may well be complete, and is no good news.
    if report.sure().is_some_and(|rollout| rollout.notes.iter().any(|note| note.code == NoteCode::UndoReverted)) {
        left = Line::default().and_marked(Ink::Bad, " ✗ REVERTED ").then(left);
    }
    let Some(rollout) = &report.rollout else { return left };
    match (&report.doubt, rollout.since) {
        (None, Some(since)) => left = left.and(Ink::of(state), format!(" {}", span(rollout.now - since))),
        (Some(Doubt::Stale), _) => left = left.and(Ink::Faint, format!(" was {}", rollout.state)),
        _ => {}
    }
    let revisions = line(Ink::Faint, format!("  {}", rollout.release()));
    let right = report.sure().filter(|_| width >= 60).map(clocks).unwrap_or_default();
    let changes = match rollout.from {
        Some(_) => board.helm.changes(rollout),
        None => rollout.workload.template.short_images(),
    };
    let room = width.saturating_sub(left.width() + revisions.width() + right.width() + 2);
    left.then(line(Ink::Strong, format!("  {changes}")).with_new_values().clip(room.max(LEAST_CHANGES)))
        .then(revisions)
        .spread(right, width)
}

pub fn badge(state: State, word: &str, harm: Harm) -> Line {
    let outage = if harm == Harm::Outage && state.troubled() { "OUTAGE " } else { "" };
    Line::default().and_marked(Ink::of(state), format!(" {} {word} {outage}", theme::symbol(state)))
}

fn clocks(rollout: &Rollout) -> Line {
    let estimate = line(
        Ink::Accent,
        rollout.estimate.map(|at| format!("about {} left  ", age(at - rollout.now))).unwrap_or_default(),
    );
    match rollout.deadline {
        Deadline::Running(at) if at <= rollout.now => estimate.and(Ink::Warn, "deadline reached"),
        Deadline::Running(at) => estimate.and(Ink::Faint, format!("deadline in {}", span(at - rollout.now))),
        Deadline::Passed(_) => line(Ink::Bad, "deadline passed"),
        Deadline::Idle => estimate,
    }
}

/// The headline and the sentences under it, as one band in the colour of the state.
pub fn band(buffer: &mut Buffer, area: Rect, lines: Vec<Line>, state: State) {
    put(buffer, padded(area), lines);
    theme::tint(buffer, area, Ink::of(state));
}

/// The sentences under the headline, most pressing first, in at most `most` rows.
pub fn reasons(report: &Report, with_cause: bool, width: usize, most: usize) -> Vec<Line> {
    let mut sentences = Vec::new();
    if let Freshness::Stale(outage) = &report.freshness {
        let retry = outage
            .retry_at
            .filter(|at| *at > report.now)
            .map(|at| format!("Trying again in {}. ", span(at - report.now)));
        sentences.push(line(Ink::Warn, retry.unwrap_or("Trying again now. ".into())).and(Ink::Plain, &outage.why));
    } else if let Some(doubt) = report.doubt_text() {
        let more = if matches!(report.doubt, Some(Doubt::Deleted)) {
            " If it is created again, rolltop follows it."
        } else {
            ""
        };
        sentences.push(line(if report.doubt == Some(Doubt::Loading) { Ink::Faint } else { Ink::Warn }, doubt + more));
    }
    let Some(rollout) = report.sure() else {
        return sentences.iter().flat_map(|sentence| indent(sentence).wrap_to(width, most)).collect();
    };
    let notes = |alarms: bool| {
        rollout.notes.iter().filter(move |note| note.code.is_alarm() == alarms && !note.code.is_standing_advice())
    };
    sentences.extend(notes(true).map(|note| Line::default().and_marked(Ink::Bad, &note.summary)));
    let ink = |severity| {
        if severity == Severity::Waiting || rollout.state == State::Paused { Ink::Plain } else { Ink::Strong }
    };
    sentences.extend(rollout.causes.first().filter(|_| with_cause).map(|cause| {
        let [first, rest] = first_sentence([ink(cause.severity), Ink::Plain], &cause.summary);
        if rest.width() > 0 { first.and(Ink::Plain, " ").then(rest) } else { first }
    }));
    if matches!(rollout.deadline, Deadline::Passed(_)) {
        sentences.push(line(Ink::Bad, NO_ROLLBACK));
    }
    sentences.push(line(if rollout.state.troubled() { Ink::Faint } else { Ink::Plain }, &rollout.waiting_for));
    sentences
        .extend(rollout.causes.iter().skip(1).map(|cause| line(Ink::Warn, "also: ").and(Ink::Plain, &cause.summary)));
    sentences.extend(notes(false).map(crate::document::release::note));
    let mut rows = Vec::new();
    for sentence in &sentences {
        rows.extend(
            indent(sentence).wrap_to(width, most.saturating_sub(rows.len()).min(if rows.len() < 2 { 2 } else { 3 })),
        );
    }
    rows.truncate(most);
    rows
}

pub fn indent(sentence: &Line) -> Line {
    line(Ink::Plain, " ").then(sentence.clone())
}
