//! What a write would do, and what its checks found.

use super::typed_name::enter;
use super::{Preview, Stage, choices};
use crate::diff;
use crate::document::line::{Ink, Line, line};
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::difference;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::last_good::Why;
use crate::rollout::revisions::undo::{Checked, Finding, UndoPlan, Write};
use crate::text::count;
use crate::tui::state::action::Action;
use crate::tui::state::pages::revision::diff_lines;

impl Preview {
    pub fn title(&self, rollout: Option<&Rollout>) -> String {
        let revision = self.target.as_ref().zip(rollout).and_then(|(uid, rollout)| rollout.revision_of(uid));
        match (self.write(), self.action) {
            (Some(Write::Undo(plan)), _) => format!("Undo to revision {}", plan.target.number),
            (Some(Write::Resume(_)), _) => "Resume".into(),
            (Some(Write::DeletePods(..)), _) => "Delete the outdated pod".into(),
            (_, Action::DeletePod) => "Delete a stuck pod".into(),
            (_, Action::Apply) => "Change the settings".into(),
            (_, Action::Pause) => "Pause".into(),
            (_, Action::Restart) => "Restart".into(),
            _ => revision.map_or("Undo".into(), |revision| format!("Undo to revision {}", revision.number)),
        }
    }

    /// What Enter would do now.
    pub fn prompt(&self) -> Line {
        let write = match &self.stage {
            Stage::Closed(_) => return line(Ink::Faint, "Esc goes back."),
            Stage::Starting(_) => return line(Ink::Faint, "Checking…"),
            Stage::Writing(_) => return line(Ink::Warn, "Writing…"),
            Stage::Open(write, _) => write,
        };
        let verb = match write {
            Write::Undo(plan) if plan.resume => format!("undo to {} and resume", plan.target.number),
            Write::Undo(plan) => format!("undo to {}", plan.target.number),
            Write::DeleteStuck(deletion) => format!("delete {}", deletion.pod.name),
            Write::Settings(_) => "apply".into(),
            _ => name(write).into(),
        };
        match (self.name_to_type(), self.can_confirm()) {
            (None, false) => line(Ink::Faint, "Checking…  ").and(Ink::Accent, "s").and(Ink::Faint, " skips the wait"),
            (None, true) if self.awaited_blockers().next().is_some() => {
                enter(Ink::Warn, format!("{verb} without those checks"))
            }
            (name, _) => self.typed.prompt(name, verb),
        }
    }
}

pub fn name(write: &Write) -> &'static str {
    match write {
        Write::Undo(_) => "undo",
        Write::Pause(_) => "pause",
        Write::Resume(_) => "resume",
        Write::Restart(..) => "restart",
        Write::DeletePods(..) | Write::DeleteStuck(_) => "delete",
        Write::Settings(_) => "change",
    }
}

/// What to say of a write that went through.
pub fn done(write: &Write) -> String {
    match write {
        Write::Undo(plan) => {
            let (images, number) = (plan.target.template.short_images(), plan.target.number);
            format!("Undone: back to {images} (revision {number}, which is now {}).", plan.new_revision)
        }
        Write::Pause(_) => "Paused.".into(),
        Write::Resume(_) => "Resumed.".into(),
        Write::Restart(..) => "Restarted.".into(),
        Write::DeletePods(..) => "Deleted.".into(),
        Write::DeleteStuck(deletion) => format!("Deleted {}.", deletion.pod.name),
        Write::Settings(change) => format!("Changed: {}.", change.describe()),
    }
}

pub(super) fn lines(preview: &Preview, rollout: &Rollout, context: &str) -> Vec<Line> {
    let target = &rollout.workload.target;
    let place = line(Ink::Faint, "context ")
        .and(Ink::Strong, context)
        .and(Ink::Faint, "   namespace ")
        .and(Ink::Strong, &target.namespace);
    let mut lines = vec![place.and(Ink::Faint, format!("   {}/", target.kind.short())).and(Ink::Strong, &target.name)];
    if preview.action == Action::Undo {
        lines.extend(picker(preview, rollout));
    }
    lines.push(Line::default());
    if let Some(cause) = &preview.beyond_undo {
        let summary = format!("{} {} {}", cause.outlook(), cause.summary, cause.fix);
        lines.push(line(Ink::Warn, "! ").hang().and(Ink::Plain, summary));
        lines.extend(cause.command.iter().map(command));
        lines.push(Line::default());
    }
    let write = match &preview.stage {
        Stage::Closed(why) => return lines.into_iter().chain([line(Ink::Warn, why)]).collect(),
        Stage::Starting(write) | Stage::Open(write, _) | Stage::Writing(write) => write,
    };
    let checked = preview.checked();
    let may_be_blocked =
        checked.is_none() || preview.name_to_type().is_some() || preview.awaited_blockers().next().is_some();
    lines.extend(effect(write, rollout, may_be_blocked));
    lines.extend(write.deletion().map(|deletion| line(Ink::Warn, "! ").hang().and(Ink::Plain, deletion)));
    lines.extend(checked.iter().flat_map(|checked| &checked.findings).flat_map(finding));
    lines.extend(preview.room.iter().flatten().flat_map(finding));
    lines.extend(checked.and_then(awaited));
    let current = &write.workload().template;
    let diff = match write {
        Write::Undo(plan) => Some(diff_lines(diff::discreetly(current, &plan.target.template))),
        Write::Resume(_) if rollout.current().is_none() => {
            rollout.replaced().map(|from| diff_lines(diff::discreetly(&from.template, current)))
        }
        _ => None,
    };
    lines.extend(diff.into_iter().flat_map(|diff| [Line::default()].into_iter().chain(diff)));
    if let Write::Undo(plan) = write {
        lines.extend([Line::default(), line(Ink::Faint, plan.not_restored())]);
    }
    if let Some(kubectl) = checked.and_then(|checked| checked.kubectl.as_ref()) {
        lines.extend([Line::default(), line(Ink::Faint, "$ ").hang().and(Ink::Faint, kubectl)]);
    }
    lines
}

/// The revisions on offer, as many as fit round the chosen one.
fn picker(preview: &Preview, rollout: &Rollout) -> Option<Line> {
    let all: Vec<_> = choices(rollout).collect();
    let chosen = all.iter().position(|revision| Some(&revision.uid) == preview.target.as_ref());
    let shown = all.iter().enumerate().skip(chosen.unwrap_or(0).saturating_sub(2)).take(5);
    let picker = shown.fold(line(Ink::Faint, "go back to ").hang(), |picker, (at, revision)| {
        let outcome = revision.outcome().map(|outcome| format!(" {}", outcome.split(':').next().unwrap_or_default()));
        let label = format!("{}{}", revision.number, outcome.unwrap_or_default());
        if Some(at) == chosen {
            picker.and_marked(Ink::Accent, format!("[{label}]"))
        } else {
            picker.and(Ink::Plain, format!(" {label} "))
        }
        .and(Ink::Plain, " ")
    });
    (all.len() > usize::from(chosen.is_some())).then(|| picker.and(Ink::Faint, " j k choose"))
}

fn effect(write: &Write, rollout: &Rollout, blocked: bool) -> Vec<Line> {
    let say = |text: String| vec![line(Ink::Strong, text)];
    let limits = rollout.budget.limits;
    match write {
        Write::Undo(plan) => undo(plan, rollout, blocked),
        Write::Settings(change) => with_effects(change.describe(), &change.effects),
        Write::DeleteStuck(deletion) => with_effects(
            format!("Deletes {} ({}), only if it is still not Ready.", deletion.pod.name, deletion.pod.status()),
            &deletion.effects,
        ),
        Write::DeletePods(..) => say("The template is already back. One step is left.".into()),
        Write::Pause(_) => say("The rollout stops where it is. Pods keep running, and scaling still works.".into()),
        Write::Resume(_) if rollout.finished => say("No change is waiting, so no pod is replaced.".into()),
        Write::Resume(_) => say(format!("This rolls out: {}.", difference::summary(&rollout.changes))),
        Write::Restart(workload, _) => {
            let fewest = match workload.strategy {
                Strategy::Recreate => "All stop before any starts: this is an outage".into(),
                Strategy::OnDelete => "With OnDelete, none is replaced until you delete it".into(),
                _ => format!("Availability stays at {} or more", limits.floor()),
            };
            let replaced = count((limits.replicas - workload.strategy.partition()).max(0), "pod");
            let mut lines = say(format!("A new revision replaces {replaced} with the same template. {fewest}."));
            if let Some(bad) = &rollout.history.bad_config {
                lines.insert(0, line(Ink::Bad, "! ").hang().and(Ink::Bad, bad.warning()));
            } else if let Some(cause) = rollout.causes.first().filter(|_| rollout.state.troubled()) {
                let warning = format!("The new pods may meet the same trouble: {}", cause.summary);
                lines.push(line(Ink::Warn, "! ").hang().and(Ink::Plain, warning));
            }
            lines
        }
    }
}

fn with_effects(headline: String, effects: &[String]) -> Vec<Line> {
    let effects = effects.iter().map(|effect| line(Ink::Faint, "· ").hang().and(Ink::Plain, effect));
    [line(Ink::Strong, headline)].into_iter().chain(effects).collect()
}

fn undo(plan: &UndoPlan, rollout: &Rollout, blocked: bool) -> Vec<Line> {
    let mut lines = vec![line(Ink::Strong, plan.describe())];
    if let Some(good) = rollout.last_good().filter(|good| good.uid == plan.target.uid) {
        // A tick beside a blocker, a guess or trouble that stays would read as leave to go ahead.
        let mark = if blocked
            || good.why == Why::Guess
            || rollout.history.bad_config.is_some()
            || rollout.beyond_undo().is_some()
        {
            line(Ink::Faint, "· ")
        } else {
            line(Ink::Good, "✓ ")
        };
        lines.push(mark.hang().and(Ink::Plain, format!("The last good revision ({}).", good.why)));
    }
    if plan.resume {
        let paused =
            "The Deployment is paused. This undoes and resumes in one write, so the waiting change never rolls out.";
        lines.push(line(Ink::Warn, "! ").hang().and(Ink::Plain, paused));
    }
    lines
}

fn awaited(checked: &Checked) -> Option<Line> {
    let subjects: Vec<_> = checked.awaited.iter().map(|check| check.subject).collect();
    let text = format!("Still checking: {}.", subjects.join(", "));
    (!subjects.is_empty()).then(|| line(Ink::Faint, "… ").hang().and(Ink::Plain, text))
}

pub fn finding(finding: &Finding) -> Vec<Line> {
    let head = if finding.blocks() {
        line(Ink::Bad, "✗ ").hang().and(Ink::Bad, "Blocked: ")
    } else {
        line(Ink::Warn, "! ").hang()
    };
    [head.and(Ink::Plain, &finding.summary)].into_iter().chain(finding.command.iter().map(command)).collect()
}

fn command(command: &impl ToString) -> Line {
    line(Ink::Faint, "  $ ").hang().and_verbatim(Ink::Accent, command.to_string())
}
