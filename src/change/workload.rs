//! A write to one workload as a change: its effects and its words.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Change, Effect, Finding, FindingCode, Standing, Step, Subject, Words, delete, patch, promotion};
use crate::command::Command;
use crate::rollout::kinds::strategies;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::template::Template;
use crate::rollout::model::{Workload, difference};
use crate::rollout::report::Rollout;
use crate::rollout::revisions::RolloutResult;
use crate::rollout::revisions::last_good::Why;
use crate::rollout::revisions::undo::{UndoPlan, Write};
use crate::text::{count, some_of};

impl Change {
    /// `rollout` tells more of what follows, where it has been read.
    pub fn of_write(write: Write, rollout: Option<&Rollout>) -> Result<Self, String> {
        write.objection().map_or(Ok(()), |why| Err(why.to_owned()))?;
        let target = &write.workload().target;
        let mut findings = write.findings().to_vec();
        if let (Write::Restart(..), Some(rollout)) = (&write, rollout) {
            let cause = rollout.causes.first().filter(|_| rollout.state.troubled());
            let bad_config = rollout.history.bad_config.as_ref();
            let bad_config = bad_config.map(|bad| Finding::new(FindingCode::BadConfig, bad.warning()));
            findings.extend(bad_config.or(cause.map(Finding::same_trouble)));
        }
        let standing = match (&write, rollout) {
            (Write::Undo(plan), Some(rollout)) => standing(plan, rollout),
            _ => None,
        };
        let change = Self {
            subject: Subject {
                namespace: target.namespace.clone(),
                name: target.name.clone(),
                reference: target.reference(),
            },
            effects: effects(&write),
            findings,
            standing,
            words: words(&write, rollout),
            command: with_kubectl(&write),
            instead: None,
            steps: vec![Step::Write(write.clone())],
        };
        Ok(promotion::adapt(change.judged(), &write, rollout))
    }

    /// Undoes each of these workloads of a release, one after another. None if there is none.
    pub(super) fn of_members(subject: Subject, undos: Vec<Self>) -> Option<Self> {
        let references: Vec<_> = undos.iter().map(|undo| undo.subject.reference.as_str()).collect();
        let namespace = &undos.first()?.subject.namespace;
        let command = Command::rolltop(&["undo"]).with(&references).with(["--to-revision", "last-good"]);
        let command = command.with((undos.len() > 1).then_some("--yes"));
        let names = some_of(&references);
        let each = |undo: &Self| format!("{}: {}", undo.subject.reference, undo.words.headline);
        Some(Self {
            words: Words {
                noun: "undo",
                title: "Undo the failing workloads".into(),
                verb: format!("undo {names}"),
                headline: format!("Undo only {names}. The rest of {} stays as it is.", subject.reference),
                details: undos.iter().map(each).collect(),
                cautions: undos.iter().flat_map(|undo| undo.words.cautions.clone()).collect(),
                limits: Some("An undo does not change: replicas, strategy, ConfigMaps, Secrets, databases.".into()),
                done: format!("Undone: {names}."),
            },
            command: undos
                .iter()
                .all(|undo| undo.subject.namespace == *namespace)
                .then(|| command.in_namespace(namespace)),
            steps: undos.iter().flat_map(|undo| undo.steps.clone()).collect(),
            effects: undos.iter().flat_map(|undo| undo.effects.clone()).collect(),
            findings: undos.iter().flat_map(|undo| undo.findings.clone()).collect(),
            standing: None,
            instead: None,
            subject,
        })
    }
}

fn standing(plan: &UndoPlan, rollout: &Rollout) -> Option<Standing> {
    let good = rollout.last_good().filter(|good| good.uid == plan.target.uid)?;
    // What ran when this release began is good enough, unless its own rollout never finished.
    let ran_before = rollout.from == Some(good.revision) && plan.target.result != Some(RolloutResult::Superseded);
    let is_blamed =
        rollout.causes.iter().any(|cause| cause.undo_helps == crate::rollout::diagnosis::causes::UndoHelps::Yes);
    let is_doubtful = good.why == Why::Guess && !ran_before && !is_blamed;
    Some(Standing {
        sentence: format!("The last good revision ({}).", good.why),
        is_proven: good.why != Why::Guess && rollout.history.bad_config.is_none() && rollout.beyond_undo().is_none(),
        doubt: is_doubtful.then(|| format!("The last good revision, {}, is only a guess.", good.revision)),
    })
}

/// The fields of a workload that rolltop's own writes change.
fn written_fields(workload: &Workload) -> Value {
    let mut object = json!({"spec": {
        "template": workload.template.plain(),
        "replicas": workload.replicas,
        "paused": workload.paused,
    }});
    if let Some(strategies) = workload.target.kind.controller().strategies() {
        object["spec"][strategies.field] = strategies::json(workload.strategy.spelled_out());
    }
    object
}

pub(super) fn effects(write: &Write) -> Vec<Effect> {
    let before = write.workload();
    let mut after = Workload::clone(before);
    after.paused = patch::paused_after(write);
    if let Some(template) = patch::template_after(write) {
        after.template = Arc::new(Template::new(template));
    }
    if let Write::Settings(change) = write {
        after.replicas = change.replicas.unwrap_or(before.replicas);
        after.strategy = change.strategy.unwrap_or(before.strategy);
    }
    let objects = [written_fields(before), written_fields(&after)];
    let patched = write.is_patch().then(|| Effect::on_workload([before.clone(), after.into()], objects));
    let pods = write.pods_to_delete().iter().map(|pod| Effect::on_pod(&before.target.namespace, &pod.name));
    patched.into_iter().chain(pods).collect()
}

fn words(write: &Write, rollout: Option<&Rollout>) -> Words {
    let plain = |noun: &'static str, title: &str, headline: String, done: &str| Words {
        noun,
        title: title.into(),
        verb: noun.into(),
        headline,
        done: done.into(),
        cautions: write.deletion().into_iter().collect(),
        ..Words::default()
    };
    match write {
        Write::Undo(plan) => {
            let (number, images) = (plan.target.number, plan.target.template.short_images());
            let done = format!("Undone: back to {images} (revision {number}, which is now {}).", plan.new_revision);
            let mut words = plain("undo", &format!("Undo to rev {number}"), plan.describe(), &done);
            words.verb = format!("undo to rev {number}");
            words.limits = Some(plan.not_restored());
            if plan.resume {
                words.verb += " and resume";
                let kind = plan.workload.target.kind;
                words.cautions.push(format!(
                    "The {kind} is paused. This undoes and resumes in one write, so the waiting change never rolls out."
                ));
            }
            words
        }
        Write::Pause(_) => {
            let headline = "The rollout stops where it is. Pods keep running, and scaling still works.";
            plain("pause", "Pause", headline.into(), "Paused.")
        }
        Write::Resume(_) => {
            let headline = match rollout {
                Some(rollout) if rollout.finished => "No change is waiting, so no pod is replaced.".into(),
                Some(rollout) => format!("This rolls out: {}.", difference::summary(&rollout.changes)),
                None => "This rolls out any change that is waiting.".into(),
            };
            plain("resume", "Resume", headline, "Resumed.")
        }
        Write::Restart(workload, _) => {
            let Workload { strategy, replicas, .. } = **workload;
            let fewest = match strategy {
                Strategy::Recreate => "All stop before any starts: this is an outage".into(),
                Strategy::OnDelete => "With OnDelete, none is replaced until you delete it".into(),
                _ => format!("Availability stays at {} or more", strategy.resolve(replicas).floor()),
            };
            let replaced = count((replicas - strategy.partition()).max(0), "pod");
            let headline = format!("A new revision replaces {replaced} with the same template. {fewest}.");
            plain("restart", "Restart", headline, "Restarted.")
        }
        Write::Advance(workload, advance) => promotion::words(workload, advance, rollout),
        Write::DeletePods(..) => {
            let headline = "The template is already back. One step is left.";
            plain("delete", "Delete the outdated pod", headline.into(), "Deleted.")
        }
        Write::DeleteStuck(deletion) => {
            let (name, status) = (&deletion.pod.name, deletion.pod.status());
            let headline = format!("Deletes {name} ({status}), only if it is still not Ready.");
            let words = plain("delete", "Delete a stuck pod", headline, &format!("Deleted {name}."));
            Words { verb: format!("delete {name}"), details: deletion.effects.clone(), ..words }
        }
        Write::Settings(change) => {
            let done = format!("Changed: {}.", change.describe());
            let words = plain("change", "Change the settings", change.describe(), &done);
            Words { verb: "apply".into(), details: change.effects.clone(), ..words }
        }
    }
}

fn with_kubectl(write: &Write) -> Option<Command> {
    let target = &write.workload().target;
    let rollout = |verb| Command::kubectl(&["rollout", verb, &target.reference()]);
    let command = match write {
        // kubectl cannot do both in one write, and resuming first would roll the waiting change out.
        Write::Undo(plan) if plan.resume => return None,
        Write::Undo(plan) => rollout("undo").with(["--to-revision", &plan.target.number.to_string()]),
        Write::DeletePods(..) | Write::DeleteStuck(_) => return Some(delete::command(write)),
        Write::Settings(change) => {
            let command = Command::kubectl(&["patch", &target.reference()]).in_namespace(&target.namespace);
            return Some(command.with(["--type", "merge", "-p", &change.merge_patch().to_string()]));
        }
        Write::Advance(..) => return None,
        Write::Pause(_) => rollout("pause"),
        Write::Resume(_) => rollout("resume"),
        Write::Restart(..) => rollout("restart"),
    };
    Some(command.in_namespace(&target.namespace))
}
