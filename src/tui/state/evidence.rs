//! What fills spare room beside the verdict: the failing container's log, and what the release changed.

use super::helm::is_checksum;
use super::logs::styled;
use super::pages::suffix;
use crate::document::line::{Ink, Line, line};
use crate::rollout::Tracker;
use crate::rollout::model::difference::Difference;
use crate::rollout::report::Rollout;

const MOST_LINES: usize = 30;
/// A headline has room for this much.
const SHORT_CHANGE: usize = 30;

#[derive(Default)]
pub struct Evidence {
    log_title: String,
    log: Vec<String>,
    /// Not the diff itself: that holds every env value, which nobody has asked to see.
    changes: Vec<String>,
}

impl Evidence {
    /// `config` says what is behind a new checksum, which says nothing by itself.
    pub fn new(rollout: &Rollout, tracker: &Tracker, config: Option<String>) -> Self {
        let changes = rollout.changes.iter().filter(|change| config.is_none() || !is_checksum(change));
        let changes = config.iter().cloned().chain(changes.map(Difference::describe));
        let changes = changes.filter(|_| !rollout.finished && rollout.from.is_some()).take(MOST_LINES).collect();
        Self { changes, ..Self::of_log(rollout, tracker) }
    }

    pub fn of_log(rollout: &Rollout, tracker: &Tracker) -> Self {
        let log = rollout.causes.iter().find_map(|cause| {
            tracker.logs.iter().rev().find(|(log, lines)| !lines.is_empty() && cause.pods.contains(&log.pod))
        });
        let Some((log, lines)) = log else { return Self::default() };
        Self {
            log_title: format!("Log of {} in …{}", log.container, suffix(&log.pod)),
            log: lines.iter().skip(lines.len().saturating_sub(MOST_LINES)).cloned().collect(),
            changes: Vec::new(),
        }
    }

    pub fn has_log(&self) -> bool {
        !self.log.is_empty()
    }

    /// The end of the log, then the first changes. A part is left out where too little of it would fit, or where the
    /// screen says it already: a log that the cause's `summary` quotes, and a single change, which is in the headline.
    pub fn lines(&self, summary: &str, width: usize, height: usize) -> Vec<Line> {
        let title = |text: &str, more: &str| line(Ink::Strong, text).spread(line(Ink::Faint, more), width);
        let mut lines = Vec::new();
        let room = height.saturating_sub(1);
        if room >= 1 && !self.log.iter().all(|line| summary.contains(line.trim())) {
            let quoted = |text: &String| line(Ink::Faint, "│ ").hang().then(styled(text)).wrap_to(width, room.min(3));
            let mut rows: Vec<_> = self.log.iter().skip(self.log.len().saturating_sub(room)).flat_map(quoted).collect();
            lines.push(title(&self.log_title, ""));
            lines.extend(rows.drain(rows.len().saturating_sub(room)..));
        }
        let room = room.saturating_sub(lines.len());
        if room >= 2 && self.changes.iter().any(|it| self.changes.len() > 1 || it.len() > SHORT_CHANGE) {
            lines.push(title("What changed", "d diff"));
            lines.extend(
                self.changes.iter().take(room).map(|change| line(Ink::Plain, format!("  {change}")).with_new_values()),
            );
        }
        lines
    }
}
