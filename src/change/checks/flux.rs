//! Whether Flux manages the workload, and would take a write back.

use serde::de::DeserializeOwned;

use super::{Found, gitops};
use crate::cluster::{ApiError, Client, Failure, Resource};
use crate::command::Command;
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::Labels;
use crate::rollout::model::{KUBECTL_MANAGER, MANAGER, Workload};
use crate::rollout::revisions::finding::{Finding, FindingCode};
use crate::rollout::revisions::undo::Write;

/// One of Flux's kinds, with the API versions to try, newest first.
struct Kind {
    name: &'static str,
    plural: &'static str,
    apis: &'static [&'static str],
}

const KUSTOMIZE: &str = "kustomize.toolkit.fluxcd.io";
const HELM: &str = "helm.toolkit.fluxcd.io";
const KUSTOMIZATION: Kind = Kind {
    name: "Kustomization",
    plural: "kustomizations",
    apis: &["/apis/kustomize.toolkit.fluxcd.io/v1", "/apis/kustomize.toolkit.fluxcd.io/v1beta2"],
};
const HELM_RELEASE: Kind = Kind {
    name: "HelmRelease",
    plural: "helmreleases",
    apis: &[
        "/apis/helm.toolkit.fluxcd.io/v2",
        "/apis/helm.toolkit.fluxcd.io/v2beta2",
        "/apis/helm.toolkit.fluxcd.io/v2beta1",
    ],
};
const SOURCE_APIS: &[&str] = &["/apis/source.toolkit.fluxcd.io/v1", "/apis/source.toolkit.fluxcd.io/v1beta2"];
const SOURCES: [Kind; 2] = [
    Kind { name: "GitRepository", plural: "gitrepositories", apis: SOURCE_APIS },
    Kind { name: "OCIRepository", plural: "ocirepositories", apis: SOURCE_APIS },
];

api_shape! {
    /// A Kustomization or a HelmRelease.
    struct Object { metadata: Metadata, spec: Spec, status: Status }
    struct Metadata { name: String, namespace: String, labels: Labels }
    struct Spec {
        suspend: bool,
        interval: String,
        path: String,
        ignore: Vec<Ignore>,
        source_ref: Reference,
        drift_detection: Drift,
        install: HelmAction,
        upgrade: HelmAction,
    }
    struct HelmAction { strategy: Strategy, remediation: Remediation }
    struct Strategy { name: String }
    struct Remediation { retries: i64 }
    struct Status {
        conditions: Vec<Condition>,
        history: Vec<Snapshot>,
        last_attempted_release_action: String,
        install_failures: i64,
        upgrade_failures: i64,
    }
    struct Condition { #[serde(rename = "type")] kind: String, status: String, reason: String }
    struct Snapshot { version: i64, status: String }
    struct Drift { mode: String, ignore: Vec<Ignore> }
    struct Ignore { paths: Vec<String>, target: Selector }
    struct Selector { group: String, kind: String, name: String, namespace: String, label_selector: String, annotation_selector: String }
    struct Reference { kind: String, name: String, namespace: String }
    struct Source { spec: SourceSpec }
    struct SourceSpec { url: String }
}

/// The namespace and name in the labels that a controller puts on what it applies.
fn owner<'a>(labels: &'a Labels, controller: &str) -> Option<(&'a str, &'a str)> {
    let label = |key| labels.get(format!("{controller}/{key}").as_str()).map(|value| value.as_str());
    label("namespace").zip(label("name"))
}

/// The namespace and name of the HelmRelease that has installed an object with these labels.
pub fn helm_release_of(labels: &Labels) -> Option<(&str, &str)> {
    owner(labels, HELM)
}

pub(super) fn runs_helm(workload: &Workload) -> bool {
    helm_release_of(&workload.labels).is_some()
}

/// The field manager for a write. kustomize-controller takes fields back only from managers whose name starts with
/// `kubectl`, so under another name what an undo brings back would stay for good. A pause or a restart must stay.
pub fn field_manager(write: &Write) -> &'static str {
    match write {
        Write::Undo(plan) if owner(&plan.workload.labels, KUSTOMIZE).is_some() => KUBECTL_MANAGER,
        _ => MANAGER,
    }
}

async fn get<T: DeserializeOwned>(
    client: &Client,
    kind: &Kind,
    (namespace, name): (&str, &str),
) -> Result<T, ApiError> {
    let mut reply = Err(ApiError::new(Failure::NotFound, kind.name));
    for api in kind.apis {
        reply = client.get(Resource(api, kind.plural), namespace, name).await;
        if !matches!(&reply, Err(error) if error.failure == Failure::NotFound) {
            break;
        }
    }
    reply
}

/// The repository and path that a Kustomization applies.
async fn place(client: &Client, kustomization: &Object) -> String {
    let Spec { source_ref: source, path, .. } = &kustomization.spec;
    let namespace = if source.namespace.is_empty() { &kustomization.metadata.namespace } else { &source.namespace };
    let url = match SOURCES.iter().find(|kind| kind.name == source.kind) {
        Some(kind) => get::<Source>(client, kind, (namespace, &source.name)).await.ok().map(|source| source.spec.url),
        None => None,
    };
    gitops::place(&url.unwrap_or_else(|| format!("{} {}", source.kind, source.name)), path)
}

/// Where a HelmRelease's chart version and values are written.
async fn place_of_release(client: &Client, release: &Object) -> String {
    if let Some(id) = owner(&release.metadata.labels, KUSTOMIZE)
        && let Ok(kustomization) = get(client, &KUSTOMIZATION, id).await
    {
        return place(client, &kustomization).await;
    }
    "its chart version or values".into()
}

fn ignores(rules: &[Ignore], write: &Write) -> bool {
    let target = &write.workload().target;
    let applies = |rule: &&Ignore| {
        // A rule that is not evaluated must not lift a blocker.
        rule.target.label_selector.is_empty()
            && rule.target.annotation_selector.is_empty()
            && ["", target.kind.group()].contains(&rule.target.group.as_str())
            && ["", target.kind.name()].contains(&rule.target.kind.as_str())
            && ["", &target.name].contains(&rule.target.name.as_str())
            && ["", &target.namespace].contains(&rule.target.namespace.as_str())
    };
    gitops::ignored(write, rules.iter().filter(applies).flat_map(|rule| &rule.paths))
}

/// What Flux does about a write, unless it is suspended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reaction {
    CorrectsDrift,
    RetriesUpgrade,
    /// The Helm release has failed, and no retry is left.
    Stalled,
    WaitsForUpgrade,
    Ignores,
}

/// Whether a label or an annotation of this controller has one of these values.
fn is_marked(deployment: &Workload, controller: &str, key: &str, values: &[&str]) -> bool {
    let key = format!("{controller}/{key}");
    let label = deployment.labels.get(key.as_str()).map(|value| value.as_str());
    let annotation = deployment.annotations.get(key.as_str()).map(String::as_str);
    label.into_iter().chain(annotation).any(|mark| values.iter().any(|value| value.eq_ignore_ascii_case(mark)))
}

fn kustomization_reaction(kustomization: &Object, write: &Write) -> Reaction {
    let exempt = is_marked(write.workload(), KUSTOMIZE, "reconcile", &["disabled"])
        || is_marked(write.workload(), KUSTOMIZE, "ssa", &["Ignore", "IfNotPresent"])
        || ignores(&kustomization.spec.ignore, write);
    if exempt { Reaction::Ignores } else { Reaction::CorrectsDrift }
}

fn release_reaction(release: &Object, write: &Write) -> Reaction {
    let Drift { mode, ignore } = &release.spec.drift_detection;
    let exempt = is_marked(write.workload(), HELM, "driftDetection", &["disabled"]) || ignores(ignore, write);
    let when_deployed = if mode == "enabled" && !exempt { Reaction::CorrectsDrift } else { Reaction::WaitsForUpgrade };
    reaction_after_failure(release).unwrap_or(when_deployed)
}

/// helm-controller looks for drift only in a deployed release (`DetermineReleaseState`). It upgrades a failed one
/// again while its strategy allows, and then stalls (`actionForState`).
fn reaction_after_failure(release: &Object) -> Option<Reaction> {
    let Object { spec, status, .. } = release;
    let condition = |kind, value| status.conditions.iter().find(|it| it.kind == kind && it.status == value);
    if condition("Stalled", "True").is_some() {
        return Some(Reaction::Stalled);
    }
    // After a rollback by Flux the latest revision is deployed, and only the condition tells of the failure.
    let latest = status.history.iter().max_by_key(|snapshot| snapshot.version);
    if condition("Released", "False").is_none() && latest.is_none_or(|latest| latest.status != "failed") {
        return None;
    }
    let (action, failures) = match status.last_attempted_release_action.as_str() {
        "install" => (&spec.install, status.install_failures),
        _ => (&spec.upgrade, status.upgrade_failures),
    };
    let retries = action.remediation.retries;
    // A feature gate can make retrying the default, which shows only in the condition.
    let retrying = action.strategy.name == "RetryOnFailure"
        || condition("Reconciling", "True").is_some_and(|it| it.reason == "ProgressingWithRetry")
        || retries < 0
        || (retries > 0 && failures <= retries);
    if retrying {
        return Some(Reaction::RetriesUpgrade);
    }
    // While Ready is unknown another upgrade is under way, and the undo lets it succeed.
    condition("Ready", "Unknown").is_none().then_some(Reaction::Stalled)
}

pub(super) async fn check(client: &Client, write: &Write) -> Found {
    let labels = &write.workload().labels;
    let (kind, id) = match (owner(labels, HELM), owner(labels, KUSTOMIZE)) {
        (Some(id), _) => (&HELM_RELEASE, id),
        (None, Some(id)) => (&KUSTOMIZATION, id),
        (None, None) => return Found::default(),
    };
    let (namespace, name) = id;
    let what = format!("{} {name}", kind.name);
    let object: Object = match get(client, kind, id).await {
        Ok(object) => object,
        Err(error) => return gitops::unread("Flux", &what, Some(&error)),
    };
    let (reaction, place) = if runs_helm(write.workload()) {
        (release_reaction(&object, write), place_of_release(client, &object).await)
    } else {
        (kustomization_reaction(&object, write), place(client, &object).await)
    };
    if gitops::seems_left_out(client, write, |manager| ["kustomize-controller", "helm-controller"].contains(&manager))
        .await
    {
        return gitops::left_out(&format!("Flux {what}"), &place).into();
    }
    let [remedy, also] = gitops::remedy(write);
    let warning = |does: &str| {
        Finding::new(FindingCode::GitopsManaged, format!("Flux {what} {does}. Also {also} in {place}.")).into()
    };
    let blocker = |does: &str| {
        let summary = format!("Flux {what} {does}. {remedy} in {place}, or suspend it first:");
        let words = ["suspend", &kind.name.to_lowercase(), name, "-n", namespace];
        Finding::new(FindingCode::GitopsWillRevert, summary).with_command(Command::new("flux", &words)).into()
    };
    match reaction {
        Reaction::Ignores => warning("is set to ignore this change"),
        Reaction::WaitsForUpgrade => warning("reverts this at its next upgrade"),
        Reaction::Stalled => warning("has failed and stalled, so this stays until its next upgrade"),
        _ if object.spec.suspend => warning("reverts this once it is resumed"),
        Reaction::RetriesUpgrade => blocker("will retry its failed upgrade, which reverts this"),
        Reaction::CorrectsDrift if object.spec.interval.is_empty() => blocker("will revert this"),
        Reaction::CorrectsDrift => blocker(&format!("will revert this within {}", object.spec.interval)),
    }
}

/// helm-controller upgrades again as soon as it finds a revision that it did not make, with or without drift detection.
pub(super) async fn check_rollback(client: &Client, id @ (namespace, name): (&str, &str)) -> Found {
    let what = format!("{} {name}", HELM_RELEASE.name);
    let object: Object = match get(client, &HELM_RELEASE, id).await {
        Ok(object) => object,
        Err(error) => return gitops::unread("Flux", &what, Some(&error)),
    };
    let place = place_of_release(client, &object).await;
    if object.spec.suspend {
        let summary = format!("Flux {what} upgrades again once it is resumed. Also revert in {place}.");
        return Finding::new(FindingCode::GitopsManaged, summary).into();
    }
    let summary =
        format!("Flux {what} will upgrade again, which reverts this. Revert in {place}, or suspend it first:");
    let command = Command::new("flux", &["suspend", "helmrelease", name]).in_namespace(namespace);
    Finding::new(FindingCode::GitopsWillRevert, summary).with_command(command).into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Reaction::{RetriesUpgrade, Stalled};
    use super::*;

    #[test]
    fn a_failed_release_is_upgraded_again_while_retries_are_left() {
        let reaction = |upgrade: Value, conditions: &[[&str; 3]]| {
            let condition =
                |[kind, status, reason]: &[&str; 3]| json!({"type": kind, "status": status, "reason": reason});
            let status = json!({"upgradeFailures": 2, "conditions": Vec::from_iter(conditions.iter().map(condition))});
            let release = json!({"spec": {"upgrade": upgrade}, "status": status});
            reaction_after_failure(&serde_json::from_value(release).unwrap())
        };
        let retries = |retries: i64| json!({"remediation": {"retries": retries}});
        let failed = ["Released", "False", "UpgradeFailed"];
        assert_eq!(reaction(retries(2), &[["Released", "True", "UpgradeSucceeded"]]), None);
        assert_eq!(reaction(retries(2), &[failed]), Some(RetriesUpgrade));
        assert_eq!(reaction(retries(-1), &[failed]), Some(RetriesUpgrade));
        assert_eq!(reaction(retries(1), &[failed]), Some(Stalled));
        assert_eq!(reaction(retries(2), &[failed, ["Stalled", "True", "MissingRollbackTarget"]]), Some(Stalled));
        assert_eq!(
            reaction(json!({}), &[failed, ["Reconciling", "True", "ProgressingWithRetry"]]),
            Some(RetriesUpgrade)
        );
        assert_eq!(reaction(json!({}), &[failed, ["Ready", "Unknown", "Progressing"]]), None);
    }
}
