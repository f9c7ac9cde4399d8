//! One moment of a rollout, as every rule sees it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::budget::Budget;
use super::census::{self, Crew};
use super::change::Feed;
use super::controller::{Set, Step, World};
use super::difference::{self, Difference};
use super::facts::Deployment;
use super::pending::{self, Group};
use super::tracker::{Fate, Health};
use super::{Time, Tracker, state};

pub struct Scene<'a> {
    pub tracker: &'a Tracker,
    pub deployment: &'a Deployment,
    pub now: Time,
    /// Oldest first, as `step` numbers them.
    pub crews: Vec<Crew>,
    pub step: Step,
    pub budget: Budget,
    pub finished: bool,
    /// The current revision's pods that are not plainly well.
    pub groups: Vec<Group>,
    /// From the revision before to the Deployment's template.
    pub changes: Vec<Difference>,
    needs: RefCell<BTreeSet<Feed>>,
}

impl<'a> Scene<'a> {
    pub fn new(tracker: &'a Tracker, deployment: &'a Deployment, now: Time) -> Self {
        let crews = census::take(tracker, now);
        let world = World {
            replicas: deployment.replicas,
            strategy: deployment.strategy,
            paused: deployment.paused,
            sets: crews.iter().map(|crew| Set::from(&*crew.set)).collect(),
            new: crews.iter().position(|crew| crew.current),
            old_pods: census::total(&crews, |crew| if crew.current { 0 } else { crew.tally.footprint() }),
        };
        let available = census::total(&crews, |crew| crew.tally.available) + census::unclaimed(tracker, &crews, now);
        let budget =
            Budget::new(world.limits(), world.desired(), available, census::total(&crews, |c| c.tally.footprint()));
        let current = crews.iter().find(|crew| crew.current);
        let finished = current.is_some_and(|Crew { set, .. }| {
            let record = tracker.journal.records.get(&set.uid).filter(|record| record.revision == set.revision);
            let newest = crews.iter().all(|crew| crew.set.revision <= set.revision);
            let seen_complete =
                newest && deployment.observed() && record.is_some_and(|r| r.fate == Some(Fate::Completed));
            seen_complete || state::controller_finished(deployment, set)
        });
        let groups = current.filter(|_| tracker.feeds.loaded(&Feed::Pods)).map(|crew| pending::groups(crew, now));
        let mut scene = Self {
            tracker,
            deployment,
            now,
            step: world.next_step(),
            budget,
            finished,
            groups: groups.unwrap_or_default(),
            changes: Vec::new(),
            needs: RefCell::default(),
            crews,
        };
        if let Some(previous) = scene.previous() {
            scene.changes = difference::between(&previous.set.template, &deployment.template);
        }
        scene
    }

    pub fn current(&self) -> Option<&Crew> {
        self.crews.iter().find(|crew| crew.current)
    }

    pub fn old(&self) -> impl Iterator<Item = &Crew> {
        self.crews.iter().filter(|crew| !crew.current)
    }

    /// The revision being replaced: the one that serves most, or else the last before this one.
    pub fn previous(&self) -> Option<&Crew> {
        self.old().max_by_key(|crew| (crew.tally.available, crew.set.revision))
    }

    /// When the current revision's turn began.
    pub fn began(&self) -> Option<Time> {
        self.tracker.journal.records.get(&self.current()?.set.uid)?.began
    }

    /// Asks for a feed, and tells whether its objects can be relied on yet.
    pub fn need(&self, feed: Feed) -> bool {
        let live = *self.tracker.feeds.health(&feed) == Health::Live;
        self.needs.borrow_mut().insert(feed);
        live
    }

    /// What has been asked for so far.
    pub fn needs(&self) -> BTreeSet<Feed> {
        self.needs.borrow().clone()
    }
}
