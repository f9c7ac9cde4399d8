//! The latest end of a container, with the events and the log that tell why. Several rules start from it.

use chrono::TimeDelta;

use super::{Cause, CauseCode, Severity};
use crate::rollout::Time;
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::{Context, commands, logs, restarts};
use crate::rollout::model::Event;
use crate::rollout::model::change::{Feed, LogRef};
use crate::rollout::model::pod::{ContainerStatus, Exit, Pod};
use crate::rollout::model::spec::{ConfigKind, Role};
use crate::text::{clip, count};

const MESSAGE_WIDTH: usize = 480;
/// The sum of the kubelet's back-offs before a container's last chance, unless the node has shorter ones.
const BACK_OFFS: TimeDelta = TimeDelta::seconds(30);

/// The latest end of a container that has not recovered from it.
pub struct Crash<'a> {
    context: &'a Context<'a>,
    pub pod: &'a Pod,
    pub status: &'a ContainerStatus,
    pub exit: &'a Exit,
}

impl<'a> Crash<'a> {
    /// In pods that have not finished, whose containers the kubelet restarts.
    pub fn of(context: &'a Context<'a>, group: &'a Group) -> Option<Self> {
        let crash = Self::in_pod(context, group, group.pods.first().filter(|_| group.stage != Stage::Rejected)?)?;
        let status = crash.status;
        let finished_init = status.role == Role::Init && crash.exit.code == 0;
        let other_trouble = status.waiting().is_some_and(|waiting| {
            let reason = waiting.reason.as_str();
            !waiting.is_normal() && !matches!(reason, "CrashLoopBackOff" | "RunContainerError" | "PostStartHookError")
        });
        (!restarts::has_healed(context, crash.pod, status) && !finished_init && !other_trouble).then_some(crash)
    }

    /// The last end of the group's container in this pod, whatever has happened since.
    pub fn in_pod(context: &'a Context<'a>, group: &Group, pod: &'a Pod) -> Option<Self> {
        let status = pod.containers.iter().find(|status| Some(&status.name) == group.container.as_ref())?;
        Self::in_container(context, pod, status)
    }

    pub fn in_container(context: &'a Context<'a>, pod: &'a Pod, status: &'a ContainerStatus) -> Option<Self> {
        Some(Self { context, pod, status, exit: status.last_exit()? })
    }

    /// The events and the log that tell why a group's container ended, if it did.
    pub fn needs(context: &'a Context<'a>, group: &'a Group) -> Vec<Feed> {
        let Some(crash) = Self::of(context, group) else { return Vec::new() };
        let mut feeds = vec![Feed::EventsOf(crash.pod.name.clone()), Feed::Log(crash.log_ref())];
        // The log that is quoted now stays until the next has come.
        feeds.extend(crash.quoted_log().map(|(log, _)| Feed::Log(log.clone())));
        feeds
    }

    pub fn lasted(&self) -> Option<TimeDelta> {
        self.exit.lasted()
    }

    pub fn was_brief(&self) -> bool {
        self.lasted().is_none_or(|lasted| lasted <= restarts::BRIEF)
    }

    /// Ended by SIGTERM or SIGKILL.
    pub fn was_signalled(&self) -> bool {
        matches!(self.exit.code, 137 | 143) && self.exit.reason != "ContainerStatusUnknown"
    }

    /// The event, with this reason and these words, that accounts for this end.
    pub fn event(&self, reason: &str, words: &str) -> Option<&'a Event> {
        let mut events = self.context.tracker.events.of(&self.pod.uid).iter();
        let event = events.rfind(|event| {
            event.reason == reason
                && event.message.contains(words)
                && event.container.as_ref() == Some(&self.status.name)
        })?;
        // The kubelet sends few events for a pod that has had many, so an older one may stand for a like end.
        let since = self.status.ends_alike_since.or(self.exit.started);
        let during = Some(event.last) >= since && self.exit.finished.is_none_or(|end| event.first <= end);
        (during || self.was_signalled()).then_some(&**event)
    }

    pub fn log_ref(&self) -> LogRef {
        LogRef {
            pod: self.pod.name.clone(),
            container: self.status.name.clone(),
            restarts: self.status.restarts,
            previous: self.status.exited().is_none(),
            reading: None,
        }
    }

    /// The end of that run's log. While it loads, that of the run before will do.
    fn log(&self) -> Vec<&'a str> {
        self.quoted_log().map(|(_, lines)| lines).unwrap_or_default()
    }

    fn quoted_log(&self) -> Option<(&'a LogRef, Vec<&'a str>)> {
        let is_its_own = |log: &LogRef| log.pod == self.pod.name && log.container == self.status.name;
        logs::newest(self.context, |log| is_its_own(log) && log.reading.is_none())
    }

    /// Its termination message. That may quote the pod's Secrets, which are read with its log, so it waits for the log.
    fn message(&self) -> &'a str {
        let Self { context, pod, exit, .. } = self;
        let is_read = || context.tracker.has_log_of(pod) || context.tracker.feeds.answered(&Feed::Log(self.log_ref()));
        let uses_secrets = || {
            let own = context.revisions.iter().filter(|revision| revision.pods.iter().any(|it| it.uid == pod.uid));
            let templates = own.map(|revision| &revision.template).chain([&context.workload.template]);
            templates.flat_map(|it| it.spec.config_uses()).any(|used| used.config.kind == ConfigKind::Secret)
        };
        if exit.message.is_empty() || is_read() || !uses_secrets() { &exit.message } else { "" }
    }

    /// The line of its termination message or its log that says why, if one does.
    pub fn error_line(&self) -> Option<String> {
        let message: Vec<_> = self.message().lines().filter(|line| !line.trim().is_empty()).collect();
        logs::explanation(&message).or_else(|| logs::explanation(&self.log()))
    }

    /// One restart may cure a first exit. After more, only a run that outlasts the last gives hope.
    fn severity(&self) -> Severity {
        let hopeful = self.status.exits() < 2 || restarts::is_promising(self.context, self.status);
        if hopeful { Severity::Failing } else { Severity::Blocking }
    }

    /// Gives a cause this end as its evidence, and the severity that goes with it.
    pub fn as_evidence_for(&self, cause: Cause) -> Cause {
        let Self { context, pod, status, exit } = self;
        let ending = format!(
            "{} in {} exited with {} ({}); {}",
            status.name,
            pod.name,
            exit.code,
            exit.reason,
            count(status.restarts, "restart")
        );
        let is_early = |at: &Time| status.exits() < restarts::CHANCES || *at < pod.created + BACK_OFFS;
        let ran = cause.code != CauseCode::StartFailed;
        let cause = Cause {
            evidence: vec![ending],
            facts: [exit.code.to_string(), exit.reason.to_string()].into_iter().chain(self.error_line()).collect(),
            severity: self.severity(),
            early_exit: exit.finished.filter(|at| ran && is_early(at)),
            command: ran
                .then(|| commands::logs(context, &pod.name, &status.name, !pod.finished() && status.restarts > 0)),
            ..cause
        };
        cause.noting([clip(self.message().trim(), MESSAGE_WIDTH).into()]).noting(logs::excerpt(&self.log()))
    }
}
