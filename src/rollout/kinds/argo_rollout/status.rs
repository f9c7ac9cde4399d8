//! Reads a Rollout's strategy and status as a [`Promotion`], by the rules of `utils/rollout` in Argo Rollouts.

use chrono::TimeDelta;

use super::HASH_LABEL;
use super::objects::{BlueGreenSpec, CanarySpec, Rollout, RunStatus, StepSpec, generation};
use crate::rollout::kinds::objects::count;
use crate::rollout::model::meta::{self, Condition};
use crate::rollout::model::promotion::{
    Canary, Pause, Promotion, Routing, Scale, Step, Style, TemplateSource, Trouble, TroubleKind,
};
use crate::rollout::model::spec::IntOrString;
use crate::rollout::{Name, seconds};

const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";

impl Rollout {
    pub(super) fn promotion(&self) -> Promotion {
        let Self { metadata, spec, status } = self;
        let (canary, blue_green) = (spec.strategy.canary.clone().unwrap_or_default(), &spec.strategy.blue_green);
        let (style, steps, step) = blue_green.as_ref().map_or_else(|| self.canary(&canary), |it| self.blue_green(it));
        let runs = [
            &status.canary.current_step_analysis_run_status,
            &status.canary.current_background_analysis_run_status,
            &status.blue_green.pre_promotion_analysis_run_status,
            &status.blue_green.post_promotion_analysis_run_status,
        ];
        let added = blue_green.iter().flat_map(|it| [&it.preview_metadata, &it.active_metadata]);
        let added = added.chain([&canary.canary_metadata, &canary.stable_metadata]).flat_map(|it| it.labels.keys());
        let referenced = metadata.number(WORKLOAD_GENERATION);
        let seen = generation(status.workload_observed_generation.as_ref());
        let is_unpausing = status.controller_pause && status.pause_conditions.is_empty();
        let pauses = status.pause_conditions.iter().map(|pause| Pause {
            is_planned: matches!(pause.reason.as_str(), "CanaryPauseStep" | "BlueGreenPause"),
            since: meta::time(pause.start_time).unwrap_or_default(),
        });
        Promotion {
            style,
            steps,
            step,
            current: status.current_pod_hash.clone(),
            stable: self.stable().clone(),
            is_stale: (is_unpausing && status.abort != Some(true))
                || referenced.zip(seen).is_some_and(|(now, seen)| now != seen),
            has_completed: self.has_completed(),
            pause: pauses.min_by_key(|pause| pause.is_planned),
            trouble: self.trouble(),
            is_skipping: status.promote_full,
            restart: meta::time(spec.restart_at.filter(|_| spec.restart_at != status.restarted_at)),
            analyses: runs.into_iter().flatten().map(|run| run.name.clone()).collect(),
            is_step_inconclusive: has_phase(runs[0], "Inconclusive") && status.controller_pause,
            rollback_window: count(spec.rollback_window.revisions),
            managed_labels: added.cloned().chain([HASH_LABEL.into()]).collect(),
            written_pause: spec.paused,
            written_abort: status.abort,
            source: match &spec.workload_ref {
                Some(it) => {
                    TemplateSource::Reference { kind: it.kind.clone(), name: it.name.clone(), generation: referenced }
                }
                None => TemplateSource::Own(spec.template.clone().unwrap_or_default()),
            },
        }
    }

    fn stable(&self) -> &Name {
        let status = &self.status;
        let known = [&status.stable_rs, &status.canary.stable_rs, &status.blue_green.active_selector];
        known.into_iter().find(|hash| !hash.is_empty()).unwrap_or(&status.stable_rs)
    }

    fn has_completed(&self) -> bool {
        let status = &self.status;
        let replicas = self.spec.replicas.unwrap_or(1);
        let keeps_old_pods = self.spec.strategy.canary.as_ref().is_none_or(|canary| canary.traffic_routing.is_some());
        let is_counted = status.updated_replicas >= replicas
            && status.available_replicas >= status.updated_replicas
            && (keeps_old_pods || status.replicas <= status.updated_replicas);
        // The controller gives this reason only when a Rollout that was healthy loses a pod.
        let was_healthy = self.condition("Progressing").is_some_and(|it| it.reason == "ReplicaSetNotAvailable");
        // A pause by hand hides the phase that it would have.
        let is_healthy =
            if matches!(status.phase.as_str(), "" | "Paused") { is_counted } else { status.phase == "Healthy" };
        !status.current_pod_hash.is_empty() && status.current_pod_hash == *self.stable() && (is_healthy || was_healthy)
    }

    fn trouble(&self) -> Option<Trouble> {
        let status = &self.status;
        let progressing = |reason: &str| self.condition("Progressing").filter(|condition| condition.reason == reason);
        let of = |kind, condition: &Condition| Trouble {
            kind,
            since: condition.fact().updated,
            message: condition.message.clone(),
        };
        let told = None
            .or_else(|| Some(of(TroubleKind::InvalidSpec, self.condition("InvalidSpec")?)))
            .or_else(|| Some(of(TroubleKind::Aborted, progressing("RolloutAborted")?)));
        // An abort that has just been asked for has no condition yet.
        let is_aborting = status.abort == Some(true) && status.current_pod_hash != *self.stable();
        let latest = status.conditions.iter().map(|condition| condition.fact().updated).max();
        let since = latest.or(meta::time(self.metadata.creation_timestamp)).unwrap_or_default();
        let untold = |kind, message: &str| Trouble { kind, since, message: message.into() };
        let kind = match status.message.split(':').next() {
            Some("RolloutAborted") => TroubleKind::Aborted,
            Some("ProgressDeadlineExceeded") => TroubleKind::TimedOut,
            _ => TroubleKind::InvalidSpec,
        };
        told.or_else(|| is_aborting.then(|| untold(TroubleKind::Aborted, "")))
            .or_else(|| Some(of(TroubleKind::TimedOut, progressing("ProgressDeadlineExceeded")?)))
            .or_else(|| (status.phase == "Degraded").then(|| untold(kind, &status.message)))
    }

    fn canary(&self, spec: &CanarySpec) -> (Style, Vec<Step>, usize) {
        let weights = self.status.canary.weights.as_ref();
        let told = weights.iter().flat_map(|weights| [&weights.canary, &weights.stable]);
        let routing = Routing {
            weights: told.map(|told| (told.pod_template_hash.clone(), count(told.weight))).collect(),
            is_unverified: weights.is_some_and(|weights| weights.verified == Some(false)),
            least_pods: count(spec.min_pods_per_replica_set),
        };
        let full_weight = spec.traffic_routing.as_ref().and_then(|routing| routing.max_traffic_weight).unwrap_or(100);
        let canary =
            Canary { full_weight: count(full_weight).max(1), routing: spec.traffic_routing.as_ref().map(|_| routing) };
        let index = (count(self.status.current_step_index) as usize).min(spec.steps.len());
        (Style::Canary(canary), spec.steps.iter().map(step).collect(), index)
    }

    /// Blue-green has no steps in its spec, so these are the stages that its settings make.
    fn blue_green(&self, spec: &BlueGreenSpec) -> (Style, Vec<Step>, usize) {
        let status = &self.status.blue_green;
        let pause = match spec.auto_promotion_seconds {
            _ if spec.auto_promotion_enabled == Some(false) => Some(Step::Pause(None)),
            ..=0 => None,
            wait => Some(Step::Pause(Some(seconds(wait.into())))),
        };
        let has_switched = !status.active_selector.is_empty() && status.active_selector == self.status.current_pod_hash;
        let is_paused = self.status.pause_conditions.iter().any(|pause| pause.reason == "BlueGreenPause");
        let before = &status.pre_promotion_analysis_run_status;
        let has_passed = has_phase(before, "Successful");
        let is_switching = status.scale_up_preview_check_point || has_switched || (has_passed && pause.is_none());
        // Each with whether it has begun.
        let stages = [
            (Some(Step::Preview), true),
            (spec.pre_promotion_analysis.as_ref().map(|_| Step::Analysis), before.is_some()),
            (pause, is_paused || has_passed),
            (Some(Step::Switch), is_switching),
            (spec.post_promotion_analysis.as_ref().map(|_| Step::Analysis), has_switched),
        ];
        let (steps, begun): (Vec<_>, Vec<_>) = stages.into_iter().filter_map(|(it, begun)| Some((it?, begun))).unzip();
        let style = Style::BlueGreen {
            active: status.active_selector.clone(),
            preview_replicas: spec.preview_replica_count.map(count),
        };
        (style, steps, begun.iter().rposition(|begun| *begun).unwrap_or(0))
    }
}

fn has_phase(run: &Option<RunStatus>, phase: &str) -> bool {
    run.as_ref().is_some_and(|run| run.status == phase)
}

fn step(spec: &StepSpec) -> Step {
    match spec {
        StepSpec { set_weight: Some(weight), .. } => Step::Weight(count(*weight)),
        StepSpec { pause: Some(pause), .. } => Step::Pause(pause.duration.as_ref().map(duration)),
        StepSpec { analysis: Some(_), .. } => Step::Analysis,
        StepSpec { experiment: Some(_), .. } => Step::Experiment,
        StepSpec { plugin: Some(plugin), .. } => Step::Plugin(plugin.name.clone()),
        StepSpec { set_canary_scale: Some(scale), .. } => Step::Scale(match (scale.replicas, scale.weight) {
            (Some(pods), _) => Scale::Pods(count(pods)),
            (_, Some(weight)) => Scale::Weight(count(weight)),
            _ => Scale::MatchTraffic,
        }),
        StepSpec { set_header_route: Some(_), .. } | StepSpec { set_mirror_route: Some(_), .. } => Step::Route,
        _ => Step::Unknown,
    }
}

/// Seconds, or such as `1h30m`. The controller calls anything else an invalid spec.
fn duration(written: &IntOrString) -> TimeDelta {
    let text = written.to_string();
    let with_units = || i64::try_from(humantime::parse_duration(&text).ok()?.as_secs()).ok();
    seconds(text.parse().ok().or_else(with_units).unwrap_or(0))
}
