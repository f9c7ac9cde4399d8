//! The flags of every command that can record.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::exit::{Interrupted, Usage};
use super::output;
use crate::cluster::Link;
use crate::platform;
use crate::recording::{KeptLogs, Origin, Recorder, Setup};
use crate::text::shell_word;

#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "recording")]
pub struct Args {
    /// Record to FILE, for rolltop replay and rolltop export; gzipped if it ends in .gz
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "record")]
    record_overwrite: bool,
    /// Keep env values, commands and arguments in recordings, which may then hold secrets
    #[arg(long)]
    record_unmasked: bool,
    /// Also record the log lines that a diagnosis quotes; what looks like a secret is masked
    #[arg(long)]
    record_logs: bool,
}

impl Args {
    pub fn given(&self) -> bool {
        self.record.is_some() || self.record_unmasked || self.record_logs
    }

    /// For a command that records only when asked.
    pub fn if_asked(&self, origin: Origin) -> Result<Option<Recorder>> {
        self.record.is_some().then(|| self.start(origin, false)).transpose()
    }

    /// For the dashboard, which can always save what it has seen.
    pub fn always(&self, origin: Origin) -> Result<Recorder> {
        self.start(origin, true)
    }

    fn start(&self, origin: Origin, buffered: bool) -> Result<Recorder> {
        if self.record.as_deref() == Some(Path::new("-")) {
            bail!(Usage("--record needs a file's name: standard output is taken".into()));
        }
        let logs = match (self.record_logs, self.record_unmasked) {
            (false, _) => KeptLogs::Nothing,
            (true, false) => KeptLogs::Quoted,
            (true, true) => KeptLogs::AllRead,
        };
        Recorder::start(Setup {
            origin,
            masked: !self.record_unmasked,
            logs,
            file: self.record.clone(),
            overwrite: self.record_overwrite,
            buffered,
        })
    }
}

/// Runs a command that has no screen, and ends its recording even if it is interrupted.
pub async fn during<T>(recorder: Option<&Recorder>, work: impl Future<Output = Result<T>>) -> Result<T> {
    let Some(recorder) = recorder else { return work.await };
    let ended = tokio::select! {
        biased;
        status = platform::interrupted() => Err(Interrupted(status).into()),
        result = work => result,
    };
    finish(recorder);
    ended
}

pub fn origin(link: &Link) -> Origin {
    Origin { context: link.client.identity().context.clone(), simulated: false }
}

/// Ends the recording, and says how it went. A failed recording does not change a command's exit status.
pub fn finish(recorder: &Recorder) {
    recorder.finish();
    if let Some(trouble) = recorder.trouble() {
        output::note(&format!("rolltop: {trouble}"));
    }
    if let Some(file) = recorder.file().filter(|_| recorder.is_empty()) {
        let why = "A recording holds the workloads that you open, and not the list.";
        return output::note(&format!("rolltop: Nothing was recorded to {}. {why}", file.display()));
    }
    let whole = recorder.file().filter(|_| recorder.trouble().is_none()).map(PathBuf::from);
    for file in whole.into_iter().chain(recorder.saved()) {
        output::note(&format!("Recorded. To watch it: rolltop replay {}", shell_word(&file.to_string_lossy())));
    }
}
