//! Asks the user's own `git` about the commits in the working directory's checkout. Nothing is fetched.

use std::process::{Output, Stdio};
use std::time::Duration;

use chrono::DateTime;
use tokio::process::Command;
use tokio::time::timeout;

use crate::rollout::Time;
use crate::rollout::model::application::Kinship;

const PATIENCE: Duration = Duration::from_secs(5);

/// None without an answer. A commit comes from the cluster, so anything but hex digits is not passed on.
async fn git(words: &[&str], commits: &[&str]) -> Option<Output> {
    if !commits.iter().all(|commit| commit.len() >= 4 && commit.bytes().all(|digit| digit.is_ascii_hexdigit())) {
        return None;
    }
    let mut command = Command::new("git");
    command.args(words).args(commits).stdin(Stdio::null()).kill_on_drop(true);
    // A partial clone would ask the server for a commit that it lacks.
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_TERMINAL_PROMPT", "0");
    timeout(PATIENCE, command.output()).await.ok()?.ok()
}

async fn is_ancestor(earlier: &str, later: &str) -> bool {
    git(&["merge-base", "--is-ancestor"], &[earlier, later]).await.is_some_and(|output| output.status.success())
}

/// How `other` stands to `wanted`.
pub async fn kinship(wanted: &str, other: &str) -> Kinship {
    if is_ancestor(wanted, other).await {
        Kinship::Descends
    } else if is_ancestor(other, wanted).await {
        Kinship::Older
    } else {
        Kinship::Unknown
    }
}

pub async fn committed(commit: &str) -> Option<Time> {
    let output = git(&["log", "-1", "--no-show-signature", "--format=%cI"], &[commit]).await?;
    Some(DateTime::parse_from_rfc3339(String::from_utf8_lossy(&output.stdout).trim()).ok()?.to_utc())
}
