//! Plays out a rollout that replaces pods where they are, a batch at a time.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::{Forecast, PlanInput, Play, Sizes, Wave};
use crate::rollout::Count;
use crate::rollout::model::budget::{Budget, Strategy};
use crate::rollout::model::quantity::Resources;

/// The order of things within one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The old pods stop, and when they are gone the new ones start together.
    StopFirst,
    /// The same, but each new pod starts only when the one before it is available.
    StopFirstThenOneByOne,
    /// The new pods start, and when they are available the old ones stop.
    StartFirst,
}

/// What happens at one instant.
#[derive(Clone, Copy, Default)]
struct Moment {
    started: Count,
    became_available: Count,
    stopped: Count,
    gone: Count,
}

pub fn forecast(input: &PlanInput, batch: Count, order: Order) -> Forecast {
    let kept = if input.strategy == Strategy::OnDelete { input.replicas } else { input.strategy.partition() };
    let current = input.revisions.iter().find(|revision| revision.current && input.play == Play::Rest);
    let updated = current.map_or(0, |current| current.pods).min(input.replicas);
    let (start, stop) = (input.startup.0 + input.min_ready, input.shutdown.0);
    let mut moments = BTreeMap::<TimeDelta, Moment>::new();
    let mut now = TimeDelta::zero();
    let mut left = input.replicas - updated - kept;
    while left > 0 {
        let pods = left.min(batch.max(1));
        left -= pods;
        let stops_at = if order == Order::StartFirst { now + start } else { now };
        moments.entry(stops_at).or_default().stopped += pods;
        moments.entry(stops_at + stop).or_default().gone += pods;
        if order != Order::StartFirst {
            now += stop;
        }
        let together = if order == Order::StopFirstThenOneByOne { 1 } else { pods };
        for _ in 0..pods / together {
            moments.entry(now).or_default().started += together;
            now += start;
            moments.entry(now).or_default().became_available += together;
        }
    }
    tally(input, Sizes { new: updated, old: input.replicas - updated }, &moments)
}

fn tally(input: &PlanInput, sizes: Sizes, moments: &BTreeMap<TimeDelta, Moment>) -> Forecast {
    let limits = input.strategy.resolve(input.replicas);
    let mut wave = Wave { sizes, available: input.replicas, ..Wave::default() };
    let mut forecast = Forecast::starting_from(Budget::new(limits, 0, input.replicas, 0));
    for (&at, moment) in [(&TimeDelta::zero(), &Moment::default())].into_iter().chain(moments) {
        if wave.available == 0 && input.replicas > 0 {
            forecast.outage += at - wave.at;
        }
        wave = Wave {
            at,
            started: moment.started,
            stopped: moment.stopped,
            sizes: Sizes { new: wave.sizes.new + moment.started, old: wave.sizes.old - moment.stopped },
            available: wave.available + moment.became_available - moment.stopped,
            terminating: wave.terminating + moment.stopped - moment.gone,
        };
        if moment.started + moment.stopped > 0 {
            forecast.steps.push(wave.sizes);
            forecast.waves.push(wave);
        }
        if moment.became_available > 0 {
            forecast.rolled_out = at;
        }
        forecast.drained = at;
        forecast.counted = forecast.counted.max(wave.sizes.new + wave.sizes.old);
        let Budget { available, footprint, .. } = forecast.budget;
        forecast.budget =
            Budget::new(limits, forecast.counted, available.min(wave.available), footprint.max(wave.pods()));
        let mut held = Resources::default();
        held.add_times(&input.pod.requests, wave.sizes.new as usize);
        held.add_times(
            input.old_requests.as_ref().unwrap_or(&input.pod.requests),
            (wave.sizes.old + wave.terminating) as usize,
        );
        forecast.peak.raise_to(&held);
    }
    forecast
}
