//! `rolltop completions`, and the answers to the shell's questions as someone types.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};
use clap_complete::engine::{self, ArgValueCompleter, CompletionCandidate};
use clap_complete::env::{CompleteEnv, Shells};

use super::{Cli, Exit};
use crate::cluster::{self, ApiError, Client, ConnectOptions};
use crate::rollout::model::Kind;
use crate::text;

/// Set by the script when it calls back.
const VARIABLE: &str = "ROLLTOP_COMPLETE";
/// A shell that hangs on Tab is worse than one that offers nothing.
const PATIENCE: Duration = Duration::from_secs(2);

/// Print a script that completes commands, flags, contexts, namespaces and workloads
///
/// Load it from your shell's start-up file, as in: source <(rolltop completions bash)
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "SHELL", value_parser = ["bash", "elvish", "fish", "powershell", "zsh"])]
    shell: String,
}

pub fn run(args: &Args) -> Result<Exit> {
    let shells = Shells::builtins();
    let shell = shells.completer(&args.shell).context("that shell is not supported")?;
    shell.write_registration(VARIABLE, "rolltop", "rolltop", "rolltop", &mut std::io::stdout())?;
    Ok(Exit::Done)
}

/// The words to complete, if kubectl is asking. It runs a link of this name, with the words after `kubectl rolltop`.
fn words_from_kubectl() -> Option<Vec<OsString>> {
    let mut words = std::env::args_os();
    let is_kubectl = Path::new(&words.next()?).file_stem()? == "kubectl_complete-rolltop";
    is_kubectl.then(|| [OsString::from("rolltop")].into_iter().chain(words).collect())
}

/// The line so far, from the program's name on. The shell's script passes it after `--`.
fn line() -> Vec<OsString> {
    words_from_kubectl().unwrap_or_else(|| std::env::args_os().skip_while(|word| word != "--").skip(1).collect())
}

/// If this is kubectl or the shell's script calling back, answers it and exits.
pub fn answer_shell() {
    if let Some(words) = words_from_kubectl() {
        let (last, folder) = (words.len() - 1, std::env::current_dir().ok());
        let found = engine::complete(&mut with_completers(Cli::command()), words, last, folder.as_deref());
        let names = found.iter().flatten().map(|candidate| candidate.get_value().to_string_lossy().into_owned());
        // The last line is Cobra's directive: offer no files besides these.
        let _ = super::output::print_verbatim(&names.chain([":4".into()]).collect::<Vec<_>>().join("\n"));
        std::process::exit(0);
    }
    CompleteEnv::with_factory(|| with_completers(Cli::command())).var(VARIABLE).complete();
}

fn with_completers(command: clap::Command) -> clap::Command {
    let attach = |arg: clap::Arg| {
        let names: fn(&str) -> Vec<String> = match arg.get_id().as_str() {
            "context" => |_| cluster::context_names(&connection()),
            "namespace" => |_| ask(async |client| cluster::find::namespaces(client).await),
            _ if arg.get_value_names().is_some_and(|names| names == ["TARGET"]) => workloads,
            _ => return arg,
        };
        arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            let typed = typed.to_string_lossy();
            let fitting =
                names(&typed).into_iter().filter(|name| name.starts_with(&*typed) && !name.contains(text::is_unsafe));
            fitting.map(CompletionCandidate::new).collect()
        }))
    };
    command.mut_args(attach).mut_subcommands(with_completers)
}

/// Of the kind before the slash, or else of the kind that is the word before.
fn workloads(typed: &str) -> Vec<String> {
    let prefix = typed.rfind('/').map_or("", |slash| &typed[..=slash]);
    let earlier = || line().into_iter().find_map(|word| Kind::named(word.to_str().filter(|word| *word != typed)?));
    let kind = Kind::named(prefix.trim_end_matches('/')).or_else(earlier).unwrap_or_default();
    let found =
        ask(async |client| cluster::find::workloads(client, kind, Some(&client.identity().namespace), "").await);
    found.into_iter().map(|target| format!("{prefix}{}", target.name)).collect()
}

/// The connection flags on the line so far.
fn connection() -> ConnectOptions {
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(line()).ok();
    matches.and_then(|matches| ConnectOptions::from_arg_matches(&matches).ok()).unwrap_or_default()
}

fn ask<T>(question: impl AsyncFnOnce(&Client) -> Result<Vec<T>, ApiError>) -> Vec<T> {
    let options = ConnectOptions { unattended: true, ..connection() };
    let answer = async { question(&cluster::connect(&options).await.ok()?).await.ok() };
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return Vec::new() };
    let answer = runtime.block_on(async { tokio::time::timeout(PATIENCE, answer).await.ok()? });
    runtime.shutdown_background();
    answer.unwrap_or_default()
}
