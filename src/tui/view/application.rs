//! What the screen of a release adds for an Argo CD Application: the steps of its sync, and its children.

use super::canvas::Row;
use super::theme;
use crate::document::line::{Ink, Line, line};
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::report::release::argo::children::Child;
use crate::rollout::report::release::argo::steps::{self, Progress};

/// `sync Running  ✓ PreSync migrate  ▸ wave 0  · wave 2`, and what it waits for where a cause has taken that line.
pub fn steps(release: &ReleaseReport) -> Option<Line> {
    let watched = release.application.as_ref()?;
    let (app, sync) = (&watched.application, watched.current_sync()?);
    let step = |all: Line, step: steps::Step| {
        let (ink, mark) = match step.progress {
            Progress::Failed => (Ink::Bad, "✗"),
            Progress::Running => (Ink::Accent, "▸"),
            Progress::ToCome => (Ink::Faint, "·"),
            Progress::Done => (Ink::Good, "✓"),
        };
        all.and(ink, format!("  {mark} {}", step.label))
    };
    let head = line(Ink::Faint, format!("sync {}", sync.phase.word())).hang();
    let waits = (sync.phase.is_running() && release.state.troubled() && watched.failed_try.is_none())
        .then(|| format!("  {}", steps::waiting_for(app, sync)));
    Some(steps::of(app, sync).into_iter().fold(head, step).and(Ink::Plain, waits.unwrap_or_default()))
}

pub fn child_row(child: &Child) -> Row {
    let state = line(Ink::of(child.state), format!("{} {}", theme::symbol(child.state), child.state));
    let ink = if child.state.troubled() { Ink::Plain } else { Ink::Faint };
    let last = line(Ink::Faint, format!("{}  ", child.commits)).and(ink, &child.headline);
    Row::Cells(vec![line(Ink::Plain, child.reference()), state, Line::default(), Line::default(), last])
}
