//! One member's driver, with its latest report.

use std::sync::Arc;

use tokio::sync::watch;

use super::Driver;
use crate::rollout::Report;
use crate::rollout::model::ObjectId;

#[derive(Default)]
pub(super) struct Slot {
    /// None while it is lent.
    pub driver: Option<Driver>,
    pub report: Option<Arc<Report>>,
    pub has_changed: bool,
}

impl Slot {
    pub fn of(driver: Driver) -> (ObjectId, Self) {
        (ObjectId::from(&driver.tracker().target), Self { driver: Some(driver), ..Self::default() })
    }

    pub async fn advance(&mut self) {
        match &mut self.driver {
            Some(driver) => driver.advance().await,
            None => std::future::pending().await,
        }
        self.has_changed = true;
    }

    /// Takes a settled report, and then keeps up until the other slots have theirs, since they may share a watch.
    pub async fn settle(&mut self, unsettled: &watch::Sender<usize>) {
        if let Some(driver) = &mut self.driver {
            self.has_changed = true;
            self.report = Some(driver.settled().await.into());
            self.has_changed = false;
        }
        unsettled.send_if_modified(|count| {
            *count -= 1;
            *count == 0
        });
        let mut unsettled = unsettled.subscribe();
        tokio::select! {
            biased;
            _ = unsettled.wait_for(|count| *count == 0) => {}
            () = async { loop { self.advance().await } } => {}
        }
    }
}
