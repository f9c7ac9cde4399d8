//! Which revision to go back to.

use std::fmt;

use super::RolloutResult;
use super::history::RevisionInfo;
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::causes::{Cause, clear_the_release};
use crate::rollout::model::RevisionNumber;
use crate::rollout::model::change::{Feed, Outage};
use crate::rollout::tracker::Health;
use crate::rollout::{Time, Uid};
use crate::text::age;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    Stable,
    RanLast,
    Serving,
    SeenComplete,
    Guess,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stable => "it is the stable revision",
            Self::RanLast => "it ran last, and the new template has not started",
            Self::Serving => "of the old ones, it has the most available pods",
            Self::SeenComplete => "it is the newest that was seen to complete",
            Self::Guess => "a guess: it is the newest with no sign of failure",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastGood {
    pub uid: Uid,
    pub revision: RevisionNumber,
    pub why: Why,
}

/// Why there is no last good revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoChoice {
    /// The current revision came by an undo, at this time, and is not failing.
    AlreadyUndone(Option<Time>),
    /// The choice rests on a feed that has not been read. `so_far` is what the rest suggests.
    Unread {
        feed: Feed,
        loading: bool,
        so_far: RevisionNumber,
    },
    NoneGood,
    /// The trouble does not come from the release.
    NotTheRelease,
}

impl NoChoice {
    pub fn sentence(&self, now: Time) -> String {
        match self {
            Self::AlreadyUndone(Some(at)) => {
                format!("An undo was already made {} ago, at {} UTC.", age(now - *at), at.format("%Y-%m-%d %H:%M:%S"))
            }
            Self::AlreadyUndone(None) => "An undo was already made.".into(),
            Self::Unread { feed, loading: true, .. } => {
                format!("The {} that tell which revisions failed have not loaded yet.", feed.noun())
            }
            Self::Unread { feed, .. } => {
                format!("The {} that tell which revisions failed could not be read.", feed.noun())
            }
            Self::NotTheRelease => "This is not the release, so an undo would not help.".into(),
            Self::NoneGood => "No other revision is good: each has failed or been undone.".into(),
        }
    }
}

/// Why one of these revisions is not good, to follow "Revision N".
pub fn objection<'a>(mut all: impl Iterator<Item = &'a RevisionInfo>, revision: &RevisionInfo) -> Option<String> {
    match revision.result {
        Some(RolloutResult::Failed(Some(code))) => return Some(format!("failed before ({code})")),
        Some(RolloutResult::Failed(None)) => return Some("failed before".into()),
        _ if revision.undone => return Some("was undone before".into()),
        // An undo to it keeps pods that serve, whatever became of a restart.
        _ if revision.steady > 0 => return None,
        _ => {}
    }
    // A restart changes no code. But one that came after a failure and then ran has proved itself.
    let counts_against = |twin: &RevisionInfo| match twin.number > revision.number {
        true => twin.failed() || twin.undone,
        false => twin.failed() && revision.result != Some(RolloutResult::Completed),
    };
    let code = revision.template.digest_without_restart;
    let twin = all.find(|twin| {
        twin.uid != revision.uid && twin.template.digest_without_restart == code && counts_against(twin)
    })?;
    let result = if twin.failed() { "failed" } else { "was undone" };
    Some(format!("differs only by a restart from {}, which {result}", twin.number))
}

/// `revisions` are newest first.
pub(super) fn choose(context: &Context, revisions: &[RevisionInfo], causes: &[Cause]) -> Result<LastGood, NoChoice> {
    if clear_the_release(causes) {
        return Err(NoChoice::NotTheRelease);
    }
    let current = revisions.iter().find(|revision| revision.current);
    if let Some(undo) = current.filter(|current| current.came_by_undo && !current.failed()) {
        return Err(NoChoice::AlreadyUndone(undo.began.or(undo.resized)));
    }
    let is_good = |revision: &&RevisionInfo| {
        !revision.current && revision.number > 0 && objection(revisions.iter(), revision).is_none()
    };
    let with = |result| revisions.iter().filter(move |revision| revision.result == result).find(is_good);
    let ran_last = || {
        let newest = revisions.first().filter(|_| current.is_none());
        newest.filter(|newest| newest.result == Some(RolloutResult::Completed)).filter(is_good)
    };
    let serving = || {
        let serving = revisions.iter().filter(|revision| !context.progress.finished && revision.steady > 0);
        serving.filter(is_good).max_by_key(|revision| (revision.steady, revision.number))
    };
    let stable = || {
        let promotion = context.workload.promotion.as_ref()?;
        revisions.iter().find(|revision| promotion.is_stable(revision)).filter(is_good)
    };
    let (chosen, why) = None
        .or_else(|| Some((stable()?, Why::Stable)))
        .or_else(|| Some((ran_last()?, Why::RanLast)))
        .or_else(|| Some((serving()?, Why::Serving)))
        .or_else(|| Some((with(Some(RolloutResult::Completed))?, Why::SeenComplete)))
        .or_else(|| Some((with(None).or_else(|| with(Some(RolloutResult::Superseded)))?, Why::Guess)))
        .ok_or(NoChoice::NoneGood)?;

    // A guess rests on there being no sign of failure, and the signs are in the pods and the events.
    let feeds = &context.tracker.feeds;
    let is_unread = |feed: &Feed| {
        if why == Why::Guess { !feeds.loaded(feed) } else { *feed == Feed::Pods && !feeds.answered(feed) }
    };
    match [Feed::Pods, Feed::Events].into_iter().find(is_unread) {
        Some(feed) => {
            let loading =
                matches!(feeds.health(&feed), Health::Loading | Health::Broken(Outage { throttled: true, .. }));
            Err(NoChoice::Unread { loading, feed, so_far: chosen.number })
        }
        None => Ok(LastGood { uid: chosen.uid.clone(), revision: chosen.number, why }),
    }
}

#[cfg(test)]
mod tests;
