//! The event loop's part in the screen of a release: its members' drivers.

use super::Dashboard;
use crate::recording::player::Control;
use crate::rollout::Target;
use crate::tui::state::Effect;
use crate::watch::Driver;

impl Dashboard {
    /// The members are judged even behind an open one, since that is what makes them read a failing pod's log in time.
    pub(super) fn refresh_release(&mut self, fresh: bool) -> Vec<Effect> {
        let Some(release) = &mut self.release else { return Vec::new() };
        let playback = release.playback().or(self.release_rewind.playback()).cloned();
        let is_due = fresh || self.app.list.is_none() || playback.is_some() || self.app.playback.is_some();
        if self.driver.is_none() {
            self.app.playback = playback;
        }
        if is_due {
            let present = release.report();
            if release.playback().is_none() {
                release.drivers().for_each(Driver::keep_past);
                self.release_rewind.see(&present);
            }
            self.app.show_release(present, self.release_rewind.shown());
        }
        if self.driver.is_none() {
            self.app.caption = self.setup.caveats.join(" ");
            self.app.show_members(|id| release.driver(id).map(Driver::tracker));
        }
        if self.driver.is_some() && self.app.board.is_none() {
            // What rings from now on is the news of the member that is being opened.
            self.app.announced = None;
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
        if let Some(mut driver) = target.and_then(|target| release.lend(target)) {
            // The member opens at the moment that was on screen, and is then rewound by itself.
            if let Some(playback) = self.release_rewind.playback() {
                driver.control(Control::ToStart);
                driver.control(Control::Seek(playback.position));
                self.release_rewind.control(Control::ToEnd);
            }
            self.follow(driver);
        }
    }

    pub(super) fn control_release(&mut self, control: Control) {
        let Some(release) = &mut self.release else { return };
        release.control(control);
        self.release_rewind.control(control);
        if let Some(playback) = release.playback().or(self.release_rewind.playback()) {
            self.app.controlled(control, playback);
        }
    }
}
