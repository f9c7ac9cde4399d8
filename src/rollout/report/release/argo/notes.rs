//! What is worth knowing of an Application, and holds nothing up.

use super::{command, failure};
use crate::rollout::Time;
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::model::application::{Arrival, Resource, SyncStatus, Watched};
use crate::text::some_of;

pub fn notes(watched: &Watched, now: Time) -> Vec<Note> {
    [undone(watched), other_commit(watched, now), out_of_sync(watched), unreached(watched)]
        .into_iter()
        .flatten()
        .collect()
}

fn undone(watched: &Watched) -> Option<Note> {
    let app = &watched.application;
    let undone = app.undone()?;
    let (who, to, resume) = (undone.who(), &undone.to, command(app, "resume"));
    let in_git = &app.status.sync.commits;
    let next = match (app.still_has(&undone), undone.automated.is_some()) {
        (true, true) => format!("{}, then run: {resume}", undone.remedy()),
        (true, false) => format!("{} before the next sync.", undone.remedy()),
        (false, true) => format!("Git has moved on to {in_git}. If that has the fix, run: {resume}"),
        (false, false) => format!("Git has moved on to {in_git}."),
    };
    let what = match undone.automated {
        Some(_) => format!("Automatic sync is off: undone by {who}."),
        None => format!("It was taken back to {to} by {who}."),
    };
    Some(NoteCode::SyncOff.saying(format!("{what} {next}")))
}

/// Says so where the verdict is about another commit than the one that was asked for.
fn other_commit(watched: &Watched, now: Time) -> Option<Note> {
    let (app, wanted) = (&watched.application, watched.wanted.as_ref()?);
    let (in_git, asked) = (&app.status.sync.commits, wanted.short());
    let is_named = in_git.all().iter().any(|commit| wanted.is(commit));
    let summary = match (watched.arrival(now), app.error()) {
        (Arrival::InGit, Some(_)) if !is_named => {
            format!("Argo CD does not say which commit it cannot render. It is {asked}, or a later one.")
        }
        (Arrival::InGit, None) if !is_named => {
            format!("Argo CD has {in_git}, which contains {asked}, so that is judged.")
        }
        (Arrival::Synced, Some(error)) => {
            format!("{asked} is synced. A later commit cannot be rendered: {}.", failure::in_short(&error.message))
        }
        (Arrival::Synced, None) => {
            format!("Git has moved on to {in_git}. What {asked} asked for still runs, and is judged.")
        }
        (Arrival::InGit, None) if !app.runs(in_git) && app.status.sync.status == SyncStatus::Synced => {
            return Some(
                NoteCode::OtherCommit.saying(format!("{asked} changes no manifest, so there is nothing to sync.")),
            );
        }
        _ => return None,
    };
    Some(NoteCode::OtherCommit.saying(summary))
}

fn out_of_sync(watched: &Watched) -> Option<Note> {
    let app = &watched.application;
    let names = |test: fn(&Resource) -> bool| {
        let differing = app.status.resources.iter().filter(|it| it.status == SyncStatus::OutOfSync && test(it));
        Some(some_of(differing.map(|it| it.id().reference()))).filter(|names| !names.is_empty())
    };
    let differs = names(|it| !it.requires_pruning).map(|names| format!("Out of sync with Git: {names}."));
    let extra = names(|it| it.requires_pruning).map(|names| format!("Not in Git, and not pruned: {names}."));
    let sentences: Vec<_> = differs.into_iter().chain(extra).collect();
    (!sentences.is_empty()).then(|| NoteCode::OutOfSync.saying(sentences.join(" ")))
}

fn unreached(watched: &Watched) -> Option<Note> {
    let why = watched.unreached.as_ref()?;
    let ids = watched.application.status.resources.iter().map(Resource::id);
    let workloads = some_of(ids.filter(|id| id.target().is_some()).map(|id| id.reference()));
    let names = if workloads.is_empty() { "its objects" } else { &workloads };
    let summary = format!("Not checked: {names}, since {why}. Name that cluster's context with --destination-context.");
    Some(NoteCode::NotChecked.saying(summary))
}
