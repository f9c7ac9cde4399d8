//! The update strategies that a kind has, and how its manifest writes them.

use serde_json::{Value, json};

use super::objects::{StrategySpec, count};
use crate::rollout::Count;
use crate::rollout::model::budget::{Amount, Strategy};

pub const SURGE: &str = "maxSurge";
pub const UNAVAILABLE: &str = "maxUnavailable";
pub const PARTITION: &str = "partition";

pub struct Strategies {
    /// The field of `spec` that holds the strategy.
    pub field: &'static str,
    /// The fields of `rollingUpdate`.
    pub settings: [&'static str; 2],
    /// RollingUpdate, with the API's defaults.
    pub rolling: Strategy,
    /// The type that is not RollingUpdate.
    pub other: Strategy,
    /// A further type that only some clusters have, and that is therefore read but never offered.
    pub gated: Option<Strategy>,
    /// The API ignores `rollingUpdate` beside the other types, where most kinds refuse it.
    pub allows_unused_settings: bool,
}

impl Strategies {
    pub fn has_surge(&self) -> bool {
        self.settings.contains(&SURGE)
    }

    /// RollingUpdate, with the defaults for what is not given.
    pub fn rolling_with(&self, surge: Option<Amount>, unavailable: Option<Amount>, partition: Count) -> Strategy {
        let (usual_surge, usual_unavailable) = self.rolling.amounts();
        let (surge, filled) = (surge.unwrap_or(usual_surge), unavailable.unwrap_or(usual_unavailable));
        match self.rolling {
            Strategy::ByOrdinal { .. } => Strategy::ByOrdinal { unavailable, partition },
            Strategy::ByNode { .. } => Strategy::ByNode { surge, unavailable: filled },
            _ => Strategy::Rolling { surge, unavailable: filled },
        }
    }

    /// The kind's strategy of this type, other than RollingUpdate.
    pub fn named(&self, name: &str) -> Option<Strategy> {
        self.gated.into_iter().chain([self.other]).find(|other| other.type_name() == name)
    }

    pub(super) fn read(&self, written: &StrategySpec) -> Strategy {
        if !matches!(written.kind.as_str(), "" | "RollingUpdate") {
            return self.named(&written.kind).unwrap_or(Strategy::Unknown);
        }
        let (surge, unavailable) = written.amounts();
        self.rolling_with(surge, unavailable, written.rolling_update.as_ref().map_or(0, |block| count(block.partition)))
    }
}

/// The fields of `rollingUpdate` that a strategy sets.
pub fn settings(strategy: Strategy) -> Vec<(&'static str, Value)> {
    let amount = |amount| if let Amount::Pods(pods) = amount { json!(pods) } else { json!(format!("{amount}")) };
    match strategy {
        Strategy::Rolling { surge, unavailable } | Strategy::ByNode { surge, unavailable } => {
            vec![(SURGE, amount(surge)), (UNAVAILABLE, amount(unavailable))]
        }
        Strategy::ByOrdinal { unavailable, partition } => {
            unavailable.map(|it| (UNAVAILABLE, amount(it))).into_iter().chain([(PARTITION, json!(partition))]).collect()
        }
        _ => Vec::new(),
    }
}

/// A strategy as a manifest writes it. The null lets it serve as a merge patch too.
pub fn json(strategy: Strategy) -> Value {
    let block = strategy.is_rolling().then(|| Value::from_iter(settings(strategy)));
    json!({"type": strategy.type_name(), "rollingUpdate": block})
}
