//! `rolltop status`: follows rollouts to their end, or looks once.

mod github;
mod on_failure;
mod run;
mod table;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{Instant, sleep};

use super::exit::{Interrupted, Usage};
use super::output::{self, Format, Output};
use super::report::Printer;
use super::target::{Targets, Wanted};
use super::writing::Writer;
use super::{Exit, READ_ONLY, check, deploy, duration, record};
use crate::cluster::{self, ApiError, ConnectOptions, Link};
use crate::text::shell_word;
use crate::watch::gate::{Terms, Until};
use crate::watch::list::Listing;
use crate::watch::owner::{Argo, Names};
use crate::watch::{Gate, Owner, Supervisor};

/// Looks that run together share their watches.
const LOOKS_AT_ONCE: usize = 200;

/// Follow rollouts to their end, and fail early with the cause if one is stuck
///
/// With no target, it looks once at the namespace's releases, and prints a table with the worst first.
#[derive(clap::Parser, Default)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Look once at the releases of every namespace, and print a table with the worst first
    #[arg(short = 'A', long, conflicts_with_all = ["words", "files", "kustomize", "timeout", "revision", "stable_for", "replay", "checking", "recording"])]
    all_namespaces: bool,
    /// If the rollout fails, go back to the last good revision, but only if that is safe. The exit status is still 3
    #[arg(long, conflicts_with_all = ["all_namespaces", "replay"])]
    undo_on_failure: bool,
    /// Follow until it ends; with --watch=false, look once
    #[arg(short, long, default_value_t = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", action = clap::ArgAction::Set)]
    #[arg(default_value_if("all_namespaces", "true", "false"))]
    watch: bool,
    /// Give up after this long, such as 5m; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration)]
    timeout: Duration,
    /// Follow this revision, and fail if another replaces it; 0 means the current one. For helm/RELEASE, give Helm's
    /// revision. For app/NAME, give the commit to wait for
    #[arg(long, value_name = "N")]
    revision: Option<String>,
    /// For app/NAME: ask Argo CD to look at Git now, and not at its next poll
    #[arg(long, conflicts_with_all = ["all_namespaces", "replay"])]
    refresh: bool,
    /// What counts as finished
    #[arg(long, value_enum, default_value = "rolled-out")]
    until: Until,
    /// How long a rollout may stay stuck, degraded or paused before the command fails [default: 30s; a crashing
    /// container may also get one more restart]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    patience: Option<Duration>,
    /// Also require that it stays healthy for this long [default: containers that have no probe must have run for 15s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    stable_for: Option<Duration>,
    /// Read a recording instead of the cluster; durations are measured in the recording's time
    #[arg(long, value_name = "FILE", conflicts_with_all = ["words", "selector", "files", "kustomize", "deploying", "timeout", "recording", "checking"])]
    replay: Option<PathBuf>,
    #[command(flatten)]
    check: check::Args,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    record: record::Args,
    #[command(flatten)]
    deploy: deploy::Args,
}

pub async fn run(args: Args, connection: &ConnectOptions, readonly: bool) -> Result<Exit> {
    let ended = check_and_judge(args, connection, readonly).await;
    if let Some(error) = ended.as_ref().err().filter(|error| !error.is::<Interrupted>()) {
        github::error(error);
    }
    ended
}

async fn check_and_judge(args: Args, connection: &ConnectOptions, readonly: bool) -> Result<Exit> {
    args.check_revision(readonly)?;
    if let Some(path) = &args.replay {
        let mut recording = super::recorded::open(path)?;
        recording.caveats().iter().for_each(|caveat| output::note(caveat));
        let mut supervisor = Supervisor::replay(&mut recording).context("the recording holds no workload")?;
        return args.judge(Gate::new(args.terms()), &mut supervisor, None, None).await;
    }
    if args.undo_on_failure {
        ensure!(args.watch, Usage("--undo-on-failure has to follow the rollout; drop --watch=false".into()));
        ensure!(!readonly, READ_ONLY);
    }
    ensure!(
        args.watch || !args.deploy.given(),
        Usage("a command's rollout has to be followed; drop --watch=false".into())
    );
    ensure!(!(args.watch && args.all_namespaces), Usage("-A looks only once; drop --watch".into()));
    args.deploy.validate(&args.targets, readonly)?;
    let wanted = args.targets.parse()?;
    args.deploy.check_aim(&wanted, connection)?;
    // An unset shell variable in a gate must not turn it into one look at the namespace.
    let is_a_gate = args.undo_on_failure
        || args.revision.is_some()
        || args.stable_for.is_some()
        || args.patience.is_some()
        || !args.timeout.is_zero()
        || args.check.given()
        || args.record.given();
    let lists = args.all_namespaces || (wanted == Wanted::Nothing && !is_a_gate);
    let link = Link::new(cluster::connect(connection).await?);
    if lists {
        let namespace = (!args.all_namespaces).then(|| link.client.identity().namespace.clone());
        return args.list(&link, &wanted.listing(namespace)).await;
    }
    let gate = Gate::new(args.terms());
    let owner = args.patiently(async || args.owner(&wanted, &link).await).await?;
    let has_just_deployed = args.undo_on_failure && args.terms().revision.is_none();
    let deploy = args.deploy.deploy(&wanted, &args.targets, &link, owner.clone(), has_just_deployed);
    args.patiently(async || deploy.compare_files().await).await?;
    let recorder = args.record.if_asked(record::origin(&link))?;
    // Logs are compared only if it stays after the rollout.
    let (checker, stays) = (args.check.start(), args.watch && !args.terms().stable_for.is_zero());
    let mut supervisor =
        Supervisor::new(&link, owner, recorder.as_ref(), move |it| it.checked(checker.as_ref()).sampling_logs(stays));
    supervisor.expect(deploy.shipment(), false);
    let undo = args.undo_on_failure.then(|| Writer::unattended(args.output.format));
    let ended = args.judge_live(gate, supervisor, &deploy, undo.as_ref()).await;
    recorder.iter().for_each(record::finish);
    ended
}

/// What `rolltop [TARGET]` does where it has no terminal.
pub async fn without_a_screen(
    targets: Targets,
    all_namespaces: bool,
    check: check::Args,
    record: record::Args,
    deploy: deploy::Args,
    connection: &ConnectOptions,
) -> Result<Exit> {
    let args = Args { targets, check, record, deploy, watch: true, ..Args::default() };
    if args.targets.given() && !all_namespaces {
        return run(args, connection, false).await;
    }
    ensure!(!args.record.given(), Usage("the list is not recorded; name what to record".into()));
    let link = Link::new(cluster::connect(connection).await?);
    let namespace = (!all_namespaces).then(|| link.client.identity().namespace.clone());
    args.list(&link, &args.targets.parse()?.listing(namespace)).await
}

impl Args {
    fn terms(&self) -> Terms {
        Terms {
            until: self.until,
            patience: self.patience,
            stable_for: self.stable_for.unwrap_or_default(),
            tries_unprobed: self.stable_for != Some(Duration::ZERO),
            timeout: Some(self.timeout).filter(|timeout| !timeout.is_zero()),
            revision: self.revision.as_deref().filter(|revision| *revision != "0").map(Into::into),
            written: None,
            undoes: self.undo_on_failure,
        }
    }

    /// Only an Application takes a commit, or `--refresh`.
    fn check_revision(&self, readonly: bool) -> Result<()> {
        let is_application = matches!(Wanted::from_words(&self.targets.words), Ok(Wanted::Application(_)));
        ensure!(
            is_application || !self.refresh,
            Usage("--refresh is for an Argo CD Application; write app/NAME".into())
        );
        ensure!(!(readonly && self.refresh), READ_ONLY);
        let is_blind = is_application && self.deploy.given() && self.terms().revision.is_none();
        ensure!(!is_blind, Usage("Argo CD sees a push only at its next poll; give the commit with --revision".into()));
        let Some(revision) = &self.revision else { return Ok(()) };
        // An unset shell variable must not pass the commit before.
        ensure!(!revision.is_empty(), Usage("--revision is empty".into()));
        let is_commit = revision.len() >= 4 && revision.bytes().all(|digit| digit.is_ascii_hexdigit());
        let is_version = revision.contains(['.', ':']);
        match is_application {
            true if !is_commit && !is_version && revision != "0" => {
                bail!(Usage(format!("--revision takes a commit, such as $(git rev-parse {})", shell_word(revision))))
            }
            false if revision.parse::<u32>().is_err() => {
                bail!(Usage("--revision takes a number; a commit is for app/NAME".into()))
            }
            _ => Ok(()),
        }
    }

    async fn owner(&self, wanted: &Wanted, link: &Link) -> Result<Arc<dyn Owner>> {
        let Wanted::Application(name) = wanted else { return self.deploy.owner(wanted, &self.targets, link).await };
        let mut argo = Argo::open(link, name).await?;
        if let Some(commit) = self.terms().revision {
            argo = argo.awaiting(&commit).await;
        }
        Ok(Arc::new(if self.refresh { argo.refreshed().await? } else { argo }))
    }

    /// Within `--timeout`, it waits for a server that may come back.
    async fn patiently<T>(&self, read: impl AsyncFn() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + self.timeout;
        loop {
            match read().await {
                Err(error) if Instant::now() < deadline && error.downcast_ref().is_some_and(ApiError::may_pass) => {
                    sleep(Duration::from_secs(1)).await;
                }
                read => return read,
            }
        }
    }

    /// Prints the list once.
    async fn list(&self, link: &Link, listing: &Listing) -> Result<Exit> {
        if self.output.format == Format::Text {
            return table::print(link, listing, self.until).await;
        }
        let (mut printer, mut exits) = (Printer::for_a_single_look(self.output.format), Vec::new());
        for targets in table::targets(link, listing).await?.chunks(LOOKS_AT_ONCE) {
            let mut supervisor = Supervisor::new(link, Arc::new(Names::of(targets.into())), None, |driver| driver);
            exits.push(Gate::new(self.terms()).look(&mut supervisor, &mut printer).await?.exit);
        }
        Ok(Exit::worst(&exits))
    }
}
