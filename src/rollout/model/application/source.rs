//! Where an Application's manifests come from, and at which commits.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::rollout::Name;
use crate::rollout::model::shape::{api_shape, is_default};

/// As many digits as Git and Argo CD show.
const SHORT: usize = 7;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    #[serde(rename = "repoURL", deserialize_with = "url")]
    pub repo_url: String,
    #[serde(skip_serializing_if = "is_default")]
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    pub chart: String,
    #[serde(skip_serializing_if = "is_default")]
    pub target_revision: Name,
    /// Helm values and the like. They may hold secrets, so they are only compared.
    #[serde(flatten, skip_serializing, deserialize_with = "settings")]
    settings: Value,
}

impl Source {
    pub fn is_same_branch(&self, other: &Self) -> bool {
        let branch = |it: &Self| {
            let name = if it.target_revision.is_empty() { "HEAD".into() } else { it.target_revision.clone() };
            (it.repo_url.trim_end_matches('/').trim_end_matches(".git").to_lowercase(), it.chart.clone(), name)
        };
        branch(self) == branch(other)
    }
}

fn url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(without_login(&String::deserialize(deserializer)?))
}

/// Argo CD leaves out what is empty or false when it copies a source into the status.
fn settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    fn without_empty(value: Value) -> Option<Value> {
        let kept = match value {
            Value::Object(fields) => {
                fields.into_iter().filter_map(|(key, it)| Some((key, without_empty(it)?))).collect()
            }
            Value::Array(items) => items.into_iter().filter_map(without_empty).collect(),
            other => other,
        };
        let is_empty = match &kept {
            Value::Object(fields) => fields.is_empty(),
            Value::Array(items) => items.is_empty(),
            other => other.is_null() || *other == false || *other == "",
        };
        (!is_empty).then_some(kept)
    }
    Ok(without_empty(Value::deserialize(deserializer)?).unwrap_or_default())
}

/// A URL may hold a password or a token.
pub fn without_login(url: &str) -> String {
    match url.split_once("://") {
        Some((scheme, rest)) if scheme != "ssh" => {
            let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
            format!("{scheme}://{}", rest.get(host..).unwrap_or_default())
        }
        _ => url.into(),
    }
}

/// Argo CD ignores `source` where `sources` is set.
pub(super) fn in_use<'a>(source: &'a Option<Source>, sources: &'a [Source]) -> &'a [Source] {
    if sources.is_empty() { source.as_slice() } else { sources }
}

api_shape! {
    /// A commit or a chart's version for each source. `revisions` is for an Application with several sources.
    struct Commits { revision: Name, revisions: Vec<Name> }
}

impl Commits {
    pub fn all(&self) -> &[Name] {
        match &self.revisions {
            several if !several.is_empty() => several,
            _ if self.revision.is_empty() => &[],
            _ => std::slice::from_ref(&self.revision),
        }
    }

    /// Whether one of them is this commit, given in full or by a prefix, or this version.
    pub fn names(&self, given: &str) -> bool {
        self.all().iter().any(|revision| is_named(revision, given))
    }

    pub fn is_empty(&self) -> bool {
        self.all().is_empty()
    }
}

/// Whether this is a Git commit in full, and not a chart's version or a branch.
pub fn is_commit(revision: &str) -> bool {
    [40, 64].contains(&revision.len()) && revision.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Git takes no prefix of fewer than four digits.
pub fn is_named(revision: &str, given: &str) -> bool {
    revision == given || (is_commit(revision) && given.len() >= 4 && revision.starts_with(&given.to_lowercase()))
}

pub fn short(revision: &str) -> &str {
    revision.get(..SHORT).filter(|_| is_commit(revision)).unwrap_or(revision)
}

/// `3f9a1c0`, or `3f9a1c0+1.4.2` for several sources.
impl fmt::Display for Commits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = Vec::new();
        for revision in self.all().iter().map(|revision| short(revision)) {
            if !shown.contains(&revision) {
                shown.push(revision);
            }
        }
        f.write_str(&shown.join("+"))
    }
}
