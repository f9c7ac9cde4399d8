//! How long to wait before trying again.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::{ApiError, Client, Failure, Request};

/// How long a single read waits for a server that is throttling it.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(30);
const FIRST: Duration = Duration::from_millis(250);
/// Short, because someone is watching.
const LONGEST: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Doubles, with jitter so that many clients do not return at once, and is never less than the server asked for.
    pub fn next(&mut self, retry_after: Option<Duration>) -> Duration {
        let wait = FIRST.saturating_mul(1 << self.failures.min(8)).min(LONGEST).mul_f64(0.5 + fastrand::f64() / 2.0);
        self.failures = self.failures.saturating_add(1);
        wait.max(retry_after.unwrap_or_default())
    }
}

impl Client {
    /// Tells the user of a command of a wait that the server asked for.
    pub(super) fn warn_of_wait(&self, error: &ApiError, wait: Duration) {
        if error.failure == Failure::Throttled {
            self.warn(&format!("{error}; trying again in {:.0}s", wait.as_secs_f64().ceil()));
        }
    }

    /// For a read that no watch stands behind: waits out throttling, as kubectl does.
    pub(super) async fn read_patiently<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        let (mut backoff, began) = (Backoff::default(), Instant::now());
        loop {
            let error = match self.json(request.clone()).await {
                Err(error) if error.failure == Failure::Throttled => error,
                answer => return answer,
            };
            let wait = backoff.next(error.retry_after);
            if began.elapsed() + wait > THROTTLE_PATIENCE {
                return Err(error);
            }
            self.warn_of_wait(&error, wait);
            sleep(wait).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_to_a_limit_and_honours_retry_after() {
        let mut backoff = Backoff::default();
        assert!(backoff.next(None) <= FIRST);
        assert!((LONGEST / 2..=LONGEST).contains(&(0..40).map(|_| backoff.next(None)).last().unwrap()));
        assert_eq!(backoff.next(Some(Duration::from_secs(20))), Duration::from_secs(20));
    }
}
