//! The rollout of one workload, as the views show it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::estimate::estimate;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, Severity, UndoHelps, clear_the_release};
use crate::rollout::diagnosis::check::{Check, Verdict};
use crate::rollout::diagnosis::comparison::{self, Comparison};
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::state::State;
use crate::rollout::diagnosis::terminating::{self, Terminating};
use crate::rollout::diagnosis::traffic::Traffic;
use crate::rollout::diagnosis::{Context, Diagnosis};
use crate::rollout::kinds::places::Places;
use crate::rollout::kinds::plan::Cluster;
use crate::rollout::kinds::steps::Steps;
use crate::rollout::kinds::{Deadline, Failure};
use crate::rollout::model::budget::Budget;
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::{self, Difference};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::spec::{ConfigKind, ConfigRef};
use crate::rollout::model::{Event, ObjectId, RevisionNumber};
use crate::rollout::revisions::empty_services;
use crate::rollout::revisions::history::{History, RevisionInfo};
use crate::rollout::revisions::last_good::LastGood;
use crate::rollout::revisions::undo::{Refusal, UndoPlan, Write};
use crate::rollout::revisions::undo_helps;
use crate::rollout::tracker::{RevisionPods, Snapshot};
use crate::rollout::{Time, Tracker, Uid};
use crate::text::count;

/// A [`Snapshot`], with the verdict on it.
#[derive(Clone, Debug)]
pub struct Rollout {
    pub snapshot: Snapshot,
    pub state: State,
    pub since: Option<Time>,
    pub finished: bool,
    pub finished_at: Option<Time>,
    /// The controller has given up.
    pub failure: Option<Failure>,
    /// The revision being replaced, and what differs from it.
    pub from: Option<RevisionNumber>,
    pub changes: Vec<Difference>,
    pub deadline: Deadline,
    /// When it should finish, at the pace so far.
    pub estimate: Option<Time>,
    pub budget: Budget,
    /// What the controller does next, or waits for.
    pub waiting_for: String,
    pub pending: Vec<Group>,
    pub terminating: Vec<Terminating>,
    /// What terminating pods still take from their nodes.
    pub held: Resources,
    pub places: Places,
    pub steps: Option<Steps>,
    pub next_to_stop: Vec<Arc<Pod>>,
    pub traffic: Traffic,
    pub check: Option<Check>,
    pub comparison: Option<Comparison>,
    /// The feeds that the comparison would use. Only some commands run them.
    pub logs_to_sample: BTreeSet<Feed>,
    /// The root first.
    pub causes: Vec<Cause>,
    pub notes: Vec<Note>,
    pub history: History,
}

impl Rollout {
    pub(super) fn new(context: Context, diagnosis: Diagnosis) -> Self {
        let Diagnosis { mut causes, mut notes, state, since, .. } = diagnosis;
        let history = History::new(&context, &causes);
        undo_helps::limit(&mut causes, &history.last_good);
        if let Some(bad_config) = &history.bad_config {
            // Its advice is to restart, which would replace the pods that work.
            notes.retain(|note| note.code != NoteCode::ConfigNewerThanPods);
            notes.extend(bad_config.note());
            notes.sort_by_key(|note| note.code);
        }
        let estimate = estimate(&context).filter(|_| state == State::Progressing);
        let comparison = Comparison::new(&context);
        let logs_to_sample = comparison::feeds(&context);
        let Context { snapshot, progress, groups: mut pending, terminating, changes, traffic, check, .. } = context;
        let silent = causes.iter().any(|cause| cause.code == CauseCode::ControllerSilent);
        // Evicted pods linger, and matter only while replicas are missing.
        let short = progress.budget.unavailable_used > 0 || !progress.finished;
        let only_restarted = !pending.is_empty() && pending.iter().all(|group| group.stage == Stage::Restarted);
        pending.retain(|group| group.stage <= Stage::MinReady && (short || group.stage != Stage::Rejected));
        let awaits_check = check.as_ref().is_some_and(|check| check.verdict == Verdict::Awaited);
        let awaited = match state {
            State::Unknown => traffic.awaited.clone(),
            State::Progressing if awaits_check && progress.budget.unavailable_used == 0 => {
                Some("The pods are available. Waiting for the check to pass.".into())
            }
            State::Degraded if only_restarted && !short && causes.iter().all(|cause| !cause.pods.is_empty()) => {
                Some("It may be recovering: every pod is available again. Waiting to see that they stay up.".into())
            }
            _ => None,
        };
        let mut waiting_for = awaited.unwrap_or(progress.next_step);
        if state == State::Progressing && !progress.finished && history.revisions().any(|it| it.came_by_undo) {
            waiting_for.insert_str(0, "Recovering with an earlier revision. ");
        }
        Self {
            state,
            since,
            finished: progress.finished,
            finished_at: progress.finished_at.filter(|_| progress.finished),
            failure: progress.failure,
            from: snapshot.previous().map(|revision| revision.number),
            changes,
            deadline: if silent { Deadline::Idle } else { progress.deadline },
            estimate,
            budget: progress.budget,
            waiting_for,
            pending,
            held: terminating::held(&terminating),
            terminating,
            places: progress.places,
            steps: progress.steps,
            next_to_stop: progress.next_to_stop,
            traffic,
            check,
            comparison,
            logs_to_sample,
            causes,
            notes,
            history,
            snapshot,
        }
    }

    /// The current revision's number. A template that has no revision yet has none.
    pub fn revision(&self) -> Option<RevisionNumber> {
        self.current().map(|current| current.number).filter(|number| *number > 0)
    }

    /// `rev 6 → 7` while one replaces the other, and `rev 7` afterwards.
    pub fn release(&self) -> String {
        let to = self.revision().map_or("next".into(), |number| number.to_string());
        match self.from {
            Some(from) if self.state != State::Complete && (!self.finished || self.state == State::Draining) => {
                format!("rev {from} → {to}")
            }
            _ => format!("rev {to}"),
        }
    }

    /// `app:v6 → v7 (rev 6 → 7)`.
    pub fn title(&self) -> String {
        match self.from {
            // A change that has been cleared would head the trouble as if it were its cause.
            Some(_) if !clear_the_release(&self.causes) => {
                format!("{} ({})", difference::summary(&self.changes), self.release())
            }
            _ => self.release(),
        }
    }

    pub(super) fn headline(&self) -> &str {
        let note = self.notes.iter().find(|note| note.code.is_alarm());
        let cause = self.causes.first().map(|cause| &cause.summary);
        note.map(|note| &note.summary).or(cause).unwrap_or(&self.waiting_for)
    }

    /// The current revision and those that still have pods, newest first.
    pub fn active_revisions(&self) -> Vec<&RevisionPods> {
        let mut revisions: Vec<_> =
            self.revisions.iter().filter(|c| c.current || c.size > 0 || c.counts.footprint() > 0).collect();
        revisions.sort_by_key(|revision| std::cmp::Reverse((revision.current, revision.number)));
        revisions
    }

    /// The real number of pods beside the controller's count, which leaves terminating ones out.
    pub fn footprint(&self) -> String {
        let terminating = self.revisions.iter().map(|revision| revision.counts.terminating).sum::<i64>();
        let (pods, limit) = (count(self.budget.footprint, "pod"), self.budget.limits.ceiling());
        match terminating {
            0 => format!("{pods} (limit {limit})"),
            _ => {
                let held = self.held.cpu_and_memory().map(|held| format!(", holding {held}")).unwrap_or_default();
                format!("{pods}. The limit of {limit} does not count {terminating} terminating{held}.")
            }
        }
    }

    pub fn revision_of(&self, uid: &Uid) -> Option<&RevisionInfo> {
        self.history.revision(uid)
    }

    /// The revision being replaced.
    pub fn replaced(&self) -> Option<&RevisionInfo> {
        self.history.revisions().find(|revision| !revision.current && Some(revision.number) == self.from)
    }

    /// Its pods are well, and a Service that comes with it is not.
    pub fn has_only_a_broken_service(&self) -> bool {
        let is_broken = self.traffic.services.iter().any(|traffic| traffic.is_broken() && traffic.lost.is_none());
        is_broken && self.finished && self.causes.len() == 1
    }

    /// The first cause of its trouble, if an undo would help against none of them. A bad config has its own warning.
    pub fn beyond_undo(&self) -> Option<&Cause> {
        let failing = || self.causes.iter().filter(|cause| cause.severity > Severity::Waiting);
        // Deleting an outdated pod is the last step of an undo.
        let stays = |cause: &Cause| cause.undo_helps == UndoHelps::No && cause.code != CauseCode::OutdatedPod;
        failing().next().filter(|_| self.state.troubled() && self.history.bad_config.is_none() && failing().all(stays))
    }

    /// The ConfigMap whose edit by hand is all that the failing pods have new.
    pub fn edit_to_undo(&self) -> Option<ObjectId> {
        let bad = self.history.bad_config.as_ref().filter(|bad| bad.is_by_hand && bad.is_only_suspect)?;
        let [ConfigRef { kind: ConfigKind::ConfigMap, name }] = bad.configs.as_slice() else { return None };
        let namespace = self.workload.target.namespace.as_str().into();
        Some(ObjectId { kind: "ConfigMap".into(), namespace, name: name.clone(), ..ObjectId::default() })
    }

    /// The revision to print an undo for: the last good one, where there is trouble that an undo may end.
    pub fn advised_undo(&self) -> Option<&LastGood> {
        let may_help = self.causes.is_empty() || self.causes.iter().any(|cause| cause.undo_helps != UndoHelps::No);
        self.last_good().filter(|_| self.state.troubled() && may_help)
    }

    pub fn last_good(&self) -> Option<&LastGood> {
        self.history.last_good.as_ref().ok()
    }

    /// To the revision with this UID. `resume` allows it on a paused workload.
    pub fn plan_undo(&self, revision: &Uid, resume: bool) -> Result<UndoPlan, Refusal> {
        let mut plan = UndoPlan::new(self, &self.history, revision, resume)?;
        plan.findings.extend(empty_services::finding(&self.traffic, &plan));
        // A pod with no cause may only be starting, and then the controller replaces it by itself.
        plan.outdated = self.workload.target.kind.controller().outdated_pods(self, &plan.target);
        plan.outdated.retain(|pod| {
            let causes = || self.causes.iter().filter(|cause| cause.pods.contains(&pod.name));
            causes().next().is_some() && causes().all(|cause| cause.code != CauseCode::NodeLost)
        });
        Ok(plan)
    }

    /// The step that is left where an undo has been made and an outdated pod still holds the rollout.
    pub fn plan_deletion(&self) -> Option<Write> {
        let cause = self
            .causes
            .iter()
            .find(|cause| cause.code == CauseCode::OutdatedPod && cause.severity == Severity::Blocking)?;
        let pods = self.pods().map(|(_, pod)| pod).filter(|pod| cause.pods.contains(&pod.name));
        Some(Write::DeletePods(self.workload.clone(), pods.cloned().collect()))
    }

    /// What a what-if needs to tell whether the pods fit.
    pub fn cluster<'a>(&'a self, tracker: &'a Tracker) -> Cluster<'a> {
        // The what-if counts the room on nodes and in quotas itself.
        let uncounted = [CauseCode::TopologySpread, CauseCode::VolumeClaim, CauseCode::VolumeMount];
        let deadlocked = self.causes.iter().any(|cause| cause.deadlock.is_some() && uncounted.contains(&cause.code));
        Cluster { tracker, snapshot: self, deadlocked }
    }

    /// The events of the workload, its revisions and their pods, oldest first.
    pub fn events<'a>(&self, tracker: &'a Tracker) -> impl DoubleEndedIterator<Item = &'a Arc<Event>> {
        let controller = self.workload.target.kind.controller();
        tracker.events.iter().filter(|event| {
            event.object == self.workload.uid
                || (event.last >= self.workload.created
                    && self.revisions.iter().rev().any(|revision| controller.concerns(revision, event)))
        })
    }
}

impl std::ops::Deref for Rollout {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}
