//! Cuts an object of any kind down to an [`Object`]. A field of an unexpected type counts as absent.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::rollout::Name;
use crate::rollout::health::object::{
    Autoscaler, Backend, Claim, Condition, Container, CronJob, Custom, DisruptionBudget, Event, Facts, Ingress, Job,
    Object, Phase, Pod, Reference, Service, Status,
};
use crate::rollout::health::table;
use crate::rollout::model::ObjectId;
use crate::rollout::model::meta::{OwnerReference, Stamp};
use crate::rollout::model::spec::PodSpec;

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const MOST_CONDITIONS: usize = 100;
const LONGEST_MESSAGE: usize = 1000;
/// A longer value is a sentence or a document, and no phase.
const LONGEST_PHASE: usize = 64;

type Reader = fn(&ObjectId, &Value) -> Facts;

/// None for a kind of which only the metadata is needed.
fn reader(id: &ObjectId) -> Option<Reader> {
    Some(match (id.group.as_str(), id.kind.as_str()) {
        ("", "Service") => |_, it| Facts::Service(service(it)),
        ("", "PersistentVolumeClaim") => |_, it| Facts::Claim(claim(it)),
        ("", "Pod") => |_, it| Facts::Pod(pod(it)),
        ("", "Event") => |_, it| Facts::Event(event(it)),
        ("networking.k8s.io", "Ingress") => |_, it| Facts::Ingress(ingress(it)),
        ("autoscaling", "HorizontalPodAutoscaler") => |_, it| {
            let scales = typed(&it["spec"]["scaleTargetRef"]);
            Facts::Autoscaler(Autoscaler { scales, conditions: conditions(&it["status"]).collect() })
        },
        ("policy", "PodDisruptionBudget") => |_, it| Facts::DisruptionBudget(typed::<DisruptionBudget>(&it["status"])),
        ("apiregistration.k8s.io", "APIService") => |_, it| Facts::ApiService(status(&it["status"], &[])),
        ("batch", "CronJob") => |_, it| Facts::CronJob(cron_job(it)),
        ("batch", "Job") => |_, it| Facts::Job(Job { conditions: conditions(&it["status"]).collect() }),
        (group, _) if !ObjectId::is_custom(group) => return None,
        _ => |id, it| Facts::Custom(custom(id, it)),
    })
}

/// Whether the rules read more of this kind than its metadata.
pub fn needs_body(kind: &ObjectId) -> bool {
    reader(kind).is_some()
}

/// Only the group and the kind of `kind` are used.
pub fn read(kind: &ObjectId, object: &Value) -> Object {
    let metadata = &object["metadata"];
    let facts = reader(kind).map(|read| read(kind, object)).unwrap_or_default();
    let is_content = |field: &String| !["f:metadata", "f:status"].contains(&field.as_str());
    let mut read = Object {
        uid: typed(&metadata["uid"]),
        name: typed(&metadata["name"]),
        generation: typed(&metadata["generation"]),
        created_at: typed(&metadata["creationTimestamp"]),
        deleted_at: typed(&metadata["deletionTimestamp"]),
        written_at: last_write(object, |fields| fields.as_object().is_some_and(|it| it.keys().any(is_content))),
        status_written_at: last_write(object, |fields| fields.get("f:status").is_some()),
        owners: typed(&metadata["ownerReferences"]),
        facts,
    };
    if let Facts::Event(_) = read.facts {
        let about: OwnerReference = typed(&object["involvedObject"]);
        read.name = about.name.clone();
        read.owners = vec![about];
    }
    read
}

fn typed<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Argo Rollouts writes its generation as a string.
fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn message(value: &Value) -> String {
    value.as_str().unwrap_or_default().chars().take(LONGEST_MESSAGE).collect()
}

fn latest<'a>(times: impl Iterator<Item = &'a Value>) -> Option<Stamp> {
    times.filter_map(|time| Stamp::deserialize(time).ok()).max_by_key(|stamp| stamp.0)
}

fn last_write(object: &Value, is_meant: impl Fn(&Value) -> bool) -> Option<Stamp> {
    let entries = items(&object["metadata"]["managedFields"]).filter(|entry| is_meant(&entry["fieldsV1"]));
    latest(entries.map(|entry| &entry["time"]))
}

fn conditions(holder: &Value) -> impl Iterator<Item = Condition> {
    items(&holder["conditions"]).map(|condition| Condition {
        kind: typed(&condition["type"]),
        status: truth(&condition["status"]).unwrap_or_else(|| typed(&condition["status"])),
        reason: typed(&condition["reason"]),
        message: message(&condition["message"]),
        observed_generation: number(&condition["observedGeneration"]).filter(|generation| *generation > 0),
        changed_at: typed(&condition["lastTransitionTime"]),
    })
}

fn truth(value: &Value) -> Option<Name> {
    value.as_bool().map(|holds| if holds { "True" } else { "False" }.into())
}

/// `within` names the lists whose items have conditions too.
fn status(status: &Value, within: &[String]) -> Status {
    let nested = within.iter().flat_map(|list| items(&status[list])).flat_map(conditions);
    let mut all: Vec<_> = conditions(status).chain(nested).take(MOST_CONDITIONS).collect();
    if all.is_empty() {
        // A kind with no conditions may have a flag in their place.
        let flag = |(key, kind): (&str, &str)| {
            Some(Condition { kind: kind.into(), status: truth(&status[key])?, ..Condition::default() })
        };
        all.extend([("ready", "Ready"), ("healthy", "Healthy")].into_iter().filter_map(flag));
    }
    let phase = |(key, value): (&String, &Value)| {
        let lowercase = key.to_lowercase();
        let is_a_phase = ["phase", "state", "status", "health"].iter().any(|end| lowercase.ends_with(end));
        let is_past = ["last", "prev"].iter().any(|start| lowercase.starts_with(start));
        let phase = value.as_str().filter(|it| is_a_phase && !is_past && it.len() <= LONGEST_PHASE)?;
        Some(Phase { key: key.into(), phase: phase.into() })
    };
    let said = ["message", "reason", "error"].iter().map(|key| message(&status[key])).find(|text| !text.is_empty());
    Status {
        // A controller that never sets it leaves 0.
        observed_generation: number(&status["observedGeneration"]).filter(|generation| *generation != 0),
        conditions: all,
        phases: status.as_object().into_iter().flatten().filter_map(phase).collect(),
        message: said.unwrap_or_default(),
    }
}

fn custom(id: &ObjectId, object: &Value) -> Custom {
    let entry = table::entry(id);
    let spec = &object["spec"];
    let scales = entry.and_then(|entry| object.pointer(entry.scales.as_ref()?)).map(|target| {
        let or = |field: &str, default: &str| target[field].as_str().unwrap_or(default).into();
        Reference { api_version: or("apiVersion", "apps/v1"), kind: or("kind", "Deployment"), name: or("name", "") }
    });
    Custom {
        status: status(&object["status"], entry.map_or(&[], |entry| &entry.within)),
        is_paused: spec["suspend"] == true || spec["paused"] == true,
        scales,
        backends: if id.group == GATEWAY_API { route_backends(spec) } else { Vec::new() },
    }
}

fn route_backends(spec: &Value) -> Vec<Backend> {
    let is_service = |backend: &&Value| {
        backend["kind"].as_str().is_none_or(|kind| kind == "Service")
            && backend["group"].as_str().is_none_or(str::is_empty)
    };
    let of_rule = |rule: &Value| {
        let backend = |backend: &Value| Backend {
            hostname: typed(&spec["hostnames"][0]),
            path: typed(&rule["matches"][0]["path"]["value"]),
            namespace: typed(&backend["namespace"]),
            name: typed(&backend["name"]),
            port: typed(&backend["port"]),
        };
        // One of weight 0 gets no requests.
        let used = items(&rule["backendRefs"]).filter(is_service).filter(|backend| backend["weight"] != 0);
        used.map(backend).filter(|backend| !backend.name.is_empty()).collect::<Vec<_>>()
    };
    items(&spec["rules"]).flat_map(of_rule).collect()
}

fn has_address(object: &Value) -> bool {
    items(&object["status"]["loadBalancer"]["ingress"]).next().is_some()
}

fn ingress(object: &Value) -> Ingress {
    // A backend that is a resource has no `service`.
    let backend = |backend: &Value, host: &Value, path: &Value| {
        let service = backend.get("service")?;
        let port = service["port"].get("number").unwrap_or(&service["port"]["name"]);
        let name = typed(&service["name"]);
        Some(Backend { hostname: typed(host), path: typed(path), name, port: typed(port), ..Backend::default() })
    };
    let paths = items(&object["spec"]["rules"]).flat_map(|rule| {
        items(&rule["http"]["paths"]).filter_map(move |path| backend(&path["backend"], &rule["host"], &path["path"]))
    });
    let default = backend(&object["spec"]["defaultBackend"], &Value::Null, &Value::Null);
    Ingress { backends: paths.chain(default).collect(), has_address: has_address(object) }
}

fn service(object: &Value) -> Service {
    Service { has_address: has_address(object), ..typed(&object["spec"]) }
}

fn claim(object: &Value) -> Claim {
    Claim {
        phase: typed(&object["status"]["phase"]),
        volume_name: typed(&object["spec"]["volumeName"]),
        has_provisioner: object["metadata"]["annotations"].get("volume.kubernetes.io/storage-provisioner").is_some(),
    }
}

fn pod(object: &Value) -> Pod {
    let (spec, status): (PodSpec, _) = (typed(&object["spec"]), &object["status"]);
    let container = |container: &Value| {
        let (waiting, ended) = (&container["state"]["waiting"], &container["state"]["terminated"]);
        Container {
            name: typed(&container["name"]),
            reason: typed(waiting.get("reason").unwrap_or(&ended["reason"])),
            message: message(&waiting["message"]),
            exit_code: typed(&ended["exitCode"]),
        }
    };
    let containers = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    Pod {
        phase: typed(&status["phase"]),
        reason: typed(&status["reason"]),
        message: message(&status["message"]),
        conditions: conditions(status).collect(),
        containers: containers.map(container).collect(),
        is_unprobed: spec.containers.iter().any(|container| !container.is_probed()),
    }
}

fn cron_job(object: &Value) -> CronJob {
    let spec: PodSpec = typed(&object["spec"]["jobTemplate"]["spec"]["template"]["spec"]);
    CronJob {
        is_suspended: object["spec"]["suspend"] == true,
        template_written_at: last_write(object, |fields| fields["f:spec"].get("f:jobTemplate").is_some()),
        needs: Reference::needed_by(&spec),
    }
}

fn event(object: &Value) -> Event {
    let times = [&object["lastTimestamp"], &object["eventTime"], &object["series"]["lastObservedTime"]];
    Event { reason: typed(&object["reason"]), message: message(&object["message"]), last_at: latest(times.into_iter()) }
}
