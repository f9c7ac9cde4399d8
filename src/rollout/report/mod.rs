//! Everything that rolltop says about a rollout at one moment. The dashboard, the commands and a replay all show this.

mod estimate;
pub mod list;
pub mod overview;
pub mod release;
mod rollout;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use rollout::Rollout;

use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::diagnosis::{Context, Diagnosis, traffic};
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::model::{Event, Kind};
use crate::rollout::tracker::{Freshness, Snapshot};
use crate::rollout::{Target, Time, Tracker};

/// How long news waits for the lookups that would sharpen it.
pub const LOOKUPS: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Report {
    pub now: Time,
    pub target: Target,
    pub freshness: Freshness,
    /// Why there is no verdict.
    pub doubt: Option<Doubt>,
    /// There as soon as the workload and its revisions are. While stale, as of the last contact.
    pub rollout: Option<Rollout>,
    /// The feeds that rules have asked for, and whether each has answered, if only with a refusal.
    pub needs: BTreeSet<Feed>,
    pub answered: bool,
    /// Where `--check` fails: the same report without it, for a member that is not to blame.
    pub without_check: Option<Arc<Self>>,
    /// For a Job that is gone, the event that tells how it ended.
    pub ending: Option<Arc<Event>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    Loading,
    Stale,
    Forbidden { feed: Feed, why: String },
    NotFound,
    Deleted,
    Unreadable,
}

/// The rule of a Role that allows one of a workload's own feeds.
fn rule_to_watch(feed: &Feed, kind: Kind) -> String {
    let mut resources = vec![kind.plural().to_owned(), format!("{}s", kind.revision_kind().to_lowercase())];
    resources.dedup();
    let (group, resources) =
        if *feed == Feed::Pods { ("\"\"", "pods".into()) } else { (kind.group(), resources.join(", ")) };
    format!("{{apiGroups: [{group}], resources: [{resources}], verbs: [list, watch]}}")
}

impl Report {
    pub fn new(tracker: &Tracker, now: Time) -> Self {
        let feeds = &tracker.feeds;
        let freshness = feeds.freshness(tracker.workload.is_some());
        let at = if let Freshness::Stale(outage) = &freshness { outage.since.min(now) } else { now };
        let workload = tracker.workload.as_ref().filter(|_| feeds.loaded(&Feed::Revisions));
        let mut needs = if workload.is_none() { traffic::early_feeds(tracker) } else { BTreeSet::new() };
        let rollout = workload.map(|workload| {
            let context = Context::new(tracker, Snapshot::new(tracker, workload, at));
            let mut diagnosis = Diagnosis::of(&context);
            needs.append(&mut diagnosis.needs);
            Rollout::new(context, diagnosis)
        });
        let doubt = match (feeds.denied(), &freshness) {
            (_, Freshness::Stale(_)) => Some(Doubt::Stale),
            (Some((feed, why)), _) => Some(Doubt::Forbidden { feed, why: why.into() }),
            (_, Freshness::Loading) => Some(Doubt::Loading),
            _ if feeds.unreadable_objects().any(|(feed, _)| *feed == Feed::Workload) => Some(Doubt::Unreadable),
            _ if tracker.workload.is_none() => Some(tracker.deleted.map_or(Doubt::NotFound, |_| Doubt::Deleted)),
            _ => None,
        };
        let is_gone_job = matches!(doubt, Some(Doubt::NotFound | Doubt::Deleted)) && !tracker.target.kind.rolls_out();
        needs.extend(is_gone_job.then(|| Feed::EventsOf(tracker.target.name.as_str().into())));
        let ending = if is_gone_job { tracker.last_word_of_run().cloned() } else { None };
        let answered = doubt != Some(Doubt::Loading) && needs.iter().all(|feed| feeds.answered(feed));
        let fails_check = rollout.iter().flat_map(|it| &it.causes).any(|cause| cause.code == CauseCode::CheckFailed);
        let without_check = fails_check.then(|| {
            let mut tracker = tracker.clone();
            tracker.apply(Change::Feed(Feed::Check, Update::Closed), now);
            Arc::new(Self::new(&tracker, now))
        });
        Self { now, target: tracker.target.clone(), freshness, doubt, rollout, needs, answered, ending, without_check }
    }

    /// The rollout, if its verdict can be relied on.
    pub fn sure(&self) -> Option<&Rollout> {
        self.rollout.as_ref().filter(|_| self.doubt.is_none())
    }

    pub fn state(&self) -> State {
        self.sure().map_or(State::Unknown, |rollout| rollout.state)
    }

    /// The one sentence that matters most.
    pub fn summary(&self) -> String {
        self.sure().map(|rollout| rollout.headline().into()).or_else(|| self.doubt_text()).unwrap_or_default()
    }

    /// Why the state is unknown, in a sentence.
    pub fn doubt_text(&self) -> Option<String> {
        let Target { namespace, name, kind } = &self.target;
        Some(match (self.doubt.as_ref()?, &self.freshness) {
            (Doubt::Stale, Freshness::Stale(outage)) => format!("No current data: {}", outage.why),
            (Doubt::Loading | Doubt::Stale, _) => "Loading.".into(),
            (Doubt::Forbidden { feed, why }, _) => {
                format!(
                    "You may not list and watch {} in {namespace}; ask for that permission. The rule to add: {}. The server said: {why}",
                    feed.noun_for(*kind),
                    rule_to_watch(feed, *kind)
                )
            }
            (Doubt::NotFound, _) => format!("There is no {kind} {name} in namespace {namespace}."),
            (Doubt::Deleted, _) => format!("{kind} {name} has been deleted from namespace {namespace}."),
            (Doubt::Unreadable, _) => format!("{kind} {name} could not be decoded; look at it with kubectl."),
        })
    }
}
