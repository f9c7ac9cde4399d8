//! `rolltop status`.

use super::{Exit, output, target::Targets};
use crate::cluster::{self, ConnectOptions};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
}

pub async fn run(args: Args, connection: &ConnectOptions) -> anyhow::Result<Exit> {
    let wanted = args.targets.parse()?;
    let client = cluster::connect(connection).await?;
    for target in wanted.resolve(&client).await? {
        let request = cluster::Resource::DEPLOYMENTS.get(&target.namespace, &target.name);
        output::json(&client.json::<serde_json::Value>(request).await?)?;
    }
    Ok(Exit::Done)
}
