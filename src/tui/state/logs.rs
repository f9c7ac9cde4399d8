//! The log viewer: one container of one or more pods, merged by time, in a bounded buffer.

use std::collections::VecDeque;
use std::sync::Arc;

use super::board::Subject;
use super::pager::Pager;
use super::pages::{pods_of, suffix};
use super::{Effect, Ticket};
use crate::document::line::{Ink, line};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::spec::Role;
use crate::rollout::report::Rollout;
use crate::rollout::{Name, Time};
use crate::source::{LogLine, LogRequest};
use crate::text::count;

const MOST_LINES: usize = 10_000;
/// Each is a connection to the API server and on to a kubelet.
const MOST_PODS: usize = 16;

pub struct Logs {
    pub subject: Subject,
    pub container: Name,
    pub previous: bool,
    pub pager: Pager,
    pub ticket: Ticket,
    followed: Vec<Name>,
    /// How many of the subject's pods are on a node, and so may have a log.
    candidates: usize,
    times: VecDeque<Time>,
}

impl Logs {
    /// Without a container named, the one at fault or else the first. The error says why there is nothing to show.
    pub fn new(
        subject: Subject,
        container: Option<Name>,
        previous: bool,
        rollout: &Rollout,
        ticket: Ticket,
    ) -> Result<Self, &'static str> {
        rollout.learn_secrets();
        let pods = candidates(&subject, previous, rollout);
        let pod = pods.first().ok_or(if previous {
            "No container here has crashed."
        } else {
            "No pod here is on a node, so there is no log."
        })?;
        let crashed = pod.containers.iter().find(|c| !c.ready && c.last_exit().is_some_and(|exit| exit.code != 0));
        let restarted = || pod.containers.iter().find(|c| previous && c.previous.is_some());
        let held = || pod.containers.iter().find(|c| !c.lets_pod_proceed());
        let first = || pod.admitted.containers.iter().find(|c| c.role == Role::Main).map(|c| c.name.clone());
        let container = container
            .or(crashed.or_else(restarted).or_else(held).map(|c| c.name.clone()))
            .or_else(first)
            .unwrap_or_default();
        let (followed, times) = (Vec::new(), VecDeque::new());
        Ok(Self { subject, container, previous, pager: Pager::tailing(), ticket, followed, candidates: 0, times })
    }

    pub fn title(&self) -> String {
        let pods = match self.followed.as_slice() {
            [only] => only.to_string(),
            some if some.len() < self.candidates => format!("{} of {} pods", some.len(), self.candidates),
            all => count(all.len(), "pod"),
        };
        format!("{}: {pods} › {}", if self.previous { "Crashed run" } else { "Logs" }, self.container)
    }

    pub fn next_container(&self, rollout: &Rollout) -> Option<Name> {
        let pods = candidates(&self.subject, self.previous, rollout);
        let names = pods.first()?.admitted.containers.iter().map(|container| &container.name);
        names.clone().skip_while(|name| **name != self.container).nth(1).or(names.clone().next()).cloned()
    }

    /// Starts on any pod that has come since, in the place of any that has gone.
    pub fn follow(&mut self, rollout: &Rollout) -> Vec<Effect> {
        let pods = candidates(&self.subject, self.previous, rollout);
        self.candidates = pods.len();
        if !pods.is_empty() {
            self.followed.retain(|name| rollout.pods().any(|(_, pod)| pod.name == name));
        }
        let mut effects = Vec::new();
        for pod in pods {
            if self.followed.len() < MOST_PODS && !self.followed.contains(&pod.name) {
                self.followed.push(pod.name.clone());
                // Until the kubelet starts to wait for a restart, the crashed run is the current one.
                let just_exited = pod.containers.iter().any(|c| c.name == self.container && c.exited().is_some());
                let request = LogRequest {
                    pod: pod.name.clone(),
                    container: self.container.clone(),
                    previous: self.previous && !just_exited,
                };
                effects.push(Effect::FollowLog(self.ticket, request));
            }
        }
        effects
    }

    pub fn add(&mut self, entry: LogLine) {
        let at = entry.at.or(self.times.back().copied()).unwrap_or_default();
        let pod =
            if matches!(self.subject, Subject::Pod(_)) { String::new() } else { format!("{} ", suffix(&entry.pod)) };
        let text = match entry.at {
            Some(at) => line(Ink::Faint, format!("{} ", at.format("%T")))
                .and(Ink::Accent, pod)
                .hang()
                .and(Ink::Plain, entry.text),
            None => line(Ink::Faint, "-------- ").and(Ink::Accent, pod).hang().and(Ink::Faint, entry.text),
        };
        let place = self.times.partition_point(|other| *other <= at);
        self.times.insert(place, at);
        self.pager.lines.insert(place, text);
        if self.times.len() > MOST_LINES {
            self.times.pop_front();
            self.pager.drop_first();
        }
    }
}

/// Those that are not Ready first.
fn candidates<'a>(subject: &Subject, previous: bool, rollout: &'a Rollout) -> Vec<&'a Arc<Pod>> {
    let crashed = |pod: &Pod| {
        pod.containers.iter().any(|c| c.previous.is_some() || c.exited().is_some_and(|exit| exit.code != 0))
    };
    let mut pods = pods_of(subject, rollout);
    pods.retain(|pod| pod.node.is_some() && (!previous || crashed(pod)));
    pods.sort_by_key(|pod| pod.ready);
    pods
}
