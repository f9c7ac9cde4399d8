//! maxSurge and maxUnavailable: as written, as resolved, and how much of each is used.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::rollout::Count;

/// A number of pods, or a percentage of the replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Pods(u32),
    Percent(u32),
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount =
            text.strip_suffix('%').map_or_else(|| text.parse().map(Self::Pods), |n| n.parse().map(Self::Percent));
        amount.map_err(|_| format!("`{text}` is neither a number of pods nor a whole percentage, such as 1 or 25%"))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pods(n) => write!(f, "{n}"),
            Self::Percent(n) => write!(f, "{n}%"),
        }
    }
}

impl Amount {
    pub const DEFAULT: Self = Self::Percent(25);

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Pods(0) | Self::Percent(0))
    }

    pub fn of(self, replicas: Count, round_up: bool) -> Count {
        match self {
            Self::Pods(n) => n.into(),
            Self::Percent(n) => replicas.saturating_mul(n.into()).saturating_add(if round_up { 99 } else { 0 }) / 100,
        }
    }

    fn explain(self, replicas: Count, direction: &str) -> String {
        match self {
            Self::Pods(n) => format!("set to {n}"),
            Self::Percent(_) if self.of(replicas, true) == self.of(replicas, false) => format!("{self} of {replicas}"),
            Self::Percent(_) => format!("{self} of {replicas}, rounded {direction}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Rolling {
        surge: Amount,
        unavailable: Amount,
    },
    Recreate,
    /// A StatefulSet's RollingUpdate. `unavailable` is stored only where its feature gate is on.
    ByOrdinal {
        unavailable: Option<Amount>,
        partition: Count,
    },
    /// A DaemonSet's RollingUpdate, whose percentages are of the nodes.
    ByNode {
        surge: Amount,
        unavailable: Amount,
    },
    OnDelete,
    /// Step by step, within these amounts.
    Canary {
        surge: Amount,
        unavailable: Amount,
    },
    /// A whole set of new pods runs beside the old one.
    BlueGreen {
        unavailable: Amount,
    },
    /// A Job's: its pods end by themselves, and none is replaced by a newer one.
    RunToCompletion,
    /// A type from a later Kubernetes, which promises nothing that rolltop knows of.
    Unknown,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rolling { surge, unavailable } | Self::ByNode { surge, unavailable } => {
                write!(f, "surge {surge}, unavailable {unavailable}")
            }
            Self::Canary { surge, unavailable } => write!(f, "canary, surge {surge}, unavailable {unavailable}"),
            Self::BlueGreen { .. } => f.write_str("blue-green"),
            Self::ByOrdinal { partition: 0, .. } => write!(f, "unavailable {}", self.amounts().1),
            Self::ByOrdinal { partition, .. } => write!(f, "unavailable {}, partition {partition}", self.amounts().1),
            Self::Recreate | Self::OnDelete | Self::RunToCompletion | Self::Unknown => f.write_str(self.type_name()),
        }
    }
}

/// A strategy resolved for a number of replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub replicas: Count,
    pub max_surge: Count,
    pub max_unavailable: Count,
}

impl Limits {
    /// The most pods that the controller asks for.
    pub fn ceiling(&self) -> Count {
        self.replicas + self.max_surge
    }

    /// The fewest that it leaves available.
    pub fn floor(&self) -> Count {
        self.replicas - self.max_unavailable
    }
}

/// Why the API server would refuse a strategy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("maxSurge and maxUnavailable may not both be 0, since no pod could be replaced; raise one of them")]
    BothZero,
    #[error("maxUnavailable may not be over 100%")]
    OverAll,
    #[error("a DaemonSet takes either maxSurge or maxUnavailable; set one of them to 0")]
    BothSet,
    #[error("a StatefulSet has no maxSurge; use maxUnavailable")]
    NoSurge,
    #[error("a StatefulSet's maxUnavailable may not be 0")]
    NoneUnavailable,
    #[error("only a Deployment, or from Kubernetes 1.37 a StatefulSet, has the Recreate strategy")]
    NoRecreate,
    #[error("rolltop does not know this update strategy, so it cannot play a rollout out")]
    Unknown,
}

impl Strategy {
    pub const DEFAULT: Self = Self::Rolling { surge: Amount::DEFAULT, unavailable: Amount::DEFAULT };

    /// maxSurge and maxUnavailable; for the other types, what a change to RollingUpdate would give.
    pub fn amounts(self) -> (Amount, Amount) {
        match self {
            Self::Rolling { surge, unavailable } | Self::ByNode { surge, unavailable } => (surge, unavailable),
            Self::Canary { surge, unavailable } => (surge, unavailable),
            Self::BlueGreen { unavailable } => (Amount::Percent(100), unavailable),
            Self::Recreate => (Amount::DEFAULT, Amount::DEFAULT),
            Self::ByOrdinal { unavailable, .. } => (Amount::Pods(0), unavailable.unwrap_or(Amount::Pods(1))),
            Self::OnDelete | Self::RunToCompletion | Self::Unknown => (Amount::Pods(0), Amount::Pods(1)),
        }
    }

    /// With a StatefulSet's default of one pod at a time written down, so that equal strategies compare equal.
    pub fn spelled_out(self) -> Self {
        match self {
            Self::ByOrdinal { partition, .. } => Self::ByOrdinal { unavailable: Some(self.amounts().1), partition },
            other => other,
        }
    }

    pub fn partition(self) -> Count {
        if let Self::ByOrdinal { partition, .. } = self { partition } else { 0 }
    }

    /// With maxUnavailable one higher, so that an old pod stops before a new one needs what it holds.
    pub fn stopping_one_more(self, replicas: Count) -> Self {
        let unavailable = Amount::Pods(u32::try_from(self.resolve(replicas).max_unavailable + 1).unwrap_or(u32::MAX));
        match self {
            Self::Rolling { surge, .. } => Self::Rolling { surge, unavailable },
            Self::Canary { surge, .. } => Self::Canary { surge, unavailable },
            Self::ByNode { .. } => Self::ByNode { surge: Amount::Pods(0), unavailable },
            other => other,
        }
    }

    /// Its `type` in a manifest.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Recreate => "Recreate",
            Self::OnDelete => "OnDelete",
            Self::RunToCompletion => "run to completion",
            Self::Unknown => "unknown",
            _ => "RollingUpdate",
        }
    }

    /// Whether maxSurge and maxUnavailable govern it.
    pub fn is_rolling(self) -> bool {
        !matches!(self, Self::Recreate | Self::OnDelete | Self::RunToCompletion | Self::Unknown)
    }

    pub fn validate(self) -> Result<(), Invalid> {
        let (surge, unavailable) = self.amounts();
        match self {
            Self::Unknown => Err(Invalid::Unknown),
            Self::ByOrdinal { .. } if unavailable.is_zero() => Err(Invalid::NoneUnavailable),
            Self::ByNode { .. } if !surge.is_zero() && !unavailable.is_zero() => Err(Invalid::BothSet),
            _ if surge.is_zero() && unavailable.is_zero() => Err(Invalid::BothZero),
            _ if matches!(unavailable, Amount::Percent(101..)) => Err(Invalid::OverAll),
            _ => Ok(()),
        }
    }

    /// Whether a percentage of maxUnavailable is rounded up. One of maxSurge always is.
    pub fn rounds_up(self) -> bool {
        matches!(self, Self::ByNode { .. })
    }

    /// As `ResolveFenceposts` and `MaxUnavailable` do in the Deployment controller, and their like in the others.
    pub fn resolve(self, replicas: Count) -> Limits {
        let (surge, unavailable) = self.amounts();
        let (max_surge, max_unavailable) = match (surge.of(replicas, true), unavailable.of(replicas, self.rounds_up()))
        {
            _ if self == Self::Recreate => (0, 0),
            _ if self == Self::Unknown => (0, replicas),
            (0, 0) => (0, 1),
            resolved => resolved,
        };
        Limits { replicas, max_surge, max_unavailable: max_unavailable.min(replicas) }
    }

    /// How the surge and the unavailable budget come about.
    pub fn explain(self, replicas: Count) -> [String; 2] {
        let (surge, unavailable) = self.amounts();
        let surge = match self {
            Self::Recreate => return ["Recreate: no surge".into(), "Recreate: all stop first".into()],
            Self::Unknown => return ["unknown strategy".into(), "unknown strategy".into()],
            Self::OnDelete => return ["OnDelete: no surge".into(), "you delete pods".into()],
            Self::ByOrdinal { unavailable: None, .. } => return ["no surge".into(), "one at a time".into()],
            Self::ByOrdinal { .. } => "no surge".into(),
            _ => surge.explain(replicas, "up"),
        };
        let (written, resolved) = (unavailable.of(replicas, self.rounds_up()), self.resolve(replicas).max_unavailable);
        let unavailable = match written.cmp(&resolved) {
            std::cmp::Ordering::Less => format!("{unavailable} gives 0, so 1 is used"),
            std::cmp::Ordering::Greater => format!("{unavailable}, but there are only {replicas}"),
            std::cmp::Ordering::Equal => unavailable.explain(replicas, if self.rounds_up() { "up" } else { "down" }),
        };
        [surge, unavailable]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    #[serde(flatten)]
    pub limits: Limits,
    pub surge_used: Count,
    pub unavailable_used: Count,
    pub available: Count,
    /// Every pod that has not finished, terminating ones included.
    pub footprint: Count,
}

impl Budget {
    /// How much of the surge and of the unavailable budget is used: `2 down, 0 allowed`.
    pub fn describe(&self) -> [String; 2] {
        [
            format!("{} extra, {} allowed", self.surge_used, self.limits.max_surge),
            format!("{} down, {} allowed", self.unavailable_used, self.limits.max_unavailable),
        ]
    }

    /// `desired` is the sum of the revisions' sizes.
    pub fn new(limits: Limits, desired: Count, available: Count, footprint: Count) -> Self {
        let (surge_used, unavailable_used) = ((desired - limits.replicas).max(0), (limits.replicas - available).max(0));
        Self { limits, surge_used, unavailable_used, available, footprint }
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::{Strategy as Generator, prop_assert, prop_assert_eq, prop_oneof, proptest};

    use super::Amount::{Percent, Pods};
    use super::*;

    pub fn amount() -> impl Generator<Value = Amount> {
        prop_oneof![(0..12_u32).prop_map(Pods), (0..=100_u32).prop_map(Percent)]
    }

    fn resolved(replicas: Count, surge: Amount, unavailable: Amount) -> (Count, Count) {
        let limits = Strategy::Rolling { surge, unavailable }.resolve(replicas);
        (limits.max_surge, limits.max_unavailable)
    }

    #[test]
    fn resolves_the_corner_cases() {
        assert_eq!(resolved(3, Percent(25), Percent(25)), (1, 0));
        assert_eq!(resolved(3, Pods(0), Percent(25)), (0, 1));
        assert_eq!(resolved(0, Percent(25), Percent(25)), (0, 0));
        assert_eq!(resolved(2, Pods(9), Pods(9)), (9, 2));
        assert_eq!(Strategy::Recreate.resolve(4), Limits { replicas: 4, max_surge: 0, max_unavailable: 0 });
    }

    #[test]
    fn explains_the_rounding() {
        let explain = |surge, unavailable, replicas| Strategy::Rolling { surge, unavailable }.explain(replicas);
        assert_eq!(explain(Percent(25), Percent(25), 3), ["25% of 3, rounded up", "25% of 3, rounded down"]);
        assert_eq!(explain(Pods(0), Percent(25), 3), ["set to 0", "25% gives 0, so 1 is used"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_rollout_can_always_move(replicas in 1..10_000_i64, surge in amount(), unavailable in amount()) {
            let (surge, unavailable) = resolved(replicas, surge, unavailable);
            prop_assert!(surge + unavailable > 0 && unavailable <= replicas);
        }

        #[test]
        fn surge_rounds_up_and_unavailable_down(replicas in 1..10_000_i64, percent in 1..=100_u32) {
            let (surge, unavailable) = resolved(replicas, Percent(percent), Percent(percent));
            let exact = replicas * i64::from(percent);
            prop_assert!((exact..exact + 100).contains(&(surge * 100)));
            prop_assert!((exact - 99..=exact).contains(&(unavailable * 100)));
        }

        #[test]
        fn an_amount_reads_back_as_written(text in "[0-9]{1,12}%?|\\PC*") {
            if let Ok(amount) = text.parse::<Amount>() {
                prop_assert_eq!(amount.to_string().parse(), Ok(amount));
            }
        }
    }
}
