//! Plays a rollout out, with the controller acting after each single pod that becomes available.

use std::collections::{BTreeMap, VecDeque};

use chrono::TimeDelta;

use crate::rollout::Count;
use crate::rollout::kinds::deployment::controller::{DeploymentState, Resize, SyncStep};
use crate::rollout::kinds::plan::{Forecast, PlanInput, Play, Sizes, Wave};
use crate::rollout::kinds::replica_set::ReplicaSetState;
use crate::rollout::model::budget::Budget;
use crate::rollout::model::quantity::Resources;

/// A ReplicaSet when the forecast begins.
struct StartingSet {
    set: ReplicaSetState,
    current: bool,
    requests: Resources,
    leaving: Vec<TimeDelta>,
}

struct Playthrough<'a> {
    input: &'a PlanInput,
    state: DeploymentState,
    /// In step with `state.sets`: what each pod requests, and how many are terminating.
    requests: Vec<Resources>,
    terminating: Vec<Count>,
    now: TimeDelta,
    /// When each new pod becomes available, soonest first.
    arrivals: VecDeque<TimeDelta>,
    /// How many pods of which set are gone by when.
    departures: BTreeMap<(TimeDelta, usize), Count>,
    forecast: Forecast,
}

pub fn of(input: &PlanInput) -> Forecast {
    let mut playthrough = Playthrough::new(input);
    loop {
        playthrough.control();
        let arrival = playthrough.arrivals.front().copied();
        let departure = playthrough.departures.first_key_value().map(|((at, _), _)| *at);
        let Some(next) = arrival.into_iter().chain(departure).min() else { return playthrough.forecast };
        if playthrough.available() == 0 && input.replicas > 0 {
            playthrough.forecast.outage += next - playthrough.now;
        }
        playthrough.now = next;
        playthrough.forecast.drained = next;
        if departure == Some(next) { playthrough.depart() } else { playthrough.arrive() }
    }
}

impl<'a> Playthrough<'a> {
    fn new(input: &'a PlanInput) -> Self {
        let PlanInput { replicas, strategy, .. } = *input;
        let limits = strategy.resolve(replicas);
        let settled = [StartingSet {
            set: ReplicaSetState {
                size: replicas,
                available: replicas,
                sized_for: Some(replicas),
                sized_within: Some(limits.ceiling()),
            },
            current: false,
            requests: input.old_requests.as_ref().unwrap_or(&input.pod.requests).clone(),
            leaving: Vec::new(),
        }];
        let live = input.revisions.iter().map(|revision| StartingSet {
            set: ReplicaSetState::from(&*revision.object),
            current: revision.current,
            requests: revision.requests.clone(),
            leaving: revision.leaving.clone(),
        });
        let sets: Vec<_> = if input.play == Play::Release { settled.into() } else { live.collect() };
        let new = sets.iter().position(|starting_set| starting_set.current && input.play == Play::Rest);
        let capped = |starting_set: &StartingSet| ReplicaSetState {
            available: starting_set.set.available.min(starting_set.set.size),
            ..starting_set.set
        };
        let state = DeploymentState {
            replicas,
            strategy,
            paused: false,
            sets: sets.iter().map(capped).collect(),
            new,
            old_pods: 0,
        };
        let mut departures = BTreeMap::new();
        for (at, starting_set) in sets.iter().enumerate() {
            starting_set.leaving.iter().for_each(|left| *departures.entry((*left, at)).or_default() += 1);
        }
        let starting = new.and_then(|new| state.sets.get(new)).map_or(0, |set| set.size - set.available);
        let mut playthrough = Self {
            input,
            requests: sets.iter().map(|starting_set| starting_set.requests.clone()).collect(),
            terminating: sets.iter().map(|starting_set| starting_set.leaving.len() as Count).collect(),
            state,
            now: TimeDelta::zero(),
            arrivals: VecDeque::new(),
            departures,
            forecast: Forecast::starting_from(Budget::new(limits, 0, Count::MAX, 0)),
        };
        playthrough.start(starting);
        playthrough.measure();
        playthrough
    }

    fn available(&self) -> Count {
        self.state.sets.iter().map(|set| set.available).sum()
    }

    fn start(&mut self, pods: Count) {
        let available_at = self.now + self.input.startup.0 + self.input.min_ready;
        self.arrivals.extend((0..pods).map(|_| available_at));
    }

    fn arrive(&mut self) {
        self.arrivals.pop_front();
        if let Some(set) = self.state.new.and_then(|new| self.state.sets.get_mut(new)) {
            set.available += 1;
        }
        self.forecast.rolled_out = self.now;
    }

    fn depart(&mut self) {
        if let Some(((_, set), pods)) = self.departures.pop_first()
            && let Some(terminating) = self.terminating.get_mut(set)
        {
            *terminating -= pods;
        }
    }

    /// Lets the controller act until it waits.
    fn control(&mut self) {
        loop {
            let sets = self.state.sets.iter().zip(&self.terminating).enumerate();
            let old = sets.filter(|(at, _)| Some(*at) != self.state.new);
            self.state.old_pods = old.map(|(_, (set, terminating))| set.size + terminating).sum();
            match self.state.next_step() {
                SyncStep::Wait(_) => return self.close_wave(),
                SyncStep::Roll(resizes) | SyncStep::Scale(resizes) => {
                    for resize in resizes {
                        self.resize(resize);
                    }
                }
                SyncStep::Create { size } => {
                    self.state.take(&SyncStep::Create { size: 0 });
                    self.requests.push(self.input.pod.requests.clone());
                    self.terminating.push(0);
                    self.resize(Resize { set: self.state.sets.len() - 1, to: size });
                }
            }
        }
    }

    fn resize(&mut self, resize: Resize) {
        let by = resize.to - self.state.sets.get(resize.set).map_or(0, |set| set.size);
        self.state.take(&SyncStep::Roll(vec![resize]));
        let (started, stopped) = (by.max(0), (-by).max(0));
        if by == 0 {
            return;
        }
        // Only the new set's pods are taken to start well, and those still starting are the first to be stopped.
        if self.state.new == Some(resize.set) {
            self.start(started);
            self.arrivals.truncate(self.arrivals.len().saturating_sub(stopped as usize));
        }
        if let Some(terminating) = self.terminating.get_mut(resize.set).filter(|_| stopped > 0) {
            *terminating += stopped;
            *self.departures.entry((self.now + self.input.shutdown.0, resize.set)).or_default() += stopped;
        }
        let new = self.state.new.and_then(|new| self.state.sets.get(new)).map_or(0, |set| set.size);
        let sizes = Sizes { new, old: self.state.desired() - new };
        self.forecast.steps.push(sizes);
        let wave = self.forecast.waves.pop_if(|wave| wave.at == self.now).unwrap_or_default();
        let (started, stopped) = (wave.started + started, wave.stopped + stopped);
        self.forecast.waves.push(Wave { at: self.now, started, stopped, sizes, ..wave });
        // Pods that stop at once are gone before the next ones are counted.
        while self.departures.first_key_value().is_some_and(|((at, _), _)| *at <= self.now) {
            self.depart();
        }
        self.measure();
    }

    fn close_wave(&mut self) {
        let (available, terminating) = (self.available(), self.terminating.iter().sum());
        if let Some(wave) = self.forecast.waves.last_mut().filter(|wave| wave.at == self.now) {
            wave.available = available;
            wave.terminating = terminating;
        }
    }

    fn measure(&mut self) {
        let (mut footprint, mut held) = (0, Resources::default());
        for ((set, terminating), requests) in self.state.sets.iter().zip(&self.terminating).zip(&self.requests) {
            let pods = set.size + terminating;
            footprint += pods;
            held.add_times(requests, pods as usize);
        }
        let (available, Forecast { budget, counted, peak, .. }) = (self.available(), &mut self.forecast);
        *counted = self.state.desired().max(*counted);
        *budget =
            Budget::new(budget.limits, *counted, available.min(budget.available), footprint.max(budget.footprint));
        peak.raise_to(&held);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert, prop_assert_eq, proptest};

    use super::*;
    use crate::rollout::kinds::plan::Basis;
    use crate::rollout::model::budget::tests::amount;
    use crate::rollout::model::budget::{Amount, Strategy};
    use crate::rollout::model::quantity::Quantity;
    use crate::rollout::seconds;

    fn forecast(replicas: Count, strategy: Strategy, startup: i64, shutdown: i64) -> Forecast {
        let mut input = PlanInput::new(replicas, strategy, Default::default());
        input.startup = (seconds(startup), Basis::Given);
        input.shutdown = (seconds(shutdown), Basis::Given);
        input.pod.requests.0.insert("cpu".into(), Quantity(500));
        of(&input)
    }

    const ONE_BY_ONE: Strategy = Strategy::Rolling { surge: Amount::Pods(1), unavailable: Amount::Pods(0) };

    #[test]
    fn terminating_pods_take_the_peak_past_the_surge() {
        let peak = |shutdown| forecast(6, ONE_BY_ONE, 10, shutdown).budget.footprint;
        assert_eq!([0, 5, 10, 11, 25, 300].map(peak), [7, 8, 8, 9, 10, 12]);
        let slow = forecast(6, ONE_BY_ONE, 10, 300);
        assert_eq!((slow.peak.get("cpu"), slow.rolled_out, slow.drained), (Quantity(6000), seconds(60), seconds(360)));
    }

    #[test]
    fn recreate_is_down_for_a_shutdown_and_a_start() {
        let forecast = forecast(3, Strategy::Recreate, 10, 30);
        assert_eq!(forecast.steps, [Sizes { new: 0, old: 0 }, Sizes { new: 3, old: 0 }]);
        assert_eq!((forecast.outage, forecast.budget.available, forecast.budget.footprint), (seconds(40), 0, 3));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn every_pod_is_replaced_once_within_the_budgets(
            replicas in 1..80_i64, surge in amount(), unavailable in amount(), startup in 0..20_i64, shutdown in 0..60_i64,
        ) {
            let Forecast { steps, waves, budget, .. } = forecast(replicas, Strategy::Rolling { surge, unavailable }, startup, shutdown);
            prop_assert_eq!(steps.last(), Some(&Sizes { new: replicas, old: 0 }));
            let moved = waves.iter().fold((0, 0), |(started, stopped), wave| (started + wave.started, stopped + wave.stopped));
            prop_assert_eq!(moved, (replicas, replicas));
            prop_assert!(budget.surge_used <= budget.limits.max_surge && budget.available == budget.limits.floor());
            prop_assert!(budget.footprint <= 2 * replicas && waves.iter().all(|wave| wave.pods() <= budget.footprint));
        }
    }
}
