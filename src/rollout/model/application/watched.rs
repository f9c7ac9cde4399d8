//! An Application with what was learned while watching it, and whether the commit that was asked for has come.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::source::{is_named, short};
use super::window::Window;
use super::{Application, Commits, Condition, GROUP, KIND, OperationState, Resource, SyncStatus, Undone};
use crate::rollout::model::ObjectId;
use crate::rollout::model::meta::{self, Stamp};
use crate::rollout::model::release::{Asked, Hook, Listed, Touch};
use crate::rollout::model::shape::api_shape;
use crate::rollout::{Name, Time};
use crate::text::count;

/// How often Argo CD may look at Git without finding a commit that may have been overtaken.
const POLLS: u32 = 3;
/// As long as those polls take at most, by default. It ends the wait where Argo CD does not poll.
const LONGEST_POLLS: TimeDelta = TimeDelta::minutes(10);
/// A commit that has not come after this long was not pushed, or is on another branch.
const LONGEST_WAIT: TimeDelta = TimeDelta::minutes(30);
/// Argo CD compares again this soon after a sync, and does not look at Git for that.
const AFTER_SYNC: TimeDelta = TimeDelta::seconds(5);
/// A webhook may bring a commit to Argo CD this long before the pipeline's next step begins.
const HEAD_START: TimeDelta = TimeDelta::minutes(2);

api_shape! {
    struct Watched {
        application: Application,
        /// Those of its project that apply to it.
        windows: Vec<Window>,
        /// The context of the members' cluster, if that is not the Application's own.
        context: Option<Name>,
        /// Why the members cannot be looked at, if they cannot.
        unreached: Option<String>,
        /// When Git's commits were first seen.
        compared_at: Option<Stamp>,
        /// The last failed try of the sync that is being tried again. Argo CD forgets it as the next try begins.
        failed_try: Option<OperationState>,
        wanted: Option<Wanted>,
        /// Those of its members that are Applications.
        children: Vec<Application>,
    }
    /// The commit that `--revision` asks for.
    struct Wanted {
        commit: Name,
        since: Option<Stamp>,
        /// When it was committed, by the user's `git`.
        committed: Option<Stamp>,
        /// What the user's `git` says of each commit that Argo CD has named.
        kinship: BTreeMap<Name, Kinship>,
        /// How often Argo CD has looked at Git since.
        polls: u32,
        /// Argo CD was asked to look at Git, and has.
        is_refreshed: bool,
        /// The error that Argo CD had at the first look, which an earlier commit may have caused.
        first_error: Option<Condition>,
        /// Argo CD has had it.
        was_seen: bool,
        /// The last sync's commits when it was found to change nothing.
        same_as: Option<Commits>,
    }
}

/// How another commit stands to the one that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kinship {
    Descends,
    Older,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// Argo CD has it, or a commit that contains it.
    InGit,
    /// It is what was last synced, and Git has moved on.
    Synced,
    Awaited,
    /// Why the wait is over.
    GivenUp(String),
}

impl Application {
    /// Why Argo CD has no manifests, or cannot compare them.
    pub fn error(&self) -> Option<&Condition> {
        let kinds = ["InvalidSpecError", "ComparisonError", "UnknownError"];
        kinds.iter().find_map(|kind| self.status.conditions.iter().find(|condition| condition.kind == kind))
    }

    /// The sync that has begun and not ended.
    pub fn running_sync(&self) -> Option<&OperationState> {
        self.last_sync().filter(|sync| sync.phase.is_running())
    }

    /// Whether a sync runs, or has been asked for.
    pub fn is_syncing(&self) -> bool {
        self.running_sync().is_some() || self.operation.as_ref().is_some_and(|request| !request.sync.dry_run)
    }

    /// Whether the status is about the sources as they are now.
    pub fn is_compared(&self) -> bool {
        let compared = &self.status.sync.compared_to;
        let compared = super::source::in_use(&compared.source, &compared.sources);
        self.status.reconciled_at.is_some() && (self.sources().is_empty() || self.sources() == compared)
    }

    /// Whether the last sync was of the sources as they are now. A Helm parameter may change without a commit.
    pub fn has_synced_its_sources(&self) -> bool {
        let result = self.last_sync().and_then(|sync| sync.sync_result.as_ref());
        let synced = result.map(|result| super::source::in_use(&result.source, &result.sources)).unwrap_or_default();
        self.sources().is_empty() || synced.is_empty() || self.sources() == synced
    }

    /// Whether Git has a change that no sync has applied. A live object that was edited since is only out of sync.
    pub fn is_unsynced(&self) -> bool {
        let prunes = self.automated().is_some_and(|automated| automated.prunes());
        let mut differing = self.status.resources.iter().filter(|it| it.status == SyncStatus::OutOfSync);
        self.status.sync.status == SyncStatus::OutOfSync
            && differing.any(|it| prunes || !it.requires_pruning)
            && !(self.runs(&self.status.sync.commits) && self.has_synced_its_sources())
    }

    /// Its members that are Applications.
    pub fn children(&self) -> impl Iterator<Item = ObjectId> {
        let children =
            self.status.resources.iter().filter(|it| it.group == GROUP && it.kind == KIND && !it.requires_pruning);
        // A root Application often manages itself.
        children.map(Resource::id).filter(|child| *child != self.id())
    }

    /// For a child, of which only the present is shown. Each change of a parent's children is recorded whole.
    pub fn without_past(&self) -> Self {
        let mut child = self.clone();
        child.status.history = self.status.history.last().cloned().into_iter().collect();
        child.status.resources.retain(|resource| resource.status != SyncStatus::Synced);
        child
    }

    pub fn is_refreshing(&self) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|annotations| annotations.refresh.is_some())
    }
}

impl Wanted {
    pub fn is(&self, revision: &str) -> bool {
        is_named(revision, &self.commit)
    }

    fn kinship(&self, revision: &str) -> Kinship {
        if self.is(revision) {
            Kinship::Descends
        } else {
            self.kinship.get(revision).copied().unwrap_or(Kinship::Unknown)
        }
    }

    /// Sources may share a repository, and then none of them may be behind.
    pub fn is_in(&self, commits: &Commits) -> bool {
        let all = || commits.all().iter().map(|revision| self.kinship(revision));
        commits.names(&self.commit)
            || (all().any(|it| it == Kinship::Descends) && !all().any(|it| it == Kinship::Older))
    }

    pub fn short(&self) -> &str {
        short(&self.commit)
    }

    /// Argo CD does not say which commit it could not render, so this goes by when it said so.
    fn has_caused(&self, error: &Condition) -> bool {
        let (appeared, since) = (meta::time(error.last_transition_time), meta::time(self.since));
        let came_by_webhook = self.committed.is_some_and(|committed| appeared > Some(committed.0))
            && appeared >= since.map(|since| since - HEAD_START);
        // The first poll may still take the branch's commit from Argo CD's cache.
        self.first_error.as_ref() != Some(error) || self.is_refreshed || self.polls > 1 || came_by_webhook
    }
}

impl Watched {
    /// Takes the Application as it is now.
    pub fn observe(&mut self, app: Application, now: Time) {
        let before = std::mem::replace(&mut self.application, app);
        let (app, is_first) = (&self.application, self.compared_at.is_none());
        if is_first || before.status.sync.commits != app.status.sync.commits || before.spec != app.spec {
            self.compared_at = Some(Stamp(now));
        }
        self.failed_try = match app.running_sync() {
            Some(sync) if sync.retry_count > 0 && sync.finished_at.is_some() => Some(sync.clone()),
            Some(sync) => self.failed_try.take().filter(|failed| failed.started_at == sync.started_at),
            None => None,
        };
        let Some(wanted) = &mut self.wanted else { return };
        let compared = meta::time(app.status.reconciled_at);
        let synced = app.last_sync().and_then(|sync| meta::time(sync.finished_at));
        let is_poll = before.is_refreshing() && !app.is_refreshing()
            || before.status.reconciled_at != app.status.reconciled_at && compared > synced.map(|at| at + AFTER_SYNC);
        if is_first {
            wanted.since = Some(Stamp(now));
            wanted.first_error = app.error().cloned();
        } else if is_poll && !app.is_syncing() {
            wanted.polls += 1;
        }
        if wanted.is_in(&app.status.sync.commits) && app.is_compared() && app.error().is_none() {
            wanted.was_seen = true;
            if app.status.sync.status == SyncStatus::Synced && !app.is_syncing() {
                wanted.same_as = app.last_sync().map(|sync| sync.commits().clone());
            }
        }
    }

    /// The undo that was made since the wait for a commit began.
    pub fn undone_meanwhile(&self) -> Option<Undone> {
        let since = meta::time(self.wanted.as_ref()?.since)?;
        self.application.undone().filter(|undone| meta::time(undone.at) > Some(since))
    }

    pub fn arrival(&self, now: Time) -> Arrival {
        let (Some(wanted), app) = (&self.wanted, &self.application) else { return Arrival::InGit };
        let in_git = &app.status.sync.commits;
        if let Some(undone) = self.undone_meanwhile().filter(|undone| !wanted.is_in(&undone.to)) {
            return Arrival::GivenUp(format!("it was taken back to {} by {}", undone.to, undone.who()));
        }
        if wanted.is_in(in_git) {
            return Arrival::InGit;
        }
        let is_its_sync = |commits: &Commits| wanted.is_in(commits) || wanted.same_as.as_ref() == Some(commits);
        if app.last_sync().is_some_and(|sync| is_its_sync(sync.commits())) {
            return Arrival::Synced;
        }
        let waited = meta::time(wanted.since).map(|since| now - since).unwrap_or_default();
        let is_older = in_git.all().iter().any(|revision| wanted.kinship(revision) == Kinship::Older);
        let (asked, polls) = (wanted.short(), count(wanted.polls, "poll"));
        match app.error() {
            Some(error) if wanted.has_caused(error) || waited > LONGEST_POLLS => Arrival::InGit,
            Some(_) => Arrival::Awaited,
            None if wanted.was_seen && app.last_sync().is_some_and(|sync| sync.commits() == in_git) => {
                Arrival::GivenUp(format!("commit {asked} has been replaced by {in_git}"))
            }
            None if is_older && waited > LONGEST_WAIT => Arrival::GivenUp(format!(
                "Argo CD still has {in_git} after 30 minutes, and not {asked}. Check that it was pushed to the Application's branch"
            )),
            None if !is_older && (wanted.polls >= POLLS || waited > LONGEST_POLLS) => Arrival::GivenUp(format!(
                "Argo CD has {in_git} after {polls}, and not {asked}. Run this in a checkout that has both commits, \
                 and git can tell whether {in_git} contains {asked}"
            )),
            None => Arrival::Awaited,
        }
    }

    /// The sync whose hooks count: the one that runs, or else the one of the commits that Git has.
    pub fn current_sync(&self) -> Option<&OperationState> {
        let app = &self.application;
        let is_wanted = |sync: &OperationState| self.wanted.as_ref().is_some_and(|it| it.is_in(sync.commits()));
        app.last_sync()
            .filter(|sync| sync.phase.is_running() || *sync.commits() == app.status.sync.commits || is_wanted(sync))
            .or(app.failed_after_applying())
    }

    /// The children that sync the same branch by themselves, and have yet to see the commit that is waited for.
    pub fn children_behind(&self) -> impl Iterator<Item = &Application> {
        let app = &self.application;
        let is_behind = move |child: &&Application| {
            let (own, theirs) = (&app.status.sync.commits, &child.status.sync.commits);
            let shares_branch = child.sources().iter().any(|it| app.sources().iter().any(|own| own.is_same_branch(it)));
            let has_it = |wanted: &Wanted| wanted.is_in(theirs) || theirs.all().iter().any(|it| own.all().contains(it));
            shares_branch
                && child.automated().is_some()
                && child.error().is_none()
                && self.wanted.as_ref().is_some_and(|wanted| wanted.is_in(own) && !has_it(wanted))
        };
        self.children.iter().filter(is_behind)
    }

    /// Whether Argo CD has had the time to poll Git for every Application.
    pub fn has_outlasted_polls(&self, now: Time) -> bool {
        let since = meta::time(self.compared_at).max(self.wanted.as_ref().and_then(|it| meta::time(it.since)));
        since.is_some_and(|since| now - since > LONGEST_POLLS)
    }

    /// Whether a sync runs that has not come to this object yet, being at a hook or at an earlier wave.
    pub fn has_yet_to_apply(&self, object: &ObjectId) -> bool {
        // A self-heal brings nothing new.
        let Some(sync) = self.application.running_sync().filter(|sync| !sync.is_selective()) else {
            return false;
        };
        let results = self.failed_try.iter().chain([sync]).filter_map(|sync| sync.sync_result.as_ref());
        !results.flat_map(|result| &result.resources).any(|it| it.name == object.name && it.id() == *object)
    }

    /// What Git asks for, each with whether it may be missing. Nothing where its cluster cannot be reached.
    fn resources(&self) -> impl Iterator<Item = (&Resource, bool)> {
        let app = &self.application;
        let is_applied = !app.is_syncing() && !app.is_unsynced() && !app.last_sync_failed() && app.error().is_none();
        // While nothing can be rendered, Argo CD marks every object for pruning.
        let is_kept = |resource: &Resource| !resource.requires_pruning || resource.status == SyncStatus::Unknown;
        let kept = app.status.resources.iter().filter(move |it| self.unreached.is_none() && !it.hook && is_kept(it));
        kept.map(move |resource| (resource, !is_applied && resource.status != SyncStatus::Synced))
    }

    /// Its objects, for the rules of health. Secrets are left to Argo CD, since they may be those of its clusters.
    pub fn asked(&self) -> Vec<Asked> {
        let results = self.current_sync().and_then(|sync| sync.sync_result.as_ref()).map(|result| &result.resources);
        let results: BTreeMap<_, _> = results.into_iter().flatten().map(|it| (it.id(), it.message.as_str())).collect();
        let asked = |(resource, is_optional): (&Resource, bool)| {
            let Resource { group, version, .. } = resource;
            let touch = match results.get(&resource.id()).and_then(|message| message.rsplit(' ').next()) {
                Some("unchanged") => Touch::Unchanged,
                Some("created" | "configured") => Touch::Changed,
                _ => Touch::Unknown,
            };
            let api_version = if group.is_empty() { version.clone() } else { format!("{group}/{version}").into() };
            Asked { id: resource.id(), api_version, touch, is_optional }
        };
        let is_left_out = |it: &Resource| [("", "Secret"), (GROUP, KIND)].contains(&(&it.group, &it.kind));
        self.resources().filter(|(resource, _)| !is_left_out(resource)).map(asked).collect()
    }

    /// Its workloads, and the hooks of its sync.
    pub fn listed(&self) -> Vec<Listed> {
        let mut listed = BTreeMap::new();
        for (resource, optional) in self.resources() {
            listed.insert(resource.id(), Listed { optional, ..Listed::of(&resource.id()) });
        }
        let results = self.failed_try.iter().chain(self.current_sync()).filter_map(|sync| sync.sync_result.as_ref());
        for resource in results.flat_map(|result| &result.resources).filter(|it| !it.hook_type.is_empty()) {
            let succeeded = (!resource.hook_phase.is_running()).then(|| !resource.hook_phase.has_failed());
            let hook = Some(Hook { event: resource.hook_type.clone(), succeeded });
            listed.insert(resource.id(), Listed { hook, optional: true, ..Listed::of(&resource.id()) });
        }
        listed.into_values().filter(|it| self.unreached.is_none() && it.id().target().is_some()).collect()
    }
}
