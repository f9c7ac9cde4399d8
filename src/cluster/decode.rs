//! Decodes list pages and watch lines so that one bad object does not hide the rest.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ApiError, Failure};
use crate::rollout::change::Update;
use crate::rollout::{Name, Uid};
use crate::source::objects::Watched;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    uid: Uid,
    name: Name,
    pub resource_version: Name,
    #[serde(rename = "continue")]
    pub next_page: String,
}

/// What can be read of any object, a bookmark or an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stub {
    metadata: Metadata,
    code: u16,
    message: String,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: Metadata,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct Line<T> {
    #[serde(rename = "type")]
    kind: Name,
    object: T,
}

fn garbled() -> ApiError {
    ApiError::new(Failure::Undecodable, "the server's reply was cut short, or is not what the Kubernetes API sends")
}

pub fn page<T: Watched>(bytes: &[u8]) -> Result<(Vec<Update<T>>, Metadata), ApiError> {
    if let Ok(page) = serde_json::from_slice::<Page<T>>(bytes) {
        return Ok((page.items.into_iter().flatten().map(Update::Put).collect(), page.metadata));
    }
    let page: Page<&RawValue> = serde_json::from_slice(bytes).map_err(|_| garbled())?;
    let item = |raw: &RawValue| {
        serde_json::from_str(raw.get()).map(Update::Put).unwrap_or_else(|_| {
            let Metadata { uid, name, .. } = serde_json::from_str::<Stub>(raw.get()).unwrap_or_default().metadata;
            Update::Unreadable { uid, name }
        })
    };
    Ok((page.items.into_iter().flatten().map(item).collect(), page.metadata))
}

/// The update, if the line is more than a bookmark, and the resource version to resume from.
pub fn line<T: Watched>(bytes: &[u8]) -> Result<(Option<Update<T>>, Name), ApiError> {
    if let Ok(Line { kind, object }) = serde_json::from_slice::<Line<T>>(bytes) {
        let (uid, _, version) = object.identity();
        let version = Name::from(version);
        match kind.as_str() {
            "ADDED" | "MODIFIED" => return Ok((Some(Update::Put(object)), version)),
            "DELETED" => return Ok((Some(Update::Gone(uid.clone())), version)),
            _ => {}
        }
    }
    let Line { kind, object } = serde_json::from_slice::<Line<Stub>>(bytes).map_err(|_| garbled())?;
    let Metadata { uid, name, resource_version, .. } = object.metadata;
    let update = match kind.as_str() {
        "ERROR" => return Err(ApiError::from_status(object.code, object.message)),
        "ADDED" | "MODIFIED" => Some(Update::Unreadable { uid, name }),
        "DELETED" => Some(Update::Gone(uid)),
        _ => None,
    };
    Ok((update, resource_version))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::objects::pod::Pod;

    #[test]
    fn one_bad_object_does_not_hide_the_rest_of_a_page() {
        let json = br#"{"metadata":{},"items":[{"metadata":{"name":"bad"},"spec":7},{"metadata":{"name":"good"}}]}"#;
        let (updates, _) = page::<Pod>(json).unwrap();
        assert!(
            matches!(&updates[..], [Update::Unreadable { name, .. }, Update::Put(pod)] if name == "bad" && pod.metadata.name == "good")
        );
    }

    #[test]
    fn an_error_inside_a_watch_keeps_its_code() {
        let json = br#"{"type":"ERROR","object":{"kind":"Status","metadata":{},"status":"Failure","code":410,"message":"too old"}}"#;
        assert_eq!(line::<Pod>(json).unwrap_err().failure, Failure::Expired);
    }
}
