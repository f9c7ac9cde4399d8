//! A release that goes step by step, as JSON.

use serde::Serialize;

use super::json::timestamp;
use crate::rollout::kinds::steps::{StepState, Steps};
use crate::rollout::model::RevisionNumber;
use crate::rollout::model::analysis::{Metric, Phase};
use crate::rollout::{Count, Name};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepsLine {
    strategy: &'static str,
    /// From 1.
    step: Option<usize>,
    steps: Vec<StepLine>,
    pause_ends: Option<String>,
    revisions: Vec<RoleLine>,
    metrics: Vec<MetricLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct StepLine {
    label: String,
    state: StepState,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct RoleLine {
    role: &'static str,
    revision: RevisionNumber,
    available: Count,
    wanted: Count,
    traffic: Option<String>,
    stops_at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct MetricLine {
    name: Name,
    phase: Phase,
    values: Vec<String>,
    condition: Option<String>,
    failures_to_abort: Option<Count>,
}

impl From<&Steps> for StepsLine {
    fn from(steps: &Steps) -> Self {
        let roles = steps.roles.iter().map(|role| RoleLine {
            role: role.name,
            revision: role.number,
            available: role.available,
            wanted: role.wanted,
            traffic: role.traffic.clone(),
            stops_at: role.stops_at.map(timestamp),
        });
        let metric = |metric: &Metric| MetricLine {
            name: metric.name.clone(),
            phase: metric.phase,
            values: metric.measurements.iter().map(|measurement| measurement.value.clone()).collect(),
            condition: metric.condition(),
            failures_to_abort: metric
                .failures_to_abort
                .filter(|_| metric.phase == Phase::Running && !metric.is_dry_run),
        };
        Self {
            strategy: steps.name,
            step: steps.position().map(|at| at + 1),
            steps: steps.list.iter().map(|(label, state)| StepLine { label: label.clone(), state: *state }).collect(),
            pause_ends: steps.ends_at.map(timestamp),
            revisions: roles.collect(),
            metrics: steps.metrics().into_iter().map(metric).collect(),
        }
    }
}
