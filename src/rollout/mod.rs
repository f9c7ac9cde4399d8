//! What is known of a rollout, and pure functions of it. Nothing here does I/O or reads a clock.
//!
//! Each layer uses only those before it:
//!
//! 1. [`model`]: typed facts.
//! 2. [`tracker`]: folds changes into what is known.
//! 3. [`scheduling`]: which nodes a pod may use.
//! 4. [`kinds`]: how each kind's controller behaves.
//! 5. [`diagnosis`]: causes, notes and the state.
//! 6. [`revisions`]: the history, and the plan of an undo.
//! 7. [`health`]: the objects of a release that are not workloads.
//! 8. [`report`]: what every view shows.

pub mod diagnosis;
pub mod health;
pub mod kinds;
pub mod model;
pub mod report;
pub mod revisions;
pub mod scheduling;
pub mod tracker;

pub use model::{Count, Name, Target, Time, Uid, seconds};
pub use report::Report;
pub use tracker::Tracker;
