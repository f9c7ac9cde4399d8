//! `rolltop pause`, `resume`, `restart` and `promote`.

use anyhow::{Result, bail};
use serde::Serialize;

use super::Exit;
use super::output::{self, Format};
use super::revision;
use super::target::Wanted;
use super::writing::{self, Args, Carried, Showing, Writer};
use crate::change::offer::NoChange;
use crate::change::{self, Change, Finding, Outcome};
use crate::cluster::{self, ConnectOptions, Failure, Link};
use crate::rollout::Target;
use crate::rollout::revisions::undo::Write;

/// Let an Argo Rollout go on from its pause
#[derive(clap::Args)]
pub struct PromoteArgs {
    /// Skip every remaining step and analysis
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub write: Args,
}

#[derive(Clone, Copy, Debug)]
pub enum Verb {
    Pause,
    Resume,
    Restart,
    /// With whether it skips every step.
    Promote(bool),
}

#[derive(Serialize)]
struct WriteLine<'a> {
    schema: u8,
    namespace: &'a str,
    name: &'a str,
    action: &'static str,
    applied: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'a Outcome>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blockers: Vec<&'a Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'a Finding>,
}

impl<'a> WriteLine<'a> {
    fn new(namespace: &'a str, name: &'a str, action: &'static str) -> Self {
        Self {
            schema: 1,
            namespace,
            name,
            action,
            applied: false,
            outcome: None,
            blockers: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn after(self, carried: &'a Carried, writer: &Writer) -> Self {
        let (blockers, warnings) = carried.checked.findings.iter().partition(|it| it.blocks(writer.consent.reader));
        Self { applied: carried.has_written(), outcome: carried.outcome(), blockers, warnings, ..self }
    }
}

pub async fn run(verb: Verb, args: Args, connection: &ConnectOptions) -> Result<Exit> {
    let writer = args.writer();
    let change_all = async {
        if let (Verb::Resume, Wanted::Application(name)) = (verb, args.targets.parse()?) {
            return resume_sync(&writer, &Link::new(cluster::connect(connection).await?), &name).await;
        }
        let (link, targets) = args.open(connection).await?;
        let mut exits = Vec::new();
        for target in &targets {
            exits.push(writing::carry_on(target, change(verb, &writer, &link, target).await));
        }
        Ok(Exit::worst(&exits))
    };
    writer.interruptible(change_all).await
}

/// Puts back the automatic sync of an Argo CD Application.
async fn resume_sync(writer: &Writer, link: &Link, name: &str) -> Result<Exit> {
    let app = cluster::application::locate(&link.client, name).await?;
    let line = WriteLine::new(&app.metadata.namespace, name, "resume");
    let change = match change::argo::resume(&link.client, &app) {
        Ok(change) => change,
        Err(NoChange::Done { .. }) if writer.format == Format::Json => {
            return Ok(output::json(&line).map(|()| Exit::Done)?);
        }
        Err(NoChange::Done { why, .. }) => return Ok(output::print(&why).map(|()| Exit::Done)?),
        Err(why) => bail!(why),
    };
    let carried = writer.carry_out(link, change, Showing::Preview).await?;
    match writer.format {
        Format::Json => output::json(&line.after(&carried, writer))?,
        Format::Text if carried.has_written() => output::print(&carried.change.words.done)?,
        Format::Text => {}
    }
    Ok(carried.conclude(&carried.change.subject.reference))
}

async fn change(verb: Verb, writer: &Writer, link: &Link, target: &Target) -> Result<Exit> {
    let workload = match change::read_workload(&link.client, target).await {
        Ok(workload) => workload,
        Err(error) if error.failure == Failure::NotFound => {
            bail!("There is no such {}. {}", target.kind, cluster::find::hint(&link.client, target).await)
        }
        Err(error) => return Err(error.into()),
    };
    let (change, action, done) = match verb {
        Verb::Pause => (Change::of_write(Write::Pause(workload), None), "pause", "paused"),
        Verb::Resume => (Change::of_write(Write::Resume(workload), None), "resume", "resumed"),
        Verb::Restart => (Change::of_write(Write::Restart(workload, link.clock.now()), None), "restart", "restarted"),
        Verb::Promote(is_full) => {
            let (_, rollout) = revision::look(link, target, &[revision::Pick::LastGood]).await?;
            (Change::of_promotion(&rollout, is_full), "promote", if is_full { "fully promoted" } else { "promoted" })
        }
    };
    let showing = if matches!(verb, Verb::Promote(_)) { Showing::PreviewIfAsked } else { Showing::Findings };
    let carried = writer.carry_out(link, change.map_err(anyhow::Error::msg)?, showing).await?;
    match writer.format {
        Format::Json => output::json(&WriteLine::new(&target.namespace, &target.name, action).after(&carried, writer))?,
        Format::Text if carried.has_gone_through() => output::print(&writer.done(target, done))?,
        Format::Text => {}
    }
    Ok(carried.conclude(&target.to_string()))
}
