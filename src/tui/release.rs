//! The event loop's part in the screen of a release: its members' drivers.

use super::Dashboard;
use crate::recording::player::Control;
use crate::rollout::Target;
use crate::tui::state::Effect;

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
}
