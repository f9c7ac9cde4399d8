//! Turns a kubeconfig and kubectl's connection flags into a client.
//!
//! kube supplies the kubeconfig's types. Its client is not used, because it differs from kubectl where it matters here:
//! it retries writes unseen, runs login plugins several times and over the screen, keeps a refused token, reads
//! `KUBECONFIG` and `NO_PROXY` its own way, and cannot tell whether a failed request was sent.

mod address;
mod kubeconfig;
mod login;
mod oidc;
mod options;
mod plugin;
mod pool;
mod proxy;
mod route;
mod settings;
mod terminal;
mod tls;
mod tokens;
mod transport;

use anyhow::Result;

use super::client::{Client, Identity};
pub use options::ConnectOptions;
use settings::Settings;
pub use terminal::TerminalRequest;
pub(super) use transport::{Body, Transport};

/// Logs in if need be, and sends nothing to the API server.
pub async fn connect(options: &ConnectOptions) -> Result<Client> {
    let settings = Settings::resolve(options, &kubeconfig::load(options)?)?;
    let server = settings.server.to_string();
    let kubectl_flags = options.kubectl_flags(settings.context.as_deref(), &server);
    let identity = Identity {
        context: settings.label.clone(),
        namespace: settings.namespace.clone(),
        namespace_given: options::given(&options.namespace).is_some(),
    };
    Ok(Client::new(Transport::new(options, settings).await?, identity, kubectl_flags, options.on_warning))
}

/// The kubeconfig's contexts, in order of name, or none if it cannot be read. Runs no plugin.
pub fn context_names(options: &ConnectOptions) -> Vec<String> {
    kubeconfig::load(options).map(|config| config.contexts.into_keys().collect()).unwrap_or_default()
}
