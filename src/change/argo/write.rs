//! The guarded JSON Patches of an Application. They test fields, since its resource version changes with its status.

use std::time::Duration;

use serde_json::{Value, json};

use super::super::Outcome;
use super::super::patch::{Untaken, refused};
use super::{Action, Sync};
use crate::cluster::application::{self, APPLICATIONS};
use crate::cluster::write::{Mode, Patch};
use crate::cluster::{ApiError, Failure, Polling};
use crate::rollout::model::MANAGER;
use crate::rollout::model::application::{Application, Automated, Phase, UNDONE, Undone};
use crate::rollout::model::meta::Stamp;
use crate::rollout::model::patch::{op, remove};

const AUTOMATED: &str = "/spec/syncPolicy/automated";
const ANNOTATION: &str = "/metadata/annotations/rolltop~1undone";
const COPY: &str = "/status/operationState/operation/info";
const PHASE: &str = "/status/operationState/phase";
const LOOK_EVERY: Duration = Duration::from_millis(300);
/// How long Argo CD may take to end a sync.
const ENDING: Duration = Duration::from_secs(60);
/// How long a write whose reply was lost is looked for, and how long one that was made is watched for a revert.
const LANDING: Duration = Duration::from_secs(5);
const HOLDING: Duration = Duration::from_secs(2);

fn policy(app: &Application) -> Option<&Automated> {
    app.spec.sync_policy.as_ref()?.automated.as_ref()
}

/// It is the same Application, with the same policy. A test for null passes on what is absent.
fn guards(app: &Application) -> Vec<Value> {
    let policy = match app.spec.sync_policy {
        Some(_) => op("test", AUTOMATED, policy(app)),
        None => op("test", "/spec/syncPolicy", Value::Null),
    };
    let annotations = match app.metadata.annotations {
        Some(_) => vec![op("test", ANNOTATION, app.undone_annotation())],
        None => vec![op("test", "/metadata/annotations", Value::Null), op("add", "/metadata/annotations", json!({}))],
    };
    [vec![op("test", "/metadata/uid", &app.metadata.uid), policy], annotations].concat()
}

pub(super) fn started(app: &Application) -> Option<Stamp> {
    app.status.operation_state.as_ref()?.started_at
}

/// No other sync has begun.
fn same_sync(app: &Application) -> Vec<Value> {
    match (&app.status.operation_state, &app.operation) {
        (Some(state), _) => vec![op("test", "/status/operationState/startedAt", state.started_at)],
        (None, Some(_)) => Vec::new(),
        (None, None) => vec![op("test", "/status/operationState", Value::Null)],
    }
}

/// Before Argo CD 3.1 there is no `automated.enabled`, so the policy is removed, and kept in the annotation.
fn turn_off(app: &Application, undone: &Undone) -> Vec<Value> {
    let off = app.automated().map(|_| json!({"op": "remove", "path": AUTOMATED}));
    off.into_iter().chain([op("add", ANNOTATION, json!(undone).to_string())]).collect()
}

/// As Argo CD's own rollback does it. The sources are copied by the server, since they may hold secrets.
fn go_back(app: &Application, id: u32, undone: &Undone) -> Vec<Value> {
    let history = &app.status.history;
    // A place past the end fails the test, as it must for an entry that is gone.
    let at = history.iter().position(|entry| entry.id == id).unwrap_or(history.len());
    let field = if history.get(at).is_some_and(|entry| !entry.sources.is_empty()) { "sources" } else { "source" };
    let mut sync = json!(undone.to);
    sync["syncStrategy"] = json!({"apply": {}});
    sync["syncOptions"] =
        json!(app.spec.sync_policy.as_ref().map(|policy| policy.sync_options.as_slice()).unwrap_or_default());
    let info = [json!({"name": UNDONE, "value": json!(undone).to_string()})];
    let username = if undone.by.is_empty() { MANAGER } else { &undone.by };
    let mut ops = vec![
        op("test", "/operation", Value::Null),
        op("test", &format!("/status/history/{at}/id"), id),
        op("add", "/operation", json!({"sync": sync, "initiatedBy": {"username": username}, "info": info})),
        json!({"op": "copy", "from": format!("/status/history/{at}/{field}"), "path": format!("/operation/sync/{field}")}),
    ];
    // Argo CD merges the new state into the old one, which would carry `prune` over.
    ops.extend(remove("/status/operationState"));
    ops
}

/// The first patch, which is the only one unless a sync has to be ended.
fn operations(sync: &Sync) -> Vec<Value> {
    let app = &sync.app;
    let rest = match &sync.action {
        Action::GoBack(_, undone) if app.operation.is_some() => [same_sync(app), turn_off(app, undone)].concat(),
        Action::GoBack(id, undone) => [same_sync(app), turn_off(app, undone), go_back(app, *id, undone)].concat(),
        Action::Resume(automated) => {
            let policy = app.spec.sync_policy.is_none().then(|| op("add", "/spec/syncPolicy", json!({})));
            // Without a refresh, Argo CD would first sync the commit that it last saw, which may be the bad one.
            let refresh = op("add", "/metadata/annotations/argocd.argoproj.io~1refresh", "normal");
            let on = policy.into_iter().chain([op("add", AUTOMATED, automated), refresh]).chain(remove(ANNOTATION));
            // The copy would bring the undo back once somebody turns the sync off again.
            let has_copy = app.last_sync().is_some_and(|sync| !sync.operation.info.is_empty());
            on.chain(has_copy.then(|| [same_sync(app), remove(COPY).into()].concat()).into_iter().flatten()).collect()
        }
    };
    [guards(app), rest].concat()
}

impl Sync {
    async fn send(&self, operations: Vec<Value>, dry_run: bool) -> Result<Application, ApiError> {
        let (metadata, mode) = (&self.app.metadata, Mode { manager: MANAGER, dry_run });
        let applications = APPLICATIONS.within(Some(&metadata.namespace));
        self.client.patch(applications, &metadata.name, Patch::Json(operations.into()), mode).await
    }

    async fn read(&self) -> Result<Application, ApiError> {
        application::read(&self.client, &self.app.metadata.namespace, &self.app.metadata.name).await
    }

    /// The Application once it passes `test`, if it does so within `limit`.
    async fn look_for(&self, limit: Duration, test: impl Fn(&Application) -> bool) -> Option<Application> {
        let polling = Polling::new(limit, LOOK_EVERY);
        while polling.again().await {
            if let Some(now) = self.read().await.ok().filter(&test) {
                return Some(now);
            }
        }
        None
    }

    /// Sends a patch once. `shows` tells whether it has landed, should its reply be lost.
    async fn write(
        &self,
        operations: Vec<Value>,
        shows: impl Fn(&Application) -> bool,
    ) -> Result<Application, Outcome> {
        let error = match self.send(operations, false).await {
            Ok(now) => return Ok(now),
            Err(error) if error.leaves_a_write_unknown() => error,
            Err(error) => return Err(Outcome::NotMade(self.explain(&error).await)),
        };
        if let Some(now) = self.look_for(LANDING, shows).await {
            return Ok(now);
        }
        Err(Outcome::Unknown(format!(
            "No reply came ({}), and the Application does not show the change. It was not sent again: look before you repeat it.",
            error.message
        )))
    }

    /// A failed `test` is a bare 422, so the object has to say which one it was.
    async fn explain(&self, error: &ApiError) -> String {
        let what = match error.failure {
            Failure::Forbidden if error.message.contains("cannot patch") => {
                return format!("You may not patch this Application, so nothing was changed. The server said: {error}");
            }
            Failure::NotFound => "The Application has been deleted",
            Failure::Refused(422) => match self.read().await {
                Ok(now) if now.metadata.uid != self.app.metadata.uid => "The Application has been deleted",
                Ok(now) if started(&now) != started(&self.app) || now.is_syncing() != self.app.is_syncing() => {
                    "A sync has begun or ended"
                }
                Ok(now) if guards(&now) != guards(&self.app) => "The sync policy has changed",
                _ => return refused(error),
            },
            _ => return refused(error),
        };
        format!("{what} since the preview. Nothing was changed; look again.")
    }

    /// Argo CD may write over the request to end its sync, so that is repeated until the sync has ended.
    async fn end_running_sync(&self, mut app: Application) -> Result<Application, Outcome> {
        let polling = Polling::new(ENDING, LOOK_EVERY);
        while app.operation.is_some() {
            if app.status.operation_state.as_ref().is_some_and(|state| state.phase == Phase::Running) {
                let ending = [op("test", PHASE, "Running"), op("replace", PHASE, "Terminating")];
                let _ = self.send([same_sync(&app), ending.into()].concat(), false).await;
            }
            if !polling.again().await {
                return Err(Outcome::NotMade(
                    "Argo CD has not ended the running sync. Check its controller, and undo again.".into(),
                ));
            }
            app = self.read().await.unwrap_or(app);
        }
        Ok(app)
    }

    async fn go_back_after_sync(&self, app: Application, id: u32, undone: &Undone) -> Result<Application, Outcome> {
        let app = self.end_running_sync(app).await?;
        let write = async |app: &Application| {
            let operations = [guards(app), same_sync(app), turn_off(app, undone), go_back(app, id, undone)].concat();
            self.write(operations, |app| app.runs(&undone.to)).await
        };
        let written = write(&app).await;
        // Argo CD removes the policy that the first patch has left empty, which fails a guard and is no real change.
        if matches!(written, Err(Outcome::NotMade(_)))
            && app.spec.sync_policy.is_some()
            && self.read().await.is_ok_and(|now| now.spec.sync_policy.is_none())
        {
            let mut tidied = app;
            tidied.spec.sync_policy = None;
            return write(&tidied).await;
        }
        written
    }

    async fn go_back(&self, id: u32, undone: &Undone) -> Result<(), Outcome> {
        let is_marked = |app: &Application| app.undone().is_some_and(|it| it.to == undone.to && it.by == undone.by);
        let app = self.write(operations(self), is_marked).await?;
        if self.app.operation.is_some() {
            let off = if self.app.automated().is_some() {
                "The automatic sync is off now."
            } else {
                "The sync was told to end."
            };
            self.go_back_after_sync(app, id, undone).await.map_err(|outcome| outcome.after(off))?;
        }
        match self.look_for(HOLDING, |now| now.automated().is_some()).await {
            Some(_) => Err(Outcome::PartlyMade(
                "The write was made, but something has turned the automatic sync on again, so Argo CD returns to what Git has. \
                 Revert the commit in Git."
                    .into(),
            )),
            None => Ok(()),
        }
    }
}

pub async fn make(sync: &Sync) -> Outcome {
    let made = match &sync.action {
        Action::GoBack(id, undone) => sync.go_back(*id, undone).await,
        Action::Resume(automated) => {
            sync.write(operations(sync), |app| app.automated() == Some(automated)).await.map(drop)
        }
    };
    made.err().unwrap_or(Outcome::Made)
}

/// Asks the server whether it would take the first patch.
pub(in crate::change) async fn dry_run(sync: &Sync) -> Result<(), Untaken> {
    match sync.send(operations(sync), true).await {
        Ok(_) => Ok(()),
        Err(error) if error.refuses_the_write() => Err(Untaken::Refused(sync.explain(&error).await)),
        Err(error) => Err(Untaken::Untried(error)),
    }
}
