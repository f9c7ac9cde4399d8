//! A fixed list of workloads, such as `deploy/api sts/db`.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::watch::Sender;

use super::Owner;
use crate::cluster::Link;
use crate::rollout::Target;
use crate::rollout::report::release::{Membership, Subject};

pub struct Names {
    pub subject: Subject,
    pub targets: Vec<Target>,
}

impl Names {
    /// With a subject that lists them.
    pub fn of(targets: Vec<Target>) -> Self {
        let namespace = targets.first().map(|first| first.namespace.clone()).unwrap_or_default();
        let name = crate::text::some_of(targets.iter().map(Target::reference));
        Self { subject: Subject { namespace, name }, targets }
    }
}

impl Owner for Names {
    fn subject(&self) -> Subject {
        self.subject.clone()
    }

    fn follow(self: Arc<Self>, _: Link, membership: Sender<Membership>) -> BoxFuture<'static, ()> {
        membership.send_replace(Membership::of_targets(&self.targets));
        Box::pin(async {})
    }
}
