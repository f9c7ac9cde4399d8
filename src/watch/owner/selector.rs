//! The workloads that have some labels, as they come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use tokio::sync::watch::Sender;

use super::Owner;
use crate::cluster::{self, Link};
use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::rollout::report::release::{Membership, Subject};

pub struct Selector {
    pub subject: Subject,
    pub kinds: Vec<Kind>,
    pub labels: String,
    /// The workloads that matched at the start. They stay members until the watch of their kind has answered.
    /// With none, nothing is known until all have.
    pub found: Vec<Target>,
}

impl Owner for Selector {
    fn subject(&self) -> Subject {
        self.subject.clone()
    }

    fn follow(self: Arc<Self>, link: Link, membership: Sender<Membership>) -> BoxFuture<'static, ()> {
        if !self.found.is_empty() {
            membership.send_replace(Membership::of_targets(&self.found));
        }
        Box::pin(async move {
            let matches = |kind: &Kind| {
                let (kind, namespace) = (*kind, &self.subject.namespace);
                cluster::members::matching(&link, kind, namespace, &self.labels).map(move |found| (kind, found)).boxed()
            };
            let mut changes = futures::stream::select_all(self.kinds.iter().map(matches));
            let mut by_kind = BTreeMap::new();
            while let Some((kind, found)) = changes.next().await {
                by_kind.insert(kind, found);
                if self.found.is_empty() && by_kind.len() < self.kinds.len() {
                    continue;
                }
                let unanswered = self.found.iter().filter(|target| !by_kind.contains_key(&target.kind));
                let all: BTreeSet<_> = by_kind.values().flatten().chain(unanswered).collect();
                membership.send_replace(Membership::of_targets(all));
            }
        })
    }
}
