//! `rolltop undo helm/RELEASE`: previews a `helm rollback`, runs it, and follows it to its end.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Serialize;

use super::exit::Usage;
use super::output::{self, Format};
use super::report::Printer;
use super::revision::Pick;
use super::undo::{self, Args};
use super::writes::DryRun;
use super::{Exit, target};
use crate::cluster::rollback::{self, RollbackError};
use crate::cluster::{self, ConnectOptions, Link};
use crate::helm::ReleaseId;
use crate::helm::rollback::{NOT_RESTORED, Refusal, Rollback};
use crate::rollout::revisions::undo::Finding;
use crate::text::{clean, join_clean};
use crate::watch::{self, Supervisor, Written, owner};

/// As an undo's line, with `helm` in place of `kubectl`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    schema: u8,
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
    to_revision: u32,
    new_revision: u32,
    changes: Vec<String>,
    blockers: Vec<&'a Finding>,
    warnings: Vec<&'a Finding>,
    helm: Option<&'a str>,
    applied: bool,
    /// Why there was nothing to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<String>,
}

impl<'a> Line<'a> {
    fn of(id: &'a ReleaseId, to_revision: u32, new_revision: u32) -> Self {
        let ReleaseId { namespace, name, .. } = id;
        Self { schema: 1, kind: "Release", namespace, name, to_revision, new_revision, ..Self::default() }
    }
}

pub async fn run(args: &Args, name: &str, connection: &ConnectOptions) -> Result<Exit> {
    let wanted = match args.to_revision {
        Pick::Number(number) => {
            Some(u32::try_from(number).map_err(|_| Usage(format!("Helm has no revision {number}")))?)
        }
        _ => None,
    };
    let link = Link::new(cluster::connect(connection).await?);
    let id = target::release_id(&link, name);
    let mut driver = Supervisor::new(&link, Arc::new(owner::Helm(id.clone())), None, |driver| driver);
    let report = driver.first_look().await?;
    let rollback = match rollback::prepare(&link.client, &id, &report, wanted).await {
        // A success, so that a script may run twice.
        Err(RollbackError::Refused(done @ (Refusal::AlreadyRolledBack(to) | Refusal::Identical(to)))) => {
            let latest = report.record.map_or(to, |record| record.revision);
            match args.format() {
                Format::Json => output::json(&Line { skipped: Some(done.to_string()), ..Line::of(&id, to, latest) })?,
                Format::Text => output::print(&format!("helm/{name} skipped rollback. {done}"))?,
            }
            return Ok(Exit::Done);
        }
        Err(error) => bail!("{error}"),
        Ok(rollback) => rollback,
    };
    match make(args, &link, &rollback).await? {
        Ok(Some(revision)) => follow(&mut driver, revision, args.format()).await,
        Ok(None) => Ok(Exit::Done),
        Err(declined) => Ok(declined),
    }
}

/// Gives the new revision, or none after a dry run, or the exit status if it was blocked or not confirmed.
pub async fn make(args: &Args, link: &Link, rollback: &Rollback) -> Result<Result<Option<u32>, Exit>> {
    let (plan, format) = (&rollback.plan, args.format());
    let name = format!("helm/{}", plan.id.name);
    let is_dry = args.write.dry_run != DryRun::None;
    let asks = !is_dry && args.write.asks() && rollback.obstacle.is_none();
    let blocked = !args.force && rollback.is_blocked();
    match format {
        Format::Text if !asks => output::print(&format!("{}\n", preview(link, rollback)))?,
        _ if asks => output::note(&preview(link, rollback)),
        _ => {}
    }
    let agreed = if asks { undo::ask(&plan.id.name, blocked).await? } else { !blocked };
    let applied = match agreed && !is_dry {
        true => Some(args.write.guarded(rollback::apply(&link.client, rollback)).await),
        false => None,
    };
    let revision = plan.from.0.saturating_add(1);
    let is_made = matches!(applied, Some(Ok(()) | Err(RollbackError::PodKept(_))));
    match format {
        Format::Json => {
            let (blockers, warnings) = plan.findings.iter().partition(|finding| finding.blocks());
            let changes = plan.changes.iter().map(ToString::to_string).collect();
            let line = Line::of(&plan.id, plan.to, revision);
            output::json(&Line { changes, blockers, warnings, helm: Some(&rollback.line), applied: is_made, ..line })?;
        }
        Format::Text if is_made => output::print(&format!("{name} rolled back to {}", plan.renumbering()))?,
        Format::Text if is_dry && agreed => {
            output::print(&format!("{name} would roll back to {} (dry run)", plan.renumbering()))?
        }
        Format::Text => {}
    }
    match applied {
        Some(Ok(())) => Ok(Ok(Some(revision))),
        Some(Err(error @ RollbackError::PodKept(_))) => {
            output::note(&clean(&format!("rolltop: {name}: {error}")));
            Ok(Ok(Some(revision)))
        }
        Some(Err(error)) => bail!("{}", clean(&error.to_string())),
        None if agreed => Ok(Ok(None)),
        None => Ok(Err(undo::declined(&name, blocked))),
    }
}

fn preview(link: &Link, rollback: &Rollback) -> String {
    let (plan, context) = (&rollback.plan, &link.client.identity().context);
    let mut lines =
        vec![format!("Roll back {context} › {} › helm/{} to {}", plan.id.namespace, plan.id.name, plan.renumbering())];
    lines.extend(plan.standing().map(String::from).into_iter().chain(rollback.steps()).map(|line| format!("  {line}")));
    lines.push(String::new());
    lines.extend(undo::findings(&plan.findings));
    lines.extend([NOT_RESTORED.into(), "With Helm:".into(), format!("  {}", rollback.line)]);
    join_clean(&lines)
}

pub async fn follow(release: &mut Supervisor, revision: u32, format: Format) -> Result<Exit> {
    let written = Written { revision: Some(revision.to_string().into()), ..Written::default() };
    watch::follow_write(release, written, &mut Printer::new(format)).await
}
