//! `rolltop pause`, `resume` and `restart`, and what every command that writes shares.

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::timeout;

use super::exit::{Exit, Interrupted, Usage};
use super::output::{self, Format, Output};
use super::target::{Target, Targets, Wanted};
use crate::cluster::checks::{self, Checks};
use crate::cluster::write::{self, WriteError};
use crate::cluster::{self, ConnectOptions, Failure, Link};
use crate::platform;
use crate::rollout::model::Kind;
use crate::rollout::revisions::undo::{Checked, Write};
use crate::text::clean;

/// How long a write waits for checks that can only warn, once those that can block have answered.
const WAIT_FOR_WARNINGS: Duration = Duration::from_secs(5);
/// How long checks may take before the user is told which ones are slow.
const QUIET_WAIT: Duration = Duration::from_secs(2);

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum DryRun {
    /// Make the change
    None,
    /// Only read; do not send the change to the server
    Client,
    /// Ask the server whether it would accept the change
    Server,
}

#[derive(clap::Args)]
#[group(id = "write")]
pub struct Args {
    #[command(flatten)]
    pub targets: Targets,
    /// Show what would happen, and change nothing
    #[arg(long, value_enum, value_name = "HOW", default_value = "none", hide_default_value = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    pub dry_run: DryRun,
    /// Do not ask for confirmation; needed to change several workloads at once
    #[arg(short, long)]
    pub yes: bool,
    /// The name under which the cluster records the write [default: rolltop]
    #[arg(long, value_name = "NAME")]
    field_manager: Option<String>,
    #[command(flatten)]
    pub output: Output,
    /// How many writes have been sent and not answered.
    #[arg(skip)]
    writing: watch::Sender<usize>,
}

impl Args {
    /// Connects, and finds what may be written to.
    pub async fn open(&self, connection: &ConnectOptions) -> Result<(Link, Vec<Target>)> {
        let (wanted, left_out) = self.targets.parse()?.deployments_first();
        if let Some(other) = left_out.first().filter(|_| wanted == Wanted::InFiles(Vec::new())) {
            bail!("-f changes only Deployments, and the manifest has none; name {other} to change it");
        }
        if !left_out.is_empty() {
            output::note(&clean(&format!("Left out, because -f changes only Deployments: {}.", left_out.join(", "))));
        }
        let link = Link::new(cluster::connect(connection).await?);
        let targets = wanted.resolve(&link.client).await?;
        if let Some(selector) = self.targets.selector.as_ref().filter(|_| self.targets.words.is_empty()) {
            name_other_kinds(&link, selector).await;
        }
        if targets.len() > 1 && !self.yes && self.dry_run == DryRun::None {
            let names: Vec<_> = targets.iter().take(5).map(Target::short_name).collect();
            let more = if targets.len() > names.len() { ", …" } else { "" };
            bail!(Usage(format!(
                "this would change {} workloads ({}{more}); add --yes to change them all, or name one",
                targets.len(),
                names.join(", ")
            )));
        }
        Ok((link, targets))
    }

    /// Runs a write's checks. With `force` no answer can block the write, so none is waited for long.
    pub async fn check(&self, link: &Link, write: &Write, force: bool) -> Checked {
        let mut checks = Checks::start(&link.client, write, self.dry_run != DryRun::Client);
        let needed = |checks: &Checks| {
            let checked = checks.checked();
            let awaited = checked.awaited.iter().filter(|_| checked.refused.is_none());
            let needed = awaited.filter(|check| self.dry_run != DryRun::None || (check.can_block && !force));
            needed.map(|check| check.subject).collect::<Vec<_>>()
        };
        let wait = async |checks: &mut Checks<'_>| while !needed(checks).is_empty() && checks.advance().await {};
        if timeout(QUIET_WAIT, wait(&mut checks)).await.is_err() {
            output::note(&format!("Still checking: {}.", needed(&checks).join(", ")));
            wait(&mut checks).await;
        }
        let warnings = async { while checks.checked().refused.is_none() && checks.advance().await {} };
        let _ = timeout(WAIT_FOR_WARNINGS, warnings).await;
        checks.finish()
    }

    /// Makes a write, and gives the workload's generation after it.
    pub async fn apply(&self, link: &Link, write: &Write) -> Result<i64, WriteError> {
        let manager = self.field_manager.as_deref().unwrap_or(checks::field_manager(write));
        self.guarded(write::apply(&link.client, write, manager)).await
    }

    /// Deletes the write's outdated pods. `generation` is what [`Self::apply`] gave.
    pub async fn delete_pods(&self, link: &Link, write: &Write, generation: i64) -> Result<(), WriteError> {
        self.guarded(cluster::delete::outdated_pods(&link.client, write, generation)).await
    }

    /// Marks a write as under way, so that Ctrl-C waits for it.
    pub async fn guarded<T>(&self, write: impl Future<Output = T>) -> T {
        self.writing.send_modify(|writes| *writes += 1);
        let written = write.await;
        self.writing.send_modify(|writes| *writes -= 1);
        written
    }

    /// Whether there is someone to confirm a write, who has not done so already.
    pub fn asks(&self) -> bool {
        !self.yes && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Runs a command so that Ctrl-C, or a request to terminate, lets a write under way finish and be reported.
    pub async fn interruptible(&self, command: impl Future<Output = Result<Exit>>) -> Result<Exit> {
        let mut command = pin!(command);
        let status = tokio::select! {
            biased;
            status = platform::interrupted() => status,
            exit = &mut command => return exit,
        };
        let mut writing = self.writing.subscribe();
        let write_ended = async {
            if *writing.borrow() > 0 {
                output::note("Waiting for the write to finish. Press Ctrl-C again to quit without the result.");
                let _ = writing.wait_for(|writes| *writes == 0).await;
            }
        };
        tokio::select! {
            biased;
            _ = platform::interrupted() => {
                output::note("rolltop: The outcome of the write is unknown. Look at rolltop history before you repeat it.");
            }
            () = write_ended => {}
            exit = command => return exit,
        }
        Err(Interrupted(status).into())
    }

    /// kubectl's line for a write that went through, which scripts look for.
    pub fn done(&self, target: &Target, verb: &str) -> String {
        let dry_run = match self.dry_run {
            DryRun::None => "",
            DryRun::Client => " (dry run)",
            DryRun::Server => " (server dry run)",
        };
        format!("{} {verb}{dry_run}", target.qualified_name())
    }
}

/// A bare `-l` means Deployments. Whatever may not be listed is passed over.
async fn name_other_kinds(link: &Link, selector: &str) {
    let find = |kind| cluster::find::workloads(&link.client, kind, Some(&link.client.identity().namespace), selector);
    let found = futures::future::join_all([Kind::StatefulSet, Kind::DaemonSet].map(find)).await;
    let names: Vec<_> = found.iter().flatten().flatten().map(Target::reference).collect();
    if !names.is_empty() {
        output::note(&clean(&format!(
            "Left out, because -l alone selects only Deployments: {}. To include them, write `all -l`.",
            names.join(", ")
        )));
    }
}

/// One target's failure does not keep the next from its turn.
pub fn carry_on(target: &Target, result: Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| super::exit::report(&error.context(target.to_string())))
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Pause,
    Resume,
    Restart,
}

#[derive(Serialize)]
struct Line<'a> {
    schema: u8,
    namespace: &'a str,
    name: &'a str,
    action: Verb,
    applied: bool,
}

pub async fn run(verb: Verb, args: Args, connection: &ConnectOptions) -> Result<Exit> {
    args.interruptible(change_all(verb, &args, connection)).await
}

async fn change_all(verb: Verb, args: &Args, connection: &ConnectOptions) -> Result<Exit> {
    let (link, targets) = args.open(connection).await?;
    let mut exits = Vec::new();
    for target in &targets {
        exits.push(carry_on(target, change(verb, args, &link, target).await));
    }
    Ok(Exit::worst(&exits))
}

async fn change(verb: Verb, args: &Args, link: &Link, target: &Target) -> Result<Exit> {
    let client = &link.client;
    let workload = match write::read(client, target).await {
        Ok(workload) => workload,
        Err(error) if error.failure == Failure::NotFound => {
            bail!("There is no such {}. {}", target.kind, cluster::find::hint(client, target).await)
        }
        Err(error) => return Err(error.into()),
    };
    let (write, done) = match verb {
        Verb::Pause => (Write::Pause(workload), "paused"),
        Verb::Resume => (Write::Resume(workload), "resumed"),
        Verb::Restart => (Write::Restart(workload, link.clock.now()), "restarted"),
    };
    write.objection().map_or(Ok(()), |why| Err(anyhow!(why)))?;
    match args.dry_run {
        DryRun::None => args.apply(link, &write).await.map(drop)?,
        DryRun::Server => write::dry_run(client, &write).await?,
        DryRun::Client => {}
    }
    let (Target { namespace, name, .. }, applied) = (target, args.dry_run == DryRun::None);
    match args.output.format {
        Format::Json => output::json(&Line { schema: 1, namespace, name, action: verb, applied })?,
        Format::Text => output::print(&args.done(target, done))?,
    }
    Ok(Exit::Done)
}
