//! Turns a kubeconfig and kubectl's connection flags into a client.

use std::path::PathBuf;

use anyhow::Result;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::client::{Client, Identity};

/// kubectl's connection flags.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Connection")]
pub struct ConnectOptions {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_name = "NS")]
    pub namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

/// Logs in if need be, and sends nothing to the API server.
pub async fn connect(options: &ConnectOptions) -> Result<Client> {
    let file = match &options.kubeconfig {
        Some(path) => Kubeconfig::read_from(path)?,
        None => Kubeconfig::read()?,
    };
    let context = options.context.clone().or(file.current_context.clone()).unwrap_or_default();
    let choice = KubeConfigOptions { context: options.context.clone(), ..Default::default() };
    let mut config = kube::Config::from_custom_kubeconfig(file, &choice).await?;
    config.default_retry = false;
    let namespace = options.namespace.clone().unwrap_or(config.default_namespace.clone());
    let identity = Identity { context, server: config.cluster_url.to_string(), namespace };
    Ok(Client::new(config.try_into()?, identity))
}
