//! Helm without the helm binary: its stored releases, how it computes values, and how a Deployment has drifted.

pub mod compare;
pub mod manifest;
mod release;

pub use release::{DecodeError, Major, Release, ReleaseId, Status};
