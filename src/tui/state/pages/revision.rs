//! One revision with its template, and the diff between two.

use super::{field, heading};
use crate::document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::model::template::Template;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::history::RevisionInfo;
use crate::text::span;

pub fn page(revision: &RevisionInfo, rollout: &Rollout) -> (String, Vec<Line>) {
    let set = &revision.object;
    let mut lines = vec![field(rollout.workload.target.kind.revision_kind(), &set.name)];
    let outcome = if revision.current { Some(format!("current, {}", rollout.state)) } else { revision.outcome() };
    lines.push(field("outcome", outcome.unwrap_or("not seen".into())));
    if let Some(good) = rollout.last_good().filter(|good| good.uid == set.uid) {
        lines.push(field("last good", good.why.to_string()));
    }
    lines.extend(
        revision.began.map(|at| field("began", format!("{} ago, {} UTC", span(rollout.now - at), at.format("%F %T")))),
    );
    lines.extend(revision.author.as_ref().map(|author| field("made by", author)));
    lines.extend(formerly(revision).map(|numbers| field("formerly", numbers)));
    if let Some(revision) = rollout.revisions.iter().find(|revision| revision.uid == set.uid) {
        lines.push(field("pods", revision.describe(rollout.workload.replicas, rollout.now)));
    }
    let inherited = if revision.inherited_cause { " (inherited from the revision before)" } else { "" };
    lines.extend(set.change_cause().map(|cause| field("change-cause", format!("{cause}{inherited}"))));
    lines.push(field(if revision.changes.is_some() { "changed" } else { "runs" }, revision.summary()));
    lines.extend(heading("Template"));
    lines.extend(document::diff::yaml(set.template.plain()));
    (format!("Revision {}", revision.number), lines)
}

pub fn formerly(revision: &RevisionInfo) -> Option<String> {
    let numbers: Vec<_> = revision.formerly.iter().map(i64::to_string).collect();
    (!numbers.is_empty()).then(|| numbers.join(", "))
}

pub fn diff(from: &Template, to: &Template) -> Vec<Line> {
    let lines = document::diff::templates(from, to);
    if lines.is_empty() { vec![line(Ink::Faint, "The templates are the same.")] } else { lines }
}
