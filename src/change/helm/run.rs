//! Has the user's Helm make a rollback, if it would still do what was previewed.

use super::{NO_HELM, Rollback, forecast, moved};
use crate::change::{Effect, FindingCode, Outcome, Verb, delete, patch};
use crate::cluster::Client;
use crate::cluster::helm::{self as records, Stored};
use crate::cluster::helm_program::Helm;
use crate::helm::Status;
use crate::rollout::revisions::undo::Write;
use crate::text::some_of;

pub(in crate::change) async fn make(client: &Client, rollback: &Rollback, previewed: &[Effect]) -> Outcome {
    if !rollback.has_helm {
        return Outcome::NotMade(format!("{NO_HELM} {}", rollback.command()));
    }
    // The login comes first, since it may wait for the user, and nothing may wait between the last look and Helm.
    let helm = match Helm::aimed_at(client).await {
        Ok(helm) => helm,
        Err(error) => return Outcome::NotMade(format!("Helm could not be started, so nothing was changed: {error:#}")),
    };
    if let Err(why) = is_as_previewed(client, rollback, previewed).await {
        return Outcome::NotMade(why);
    }
    let failure = helm.run(&rollback.arguments).await.err();
    let outcome = match records::revisions(client, &rollback.id).await {
        Ok(stored) => verify(client, rollback, &stored, failure).await,
        Err(error) => {
            let said =
                failure.map_or("Helm says that it has rolled back".into(), |said| format!("Helm failed: {said}"));
            Outcome::Unknown(format!("{said}. Its records could not be read afterwards: {error}. See helm history."))
        }
    };
    match outcome {
        Outcome::Made => delete_outdated_pods(client, rollback).await.after("The rollback was made."),
        other => other,
    }
}

/// Helm overwrites whatever is live, and takes no precondition, so the objects are read once more.
async fn is_as_previewed(client: &Client, rollback: &Rollback, previewed: &[Effect]) -> Result<(), String> {
    let now = forecast::of(client, &rollback.basis, true).await;
    let unread = now.findings.iter().find(|finding| finding.code == FindingCode::NotRead);
    if let Some(unread) = unread.filter(|_| rollback.has_read_all) {
        return Err(format!("{} Nothing was changed; try again.", unread.summary));
    }
    let is_new = |effect: &&Effect| effect.verb != Verb::Runs && !previewed.iter().any(|known| known.covers(effect));
    let changed = some_of(now.effects.iter().filter(is_new).map(|effect| &effect.object));
    let stored =
        records::revisions(client, &rollback.id).await.map_err(|error| format!("{error}. Nothing was changed."))?;
    match stored.first().filter(|latest| (latest.revision, latest.status) != rollback.from()) {
        Some(latest) => Err(moved(latest.revision)),
        None if changed.is_empty() => Ok(()),
        None => {
            Err(format!("Since the preview, something has changed {changed}. rolltop changed nothing; look again."))
        }
    }
}

/// Whether Helm made the revision that was previewed. `failure` is what Helm said, if it failed.
async fn verify(client: &Client, rollback: &Rollback, stored: &[Stored], failure: Option<String>) -> Outcome {
    let expected = stored.iter().find(|stored| stored.revision == rollback.new_revision());
    let is_alone = stored.first().map(|latest| latest.revision) == Some(rollback.new_revision());
    match (expected, failure) {
        (None, Some(said)) => Outcome::NotMade(format!("helm rollback failed, and changed nothing. It said: {said}")),
        (_, Some(said)) => {
            Outcome::PartlyMade(format!("helm rollback failed, and may have changed some objects. It said: {said}"))
        }
        (Some(made), None) if is_alone && made.status == Status::Deployed => Outcome::Made,
        (Some(made), None) => match records::read(client, made).await {
            Ok(release) if release.rolled_back_to() == Some(rollback.to()) => Outcome::Made,
            _ => Outcome::PartlyMade(format!(
                "Helm rolled back, but over revision {}, which landed after the preview. See helm history.",
                made.revision
            )),
        },
        (None, None) => Outcome::Unknown(format!(
            "Helm says that it has rolled back, but this cluster has no revision {}. See helm history.",
            rollback.new_revision()
        )),
    }
}

async fn delete_outdated_pods(client: &Client, rollback: &Rollback) -> Outcome {
    for deletion in rollback.deletions() {
        let previewed = deletion.workload();
        let now = patch::read(client, &previewed.target).await;
        let deleted = match now {
            // With the same template, a deleted pod would only come back as it was.
            Ok(now) if now.template.same_as(&previewed.template) => continue,
            Ok(now) => {
                let generation = now.generation;
                delete::outdated_pods(client, &Write::DeletePods(now, deletion.pods_to_delete().into()), generation)
                    .await
            }
            Err(error) => Err(delete::kept(&deletion, &error.message)),
        };
        if let Err(outcome) = deleted {
            return outcome;
        }
    }
    Outcome::Made
}
