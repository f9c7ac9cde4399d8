//! A release that goes step by step, as the views show it.

use std::sync::Arc;

use crate::rollout::model::RevisionNumber;
use crate::rollout::model::analysis::{Analysis, Metric};
use crate::rollout::model::shape::codes;
use crate::rollout::{Count, Time, Uid};

#[derive(Clone, Debug)]
pub struct Steps {
    /// `Canary` or `Blue-green`.
    pub name: &'static str,
    /// Each one's label and state.
    pub list: Vec<(String, StepState)>,
    /// When the pause that is running ends.
    pub ends_at: Option<Time>,
    /// The revisions that have a part to play, the newest first.
    pub roles: Vec<Role>,
    /// Whether a router or a Service decides the shares of traffic. Otherwise they follow the number of pods.
    pub is_routed: bool,
    /// Those that are running, and any that stopped the release.
    pub analyses: Vec<Arc<Analysis>>,
}

impl Steps {
    /// `error-rate fails: 0.4 0.6 (needs result < 0.05)`, for a metric that has not yet failed often enough to abort.
    pub fn failing_metric(&self) -> Option<String> {
        let metric = self.analyses.iter().flat_map(|analysis| &analysis.metrics).find(|metric| metric.is_failing())?;
        Some(format!("{} fails: {}", metric.name, metric.values()))
    }
}

codes! {
    enum StepState { Done = "done", Running = "running", Paused = "paused", Failed = "failed", Ahead = "ahead" }
}

#[derive(Clone, Debug)]
pub struct Role {
    /// Such as `canary`, `stable`, `preview`, `active` or `old`.
    pub name: &'static str,
    pub revision: Uid,
    pub number: RevisionNumber,
    pub available: Count,
    pub wanted: Count,
    /// Its share of the traffic, such as `25%`. None where the router's weights are not known.
    pub traffic: Option<String>,
    /// When the controller stops its pods.
    pub stops_at: Option<Time>,
}

impl Steps {
    /// The index of the step that it is at, or stopped at.
    pub fn position(&self) -> Option<usize> {
        self.list.iter().position(|(_, state)| !matches!(state, StepState::Done | StepState::Ahead))
    }

    /// `Canary, step 4 of 7`.
    pub fn title(&self) -> String {
        match self.position() {
            Some(at) => format!("{}, step {} of {}", self.name, at + 1, self.list.len()),
            None => self.name.into(),
        }
    }

    /// The steps, each revision and each metric, in plain text.
    pub fn lines(&self) -> Vec<String> {
        let track = self.list.iter().map(|(label, state)| format!("{} {label}", state.symbol()));
        let share = if self.is_routed { "of the traffic" } else { "of the Ready pods" };
        let roles = self.roles.iter().map(|role| {
            let traffic = role.traffic.as_ref().map(|traffic| format!(", {traffic} {share}")).unwrap_or_default();
            format!("{:7} rev {}: {}{traffic}", role.name, role.number, role.pods())
        });
        let metrics = self.metrics().into_iter().map(|metric| {
            let outlook = metric.outlook().map(|outlook| format!("; {outlook}")).unwrap_or_default();
            format!("{}: {}{outlook}", metric.name, metric.values())
        });
        track.reduce(|all, next| format!("{all}  {next}")).into_iter().chain(roles).chain(metrics).collect()
    }

    /// The worst first.
    pub fn metrics(&self) -> Vec<&Metric> {
        let mut metrics: Vec<_> = self.analyses.iter().flat_map(|analysis| &analysis.metrics).collect();
        let worst = |metric: &Metric| metric.measurements.iter().map(|measurement| measurement.phase).min();
        metrics.sort_by_key(|metric| (metric.is_dry_run, metric.phase, worst(metric).unwrap_or(metric.phase)));
        metrics
    }
}

impl StepState {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Done => "✓",
            Self::Running => "▸",
            Self::Paused => "‖",
            Self::Failed => "✗",
            Self::Ahead => "·",
        }
    }
}

impl Role {
    /// `1 of 2 available`.
    pub fn pods(&self) -> String {
        match (self.available, self.wanted) {
            (0, 0) => "no pods".into(),
            (available, wanted) if available > wanted => format!("{available} available, {wanted} wanted"),
            (available, wanted) => format!("{available} of {wanted} available"),
        }
    }
}
