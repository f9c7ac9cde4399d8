//! Carries a request to the server with the user's credentials, and its reply back.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use kube::config::AuthInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::address::Scheme;
use super::login::{Credential, Login};
use super::options::{ConnectOptions, given};
use super::pool::{Lease, Pool};
use super::route::{CHECK_NETWORK, Route};
use super::settings::{self, Settings};
use super::terminal::Terminal;
use super::{proxy, tls::Trust};
use crate::cluster::{ApiError, Failure, Request};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Transport {
    route: Route,
    login: Arc<Login>,
    pool: Pool,
    headers: HeaderMap,
    /// `--request-timeout`, where zero means none.
    request_timeout: Option<Duration>,
    last_heard: Mutex<SystemTime>,
}

pub struct Body {
    incoming: Incoming,
    lease: Option<Lease>,
    transport: Arc<Transport>,
}

impl Transport {
    pub async fn new(options: &ConnectOptions, settings: Settings) -> Result<Arc<Self>> {
        let cluster = &settings.cluster.value;
        let insecure = cluster.insecure_skip_tls_verify == Some(true);
        let trust = match settings.server.scheme {
            Scheme::Https if !insecure => settings
                .authority()
                .and_then(|authority| Trust::new(authority.as_deref()))
                .with_context(|| format!("cannot connect to {}", settings.server))?,
            _ => Trust::anyone(),
        };
        let proxy = proxy::choose(&settings.server, given(&cluster.proxy_url), settings::env)?;
        let proxy_trust = || if insecure { Ok(Trust::anyone()) } else { trust.clone().and_system_roots() };
        let route = Route::new(settings.server.clone(), proxy, proxy_trust)?
            .described(settings.context.as_deref())
            .expecting_name(given(&cluster.tls_server_name));
        let mut headers = impersonation(&settings.user.value).context("cannot impersonate that user or group")?;
        if !route.is_local() && cluster.disable_compression != Some(true) {
            headers.insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static("gzip"));
        }
        let login = Login::start(options, settings, trust).await?;
        Ok(Arc::new(Self {
            route,
            login,
            pool: Pool::default(),
            headers,
            request_timeout: options.request_timeout,
            last_heard: Mutex::new(SystemTime::now()),
        }))
    }

    /// The server, the context and the proxy, for messages.
    pub fn description(&self) -> &str {
        &self.route.description
    }

    pub fn terminal(&self) -> &Terminal {
        &self.login.terminal
    }

    pub fn last_heard(&self) -> SystemTime {
        *self.last_heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hear(&self) {
        *self.last_heard.lock().unwrap_or_else(PoisonError::into_inner) = SystemTime::now();
    }

    pub fn unanswered(&self) -> ApiError {
        let server = &self.route.description;
        let message = match self.login.is_busy() {
            true => format!("waiting for the login to {server} to finish"),
            false => format!("no answer from {server}. {CHECK_NETWORK}"),
        };
        ApiError::new(Failure::Lost, message)
    }

    pub fn drop_connections(&self) {
        self.pool.clear();
    }

    /// Sends once, or twice if the first was answered 401: that comes before anything is done.
    pub async fn send(self: &Arc<Self>, request: &Request) -> Result<Response<Body>, ApiError> {
        let credential = self.login.current().await;
        let response = self.send_as(&credential, request).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(renewed) = self.login.replace(&credential).await?
        {
            return self.send_as(&renewed, request).await;
        }
        Ok(response)
    }

    /// Bounds a wait for the server. Without `--request-timeout`, a large body gets `scale` times the usual.
    pub async fn in_time<T>(&self, scale: u32, wait: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let limit = self.request_timeout.unwrap_or(REQUEST_TIMEOUT * scale);
        if limit.is_zero() {
            return wait.await;
        }
        tokio::time::timeout(limit, wait).await.unwrap_or_else(|_| {
            self.pool.clear();
            Err(self.route.lost_because((format!("no answer in {}", humantime::format_duration(limit)), CHECK_NETWORK)))
        })
    }

    async fn send_as(self: &Arc<Self>, credential: &Credential, request: &Request) -> Result<Response<Body>, ApiError> {
        let mut message = self.message(credential, request)?;
        loop {
            // A write gets a new connection: if an idle one proved dead, nobody could say whether it was made.
            let idle = if request.method == Method::GET { self.pool.take(&credential.tls) } else { None };
            let is_new = idle.is_none();
            let mut lease = match idle {
                Some(lease) => lease,
                None => {
                    let patience = self.request_timeout.filter(|limit| !limit.is_zero()).unwrap_or(CONNECT_TIMEOUT);
                    self.pool.adopt(self.route.connect(&credential.tls, patience).await?, &credential.tls)
                }
            };
            let sender = &mut lease.connection.sender;
            let exchange = async {
                // Any failure here shows again below, with the request handed back.
                let _ = sender.ready().await;
                Ok(sender.try_send_request(message).await)
            };
            let mut error = match self.in_time(1, exchange).await? {
                Ok(response) => {
                    self.hear();
                    if response.status() != StatusCode::UNAUTHORIZED {
                        credential.mark_accepted();
                    }
                    return Ok(response.map(|incoming| Body { incoming, lease: Some(lease), transport: self.clone() }));
                }
                Err(error) => error,
            };
            match error.take_message() {
                Some(unsent) if !is_new => message = unsent,
                Some(_) => return Err(ApiError { failure: Failure::Unreachable, ..self.route.lost(error.error()) }),
                None => {
                    self.pool.clear();
                    return Err(self.route.lost(error.error()));
                }
            }
        }
    }

    fn message(&self, credential: &Credential, request: &Request) -> Result<http::Request<Full<Bytes>>, ApiError> {
        let mut builder = self.route.request(&request.method, &request.uri()).header(header::ACCEPT, request.accept);
        for (name, value) in &self.headers {
            builder = builder.header(name, value);
        }
        if let Some(authorization) = &credential.authorization {
            builder = builder.header(header::AUTHORIZATION, authorization);
        }
        match &request.body {
            Some((content_type, body)) => builder.header(header::CONTENT_TYPE, *content_type).body(body.clone().into()),
            None => builder.body(Full::default()),
        }
        .map_err(|error| ApiError::new(Failure::Unreachable, format!("cannot build the request: {error}")))
    }
}

impl Body {
    /// The next bytes as they came, or `None` at a clean end. Nothing is lost if the wait is abandoned.
    pub async fn next(&mut self) -> Result<Option<Bytes>, ApiError> {
        while let Some(frame) = self.incoming.frame().await {
            if let Ok(data) = frame.map_err(|error| self.transport.route.lost(&error))?.into_data() {
                self.transport.hear();
                return Ok(Some(data));
            }
        }
        if let Some(lease) = self.lease.take() {
            self.transport.pool.give_back(lease);
        }
        Ok(None)
    }
}

fn impersonation(user: &AuthInfo) -> Result<HeaderMap> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &String| -> Result<()> {
        headers.try_append(HeaderName::try_from(format!("impersonate-{name}"))?, value.try_into()?)?;
        Ok(())
    };
    user.impersonate.iter().try_for_each(|name| add("user", name))?;
    user.impersonate_uid.iter().try_for_each(|uid| add("uid", uid))?;
    user.impersonate_groups.iter().flatten().try_for_each(|group| add("group", group))?;
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        values.iter().try_for_each(|value| add(&format!("extra-{}", utf8_percent_encode(key, ESCAPED)), value))?;
    }
    Ok(headers)
}
