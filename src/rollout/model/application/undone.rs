//! What an undo leaves on an Application, so that everyone sees it and `resume` can put the policy back.

use serde::{Deserialize, Deserializer};

use super::source::{is_commit, short};
use super::{Application, Automated, Commits, Info};
use crate::rollout::Name;
use crate::rollout::model::meta::{self, Stamp};
use crate::rollout::model::shape::api_shape;

/// The annotation's name. An ApplicationSet removes annotations, so the sync's `info` has a copy under this name.
pub const UNDONE: &str = "rolltop/undone";

api_shape! {
    struct Undone {
        by: Name,
        at: Option<Stamp>,
        /// What it left, and what it went back to.
        from: Commits,
        to: Commits,
        /// What Git had then.
        in_git: Commits,
        /// None if the sync was manual before.
        automated: Option<Automated>,
    }
}

/// Whoever begins a sync may put anything in its `info`, so only rolltop's own entry is kept.
pub(super) fn own_info<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Info>, D::Error> {
    Ok(Vec::<Info>::deserialize(deserializer)?.into_iter().filter(|info| info.name == UNDONE).collect())
}

impl Application {
    pub fn undone_annotation(&self) -> Option<&str> {
        self.metadata.annotations.as_ref()?.undone.as_deref()
    }

    /// The undo whose effect still lasts: the automatic sync is off, or else its commit still runs.
    pub fn undone(&self) -> Option<Undone> {
        let copy = || {
            let request = self.operation.as_ref().or(self.last_sync().map(|sync| &sync.operation))?;
            request.info.iter().find(|info| info.name == UNDONE).map(|info| info.value.as_str())
        };
        let undone: Undone = serde_json::from_str(self.undone_annotation().or_else(copy)?).ok()?;
        let is_later = |at| meta::time(at) > meta::time(undone.at);
        let was_on_since =
            self.status.history.iter().any(|it| it.initiated_by.automated && is_later(it.deploy_started_at));
        let lasts = match undone.automated {
            // The undo removed the policy, so one that is there now is somebody's later choice.
            Some(_) => self.spec.sync_policy.as_ref().is_none_or(|policy| policy.automated.is_none()),
            None => self.runs(&undone.to) && self.status.sync.commits != undone.to,
        };
        (self.automated().is_none() && !was_on_since && lasts).then_some(undone)
    }

    /// Whether Git is where it was at the undo. While nothing can be rendered, it has no fix either.
    pub fn still_has(&self, undone: &Undone) -> bool {
        let in_git = &self.status.sync.commits;
        in_git.all() == undone.in_git.all() || self.error().is_some()
    }

    /// Whether these are the commits that were last synced, or are being synced.
    pub fn runs(&self, commits: &Commits) -> bool {
        match (&self.operation, self.last_sync()) {
            (Some(request), _) => request.sync.commits.all() == commits.all(),
            (None, Some(sync)) if !sync.is_selective() => sync.commits().all() == commits.all(),
            (None, _) => self.status.history.last().is_some_and(|last| last.commits.all() == commits.all()),
        }
    }
}

impl Undone {
    /// `jo at 14:02 UTC on 31 Dec`.
    pub fn who(&self) -> String {
        let when = meta::time(self.at).map(|at| at.format(" at %H:%M UTC on %-d %b").to_string());
        format!("{}{}", if self.by.is_empty() { "someone" } else { &self.by }, when.unwrap_or_default())
    }

    /// The commands that take the same commits back in Git. There is none for a chart's version or a parameter.
    pub fn reverts(&self) -> Vec<String> {
        let pairs = self.to.all().iter().zip(self.from.all());
        let moved = pairs.filter(|(good, bad)| good != bad && is_commit(good) && is_commit(bad));
        let mut commands: Vec<_> =
            moved.map(|(good, bad)| format!("git revert {}..{}", short(good), short(bad))).collect();
        commands.dedup();
        commands
    }

    /// What makes the undo last, to begin a sentence.
    pub fn remedy(&self) -> String {
        match self.reverts().as_slice() {
            [] => "Correct the Application's source".into(),
            commands => format!("Fix it in Git ({})", commands.join("; ")),
        }
    }
}
