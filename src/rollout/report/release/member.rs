//! One workload or Job, as part of a release.

use std::sync::Arc;

use crate::rollout::diagnosis::causes::{Cause, CauseCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::release::{Hook, Listed, Record};
use crate::rollout::model::service::Service;
use crate::rollout::model::{ObjectId, meta};
use crate::rollout::report::Doubt;
use crate::rollout::report::list::WorkloadRow;
use crate::rollout::{Report, Time};

#[derive(Clone, Debug)]
pub struct Member {
    pub id: ObjectId,
    /// Its position in the owner's list.
    pub place: usize,
    pub report: Arc<Report>,
    /// How it stands within the release, which may differ from its own report.
    pub row: WorkloadRow,
    /// The root first.
    pub causes: Vec<Cause>,
    pub hook: Option<Hook>,
    /// The object of the release that owns it, or that keeps it at 0.
    pub owner: Option<ObjectId>,
    /// Its row tells of an object that its template lacks, and not of its own rollout.
    pub is_judged_as_object: bool,
    /// False for one that has no say in the verdict, such as a hook's Job from an earlier revision.
    pub counts: bool,
    /// It is not in the cluster, or is a hook's Job from an earlier revision.
    pub(super) is_absent: bool,
    is_optional: bool,
}

impl Member {
    /// `listed` is what its owner says of it.
    pub fn new(report: Arc<Report>, listed: &Listed) -> Self {
        Self {
            row: WorkloadRow::of(&report),
            id: listed.id(),
            place: 0,
            causes: report.sure().map(|rollout| rollout.causes.clone()).unwrap_or_default(),
            hook: listed.hook.clone(),
            owner: None,
            is_judged_as_object: false,
            counts: true,
            is_absent: false,
            is_optional: listed.optional,
            report,
        }
    }

    /// Its own report, if it is a workload or a Job.
    pub fn workload(&self) -> Option<&Report> {
        Some(&self.report)
    }

    /// Whether everything that its rules have asked for has answered.
    pub fn is_answered(&self) -> bool {
        self.workload().is_none_or(|report| report.answered)
    }

    /// The Services that come with it, and have no pod to send to.
    pub fn broken_services(&self) -> impl Iterator<Item = &Service> {
        let services = self.report.rollout.iter().flat_map(|rollout| &rollout.traffic.services);
        services.filter(|traffic| traffic.is_broken()).map(|traffic| &*traffic.service)
    }

    fn is_missing(&self) -> bool {
        matches!(self.report.doubt, Some(Doubt::NotFound | Doubt::Deleted))
    }

    /// A hook's Job of the latest revision that has not ended.
    pub fn is_running_hook(&self) -> bool {
        let run = self.report.rollout.as_ref().and_then(|rollout| rollout.workload.run.as_ref());
        self.hook.is_some() && self.is_present() && run.is_some_and(|run| !run.has_ended())
    }

    pub fn is_present(&self) -> bool {
        !self.is_absent
    }

    /// Sets its row and its causes by what its owner says of it.
    pub(super) fn judge(&mut self, record: Option<&Record>, now: Time) {
        let began = record.and_then(|record| meta::time(record.creation_timestamp));
        // A workload that was named and is missing may be a typing error, so it stays unknown.
        if record.is_none() && !self.is_optional && self.report.ending.is_none() {
            return;
        }
        self.judge_absence(began, "Run helm upgrade again, which creates what is missing.", now);
        if self.is_present() {
            self.judge_present(record);
        }
    }

    /// `began` is when the owner's revision did. `fix` is for a member that is missing.
    pub(super) fn judge_absence(&mut self, began: Option<Time>, fix: &str, now: Time) {
        let ending = self.report.ending.clone().filter(|event| self.hook.is_none() && Some(event.last) >= began);
        let created = self.report.rollout.as_ref().map(|rollout| rollout.workload.created);
        // Each revision makes its hook's Job anew, under the same name.
        let is_earlier = self.hook.is_some() && created.is_some_and(|created| Some(created) < began);
        let is_absent = self.is_missing() || is_earlier;
        self.is_absent = is_absent;
        let (state, label, headline) = match self.hook.as_ref().map(|hook| (hook.succeeded, &hook.event)) {
            Some((Some(true), event)) if is_absent => {
                (State::Complete, None, format!("Its {event} hook has succeeded."))
            }
            Some((Some(false), event)) if is_absent => {
                self.row.cause = Some(CauseCode::JobFailed);
                (
                    State::Failed,
                    None,
                    format!("Its {event} hook has failed, and the Job has been deleted with its log."),
                )
            }
            Some((None, event)) if is_absent => {
                (State::Unknown, Some(NOT_RUN), format!("Its {event} hook has not run."))
            }
            _ if let Some(event) = ending.as_ref().filter(|event| event.warning) => {
                self.row.cause = Some(CauseCode::JobFailed);
                (State::Failed, None, format!("It has failed, and has been deleted with its log: {}", event.message))
            }
            _ if ending.is_some() => (State::Complete, None, "It has succeeded, and has been deleted.".into()),
            // A Job may delete itself once it has finished.
            _ if is_absent && !self.report.target.kind.rolls_out() => {
                (State::Unknown, Some(ABSENT), "It is not in the cluster, so how it ended is not known.".into())
            }
            _ if is_absent && self.is_optional => (State::Unknown, Some(ABSENT), "It is not in the cluster.".into()),
            _ if is_absent => {
                self.row.cause = Some(CauseCode::MissingMember);
                (State::Degraded, None, "It is in the release, and not in the cluster.".into())
            }
            _ => return,
        };
        self.counts = label.is_none();
        let cause = self.row.cause.filter(|_| state.troubled() && self.counts);
        self.row =
            WorkloadRow { state, label, headline, cause, since: None, ..WorkloadRow::blank(&self.report.target) };
        let fix = match cause {
            Some(CauseCode::JobFailed) => "Deploy again while rolltop watches, and it catches the Job's log.",
            _ => fix,
        };
        let cause = cause.map(|code| Cause::new(code, began.unwrap_or(now), self.row.headline.clone(), fix));
        self.causes = cause.into_iter().collect();
    }

    fn judge_present(&mut self, record: Option<&Record>) {
        let Some(record) = record else { return };
        let row = &mut self.row;
        let is_changed = record.has_changed(&self.id);
        if row.state == State::Complete && !is_changed && self.hook.is_none() && record.from.is_some() {
            row.label = Some(UNCHANGED);
        }
    }
}

const UNCHANGED: &str = "unchanged";
const NOT_RUN: &str = "not run";
const ABSENT: &str = "absent";
