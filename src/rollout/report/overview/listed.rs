//! The workloads of a namespace or of the cluster, as far as they have been read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Entry, Row};
use crate::rollout::Uid;
use crate::rollout::model::edited::Scaling;
use crate::rollout::model::release::ReleaseName;
use crate::rollout::model::{Kind, Workload};
use crate::rollout::tracker::{Freshness, Health};

#[derive(Clone, Debug)]
pub struct Listed {
    pub workload: Arc<Workload>,
    pub release: Option<ReleaseName>,
    pub row: Arc<Row>,
    /// All that its verdict rests on has been read.
    pub is_settled: bool,
    /// Its revisions, once they have been read for its present template.
    pub revisions: Option<Vec<Entry>>,
}

#[derive(Debug, Default)]
pub struct Workloads {
    pub all: BTreeMap<Uid, Listed>,
    /// Those that were changed last. Their revisions and logs are read although they look well.
    pub latest: BTreeSet<Uid>,
    /// Those that were seen as they happened.
    pub scalings: Vec<Scaling>,
    pub health: Health,
    /// The kinds that could not be listed.
    pub unchecked: BTreeSet<Kind>,
    /// The kinds whose list has not come yet.
    pub loading: BTreeSet<Kind>,
    pub services: Health,
}

impl Workloads {
    /// What the rows leave out, in a sentence.
    pub fn not_checked(&self) -> Option<String> {
        let mut names: Vec<_> = self.unchecked.iter().map(|kind| format!("{kind}s")).collect();
        if matches!(self.services, Health::Denied(_) | Health::Broken(_)) {
            names.push("Services".into());
        }
        let Some(last) = names.pop() else {
            let is_late = self.services == Health::Loading && !self.all.is_empty();
            return is_late.then(|| "Not checked yet: the Services are still being read.".into());
        };
        let names = if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) };
        Some(format!("Not checked: {names} could not be listed."))
    }

    pub fn freshness(&self) -> Freshness {
        match &self.health {
            Health::Loading => Freshness::Loading,
            Health::Live | Health::Denied(_) => Freshness::Live,
            Health::Broken(outage) => Freshness::Stale(outage.clone()),
        }
    }

    pub fn is_settled(&self) -> bool {
        self.loading.is_empty()
            && self.health == Health::Live
            && self.services != Health::Loading
            && self.all.values().all(|listed| listed.is_settled)
    }
}
