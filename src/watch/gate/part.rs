//! The verdict on one part of a release: a member, or the whole.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use super::{Exit, Outcome, Terms, Until, Verdict, started};
use crate::rollout::diagnosis::causes::{Cause, CauseCode, Severity};
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::application::Arrival;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::{RevisionNumber, Workload};
use crate::rollout::report::release::{Member, OwnerStatus, ReleaseReport, Stage};
use crate::rollout::report::{Doubt, LOOKUPS, Rollout};
use crate::rollout::tracker::Freshness;
use crate::rollout::{Name, Time};
use crate::watch::supervisor::REJUDGE;

pub(super) const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Done,
    Troubled,
    Paused,
    Going,
}

impl Progress {
    pub fn of(state: State, until: Until) -> Self {
        match state {
            State::Held if until == Until::Promoted => Self::Going,
            State::Complete | State::Held => Self::Done,
            State::Draining if until != Until::Drained => Self::Done,
            State::Paused => Self::Paused,
            state if state.troubled() => Self::Troubled,
            _ => Self::Going,
        }
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Done => Exit::Done,
            Self::Troubled => Exit::Trouble,
            Self::Paused | Self::Going => Exit::Unfinished,
        }
    }
}

/// What one report shows of a part.
enum Reading<'a> {
    /// There is no current data, for this reason.
    NoData(String),
    /// The watch has yet to bring rolltop's own write, or what is being shipped.
    BeforeTheWrite,
    /// The revision asked for has yet to reach the members.
    Early,
    /// An outcome that no waiting can change.
    Final(Outcome),
    State(State, Vec<&'a Cause>, Option<String>),
}

#[derive(Default)]
pub(super) struct Part {
    pub has_ended: bool,
    /// How it stands, and since when.
    progress: Option<(Progress, Time)>,
    /// When its lookups had last all answered.
    answered_at: Option<Time>,
    /// The workload as it was first seen, whose template is the one being followed, and that one's revision number.
    following: Option<(Arc<Workload>, Option<RevisionNumber>)>,
    /// The owner's revision when it was first seen.
    first_revision: Option<Name>,
    /// Each member has been seen with the template that its owner gave it.
    was_whole: bool,
}

impl Part {
    pub fn stop_waiting_for_lookups(&mut self) {
        self.answered_at = Some(Time::MIN_UTC);
    }

    pub fn judge(&mut self, terms: &Terms, report: &ReleaseReport, member: Option<&Member>, at_once: bool) -> Verdict {
        let workload = member.and_then(Member::workload);
        // A member's recording may end before the others do, and its time with it.
        let now = workload.map_or(report.now, |own| report.now.min(own.now + REJUDGE));
        let is_answered = member.map_or_else(|| report.is_answered(), Member::is_answered);
        let answered_at = *self.answered_at.insert(self.answered_at.filter(|_| !is_answered).unwrap_or(now));
        let mut is_informed = at_once || is_answered || lasted(answered_at, now, LOOKUPS);
        let reading = self.read(terms, report, member);
        let mut waits_for = None;
        let outcome = match reading {
            // The events of a Job that is gone may yet tell how it ended.
            Reading::Final(_) if !is_informed && workload.is_some_and(|it| it.doubt == Some(Doubt::NotFound)) => None,
            Reading::Final(outcome) => Some(outcome),
            Reading::NoData(why) if at_once => Some(Outcome::new(Exit::Error, why)),
            Reading::Early if at_once => Some(Outcome::new(Exit::Unfinished, "")),
            Reading::State(state, ..) if at_once => Some(Outcome::new(Exit::of(state, terms.until), "")),
            // Time out of contact proves nothing, good or bad.
            Reading::NoData(_) | Reading::Early | Reading::BeforeTheWrite => {
                is_informed &= !matches!(reading, Reading::BeforeTheWrite);
                self.progress = None;
                None
            }
            // A lookup may yet show that the trouble is only a wait, or say what it is.
            Reading::State(state, causes, failure) => self
                .weigh(terms, state, &causes, failure, now)
                .filter(|outcome| is_informed || (member.is_some() && outcome.exit != Exit::Trouble)),
        };
        if let Some((Progress::Done, since)) = self.progress.filter(|_| terms.tries_unprobed && !at_once) {
            waits_for = started::wait(report, member, since, now);
        }
        let outcome = outcome.filter(|outcome| outcome.exit != Exit::Done || waits_for.is_none());
        Verdict { member: member.cloned(), is_informed: is_informed || outcome.is_some(), outcome, waits_for }
    }

    /// Until the shipment has arrived, nothing passes, and only what it has brought can fail.
    fn read<'a>(&mut self, terms: &Terms, report: &'a ReleaseReport, member: Option<&'a Member>) -> Reading<'a> {
        let is_arriving = match (report.stage(), member) {
            (Some(Stage::Failed(cause)), None) => {
                return Reading::State(State::Failed, vec![cause], Some(failure(terms)));
            }
            (Some(Stage::Unapplied(_)), None) if report.freshness != Freshness::Live => {
                return Reading::NoData(report.summary());
            }
            (Some(Stage::Unapplied(cause)), None) => return Reading::State(State::Stuck, vec![cause], None),
            (Some(_), None) if report.owner.is_none() => return Reading::BeforeTheWrite,
            (Some(_), _) if !report.has_shipped(member) && !member.is_some_and(is_forbidden) => {
                return Reading::BeforeTheWrite;
            }
            _ => report.is_under_way(),
        };
        let reading = match (member, &report.owner) {
            (Some(member), _) => self.read_member(terms, member),
            (None, Some(owner)) => self.read_whole(terms, report, owner),
            (None, None) => read_objects(terms, report),
        };
        if !is_arriving {
            return reading;
        }
        // The command may make several revisions, and the last is the one to follow.
        (self.following, self.first_revision) = (None, None);
        let is_owners_alone = report.causes.iter().all(|shared| shared.members.is_empty());
        match reading {
            // The owner's own failure ends the command in a moment, and the command then gives the reason.
            Reading::State(state, causes, failure) if state.troubled() && !report.is_rollback() && !is_owners_alone => {
                Reading::State(state, causes, failure.filter(|_| member.is_some()))
            }
            _ => Reading::Early,
        }
    }

    /// Whether it has stood like this for long enough. A `failure` needs no patience.
    fn weigh(
        &mut self,
        terms: &Terms,
        state: State,
        causes: &[&Cause],
        failure: Option<String>,
        now: Time,
    ) -> Option<Outcome> {
        let progress = Progress::of(state, terms.until);
        let since = self.progress.filter(|(before, _)| *before == progress).map_or(now, |(_, since)| since);
        self.progress = Some((progress, since));
        let patience = terms.patience.unwrap_or(DEFAULT_PATIENCE);
        let message = match progress {
            Progress::Done if lasted(since, now, terms.stable_for) => String::new(),
            Progress::Troubled if let Some(failure) = failure => failure,
            Progress::Troubled if terms.patience.is_none() && awaits_restart(state, causes, since + patience) => {
                return None;
            }
            Progress::Troubled if lasted(since, now, patience) => {
                format!("it has been {state} for {}{}", humantime::format_duration(patience), not_undone(terms))
            }
            Progress::Paused
                if lasted(since, now, patience) && causes.iter().any(|it| it.code == CauseCode::SyncBlocked) =>
            {
                "nothing will happen by itself".into()
            }
            Progress::Paused if lasted(since, now, patience) => "it is paused; resume it with rolltop resume".into(),
            _ => return None,
        };
        Some(Outcome::new(progress.exit(), message))
    }

    fn read_whole<'a>(&mut self, terms: &Terms, report: &'a ReleaseReport, owner: &OwnerStatus) -> Reading<'a> {
        if report.freshness != Freshness::Live {
            return Reading::NoData(report.summary());
        }
        let revision = &owner.revision;
        let wanted = terms.revision.as_ref().unwrap_or(self.first_revision.get_or_insert_with(|| revision.clone()));
        let order = match &owner.arrival {
            None => owner.compare(wanted),
            Some(Arrival::GivenUp(why)) if terms.written.is_none() => {
                return Reading::Final(Outcome::new(Exit::Replaced, why));
            }
            Some(_) => Ordering::Equal,
        };
        match order {
            Ordering::Greater => {
                let message = format!("revision {wanted} has been replaced by revision {revision}");
                return Reading::Final(Outcome::new(Exit::Replaced, message));
            }
            Ordering::Less if terms.written.is_some() => return Reading::BeforeTheWrite,
            Ordering::Less => return Reading::Early,
            Ordering::Equal => {}
        }
        // Whoever only looks at a release after an undo of one member asks whether that has recovered.
        let is_expected = self.was_whole || terms.revision.is_some() || report.shipment.is_some();
        match report.gone_back().filter(|_| terms.written.is_none() && !owner.holds_members) {
            Some(what) if is_expected => return Reading::Final(Outcome::new(Exit::Replaced, what)),
            Some(_) => {}
            None => self.was_whole |= report.is_answered(),
        }
        let mut workloads = report.members.iter().filter(|member| member.owner.is_none()).filter_map(Member::workload);
        let unread = workloads.find(|it| matches!(it.doubt, Some(Doubt::Forbidden { .. } | Doubt::Unreadable)));
        match (&owner.gone, unread) {
            (Some(why), _) => Reading::Final(Outcome::new(Exit::Error, why)),
            _ if owner.holds_members => Reading::Early,
            (_, Some(unread)) if !report.state.troubled() => {
                Reading::Final(Outcome::new(Exit::Error, unread.summary()))
            }
            _ => {
                // A hook's Job fails a moment before Helm says so, and Helm may then roll back by itself.
                let has_failed = report.state == State::Failed && !owner.is_working;
                let causes = report.causes.iter().map(|shared| &shared.cause).collect();
                Reading::State(report.state, causes, has_failed.then(|| failure(terms)))
            }
        }
    }

    fn read_member<'a>(&mut self, terms: &Terms, member: &'a Member) -> Reading<'a> {
        let mut state = member.row.state;
        let mut failure = "it has failed";
        if let Some(report) = member.workload() {
            let is_job = !report.target.kind.rolls_out();
            let had_passed = self.progress.is_some_and(|(progress, _)| progress == Progress::Done);
            let rollout = match (&report.doubt, &report.rollout) {
                (None, Some(rollout)) => rollout,
                (Some(Doubt::Loading | Doubt::Stale), _) => return Reading::NoData(report.summary()),
                (Some(Doubt::Deleted | Doubt::NotFound), _) if report.ending.is_some() && member.counts => {
                    let exit = if state.troubled() { Exit::Trouble } else { Exit::Done };
                    return Reading::Final(Outcome::new(
                        exit,
                        format!("{}: {}", member.id.reference(), member.row.headline),
                    ));
                }
                // A Job may delete itself once it has succeeded.
                (Some(Doubt::Deleted | Doubt::NotFound), _) if is_job && had_passed => {
                    return Reading::State(State::Complete, Vec::new(), None);
                }
                (Some(Doubt::NotFound), _) if !member.counts && self.following.is_none() => {
                    let message = format!(
                        "Not checked: {} is not in the cluster, so how it ended is not known.",
                        member.id.reference()
                    );
                    return Reading::Final(Outcome::new(Exit::Done, message));
                }
                _ => return Reading::Final(Outcome::new(Exit::Error, report.summary())),
            };
            // What its template lacks is judged with the other objects.
            state = if member.is_judged_as_object { rollout.state } else { state };
            let written = terms.written.as_ref().and_then(|written| written.get(&rollout.workload.uid));
            if written.is_some_and(|generation| rollout.workload.generation < *generation) {
                return Reading::BeforeTheWrite;
            }
            // A Job has no revisions.
            let wanted = terms.revision.as_ref().filter(|_| !is_job).and_then(|wanted| wanted.parse().ok());
            if let Some(replaced) = self.replaced(rollout, wanted, terms.written.is_some()) {
                return Reading::Final(Outcome::new(Exit::Replaced, replaced));
            }
            // The revision asked for, or the one that replaces it, has yet to be numbered.
            let asked_for_later = rollout.revision().zip(wanted).is_some_and(|(now, wanted)| now < wanted);
            if asked_for_later || (self.is_overtaken(rollout) && !state.troubled()) {
                return Reading::Early;
            }
            failure = rollout.failure.as_ref().map_or(failure, |failure| &failure.summary);
        }
        Reading::State(state, member.causes.iter().collect(), (state == State::Failed).then(|| failure.into()))
    }

    /// Whether the workload no longer has the template being followed.
    fn is_overtaken(&self, rollout: &Rollout) -> bool {
        self.following.as_ref().is_some_and(|(first, _)| !first.template.same_as(&rollout.workload.template))
    }

    fn replaced(&mut self, rollout: &Rollout, wanted: Option<RevisionNumber>, is_undo: bool) -> Option<String> {
        let workload = &rollout.workload;
        let note = |code| rollout.notes.iter().find(|note| note.code == code).map(|note| note.summary.clone());
        // Until the controller has seen the template, the revision's number may be that of an earlier turn.
        let number =
            rollout.revision().filter(|_| rollout.current().is_some_and(|current| workload.is_numbered(current)));
        if let Some(wanted) = wanted {
            let number = number.filter(|number| *number > wanted)?;
            return Some(format!("revision {wanted} has been replaced by revision {number}"));
        }
        if let Some(reverted) = note(if is_undo { NoteCode::UndoReverted } else { NoteCode::ReleaseReverted }) {
            return Some(reverted);
        }
        if !rollout.knows_template() {
            return None;
        }
        let is_overtaken = self.is_overtaken(rollout);
        let (first, followed) = self.following.get_or_insert((workload.clone(), None));
        if first.uid != workload.uid {
            return Some(format!("the {} has been deleted and created again", workload.target.kind));
        }
        if !is_overtaken {
            *followed = followed.or(number);
            return None;
        }
        let was = followed.map_or("the release being followed".into(), |number| format!("revision {number}"));
        let held_back = workload.paused || workload.strategy == Strategy::Recreate;
        let by = number.map(|number| format!("revision {number}")).or(held_back.then(|| "another template".into()))?;
        Some(format!("{was} has been replaced by {by}"))
    }
}

/// The objects that are not workloads, in a release whose workloads are judged one by one.
fn read_objects<'a>(terms: &Terms, report: &'a ReleaseReport) -> Reading<'a> {
    let Some(state) = report.state_of_objects().filter(|_| report.freshness == Freshness::Live) else {
        return Reading::NoData(report.summary());
    };
    if let Some(why) = report.nothing_to_judge() {
        return Reading::Final(Outcome::new(Exit::Error, why));
    }
    let causes = report.causes.iter().map(|shared| &shared.cause).collect();
    Reading::State(state, causes, (state == State::Failed).then(|| failure(terms)))
}

fn is_forbidden(member: &Member) -> bool {
    member.workload().is_some_and(|report| matches!(report.doubt, Some(Doubt::Forbidden { .. })))
}

fn lasted(since: Time, now: Time, limit: Duration) -> bool {
    (now - since).to_std().unwrap_or_default() >= limit
}

fn failure(terms: &Terms) -> String {
    format!("it has failed{}", not_undone(terms))
}

fn not_undone(terms: &Terms) -> &'static str {
    if terms.undoes || terms.written.is_some() { "" } else { "; nothing was rolled back" }
}

/// Whether all of these causes that make it `state` are containers that the kubelet may yet restart with success, and
/// that have not ended again since `due`.
fn awaits_restart(state: State, causes: &[&Cause], due: Time) -> bool {
    let least = if state == State::Degraded { Severity::Failing } else { Severity::Blocking };
    let mut troubles = causes.iter().filter(|cause| cause.severity >= least).peekable();
    troubles.peek().is_some() && troubles.all(|cause| cause.early_exit.is_some_and(|at| at < due))
}
