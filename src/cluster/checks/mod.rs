//! What can be learnt of a write before it is made.

use std::time::Duration;

use super::Client;
use super::write::{self, WriteError};
use crate::rollout::undo::{Checked, Finding, FindingCode, Write};

/// No check may keep someone from an undo for longer.
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn check(client: &Client, write: &Write) -> Checked {
    let mut checked = Checked::default();
    match tokio::time::timeout(PATIENCE, write::dry_run(client, write)).await {
        Ok(Ok(())) => {}
        Err(_) | Ok(Err(WriteError::Untried(_))) => {
            let summary = "The server's dry run gave no answer.".into();
            checked.findings.push(Finding { code: FindingCode::Unchecked, summary, command: None });
        }
        Ok(Err(error)) => checked.refused = Some(error.to_string()),
    }
    checked
}

/// What reading alone can tell.
pub async fn read_only(_: &Client, write: &Write) -> Checked {
    let findings = if let Write::Undo(plan) = write { plan.findings.clone() } else { Vec::new() };
    Checked { findings, ..Checked::default() }
}
