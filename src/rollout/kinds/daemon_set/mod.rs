//! DaemonSets, which keep one pod on each node that matches.

pub mod controller;
mod lost_nodes;
pub mod objects;
mod progress;

use super::plan::batches::{self, Order};
use super::strategies::{SURGE, Strategies, UNAVAILABLE};
use super::{Controller, Forecaster, Progress, controller_revision};
use crate::rollout::Time;
use crate::rollout::model::budget::{Amount, Strategy};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::{Event, Revision, Workload};
use crate::rollout::tracker::{Snapshot, Tracker};

/// The length of the random end of a generated name.
const RANDOM_LETTERS: usize = 5;

const STRATEGIES: Strategies = Strategies {
    field: "updateStrategy",
    settings: [SURGE, UNAVAILABLE],
    rolling: Strategy::ByNode { surge: Amount::Pods(0), unavailable: Amount::Pods(1) },
    other: Strategy::OnDelete,
    gated: None,
    allows_unused_settings: true,
};

pub struct DaemonSetController;

impl Controller for DaemonSetController {
    fn progress(&self, snapshot: &mut Snapshot, tracker: &Tracker) -> Progress {
        controller_revision::progress(snapshot, tracker, |snapshot, _, budget| progress::of(snapshot, tracker, budget))
    }

    fn replacement(&self, snapshot: &Snapshot, pod: &Pod) -> Option<String> {
        let node = pod.intended_node().map_or("its node", |node| node.as_str());
        Some(format!(
            "The controller then makes sure that {node} has a pod, and a new one gets {}.",
            controller_revision::named(snapshot.current())
        ))
    }

    fn strategies(&self) -> Option<&'static Strategies> {
        Some(&STRATEGIES)
    }

    fn is_per_node(&self) -> bool {
        true
    }

    fn plainly_complete(&self, workload: &Workload, now: Time) -> bool {
        // A release may have taken every pod away.
        let emptied = workload.replicas == 0 && workload.generation > 1;
        controller_revision::plainly_complete(workload, now) && workload.misscheduled == 0 && !emptied
    }

    fn concerns(&self, revision: &Revision, event: &Event) -> bool {
        controller_revision::pod_suffix(revision, event).is_some_and(|suffix| suffix.len() == RANDOM_LETTERS)
    }

    fn forecaster(&self) -> Result<Forecaster, &'static str> {
        Ok(|input| {
            let limits = input.strategy.resolve(input.replicas);
            match limits.max_surge {
                0 => batches::forecast(input, limits.max_unavailable, Order::StopFirst),
                surge => batches::forecast(input, surge, Order::StartFirst),
            }
        })
    }
}
