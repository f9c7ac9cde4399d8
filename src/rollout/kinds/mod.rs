//! How each kind's controller behaves. All that is particular to a kind is in its folder, behind [`Controller`].

pub mod argo_rollout;
pub mod controller_revision;
pub mod daemon_set;
pub mod deployment;
pub mod edit;
pub mod job;
pub mod objects;
pub mod places;
pub mod plan;
pub mod registry;
pub mod replica_set;
pub mod stateful_set;
pub mod steps;
pub mod strategies;

use std::sync::Arc;

use super::model::budget::{Amount, Budget, Invalid, Strategy};
use super::model::pod::Pod;
use super::model::{Condition, Count, Event, Name, Revision, Time, Workload};
use super::tracker::{Snapshot, Tracker};
use edit::{Edit, GuardedPatch};
use places::Places;
use plan::{Forecast, PlanInput};
pub use registry::{RevisionObject, WorkloadObject};
use steps::Steps;
use strategies::Strategies;

/// What the layers below need to know of a kind.
pub trait Controller: Sync {
    /// How far the rollout has come, and what the controller does next. It also adds to the snapshot the pods that
    /// the controller wants and has not made, where the revisions do not say.
    fn progress(&self, snapshot: &mut Snapshot, tracker: &Tracker) -> Progress;

    fn program(&self) -> Program {
        Program { name: "kube-controller-manager", namespace: "kube-system" }
    }

    /// Whether it has `spec.paused` and a progress deadline.
    fn can_pause(&self) -> bool {
        false
    }

    /// The pods that the controller would wait for, and never replace, if `target` were the current revision.
    fn outdated_pods(&self, _snapshot: &Snapshot, _target: &Revision) -> Vec<Arc<Pod>> {
        Vec::new()
    }

    /// What takes the place of this pod if it is deleted, as a sentence. None where deleting it is no remedy.
    fn replacement(&self, _snapshot: &Snapshot, _pod: &Pod) -> Option<String> {
        None
    }

    /// Its RollingUpdate strategy with these settings, and otherwise like `from`.
    fn rolling(&self, from: Strategy, surge: Amount, unavailable: Amount) -> Result<Strategy, Invalid> {
        let Some(strategies) = self.strategies() else { return Ok(from) };
        if !surge.is_zero() && !strategies.has_surge() {
            return Err(Invalid::NoSurge);
        }
        let unavailable = Some(unavailable).filter(|amount| *amount != strategies.rolling.amounts().1);
        Ok(strategies.rolling_with(Some(surge), unavailable, from.partition()))
    }

    /// None for a kind that has no RollingUpdate.
    fn strategies(&self) -> Option<&'static Strategies> {
        None
    }

    /// Whether a new revision takes over step by step, so that its workloads have a `promotion`.
    fn has_steps(&self) -> bool {
        false
    }

    /// What makes a write to a workload that has steps.
    fn patches(&self, _workload: &Workload, _edit: &Edit) -> Vec<GuardedPatch> {
        Vec::new()
    }

    /// Whether it has `spec.replicas`.
    fn has_replicas(&self) -> bool {
        false
    }

    /// The pods that stay available once the controller has followed a change of `spec.replicas`, where it can be told.
    fn available_after_scaling(&self, _snapshot: &Snapshot, _after: &Workload) -> Option<Count> {
        None
    }

    /// Whether each pod is meant for one node, so that room elsewhere is of no use to it.
    fn is_per_node(&self) -> bool {
        false
    }

    /// Whether the workload alone shows that all is well, so that its pods need not be read.
    fn plainly_complete(&self, workload: &Workload, now: Time) -> bool;

    /// Whether an event may be about this revision or one of its pods, which may be long gone. It goes by names, which
    /// tell revisions apart only where they own their pods.
    fn concerns(&self, revision: &Revision, event: &Event) -> bool;

    /// The workload's annotations that an undo to `target` sets, or with `None` removes.
    fn annotations_after_undo(&self, _workload: &Workload, _target: &Revision) -> Vec<(Name, Option<String>)> {
        Vec::new()
    }

    /// What plays a rollout out by the controller's rule, or why nothing does.
    fn forecaster(&self) -> Result<Forecaster, &'static str>;
}

pub type Forecaster = fn(&PlanInput) -> Forecast;

/// What runs a controller, and where it usually is.
pub struct Program {
    pub name: &'static str,
    pub namespace: &'static str,
}

#[derive(Clone, Debug)]
pub struct Progress {
    pub budget: Budget,
    /// The rollout has ended, whatever has happened to its pods since.
    pub finished: bool,
    pub finished_at: Option<Time>,
    /// The controller has given up.
    pub failure: Option<Failure>,
    /// The controller does nothing until somebody lets it go on.
    pub paused: bool,
    /// None while the controller has a step to take.
    pub waiting: Option<Waiting>,
    /// What the controller does next or waits for, as a sentence.
    pub next_step: String,
    pub deadline: Deadline,
    /// The old pods that are likely to be stopped next.
    pub next_to_stop: Vec<Arc<Pod>>,
    /// Why the API server will not create the new revision's object.
    pub revision_refused: Option<Condition>,
    /// New pods start while old ones run, so an old one can be in a new one's way.
    pub overlaps: bool,
    /// Why older pods stay, once it has gone as far as it was told to.
    pub held: Option<String>,
    /// Pods of older revisions that are not Ready, and that the controller waits for.
    pub awaited_old_pods: Vec<Arc<Pod>>,
    /// So many pods are not made until an earlier one is Ready.
    pub withheld: Count,
    /// So many old pods are not available, and are replaced together, whatever the budget.
    pub replaced_at_once: Count,
    /// It wants a pod on each node that matches, and none does.
    pub matches_no_node: bool,
    /// A pod's replacement has its name, and so cannot be made while the pod is listed.
    pub reuses_names: bool,
    /// The nodes that were down before the release, and that it goes on without.
    pub skipped_nodes: Vec<Name>,
    /// It needs the nodes to tell which those are.
    pub may_have_lost_node: bool,
    /// Empty where pods have no fixed places.
    pub places: Places,
    pub steps: Option<Steps>,
}

impl Progress {
    /// With nothing to wait for and nothing particular to tell.
    fn new(snapshot: &Snapshot, budget: Budget, next_step: String) -> Self {
        Self {
            budget,
            finished: snapshot.has_completed(),
            finished_at: None,
            failure: None,
            paused: snapshot.workload.paused,
            waiting: None,
            next_step,
            deadline: Deadline::Idle,
            next_to_stop: Vec::new(),
            revision_refused: None,
            overlaps: false,
            held: None,
            awaited_old_pods: Vec::new(),
            withheld: 0,
            replaced_at_once: 0,
            matches_no_node: false,
            reuses_names: false,
            skipped_nodes: Vec::new(),
            may_have_lost_node: false,
            places: Places::new(),
            steps: None,
        }
    }

    pub fn skips(&self, pod: &Pod) -> bool {
        pod.intended_node().is_some_and(|node| self.skipped_nodes.contains(node))
    }

    /// Under a strategy that rolltop does not know, it says nothing of the controller's next step.
    pub fn without_guessing(self, snapshot: &Snapshot) -> Self {
        if snapshot.workload.strategy != Strategy::Unknown || self.finished {
            return self;
        }
        let next_step = "rolltop does not know this update strategy, so it cannot say what the controller does next.";
        Self {
            waiting: Some(Waiting::LastPods(self.budget.unavailable_used)),
            finished: false,
            deadline: self.deadline,
            failure: self.failure,
            revision_refused: self.revision_refused,
            ..Self::new(snapshot, self.budget, next_step.into())
        }
    }
}

pub const NO_ROLLBACK: &str = "The progress deadline has passed. Nothing rolls back by itself.";

/// A controller's own verdict that a workload has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub since: Time,
    pub summary: String,
}

/// What a controller waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    Resume,
    /// So many more new pods must be available before an old one may stop.
    NewPods(Count),
    /// So many old pods must be gone before the next new one starts.
    OldPods(Count),
    /// No old pod is left, and so many new pods are not yet available.
    LastPods(Count),
    Nothing,
}

/// The progress deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// The controller is not running one.
    Idle,
    Running(Time),
    Passed(Time),
}
