//! A write to a workload whose controller takes other patches than the built-in ones do.

use serde_json::Value;

use crate::rollout::model::promotion::{Promotion, TroubleKind};
use crate::rollout::{Name, Time};

#[derive(Clone, Debug)]
pub enum Edit {
    Template { template: Value, resume: bool },
    Paused(bool),
    Restart(Time),
    Advance(Advance),
}

/// What somebody may do to a release that goes step by step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advance {
    /// Ends the pause that the controller has made.
    Promote,
    /// Skips the remaining steps of the revision with this hash, which an undo may be about to bring back.
    SkipSteps(Name),
    Abort,
}

impl Advance {
    /// Why it makes no sense for the release as it is.
    pub fn objection(&self, promotion: &Promotion) -> Option<&'static str> {
        let is_aborted = promotion.has(TroubleKind::Aborted);
        Some(match self {
            _ if promotion.is_promoted() => "It is fully promoted already.",
            Self::Promote | Self::Abort if is_aborted => "It has been aborted. Undo it, or release a fix.",
            // The controller would clear the abort again.
            Self::SkipSteps(_) | Self::Abort if promotion.is_skipping => "It is being promoted fully already.",
            Self::Promote if promotion.pause.is_none() => {
                "It is not at a pause, and a running step is not skipped unasked. To skip every step, use promote \
                 --full, or F in the dashboard."
            }
            _ => return None,
        })
    }
}

/// A JSON Patch, which tests that what was previewed still holds.
#[derive(Clone, Debug, PartialEq)]
pub struct GuardedPatch {
    pub to: Destination,
    pub operations: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Workload,
    Status,
    /// The object that holds the workload's template.
    Other {
        api: &'static str,
        plural: &'static str,
        name: Name,
    },
}
