//! Makes entries fit to attach to a ticket. A string is masked unless its field is known to be harmless.

mod messages;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeMap;

use ring::hmac;
use serde_json::Value;

use super::format::Entry;
use crate::rollout::model::CHANGE_CAUSE;
use crate::rollout::model::shipment::Shipment;
use words::Words;

/// Fields that hold a name, an enumeration or an amount.
const KEPT: &str = "answer facts group ownerKind \
    activeSelector consecutiveErrorLimit currentPodHash duration failureCondition failureLimit observedGeneration \
    podTemplateHash stableRS successCondition workloadObservedGeneration \
    accessModes apiGroup apiVersion architecture claimName clusterIP conditionType containerName \
    currentRevision devicePath \
    divisor dnsPolicy driver fieldPath finalizers fsType generateName hostIP hostname hostnames image imageID \
    imagePullPolicy ip key kind manager maxSurge maxUnavailable medium mountPath mountPropagation name nameservers \
    namespace nodeName nominatedNodeName path phase podManagementPolicy port preemptionPolicy priorityClassName protocol pullPolicy reason \
    recursiveReadOnly reference resource resourceClaimName resourceClaimTemplateName resourceName restartPolicy \
    runtimeClassName schedulerName scheme scopes searches secretName service serviceAccount serviceAccountName sizeLimit \
    status stopSignal storageClassName subPath subPathExpr subdomain subresource targetPort terminationMessagePath \
    terminationMessagePolicy type uid updateRevision volumeMode volumeName";
/// Fields under which there are only labels, rules about labels, and amounts.
const KEPT_WHOLE: &str = "affinity allocatable capacity hard labels nodeSelector overhead resources securityContext \
    selector taints tolerations topologySpreadConstraints used";
/// Free-form maps, whose keys say nothing about their values.
const MASKED_WHOLE: &str = "options volumeAttributes windowsOptions";
/// The annotations that rolltop reads.
const ANNOTATIONS: [&str; 16] = [
    "argocd.argoproj.io/tracking-id",
    "controller.kubernetes.io/pod-deletion-cost",
    "deprecated.daemonset.template.generation",
    "deployment.kubernetes.io/desired-replicas",
    "deployment.kubernetes.io/max-replicas",
    "deployment.kubernetes.io/revision",
    "deployment.kubernetes.io/revision-history",
    "kubectl.kubernetes.io/restartedAt",
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
    "rollout.argoproj.io/desired-replicas",
    "rollout.argoproj.io/revision",
    "rollout.argoproj.io/revision-history",
    "rollout.argoproj.io/workload-generation",
    "scale-down-deadline",
    "volume.kubernetes.io/storage-provisioner",
];

/// It holds labels and annotations as JSON, of which rolltop reads the keys.
const ADDED_METADATA: &str = "rollout.argoproj.io/ephemeral-metadata";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    /// This string stays; fields below are judged by their own names.
    Keep,
    KeepWhole,
    Mask,
    MaskWhole,
    Annotations,
    KeysOnly,
    /// An analysis may measure a number, or a whole reply.
    Measurements,
    KeepNumbers,
    /// Free text, which is cleaned once the whole object's secrets are known.
    Text,
}

/// One file's redaction. Equal values get equal masks, so templates still compare and diff.
pub struct Redactor {
    salt: hmac::Key,
    /// Whether env values, commands and arguments are masked. Annotations and programs' output always are.
    masked: bool,
    rules: std::collections::HashMap<&'static str, Rule>,
    words: Words,
}

impl Redactor {
    pub fn new(masked: bool) -> std::io::Result<Self> {
        let salt = hmac::Key::generate(hmac::HMAC_SHA256, &ring::rand::SystemRandom::new())
            .map_err(|_| std::io::Error::other("the system gave no random numbers to salt the masks with"))?;
        let lists = [(KEPT, Rule::Keep), (KEPT_WHOLE, Rule::KeepWhole), (MASKED_WHOLE, Rule::MaskWhole)];
        let rules = lists.into_iter().flat_map(|(list, rule)| list.split_whitespace().map(move |key| (key, rule)));
        let rules = rules
            .chain([("annotations", Rule::Annotations), ("measurements", Rule::Measurements), ("message", Rule::Text)])
            .collect();
        Ok(Self { salt, masked, rules, words: Words::default() })
    }

    pub fn entry(&mut self, entry: &mut Entry<Value>) {
        // Only workloads have values to learn, and there are too many pods to learn the names of.
        let learning = matches!(entry.feed.as_str(), "workload" | "revisions");
        if let Some(object) = &mut entry.object {
            // An Application's model holds only names, commits and messages.
            if entry.feed != super::format::APPLICATION {
                self.fields(object, Rule::Mask, learning);
            }
            self.texts(object);
        }
        entry.message = self.message("", &entry.message);
        if let Some(shipment) = &mut entry.shipment {
            self.shipment(std::sync::Arc::make_mut(shipment));
        }
    }

    fn shipment(&self, shipment: &mut Shipment) {
        for run in shipment.run.iter_mut() {
            run.message = run.message.lines().map(|line| self.message("", line)).collect::<Vec<_>>().join("\n");
        }
        let fields = shipment.mismatches.iter_mut().flat_map(|mismatch| &mut mismatch.fields);
        for value in fields.flat_map(|field| [&mut field.from, &mut field.to]).flatten().filter(|_| self.masked) {
            *value = self.mask(value);
        }
    }

    fn mask(&self, secret: &str) -> String {
        if secret.is_empty() {
            return String::new();
        }
        let tag = hmac::sign(&self.salt, secret.as_bytes());
        format!("[masked-{}]", tag.as_ref().iter().take(6).map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    fn rule(&self, above: Rule, key: &str) -> Rule {
        let own = self.rules.get(key).copied();
        match above {
            Rule::Annotations if key == CHANGE_CAUSE => Rule::Text,
            Rule::Annotations if key == ADDED_METADATA => Rule::KeysOnly,
            Rule::Measurements if key == "value" => Rule::KeepNumbers,
            Rule::Annotations if ANNOTATIONS.contains(&key) => Rule::Keep,
            Rule::Annotations | Rule::MaskWhole => Rule::MaskWhole,
            Rule::KeepWhole if key == "windowsOptions" => Rule::MaskWhole,
            Rule::KeepWhole => Rule::KeepWhole,
            _ if ["Time", "Timestamp", "At"].iter().any(|end| key.ends_with(end)) || key == "time" => Rule::Keep,
            _ => own.unwrap_or(Rule::Mask),
        }
    }

    fn fields(&mut self, value: &mut Value, rule: Rule, learning: bool) {
        match (value, rule) {
            (Value::Array(items), _) => items.iter_mut().for_each(|item| self.fields(item, rule, learning)),
            (Value::Object(fields), _) => {
                for (key, field) in fields {
                    self.fields(field, self.rule(rule, key), learning);
                }
            }
            (Value::String(text), Rule::Keep | Rule::KeepWhole) => {
                // A probe's path may carry a token in its query.
                if let Some((path, query)) = text.split_once('?').filter(|_| self.masked) {
                    self.words.hide(query, true);
                    *text = format!("{path}?{}", self.mask(query));
                } else if learning {
                    self.words.show(text);
                }
            }
            (Value::String(_), Rule::Text) => {}
            (Value::String(text), Rule::KeepNumbers)
                if text.trim_matches(['[', ']']).split(',').all(|number| number.parse::<f64>().is_ok()) => {}
            (Value::String(text), Rule::KeysOnly) => {
                let mut maps: BTreeMap<String, BTreeMap<String, String>> =
                    serde_json::from_str(text).unwrap_or_default();
                maps.values_mut().flat_map(BTreeMap::values_mut).for_each(String::clear);
                *text = serde_json::json!(maps).to_string();
            }
            (Value::String(text), Rule::Mask) if !self.masked => *text = self.addresses(text),
            (Value::String(text), _) => {
                self.words.hide(text, rule == Rule::Mask);
                *text = self.mask(text);
            }
            _ => {}
        }
    }

    fn texts(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.texts(item)),
            Value::Object(fields) => {
                let reason = fields.get("reason").and_then(Value::as_str).unwrap_or_default().to_owned();
                for (key, field) in fields {
                    match (key.as_str(), field) {
                        ("message", Value::String(text)) => *text = self.message(&reason, text),
                        ("annotations", annotations) => {
                            if let Some(Value::String(text)) = annotations.get_mut(CHANGE_CAUSE) {
                                *text = self.change_cause(text);
                            }
                        }
                        ("terminated", Value::Object(exit)) => {
                            let reason = exit.get("reason").and_then(Value::as_str).unwrap_or_default().to_owned();
                            if let Some(Value::String(text)) = exit.get_mut("message") {
                                *text = self.last_words(&reason, text);
                            }
                        }
                        (_, field) => self.texts(field),
                    }
                }
            }
            _ => {}
        }
    }
}
