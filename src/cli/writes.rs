//! `rolltop pause`, `resume` and `restart`.

use anyhow::{Result, bail};
use serde::Serialize;

use super::Exit;
use super::output::{self, Format};
use super::writing::{self, Args, Showing, Writer};
use crate::change::{self, Change, Finding, Outcome};
use crate::cluster::{self, ConnectOptions, Failure, Link};
use crate::rollout::Target;
use crate::rollout::revisions::undo::Write;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Pause,
    Resume,
    Restart,
}

#[derive(Serialize)]
struct WriteLine<'a> {
    schema: u8,
    namespace: &'a str,
    name: &'a str,
    action: Verb,
    applied: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'a Outcome>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blockers: Vec<&'a Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'a Finding>,
}

pub async fn run(verb: Verb, args: Args, connection: &ConnectOptions) -> Result<Exit> {
    let writer = args.writer();
    let change_all = async {
        let (link, targets) = args.open(connection).await?;
        let mut exits = Vec::new();
        for target in &targets {
            exits.push(writing::carry_on(target, change(verb, &writer, &link, target).await));
        }
        Ok(Exit::worst(&exits))
    };
    writer.interruptible(change_all).await
}

async fn change(verb: Verb, writer: &Writer, link: &Link, target: &Target) -> Result<Exit> {
    let workload = match change::read_workload(&link.client, target).await {
        Ok(workload) => workload,
        Err(error) if error.failure == Failure::NotFound => {
            bail!("There is no such {}. {}", target.kind, cluster::find::hint(&link.client, target).await)
        }
        Err(error) => return Err(error.into()),
    };
    let (write, done) = match verb {
        Verb::Pause => (Write::Pause(workload), "paused"),
        Verb::Resume => (Write::Resume(workload), "resumed"),
        Verb::Restart => (Write::Restart(workload, link.clock.now()), "restarted"),
    };
    let change = Change::of_write(write, None).map_err(anyhow::Error::msg)?;
    let carried = writer.carry_out(link, change, Showing::Findings).await?;
    match writer.format {
        Format::Json => {
            let (blockers, warnings) = carried.checked.findings.iter().partition(|it| it.blocks(writer.consent.reader));
            let (applied, outcome) = (carried.has_written(), carried.outcome());
            let Target { namespace, name, .. } = target;
            output::json(&WriteLine {
                schema: 1,
                namespace,
                name,
                action: verb,
                applied,
                outcome,
                blockers,
                warnings,
            })?;
        }
        Format::Text if carried.has_gone_through() => output::print(&writer.done(target, done))?,
        Format::Text => {}
    }
    Ok(carried.conclude(&target.to_string()))
}
