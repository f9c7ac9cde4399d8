//! What an Argo CD Application says of its release: how far the sync has come, and what it waits for.

pub mod children;
pub mod commits;
mod failure;
mod notes;
pub mod steps;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use chrono::TimeDelta;

pub(super) use notes::notes;

use children::Child;

use super::{Member, Membership, OwnerStatus, ReleaseReport};
use crate::command::Command;
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Blame, Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::application::{Application, Arrival, OperationState, Phase, SyncStatus, Watched, window};
use crate::rollout::model::meta;
use crate::text::{count, some_of};

/// The health that Argo CD gives this soon after a sync may be from before it.
const HEALTH_LAG: TimeDelta = TimeDelta::seconds(3);
/// An automatic sync begins within seconds, unless something holds it back.
const LONG_UNSYNCED: TimeDelta = TimeDelta::minutes(5);

/// How an Application stands, apart from its members.
#[derive(Default)]
struct Stage {
    /// None where the members decide.
    state: Option<State>,
    cause: Option<Cause>,
    waiting_for: Option<String>,
    /// Nothing of the commit has been applied.
    holds_members: bool,
}

impl Stage {
    fn waiting(sentence: String) -> Self {
        Self { state: Some(State::Progressing), waiting_for: Some(sentence), ..Self::default() }
    }

    fn before_sync(sentence: String) -> Self {
        Self { holds_members: true, ..Self::waiting(sentence) }
    }

    fn of(state: State, cause: Cause) -> Self {
        Self { state: Some(state), cause: Some(cause), ..Self::default() }
    }
}

/// `rolltop VERB app/NAME`.
pub fn command(app: &Application, verb: &str) -> Command {
    Command::rolltop(&[verb, &app.reference()]).in_namespace(&app.metadata.namespace).for_owner()
}

impl Membership {
    pub fn of_application(watched: Arc<Watched>) -> Self {
        let listed = Self::of(watched.listed());
        Self { objects: watched.asked().into(), lists_services: false, application: Some(watched), ..listed }
    }
}

impl ReleaseReport {
    /// The same report, as that of an Application.
    pub fn with_application(mut self, watched: Option<&Arc<Watched>>) -> Self {
        let Some(watched) = watched else { return self };
        let mut members = std::mem::take(&mut self.members);
        members.iter_mut().for_each(|member| judge_member(member, watched, self.now));
        let owner = status(watched, &members, self.now);
        // A hook's failure is that of its sync.
        if let Some(of_sync) = owner.causes.iter().find(|cause| cause.code == CauseCode::SyncFailed) {
            let hooks = members.iter_mut().filter(|member| member.hook.is_some());
            hooks.flat_map(|hook| &mut hook.causes).for_each(|cause| cause.undo_helps = of_sync.undo_helps);
        }
        // Such a member still runs the commit before, whose troubles this one may mend.
        let is_held = owner.holds_members && watched.wanted.is_some();
        for member in members.iter_mut().filter(|member| is_held || watched.has_yet_to_apply(&member.id)) {
            member.counts = false;
        }
        Self { owner: Some(owner), application: Some(watched.clone()), ..self }.with_members(members)
    }
}

fn judge_member(member: &mut Member, watched: &Watched, now: Time) {
    let began = watched.current_sync().and_then(|sync| meta::time(sync.started_at));
    member.judge_absence(began, "Sync the Application, which creates what is missing.", now);
    // Argo CD deletes a failed hook before it tries again, and what was read of its log still holds.
    let last_seen = member.report.rollout.as_ref().filter(|rollout| Some(rollout.workload.created) >= began);
    let last_words =
        last_seen.and_then(|rollout| rollout.causes.iter().find(|cause| cause.code == CauseCode::JobFailed));
    if let Some(cause) = last_words.filter(|_| member.row.cause == Some(CauseCode::JobFailed) && !member.is_present()) {
        member.row.headline = cause.summary.clone();
        member.causes = vec![cause.clone()];
    }
    // An undo of the Application also brings back its config and its Services.
    let app = &watched.application;
    let is_undone = app.undone().is_some_and(|undone| app.runs(&undone.to));
    let can_go_back = !app.status.history.is_empty() && member.hook.is_none() && !is_undone;
    for cause in member.causes.iter_mut().filter(|cause| can_go_back && cause.undo_helps == UndoHelps::No) {
        if cause.blame != Blame::Cleared
            && (cause.code.is_in_the_app() || matches!(cause.code, CauseCode::MissingConfig | CauseCode::NoTraffic))
        {
            cause.undo_helps = UndoHelps::Maybe;
        }
    }
}

fn status(watched: &Watched, members: &[Member], now: Time) -> OwnerStatus {
    let app = &watched.application;
    let arrival = watched.arrival(now);
    let mut stage = match (&arrival, &watched.wanted) {
        _ if app.is_skipped() && (arrival == Arrival::Awaited || app.is_syncing()) => skipped(watched, now),
        (Arrival::Awaited | Arrival::GivenUp(_), Some(wanted)) if watched.undone_meanwhile().is_none() => {
            let has = match app.error() {
                Some(error) => format!("It cannot render what it has: {}", failure::in_short(&error.message)),
                None if app.status.sync.commits.is_empty() => "It has not looked at Git yet".into(),
                None => format!("It has {}, and polls Git every few minutes", app.status.sync.commits),
            };
            Stage::before_sync(format!("Waiting for Argo CD to see commit {}. {has}.", wanted.short()))
        }
        _ => stage(watched, arrival == Arrival::Synced, members, now),
    };
    if stage.state.is_none() && watched.unreached.is_some() {
        stage = by_its_health(app, now);
    }
    let children = children::of(watched, now);
    let moving = children.iter().filter(|child| child.state != State::Complete);
    if !stage.holds_members
        && let Some(worst) = moving.clone().map(|child| child.state).min()
    {
        stage.state = Some(stage.state.map_or(worst, |own| own.min(worst)));
        stage.waiting_for.get_or_insert_with(|| format!("Waiting for {}.", some_of(moving.map(Child::reference))));
    }
    if !children.is_empty() && members.is_empty() {
        stage
            .waiting_for
            .get_or_insert_with(|| format!("{} synced and healthy.", count(children.len(), "Application")));
    }
    let sync = app.last_sync();
    let began =
        sync.and_then(|sync| meta::time(if sync.phase.is_running() { sync.started_at } else { sync.finished_at }));
    let since = match &stage.cause {
        Some(cause) => Some(cause.since),
        None if stage.holds_members => {
            meta::time(watched.wanted.as_ref().and_then(|it| it.since).or(watched.compared_at))
        }
        None => began,
    };
    let (before, latest) = commits::before_and_latest(watched);
    OwnerStatus {
        revision: latest.to_string().into(),
        revisions: before.map_or_else(|| latest.to_string(), |before| format!("{before} → {latest}")),
        state: stage.state.unwrap_or(State::Complete),
        since,
        causes: stage.cause.into_iter().chain(children.into_iter().filter_map(|child| child.cause)).collect(),
        is_working: app.is_syncing(),
        holds_members: stage.holds_members,
        gone: app.metadata.deletion_timestamp.map(|_| format!("{} is being deleted", app.reference())),
        waiting_for: stage.waiting_for,
        arrival: Some(arrival),
    }
}

/// With `ignores_git`, only the last sync counts, since what Git has now is not what was asked for.
fn stage(watched: &Watched, ignores_git: bool, members: &[Member], now: Time) -> Stage {
    let app = &watched.application;
    let in_git = &app.status.sync.commits;
    let is_undone = app.undone().is_some_and(|undone| app.runs(&undone.to));
    // After an undo, Git is known to be ahead. That counts only for someone who waits for a commit.
    let ignores_git = ignores_git || (is_undone && (watched.wanted.is_none() || watched.undone_meanwhile().is_some()));
    match app.running_sync() {
        Some(sync) if !ignores_git && app.error().is_none() && is_behind(watched, sync) => {
            return behind(watched, sync, members, now);
        }
        Some(sync) => return running(watched, sync, now),
        None if app.is_syncing() => return Stage::before_sync("Waiting for Argo CD to begin the sync.".into()),
        None => {}
    }
    let failed = app.last_sync().filter(|sync| sync.phase.has_failed());
    match failed {
        Some(sync) if ignores_git => return failure::of_sync(watched, sync, now),
        None if ignores_git => return Stage::default(),
        _ => {}
    }
    if !app.is_skipped() && (app.is_refreshing() || (!app.is_compared() && app.error().is_none())) {
        return match meta::time(watched.compared_at)
            .filter(|since| now - *since > LONG_UNSYNCED && !app.is_refreshing())
        {
            Some(since) => blocked(State::Stuck, since, "Argo CD has not looked at this Application.".into(), CHECK),
            None => Stage::before_sync("Waiting for Argo CD to look at Git.".into()),
        };
    }
    if let Some(error) = app.error() {
        return failure::of_comparison(watched, error, now);
    }
    match failed {
        Some(sync) if sync.commits() == in_git && app.has_synced_its_sources() => failure::of_sync(watched, sync, now),
        _ if let Some(sync) = app.failed_after_applying() => failure::of_sync(watched, sync, now),
        _ if app.is_unsynced() => unsynced(watched, now),
        _ => Stage::default(),
    }
}

const CHECK: &str = "Check that Argo CD's application controller runs, and that no sync window is closed.";

fn blocked(state: State, since: Time, summary: String, fix: &str) -> Stage {
    Stage::of(state, Cause::new(CauseCode::SyncBlocked, since, summary, fix))
}

fn skipped(watched: &Watched, now: Time) -> Stage {
    let summary = "Nothing will happen by itself: an annotation tells Argo CD to skip this Application.".into();
    let since = meta::time(watched.compared_at).unwrap_or(now);
    blocked(State::Paused, since, summary, "Remove the annotation argocd.argoproj.io/skip-reconcile.")
}

/// Git has something that no sync has begun to apply.
fn unsynced(watched: &Watched, now: Time) -> Stage {
    let app = &watched.application;
    let (in_git, since) = (&app.status.sync.commits, meta::time(watched.compared_at).unwrap_or(now));
    let held =
        |why: &str, fix| blocked(State::Paused, since, format!("{in_git} will not be synced by itself: {why}."), fix);
    if app.is_skipped() {
        return skipped(watched, now);
    }
    if let Some(undone) = app.undone().filter(|undone| undone.automated.is_some()) {
        let mut stage = held(
            &format!("the automatic sync was turned off by {}", undone.who()),
            "Turn it on again once Git has the fix.",
        );
        stage.cause = stage.cause.map(|cause| cause.with_command(command(app, "resume")));
        return stage;
    }
    if app.automated().is_none() {
        return held("the automatic sync is off", "Sync it in Argo CD.");
    }
    if let Some(why) = window::closed(&watched.windows, now, false) {
        let summary = format!("{in_git} waits for a sync window of project {}: {why}.", app.spec.project);
        return blocked(State::Paused, since, summary, "Wait for the window, or change the project's syncWindows.");
    }
    let refusal = app.status.conditions.iter().find(|it| it.kind == "SyncError" && it.message.starts_with("Skipping"));
    match refusal {
        Some(refusal) => failure::of_comparison(watched, refusal, now),
        None if now - since > LONG_UNSYNCED => blocked(
            State::Stuck,
            since + LONG_UNSYNCED,
            format!("Argo CD has {in_git}, and has not begun to sync it."),
            CHECK,
        ),
        None => Stage::before_sync(format!("Waiting for Argo CD to sync {in_git}.")),
    }
}

/// Whether this sync is of another commit than the one that is waited for.
fn is_behind(watched: &Watched, sync: &OperationState) -> bool {
    let in_git = &watched.application.status.sync.commits;
    let is_wanted =
        watched.wanted.as_ref().map_or(!sync.operation.initiated_by.automated, |it| it.is_in(sync.commits()));
    !is_wanted && sync.commits() != in_git && !sync.commits().is_empty()
}

/// Argo CD makes one sync at a time, so a sync that never ends keeps the fix out.
fn behind(watched: &Watched, sync: &OperationState, members: &[Member], now: Time) -> Stage {
    let app = &watched.application;
    let (earlier, in_git, retry) = (sync.commits(), &app.status.sync.commits, &sync.operation.retry);
    let is_endless = match sync.retry_count {
        0 => members.iter().any(|member| member.counts && member.row.state == State::Stuck),
        _ => retry.limit < 0 && !retry.refresh,
    };
    if !is_endless {
        return Stage::before_sync(format!("Waiting for the sync of {earlier} to end. {in_git} comes after it."));
    }
    let summary = format!("{in_git} cannot be synced while the sync of {earlier} runs, and that one is stuck.");
    let fix = "Terminate that sync in Argo CD. An undo ends it too, and rolltop resume then lets the new commit in.";
    let cause = Cause::new(CauseCode::SyncBlocked, meta::time(watched.compared_at).unwrap_or(now), summary, fix);
    Stage::of(State::Stuck, Cause { undo_helps: UndoHelps::Yes, ..cause }.with_command(command(app, "undo")))
}

fn running(watched: &Watched, sync: &OperationState, now: Time) -> Stage {
    let (commits, since) = (sync.commits(), meta::time(sync.started_at).unwrap_or(now));
    if sync.phase == Phase::Terminating {
        return Stage::waiting(format!("The sync of {commits} is being ended."));
    }
    if sync.message.contains("blocked by sync window") {
        let summary =
            format!("The sync of {commits} waits for a sync window of project {}.", watched.application.spec.project);
        return blocked(State::Paused, since, summary, "Wait for the window, or change the project's syncWindows.");
    }
    match &watched.failed_try {
        Some(failed) => failure::of_sync(watched, failed, now),
        None => Stage::waiting(format!("Syncing {commits}: {}.", steps::waiting_for(&watched.application, sync))),
    }
}

/// Argo CD's own verdict, where the members cannot be looked at.
fn by_its_health(app: &Application, now: Time) -> Stage {
    let health = &app.status.health;
    let synced = app.last_sync().and_then(|sync| meta::time(sync.finished_at));
    let is_fresh = synced.is_none_or(|at| now - at > HEALTH_LAG && meta::time(app.status.reconciled_at) >= Some(at));
    let says = format!("Argo CD says that it is {}.", health.status);
    match health.status.as_str() {
        _ if !is_fresh || app.status.sync.status == SyncStatus::Unknown && app.error().is_none() => {
            Stage::waiting("Waiting for Argo CD to judge what it has synced.".into())
        }
        "Healthy" => Stage { waiting_for: Some(says), ..Stage::default() },
        "Suspended" => Stage { state: Some(State::Paused), ..Stage::waiting(says) },
        "Degraded" => {
            let since = meta::time(health.last_transition_time).unwrap_or(now);
            let fix = "Name the workloads' cluster with --destination-context, and rolltop finds the cause.";
            let cause = Cause { undo_helps: UndoHelps::Maybe, ..Cause::new(CauseCode::Unknown, since, says, fix) };
            Stage::of(State::Degraded, cause.noting([health.message.clone()]))
        }
        _ => Stage::waiting(says),
    }
}
