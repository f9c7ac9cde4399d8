//! Takes a workload or a release back, and prints what was done. `undo` and `--undo-on-failure` both go through here.

use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;

use super::{Carried, DryRun, Ending, Showing, Writer};
use crate::change::offer::{NoChange, Offer};
use crate::change::{Change, Effect, Finding, Outcome, Step, Verb};
use crate::cli::Exit;
use crate::cli::output::{self, Format};
use crate::cli::revision::Pick;
use crate::cluster::Link;
use crate::command::Command;
use crate::document::Document;
use crate::rollout::Name;
use crate::rollout::model::{ObjectId, RevisionNumber};
use crate::rollout::report::Rollout;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::revisions::last_good::NoChoice;
use crate::rollout::revisions::undo::{Refusal, Write};
use crate::text::clean;
use crate::watch::{WayBack, Written};

/// How long an undo is followed after its end, where a GitOps tool may put the template back.
const WATCH_FOR_REVERT: Duration = Duration::from_secs(15);

/// How going back ended.
pub struct Back {
    pub exit: Exit,
    /// There if all of it was made, for following it.
    pub written: Option<Written>,
}

/// Its fields are a contract: add to them, rename nothing.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct UndoLine<'a> {
    schema: u8,
    /// `Release`, or absent for a workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    namespace: &'a str,
    name: &'a str,
    to_revision: RevisionNumber,
    new_revision: RevisionNumber,
    /// Of an Argo CD Application: one for each source.
    #[serde(skip_serializing_if = "Option::is_none")]
    to_commits: Option<&'a [Name]>,
    changes: Vec<String>,
    effects: Vec<EffectLine<'a>>,
    blockers: Vec<&'a Finding>,
    warnings: Vec<&'a Finding>,
    #[serde(flatten)]
    command: CommandField<'a>,
    applied: bool,
    /// There if a write was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'a Outcome>,
    /// Why there was nothing to write.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum CommandField<'a> {
    Kubectl(Option<&'a Command>),
    Helm(Option<&'a Command>),
}

impl Default for CommandField<'_> {
    fn default() -> Self {
        Self::Kubectl(None)
    }
}

#[derive(Serialize)]
struct EffectLine<'a> {
    #[serde(flatten)]
    object: &'a ObjectId,
    action: Verb,
    /// The path of each field that changes.
    fields: Vec<String>,
}

impl<'a> UndoLine<'a> {
    fn new(
        writer: &Writer,
        carried: &'a Carried,
        (to_revision, new_revision): (RevisionNumber, RevisionNumber),
    ) -> Self {
        let Carried { change, checked, .. } = carried;
        let (blockers, warnings) = checked.findings.iter().partition(|finding| finding.blocks(writer.consent.reader));
        let effect = |effect: &'a Effect| EffectLine {
            object: &effect.object,
            action: effect.verb,
            fields: effect.fields.iter().map(|field| field.change.path.to_string()).collect(),
        };
        Self {
            schema: 1,
            namespace: &change.subject.namespace,
            name: &change.subject.name,
            to_revision,
            new_revision,
            changes: change.effects.iter().map(ToString::to_string).collect(),
            effects: change.effects.iter().map(effect).collect(),
            blockers,
            warnings,
            command: CommandField::Kubectl(change.command.as_ref()),
            applied: carried.has_written(),
            outcome: carried.outcome(),
            ..Self::default()
        }
    }
}

fn conclude(carried: &Carried, name: &str, revision: Option<RevisionNumber>) -> Back {
    let is_contested = carried.checked.findings.iter().any(Finding::may_revert) && revision.is_none();
    let written = match &carried.ending {
        Ending::Tried(made) if made.outcome == Outcome::Made => Some(Written {
            generations: made.generations.iter().cloned().collect(),
            revision: revision.map(|revision| revision.to_string().into()),
            stable_for: if is_contested { WATCH_FOR_REVERT } else { Duration::ZERO },
        }),
        _ => None,
    };
    Back { exit: carried.conclude(name), written }
}

/// What to do for one workload.
#[derive(Clone, Copy)]
pub struct Request {
    pub pick: Pick,
    /// A paused workload is resumed in the same write.
    pub resume: bool,
    /// The steps that an older revision would go through again are skipped.
    pub skips_steps: bool,
    pub is_one_of_many: bool,
}

pub async fn workload(writer: &Writer, link: &Link, rollout: &Rollout, request: Request) -> Result<Back> {
    let (target, current) = (&rollout.workload.target, rollout.revision().unwrap_or_default());
    let write = match plan(rollout, request)? {
        Ok(write) => write,
        Err(why) => {
            let (namespace, name) = (target.namespace.as_str(), target.name.as_str());
            let line = UndoLine { namespace, name, to_revision: current, new_revision: current, ..UndoLine::default() };
            return skip(writer, line, &why, &format!("{} skipped rollback ({why})", target.qualified_name()));
        }
    };
    let (numbers, done) = match &write {
        Write::Undo(plan) => {
            let verb = if plan.resume { "rolled back and resumed" } else { "rolled back" };
            let (from, to) = (plan.workload.template.short_images(), plan.target.template.short_images());
            let images = if from == to { to } else { format!("{from} → {to}") };
            let done = format!("{}: {images} ({})", writer.done(target, verb), plan.renumbering());
            ((plan.target.number, plan.new_revision), done)
        }
        _ => (
            (current, current),
            format!("{} (the template is already back)", writer.done(target, "outdated pod deleted")),
        ),
    };
    let deletion = write.deletion();
    let change = Change::of_write(write, Some(rollout)).map_err(anyhow::Error::msg)?;
    let change = change.skipping_steps().filter(|_| request.skips_steps).cloned().unwrap_or(change);
    let carried = writer.carry_out(link, change, Showing::PreviewIfAsked).await?;
    let (numbers, done) = match carried.change.is_abort() {
        true => ((current, current), writer.done(target, "aborted")),
        false => (numbers, done),
    };
    if carried.has_written() && carried.change.skipping_steps().is_some() {
        let skip = Command::rolltop(&["promote", &target.reference(), "--full"]).in_namespace(&target.namespace);
        output::note_document(Document::from_iter(["Every step now runs again. To skip them:"]).command(&skip));
    }
    match writer.format {
        Format::Json => output::json(&UndoLine::new(writer, &carried, numbers))?,
        Format::Text if carried.has_gone_through() => output::print(&clean(&done))?,
        Format::Text => {}
    }
    if let Some(deletion) = deletion.filter(|_| carried.outcome() == Some(&Outcome::Made)) {
        output::note(&clean(&deletion));
    }
    Ok(conclude(&carried, &target.to_string(), None))
}

/// The write, or else why none is needed.
fn plan(rollout: &Rollout, Request { pick, resume, is_one_of_many, .. }: Request) -> Result<Result<Write, String>> {
    let undone = rollout.history.last_good.as_ref().err().filter(|why| matches!(why, NoChoice::AlreadyUndone(_)));
    let undone = undone.filter(|_| pick == Pick::LastGood);
    let is_there = rollout.revision().is_some_and(|number| pick == Pick::Number(number));
    if let Some(deletion) = rollout.plan_deletion().filter(|_| undone.is_some() || is_there) {
        return Ok(Ok(deletion));
    }
    let images = rollout.workload.template.short_images();
    if let Some(undone) = undone {
        return Ok(Err(format!("it runs {images}. {}", undone.sentence(rollout.now).trim_end_matches('.'))));
    }
    let is_failing =
        rollout.state.troubled() || (!rollout.finished && rollout.causes.iter().any(|cause| cause.is_failure()));
    if pick == Pick::LastGood && is_one_of_many && !is_failing {
        return Ok(Err(format!("it runs {images}, and is not failing")));
    }
    let chosen = pick.find(rollout)?;
    if matches!(pick, Pick::Number(number) if number != chosen.number) {
        let number = chosen.number;
        bail!("That revision was rolled out again, and is now revision {number}. Use --to-revision {number}.");
    }
    match rollout.plan_undo(&chosen.uid, resume) {
        Ok(plan) => Ok(Ok(Write::Undo(plan.into()))),
        Err(Refusal::Identical(number)) => Ok(Err(format!("current template already matches revision {number}"))),
        Err(refusal @ Refusal::Paused) => {
            bail!("{refusal} Add --resume to undo and resume in one write, so that a waiting change never rolls out.")
        }
        Err(refusal) => bail!(refusal),
    }
}

/// A success, as with kubectl, so that a script may run twice.
fn skip(writer: &Writer, line: UndoLine, why: &str, text: &str) -> Result<Back> {
    match writer.format {
        Format::Json => output::json(&UndoLine { schema: 1, skipped: Some(why), ..line })?,
        Format::Text => output::print(&clean(text))?,
    }
    Ok(Back { exit: Exit::Done, written: None })
}

/// To the revision `wanted`, or else the last good one.
pub async fn release(
    writer: &Writer,
    link: &Link,
    way_back: &WayBack,
    report: &ReleaseReport,
    wanted: Option<u32>,
) -> Result<Back> {
    let (reference, kind) = (&report.subject.name, Some("Release"));
    let offer = Offer::of_release(&link.client, way_back, report, wanted, writer.dry_run != DryRun::Client).await;
    let change = match offer.change {
        Ok(change) => change,
        Err(NoChange::Cannot(why)) => bail!(why),
        Err(NoChange::Done { why, revision }) => {
            let line = UndoLine {
                kind,
                namespace: &report.subject.namespace,
                name: reference.split_once('/').map_or(reference.as_str(), |(_, name)| name),
                to_revision: revision.into(),
                new_revision: report.record.as_ref().map_or(revision, |record| record.revision).into(),
                command: CommandField::Helm(None),
                ..UndoLine::default()
            };
            return skip(writer, line, &why, &format!("{reference} skipped rollback. {why}"));
        }
    };
    let carried = writer.carry_out(link, change, Showing::Preview).await?;
    let rollback =
        carried.change.steps.iter().find_map(|step| if let Step::HelmRollback(it) = step { Some(it) } else { None });
    let numbers = rollback.map(|rollback| (rollback.to().into(), rollback.new_revision().into()));
    let is_made = carried.outcome() == Some(&Outcome::Made);
    match (writer.format, rollback) {
        (Format::Json, _) => {
            let line = UndoLine::new(writer, &carried, numbers.unwrap_or_default());
            let command = CommandField::Helm(rollback.and(carried.change.command.as_ref()));
            let to_commits =
                carried.change.steps.iter().find_map(|step| if let Step::Sync(it) = step { it.target() } else { None });
            output::json(&UndoLine { kind, command, to_commits, ..line })?;
        }
        (Format::Text, Some(rollback)) if is_made => {
            output::print(&format!("{reference} rolled back to {}", rollback.renumbering()))?
        }
        (Format::Text, Some(rollback)) if matches!(carried.ending, Ending::DryRun) => {
            output::print(&format!("{reference} would roll back to {} (dry run)", rollback.renumbering()))?;
        }
        (Format::Text, None) if is_made => {
            output::print(&clean(&format!("{reference}: {}", carried.change.words.done)))?
        }
        (Format::Text, _) => {}
    }
    Ok(conclude(&carried, reference, numbers.map(|(_, new)| new)))
}
