//! StatefulSets, whose pods are numbered and replaced from the highest down.

pub mod controller;
pub mod objects;
mod progress;

use std::sync::Arc;

use super::plan::batches::{self, Order};
use super::strategies::{PARTITION, Strategies, UNAVAILABLE};
use super::{Controller, Forecaster, Progress, controller_revision};
use crate::rollout::Time;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::{Event, Revision, Workload};
use crate::rollout::tracker::{Snapshot, Tracker};

const STRATEGIES: Strategies = Strategies {
    field: "updateStrategy",
    settings: [PARTITION, UNAVAILABLE],
    rolling: Strategy::ByOrdinal { unavailable: None, partition: 0 },
    other: Strategy::OnDelete,
    gated: Some(Strategy::Recreate),
    allows_unused_settings: false,
};

pub struct StatefulSetController;

impl Controller for StatefulSetController {
    fn progress(&self, snapshot: &mut Snapshot, tracker: &Tracker) -> Progress {
        controller_revision::progress(snapshot, tracker, progress::of)
    }

    fn outdated_pods(&self, snapshot: &Snapshot, target: &Revision) -> Vec<Arc<Pod>> {
        controller::Slots::new(snapshot, Some(target)).to_delete_by_hand()
    }

    fn replacement(&self, snapshot: &Snapshot, pod: &Pod) -> Option<String> {
        Some(progress::replacement(snapshot, pod))
    }

    fn strategies(&self) -> Option<&'static Strategies> {
        Some(&STRATEGIES)
    }

    fn has_replicas(&self) -> bool {
        true
    }

    fn plainly_complete(&self, workload: &Workload, now: Time) -> bool {
        controller_revision::plainly_complete(workload, now)
    }

    fn concerns(&self, revision: &Revision, event: &Event) -> bool {
        let ordinal = revision.owner.as_ref().and_then(|owner| controller::ordinal(&owner.name, &event.name));
        event.kind == "Pod" && ordinal.is_some()
    }

    fn forecaster(&self) -> Result<Forecaster, &'static str> {
        Ok(|input| {
            let order = if input.parallel { Order::StopFirst } else { Order::StopFirstThenOneByOne };
            let all_at_once = input.strategy == Strategy::Recreate;
            let batch =
                if all_at_once { input.replicas } else { input.strategy.resolve(input.replicas).max_unavailable };
            batches::forecast(input, batch, order)
        })
    }
}
