//! Writes to a workload that is promoted step by step: their words, the other ways on offer, and how they are sent.

use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;

use super::{Change, Finding, FindingCode, Step, Words, patch};
use crate::cluster::write::{Mode, Patch};
use crate::cluster::{ApiError, Client, Polling, Resource};
use crate::command::Command;
use crate::rollout::kinds::edit::{Advance, Destination, Edit};
use crate::rollout::model::promotion::{Promotion, TemplateSource, TroubleKind};
use crate::rollout::model::{Revision, Workload};
use crate::rollout::report::Rollout;
use crate::rollout::revisions::undo::{UndoPlan, Write};
use crate::text::count;

/// How long the controller may take to see an undo that something else waits for.
const NOTICING: Duration = Duration::from_secs(30);

pub const MOVED_ON: &str = "The release has moved on since the preview. Nothing was changed; look again.";

impl Change {
    /// Ends a pause, or with `is_full` skips every step. A pause by hand ends too.
    pub fn of_promotion(rollout: &Rollout, is_full: bool) -> Result<Self, String> {
        let workload = &rollout.workload;
        let Some(promotion) = &workload.promotion else {
            return Err(format!("A {} has no steps, so there is nothing to promote.", workload.target.kind));
        };
        let resume = || Self::of_write(Write::Resume(workload.clone()), Some(rollout));
        let advance = if is_full { Advance::SkipSteps(promotion.current.clone()) } else { Advance::Promote };
        if workload.paused && !is_full && promotion.pause.is_none() {
            return resume();
        }
        let is_current = rollout.current().is_some_and(|current| current.hash == promotion.current);
        if !is_current || !workload.observed() || promotion.is_stale {
            return Err("The controller has yet to act on the last change. Look again in a moment.".into());
        }
        let mut change = Self::of_write(Write::Advance(workload.clone(), advance), Some(rollout))?;
        if workload.paused {
            change.words.cautions.push("It is also paused by hand. This resumes it.".into());
            change.then(resume()?);
        }
        Ok(change)
    }

    pub fn is_abort(&self) -> bool {
        self.writes().any(|write| matches!(write, Write::Advance(_, Advance::Abort)))
    }

    fn then(&mut self, next: Self) {
        self.steps.extend(next.steps);
        self.effects.extend(next.effects);
        self.command = None;
    }

    /// The same undo, without the steps that it would run again.
    pub fn skipping_steps(&self) -> Option<&Self> {
        self.instead.as_deref().filter(|instead| instead.only_skips_steps())
    }

    fn only_skips_steps(&self) -> bool {
        matches!(self.steps.as_slice(), [Step::Write(Write::Undo(_)), Step::Write(Write::Advance(..))])
    }
}

/// Whether the controller goes to this revision at once (`isFastRollback` and `isRollbackWithinWindow` in its source).
fn runs_no_step(rollout: &Rollout, promotion: &Promotion, target: &Revision) -> bool {
    let Some(stable) = rollout.revisions.iter().find(|revision| promotion.is_stable(revision)) else { return true };
    let between = rollout.revisions.iter().filter(|it| target.created < it.created && it.created < stable.created);
    let is_within_window = target.created < stable.created && (between.count() as i64) < promotion.rollback_window;
    let mut roles = rollout.steps.iter().flat_map(|steps| &steps.roles);
    let is_kept = !promotion.is_canary() && roles.any(|role| role.revision == target.uid && role.stops_at.is_some());
    promotion.is_stable(target) || is_within_window || is_kept || promotion.steps.is_empty()
}

/// Rewords a change for a workload that has steps, and adds the other way that is on offer.
pub(super) fn adapt(mut change: Change, write: &Write, rollout: Option<&Rollout>) -> Change {
    let workload = write.workload();
    let Some(promotion) = &workload.promotion else { return change };
    let plugin = |verb| Command::kubectl(&["argo", "rollouts", verb, &workload.target.name]);
    let merge = |patch| Command::kubectl(&["patch", &workload.target.reference(), "--type=merge", "-p", patch]);
    let command = match write {
        Write::Undo(plan) if plan.resume => None,
        Write::Undo(plan) => Some(plugin("undo").with(["--to-revision", &plan.target.number.to_string()])),
        Write::Pause(_) => Some(plugin("pause")),
        Write::Restart(..) => Some(plugin("restart")),
        Write::Advance(_, Advance::Promote) => Some(plugin("promote")),
        Write::Advance(_, Advance::SkipSteps(_)) => Some(plugin("promote").with(["--full"])),
        Write::Advance(_, Advance::Abort) => Some(merge(r#"{"status":{"abort":true}}"#).with(["--subresource=status"])),
        Write::Resume(_) => Some(merge(r#"{"spec":{"paused":false}}"#)),
        _ => return change,
    };
    change.command = command.map(|command| command.in_namespace(&workload.target.namespace));
    match (write, rollout) {
        (Write::Restart(..), _) => {
            let at_once = workload.strategy.resolve(workload.replicas).max_unavailable.max(1);
            change.words.headline = format!(
                "The controller evicts every pod, {at_once} at a time, with no new revision. No extra pod starts first."
            );
            let outage =
                Finding::new(FindingCode::Outage, "Every pod stops at once, so nothing serves for a while.".into());
            change.findings.splice(..0, (1..=at_once).contains(&workload.replicas).then_some(outage));
            change
        }
        (Write::Undo(plan), Some(rollout)) => adapt_undo(change, plan, promotion, rollout),
        _ => change,
    }
}

fn adapt_undo(mut change: Change, plan: &UndoPlan, promotion: &Promotion, rollout: &Rollout) -> Change {
    if let TemplateSource::Reference { kind, name, .. } = &promotion.source {
        change.words.details.push(format!("The template is written to {kind} {name}, which the workloadRef names."));
    }
    if runs_no_step(rollout, promotion, &plan.target) {
        let is_stable = promotion.is_stable(&plan.target);
        let why = if is_stable { "It is the stable revision, so this" } else { "This" };
        change.words.details.push(format!("{why} takes effect at once, and runs no step."));
        // The controller takes no notice of an abort while it is paused by hand, or returns within its window.
        let is_fast = rollout.current().is_some_and(|current| runs_no_step(rollout, promotion, current));
        if is_stable && !is_fast && !plan.workload.paused {
            let abort = Write::Advance(plan.workload.clone(), Advance::Abort);
            change.instead = Change::of_write(abort, Some(rollout)).ok().map(Box::new);
        }
        return change;
    }
    let mut skipping = change.clone();
    skipping
        .steps
        .push(Step::Write(Write::Advance(plan.workload.clone(), Advance::SkipSteps(plan.target.hash.clone()))));
    skipping.command = None;
    skipping.words.verb += " and skip the steps";
    skipping.words.details.push("It then skips every step and analysis.".into());
    change.instead = Some(skipping.into());
    let stable = rollout.revisions.iter().find(|revision| promotion.is_stable(revision)).map_or(0, |it| it.number);
    change.words.cautions.push(format!(
        "This runs {} again, pauses included. Revision {stable} stays the stable one, and serves, until the end.",
        count(promotion.steps.len(), "step")
    ));
    change
}

pub(super) fn words(workload: &Workload, advance: &Advance, rollout: Option<&Rollout>) -> Words {
    let Some(promotion) = &workload.promotion else { return Words::default() };
    let labels =
        |from: usize| Vec::from_iter(promotion.steps.iter().skip(from).map(|it| promotion.label(it))).join(", ");
    let (noun, title, done, headline) = match advance {
        Advance::Promote => {
            let rest = Some(labels(promotion.step + 1)).filter(|rest| !rest.is_empty());
            let next = rest
                .map_or("No step is left, so all traffic moves to the new revision".into(), |it| format!("Next: {it}"));
            ("promote", "Promote", "Promoted.", format!("Ends the pause at step {}. {next}.", promotion.step + 1))
        }
        Advance::SkipSteps(_) => {
            let rest = Some(labels(promotion.step)).filter(|rest| !rest.is_empty()).unwrap_or("any analysis".into());
            let headline =
                format!("All traffic moves to the new revision once its pods are available. It skips: {rest}.");
            ("promote", "Promote fully", "Promoted fully.", headline)
        }
        Advance::Abort => {
            let headline = "Pods and traffic return to the stable revision. The template stays, so a GitOps tool has nothing to revert.";
            ("abort", "Abort", "Aborted. It stays failed until its template changes.", headline.into())
        }
    };
    let mut cautions = Vec::new();
    if *advance != Advance::Abort {
        cautions.extend(rollout.and_then(|rollout| rollout.causes.first()).map(|cause| cause.summary.clone()));
        let metric = rollout.and_then(|rollout| rollout.steps.as_ref()?.failing_metric());
        cautions.extend(metric.map(|metric| format!("The metric {metric}.")));
        cautions.extend(promotion.has(TroubleKind::Aborted).then(|| "This also clears the abort.".into()));
    }
    Words {
        noun,
        title: title.into(),
        verb: title.to_lowercase(),
        headline,
        done: done.into(),
        cautions,
        ..Words::default()
    }
}

/// None for a workload that takes the usual patches.
fn edit(write: &Write) -> Option<Edit> {
    write.workload().promotion.as_ref()?;
    Some(match write {
        Write::Undo(plan) => Edit::Template { template: plan.target.template.json(), resume: plan.resume },
        Write::Pause(_) => Edit::Paused(true),
        Write::Resume(_) => Edit::Paused(false),
        Write::Restart(_, at) => Edit::Restart(*at),
        Write::Advance(_, advance) => Edit::Advance(advance.clone()),
        _ => return None,
    })
}

/// Gives the workload as the write leaves it.
pub(super) async fn send(client: &Client, write: &Write, mode: Mode<'_>) -> Option<Result<Arc<Workload>, ApiError>> {
    let (workload, edit) = (write.workload(), edit(write)?);
    let target = &workload.target;
    let sent = async {
        if let Edit::Advance(Advance::SkipSteps(hash)) = &edit
            && workload.promotion.as_ref().is_some_and(|promotion| promotion.current != *hash)
        {
            // Its tests hold only after the undo.
            if mode.dry_run {
                return Ok(workload.clone());
            }
            // The controller forgets the wish to skip when it sees a new template.
            noticed(client, workload).await?;
        }
        for patch in target.kind.controller().patches(workload, &edit) {
            let (resource, name, subresource) = match &patch.to {
                Destination::Workload => (Resource::of(target.kind), target.name.as_str(), None),
                Destination::Status => (Resource::of(target.kind), target.name.as_str(), Some("status")),
                Destination::Other { api, plural, name } => (Resource(api, plural), name.as_str(), None),
            };
            let (objects, operations) =
                (resource.within(Some(&target.namespace)), Patch::Json(patch.operations.into()));
            client.patch_part::<IgnoredAny>(objects, name, subresource, operations, mode).await?;
        }
        // Until then its status is that of the release that was undone, and its generation does not tell.
        let is_elsewhere =
            matches!(edit, Edit::Template { .. }) && workload.promotion.as_ref().is_some_and(|it| it.has_reference());
        let now = if is_elsewhere && !mode.dry_run {
            noticed(client, workload).await
        } else {
            patch::read(client, target).await
        };
        Ok(now.unwrap_or_else(|_| workload.clone()))
    };
    Some(sent.await)
}

/// Waits until the controller has moved to another revision than `before` has, or for [`NOTICING`].
async fn noticed(client: &Client, before: &Workload) -> Result<Arc<Workload>, ApiError> {
    let polling = Polling::new(NOTICING, NOTICING / 100);
    let current = |workload: &Workload| workload.promotion.as_ref().map(|promotion| promotion.current.clone());
    loop {
        let now = patch::read(client, &before.target).await?;
        if (now.observed() && current(&now) != current(before)) || !polling.again().await {
            return Ok(now);
        }
    }
}

/// Whether a write whose reply was lost has been made. None for a workload that takes the usual patches.
pub(super) fn shows(write: &Write, now: &Workload) -> Option<bool> {
    let (before, after) = (write.workload().promotion.as_ref()?, now.promotion.as_ref()?);
    Some(match write {
        Write::Undo(plan) => after.current == plan.target.hash || now.template.same_as(&plan.target.template),
        Write::Restart(..) => after.restart.is_some() && after.restart != before.restart,
        Write::Advance(_, Advance::Promote) => after.pause != before.pause && after.trouble.is_none(),
        Write::Advance(_, Advance::SkipSteps(hash)) => after.is_skipping || after.stable == *hash,
        Write::Advance(_, Advance::Abort) => after.has(TroubleKind::Aborted),
        _ => return None,
    })
}

/// Whether the status is no longer what a write to it was previewed on.
pub(super) fn has_moved(write: &Write, now: &Workload) -> bool {
    let Some((before, after)) = write.workload().promotion.as_ref().zip(now.promotion.as_ref()) else { return false };
    if matches!((&before.source, &after.source), (TemplateSource::Reference { generation: a, .. }, TemplateSource::Reference { generation: b, .. }) if a != b)
    {
        return !matches!(write, Write::Pause(_));
    }
    let is_other_release = (&before.current, &before.stable) != (&after.current, &after.stable);
    match write {
        Write::Undo(_) => before.stable != after.stable,
        Write::Advance(_, Advance::Promote) => {
            is_other_release || (before.step, before.pause) != (after.step, after.pause)
        }
        Write::Advance(_, Advance::SkipSteps(hash)) if *hash == before.current => {
            is_other_release || before.trouble != after.trouble
        }
        Write::Advance(_, Advance::Abort) => is_other_release,
        _ => false,
    }
}
