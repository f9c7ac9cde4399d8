//! Answers the lookups of a release's rules, with one watch for each kind and namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use super::any_object;
use crate::cluster::backoff::Backoff;
use crate::cluster::discovery::Served;
use crate::cluster::watch::{Field, Query, Watch};
use crate::cluster::{ApiError, Client, Failure, Link, Resource, lock, reads};
use crate::rollout::health::object::{Answer, Answers, Lookup, Object};
use crate::rollout::model::ObjectId;
use crate::rollout::model::change::Update;
use crate::rollout::{Name, Uid};

/// Up to this many objects of a kind get a watch each, which spares reading their neighbours.
const FEW: usize = 3;
/// A release may be about to add the kind.
const RETRY_NOT_SERVED: Duration = Duration::from_secs(2);
const RETRY_SELDOM: Duration = Duration::from_secs(600);

type Wanted = BTreeSet<Lookup>;

/// Dropping it stops its watches.
pub struct Lookups {
    /// It only grows, so that no answer that has been given goes stale.
    pub wanted: watch::Sender<Wanted>,
    pub answers: mpsc::UnboundedReceiver<(Lookup, Answer)>,
}

/// Runs until the result is dropped. Nothing is asked of the server before the first lookup.
pub fn follow(link: &Link) -> Lookups {
    let (wanted, mut changes) = watch::channel(Wanted::new());
    let (sender, answers) = mpsc::unbounded_channel();
    let link = link.clone();
    tokio::spawn(async move {
        let mut running: BTreeMap<ObjectId, watch::Sender<Wanted>> = BTreeMap::new();
        while changes.changed().await.is_ok() {
            let scopes = by_scope(&changes.borrow_and_update());
            running.retain(|scope, _| scopes.contains_key(scope));
            for (scope, lookups) in scopes {
                let start = || {
                    let (own, wanted) = watch::channel(Wanted::new());
                    let scope = Scope { id: scope.clone(), wanted, sender: sender.clone(), sent: Answers::new() };
                    tokio::spawn(scope.run(link.clone()));
                    own
                };
                let own = running.entry(scope.clone()).or_insert_with(start);
                if *own.borrow() != lookups {
                    own.send_replace(lookups);
                }
            }
        }
    });
    Lookups { wanted, answers }
}

/// The lookups that each watch serves. A watch is known by its kind, its namespace, and a name if it is for one object.
fn by_scope(wanted: &Wanted) -> BTreeMap<ObjectId, Wanted> {
    let mut kinds: BTreeMap<ObjectId, Wanted> = BTreeMap::new();
    for lookup in wanted {
        kinds.entry(ObjectId { name: Name::default(), ..lookup.id.clone() }).or_default().insert(lookup.clone());
    }
    let mut scopes: BTreeMap<ObjectId, Wanted> = BTreeMap::new();
    for (kind, lookups) in kinds {
        let is_by_name = |it: &Lookup| it.owner_kind.is_empty() && !it.id.name.is_empty() && !it.is_for_events();
        if lookups.len() <= FEW && lookups.iter().all(is_by_name) {
            for lookup in lookups {
                scopes.entry(lookup.id.clone()).or_default().insert(lookup);
            }
        } else {
            scopes.insert(kind, lookups);
        }
    }
    scopes
}

/// One watch, and the lookups that it serves.
struct Scope {
    id: ObjectId,
    wanted: watch::Receiver<Wanted>,
    sender: mpsc::UnboundedSender<(Lookup, Answer)>,
    sent: Answers,
}

/// What a watch has brought.
#[derive(Default)]
struct Held {
    objects: BTreeMap<(Name, Uid), Arc<Object>>,
    is_listed: bool,
    /// The answer to every lookup, while the objects cannot be read.
    failure: Option<Answer>,
}

impl Held {
    fn answer(&self, lookup: &Lookup) -> Option<Answer> {
        let name = if lookup.owner_kind.is_empty() { lookup.id.name.clone() } else { Name::default() };
        let from_name = self.objects.range((name.clone(), Uid::default())..).map(|(_, object)| object);
        let candidates = from_name.take_while(|object| name.is_empty() || object.name == name);
        let found = || Answer::Found(candidates.filter(|object| lookup.finds(object)).cloned().collect());
        self.failure.clone().or_else(|| self.is_listed.then(found))
    }

    fn apply(&mut self, kind: &ObjectId, update: Update<Value>) {
        match update {
            Update::Listing => {
                self.objects.clear();
                self.is_listed = false;
            }
            Update::Listed => {
                self.is_listed = true;
                self.failure = None;
            }
            Update::Put(object) => {
                let object = any_object::read(kind, &object);
                self.objects.insert((object.name.clone(), object.uid.clone()), object.into());
            }
            Update::Gone(uid) => self.objects.retain(|(_, known), _| *known != uid),
            Update::Unreadable { uid, name } => {
                // It is nested too deeply to decode, and exists all the same.
                let object = Object { uid: uid.clone(), name: name.clone(), ..Object::default() };
                self.objects.entry((name, uid)).or_insert(object.into());
            }
            Update::Denied(why) if why.contains("could not find the requested resource") => {
                self.failure = Some(Answer::NotServed);
            }
            Update::Denied(_) => self.failure = Some(Answer::Forbidden),
            Update::Broken(outage) => self.failure = Some(Answer::Broken { message: outage.why }),
            Update::Closed => {}
        }
    }
}

impl Scope {
    /// Ends when nothing is wanted of it any more.
    async fn run(mut self, link: Link) {
        let mut held = Held::default();
        let mut backoff = Backoff::default();
        let served = loop {
            let version = self.wanted.borrow().first().map(|it| it.api_version.clone()).unwrap_or_default();
            let (failure, wait) = match find_kind(&link.client, &self.id, &version).await {
                Ok(Some(served)) => break served,
                Ok(None) if self.is_only_shown() => (Answer::NotServed, RETRY_SELDOM),
                Ok(None) => (Answer::NotServed, RETRY_NOT_SERVED),
                Err(error) if error.failure == Failure::Forbidden => (Answer::Forbidden, RETRY_SELDOM),
                Err(error) => (Answer::Broken { message: error.message }, backoff.next(error.retry_after)),
            };
            held.failure = Some(failure);
            self.send(&held);
            tokio::select! {
                changed = self.wanted.changed() => if changed.is_err() { return },
                () = sleep(wait) => {}
            }
        };
        let mut watch = Watch::new(&link, self.query(&served));
        loop {
            tokio::select! {
                changed = self.wanted.changed() => if changed.is_err() { return },
                update = watch.next_decoded() => held.apply(&self.id, update),
            }
            self.send(&held);
        }
    }

    /// Whether no verdict rests on it: all of a kind are asked for only to draw the routes to a workload.
    fn is_only_shown(&self) -> bool {
        self.wanted.borrow().iter().all(|lookup| lookup.id.name.is_empty() && lookup.owner_kind.is_empty())
    }

    fn query(&self, served: &Served) -> Query {
        let resource = Resource(intern(&served.api_version), intern(&served.plural));
        let mut query = Query::new(resource, served.is_namespaced.then_some(&self.id.namespace));
        if self.wanted.borrow().iter().any(Lookup::is_for_events) {
            // Events have no watch cache, so each new watch of them is work for etcd.
            return query.fields("involvedObject.kind=PersistentVolumeClaim").long_lived();
        }
        if self.is_only_shown() {
            query = query.long_lived();
        } else if !self.id.name.is_empty() {
            query = query.with(Field::Name, &self.id.name);
        }
        if any_object::needs_body(&self.id) { query } else { query.metadata_only() }
    }

    /// Sends the answers that have changed.
    fn send(&mut self, held: &Held) {
        if !held.is_listed && held.failure.is_none() {
            return;
        }
        for lookup in self.wanted.borrow().iter() {
            if let Some(answer) = held.answer(lookup).filter(|answer| self.sent.get(lookup) != Some(answer)) {
                self.sent.insert(lookup.clone(), answer.clone());
                // Once nobody listens, this task is about to end.
                let _ = self.sender.send((lookup.clone(), answer));
            }
        }
    }
}

/// Where the server keeps a kind: under the version that is asked for, or else under any of its group's.
async fn find_kind(client: &Client, kind: &ObjectId, asked: &str) -> Result<Option<Served>, ApiError> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Group {
        versions: Vec<Group>,
        group_version: String,
    }
    let first = match kind.group.as_str() {
        "" => "v1",
        // Version 1 has no conditions.
        "autoscaling" => "autoscaling/v2",
        _ => asked,
    };
    let is_a_group =
        !kind.group.is_empty() && kind.group.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    let served = client.discover(first, &kind.kind).await?;
    if served.is_some() || !is_a_group {
        return Ok(served);
    }
    let group: Group = match client.json(reads::path(&format!("/apis/{}", kind.group))).await {
        Err(error) if error.failure == Failure::NotFound => return Ok(None),
        group => group?,
    };
    for version in group.versions.iter().filter(|version| version.group_version != first) {
        if let Some(served) = client.discover(&version.group_version, &kind.kind).await? {
            return Ok(Some(served));
        }
    }
    Ok(None)
}

/// A [`Resource`] holds static names. Each name that a server serves is kept once, for the life of the process.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    names.get(name).copied().unwrap_or_else(|| {
        let name: &'static str = String::from(name).leak();
        names.insert(name);
        name
    })
}
