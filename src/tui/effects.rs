//! Carries out the effects that take time. Their results come back to the app as messages.

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::document::diff;
use crate::document::line::{Ink, Line, line};
use crate::source::{Command, LogLine};
use crate::tui::state::{Effect, Message};
use crate::watch::Driver;

pub const UNAVAILABLE: &str = "This is not available without a cluster.";

pub struct EffectRunner {
    pub messages: mpsc::Sender<Message>,
    /// Dropping these stops them.
    logs: JoinSet<()>,
    /// What the preview waits for. There is one preview at a time.
    pub preview: JoinSet<()>,
}

impl EffectRunner {
    pub fn new() -> (Self, mpsc::Receiver<Message>) {
        let (messages, replies) = mpsc::channel(256);
        (Self { messages, logs: JoinSet::new(), preview: JoinSet::new() }, replies)
    }

    pub fn spawn(&self, message: impl Future<Output = Message> + Send + 'static) {
        let messages = self.messages.clone();
        tokio::spawn(async move { drop(messages.send(message.await).await) });
    }

    pub fn run(&mut self, effect: Effect, driver: &mut Driver) {
        match effect {
            Effect::Pin(feed) => driver.pin(feed),
            Effect::Unpin(feed) => driver.unpin(&feed),
            Effect::LoadYaml(ticket, object) => {
                let (reply, replied) = oneshot::channel();
                driver.send(Command::Manifest(object, reply));
                self.spawn(async move {
                    let object = replied.await.unwrap_or(Err(UNAVAILABLE.into()));
                    Message::Loaded(ticket, object.map_or_else(|why| vec![line(Ink::Warn, why)], as_yaml))
                });
            }
            Effect::FollowLog(ticket, request) => {
                let ((sender, mut lines), messages) = (mpsc::channel(256), self.messages.clone());
                let mut remark = Some(LogLine { pod: request.pod.clone(), at: None, text: UNAVAILABLE.into() });
                driver.send(Command::Logs(request, sender));
                self.logs.spawn(async move {
                    while let Some(entry) = lines.recv().await.inspect(|_| remark = None).or_else(|| remark.take()) {
                        let _ = messages.send(Message::Log(ticket, entry)).await;
                    }
                });
            }
            Effect::StopLogs => self.logs = JoinSet::new(),
            // The event loop's own.
            Effect::Quit
            | Effect::Suspend
            | Effect::Bell
            | Effect::Copy(_)
            | Effect::Follow(_)
            | Effect::OpenApplication(..)
            | Effect::OpenRelease(..)
            | Effect::CloseRelease
            | Effect::LoadEdit(..)
            | Effect::LoadRevisions(..)
            | Effect::Helm(_)
            | Effect::Plan(..)
            | Effect::PlanRestore(..)
            | Effect::Check(..)
            | Effect::Make(..)
            | Effect::Save
            | Effect::Replay(_) => {}
        }
    }
}

/// Without `managedFields`, as kubectl shows an object.
fn as_yaml(mut object: serde_json::Value) -> Vec<Line> {
    if let Some(metadata) = object.get_mut("metadata").and_then(serde_json::Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    diff::yaml(object)
}
