//! The flags of the commands that can run the user's own request.

use std::time::Duration;

use crate::source::Checker;

#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "checking")]
pub struct Args {
    /// Run this shell command every 2 seconds, such as 'curl -fsS URL'; the rollout is good only if it exits 0
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    check: Option<String>,
    /// Count a run of --check as failed after this long [default: 10s]
    #[arg(long, value_name = "DURATION", requires = "check", value_parser = limit)]
    check_timeout: Option<Duration>,
}

/// An unset variable in a pipeline would otherwise give a check that always passes.
fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty; give a command, such as 'curl -fsS URL'") } else { Ok(text.into()) }
}

fn limit(text: &str) -> Result<Duration, String> {
    Some(super::duration(text)?).filter(|limit| !limit.is_zero()).ok_or("it must be more than 0".into())
}

impl Args {
    pub fn given(&self) -> bool {
        self.check.is_some()
    }

    pub fn start(&self) -> Option<Checker> {
        Some(Checker::start(self.check.clone()?, self.check_timeout.unwrap_or(Duration::from_secs(10))))
    }
}
