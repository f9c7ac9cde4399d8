//! How many pods a step asks for, by the rules of `utils/replicaset/canary.go` in Argo Rollouts.

use crate::rollout::Count;
use crate::rollout::model::Workload;
use crate::rollout::model::promotion::{Promotion, Scale, Step, Style};

/// The new revision's pods, and the stable one's where they depend on the step.
pub fn wanted(workload: &Workload, promotion: &Promotion) -> (Count, Option<Count>) {
    let replicas = workload.replicas;
    if promotion.running_step().is_none() || promotion.is_skipping {
        return (replicas, None);
    }
    let so_far = || promotion.steps.iter().take(promotion.step + 1).rev();
    let canary = match &promotion.style {
        Style::Canary(canary) => canary,
        Style::BlueGreen { preview_replicas, .. } => {
            let has_switched = so_far().any(|step| *step == Step::Switch);
            return (preview_replicas.filter(|_| !has_switched).unwrap_or(replicas), None);
        }
    };
    let weight = so_far().find_map(|step| if let Step::Weight(weight) = step { Some(*weight) } else { None });
    let (weight, full) = (weight.unwrap_or(0).min(canary.full_weight), canary.full_weight);
    let Some(routing) = &canary.routing else {
        let may_surge = workload.strategy.resolve(replicas).max_surge > 0;
        let (canary, stable) = by_pod_count(replicas, weight, full, may_surge);
        return (canary, Some(stable));
    };
    let share = |weight: Count| match (replicas * weight + full - 1) / full {
        0 => 0,
        pods => pods.max(routing.least_pods),
    };
    match so_far().find_map(|step| if let Step::Scale(scale) = step { Some(*scale) } else { None }) {
        Some(Scale::Pods(pods)) => (pods, None),
        Some(Scale::Weight(weight)) => (share(weight), None),
        Some(Scale::MatchTraffic) | None => (share(weight), None),
    }
}

/// The canary's and the stable pods whose ratio is nearest to `weight` of `full`. Neither gets none if it can be helped.
pub fn by_pod_count(replicas: Count, weight: Count, full: Count, may_surge: bool) -> (Count, Count) {
    let (up, down) = ((replicas * weight + full - 1) / full, replicas * weight / full);
    let may_be_none = weight == 0 || weight == full || (replicas == 1 && !may_surge);
    let may_round_down = |total: Count| (total * weight % full) * 2 != full && (down > 0 || may_be_none);
    let options = [
        (up, replicas, up < replicas || may_be_none),
        (down, replicas, may_round_down(replicas)),
        (up, replicas + 1, may_surge),
        (down, replicas + 1, may_surge && may_round_down(replicas + 1)),
    ];
    let miss = |(pods, total, _): &(Count, Count, bool)| ((pods * full) as f64 / *total as f64 - weight as f64).abs();
    let best = options.into_iter().filter(|option| option.2 && replicas > 0).min_by(|a, b| miss(a).total_cmp(&miss(b)));
    best.map_or((0, replicas), |(pods, total, _)| (pods, total - pods))
}
