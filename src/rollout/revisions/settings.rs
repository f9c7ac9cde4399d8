//! A change of a workload's replicas or strategy, and what it would bring about.

use std::sync::Arc;

use serde_json::{Value, json};

use super::finding::{Finding, FindingCode};
use crate::rollout::Count;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::kinds::strategies;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::{Area, Workload};
use crate::rollout::tracker::Snapshot;
use crate::text::count;

pub const OVERTAKEN: &str =
    "The replicas or the strategy have changed since the preview. Nothing was changed; look again.";

#[derive(Clone, Debug)]
pub struct SettingsChange {
    pub workload: Arc<Workload>,
    /// Each is there only if it differs from the workload's.
    pub replicas: Option<Count>,
    pub strategy: Option<Strategy>,
    /// The field of `spec` that holds the strategy.
    field: &'static str,
    /// What the controller then does, in sentences.
    pub effects: Vec<String>,
    /// What is known to stand against it without asking the cluster.
    pub findings: Vec<Finding>,
}

/// One field that changes. Null stands for one that is not set.
struct Edit {
    name: &'static str,
    pointer: String,
    from: Value,
    to: Value,
}

impl SettingsChange {
    /// None if the workload has these settings already, or is of a kind that lacks them.
    pub fn new(snapshot: &Snapshot, causes: &[Cause], replicas: Count, strategy: Strategy) -> Option<Self> {
        let workload = &snapshot.workload;
        let controller = workload.target.kind.controller();
        let mut change = Self {
            workload: workload.clone(),
            replicas: Some(replicas).filter(|to| controller.has_replicas() && *to != workload.replicas),
            strategy: Some(strategy).filter(|to| to.spelled_out() != workload.strategy.spelled_out()),
            field: controller.strategies()?.field,
            effects: Vec::new(),
            findings: Finding::operator(workload, "change it in").into_iter().collect(),
        };
        let trouble = causes.iter().find(|cause| cause.is_failure() && cause.deadlock.is_none());
        if let Some(to) = change.replicas {
            change.judge_replicas(to, trouble);
        }
        if let Some(to) = change.strategy {
            change.judge_strategy(to, snapshot, trouble);
        }
        (change.replicas.is_some() || change.strategy.is_some()).then_some(change)
    }

    fn judge_replicas(&mut self, to: Count, trouble: Option<&Cause>) {
        let from = &self.workload.replicas;
        if to > *from {
            self.effects.push(format!("The controller starts {}.", count(to - from, "more pod")));
            self.findings.extend(trouble.map(Finding::same_trouble));
            return;
        }
        self.effects.push(format!("The controller stops {}.", count(from - to, "pod")));
    }

    fn judge_strategy(&mut self, to: Strategy, snapshot: &Snapshot, trouble: Option<&Cause>) {
        let replicas = self.replicas.unwrap_or(self.workload.replicas);
        let floor = match to {
            Strategy::OnDelete => return self.effects.push("No pod is replaced until you delete it.".into()),
            Strategy::Recreate => 0,
            _ => to.resolve(replicas).floor().max(to.partition().min(replicas)),
        };
        if !snapshot.pods_known {
            return self.effects.push(format!(
                "The pods have not been read yet. A rollout would keep {floor} of {replicas} available."
            ));
        }
        if snapshot.old().all(|revision| revision.counts.active() == 0) || self.workload.paused {
            let later =
                if floor == 0 { "is an outage".into() } else { format!("keeps {floor} of {replicas} available") };
            return self.effects.push(format!("No pod is replaced now. From now on, a rollout {later}."));
        }
        let available = snapshot.available();
        let fewest = floor.max(snapshot.current().map_or(0, |current| current.counts.available));
        if fewest >= available {
            return self.effects.push("The rollout goes on with this strategy. No available pod stops yet.".into());
        }
        self.effects
            .push(format!("It acts on this rollout at once: available pods may fall from {available} to {fewest}."));
        if fewest == 0 && replicas > 0 {
            let summary = "This is an outage: the last old pod stops before a new one is available.";
            self.findings.push(Finding::new(FindingCode::Outage, summary.into()));
        }
        self.findings.extend(trouble.map(Finding::same_trouble));
    }

    fn edits(&self) -> Vec<Edit> {
        let Workload { replicas, strategy, .. } = *self.workload;
        let mut edits = Vec::new();
        let mut add = |name, pointer, from, to| edits.push(Edit { name, pointer, from, to });
        add("replicas", "/spec/replicas".into(), json!(replicas), json!(self.replicas.unwrap_or(replicas)));
        let [from, to] = [strategy, self.strategy.unwrap_or(strategy)].map(|it| strategies::json(it.spelled_out()));
        add("strategy", format!("/spec/{}/type", self.field), from["type"].clone(), to["type"].clone());
        for name in [strategies::SURGE, strategies::UNAVAILABLE, strategies::PARTITION] {
            let [from, to] = [&from, &to].map(|strategy| strategy["rollingUpdate"][name].clone());
            add(name, format!("/spec/{}/rollingUpdate/{name}", self.field), from, to);
        }
        edits.retain(|edit| edit.from != edit.to);
        edits
    }

    /// `replicas 3 → 5, maxUnavailable 25% → 1`.
    pub fn describe(&self) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let words = |Edit { name, from, to, .. }: &Edit| match (from, to) {
            (_, Value::Null) => None,
            (Value::Null, to) => Some(format!("{name} {}", plain(to))),
            (from, to) => Some(format!("{name} {} → {}", plain(from), plain(to))),
        };
        self.edits().iter().filter_map(words).collect::<Vec<_>>().join(", ")
    }

    /// The JSON pointers of the fields that change.
    pub fn pointers(&self) -> Vec<String> {
        self.edits().into_iter().map(|edit| edit.pointer).collect()
    }

    /// Whether a manifest sets any of them, so that applying it again takes the change back.
    pub fn is_set_in(&self, manifest: &Value) -> bool {
        self.pointers().iter().any(|pointer| manifest.pointer(pointer).is_some_and(|value| !value.is_null()))
    }

    pub fn touches(&self, area: Area) -> bool {
        (area == Area::Replicas && self.replicas.is_some()) || (area == Area::Strategy && self.strategy.is_some())
    }

    /// The values to write, by JSON pointer.
    pub fn writes(&self) -> Vec<(String, Value)> {
        let replicas = self.replicas.map(|to| ("/spec/replicas".into(), json!(to)));
        replicas
            .into_iter()
            .chain(self.strategy.map(|to| (format!("/spec/{}", self.field), strategies::json(to))))
            .collect()
    }

    /// The values that were previewed, by JSON pointer. What is not written may move, as an autoscaler's replicas do.
    pub fn preconditions(&self) -> Vec<(String, Value)> {
        let Workload { replicas, strategy, ordinals, .. } = &*self.workload;
        let mut tests = Vec::from_iter(self.replicas.map(|_| ("/spec/replicas".into(), json!(replicas))));
        if self.strategy.is_none() {
            return tests;
        }
        let (at, mut written) = (format!("/spec/{}", self.field), strategies::json(*strategy));
        if matches!(strategy, Strategy::ByOrdinal { .. }) && !ordinals.has_update_block {
            written["rollingUpdate"] = Value::Null;
        }
        // A DaemonSet may keep an unused block beside OnDelete.
        let parts = if strategy.is_rolling() { &["type", "rollingUpdate"][..] } else { &["type"] };
        tests.extend(parts.iter().map(|part| (format!("{at}/{part}"), written[part].clone())));
        tests
    }

    /// The same as a merge patch.
    pub fn merge_patch(&self) -> Value {
        let mut patch = json!({});
        for Edit { pointer, to, .. } in self.edits().into_iter().filter(|edit| !edit.to.is_null()) {
            *pointer.split('/').skip(1).fold(&mut patch, |object, key| &mut object[key]) = to;
        }
        if self.strategy.is_some_and(|to| !to.is_rolling()) {
            patch["spec"][self.field]["rollingUpdate"] = Value::Null;
        }
        patch
    }

    /// Whether something else has changed what this would.
    pub fn is_overtaken(&self, now: &Workload) -> bool {
        (self.replicas.is_some() && now.replicas != self.workload.replicas)
            || (self.strategy.is_some() && now.strategy != self.workload.strategy)
    }

    pub fn shows_in(&self, now: &Workload) -> bool {
        self.replicas.is_none_or(|to| to == now.replicas)
            && self.strategy.is_none_or(|to| to.spelled_out() == now.strategy.spelled_out())
    }
}
