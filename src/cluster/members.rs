//! Watches which workloads have some labels.

pub mod any_object;
pub mod lookups;

use std::collections::BTreeMap;

use futures::Stream;

use super::watch::{Query, Watch};
use super::{Link, Resource};
use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::rollout::model::change::Update;

/// All that match, after the first list and after each change.
pub fn matching(link: &Link, kind: Kind, namespace: &str, labels: &str) -> impl Stream<Item = Vec<Target>> + use<> {
    let watch = Watch::new(link, Query::new(Resource::of(kind), Some(namespace)).labels(labels).metadata_only());
    let start = (watch, Target { namespace: namespace.into(), name: String::new(), kind }, BTreeMap::new(), false);
    futures::stream::unfold(start, |(mut watch, nameless, mut found, mut is_listed)| async move {
        loop {
            match watch.next().await {
                Update::Listing => (found, is_listed) = (BTreeMap::new(), false),
                Update::Listed => is_listed = true,
                Update::Put(object) if found.contains_key(&object.uid) => continue,
                Update::Put(object) => {
                    found.insert(object.uid, Target { name: object.name.to_string(), ..nameless.clone() });
                }
                Update::Gone(uid) => drop(found.remove(&uid)),
                // Each member has its own watch, which tells of the same trouble.
                Update::Broken(_) | Update::Denied(_) | Update::Unreadable { .. } | Update::Closed => continue,
            }
            if is_listed {
                return Some((found.values().cloned().collect(), (watch, nameless, found, is_listed)));
            }
        }
    })
}
