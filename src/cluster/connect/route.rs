//! Opens a connection to a server, through a proxy if there is one, and says what to try when that fails.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper::rt;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::legacy::connect::{self as legacy, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tower::ServiceExt;

use super::address::{Address, Scheme};
use super::proxy::Proxy;
use super::settings;
use super::socket::{AwaitedReplies, Silence, Socket};
use super::tls::{self, Trust};
use crate::cluster::{ApiError, Failure};

pub const CHECK_NETWORK: &str = "Check the network or VPN, and that the cluster is up";

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// What went wrong, and what to try.
type Problem = (String, &'static str);

/// A connection that is ready for HTTP.
pub struct Connection {
    stream: TokioIo<Box<dyn Stream>>,
    pub is_http2: bool,
    /// It ends at an HTTP proxy, which must be sent whole URLs.
    is_proxied: bool,
    silence: Silence,
}

impl legacy::Connection for Connection {
    fn connected(&self) -> legacy::Connected {
        let connected = legacy::Connected::new().proxy(self.is_proxied);
        if self.is_http2 { connected.negotiated_h2() } else { connected }
    }
}

impl rt::Read for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: rt::ReadBufCursor) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if self.is_http2 { self.silence.limit(read, cx) } else { read }
    }
}

impl rt::Write for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

pub struct Route {
    pub server: Address,
    server_name: String,
    proxy: Option<Proxy>,
    proxy_tls: Option<Arc<ClientConfig>>,
    /// The server, the context and the proxy, for messages.
    pub description: String,
    pub awaited: AwaitedReplies,
}

impl Route {
    pub fn new(server: Address, proxy: Option<Proxy>, proxy_trust: impl FnOnce() -> Result<Trust>) -> Result<Self> {
        let proxy_tls = match &proxy {
            Some(proxy) if proxy.address.scheme == Scheme::Https => Some(proxy_trust()?.config(None)?),
            _ => None,
        };
        let (server_name, awaited) = (server.host.clone(), AwaitedReplies::default());
        let route = Self { server_name, description: String::new(), server, proxy, proxy_tls, awaited };
        Ok(route.described(None))
    }

    pub fn described(self, context: Option<&str>) -> Self {
        let context = context.map_or(String::new(), |name| format!(" (context {name})"));
        let through = self.proxy.as_ref().map(|proxy| format!(" through {} ({})", proxy.address, proxy.source));
        Self { description: format!("{}{context}{}", self.server, through.unwrap_or_default()), ..self }
    }

    pub fn expecting_name(self, name: Option<&str>) -> Self {
        Self { server_name: name.map_or(self.server_name, Into::into), ..self }
    }

    /// Plain HTTP is not tunnelled: each request goes to the proxy itself.
    fn http_proxy(&self) -> Option<&Address> {
        let proxy = &self.proxy.as_ref()?.address;
        (self.server.scheme == Scheme::Http && proxy.scheme != Scheme::Socks5).then_some(proxy)
    }

    pub fn add_proxy_login(&self, headers: &mut HeaderMap) {
        if let Some(proxy) = self.http_proxy() {
            add_login(headers, proxy);
        }
    }

    pub async fn connect(&self, tls: &ClientConfig, patience: Duration) -> Result<Connection, ApiError> {
        let attempt = tokio::time::timeout(patience, self.handshake(tls, patience)).await;
        attempt.map_err(|_| self.silent(patience))?.map_err(|problem| self.unreachable(problem))
    }

    /// The error for a connection that was not made in time.
    pub fn silent(&self, patience: Duration) -> ApiError {
        self.unreachable((format!("no answer in {}", humantime::format_duration(patience)), CHECK_NETWORK))
    }

    fn unreachable(&self, (cause, advice): Problem) -> ApiError {
        ApiError::new(Failure::Unreachable, format!("cannot reach {}: {cause}. {advice}", self.description))
    }

    /// The error for a connection that failed after a request may have gone out.
    pub fn lost(&self, error: &(dyn Error + 'static)) -> ApiError {
        let (cause, advice) = explain(error);
        ApiError::new(Failure::Lost, format!("lost contact with {}: {cause}. {advice}", self.description))
    }

    async fn handshake(&self, tls: &ClientConfig, patience: Duration) -> Result<Connection, Problem> {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        // It shares this among a name's addresses, so that a dead one leaves time for the next.
        tcp.set_connect_timeout(Some(patience));
        let mut stream = match &self.proxy {
            None => self.socket(tcp.oneshot(uri(&self.server)?).await.map_err(|e| explain(&e))?),
            Some(proxy) => self.through(&proxy.address, tcp).await?,
        };
        let mut is_http2 = false;
        if self.server.scheme == Scheme::Https {
            let mut tls = tls.clone();
            // client-go's switch, for a gateway that mishandles HTTP/2.
            if settings::env("DISABLE_HTTP2").is_none() {
                tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
            }
            let secured = secure(stream, &self.server_name, &Arc::new(tls)).await?;
            is_http2 = secured.get_ref().1.alpn_protocol() == Some(b"h2");
            stream = Box::new(secured);
        }
        Ok(Connection {
            stream: TokioIo::new(stream),
            is_http2,
            is_proxied: self.http_proxy().is_some(),
            silence: Silence::new(),
        })
    }

    fn socket(&self, stream: TokioIo<TcpStream>) -> Box<dyn Stream> {
        // rustls alone would read 4 KiB with each system call.
        Box::new(BufReader::with_capacity(32 << 10, Socket::new(stream.into_inner(), &self.awaited)))
    }

    async fn through(&self, proxy: &Address, tcp: HttpConnector) -> Result<Box<dyn Stream>, Problem> {
        const CHECK_PROXY: &str = "Check that the proxy is running, and the setting that names it";
        let at_proxy = |(cause, _): Problem| (format!("the proxy: {cause}"), CHECK_PROXY);
        let stream = tcp.oneshot(uri(proxy)?).await.map_err(|e| at_proxy(explain(&e)))?;
        if proxy.scheme == Scheme::Socks5 {
            let mut stream = Some(stream);
            let opened = tower::service_fn(move |_| std::future::ready(stream.take().context("already in use")));
            let mut socks = SocksV5::new(uri(proxy)?, opened);
            if let Some((user, password)) = proxy.login.clone() {
                socks = socks.with_auth(user, password);
            }
            let stream = socks.oneshot(uri(&self.server)?).await;
            let advice = "Check the proxy's login, and that the proxy can reach the server";
            return Ok(self.socket(stream.map_err(|error| (error.to_string(), advice))?));
        }
        let mut stream = self.socket(stream);
        if let Some(tls) = &self.proxy_tls {
            stream = Box::new(secure(stream, &proxy.host, tls).await.map_err(at_proxy)?);
        }
        if self.server.scheme == Scheme::Http {
            return Ok(stream);
        }
        match tunnel(stream, proxy, &self.server).await.map_err(|e| at_proxy(explain(&*e)))? {
            Ok(stream) => Ok(stream),
            Err(StatusCode::PROXY_AUTHENTICATION_REQUIRED) => {
                Err(("the proxy wants a login (407)".into(), "Write its URL as http://USER:PASSWORD@HOST:PORT"))
            }
            Err(status) => Err((
                format!("the proxy answered {status}"),
                "Check that the proxy may reach the server, or go around it (NO_PROXY, or no proxy-url)",
            )),
        }
    }
}

fn uri(address: &Address) -> Result<Uri, Problem> {
    format!("http://{}", address.host_and_port()).parse().map_err(|_| ("bad address".into(), "Check the URL"))
}

fn add_login(headers: &mut HeaderMap, proxy: &Address) {
    if let Some(login) = proxy.basic_login().and_then(|login| HeaderValue::try_from(login).ok()) {
        headers.insert(header::PROXY_AUTHORIZATION, login);
    }
}

async fn secure<S: Stream>(stream: S, name: &str, tls: &Arc<ClientConfig>) -> Result<TlsStream<S>, Problem> {
    let name = ServerName::try_from(name.to_owned())
        .map_err(|_| (format!("\"{name}\" is not a host name"), "Check the address and tls-server-name"))?;
    TlsConnector::from(tls.clone()).connect(name, stream).await.map_err(|e| explain(&e))
}

/// Asks an HTTP proxy for a tunnel. hyper-util's own does not tell the status of a refusal.
async fn tunnel(
    stream: Box<dyn Stream>,
    proxy: &Address,
    server: &Address,
) -> Result<Result<Box<dyn Stream>, StatusCode>> {
    let target = server.host_and_port();
    let mut request = http::Request::connect(&target).header(header::HOST, &target).body(Full::<Bytes>::default())?;
    add_login(request.headers_mut(), proxy);
    let (mut sender, driver) = http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(driver.with_upgrades());
    let reply = sender.send_request(request).await?;
    if !reply.status().is_success() {
        return Ok(Err(reply.status()));
    }
    Ok(Ok(Box::new(TokioIo::new(hyper::upgrade::on(reply).await?))))
}

fn explain(error: &(dyn Error + 'static)) -> Problem {
    const CLOSED: &str = "the connection was closed";
    if error.to_string() == "dns error" {
        return ("its name does not resolve".into(), "Check the address, and the network or VPN");
    }
    let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    if let Some(error) = root.downcast_ref::<hyper::Error>() {
        return match error.is_parse() {
            true => ("it does not speak HTTP".into(), "Check the port, and whether it should be https://"),
            false => (CLOSED.into(), CHECK_NETWORK),
        };
    }
    if let Some(error) = root.downcast_ref::<h2::Error>() {
        return (if error.is_reset() { "the request was reset" } else { CLOSED }.into(), CHECK_NETWORK);
    }
    if root.is::<tokio::time::error::Elapsed>() {
        return ("no answer".into(), CHECK_NETWORK);
    }
    let Some(error) = root.downcast_ref::<io::Error>() else { return (root.to_string(), CHECK_NETWORK) };
    if let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
        return tls::explain(error);
    }
    match error.kind() {
        ErrorKind::ConnectionRefused => {
            ("connection refused".into(), "Check that the cluster, or the tunnel to it, is up and the port is right")
        }
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe => (CLOSED.into(), CHECK_NETWORK),
        kind @ (ErrorKind::ConnectionReset
        | ErrorKind::TimedOut
        | ErrorKind::HostUnreachable
        | ErrorKind::NetworkUnreachable) => (kind.to_string(), CHECK_NETWORK),
        _ => (error.to_string(), CHECK_NETWORK),
    }
}
