//! The table in assets/health.yaml.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::rollout::Name;
use crate::rollout::health::object::{Condition, Phase};
use crate::rollout::model::ObjectId;
use crate::yaml;

const TEXT: &str = include_str!("../../../assets/health.yaml");

/// A test holds that the file can be read.
static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| yaml::document(TEXT, "health.yaml").unwrap_or_default());

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Entry {
    group: Name,
    kinds: Vec<Name>,
    pub(super) signs: Vec<(Pattern, Meaning)>,
    #[serde(default)]
    pub within: Vec<String>,
    /// A JSON pointer.
    pub scales: Option<String>,
    #[serde(default)]
    pub(super) rolls_out: bool,
    #[serde(default)]
    pub(super) optional_status: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Meaning {
    Healthy,
    Working,
    /// As `Working`, with no limit of time.
    Waiting,
    Failed,
    Paused,
}

/// `TYPE=STATUS`, `TYPE=STATUS/REASON` or `phase=PHASE`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern {
    key: Name,
    value: Name,
    reason: Option<Name>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (key, rest) = text.split_once('=').ok_or_else(|| format!("{text} has no ="))?;
        let (value, reason) = rest.split_once('/').map_or((rest, None), |(value, reason)| (value, Some(reason.into())));
        Ok(Self { key: key.into(), value: value.into(), reason })
    }
}

impl Pattern {
    pub fn is_condition(&self, condition: &Condition) -> bool {
        self.key == condition.kind
            && self.value == condition.status
            && self.reason.as_ref().is_none_or(|reason| *reason == condition.reason)
    }

    pub fn is_phase(&self, phase: &Phase) -> bool {
        self.key == phase.key && self.value == phase.phase
    }
}

pub fn entry(id: &ObjectId) -> Option<&'static Entry> {
    TABLE.iter().find(|entry| entry.group == id.group && entry.kinds.contains(&id.kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_whole_and_each_kind_can_be_healthy() {
        let mut seen = std::collections::HashSet::new();
        for entry in yaml::document::<Vec<Entry>>(TEXT, "health.yaml").unwrap() {
            assert!(entry.signs.iter().any(|(_, meaning)| *meaning == Meaning::Healthy), "{}", entry.group);
            assert!(entry.kinds.iter().all(|kind| seen.insert((entry.group.clone(), kind.clone()))), "{}", entry.group);
        }
    }
}
