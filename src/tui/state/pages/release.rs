//! The pages of a release: its whole verdict, and what it changed.

use super::{diagnosis, heading};
use crate::document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::model::release::Record;
use crate::rollout::report::release::{ReleaseReport, SharedCause};

pub fn cause(shared: &SharedCause) -> Vec<Line> {
    diagnosis::cause(&shared.cause.clone().noting(shared.context.clone()))
}

pub fn why(release: &ReleaseReport) -> Vec<Line> {
    let helm = release
        .record
        .as_ref()
        .map(|record| format!(". Helm calls #{} {}: {}", record.revision, record.status.word(), record.message));
    let mut lines =
        vec![line(Ink::of(release.state), release.state.to_string()).and(Ink::Plain, helm.unwrap_or_default())];
    lines.extend(release.causes.is_empty().then(|| line(Ink::Plain, release.summary())));
    lines.extend(release.causes.iter().flat_map(cause));
    let mut at_work = release.objects.objects.iter().filter(|it| it.needs_attention() && it.cause.is_none()).peekable();
    if at_work.peek().is_some() {
        lines.extend(heading("Waiting for"));
        lines.extend(at_work.map(|object| line(Ink::Plain, format!("{}: {}", object.id.reference(), object.headline))));
    }
    if !release.objects.paths.is_empty() {
        lines.extend(heading("Routes"));
        let ink = |is_broken| if is_broken { Ink::Bad } else { Ink::Plain };
        lines.extend(release.objects.paths.iter().map(|path| line(ink(path.is_broken()), path.to_string())));
    }
    if !release.notes.is_empty() {
        lines.extend(heading("Notes"));
        lines.extend(release.notes.iter().map(document::release::note));
    }
    lines
}

pub fn changes(release: &ReleaseReport) -> Vec<Line> {
    let Some(record) = &release.record else {
        let changed = release.member_changes().map(|change| line(Ink::Plain, change));
        let changed: Vec<_> = changed.collect();
        return if changed.is_empty() { vec![line(Ink::Faint, "No member is rolling out.")] } else { changed };
    };
    self::record(record)
}

pub fn record(record: &Record) -> Vec<Line> {
    let numbers = record.revisions();
    let opening = match (record.from, record.applied) {
        (None, _) => format!("{numbers} is the first, so there is nothing to compare it with."),
        (Some(_), _) if record.changes.is_empty() => format!("{numbers}: both have the same objects."),
        (Some(_), true) => format!("{numbers}, by Helm's records."),
        // Helm writes its record again only at the end.
        (Some(_), false) if record.status.is_pending() => {
            format!("{numbers}. Helm applies this after its first hooks.")
        }
        (Some(_), false) => format!("{numbers}. None of this has been applied."),
    };
    [line(Ink::Faint, opening)].into_iter().chain(document::release::changes(&record.changes).page()).collect()
}
