//! The whole verdict: every cause and note, and the budgets' arithmetic.

use super::{field, heading};
use crate::document::line::{Ink, Line, line};
use crate::rollout::Report;
use crate::rollout::diagnosis::causes::{Cause, Severity};
use crate::rollout::diagnosis::notes::Note;
use crate::rollout::diagnosis::state::NO_ROLLBACK;
use crate::rollout::kinds::Deadline;
use crate::rollout::report::Rollout;

/// `drift` is the note that only the Helm release can tell.
pub fn page(report: &Report, rollout: &Rollout, drift: Option<Note>) -> (String, Vec<Line>) {
    let mut lines: Vec<_> = report.doubt_text().map(|doubt| line(Ink::Warn, doubt)).into_iter().collect();
    lines.push(
        line(Ink::of(rollout.state), rollout.state.to_string()).and(Ink::Plain, format!(": {}", rollout.title())),
    );
    lines.push(line(Ink::Plain, &rollout.waiting_for));
    if matches!(rollout.deadline, Deadline::Passed(_)) {
        lines.push(line(Ink::Bad, NO_ROLLBACK));
    }
    lines.extend(rollout.causes.iter().flat_map(cause));
    let mut notes: Vec<_> = rollout.notes.iter().chain(&drift).collect();
    notes.sort_by_key(|note| note.code);
    if !notes.is_empty() {
        lines.extend(heading("Notes"));
        lines.extend(
            notes.iter().map(|note| crate::document::release::note(note).and(Ink::Faint, format!(" ({})", note.code))),
        );
    }
    if !rollout.traffic.services.is_empty() {
        lines.extend(heading("Services"));
        lines.extend(rollout.traffic.services.iter().map(|traffic| field(&traffic.service.name, traffic.describe())));
    }
    if let Some(comparison) = &rollout.comparison {
        lines.extend(heading("Old and new"));
        lines.extend(comparison.describe().iter().map(|row| line(Ink::Plain, row)));
    }
    if let Some(steps) = &rollout.steps {
        lines.extend(heading(steps.title()));
        lines.extend(steps.lines().iter().map(|row| line(Ink::Plain, row)));
    }
    if rollout.steps.is_some() || !rollout.workload.target.kind.rolls_out() {
        return ("Why".into(), lines);
    }
    let (budget, limits) = (rollout.budget, rollout.budget.limits);
    let [surge, unavailable] = rollout.workload.strategy.explain(limits.replicas);
    let [extra, down] = budget.describe();
    lines.extend(heading("Budgets"));
    lines.extend([
        field("surge", format!("{extra} ({surge})")),
        field("unavailable", format!("{down} ({unavailable})")),
        field("footprint", rollout.footprint()),
    ]);
    let revisions = rollout.active_revisions().into_iter();
    lines.extend(
        revisions.map(|revision| {
            field(&format!("rev {}", revision.number), revision.describe(limits.replicas, rollout.now))
        }),
    );
    ("Why".into(), lines)
}

pub fn cause(cause: &Cause) -> Vec<Line> {
    let ink = if cause.severity == Severity::Waiting { Ink::Warn } else { Ink::Bad };
    let mut lines = vec![Line::default(), line(ink, format!("{}  ", cause.code)).and(Ink::Strong, &cause.summary)];
    lines.extend(cause.evidence.iter().map(|text| line(Ink::Faint, "  │ ").hang().and(Ink::Plain, text)));
    lines.push(line(Ink::Accent, "  → ").hang().and(Ink::Plain, format!("{} {}", cause.fix, cause.outlook())));
    lines.extend(
        cause
            .command
            .iter()
            .map(|command| line(Ink::Plain, "    ").hang().and_verbatim(Ink::Accent, command.to_string())),
    );
    lines
}
