//! Reads the live objects, to tell how much of an unfinished revision has been applied. Helm's record cannot: it is
//! not written between the hooks and the end, and a refused object does not stop the others.

use futures::StreamExt;
use kube::api::GetParams;
use serde_json::Value;

use crate::cluster::{Client, Failure};
use crate::helm::members::Objects;
use crate::helm::{Release, manifest};
use crate::rollout::model::release::{Listed, Record};
use crate::rollout::model::{ObjectId, diff};

const MOST_READ: usize = 100;

/// An object that the revision creates or changes.
struct Expected {
    id: ObjectId,
    old: Option<Value>,
    new: Value,
    /// None until it is known.
    is_applied: Option<bool>,
}

#[derive(Default)]
pub struct Applied(Vec<Expected>);

impl Applied {
    /// Empty unless Helm has failed or is pending.
    pub fn new(latest: &Release, from: Option<&Release>, namespace: &str) -> Self {
        if !latest.status.is_pending() && latest.status != crate::helm::Status::Failed {
            return Self::default();
        }
        let parse = |release: &Release| manifest::objects(manifest::documents(&release.manifest)).collect::<Vec<_>>();
        let parsed = [parse(latest), from.map(parse).unwrap_or_default()];
        let namespace = if latest.namespace.is_empty() { namespace } else { &latest.namespace };
        let [now, before] = parsed.each_ref().map(|objects| Objects::new(objects, namespace));
        let changed =
            now.iter().filter(|(id, new)| before.get(id).is_none_or(|old| !diff::objects(old, new).is_empty()));
        let expected = |(id, new): (&ObjectId, &Value)| Expected {
            id: id.clone(),
            old: before.get(id).cloned(),
            new: new.clone(),
            is_applied: None,
        };
        Self(changed.map(expected).collect())
    }

    /// Whether reading again could show more.
    pub fn is_awaited(&self) -> bool {
        self.0.iter().any(|object| object.is_applied == Some(false))
    }

    /// Reads the objects, and writes what they show into the record.
    pub async fn read(&mut self, client: &Client, record: &mut Record) {
        let reads: Vec<_> = self.0.iter_mut().take(MOST_READ).map(|object| object.read(client)).collect();
        futures::stream::iter(reads).buffer_unordered(10).collect::<()>().await;
        self.write_into(record);
    }

    /// Reads again as far as Helm has come, since it applies the objects in their order.
    pub async fn read_on(&mut self, client: &Client, record: &mut Record) {
        for object in self.0.iter_mut().filter(|object| object.is_applied == Some(false)) {
            object.read(client).await;
            if object.is_applied == Some(false) {
                break;
            }
        }
        self.write_into(record);
    }

    fn write_into(&self, record: &mut Record) {
        if self.0.is_empty() {
            // A revision that changes no object is as far as its hooks have come.
            return record.is_verified = true;
        }
        let with = |is_applied| self.0.iter().filter(move |object| object.is_applied == is_applied);
        record.is_verified = with(None).next().is_none();
        record.not_applied = with(Some(false)).map(|object| Listed::of(&object.id)).collect();
        record.applied = with(Some(true)).next().is_some() || (record.applied && !record.is_verified);
    }
}

impl Expected {
    async fn read(&mut self, client: &Client) {
        let api_version = self.new["apiVersion"].as_str().unwrap_or_default();
        let live = match client.discover(api_version, &self.id.kind).await {
            Ok(Some(served)) => {
                client.json::<Value>(served.within(&self.id.namespace).get(&self.id.name, &GetParams::default())).await
            }
            Ok(None) => return self.is_applied = Some(false),
            Err(error) => Err(error),
        };
        self.is_applied = match live {
            Ok(live) => shows(&live, self.old.as_ref(), &self.new),
            Err(error) if error.failure == Failure::NotFound => Some(false),
            Err(_) => self.is_applied,
        };
    }
}

/// Whether the fields that differ from `old` to `new` have their new values, or their old ones. None if neither.
fn shows(live: &Value, old: Option<&Value>, new: &Value) -> Option<bool> {
    let Some(old) = old else { return Some(true) };
    let wanted = diff::objects(old, new);
    let agrees_with = |side: &Value| {
        let overlap = |a: &diff::Change, b: &diff::Change| a.path.0.iter().zip(&b.path.0).all(|(a, b)| a == b);
        !diff::objects(side, live).iter().any(|differs| wanted.iter().any(|change| overlap(change, differs)))
    };
    if agrees_with(new) { Some(true) } else { agrees_with(old).then_some(false) }
}
