//! A Rollout and its ReplicaSets as the API gives them, and the facts that they become.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{HASH_LABEL, template};
use crate::rollout::kinds::deployment;
use crate::rollout::kinds::objects::{Metadata, count, unless_off};
use crate::rollout::model::budget::{Amount, Strategy};
use crate::rollout::model::meta::{self, Condition, Stamp};
use crate::rollout::model::shape::{Present, api_shape};
use crate::rollout::model::spec::{IntOrString, Labels, Selector};
use crate::rollout::model::template::Template;
use crate::rollout::model::{Counts, Kind, Revision, Workload};
use crate::rollout::{Name, seconds};

/// Of the annotations that number its revisions.
const PREFIX: &str = "rollout.argoproj.io/";
const REVISION: &str = "rollout.argoproj.io/revision";
const ADDED_METADATA: &str = "rollout.argoproj.io/ephemeral-metadata";
const DEFAULT_DEADLINE: i32 = 600;
const DEFAULT_HISTORY: i32 = 10;

api_shape! {
    struct Rollout { metadata: Metadata, spec: Spec, status: Status }
    struct Spec {
        replicas: Option<i32>,
        selector: Option<Selector>,
        template: Option<Arc<Template>>,
        workload_ref: Option<Reference>,
        strategy: StrategySpec,
        min_ready_seconds: i32,
        paused: Option<bool>,
        restart_at: Option<Stamp>,
        progress_deadline_seconds: Option<i32>,
        revision_history_limit: Option<i32>,
        rollback_window: RollbackWindow,
    }
    struct Reference { kind: Name, name: Name }
    struct RollbackWindow { revisions: i32 }
    struct StrategySpec { canary: Option<CanarySpec>, blue_green: Option<BlueGreenSpec> }
    struct CanarySpec {
        steps: Vec<StepSpec>,
        max_surge: Option<IntOrString>,
        max_unavailable: Option<IntOrString>,
        traffic_routing: Option<RoutingSpec>,
        min_pods_per_replica_set: i32,
        canary_metadata: AddedMetadata,
        stable_metadata: AddedMetadata,
    }
    struct RoutingSpec { max_traffic_weight: Option<i32> }
    struct AddedMetadata { labels: Labels }
    struct StepSpec {
        set_weight: Option<i32>,
        set_canary_scale: Option<ScaleSpec>,
        pause: Option<PauseSpec>,
        analysis: Option<Present>,
        experiment: Option<Present>,
        plugin: Option<Named>,
        set_header_route: Option<Present>,
        set_mirror_route: Option<Present>,
    }
    struct ScaleSpec { replicas: Option<i32>, weight: Option<i32> }
    struct PauseSpec { duration: Option<IntOrString> }
    struct Named { name: Name }
    struct BlueGreenSpec {
        preview_replica_count: Option<i32>,
        auto_promotion_enabled: Option<bool>,
        auto_promotion_seconds: i32,
        pre_promotion_analysis: Option<Present>,
        post_promotion_analysis: Option<Present>,
        max_unavailable: Option<IntOrString>,
        preview_metadata: AddedMetadata,
        active_metadata: AddedMetadata,
    }
    struct Status {
        observed_generation: Option<IntOrString>,
        workload_observed_generation: Option<IntOrString>,
        phase: Name,
        message: String,
        conditions: Vec<Condition>,
        current_pod_hash: Name,
        #[serde(rename = "stableRS")] stable_rs: Name,
        current_step_index: i32,
        pause_conditions: Vec<PauseCondition>,
        controller_pause: bool,
        abort: Option<bool>,
        promote_full: bool,
        restarted_at: Option<Stamp>,
        replicas: i32,
        updated_replicas: i32,
        ready_replicas: i32,
        available_replicas: i32,
        selector: String,
        canary: CanaryStatus,
        blue_green: BlueGreenStatus,
    }
    struct PauseCondition { reason: Name, start_time: Option<Stamp> }
    struct CanaryStatus {
        /// Where controllers before 0.9 keep it.
        #[serde(rename = "stableRS")] stable_rs: Name,
        weights: Option<Weights>,
        current_step_analysis_run_status: Option<RunStatus>,
        current_background_analysis_run_status: Option<RunStatus>,
    }
    struct Weights { canary: Weight, stable: Weight, verified: Option<bool> }
    struct Weight { weight: i32, pod_template_hash: Name }
    struct BlueGreenStatus {
        active_selector: Name,
        scale_up_preview_check_point: bool,
        pre_promotion_analysis_run_status: Option<RunStatus>,
        post_promotion_analysis_run_status: Option<RunStatus>,
    }
    struct RunStatus { name: Name, status: Name }
}

/// The status gives generations as text.
pub(super) fn generation(written: Option<&IntOrString>) -> Option<i64> {
    written?.to_string().parse().ok()
}

impl Rollout {
    pub fn fact(&self) -> Workload {
        let Self { metadata, spec, status } = self;
        let own = spec.template.as_ref().filter(|_| spec.workload_ref.is_none());
        let template = Arc::new(own.map(|own| template::with_defaults(own)).unwrap_or_default());
        let conditions: BTreeMap<_, _> = status.conditions.iter().map(|it| (it.kind.clone(), it.fact())).collect();
        let paused = conditions.get("Paused").filter(|paused| paused.status == Some(true));
        Workload {
            // Controllers before 0.10 write a hash there.
            observed_generation: match &status.observed_generation {
                Some(written) => generation(Some(written)).unwrap_or(metadata.generation),
                None => 0,
            },
            revision: metadata.number(REVISION),
            replicas: count(spec.replicas.unwrap_or(1)),
            strategy: self.strategy(),
            paused: spec.paused == Some(true),
            paused_since: paused.map(|paused| paused.since),
            min_ready: seconds(spec.min_ready_seconds.into()),
            progress_deadline: unless_off(spec.progress_deadline_seconds.or(Some(DEFAULT_DEADLINE))).map(seconds),
            history_limit: unless_off(spec.revision_history_limit.or(Some(DEFAULT_HISTORY))),
            status: Counts {
                replicas: count(status.replicas),
                updated: count(status.updated_replicas),
                ready: count(status.ready_replicas),
                available: count(status.available_replicas),
            },
            conditions,
            promotion: Some(Arc::new(self.promotion())),
            ..metadata.workload(Kind::Rollout, &self.selector(), &template)
        }
    }

    fn strategy(&self) -> Strategy {
        let amount = |written: &Option<IntOrString>| written.as_ref()?.to_string().parse().ok();
        let StrategySpec { canary, blue_green } = &self.spec.strategy;
        if let Some(blue_green) = blue_green {
            return Strategy::BlueGreen { unavailable: amount(&blue_green.max_unavailable).unwrap_or(Amount::Pods(0)) };
        }
        let canary = canary.clone().unwrap_or_default();
        // Behind a router, the stable revision keeps all of its pods until the end.
        let surge = canary.traffic_routing.map(|_| Amount::Percent(100)).or(amount(&canary.max_surge));
        Strategy::Canary {
            surge: surge.unwrap_or(Amount::DEFAULT),
            unavailable: amount(&canary.max_unavailable).unwrap_or(Amount::DEFAULT),
        }
    }

    /// With a `workloadRef` the spec may have none, and the status then has the one that the controller found.
    fn selector(&self) -> Selector {
        if let Some(selector) = &self.spec.selector {
            return selector.clone();
        }
        let pairs = self.status.selector.split(',').filter_map(|term| term.split_once('='));
        let plain = pairs.filter(|(key, _)| *key != HASH_LABEL && !key.ends_with('!'));
        Selector { match_labels: plain.map(|(key, value)| (key.into(), value.into())).collect(), ..Selector::default() }
    }

    pub(super) fn condition(&self, kind: &str) -> Option<&Condition> {
        meta::find(&self.status.conditions, kind)
    }
}

/// One that a Rollout owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReplicaSet(deployment::objects::ReplicaSet);

impl ReplicaSet {
    pub fn fact(&self) -> Revision {
        let (metadata, revision) = (&self.0.metadata, self.0.revision(PREFIX));
        let added = metadata.annotations.get(ADDED_METADATA).map(String::as_str);
        Revision {
            hash: metadata.labels.get(HASH_LABEL).cloned().unwrap_or_default(),
            template: Arc::new(template::as_written(&revision.template, added)),
            // Its history can hold its present number too.
            formerly: revision.formerly.iter().copied().filter(|number| *number != revision.number).collect(),
            ..revision
        }
    }
}
