//! Prepares a rollback of a Helm release, and has Helm make it.

use std::io::ErrorKind;

use super::helm::{self, HelmError};
use super::helm_program;
use super::write::{self, WriteError};
use super::{Client, checks, delete};
use crate::helm::rollback::{Refusal, Rollback, RollbackPlan};
use crate::helm::{ReleaseId, changes};
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::revisions::undo::Write;
use crate::rollout::tracker::Freshness;
use crate::text::{clip, shell_word};

const NO_HELM: &str = "helm is not on your PATH, so run this yourself:";
const OTHER_FLAGS: &str =
    "Helm has no flag for --cluster, --user, --as-uid or a client certificate. Choose such a context, and run:";

#[derive(Debug, thiserror::Error)]
pub enum RollbackError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}.")]
    Unread(#[from] HelmError),
    #[error("The members have not been read, so no revision can be called good. {0}")]
    NoVerdict(String),
    #[error("{0} {1}")]
    CannotRun(&'static str, String),
    #[error("helm rollback failed, and may have changed some objects. It said: {0}")]
    Failed(String),
    #[error("The rollback was made. But {0}")]
    PodKept(WriteError),
}

/// To the revision `wanted`, or else the last good one.
pub async fn prepare(
    client: &Client,
    id: &ReleaseId,
    report: &ReleaseReport,
    wanted: Option<u32>,
) -> Result<Rollback, RollbackError> {
    if report.freshness != Freshness::Live && wanted.is_none() {
        return Err(RollbackError::NoVerdict(report.summary()));
    }
    let (releases, version) =
        tokio::join!(helm::history(client, id), helm_program::run(client, &["version", "--short"]));
    let mut plan = RollbackPlan::new(id, &releases?, report, wanted)?;
    plan.findings.extend(checks::of_rollback(client, &plan).await);
    plan.findings.sort_by_key(|finding| finding.code);

    let to = plan.to.to_string();
    let mut words = vec!["rollback", &id.name, &to, "-n", &id.namespace, "--history-max", "0"];
    let bare = || format!("helm {}", words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "));
    Ok(Rollback {
        line: helm_program::line(client, &words).unwrap_or_else(bare),
        obstacle: version
            .err()
            .map(|error| if error.kind() == ErrorKind::InvalidInput { OTHER_FLAGS } else { NO_HELM }),
        arguments: words.iter().map(ToString::to_string).collect(),
        plan,
    })
}

/// Runs Helm, unless the release has moved since the preview, and then deletes the outdated pods.
pub async fn apply(client: &Client, rollback: &Rollback) -> Result<(), RollbackError> {
    let Rollback { plan, arguments, line, obstacle } = rollback;
    if let Some(obstacle) = obstacle {
        return Err(RollbackError::CannotRun(obstacle, line.clone()));
    }
    let stored = helm::revisions(client, &plan.id).await?;
    if let Some(latest) = stored.first().filter(|latest| (latest.revision, latest.status) != plan.from) {
        return Err(Refusal::Moved(latest.revision).into());
    }
    let ran = helm_program::run(client, &arguments.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let output = ran.map_err(|error| RollbackError::Failed(error.to_string()))?;
    if !output.status.success() {
        // Helm's error may quote a value.
        let masker = changes::masker(&helm::history(client, &plan.id).await.unwrap_or_default());
        let said = masker.text(&String::from_utf8_lossy(&output.stderr));
        return Err(RollbackError::Failed(clip(said.lines().last().unwrap_or_default(), 600).into()));
    }
    for (previewed, pods) in plan.outdated() {
        let now = write::read(client, &previewed.target).await.unwrap_or_else(|_| previewed.clone());
        // With the same template, a deleted pod would only come back as it was.
        if !now.template.same_as(&previewed.template) {
            let (generation, deletion) = (now.generation, Write::DeletePods(now, pods.into()));
            delete::outdated_pods(client, &deletion, generation).await.map_err(RollbackError::PodKept)?;
        }
    }
    Ok(())
}
