//! `rolltop status`: follows rollouts to their end, or looks once.

pub(super) mod follow;
pub(super) mod gate;
mod on_failure;
pub(super) mod release;
mod replay;
mod table;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future, stream};
use tokio::time::{Instant, sleep, timeout_at};

use super::exit::Usage;
use super::output::{self, Format, Output};
use super::report::release::UNDONE;
use super::report::{self, Printer, json::StatusLine, text};
use super::target::{self, Target, Targets, Wanted};
use super::{Exit, READ_ONLY, check, record, undo, watch};
use crate::cluster::{self, ApiError, ConnectOptions, Link};
use crate::driver::Driver;
use crate::recording::Recorder;
use crate::rollout::Report;
use crate::rollout::diagnosis::check::Verdict;
use crate::rollout::model::Kind;
use crate::rollout::report::Doubt;
use crate::rollout::report::release::{Member, ReleaseReport, Subject};
use crate::rollout::tracker::Freshness;
use crate::text::clean;
use crate::tui::Listing;
use gate::{Gate, Outcome, Terms, Until};

/// Looks that run together share their watches.
const LOOKS_AT_ONCE: usize = 200;

/// Follow rollouts to their end, and fail early with the cause if one is stuck
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    pub targets: Targets,
    /// Look once at the workloads of every namespace, and print a table with the worst first
    #[arg(short = 'A', long, conflicts_with_all = ["words", "files", "watch", "timeout", "revision", "stable_for", "replay", "checking", "recording"])]
    pub all_namespaces: bool,
    /// If the rollout fails, go back to the last good revision, but only if that is safe. The exit status is still 3
    #[arg(long, conflicts_with_all = ["all_namespaces", "replay"])]
    undo_on_failure: bool,
    /// How that undo is made.
    #[arg(skip)]
    undo: Option<undo::Args>,
    /// Whether it was given a manifest that holds more than Jobs.
    #[arg(skip)]
    has_other_workloads: bool,
    /// Follow until it ends; with --watch=false, look once
    #[arg(short, long, default_value_t = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", action = clap::ArgAction::Set)]
    watch: bool,
    /// Give up after this long, such as 5m; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration)]
    timeout: Duration,
    /// Follow this revision, and fail if another replaces it; 0 means the current one. For helm/RELEASE, give Helm's
    /// revision
    #[arg(long, value_name = "N", default_value_t = 0)]
    revision: u32,
    /// What counts as finished
    #[arg(long, value_enum, default_value = "rolled-out")]
    until: Until,
    /// How long a rollout may stay stuck, degraded or paused before the command fails [default: 30s; a crashing
    /// container may also get one more restart]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    patience: Option<Duration>,
    /// Also require that it stays healthy for this long
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration)]
    stable_for: Duration,
    /// Read a recording instead of the cluster; durations are measured in the recording's time
    #[arg(long, value_name = "FILE", conflicts_with_all = ["words", "selector", "files", "watch", "timeout", "recording", "checking"])]
    replay: Option<PathBuf>,
    #[command(flatten)]
    pub check: check::Args,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pub record: record::Args,
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    const A_YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
    let duration =
        humantime::parse_duration(text).map_err(|_| "write a number with its unit, such as 90s, 5m or 1h30m")?;
    Ok(duration.min(A_YEAR))
}

pub async fn run(mut args: Args, connection: &ConnectOptions, readonly: bool) -> Result<Exit> {
    if let Some(path) = &args.replay {
        return replay::run(path, &args);
    }
    if args.undo_on_failure {
        ensure!(args.watch, Usage("--undo-on-failure has to follow the rollout; drop --watch=false".into()));
        ensure!(!readonly, READ_ONLY);
        args.undo = Some(undo::Args::unattended(args.output));
    }
    let wanted = args.targets.parse()?;
    args.has_other_workloads =
        matches!(&wanted, Wanted::InFiles(named, _) if named.iter().any(|it| !it.kind.is_done_once()));
    let link = Link::new(cluster::connect(connection).await?);
    if args.all_namespaces {
        return list(&args, &link, &watch::listing(wanted, None)).await;
    }
    match &args.undo {
        Some(undo) => undo.write.interruptible(args.follow_all(&link, &wanted)).await,
        None => args.follow_all(&link, &wanted).await,
    }
}

/// Prints the list once.
pub async fn list(args: &Args, link: &Link, listing: &Listing) -> Result<Exit> {
    if args.output.format == Format::Text {
        return table::print(link, listing, args.until).await;
    }
    let drivers = table::targets(link, listing).await?.into_iter().map(|target| target::follow(link, &target));
    args.glance_at_each(link, drivers).await
}

/// How one target's gate ended.
struct Ended {
    member: Member,
    exit: Exit,
}

impl Args {
    async fn follow_all(&self, link: &Link, wanted: &Wanted) -> Result<Exit> {
        let began = Instant::now();
        if let Wanted::Release(name) = wanted {
            let recorder = self.record.if_asked(record::origin(link))?;
            let id = target::release_id(link, name);
            return record::during(recorder.as_ref(), release::run(self, link, &id, began, recorder.as_ref())).await;
        }
        let targets = loop {
            match wanted.resolve(&link.client).await {
                Err(error)
                    if began.elapsed() < self.timeout && error.downcast_ref().is_some_and(ApiError::may_pass) =>
                {
                    sleep(Duration::from_secs(1)).await;
                }
                resolved => break resolved?,
            }
        };
        let recorder = self.record.if_asked(record::origin(link))?;
        record::during(recorder.as_ref(), self.each(link, wanted, &targets, began, recorder.as_ref())).await
    }

    async fn each(
        &self,
        link: &Link,
        wanted: &Wanted,
        targets: &[Target],
        began: Instant,
        recorder: Option<&Recorder>,
    ) -> Result<Exit> {
        let checker = self.check.start();
        let driver = |target| {
            wanted.follow(link, target).recorded(recorder).checked(checker.as_ref()).sampling_logs(self.stays())
        };
        if !self.watch {
            return self.glance_at_each(link, targets.iter().map(driver)).await;
        }
        let follow = |target| self.follow(link, driver(target), began, targets.len() > 1);
        let (members, exits): (Vec<_>, Vec<_>) =
            future::try_join_all(targets.iter().map(follow)).await?.into_iter().map(|it| (it.member, it.exit)).unzip();
        if targets.len() > 1 && self.output.format == Format::Text {
            let all = ReleaseReport::new(Subject::default(), None, Freshness::Live, members, link.clock.now());
            output::print(&format!("\n{}", report::release::ending(&all)))?;
        }
        Ok(Exit::worst(&exits))
    }

    /// Whether it stays after the rollout, long enough to compare logs.
    fn stays(&self) -> bool {
        self.watch && !self.stable_for.is_zero()
    }

    /// None once `--timeout` has run out.
    async fn in_time<T>(&self, began: Instant, work: impl Future<Output = T>) -> Option<T> {
        if self.timeout.is_zero() { Some(work.await) } else { timeout_at(began + self.timeout, work).await.ok() }
    }

    fn timed_out(&self) -> Outcome {
        let waited = humantime::format_duration(self.timeout);
        let message = format!("timed out after {waited}. The rollout goes on, and nothing was rolled back");
        Outcome { exit: Exit::Unfinished, message }
    }

    /// Without the words that an undo is about to make untrue.
    fn reworded(&self, outcome: Outcome) -> Outcome {
        if self.undo.is_some() { outcome.beside_an_undo() } else { outcome }
    }

    /// A Job in a manifest may have deleted itself, or be a hook that was never meant to run.
    fn passes_over(&self, report: &Report) -> bool {
        let is_gone =
            report.target.kind.is_done_once() && report.doubt == Some(Doubt::NotFound) && self.has_other_workloads;
        if is_gone {
            output::note(&clean(&format!("Not checked: {} is not in the cluster.", report.target.reference())));
        }
        is_gone
    }

    async fn glance_at_each(&self, link: &Link, drivers: impl Iterator<Item = Driver>) -> Result<Exit> {
        let looks = stream::iter(drivers).map(look).buffered(LOOKS_AT_ONCE);
        let exits: Vec<_> = looks.then(|report| self.glance(link, report)).try_collect().await?;
        Ok(Exit::worst(&exits))
    }

    /// In a manifest, `--revision` is about the Deployments. A Job has no revisions.
    fn gate_for(&self, target: &Target) -> Gate {
        let has_revision =
            target.kind == Kind::Deployment || (self.targets.files.is_empty() && !target.kind.is_done_once());
        if has_revision { self.gate() } else { Gate::new(Terms { revision: None, ..self.terms() }) }
    }

    fn gate(&self) -> Gate {
        Gate::new(self.terms())
    }

    fn terms(&self) -> Terms {
        let revision = (self.revision > 0).then_some(self.revision.into());
        Terms { until: self.until, patience: self.patience, stable_for: self.stable_for, revision, undo: None }
    }

    async fn glance(&self, link: &Link, report: Report) -> Result<Exit> {
        if self.passes_over(&report) {
            return Ok(Exit::Done);
        }
        // Partial data is still worth printing, though not in place of an error.
        if report.rollout.is_some() {
            match self.output.format {
                Format::Json => output::json(&StatusLine::new(&report))?,
                Format::Text if report.doubt.is_none() => output::print(&text::full(&report))?,
                Format::Text => {}
            }
        }
        Ok(conclude(link, &report, self.gate_for(&report.target).glance(&report)).await)
    }

    async fn follow(&self, link: &Link, mut driver: Driver, began: Instant, one_of_many: bool) -> Result<Ended> {
        let format = self.output.format;
        let printer = if one_of_many { Printer::one_of_many(format) } else { Printer::new(format) };
        let ended = self.in_time(began, self.follow_to_end(link, &mut driver, printer)).await;
        let (report, outcome) = ended.transpose()?.unwrap_or_else(|| (driver.report(), self.timed_out()));
        let ending = match outcome.exit {
            Exit::Trouble | Exit::Unfinished if !one_of_many => Some(format!("\n{}", text::full(&report))),
            Exit::Done => text::after_passing(&report, one_of_many),
            _ => None,
        };
        if let Some(ending) = ending.filter(|_| format == Format::Text && report.doubt.is_none()) {
            output::print(&ending)?;
        }
        let exit =
            if self.passes_over(&report) { Exit::Done } else { conclude(link, &report, self.reworded(outcome)).await };
        let mut member = Member::new(report.into(), None);
        if let Some(undo) = &self.undo
            && on_failure::undo(self, undo, link, driver, exit).await
        {
            member.row.label = Some(UNDONE);
        }
        Ok(Ended { member, exit })
    }

    async fn follow_to_end(&self, link: &Link, driver: &mut Driver, printer: Printer) -> Result<(Report, Outcome)> {
        let report = driver.settled().await;
        // What never answered is a wrong address more often than a restart, and waiting would hide that.
        if report.rollout.is_none() && (report.doubt != Some(Doubt::Stale) || self.timeout.is_zero()) {
            return Ok((report, Outcome { exit: Exit::Error, message: String::new() }));
        }
        let gate = self.gate_for(&report.target);
        follow::to_end(link, driver, report, gate, printer).await
    }
}

/// A single look waits until the check has passed or has kept failing.
async fn look(mut driver: Driver) -> Report {
    loop {
        let report = driver.settled().await;
        if !awaits_check(&report) {
            return report;
        }
        driver.advance().await;
    }
}

fn awaits_check(report: &Report) -> bool {
    report.sure().and_then(|rollout| rollout.check.as_ref()).is_some_and(|check| check.verdict == Verdict::Awaited)
}

/// Says why it ended, where that is not plain.
pub(super) async fn conclude(link: &Link, report: &Report, outcome: Outcome) -> Exit {
    if outcome.exit == Exit::Error {
        output::note(&format!("rolltop: {}", target::no_verdict(&link.client, report).await));
    } else if !outcome.message.is_empty() {
        output::note(&format!("rolltop: {}: {}", report.target, outcome.message));
    }
    outcome.exit
}
