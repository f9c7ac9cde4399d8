//! One connection's liveness and clock, shared by everything that watches through it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::sync::{broadcast, watch};
use tokio::time::{sleep, timeout};

use super::backoff::Backoff;
use super::{Client, Failure, Notice, Request};
use crate::rollout::change::Outage;
use crate::rollout::{Time, seconds};
use crate::source::Clock;

/// Together these bound how long a dead connection can pass for a live one.
const PROBE_EVERY: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub outage: Option<Outage>,
    /// Seconds by which the server's clock is ahead of this machine's.
    pub skew: i64,
    pub warnings: Vec<String>,
}

/// A client, with the server's time and whether it answers.
#[derive(Clone)]
pub struct Link {
    pub client: Client,
    pub clock: Clock,
    pub(super) status: watch::Receiver<Status>,
}

impl Link {
    /// Probes until the last clone is dropped.
    pub fn new(client: Client) -> Self {
        let offset = Arc::new(AtomicI64::new(0));
        let read = offset.clone();
        // The wall clock, unlike a monotonic one, keeps running while a laptop sleeps.
        let clock = Clock::new(move || Utc::now() + TimeDelta::milliseconds(read.load(Relaxed)));
        let (sender, status) = watch::channel(Status::default());
        let link = Self { client: client.clone(), clock: clock.clone(), status };
        let notices = client.notices();
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                () = probe(&client, &clock, &sender) => {}
                () = listen(notices, &offset, &sender) => {}
            }
        });
        link
    }

    /// Resolves once contact is lost, or once it is there.
    pub(super) async fn until_contact_is(&self, there: bool) -> Option<Outage> {
        match self.status.clone().wait_for(|status| status.outage.is_none() == there).await {
            Ok(status) => status.outage.clone(),
            Err(_) => None,
        }
    }

    pub(super) fn outage(&self, since: Time, why: String, wait: Duration) -> Outage {
        Outage { since, why, retry_at: Some(self.clock.now() + seconds(wait.as_secs_f64().ceil() as i64)) }
    }
}

async fn probe(client: &Client, clock: &Clock, status: &watch::Sender<Status>) {
    let (mut backoff, mut last_answer, mut wait) = (Backoff::default(), clock.now(), PROBE_EVERY);
    loop {
        sleep(wait).await;
        let failure = match timeout(PROBE_TIMEOUT, client.bytes(Request::get("/version"))).await {
            Err(_) => Some(format!("{} does not answer", client.identity().server)),
            Ok(Err(error)) if matches!(error.failure, Failure::Unreachable | Failure::Lost | Failure::Server(_)) => {
                Some(error.message)
            }
            // Even a refusal is an answer.
            Ok(_) => None,
        };
        if failure.is_none() {
            (backoff, last_answer, wait) = (Backoff::default(), clock.now(), PROBE_EVERY);
        } else {
            wait = backoff.next(None);
        }
        let retry_at = Some(clock.now() + seconds(wait.as_secs_f64().ceil() as i64));
        let outage = failure.map(|why| Outage { since: last_answer, why, retry_at });
        status.send_if_modified(|status| std::mem::replace(&mut status.outage, outage.clone()) != outage);
    }
}

async fn listen(mut notices: broadcast::Receiver<Notice>, offset: &AtomicI64, status: &watch::Sender<Status>) {
    loop {
        match notices.recv().await {
            Ok(Notice::Date(date)) => {
                let corrected = correct(offset.load(Relaxed), (date - Utc::now()).num_milliseconds());
                offset.store(corrected, Relaxed);
                let skew = corrected / 1000;
                status.send_if_modified(|status| {
                    (status.skew - skew).abs() > 2 && std::mem::replace(&mut status.skew, skew) != skew
                });
            }
            Ok(Notice::Warning(text)) => status.send_modify(|status| status.warnings.push(text)),
            Err(broadcast::error::RecvError::Lagged(_)) => {}
            Err(broadcast::error::RecvError::Closed) => return,
        }
    }
}

/// A `Date` is cut to the second and arrives late, so it is a lower bound. An offset a little above it stands.
fn correct(offset: i64, observed: i64) -> i64 {
    if (observed..observed + 3000).contains(&offset) { offset } else { observed }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_follows_a_real_skew_and_not_the_rounding() {
        assert_eq!(correct(0, -950), 0);
        assert_eq!(correct(0, 600_000), 600_000);
        assert_eq!(correct(0, -600_000), -600_000);
    }
}
