//! An Application's history. Argo CD keeps no outcomes, so each sync is judged by its members' revisions.

use chrono::TimeDelta;

use super::super::Member;
use crate::rollout::Time;
use crate::rollout::model::application::{Commits, Deployed, Watched};
use crate::rollout::model::{difference, meta};
use crate::rollout::report::Rollout;
use crate::rollout::revisions::RolloutResult;
use crate::rollout::revisions::history::RevisionInfo;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Its members' revisions are known to have run well.
    Served,
    /// With the member that failed.
    Failed(String),
    /// A later sync went back past it.
    Undone,
    Unknown,
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Failed(_) => "failed",
            Self::Undone => "undone",
            Self::Unknown => "synced",
        }
    }

    pub fn is_bad(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Undone)
    }
}

/// One sync that succeeded.
#[derive(Clone, Debug)]
pub struct Synced<'a> {
    pub entry: &'a Deployed,
    /// It is the last one, and no other sync has begun since.
    pub is_current: bool,
    pub outcome: Outcome,
    /// Each workload, with the revision that it had then. None if it had none, or if that is gone.
    pub revisions: Vec<(&'a Rollout, Option<&'a RevisionInfo>)>,
    /// What it changed in the pod templates.
    pub summary: String,
}

impl Synced<'_> {
    pub fn began(&self) -> Option<Time> {
        meta::time(self.entry.deploy_started_at.or(self.entry.deployed_at))
    }

    pub fn is_like(&self, other: &Deployed) -> bool {
        self.entry.commits.all() == other.commits.all() && self.entry.sources() == other.sources()
    }
}

/// The commits that ran before the latest ones, and those.
pub fn before_and_latest(watched: &Watched) -> (Option<&Commits>, &Commits) {
    let app = &watched.application;
    let (in_git, synced) = (&app.status.sync.commits, app.last_sync().map(|sync| sync.commits()));
    let is_held = app.is_syncing() || app.error().is_some() || app.undone().is_some();
    let requested = app.operation.as_ref().filter(|_| app.running_sync().is_none()).map(|it| &it.sync.commits);
    let latest = requested.or(synced).filter(|commits| is_held && !commits.is_empty()).unwrap_or(in_git);
    let mut earlier = app.status.history.iter().rev().map(|entry| &entry.commits);
    (earlier.find(|commits| commits.all() != latest.all()), latest)
}

/// The revision whose turn it was just before this time. One that has returned was also current when it was made.
fn revision_before(rollout: &Rollout, end: Option<Time>) -> Option<&RevisionInfo> {
    let revisions = rollout.history.revisions();
    let Some(end) = end else { return revisions.clone().find(|revision| revision.current) };
    let starts = revisions.flat_map(|revision| [revision.created, revision.began_about].map(|at| (at, revision)));
    starts.filter(|(at, _)| *at < end).max_by_key(|(at, revision)| (*at, revision.number)).map(|(_, revision)| revision)
}

/// Whether this revision's trouble counts against a sync whose turn ended at `end`.
fn failed_under(rollout: &Rollout, revision: &RevisionInfo, end: Option<Time>) -> bool {
    // A later sync may have broken pods that had rolled out well, by changing their config.
    let broke_later = end.is_some() && revision.current && rollout.finished && rollout.since >= end;
    revision.failed() && !broke_later
}

/// Newest first.
pub fn history<'a>(watched: &'a Watched, members: &'a [Member]) -> Vec<Synced<'a>> {
    let app = &watched.application;
    let entries = &app.status.history;
    let rollouts = members.iter().filter(|member| member.hook.is_none()).filter_map(|member| member.workload()?.sure());
    let rollouts: Vec<_> = rollouts.filter(|rollout| rollout.workload.target.kind.rolls_out()).collect();
    let unfinished = app.last_sync().filter(|sync| sync.phase.is_running() || sync.phase.has_failed());
    let unfinished = unfinished.filter(|sync| !sync.is_selective());
    let mut all: Vec<Synced> = Vec::new();
    for (at, entry) in entries.iter().enumerate() {
        let next = entries.get(at + 1).map(|next| next.deploy_started_at.or(next.deployed_at));
        let end = meta::time(next.or(unfinished.map(|sync| sync.started_at)).flatten());
        // An edit by hand between two syncs is not part of either, so only the time just after the sync is looked at.
        let settled = meta::time(entry.deployed_at).map(|at| at + TimeDelta::seconds(30));
        let seen_at = end.map(|end| settled.map_or(end, |settled| settled.min(end)));
        let revisions: Vec<_> = rollouts.iter().map(|rollout| (*rollout, revision_before(rollout, seen_at))).collect();
        let known = || revisions.iter().filter_map(|(rollout, revision)| Some((*rollout, (*revision)?)));
        let ran_well = |(rollout, revision): (&Rollout, &RevisionInfo)| match revision.current {
            true => rollout.finished,
            false => revision.steady > 0 || revision.result == Some(RolloutResult::Completed),
        };
        let outcome = match known().find(|(rollout, revision)| failed_under(rollout, revision, end)) {
            Some((rollout, _)) => Outcome::Failed(rollout.workload.target.reference()),
            None if known().next().is_some() && known().all(ran_well) => Outcome::Served,
            None => Outcome::Unknown,
        };
        let summary = summary(&revisions, all.last());
        all.push(Synced { entry, is_current: next.is_none() && unfinished.is_none(), outcome, revisions, summary });
    }
    mark_undone(&mut all);
    all.reverse();
    all
}

fn summary(revisions: &[(&Rollout, Option<&RevisionInfo>)], before: Option<&Synced>) -> String {
    let change = |(at, (rollout, revision)): (usize, &(&Rollout, Option<&RevisionInfo>))| {
        let (name, revision) = (&rollout.workload.target.name, (*revision)?);
        match before.and_then(|before| before.revisions.get(at)?.1) {
            Some(earlier) if earlier.uid == revision.uid => None,
            Some(earlier) => Some(format!(
                "{name} {}",
                difference::summary(&difference::between(&earlier.template, &revision.template))
            )),
            None => Some(format!("{name} {}", revision.template.short_images())),
        }
    };
    let changes: Vec<_> = revisions.iter().enumerate().filter_map(change).collect();
    match changes.is_empty() && revisions.iter().any(|(_, revision)| revision.is_some()) {
        true => "no change to a pod template".into(),
        false => changes.join(", "),
    }
}

/// A sync by hand to an earlier entry undoes those between. `all` is oldest first.
fn mark_undone(all: &mut [Synced]) {
    let mut undone = Vec::new();
    for (at, later) in all.iter().enumerate().filter(|(_, later)| !later.entry.initiated_by.automated) {
        let (before, _) = all.split_at(at);
        let between =
            before.iter().rposition(|earlier| earlier.is_like(later.entry)).map(|target| before.split_at(target + 1).1);
        undone.extend(between.unwrap_or_default().iter().map(|synced| synced.entry));
    }
    let is_undone = |synced: &Synced| undone.iter().any(|entry| synced.is_like(entry));
    for synced in all.iter_mut().filter(|synced| !synced.outcome.is_bad() && !synced.is_current && is_undone(synced)) {
        synced.outcome = Outcome::Undone;
    }
}

/// The newest sync with nothing against it that differs from what runs. `history` is newest first.
pub fn last_good<'h, 'a>(history: &'h [Synced<'a>]) -> Option<&'h Synced<'a>> {
    let is_ruled_out = |synced: &Synced| {
        history.iter().any(|other| (other.is_current || other.outcome.is_bad()) && synced.is_like(other.entry))
    };
    history.iter().find(|synced| !is_ruled_out(synced))
}
