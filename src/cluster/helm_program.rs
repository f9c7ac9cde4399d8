//! The user's own `helm`, aimed at the server that rolltop talks to, with the login that rolltop holds. No shell is
//! involved.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::Client;
use crate::platform;

pub struct Helm {
    /// Only this user can read it, and it is removed when this is dropped.
    kubeconfig: NamedTempFile,
    token: Option<SecretString>,
}

fn helm() -> Command {
    let mut command = Command::new("helm");
    command.stdin(Stdio::null());
    // In a process group of its own, Ctrl-C does not cut it short and leave the release pending.
    platform::Job::prepare(&mut command);
    command
}

/// Major, minor and patch.
pub type Version = (u32, u32, u32);

/// None if there is no Helm to run.
pub async fn version() -> Option<Version> {
    let output = helm().args(["version", "--short"]).output().await.ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    Some((numbers.next()?, numbers.next()?, numbers.next().unwrap_or(0)))
}

impl Helm {
    pub async fn aimed_at(client: &Client) -> Result<Self> {
        let handover = client.handover().await?;
        let mut kubeconfig =
            tempfile::Builder::new().prefix("rolltop-").tempfile().context("cannot make its kubeconfig")?;
        kubeconfig.write_all(handover.kubeconfig.expose_secret().as_bytes()).context("cannot write its kubeconfig")?;
        Ok(Self { kubeconfig, token: handover.token })
    }

    /// Runs it to its end. The error is all that Helm said of its failure.
    pub async fn run(&self, arguments: &[String]) -> Result<(), String> {
        let mut command = helm();
        // Each of these would aim Helm at another cluster or user.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_KUBE")) {
            command.env_remove(name);
        }
        command.args(arguments).env("KUBECONFIG", self.kubeconfig.path()).env("HELM_DRIVER", "secret");
        // Other users of this machine can read a command's arguments, and not its environment.
        command.envs(self.token.iter().map(|token| ("HELM_KUBETOKEN", token.expose_secret())));
        let output = command.output().await.map_err(|error| error.to_string())?;
        if output.status.success() {
            return Ok(());
        }
        // What comes before the error is Helm's log, which repeats it.
        let said = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<_> = said.lines().collect();
        let start = lines.iter().position(|line| line.starts_with("Error: ")).unwrap_or(0);
        let error = lines.split_at(start).1.join("\n");
        Err(if error.trim().is_empty() { output.status.to_string() } else { error })
    }
}
