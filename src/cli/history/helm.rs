//! The history of a Helm release, as text or JSON.

use anyhow::Result;
use serde::Serialize;

use crate::change::offer;
use crate::cli::output::{self, Format};
use crate::cli::report::json::timestamp;
use crate::cluster::{Link, helm};
use crate::document::Document;
use crate::helm::{ReleaseId, Status};
use crate::rollout::model::release;
use crate::rollout::report::release::ReleaseReport;
use crate::text::{age, clip};
use crate::watch::WayBack;

/// Records may be large, so only so many of the newest are compared.
const MOST_COMPARED: usize = 10;
const CHANGES_WIDTH: usize = 100;

/// Its fields are a contract: add to them, rename nothing.
#[derive(Serialize)]
struct HistoryLine<'a> {
    schema: u8,
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
    revisions: Vec<RevisionLine>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RevisionLine {
    revision: u32,
    time: Option<String>,
    helm_status: Status,
    outcome: String,
    /// None where it was not compared.
    changes: Option<Vec<String>>,
}

pub async fn print(link: &Link, id: ReleaseId, report: &ReleaseReport, format: Format) -> Result<()> {
    let client = &link.client;
    let stored = helm::revisions(client, &id).await?;
    let choices = offer::release_choices(client, &WayBack::HelmRollback(id.clone()), report).await;
    let (mut revisions, mut rows) = (Vec::new(), Vec::new());
    for (at, one) in stored.iter().enumerate() {
        let label = format!("#{}", one.revision);
        let choice = choices.iter().find(|choice| choice.label == label);
        let outcome = choice.map_or(one.status.word(), |choice| &choice.outcome).to_owned();
        let record =
            if at < MOST_COMPARED { helm::record(client, &id, stored.split_at(at).1).await.ok() } else { None };
        let record = record.filter(|record| record.from.is_some());
        let summary = record.as_ref().map(|record| {
            format!("{}{}", if record.is_rollback { "undo: " } else { "" }, release::summary(&record.changes))
        });
        let summary = summary.or(choice.map(|choice| choice.summary.clone())).unwrap_or_default();
        let since = one.created.map(|created| age(report.now - created)).unwrap_or_default();
        rows.push([label, since, outcome.clone(), clip(&crate::secret::mask(&summary), CHANGES_WIDTH).into()]);
        revisions.push(RevisionLine {
            revision: one.revision,
            time: one.created.map(timestamp),
            helm_status: one.status,
            outcome,
            changes: record.map(|record| record.changes.iter().map(ToString::to_string).collect()),
        });
    }
    let (namespace, name) = (&id.namespace, &id.name);
    Ok(match format {
        Format::Json => output::json(&HistoryLine { schema: 1, kind: "Release", namespace, name, revisions }),
        Format::Text => output::document(
            Document::from_iter([&report.subject.name]).table(&["REVISION", "AGE", "OUTCOME", "CHANGES"], rows),
        ),
    }?)
}
