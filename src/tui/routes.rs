//! The event loop's part in showing the routes to one workload: it looks them up while the workload is open.

use super::Dashboard;
use crate::rollout::health::routes;
use crate::watch::Objects;

impl Dashboard {
    pub(super) fn refresh_routes(&mut self) {
        let (Some(link), Some(board)) = (&self.setup.link, &mut self.app.board) else { return };
        // Routes are not recorded, so the past has none to show.
        let rollout = board.report.rollout.as_ref().filter(|_| self.app.playback.is_none());
        let Some(rollout) = rollout.filter(|rollout| !rollout.traffic.services.is_empty()) else {
            return board.paths.clear();
        };
        let objects = self.routes.get_or_insert_with(|| Objects::live(link, None));
        let (paths, lookups) = routes::to_workload(&rollout.workload, &rollout.traffic, objects.answers(rollout.now));
        objects.want(&lookups);
        board.paths = paths;
    }
}
