//! `rolltop [TARGET]`: the dashboard.

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};
use clap::Parser;

use super::exit::Usage;
use super::target::{self, Targets, Wanted};
use super::{Exit, check, output, record, status};
use crate::cluster::{self, ConnectOptions, Link};
use crate::driver::Driver;
use crate::recording::Recorder;
use crate::release_driver::ReleaseDriver;
use crate::rollout::model::Kind;
use crate::rollout::report::release::{Membership, Subject};
use crate::tui::state::{Mode, Session};
use crate::tui::view::Theme;
use crate::tui::{self, Ending, Listing, Setup, Start};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// List the workloads of every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["words", "files"])]
    all_namespaces: bool,
    #[command(flatten)]
    pub check: check::Args,
    #[command(flatten)]
    pub record: record::Args,
}

impl Args {
    /// Whether it says which workloads are meant.
    pub fn selects(&self) -> bool {
        self.all_namespaces || self.targets.given()
    }
}

/// How the dashboard looks, whatever feeds it.
#[derive(clap::Args, Clone, Copy)]
pub struct Looks {
    /// Draw with ASCII characters only
    #[arg(long, global = true)]
    ascii: bool,
}

impl Looks {
    pub fn theme(self) -> Theme {
        Theme { colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()), ascii: self.ascii }
    }
}

/// Whether there is a screen to draw on.
pub fn has_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// The command that `rollout undo api` or `stauts api` is a slip for.
fn meant_command(words: &[String]) -> Option<String> {
    let [first, second, ..] = words else { return None };
    let typed = match first.as_str() {
        "rollout" => second,
        "rollback" => "undo",
        first => first,
    };
    let cli = super::command();
    let mut names = cli.get_subcommands().map(clap::Command::get_name);
    names.find(|name| strsim::damerau_levenshtein(name, typed) <= name.len() / 5).map(String::from)
}

pub async fn run(args: Args, connection: &ConnectOptions, looks: Looks, readonly: bool) -> Result<Exit> {
    if let Some(command) = meant_command(&args.targets.words) {
        bail!(Usage(format!("there is no such command; did you mean rolltop {command}? A Deployment is deploy/NAME")));
    }
    let is_list = args.all_namespaces || !args.targets.given();
    if args.check.given() && is_list {
        bail!(Usage("--check needs a target, as in: rolltop deploy/api --check COMMAND".into()));
    }
    if !has_terminal() {
        let mut status = status::Args::parse_from(["status"]);
        if is_list {
            ensure!(!args.record.given(), Usage("the list is not recorded; name what to record".into()));
            let link = Link::new(cluster::connect(connection).await?);
            let namespace = (!args.all_namespaces).then(|| link.client.identity().namespace.clone());
            return status::list(&status, &link, &listing(args.targets.parse()?, namespace)).await;
        }
        status.targets = args.targets;
        status.record = args.record;
        status.check = args.check;
        return status::run(status, connection, readonly).await;
    }
    let wanted = args.targets.parse()?;
    let link = Link::new(cluster::connect(connection).await?);
    let identity = link.client.identity();
    let recorder = args.record.always(record::origin(&link))?;
    let start = start(&args, wanted, &link, &recorder).await.inspect_err(|_| recorder.finish())?;
    let session = Session { context: identity.context.clone(), mode: Mode::Live, readonly };
    let setup = Setup {
        session,
        theme: looks.theme(),
        link: Some(link.clone()),
        caveats: Vec::new(),
        recorder: Some(recorder.clone()),
    };
    let ending = tui::run(start, setup).await;
    record::finish(&recorder);
    match ending? {
        Ending::Quit => Ok(Exit::Done),
        Ending::AfterWrite(Ok(done)) => Ok(output::print(&done).map(|()| Exit::Done)?),
        Ending::AfterWrite(Err(why)) => bail!(why),
        Ending::NoRollout(report) => Err(target::no_verdict(&link.client, &report).await),
        Ending::NoList(why) => bail!(why),
    }
}

/// `namespace` is None for all of them.
pub fn listing(wanted: Wanted, namespace: Option<String>) -> Listing {
    match wanted {
        Wanted::Matching(kinds, labels) if namespace.is_some() => Listing { kinds, namespace, labels },
        Wanted::Matching(_, labels) => Listing { kinds: Kind::ALL.into(), namespace, labels },
        _ => Listing { kinds: Kind::ALL.into(), namespace, labels: String::new() },
    }
}

/// The list, one workload, or several as one release.
async fn start(args: &Args, wanted: Wanted, link: &Link, recorder: &Recorder) -> Result<Start> {
    let namespace = link.client.identity().namespace.clone();
    let checker = args.check.start();
    let checked = move |driver: Driver| driver.checked(checker.as_ref());
    let membership = match &wanted {
        _ if args.all_namespaces => return Ok(Start::List(listing(wanted, None))),
        Wanted::Release(name) => {
            let driver = target::follow_release(link, &target::release_id(link, name), Some(recorder), checked);
            return Ok(Start::Release(driver.into()));
        }
        Wanted::Matching(kinds, labels) if !labels.is_empty() => match wanted.find(&link.client).await? {
            found if found.len() > 1 || args.check.given() => cluster::members::of_selector(link, kinds, labels, found),
            _ => return Ok(Start::List(listing(wanted, Some(namespace)))),
        },
        Wanted::Nothing | Wanted::Matching(..) => return Ok(Start::List(listing(wanted, Some(namespace)))),
        Wanted::Named(_) | Wanted::InFiles(..) => match wanted.resolve(&link.client).await?.as_slice() {
            [target] => return Ok(Start::Rollout(checked(wanted.follow(link, target)).into())),
            targets => tokio::sync::watch::channel(Membership::of(targets.into())).1,
        },
    };
    let (subject, clock, link) = (Subject { namespace, name: args.targets.title() }, link.clock.clone(), link.clone());
    let start = move |target: &_| checked(wanted.follow(&link, target));
    Ok(Start::Release(ReleaseDriver::new(subject, membership, clock, Some(recorder), start).into()))
}
