//! Turns a kubeconfig and kubectl's connection flags into a client.
//!
//! kube's own way to do this differs from kubectl's where it matters here: it runs login plugins several times and over
//! the screen, keeps a refused token, and reads `KUBECONFIG` and `NO_PROXY` by other rules.

mod address;
mod destination;
mod handover;
mod kubeconfig;
mod kuberc;
mod login;
mod oidc;
mod options;
mod plugin;
mod pool;
mod proxy;
mod route;
mod settings;
mod socket;
mod terminal;
mod tls;
mod tokens;
mod transport;

use std::sync::Arc;

use anyhow::Result;
use http::{HeaderValue, header};

use super::client::{Client, Identity};
pub use destination::Destination;
pub(super) use handover::Handover;
pub use options::ConnectOptions;
pub(super) use route::CHECK_NETWORK;
use settings::Settings;
#[cfg(test)]
pub(super) use terminal::Terminal;
pub use terminal::TerminalRequest;
use transport::Network;
pub(super) use transport::Transport;

const USER_AGENT: &str = concat!("rolltop/", env!("CARGO_PKG_VERSION"));

/// Logs in if need be, and sends nothing to the API server.
pub async fn connect(options: &ConnectOptions) -> Result<Client> {
    let settings = Settings::resolve(options, &kubeconfig::load(options)?)?;
    let server = settings.server.to_string();
    crate::command::set_connection(options.kubectl_flags(settings.context.as_deref(), &server));
    let identity = Identity {
        context: settings.label.clone(),
        namespace: settings.namespace.clone(),
        namespace_given: options::given(&options.namespace).is_some(),
        options: options.clone(),
    };
    let mut config = kube::Config::new(server.parse()?);
    config.auth_info = settings.user.value.clone();
    config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
    config.disable_compression = settings.cluster.value.disable_compression == Some(true);
    config.read_timeout = options.request_timeout;
    Client::new(&config, Arc::new(Network::new(options, settings).await?), identity, options.on_warning)
}

/// The kubeconfig's contexts, in order of name, or none if it cannot be read. Runs no plugin.
pub fn context_names(options: &ConnectOptions) -> Vec<String> {
    kubeconfig::load(options).map(|config| config.contexts.into_keys().collect()).unwrap_or_default()
}
