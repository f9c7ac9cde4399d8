//! Events, kept after the cluster expires them, within a bound.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::rollout::model::Event;
use crate::rollout::{Time, Uid};

const MAX_EVENTS: usize = 4000;

#[derive(Clone, Debug, Default)]
pub struct Events {
    by_object: BTreeMap<Uid, Vec<Arc<Event>>>,
    by_time: BTreeMap<(Time, Uid), Arc<Event>>,
    /// Those among them that rules search.
    warnings: BTreeMap<Uid, Arc<Event>>,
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

    pub fn warnings(&self) -> impl Iterator<Item = &Arc<Event>> {
        self.warnings.values()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Arc<Event>> {
        self.by_time.values()
    }

    pub(super) fn put(&mut self, event: Arc<Event>) {
        if let Some(earlier) = self.of(&event.object).iter().find(|known| known.uid == event.uid).cloned() {
            // A list may be behind the watch.
            if earlier.last > event.last {
                return;
            }
            self.remove(&earlier);
        }

        let events = self.by_object.entry(event.object.clone()).or_default();
        events.insert(events.partition_point(|known| known.last <= event.last), event.clone());
        self.warnings.extend(event.warning.then(|| (event.uid.clone(), event.clone())));
        self.by_time.insert((event.last, event.uid.clone()), event);
        if self.by_time.len() > MAX_EVENTS {
            self.trim();
        }
    }

    /// Nothing shows the events of a revision that is gone, or of the pods that were named after it.
    pub(super) fn forget_revision(&mut self, name: &str) {
        // The pods of a very long name cannot be told from another revision's.
        let its_own = |event: &&Arc<Event>| event.name.starts_with(name) && generated_from(&event.name, name);
        let gone: Vec<_> = self.iter().filter(its_own).cloned().collect();
        for event in gone {
            self.remove(&event);
        }
    }

    fn remove(&mut self, event: &Event) {
        self.by_time.remove(&(event.last, event.uid.clone()));
        self.warnings.remove(&event.uid);
        if let Entry::Occupied(mut events) = self.by_object.entry(event.object.clone()) {
            events.get_mut().retain(|known| known.uid != event.uid);
            if events.get().is_empty() {
                events.remove();
            }
        }
    }

    /// Drops a tenth: pods' ordinary events first, and of those the oldest.
    fn trim(&mut self) {
        let ordinary = |event: &&Arc<Event>| !event.warning && event.kind == "Pod";
        let ranked = self.iter().filter(ordinary).chain(self.iter().filter(|event| !ordinary(event)));
        let dropped: Vec<_> = ranked.take(MAX_EVENTS / 10).cloned().collect();
        dropped.iter().for_each(|event| self.remove(event));
    }
}

/// Whether `name` is `base`, or was generated from it. The API server cuts a long base to 58 characters.
pub fn generated_from(name: &str, base: &str) -> bool {
    match base.get(..58) {
        Some(cut) => name.starts_with(cut),
        None => name.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('-')),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rollout::kinds::deployment::objects as workload;
    use crate::rollout::model::change::{Change, Fact, Feed, Update};
    use crate::rollout::{Target, Tracker, seconds};
    use crate::source::objects::others;

    fn event(number: usize, pod: &str, kind: &str) -> Event {
        let at = Time::UNIX_EPOCH + seconds(number as i64);
        let object = json!({"kind": "Pod", "uid": pod, "name": pod});
        let event = json!({"metadata": {"uid": number.to_string()}, "involvedObject": object, "type": kind, "lastTimestamp": at});
        serde_json::from_value::<others::Event>(event).unwrap().fact()
    }

    #[test]
    fn a_replica_set_that_has_been_made_again_keeps_its_events() {
        let mut tracker = Tracker::new(Target::deployment("shop", "api"));
        let mut apply = |feed, update| {
            tracker.apply(Change::Feed(feed, update), Time::UNIX_EPOCH);
            tracker.events.iter().count()
        };
        for uid in ["first", "second"] {
            let set =
                serde_json::from_value::<workload::ReplicaSet>(json!({"metadata": {"uid": uid, "name": "api-x"}}));
            apply(Feed::Revisions, Update::Put(Fact::Revision(set.unwrap().fact())));
        }
        apply(Feed::Events, Update::Put(Fact::Event(event(0, "api-x-aaaaa", "Warning"))));
        assert_eq!(["first", "second"].map(|uid| apply(Feed::Revisions, Update::Gone(Uid(uid.into())))), [1, 0]);
    }

    #[test]
    fn an_older_copy_of_an_event_does_not_replace_a_newer_one() {
        let mut events = Events::default();
        let newer = event(5, "api-x-aaaaa", "Warning");
        events.put(newer.clone().into());
        events.put(Event { last: newer.last - seconds(1), ..newer.clone() }.into());
        assert_eq!(events.iter().map(|event| event.last).collect::<Vec<_>>(), [newer.last]);
    }

    #[test]
    fn warnings_outlast_ordinary_events_but_not_their_replica_set() {
        let mut events = Events::default();
        events.put(event(0, "api-old-aaaaa", "Warning").into());
        (1..2 * MAX_EVENTS)
            .for_each(|number| events.put(event(number, &format!("api-new-{number:05}"), "Normal").into()));
        let kept = events.iter().count();
        assert!(kept <= MAX_EVENTS && events.by_object.len() == kept && events.warnings().count() == 1);
        events.forget_revision("api-old");
        assert_eq!((events.iter().count(), events.by_object.len(), events.warnings().count()), (kept - 1, kept - 1, 0));
    }
}
