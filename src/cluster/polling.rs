//! Paces a loop that asks the cluster again until it shows something.

use std::time::Duration;

use tokio::time::{Instant, sleep};

pub struct Polling {
    ends: Instant,
    pause: Duration,
}

impl Polling {
    /// It lasts for `limit` from now, with a `pause` between looks.
    pub fn new(limit: Duration, pause: Duration) -> Self {
        Self { ends: Instant::now() + limit, pause }
    }

    /// Waits until the next look is due. False, at once, when the time is up.
    pub async fn again(&self) -> bool {
        let has_time = Instant::now() < self.ends;
        if has_time {
            sleep(self.pause).await;
        }
        has_time
    }
}
