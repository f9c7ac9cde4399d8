//! When one pod passed each stage of its life, by its own timestamps.

use chrono::TimeDelta;

use crate::rollout::model::pod::{Pod, PodKey};
use crate::rollout::model::spec::Role;
use crate::rollout::{Name, Time};

/// Declared in the order in which a pod passes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LifeStage {
    WaitingForNode,
    /// On a node, with no container started: the kubelet mounts volumes and sets up the network.
    Creating,
    /// In place of `Creating`, where an image had to be pulled too.
    Pulling,
    Starting,
    /// Ready, but not yet for `minReadySeconds`.
    Ready,
    Available,
    NotReadyAgain,
    /// Deleted, with a preStop hook. The API does not show when SIGTERM follows.
    PreStop,
    Sigterm,
    Gone,
    Killed,
}

#[derive(Clone, Debug)]
pub struct Life {
    pub name: Name,
    pub key: PodKey,
    /// When each stage that it has reached began. Never empty, and the times never go back.
    stages: Vec<(LifeStage, Time)>,
}

impl Life {
    /// None for a pod without an owner. `gone` says that the pod has just left the API.
    pub fn of(pod: &Pod, min_ready: TimeDelta, now: Time, gone: bool) -> Option<Self> {
        let deleted = pod.deletion.map(|deletion| deletion.began());
        // Of a pod that was first seen in its shutdown, only the loss of its readiness tells that it had served.
        let had_served = deleted.is_some() && pod.ready_changed >= deleted && pod.ready_changed > pod.first_started;
        let first_ready = pod.first_ready.or(pod.first_started.filter(|_| had_served));
        let lost_readiness = pod.ready_changed.filter(|_| first_ready.is_some() && !pod.ready);
        let available = first_ready.map(|at| at + min_ready);
        let running = [
            (if pod.pulled { LifeStage::Pulling } else { LifeStage::Creating }, pod.scheduled_at),
            (LifeStage::Starting, pod.first_started),
            (LifeStage::Ready, first_ready),
            (LifeStage::Available, available.filter(|at| min_ready.is_zero() || *at <= lost_readiness.unwrap_or(now))),
            (LifeStage::NotReadyAgain, lost_readiness),
        ];
        let mut life = Self { name: pod.name.clone(), key: pod.key()?, stages: Vec::with_capacity(7) };
        life.reach(LifeStage::WaitingForNode, pod.created);
        for (stage, at) in running {
            if let Some(at) = at.filter(|at| deleted.is_none_or(|deleted| *at < deleted)) {
                life.reach(stage, at);
            }
        }
        if let Some(deleted) = deleted {
            life.reach(if pod.has_pre_stop() { LifeStage::PreStop } else { LifeStage::Sigterm }, deleted);
        }
        if gone || pod.finished() {
            let containers = pod.containers.iter().filter(|container| container.role != Role::Init);
            let exits = containers.filter_map(|container| container.exited());
            let stopped = exits.clone().filter_map(|exit| exit.finished).max().filter(|_| !pod.running());
            let killed = pod.deletion.is_some_and(|deletion| match stopped {
                Some(at) => Some(at) >= deleted && exits.clone().any(|exit| exit.code == 137),
                None => pod.running() && now >= deletion.deadline && !deletion.grace.is_zero(),
            });
            let unreported = if gone { now } else { pod.readiness_since() };
            life.reach(if killed { LifeStage::Killed } else { LifeStage::Gone }, stopped.unwrap_or(unreported));
        }
        Some(life)
    }

    fn reach(&mut self, stage: LifeStage, at: Time) {
        let latest = self.stages.last().map_or(at, |(_, latest)| *latest);
        self.stages.push((stage, at.max(latest)));
    }

    pub fn stages(&self) -> &[(LifeStage, Time)] {
        &self.stages
    }

    pub fn created(&self) -> Time {
        self.stages.first().map_or_else(Time::default, |(_, at)| *at)
    }

    /// The stage that it is in, and since when.
    pub fn latest(&self) -> (LifeStage, Time) {
        self.stages.last().copied().unwrap_or((LifeStage::Gone, Time::default()))
    }

    pub fn began(&self, stage: LifeStage) -> Option<Time> {
        self.stages.iter().find(|(reached, _)| *reached == stage).map(|(_, at)| *at)
    }

    /// Each stage with its start and its end. The latest ends `now`.
    pub fn periods(&self, now: Time) -> impl Iterator<Item = (LifeStage, Time, Time)> {
        let ends = self.stages.iter().skip(1).map(|(_, at)| *at).chain([now]);
        self.stages.iter().zip(ends).map(|((stage, from), to)| (*stage, *from, to.max(*from)))
    }
}
