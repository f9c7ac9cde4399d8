//! Events, kept after the cluster expires them, within a bound.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::rollout::Uid;
use crate::rollout::facts::Event;

const MAX_EVENTS: usize = 4000;

#[derive(Clone, Debug, Default)]
pub struct Events {
    by_object: BTreeMap<Uid, Vec<Arc<Event>>>,
    count: usize,
}

impl Events {
    /// One object's events, oldest first.
    pub fn of(&self, object: &Uid) -> &[Arc<Event>] {
        self.by_object.get(object).map_or(&[], Vec::as_slice)
    }

    /// The latest about `object` with this reason.
    pub fn latest(&self, object: &Uid, reason: &str) -> Option<&Arc<Event>> {
        self.of(object).iter().rfind(|event| event.reason == reason)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Event>> {
        self.by_object.values().flatten()
    }

    pub(super) fn put(&mut self, event: Event) {
        let events = self.by_object.entry(event.object.clone()).or_default();
        match events.iter().position(|known| known.uid == event.uid) {
            Some(at) => drop(events.remove(at)),
            None => self.count += 1,
        }
        events.insert(events.partition_point(|known| known.last <= event.last), Arc::new(event));
        if self.count > MAX_EVENTS {
            self.trim();
        }
    }

    /// Drops a quarter: pods' ordinary events first, and of those the oldest.
    fn trim(&mut self) {
        let mut all: Vec<_> = std::mem::take(&mut self.by_object).into_values().flatten().collect();
        all.sort_by_key(|event| (event.warning || event.kind != "Pod", event.last));
        let mut kept = all.split_off(all.len() / 4);
        kept.sort_by_key(|event| event.last);
        self.count = kept.len();
        for event in kept {
            self.by_object.entry(event.object.clone()).or_default().push(event);
        }
    }
}

/// Whether `name` is `base`, or was generated from it. The API server cuts a long base to 58 characters.
pub(super) fn generated_from(name: &str, base: &str) -> bool {
    match base.get(..58) {
        Some(cut) => name.starts_with(cut),
        None => name.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('-')),
    }
}

impl Event {
    /// Whether it is about a ReplicaSet of this name, or one of its pods, which may be long gone.
    pub fn concerns_set(&self, set: &str) -> bool {
        match self.kind.as_str() {
            "ReplicaSet" => self.name == set,
            "Pod" => generated_from(&self.name, set) && self.name.len() == set.len().min(57) + 6,
            _ => false,
        }
    }
}
