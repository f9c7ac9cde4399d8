//! Sends one request at a time to the API server, and never sends it twice.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use http::header;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::sync::broadcast;

use super::{ApiError, Failure, Request};

/// What a reply's headers say besides the answer.
#[derive(Clone, Debug)]
pub enum Notice {
    /// The server's clock, cut to the second.
    Date(DateTime<Utc>),
    Warning(String),
}

/// Where a client points.
#[derive(Debug)]
pub struct Identity {
    pub context: String,
    pub server: String,
    /// `--namespace`, or else the context's, or else `default`.
    pub namespace: String,
}

#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    identity: Arc<Identity>,
    notices: broadcast::Sender<Notice>,
    timeout: Duration,
}

/// A reply whose body is still arriving.
pub struct Reply(kube::client::Body);

impl Client {
    pub(super) fn new(inner: kube::Client, identity: Identity) -> Self {
        Self {
            inner,
            identity: Arc::new(identity),
            notices: broadcast::channel(256).0,
            timeout: Duration::from_secs(30),
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Waits for the headers of a successful reply. The caller bounds the wait for its body.
    pub async fn open(&self, request: Request) -> Result<Reply, ApiError> {
        let mut builder =
            http::Request::builder().method(&request.method).uri(request.uri()).header(header::ACCEPT, request.accept);
        let mut body = Vec::new();
        if let Some((content_type, bytes)) = request.body {
            builder = builder.header(header::CONTENT_TYPE, content_type);
            body = bytes;
        }
        let request = builder.body(body.into()).map_err(|e| ApiError::new(Failure::Unreachable, e.to_string()))?;
        let response = tokio::time::timeout(self.timeout, self.inner.send(request))
            .await
            .map_err(|_| ApiError::new(Failure::Lost, "no answer"))?
            .map_err(|e| ApiError::new(Failure::Lost, e.to_string()))?;
        let (head, body) = response.into_parts();
        let date = head.headers.get(header::DATE).and_then(|v| DateTime::parse_from_rfc2822(v.to_str().ok()?).ok());
        if let Some(date) = date {
            let _ = self.notices.send(Notice::Date(date.to_utc()));
        }
        if head.status.is_success() {
            return Ok(Reply(body));
        }
        #[derive(serde::Deserialize)]
        struct Status {
            message: String,
        }
        let bytes = body.collect_bytes().await.unwrap_or_default();
        let message = serde_json::from_slice::<Status>(&bytes).map_or_else(|_| head.status.to_string(), |s| s.message);
        Err(ApiError::from_status(head.status.as_u16(), message))
    }

    /// A whole reply, within the request timeout.
    pub async fn bytes(&self, request: Request) -> Result<Vec<u8>, ApiError> {
        let mut reply = self.open(request).await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = reply.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub async fn json<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        serde_json::from_slice(&self.bytes(request).await?)
            .map_err(|_| ApiError::new(Failure::Undecodable, "the reply is not what the Kubernetes API sends"))
    }
}

impl Reply {
    /// The next bytes, or `None` at a clean end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, ApiError> {
        while let Some(frame) = self.0.frame().await {
            if let Ok(data) = frame.map_err(|e| ApiError::new(Failure::Lost, e.to_string()))?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }
}
