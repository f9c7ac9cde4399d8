//! Carries a request to the server with the user's credentials.

use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Request, Response, StatusCode, header};

use super::address::Scheme;
use super::handover::{Handover, Pinned};
use super::login::{Credential, Login};
use super::options::{ConnectOptions, given};
use super::pool::Pool;
use super::route::Route;
use super::settings::{self, Settings};
use super::terminal::Terminal;
use super::{proxy, tls::Trust};
use crate::cluster::ApiError;
use crate::cluster::reply::Body;

/// What lies under a client: the network, or a script in tests.
pub trait Transport: Send + Sync {
    /// Waits for the reply's headers.
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, ApiError>>;
    /// Makes later requests open new connections.
    fn reconnect(&self);
    fn is_logging_in(&self) -> bool;
    /// The server, the context and the proxy, for messages.
    fn description(&self) -> &str;
    fn terminal(&self) -> &Terminal;
    /// The connection for another program. It may have to log in first.
    fn handover(&self) -> BoxFuture<'_, Result<Handover>> {
        Box::pin(async { anyhow::bail!("there is no server to hand over") })
    }
}

pub struct Network {
    login: Arc<Login>,
    pool: Pool,
    pinned: Pinned,
}

impl Network {
    pub async fn new(options: &ConnectOptions, settings: Settings) -> Result<Self> {
        let cluster = &settings.cluster.value;
        let insecure = cluster.insecure_skip_tls_verify == Some(true);
        let unreachable = || format!("cannot connect to {}", settings.server);
        let checks_server = settings.server.scheme == Scheme::Https && !insecure;
        let authority = if checks_server { settings.authority().with_context(unreachable)? } else { None };
        let trust =
            if checks_server { Trust::new(authority.as_deref()).with_context(unreachable)? } else { Trust::anyone() };
        let pinned = Pinned::new(&settings, authority.as_deref());
        let proxy = proxy::choose(&settings.server, given(&cluster.proxy_url), settings::env)?;
        let proxy_trust = || if insecure { Ok(Trust::anyone()) } else { trust.clone().and_system_roots() };
        let route = Route::new(settings.server.clone(), proxy, proxy_trust)?
            .described(settings.context.as_deref())
            .expecting_name(given(&cluster.tls_server_name));
        let login = Login::start(options, settings, trust).await?;
        Ok(Self { login, pinned, pool: Pool::new(route, options.request_timeout) })
    }

    async fn send_as(&self, credential: &Credential, mut request: Request<Bytes>) -> Result<Response<Body>, ApiError> {
        if let Some(authorization) = &credential.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        let response = self.pool.send(&credential.tls, request).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            credential.mark_accepted();
        }
        Ok(response)
    }
}

impl Transport for Network {
    /// Sends once, or twice if the first was answered 401: that comes before anything is done.
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, ApiError>> {
        Box::pin(async move {
            let credential = self.login.current().await;
            let response = self.send_as(&credential, request.clone()).await?;
            if response.status() == StatusCode::UNAUTHORIZED
                && let Some(renewed) = self.login.replace(&credential).await?
            {
                return self.send_as(&renewed, request).await;
            }
            Ok(response)
        })
    }

    fn reconnect(&self) {
        self.pool.clear();
    }

    fn is_logging_in(&self) -> bool {
        self.login.is_busy()
    }

    fn description(&self) -> &str {
        &self.pool.route.description
    }

    fn terminal(&self) -> &Terminal {
        &self.login.terminal
    }

    fn handover(&self) -> BoxFuture<'_, Result<Handover>> {
        Box::pin(async { self.pinned.with(&self.login.lasting().await) })
    }
}
