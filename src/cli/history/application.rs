//! The history of an Argo CD Application, as text or JSON.

use std::io;

use serde::Serialize;

use crate::change::argo;
use crate::cli::output::{self, Format};
use crate::cli::report::json;
use crate::document::Document;
use crate::rollout::Name;
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::model::application::Watched;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::report::release::argo::commits::{self, Synced};
use crate::text::age;

/// Its fields are a contract: add to them, rename nothing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HistoryLine<'a> {
    schema: u8,
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
    syncs: Vec<SyncLine<'a>>,
    /// The `id` of that sync.
    last_good: Option<u32>,
    notes: Vec<&'a Note>,
}

#[derive(Serialize)]
struct SyncLine<'a> {
    id: u32,
    commits: &'a [Name],
    time: Option<String>,
    outcome: &'static str,
    changes: &'a str,
}

pub fn print(report: &ReleaseReport, watched: &Watched, format: Format) -> io::Result<()> {
    let history = commits::history(watched, &report.members);
    let last_good = commits::last_good(&history);
    let notes: Vec<_> =
        report.notes.iter().filter(|note| [NoteCode::SyncOff, NoteCode::NotChecked].contains(&note.code)).collect();
    if format == Format::Json {
        let metadata = &watched.application.metadata;
        return output::json(&HistoryLine {
            schema: 1,
            kind: "Release",
            namespace: &metadata.namespace,
            name: &metadata.name,
            syncs: history.iter().map(sync_line).collect(),
            last_good: last_good.map(|good| good.entry.id),
            notes,
        });
    }
    let rows = argo::choices(watched, report).into_iter().map(|choice| {
        [
            choice.label,
            choice.began.map(|began| age(report.now - began)).unwrap_or_default(),
            choice.outcome,
            choice.summary,
        ]
    });
    let mut document = Document::from_iter([report.subject.name.as_str()]);
    document.table(&["COMMIT", "AGE", "OUTCOME", "CHANGES"], rows);
    if let Some(good) = last_good {
        document.blank().line(format!("Last good: {}.", good.entry.commits));
    }
    output::document(document.lines(notes.iter().map(|note| note.summary.as_str())))
}

fn sync_line<'a>(synced: &'a Synced) -> SyncLine<'a> {
    SyncLine {
        id: synced.entry.id,
        commits: synced.entry.commits.all(),
        time: synced.began().map(json::timestamp),
        outcome: synced.outcome.word(),
        changes: &synced.summary,
    }
}
