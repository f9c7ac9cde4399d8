//! Whether what runs is what was meant to be shipped.

use std::sync::Arc;

use chrono::TimeDelta;

use super::{Member, ReleaseReport, SharedCause};
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Cause, CauseCode};
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::ONE_APPLY;
use crate::rollout::model::meta;
use crate::rollout::model::shipment::{CommandRun, Mark, Marks, Mismatch, MismatchKind, Phase, Shipment};
use crate::rollout::tracker::Freshness;
use crate::text::some_of;

/// A revision that has been finished for longer is not the one that was just deployed.
const RECENT: TimeDelta = TimeDelta::minutes(10);
/// A member that a fresh look saw, and that is still not listed after this long, has left the release.
const LAG: TimeDelta = TimeDelta::seconds(10);
const MOST_DIFFERENCES: usize = 20;

#[derive(Clone, Debug)]
pub struct ShipmentStatus {
    pub facts: Arc<Shipment>,
    pub stage: Stage,
    /// What was changed after the apply, what could not be compared, and that the command changed nothing.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub enum Stage {
    /// The command is running, or the watches have yet to bring what it did. This says so.
    UnderWay(String),
    /// The file has not been applied, and may yet be.
    Unapplied(Cause),
    Failed(Cause),
    /// What runs is there to be judged.
    Shipped,
}

impl Member {
    fn mark(&self) -> Option<Mark> {
        let rollout = self.workload()?.sure()?;
        let (uid, generation) = (rollout.workload.uid.clone(), rollout.workload.generation);
        let revision = rollout.current().map(|current| current.uid.clone());
        Some(Mark { id: self.id.clone(), uid, generation, revision, number: rollout.revision() })
    }
}

impl ReleaseReport {
    pub fn marks(&self) -> Marks {
        let mut workloads: Vec<_> = self.members.iter().filter_map(Member::mark).collect();
        workloads.sort_by(|a, b| a.id.cmp(&b.id));
        Marks { revision: self.owner.as_ref().map(|owner| owner.revision.clone()), workloads }
    }

    /// None once what runs is there to be judged.
    pub fn stage(&self) -> Option<&Stage> {
        self.shipment.as_ref().map(|shipment| &shipment.stage).filter(|stage| !matches!(stage, Stage::Shipped))
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self.stage(), Some(Stage::UnderWay(_)))
    }

    pub fn is_rollback(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.is_rollback)
    }

    /// Whether a later revision, such as an undo's, has replaced what the command left.
    pub fn has_moved_on(&self) -> bool {
        let Some(ShipmentStatus { facts, stage, .. }) = &self.shipment else { return false };
        let (Some(after), now) = (&facts.after, self.marks()) else { return false };
        let is_later = |mark: &Mark| {
            after.of(&mark.id).is_some_and(|then| then.generation < mark.generation && then.revision != mark.revision)
        };
        !matches!(stage, Stage::UnderWay(_)) && (now.revision != after.revision || now.workloads.iter().any(is_later))
    }

    /// The verdict, given what was meant to be shipped.
    pub fn with_shipment(mut self, facts: Option<Arc<Shipment>>) -> Self {
        let Some(facts) = facts else { return self };
        let stage = stage(&facts, &self);
        let state = match &stage {
            Stage::UnderWay(_) => State::Progressing,
            Stage::Unapplied(_) => State::Stuck,
            Stage::Failed(_) => State::Failed,
            Stage::Shipped => State::Complete,
        };
        // What is not there yet is no mystery.
        let is_explained = self.state == State::Unknown && state != State::Complete;
        if self.freshness == Freshness::Live && (state < self.state || is_explained) {
            (self.state, self.since) = (state, None);
        }
        if facts.is_running() {
            // Helm has not been killed.
            self.causes.retain(|shared| shared.cause.code != CauseCode::ReleasePending);
        }
        if let Stage::Unapplied(cause) | Stage::Failed(cause) = &stage {
            // A failure of what was shipped is nearer the root than that of the command.
            let is_root = |shared: &&SharedCause| {
                let mut members = self.members.iter().filter(|member| shared.members.contains(&member.id));
                members.any(|member| member.row.state.troubled() && has_shipped(&facts, &self, Some(member)))
            };
            let place = self.causes.iter().take_while(is_root).count();
            self.causes.insert(place, SharedCause { cause: cause.clone(), members: Vec::new(), context: None });
        }
        let notes = notes(&facts, &stage, &self);
        self.notes.extend(notes.clone());
        Self { shipment: Some(ShipmentStatus { facts, stage, notes }), ..self }
    }

    /// Whether this member, or with None the release, has a revision that the command or the file has brought.
    pub fn has_shipped(&self, member: Option<&Member>) -> bool {
        self.shipment.as_ref().is_none_or(|shipment| has_shipped(&shipment.facts, self, member))
    }

    /// Why `--undo-on-failure` must not even try to take back this member, or with None the release. `started` is when
    /// the gate did.
    pub fn why_not_undo(&self, member: Option<&Member>, started: Time) -> Option<&'static str> {
        let is_own = |shared: &SharedCause| shared.cause.code != CauseCode::DeployFailed;
        let finished = match member {
            Some(member) => member.workload().and_then(|report| report.sure()?.finished_at),
            None => self.record.as_ref().and_then(|record| record.finished()),
        };
        let run = self.shipment.as_ref().and_then(|shipment| shipment.facts.run.as_ref());
        let written = member.and_then(|member| member.workload()?.sure()?.workload.template_written());
        let latest = self.rollouts().filter_map(|(_, rollout)| rollout.workload.template_written()).max();
        let began = self.objects.began.or(latest.map(|latest| latest - ONE_APPLY));
        Some(match self.stage() {
            _ if !self.has_shipped(member) => "Nothing of it was shipped.",
            Some(Stage::Failed(cause)) if cause.code == CauseCode::RolledBack => "It has been rolled back already.",
            _ if run.is_some_and(|run| self.is_rollback() && !run.goes_back) => "It has been rolled back already.",
            Some(Stage::Failed(_)) if !self.causes.iter().any(is_own) => {
                "Only the command has failed, and not what it shipped."
            }
            _ if run.is_none() && written.is_some() && written < began => {
                "The latest deploy did not change it, so its trouble is older."
            }
            _ if finished.is_some_and(|finished| started - finished > RECENT) => {
                "Its revision had been finished for over 10 minutes, so it is not what was just deployed."
            }
            _ => return None,
        })
    }

    /// Whether Helm has applied what the command shipped and is past its hooks, so that it does nothing but wait.
    pub fn helm_only_waits(&self) -> bool {
        let is_waiting = self.record.as_ref().is_some_and(|record| {
            record.status.is_pending()
                && !record.is_rollback
                && !record.runs_last_hooks
                && super::helm::has_reached_members(record, &self.members)
        });
        is_waiting && self.freshness == Freshness::Live && self.has_shipped(None)
    }
}

fn has_shipped(facts: &Shipment, report: &ReleaseReport, member: Option<&Member>) -> bool {
    let Some(member) = member.filter(|_| report.owner.is_none()) else {
        let Some(owner) = &report.owner else {
            return report.members.iter().any(|it| has_shipped(facts, report, Some(it)));
        };
        let is_new = |before: &Marks| before.revision.as_ref() != Some(&owner.revision);
        return facts.run.as_ref().is_none_or(|run| run.before.as_ref().is_some_and(is_new));
    };
    let Some(run) = &facts.run else { return facts.unapplied().all(|mismatch| mismatch.id != member.id) };
    let Some((before, now)) = run.before.as_ref().zip(member.mark()) else { return false };
    before
        .of(&member.id)
        .is_none_or(|then| then.uid != now.uid || (then.generation < now.generation && then.revision != now.revision))
}

/// Whether the watches have brought all that a fresh look saw.
fn has_reached(facts: &Shipment, report: &ReleaseReport) -> bool {
    let Some(after) = &facts.after else { return true };
    let before = facts.run.as_ref().and_then(|run| run.before.as_ref());
    let is_there = |mark: &Mark| {
        let Some(member) = report.members.iter().find(|member| member.id == mark.id) else {
            return report.owner.is_some() || meta::time(facts.after_time).is_none_or(|at| report.now - at > LAG);
        };
        let earlier = before.and_then(|before| before.of(&mark.id));
        match member.mark() {
            Some(now) if now.uid == mark.uid => now.generation >= mark.generation,
            Some(now) => earlier.is_none_or(|earlier| earlier.uid != now.uid),
            None => member.workload().is_some_and(|report| report.doubt == Some(super::Doubt::Deleted)),
        }
    };
    let has_revision = |revision: &_| {
        report.owner.as_ref().is_some_and(|owner| {
            owner.compare(revision).is_ge()
                || before.is_some_and(|before| {
                    before.revision.as_ref() != Some(&owner.revision) && owner.revision.parse::<u64>().is_err()
                })
        })
    };
    after.revision.as_deref().is_none_or(has_revision) && after.workloads.iter().all(is_there)
}

fn stage(facts: &Shipment, report: &ReleaseReport) -> Stage {
    if let Some(run) = facts.run.as_ref().filter(|run| run.phase == Phase::Running) {
        return Stage::UnderWay(format!("Waiting for {}.", run.name));
    }
    if !has_reached(facts, report) {
        return Stage::UnderWay("Waiting to see what was shipped.".into());
    }
    if let Some(cause) =
        facts.run.as_ref().zip(facts.after.as_ref()).and_then(|(run, after)| of_command(run, after, report))
    {
        return Stage::Failed(cause);
    }
    if facts.is_expected && report.is_rollback() {
        let summary = "Helm's latest revision is a rollback, so what was deployed is not running.";
        return Stage::Failed(rolled_back(summary.into(), report.now));
    }
    not_applied(facts, report.now).map_or(Stage::Shipped, Stage::Unapplied)
}

fn rolled_back(summary: String, now: Time) -> Cause {
    Cause::new(CauseCode::RolledBack, now, summary, "Find out why it was rolled back, fix that, and deploy again.")
}

fn of_command(run: &CommandRun, after: &Marks, report: &ReleaseReport) -> Option<Cause> {
    let (CommandRun { name, reason, message, .. }, now) = (run, report.now);
    let before = run.before.as_ref()?;
    if run.phase == Phase::Failed {
        let lines: Vec<_> = message.lines().collect();
        let error = lines.iter().find(|line| line.starts_with("Error") || line.starts_with("error")).or(lines.last());
        let summary = format!(
            "{name} {reason}{}.",
            error.map(|line| format!(": {}", line.trim_end_matches('.'))).unwrap_or_default()
        );
        let cause =
            Cause::new(CauseCode::DeployFailed, now, summary, "Fix what the command reports, and deploy again.");
        let others = lines.iter().filter(|line| Some(*line) != error);
        let is_unchanged = after == before;
        return Some(
            cause
                .noting(others.map(|line| format!("output: {line}")))
                .noting(is_unchanged.then(|| "It shipped no new revision.".into())),
        );
    }
    if run.makes_a_revision && after.revision == before.revision {
        let summary = format!("{name} has succeeded, and {} has no new revision.", report.subject.name);
        let fix = "Check that the command names this release, and that it is no dry run.";
        return Some(Cause::new(CauseCode::NotApplied, now, summary, fix));
    }
    let number = |marks: &Marks| marks.revision.as_ref().map_or(Some(0), |revision| revision.parse::<u64>().ok());
    let made_several = number(before).zip(number(after)).is_some_and(|(before, after)| after > before + 1);
    let is_back = |mark: &&Mark| {
        before
            .of(&mark.id)
            .is_some_and(|then| then.revision.is_some() && then.revision == mark.revision && then.number < mark.number)
    };
    let back = match &report.owner {
        Some(_) if made_several && report.is_rollback() => report.subject.name.clone(),
        Some(_) => return None,
        None => some_of(after.workloads.iter().filter(is_back).map(|mark| mark.id.reference())),
    };
    (!back.is_empty())
        .then(|| rolled_back(format!("While {name} ran, {back} got a new revision and was rolled back."), now))
}

fn differences(mismatch: &Mismatch) -> impl Iterator<Item = String> {
    mismatch.fields.iter().map(|field| format!("{}: {field}", mismatch.id.reference()))
}

fn not_applied(facts: &Shipment, now: Time) -> Option<Cause> {
    let first = facts.unapplied().min_by_key(|mismatch| (mismatch.id.target().is_none(), mismatch.kind))?;
    let alike = some_of(facts.unapplied().filter(|it| it.kind == first.kind).map(|it| it.id.reference()));
    let difference = first.fields.first().map(|field| format!(" ({field})")).unwrap_or_default();
    let summary = match first.kind {
        MismatchKind::GoneBack => {
            format!("{alike}: the file was applied, and it has gone back to an earlier revision{difference}.")
        }
        MismatchKind::Absent => format!("{alike}: the file has not been applied; it is not in the cluster."),
        _ => format!("{alike}: the file has not been applied{difference}."),
    };
    let evidence = facts.unapplied().flat_map(|mismatch| {
        let place = Some(&mismatch.id).filter(|_| mismatch.kind == MismatchKind::Absent);
        differences(mismatch).chain(
            place.map(|id| format!("{}: not found; rolltop looked in namespace {}", id.reference(), id.namespace)),
        )
    });
    let fix = "Apply the file, and read what the apply answers. Each difference goes from the cluster to the file.";
    Some(Cause::new(CauseCode::NotApplied, now, summary, fix).noting(evidence.take(MOST_DIFFERENCES)))
}

fn notes(facts: &Shipment, stage: &Stage, report: &ReleaseReport) -> Vec<Note> {
    let of_kind = |kind| facts.mismatches.iter().filter(move |mismatch| mismatch.kind == kind);
    let changed = some_of(of_kind(MismatchKind::Changed).flat_map(differences));
    let unread = some_of(of_kind(MismatchKind::Unread).map(|mismatch| mismatch.id.reference()));
    let mut notes = Vec::new();
    if !changed.is_empty() {
        let summary =
            format!("Another writer has changed what the file sets. From the cluster to the file: {changed}.");
        notes.push(NoteCode::ChangedSinceApply.saying(summary));
    }
    if !unread.is_empty() {
        notes.push(
            NoteCode::NotChecked.saying(format!("Not compared with the file, since they could not be read: {unread}.")),
        );
    }
    if let (Some(run), Stage::Shipped) = (&facts.run, stage)
        && run.before == facts.after
        && !report.members.is_empty()
        && !has_shipped(facts, report, None)
    {
        let summary = format!("{} changed nothing in the workloads, so they run what they ran before.", run.name);
        notes.push(NoteCode::NothingShipped.saying(summary));
    }
    notes
}
