//! The objects in the files given to `-f`.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::watch::Sender;

use super::Owner;
use crate::cluster::Link;
use crate::helm::members::{self, Objects};
use crate::rollout::model::release::Asked;
use crate::rollout::model::release::Listed;
use crate::rollout::report::release::{Membership, Subject};
use crate::watch::deploy::may_be_absent;

pub struct Manifest {
    /// Its namespace is that of the objects which name none.
    pub subject: Subject,
    /// What was asked for.
    pub objects: Vec<Value>,
}

impl Manifest {
    /// Each workload and Job once, in the order of the files.
    pub fn listed(&self) -> Vec<Listed> {
        let objects = Objects::new(&self.objects, &self.subject.namespace);
        let (mut listed, mut places) = (Vec::<Listed>::new(), BTreeMap::new());
        for (id, object) in objects.iter().filter(|(id, _)| id.target().is_some() && !id.name.is_empty()) {
            // A base and its overlay name the same workload.
            let place = *places.entry(id).or_insert(listed.len());
            if place == listed.len() {
                listed.push(Listed { optional: may_be_absent(object), ..Listed::of(id) });
            }
            listed[place].services.extend(members::services_of(id, object, &objects, &Objects::default()));
        }
        listed
    }

    /// Every object, unless all are workloads, which their own rules cover.
    pub fn asked(&self) -> Vec<Asked> {
        let objects = Objects::new(&self.objects, &self.subject.namespace);
        let asked: Vec<_> = objects.once().map(|(id, object)| Asked::of(id, object)).collect();
        if asked.iter().all(|asked| asked.id.target().is_some()) { Vec::new() } else { asked }
    }
}

impl Owner for Manifest {
    fn subject(&self) -> Subject {
        self.subject.clone()
    }

    fn follow(self: Arc<Self>, _: Link, membership: Sender<Membership>) -> BoxFuture<'static, ()> {
        membership.send_replace(Membership { objects: self.asked().into(), ..Membership::of(self.listed()) });
        Box::pin(async {})
    }
}
