//! What every command that writes shares: its flags, and the one path from a change to its outcome.

pub mod back;

use std::io::{self, IsTerminal, Write as _};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::time::timeout;

use super::exit::{self, Exit, Interrupted, Usage};
use super::output::{self, Format, Output};
use super::target::Targets;
use crate::change::checks::Checks;
use crate::change::policy::{Consent, Decision, decide};
use crate::change::{self, Change, Checked, Made, Outcome, Reader, preview};
use crate::cluster::{self, ConnectOptions, Link};
use crate::document::Document;
use crate::platform;
use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::text::clean;

/// How long a write waits for checks that can only warn, once those that can block have answered.
const WAIT_FOR_WARNINGS: Duration = Duration::from_secs(5);
/// How long checks may take before the user is told which ones are slow.
const QUIET_WAIT: Duration = Duration::from_secs(2);

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum DryRun {
    /// Make the change
    None,
    /// Only read; do not send the change to the server
    Client,
    /// Ask the server whether it would accept the change
    Server,
}

#[derive(clap::Args)]
#[group(id = "write")]
pub struct Args {
    #[command(flatten)]
    pub targets: Targets,
    /// Show what would happen, and change nothing
    #[arg(long, value_enum, value_name = "HOW", default_value = "none", hide_default_value = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    dry_run: DryRun,
    /// Do not ask for confirmation; needed to change several workloads at once
    #[arg(short, long)]
    yes: bool,
    /// Go ahead even if a check blocks it
    #[arg(long)]
    force: bool,
    /// The name under which the cluster records the write [default: rolltop]
    #[arg(long, value_name = "NAME")]
    field_manager: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn writer(&self) -> Writer {
        let is_attended = !self.yes && io::stdin().is_terminal() && io::stderr().is_terminal();
        let reader = if is_attended { Reader::Person } else { Reader::Script };
        Writer {
            consent: Consent { reader, overrides_blockers: self.force, skips_checks: self.force },
            dry_run: self.dry_run,
            field_manager: self.field_manager.clone(),
            ..Writer::unattended(self.output.format)
        }
    }

    /// Connects, and finds the workloads to write to. Several are listed first.
    pub async fn open(&self, connection: &ConnectOptions) -> Result<(Link, Vec<Target>)> {
        let wanted = self.targets.parse()?;
        let link = Link::new(cluster::connect(connection).await?);
        let mut targets = wanted.resolve(&link.client).await?;
        // A manifest's Jobs do not roll out. One that is asked for alone gets its own refusal.
        if targets.iter().any(|target| target.kind.rolls_out()) {
            targets.retain(|target| target.kind.rolls_out());
        }
        if let Some(selector) = self.targets.selector.as_ref().filter(|_| self.targets.words.is_empty()) {
            name_other_kinds(&link, selector).await;
        }
        if let [first, _, ..] = targets.as_slice() {
            let is_spread = targets.iter().any(|target| target.namespace != first.namespace);
            let name = |it: &Target| {
                if is_spread { format!("{} -n {}", it.reference(), it.namespace) } else { it.reference() }
            };
            let list = clean(&Vec::from_iter(targets.iter().map(name)).join(", ")).into_owned();
            if !self.yes && self.dry_run == DryRun::None {
                let all = targets.len();
                bail!(Usage(format!(
                    "this would change {all} workloads ({list}); add --yes to change them all, or name one"
                )));
            }
            output::note(&format!("This is for {} workloads: {list}.", targets.len()));
        }
        Ok((link, targets))
    }
}

/// A bare `-l` means Deployments. Whatever may not be listed is passed over.
async fn name_other_kinds(link: &Link, selector: &str) {
    let find = |kind| cluster::find::workloads(&link.client, kind, Some(&link.client.identity().namespace), selector);
    let others = Kind::ALL.into_iter().filter(|kind| *kind != Kind::default());
    let found = futures::future::join_all(others.map(find)).await;
    let names: Vec<_> = found.iter().flatten().flatten().map(Target::reference).collect();
    if !names.is_empty() {
        output::note(&clean(&format!(
            "Left out, because -l alone selects only Deployments: {}. To include them, write `all -l`.",
            names.join(", ")
        )));
    }
}

/// One target's failure does not keep the next from its turn.
pub fn carry_on(target: &Target, result: Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| exit::report(&error.context(target.to_string())))
}

pub struct Writer {
    pub consent: Consent,
    pub dry_run: DryRun,
    pub format: Format,
    field_manager: Option<String>,
    /// How many changes are being made.
    under_way: watch::Sender<usize>,
}

/// How much of a change a command shows before it makes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Showing {
    /// Only the findings. It asks only where one of them is a blocker.
    Findings,
    /// The preview, to a person or for a dry run. It asks a person first.
    PreviewIfAsked,
    /// The same, and the preview also goes into a pipeline's log.
    Preview,
}

/// How far a change came.
pub enum Ending {
    Blocked,
    NotConfirmed,
    DryRun,
    Tried(Made),
}

pub struct Carried {
    /// The smaller change, if the user took that in place of the one that was asked for.
    pub change: Change,
    pub checked: Checked,
    pub ending: Ending,
}

enum Answer {
    Yes,
    No,
    Instead,
}

impl Carried {
    pub fn outcome(&self) -> Option<&Outcome> {
        if let Ending::Tried(made) = &self.ending { Some(&made.outcome) } else { None }
    }

    /// Whether anything is known to have been changed.
    pub fn has_written(&self) -> bool {
        self.outcome().is_some_and(Outcome::has_written)
    }

    /// Whether to print the line that says that it went through.
    pub fn has_gone_through(&self) -> bool {
        self.has_written() || matches!(self.ending, Ending::DryRun)
    }

    /// Says what went wrong, if anything did. `name` is how the command names the target.
    pub fn conclude(&self, name: &str) -> Exit {
        let noun = self.change.words.noun;
        let (exit, why) = match (&self.ending, self.outcome().and_then(Outcome::problem)) {
            (Ending::Blocked, _) => {
                let command = if noun == "rollback" { "undo" } else { noun };
                let why = format!(
                    "The {noun} is blocked, so nothing was changed. To go ahead anyway, use rolltop {command} with --force."
                );
                (Exit::Trouble, why)
            }
            (Ending::NotConfirmed, _) => (Exit::Error, "Not confirmed, so nothing was changed.".into()),
            (_, Some(why)) => (Exit::Error, why.into()),
            (_, None) => return Exit::Done,
        };
        output::note(&format!("rolltop: {name}: {why}"));
        if let (Ending::Blocked, Some(instead)) = (&self.ending, &self.change.instead)
            && let Some(command) = &instead.command
        {
            let aim = if instead.is_abort() { "abort it instead" } else { "undo only the workloads that are failing" };
            output::note_document(Document::from_iter([format!("To {aim}, run:")]).command(command));
        }
        exit
    }
}

impl Writer {
    /// For `--undo-on-failure`.
    pub fn unattended(format: Format) -> Self {
        Self {
            consent: Consent::of(Reader::Nobody),
            dry_run: DryRun::None,
            format,
            field_manager: None,
            under_way: watch::Sender::default(),
        }
    }

    /// Checks a change, shows it, asks if there is somebody to ask, and makes it. An error means that nothing was sent.
    pub async fn carry_out(&self, link: &Link, mut change: Change, showing: Showing) -> Result<Carried> {
        loop {
            let checked = self.check(link, &change).await;
            let is_blocked = match decide(&checked, change.doubt(), self.consent) {
                Decision::Refused(why) => bail!("{why}"),
                decision => decision != Decision::Go,
            };
            let is_dry = self.dry_run != DryRun::None;
            let asks = !is_dry && self.consent.reader == Reader::Person && (is_blocked || showing != Showing::Findings);
            self.show(link, &change, &checked, showing, asks)?;
            let answer = match asks {
                true => ask(&change, is_blocked).await?,
                false if is_blocked => Answer::No,
                false => Answer::Yes,
            };
            let ending = match answer {
                Answer::Instead if let Some(instead) = change.instead.take() => {
                    change = *instead;
                    continue;
                }
                Answer::Yes if is_dry => Ending::DryRun,
                Answer::Yes => Ending::Tried(self.make(link, &change).await),
                _ if is_blocked => Ending::Blocked,
                _ => Ending::NotConfirmed,
            };
            return Ok(Carried { change, checked, ending });
        }
    }

    async fn check(&self, link: &Link, change: &Change) -> Checked {
        let mut checks = Checks::start(&link.client, change, self.dry_run != DryRun::Client);
        let is_refused =
            |checks: &Checks| matches!(decide(&checks.checked(), change.doubt(), self.consent), Decision::Refused(_));
        let needed = |checks: &Checks| {
            let awaited = if is_refused(checks) { Vec::new() } else { checks.checked().awaited };
            let needed = awaited
                .into_iter()
                .filter(|check| self.dry_run != DryRun::None || (check.can_block && !self.consent.skips_checks));
            needed.map(|check| check.subject).collect::<Vec<_>>()
        };
        let wait = async |checks: &mut Checks<'_>| while !needed(checks).is_empty() && checks.advance().await {};
        if timeout(QUIET_WAIT, wait(&mut checks)).await.is_err() {
            output::note(&format!("Still checking: {}.", needed(&checks).join(", ")));
            wait(&mut checks).await;
        }
        let warnings = async { while !is_refused(&checks) && checks.advance().await {} };
        let _ = timeout(WAIT_FOR_WARNINGS, warnings).await;
        checks.finish()
    }

    fn show(&self, link: &Link, change: &Change, checked: &Checked, showing: Showing, asks: bool) -> io::Result<()> {
        let findings = checked.findings.iter().map(|finding| preview::coded_finding(finding, self.consent.reader));
        let is_whole = match showing {
            Showing::Findings => false,
            Showing::PreviewIfAsked => asks || self.dry_run != DryRun::None,
            Showing::Preview => true,
        };
        if self.format == Format::Json && !asks {
            return Ok(());
        }
        if !is_whole {
            findings.for_each(|finding| output::note_document(&finding));
            return Ok(());
        }
        let (context, subject) = (&link.client.identity().context, &change.subject);
        let title = format!("{}: {context} › {} › {}", change.words.title, subject.namespace, subject.reference);
        let mut document = Document::from_iter([title]);
        document.append(preview::change(change, Some(checked), findings)).blank();
        if asks {
            output::note_document(&document)
        } else {
            output::document(&document)?
        }
        Ok(())
    }

    /// Marks the change as under way, so that Ctrl-C waits for it.
    async fn make(&self, link: &Link, change: &Change) -> Made {
        self.under_way.send_modify(|changes| *changes += 1);
        let made = change::make(&link.client, change, self.field_manager.as_deref()).await;
        self.under_way.send_modify(|changes| *changes -= 1);
        made
    }

    /// Runs a command so that Ctrl-C, or a request to terminate, lets a write under way finish and be reported.
    pub async fn interruptible(&self, command: impl Future<Output = Result<Exit>>) -> Result<Exit> {
        let mut command = pin!(command);
        let status = tokio::select! {
            biased;
            status = platform::interrupted() => status,
            exit = &mut command => return exit,
        };
        let mut under_way = self.under_way.subscribe();
        let write_ended = async {
            if *under_way.borrow() > 0 {
                output::note("Waiting for the write to finish. Press Ctrl-C again to quit without the result.");
                let _ = under_way.wait_for(|changes| *changes == 0).await;
            }
        };
        tokio::select! {
            biased;
            _ = platform::interrupted() => {
                output::note("rolltop: The outcome of the write is unknown. Look at rolltop history before you repeat it.");
            }
            () = write_ended => {}
            exit = command => return exit,
        }
        Err(Interrupted(status).into())
    }

    /// kubectl's line for a write that went through, which scripts look for.
    pub fn done(&self, target: &Target, verb: &str) -> String {
        let dry_run = match self.dry_run {
            DryRun::None => "",
            DryRun::Client => " (dry run)",
            DryRun::Server => " (server dry run)",
        };
        format!("{} {verb}{dry_run}", target.qualified_name())
    }
}

async fn ask(change: &Change, is_blocked: bool) -> Result<Answer> {
    let (verb, name) = (&change.words.verb, &change.subject.name);
    let question = match (is_blocked, &change.instead) {
        (true, Some(instead)) => format!("Type o to {}. To {verb} anyway, type {name}:", instead.words.verb),
        (true, None) => format!("To {verb} anyway, type {name}:"),
        (false, _) if change.skipping_steps().is_some() => {
            format!("{}? Type o to skip the steps. [y/N]", change.words.title)
        }
        (false, _) => format!("{}? [y/N]", change.words.title),
    };
    write!(io::stderr(), "{} ", clean(&question))?;
    let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()?.unwrap_or_default();
    Ok(match (is_blocked, typed.trim()) {
        (true, typed) if typed == name => Answer::Yes,
        (_, "o") if is_blocked || change.skipping_steps().is_some() => Answer::Instead,
        (false, typed) if ["y", "yes"].contains(&typed.to_lowercase().as_str()) => Answer::Yes,
        _ => Answer::No,
    })
}
