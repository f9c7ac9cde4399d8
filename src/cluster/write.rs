//! The requests that write, each sent once. What to write is decided in `change`.

use kube::api::{DeleteParams, GetParams, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ApiError, Client, Failure, Served};
use crate::rollout::Uid;
use crate::rollout::model::ObjectId;

pub enum Patch {
    /// A list of operations.
    Json(Value),
    Merge(Value),
    Strategic(Value),
    Apply {
        object: Value,
        force: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Mode<'a> {
    /// The field manager. If it is empty, the server takes the program's name.
    pub manager: &'a str,
    pub dry_run: bool,
}

/// A name from a manifest may hold anything, and must stay one part of a path.
fn escaped(name: &str) -> String {
    const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'/').add(b'?');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// The server's `test` compares strings as they are encoded, and Go escapes these. In JSON they occur only in strings.
fn as_go_writes_it(json: &str) -> String {
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json.into(), escape)
}

impl Client {
    /// The whole of an object of any kind, or None if it is not there.
    pub async fn read(&self, served: &Served, id: &ObjectId) -> Result<Option<Value>, ApiError> {
        let (collection, name) = (served.within(&escaped(&id.namespace)), escaped(&id.name));
        match self.patiently(|| self.json(collection.get(&name, &GetParams::default()))).await {
            Err(error) if error.failure == Failure::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    /// Gives the object as the patch leaves it.
    pub async fn patch<T: DeserializeOwned>(
        &self,
        of: Request,
        name: &str,
        patch: Patch,
        mode: Mode<'_>,
    ) -> Result<T, ApiError> {
        self.patch_part(of, name, None, patch, mode).await
    }

    /// The same, through a subresource such as `status`.
    pub async fn patch_part<T: DeserializeOwned>(
        &self,
        of: Request,
        name: &str,
        subresource: Option<&str>,
        patch: Patch,
        mode: Mode<'_>,
    ) -> Result<T, ApiError> {
        let force = matches!(patch, Patch::Apply { force: true, .. });
        let field_manager = (!mode.manager.is_empty()).then(|| mode.manager.into());
        let params = PatchParams { dry_run: mode.dry_run, field_manager, force, ..PatchParams::default() };
        let patch = match patch {
            Patch::Json(list) => kube::api::Patch::Json(serde_json::from_value(list).map_err(ApiError::unsendable)?),
            Patch::Merge(patch) => kube::api::Patch::Merge(patch),
            Patch::Strategic(patch) => kube::api::Patch::Strategic(patch),
            Patch::Apply { object, .. } => kube::api::Patch::Apply(object),
        };
        let encoded = |body: Vec<u8>| as_go_writes_it(&String::from_utf8_lossy(&body)).into_bytes();
        let request = || match subresource {
            Some(subresource) => of.patch_subresource(subresource, &escaped(name), &params, &patch),
            None => of.patch(&escaped(name), &params, &patch),
        };
        let send = || self.json(request().map(|request| request.map(encoded)));
        if mode.dry_run { self.patiently(send).await } else { send().await }
    }

    /// Gives the object as the server would store it.
    pub async fn create_dry_run<T: DeserializeOwned>(&self, of: Request, object: &Value) -> Result<T, ApiError> {
        let params = PostParams { dry_run: true, field_manager: None };
        self.patiently(|| self.json(of.create(&params, object.to_string().into_bytes()))).await
    }

    /// Gracefully, and only while the object has this UID and this resource version.
    pub async fn delete(
        &self,
        of: Request,
        name: &str,
        (uid, version): (&Uid, &str),
        dry_run: bool,
    ) -> Result<(), ApiError> {
        let preconditions = Preconditions { uid: Some(uid.0.to_string()), resource_version: Some(version.into()) };
        let params = DeleteParams { dry_run, preconditions: Some(preconditions), ..DeleteParams::default() };
        self.text(of.delete(&escaped(name), &params)).await.map(drop)
    }
}
