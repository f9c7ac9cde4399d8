//! Plans, checks and makes a change for the preview: on the cluster, or else on the simulated one.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::Dashboard;
use super::effects::UNAVAILABLE;
use crate::change::checks::Checks;
use crate::change::offer::{self, Offer};
use crate::change::{self, Change, Checked, Outcome};
use crate::rollout::Name;
use crate::rollout::model::ObjectId;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::revisions::undo::Write;
use crate::source::Command;
use crate::tui::state::{Message, Ticket};

impl Dashboard {
    /// Stops what the preview before was waiting for.
    fn for_the_preview<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        task: impl FnOnce(mpsc::Sender<Message>) -> F,
    ) {
        self.effect_runner.preview = JoinSet::from_iter([task(self.effect_runner.messages.clone())]);
    }

    pub(super) fn plan(&mut self, ticket: Ticket, report: Box<ReleaseReport>, wanted: Option<u32>) {
        let way_back = self.release.as_ref().and_then(|release| release.way_back());
        let Some((link, way_back)) = self.setup.link.clone().zip(way_back) else { return };
        self.for_the_preview(|messages| async move {
            let offer = Offer::of_release(&link.client, &way_back, &report, wanted, true).await;
            let _ = messages.send(Message::Planned(ticket, offer.into())).await;
        });
    }

    pub(super) fn plan_restore(&mut self, ticket: Ticket, id: ObjectId, by: Option<Name>) {
        let Some(link) = self.setup.link.clone() else { return };
        self.for_the_preview(|messages| async move {
            let _ = messages
                .send(Message::Planned(ticket, Offer::of_edit(&link.client, &id, by.as_deref()).await.into()))
                .await;
        });
    }

    /// Sends all that has been found so far, at the start and after each answer.
    pub(super) fn check(&mut self, ticket: Ticket, change: Arc<Change>) {
        if let Some(link) = self.setup.link.clone() {
            return self.for_the_preview(|messages| async move {
                let mut checks = Checks::start(&link.client, &change, true);
                while messages.send(Message::Checked(ticket, checks.checked())).await.is_ok() && checks.advance().await
                {
                }
            });
        }
        let replies = self.ask_the_simulation(&change, Command::Check);
        self.effect_runner.spawn(async move {
            let mut checked = Checked { findings: change.findings.clone(), ..Checked::default() };
            for reply in replies {
                let one = reply.await.unwrap_or(Checked { refused: Some(UNAVAILABLE.into()), ..Checked::default() });
                checked.findings.extend(one.findings);
                checked.refused = checked.refused.or(one.refused);
            }
            checked.findings.sort_by_key(|finding| finding.code);
            Message::Checked(ticket, checked)
        });
    }

    /// Sends a command for each write to the source of its workload.
    fn ask_the_simulation<T>(
        &self,
        change: &Change,
        command: fn(Write, oneshot::Sender<T>) -> Command,
    ) -> Vec<oneshot::Receiver<T>> {
        let ask = |write: &Write| {
            let (reply, replied) = oneshot::channel();
            let member = self.release.as_ref().and_then(|release| release.driver(&(&write.workload().target).into()));
            if let Some(driver) = member.or(self.driver.as_ref()) {
                driver.send(command(write.clone(), reply));
            }
            replied
        };
        change.writes().map(ask).collect()
    }

    /// Nothing stops this task: leaving the screen must not cut a change in half.
    pub(super) fn make(&mut self, ticket: Ticket, change: Arc<Change>) {
        self.writes.push((ticket, change.clone()));
        if let Some(link) = self.setup.link.clone() {
            return self.effect_runner.spawn(async move {
                let outcome = change::make(&link.client, &change, None).await.outcome;
                Message::Made(ticket, change, outcome)
            });
        }
        let replies = self.ask_the_simulation(&change, Command::Write);
        self.effect_runner.spawn(async move {
            let mut results = futures::future::join_all(replies).await.into_iter();
            let result = results.try_for_each(|result| result.unwrap_or(Err(UNAVAILABLE.into())));
            Message::Made(ticket, change, result.map_or_else(Outcome::NotMade, |()| Outcome::Made))
        });
    }

    pub(super) fn load_revisions(&self, ticket: Ticket, report: Box<ReleaseReport>) {
        let way_back = self.release.as_ref().and_then(|release| release.way_back());
        let Some((link, way_back)) = self.setup.link.clone().zip(way_back) else { return };
        self.effect_runner.spawn(async move {
            Message::Revisions(ticket, offer::release_choices(&link.client, &way_back, &report).await)
        });
    }
}
