//! Tools that keep their own record of what they applied, which a write leaves behind: Helm, and `kubectl apply`.

use serde_json::Value;

use super::{Found, LAST_APPLIED, flux};
use crate::change::helm::FORCE_CONFLICTS;
use crate::cluster::helm::{self, HelmError, ReleaseState};
use crate::cluster::{ApiError, Client, Resource};
use crate::command::Command;
use crate::helm::manifest::Origin;
use crate::helm::{ReleaseId, manifest};
use crate::rollout::model::Workload;
use crate::rollout::model::template::Template;
use crate::rollout::revisions::finding::{Finding, FindingCode};
use crate::rollout::revisions::settings::SettingsChange;
use crate::rollout::revisions::undo::UndoPlan;

/// Flux would upgrade again after a change by hand, so there its own finding is the one to act on.
fn release_of(workload: &Workload) -> Option<ReleaseId> {
    let annotations = workload.annotations.iter().map(|(key, value)| (key.to_string(), value.clone())).collect();
    ReleaseId::of(&Default::default(), &annotations).filter(|_| !flux::runs_helm(workload))
}

/// Silent where the chart leaves these settings out, since an upgrade then leaves them alone.
pub(super) async fn helm_sets(client: &Client, change: &SettingsChange) -> Found {
    let Some(id) = release_of(&change.workload) else { return Found::default() };
    let latest = async { helm::read(client, helm::revisions(client, &id).await.ok()?.first()?).await.ok() };
    let (name, target) = (&id.name, &change.workload.target);
    let summary = match latest.await {
        Some(release) => {
            let rendered = manifest::workload(&release, target.kind, &target.namespace, &target.name);
            if rendered.is_some_and(|rendered| !change.is_set_in(&rendered)) {
                return Found::default();
            }
            let upgrade = if release.server_side_apply {
                format!("fails without {FORCE_CONFLICTS}")
            } else {
                "overwrites this".into()
            };
            format!("Helm release {name} sets this too, so its next upgrade {upgrade}. Also change it in the values.")
        }
        None => {
            format!("Helm release {name} could not be read. If its chart sets this, its next upgrade overwrites it.")
        }
    };
    Finding::new(FindingCode::HelmManaged, summary).into()
}

pub(super) async fn helm(client: &Client, plan: &UndoPlan) -> Found {
    let deployment = &plan.workload;
    let Some(id) = release_of(deployment) else { return Found::default() };
    let template = plan.target.template.plain();
    let state = helm::release_state(client, &id, &deployment.target, &template).await;
    let unread = |why: &str| format!("Helm will not know about this undo. Release {} {why}.", id.name);
    let summary = match &state {
        Ok(state) => advice(&id.name, state),
        Err(HelmError::Forbidden(_)) => Some(unread("could not be read (forbidden)")),
        Err(HelmError::Api(_)) => Some(unread("could not be read (no answer)")),
        Err(_) => Some(unread("has no record that rolltop can read")),
    };
    let Some(summary) = summary else { return Found::default() };
    // A plain `helm rollback` would overwrite edits by hand, and show none of them.
    let command = match state.ok().as_ref().and_then(rollback_target) {
        Some(origin) => {
            Command::rolltop(&["undo", &format!("helm/{}", id.name), "--to-revision"]).with([origin.revision])
        }
        None => Command::helm(&["history", &id.name]),
    };
    Finding::new(FindingCode::HelmManaged, summary).with_command(command.in_namespace(&id.namespace)).into()
}

/// The release revision to roll back to, unless the release is there already.
fn rollback_target(state: &ReleaseState) -> Option<Origin> {
    state.origin.filter(|origin| origin.revision != state.revision)
}

/// Nothing where the undo only restores what Helm installed, and leaves no conflict.
fn advice(release: &str, state: &ReleaseState) -> Option<String> {
    let rollback = match (rollback_target(state), state.origin) {
        (Some(origin), _) => {
            let how = if origin.exact { "this" } else { "the most similar" };
            format!(
                " Revision {} of the Helm release {release} has {how} pod template. To roll the whole release back:",
                origin.revision
            )
        }
        (None, Some(_)) if state.server_side_apply => String::new(),
        (None, Some(_)) => return None,
        (None, None) => format!(" No revision of release {release} has this pod template."),
    };
    Some(if state.server_side_apply {
        format!(
            "After this undo, add {FORCE_CONFLICTS} to helm upgrade, even if you also roll back with Helm.{rollback}"
        )
    } else {
        format!("The next helm upgrade will overwrite this undo.{rollback}")
    })
}

/// What `kubectl apply`, or a tool that works like it, last applied.
pub(super) async fn last_manifest(client: &Client, workload: &Workload) -> Result<Option<Value>, ApiError> {
    if !workload.has_last_applied {
        return Ok(None);
    }
    let target = &workload.target;
    let object: Value = client.get_metadata(Resource::of(target.kind), Some(&target.namespace), &target.name).await?;
    let text = object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str();
    Ok(text.and_then(|text| serde_json::from_str(text).ok()))
}

pub(super) async fn last_applied_sets(client: &Client, change: &SettingsChange) -> Found {
    match last_manifest(client, &change.workload).await {
        Ok(Some(applied)) if change.is_set_in(&applied) => {
            let summary = "Change the manifest too: the next kubectl apply would overwrite this.";
            Finding::new(FindingCode::LastAppliedStale, summary.into()).into()
        }
        Ok(_) => Found::default(),
        Err(error) => Found::gap(super::gap(&error), LAST_APPLIED.subject),
    }
}

/// Silent where the undo goes back to what was last applied, as after a `kubectl set image` that went wrong.
pub(super) async fn last_applied(client: &Client, plan: &UndoPlan) -> Found {
    let deployment = &plan.workload;
    let applied = match last_manifest(client, deployment).await {
        Ok(Some(applied)) => applied,
        Ok(None) => return Found::default(),
        Err(error) => return Found::gap(super::gap(&error), LAST_APPLIED.subject),
    };
    let additions = |template: &Template| manifest::additions(&applied, &template.without_restart());
    let summary = match (additions(&plan.target.template), additions(&deployment.template)) {
        (None, _) => "Revert the manifest too: the next kubectl apply would overwrite this.",
        (Some(then), Some(now)) if then > now => "This undo brings back fields that kubectl apply will not remove.",
        _ => return Found::default(),
    };
    Finding::new(FindingCode::LastAppliedStale, summary.into()).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::Status;

    #[test]
    fn going_back_to_what_helm_installed_matters_only_with_server_side_apply() {
        let advice = |server_side_apply, revision| {
            let origin = Some(Origin { revision, exact: true });
            let status = Status::Deployed;
            advice("api", &ReleaseState { revision: 5, status, server_side_apply, origin })
        };
        assert_eq!(advice(false, 5), None);
        assert!(advice(true, 5).unwrap().contains("add --force-conflicts"));
        assert!(advice(false, 3).unwrap().ends_with("whole release back:"));
    }
}
