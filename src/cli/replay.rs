//! `rolltop replay`: the dashboard on a recording's clock.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::exit::Usage;
use super::watch::{self, Looks};
use super::{Exit, output};
use crate::driver::Driver;
use crate::recording::Recording;
use crate::recording::player::Control;
use crate::recording::timeline::Timeline;
use crate::release_driver::ReleaseDriver;
use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::tui::state::{Mode, Session};
use crate::tui::{self, Setup, Start};

/// Play a recording in the dashboard
///
/// It needs no cluster and cannot change one. Space plays and stops, the arrow keys move in time, [ and ] jump
/// between marked moments, and + and - change the speed.
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    file: File,
    /// Wait at the start instead of playing
    #[arg(long)]
    stopped: bool,
}

/// A recording, and which of its workloads.
#[derive(clap::Args)]
pub struct File {
    /// A file made with --record, or with Ctrl-S in the dashboard; - for standard input
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Which workload, if the recording has several: NAME, KIND/NAME or NAMESPACE/NAME
    #[arg(value_name = "TARGET")]
    target: Option<String>,
}

pub async fn run(args: Args, looks: Looks) -> Result<Exit> {
    let mut recording = args.file.open()?;
    if !watch::has_terminal() {
        bail!(Usage("a replay needs a terminal; for text, use rolltop export".into()));
    }
    let caveats = recording.caveats();
    for caveat in &caveats {
        output::note(caveat);
    }
    let play = (!args.stopped).then_some(Control::PlayOrPause);
    let start = match ReleaseDriver::replay(&mut recording) {
        Some(mut release) => {
            play.into_iter().for_each(|play| release.control(play));
            Start::Release(release.into())
        }
        None => {
            let mut driver = Driver::replay(take_one(&mut recording)?);
            play.into_iter().for_each(|play| driver.control(play));
            Start::Rollout(driver.into())
        }
    };
    let setup = Setup { session: session(&recording), theme: looks.theme(), link: None, caveats, recorder: None };
    tui::run(start, setup).await?;
    Ok(Exit::Done)
}

pub fn session(recording: &Recording) -> Session {
    let origin = &recording.header.origin;
    let context = format!("{}{}", origin.context, if origin.simulated { " (simulated)" } else { "" });
    Session { context, mode: Mode::Replay, readonly: false }
}

/// The workload that was opened last.
pub fn take_one(recording: &mut Recording) -> Result<Timeline> {
    let timeline = recording.timelines.pop().context("the recording holds no workload")?;
    if !recording.timelines.is_empty() {
        let others = names(&std::mem::take(&mut recording.timelines));
        output::note(&format!("The recording also holds {others}. Name one after the file to see it."));
    }
    Ok(timeline)
}

impl File {
    /// With at least one timeline.
    pub fn open(&self) -> Result<Recording> {
        let mut recording = Recording::open(&self.path)?;
        if let Some(wanted) = &self.target {
            recording.releases.clear();
            let held = names(&recording.timelines);
            // Before the name may stand its kind or its namespace.
            let (place, name) =
                wanted.rsplit_once('/').map_or((None, wanted.as_str()), |(place, name)| (Some(place), name));
            let fits = |target: &Target| {
                place.is_none_or(|place| {
                    Kind::named(place) == Some(target.kind) || place == target.kind.short() || target.namespace == place
                })
            };
            recording.timelines.retain(|Timeline { target, .. }| target.name == name && fits(target));
            if recording.timelines.is_empty() {
                bail!("{wanted} is not in {}, which holds {held}", crate::input::name(&self.path));
            }
        }
        Ok(recording)
    }
}

fn names(timelines: &[Timeline]) -> String {
    let name = |Timeline { target, .. }: &Timeline| target.to_string();
    crate::text::clip(&timelines.iter().map(name).collect::<Vec<_>>().join(", "), 400).into()
}
