//! What has changed in a namespace, as text or JSON.

use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use serde::Serialize;

use crate::cli::output::{self, Format};
use crate::cli::overview;
use crate::cli::report::json::timestamp;
use crate::cli::target::Wanted;
use crate::cluster::Link;
use crate::document::Document;
use crate::document::line::Line;
use crate::rollout::report::overview::Entry;
use crate::text::{age, span};
use crate::watch::list::Listing;

const WHAT_WIDTH: usize = 100;

/// Its fields are a contract: add to them, rename nothing.
#[derive(Serialize)]
struct EntryLine<'a> {
    schema: u8,
    time: String,
    namespace: &'a str,
    name: &'a str,
    summary: &'a str,
    by: Option<&'a str>,
    trouble: bool,
}

pub async fn print(link: &Link, since: Duration, format: Format) -> Result<()> {
    let (namespace, since) = (&link.client.identity().namespace, TimeDelta::from_std(since)?);
    let listing = Listing { since: Some(since), ..Wanted::Nothing.listing(Some(namespace.clone())) };
    let report = overview::look(link, &listing).await?;
    let entries = report.timeline.unwrap_or_default();
    let cells = |Entry { at, object, what, by, is_trouble, .. }: &Entry| {
        let what = Line::from(if *is_trouble { "✗ " } else { "" }).then(what.into()).clip(WHAT_WIDTH);
        [at.format("%T").to_string().into(), age(report.now - *at).into(), object.into(), by.into(), what]
    };
    match format {
        Format::Json => entries.iter().try_for_each(|entry| {
            let (time, by) = (timestamp(entry.at), Some(entry.by.as_str()).filter(|by| !by.is_empty()));
            let (name, summary, trouble) = (&entry.object, &entry.what, entry.is_trouble);
            output::json(&EntryLine { schema: 1, time, namespace, name, summary, by, trouble })
        })?,
        Format::Text if entries.is_empty() => {
            output::note(&format!("No change was found in the last {}. --since looks further back.", span(since)));
        }
        Format::Text => {
            let head = ["TIME (UTC)", "AGE", "OBJECT", "BY", "WHAT"];
            output::document(Document::default().table(&head, entries.iter().map(cells)))?;
        }
    }
    report.not_checked.iter().chain(&report.not_in_timeline).for_each(|sentence| output::note(sentence));
    Ok(())
}
