//! Compact, typed facts about a pod.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::rollout::model::quantity::Resources;
use crate::rollout::model::relapse::Relapse;
use crate::rollout::model::spec::{Affinity, Labels, Requirements, Role, Toleration};
use crate::rollout::model::{Condition, Event};
use crate::rollout::{Count, Name, Time, Uid};

/// How long a restarted container must run before it counts as recovered.
pub const RECOVERY: TimeDelta = TimeDelta::minutes(1);
/// Readiness that stays as it is for this long does not flap.
const STEADY: TimeDelta = TimeDelta::minutes(2);
/// An app that is warming up may drop out once or twice.
pub const TOO_MANY_DROPS: Count = 3;

/// What the pods of one revision have in common. Where one owner has pods of several revisions, a label tells them apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodKey {
    pub owner: Uid,
    pub revision_hash: Option<Name>,
}

/// Declared in the order in which a ReplicaSet gives pods up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Pending,
    Unknown,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub uid: Uid,
    pub name: Name,
    /// The object that controls it.
    pub owner: Option<Uid>,
    /// Its `controller-revision-hash` label, unless its generation label puts it under the current revision.
    pub revision_hash: Option<Name>,
    pub generation_labels: Option<Box<GenerationLabels>>,
    pub created: Time,
    pub node: Option<Name>,
    /// While it has no node, the only one that its affinity allows.
    pub pinned_node: Option<Name>,
    pub phase: Phase,
    /// Why the kubelet refused or evicted it.
    pub rejection: Option<Box<Explained>>,
    /// Its DisruptionTarget condition: why something other than its controller ends it.
    pub disruption: Option<Box<Explained>>,
    /// PodScheduled, while it is false.
    pub unscheduled: Option<Box<Unscheduled>>,
    pub scheduled_at: Option<Time>,
    pub ready: bool,
    /// When `ready` last changed.
    pub ready_changed: Option<Time>,
    /// When a container first started and when it was first Ready, as far as was seen.
    pub first_started: Option<Time>,
    pub first_ready: Option<Time>,
    pub readiness_drops: Option<ReadinessDrops>,
    /// The latest time that it stopped being Ready after serving for long.
    pub relapse: Option<Relapse>,
    /// Readiness gates whose condition is not true.
    pub closed_gates: Vec<Name>,
    pub deletion: Option<Deletion>,
    pub deletion_cost: i32,
    pub finalizers: Vec<Name>,
    pub admitted: Arc<AdmittedSpec>,
    /// Init containers first. Empty until the kubelet reports.
    pub containers: Vec<ContainerStatus>,
    /// Its latest warning, the scheduler's aside.
    pub warning: Option<Arc<Event>>,
    /// Its events show that the kubelet is stopping it, with no preStop hook left to run.
    pub signalled: bool,
    /// Its events show that an image had to be pulled.
    pub pulled: bool,
}

/// The labels of a pod that has a `pod-template-generation`, as they are written.
#[derive(Clone, Debug)]
pub struct GenerationLabels {
    pub generation: Name,
    pub hash: Option<Name>,
}

/// The times that a pod was seen to stop being Ready while its containers kept running.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReadinessDrops {
    pub count: Count,
    /// How many of the latest, in a row, came soon after it had turned Ready.
    pub quick: Count,
    /// Before the latest, it had been Ready for no longer than this.
    pub after: TimeDelta,
}

impl ReadinessDrops {
    /// With one more, of a pod that had been Ready for `after`.
    pub fn and_one(self, after: TimeDelta) -> Self {
        Self { count: self.count + 1, quick: if after < STEADY { self.quick + 1 } else { 0 }, after }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Explained {
    pub reason: Name,
    pub message: String,
}

/// Why a pod has no node, and what it asks of one. Admission may have added to what its template asks.
#[derive(Clone, Debug)]
pub struct Unscheduled {
    pub condition: Condition,
    pub gates: Vec<Name>,
    pub nominated_node: Option<Name>,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    pub affinity: Affinity,
}

/// The containers as admitted, with injected sidecars and defaulted requests. A revision's pods share one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AdmittedSpec {
    pub containers: Vec<AdmittedContainer>,
    pub requests: Resources,
    /// Of the pod as a whole.
    pub resources: Requirements,
    pub overhead: Resources,
    /// With those that a RuntimeClass adds.
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AdmittedContainer {
    pub name: Name,
    pub image: Name,
    pub role: Role,
    pub resources: Requirements,
    pub pre_stop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deletion {
    /// `deletionTimestamp`: when the grace period ends, not when it began.
    pub deadline: Time,
    pub grace: TimeDelta,
}

impl Deletion {
    pub fn began(self) -> Time {
        self.deadline - self.grace
    }
}

#[derive(Clone, Debug)]
pub struct ContainerStatus {
    pub name: Name,
    pub role: Role,
    pub ready: bool,
    /// It has passed its startup probe, if it has one.
    pub started: bool,
    pub restarts: Count,
    pub state: ContainerState,
    pub previous: Option<Box<Exit>>,
    /// The first specific pull error, which the kubelet replaces with a generic back-off.
    pub pull_error: Option<Arc<str>>,
    /// The kubelet has said that its postStart hook failed, and it has only ended in the same way since.
    pub post_start_failed: bool,
    /// When the first run began of those, in a row, that were seen to end as the last one did.
    pub ends_alike_since: Option<Time>,
}

#[derive(Clone, Debug)]
pub enum ContainerState {
    Waiting(Box<Explained>),
    Running { since: Time },
    Exited(Box<Exit>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    pub code: i32,
    pub reason: Name,
    pub message: String,
    pub started: Option<Time>,
    pub finished: Option<Time>,
}

impl Exit {
    /// How long the run lasted. A container that never started gives 1970 as its start.
    pub fn lasted(&self) -> Option<TimeDelta> {
        Some(self.finished? - self.started.filter(|started| started.timestamp() > 0)?)
    }

    /// With the same code, after a run about as long.
    fn is_like(&self, other: &Self) -> bool {
        let [one, another] = [self, other].map(|exit| exit.lasted().unwrap_or_default());
        let is_as_long = one.max(another) <= one.min(another) * 2 + TimeDelta::seconds(5);
        (self.code, &self.reason) == (other.code, &other.reason) && is_as_long
    }
}

/// Whether a pull's error is the registry's or the kubelet's limit on how often to pull.
pub fn is_rate_limit(error: &str) -> bool {
    let error = error.to_lowercase();
    ["toomanyrequests", "too many requests", "rate limit", "qps exceeded"].iter().any(|mark| error.contains(mark))
}

impl ContainerStatus {
    pub fn cannot_pull(&self) -> bool {
        self.pull_error.is_some() || self.waiting().is_some_and(|waiting| waiting.reason == "ImagePullBackOff")
    }

    pub fn waiting(&self) -> Option<&Explained> {
        if let ContainerState::Waiting(waiting) = &self.state { Some(waiting) } else { None }
    }

    pub fn running_since(&self) -> Option<Time> {
        if let ContainerState::Running { since } = self.state { Some(since) } else { None }
    }

    pub fn exited(&self) -> Option<&Exit> {
        if let ContainerState::Exited(exit) = &self.state { Some(exit) } else { None }
    }

    /// This run's exit, or else the one before.
    pub fn last_exit(&self) -> Option<&Exit> {
        self.exited().or(self.previous.as_deref())
    }

    fn remember(&mut self, before: &Self) {
        if self.cannot_pull() {
            // A rate limit passes, and may have hidden a lasting error.
            let lasting = before.pull_error.clone().filter(|error| !is_rate_limit(error));
            self.pull_error = lasting.or(self.pull_error.take()).or(before.pull_error.clone());
        }
        // The kubelet loses `lastState` when its garbage collection runs during a restart.
        let has_not_ended_since = (before.restarts..=before.exits()).contains(&self.restarts);
        if self.previous.is_none() && self.running_since().is_some() && has_not_ended_since {
            self.previous = before.last_exit().cloned().map(Box::new);
        }
        let ends_alike = self.last_exit().zip(before.last_exit()).is_none_or(|(now, then)| now.is_like(then));
        if ends_alike {
            self.ends_alike_since = before.ends_alike_since.or(self.ends_alike_since);
            self.post_start_failed |= before.post_start_failed && self.running_since().is_none();
        }
    }

    /// How often it has ended.
    pub fn exits(&self) -> Count {
        self.restarts + Count::from(self.running_since().is_none())
    }

    /// The start of the earliest run that it still tells of. A container that never started gives 1970.
    pub fn earliest_start(&self) -> Option<Time> {
        let exits = self.previous.as_deref().into_iter().chain(self.exited());
        exits.filter_map(|exit| exit.started).chain(self.running_since()).filter(|at| at.timestamp() > 0).min()
    }

    /// Done with, as far as the containers after it are concerned.
    pub fn lets_pod_proceed(&self) -> bool {
        match self.role {
            Role::Init => self.exited().is_some_and(|exit| exit.code == 0),
            Role::Sidecar => self.started,
            Role::Main => true,
        }
    }
}

impl Pod {
    pub fn key(&self) -> Option<PodKey> {
        Some(PodKey { owner: self.owner.clone()?, revision_hash: self.revision_hash.clone() })
    }

    /// The container that is running again after an exit, and has not yet recovered.
    pub fn just_restarted(&self, now: Time) -> Option<&ContainerStatus> {
        let fresh = |container: &ContainerStatus| container.running_since().is_some_and(|at| now - at < RECOVERY);
        self.containers.iter().find(|container| container.previous.is_some() && fresh(container))
    }

    /// Its node, or the only one that it may go to, as with a DaemonSet's pod.
    pub fn intended_node(&self) -> Option<&Name> {
        self.node.as_ref().or(self.pinned_node.as_ref())
    }

    pub fn finished(&self) -> bool {
        self.phase >= Phase::Succeeded
    }

    /// When it last became Ready or not Ready.
    pub fn readiness_since(&self) -> Time {
        self.ready_changed.unwrap_or(self.created)
    }

    /// How long it took to be Ready, unless it has restarted.
    pub fn time_to_ready(&self) -> Option<TimeDelta> {
        Some(self.ready_changed.filter(|_| self.ready && self.restarts() == 0)? - self.created)
    }

    /// Counted by its controller.
    pub fn active(&self) -> bool {
        !self.finished() && self.deletion.is_none()
    }

    /// When it will count, or began to count, as available.
    pub fn available_at(&self, min_ready: TimeDelta) -> Option<Time> {
        (self.ready && self.active()).then(|| self.readiness_since() + min_ready)
    }

    pub fn available(&self, min_ready: TimeDelta, now: Time) -> bool {
        self.available_at(min_ready).is_some_and(|at| min_ready.is_zero() || at <= now)
    }

    pub fn running(&self) -> bool {
        !self.finished() && self.containers.iter().any(|container| container.running_since().is_some())
    }

    pub fn restarts(&self) -> Count {
        self.containers.iter().map(|container| container.restarts).sum()
    }

    /// Ready containers, of those that keep running.
    pub fn ready_of(&self) -> (usize, usize) {
        let ready = self.containers.iter().filter(|c| c.role != Role::Init && c.ready).count();
        (ready, self.admitted.containers.iter().filter(|c| c.role != Role::Init).count())
    }

    /// The STATUS column of `kubectl get pods` (`printPod` in pkg/printers).
    pub fn status(&self) -> String {
        if self.deletion.is_some() && !self.finished() {
            return "Terminating".into();
        }
        let reason = |container: &ContainerStatus| match &container.state {
            ContainerState::Exited(exit) if exit.reason.is_empty() => Some(format!("ExitCode:{}", exit.code)),
            ContainerState::Exited(exit) => Some(exit.reason.to_string()),
            ContainerState::Waiting(waiting) if !matches!(waiting.reason.as_str(), "" | "PodInitializing") => {
                Some(waiting.reason.to_string())
            }
            _ => None,
        };
        let mut main = self.containers.iter().filter(|container| container.role == Role::Main);
        let initialized = main.clone().any(|container| container.waiting().is_none() || container.previous.is_some());
        if let Some((at, held)) =
            self.containers.iter().enumerate().find(|(_, c)| !initialized && !c.lets_pod_proceed())
        {
            let all = self.admitted.containers.iter().filter(|container| container.role != Role::Main).count();
            return format!("Init:{}", reason(held).unwrap_or_else(|| format!("{at}/{all}")));
        }
        let gated = self.unscheduled.as_ref().filter(|u| !u.gates.is_empty()).map(|_| "SchedulingGated".into());
        let rejected = self.rejection.as_ref().map(|rejection| rejection.reason.to_string());
        main.find_map(reason).or(gated).or(rejected).unwrap_or_else(|| format!("{:?}", self.phase))
    }

    pub fn has_pre_stop(&self) -> bool {
        self.admitted.containers.iter().any(|container| container.pre_stop)
    }

    /// Takes in what its events tell, so that a report need not look them up for each pod.
    pub fn note_events(&mut self, events: &[Arc<Event>]) {
        let warning = events.iter().rfind(|event| event.warning && event.reason != "FailedScheduling");
        self.warning = warning.cloned();
        self.pulled |= events.iter().any(|event| event.reason == "Pulling");
        self.signalled = self.deletion.is_some_and(|deletion| {
            let reason = if self.has_pre_stop() { "FailedPreStopHook" } else { "Killing" };
            let sign = events.iter().rfind(|event| event.reason == reason);
            sign.is_some_and(|event| event.last >= deletion.began())
        });
    }

    /// For a pod that has stopped being Ready since its containers started, how long they had run by then.
    pub fn ran_before_drop(&self) -> Option<TimeDelta> {
        let lasting = self.containers.iter().filter(|container| container.role != Role::Init);
        let starts: Option<Vec<_>> = lasting.map(ContainerStatus::running_since).collect();
        let ran = self.ready_changed? - starts?.into_iter().max()?;
        (!self.ready && self.active() && ran > TimeDelta::seconds(1)).then_some(ran)
    }

    pub fn has_flapped(&self) -> bool {
        self.readiness_drops.is_some_and(|drops| drops.quick >= TOO_MANY_DROPS)
    }

    /// It has flapped, and has not yet stayed Ready for clearly longer than the last time, nor stayed unready.
    pub fn is_flapping(&self, now: Time) -> bool {
        let Some((drops, changed)) = self.readiness_drops.zip(self.ready_changed) else { return false };
        self.has_flapped()
            && now - changed <= if self.ready { drops.after * 2 + TimeDelta::seconds(10) } else { STEADY }
    }

    /// Carries over what the newer copy of the object no longer says.
    pub fn remember(&mut self, before: &Self) {
        self.relapse = Relapse::between(before, self);
        self.pulled |= before.pulled;
        self.first_started = before.first_started.or(self.first_started);
        self.first_ready = before.first_ready.or(self.first_ready);
        // The kubelet ends with a delete of zero grace, which rewrites both fields.
        if self.deletion.is_some_and(|deletion| deletion.grace.is_zero()) && before.deletion.is_some() {
            self.deletion = before.deletion;
        }
        self.readiness_drops = match self.readiness_drops {
            Some(drop) if before.ready => {
                let earlier = before.readiness_drops.unwrap_or_default();
                let after = self.ready_changed.zip(before.ready_changed).map_or(drop.after, |(lost, won)| lost - won);
                Some(earlier.and_one(after))
            }
            drop => before.readiness_drops.or(drop),
        };
        for container in &mut self.containers {
            if let Some(before) = before.containers.iter().find(|it| it.name == container.name) {
                container.remember(before);
            }
        }
    }
}

impl Explained {
    /// A reason for waiting that every container passes through.
    pub fn is_normal(&self) -> bool {
        matches!(self.reason.as_str(), "" | "ContainerCreating" | "PodInitializing" | "RestartingAllContainers")
    }
}
