//! The health of Kubernetes' own kinds, other than workloads and routes.

use chrono::TimeDelta;

use super::custom::{FIX, quote};
use super::signs::Sign;
use super::table::Meaning;
use super::{Context, Health, Seen, Trouble};
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::object::{
    Autoscaler, Claim, DisruptionBudget, Facts, Lookup, Object, Pod, Service, Status, condition,
};
use crate::rollout::model::{ObjectId, meta};

/// How long the volume controller gets to write a new claim's first event.
const FIRST_EVENT: TimeDelta = TimeDelta::seconds(5);
/// A provisioner retries, and its first errors often pass.
const PROVISIONING: TimeDelta = TimeDelta::minutes(2);
/// Why a container waits, where only a change will end that.
const WAITING_REASONS: [(&str, CauseCode); 10] = [
    ("CrashLoopBackOff", CauseCode::CrashLoop),
    ("ErrImagePull", CauseCode::ImagePull),
    ("ImagePullBackOff", CauseCode::ImagePull),
    ("InvalidImageName", CauseCode::ImagePull),
    ("ErrImageNeverPull", CauseCode::ImagePull),
    ("ImageInspectError", CauseCode::ImagePull),
    ("RegistryUnavailable", CauseCode::ImagePull),
    ("SignatureValidationFailed", CauseCode::ImagePull),
    ("CreateContainerConfigError", CauseCode::MissingConfig),
    ("RunContainerError", CauseCode::StartFailed),
];

pub fn service(id: &ObjectId, service: &Service) -> Health {
    if service.kind == "LoadBalancer" && !service.has_address {
        return Health::Note(format!("The load balancer of {id} has no address yet."));
    }
    Health::Exists
}

pub fn claim(context: &Context, id: &ObjectId, object: &Object, claim: &Claim) -> Health {
    let stuck = |why: &str, fix| {
        let trouble = Trouble::new(CauseCode::VolumeClaim, State::Stuck, format!("{id} cannot be bound: {why}"), fix);
        Health::Trouble(Trouble { since: Some(object.created()), ..trouble })
    };
    match claim.phase.as_str() {
        "Bound" => return Health::Healthy,
        "Lost" => {
            let summary = format!("{id} has lost its volume {}", claim.volume_name);
            let fix = "Restore the volume, or make the claim again.";
            return Health::Trouble(Trouble::new(CauseCode::VolumeClaim, State::Degraded, summary, fix));
        }
        _ => {}
    }
    // The pods that wait for it say more.
    let mut users = context.workloads.iter().filter(|it| it.id.namespace == id.namespace && !it.is_finished());
    if users.any(|it| it.workload.template.spec.claims().any(|name| *name == id.name)) {
        return Health::Exists;
    }
    let events = match context.list(Lookup::events_of_claim(id)) {
        Ok(events) => events,
        Err(Seen::Unknown(why)) => return Health::Unknown(why),
        Err(_) => &[],
    };
    let own = events.iter().filter(|event| event.owners.iter().any(|about| about.uid == object.uid));
    let events = own.filter_map(|event| if let Facts::Event(event) = &event.facts { Some(event) } else { None });
    // A provisioner's error stands, while the controller goes on saying that it waits for the provisioner.
    let latest = events
        .max_by_key(|event| (claim.has_provisioner && event.reason == "ProvisioningFailed", meta::time(event.last_at)));
    let age = context.now - object.created();
    match latest.map(|event| (event.reason.as_str(), &event.message)) {
        Some(("WaitForFirstConsumer" | "WaitForPodScheduled", _)) if !claim.has_provisioner => {
            Health::Note(format!("{id} is bound when a pod first uses it."))
        }
        Some(("FailedBinding" | "VolumeMismatch" | "ProvisioningFailed", why)) if !claim.has_provisioner => {
            let fix = "Name a StorageClass that exists, or add a volume that fits. A claim's class cannot be edited.";
            if context.is_applying { context.at_work(id, why.clone(), object.created()) } else { stuck(why, fix) }
        }
        Some(("ProvisioningFailed", why)) if age > PROVISIONING => stuck(why, "Fix what the provisioner reports."),
        _ if claim.has_provisioner => context.at_work(id, "its volume has not been made yet".into(), object.created()),
        _ if age < FIRST_EVENT => context.at_work(id, "it is not bound yet".into(), object.created()),
        _ => Health::Note(format!("{id} is not bound. It may be waiting for its first pod.")),
    }
}

pub fn autoscaler(context: &Context, id: &ObjectId, autoscaler: &Autoscaler) -> Health {
    let lookup = autoscaler.scales.lookup(&id.namespace);
    let target = lookup.id.clone();
    let is_false = |kind| condition(&autoscaler.conditions, kind).filter(|it| it.is_false());
    let refusal = is_false("AbleToScale").filter(|it| it.reason == "FailedGetScale");
    // Its controller first looks after 15 seconds, so the target is looked up here.
    let seen = if context.workload(&target).is_some() { None } else { Some(context.get(lookup)) };
    let summary = match (seen, refusal) {
        (Some(Seen::Unknown(why)), _) => return Health::Unknown(why),
        (Some(Seen::Absent), _) => format!("{id} scales {target}, which does not exist"),
        (Some(Seen::Forbidden | Seen::NotServed), Some(refusal)) => format!("{id} has no target: {}", refusal.message),
        _ => {
            return match is_false("ScalingActive").filter(|it| it.reason != "ScalingDisabled") {
                Some(inactive) => Health::Note(format!("{id} does not scale: {}", inactive.message)),
                None => Health::Exists,
            };
        }
    };
    let trouble = Trouble::new(CauseCode::ResourceNotReady, State::Degraded, summary, "Correct its scaleTargetRef.");
    Health::Trouble(Trouble { lacks: Some(target), since: refusal.and_then(|it| it.changed()), ..trouble })
}

pub fn disruption_budget(id: &ObjectId, budget: &DisruptionBudget) -> Health {
    if budget.expected_pods > 0 && budget.disruptions_allowed == 0 {
        return Health::Note(format!("{id} allows no eviction, so it holds up the drain of a node."));
    }
    Health::Exists
}

pub fn api_service(context: &Context, id: &ObjectId, object: &Object, status: &Status) -> Health {
    let Some(available) = condition(&status.conditions, "Available") else {
        return context.at_work(id, "the API server has not yet checked it".into(), object.written());
    };
    let sign = Sign::of(Meaning::Failed, available);
    if available.is_true() {
        return Health::Healthy;
    }
    // Its own pods may be among those that are starting.
    if context.is_applying || context.workloads.iter().any(|it| it.state == State::Progressing) {
        return Health::Working { why: quote(&sign), since: sign.since.unwrap_or(object.written()) };
    }
    let summary = format!("{id} is not available: {}", quote(&sign));
    let fix = "Mend its Service or its pods. Until then, API discovery fails and namespaces cannot be deleted.";
    let trouble = Trouble::new(CauseCode::ResourceNotReady, State::Stuck, summary, fix);
    Health::Trouble(Trouble { since: sign.since, evidence: vec![sign.label], ..trouble })
}

pub fn pod(context: &Context, id: &ObjectId, object: &Object, pod: &Pod) -> Health {
    let ready = condition(&pod.conditions, "Ready");
    if pod.phase == "Succeeded" || ready.is_some_and(|ready| ready.is_true()) {
        return Health::Healthy;
    }
    let since = ready.and_then(|ready| ready.changed());
    let trouble = |code, state, summary| Health::Trouble(Trouble { since, ..Trouble::new(code, state, summary, FIX) });
    let exit = pod.containers.iter().find_map(|container| {
        let code = container.exit_code.filter(|code| *code != 0)?;
        Some(format!("container {} exited with {code} ({})", container.name, container.reason))
    });
    if pod.phase == "Failed" {
        let why = Some(pod.message.clone()).filter(|it| !it.is_empty()).or(exit).unwrap_or(pod.reason.to_string());
        return trouble(CauseCode::ResourceNotReady, State::Failed, format!("{id} has failed: {why}"));
    }
    for container in &pod.containers {
        if let Some((reason, code)) = WAITING_REASONS.iter().find(|(reason, _)| container.reason == *reason) {
            let summary = format!("{id}: container {} is in {reason}: {}", container.name, container.message);
            return trouble(*code, State::Stuck, summary);
        }
    }
    // Between two back-offs, a container that keeps crashing shows its last exit.
    if let Some(exit) = exit {
        return trouble(CauseCode::CrashLoop, State::Stuck, format!("{id}: {exit}"));
    }
    let unscheduled = condition(&pod.conditions, "PodScheduled").filter(|it| it.is_false());
    let why = unscheduled.map_or("it is not Ready yet".into(), |it| it.message.clone());
    context.at_work(id, why, since.unwrap_or(object.created()))
}
