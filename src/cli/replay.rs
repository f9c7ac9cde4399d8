//! `rolltop replay`: the dashboard on a recording's clock.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::recording::Recording;
use crate::recording::timeline::Timeline;

/// A recording, and which of its Deployments.
#[derive(clap::Args)]
pub struct File {
    /// A file made with --record, or with Ctrl-S in the dashboard; - for standard input
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Which Deployment, if it holds several: NAME or NAMESPACE/NAME
    #[arg(value_name = "TARGET")]
    target: Option<String>,
}

impl File {
    /// With at least one timeline.
    pub fn open(&self) -> Result<Recording> {
        let mut recording = Recording::open(&self.path)?;
        if let Some(wanted) = &self.target {
            let held = names(&recording.timelines);
            let (place, name) = wanted.rsplit_once('/').unwrap_or(("deploy", wanted));
            recording.timelines.retain(|Timeline { target, .. }| {
                target.name == name && (target.namespace == place || matches!(place, "deploy" | "deployment"))
            });
            if recording.timelines.is_empty() {
                bail!("{wanted} is not in {}, which holds {held}", crate::input::name(&self.path));
            }
        }
        Ok(recording)
    }
}

fn names(timelines: &[Timeline]) -> String {
    let name = |Timeline { target, .. }: &Timeline| format!("{}/{}", target.namespace, target.name);
    crate::text::clip(&timelines.iter().map(name).collect::<Vec<_>>().join(", "), 400).into()
}
