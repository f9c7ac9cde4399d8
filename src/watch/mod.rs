//! Follows the members of a release, live or replayed, and gates it. One workload is a release of one member.

pub mod deploy;
pub mod driver;
pub mod gate;
pub mod list;
mod objects;
pub mod overview;
pub mod owner;
mod slot;
mod supervisor;

pub use driver::Driver;
pub use gate::{Exit, Gate, Written, follow_write};
pub use objects::Objects;
pub use overview::Overview;
pub use owner::{Owner, WayBack};
pub use supervisor::Supervisor;

use crate::cluster::{self, Client, Link};
use crate::rollout::report::Doubt;
use crate::rollout::{Report, Target};

/// Starts following one workload in the cluster.
pub fn follow(link: &Link, target: &Target) -> Driver {
    Driver::new(target.clone(), cluster::follow(link, target))
}

/// Why a report has no verdict, and what to do.
pub async fn no_verdict(client: &Client, report: &Report) -> anyhow::Error {
    let doubt = report.doubt_text().unwrap_or_default();
    match report.doubt {
        Some(Doubt::NotFound) => anyhow::anyhow!("{doubt} {}", cluster::find::hint(client, &report.target).await),
        _ => anyhow::anyhow!(doubt),
    }
}
