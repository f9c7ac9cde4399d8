//! What is known of a rollout, and pure functions of it. Nothing here does I/O or reads a clock.

pub mod budget;
pub mod causes;
pub mod census;
pub mod change;
pub mod controller;
pub mod difference;
pub mod facts;
pub mod fit;
pub mod fleet;
pub mod history;
pub mod last_good;
pub mod notes;
mod outlook;
pub mod pending;
pub mod plan;
pub mod pod;
pub mod quantity;
pub mod report;
pub mod scene;
pub mod scheduler;
pub mod shape;
pub mod spec;
pub mod state;
pub mod template;
pub mod terminating;
pub mod tracker;
pub mod undo;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub use report::Report;
pub use tracker::Tracker;

/// A moment on the API server's clock.
pub type Time = DateTime<Utc>;
pub type Name = compact_str::CompactString;
/// A number of pods. Wide and signed, so that no sum or difference of the API's 32-bit counts overflows.
pub type Count = i64;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Uid(pub Arc<str>);

/// Which Deployment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    #[serde(default)]
    pub namespace: String,
    pub name: String,
}

/// A span that an object states in seconds, bounded so that adding it to a time cannot overflow.
pub fn seconds(seconds: i64) -> TimeDelta {
    TimeDelta::seconds(seconds.clamp(0, u32::MAX.into()))
}
