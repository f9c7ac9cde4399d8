//! Which Deployments a command is about.

use anyhow::Result;

use crate::cluster::Client;

#[derive(Clone, Debug)]
pub struct Target {
    pub namespace: String,
    pub name: String,
}

#[derive(clap::Args, Debug, Default)]
pub struct Targets {
    /// Deployments: api, deploy/api, deployment api or deployments.apps/api
    #[arg(value_name = "TARGET")]
    pub words: Vec<String>,
}

/// Targets as the user named them, before the cluster is asked.
pub struct Wanted(Vec<String>);

impl Targets {
    pub fn parse(&self) -> Result<Wanted> {
        Wanted::from_words(&self.words)
    }
}

impl Wanted {
    pub fn from_words(words: &[String]) -> Result<Self> {
        Ok(Self(words.iter().filter_map(|word| word.rsplit('/').next()).map(Into::into).collect()))
    }

    pub async fn resolve(&self, client: &Client) -> Result<Vec<Target>> {
        let namespace = &client.identity().namespace;
        Ok(self.0.iter().map(|name| Target { namespace: namespace.clone(), name: name.clone() }).collect())
    }

    /// The one Deployment named, or an error.
    pub async fn resolve_one(&self, client: &Client) -> Result<Target> {
        self.resolve(client).await?.pop().ok_or_else(|| anyhow::anyhow!("name a Deployment"))
    }
}
