//! Helm without the helm binary: its stored releases, how it computes values, and how a workload has drifted.

mod brief;
pub mod changes;
mod chart;
mod compute;
mod drift;
mod history;
mod inputs;
mod inspection;
pub mod manifest;
mod mask;
pub mod members;
mod release;
pub mod render;
mod report;
mod set;
mod tree;
mod usage;
mod version;
mod views;
mod warnings;

pub use chart::Chart;
pub use history::{History, ValuesDiff};
pub use inputs::{Inputs, Reuse};
pub use inspection::{Inspection, Unreadable, annotated_revision, argo_claim};
pub use mask::Masker;
#[cfg(test)]
pub use release::tests::release;
pub use release::{DecodeError, Hook, Release, ReleaseId};
pub use report::{Upgrade, Values};
pub use set::Flag;
pub use version::{Major, Version};
pub use views::{Choice, Views};

pub use crate::rollout::model::release::Status;
