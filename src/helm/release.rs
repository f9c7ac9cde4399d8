//! Helm's record of a release revision, as it is stored in a Secret.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{Major, Status};
use crate::rollout::model::helm_release;

/// The most that a record may unpack to. A Secret holds 1 MiB, and real charts pack about ten to one.
const MAX_BYTES: u64 = 64 << 20;

/// Which release an object belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
    /// The namespace of Flux's HelmRelease, which is where Flux keeps the records unless told otherwise.
    pub flux_namespace: Option<String>,
}

impl ReleaseId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into(), flux_namespace: None }
    }

    /// From an object's metadata. The label `managed-by: Helm` proves nothing: `helm template` writes it too.
    pub fn of(labels: &BTreeMap<String, String>, annotations: &BTreeMap<String, String>) -> Option<Self> {
        let (namespace, name) = helm_release(annotations)?;
        Some(Self {
            flux_namespace: labels.get("helm.toolkit.fluxcd.io/namespace").cloned(),
            ..Self::new(namespace, name)
        })
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// One revision. It holds secrets, so it has no `Debug` and no `Serialize`.
#[derive(Clone)]
pub struct Release {
    pub revision: u32,
    pub status: Status,
    pub time: Option<DateTime<Utc>>,
    pub description: String,
    pub written_by: Major,
    pub server_side_apply: bool,
    /// Such as `api-1.2.0`.
    pub chart: String,
    /// The enabled subcharts that Chart.yaml declares, by the key that their values go under.
    pub dependencies: Vec<String>,
    /// The text of the chart's own templates and files. Those of subcharts are not stored.
    pub templates: Vec<String>,
    pub defaults: Map<String, Value>,
    pub user_values: Map<String, Value>,
    pub manifest: String,
    pub hooks: Vec<Hook>,
    /// That of the objects that name none.
    pub namespace: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub kind: String,
    pub name: String,
    pub manifest: Option<String>,
    pub events: Option<Vec<String>>,
    pub delete_policies: Option<Vec<String>>,
    pub last_run: Option<HookRun>,
}

impl Hook {
    pub fn runs_on_rollback(&self) -> bool {
        self.events.iter().flatten().any(|event| event.ends_with("-rollback"))
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HookRun {
    /// Empty for one that has not run. A rollback copies it from the revision that it goes back to.
    pub phase: String,
}

/// None of these quotes the record, which may hold secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("is corrupt: it is not base64")]
    Base64,
    #[error("is corrupt: its gzip data is damaged")]
    Gzip,
    #[error("is corrupt: it is not the JSON that Helm writes, or is nested over 128 levels deep")]
    Json,
    #[error("unpacks to more than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

#[derive(Deserialize)]
struct Record {
    version: u32,
    info: Info,
    chart: Option<Chart>,
    config: Option<Map<String, Value>>,
    manifest: Option<String>,
    hooks: Option<Vec<Hook>>,
    apply_method: Option<String>,
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    last_deployed: Option<String>,
    description: String,
    status: String,
}

#[derive(Default, Deserialize)]
struct Chart {
    metadata: Option<Metadata>,
    templates: Option<Vec<File>>,
    files: Option<Vec<File>>,
    values: Option<Map<String, Value>>,
    /// Only Helm 4 writes it.
    modtime: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    version: String,
    dependencies: Option<Vec<Dependency>>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    alias: Option<String>,
}

#[derive(Deserialize)]
struct File {
    name: String,
    data: Option<String>,
}

impl Release {
    /// From a Secret's `data.release` as the API serves it: base64 twice, then usually gzip, then JSON.
    pub fn decode(data: &str) -> Result<Self, DecodeError> {
        let bytes = BASE64_STANDARD.decode(data).and_then(|inner| BASE64_STANDARD.decode(inner.trim_ascii()));
        let json = unpack(bytes.map_err(|_| DecodeError::Base64)?)?;
        let record: Record = serde_json::from_slice(&json).map_err(|_| DecodeError::Json)?;
        let chart = record.chart.unwrap_or_default();
        let metadata = chart.metadata.unwrap_or_default();
        let files = chart.templates.into_iter().chain(chart.files).flatten();
        let texts =
            files.filter(|file| !file.name.ends_with(".md")).filter_map(|file| BASE64_STANDARD.decode(file.data?).ok());
        Ok(Self {
            revision: record.version,
            status: Status::parse(&record.info.status),
            time: record.info.last_deployed.and_then(|time| time.parse().ok()),
            description: record.info.description,
            written_by: if record.apply_method.is_some() || chart.modtime.is_some() {
                Major::Four
            } else {
                Major::Three
            },
            server_side_apply: record.apply_method.as_deref() == Some("ssa"),
            chart: format!("{}-{}", metadata.name, metadata.version),
            dependencies: metadata.dependencies.into_iter().flatten().map(|d| d.alias.unwrap_or(d.name)).collect(),
            templates: texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect(),
            defaults: chart.values.unwrap_or_default(),
            user_values: record.config.unwrap_or_default(),
            manifest: record.manifest.unwrap_or_default(),
            hooks: record.hooks.unwrap_or_default(),
            namespace: record.namespace.unwrap_or_default(),
        })
    }

    pub fn is_rollback(&self) -> bool {
        self.status == Status::PendingRollback || self.description.starts_with("Rollback ")
    }

    /// The revision that it went back to, if it is a rollback that succeeded.
    pub fn rolled_back_to(&self) -> Option<u32> {
        self.description.strip_prefix("Rollback to ")?.parse().ok()
    }

    /// A failed rollback marks the revision before it as superseded, so only the description still tells of a failure.
    pub fn has_failed(&self) -> bool {
        self.status == Status::Failed || self.description.contains("\" failed: ")
    }
}

fn unpack(bytes: Vec<u8>) -> Result<Vec<u8>, DecodeError> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut json = Vec::new();
    let mut reader = flate2::read::GzDecoder::new(bytes.as_slice()).take(MAX_BYTES + 1);
    reader.read_to_end(&mut json).map_err(|_| DecodeError::Gzip)?;
    if json.len() as u64 > MAX_BYTES { Err(DecodeError::TooLarge) } else { Ok(json) }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    fn encode(bytes: &[u8]) -> String {
        BASE64_STANDARD.encode(BASE64_STANDARD.encode(bytes))
    }

    pub fn release(record: Value) -> Release {
        Release::decode(&encode(record.to_string().as_bytes())).unwrap()
    }

    #[test]
    fn a_bare_record_of_helm_3_is_read() {
        let info = json!({"status": "pending-upgrade", "last_deployed": ""});
        let read = release(json!({"version": 7, "info": info, "chart": {"values": null, "templates": null}}));
        assert_eq!((read.revision, read.status, read.time), (7, Status::PendingUpgrade, None));
        assert_eq!((read.written_by, read.server_side_apply), (Major::Three, false));
    }

    #[test]
    fn damage_is_named() {
        assert_eq!(Release::decode("!").err(), Some(DecodeError::Base64));
        assert_eq!(Release::decode(&encode(b"\x1f\x8b\x08junk")).err(), Some(DecodeError::Gzip));
        assert_eq!(Release::decode(&encode(b"{}")).err(), Some(DecodeError::Json));
        let deep = format!(r#"{{"version":1,"info":{{}},"config":{}"#, r#"{"a":"#.repeat(100_000));
        assert_eq!(Release::decode(&encode(deep.as_bytes())).err(), Some(DecodeError::Json));
    }
}
