//! The page behind `!`: the API server's warnings, and the deprecated APIs that the workload and its release use.

use super::board::Subject;
use super::helm::Request;
use super::pages::{Content, TextPage, heading};
use super::{App, Effect, Mode, Ticket};
use crate::document::line::{Ink, Line, Tone, line};
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::report::Rollout;

#[derive(Default)]
pub struct Warnings {
    /// That of the latest search for deprecated APIs.
    ticket: Ticket,
    deprecations: Vec<Line>,
}

impl Warnings {
    pub fn show_deprecations(&mut self, ticket: Ticket, report: &[Line]) {
        if ticket == self.ticket {
            let more = line(Ink::Faint, "To find other objects and callers: rolltop deprecations --help");
            self.deprecations = report.iter().cloned().chain([Line::default(), more]).collect();
        }
    }

    pub fn page(&self, rollout: &Rollout) -> (String, Vec<Line>) {
        let warnings = rollout.notes.iter().filter(|note| note.code == NoteCode::ApiWarning);
        let mut lines = vec![line(Ink::Strong, "Warnings on rolltop's own requests")];
        lines.extend(warnings.map(|note| Tone::Warning.line(&note.summary)));
        if lines.len() == 1 {
            lines.push(line(Ink::Faint, "None so far."));
        }
        lines.extend(heading("Deprecated APIs"));
        lines.extend(self.deprecations.iter().cloned());
        ("API warnings".into(), lines)
    }
}

impl App {
    pub(super) fn open_warnings(&mut self) {
        let ticket = self.ticket();
        let Some(board) = &mut self.board else { return };
        let waiting = if self.session.mode == Mode::Live {
            self.effects.push(Effect::Helm(Request::Deprecations(ticket, board.report.target.clone())));
            "Searching…"
        } else {
            "This search needs a cluster, not a demo or a recording."
        };
        board.warnings = Warnings { ticket, deprecations: vec![line(Ink::Faint, waiting)] };
        self.show(TextPage::new(Content::Warnings, "", Subject::Rollout, Vec::new()));
    }
}
