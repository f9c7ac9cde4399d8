//! The cluster as a source: runs one workload's feeds, and carries out commands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until};

use super::client::Notices;
use super::feeds::{ChangeSender, FeedTask, SERVICES};
use super::watch::{Field, Query, Subscription, Watch};
use super::{Link, Resource, logs};
use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::model::spec::Selector;
use crate::source::objects::service::Service;
use crate::source::objects::with_workload_type;
use crate::source::{Command, Object, ObjectRef, Source};

/// Deliveries in flight. A full queue slows the watches down instead of growing.
const QUEUE: usize = 256;
/// A feed that is no longer needed runs on for this long, since needs come and go with each wave of pods.
const LINGER: Duration = Duration::from_secs(30);

pub fn follow(link: &Link, target: &Target) -> Source {
    let (source, updates) = follow_listed(link, target);
    let query = Query::new(Resource::of(target.kind), Some(&target.namespace)).with(Field::Name, &target.name);
    let (link, target) = (link.clone(), target.clone());
    tokio::spawn(async move {
        let forward = async {
            with_workload_type!(target.kind, |wrap| {
                let mut subscription = Subscription::new(&link, &target, query).await;
                while updates.send(subscription.next().await.map(wrap)).is_ok() {}
            });
        };
        tokio::select! {
            () = updates.closed() => {}
            () = forward => {}
        }
    });
    source
}

/// Follows a workload that the caller is already watching, and whose updates it sends in.
pub fn follow_listed(link: &Link, target: &Target) -> (Source, mpsc::UnboundedSender<Update<Object>>) {
    let (sender, deliveries) = mpsc::channel(QUEUE);
    let (commands, command_queue) = unbounded();
    let (updates, update_queue) = mpsc::unbounded_channel();
    let source = ClusterSource {
        link: link.clone(),
        target: target.clone(),
        sender: ChangeSender { deliveries: sender, clock: link.clock.clone() },
        selector: None,
        tasks: JoinSet::new(),
        feeds: BTreeMap::new(),
    };
    tokio::spawn(source.run(update_queue, command_queue));
    (Source { deliveries, commands, clock: link.clock.clone() }, updates)
}

/// Every workload of a kind with these labels, by one watch. Runs until it is dropped.
pub async fn follow_all(
    link: &Link,
    kind: Kind,
    namespace: Option<&str>,
    labels: &str,
    updates: &mpsc::Sender<(Kind, Update<Object>)>,
) {
    let mut watch = Watch::new(link, Query::new(Resource::of(kind), namespace).labels(labels));
    with_workload_type!(kind, |wrap| while updates.send((kind, watch.next_decoded().await.map(wrap))).await.is_ok() {});
}

/// Every Service, by one watch that is seldom renewed. Runs until it is dropped.
pub async fn follow_services(link: &Link, namespace: Option<&str>, updates: &mpsc::Sender<Update<Service>>) {
    let mut watch = Watch::new(link, Query::new(SERVICES, namespace).long_lived());
    while updates.send(watch.next_decoded().await).await.is_ok() {}
}

struct RunningFeed {
    task: AbortHandle,
    stops_at: Option<Instant>,
}

struct ClusterSource {
    link: Link,
    target: Target,
    sender: ChangeSender,
    selector: Option<Arc<Selector>>,
    /// Dropping these stops them.
    tasks: JoinSet<()>,
    feeds: BTreeMap<Feed, RunningFeed>,
}

impl ClusterSource {
    async fn run(
        mut self,
        mut workload: mpsc::UnboundedReceiver<Update<Object>>,
        mut commands: UnboundedReceiver<Command>,
    ) {
        let mut outage = self.link.outage.clone();
        if outage.borrow_and_update().is_some() {
            outage.mark_changed();
        }
        let (mut notices, mut passed_on) = (self.link.client.notices(), Notices::default());
        notices.mark_changed();
        loop {
            let next_stop = self.feeds.values().filter_map(|running| running.stops_at).min();
            tokio::select! {
                biased;
                Ok(()) = outage.changed() => {
                    let outage = outage.borrow_and_update().clone();
                    self.sender.send(Change::Contact(outage)).await;
                }
                Ok(()) = notices.changed() => {
                    let notices = notices.borrow_and_update().clone();
                    self.pass_on_notices(&passed_on, &notices).await;
                    passed_on = notices;
                }
                Some(update) = workload.recv() => self.pass_on_workload(update).await,
                command = commands.next() => match command {
                    Some(command) => self.obey(command),
                    None => return,
                },
                Some(_) = self.tasks.join_next() => {}
                () = sleep_until(next_stop.unwrap_or_else(Instant::now)), if next_stop.is_some() => self.stop_unwanted().await,
            }
        }
    }

    fn start(&mut self, feed: Feed) {
        let task = FeedTask {
            feed: feed.clone(),
            link: self.link.clone(),
            target: self.target.clone(),
            selector: self.selector.clone().unwrap_or_default(),
            sender: self.sender.clone(),
        };
        let running = RunningFeed { task: self.tasks.spawn(Box::new(task).run()), stops_at: None };
        if let Some(replaced) = self.feeds.insert(feed, running) {
            replaced.task.abort();
        }
    }

    async fn pass_on_notices(&self, before: &Notices, now: &Notices) {
        if now.skew != before.skew {
            self.sender.send(Change::Skew(now.skew)).await;
        }
        for warning in now.warnings.iter().skip(before.warnings.len()) {
            self.sender.send(Change::Warning(warning.clone())).await;
        }
    }

    /// The workload's selector decides what else to watch.
    async fn pass_on_workload(&mut self, update: Update<Object>) {
        let selector = match &update {
            Update::Put(object) => object.workload().map(|workload| Arc::new(workload.selector.clone())),
            _ => None,
        };
        self.sender.send(Change::Feed(Feed::Workload, update)).await;
        if selector.is_some() && selector != self.selector {
            self.selector = selector;
            self.start(Feed::Revisions);
            self.start(Feed::Pods);
        }
    }

    fn want(&mut self, wanted: BTreeSet<Feed>) {
        for (feed, running) in self.feeds.iter_mut().filter(|(feed, _)| !Feed::CORE.contains(feed)) {
            running.stops_at = (!wanted.contains(feed)).then(|| running.stops_at.unwrap_or(Instant::now() + LINGER));
        }
        for feed in wanted {
            if !self.feeds.contains_key(&feed) {
                self.start(feed);
            }
        }
    }

    async fn stop_unwanted(&mut self) {
        let due = |_: &Feed, running: &mut RunningFeed| running.stops_at.is_some_and(|at| at <= Instant::now());
        for (feed, running) in self.feeds.extract_if(.., due).collect::<Vec<_>>() {
            running.task.abort();
            self.sender.send(Change::Feed(feed, Update::Closed)).await;
        }
    }

    fn obey(&mut self, command: Command) {
        let (client, Target { namespace, name, kind }) = (self.link.client.clone(), self.target.clone());
        match command {
            Command::Want(feeds) => self.want(feeds),
            // `change` checks and writes to a real cluster.
            Command::Check(..) | Command::Write(..) => {}
            Command::Logs(request, lines) => {
                let link = self.link.clone();
                self.tasks.spawn(async move { logs::follow(&link, &namespace, &request, &lines).await });
            }
            Command::Manifest(object, reply) => {
                let (resource, name) = match object {
                    ObjectRef::Workload => (Resource::of(kind), name),
                    ObjectRef::Revision(name) => (Resource::revisions_of(kind), name.into()),
                    ObjectRef::Pod(name) => (Resource::PODS, name.into()),
                };
                self.tasks.spawn(async move {
                    let manifest = client.get(resource, &namespace, &name).await;
                    let _ = reply.send(manifest.map_err(|error| error.message));
                });
            }
        }
    }
}
