//! `rolltop status` with no target: every release once, by harm.

use anyhow::Result;

use crate::cli::{Exit, output, overview};
use crate::cluster::{self, Failure, Link};
use crate::document::Document;
use crate::document::line::Ink;
use crate::rollout::Target;
use crate::rollout::report::overview::{Group, Row};
use crate::text::{age, clip};
use crate::watch::gate::Until;
use crate::watch::list::Listing;

const HEADLINE_WIDTH: usize = 100;

pub async fn print(link: &Link, listing: &Listing, until: Until) -> Result<Exit> {
    let report = overview::look(link, listing).await?;
    let skipped = usize::from(listing.namespace.is_some());
    let cells = |(row, indent): (&Row, &str)| {
        let code = row.cause.map(|code| format!("{code}: ")).unwrap_or_default();
        let detail = clip(&format!("{code}{}", crate::secret::mask(&row.headline)), HEADLINE_WIDTH).into();
        let since = row.since.map(|since| age(report.now - since)).unwrap_or_default();
        let (namespace, name) = (row.namespace.to_string(), format!("{indent}{}", row.name));
        let cells = [namespace, name, row.word(), since, row.revision.to_string(), row.counts(), detail];
        cells.into_iter().skip(skipped).map(|cell| Ink::Plain.verbatim(cell))
    };
    let rows = report.groups.iter().flat_map(|Group { row, members }| {
        let members = members.iter().filter(|member| member.needs_attention());
        [(&**row, "")].into_iter().chain(members.map(|member| (&**member, "  ")))
    });
    let head = ["NAMESPACE", "NAME", "STATE", "FOR", "REVISION", "AVAILABLE", ""];
    match report.groups.as_slice() {
        [] => output::note("There are no workloads."),
        _ => output::document(Document::default().table(&head[skipped..], rows.map(cells)))?,
    }
    report.not_checked.iter().for_each(|not_checked| output::note(not_checked));
    Ok(Exit::worst(&report.groups.iter().map(|group| Exit::of(group.row.state, until)).collect::<Vec<_>>()))
}

/// The same workloads, for looking at each in full.
pub async fn targets(link: &Link, listing: &Listing) -> Result<Vec<Target>> {
    let find = |kind| cluster::find::workloads(&link.client, kind, listing.namespace.as_deref(), &listing.labels);
    let lists = futures::future::join_all(listing.kinds.iter().copied().map(find)).await;
    let mut targets = Vec::new();
    for (at, (kind, list)) in listing.kinds.iter().zip(lists).enumerate() {
        match list {
            Err(error) if at > 0 && error.failure == Failure::Forbidden => {
                output::note(&format!("Not checked: {kind}s could not be listed."));
            }
            list => targets.extend(list?),
        }
    }
    Ok(targets)
}
