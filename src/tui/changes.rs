//! Plans, checks and makes a change for the preview: on the cluster, or else on the simulated one.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Dashboard;
use super::effects::UNAVAILABLE;
use crate::change::checks::Checks;
use crate::change::offer::Offer;
use crate::change::{self, Change, Checked, Outcome};
use crate::rollout::report::release::ReleaseReport;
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
        let Some((driver, write)) = self.driver.as_ref().zip(change.writes().next().cloned()) else { return };
        self.effect_runner.ask(
            driver,
            |reply| Command::Check(write, reply),
            move |checked| {
                let mut checked =
                    checked.unwrap_or(Checked { refused: Some(UNAVAILABLE.into()), ..Checked::default() });
                checked.findings.extend(change.findings.iter().cloned());
                checked.findings.sort_by_key(|finding| finding.code);
                Message::Checked(ticket, checked)
            },
        );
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
        let Some((driver, write)) = self.driver.as_ref().zip(change.writes().next().cloned()) else { return };
        self.effect_runner.ask(
            driver,
            |reply| Command::Write(write, reply),
            move |result| {
                let result = result.unwrap_or(Err(UNAVAILABLE.into()));
                Message::Made(ticket, change, result.map_or_else(Outcome::NotMade, |()| Outcome::Made))
            },
        );
    }
}
