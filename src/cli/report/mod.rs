//! A report as commands print it.

pub mod json;
mod pace;
mod printer;
pub mod release;
mod serving;
mod steps;
pub mod text;

use super::output::{self, Format};
use crate::rollout::Report;
use crate::rollout::diagnosis::causes::{CauseCode, Severity};
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::RevisionNumber;
use json::StatusLine;
use pace::Pace;
pub use printer::Printer;

/// What is always printed at once when it changes. Counts and wording may wait.
#[derive(PartialEq)]
struct Verdict {
    state: State,
    revision: Option<RevisionNumber>,
    causes: Vec<CauseCode>,
    notes: Vec<NoteCode>,
}

/// Prints one workload's report only if it says something new, and merges a burst.
pub struct NewsPrinter {
    format: Format,
    /// What each line of text begins with.
    name: Option<String>,
    pace: Pace,
    last_verdict: Option<Verdict>,
    last_line: Option<StatusLine>,
    last_news: String,
}

impl NewsPrinter {
    pub fn new(format: Format) -> Self {
        let pace = if format == Format::Json { Pace::JSON } else { Pace::TEXT };
        Self { format, name: None, pace, last_verdict: None, last_line: None, last_news: String::new() }
    }

    pub fn naming(self, name: Option<String>) -> Self {
        Self { name, ..self }
    }

    /// For a workload that shares the log with others.
    fn one_of_many(format: Format) -> Self {
        Self { pace: if format == Format::Json { Pace::SHARED_JSON } else { Pace::SHARED_TEXT }, ..Self::new(format) }
    }

    /// `is_last` prints what would have waited. Tells whether it printed a line of JSON.
    pub fn print(&mut self, report: &Report, is_last: bool) -> std::io::Result<bool> {
        let verdict = Some(self.verdict(report));
        let is_last = is_last && self.format == Format::Json;
        if verdict == self.last_verdict && !is_last && !self.pace.allows(report.now) {
            return Ok(false);
        }
        self.last_verdict = verdict;
        match self.format {
            Format::Json => {
                let line = StatusLine::new(report);
                let timeless = Some(line.clone().timeless());
                if self.last_line != timeless {
                    self.last_line = timeless;
                    self.pace.spend(report.now, serde_json::to_vec(&line)?.len());
                    return output::json(&line).map(|()| true);
                }
            }
            Format::Text => {
                let name = self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
                let news = name + &text::news(report);
                if self.last_news != news {
                    output::print(&text::stamped(report.now, &news))?;
                    self.pace.spend(report.now, 1);
                    self.last_news = news;
                }
            }
        }
        Ok(false)
    }

    fn verdict(&self, report: &Report) -> Verdict {
        let rollout = report.sure();
        let causes = rollout.into_iter().flat_map(|rollout| &rollout.causes);
        let causes = causes.filter(|cause| cause.severity > Severity::Waiting).map(|cause| cause.code);
        let notes = rollout.into_iter().flat_map(|rollout| &rollout.notes).map(|note| note.code);
        // A workload that has never served has no outage to tell of.
        let is_alarm = |code: &NoteCode| {
            code.is_alarm() && rollout.is_some_and(|it| it.from.is_some() || it.finished && it.state.troubled())
        };
        // A line of text tells only of the first cause, or of the first note if that is an alarm.
        let most = if self.format == Format::Json { usize::MAX } else { 1 };
        Verdict {
            state: report.state(),
            revision: rollout.and_then(|rollout| rollout.revision()),
            causes: causes.take(most).collect(),
            notes: notes.filter(|code| self.format == Format::Json || is_alarm(code)).take(most).collect(),
        }
    }
}
