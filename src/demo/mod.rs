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
    "release",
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

/// A simulation stepped by hand, with the Trackers that it feeds. Nothing in it depends on real time.
pub struct Stepper {
    pub simulation: Simulation,
    /// One for each workload.
    pub trackers: Vec<Tracker>,
}

impl Stepper {
    pub fn new(simulation: Simulation) -> Self {
        Self { trackers: simulation.targets().into_iter().map(Tracker::new).collect(), simulation }
    }

    /// Runs to a second of the story, and reports on each workload once its rules have all that they ask for.
    /// `tap` sees each delivery, with the place of its workload.
    pub fn step_each_to(&mut self, second: i64, mut tap: impl FnMut(usize, &Delivery)) -> Vec<Report> {
        self.simulation.run_until(START + seconds(second));
        let report = |(at, (cluster, tracker)): (usize, (&mut cluster::Cluster, &mut Tracker))| {
            let mut deliveries = cluster.api.take_deliveries();
            loop {
                for delivery in deliveries {
                    tap(at, &delivery);
                    tracker.apply(delivery.change.map(|object| object.fact()), delivery.at);
                }
                let report = Report::new(tracker, cluster.api.now);
                cluster.want(&report.needs);
                deliveries = cluster.api.take_deliveries();
                if deliveries.is_empty() {
                    return report;
                }
            }
        };
        self.simulation.clusters.iter_mut().zip(&mut self.trackers).enumerate().map(report).collect()
    }
}

#[cfg(test)]
impl Simulation {
    /// Of the first workload.
    pub fn take_deliveries(&mut self) -> Vec<Delivery> {
        self.clusters[0].api.take_deliveries()
    }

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

    /// The report of the first workload.
    pub fn step_to(&mut self, second: i64, mut tap: impl FnMut(&Delivery)) -> Report {
        self.step_each_to(second, |_, delivery| tap(delivery)).remove(0)
    }

    pub fn report(&mut self) -> Report {
        self.step_to(0, |_| ())
    }
}
