//! Asks the API server. Nothing is retried here: a caller that retries can show that it does.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use bytes::{Buf, Bytes};
use chrono::{DateTime, Utc};
use flate2::write::GzDecoder;
use http::{HeaderMap, StatusCode, header, response::Parts};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{broadcast, mpsc};

use super::clock::ServerClock;
use super::connect::{Body, TerminalRequest, Transport};
use super::{ApiError, Failure, Request, headers};
use crate::text;

const MAX_REPLY: usize = 256 << 20;
const MAX_REFUSAL: usize = 1 << 20;
const MAX_WARNINGS: usize = 200;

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
    /// The context's name, or what `--server`, `--cluster` or a pod's service account put in its place.
    pub context: String,
    /// `--namespace`, or else the context's, or else `default`.
    pub namespace: String,
    /// It was `--namespace`.
    pub namespace_given: bool,
}

#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    shared: Arc<Shared>,
}

struct Shared {
    identity: Identity,
    kubectl_flags: String,
    on_warning: Option<fn(&str)>,
    notices: Mutex<Notices>,
    clock: ServerClock,
}

#[derive(Default)]
struct Notices {
    listeners: Vec<broadcast::Sender<Notice>>,
    warnings: Vec<String>,
}

/// A reply whose body is still arriving.
pub struct Reply {
    body: Body,
    gzip: Option<Gunzip>,
}

struct Gunzip {
    decoder: GzDecoder<Vec<u8>>,
    input: Bytes,
}

impl Client {
    pub(super) fn new(
        transport: Arc<Transport>,
        identity: Identity,
        kubectl_flags: String,
        on_warning: Option<fn(&str)>,
    ) -> Self {
        Self {
            transport,
            shared: Arc::new(Shared {
                identity,
                kubectl_flags,
                on_warning,
                notices: Mutex::default(),
                clock: ServerClock::default(),
            }),
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.shared.identity
    }

    /// Flags, quoted for a shell, that aim kubectl at the same cluster. They hold no token and no namespace.
    pub fn kubectl_flags(&self) -> &str {
        &self.shared.kubectl_flags
    }

    /// Each listener hears each warning once, including those from before it listened.
    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        let (sender, receiver) = broadcast::channel(1024);
        let mut notices = self.lock_notices();
        for warning in &notices.warnings {
            let _ = sender.send(Notice::Warning(warning.clone()));
        }
        notices.listeners.push(sender);
        receiver
    }

    /// Declares that the caller owns the terminal until it drops the receiver. Meanwhile nothing is printed, and a
    /// login plugin that must prompt asks first.
    pub fn terminal_requests(&self) -> mpsc::Receiver<TerminalRequest> {
        self.transport.terminal().hold()
    }

    /// Makes later requests open new connections. After a VPN drops in silence, the old ones are all dead.
    pub fn reconnect(&self) {
        self.transport.drop_connections();
    }

    /// Waits for the headers of a successful reply. The caller bounds the wait for its body.
    pub async fn open(&self, request: Request) -> Result<Reply, ApiError> {
        let sent = Utc::now();
        let (head, body) = self.transport.send(&request).await?.into_parts();
        // An error may come from a proxy, by another clock.
        if let Some(date) = headers::date(&head.headers).filter(|_| head.status.is_success()) {
            self.shared.clock.observe(date, sent, Utc::now());
        }
        self.announce(&head.headers);
        let is_gzip = head.headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
        let gzip = is_gzip.then(|| Gunzip { decoder: GzDecoder::new(Vec::new()), input: Bytes::new() });
        let reply = Reply { body, gzip };
        if head.status.is_success() {
            return Ok(reply);
        }
        let body = self.transport.in_time(1, reply.whole(MAX_REFUSAL)).await.unwrap_or_default();
        Err(refusal(self.transport.description(), &head, &body))
    }

    /// A whole reply, within the request timeout.
    pub async fn bytes(&self, request: Request) -> Result<Vec<u8>, ApiError> {
        let reply = self.open(request).await?;
        self.transport.in_time(4, reply.whole(MAX_REPLY)).await
    }

    pub async fn json<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        // serde's message could quote a Secret.
        serde_json::from_slice(&self.bytes(request).await?).map_err(|_| self.not_the_api())
    }

    pub(super) fn clock(&self) -> &ServerClock {
        &self.shared.clock
    }

    /// When any byte of any reply last came.
    pub(super) fn last_heard(&self) -> SystemTime {
        self.transport.last_heard()
    }

    /// The error for a request that its caller is tired of waiting for.
    pub(super) fn unanswered(&self) -> ApiError {
        self.transport.unanswered()
    }

    pub(super) fn not_the_api(&self) -> ApiError {
        let server = self.transport.description();
        let message = format!("the reply from {server} is not what the Kubernetes API sends. {CHECK_ADDRESS}");
        ApiError::new(Failure::Undecodable, message)
    }

    /// Tells the user of a command why it is taking long. The dashboard has its header for that.
    pub(super) fn warn(&self, text: &str) {
        if let Some(on_warning) = self.shared.on_warning.filter(|_| !self.transport.terminal().is_held()) {
            on_warning(text);
        }
    }

    fn announce(&self, headers: &HeaderMap) {
        let mut notices = self.lock_notices();
        let mut news: Vec<_> = headers::date(headers).map(Notice::Date).into_iter().collect();
        for warning in headers::warnings(headers) {
            if notices.warnings.len() < MAX_WARNINGS && !notices.warnings.contains(&warning) {
                self.warn(&warning);
                notices.warnings.push(warning.clone());
                news.push(Notice::Warning(warning));
            }
        }
        notices.listeners.retain(|listener| news.iter().all(|notice| listener.send(notice.clone()).is_ok()));
    }

    fn lock_notices(&self) -> MutexGuard<'_, Notices> {
        self.shared.notices.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const CHECK_ADDRESS: &str = "Check the server's address, and whether the network or a gateway wants a login first";

/// The API server's own message where there is one. Any other body comes from something in between.
fn refusal(server: &str, head: &Parts, body: &[u8]) -> ApiError {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Details {
        retry_after_seconds: Option<u64>,
    }
    #[derive(Deserialize)]
    struct Status {
        #[serde(default)]
        kind: String,
        message: String,
        details: Option<Details>,
    }
    let code = head.status;
    let status = serde_json::from_slice::<Status>(body).ok().filter(|status| !status.message.is_empty());
    let said = match &status {
        Some(status) => &status.message,
        None => str::from_utf8(body).ok().filter(|text| !text.contains(['<', '{'])).unwrap_or_default().trim(),
    };
    let answered = |advice: &str| match text::clip(said.trim_end_matches('.'), 300) {
        said if said.is_empty() => format!("{server} answered {code}. {advice}"),
        said => format!("{server} answered {code}: {said}. {advice}"),
    };
    let message = match code {
        StatusCode::UNAUTHORIZED => {
            format!("{server} did not accept the credentials (401). Log in again, or choose another --context")
        }
        StatusCode::TOO_MANY_REQUESTS => format!("{server} is overloaded, and is throttling requests (429)"),
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            answered("Write the proxy's URL as http://USER:PASSWORD@HOST:PORT")
        }
        _ if status.as_ref().is_some_and(|status| status.kind == "Status") => said.to_owned(),
        _ if code.is_server_error() => answered("The API server may be restarting; try again shortly"),
        _ => answered(CHECK_ADDRESS),
    };
    let in_body = status.and_then(|status| status.details?.retry_after_seconds).map(Duration::from_secs);
    let retry_after = headers::retry_after(&head.headers).or(in_body.map(|wait| wait.min(headers::MAX_RETRY_AFTER)));
    ApiError { retry_after, ..ApiError::from_status(code.as_u16(), message) }
}

impl Reply {
    /// The next bytes, or `None` at a clean end. Nothing is lost if the wait is abandoned.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, ApiError> {
        let Some(gzip) = &mut self.gzip else { return self.body.next().await };
        let damaged = |_| ApiError::new(Failure::Lost, "the compressed reply is damaged; try --disable-compression");
        loop {
            if let Some(output) = gzip.step().map_err(damaged)? {
                return Ok(Some(output));
            }
            match self.body.next().await? {
                Some(input) => gzip.input = input,
                None => return gzip.decoder.try_finish().map(|()| gzip.output()).map_err(damaged),
            }
        }
    }

    async fn whole(mut self, limit: usize) -> Result<Vec<u8>, ApiError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if bytes.len() + chunk.len() > limit {
                let message = format!("the reply is over the limit of {} MiB; ask for less with -n or -l", limit >> 20);
                return Err(ApiError::new(Failure::Undecodable, message));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

impl Gunzip {
    /// Inflates a little at a time, so that a small input never becomes a huge chunk.
    fn step(&mut self) -> std::io::Result<Option<Bytes>> {
        while !self.input.is_empty() {
            match self.decoder.write(&self.input)? {
                0 => return Err(std::io::ErrorKind::InvalidData.into()),
                used => self.input.advance(used),
            }
            self.decoder.flush()?;
            if let Some(output) = self.output() {
                return Ok(Some(output));
            }
        }
        Ok(None)
    }

    fn output(&mut self) -> Option<Bytes> {
        Some(Bytes::from(std::mem::take(self.decoder.get_mut()))).filter(|output| !output.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_api_servers_own_refusal_stands_without_the_address() {
        let (head, ()) = http::Response::builder().status(403).body(()).unwrap().into_parts();
        let told = |body: &str| refusal("https://k8s", &head, body.as_bytes()).message;
        assert_eq!(told(r#"{"kind": "Status", "message": "no"}"#), "no");
        assert_eq!(told(r#"{"message": "no"}"#), format!("https://k8s answered 403 Forbidden: no. {CHECK_ADDRESS}"));
    }
}
