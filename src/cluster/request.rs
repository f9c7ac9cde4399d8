//! Builds API requests from known paths, so that no discovery is needed.

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A kind of object: its API's path and its plural.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource(pub &'static str, pub &'static str);

impl Resource {
    pub const DEPLOYMENTS: Self = Self("/apis/apps/v1", "deployments");
    pub const REPLICA_SETS: Self = Self("/apis/apps/v1", "replicasets");
    pub const PODS: Self = Self("/api/v1", "pods");
    pub const EVENTS: Self = Self("/api/v1", "events");
    pub const SECRETS: Self = Self("/api/v1", "secrets");
    pub const CONFIG_MAPS: Self = Self("/api/v1", "configmaps");

    /// All objects of this kind in a namespace, or in the cluster.
    pub fn list(self, namespace: Option<&str>) -> Request {
        let root = Request::get(self.0);
        match namespace {
            Some(namespace) => root.segment("namespaces").segment(namespace),
            None => root,
        }
        .segment(self.1)
    }

    pub fn get(self, namespace: &str, name: &str) -> Request {
        self.list(Some(namespace)).segment(name)
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) method: Method,
    path: String,
    query: String,
    pub(super) accept: &'static str,
    pub(super) body: Option<(&'static str, Vec<u8>)>,
}

impl Request {
    pub fn get(path: &str) -> Self {
        Self {
            method: Method::GET,
            path: path.into(),
            query: String::new(),
            accept: "application/json, */*",
            body: None,
        }
    }

    pub fn segment(mut self, segment: &str) -> Self {
        self.path = format!("{}/{}", self.path, utf8_percent_encode(segment, ESCAPED));
        self
    }

    /// Adds a query parameter, unless its value is empty.
    pub fn param(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            let joiner = if self.query.is_empty() { '?' } else { '&' };
            self.query = format!("{}{joiner}{key}={}", self.query, utf8_percent_encode(value, ESCAPED));
        }
        self
    }

    /// Asks for one object's metadata alone, or a watch of metadata, so that its data never leaves the server.
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1", ..self }
    }

    /// Asks for a list's metadata alone.
    pub fn metadata_list(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1", ..self }
    }

    pub fn patch(self, content_type: &'static str, body: Vec<u8>) -> Self {
        Self { method: Method::PATCH, body: Some((content_type, body)), ..self }
    }

    pub fn post(self, json: Vec<u8>) -> Self {
        Self { method: Method::POST, body: Some(("application/json", json)), ..self }
    }

    pub(super) fn uri(&self) -> String {
        format!("{}{}", self.path, self.query)
    }
}
