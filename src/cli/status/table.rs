//! `rolltop status -A`, and the list without a terminal: every workload once, by harm.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, timeout_at};

use crate::cli::report::release;
use crate::cli::{Exit, output};
use crate::cluster::{self, Failure, Link};
use crate::rollout::Target;
use crate::rollout::tracker::Health;
use crate::watch::gate::Until;
use crate::watch::list::{Listing, watch_rows};

/// How long the rows wait for what their causes rest on.
const PATIENCE: Duration = Duration::from_secs(30);

/// As light as the list: only the workloads that are not plainly well have their pods read.
pub async fn print(link: &Link, listing: &Listing, until: Until) -> Result<Exit> {
    let mut workloads = watch_rows(link, listing);
    let listed = workloads.wait_for(|all| all.loading.is_empty()).await?.health.clone();
    match listed {
        Health::Denied(why) => bail!("{why}. Name a workload, or choose a namespace with -n"),
        Health::Broken(outage) if !outage.throttled => bail!(outage.why),
        _ => {}
    }
    let is_settled = workloads.wait_for(|all| {
        all.health == Health::Live && all.services != Health::Loading && all.rows.values().all(|row| row.is_settled)
    });
    let _ = timeout_at(Instant::now() + PATIENCE, is_settled).await;
    let all = workloads.borrow().clone();
    if let Health::Broken(outage) = &all.health {
        bail!(outage.why.clone());
    }
    let mut rows: Vec<_> = all.rows.values().map(AsRef::as_ref).collect();
    rows.sort_by_key(|row| (row.urgency(), &row.target));
    match rows.as_slice() {
        [] => output::note("There are no workloads."),
        rows => output::document(&release::table(rows.iter().copied(), link.clock.now(), release::in_words))?,
    }
    if let Some(not_checked) = all.not_checked() {
        output::note(&not_checked);
    }
    Ok(Exit::worst(&rows.iter().map(|row| Exit::of(row.state, until)).collect::<Vec<_>>()))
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
