//! `rolltop values`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::exit::{Exit, Usage};
use super::output::{self, Output};
use super::target::Wanted;
use crate::cluster::{self, ConnectOptions};
use crate::document::line::{Ink, Line};
use crate::helm::render::{self, Detail};
use crate::helm::{Chart, Flag, History, Inputs, Inspection, Masker, Reuse, Upgrade, Values, ValuesDiff, Version};

/// Show where each Helm value came from
///
/// Reads the workload's release from the cluster, with no helm binary. Add the -f and --set flags of a helm
/// upgrade to see which of them sets each key. They are applied to the release or, with no cluster, to --chart.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("view").conflicts_with_all(["Upgrade", "all"]))]
pub struct Args {
    /// The workload: api, deploy/api, sts/db or ds/agent
    #[arg(value_name = "TARGET", required_unless_present = "chart")]
    words: Vec<String>,
    /// Only this key and the keys inside it, with long values in full
    #[arg(long, value_name = "PATH")]
    key: Option<String>,
    /// Also list the chart defaults that nothing overrides
    #[arg(short, long)]
    all: bool,
    /// A revision of the release, not of the workload [default: the latest]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// Show Helm's revisions beside the workload's
    #[arg(long, group = "view", conflicts_with = "revision")]
    history: bool,
    /// Compare the values of two release revisions [default: the latest, with the one before]
    #[arg(long, group = "view", num_args = 0..=2, value_names = ["A", "B"], conflicts_with = "revision")]
    diff: Option<Vec<u32>>,
    /// Show the rendered manifest
    #[arg(long, group = "view", conflicts_with = "key")]
    manifest: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    upgrade: UpgradeArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The upgrade's inputs")]
#[group(id = "Upgrade")]
struct UpgradeArgs {
    /// A chart's folder or .tgz; with no TARGET, no cluster is needed
    #[arg(long, value_name = "DIR")]
    chart: Option<PathBuf>,
    /// A values file, or - for standard input
    #[arg(short = 'f', long = "values", value_name = "FILE", value_delimiter = ',')]
    files: Vec<PathBuf>,
    /// As in helm: a string, except for true, false, null and integers
    #[arg(long, value_name = "K=V")]
    set: Vec<String>,
    /// As in helm: always a string
    #[arg(long, value_name = "K=V")]
    set_string: Vec<String>,
    /// As in helm: a JSON value
    #[arg(long, value_name = "K=JSON")]
    set_json: Vec<String>,
    /// As in helm: a file's contents
    #[arg(long, value_name = "K=FILE")]
    set_file: Vec<String>,
    /// As in helm: one string, which may contain commas
    #[arg(long, value_name = "K=V")]
    set_literal: Vec<String>,
    /// Keep the release's values and its old chart's defaults
    #[arg(long, requires = "words")]
    reuse_values: bool,
    /// Keep nothing of the release's values
    #[arg(long)]
    reset_values: bool,
    /// Keep the release's values, and use the new chart's defaults
    #[arg(long, requires = "words")]
    reset_then_reuse_values: bool,
    /// Merge values as this Helm does, such as 3, 4.1 or 3.19.2 [default: the newest Helm 3 if Helm 3 wrote the
    /// release, otherwise the newest Helm 4]
    #[arg(long, value_name = "V")]
    helm_version: Option<Version>,
}

impl UpgradeArgs {
    fn inputs(&self) -> Result<Inputs> {
        let flags = [
            (Flag::Json, self.set_json.as_slice()),
            (Flag::Typed, &self.set),
            (Flag::String, &self.set_string),
            (Flag::File, &self.set_file),
            (Flag::Literal, &self.set_literal),
        ];
        let reuse = match (self.reset_values, self.reuse_values, self.reset_then_reuse_values) {
            (true, ..) => Reuse::Nothing,
            (_, true, _) => Reuse::Everything,
            (.., true) => Reuse::UserValues,
            _ => Reuse::Unspecified,
        };
        Inputs::read(&self.files, &flags, reuse)
    }
}

pub async fn run(args: Args, connection: &ConnectOptions) -> Result<Exit> {
    if args.words.is_empty() && args.revision.is_some() {
        return Err(Usage("--revision needs a release; name one of its workloads too".into()).into());
    }
    let inputs = args.upgrade.inputs()?;
    let chart = args.upgrade.chart.as_deref().map(Chart::load).transpose()?;
    let version = args.upgrade.helm_version;
    if let Some(chart) = chart.as_ref().filter(|_| args.words.is_empty()) {
        let report = Values::of_chart(chart, &inputs, version, &mut Masker::default())?;
        return args.values(report, chrono::Utc::now());
    }
    if version.is_some() && inputs.is_empty() && chart.is_none() {
        return Err(Usage("--helm-version needs an upgrade; add -f, --set or --chart".into()).into());
    }
    let wanted = Wanted::from_words(&args.words)?;
    let client = cluster::connect(connection).await?;
    let target = wanted.resolve_one(&client).await?;
    let named: Vec<_> = args.diff.iter().flatten().copied().chain(args.revision).collect();
    let inspection = cluster::helm::inspect(&client, &target, &named).await?;
    let mut masker = inspection.masker();
    if args.history {
        args.history(&inspection, &masker)
    } else if let Some(revisions) = &args.diff {
        args.diff(&inspection, revisions, &masker)
    } else if args.manifest {
        let release = inspection.release(args.revision)?;
        let manifest = masker.manifest(&release.manifest);
        let report = serde_json::json!({"revision": release.revision, "manifest": manifest});
        args.print(&report, || manifest.lines().map(|text| Line::default().and_verbatim(Ink::Plain, text)).collect())
    } else if inputs.is_empty() && chart.is_none() {
        args.values(Values::of_release(&inspection, args.revision, &masker)?, inspection.now)
    } else {
        let upgrade = Upgrade { chart: chart.as_ref(), inputs: &inputs, version };
        args.values(Values::of_upgrade(&inspection, args.revision, &upgrade, &mut masker)?, inspection.now)
    }
}

impl Args {
    fn values(&self, mut report: Values, now: chrono::DateTime<chrono::Utc>) -> Result<Exit> {
        let detail = match &self.key {
            Some(key) => report.narrow(key).map(|()| Detail::Whole)?,
            None if self.all => Detail::All,
            None => Detail::Supplied,
        };
        self.print(&report, || render::values(&report, detail, now))
    }

    fn history(&self, inspection: &Inspection, masker: &Masker) -> Result<Exit> {
        let mut history = History::new(inspection, masker);
        if let Some(key) = &self.key {
            history.revisions.iter_mut().flat_map(|entry| &mut entry.diff).for_each(|diff| diff.narrow(key));
        }
        self.print(&history, || render::history(&history, inspection.now))
    }

    fn diff(&self, inspection: &Inspection, revisions: &[u32], masker: &Masker) -> Result<Exit> {
        let to = inspection.release(revisions.get(1).copied())?;
        let from = match (revisions.first(), inspection.before(to)) {
            (Some(from), _) => inspection.release(Some(*from))?,
            (None, Some(before)) => before,
            (None, None) => anyhow::bail!("no readable revision comes before {}; --history lists them", to.revision),
        };
        let mut diff = ValuesDiff::new(from, to, masker)?;
        if let Some(key) = &self.key {
            diff.narrow(key);
        }
        self.print(&diff, || render::diff(&diff))
    }

    fn print(&self, report: &impl Serialize, lines: impl FnOnce() -> Vec<Line>) -> Result<Exit> {
        Ok(output::report(self.output, report, lines).map(|()| Exit::Done)?)
    }
}
