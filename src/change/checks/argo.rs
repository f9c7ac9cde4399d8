//! Whether Argo CD manages the workload, and would take a write back.

use serde_json::{Value, json};

use super::{ARGO, Found, gitops};
use crate::change::argo::{Action, Sync};
use crate::cluster::application::{self, APPLICATION_SETS};
use crate::cluster::{Client, Failure};
use crate::command::Command;
use crate::rollout::model::MANAGER;
use crate::rollout::model::ObjectId;
use crate::rollout::model::application::{Application, ApplicationSet, Clue, Metadata, Source};
use crate::rollout::revisions::finding::{Finding, FindingCode};
use crate::rollout::revisions::undo::Write;

/// How many Applications above the Deployment's are followed.
const MOST_PARENTS: usize = 4;

pub(super) async fn check(client: &Client, write: &Write) -> Found {
    let Some(clue) = Clue::of_workload(write.workload()) else { return Found::default() };
    let deployment = ObjectId::from(&write.workload().target);
    let app = if clue.name.is_empty() { "its app".into() } else { format!("app {}", clue.name) };
    match application::find(client, &clue, &deployment).await {
        Ok(Some(app)) => judge(client, write, app).await.into(),
        unfound if clue.sure => gitops::unread("Argo CD", &app, unfound.err().as_ref()),
        Err(error) if error.failure != Failure::NotFound && application::installed(client).await => {
            Found::gap(super::gap(&error), ARGO.subject)
        }
        _ => Found::default(),
    }
}

/// Whether something would turn the Application's automatic sync on again.
pub(super) async fn check_sync(Sync { client, app, action, .. }: &Sync) -> Found {
    if !matches!(action, Action::GoBack(..)) || app.automated().is_none() {
        return Found::default();
    }
    let StopSync { mut commands, obstacles } = stop_sync(client, app.clone()).await;
    if obstacles.is_empty() {
        return Found::default();
    }
    // The last one is what the undo does itself.
    commands.pop();
    let (code, verb) = match commands.is_empty() && app.set().is_none() {
        true => (FindingCode::GitopsManaged, "may"),
        false => (FindingCode::GitopsWillRevert, "would"),
    };
    let next = if commands.is_empty() { "" } else { " Run this, and undo again:" };
    let summary = format!("The automatic sync {verb} be turned on again: {}.{next}", obstacles.join("; "));
    commands.into_iter().map(Command::for_owner).fold(Finding::new(code, summary), Finding::with_command).into()
}

fn ignores(app: &Application, write: &Write) -> bool {
    let id = ObjectId::from(&write.workload().target);
    let rules = || app.ignore_rules(&id);
    rules().any(|rule| rule.managed_fields_managers.iter().any(|manager| manager == MANAGER))
        || gitops::ignored(write, rules().flat_map(|rule| &rule.json_pointers))
}

async fn judge(client: &Client, write: &Write, app: Application) -> Finding {
    let name = app.metadata.name.clone();
    let place = |source: &Source| {
        gitops::place(&source.repo_url, if source.path.is_empty() { &source.chart } else { &source.path })
    };
    let places: Vec<_> = app.sources().iter().map(place).collect();
    let places = if places.is_empty() { "its source".into() } else { places.join(" or ") };
    if gitops::seems_left_out(client, write, |manager| manager.starts_with("argocd-")).await {
        return gitops::left_out(&format!("Argo CD app {name}"), &places);
    }
    let [remedy, also] = gitops::remedy(write);
    if !app.self_heals() || ignores(&app, write) {
        let failed = if app.last_sync_failed() { " failed its last sync, and" } else { "" };
        let summary = format!("Argo CD app {name}{failed} reverts this at its next sync. Also {also} in {places}.");
        return Finding::new(FindingCode::GitopsManaged, summary);
    }
    if matches!(write, Write::Undo(_)) && !app.status.history.is_empty() {
        let summary = format!(
            "Argo CD app {name} will revert this in seconds. {remedy} in {places}, or take the Application back:"
        );
        let undo = Command::rolltop(&["undo", &format!("app/{name}")]).in_namespace(&app.metadata.namespace);
        return Finding::new(FindingCode::GitopsWillRevert, summary).with_command(undo).of_application(app.id());
    }
    let StopSync { commands, obstacles } = stop_sync(client, app).await;
    let obstacles = if obstacles.is_empty() { String::new() } else { format!(" ({})", obstacles.join("; ")) };
    let summary = format!(
        "Argo CD app {name} will revert this in seconds. {remedy} in {places}, or stop its sync first{obstacles}:"
    );
    commands.into_iter().fold(Finding::new(FindingCode::GitopsWillRevert, summary), Finding::with_command)
}

/// How to stop an Application's automatic sync so that it stays stopped.
#[derive(Default)]
struct StopSync {
    /// In the order in which to run them: whatever would turn a sync on again comes before it.
    commands: Vec<Command>,
    /// Each names one such thing.
    obstacles: Vec<String>,
}

async fn stop_sync(client: &Client, mut app: Application) -> StopSync {
    let mut stop = StopSync::default();
    for _ in 0..=MOST_PARENTS {
        let off = json!({"spec": {"syncPolicy": {"automated": null}}});
        let command = patch("applications", &app.metadata.namespace, &app.metadata.name, "merge", &off);
        // A root Application often manages itself.
        if stop.commands.contains(&command) {
            break;
        }
        if !stop.commands.is_empty() {
            stop.obstacles.push(format!("parent app {} syncs by itself, so stop its sync too", app.metadata.name));
        }
        stop.commands.insert(0, command);
        stop.exempt_from_set(client, &app).await;
        let Some(clue) = Clue::of_application(&app) else { break };
        match application::find(client, &clue, &app.id()).await {
            Ok(Some(parent)) if manages_sync(&parent, &app) && syncs_at_once(&parent) => app = parent,
            Ok(Some(parent)) if manages_sync(&parent, &app) && parent.id() != app.id() => {
                stop.obstacles.push(format!("parent app {} does that at its next sync", parent.metadata.name));
                break;
            }
            Err(_) | Ok(None) if clue.sure => {
                stop.obstacles.push(format!("parent app {} could not be read, and may turn sync on again", clue.name));
                break;
            }
            _ => break,
        }
    }
    stop
}

impl StopSync {
    /// An ApplicationSet overwrites edits of its Applications, unless it is told not to.
    async fn exempt_from_set(&mut self, client: &Client, app: &Application) {
        let Metadata { name, namespace, .. } = &app.metadata;
        let Some(owner) = app.set() else { return };
        let set = client.get::<ApplicationSet>(APPLICATION_SETS, namespace, owner).await.ok();
        if set.as_ref().is_some_and(|set| allows_edit(set, name)) {
            return;
        }
        self.obstacles.push(format!("ApplicationSet {owner} must allow the sync to stop"));
        if let Some(set) = set {
            let command = patch("applicationsets", namespace, owner, "json", &exemption(&set, name));
            self.commands.insert(0, command);
        }
    }
}

fn patch(plural: &str, namespace: &str, name: &str, format: &str, patch: &Value) -> Command {
    let resource = format!("{plural}.argoproj.io");
    Command::kubectl(&["patch", &resource, name, "-n", namespace, "--type", format, "-p", &patch.to_string()])
}

fn covers_sync_policy(pointers: &[String]) -> bool {
    let covering = ["/spec", "/spec/syncPolicy", "/spec/syncPolicy/automated"];
    pointers.iter().any(|pointer| covering.contains(&pointer.as_str()))
}

/// Without selfHeal too, any difference begins a sync while Git has a commit that it has never synced.
fn syncs_at_once(app: &Application) -> bool {
    app.self_heals() || !(app.is_skipped() || app.runs(&app.status.sync.commits))
}

fn manages_sync(parent: &Application, child: &Application) -> bool {
    let child = child.id();
    let mut rules = parent.ignore_rules(&child);
    parent.automated().is_some() && !rules.any(|rule| covers_sync_policy(&rule.json_pointers))
}

/// Whether an ApplicationSet leaves an edit of this Application's sync policy alone.
fn allows_edit(set: &ApplicationSet, app: &str) -> bool {
    let mut rules = set.spec.ignore_application_differences.iter().flatten();
    ["create-only", "create-delete"].contains(&set.spec.sync_policy.applications_sync.as_str())
        || rules.any(|rule| ["", app].contains(&rule.name.as_str()) && covers_sync_policy(&rule.json_pointers))
}

/// The JSON Patch that makes it do so, keeping the rules that it has.
fn exemption(set: &ApplicationSet, app: &str) -> Value {
    let rule = json!({"name": app, "jsonPointers": ["/spec/syncPolicy"]});
    match set.spec.ignore_application_differences {
        Some(_) => json!([{"op": "add", "path": "/spec/ignoreApplicationDifferences/-", "value": rule}]),
        None => json!([{"op": "add", "path": "/spec/ignoreApplicationDifferences", "value": [rule]}]),
    }
}
