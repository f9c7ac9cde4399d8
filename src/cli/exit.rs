//! Exit statuses, and how an error becomes one.

use std::io::ErrorKind;
use std::process::ExitCode;

use super::output;

pub use crate::watch::Exit;

impl Exit {
    pub const MEANINGS: [(Self, &str); 6] = [
        (Self::Done, "done"),
        (Self::Error, "could not do it: no connection, not found, forbidden, bad file"),
        (Self::Usage, "wrong usage"),
        (Self::Trouble, "stuck, failed, degraded or not applied; an undo refused for a blocker; a removed API in use"),
        (Self::Unfinished, "not finished: timed out, paused, or still going"),
        (Self::Replaced, "the revision being followed has been replaced"),
    ];
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// A mistake in the command line that clap cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// A signal has ended the command. This is the status that the shell expects for it.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted(pub i32);

impl Interrupted {
    pub fn signal(&self) -> i32 {
        self.0 - 128
    }
}

/// Prints an error and gives its status. A closed pipe ends quietly, but is no success: the command did not finish.
pub fn report(error: &anyhow::Error) -> Exit {
    if let Some(Interrupted(status)) = error.downcast_ref() {
        std::process::exit(*status);
    }
    if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
        output::note(&format!("rolltop: {error:#}"));
    }
    if error.is::<Usage>() { Exit::Usage } else { Exit::Error }
}
