//! Where a rollout's time went, and which setting would shorten it.

use chrono::TimeDelta;

use crate::rollout::report::Rollout;
use crate::rollout::tracker::{Life, LifeStage};
use crate::rollout::{Time, Tracker};
use crate::text::span;
use crate::tui::state::chart::Window;

const START_UP: [LifeStage; 5] =
    [LifeStage::WaitingForNode, LifeStage::Creating, LifeStage::Pulling, LifeStage::Starting, LifeStage::Ready];

/// Those of the pods that exist, and of the pods that have gone since a time.
pub fn lives(tracker: &Tracker, since: Time, now: Time) -> Vec<Life> {
    let gone = tracker.pod_history.gone.iter().filter(|life| life.latest().1 >= since);
    tracker.lives(now).chain(gone.map(|life| Life::clone(life))).collect()
}

pub fn stage_name(stage: LifeStage) -> &'static str {
    match stage {
        LifeStage::WaitingForNode => "waiting for a node",
        LifeStage::Creating => "creating",
        LifeStage::Pulling => "pulling",
        LifeStage::Starting => "starting",
        LifeStage::Ready => "in minReadySeconds",
        LifeStage::Available => "available",
        LifeStage::NotReadyAgain => "no longer Ready",
        LifeStage::PreStop => "in preStop or after SIGTERM",
        LifeStage::Sigterm => "stopping after SIGTERM",
        LifeStage::Gone => "gone",
        LifeStage::Killed => "killed",
    }
}

/// To follow "This rollout". None where no pod started or stopped in the window.
pub fn sentence(lives: &[Life], rollout: &Rollout, window: Window) -> Option<String> {
    let time_in = |wanted: &dyn Fn(LifeStage) -> bool| {
        let periods = lives.iter().flat_map(|life| life.periods(rollout.now)).filter(|(stage, ..)| wanted(*stage));
        covered(periods.map(|(_, from, to)| (from, to)).collect(), window)
    };
    let starting = time_in(&|stage| START_UP.contains(&stage));
    let total = time_in(&|stage| START_UP.contains(&stage) || matches!(stage, LifeStage::PreStop | LifeStage::Sigterm));
    // Shutdowns count only for the time in which nothing else was going on.
    let start_up = START_UP.map(|stage| (time_in(&|other| other == stage), stage));
    let (longest, stage) = start_up.into_iter().chain([(total - starting, LifeStage::Sigterm)]).max()?;
    let what = match stage {
        LifeStage::Sigterm => "only waiting for pods to stop".into(),
        stage => format!("with pods {}", stage_name(stage)),
    };
    let advice = advice(stage, lives, rollout, window);
    (total >= TimeDelta::seconds(1)).then(|| format!("spent {} of {} {what}: {advice}.", span(longest), span(total)))
}

/// For how long in the window at least one of the periods was running.
fn covered(mut periods: Vec<(Time, Time)>, window: Window) -> TimeDelta {
    periods.sort_unstable();
    let mut total = TimeDelta::zero();
    let mut reached = window.start;
    for (from, to) in periods {
        let to = to.min(window.end);
        total += (to - from.max(reached)).max(TimeDelta::zero());
        reached = reached.max(to);
    }
    total
}

fn advice(stage: LifeStage, lives: &[Life], rollout: &Rollout, window: Window) -> String {
    let (workload, limits) = (&rollout.workload, rollout.budget.limits);
    let any_reached = |stage| lives.iter().any(|life| life.began(stage).is_some_and(|at| at >= window.start));
    let containers = workload.template.spec.containers.iter();
    let probes = containers.flat_map(|container| container.readiness_probe.iter().chain(&container.startup_probe));
    let delay = TimeDelta::seconds(probes.map(|probe| probe.initial_delay_seconds).max().unwrap_or(0).into());
    // Pods that are Ready as soon as the probe may ask were probably ready before.
    let start_ups = lives.iter().filter(|life| life.created() >= window.start);
    let fastest =
        start_ups.filter_map(|life| Some(life.began(LifeStage::Ready)? - life.began(LifeStage::Starting)?)).min();
    // A pod that was deleted before it was ever Ready did not wait on a setting.
    let failed = |life: &Life| {
        let deleted = life.latest().0 >= LifeStage::PreStop;
        life.created() >= window.start && deleted && life.began(LifeStage::Ready).is_none()
    };
    match stage {
        LifeStage::WaitingForNode if workload.target.kind.controller().is_per_node() => {
            "lower requests may shorten that".into()
        }
        LifeStage::WaitingForNode => "lower requests or more nodes may shorten that".into(),
        LifeStage::Creating | LifeStage::Pulling | LifeStage::Starting
            if rollout.state.troubled() || lives.iter().any(failed) =>
        {
            "some never became Ready, so no rollout setting would shorten that".into()
        }
        LifeStage::Creating => "the kubelet was setting up their volumes and network".into(),
        LifeStage::Pulling => "a smaller image, or one that the nodes already have, may shorten that".into(),
        LifeStage::Starting if !delay.is_zero() && fastest.is_some_and(|fastest| fastest <= delay * 2) => {
            format!("a probe's initialDelaySeconds under {} may shorten that", delay.num_seconds())
        }
        LifeStage::Starting if (1..limits.replicas).contains(&(limits.max_surge + limits.max_unavailable)) => {
            let setting = if limits.max_surge > 0 { "maxSurge" } else { "maxUnavailable" };
            format!("a higher {setting} would start more of them at once")
        }
        LifeStage::Starting => "only an app that starts faster would shorten that".into(),
        LifeStage::Ready => format!("a minReadySeconds under {} would shorten that", workload.min_ready.num_seconds()),
        _ if any_reached(LifeStage::Killed) => {
            "some ran until they were killed, so exit on SIGTERM, or lower terminationGracePeriodSeconds".into()
        }
        _ if any_reached(LifeStage::PreStop) => "a shorter preStop hook may shorten that".into(),
        _ => "an app that exits sooner on SIGTERM would shorten that".into(),
    }
}
