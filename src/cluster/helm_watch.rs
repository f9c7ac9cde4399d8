//! Follows a release's revisions by the labels of its Secrets, whose data stays on the server until it is read.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch::Sender;
use tokio::time::{Instant, sleep};

use super::backoff::Backoff;
use super::helm::{self, Applied, HelmError, Item, Stored};
use super::link::outage;
use super::watch::{Query, Watch};
use super::{Client, Link, Resource};
use crate::helm::{ReleaseId, Status};
use crate::rollout::Uid;
use crate::rollout::model::change::Update;
use crate::rollout::model::release::Record;
use crate::rollout::tracker::Health;

struct Revisions {
    watch: Watch,
    known: BTreeMap<Uid, Stored>,
    is_live: bool,
}

impl Revisions {
    fn new(link: &Link, namespace: &str, name: &str) -> Self {
        let query = Query::new(Resource::SECRETS, Some(namespace)).labels(&helm::selector(Some(name)));
        Self { watch: Watch::new(link, query.metadata_only()), known: BTreeMap::new(), is_live: false }
    }

    /// All of them after the next change, newest first, or why they are not known.
    async fn next(&mut self) -> Result<Vec<Stored>, Health> {
        loop {
            let failure = match self.watch.next_decoded().await {
                Update::Listing => {
                    self.known.clear();
                    self.is_live = false;
                    None
                }
                Update::Listed => {
                    self.is_live = true;
                    None
                }
                Update::Put(Item { metadata }) => {
                    let uid = metadata.uid.clone();
                    self.known.extend(Stored::of(metadata).map(|stored| (uid, stored)));
                    None
                }
                Update::Gone(uid) | Update::Unreadable { uid, .. } => self.known.remove(&uid).and(None),
                Update::Broken(outage) => Some(Health::Broken(outage)),
                Update::Denied(why) => Some(Health::Denied(why)),
                Update::Closed => None,
            };
            // The revisions stay after a failure, since a watch may resume without a new list.
            self.is_live &= failure.is_none();
            failure.map_or(Ok(()), Err)?;
            if self.is_live {
                return Ok(self.newest_first());
            }
        }
    }

    fn newest_first(&self) -> Vec<Stored> {
        let mut stored: Vec<_> = self.known.values().cloned().collect();
        stored.sort_by_key(|stored| std::cmp::Reverse(stored.revision));
        stored
    }
}

/// Ends at the first refusal, so that a user who may not read Secrets does not keep asking for them.
pub async fn latest(link: &Link, id: &ReleaseId, sender: Sender<Option<(u32, Status)>>) {
    let mut backoff = Backoff::default();
    let namespace = loop {
        match helm::revisions(&link.client, id).await.map(|stored| stored.into_iter().next()) {
            Ok(Some(latest)) => break latest.namespace,
            Err(HelmError::Api(error)) => sleep(backoff.next(error.retry_after)).await,
            _ => return,
        }
    };
    let mut revisions = Revisions::new(link, &namespace, &id.name);
    loop {
        let stored = revisions.next().await.unwrap_or_default();
        sender.send_replace(stored.first().map(|latest| (latest.revision, latest.status)));
    }
}

/// The latest record, however many tries that takes. None if it is refused, missing or damaged.
pub async fn record(client: &Client, id: &ReleaseId) -> Option<Record> {
    let mut backoff = Backoff::default();
    loop {
        match async { helm::record(client, id, &helm::revisions(client, id).await?).await }.await {
            Err(HelmError::Api(error)) => sleep(backoff.next(error.retry_after)).await,
            answer => return answer.ok(),
        }
    }
}

/// Reads the release again whenever Helm writes a record. Runs until it is dropped.
pub async fn records(link: &Link, id: &ReleaseId, send: impl Fn(Result<Record, Health>) + Sync) {
    let client = &link.client;
    let mut revisions = Revisions::new(link, &id.namespace, &id.name);
    let set_health = |health| send(Err(health));
    let mut backoff = Backoff::default();
    let mut next = revisions.next().await;
    loop {
        // Flux may keep the records in another namespace. If there are none at all, this says why.
        let mut found = None;
        if matches!(next.as_deref(), Ok([])) {
            match helm::revisions(client, id).await {
                Ok(stored) if stored.iter().any(|stored| stored.namespace != id.namespace) => {
                    revisions = Revisions::new(link, &stored[0].namespace, &id.name);
                    found = Some(Ok(stored));
                }
                other => found = Some(other),
            }
        }
        let read = async |stored: &[Stored]| {
            helm::record_and_applied(client, id, &found.unwrap_or_else(|| Ok(stored.into()))?).await
        };
        let mut awaited = None;
        match &next {
            Err(Health::Denied(why)) => set_health(Health::Denied(format!(
                "Helm keeps its releases in Secrets; ask for get, list and watch on secrets in {}. The server said: {why}",
                id.namespace
            ))),
            Err(health) => set_health(health.clone()),
            Ok(stored) => match read(stored).await {
                Ok((record, applied)) => {
                    send(Ok(record.clone()));
                    awaited = Some((record, applied));
                }
                Err(HelmError::Api(error)) => {
                    let wait = backoff.next(error.retry_after);
                    set_health(Health::Broken(outage(client, link.clock.now(), &error, Some(wait))));
                    if let Ok(newer) = tokio::time::timeout(wait, revisions.next()).await {
                        next = newer;
                    }
                    continue;
                }
                Err(HelmError::Missing(_))
                    if let Some(app) = super::application::of_chart(client, &id.namespace, &id.name).await =>
                {
                    let name = &id.name;
                    set_health(Health::Denied(format!(
                        "Argo CD deployed the chart {name}, so Helm has no release of it; write app/{app}, with no -n"
                    )));
                }
                Err(error) => set_health(Health::Denied(error.to_string())),
            },
        }
        backoff = Backoff::default();
        next = tokio::select! {
            newer = revisions.next() => newer,
            () = follow_applying(client, awaited, &send) => revisions.next().await,
        };
        // Helm writes several times in a row, and only the last is worth reading.
        while let Some(newer) = futures::FutureExt::now_or_never(revisions.next()) {
            next = newer;
        }
    }
}

/// Helm writes no record while it applies the objects, so they are read again, ever less often, until all have been.
async fn follow_applying(
    client: &Client,
    read: Option<(Record, Applied)>,
    send: &(impl Fn(Result<Record, Health>) + Sync),
) {
    let Some((mut record, mut applied)) = read else { return };
    let began = Instant::now();
    while record.status.is_pending() && applied.is_awaited() {
        sleep((began.elapsed() / 10).clamp(Duration::from_secs(1), Duration::from_secs(10))).await;
        applied.read_on(client, &mut record).await;
        send(Ok(record.clone()));
    }
}
