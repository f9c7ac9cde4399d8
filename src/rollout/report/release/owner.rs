//! What a release's owner says of it, beside what the members show.

use std::cmp::Ordering;

use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::application::Arrival;
use crate::rollout::{Name, Time};

/// All that the gate and the verdict know of an owner that has revisions.
#[derive(Clone, Debug)]
pub struct OwnerStatus {
    /// Its latest revision, which need not be a number.
    pub revision: Name,
    /// `#13 → #14`.
    pub revisions: String,
    pub state: State,
    pub since: Option<Time>,
    /// Troubles that no member shows.
    pub causes: Vec<Cause>,
    /// It is still at work on this revision, so a failed member may not be its last word.
    pub is_working: bool,
    /// The members still run the revision before, which this one may mend, so they give no verdict yet.
    pub holds_members: bool,
    /// Why there is no release to judge, if there is none.
    pub gone: Option<String>,
    /// What it is waiting for, in a sentence.
    pub waiting_for: Option<String>,
    /// There if the owner itself knows whether the revision asked for has come, since its revisions have no order.
    pub arrival: Option<Arrival>,
}

impl OwnerStatus {
    /// Whether its revision is older or newer than `wanted`. One that cannot be ordered is taken to be older.
    pub fn compare(&self, wanted: &str) -> Ordering {
        match (self.revision.parse::<u64>(), wanted.parse::<u64>()) {
            (Ok(latest), Ok(wanted)) => latest.cmp(&wanted),
            _ if self.revision == wanted => Ordering::Equal,
            _ => Ordering::Less,
        }
    }
}
