//! Config whose name holds a hash of its contents. An edit of it shows in a pod template only as a new name.

use super::{Change, FieldChange};
use crate::rollout::Name;
use crate::rollout::model::spec::{ConfigKind, ConfigRef};

const MOST_TOLD: usize = 2;

/// A ConfigMap or a Secret, and the one that it replaces.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RenamedConfig {
    pub from: Name,
    pub to: ConfigRef,
}

/// The name of a ConfigMap or a Secret without the hash that kustomize and some charts add to it.
pub fn without_hash(name: &str) -> Option<&str> {
    let (stem, hash) = name.rsplit_once('-')?;
    let is_of = |letters: &str| hash.chars().all(|c| c.is_ascii_digit() || letters.contains(c));
    (hash.len() == 10 && is_of("bcdfghkmt") || hash.len() >= 6 && is_of("abcdef")).then_some(stem)
}

impl RenamedConfig {
    /// From a change in a pod template.
    pub fn of(change: &Change) -> Option<Self> {
        let kind = match change.path.names().as_slice() {
            [.., "configMapRef" | "configMapKeyRef" | "configMap", "name"] => ConfigKind::ConfigMap,
            [.., "secretRef" | "secretKeyRef" | "secret", "name" | "secretName"] => ConfigKind::Secret,
            _ => return None,
        };
        let (from, to) = (change.old.as_ref()?.as_str()?, change.new.as_ref()?.as_str()?);
        let renamed = Self { from: from.into(), to: ConfigRef { kind, name: to.into() } };
        (without_hash(from)? == without_hash(to)?).then_some(renamed)
    }

    /// `ConfigMap settings DB_HOST: db → db-new`.
    pub fn describe(&self, fields: &[FieldChange]) -> String {
        let told: Vec<_> = fields.iter().take(MOST_TOLD).map(ToString::to_string).collect();
        let more =
            if fields.len() > MOST_TOLD { format!(" and {} more", fields.len() - MOST_TOLD) } else { String::new() };
        format!("{:?} {} {}{more}", self.to.kind, without_hash(&self.to.name).unwrap_or_default(), told.join(", "))
    }
}
