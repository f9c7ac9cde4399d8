//! Where some connection flags lead.

use anyhow::Result;

use super::settings::Settings;
use super::{ConnectOptions, kubeconfig};

#[derive(Clone, Debug)]
pub struct Destination {
    pub context: Option<String>,
    pub server: String,
    pub namespace: String,
}

impl Destination {
    /// Reads the kubeconfig. It runs no plugin, and sends nothing.
    pub fn of(options: &ConnectOptions) -> Result<Self> {
        let Settings { context, server, namespace, .. } = Settings::resolve(options, &kubeconfig::load(options)?)?;
        Ok(Self { context, server: server.to_string(), namespace })
    }
}
