//! The command line: a file per subcommand.

mod deprecations;
mod exit;
mod output;
mod report;
mod status;
mod target;
mod values;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::cluster::ConnectOptions;
use exit::Exit;
pub use output::table;

/// Watch a Kubernetes Deployment roll out, and undo it when it goes wrong.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: ConnectOptions,
}

#[derive(Subcommand)]
enum Command {
    Status(status::Args),
    Values(Box<values::Args>),
    Deprecations(deprecations::Args),
}

pub fn run() -> ExitCode {
    let mut cli = Cli::parse();
    cli.connection.on_warning = Some(|warning| output::note(&format!("Warning: {warning}")));
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return exit::report(&error.into()).into(),
    };
    let result = runtime.block_on(dispatch(cli));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result.unwrap_or_else(|error| exit::report(&error)).into()
}

async fn dispatch(cli: Cli) -> anyhow::Result<Exit> {
    let connection = &cli.connection;
    match cli.command {
        Command::Status(args) => status::run(args, connection).await,
        Command::Values(args) => values::run(*args, connection).await,
        Command::Deprecations(args) => deprecations::run(args, connection).await,
    }
}
