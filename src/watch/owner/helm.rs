//! A Helm release. Its latest record lists the members.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::watch::Sender;

use super::{Owner, WayBack};
use crate::cluster::helm::{self, HelmError};
use crate::cluster::{Link, helm_watch};
use crate::helm::ReleaseId;
use crate::rollout::report::release::{Membership, Subject};

pub struct Helm(pub ReleaseId);

impl Owner for Helm {
    fn subject(&self) -> Subject {
        Subject { namespace: self.0.namespace.clone(), name: format!("helm/{}", self.0.name) }
    }

    fn follow(self: Arc<Self>, link: Link, membership: Sender<Membership>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            helm_watch::records(&link, &self.0, |read| match read {
                Ok(record) => drop(membership.send_replace(Membership::of_record(record.into()))),
                Err(health) => membership.send_modify(|membership| membership.health = health),
            })
            .await;
        })
    }

    fn is_missing<'a>(&'a self, link: &'a Link) -> BoxFuture<'a, bool> {
        Box::pin(async { matches!(helm::revisions(&link.client, &self.0).await, Err(HelmError::Missing(_))) })
    }

    fn way_back(&self) -> WayBack {
        WayBack::HelmRollback(self.0.clone())
    }
}
