//! Reads a release's records, newest first and only as far as needed, and finds the revision to go back to.

use std::sync::Arc;

use super::choice::{Judge, Objection, Proof, has_started_before};
use super::revision::Rendered;
use super::{kept_apart, moved};
use crate::change::offer::{Choice, Fared, NoChange, Pick};
use crate::cluster::helm::Stored;
use crate::command::Command;
use crate::helm::{Release, Status};
use crate::rollout::model::ObjectId;
use crate::rollout::model::template::Template;
use crate::rollout::report::release::ReleaseReport;

/// How many revisions are searched for a good one. Any older one can still be chosen.
const MOST_SEARCHED: usize = 30;
/// How many failed revisions in a row are kept, since parts of each may be live.
const MOST_FAILED: usize = 4;

pub struct Walk {
    pub choices: Vec<Choice>,
    pub choosing: Result<Choosing, NoChange>,
}

pub struct Choosing {
    pub latest: Arc<Rendered>,
    pub target: Arc<Rendered>,
    /// From the latest revision back to the last that Helm finished. Parts of each may be live.
    pub recent: Vec<Arc<Rendered>>,
    /// The objects that the latest revision has changed in the cluster.
    pub applied: Vec<ObjectId>,
    pub last_good: Option<u32>,
    /// These three are about the target.
    pub objection: Option<Objection>,
    pub proof: Proof,
    pub lost_service: Option<ObjectId>,
    pub hook_runs: Vec<HookRun>,
}

impl Choosing {
    /// Whether Helm's records say that the release is at the target. The live objects may say otherwise.
    pub fn is_recorded(&self) -> bool {
        let (latest, target) = (&self.latest, &self.target);
        latest.status != Status::Uninstalled
            && (target.number == latest.number || (latest.has_succeeded() && target.objects == latest.objects))
    }
}

/// A hook's Job or Pod that Helm has started.
pub struct HookRun {
    pub revision: u32,
    pub name: String,
    pub has_succeeded: bool,
}

fn hook_runs(revision: &Rendered) -> impl Iterator<Item = HookRun> {
    // A rollback copies the hooks of its target with their old results.
    let is_rollback = revision.status == Status::PendingRollback || revision.description.starts_with("Rollback ");
    let hooks = revision.hooks.iter().filter(move |hook| !is_rollback || hook.runs_on_rollback());
    hooks.filter(|hook| ["Job", "Pod"].contains(&hook.kind.as_str())).filter_map(|hook| {
        let phase = &hook.last_run.as_ref().filter(|run| !run.phase.is_empty())?.phase;
        Some(HookRun { revision: revision.number, name: hook.name.clone(), has_succeeded: phase == "Succeeded" })
    })
}

/// `stored` is newest first.
pub async fn walk<F: Future<Output = Result<Release, String>>>(
    stored: &[Stored],
    read: impl Fn(Stored) -> F,
    report: &ReleaseReport,
    wanted: Option<u32>,
) -> Walk {
    let unread = |stored: &Stored| Choice {
        pick: Some(Pick::Release(stored.revision)),
        label: format!("#{}", stored.revision),
        began: stored.created,
        fared: if stored.status.succeeded() { Fared::Unknown } else { Fared::Badly },
        outcome: stored.status.word().into(),
        summary: String::new(),
    };
    let mut choices: Vec<_> = stored.iter().map(unread).collect();
    if let Some(current) =
        choices.first_mut().filter(|_| stored.first().is_some_and(|it| it.status != Status::Uninstalled))
    {
        let state = report.state_of_revision();
        let fared = if state.troubled() { Fared::Badly } else { Fared::Unknown };
        *current =
            Choice { pick: None, fared, outcome: state.to_string(), summary: report.changes(), ..current.clone() };
    }
    let choosing = choose(stored, read, report, wanted, &mut choices).await;
    Walk { choices, choosing }
}

async fn choose<F: Future<Output = Result<Release, String>>>(
    stored: &[Stored],
    read: impl Fn(Stored) -> F,
    report: &ReleaseReport,
    wanted: Option<u32>,
    choices: &mut [Choice],
) -> Result<Choosing, NoChange> {
    let no_history = || "The release has no earlier revision to go back to.".to_owned();
    let (newest, earlier) = stored.split_first().ok_or_else(no_history)?;
    let read = |stored: &Stored| {
        let (reading, stored) = (read(stored.clone()), stored.clone());
        async move { reading.await.map(|release| Arc::new(Rendered::new(release, &stored))) }
    };
    let latest = read(newest).await?;
    if latest.namespace != newest.namespace {
        return Err(kept_apart(&newest.namespace, &latest.namespace, &newest.release, report));
    }
    if report.record.as_ref().is_some_and(|record| record.revision != latest.number) {
        return Err(moved(latest.number).into());
    }
    // A rollback to an uninstalled revision installs it again.
    let is_uninstalled = latest.status == Status::Uninstalled;
    if earlier.is_empty() && !is_uninstalled {
        return Err(no_history().into());
    }
    if let Some(to) =
        latest.rolled_back_to.filter(|_| wanted.is_none() && latest.has_succeeded() && !report.fails_anew())
    {
        let passed = stored.iter().zip(choices).filter(|(it, _)| (to + 1..latest.number).contains(&it.revision));
        for (_, choice) in passed.filter(|(it, _)| it.status.succeeded()) {
            (choice.fared, choice.outcome) = (Fared::Badly, Objection::RolledBack.word().into());
        }
        return Err(already_rolled_back(to, report));
    }

    let mut judge = Judge::new(&latest, report);
    let mut found =
        Found { good: is_uninstalled.then(|| latest.clone()), recent: vec![latest.clone()], ..Found::default() };
    found.hook_runs.extend(hook_runs(&latest));
    found.wanted = (wanted == Some(latest.number)).then(|| (latest.clone(), None));
    let mut second_best = Vec::new();
    // The member that may never have run the good revision's config, and the revisions that it turns out not to have run.
    let (mut unproven, mut untested) = (None, None);
    for (at, (stored, choice)) in earlier.iter().zip(choices.iter_mut().skip(1)).enumerate() {
        let is_wanted = wanted == Some(stored.revision);
        let is_searching =
            found.good.is_none() || unproven.is_some() || !found.recent.last().is_some_and(|last| last.has_succeeded());
        if !is_wanted && (!is_searching || at >= MOST_SEARCHED) {
            continue;
        }
        // A record that cannot be read could hide a better revision, but only the wanted one has to be read.
        let revision = match read(stored).await {
            Ok(revision) => revision,
            Err(why) if is_wanted || (wanted.is_none() && unproven.take().is_none()) => return Err(why.into()),
            Err(_) => continue,
        };
        let objection = judge.next(&revision);
        describe(choice, &revision, &latest, objection.as_ref(), judge.proof(&revision));
        second_best.extend(matches!(objection, Some(Objection::TemplateFailed(_))).then_some((stored, at + 1)));
        match (unproven, &found.good) {
            (Some(member), Some(good)) if objection.is_none() && !judge.has_the_same_config(&revision, member) => {
                untested = Some((revision.number + 1..=good.number, ObjectId::from(&member.workload.target)));
                (unproven, found.good) = (None, None);
            }
            (Some(member), _) => unproven = unproven.filter(|_| has_started_before(member, &revision)),
            (None, None) if objection.is_none() => unproven = judge.unproven_member(&revision),
            (None, _) => {}
        }
        found.take(revision, objection, is_wanted);
    }
    if let Some((numbers, member)) = untested {
        let objection = Objection::ConfigNeverRan(member);
        let passed = stored.iter().zip(choices.iter_mut()).filter(|(it, _)| numbers.contains(&it.revision));
        for (_, choice) in passed.filter(|(_, choice)| choice.fared != Fared::Badly) {
            (choice.fared, choice.outcome) = (Fared::Unknown, objection.word().into());
        }
        if let Some((_, why)) = found.wanted.as_mut().filter(|(it, _)| numbers.contains(&it.number)) {
            why.get_or_insert(objection);
        }
    }
    for (stored, at) in second_best {
        let Some(revision) = (if found.good.is_none() { read(stored).await.ok() } else { None }) else { continue };
        if let (None, Some(choice)) = (judge.again(&revision), choices.get_mut(at)) {
            describe(choice, &revision, &latest, None, judge.proof(&revision));
            found.wanted.iter_mut().filter(|(it, _)| it.number == revision.number).for_each(|(_, why)| *why = None);
            found.good = Some(revision);
        }
    }

    let Found { good, recent, hook_runs, .. } = found;
    let (target, objection) = match (wanted, found.wanted, &good) {
        (Some(_), Some(wanted), _) => wanted,
        (Some(number), None, _) => Err(format!("Helm has no revision {number} of this release; see helm history."))?,
        (None, _, Some(good)) => (good.clone(), None),
        (None, _, None) => {
            Err("No earlier revision is good: each has failed, was rolled back, or has the same fault.".to_owned())?
        }
    };
    Ok(Choosing {
        proof: judge.proof(&target),
        lost_service: judge.lost_service(&target),
        applied: report.record.iter().flat_map(|record| record.applied_objects()).cloned().collect(),
        last_good: good.map(|good| good.number),
        latest: latest.clone(),
        target,
        recent,
        objection,
        hook_runs,
    })
}

/// The revisions that are kept as the others go by.
#[derive(Default)]
struct Found {
    good: Option<Arc<Rendered>>,
    wanted: Option<(Arc<Rendered>, Option<Objection>)>,
    recent: Vec<Arc<Rendered>>,
    hook_runs: Vec<HookRun>,
}

impl Found {
    fn take(&mut self, revision: Arc<Rendered>, objection: Option<Objection>, is_wanted: bool) {
        self.hook_runs.extend(hook_runs(&revision));
        let is_recent = !self.recent.last().is_some_and(|last| last.has_succeeded());
        if is_recent && (revision.has_succeeded() || self.recent.len() < MOST_FAILED) {
            self.recent.push(revision.clone());
        }
        if objection.is_none() && self.good.is_none() {
            self.good = Some(revision.clone());
        }
        if is_wanted {
            self.wanted = Some((revision, objection));
        }
    }
}

/// Its summary is the images in which it differs from the latest revision, or else its chart.
fn describe(choice: &mut Choice, revision: &Rendered, latest: &Rendered, objection: Option<&Objection>, proof: Proof) {
    let images = |of: &Rendered, id: &ObjectId| of.template_of(id).map(|it| Template::new(it.clone()).short_images());
    let other_images =
        revision.objects.keys().filter(|id| revision.template_of(id) != latest.template_of(id)).filter_map(|id| {
            let own = images(revision, id).filter(|own| images(latest, id).as_ref() != Some(own))?;
            Some(format!("{} {own}", id.name))
        });
    let summary = other_images.take(3).collect::<Vec<_>>().join(", ");
    choice.summary = if summary.is_empty() { revision.chart.clone() } else { summary };
    let (fared, outcome) = match (objection, proof) {
        (Some(objection @ Objection::Same), _) => (Fared::Unknown, objection.word()),
        (Some(objection), _) => (Fared::Badly, objection.word()),
        (None, Proof::TemplatesRanWell) => (Fared::Well, "served"),
        (None, _) => (Fared::Unknown, "deployed"),
    };
    choice.fared = fared;
    choice.outcome = outcome.into();
}

fn already_rolled_back(to: u32, report: &ReleaseReport) -> NoChange {
    let Some((_, rollout)) = report.rollouts().find(|(_, rollout)| rollout.plan_deletion().is_some()) else {
        let since = match report.has_only_earlier_crashes() {
            true => "the containers that crashed were started before it. Wait for their next start",
            false => "the release is not failing",
        };
        let why = format!("A rollback to revision {to} was already made, and {since}.");
        return NoChange::Done { why, revision: to };
    };
    let (target, revision) = (&rollout.workload.target, rollout.revision().unwrap_or_default().to_string());
    let name = target.reference();
    let command = Command::rolltop(&["undo", &name]).in_namespace(&target.namespace).with(["--to-revision", &revision]);
    NoChange::Cannot(format!(
        "The rollback was already made, but an outdated pod still blocks {name}. \
         To delete the pod, open {name} and press u, or run:\n{command}"
    ))
}
