//! What the API server fills in, drops or keeps for itself, and so is no difference between two objects.

use serde_json::Value;

use super::Path;

/// Annotations that Helm, kubectl and the controller keep for themselves.
const BOOKKEEPING: [&str; 5] = [
    "meta.helm.sh/",
    "deprecated.daemonset.template.generation",
    "deployment.kubernetes.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
];

/// Maps whose keys are the user's, so that no rule about field names applies inside them.
const FREE_MAPS: &[&str] = &[
    "labels",
    "annotations",
    "nodeSelector",
    "matchLabels",
    "selector",
    "limits",
    "requests",
    "hard",
    "overhead",
    "volumeAttributes",
    "data",
    "stringData",
    "binaryData",
];

/// Fields where zero or false differs from absent. Elsewhere the server drops them.
const ZERO_MATTERS: &[&str] = &[
    "replicas",
    "revisionHistoryLimit",
    "backoffLimit",
    "parallelism",
    "ttlSecondsAfterFinished",
    "minAvailable",
    "minReplicas",
    "maxSurge",
    "maxUnavailable",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
    "automountServiceAccountToken",
    "enableServiceLinks",
    "hostUsers",
    "allowPrivilegeEscalation",
    "runAsNonRoot",
    "runAsUser",
    "runAsGroup",
    "fsGroup",
    "defaultMode",
];

/// Whether the field says nothing of what was asked for.
pub fn is_bookkeeping(path: &Path) -> bool {
    match path.names().as_slice() {
        ["status"] | ["spec", "volumeClaimTemplates", _, "apiVersion" | "kind" | "status"] => true,
        ["metadata", "resourceVersion" | "uid" | "generation" | "managedFields"] => true,
        [.., "metadata", "creationTimestamp"] | [.., "labels" | "matchLabels", "pod-template-hash"] => true,
        ["metadata", "annotations", key] => BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix)),
        _ => false,
    }
}

/// Whether this value means the same as no value, in a built-in kind.
pub fn is_implied(path: &Path, value: &Value) -> bool {
    let mut fields = path.fields().rev();
    let (field, parent) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
    match value {
        // An empty selector selects everything.
        Value::Object(fields) => {
            fields.is_empty() && !matches!(field, "emptyDir" | "podSelector" | "namespaceSelector" | "labelSelector")
        }
        Value::Array(items) => items.is_empty(),
        _ if FREE_MAPS.contains(&parent) => false,
        _ if is_default(parent, field, value) || is_default_budget(path, value) => true,
        _ => !ZERO_MATTERS.contains(&field) && (value == "" || value == false || value == 0),
    }
}

/// A list's item without the fields that the server filled in. `name` is the field that holds it.
pub fn without_defaults(name: &str, value: &Value) -> Value {
    match value {
        Value::Object(fields) if !FREE_MAPS.contains(&name) => {
            let kept = fields.iter().filter(|(key, value)| !value.is_null() && !is_default(name, key, value));
            kept.map(|(key, value)| (key, without_defaults(key, value))).collect()
        }
        Value::Array(items) => items.iter().map(|item| without_defaults(name, item)).collect(),
        _ => value.clone(),
    }
}

/// Whether the server would fill this in (pkg/apis/{apps,core}/v1/defaults.go).
fn is_default(parent: &str, field: &str, value: &Value) -> bool {
    match (parent, field) {
        ("spec", "replicas") | (_, "timeoutSeconds" | "successThreshold") => value == 1,
        ("spec", "revisionHistoryLimit") | (_, "periodSeconds") => value == 10,
        ("spec", "progressDeadlineSeconds") => value == 600,
        ("spec", "terminationGracePeriodSeconds") => value == 30,
        ("spec", "dnsPolicy") => value == "ClusterFirst",
        ("spec", "restartPolicy") => value == "Always",
        ("spec", "schedulerName") => value == "default-scheduler",
        ("spec", "podManagementPolicy") => value == "OrderedReady",
        ("persistentVolumeClaimRetentionPolicy", _) => value == "Retain",
        ("strategy" | "updateStrategy", "type") => value == "RollingUpdate",
        ("fieldRef", "apiVersion") => value == "v1",
        ("resourceFieldRef", "divisor") => value == "0",
        ("serviceAccountToken", "expirationSeconds") => value == 3600,
        ("httpGet", "scheme") => value == "HTTP",
        ("httpGet", "path") => value == "/",
        ("ports", "protocol") => value == "TCP",
        ("spec", "volumeMode") => value == "Filesystem",
        (_, "failureThreshold") => value == 3,
        (_, "defaultMode") => value == 0o644,
        (_, "terminationMessagePath") => value == "/dev/termination-log",
        (_, "terminationMessagePolicy") => value == "File",
        _ => false,
    }
}

/// A Deployment's budgets are under `strategy`, and the other kinds' under `updateStrategy`.
fn is_default_budget(path: &Path, value: &Value) -> bool {
    match path.names().as_slice() {
        ["spec", "strategy", "rollingUpdate", _] => value == "25%",
        ["spec", "updateStrategy", "rollingUpdate", "maxSurge"] => value == 0,
        ["spec", "updateStrategy", "rollingUpdate", "maxUnavailable"] => value == 1,
        _ => false,
    }
}

pub fn default_pull_policy(container: &Value) -> Option<&'static str> {
    let image = container.get("image")?.as_str()?.rsplit('/').next()?;
    let is_latest = image.split('@').next()?.ends_with(":latest") || !image.contains(':');
    Some(if is_latest { "Always" } else { "IfNotPresent" })
}
