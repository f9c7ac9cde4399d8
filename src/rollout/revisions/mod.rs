//! The history of a workload, the last good revision, and the plan of an undo.

pub mod bad_config;
pub mod empty_services;
pub mod finding;
pub mod history;
pub mod last_good;
mod result;
pub mod settings;
pub mod stuck_pod;
mod turns;
pub mod undo;
pub mod undo_helps;

pub use result::RolloutResult;
