//! `rolltop deprecations`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::exit::Exit;
use super::output::Output;
use super::target::Wanted;
use crate::cluster::deprecations::{Search, search};
use crate::cluster::{self, ConnectOptions};
use crate::deprecation::audit::Tally;
use crate::deprecation::{Report, Version, render};
use crate::{input, text};

/// Find uses of deprecated and removed Kubernetes APIs
///
/// Searches a Deployment and its Helm release, the namespace, the whole cluster, or audit logs, which also say who
/// calls. Exits with 3 when an API in use is gone in the target release.
#[derive(clap::Args)]
pub struct Args {
    /// A Deployment: api, deploy/api or deployment api [default: everything in the namespace]
    #[arg(value_name = "TARGET", conflicts_with_all = ["all_namespaces", "audit_log"])]
    words: Vec<String>,
    /// Search every namespace, and objects that have none
    #[arg(short = 'A', long, conflicts_with = "audit_log")]
    all_namespaces: bool,
    /// Read API-server audit logs and no cluster: plain, gzipped, or - for standard input
    #[arg(long, value_name = "FILE", num_args = 1..)]
    audit_log: Vec<PathBuf>,
    /// The release to judge by, such as 1.35 [default: the server's; for audit logs, every planned removal]
    #[arg(long, value_name = "V")]
    target_version: Option<Version>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args, connection: &ConnectOptions) -> Result<Exit> {
    let (report, cut_short) = match args.audit_log.as_slice() {
        [] => (in_cluster(&args, connection).await?, false),
        paths => in_logs(paths, args.target_version)?,
    };
    super::output::report(args.output, &report, || render::report(&report))?;
    Ok(match (cut_short, report.uses_removed()) {
        (true, _) => Exit::Error,
        (_, true) => Exit::Trouble,
        _ => Exit::Done,
    })
}

async fn in_cluster(args: &Args, connection: &ConnectOptions) -> Result<Report> {
    let wanted = (!args.words.is_empty()).then(|| Wanted::from_words(&args.words)).transpose()?;
    let client = cluster::connect(connection).await?;
    let target = match wanted {
        Some(wanted) => Some(wanted.resolve_one(&client).await?),
        None => None,
    };
    let place = match &target {
        Some(target) => Search::Deployment { namespace: &target.namespace, name: &target.name },
        None if args.all_namespaces => Search::Cluster,
        None => Search::Namespace(&client.identity().namespace),
    };
    search(&client, place, args.target_version).await
}

/// Also says whether a log could not be read to its end.
fn in_logs(paths: &[PathBuf], target: Option<Version>) -> Result<(Report, bool)> {
    let cannot_open = |path: &Path| format!("cannot open {}", path.display());
    let size = |path: &PathBuf| match path.to_str() {
        Some("-") => Ok(None),
        _ => path.metadata().map(|file| file.is_file().then_some(file.len())).with_context(|| cannot_open(path)),
    };
    let bar = progress(paths.iter().map(size).collect::<Result<Vec<_>>>()?.into_iter().sum())?;
    let mut tally = Tally::new();
    for path in paths {
        let name = input::name(path);
        match path.to_str() {
            Some("-") => tally.read(bar.wrap_read(std::io::stdin()), &name)?,
            _ => tally.read(bar.wrap_read(File::open(path).with_context(|| cannot_open(path))?), &name)?,
        }
    }
    drop(bar);
    tally.cut_short.iter().for_each(|gap| super::output::note(&format!("rolltop: cannot read {gap}")));
    let scope = format!("{} in {}", text::count(tally.totals.events, "event"), text::count(paths.len(), "audit log"));
    let report = Report { audit_log: Some(tally.totals), ..Report::new(scope, target, tally.findings(), tally.gaps()) };
    Ok((report, !tally.cut_short.is_empty()))
}

/// Drawn only when stderr is a terminal, and cleared when dropped.
fn progress(bytes: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match bytes {
        Some(bytes) => (ProgressBar::new(bytes), "[{wide_bar}] {bytes} of {total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{bytes} read"),
    };
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear))
}
