//! `rolltop history`: the revisions of a workload or a release, or what has changed in a namespace.

mod application;
mod helm;
mod namespace;
mod workload;

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::exit::Usage;
use super::output::{self, Format, Output};
use super::revision::Pick;
use super::target::{Targets, Wanted, release_id};
use super::{Exit, duration};
use crate::cluster::{self, ConnectOptions, Link};
use crate::watch::Supervisor;

/// List the revisions, what each changed and how its rollout ended
///
/// With no target, it lists what has changed in the namespace, and when trouble began.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Show one revision of a workload with its pod template: a number, or last-good
    #[arg(long, value_name = "N")]
    revision: Option<Pick>,
    /// With no target: how far to look back
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    #[arg(conflicts_with_all = ["words", "selector", "files", "kustomize"])]
    since: Duration,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args, connection: &ConnectOptions) -> Result<Exit> {
    let (wanted, format) = (args.targets.parse()?, args.output.format);
    let is_of_workloads = !matches!(wanted, Wanted::Nothing | Wanted::Application(_) | Wanted::Release(_));
    ensure!(is_of_workloads || args.revision.is_none(), Usage("--revision is for a workload; name one".into()));
    let link = Link::new(cluster::connect(connection).await?);
    let look = async || {
        let owner = wanted.owner(&args.targets, &link).await?;
        Supervisor::new(&link, owner, None, |driver| driver).first_look().await
    };
    match &wanted {
        Wanted::Nothing => namespace::print(&link, args.since, format).await?,
        Wanted::Release(name) => helm::print(&link, release_id(&link, name), &look().await?, format).await?,
        Wanted::Application(_) => {
            let report = look().await?;
            application::print(&report, report.application.as_ref().with_context(|| report.summary())?, format)?;
        }
        _ => {
            let mut exits = Vec::new();
            for target in wanted.resolve(&link.client).await? {
                if !exits.is_empty() && format == Format::Text {
                    output::print("")?;
                }
                let printed = workload::print(&link, &target, args.revision, format).await;
                exits.push(printed.map_or_else(|error| super::exit::report(&error), |()| Exit::Done));
            }
            return Ok(Exit::worst(&exits));
        }
    }
    Ok(Exit::Done)
}
