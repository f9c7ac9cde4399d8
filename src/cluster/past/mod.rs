//! Watches what tells of a namespace's recent past: who wrote its config and its routes, scaling, and Helm's records.

mod difference;
mod objects;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures::future::{join, join_all};
use tokio::sync::watch::Sender;

pub use difference::{LastApplied, last_applied, since_applied};

use super::helm::{self, Stored};
use super::watch::{Query, Watch};
use super::{Client, Link, Resource};
use crate::helm::ReleaseId;
use crate::rollout::model::change::Update;
use crate::rollout::model::edited::Past;
use crate::rollout::{Time, Uid};
use objects::Object;

/// Helm's records may be large, so only so many of the latest are read for what they changed.
const MOST_RECORDS: usize = 10;
/// Stands among the resources that are loading while a record is being read.
const RECORDS: &str = "records";
const SERVICES: Resource = super::feeds::SERVICES;
const INGRESSES: Resource = Resource("/apis/networking.k8s.io/v1", "ingresses");

/// What [`follow`] will list.
pub fn unread(namespace: Option<&str>, has_timeline: bool) -> Past {
    Past {
        loading: queries(namespace, has_timeline).into_iter().map(|(resource, ..)| resource.1).collect(),
        ..Past::default()
    }
}

/// Each with the API group and the kind of its objects. For a whole cluster, or with no timeline, only Helm's records.
fn queries(namespace: Option<&str>, has_timeline: bool) -> Vec<(Resource, [&'static str; 2], Query)> {
    let all = |resource| Query::new(resource, namespace).long_lived();
    let secrets = all(Resource::SECRETS).metadata_only();
    if namespace.is_none() || !has_timeline {
        return vec![(Resource::SECRETS, ["", "Secret"], secrets.labels(&helm::selector(None)))];
    }
    vec![
        (Resource::SECRETS, ["", "Secret"], secrets),
        (Resource::CONFIG_MAPS, ["", "ConfigMap"], all(Resource::CONFIG_MAPS).metadata_only()),
        (SERVICES, ["", "Service"], all(SERVICES)),
        (INGRESSES, ["networking.k8s.io", "Ingress"], all(INGRESSES)),
        (Resource::EVENTS, ["", "Event"], all(Resource::EVENTS).fields("reason=ScalingReplicaSet")),
    ]
}

/// Keeps what was written since `from`. Runs until it is dropped.
pub async fn follow(link: &Link, namespace: Option<&str>, from: Option<Time>, past: &Sender<Past>) {
    let watches = queries(namespace, from.is_some()).into_iter().map(|(Resource(_, plural), kind, query)| async move {
        let (mut watch, mut unconfirmed, mut known) = (Watch::new(link, query), BTreeSet::new(), BTreeSet::new());
        loop {
            match watch.next_decoded::<Object>().await {
                Update::Listing => unconfirmed = std::mem::take(&mut known),
                Update::Put(object) => {
                    unconfirmed.remove(&object.metadata.uid);
                    past.send_if_modified(|past| {
                        let is_kept = object.add_to(past, kind, from);
                        known.extend(is_kept.then(|| object.metadata.uid.clone()));
                        is_kept
                    });
                }
                Update::Listed => past.send_modify(|past| {
                    std::mem::take(&mut unconfirmed).iter().for_each(|uid| forget(past, uid));
                    past.loading.extend((from.is_some() && !past.helm.is_empty()).then_some(RECORDS));
                    past.loading.remove(plural);
                    past.unread.remove(plural);
                }),
                Update::Gone(uid) if known.remove(&uid) => past.send_modify(|past| forget(past, &uid)),
                failure @ (Update::Denied(_) | Update::Broken(_)) => {
                    past.send_modify(|past| {
                        past.loading.remove(plural);
                        past.unread.insert(plural);
                    });
                    // A user who may not read Secrets must not keep asking for them.
                    if matches!(failure, Update::Denied(_)) {
                        return;
                    }
                }
                Update::Gone(_) | Update::Unreadable { .. } | Update::Closed => {}
            }
        }
    });
    join(join_all(watches), read_records(&link.client, from, past)).await;
}

fn forget(past: &mut Past, uid: &Uid) {
    past.objects.remove(uid);
    past.scalings.remove(uid);
    past.helm.remove(uid);
}

/// Adds what each of the latest revisions changed, one at a time.
async fn read_records(client: &Client, from: Option<Time>, past: &Sender<Past>) {
    let (mut changes, mut read) = (past.subscribe(), BTreeSet::new());
    while from.is_some() {
        let next = {
            let known = changes.borrow_and_update();
            let mut recent: Vec<_> = known.helm.iter().filter(|(_, it)| it.created >= from).collect();
            recent.sort_by_key(|(_, revision)| Reverse(revision.created));
            let mut recent = recent.into_iter().take(MOST_RECORDS).filter(|_| known.knows_helm());
            recent.find(|(uid, _)| !read.contains(*uid)).map(|(uid, revision)| {
                let earlier = known.helm.values().filter(|it| it.release == revision.release);
                let mut stored: Vec<_> = earlier.filter(|it| it.number <= revision.number).map(Stored::from).collect();
                stored.sort_by_key(|stored| Reverse(stored.revision));
                (uid.clone(), revision.clone(), stored)
            })
        };
        let Some((uid, revision, stored)) = next else {
            past.send_if_modified(|past| past.loading.remove(RECORDS));
            let _ = changes.changed().await;
            continue;
        };
        past.send_if_modified(|past| past.loading.insert(RECORDS));
        read.insert(uid.clone());
        let id = ReleaseId::new(&revision.release.namespace, &revision.release.name);
        let record = helm::record(client, &id, &stored).await.ok().map(Into::into);
        past.send_modify(|past| drop(past.helm.entry(uid).and_modify(|revision| revision.record = record)));
    }
}
