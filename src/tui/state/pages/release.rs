//! The pages of a release: its whole verdict, and what it changed.

use super::{diagnosis, heading};
use crate::document::Document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::model::release::{ObjectChange, Verb};
use crate::rollout::report::release::{ReleaseReport, SharedCause};

pub fn cause(shared: &SharedCause) -> Vec<Line> {
    diagnosis::cause(&shared.cause.clone().noting(shared.context.clone()))
}

pub fn why(release: &ReleaseReport) -> Vec<Line> {
    let helm = release.record.as_ref().map(|record| {
        format!(". Helm calls revision {} {}: {}", record.revision, record.status.word(), record.message)
    });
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
        lines.extend(release.notes.iter().map(|note| line(Ink::Warn, "! ").hang().and(Ink::Plain, &note.summary)));
    }
    lines
}

pub fn changes(release: &ReleaseReport) -> Vec<Line> {
    let Some(record) = &release.record else {
        let changed = release.member_changes().map(|change| line(Ink::Plain, change));
        let changed: Vec<_> = changed.collect();
        return if changed.is_empty() { vec![line(Ink::Faint, "No member is rolling out.")] } else { changed };
    };
    let opening = match (record.from, record.applied) {
        (None, _) => format!("Revision {} is the first, so there is nothing to compare it with.", record.revision),
        (Some(from), _) if record.changes.is_empty() => {
            format!("Revision {} has the same objects as {from}.", record.revision)
        }
        (Some(from), true) => {
            format!("From revision {from} to {}, by Helm's records.", record.revision)
        }
        // Helm writes its record again only at the end.
        (Some(from), false) if record.status.is_pending() => {
            format!("From revision {from} to {}. Helm applies this after its first hooks.", record.revision)
        }
        (Some(from), false) => format!("From revision {from} to {}. None of this has been applied.", record.revision),
    };
    [line(Ink::Faint, opening)].into_iter().chain(record.changes.iter().flat_map(object)).collect()
}

fn object(change: &ObjectChange) -> Vec<Line> {
    let ink = if change.verb == Verb::Creates { Ink::Good } else { Ink::Bad };
    let fate = change.fate().map(|fate| format!("  {fate}")).unwrap_or_default();
    let mut fields = Document::default();
    for field in &change.fields {
        fields.change(field);
    }
    Document::default().blank().item(line(Ink::Strong, change.subject()).and(ink, fate), fields).page()
}
