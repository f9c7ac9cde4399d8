//! `rolltop undo`: checks an undo, makes it, and can follow it to its end.

use std::io::{self, Write as _};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Parser;
use serde::Serialize;

use super::Exit;
use super::output::{self, Format, Output};
use super::report::Printer;
use super::revision::{self, Pick};
use super::target::{Target, Wanted};
use super::writes::{self, DryRun};
use crate::cluster::{ConnectOptions, Link};
use crate::diff;
use crate::rollout::model::RevisionNumber;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::last_good::NoChoice;
use crate::rollout::revisions::undo::{Checked, Finding, Refusal, UndoPlan, Write};
use crate::text::{clean, join_clean};
use crate::watch::{self, Driver, Supervisor, Written};

/// How long `--watch` stays after the end where a GitOps tool may put the template back.
const VIGIL: Duration = Duration::from_secs(15);

/// Go back to an earlier revision, after checking that it will work
#[derive(clap::Parser)]
pub struct Args {
    /// A revision's number, or last-good [default: the previous revision; for helm/RELEASE, last-good]
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true)]
    pub to_revision: Pick,
    /// Undo even if a check blocks it
    #[arg(long)]
    pub force: bool,
    /// If the Deployment is paused, resume it in the same write
    #[arg(long)]
    resume: bool,
    /// Follow the undo to its end, and fail if it gets stuck or is reverted
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    pub write: writes::Args,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    schema: u8,
    namespace: &'a str,
    name: &'a str,
    to_revision: RevisionNumber,
    new_revision: RevisionNumber,
    blockers: Vec<&'a Finding>,
    warnings: Vec<&'a Finding>,
    kubectl: Option<&'a str>,
    applied: bool,
    /// Why there was nothing to write.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'a str>,
}

impl<'a> Line<'a> {
    fn new(
        target: &'a Target,
        (to, new): (RevisionNumber, RevisionNumber),
        checked: &'a Checked,
        applied: bool,
    ) -> Self {
        let (blockers, warnings) = checked.findings.iter().partition(|finding| finding.blocks());
        let (Target { namespace, name, .. }, kubectl) = (target, checked.kubectl.as_deref());
        Self {
            schema: 1,
            namespace,
            name,
            to_revision: to,
            new_revision: new,
            blockers,
            warnings,
            kubectl,
            applied,
            skipped: None,
        }
    }
}

/// An undo that was made, with the driver that saw what came before it.
pub struct Made {
    driver: Driver,
    written: Written,
}

pub async fn run(args: Args, connection: &ConnectOptions) -> Result<Exit> {
    args.write.interruptible(undo_all(&args, connection)).await
}

async fn undo_all(args: &Args, connection: &ConnectOptions) -> Result<Exit> {
    if args.write.targets.files.is_empty()
        && let Wanted::Release(name) = args.write.targets.parse()?
    {
        return super::rollback::run(args, &name, connection).await;
    }
    let (link, targets) = args.write.open(connection).await?;
    let (mut exits, mut made) = (Vec::new(), Vec::new());
    for target in &targets {
        exits.push(writes::carry_on(target, args.undo(&link, target, targets.len() > 1, &mut made).await));
    }
    let followed = made.into_iter().map(|made| follow(&link, made, args.format(), targets.len() > 1));
    exits.extend(futures::future::try_join_all(followed).await?);
    Ok(Exit::worst(&exits))
}

impl Args {
    /// To the last good revision, with no question, and followed to its end.
    pub fn unattended(output: Output) -> Self {
        let mut args = Self::parse_from(["undo", "--to-revision=last-good", "--yes", "--watch"]);
        args.write.output = output;
        args
    }

    pub fn format(&self) -> Format {
        self.write.output.format
    }

    async fn undo(&self, link: &Link, target: &Target, one_of_many: bool, to_follow: &mut Vec<Made>) -> Result<Exit> {
        let (driver, rollout) = revision::look(link, target, &[self.to_revision]).await?;
        self.undo_seen(link, driver, &rollout, one_of_many, to_follow).await
    }

    /// `rollout` is what the driver has seen.
    pub async fn undo_seen(
        &self,
        link: &Link,
        driver: Driver,
        rollout: &Rollout,
        one_of_many: bool,
        to_follow: &mut Vec<Made>,
    ) -> Result<Exit> {
        let target = &rollout.workload.target;
        let is_undone =
            matches!(rollout.history.last_good, Err(NoChoice::AlreadyUndone(_))) && self.to_revision == Pick::LastGood;
        let is_there = rollout.revision().is_some_and(|number| self.to_revision == Pick::Number(number));
        if let Some(deletion) = rollout.plan_deletion().filter(|_| is_undone || is_there) {
            return self.finish_undo(link, rollout, &deletion).await;
        }
        if self.to_revision == Pick::LastGood {
            let images = rollout.workload.template.short_images();
            if let Err(done @ NoChoice::AlreadyUndone(_)) = &rollout.history.last_good {
                let why = format!("it runs {images}. {}", done.sentence(rollout.now));
                return self.skip(rollout, why.trim_end_matches('.'));
            }
            if one_of_many && rollout.finished && !rollout.state.troubled() {
                return self.skip(rollout, &format!("it runs {images}, and is not failing"));
            }
        }
        let chosen = self.to_revision.find(rollout)?;
        if matches!(self.to_revision, Pick::Number(number) if number != chosen.number) {
            let number = chosen.number;
            bail!("That revision was rolled out again, and is now revision {number}. Use --to-revision {number}.");
        }
        let plan = match rollout.plan_undo(&chosen.uid, self.resume) {
            Ok(plan) => plan,
            Err(Refusal::Identical(number)) => {
                return self.skip(rollout, &format!("current template already matches revision {number}"));
            }
            Err(refusal @ Refusal::Paused) => bail!(
                "{refusal} Add --resume to undo and resume in one write, so that a waiting change never rolls out."
            ),
            Err(refusal) => bail!(refusal),
        };
        let write = Write::Undo(Box::new(plan.clone()));
        let checked = self.write.check(link, &write, self.force).await;
        if let Some(refused) = &checked.refused {
            bail!("{refused}");
        }

        let dry = self.write.dry_run != DryRun::None;
        let asks = !dry && self.write.asks();
        let blocked = !self.force && checked.findings.iter().any(Finding::blocks);
        let preview = preview(link, rollout, &plan, write.deletion(), &checked);
        match self.format() {
            _ if asks => output::note(&preview),
            Format::Text if dry => output::print(&format!("{preview}\n"))?,
            Format::Text => findings(&checked.findings).iter().for_each(|line| output::note(&clean(line))),
            Format::Json => {}
        }
        let agreed = if asks { ask(&target.name, blocked).await? } else { !blocked };
        let generation = match agreed && !dry {
            true => Some(self.write.apply(link, &write).await?),
            false => None,
        };

        let (to, new) = (plan.target.number, plan.new_revision);
        match self.format() {
            Format::Json => output::json(&Line::new(target, (to, new), &checked, generation.is_some()))?,
            Format::Text if agreed => {
                let verb = if plan.resume { "rolled back and resumed" } else { "rolled back" };
                let (from, to) = (plan.workload.template.short_images(), plan.target.template.short_images());
                let images = if from == to { to } else { format!("{from} → {to}") };
                output::print(&clean(&format!(
                    "{}: {images} ({})",
                    self.write.done(target, verb),
                    plan.renumbering()
                )))?;
            }
            Format::Text => {}
        }
        if let Some(generation) = generation {
            self.delete_pods(link, &write, generation).await?;
        }
        if let Some(generation) = generation.filter(|_| self.watch) {
            let contested = checked.findings.iter().any(Finding::may_revert);
            let stable_for = if contested { VIGIL } else { Duration::ZERO };
            let generations = [(plan.workload.uid.clone(), generation)].into();
            to_follow.push(Made { driver, written: Written { generations, revision: None, stable_for } });
        }
        Ok(if agreed { Exit::Done } else { declined(&target.to_string(), blocked) })
    }

    /// Where the template is back already, and only an outdated pod is left to delete.
    async fn finish_undo(&self, link: &Link, rollout: &Rollout, deletion: &Write) -> Result<Exit> {
        let (target, is_dry) = (&rollout.workload.target, self.write.dry_run != DryRun::None);
        let asks = self.write.asks();
        if is_dry || asks {
            output::note(&clean(&deletion.deletion().unwrap_or_default()));
        }
        if !is_dry && asks && !ask(&target.name, false).await? {
            bail!("Not confirmed, so nothing was changed.");
        }
        if !is_dry {
            self.delete_pods(link, deletion, rollout.workload.generation).await?;
        }
        self.skip(rollout, "the template is already back")
    }

    async fn delete_pods(&self, link: &Link, write: &Write, generation: i64) -> Result<()> {
        self.write.delete_pods(link, write, generation).await?;
        if let Some(deletion) = write.deletion() {
            output::note(&clean(&deletion));
        }
        Ok(())
    }

    /// A success, as with kubectl, so that a script may run twice.
    fn skip(&self, rollout: &Rollout, why: &str) -> Result<Exit> {
        let (target, number) = (&rollout.workload.target, rollout.revision().unwrap_or_default());
        match self.format() {
            Format::Json => output::json(&Line {
                skipped: Some(why),
                ..Line::new(target, (number, number), &Checked::default(), false)
            })?,
            Format::Text => output::print(&clean(&format!("{} skipped rollback ({why})", target.qualified_name())))?,
        }
        Ok(Exit::Done)
    }
}

/// Says why an undo that was previewed was not made.
pub fn declined(name: &str, blocked: bool) -> Exit {
    let (exit, why) = match blocked {
        true => (
            Exit::Trouble,
            "The undo is blocked, so nothing was changed. To undo anyway, use rolltop undo with --force.",
        ),
        false => (Exit::Error, "Not confirmed, so nothing was changed."),
    };
    output::note(&format!("rolltop: {name}: {why}"));
    exit
}

pub fn findings(findings: &[Finding]) -> Vec<String> {
    let lines = |finding: &Finding| {
        let weight = if finding.blocks() { "Blocker" } else { "Warning" };
        let command = finding.command.as_ref().map(|command| format!("  {command}"));
        [format!("{weight} ({}): {}", finding.code, finding.summary)].into_iter().chain(command)
    };
    findings.iter().flat_map(lines).collect()
}

fn preview(link: &Link, rollout: &Rollout, plan: &UndoPlan, deletion: Option<String>, checked: &Checked) -> String {
    let (Target { namespace, .. }, context) = (&plan.workload.target, &link.client.identity().context);
    let (now, then) = (&plan.workload.template, &plan.target.template);
    let verb = if plan.resume { "Undo and resume" } else { "Undo" };
    let mut lines = vec![
        format!("{verb} {context} › {namespace} › {}", plan.workload.target.reference()),
        format!("  {}", plan.describe()),
    ];
    lines.extend(rollout.last_good().map(|good| match good.uid == plan.target.uid {
        true => format!("  It is the last good revision ({}).", good.why),
        false => format!("  The last good revision is {} ({}).", good.revision, good.why),
    }));
    lines.extend(deletion.map(|deletion| format!("  {deletion}")));
    lines.push(String::new());
    lines.extend(diff::discreetly(now, then).iter().map(ToString::to_string));
    lines.push(String::new());
    lines.extend(findings(&checked.findings));
    lines.push(plan.not_restored());
    lines.extend(checked.kubectl.iter().flat_map(|line| ["With kubectl:".to_owned(), format!("  {line}")]));
    join_clean(&lines)
}

pub async fn ask(name: &str, blocked: bool) -> Result<bool> {
    let question = if blocked { format!("To undo anyway, type {name}:") } else { "Undo? [y/N]".into() };
    write!(io::stderr(), "\n{} ", clean(&question))?;
    let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()?.unwrap_or_default();
    let typed = typed.trim();
    Ok(if blocked { typed == name } else { ["y", "yes"].contains(&typed.to_lowercase().as_str()) })
}

pub async fn follow(link: &Link, Made { driver, written }: Made, format: Format, one_of_many: bool) -> Result<Exit> {
    watch::follow_write(&mut Supervisor::of(link, driver), written, &mut Printer::new(format).shared(one_of_many)).await
}
