//! The top line: where this is, and whether it is live.

use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::rollout::model::application::Clue;
use crate::rollout::report::Doubt;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::tracker::{Freshness, Health};
use crate::text::span;
use crate::tui::state::overview::Overview;
use crate::tui::state::replay::RecordingState;
use crate::tui::state::{App, Mode};

pub fn header(app: &App, width: usize) -> Line {
    let (place, freshness, now) = match (&app.board, &app.overview) {
        (Some(board), _) => {
            let target = &board.report.target;
            let clue = board.report.rollout.as_ref().and_then(|rollout| Clue::of_workload(&rollout.workload));
            let application =
                clue.filter(|clue| clue.sure && !clue.name.is_empty()).map(|clue| format!("app/{}", clue.name));
            let place = [Some(target.namespace.clone()), application, Some(target.reference())];
            (place.into_iter().flatten().collect(), board.report.freshness.clone(), board.report.now)
        }
        _ if let Some(ReleaseReport { subject, record, freshness, now, .. }) = app.release() => {
            let revision = record.as_ref().map(|record| format!(" #{}", record.revision)).unwrap_or_default();
            (vec![subject.namespace.clone(), format!("{}{revision}", subject.name)], freshness.clone(), *now)
        }
        (_, Some(Overview { namespace, report, .. })) => {
            (vec![namespace.clone().unwrap_or("all namespaces".into())], report.freshness.clone(), report.now)
        }
        _ => (Vec::new(), Freshness::Loading, Time::default()),
    };
    let readonly = line(Ink::Faint, if app.session.readonly { "read-only  " } else { "" });
    let recording_state = match app.recording_state {
        RecordingState::Off => Line::default(),
        RecordingState::On if app.board.is_none() && app.release().is_none() => {
            line(Ink::Warn, "records what you open  ")
        }
        RecordingState::On => line(Ink::Faint, "recording  "),
        RecordingState::Stopped => line(Ink::Bad, "not recording  "),
    };
    let denied = match (&app.board, &app.overview) {
        (Some(board), _) => matches!(board.report.doubt, Some(Doubt::Forbidden { .. })),
        (_, overview) => overview.as_ref().is_some_and(|it| matches!(it.report.health, Health::Denied(_))),
    };
    let status = match app.session.mode {
        Mode::Live if denied => Line::default().and_marked(Ink::Bad, " forbidden "),
        mode => status(mode, &freshness, now),
    };
    let status = readonly.then(recording_state).then(status);
    let parts: Vec<_> = [app.session.context.clone()].into_iter().chain(place).collect();
    let full = path(&parts, usize::MAX).width();
    let status = app.badges(width.saturating_sub(full + status.width() + 2)).then(status);
    // The name and the clock give way before the place does.
    let spare = width.saturating_sub(full + status.width() + 2);
    let right = if spare >= 14 { status.and(Ink::Faint, format!("  {} UTC", now.format("%T"))) } else { status };
    let name = line(Ink::Accent, if spare >= 23 { "rolltop  " } else { "" });
    name.then(path(&parts, width.saturating_sub(right.width() + 2))).spread(right, width)
}

fn status(mode: Mode, freshness: &Freshness, now: Time) -> Line {
    let stale = |since: Time| Line::default().and_marked(Ink::Bad, format!(" stale {} ", span(now - since)));
    match (mode, freshness) {
        (Mode::Simulated, _) => Line::default().and_marked(Ink::Warn, " simulated "),
        (Mode::Replay, Freshness::Stale(outage)) => stale(outage.since).and_marked(Ink::Accent, " replay "),
        (Mode::Replay, _) => Line::default().and_marked(Ink::Accent, " replay "),
        (Mode::Live, Freshness::Stale(outage)) => stale(outage.since),
        (Mode::Live, Freshness::Loading) => line(Ink::Warn, "○ loading"),
        (Mode::Live, Freshness::Live) => line(Ink::Good, "● live"),
    }
}

/// Shortens the longest parts until it fits. They lose their start, since a cloud's context names differ at the end.
fn path(parts: &[String], width: usize) -> Line {
    let lines: Vec<_> = parts.iter().map(|part| line(Ink::Strong, part)).collect();
    let total = |most: usize| lines.iter().map(|part| part.width().min(most) + 3).sum::<usize>().saturating_sub(3);
    let longest = lines.iter().map(Line::width).max().unwrap_or(0).min(200);
    let most = (4..=longest).rev().find(|most| total(*most) <= width).unwrap_or(4);
    lines
        .into_iter()
        .map(|part| part.clip_start(most))
        .reduce(|path, part| path.and(Ink::Faint, " › ").then(part))
        .unwrap_or_default()
}
