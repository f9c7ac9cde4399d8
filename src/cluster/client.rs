//! Asks the API server. Nothing is retried here: a caller that retries can show that it does.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use http::HeaderMap;
use serde::de::DeserializeOwned;
use tokio::sync::{broadcast, mpsc};

use super::clock::ServerClock;
use super::connect::{TerminalRequest, Transport};
use super::reply::{CHECK_ADDRESS, Reply, refusal};
use super::{ApiError, Failure, Request, headers};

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
        let reply = Reply::new(&head, body);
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
