//! One watch with many subscribers. It holds its objects, so that a late subscriber needs no list of its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::channel::mpsc;
use serde::de::DeserializeOwned;
use tokio::task::AbortHandle;

use super::Watch;
use super::object::{Head, Involved, RawObject};
use super::query::{Field, Query, Selection, Updates};
use crate::cluster::{Link, lock};
use crate::rollout::model::change::Update;
use crate::rollout::tracker::generated_from;
use crate::rollout::{Name, Uid};

/// Among more subscribers than this, each gets only the events that its workload's name gives away. Else every event
/// would be copied for every workload.
const CROWD: usize = 50;

/// Runs until it is dropped.
pub struct SharedWatch<T> {
    cache: Arc<Mutex<Cache<T>>>,
    task: AbortHandle,
}

struct Cache<T> {
    /// What the watch's own list selects. Changes to other objects are passed on, and not held.
    selection: Selection,
    /// `None` until a list begins.
    objects: Option<BTreeMap<Uid, Held<T>>>,
    is_listing: bool,
    /// `Listed`, `Broken` or `Denied`: the last word on the watch's health, if it still holds.
    health: Option<Update<Arc<T>>>,
    subscribers: Vec<Subscriber<T>>,
}

/// An object, and the update that brought it.
type Held<T> = (Head, Update<Arc<T>>);

struct Subscriber<T> {
    query: Query,
    workload: Name,
    /// Unbounded, so that a subscriber which is not being read cannot hold up the others. Unlike tokio's channel, it takes
    /// no room while it is empty.
    updates: mpsc::UnboundedSender<Update<Arc<T>>>,
}

impl<T: DeserializeOwned + Clone + Send + Sync + 'static> SharedWatch<T> {
    pub fn start(link: &Link, query: Query) -> Self {
        let selection = query.selection.clone();
        let cache = Cache { selection, objects: None, is_listing: false, health: None, subscribers: Vec::new() };
        let cache = Arc::new(Mutex::new(cache));
        let mut watch = Watch::new(link, query);
        let shared = cache.clone();
        let task = tokio::spawn(async move {
            loop {
                let update = watch.next().await;
                lock(&shared).apply(update);
            }
        });
        Self { cache, task: task.abort_handle() }
    }

    /// Gives what a watch of `query` alone would give, starting with what is held as its list.
    pub fn subscribe(&self, query: Query, workload: Name) -> mpsc::UnboundedReceiver<Update<Arc<T>>> {
        let (updates, receiver) = mpsc::unbounded();
        let subscriber = Subscriber { query, workload, updates };
        let mut cache = lock(&self.cache);
        if let Some(objects) = &cache.objects {
            subscriber.send(Update::Listing);
            let is_its =
                |head| subscriber.query.selection.matches(head) && subscriber.may_want(head, cache.subscribers.len());
            for (_, object) in objects.values().filter(|(head, _)| is_its(head)) {
                subscriber.send(object.clone());
            }
        }
        if let Some(health) = &cache.health {
            subscriber.send(health.clone());
        }
        cache.subscribers.retain(|subscriber| !subscriber.updates.is_closed());
        cache.subscribers.push(subscriber);
        receiver
    }
}

impl<T> Drop for SharedWatch<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl<T: DeserializeOwned> Cache<T> {
    fn apply(&mut self, update: Update<RawObject>) {
        let update = match update {
            Update::Put(object) => return self.put(object),
            Update::Gone(uid) | Update::Unreadable { uid, .. } => return self.remove(uid),
            Update::Listing => {
                self.objects = Some(BTreeMap::new());
                self.is_listing = true;
                self.health.take_if(|health| matches!(health, Update::Listed));
                Update::Listing
            }
            Update::Listed => {
                self.is_listing = false;
                self.health.insert(Update::Listed).clone()
            }
            Update::Broken(outage) => self.health.insert(Update::Broken(outage)).clone(),
            Update::Denied(why) => self.health.insert(Update::Denied(why)).clone(),
            Update::Closed => Update::Closed,
        };
        for subscriber in &self.subscribers {
            subscriber.send(update.clone());
        }
    }

    fn put(&mut self, object: RawObject) {
        let update = object.decode().map(Arc::new);
        let (head, uid) = (object.head(), object.uid);
        let objects = self.objects.get_or_insert_default();
        let before = objects.remove(&uid);
        for subscriber in self.subscribers.iter().filter(|it| it.may_want(&head, self.subscribers.len())) {
            let Query { selection, updates, .. } = &subscriber.query;
            if selection.matches(&head) || (*updates == Updates::All && !self.is_listing) {
                subscriber.send(update.clone());
            } else if before.as_ref().is_some_and(|(head, _)| selection.matches(head)) {
                // Its labels have changed. The server says the same to a watch that has a selector.
                subscriber.send(Update::Gone(uid.clone()));
            }
        }
        if self.selection.matches(&head) {
            objects.insert(uid, (head, update));
        }
    }

    fn remove(&mut self, uid: Uid) {
        let Some((head, _)) = self.objects.as_mut().and_then(|objects| objects.remove(&uid)) else { return };
        for subscriber in self.subscribers.iter().filter(|subscriber| subscriber.query.selection.matches(&head)) {
            subscriber.send(Update::Gone(uid.clone()));
        }
    }
}

impl<T> Subscriber<T> {
    /// A claim may have any name.
    fn may_want(&self, head: &Head, subscribers: usize) -> bool {
        let Involved { name, kind } = &head.involved_object;
        subscribers <= CROWD
            || matches!(self.query.selection, Selection::Field(Field::InvolvedObject, _))
            || name.is_empty()
            || kind == "PersistentVolumeClaim"
            || generated_from(name, &self.workload)
    }

    fn send(&self, update: Update<Arc<T>>) {
        // One that has left is removed when the next arrives.
        let _ = self.updates.unbounded_send(update);
    }
}
