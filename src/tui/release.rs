//! The event loop's part in the screen of a release: its members' drivers, and its rollback.

use super::Dashboard;
use super::quit::WriteUnderWay;
use crate::cluster::{self, Link};
use crate::recording::player::Control;
use crate::rollout::Target;
use crate::tui::state::rollback::{self, Request};
use crate::tui::state::{Effect, Message};

impl Dashboard {
    /// The members are judged even behind an open one, since that is what makes them read a failing pod's log in time.
    pub(super) fn refresh_release(&mut self, fresh: bool) -> Vec<Effect> {
        let Some(release) = &mut self.release else { return Vec::new() };
        if self.driver.is_none() {
            self.app.playback = release.playback().cloned();
            self.app.caption = self.setup.caveats.join(" ");
        }
        let is_due = fresh || self.app.list.is_none() || release.playback().is_some();
        if is_due {
            self.app.show_release(release.report());
        }
        if self.driver.is_none() { self.app.refresh_release() } else { Vec::new() }
    }

    /// With `None`, goes back to the release.
    pub(super) fn open_member(&mut self, target: Option<&Target>) {
        let Some(release) = &mut self.release else { return };
        self.helm = Default::default();
        if let Some(driver) = self.driver.take() {
            release.take_back(driver);
        }
        if let Some(driver) = target.and_then(|target| release.lend(target)) {
            self.follow(driver);
        }
    }

    pub(super) fn control_release(&mut self, control: Control) {
        let Some(release) = &mut self.release else { return };
        release.control(control);
        if let Some(playback) = release.playback() {
            self.app.controlled(control, playback);
        }
    }

    pub(super) fn roll_back(&mut self, request: Request, Link { client, .. }: Link) {
        match request {
            Request::Prepare(ticket, id, report, wanted) => self.effect_runner.spawn(async move {
                let prepared = cluster::rollback::prepare(&client, &id, &report, wanted).await;
                Message::RollbackPrepared(ticket, prepared.map(Box::new).map_err(|error| error.to_string()))
            }),
            Request::Apply(ticket, made) => {
                let (subject, done) = (made.plan.id.to_string(), rollback::done(&made));
                self.writes.push(WriteUnderWay { ticket, subject, name: "rollback", done });
                self.effect_runner.spawn(async move {
                    let result = cluster::rollback::apply(&client, &made).await;
                    Message::RolledBack(ticket, result.map_err(|error| error.to_string()))
                });
            }
        }
    }
}
