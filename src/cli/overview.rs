//! One look at a namespace or at the cluster, as the first screen has it.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, timeout_at};

use crate::cluster::Link;
use crate::rollout::report::overview::OverviewReport;
use crate::rollout::tracker::Health;
use crate::watch::Overview;
use crate::watch::list::Listing;

/// How long the rows wait for what their causes rest on.
const PATIENCE: Duration = Duration::from_secs(30);
/// Changes that come closer together make one report.
const BURST: Duration = Duration::from_millis(25);

/// As light as the list: only the workloads that are not plainly well have their pods read.
pub async fn look(link: &Link, listing: &Listing) -> Result<OverviewReport> {
    let (mut overview, mut deadline) = (Overview::new(link, listing), None);
    loop {
        let (report, is_settled) = overview.report();
        let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        match &report.health {
            Health::Denied(why) => bail!("{why}. Name a workload, or choose a namespace with -n"),
            Health::Broken(outage) if !outage.throttled || is_late => bail!(outage.why.clone()),
            _ if is_settled || is_late => return Ok(report),
            Health::Loading => {}
            _ => drop(deadline.get_or_insert(Instant::now() + PATIENCE)),
        }
        let next = Instant::now() + BURST;
        while Instant::now() < next && timeout_at(next, overview.advance()).await.is_ok() {}
    }
}
