//! A report as text, for terminals and CI logs.

use super::json::timestamp;
use crate::command::Command;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::comparison::Comparison;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::NO_ROLLBACK;
use crate::rollout::kinds::Deadline;
use crate::rollout::report::Rollout;
use crate::rollout::{Report, Time};
use crate::text::{clean, join_clean, out_of, span};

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
    let (release, pods) = (rollout.release(), out_of(updated, rollout.budget.limits.replicas, "new pods available"));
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

pub fn full(report: &Report) -> String {
    let Some(rollout) = report.sure() else { return news(report) };
    let target = &report.target;
    let held = rollout.since.map(|since| format!(" for {}", span(rollout.now - since))).unwrap_or_default();
    let mut lines = vec![format!("{} is {}{held}", target, rollout.state)];
    let rolls_out = target.kind.rolls_out();
    lines.extend(rolls_out.then(|| format!("  {}", rollout.title())));
    lines.push(format!("  {}", rollout.waiting_for));
    match rollout.deadline {
        Deadline::Running(at) => lines.push(format!("  The progress deadline is in {}.", span(at - rollout.now))),
        Deadline::Passed(_) => lines.push(format!("  {NO_ROLLBACK}")),
        Deadline::Idle => {}
    }
    for cause in &rollout.causes {
        section(&mut lines, &format!("Cause ({})", cause.code), explain(cause));
    }
    section(&mut lines, "Notes", rollout.notes.iter().map(|note| format!("{}: {}", note.code, note.summary)).collect());
    let services = rollout.traffic.services.iter().map(|it| format!("{}: {}", it.service.name, it.describe()));
    section(&mut lines, "Services", services.collect());
    section(&mut lines, "Old and new", rollout.comparison.iter().flat_map(Comparison::describe).collect());
    match &rollout.steps {
        Some(steps) => section(&mut lines, &steps.title(), steps.lines()),
        None if rolls_out => section(&mut lines, "Budgets", budgets(rollout)),
        None => {}
    }
    section(&mut lines, "Pending", pending(rollout));
    section(&mut lines, "Terminating", terminating(rollout));
    section(&mut lines, "Undo", undo_advice(rollout));
    join_clean(&lines)
}

pub(super) fn undo_advice(rollout: &Rollout) -> Vec<String> {
    let Some(good) = rollout.advised_undo() else { return Vec::new() };
    let target = &rollout.workload.target;
    let undo = Command::rolltop(&["undo", &target.reference(), "-n", &target.namespace, "--to-revision"]);
    vec![
        format!("Revision {} is the last good one ({}).", good.revision, good.why),
        undo.with([good.revision]).to_string(),
    ]
}

/// What is worth reading of a rollout that has passed. Where it is `one_of_many`, their table has the notes.
pub fn after_passing(report: &Report, one_of_many: bool) -> Option<String> {
    let rollout = report.sure()?;
    let notes = |is_meant: fn(NoteCode) -> bool| {
        let meant = rollout.notes.iter().filter(move |note| is_meant(note.code));
        meant.map(|note| format!("{}: {}", note.code, note.summary))
    };
    let mut lines = Vec::new();
    if !one_of_many {
        section(&mut lines, "Notes", notes(NoteCode::is_about_a_service).collect());
    }
    if let Some(comparison) = &rollout.comparison {
        let body = notes(|code| code == NoteCode::ErrorsRose).chain(comparison.describe());
        section(&mut lines, &format!("Old and new, for {}", report.target), body.collect());
    }
    (!lines.is_empty()).then(|| join_clean(&lines))
}

pub(super) fn section(lines: &mut Vec<String>, title: &str, body: Vec<String>) {
    if !body.is_empty() {
        lines.extend([String::new(), title.into()]);
        lines.extend(body.into_iter().map(|line| format!("  {line}")));
    }
}

pub(super) fn explain(cause: &Cause) -> Vec<String> {
    let evidence = cause.evidence.iter().map(|line| format!("| {line}"));
    [cause.summary.clone()]
        .into_iter()
        .chain(evidence)
        .chain([cause.fix.clone()])
        .chain(cause.command.iter().map(|command| format!("  {command}")))
        .chain([cause.outlook()])
        .collect()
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

fn pending(rollout: &Rollout) -> Vec<String> {
    let groups = rollout.pending.iter().flat_map(|group| {
        [format!("{}× {}", group.count, group.reason)]
            .into_iter()
            .chain(group.details.iter().map(|line| format!("   {line}")))
    });
    groups.collect()
}

fn terminating(rollout: &Rollout) -> Vec<String> {
    let pods = rollout.terminating.iter().take(MOST).map(|pod| {
        let held = pod.held_by.as_ref().map(|holder| format!(", held by {holder}")).unwrap_or_default();
        format!("{}  rev {}  {}, {}{held}", pod.pod.name, pod.revision, pod.countdown(rollout.now), pod.processes())
    });
    let more = rollout.terminating.len().checked_sub(MOST).filter(|more| *more > 0);
    pods.chain(more.map(|more| format!("and {more} more"))).collect()
}
