//! `rolltop [TARGET]`: the dashboard.

use std::sync::Arc;

use anyhow::{Result, bail};
use chrono::TimeDelta;

use super::exit::Usage;
use super::screen::Looks;
use super::target::{Targets, Wanted};
use super::{Exit, check, deploy, output, record};
use crate::cluster::{self, ConnectOptions, Link};
use crate::recording::Recorder;
use crate::tui::state::{Mode, Session};
use crate::tui::{self, Ending, Setup, Start};
use crate::watch::deploy::Deploy;
use crate::watch::list::Listing;
use crate::watch::owner::Selector;
use crate::watch::{self, Driver, Owner, Supervisor};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub targets: Targets,
    /// List the releases of every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["words", "files", "kustomize"])]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub check: check::Args,
    #[command(flatten)]
    pub record: record::Args,
    #[command(flatten)]
    pub deploy: deploy::Args,
}

impl Args {
    /// Whether it says which workloads are meant.
    pub fn selects(&self) -> bool {
        self.all_namespaces || self.targets.given() || self.deploy.given()
    }

    /// Refuses what clap cannot tell is a mistake.
    pub fn validate(&self, readonly: bool) -> Result<()> {
        self.deploy.validate(&self.targets, readonly)?;
        if let Some(command) = meant_command(&self.targets.words) {
            bail!(Usage(format!(
                "there is no such command; did you mean rolltop {command}? A Deployment is deploy/NAME"
            )));
        }
        if self.check.given() && (self.all_namespaces || !self.targets.given()) {
            bail!(Usage("--check needs a target, as in: rolltop deploy/api --check COMMAND".into()));
        }
        Ok(())
    }
}

/// The command that `rollout undo api` or `stauts api` is a slip for.
fn meant_command(words: &[String]) -> Option<String> {
    let [first, second, ..] = words else { return None };
    let typed = match first.as_str() {
        "rollout" => second,
        "rollback" => "undo",
        first => first,
    };
    let cli = super::command();
    let mut names = cli.get_subcommands().map(clap::Command::get_name);
    names.find(|name| strsim::damerau_levenshtein(name, typed) <= name.len() / 5).map(String::from)
}

pub async fn run(args: Args, connection: &ConnectOptions, looks: Looks, readonly: bool) -> Result<Exit> {
    let wanted = args.targets.parse()?;
    if args.deploy.given() {
        args.deploy.check_aim(&wanted, connection)?;
    }
    let link = Link::new(cluster::connect(connection).await?);
    let recorder = args.record.always(record::origin(&link))?;
    let held = deploy::HeldOutput::default();
    let started = match args.deploy.given() {
        true => {
            start_deploy(&args, &wanted, &link, &recorder, &held).await.map(|(start, deploy)| (start, Some(deploy)))
        }
        false => start(&args, wanted, &link, &recorder).await.map(|start| (start, None)),
    };
    let (start, deploy) = started.inspect_err(|_| recorder.finish())?;
    // An Application's members may be in another cluster, and the screen is about them.
    let link = if let Start::Release(release) = &start { release.link().cloned().unwrap_or(link) } else { link };
    let session = Session { context: link.client.identity().context.clone(), mode: Mode::Live, readonly };
    let setup = Setup {
        session,
        theme: looks.theme(),
        link: Some(link.clone()),
        caveats: Vec::new(),
        recorder: Some(recorder.clone()),
    };
    let ending = match &deploy {
        Some(deploy) => held.beside(deploy, tui::run(start, setup)).await,
        None => tui::run(start, setup).await,
    };
    record::finish(&recorder);
    if let Some(failure) = deploy.and_then(|deploy| deploy.failure()).filter(|_| matches!(ending, Ok(Ending::Quit))) {
        output::note(&format!("rolltop: {failure}."));
        return Ok(Exit::Trouble);
    }
    match ending? {
        Ending::Quit => Ok(Exit::Done),
        Ending::AfterWrite(Ok(done)) => Ok(output::print(&done).map(|()| Exit::Done)?),
        Ending::AfterWrite(Err(why)) => bail!(why),
        Ending::NoRollout(report) => Err(watch::no_verdict(&link.client, &report).await),
        Ending::NoList(why) => bail!(why),
    }
}

/// Starts the deploy command, and the screen of the release that it ships.
async fn start_deploy(
    args: &Args,
    wanted: &Wanted,
    link: &Link,
    recorder: &Recorder,
    held: &deploy::HeldOutput,
) -> Result<(Start, Deploy)> {
    let (owner, checker) = (args.deploy.owner(wanted, &args.targets, link).await?, args.check.start());
    let deploy = args.deploy.deploy(wanted, &args.targets, link, owner.clone(), false);
    let mut release = Supervisor::new(link, owner, Some(recorder), move |driver| driver.checked(checker.as_ref()));
    release.expect(deploy.shipment(), true);
    deploy.start(&mut release, held.streams(args.targets.standard_input())).await?;
    Ok((Start::Release(release.into()), deploy))
}

/// The list, one workload, or several as one release.
async fn start(args: &Args, wanted: Wanted, link: &Link, recorder: &Recorder) -> Result<Start> {
    let namespace = link.client.identity().namespace.clone();
    let list = |wanted: Wanted, namespace| {
        Start::List(Listing { since: Some(TimeDelta::hours(1)), samples_logs: true, ..wanted.listing(namespace) })
    };
    let checker = args.check.start();
    let checked = move |driver: Driver| driver.checked(checker.as_ref());
    let owner: Arc<dyn Owner> = match &wanted {
        _ if args.all_namespaces => return Ok(list(wanted, None)),
        Wanted::Matching(kinds, labels) if !labels.is_empty() => {
            let found = wanted.find(&link.client).await?;
            if found.len() < 2 && !args.check.given() {
                return Ok(list(wanted, Some(namespace)));
            }
            let subject = args.targets.subject(&link.client);
            Arc::new(Selector { subject, kinds: kinds.clone(), labels: labels.clone(), found })
        }
        Wanted::Nothing | Wanted::Matching(..) => return Ok(list(wanted, Some(namespace))),
        _ => wanted.owner(&args.targets, link).await?,
    };
    let is_fixed = matches!(wanted, Wanted::Named(_) | Wanted::InFiles(_));
    let mut release = Supervisor::new(link, owner, Some(recorder), checked);
    let lone = if is_fixed { release.lend_lone().await } else { None };
    Ok(lone.map_or_else(|| Start::Release(release.into()), |driver| Start::Rollout(driver.into())))
}
