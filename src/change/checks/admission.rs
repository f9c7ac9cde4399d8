//! Whether admission would take a new pod of the target, by a dry run of creating one.

use serde::de::IgnoredAny;
use serde_json::json;

use super::{ADMISSION, Found};
use crate::cluster::{Client, Failure, Resource};
use crate::rollout::revisions::finding::{Finding, FindingCode, Gap};
use crate::rollout::revisions::undo::UndoPlan;
use crate::text::clip;

const LONGEST: usize = 200;

pub(super) async fn check(client: &Client, plan: &UndoPlan) -> Found {
    if plan.growth == 0 {
        return Found::default();
    }
    let (set, template) = (&plan.target, &plan.target.template.json());
    let workload = &plan.workload.target;
    let (kind, name) = if set.owns_pods() {
        (workload.kind.revision_kind(), set.name.as_str())
    } else {
        (workload.kind.name(), workload.name.as_str())
    };
    let owner =
        json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": set.pod_key.owner, "controller": true});
    // The controller adds a volume for each claim template.
    let mut spec = template["spec"].clone();
    let claims = plan
        .workload
        .ordinals
        .claim_templates
        .iter()
        .map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    let is_displaced = |volume: &&serde_json::Value| {
        plan.workload.ordinals.claim_templates.iter().any(|name| volume["name"] == name.as_str())
    };
    let own =
        template["spec"]["volumes"].as_array().into_iter().flatten().filter(|volume| !is_displaced(volume)).cloned();
    if let Some(spec) = spec.as_object_mut() {
        spec.insert("volumes".into(), own.chain(claims).collect());
    }
    let metadata = json!({
        "generateName": format!("{name}-"),
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
        "ownerReferences": [owner],
    });
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    let pods = Resource::PODS.within(Some(&plan.workload.target.namespace));
    let Err(error) = client.create_dry_run::<IgnoredAny>(pods, &pod).await else {
        return Found::default();
    };
    let says = |text| error.message.contains(text);
    match error.failure {
        // These refuse the user or the dry run, and say nothing of the controller's pods.
        _ if says("cannot create resource") || says("cannot set an ownerRef") => {
            Found::gap(Gap::Forbidden, ADMISSION.subject)
        }
        _ if error.is_dry_run_unsupported() => Found::gap(Gap::NoDryRun, ADMISSION.subject),
        // The check of references tells of this one.
        _ if says("error looking up service account") => Found::default(),
        _ if says("exceeded quota") && plan.stoppable().next().is_some() => Found::default(),
        Failure::Forbidden | Failure::Refused(_) => refused(&error.message),
        _ if error.is_webhook_failure() => refused(&error.message),
        _ => Found::gap(Gap::NoAnswer, ADMISSION.subject),
    }
}

fn refused(message: &str) -> Found {
    let reason = message.split_once(" is forbidden: ").map_or(message, |(_, reason)| reason);
    Finding::new(FindingCode::PodsRefused, format!("The new pods would be refused: {}", clip(reason, LONGEST))).into()
}
