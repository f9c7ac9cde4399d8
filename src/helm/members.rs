//! The workloads, Jobs and hooks of a release, from its records.

use std::collections::BTreeMap;

use serde_json::Value;

use super::release::Hook as StoredHook;
use super::{Release, ReleaseId, Status, changes, manifest};
use crate::rollout::Time;
use crate::rollout::model::meta::Stamp;
use crate::rollout::model::release::{Asked, Touch};
use crate::rollout::model::release::{Hook, Listed, ObjectName, Record};
use crate::rollout::model::{Kind, ObjectId};

/// Rendered objects in their order, each with its identity.
#[derive(Default)]
pub struct Objects<'a> {
    all: Vec<(ObjectId, &'a Value)>,
    by_id: BTreeMap<ObjectId, &'a Value>,
}

impl<'a> Objects<'a> {
    /// `namespace` is that of the objects which name none.
    pub fn new(objects: &'a [Value], namespace: &str) -> Self {
        let all: Vec<_> = objects.iter().map(|it| (ObjectId::of(it, namespace).with_current_group(), it)).collect();
        Self { by_id: all.iter().cloned().collect(), all }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ObjectId, &'a Value)> {
        self.all.iter().map(|(id, object)| (id, *object))
    }

    /// Each object that has a kind and a name, once.
    pub fn once(&self) -> impl Iterator<Item = (&ObjectId, &'a Value)> {
        self.by_id.iter().filter(|(id, _)| !id.kind.is_empty() && !id.name.is_empty()).map(|(id, object)| (id, *object))
    }

    pub fn get(&self, id: &ObjectId) -> Option<&'a Value> {
        self.by_id.get(id).copied()
    }
}

/// `from` is the revision that `latest` replaces, and `created` when its Secret was.
pub fn record(id: &ReleaseId, latest: &Release, from: Option<&Release>, created: Option<Time>) -> Record {
    let parse = |release: &Release| manifest::objects(manifest::documents(&release.manifest)).collect::<Vec<_>>();
    let parsed = [parse(latest), from.map(parse).unwrap_or_default()];
    let namespace = if latest.namespace.is_empty() { &id.namespace } else { &latest.namespace };
    let [now, before] = parsed.each_ref().map(|objects| Objects::new(objects, namespace));
    // Until Helm has finished, the cluster may hold parts of both revisions.
    let leftovers = before.iter().filter(|(id, _)| !latest.status.succeeded() && now.get(id).is_none());
    let is_uninstalled = matches!(latest.status, Status::Uninstalling | Status::Uninstalled);
    let was_in_cluster = !is_uninstalled && from.is_some_and(|from| from.status.succeeded());
    let is_followed = |id: &ObjectId| id.target().is_some() && !id.name.is_empty();
    let is_optional =
        |id: &ObjectId| !(latest.status.succeeded() || (was_in_cluster && now.get(id).and(before.get(id)).is_some()));
    let asked = |(id, object): (&ObjectId, &Value)| {
        let touch = match (before.get(id), now.get(id)) {
            (_, None) => Touch::Deleted,
            (Some(old), Some(new)) if is_same_but_for_labels(old, new) => Touch::Unchanged,
            _ => Touch::Changed,
        };
        Asked { touch, is_optional: is_optional(id), ..Asked::of(id, object) }
    };
    let every = now.once().chain(before.once().filter(|(id, _)| now.get(id).is_none()));
    let listed = |(id, object): (&ObjectId, &Value)| Listed {
        optional: is_optional(id),
        services: services_of(id, object, &now, &before),
        ..Listed::of(id)
    };
    let hook = |(stored, hook): (&StoredHook, Hook)| {
        let object = manifest::objects(manifest::documents(stored.manifest.as_deref()?)).next()?;
        let id = ObjectId::of(&object, namespace);
        let is_job = is_followed(&id) && !id.target()?.kind.rolls_out();
        is_job.then(|| Listed { hook: Some(hook), optional: true, ..Listed::of(&id) })
    };
    let mut members: Vec<_> = now.iter().chain(leftovers).filter(|(id, _)| is_followed(id)).map(listed).collect();
    members.extend(hooks(latest).filter_map(hook));
    Record {
        namespace: id.namespace.clone(),
        name: id.name.clone(),
        revision: latest.revision,
        status: latest.status,
        creation_timestamp: created.map(Stamp),
        start_time: latest.time.map(Stamp),
        message: changes::masker([latest].into_iter().chain(from)).text(&latest.description),
        is_rollback: latest.is_rollback(),
        applied: was_applied(latest),
        is_verified: latest.status.succeeded(),
        not_applied: Vec::new(),
        update_time: None,
        runs_last_hooks: hooks(latest).any(|(stored, hook)| {
            hook.event.starts_with("post-") && stored.last_run.as_ref().is_some_and(|run| !run.phase.is_empty())
        }),
        from: from.map(|from| from.revision),
        changes: from.map(|from| changes::between(from, latest)).unwrap_or_default(),
        members,
        objects: every.map(asked).collect(),
        ..Record::default()
    }
}

/// A chart puts its version in every object's labels, and that changes nothing about the object.
fn is_same_but_for_labels(old: &Value, new: &Value) -> bool {
    let unlabelled = |object: &Value| {
        let mut object = object.clone();
        object.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("labels"));
        object
    };
    old == new || unlabelled(old) == unlabelled(new)
}

pub fn name_of(object: &Value) -> ObjectName {
    let [_, name] = manifest::identity(object);
    ObjectName { kind: object["kind"].as_str().unwrap_or_default().into(), name: name.into() }
}

pub fn kind_of(object: &Value) -> Option<Kind> {
    Kind::of_object(object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str()?)
}

/// Whether a rendered Service selects the pods of a rendered workload.
fn selects(service: &Value, workload: &Value) -> bool {
    let selector = service["spec"]["selector"].as_object().filter(|selector| !selector.is_empty());
    let labels = &workload["spec"]["template"]["metadata"]["labels"];
    selector.is_some_and(|selector| selector.iter().all(|(key, value)| labels.get(key) == Some(value)))
}

/// The Services of `now` that are meant for a workload: they selected it in the revision `before`, or have its name.
/// One that now selects another workload is left out.
pub fn services_of(id: &ObjectId, workload: &Value, now: &Objects, before: &Objects) -> Vec<ObjectName> {
    if kind_of(workload).is_some_and(|kind| !kind.rolls_out()) {
        return Vec::new();
    }
    let beside = || now.iter().filter(|(other, _)| other.namespace == id.namespace);
    let old = before.get(id);
    let is_meant = |(service_id, service): &(&ObjectId, &Value)| {
        let selected = || old.is_some_and(|old| before.get(service_id).is_some_and(|then| selects(then, old)));
        service_id.kind == "Service"
            && (service_id.name == id.name || selected())
            && !beside().any(|(other_id, other)| other_id != id && selects(service, other))
    };
    beside().filter(is_meant).map(|(_, service)| name_of(service)).collect()
}

/// The hooks that this revision runs.
pub(super) fn hooks(release: &Release) -> impl Iterator<Item = (&StoredHook, Hook)> {
    let is_install = release.status == Status::PendingInstall
        || ["Install", "Initial install", "Release "].iter().any(|start| release.description.starts_with(start));
    let operation = match (release.is_rollback(), is_install) {
        (true, _) => "-rollback",
        (_, true) => "-install",
        _ => "-upgrade",
    };
    release.hooks.iter().filter_map(move |stored| {
        let event = stored.events.iter().flatten().find(|event| event.ends_with(operation))?;
        let succeeded = match stored.last_run.as_ref().map(|run| run.phase.as_str()) {
            // Helm was given --no-hooks.
            Some("") if release.status.succeeded() => return None,
            _ if release.status.succeeded() => Some(true),
            _ if release.status == Status::PendingRollback => None,
            Some("Succeeded") => Some(true),
            Some("Failed") => Some(false),
            _ => None,
        };
        Some((stored, Hook { event: event.into(), succeeded }))
    })
}

/// False where Helm has not come past the hooks that run first.
pub(super) fn was_applied(release: &Release) -> bool {
    let is_running = |stored: &StoredHook| stored.last_run.as_ref().is_some_and(|run| run.phase == "Running");
    let mut first = hooks(release).filter(|(_, hook)| hook.event.starts_with("pre-"));
    let is_held =
        first.any(|(stored, hook)| hook.succeeded == Some(false) || (hook.succeeded.is_none() && is_running(stored)));
    !is_held && !["pre-upgrade hooks failed", "failed pre-install"].iter().any(|why| release.description.contains(why))
}
