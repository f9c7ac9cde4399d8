//! What a source of changes is: the cluster or a demo.

mod checker;
mod clock;
mod error_lines;
pub mod objects;

use std::collections::BTreeSet;

use tokio::sync::{mpsc, oneshot};

pub use checker::Checker;
pub use clock::Clock;
pub use objects::Object;

use crate::rollout::model::change::{Change, Feed};
use crate::rollout::revisions::finding::Checked;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Name, Time};

/// A change, with its API object as the source has it, and the time on the source's clock.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub at: Time,
    pub change: Change<Object>,
}

/// Dropping it stops whatever feeds it.
pub struct Source {
    pub deliveries: mpsc::Receiver<Delivery>,
    pub commands: futures::channel::mpsc::UnboundedSender<Command>,
    pub clock: Clock,
}

/// A source that cannot do what is asked drops the reply channel.
pub enum Command {
    /// The feeds wanted now, besides the core ones.
    Want(BTreeSet<Feed>),
    /// These two are for a simulated cluster.
    Check(Write, oneshot::Sender<Checked>),
    Write(Write, oneshot::Sender<Result<(), String>>),
    /// Follows until the receiver is dropped.
    Logs(LogRequest, mpsc::Sender<LogLine>),
    /// The whole object, which the Tracker does not keep.
    Manifest(ObjectRef, oneshot::Sender<Result<serde_json::Value, String>>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectRef {
    Workload,
    Revision(Name),
    Pod(Name),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRequest {
    pub pod: Name,
    pub container: Name,
    /// The run before this one.
    pub previous: bool,
}

#[derive(Clone, Debug)]
pub struct LogLine {
    pub pod: Name,
    /// The runtime's timestamp. A line without one is rolltop's own remark about the stream.
    pub at: Option<Time>,
    pub text: String,
}
