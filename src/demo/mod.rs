//! A simulated cluster that plays scenarios, as a source like any other.

mod answers;
mod api;
mod app;
mod cluster;
mod deployment;
mod kinds;
pub mod live;
mod nodes;
mod pod;
mod replica_set;
mod scenario;
mod service;
mod simulation;
#[cfg(test)]
mod tests;

pub use scenario::Scenario;
pub use simulation::{Audience, START, Simulation};

use crate::rollout::{Report, Tracker, seconds};
use crate::source::Delivery;

macro_rules! scenarios {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../assets/scenarios/", $name, ".yaml")))),*] };
}

/// Each one's name and text.
pub const SCENARIOS: &[(&str, &str)] = &scenarios![
    "tour",
    "healthy",
    "no-room",
    "rounding",
    "draining",
    "crash",
    "no-traffic",
    "deadline",
    "recreate",
    "config",
    "self-heal",
    "stateful-set",
    "daemon-set",
    "canary",
    "canary-aborted"
];

/// A simulation stepped by hand, with the Tracker that it feeds. Nothing in it depends on real time.
pub struct Stepper {
    pub simulation: Simulation,
    pub tracker: Tracker,
}

impl Stepper {
    pub fn new(simulation: Simulation) -> Self {
        Self { tracker: Tracker::new(simulation.target()), simulation }
    }

    /// Runs to a second of the story, and reports once the rules have all that they ask for. `tap` sees each delivery.
    pub fn step_to(&mut self, second: i64, mut tap: impl FnMut(&Delivery)) -> Report {
        self.simulation.run_until(START + seconds(second));
        let mut deliveries = self.simulation.take_deliveries();
        loop {
            for delivery in deliveries {
                tap(&delivery);
                self.tracker.apply(delivery.change.map(|object| object.fact()), delivery.at);
            }
            let report = Report::new(&self.tracker, self.simulation.now());
            self.simulation.want(&report.needs);
            deliveries = self.simulation.take_deliveries();
            if deliveries.is_empty() {
                return report;
            }
        }
    }
}

#[cfg(test)]
impl Simulation {
    pub fn built_in(name: &str, audience: Audience) -> Self {
        let (_, text) = SCENARIOS.iter().find(|(known, _)| *known == name).unwrap();
        Self::new(Scenario::parse(text, name).unwrap(), audience).unwrap()
    }
}

#[cfg(test)]
impl Stepper {
    /// A built-in scenario, as someone who has watched it to this second has it.
    pub fn watched(name: &str, audience: Audience, second: i64) -> Self {
        let mut stepper = Self::new(Simulation::built_in(name, audience));
        stepper.simulation.want(&[crate::rollout::model::change::Feed::Events].into());
        (0..=second).for_each(|second| drop(stepper.step_to(second, |_| ())));
        stepper
    }

    pub fn report(&mut self) -> Report {
        self.step_to(0, |_| ())
    }
}
