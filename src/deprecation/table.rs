//! The table in assets/removed-apis.yaml.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Version;
use crate::yaml;

const TEXT: &str = include_str!("../../assets/removed-apis.yaml");

/// A test holds that the file can be read.
static TABLE: LazyLock<Vec<Api>> = LazyLock::new(|| yaml::document(TEXT, "removed-apis.yaml").unwrap_or_default());

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Api {
    pub api: String,
    pub deprecated_in: Version,
    pub removed_in: Option<Version>,
    pub replacement: Option<String>,
    kinds: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    pub kind: String,
    pub resource: String,
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Namespace,
    Cluster,
    Unlisted,
}

pub type Row = (&'static Api, &'static Kind);

pub fn rows() -> impl Iterator<Item = Row> {
    TABLE.iter().flat_map(|api| api.kinds.iter().map(move |kind| (api, kind)))
}

pub fn by_kind(api: &str, kind: &str) -> Option<Row> {
    rows().find(|row| row.0.api == api && row.1.kind == kind)
}

pub fn by_resource(api: &str, resource: &str) -> Option<Row> {
    rows().find(|row| row.0.api == api && row.1.resource == resource)
}

/// `apps/v1`, or `v1` for the core group.
pub fn api_name(group: &str, version: &str) -> String {
    if group.is_empty() || version.contains('/') { version.into() } else { format!("{group}/{version}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_whole_and_in_order() {
        yaml::document::<Vec<Api>>(TEXT, "removed-apis.yaml").unwrap();
        let mut seen = std::collections::HashSet::new();
        for (api, kind) in rows() {
            assert!(seen.insert((&api.api, &kind.resource)), "{} {} is there twice", api.api, kind.kind);
            assert!(api.removed_in.is_none_or(|removed| api.deprecated_in < removed), "{}", api.api);
        }
        let (api, kind) = by_resource("extensions/v1beta1", "ingresses").unwrap();
        assert_eq!((api.removed_in, kind.kind.as_str()), ("1.22".parse().ok(), "Ingress"));
    }
}
