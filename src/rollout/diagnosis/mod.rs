//! Why a rollout is held up, what else is worth knowing, and the state.

pub mod causes;
mod changes;
pub mod check;
mod commands;
pub mod comparison;
pub mod config;
mod context;
pub mod logs;
pub mod message;
pub mod notes;
pub mod pending;
mod preemption;
mod restarts;
mod rule;
mod scaling;
pub mod state;
pub mod terminating;
#[cfg(test)]
mod tests;
pub mod traffic;

use std::collections::BTreeSet;

pub use context::Context;

use crate::rollout::Time;
use crate::rollout::model::change::Feed;

/// What the rules make of one moment.
pub struct Diagnosis {
    /// The root first.
    pub causes: Vec<causes::Cause>,
    /// The most pressing first.
    pub notes: Vec<notes::Note>,
    pub state: state::State,
    pub since: Option<Time>,
    /// The feeds that the rules asked for.
    pub needs: BTreeSet<Feed>,
}

impl Diagnosis {
    /// No rule runs before the pods are known.
    pub fn of(context: &Context) -> Self {
        let mut needs = config::feeds(context);
        needs.extend(context.traffic.needs.iter().cloned());
        let causes = if context.pods_known { causes::find(context, &mut needs) } else { Vec::new() };
        let notes = if context.pods_known { notes::find(context, &causes, &mut needs) } else { Vec::new() };
        let (state, since) = state::judge(context, &causes);
        Self { causes, notes, state, since, needs }
    }
}
