//! A release of Helm, and how it computes values. The thresholds are from the history of Helm's `coalesce.go`.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

/// All that a stored release tells of the Helm that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "u8")]
pub enum Major {
    Three = 3,
    Four = 4,
}

impl From<Major> for u8 {
    fn from(major: Major) -> Self {
        major as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Version {
    pub major: Major,
    minor: u16,
    /// Without one, the minor release's last.
    patch: Option<u16>,
}

/// Which of the user's nulls Helm removes from a map that the chart's defaults have too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RemovedNulls {
    /// Those over any default, even a null one.
    OverDefaults,
    All,
    /// Those over a default that is not null.
    OverValues,
}

impl Version {
    /// The last release to keep the nulls in a chart's defaults.
    pub(super) const V4_1: Self = Self { major: Major::Four, minor: 1, patch: None };

    /// The newest release whose rules are known.
    pub fn newest(major: Major) -> Self {
        Self { major, minor: if major == Major::Three { 21 } else { 2 }, patch: None }
    }

    fn is_at_least(self, minor: u16, patch: u16) -> bool {
        (self.minor, self.patch.unwrap_or(u16::MAX)) >= (minor, patch)
    }

    pub(super) fn drops_null_defaults(self) -> bool {
        self.major == Major::Four && self.is_at_least(2, 0)
    }

    /// Whether a null for a subchart outlives the parent's default, and so deletes the subchart's too.
    pub(super) fn passes_nulls_to_subcharts(self) -> bool {
        self.major == Major::Four || self.is_at_least(17, 1)
    }

    pub(super) fn removed_nulls(self) -> RemovedNulls {
        match self.major {
            Major::Three if self.is_at_least(20, 1) => RemovedNulls::OverValues,
            Major::Three if self.is_at_least(19, 5) => RemovedNulls::All,
            Major::Three => RemovedNulls::OverDefaults,
            Major::Four if self.is_at_least(1, 3) => RemovedNulls::OverValues,
            Major::Four => RemovedNulls::All,
        }
    }
}

impl FromStr for Version {
    type Err = &'static str;

    /// Takes `3`, `3.19`, and what `helm version --short` prints: `v3.19.0+g3d8990f`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const ADVICE: &str = "write a version of Helm 3 or 4, such as 3, 4.1 or 3.19.2";
        let numbers = text.trim().trim_start_matches('v').split(['+', '-']).next().unwrap_or_default();
        let numbers: Vec<u16> =
            numbers.split('.').map(str::parse::<u16>).collect::<Result<_, _>>().map_err(|_| ADVICE)?;
        let (major, rest) = match numbers.split_first() {
            Some((3, rest)) => (Major::Three, rest),
            Some((4, rest)) => (Major::Four, rest),
            _ => return Err(ADVICE),
        };
        match *rest {
            [] => Ok(Self::newest(major)),
            [minor] => Ok(Self { major, minor, patch: None }),
            [minor, patch] => Ok(Self { major, minor, patch: Some(patch) }),
            _ => Err(ADVICE),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", u8::from(self.major), self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}
