//! The arguments of every command that reads a recording.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::output;
use crate::recording::Recording;
use crate::recording::timeline::Timeline;
use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::tui::state::{Mode, Session};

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

/// Advice is then for the cluster that was recorded, and not for whichever is current here.
pub fn open(path: &Path) -> Result<Recording> {
    let recording = Recording::open(path)?;
    let origin = &recording.header.origin;
    if !origin.simulated && !origin.context.is_empty() {
        crate::command::set_connection(vec![("context", Some(origin.context.clone()))]);
    }
    Ok(recording)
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
        let mut recording = open(&self.path)?;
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
