//! The owner of a release says which objects are in it, and how it goes back.

mod argo;
mod helm;
mod manifest;
mod names;
mod selector;

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::watch::Sender;

pub use argo::Argo;
pub use helm::Helm;
pub use manifest::Manifest;
pub use names::Names;
pub use selector::Selector;

use crate::cluster::{Client, Link};
use crate::helm::ReleaseId;
use crate::rollout::report::release::{Membership, Subject};

pub trait Owner {
    /// How the release is named in titles and messages.
    fn subject(&self) -> Subject;

    /// Sends who is in the release, at first and after each change. It is dropped when that is no longer wanted.
    /// A recording holds what it sends, so a replay needs no owner.
    fn follow(self: Arc<Self>, link: Link, membership: Sender<Membership>) -> BoxFuture<'static, ()>;

    /// Whether the release does not exist yet, so that a deploy command may create it.
    fn is_missing<'a>(&'a self, _: &'a Link) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    /// To the members' cluster, if the owner knows better than the command does.
    fn link(&self) -> Option<&Link> {
        None
    }

    fn way_back(&self) -> WayBack {
        WayBack::EachMember
    }
}

#[derive(Clone)]
pub enum WayBack {
    /// Each workload is undone by itself.
    EachMember,
    HelmRollback(ReleaseId),
    /// Argo CD syncs an earlier commit. The client is for the Application's own cluster.
    Sync(Client),
}
