//! The scenario format, which docs/demos.md describes. It is a contract: add to it, and change no key's meaning.

mod read;
mod values;

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::Deserialize;

pub use values::{Allowance, Label, MOST_PODS, Number, Percent, Size, Span};

use crate::rollout::model::Kind;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::quantity::Quantity;
use crate::rollout::seconds;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// Checked before anything else is read.
    #[serde(rename = "version")]
    _version: serde::de::IgnoredAny,
    pub title: String,
    #[serde(default = "roomy_nodes")]
    pub nodes: Vec<Pool>,
    #[serde(default)]
    pub deployment: Settings,
    pub service: Option<Service>,
    /// The first revision.
    pub pod: Release,
    /// More workloads of the same release.
    #[serde(default)]
    pub others: Vec<Other>,
    #[serde(default)]
    pub before: Vec<Step>,
    pub story: Vec<Step>,
    /// `file:line` of each step of the story.
    #[serde(skip)]
    pub places: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Other {
    pub deployment: Settings,
    pub service: Option<Service>,
    pub pod: Release,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    pub count: Number,
    pub cpu: Size,
    pub memory: Size,
    pub taint: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub kind: Kind,
    pub name: Option<Label>,
    pub namespace: Option<Label>,
    pub replicas: Option<Number>,
    pub strategy: StrategyKind,
    pub max_surge: Option<Allowance>,
    pub max_unavailable: Option<Allowance>,
    pub min_ready: Span,
    pub progress_deadline: Option<Span>,
    pub self_heal: Option<Span>,
    pub steps: Vec<CanaryStep>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CanaryStep {
    SetWeight(Percent),
    Pause(Span),
    WaitForPromotion,
    Analysis,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum StrategyKind {
    #[default]
    RollingUpdate,
    Recreate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    /// Besides the label `app`.
    pub selector: BTreeMap<Label, Label>,
}

/// The whole of a new strategy. What it leaves out has the API's default.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct StrategyChange {
    #[serde(rename = "type")]
    pub kind: StrategyKind,
    pub max_surge: Option<Allowance>,
    pub max_unavailable: Option<Allowance>,
}

/// What differs from the release before.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Release {
    /// The workload that it is for, if that is not the first.
    pub of: Option<Label>,
    pub image: Option<String>,
    pub cause: Option<String>,
    pub cpu: Option<Size>,
    pub memory: Option<Size>,
    pub env: BTreeMap<String, Option<String>>,
    pub labels: BTreeMap<Label, Option<Label>>,
    pub config_map: Option<Label>,
    pub pre_stop: Option<Span>,
    pub grace: Option<Span>,
    pub startup: Option<Span>,
    pub shutdown: Option<Span>,
    pub fault: Option<Fault>,
    pub error_rate: Option<Percent>,
    pub log: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    BadImage,
    Crash,
    OutOfMemory,
    NeverReady,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    Say(String),
    Wait(Span),
    Until(Moment),
    Invite(Act),
    Release(Box<Release>),
    Scale(Number),
    Strategy(StrategyChange),
    EditConfig(Label),
    Undo,
    Restart,
    Pause,
    Resume,
    Promote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    RolledOut,
    Drained,
    Deadline,
    Reverted,
    Held,
    Aborted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Act {
    Undo,
    Restart,
    Promote,
}

impl Scenario {
    /// The same story for each workload, the first one first.
    pub fn of_each(&self) -> impl Iterator<Item = Self> {
        let of_other = |Other { deployment, service, pod }: &Other| Self {
            deployment: Settings { namespace: self.deployment.namespace.clone(), ..deployment.clone() },
            service: service.clone(),
            pod: pod.clone(),
            ..self.clone()
        };
        [self.clone()].into_iter().chain(self.others.iter().map(of_other))
    }
}

impl Step {
    /// How much time it lets pass by the clock.
    pub fn lasts(&self) -> TimeDelta {
        if let Self::Wait(span) = self { span.0 } else { TimeDelta::zero() }
    }
}

impl Default for Pool {
    fn default() -> Self {
        let (cpu, memory) = (Size(Quantity(16_000), "16".into()), Size(Quantity(64_000 << 30), "64Gi".into()));
        Self { count: Number(1), cpu, memory, taint: None }
    }
}

fn roomy_nodes() -> Vec<Pool> {
    vec![Pool { count: Number(3), ..Pool::default() }]
}

impl Settings {
    pub fn name(&self) -> &str {
        self.name.as_ref().map_or("api", |name| &name.0)
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_ref().map_or("shop", |namespace| &namespace.0)
    }

    pub fn strategy(&self) -> Strategy {
        self.simulated().strategy(self)
    }

    pub fn with_strategy(&self, change: &StrategyChange) -> Self {
        let StrategyChange { kind, max_surge, max_unavailable } = *change;
        Self { strategy: kind, max_surge, max_unavailable, ..self.clone() }
    }

    /// What is wrong with the strategy, and under which key.
    fn strategy_mistake(&self) -> Option<(&'static str, String)> {
        if self.strategy == StrategyKind::Recreate && self.max_surge.or(self.max_unavailable).is_some() {
            return Some(("strategy", "Recreate takes no maxSurge or maxUnavailable".into()));
        }
        Some(("maxUnavailable", self.strategy().validate().err()?.to_string()))
    }

    pub fn has_deadline(&self) -> bool {
        !self.simulated().unused_keys().contains(&"progressDeadline")
    }

    pub fn deadline(&self) -> TimeDelta {
        self.progress_deadline.map_or(seconds(600), |span| span.0)
    }
}
