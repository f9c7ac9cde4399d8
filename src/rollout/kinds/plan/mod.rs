//! What-if: how a rollout would go under given settings, by the controller's own rule.

pub(super) mod batches;
mod exclusion;
mod forecast;
mod room;
mod words;

use std::sync::Arc;

use chrono::TimeDelta;
use serde::Serialize;

pub use forecast::{Forecast, Sizes, Wave};
pub use room::{Capacity, Cluster, Fit};
pub use words::Warning;

use crate::rollout::model::budget::Strategy;
use crate::rollout::model::pod::AdmittedSpec;
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::spec;
use crate::rollout::model::spec::{Labels, PodSpec};
use crate::rollout::model::{Kind, Revision};
use crate::rollout::tracker::RevisionPods;
use crate::rollout::tracker::Snapshot;
use crate::rollout::{Count, seconds};

/// The work and the output grow with the replicas.
pub const MOST_REPLICAS: Count = 100_000;
/// For scheduling, pulling and starting, where no pod tells better.
const USUAL_STARTUP: TimeDelta = TimeDelta::seconds(10);

/// Which rollout to play out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Play {
    /// A whole new rollout, which starts with every replica available
    #[default]
    Release,
    /// The rest of the rollout that is in progress
    Rest,
    /// A new rollout that starts before the current one has finished
    Rollover,
}

/// Where a length of time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Given,
    Observed,
    Assumed,
}

/// What one pod counts for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodResources {
    pub requests: Resources,
    pub limits: Resources,
}

impl PodResources {
    pub fn of_spec(spec: &PodSpec) -> Self {
        Self { requests: spec.requests(), limits: spec.limits() }
    }

    fn of_admitted(build: &AdmittedSpec) -> Self {
        let containers = build.containers.iter().map(|container| (container.role, &container.resources));
        let limits = spec::effective_limits(containers, &build.resources, &build.overhead);
        Self { requests: build.requests.clone(), limits }
    }

    /// A real pod also has its injected sidecars and a LimitRange's defaults.
    fn of_revision(revision: &RevisionPods) -> Self {
        revision
            .pods
            .iter()
            .next_back()
            .map_or_else(|| Self::of_spec(&revision.template.spec), |pod| Self::of_admitted(&pod.admitted))
    }
}

/// A revision as it is now.
#[derive(Clone, Debug)]
pub struct StartingRevision {
    pub object: Arc<Revision>,
    pub current: bool,
    /// How many pods the controller wants of it.
    pub pods: Count,
    pub requests: Resources,
    /// How long each of its terminating pods may still take.
    pub leaving: Vec<TimeDelta>,
}

#[derive(Clone, Debug)]
pub struct PlanInput {
    pub kind: Kind,
    pub play: Play,
    pub replicas: Count,
    pub strategy: Strategy,
    pub min_ready: TimeDelta,
    pub deadline: Option<TimeDelta>,
    pub paused: bool,
    /// A StatefulSet does not wait for one pod before it creates the next.
    pub parallel: bool,
    /// From a new pod's creation until it is Ready.
    pub startup: (TimeDelta, Basis),
    /// From an old pod's deletion until it is gone.
    pub shutdown: (TimeDelta, Basis),
    pub spec: PodSpec,
    pub labels: Labels,
    pub pod: PodResources,
    /// What each pod that is replaced requests, where that is known to differ.
    pub old_requests: Option<Resources>,
    /// Oldest first.
    pub revisions: Vec<StartingRevision>,
}

impl PlanInput {
    /// With the API's defaults for whatever is not given.
    pub fn new(replicas: Count, strategy: Strategy, spec: PodSpec) -> Self {
        let probes = spec.containers.iter().flat_map(|c| c.readiness_probe.iter().chain(&c.startup_probe));
        let delay = probes.map(|probe| probe.initial_delay_seconds).max().unwrap_or(0);
        Self {
            kind: Kind::Deployment,
            play: Play::Release,
            replicas,
            strategy,
            min_ready: TimeDelta::zero(),
            deadline: Some(seconds(600)),
            paused: false,
            parallel: false,
            startup: (USUAL_STARTUP + seconds(delay.into()), Basis::Assumed),
            shutdown: (seconds(spec.grace_seconds()), Basis::Assumed),
            pod: PodResources::of_spec(&spec),
            old_requests: Some(spec.requests()).filter(|requests| !requests.0.is_empty()),
            spec,
            labels: Labels::default(),
            revisions: Vec::new(),
        }
    }

    /// For a live workload, with its own template.
    pub fn about(snapshot: &Snapshot) -> Self {
        let workload = &snapshot.workload;
        let plain = Self::new(workload.replicas, workload.strategy, workload.template.spec.clone());
        let pod = snapshot
            .revisions
            .iter()
            .find(|revision| revision.current)
            .map_or_else(|| plain.pod.clone(), PodResources::of_revision);
        let (min_ready, deadline) = (workload.min_ready, workload.progress_deadline);
        Self {
            min_ready,
            deadline,
            paused: workload.paused,
            parallel: workload.ordinals.parallel,
            pod,
            labels: workload.template.labels.clone(),
            ..plain
        }
        .replacing(snapshot)
    }

    /// Takes from a live workload what it has now: its revisions, and what its pods ask for and take to start.
    pub fn replacing(self, snapshot: &Snapshot) -> Self {
        let starting = |revision: &RevisionPods| StartingRevision {
            object: revision.object.clone(),
            current: revision.current,
            pods: revision.size,
            requests: PodResources::of_revision(revision).requests,
            leaving: (revision.pods.iter().filter(|pod| !pod.finished()))
                .filter_map(|pod| Some((pod.deletion?.deadline - snapshot.now).max(TimeDelta::zero())))
                .collect(),
        };
        let serving = snapshot
            .revisions
            .iter()
            .filter(|revision| revision.counts.available > 0)
            .max_by_key(|c| c.counts.available);
        let mut took: Vec<_> = snapshot.pods().filter_map(|(_, pod)| pod.time_to_ready()).collect();
        took.sort_unstable();
        // Ready may have flapped since the start, and then tells nothing; a rollout that slow would have failed.
        took.retain(|took| *took <= snapshot.workload.progress_deadline.unwrap_or(seconds(600)));
        let median = took.get(took.len() / 2).map(|took| (seconds(took.num_seconds().max(1)), Basis::Observed));
        let grace = |revision: &RevisionPods| (seconds(revision.template.spec.grace_seconds()), Basis::Assumed);
        Self {
            startup: median.unwrap_or(self.startup),
            shutdown: serving.map_or(self.shutdown, grace),
            old_requests: serving.map(|revision| PodResources::of_revision(revision).requests),
            kind: snapshot.workload.target.kind,
            revisions: snapshot.revisions.iter().map(starting).collect(),
            ..self
        }
    }

    /// With a cluster, it also says whether the pods fit.
    pub fn answer(self, cluster: Option<Cluster>) -> Result<Plan, InvalidPlan> {
        let forecaster = self.kind.controller().forecaster().map_err(InvalidPlan::Kind)?;
        self.strategy.validate()?;
        let wanted_now: Count = self.revisions.iter().map(|revision| revision.pods).sum();
        if self.replicas.max(wanted_now) > MOST_REPLICAS {
            return Err(InvalidPlan::TooMany);
        }
        let forecast = forecaster(&self);
        let fit = cluster.map(|cluster| Fit::new(&self, &forecast, cluster));
        Ok(Plan { input: self, forecast, fit })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPlan {
    #[error(transparent)]
    Strategy(#[from] crate::rollout::model::budget::Invalid),
    #[error("a plan is limited to {MOST_REPLICAS} replicas")]
    TooMany,
    #[error("{0}")]
    Kind(&'static str),
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub input: PlanInput,
    pub forecast: Forecast,
    pub fit: Option<Fit>,
}

impl Plan {
    /// As far as the room is known.
    pub fn finishes(&self) -> bool {
        let mut spaces = self.fit.iter().flat_map(|fit| &fit.spaces);
        spaces.all(|space| space.holds(self.input.replicas) && !self.sticks_in(space))
    }

    /// Whether no new pod fits, and no old one may stop.
    fn sticks_in(&self, space: &Capacity) -> bool {
        let may_stop = self.forecast.budget.limits.max_unavailable > 0 || self.input.strategy == Strategy::Recreate;
        space.soon == 0 && space.wanted > 0 && !may_stop
    }
}
