//! kube's client, with rolltop's layers under it. Nothing is retried there: a caller that retries can show that it does.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use chrono::{DateTime, Utc};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use kube::client::ConfigExt;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::clock::ServerClock;
use super::connect::{CHECK_NETWORK, Handover, TerminalRequest, Transport};
use super::discovery::Discovered;
use super::reply::{self, Body, CHECK_ADDRESS, Limits};
use super::{ApiError, Failure, headers, lock};

const MAX_WARNINGS: usize = 200;

/// What one of kube's request builders gives.
type Built<E> = Result<Request<Vec<u8>>, E>;

/// What replies' headers have said besides the answers.
#[derive(Clone, Debug, Default)]
pub struct Notices {
    /// Seconds by which the server's clock is ahead of this machine's.
    pub skew: i64,
    /// Each once, oldest first.
    pub warnings: Vec<String>,
}

/// Where a client points.
#[derive(Debug, Default)]
pub struct Identity {
    /// The context's name, or what `--server`, `--cluster` or a pod's service account put in its place.
    pub context: String,
    /// `--namespace`, or else the context's, or else `default`.
    pub namespace: String,
    /// It was `--namespace`.
    pub namespace_given: bool,
    /// What it was made from, for reaching another cluster in the same way.
    pub options: super::ConnectOptions,
}

#[derive(Clone)]
pub struct Client {
    pub(super) kube: kube::Client,
    identity: Arc<Identity>,
    observer: Arc<Observer>,
    pub(super) discovered: Arc<Discovered>,
}

const LONG_REPLY: usize = 64 << 10;

/// The layer that reads what kube discards: `Date`, `Warning`, `Retry-After`, and when a byte last came.
struct Observer {
    transport: Arc<dyn Transport>,
    on_warning: Option<fn(&str)>,
    /// `--request-timeout`, where zero means none.
    request_timeout: Option<Duration>,
    notices: watch::Sender<Notices>,
    clock: ServerClock,
    last_heard: Mutex<Instant>,
    /// When a part of a long reply last came. On a slow link, every other reply waits behind it.
    last_download: Mutex<Instant>,
}

impl Client {
    /// Of `config`, only the URL, the headers, impersonation, compression and the read timeout are used.
    pub(super) fn new(
        config: &kube::Config,
        transport: Arc<dyn Transport>,
        identity: Identity,
        on_warning: Option<fn(&str)>,
    ) -> anyhow::Result<Self> {
        let observer = Arc::new(Observer {
            transport: transport.clone(),
            on_warning,
            request_timeout: config.read_timeout,
            notices: watch::Sender::default(),
            clock: ServerClock::default(),
            last_heard: Mutex::new(Instant::now()),
            last_download: Mutex::new(Instant::now()),
        });
        let network = ServiceBuilder::new()
            .layer(DecompressionLayer::new().gzip(!config.disable_compression))
            .service_fn(move |request: Request<kube::client::Body>| {
                let transport = transport.clone();
                async move {
                    let (head, body) = request.into_parts();
                    transport.send(Request::from_parts(head, body.collect_bytes().await.unwrap_or_default())).await
                }
            });
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(config.extra_headers_layer().context("cannot impersonate that user or group")?)
            .service_fn({
                let observer = observer.clone();
                move |request: Request<_>| {
                    let observer = observer.clone();
                    let limits = Limits::of(request.uri(), observer.request_timeout);
                    let sent = Utc::now();
                    let response = network.clone().oneshot(request);
                    async move {
                        let response = response.await?.map(|body| body.map_err(reply::damaged).boxed_unsync());
                        observer.observe(sent, response, limits).await
                    }
                }
            });
        let kube = kube::Client::new(service, &identity.namespace);
        Ok(Self { kube, identity: Arc::new(identity), observer, discovered: Arc::default() })
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// This connection, for another program.
    pub(super) async fn handover(&self) -> anyhow::Result<Handover> {
        self.observer.transport.handover().await
    }

    /// Declares that the caller owns the terminal until it drops the receiver. Meanwhile nothing is printed, and a
    /// login plugin that must prompt asks first.
    pub fn terminal_requests(&self) -> mpsc::Receiver<TerminalRequest> {
        self.observer.transport.terminal().hold()
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, request: Built<impl Display>) -> Result<T, ApiError> {
        self.kube.request(request.map_err(ApiError::unsendable)?).await.map_err(|error| self.explain(error))
    }

    /// A whole reply that need not be JSON, or even UTF-8.
    pub(super) async fn text(&self, request: Built<impl Display>) -> Result<String, ApiError> {
        let request = request.map_err(ApiError::unsendable)?.map(Into::into);
        let whole = async { self.kube.send(request).await?.into_body().collect_bytes().await };
        let bytes = whole.await.map_err(|error| self.explain(error))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Finds the layers' own error inside kube's. serde's message is dropped, since it could quote a Secret.
    pub(super) fn explain(&self, error: kube::Error) -> ApiError {
        ApiError::inside(&error).unwrap_or_else(|| self.not_the_api())
    }

    pub(super) fn not_the_api(&self) -> ApiError {
        let server = self.observer.transport.description();
        let message = format!("the reply from {server} is not what the Kubernetes API sends. {CHECK_ADDRESS}");
        ApiError::new(Failure::Undecodable, message)
    }

    pub(super) fn notices(&self) -> watch::Receiver<Notices> {
        self.observer.notices.subscribe()
    }

    /// Makes later requests open new connections. After a VPN drops in silence, the old ones are all dead.
    pub(super) fn reconnect(&self) {
        self.observer.transport.reconnect();
    }

    /// The time on the API server's clock.
    pub fn now(&self) -> DateTime<Utc> {
        self.observer.clock.now()
    }

    /// When any byte of any reply last came.
    pub(super) fn last_heard(&self) -> Instant {
        *lock(&self.observer.last_heard)
    }

    /// Waits until `limit` has passed since `since`, and since the last bytes of any long reply.
    pub(super) async fn patience(&self, since: Instant, limit: Duration) {
        let deadline = || since.max(*lock(&self.observer.last_download)) + limit;
        while Instant::now() < deadline() {
            tokio::time::sleep_until(deadline()).await;
        }
    }

    /// The error for a request that its caller is tired of waiting for.
    pub(super) fn unanswered(&self) -> ApiError {
        let transport = &self.observer.transport;
        let server = transport.description();
        let message = match transport.is_logging_in() {
            true => format!("waiting for the login to {server} to finish"),
            false => format!("no answer from {server}. {CHECK_NETWORK}"),
        };
        ApiError::new(Failure::Lost, message)
    }

    /// Tells the user of a command about a wait that the server asked for.
    pub(super) fn warn_of_wait(&self, error: &ApiError, wait: Duration) {
        if error.failure == Failure::Throttled {
            self.observer.warn(&format!("{error}; trying again in {:.0}s", wait.as_secs_f64().ceil()));
        }
    }
}

impl Observer {
    /// Turns any reply but a success into an error, before kube drops its headers.
    async fn observe(
        self: Arc<Self>,
        sent: DateTime<Utc>,
        response: Response<Body>,
        limits: Limits,
    ) -> Result<Response<Body>, ApiError> {
        *lock(&self.last_heard) = Instant::now();
        let (head, body) = response.into_parts();
        self.note_warnings(&head.headers);
        if !head.status.is_success() {
            return Err(reply::refusal(self.transport.description(), &head, body, self.request_timeout).await);
        }
        // Only on success: an error may come from a proxy, by another clock.
        if let Some(date) = headers::date(&head.headers) {
            self.clock.observe(date, sent, Utc::now());
            let skew = (self.clock.skew().num_milliseconds() as f64 / 1000.0).round() as i64;
            if (self.notices.borrow().skew - skew).abs() > 2 {
                self.notices.send_modify(|notices| notices.skew = skew);
            }
        }
        let mut bytes = 0;
        let body = limits.apply(body, self.transport.clone()).map_frame(move |frame| {
            bytes += frame.data_ref().map_or(0, |data| data.len());
            if bytes > LONG_REPLY && matches!(limits, Limits::Whole(_)) {
                *lock(&self.last_download) = Instant::now();
            }
            *lock(&self.last_heard) = Instant::now();
            frame
        });
        Ok(Response::from_parts(head, body.boxed_unsync()))
    }

    fn note_warnings(&self, headers: &HeaderMap) {
        for warning in headers::warnings(headers) {
            self.notices.send_if_modified(|notices| {
                let is_new = notices.warnings.len() < MAX_WARNINGS && !notices.warnings.contains(&warning);
                if is_new {
                    self.warn(&warning);
                    notices.warnings.push(warning);
                }
                is_new
            });
        }
    }

    /// The dashboard has its header for these.
    fn warn(&self, text: &str) {
        if let Some(on_warning) = self.on_warning.filter(|_| !self.transport.terminal().is_held()) {
            on_warning(text);
        }
    }
}
