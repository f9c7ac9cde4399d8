//! A report as text, for terminals and CI logs.

use super::json::timestamp;
use crate::command::Command;
use crate::document::Document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::comparison::Comparison;
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::diagnosis::state::NO_ROLLBACK;
use crate::rollout::kinds::Deadline;
use crate::rollout::report::Rollout;
use crate::rollout::{Report, Time};
use crate::text::{clean, out_of, span};

/// The most pods listed one by one.
const MOST: usize = 10;

/// One line, without its time: what `status` prints on each change.
pub fn news(report: &Report) -> String {
    let name = report.target.to_string();
    let Some(rollout) = report.sure() else { return clean(&format!("{name} unknown: {}", report.summary())).into() };
    if !report.target.kind.rolls_out() {
        return clean(&format!("{name} {}: {}", rollout.state, report.summary())).into();
    }
    let updated = rollout.current().map_or(0, |revision| revision.counts.available);
    let mut roles = rollout.steps.iter().flat_map(|steps| &steps.roles);
    let asked = roles.find(|role| Some(role.number) == rollout.revision()).map(|role| role.wanted);
    let wanted = asked.unwrap_or(rollout.budget.limits.replicas);
    let (release, pods) = (rollout.release(), out_of(updated, wanted, "new pods available"));
    let check = match rollout.check.as_ref().and_then(|check| check.passed()) {
        Some(true) => ", the check passes",
        Some(false) => ", the check fails",
        None => "",
    };
    clean(&format!("{name} {}: {release}, {pods}{check}. {}", rollout.state, report.summary())).into()
}

pub fn stamped(now: Time, news: &str) -> String {
    format!("{} {news}", timestamp(now))
}

pub fn full(report: &Report) -> Document {
    let Some(rollout) = report.sure() else { return Document::from_iter([news(report)]) };
    let target = &report.target;
    let rolls_out = target.kind.rolls_out();
    let held = rollout.since.map(|since| format!(" for {}", span(rollout.now - since))).unwrap_or_default();
    let mut opening = Document::from_iter(rolls_out.then(|| rollout.title()));
    opening.line(&rollout.waiting_for).lines(match rollout.deadline {
        Deadline::Running(at) => Some(format!("The progress deadline is in {}.", span(at - rollout.now))),
        Deadline::Passed(_) => Some(NO_ROLLBACK.into()),
        Deadline::Idle => None,
    });
    let mut document = Document::default();
    document.item(verbatim(format!("{target} is {}{held}", rollout.state)), opening);
    for found in &rollout.causes {
        document.append(cause(found, None));
    }
    document.section("Notes", rollout.notes.iter().map(note).collect());
    let services = rollout.traffic.services.iter().map(|it| format!("{}: {}", it.service.name, it.describe()));
    document.section("Services", services.collect());
    document.section("Old and new", rollout.comparison.iter().flat_map(Comparison::describe).collect());
    if let Some(steps) = &rollout.steps {
        document.section(steps.title(), steps.lines().into_iter().collect());
    } else if rolls_out {
        document.section("Budgets", budgets(rollout).into_iter().collect());
    }
    document.section("Pending", pending(rollout));
    document.section("Terminating", terminating(rollout));
    let good =
        rollout.advised_undo().map(|good| format!("Revision {} is the last good one ({}).", good.revision, good.why));
    document.section("Undo", good.map(Line::from).into_iter().chain(undo_command(rollout).map(verbatim)).collect());
    document
}

pub(super) fn undo_command(rollout: &Rollout) -> Option<Command> {
    let target = &rollout.workload.target;
    let undo = Command::rolltop(&["undo", &target.reference(), "-n", &target.namespace, "--to-revision"]);
    Some(undo.with([rollout.advised_undo()?.revision]))
}

/// What is worth reading of a rollout that has passed. Where it is `one_of_many`, their table has the notes.
pub fn after_passing(report: &Report, one_of_many: bool) -> Option<Document> {
    let rollout = report.sure()?;
    let notes = |is_meant: fn(NoteCode) -> bool| rollout.notes.iter().filter(move |it| is_meant(it.code)).map(note);
    let mut document = Document::default();
    if !one_of_many {
        document.section("Notes", notes(NoteCode::is_about_a_service).collect());
    }
    if let Some(comparison) = &rollout.comparison {
        let body = notes(|code| code == NoteCode::ErrorsRose).chain(comparison.describe().into_iter().map(Line::from));
        document.section(format!("Old and new, for {}", report.target), body.collect());
    }
    (!document.is_empty()).then_some(document)
}

/// For names, codes and commands, which masking must not alter.
pub(super) fn verbatim(text: impl ToString) -> Line {
    Line::default().and_verbatim(Ink::Plain, text.to_string())
}

pub(super) fn note(note: &Note) -> Line {
    verbatim(format!("{}: ", note.code)).and(Ink::Plain, &note.summary)
}

/// `context` ties the cause to its release.
pub(super) fn cause(cause: &Cause, context: Option<&String>) -> Document {
    let mut body = Document::from_iter([&cause.summary].into_iter().chain(context));
    body.lines(cause.evidence.iter().map(|text| line(Ink::Faint, "| ").and(Ink::Plain, text))).line(&cause.fix);
    if let Some(command) = &cause.command {
        body.command(command);
    }
    body.line(cause.outlook());
    let mut document = Document::default();
    document.section(verbatim(format!("Cause ({})", cause.code)), body);
    document
}

fn budgets(rollout: &Rollout) -> Vec<String> {
    let (budget, limits) = (rollout.budget, rollout.budget.limits);
    let [surge, unavailable] = rollout.workload.strategy.explain(limits.replicas);
    let [extra, down] = budget.describe();
    let mut lines = vec![format!("surge        {extra} ({surge})"), format!("unavailable  {down} ({unavailable})")];
    let revisions = rollout.active_revisions().into_iter();
    lines.extend(
        revisions
            .map(|revision| format!("rev {:<8} {}", revision.number, revision.describe(limits.replicas, rollout.now))),
    );
    lines.push(rollout.footprint());
    lines
}

fn pending(rollout: &Rollout) -> Document {
    let groups = rollout.pending.iter().flat_map(|group| {
        [format!("{}× {}", group.count, group.reason)]
            .into_iter()
            .chain(group.details.iter().map(|line| format!("   {line}")))
    });
    groups.collect()
}

fn terminating(rollout: &Rollout) -> Document {
    let pods = rollout.terminating.iter().take(MOST).map(|pod| {
        let held = pod.held_by.as_ref().map(|holder| format!(", held by {holder}")).unwrap_or_default();
        format!("{}  rev {}  {}, {}{held}", pod.pod.name, pod.revision, pod.countdown(rollout.now), pod.processes())
    });
    let more = rollout.terminating.len().checked_sub(MOST).filter(|more| *more > 0);
    pods.chain(more.map(|more| format!("and {more} more"))).collect()
}
