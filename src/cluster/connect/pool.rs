//! Shares connections among requests, through hyper-util's client.
//!
//! Left alone, that client dials once for every request that is waiting while it does not yet know that the server
//! speaks HTTP/2, and it queues the streams that one connection has no room for.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::ClientConfig;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::route::Route;
use super::socket::PING_AFTER;
use crate::cluster::reply::{Body, Limits, timed_out};
use crate::cluster::{ApiError, lock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// Below the idle timeouts of common load balancers.
const MAX_IDLE: Duration = Duration::from_secs(25);
/// The API server allows 100 on one HTTP/2 connection.
const MAX_STREAMS: usize = 96;
/// hyper would end a connection whose answer to a ping waits behind a long reply, so `Silence` decides instead.
const HYPER_PING_TIMEOUT: Duration = Duration::from_secs(600);
/// How much of one reply may be on its way. On a slow link, every other reply waits behind it.
const STREAM_WINDOW: u32 = 512 << 10;
/// Large, so that replies which nobody is reading do not stop the others.
const CONNECTION_WINDOW: u32 = 1 << 30;

pub struct Pool {
    pub route: Arc<Route>,
    /// `--request-timeout`, where zero means none.
    request_timeout: Option<Duration>,
    channels: Mutex<Vec<Arc<Channel>>>,
}

/// One HTTP/2 connection, or any number of HTTP/1.1 ones. Each request in flight holds a reference to it.
struct Channel {
    /// It has the client certificate, which may be renewed.
    tls: Arc<ClientConfig>,
    client: OnceCell<HttpClient>,
}

struct HttpClient {
    send: Box<dyn Fn(Request<Full<Bytes>>) -> legacy::ResponseFuture + Send + Sync>,
    is_http2: bool,
}

impl Pool {
    pub fn new(route: Route, request_timeout: Option<Duration>) -> Self {
        Self { route: Arc::new(route), request_timeout, channels: Mutex::default() }
    }

    /// Makes later requests open new connections. Those in use close as their replies end.
    pub fn clear(&self) {
        lock(&self.channels).clear();
    }

    /// Waits for the reply's headers.
    pub async fn send(&self, tls: &Arc<ClientConfig>, mut request: Request<Bytes>) -> Result<Response<Body>, ApiError> {
        self.route.add_proxy_login(request.headers_mut());
        let awaited = self.route.awaited.clone();
        let is_read_whole = matches!(Limits::of(request.uri(), None), Limits::Whole(_));
        // A write gets a new connection: if an old one proved dead, nobody could say whether the write was made.
        let is_dry_run = request.uri().query().unwrap_or_default().split('&').any(|pair| pair == "dryRun=All");
        let is_read = request.method() == Method::GET || is_dry_run;
        let channel = if is_read { self.shared_channel(tls) } else { Channel::new(tls) };
        let patience = self.request_timeout.filter(|limit| !limit.is_zero()).unwrap_or(CONNECT_TIMEOUT);
        let client = timeout(patience, channel.client.get_or_try_init(|| self.connect(tls, patience))).await;
        let client = client.map_err(|_| self.route.silent(patience))??;
        let exchange = async {
            match (client.send)(request.clone().map(Full::new)).await {
                Err(error) if is_read && is_turned_away(&error) => (client.send)(request.map(Full::new)).await,
                reply => reply,
            }
        };
        let limit = self.request_timeout.unwrap_or(REPLY_TIMEOUT);
        let Ok(reply) = timeout(if limit.is_zero() { Duration::MAX } else { limit }, exchange).await else {
            self.clear();
            return Err(timed_out(&self.route.description, limit));
        };
        let reply = reply.map_err(|error| {
            // What ended one HTTP/1.1 connection may have ended the idle ones. HTTP/2 can lose one stream alone.
            if !client.is_http2 || error.is_connect() {
                self.clear();
            }
            let unreachable = error.source().and_then(|source| source.downcast_ref::<ApiError>());
            unreachable.cloned().unwrap_or_else(|| self.route.lost(&error))
        })?;
        let route = self.route.clone();
        let in_flight = (channel, is_read_whole.then_some(awaited));
        let explain = move |error| {
            let _ = &in_flight;
            route.lost(&error)
        };
        Ok(reply.map(|body| body.map_err(explain).boxed_unsync()))
    }

    fn shared_channel(&self, tls: &Arc<ClientConfig>) -> Arc<Channel> {
        let mut channels = lock(&self.channels);
        channels.retain(|channel| Arc::ptr_eq(&channel.tls, tls));
        if let Some(channel) = channels.iter().find(|channel| Arc::strong_count(channel) <= MAX_STREAMS) {
            return channel.clone();
        }
        let channel = Channel::new(tls);
        channels.push(channel.clone());
        channel
    }

    /// Makes the first connection, which shows what the server speaks, and a client that starts with it.
    async fn connect(&self, tls: &Arc<ClientConfig>, patience: Duration) -> Result<HttpClient, ApiError> {
        let first = self.route.connect(tls, patience).await?;
        let is_http2 = first.is_http2;
        let first = Arc::new(Mutex::new(Some(first)));
        let route = self.route.clone();
        let tls = tls.clone();
        let connector = tower::service_fn(move |_| {
            let first = lock(&first).take();
            let route = route.clone();
            let tls = tls.clone();
            Box::pin(async move {
                match first {
                    Some(connection) => Ok(connection),
                    None => route.connect(&tls, patience).await,
                }
            })
        });
        let client = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout((!is_http2).then_some(MAX_IDLE))
            .http2_only(is_http2)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_keep_alive_interval(PING_AFTER)
            .http2_keep_alive_timeout(HYPER_PING_TIMEOUT)
            .http2_keep_alive_while_idle(true)
            .build(connector);
        Ok(HttpClient { send: Box::new(move |request| client.request(request)), is_http2 })
    }
}

impl Channel {
    fn new(tls: &Arc<ClientConfig>) -> Arc<Self> {
        Arc::new(Self { tls: tls.clone(), client: OnceCell::new() })
    }
}

/// API servers send GOAWAY now and then to spread their load. A request that crosses it was not looked at.
fn is_turned_away(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    let error = causes.find_map(|cause| cause.downcast_ref::<h2::Error>());
    error.is_some_and(|error| error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
}
