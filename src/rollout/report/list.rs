//! Many workloads at a glance.

use super::Rollout;
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::service::Service;
use crate::rollout::model::{RevisionNumber, Workload};
use crate::rollout::{Count, Report, Target, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadRow {
    pub target: Target,
    pub state: State,
    pub since: Option<Time>,
    /// When its first cause began, which may be before its state did.
    pub cause_since: Option<Time>,
    pub revision: Option<RevisionNumber>,
    pub available: Count,
    pub replicas: Count,
    /// Its pods that are not Ready, once they have been read.
    pub unready: Count,
    pub cause: Option<CauseCode>,
    /// What is wrong, or else what it runs.
    pub headline: String,
    /// The headline is a note that casts doubt on a rollout that has passed.
    pub warns: bool,
    pub harm: Harm,
    /// A word that says more than the state, such as `unchanged`.
    pub label: Option<&'static str>,
}

pub type Urgency = (Harm, bool, State, Count);

/// What a workload's users feel. Declared from worst to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// It has served before, and now no request can reach a pod.
    Outage,
    /// It is in trouble, and has fewer available pods than it should.
    Short,
    None,
}

/// Whether the workload alone shows that all is well, so that its pods need not be read.
pub fn plainly_complete(workload: &Workload, now: Time) -> bool {
    workload.target.kind.controller().plainly_complete(workload, now)
}

/// Whether a Service looks meant for the workload and cannot send to it, so that its revisions have to be read.
pub fn may_have_left(service: &Service, workload: &Workload) -> bool {
    let template = &workload.template;
    if service.comes_with(workload) && service.misses(template) {
        return true;
    }
    if service.selects(template) {
        return service.was_moved_off(template) || service.ports.iter().any(|port| !port.resolves(template));
    }
    // A workload's selector never changes, so no revision had another value for one of its labels.
    let fixed = &workload.selector.match_labels;
    let could_select = service.selector.iter().all(|(key, value)| fixed.get(key).is_none_or(|ours| ours == value));
    let shares_a_key = service.selector.keys().any(|key| template.labels.contains_key(key));
    let is_namesake = service.name == workload.target.name && !service.selector.is_empty();
    service.balances_requests() && could_select && (shares_a_key || is_namesake)
}

/// The headline of a workload that has nothing to tell.
fn at_rest(workload: &Workload) -> String {
    let stopped = if workload.replicas == 0 { ", with no pods" } else { "" };
    format!("{}{stopped}", workload.template.short_images())
}

impl WorkloadRow {
    pub fn blank(target: &Target) -> Self {
        Self {
            target: target.clone(),
            state: State::Unknown,
            since: None,
            cause_since: None,
            revision: None,
            available: 0,
            replicas: 0,
            unready: 0,
            cause: None,
            headline: "Reading its pods…".into(),
            warns: false,
            harm: Harm::None,
            label: None,
        }
    }

    /// From the workload alone.
    pub fn glance(workload: &Workload, now: Time) -> Self {
        let counted = Self {
            revision: workload.revision,
            available: workload.status.available,
            replicas: workload.replicas,
            ..Self::blank(&workload.target)
        };
        if !plainly_complete(workload, now) {
            return counted;
        }
        Self {
            state: State::Complete,
            since: workload.conditions.get("Progressing").map(|condition| condition.updated),
            headline: at_rest(workload),
            ..counted
        }
    }

    pub fn of(report: &Report) -> Self {
        let glance = report.rollout.as_ref().map(|rollout| Self::glance(&rollout.workload, report.now));
        glance.unwrap_or_else(|| Self::blank(&report.target)).with(report)
    }

    /// The lowest needs attention first: by harm, by state, and then by the share of its pods that is left.
    pub fn urgency(&self) -> Urgency {
        let left = if self.harm == Harm::Short { self.available * 1000 / self.replicas.max(1) } else { 0 };
        (
            self.harm,
            self.label.is_some() && self.cause.is_none(),
            match self.harm {
                Harm::Short => State::Stuck,
                _ if self.warns => State::Unknown,
                _ => self.state,
            },
            left,
        )
    }

    /// `3/4`: its available pods, or for a Job those that have succeeded. Empty for one that is not there.
    pub fn counts(&self) -> String {
        let is_known =
            self.revision.is_some() || self.replicas > 0 || self.state == State::Complete && self.since.is_some();
        if is_known { format!("{}/{}", self.available, self.replicas) } else { String::new() }
    }

    /// Its state in a word.
    pub fn word(&self) -> String {
        match self.label {
            Some(label) => label.into(),
            None if self.harm == Harm::Outage => "outage".into(),
            None => self.state.to_string(),
        }
    }

    /// With the verdict of a closer look.
    pub fn with(self, report: &Report) -> Self {
        let Some(rollout) = report.sure() else {
            return Self { state: State::Unknown, headline: report.summary(), ..self };
        };
        let cause = rollout.causes.first();
        let is_moved = rollout.traffic.services.iter().any(|it| it.service.was_moved_off(&rollout.workload.template));
        let doubts = |code| match code {
            NoteCode::PortMismatch => is_moved,
            code => matches!(code, NoteCode::ErrorsRose | NoteCode::NoBaseline),
        };
        let has_passed = cause.is_none() && matches!(rollout.state, State::Complete | State::Draining);
        let warning = rollout.notes.iter().find(|note| has_passed && doubts(note.code));
        Self {
            state: rollout.state,
            since: rollout.since,
            cause_since: cause.map(|cause| cause.since),
            available: rollout.budget.available,
            unready: rollout.revisions.iter().map(|revision| revision.counts.unready).sum(),
            revision: rollout.revision().or(self.revision),
            cause: cause.map(|cause| cause.code),
            harm: harm(rollout),
            warns: warning.is_some(),
            headline: match cause.map(|cause| &cause.summary).or(warning.map(|note| &note.summary)) {
                Some(summary) => summary.clone(),
                None if rollout.state == State::Complete && rollout.workload.target.kind.rolls_out() => {
                    at_rest(&rollout.workload)
                }
                None => report.summary(),
            },
            ..self
        }
    }
}

fn harm(rollout: &Rollout) -> Harm {
    let (available, replicas) = (rollout.budget.available, rollout.workload.replicas);
    let has_served = rollout.finished || rollout.previous().is_some();
    let is_cut_off = rollout.causes.iter().any(|cause| cause.code == CauseCode::NoTraffic)
        && rollout.traffic.services.iter().any(|it| (it.lost.is_some() && it.is_empty()) || it.is_broken());
    match available {
        _ if !rollout.state.troubled() || !rollout.workload.target.kind.rolls_out() => Harm::None,
        _ if is_cut_off || rollout.traffic.ahead_of_pods(rollout).is_some() => Harm::Outage,
        0 if replicas > 0 && has_served => Harm::Outage,
        _ if available < replicas => Harm::Short,
        _ => Harm::None,
    }
}
