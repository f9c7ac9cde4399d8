//! Chooses the watch that serves a workload's query, so that cost grows with namespaces and not with workloads.
//!
//! Equal queries share one watch. Queries that differ only in their selection form a group, such as the pods of each
//! workload in one namespace. A small group keeps its narrow watches, and a large one is served by one wide watch.

use std::any::Any;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::query::{Field, Query, Selection, Updates};
use super::shared::SharedWatch;
use super::{GAP, Watch};
use crate::cluster::link::outage;
use crate::cluster::{Link, lock};
use crate::rollout::model::change::Update;
use crate::rollout::{Target, Time};

/// A group of more workloads than this, with as many different selections, gets a wide watch.
const FEW: usize = 3;
/// Each widening is a new list, so after this many the watch takes in the whole namespace.
const MAX_WIDENINGS: usize = 3;
/// Workloads often arrive together. All but the first wait this long, so that one watch starts for them all.
const GATHER: Duration = Duration::from_millis(20);

/// The watches and groups that are in use. Each ends with its last subscription.
#[derive(Default)]
pub struct SharedWatches {
    watches: Mutex<Vec<(Query, Weak<dyn Any + Send + Sync>)>>,
    groups: Mutex<Vec<(Query, Weak<Group>)>>,
}

#[derive(Default)]
struct Group {
    members: Mutex<Vec<Weak<Member>>>,
    /// What its wide watches have selected, the current one last.
    widenings: watch::Sender<Vec<Selection>>,
}

struct Member {
    workload: Target,
    query: Query,
}

/// One workload's view of a query. It gives the same updates whichever watch serves it.
pub struct Subscription<T> {
    link: Link,
    member: Arc<Member>,
    group: Arc<Group>,
    widenings: watch::Receiver<Vec<Selection>>,
    /// A Role may allow objects only by name, and so refuse the wide watch.
    may_widen: bool,
    input: Input<T>,
    is_live: bool,
    /// When a move to another watch began, by this machine's clock and by the server's.
    moving: Option<(Instant, Time)>,
}

enum Input<T> {
    /// Nobody else asks for the same, so nothing need be held.
    Own(Box<Watch>),
    Shared {
        updates: mpsc::UnboundedReceiver<Update<Arc<T>>>,
        _watch: Arc<SharedWatch<T>>,
    },
    /// A query without updates has been listed.
    Done,
}

impl<T: DeserializeOwned + Clone + Send + Sync + 'static> Subscription<T> {
    pub async fn new(link: &Link, workload: &Target, query: Query) -> Self {
        let member = Arc::new(Member { workload: workload.clone(), query });
        let group = link.watches.group(&member.query);
        lock(&group.members).push(Arc::downgrade(&member));
        if group.members().iter().any(|other| other.workload != *workload) {
            sleep(GATHER).await;
            group.widen();
        }
        let link = link.clone();
        let widenings = group.widenings.subscribe();
        let mut subscription =
            Self { link, member, group, widenings, may_widen: true, input: Input::Done, is_live: false, moving: None };
        subscription.choose_watch();
        subscription
    }

    /// It never returns once a query without updates has been listed.
    pub async fn next(&mut self) -> Update<T> {
        loop {
            let may_move = self.may_widen && !matches!(self.input, Input::Done);
            let (began, since) = self.moving.unzip();
            let gap = async {
                self.link.client.patience(began?, GAP).await;
                since
            };
            let update = tokio::select! {
                biased;
                Ok(()) = self.widenings.changed(), if may_move => {
                    self.choose_watch();
                    continue;
                }
                update = self.input.next() => update,
                Some(since) = gap => Update::Broken(outage(&self.link.client, since, &self.link.client.unanswered(), None)),
            };
            match update {
                Update::Denied(_) if self.is_named_in_a_wide_watch() => {
                    self.may_widen = false;
                    self.choose_watch();
                    continue;
                }
                Update::Listed | Update::Broken(_) | Update::Denied(_) => {
                    self.is_live = matches!(update, Update::Listed);
                    self.moving = None;
                    if self.is_live && self.member.query.updates == Updates::None {
                        self.input = Input::Done;
                    }
                }
                _ => {}
            }
            return update;
        }
    }

    fn is_named_in_a_wide_watch(&self) -> bool {
        let is_named = matches!(self.member.query.selection, Selection::Field(Field::Name, _));
        is_named && self.may_widen && !self.group.widenings.borrow().is_empty()
    }

    fn choose_watch(&mut self) {
        let query = &self.member.query;
        let wide = self.widenings.borrow_and_update().last().cloned().filter(|_| self.may_widen);
        // A shared watch holds a copy of its objects, which for a whole cluster's is too much to hold for nobody.
        let is_alone = query.namespace.is_none() && self.link.watches.serve_only(&self.member.workload);
        let is_private = is_alone || query.updates == Updates::None || matches!(query.selection, Selection::Labels(_));
        self.input = if wide.is_none() && is_private {
            Input::Own(Box::new(Watch::new(&self.link, query.clone())))
        } else {
            let asked = wide.map_or_else(|| query.clone(), |selection| query.widened(selection));
            let watch = self.link.watches.watch(&self.link, asked);
            Input::Shared {
                updates: watch.subscribe(query.clone(), self.member.workload.name.as_str().into()),
                _watch: watch,
            }
        };
        if self.is_live {
            self.moving.get_or_insert((Instant::now(), self.link.clock.now()));
        }
    }
}

impl<T: DeserializeOwned + Clone> Input<T> {
    async fn next(&mut self) -> Update<T> {
        let update = match self {
            // Boxed, or every subscription to a shared watch would keep room for this future too.
            Self::Own(watch) => Some(Box::pin(watch.next_decoded()).await),
            Self::Shared { updates, .. } => updates.next().await.map(|update| update.map(Arc::unwrap_or_clone)),
            Self::Done => None,
        };
        match update {
            Some(update) => update,
            None => std::future::pending().await,
        }
    }
}

impl SharedWatches {
    fn watch<T>(&self, link: &Link, query: Query) -> Arc<SharedWatch<T>>
    where
        T: DeserializeOwned + Clone + Send + Sync + 'static,
    {
        let mut watches = lock(&self.watches);
        watches.retain(|(_, watch)| watch.strong_count() > 0);
        let mut equal = watches.iter().filter(|(asked, _)| *asked == query);
        if let Some(watch) = equal.find_map(|(_, watch)| watch.upgrade()?.downcast().ok()) {
            return watch;
        }
        let watch = Arc::new(SharedWatch::start(link, query.clone()));
        watches.push((query, Arc::downgrade(&watch) as Weak<SharedWatch<T>>));
        watch
    }

    fn serve_only(&self, workload: &Target) -> bool {
        let groups = lock(&self.groups);
        let mut members = groups.iter().filter_map(|(_, group)| group.upgrade()).flat_map(|group| group.members());
        members.all(|member| member.workload == *workload)
    }

    fn group(&self, query: &Query) -> Arc<Group> {
        let mut groups = lock(&self.groups);
        let whole = query.widened(Selection::All);
        groups.retain(|(_, group)| group.strong_count() > 0);
        if let Some(group) = groups.iter().find(|(key, _)| *key == whole).and_then(|(_, group)| group.upgrade()) {
            return group;
        }
        let group = Arc::default();
        groups.push((whole, Arc::downgrade(&group)));
        group
    }
}

impl Group {
    fn members(&self) -> Vec<Arc<Member>> {
        let mut members = lock(&self.members);
        members.retain(|member| member.strong_count() > 0);
        members.iter().filter_map(Weak::upgrade).collect()
    }

    /// Starts or widens the wide watch, if the members call for it.
    fn widen(&self) {
        let members = self.members();
        let selections: Vec<_> = members.iter().map(|member| &member.query.selection).collect();
        self.widenings.send_if_modified(|widenings| {
            let is_needed = match widenings.last() {
                Some(current) => !selections.iter().all(|selection| current.covers(selection)),
                None => are_many(selections.iter()) && are_many(members.iter().map(|member| &member.workload)),
            };
            if is_needed {
                let is_last = widenings.len() + 1 >= MAX_WIDENINGS;
                widenings.push(if is_last { Selection::All } else { Selection::covering(&selections) });
            }
            is_needed
        });
    }
}

/// Whether there are more than a few different ones.
fn are_many<T: PartialEq>(items: impl Iterator<Item = T>) -> bool {
    let mut different = Vec::new();
    for item in items {
        if different.len() <= FEW && !different.contains(&item) {
            different.push(item);
        }
    }
    different.len() > FEW
}
