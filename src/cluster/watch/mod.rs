//! Runs kube's watcher, and says so whenever the data may not be current.
//!
//! The watcher lists, pages, watches, resumes, and lists again after a 410. It does not know when to wait, or when its
//! data has gone stale. A [`Watch`] adds that, and a [`Subscription`] shares one watch among workloads.

mod next_page;
mod object;
mod observer;
mod query;
mod shared;
mod subscription;

use std::collections::VecDeque;
use std::time::Duration;

use kube::runtime::watcher;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};

use super::backoff::Backoff;
use super::link::{Losses, outage};
use super::{ApiError, Failure, Link, reply};
use crate::rollout::Time;
use crate::rollout::model::change::{Outage, Update};
pub use object::RawObject;
use observer::{Event, ObservedWatcher};
pub use query::{Field, Query, Updates};
pub use subscription::{SharedWatches, Subscription};

/// How long data passes for live with no watch open behind it.
const GAP: Duration = Duration::from_secs(5);
/// A watch that lasts this long has put earlier failures behind it.
const STEADY: Duration = Duration::from_secs(2);
/// An API server that has just started refuses everyone until it has loaded the Roles, so a permission that was there
/// is not given up at once.
const DOUBT_DENIAL: Duration = Duration::from_secs(10);
/// A permission may be granted while someone is looking.
const RETRY_DENIED: Duration = Duration::from_secs(60);

/// Where a watch is, and so what its reader believes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// The first list is on its way.
    Loading,
    /// The data is live, and a watch is open.
    Watching { asked_at: Instant, has_delivered: bool },
    /// The data still passes for live, while the next watch opens or a new list is read.
    BetweenWatches { since: Instant },
    /// The reader has been told `Broken` or `Denied`. Only an open watch ends this, or it would flicker with each try.
    Stale,
    /// A query without updates has been listed.
    Done,
}

/// How a 403 or a 404 is taken.
#[derive(Clone, Copy)]
enum Permission {
    /// No watch has been allowed, so a refusal is believed.
    Unproven,
    Granted,
    /// Granted once, and refused since then.
    Doubted(Instant),
}

pub struct Watch {
    link: Link,
    query: Query,
    state: State,
    permission: Permission,
    /// `None` if the next try starts with a list.
    watcher: Option<(ObservedWatcher, Losses)>,
    next_try: Option<Instant>,
    backoff: Backoff,
    /// When the data was last known to be current.
    current_at: Option<Time>,
    /// The watcher has begun a list, and no page has come yet.
    awaits_first_page: bool,
    ready: VecDeque<Update<RawObject>>,
}

impl Watch {
    /// Nothing is asked before the first call to `next`.
    pub fn new(link: &Link, query: Query) -> Self {
        Self {
            link: link.clone(),
            query,
            state: State::Loading,
            permission: Permission::Unproven,
            watcher: None,
            next_try: None,
            backoff: Backoff::default(),
            current_at: None,
            awaits_first_page: false,
            ready: VecDeque::new(),
        }
    }

    /// Safe to cancel. It never returns once a query without updates has been listed.
    pub async fn next(&mut self) -> Update<RawObject> {
        loop {
            if let Some(update) = self.ready.pop_front() {
                return update;
            }
            self.step().await;
        }
    }

    /// [`Self::next`], with each object read as a `T`.
    pub async fn next_decoded<T: DeserializeOwned>(&mut self) -> Update<T> {
        match self.next().await {
            Update::Put(object) => object.decode(),
            Update::Listing => Update::Listing,
            Update::Listed => Update::Listed,
            Update::Gone(uid) => Update::Gone(uid),
            Update::Unreadable { uid, name } => Update::Unreadable { uid, name },
            Update::Denied(why) => Update::Denied(why),
            Update::Broken(outage) => Update::Broken(outage),
            Update::Closed => Update::Closed,
        }
    }

    async fn step(&mut self) {
        if self.state == State::Done {
            return std::future::pending().await;
        }
        if let Some(next_try) = self.next_try {
            sleep_until(next_try).await;
            self.next_try = None;
        }
        if self.watcher.is_none() && self.state == State::Loading && self.link.client.lacks(self.query.resource).await {
            self.ready.extend([Update::Listing, Update::Listed]);
            self.next_try = Some(Instant::now() + RETRY_DENIED);
            return;
        }
        if self.watcher.is_none() && self.state == State::Stale {
            self.link.until_in_contact().await;
        }
        let start = || (ObservedWatcher::new(&self.link.client, &self.query), self.link.losses());
        let (watcher, losses) = self.watcher.get_or_insert_with(start);
        let gap = async {
            match self.state {
                State::BetweenWatches { since } => self.link.client.patience(since, GAP).await,
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            Some(outage) = losses.next() => self.lose_contact(outage),
            event = watcher.next() => self.handle(event),
            () = gap => self.go_stale(&self.link.client.unanswered(), None),
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Watcher(Ok(event)) => self.pass_on(event),
            Event::Watcher(Err(error)) => {
                self.end_watch();
                self.recover(self.explain(error));
            }
            Event::WatchOpened { asked_at } => {
                if self.state == State::Stale {
                    self.ready.push_back(Update::Listed);
                }
                self.state = State::Watching { asked_at, has_delivered: false };
                self.permission = Permission::Granted;
            }
            Event::WatchEnded => {
                // A server under load cuts off a watch that falls behind. One that delivered has made progress.
                let ended_at_once = matches!(self.state, State::Watching { asked_at, has_delivered: false } if asked_at.elapsed() < STEADY);
                self.end_watch();
                if ended_at_once {
                    let why = "the server, or a proxy before it, ends each watch at once";
                    self.recover(ApiError::new(Failure::Lost, why));
                }
            }
            Event::WatchStalled => {
                // Whatever swallowed this connection may have swallowed the idle ones.
                self.link.client.reconnect();
                self.start_over(&ApiError::new(Failure::Lost, "a watch stopped delivering without closing"));
            }
            Event::Throttled(error, wait) => self.go_stale(&error, Some(wait)),
        }
    }

    fn pass_on(&mut self, event: watcher::Event<RawObject>) {
        // `Listing` waits for the first page, so that a list which fails leaves the reader's data alone.
        if std::mem::replace(&mut self.awaits_first_page, matches!(event, watcher::Event::Init))
            && !self.awaits_first_page
        {
            self.ready.push_back(Update::Listing);
        }
        match event {
            watcher::Event::Init => {}
            watcher::Event::InitApply(object) => self.ready.push_back(Update::Put(object)),
            watcher::Event::InitDone => self.end_list(),
            watcher::Event::Apply(object) => self.deliver_change(Update::Put(object)),
            watcher::Event::Delete(object) => self.deliver_change(Update::Gone(object.uid)),
        }
    }

    fn end_list(&mut self) {
        self.current_at = Some(self.link.clock.now());
        if self.query.updates == Updates::None {
            self.state = State::Done;
            self.watcher = None;
        } else if self.state == State::Stale {
            return;
        } else {
            self.state = State::BetweenWatches { since: Instant::now() };
        }
        self.ready.push_back(Update::Listed);
    }

    fn deliver_change(&mut self, update: Update<RawObject>) {
        if let State::Watching { has_delivered, .. } = &mut self.state {
            *has_delivered = true;
        }
        self.current_at = Some(self.link.clock.now());
        self.ready.push_back(update);
    }

    fn end_watch(&mut self) {
        let State::Watching { asked_at, .. } = self.state else { return };
        if asked_at.elapsed() >= STEADY {
            self.backoff = Backoff::default();
        }
        self.current_at = Some(self.link.clock.now());
        self.state = State::BetweenWatches { since: Instant::now() };
    }

    fn recover(&mut self, error: ApiError) {
        let is_first = !self.backoff.has_failed() && self.state != State::Stale;
        match error.failure {
            // Load balancers drop connections and versions expire. Mended at once, neither leaves a gap to speak of.
            Failure::Lost if is_first => drop(self.backoff.next(None)),
            Failure::Expired | Failure::Undecodable if is_first => {
                self.backoff.next(None);
                self.watcher = None;
            }
            Failure::Forbidden | Failure::NotFound if self.believes_denial() => {
                self.state = State::Stale;
                self.permission = Permission::Unproven;
                self.watcher = None;
                self.next_try = Some(Instant::now() + RETRY_DENIED);
                self.ready.push_back(Update::Denied(error.message));
            }
            // A list is the last thing that an overloaded server needs, so the watch resumes where it was.
            Failure::Throttled => {
                let wait = self.backoff.next(error.retry_after);
                self.go_stale(&error, Some(wait));
            }
            _ => self.start_over(&error),
        }
    }

    fn believes_denial(&mut self) -> bool {
        match self.permission {
            Permission::Unproven => true,
            Permission::Doubted(since) => since.elapsed() > DOUBT_DENIAL,
            Permission::Granted => {
                self.permission = Permission::Doubted(Instant::now());
                false
            }
        }
    }

    /// After a real gap a list is the way back. A resumed watch would replay the past with no sign of where it ends.
    fn start_over(&mut self, error: &ApiError) {
        let wait = self.backoff.next(error.retry_after);
        self.watcher = None;
        self.go_stale(error, Some(wait));
    }

    fn lose_contact(&mut self, mut outage: Outage) {
        if let (State::Stale, Some(current_at)) = (self.state, self.current_at) {
            outage.since = outage.since.min(current_at);
        }
        self.state = State::Stale;
        self.watcher = None;
        self.backoff = Backoff::default();
        self.ready.push_back(Update::Broken(outage));
    }

    /// `wait` is how long until the next try, unless one is under way.
    fn go_stale(&mut self, error: &ApiError, wait: Option<Duration>) {
        let since = self.current_at.unwrap_or_else(|| self.link.clock.now());
        self.state = State::Stale;
        self.next_try = wait.map(|wait| Instant::now() + wait);
        self.ready.push_back(Update::Broken(outage(&self.link.client, since, error, wait)));
    }

    fn explain(&self, error: watcher::Error) -> ApiError {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        match error {
            WatchError(status) => {
                let message = format!("the server ended a watch with {}: {}", status.code, status.message);
                ApiError { retry_after: reply::retry_after(&status), ..ApiError::from_status(status.code, message) }
            }
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => self.link.client.explain(error),
            NoResourceVersion => self.link.client.not_the_api(),
        }
    }
}
