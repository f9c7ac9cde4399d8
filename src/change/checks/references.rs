//! Whether what new pods refer to will be there once the change is made, and whether it is still as it was.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::OptionFuture;
use futures::{StreamExt, future, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Found;
use crate::change::{Change, Effect, Step, Verb};
use crate::cluster::{ApiError, Client, Failure, Resource};
use crate::rollout::model::meta::{self, ManagedFields, Stamp};
use crate::rollout::model::spec::{ConfigKind, PodSpec};
use crate::rollout::model::{Area, RevisionNumber, Workload};
use crate::rollout::revisions::finding::{Finding, FindingCode, Gap};
use crate::rollout::revisions::undo::{UndoPlan, Write};
use crate::rollout::{Name, Time};

const AT_ONCE: usize = 16;
/// How many other revisions are tried for one that would work.
const ALTERNATIVES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    ConfigMap,
    Secret,
    PersistentVolumeClaim,
    ServiceAccount,
}

#[derive(Debug, Default, PartialEq)]
struct Need {
    required: bool,
    keys: BTreeSet<Name>,
}

/// Values are skipped as they are parsed, and annotations, which on a Secret may hold them, are not read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    metadata: Metadata,
    data: BTreeMap<Name, IgnoredAny>,
    binary_data: BTreeMap<Name, IgnoredAny>,
    string_data: BTreeMap<Name, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    creation_timestamp: Option<Stamp>,
    deletion_timestamp: Option<Stamp>,
    managed_fields: Vec<ManagedFields>,
}

enum Presence {
    /// With what is wrong, as a sentence.
    Missing(String),
    /// With when its data was last written, if it holds any.
    There(Option<Time>),
    Unknown(Gap),
}

type Needs = BTreeMap<(Kind, Name), Need>;

fn needs(spec: &PodSpec) -> Needs {
    let mut needs = BTreeMap::<_, Need>::new();
    for used in spec.config_uses() {
        let kind = if used.config.kind == ConfigKind::Secret { Kind::Secret } else { Kind::ConfigMap };
        let need = needs.entry((kind, used.config.name)).or_default();
        if !used.optional {
            need.required = true;
            need.keys.extend(used.keys);
        }
    }
    // The controller manager keeps `default` in every namespace.
    let account = Some(&spec.service_account_name).filter(|name| !["", "default"].contains(&name.as_str()));
    let claims = spec.claims().map(|name| (Kind::PersistentVolumeClaim, name.clone()));
    for key in claims.chain(account.map(|name| (Kind::ServiceAccount, name.clone()))) {
        needs.entry(key).or_default().required = true;
    }
    needs
}

fn judge(what: &str, kind: Kind, need: &Need, reply: Result<Object, ApiError>) -> Presence {
    let object = match reply {
        Ok(object) => object,
        Err(_) if !need.required => return Presence::There(None),
        Err(error) if error.failure == Failure::NotFound => return Presence::Missing(format!("{what} is gone.")),
        Err(error) => return Presence::Unknown(super::gap(&error)),
    };
    // Pods that use it keep the object, but the scheduler places no new one.
    if kind == Kind::PersistentVolumeClaim && object.metadata.deletion_timestamp.is_some() {
        return Presence::Missing(format!("{what} is being deleted."));
    }
    let lacks =
        |key: &&Name| [&object.data, &object.binary_data, &object.string_data].iter().all(|it| !it.contains_key(*key));
    let lacking: Vec<_> = need.keys.iter().filter(lacks).map(Name::as_str).collect();
    if !lacking.is_empty() {
        return Presence::Missing(format!("{what} has no key {}.", lacking.join(" or ")));
    }
    let created = meta::time(object.metadata.creation_timestamp).unwrap_or_default();
    let writers = meta::writers(&object.metadata.managed_fields, created);
    Presence::There(writers.iter().filter(|writer| writer.areas.contains(&Area::Data)).map(|writer| writer.at).max())
}

/// The effect that the change has on an object that pods refer to.
fn effect_on<'a>(effects: &'a [Effect], kind: Kind, namespace: &str, name: &str) -> Option<&'a Effect> {
    let kind = format!("{kind:?}");
    effects
        .iter()
        .find(|Effect { object, .. }| object.kind == kind && object.namespace == namespace && object.name == name)
}

/// An object that the change touches is judged as the change leaves it, and any other as it is in the cluster.
async fn look(client: &Client, namespace: &str, needs: Needs, effects: &[Effect]) -> Vec<(String, Presence)> {
    let one = |((kind, name), need): ((Kind, Name), Need)| async move {
        let what = format!("{kind:?} {name}");
        let resource = match kind {
            Kind::ConfigMap => Resource::CONFIG_MAPS,
            Kind::Secret => Resource::SECRETS,
            Kind::PersistentVolumeClaim => Resource("/api/v1", "persistentvolumeclaims"),
            Kind::ServiceAccount => Resource("/api/v1", "serviceaccounts"),
        };
        let presence = match effect_on(effects, kind, namespace, &name).map(|effect| (effect.verb, &effect.after)) {
            Some((Verb::Runs, _)) => Presence::There(None),
            Some((_, Some(after))) => judge(&what, kind, &need, Ok(Object::deserialize(after).unwrap_or_default())),
            Some((_, None)) if need.required => Presence::Missing(format!("{what} would be deleted.")),
            // The API gives no keys without their values.
            _ if need.keys.is_empty() => {
                judge(&what, kind, &need, client.get_metadata(resource, Some(namespace), &name).await)
            }
            _ => judge(&what, kind, &need, client.get(resource, namespace, &name).await),
        };
        (what, presence)
    };
    let looks: Vec<_> = needs.into_iter().map(one).collect();
    stream::iter(looks).buffered(AT_ONCE).collect().await
}

/// No blocker, since the kubelet tries without it, and the image may be public or on the node.
async fn lost_pull_secrets(client: &Client, namespace: &str, spec: &PodSpec, effects: &[Effect]) -> Vec<Finding> {
    let one = async |name: &Name| {
        let reply = client.get_metadata::<IgnoredAny>(Resource::SECRETS, Some(namespace), name).await;
        let summary = format!("Pull Secret {name} is gone, so a node without the image may fail to pull it.");
        let gone = reply.is_err_and(|error| error.failure == Failure::NotFound);
        gone.then(|| Finding::new(FindingCode::MissingPullSecret, summary))
    };
    let names = spec.image_pull_secrets.iter().map(|secret| &secret.name).filter(|name| !name.is_empty());
    let names =
        names.filter(|name| effect_on(effects, Kind::Secret, namespace, name).is_none_or(|it| it.after.is_none()));
    let looks: Vec<_> = names.take(AT_ONCE).map(one).collect();
    future::join_all(looks).await.into_iter().flatten().collect()
}

/// The newest other good revision whose references are all there.
async fn alternative(client: &Client, plan: &UndoPlan) -> Option<RevisionNumber> {
    let namespace = &plan.workload.target.namespace;
    let sets = || plan.alternatives.iter().take(ALTERNATIVES);
    let looks: Vec<_> = sets().map(|set| look(client, namespace, needs(&set.template.spec), &[])).collect();
    let whole = |presences: &Vec<(String, Presence)>| presences.iter().all(|(_, s)| matches!(s, Presence::There(_)));
    sets().zip(future::join_all(looks).await).find(|(_, presences)| whole(presences)).map(|(set, _)| set.number)
}

/// Whether the change makes the controller start pods of this workload.
fn starts_pods(effect: &Effect) -> bool {
    match (effect.workload_before(), effect.workload_after()) {
        (Some(before), Some(after)) => {
            let resumes = before.paused && !after.paused;
            resumes || after.replicas > before.replicas || !after.template.same_as(&before.template)
        }
        (_, after) => after.is_some(),
    }
}

pub(super) async fn check(client: &Client, change: &Change) -> Found {
    let effects = &change.effects;
    let starting: Vec<_> =
        effects.iter().filter(|effect| starts_pods(effect)).filter_map(Effect::workload_after).collect();
    let mut looks: Vec<_> = starting.iter().map(|workload| (&***workload, needs(&workload.template.spec))).collect();
    // A workload that starts no pod now still needs what the change takes away.
    for step in &change.steps {
        let Step::HelmRollback(rollback) = step else { continue };
        for workload in rollback.workloads.iter().filter(|it| starting.iter().all(|other| other.target != it.target)) {
            let mut needs = needs(&workload.template.spec);
            needs.retain(|(kind, name), _| effect_on(effects, *kind, &workload.target.namespace, name).is_some());
            looks.extend((!needs.is_empty()).then_some((&**workload, needs)));
        }
    }
    let checks: Vec<_> =
        looks.into_iter().map(|(workload, needs)| check_one(client, change, workload, needs)).collect();
    let mut all = Found::default();
    for found in stream::iter(checks).buffered(AT_ONCE / 4).collect::<Vec<_>>().await {
        all.findings.extend(found.findings);
        all.unchecked.extend(found.unchecked);
    }
    all
}

async fn check_one(client: &Client, change: &Change, workload: &Workload, needs: Needs) -> Found {
    let undo = change.writes().find_map(|write| match write {
        Write::Undo(plan) if plan.workload.target == workload.target => Some(plan),
        _ => None,
    });
    let (namespace, spec) = (&workload.target.namespace, &workload.template.spec);
    let (presences, pull_secrets) = futures::join!(
        look(client, namespace, needs, &change.effects),
        lost_pull_secrets(client, namespace, spec, &change.effects)
    );
    let (mut found, mut edited) = (Found::default(), Vec::new());
    let began = undo.map(|plan| plan.target.began_about);
    for (what, presence) in presences {
        match presence {
            Presence::Missing(problem) => found.findings.push(Finding::new(FindingCode::MissingReference, problem)),
            Presence::There(written) if written > began => edited.push(what),
            Presence::There(_) => {}
            Presence::Unknown(gap) => found.unchecked.push((gap, what)),
        }
    }
    let them = if found.findings.len() == 1 { "it" } else { "them" };
    if let Some(last) = found.findings.last_mut() {
        last.summary += &match OptionFuture::from(undo.map(|plan| alternative(client, plan))).await {
            Some(Some(number)) => format!(" Recreate {them}, or go back to revision {number}."),
            Some(None) => format!(" Recreate {them} first, or new pods cannot start."),
            None => format!(" New pods of {} cannot start without {them}.", workload.target.reference()),
        };
    }
    found.findings.extend(undo.and_then(|plan| plan.config_not_restored(edited)));
    found.findings.extend(pull_secrets);
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn optional_uses_ask_for_nothing() {
        let key = |name, key, optional| json!({"valueFrom": {"secretKeyRef": {"name": name, "key": key, "optional": optional}}});
        let env = [key("a", "must", false), key("a", "may", true), key("b", "may", true)];
        let spec = serde_json::from_value(json!({"serviceAccountName": "default", "containers": [{"env": env}]}));
        let expected = [("a", Need { required: true, keys: ["must".into()].into() }), ("b", Need::default())];
        assert_eq!(needs(&spec.unwrap()), expected.map(|(name, need)| ((Kind::Secret, name.into()), need)).into());
    }
}
