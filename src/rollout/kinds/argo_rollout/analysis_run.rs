//! An AnalysisRun as the API gives it. Its arguments and providers may hold credentials, and are not read.

use super::HASH_LABEL;
use crate::rollout::kinds::objects::count;
use crate::rollout::model::analysis::{self, Analysis, Metric, Phase};
use crate::rollout::model::meta::{self, OwnerReference, Stamp};
use crate::rollout::model::shape::api_shape;
use crate::rollout::model::spec::{IntOrString, Labels};
use crate::rollout::{Count, Name, Uid};

const DEFAULT_ERROR_LIMIT: Count = 4;

api_shape! {
    struct AnalysisRun { metadata: Metadata, spec: Spec, status: Status }
    struct Metadata { uid: Uid, name: Name, creation_timestamp: Option<Stamp>, labels: Labels, owner_references: Vec<OwnerReference> }
    struct Spec { metrics: Vec<MetricSpec> }
    struct MetricSpec {
        name: Name,
        success_condition: String,
        failure_condition: String,
        failure_limit: Option<IntOrString>,
        consecutive_error_limit: Option<IntOrString>,
    }
    struct Status { phase: Name, message: String, metric_results: Vec<MetricResult> }
    struct MetricResult { name: Name, phase: Name, dry_run: bool, failed: i32, consecutive_error: i32, measurements: Vec<Measurement> }
    struct Measurement { phase: Name, value: String, message: String, finished_at: Option<Stamp> }
}

fn phase(written: &str) -> Phase {
    match written {
        "Successful" => Phase::Successful,
        "Failed" => Phase::Failed,
        "Error" => Phase::Error,
        "Inconclusive" => Phase::Inconclusive,
        _ => Phase::Running,
    }
}

/// A metric ends when it exceeds its limit. A negative limit is none, and one that an argument fills in is not known.
fn left(limit: Option<&IntOrString>, default: Count, used: i32) -> Option<Count> {
    let limit = limit.map_or(Some(default), |limit| limit.to_string().parse::<u32>().ok().map(Count::from))?;
    Some((limit + 1 - count(used)).max(1))
}

impl AnalysisRun {
    pub fn fact(&self) -> Analysis {
        let Self { metadata, spec, status } = self;
        let results = status.metric_results.iter().map(|result| &result.name);
        let unnamed = results.filter(|name| spec.metrics.iter().all(|metric| metric.name != *name));
        let unnamed: Vec<_> = unnamed.map(|name| MetricSpec { name: name.clone(), ..MetricSpec::default() }).collect();
        Analysis {
            uid: metadata.uid.clone(),
            name: metadata.name.clone(),
            owner: meta::controller(&metadata.owner_references).map(|owner| owner.uid),
            hash: metadata.labels.get(HASH_LABEL).cloned().unwrap_or_default(),
            step: metadata.labels.get("step-index").and_then(|index| index.parse().ok()),
            created: meta::time(metadata.creation_timestamp).unwrap_or_default(),
            phase: phase(&status.phase),
            message: status.message.clone(),
            metrics: spec.metrics.iter().chain(&unnamed).map(|metric| self.metric(metric)).collect(),
        }
    }

    fn metric(&self, spec: &MetricSpec) -> Metric {
        let result = self.status.metric_results.iter().find(|it| it.name == spec.name).cloned().unwrap_or_default();
        let measurements = result.measurements.into_iter().map(|it| analysis::Measurement {
            phase: phase(&it.phase),
            value: it.value,
            message: it.message,
            at: meta::time(it.finished_at),
        });
        Metric {
            name: spec.name.clone(),
            phase: phase(&result.phase),
            is_dry_run: result.dry_run,
            success_condition: spec.success_condition.clone(),
            failure_condition: spec.failure_condition.clone(),
            measurements: measurements.filter(|measurement| measurement.phase != Phase::Running).collect(),
            failures_to_abort: left(spec.failure_limit.as_ref(), 0, result.failed),
            errors_to_abort: left(spec.consecutive_error_limit.as_ref(), DEFAULT_ERROR_LIMIT, result.consecutive_error),
        }
    }
}
