//! Jobs, which run pods until enough of them have succeeded.

pub mod objects;

use super::{Controller, Failure, Forecaster, Progress, controller_revision};
use crate::rollout::Time;
use crate::rollout::model::budget::Budget;
use crate::rollout::model::{Event, Revision, Workload};
use crate::rollout::tracker::{Snapshot, Tracker, generated_from};
use crate::text::{count, span};

pub struct JobController;

impl Controller for JobController {
    fn progress(&self, snapshot: &mut Snapshot, tracker: &Tracker) -> Progress {
        let workload = snapshot.workload.clone();
        let run = workload.run.clone().unwrap_or_default();
        if !run.has_ended() && !workload.paused && snapshot.pods().next().is_none() {
            let missing = 1 - snapshot.current().map_or(0, |revision| revision.size.min(1));
            controller_revision::want_more_pods(snapshot, tracker, missing);
        }
        let next_step = match (run.completed, &run.failure) {
            (Some(at), _) => format!("It took {}.", span(at - workload.created)),
            (_, Some(_)) => "It has failed, and will not be tried again.".into(),
            _ if workload.paused => "It is suspended, so it is not waited for.".into(),
            _ => format!("Waiting for {} to succeed.", count((workload.replicas - run.succeeded).max(1), "pod")),
        };
        let limits = workload.strategy.resolve(workload.replicas);
        let footprint = snapshot.total(|counts| counts.footprint());
        let budget = Budget { unavailable_used: 0, ..Budget::new(limits, 0, run.succeeded, footprint) };
        Progress {
            finished: run.completed.is_some(),
            finished_at: run.completed,
            failure: run.failure.map(|failure| Failure { since: failure.since, summary: "the Job has failed".into() }),
            ..Progress::new(snapshot, budget, next_step)
        }
    }

    fn plainly_complete(&self, workload: &Workload, _: Time) -> bool {
        workload.run.as_ref().is_some_and(|run| run.completed.is_some())
    }

    fn concerns(&self, revision: &Revision, event: &Event) -> bool {
        event.kind == "Pod" && generated_from(&event.name, &revision.name)
    }

    fn forecaster(&self) -> Result<Forecaster, &'static str> {
        Err("a Job runs once, so it has no rollout to plan")
    }
}
