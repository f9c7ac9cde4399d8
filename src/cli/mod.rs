//! The command line: a file per subcommand.

mod check;
mod completions;
mod dashboard;
mod demo;
mod deploy;
mod deprecations;
mod diff;
mod exit;
mod export;
mod history;
mod man;
mod manifests;
mod output;
mod overview;
mod plan;
mod record;
mod recorded;
mod replay;
mod report;
mod revision;
mod screen;
mod status;
mod target;
mod undo;
mod values;
mod writes;
mod writing;

use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::cluster::ConnectOptions;
use exit::Exit;
use writes::Verb;

const READ_ONLY: &str = "read-only mode forbids every write; drop --readonly, or unset ROLLTOP_READONLY";

/// Watch a Kubernetes rollout, and undo it when it goes wrong.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    dashboard: dashboard::Args,
    #[command(flatten)]
    looks: screen::Looks,
    /// Never change anything in the cluster
    #[arg(long, global = true, env = "ROLLTOP_READONLY", value_parser = clap::builder::FalseyValueParser::new())]
    readonly: bool,
    /// Do not mask what looks like a password or a token
    #[arg(long, global = true)]
    show_secrets: bool,
    #[command(flatten)]
    connection: ConnectOptions,
}

#[derive(Subcommand)]
enum Command {
    Status(Box<status::Args>),
    Plan(plan::Args),
    Demo(demo::Args),
    Values(Box<values::Args>),
    Deprecations(deprecations::Args),
    History(history::Args),
    Diff(diff::Args),
    Replay(replay::Args),
    Export(export::Args),
    Undo(undo::Args),
    /// Pause a Deployment or a Rollout, so that changes to its pod template do not roll out
    Pause(writing::Args),
    /// Let a paused workload roll out again
    Resume(writing::Args),
    /// Replace every pod, following the workload's update strategy
    Restart(writing::Args),
    Promote(writes::PromoteArgs),
    Completions(completions::Args),
    /// Print the man page
    Man,
}

/// The command line, under the name by which it was called: as `kubectl-rolltop` it is a kubectl plugin.
fn command() -> clap::Command {
    let called = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let plugin = called.file_stem().is_some_and(|name| name == "kubectl-rolltop");
    let name = if plugin { "kubectl rolltop" } else { "rolltop" };
    Cli::command()
        .bin_name(name)
        .override_usage(format!("{name} [OPTIONS] [TARGET]\n       {name} [OPTIONS] <COMMAND>"))
        .after_help(format!(
            "Examples:\n  \
             {name} demo                       an example rollout; needs no cluster\n  \
             {name} -n shop                    its releases, the worst first, and what changed\n  \
             {name} deploy/api -n shop         one rollout; ? lists the keys, u undoes\n  \
             {name} helm/shop -n shop          the same for a whole Helm release\n  \
             {name} status deploy/api -n shop  for CI: wait, or fail with the cause"
        ))
}

fn duration(text: &str) -> Result<Duration, String> {
    const A_YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
    let duration =
        humantime::parse_duration(text).map_err(|_| "write a number with its unit, such as 90s, 5m or 1h30m")?;
    Ok(duration.min(A_YEAR))
}

pub fn run() -> ExitCode {
    completions::answer_shell();
    let mut cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    if cli.show_secrets {
        crate::secret::show();
    }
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
    let Some(command) = cli.command else {
        cli.dashboard.validate(cli.readonly)?;
        if screen::has_terminal() {
            return dashboard::run(cli.dashboard, connection, cli.looks, cli.readonly).await;
        }
        let dashboard::Args { targets, all_namespaces, check, record, deploy } = cli.dashboard;
        return status::without_a_screen(targets, all_namespaces, check, record, deploy, connection).await;
    };
    if cli.dashboard.record.given() {
        anyhow::bail!(exit::Usage("write --record after the command; status and demo take it".into()));
    }
    if cli.dashboard.check.given() {
        anyhow::bail!(exit::Usage("write --check after the command; only status takes it".into()));
    }
    if cli.dashboard.selects() {
        anyhow::bail!(exit::Usage("write the target, -l, -f, -k, -A or -- after the command".into()));
    }
    match command {
        Command::Status(args) => status::run(*args, connection, cli.readonly).await,
        Command::Plan(args) => plan::run(args, connection).await,
        Command::Demo(args) => demo::run(args, cli.looks, cli.readonly).await,
        Command::Values(args) => values::run(*args, connection).await,
        Command::Deprecations(args) => deprecations::run(args, connection).await,
        Command::History(args) => history::run(args, connection).await,
        Command::Replay(args) => replay::run(args, cli.looks).await,
        Command::Export(args) => export::run(&args, cli.looks).await,
        Command::Diff(args) => diff::run(args, connection).await,
        Command::Undo(_) | Command::Pause(_) | Command::Resume(_) | Command::Restart(_) | Command::Promote(_)
            if cli.readonly =>
        {
            anyhow::bail!(READ_ONLY)
        }
        Command::Completions(args) => completions::run(&args),
        Command::Man => man::run(),
        Command::Undo(args) => undo::run(args, connection).await,
        Command::Pause(args) => writes::run(Verb::Pause, args, connection).await,
        Command::Resume(args) => writes::run(Verb::Resume, args, connection).await,
        Command::Promote(args) => writes::run(Verb::Promote(args.full), args.write, connection).await,
        Command::Restart(args) => writes::run(Verb::Restart, args, connection).await,
    }
}
