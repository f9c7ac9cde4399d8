//! The moments that matter, found by comparing each report with the one before.

use std::collections::{BTreeSet, VecDeque};

use chrono::TimeDelta;

use crate::rollout::diagnosis::causes::{Cause, CauseCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::{RevisionNumber, difference};
use crate::rollout::report::{Doubt, Rollout};
use crate::rollout::tracker::{Edit, RevisionPods};
use crate::rollout::{Report, Time, Tracker};

/// A rollout that is numbered this soon after it began to move is one moment, not two.
const NUMBERING: TimeDelta = TimeDelta::seconds(2);

/// Declared from most to least important.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MomentKind {
    Trouble,
    Release,
    Finished,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub at: Time,
    pub kind: MomentKind,
    pub text: String,
}

#[derive(Default)]
pub struct Moments {
    pub list: Vec<Moment>,
    first_report: Option<Time>,
    last_report: Option<(State, Option<Doubt>)>,
    /// What the last report with a verdict said.
    last_verdict: Option<Verdict>,
    edits: VecDeque<Edit>,
    /// When the state became `progressing`, if that is the latest moment.
    began_to_move: Option<Time>,
}

#[derive(Default)]
struct Verdict {
    released: Option<RevisionNumber>,
    outage: bool,
    /// All that have been listed for this revision.
    causes: BTreeSet<(Option<RevisionNumber>, CauseCode)>,
}

/// The current revision's number, once the controller has made it the highest.
pub fn released(rollout: &Rollout) -> Option<RevisionNumber> {
    rollout.revision().filter(|number| rollout.revisions.iter().all(|revision| revision.number <= *number))
}

/// The revision before the current one, and a title for the step from there.
pub fn release_title(rollout: &Rollout) -> Option<(&RevisionPods, String)> {
    let (from, to) = (rollout.old().max_by_key(|revision| revision.number)?, rollout.current()?);
    let back = to.formerly.last().map(|number| format!(", back to rev {number}")).unwrap_or_default();
    let changes = difference::summary(&difference::between(&from.template, &rollout.workload.template));
    Some((from, format!("{changes} (rev {} → {}{back})", from.number, to.number)))
}

impl Moments {
    pub fn see(&mut self, report: &Report, tracker: &Tracker) {
        self.first_report.get_or_insert(report.now);
        let before = self.last_report.replace((report.state(), report.doubt.clone()));
        let Some(rollout) = report.sure() else {
            if before.is_none_or(|(_, doubt)| doubt != report.doubt) {
                self.add(report.now, MomentKind::Other, report.summary());
            }
            return;
        };
        let is_first = self.last_verdict.is_none();
        let mut verdict = self.last_verdict.take().unwrap_or_default();
        let number = released(rollout);
        let is_release = std::mem::replace(&mut verdict.released, number) != number && number.is_some() && !is_first;
        if let Some((_, title)) = is_release.then(|| release_title(rollout)).flatten() {
            self.list.pop_if(|_| self.began_to_move.is_some_and(|at| rollout.now - at < NUMBERING));
            let is_undo = rollout.history.revisions().any(|revision| revision.came_by_undo);
            self.add(
                rollout.now,
                MomentKind::Release,
                format!("{}: {title}", if is_undo { "undo" } else { "release" }),
            );
        }
        self.see_edits(rollout, tracker);
        let appeared = verdict.new_cause(rollout);
        let outage = rollout.workload.target.kind.rolls_out()
            && rollout.budget.available == 0
            && rollout.budget.limits.replicas > 0;
        let outage_began = !std::mem::replace(&mut verdict.outage, outage) && outage;
        self.last_verdict = Some(verdict);

        let kind = match rollout.state {
            state if state.troubled() || outage_began => MomentKind::Trouble,
            State::Complete => MomentKind::Finished,
            _ => MomentKind::Other,
        };
        let changed = before.is_none_or(|(state, _)| state != rollout.state);
        let just_released =
            self.list.last().is_some_and(|last| last.at == rollout.now && last.kind == MomentKind::Release);
        if outage_began || (changed && !(just_released && rollout.state == State::Progressing)) {
            self.add(rollout.now, kind, format!("{}: {}", rollout.state, report.summary()));
            self.began_to_move =
                (kind == MomentKind::Other && rollout.state == State::Progressing).then_some(rollout.now);
        } else if let Some(cause) = appeared {
            self.add(rollout.now, kind, cause.summary.clone());
        }
    }

    /// An edit may be dated to a whole second before the report that first shows it.
    fn see_edits(&mut self, rollout: &Rollout, tracker: &Tracker) {
        if self.edits == tracker.journal.edits {
            return;
        }
        let began = self.first_report;
        let known = std::mem::replace(&mut self.edits, tracker.journal.edits.clone());
        for edit in tracker.journal.edits.iter().filter(|edit| Some(edit.at) > began && !known.contains(edit)) {
            let by = edit.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
            self.add(rollout.now, MomentKind::Other, format!("{}{by}", edit.kind));
        }
    }

    fn add(&mut self, at: Time, kind: MomentKind, text: String) {
        self.began_to_move = None;
        self.list.push(Moment { at, kind, text });
    }
}

impl Verdict {
    /// A cause that comes and goes within one revision is new only once.
    fn new_cause<'a>(&mut self, rollout: &'a Rollout) -> Option<&'a Cause> {
        let revision = rollout.revision();
        self.causes.retain(|(of, _)| *of == revision);
        let new = rollout.causes.iter().find(|cause| !self.causes.contains(&(revision, cause.code)));
        self.causes.extend(rollout.causes.iter().map(|cause| (revision, cause.code)));
        new
    }
}
