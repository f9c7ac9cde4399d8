//! Lists a collection, watches it, and starts over after any failure.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::backoff::Backoff;
use super::lines::Lines;
use super::{ApiError, Failure, Link, Request, decode};
use crate::rollout::change::Update;
use crate::rollout::{Name, Time};
use crate::source::objects::Watched;

const PAGE: &str = "500";
/// The server ends each watch after this long, so one that outlasts it by `OVERDUE` has stalled.
const WATCH: Duration = Duration::from_secs(30);
const OVERDUE: Duration = Duration::from_secs(7);
/// etcd holds no larger object by default.
const LONGEST_LINE: usize = 16 << 20;
/// A permission may be granted while someone is looking.
const RETRY_DENIED: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Collection {
    pub list: Request,
    /// None for a collection that is read once.
    pub watch: Option<Request>,
}

impl Collection {
    pub fn watched(request: Request) -> Self {
        Self { list: request.clone(), watch: Some(request) }
    }
}

pub trait Sink<T>: Send + Sync {
    fn deliver(&self, update: Update<T>) -> impl Future<Output = ()> + Send;
}

/// Runs until it is dropped, or until a collection without a watch has been read.
pub async fn run<T: Watched>(link: &Link, collection: &Collection, sink: &impl Sink<T>) {
    let mut follower = Follower { link, collection, sink, current_at: link.clock.now(), backoff: Backoff::default() };
    let mut expired_at: Option<Instant> = None;
    loop {
        let result = tokio::select! {
            result = follower.follow() => result,
            // Nothing that was open before contact was lost can be trusted to be open after.
            outage = link.until_contact_is(false) => {
                if let Some(outage) = outage {
                    sink.deliver(Update::Broken(outage)).await;
                }
                link.until_contact_is(true).await;
                continue;
            }
        };
        let Err(error) = result else { return };
        match error.failure {
            // The list that follows closes the gap, and what is shown meanwhile was current a moment ago.
            Failure::Expired if expired_at.replace(Instant::now()).is_none_or(|at| at.elapsed() > OVERDUE) => {}
            Failure::Forbidden | Failure::NotFound => {
                sink.deliver(Update::Denied(error.message)).await;
                sleep(RETRY_DENIED).await;
            }
            _ => {
                let wait = follower.backoff.next(error.retry_after);
                sink.deliver(Update::Broken(link.outage(follower.current_at, error.message, wait))).await;
                sleep(wait).await;
            }
        }
    }
}

struct Follower<'a, S> {
    link: &'a Link,
    collection: &'a Collection,
    sink: &'a S,
    /// When the data was last known to be current.
    current_at: Time,
    backoff: Backoff,
}

impl<S> Follower<'_, S> {
    async fn follow<T: Watched>(&mut self) -> Result<(), ApiError>
    where
        S: Sink<T>,
    {
        let mut version = self.list().await?;
        let Some(request) = &self.collection.watch else { return Ok(()) };
        loop {
            let began = Instant::now();
            let stalled = |_| ApiError::new(Failure::Lost, "a watch stopped delivering without closing");
            timeout(WATCH + OVERDUE, self.watch(request, &mut version)).await.map_err(stalled)??;
            self.current_at = self.link.clock.now();
            // Something in between may close every watch at once.
            if began.elapsed() < Duration::from_secs(1) {
                sleep(self.backoff.next(None)).await;
            } else {
                self.backoff = Backoff::default();
            }
        }
    }

    async fn list<T: Watched>(&mut self) -> Result<Name, ApiError>
    where
        S: Sink<T>,
    {
        let mut token = String::new();
        loop {
            let request = self.collection.list.clone().param("limit", PAGE).param("continue", &token);
            let (updates, metadata) = decode::page(&self.link.client.bytes(request).await?)?;
            if token.is_empty() {
                self.sink.deliver(Update::Listing).await;
            }
            for update in updates {
                self.sink.deliver(update).await;
            }
            token = metadata.next_page;
            if token.is_empty() {
                self.sink.deliver(Update::Listed).await;
                self.current_at = self.link.clock.now();
                return Ok(metadata.resource_version);
            }
        }
    }

    async fn watch<T: Watched>(&mut self, request: &Request, version: &mut Name) -> Result<(), ApiError>
    where
        S: Sink<T>,
    {
        let request = request.clone().param("watch", "true").param("allowWatchBookmarks", "true");
        let request = request.param("resourceVersion", version).param("timeoutSeconds", &WATCH.as_secs().to_string());
        let mut lines = Lines::new(self.link.client.open(request).await?, LONGEST_LINE);
        while let Some(line) = lines.next().await? {
            let (update, next) = decode::line(line)?;
            (*version, self.current_at, self.backoff) = (next, self.link.clock.now(), Backoff::default());
            if let Some(update) = update {
                self.sink.deliver(update).await;
            }
        }
        Ok(())
    }
}
