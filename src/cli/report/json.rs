//! The JSON form of a report. Its fields are a contract: add to them, rename nothing.

use chrono::SecondsFormat;
use serde::Serialize;

use super::serving::{self, CheckLine, ComparisonLine, ServiceLine};
use super::steps::StepsLine;
use crate::command::Command;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::kinds::Deadline;
use crate::rollout::model::RevisionNumber;
use crate::rollout::model::budget::Budget;
use crate::rollout::report::{Doubt, Rollout};
use crate::rollout::revisions::history::RevisionInfo;
use crate::rollout::revisions::last_good::NoChoice;
use crate::rollout::tracker::Freshness;
use crate::rollout::{Name, Report, Time, Uid};

pub fn timestamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusLine {
    schema: u8,
    time: String,
    freshness: &'static str,
    kind: &'static str,
    namespace: String,
    name: String,
    uid: Option<Uid>,
    state: State,
    summary: String,
    revision: Option<RevisionNumber>,
    last_good: Option<RevisionNumber>,
    budget: Option<Budget>,
    waiting_for: Option<String>,
    deadline: Option<String>,
    causes: Vec<CauseLine>,
    notes: Vec<Note>,
    terminating: Vec<TerminatingLine>,
    revisions: Vec<RevisionLine>,
    services: Option<Vec<ServiceLine>>,
    check: Option<CheckLine>,
    comparison: Option<ComparisonLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<StepsLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CauseLine {
    code: CauseCode,
    summary: String,
    evidence: Vec<String>,
    fix: String,
    command: Option<Command>,
    undo_helps: UndoHelps,
    pods: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct TerminatingLine {
    pod: Name,
    revision: RevisionNumber,
    grace_seconds: i64,
    remaining_seconds: i64,
    running: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionLine {
    revision: RevisionNumber,
    formerly: Vec<RevisionNumber>,
    replica_set: Name,
    images: Vec<String>,
    change_cause: Option<String>,
}

impl From<&RevisionInfo> for RevisionLine {
    fn from(revision: &RevisionInfo) -> Self {
        let set = &revision.object;
        Self {
            revision: set.number,
            formerly: set.formerly.clone(),
            replica_set: set.name.clone(),
            images: set.template.images().into_iter().map(String::from).collect(),
            change_cause: set.change_cause().map(String::from),
        }
    }
}

impl StatusLine {
    pub fn new(report: &Report) -> Self {
        let rollout = report.rollout.as_ref();
        let all = || rollout.into_iter();
        let mut notes: Vec<_> = all().flat_map(|rollout| rollout.notes.clone()).collect();
        if matches!(report.doubt, Some(Doubt::Forbidden { .. })) {
            notes.extend(report.doubt_text().map(|summary| Note { code: NoteCode::NotPermitted, summary }));
        }
        Self {
            schema: 1,
            time: timestamp(report.now),
            freshness: freshness(&report.freshness),
            kind: report.target.kind.name(),
            namespace: report.target.namespace.clone(),
            name: report.target.name.clone(),
            uid: rollout.map(|rollout| rollout.workload.uid.clone()),
            state: report.state(),
            summary: report.summary(),
            revision: rollout.and_then(Rollout::revision),
            last_good: rollout.and_then(last_good),
            budget: rollout.map(|rollout| rollout.budget),
            waiting_for: rollout.map(|rollout| rollout.waiting_for.clone()),
            deadline: rollout.and_then(|rollout| match rollout.deadline {
                Deadline::Running(at) => Some(timestamp(at)),
                Deadline::Passed(_) | Deadline::Idle => None,
            }),
            causes: all().flat_map(|rollout| &rollout.causes).map(CauseLine::from).collect(),
            notes,
            terminating: all().flat_map(terminating).collect(),
            revisions: all().flat_map(|rollout| rollout.history.revisions()).map(RevisionLine::from).collect(),
            services: rollout.and_then(serving::services),
            check: rollout.and_then(serving::check),
            steps: rollout.and_then(|rollout| rollout.steps.as_ref()).map(StepsLine::from),
            comparison: rollout.and_then(serving::comparison),
        }
    }

    /// Without what changes by the clock alone, for telling whether there is news.
    pub fn timeless(mut self) -> Self {
        self.time.clear();
        self.terminating.iter_mut().for_each(|line| line.remaining_seconds = 0);
        self
    }
}

impl From<&Cause> for CauseLine {
    fn from(cause: &Cause) -> Self {
        let Cause { code, summary, evidence, fix, command, undo_helps, pods, .. } = cause.clone();
        Self { code, summary, evidence, fix, command, undo_helps, pods }
    }
}

pub(super) fn freshness(freshness: &Freshness) -> &'static str {
    match freshness {
        Freshness::Loading => "loading",
        Freshness::Live => "live",
        Freshness::Stale(_) => "stale",
    }
}

fn terminating(rollout: &Rollout) -> impl Iterator<Item = TerminatingLine> {
    rollout.terminating.iter().map(|pod| TerminatingLine {
        pod: pod.pod.name.clone(),
        revision: pod.revision,
        grace_seconds: pod.deletion.grace.num_seconds(),
        remaining_seconds: (pod.deletion.deadline - rollout.now).num_seconds().max(0),
        running: pod.pod.running(),
    })
}

/// Events are not read for a rollout that is well, so its last good revision is given without them.
fn last_good(rollout: &Rollout) -> Option<RevisionNumber> {
    match &rollout.history.last_good {
        Ok(good) => Some(good.revision),
        Err(NoChoice::Unread { so_far, .. }) if !rollout.state.troubled() => Some(*so_far),
        Err(_) => None,
    }
}
