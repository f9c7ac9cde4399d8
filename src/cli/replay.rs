//! `rolltop replay`: the dashboard on a recording's clock.

use anyhow::{Result, bail};

use super::exit::Usage;
use super::recorded::{File, session, take_one};
use super::screen::{Looks, has_terminal};
use super::{Exit, output};
use crate::recording::player::Control;
use crate::tui::{self, Setup, Start};
use crate::watch::{Driver, Supervisor};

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

pub async fn run(args: Args, looks: Looks) -> Result<Exit> {
    let mut recording = args.file.open()?;
    if !has_terminal() {
        bail!(Usage("a replay needs a terminal; for text, use rolltop export".into()));
    }
    let caveats = recording.caveats();
    for caveat in &caveats {
        output::note(caveat);
    }
    let play = (!args.stopped).then_some(Control::PlayOrPause);
    let release = if recording.releases.is_empty() { None } else { Supervisor::replay(&mut recording) };
    let start = match release {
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
