//! Going back with Argo CD: turning the automatic sync off and syncing an earlier commit, and turning it on again.

mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) use write::{dry_run, make};

use super::offer::{Choice, Fared, NoChange, Offer, Pick};
use super::{Change, Effect, Finding, FindingCode, Standing, Step, Subject, Words, workload};
use crate::cluster::{Client, application};
use crate::rollout::Name;
use crate::rollout::diagnosis::causes::UndoHelps;
use crate::rollout::model::application::{Application, Automated, Resource, Undone, Watched, window};
use crate::rollout::model::meta::{self, Stamp};
use crate::rollout::report::release::argo::commits::{self, Outcome, Synced};
use crate::rollout::report::release::{ReleaseReport, argo};
use crate::rollout::revisions::finding::Reader;
use crate::rollout::revisions::undo::{UndoPlan, Write};
use crate::rollout::tracker::Freshness;
use crate::text::some_of;

/// A write to an Application.
pub struct Sync {
    /// For the Application's cluster, which need not be that of its members.
    pub(super) client: Client,
    /// As the preview saw it.
    pub(super) app: Application,
    pub(super) action: Action,
    /// What it means for each member that goes back to a revision that the cluster still has.
    pub(super) undos: Vec<UndoPlan>,
}

#[derive(Debug)]
pub(super) enum Action {
    /// To the entry of the history with this id.
    GoBack(u32, Undone),
    Resume(Automated),
}

impl std::fmt::Debug for Sync {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.action.fmt(f)
    }
}

impl Sync {
    /// Why it would be refused, if a later sync has overtaken the preview.
    pub(super) fn overtaken_by(&self, now: &Application) -> Option<String> {
        let has_moved = matches!(self.action, Action::GoBack(..)) && write::started(now) != write::started(&self.app);
        has_moved.then(|| "Another sync has begun since the preview. Nothing was changed; look again.".into())
    }

    /// The commits that it goes back to.
    pub fn target(&self) -> Option<&[Name]> {
        if let Action::GoBack(_, undone) = &self.action { Some(undone.to.all()) } else { None }
    }
}

fn subject(app: &Application) -> Subject {
    Subject { namespace: app.metadata.namespace.clone(), reference: app.reference(), name: app.metadata.name.clone() }
}

/// The table of commits. A sync that has not succeeded is in no history, and gets a row of its own.
pub fn choices(watched: &Watched, report: &ReleaseReport) -> Vec<Choice> {
    let history = commits::history(watched, &report.members);
    let current = || match report.state.troubled() {
        true => (Fared::Badly, report.state.to_string()),
        false => (Fared::Unknown, "current".into()),
    };
    let unfinished = watched.application.last_sync().filter(|_| history.iter().all(|synced| !synced.is_current));
    let unfinished = unfinished.map(|sync| {
        let (fared, outcome) = current();
        let (label, began) = (sync.commits().to_string(), meta::time(sync.started_at));
        Choice { pick: None, label, began, fared, outcome, summary: report.changes() }
    });
    let choice = |synced: &Synced| {
        let (fared, outcome) = match &synced.outcome {
            Outcome::Failed(_) if synced.is_current && !report.state.troubled() => current(),
            _ if synced.is_current && watched.application.error().is_none() => current(),
            Outcome::Served => (Fared::Well, "served".into()),
            outcome => (if outcome.is_bad() { Fared::Badly } else { Fared::Unknown }, outcome.word().into()),
        };
        Choice {
            pick: (!synced.is_current).then_some(Pick::Release(synced.entry.id)),
            label: synced.entry.commits.to_string(),
            began: synced.began(),
            summary: synced.summary.clone(),
            fared,
            outcome,
        }
    };
    unfinished.into_iter().chain(history.iter().map(choice)).collect()
}

/// The id of the newest entry of the history that has this commit, given in full or by a prefix.
pub fn entry_of(report: &ReleaseReport, commit: &str) -> Result<u32, String> {
    let history = report.application.iter().flat_map(|watched| &watched.application.status.history);
    let found = history.clone().rfind(|entry| entry.commits.names(commit));
    found.map(|entry| entry.id).ok_or_else(|| {
        let known = some_of(history.rev().map(|entry| &entry.commits));
        format!("Argo CD's history has no commit {commit}. It has {known}.")
    })
}

/// To the entry of the history with the id `wanted`, or else to the last good one.
pub(super) async fn offer(client: &Client, report: &ReleaseReport, wanted: Option<u32>) -> Offer {
    let Some(watched) =
        report.application.as_deref().filter(|_| report.freshness == Freshness::Live || wanted.is_some())
    else {
        return Offer::of_none(format!(
            "The members have not been read, so no commit can be called good. {}",
            report.summary()
        ));
    };
    let history = commits::history(watched, &report.members);
    let last_good = commits::last_good(&history);
    let target = match wanted {
        Some(id) => history.iter().find(|synced| synced.entry.id == id).ok_or_else(|| GONE.to_owned().into()),
        None => no_need(watched, &history).map_or(last_good.ok_or_else(|| NONE_GOOD.to_owned().into()), Err),
    };
    let chosen = target.as_ref().ok().map(|target| Pick::Release(target.entry.id));
    let change = match target {
        Ok(target) if is_there(&watched.application, target) => Err(NoChange::Done {
            why: format!("It is at {} already.", target.entry.commits),
            revision: target.entry.id,
        }),
        Ok(target) => Ok(go_back(client, watched, report, target, last_good).await),
        Err(none) => Err(none),
    };
    Offer { choices: choices(watched, report), chosen, change }
}

const GONE: &str = "That commit is no longer in Argo CD's history.";
const NONE_GOOD: &str = "Argo CD's history has no other commit that is good: each has failed or been undone.";

/// Whether this sync is what runs or is on its way, and nothing will move it from there.
fn is_there(app: &Application, target: &Synced) -> bool {
    let is_asked_for = app.is_syncing() && app.undone().is_some_and(|undone| undone.to == target.entry.commits);
    let is_last = app.status.history.last().is_some_and(|last| target.is_like(last));
    app.runs(&target.entry.commits)
        && (is_asked_for || (is_last && app.last_sync().is_none_or(|it| !it.phase.has_failed())))
}

/// Why going further back would do harm, unless a commit is named.
fn no_need(watched: &Watched, history: &[Synced]) -> Option<NoChange> {
    let app = &watched.application;
    let current = history.iter().find(|synced| synced.is_current);
    let is_failing = current.is_some_and(|current| current.outcome.is_bad());
    let has_failed = app.last_sync().is_some_and(|sync| sync.phase.has_failed());
    if let Some(undone) = app.undone().filter(|undone| app.runs(&undone.to) && !has_failed) {
        let why = format!("It was already taken back to {}, by {}.", undone.to, undone.who());
        return Some(NoChange::Done { why, revision: 0 });
    }
    let current = current.filter(|_| !is_failing && (app.error().is_some() || app.is_unsynced()))?;
    Some(
        format!(
            "Nothing of the newest commit has been applied, and {} still runs. Correct it in Git.",
            current.entry.commits
        )
        .into(),
    )
}

async fn go_back(
    client: &Client,
    watched: &Watched,
    report: &ReleaseReport,
    target: &Synced<'_>,
    last_good: Option<&Synced<'_>>,
) -> Change {
    let (app, to) = (&watched.application, &target.entry.commits);
    let (by, windows) = futures::join!(application::user(client), application::windows(client, app));
    let last = app.last_sync().map(|sync| sync.commits()).or(app.status.history.last().map(|last| &last.commits));
    let earlier = app.undone();
    let undone = Undone {
        by,
        at: Some(Stamp(client.now())),
        // A second undo goes further back from the same commit, and must not forget the policy.
        from: earlier.as_ref().filter(|it| app.runs(&it.to)).map(|it| &it.from).or(last).cloned().unwrap_or_default(),
        to: to.clone(),
        in_git: app.status.sync.commits.clone(),
        automated: app.automated().cloned().or(earlier.and_then(|earlier| earlier.automated)),
    };
    let going_back =
        target.revisions.iter().filter_map(|(rollout, revision)| Some((rollout, revision.filter(|it| !it.current)?)));
    let undos: Vec<_> =
        going_back.filter_map(|(rollout, revision)| rollout.plan_undo(&revision.uid, true).ok()).collect();
    let effects: Vec<Effect> =
        undos.iter().flat_map(|undo| workload::effects(&Write::Undo(undo.clone().into()))).collect();

    let mut findings = about_the_target(watched, target, last_good);
    findings.extend(rerun_job(app, report, target));
    if let Some(why) = window::closed(&windows.unwrap_or_default(), client.now(), true) {
        let summary = format!(
            "Argo CD would not begin this sync: in project {}, {why}. Set manualSync on that window.",
            app.spec.project
        );
        findings.push(Finding::new(FindingCode::CannotBeApplied, summary));
    }
    if app.is_skipped() {
        let summary = "Argo CD would not begin this sync. Remove the annotation argocd.argoproj.io/skip-reconcile.";
        findings.push(Finding::new(FindingCode::CannotBeApplied, summary.into()));
    }
    let resume = argo::command(app, "resume");
    let (headline, afterwards) = match (app.automated(), &undone.automated) {
        (Some(_), _) => ("Turn the automatic sync off, and sync", format!("{}, then run: {resume}", undone.remedy())),
        (None, Some(_)) => ("Sync", format!("{}, then run: {resume}", undone.remedy())),
        (None, None) => ("Sync", format!("{} before the next sync.", undone.remedy())),
    };
    let stopped = if undone.automated.is_some() { ", with the automatic sync off" } else { "" };
    let ending = last.filter(|_| app.is_syncing()).map(|running| {
        format!("The sync of {running} is still running. It is ended first, and a hook that is running is stopped.")
    });
    let synced = meta::time(target.entry.deployed_at);
    let added = target.revisions.iter().filter(|(rollout, _)| synced.is_some_and(|at| rollout.workload.created > at));
    let added =
        Some(some_of(added.map(|(rollout, _)| rollout.workload.target.reference()))).filter(|it| !it.is_empty());
    let added = added.map(|names| format!("{names} was added since. It keeps running until Git no longer has it."));
    let parameters =
        if app.sources() == target.entry.sources() { "" } else { ", with the source and parameters it had then" };
    let words = Words {
        noun: "undo",
        title: format!("Go back to {to}"),
        verb: format!("go back to {to}"),
        headline: format!("{headline} {to}{parameters}. Its config comes back with its pods."),
        details: Vec::new(),
        cautions: ending.into_iter().chain(added).collect(),
        limits: Some("It runs no hook and prunes nothing. It cannot restore data, and Git stays as it is.".into()),
        done: format!("Going back to {to}{stopped}. {afterwards}"),
    };
    let is_last_good = last_good.is_some_and(|good| good.entry.id == target.entry.id);
    findings.extend(super::rules::scales_away_serving_pods(&effects, report));
    let change = Change {
        subject: subject(app),
        standing: is_last_good.then(|| standing(watched, report, target)),
        steps: vec![Step::Sync(Arc::new(Sync {
            client: client.clone(),
            app: app.clone(),
            action: Action::GoBack(target.entry.id, undone),
            undos,
        }))],
        command: None,
        instead: None,
        effects,
        findings,
        words,
    };
    change.judged()
}

fn standing(watched: &Watched, report: &ReleaseReport, target: &Synced) -> Standing {
    let history = &watched.application.status.history;
    let ran_before = history.iter().rev().find(|entry| !watched.application.runs(&entry.commits));
    let ran_before = ran_before.is_some_and(|entry| target.is_like(entry));
    let is_proven = target.outcome == Outcome::Served;
    let is_blamed = report.causes.iter().any(|shared| shared.cause.undo_helps == UndoHelps::Yes);
    let sentence = match (is_proven, ran_before) {
        (true, _) => "The last good commit: its pod templates are known to have run well.",
        (false, true) => "The last good commit: it was synced before this one, and has no sign of failure.",
        (false, false) => "Probably the last good commit: it is the newest with no sign of failure.",
    };
    let is_doubtful = !is_proven && (!ran_before || (watched.unreached.is_some() && !is_blamed));
    Standing {
        sentence: sentence.into(),
        doubt: is_doubtful.then(|| format!("The last good commit, {}, is only a guess.", target.entry.commits)),
        is_proven,
    }
}

fn about_the_target(watched: &Watched, target: &Synced, last_good: Option<&Synced>) -> Vec<Finding> {
    let to = &target.entry.commits;
    let objection = match &target.outcome {
        Outcome::Failed(member) => Some(format!("has a pod template that failed in {member}")),
        Outcome::Undone => Some("was undone before".into()),
        Outcome::Served | Outcome::Unknown => None,
    };
    let better = last_good.map(|good| format!(" The last good one is {}.", good.entry.commits)).unwrap_or_default();
    let failed = objection.map(|why| Finding::new(FindingCode::TargetFailedBefore, format!("{to} {why}.{better}")));

    let unknown = target.revisions.iter().filter(|(_, revision)| revision.is_none());
    let unknown = some_of(unknown.map(|(rollout, _)| rollout.workload.target.reference()));
    let known = match (&watched.unreached, unknown.as_str()) {
        (Some(_), _) => "what it changes is not known".into(),
        (None, "") => "only its pod templates are known. Config and other objects go back unseen".into(),
        (None, names) => format!(
            "only its pod templates are known, and not that of {names}. Config and other objects go back unseen"
        ),
    };
    let unseen =
        Finding::new(FindingCode::Unchecked, format!("rolltop cannot read the manifests of {to}, so {known}."));

    let results =
        watched.application.last_sync().and_then(|sync| sync.sync_result.as_ref()).filter(|it| it.commits != *to);
    let hooks = results.into_iter().flat_map(|result| &result.resources).filter(|it| !it.hook_type.is_empty());
    let hooks = Some(some_of(hooks.map(|hook| &hook.name))).filter(|names| !names.is_empty()).map(|names| {
        let summary =
            format!("Hook {names} has run since {to}. Going back does not reverse what it did, such as a migration.");
        Finding::new(FindingCode::HookNotReversed, summary)
    });
    failed.into_iter().chain(hooks).chain([unseen]).collect()
}

/// A Job that is no hook is applied with the rest, so one that the earlier commit had, and that is gone, runs again.
fn rerun_job(app: &Application, report: &ReleaseReport, target: &Synced) -> Option<Finding> {
    let (to, synced) = (&target.entry.commits, meta::time(target.entry.deployed_at));
    let is_job = |it: &&Resource| {
        !it.hook && it.hook_type.is_empty() && it.id().target().is_some_and(|target| !target.kind.rolls_out())
    };
    let results = app.last_sync().and_then(|sync| sync.sync_result.as_ref()).filter(|it| it.commits != *to);
    let results = results.into_iter().flat_map(|result| &result.resources).filter(is_job);
    let pruned = some_of(results.clone().filter(|it| it.message == "pruned").map(|it| &it.name));
    if !pruned.is_empty() {
        let summary = format!("Job {pruned} was pruned since {to}, and would run again. Revert in Git, without it.");
        return Some(Finding::new(FindingCode::RerunsJob, summary));
    }
    // A Job that was not pruned is still there, and one that has deleted itself leaves no sign.
    let may_prune = app.is_syncing() && app.automated().is_some_and(Automated::prunes);
    let is_kept = !may_prune && app.status.resources.iter().filter(is_job).any(|it| it.requires_pruning);
    // Any later sync, even a self-heal, replaces the results, so a live Job's age counts too.
    let live = report.members.iter().filter(|it| it.hook.is_none() && it.owner.is_none());
    let live = live.filter_map(|member| Some(&member.workload()?.sure()?.workload));
    let newer = live.filter(|it| !it.target.kind.rolls_out() && synced.is_some_and(|at| it.created > at));
    let created = results.filter(|it| it.message.ends_with(" created")).map(|it| it.name.as_str());
    let created: BTreeSet<_> = created.chain(newer.map(|it| it.target.name.as_str())).filter(|_| !is_kept).collect();
    let created = some_of(created);
    let summary = format!("Job {created} is not a hook. Going back to {to} may run an older Job again.");
    (!created.is_empty()).then(|| Finding::new(FindingCode::RerunsJob, summary).stopping(Reader::Nobody))
}

/// Puts back the automatic sync that an undo turned off.
pub fn resume(client: &Client, app: &Application) -> Result<Change, NoChange> {
    let reference = app.reference();
    if let Some(automated) = app.automated() {
        return Err(NoChange::Done { why: format!("{reference} has {automated} already."), revision: 0 });
    }
    let Some((undone, automated)) = app.undone().and_then(|undone| Some((undone.clone(), undone.automated?))) else {
        return Err(
            format!("rolltop did not turn off the sync of {reference}, so it knows no policy to put back.").into()
        );
    };
    let in_git = &app.status.sync.commits;
    let still_bad = (app.still_has(&undone) && app.error().is_none()).then(|| {
        let summary = format!(
            "Argo CD last saw {in_git} in Git, as it did at the undo, and syncs it again unless a fix has been pushed. {} first.",
            undone.remedy()
        );
        Finding::new(FindingCode::TargetFailedBefore, summary)
    });
    let words = Words {
        noun: "resume",
        title: "Turn the automatic sync on".into(),
        verb: "resume".into(),
        headline: format!("Put back the {automated}. Argo CD then looks at Git, and syncs what it has."),
        details: vec![format!("It was turned off by {}.", undone.who())],
        done: format!("Resumed: {reference} has its {automated} again."),
        ..Words::default()
    };
    let sync = Sync { client: client.clone(), app: app.clone(), action: Action::Resume(automated), undos: Vec::new() };
    Ok(Change {
        subject: subject(app),
        steps: vec![Step::Sync(sync.into())],
        findings: still_bad.into_iter().collect(),
        effects: Vec::new(),
        standing: None,
        command: None,
        instead: None,
        words,
    })
}
