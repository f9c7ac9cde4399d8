//! Whether a HorizontalPodAutoscaler sets the replicas, and would set them back.

use serde_json::json;

use super::{AUTOSCALER, Found};
use crate::cluster::{Client, Resource};
use crate::command::Command;
use crate::rollout::model::Autoscaler;
use crate::rollout::revisions::finding::{Finding, FindingCode};
use crate::rollout::revisions::settings::SettingsChange;
use crate::source::objects::others;

pub(super) async fn check(client: &Client, change: &SettingsChange) -> Found {
    let Some(to) = change.replicas else { return Found::default() };
    let target = &change.workload.target;
    let all: Vec<others::Autoscaler> =
        match client.list_all(Resource::AUTOSCALERS.within(Some(&target.namespace))).await {
            Ok(all) => all,
            Err(error) => return Found::gap(super::gap(&error), AUTOSCALER.subject),
        };
    let workload = Some((target.kind, target.name.as_str().into()));
    let found = all.iter().map(others::Autoscaler::fact).find(|scaler| scaler.scales == workload);
    let Some(Autoscaler { name, min, max, .. }) = found else { return Found::default() };
    let range = format!("The autoscaler {name} keeps the replicas from {min} to {max}");
    let limit = match to {
        0 => {
            return Finding::new(FindingCode::Autoscaled, format!("{range}, and does nothing while they are 0."))
                .into();
        }
        _ if to > max => json!({"maxReplicas": to, "minReplicas": to}),
        _ if to < min => json!({"minReplicas": to}),
        _ => return Finding::new(FindingCode::Autoscaled, format!("{range}, and may soon change them again.")).into(),
    };
    let patch = json!({"spec": limit}).to_string();
    let command = Command::kubectl(&["patch", "hpa", &name]).in_namespace(&target.namespace).with(["-p", &patch]);
    let summary = format!("{range}, and will revert this in seconds. Change its range instead:");
    Finding::new(FindingCode::AutoscalerWillRevert, summary).with_command(command).into()
}
