//! Typed facts: a workload, its revisions and pods, and what surrounds them.

pub mod analysis;
pub mod application;
pub mod budget;
pub mod change;
pub mod check;
pub mod diff;
pub mod difference;
pub mod edited;
mod kind;
pub mod log_sample;
pub mod meta;
mod object_id;
pub mod patch;
pub mod pod;
pub mod promotion;
pub mod quantity;
pub mod relapse;
pub mod release;
pub mod service;
pub mod shape;
pub mod shipment;
pub mod spec;
mod surroundings;
mod target;
pub mod template;
mod workload;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub use kind::{Kind, RevisionStore};
pub use object_id::ObjectId;
pub use surroundings::*;
pub use target::Target;
pub use workload::*;

/// A moment on the API server's clock.
pub type Time = DateTime<Utc>;
pub type Name = compact_str::CompactString;
/// A number of pods. Wide and signed, so that no sum or difference of the API's 32-bit counts overflows.
pub type Count = i64;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Uid(pub Arc<str>);

/// A span that an object states in seconds, bounded so that adding it to a time cannot overflow.
pub fn seconds(seconds: i64) -> TimeDelta {
    TimeDelta::seconds(seconds.clamp(0, u32::MAX.into()))
}
