//! `rolltop undo`: takes workloads or a release back, and can follow that to its end.

use anyhow::Result;

use super::Exit;
use super::exit::Usage;
use super::report::Printer;
use super::revision::{self, Pick};
use super::target::Wanted;
use super::writing::back::{self, Request};
use super::writing::{self, Writer};
use crate::change::argo;
use crate::cluster::{self, ConnectOptions, Link};
use crate::watch::{self, Supervisor};

/// Go back to an earlier revision, after checking that it will work
#[derive(clap::Parser)]
pub struct Args {
    /// A revision's number, an Application's commit, or last-good [default: for one workload the previous revision; for several, or a Rollout, last-good]
    #[arg(long, value_name = "N")]
    to_revision: Option<String>,
    /// If the Deployment is paused, resume it in the same write
    #[arg(long)]
    resume: bool,
    /// For an Argo Rollout, skip the steps that an older revision would go through again
    #[arg(long)]
    full: bool,
    /// Follow the undo to its end, and fail if it gets stuck or is reverted
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    pub write: writing::Args,
}

impl Args {
    fn pick(&self) -> Result<Option<Pick>, Usage> {
        self.to_revision
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|why| Usage(format!("for --to-revision, {why}")))
    }
}

pub async fn run(args: Args, connection: &ConnectOptions) -> Result<Exit> {
    let writer = args.write.writer();
    let wanted = args.write.targets.parse()?;
    match matches!(wanted, Wanted::Release(_) | Wanted::Application(_)) {
        true => writer.interruptible(release(&args, &writer, connection)).await,
        false => writer.interruptible(workloads(&args, &writer, connection)).await,
    }
}

async fn workloads(args: &Args, writer: &Writer, connection: &ConnectOptions) -> Result<Exit> {
    let pick = args.pick()?;
    let (link, targets) = args.write.open(connection).await?;
    let is_one_of_many = targets.len() > 1;
    // The previous revision of each would take a healthy database back along with the workload that failed.
    // And the one before a canary need not be the stable one.
    let is_careful = is_one_of_many || targets.iter().any(|target| target.kind.controller().has_steps());
    let pick = pick.unwrap_or(if is_careful { Pick::LastGood } else { Pick::Previous });
    let request = Request { pick, resume: args.resume, skips_steps: args.full, is_one_of_many };
    let (mut exits, mut to_follow) = (Vec::new(), Vec::new());
    for target in &targets {
        let undo = async {
            let (driver, rollout) = revision::look(&link, target, &[pick]).await?;
            let back = back::workload(writer, &link, &rollout, request).await?;
            to_follow.extend(back.written.filter(|_| args.watch).map(|written| (driver, written)));
            Ok(back.exit)
        };
        exits.push(writing::carry_on(target, undo.await));
    }
    let follow = async |(driver, written)| {
        let mut printer = Printer::new(writer.format).shared(is_one_of_many);
        watch::follow_write(&mut Supervisor::of(&link, driver), written, &mut printer).await
    };
    exits.extend(futures::future::try_join_all(to_follow.into_iter().map(follow)).await?);
    Ok(Exit::worst(&exits))
}

async fn release(args: &Args, writer: &Writer, connection: &ConnectOptions) -> Result<Exit> {
    let is_application = matches!(args.write.targets.parse()?, Wanted::Application(_));
    let commit = args.to_revision.as_deref().filter(|word| is_application && *word != "last-good");
    let wanted = match if is_application { None } else { args.pick()? } {
        Some(Pick::Number(number)) => {
            Some(u32::try_from(number).map_err(|_| Usage(format!("there is no revision {number}")))?)
        }
        _ => None,
    };
    let link = Link::new(cluster::connect(connection).await?);
    let owner = args.write.targets.parse()?.owner(&args.write.targets, &link).await?;
    let way_back = owner.way_back();
    let mut release = Supervisor::new(&link, owner, None, |driver| driver);
    let report = release.first_look().await?;
    let wanted =
        commit.map(|commit| argo::entry_of(&report, commit)).transpose().map_err(anyhow::Error::msg)?.or(wanted);
    let link = release.link().cloned().unwrap_or(link);
    let back = back::release(writer, &link, &way_back, &report, wanted).await?;
    match back.written {
        Some(written) => watch::follow_write(&mut release, written, &mut Printer::new(writer.format)).await,
        None => Ok(back.exit),
    }
}
