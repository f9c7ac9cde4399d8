//! Makes a write to one workload. Each is one guarded JSON Patch, sent once.

use std::sync::Arc;
use std::time::Duration;

use chrono::{SecondsFormat, TimeDelta};
use serde_json::{Value, json};

use super::{Outcome, checks, delete, promotion};
use crate::cluster::write::{Mode, Patch};
use crate::cluster::{ApiError, Client, Failure, Polling, Resource};
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::patch::{op, pointer_step, remove};
use crate::rollout::model::template::{RESTARTED_AT, Template};
use crate::rollout::model::{MANAGER, Workload};
use crate::rollout::revisions::settings;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Target, Uid};
use crate::source::objects::with_workload_type;
use crate::text::count;

/// How long a write whose reply was lost is looked for. It may still be held up by a webhook.
const LANDING: Duration = Duration::from_secs(5);

pub const TEMPLATE_CHANGED: &str =
    "The template has changed since the preview: another release has landed. Nothing was changed; look again.";
const DELETED: &str = "The workload has been deleted since the preview, so nothing was changed.";
const PAUSE_CHANGED: &str =
    "The workload has been paused or resumed since the preview. Nothing was changed; look again.";

/// How a dry run ended, if the server would not take the write.
pub(super) enum Untaken {
    /// With why, in sentences.
    Refused(String),
    Untried(ApiError),
}

/// The template that the write leaves, if it changes it.
pub(super) fn template_after(write: &Write) -> Option<Value> {
    match write {
        Write::Undo(plan) => Some(plan.target.template.without_hash()),
        Write::Restart(workload, _) if workload.promotion.is_some() => None,
        Write::Restart(workload, at) => {
            let mut template = workload.template.json();
            let metadata = template.as_object_mut()?.entry("metadata").or_insert(json!({})).as_object_mut()?;
            let annotations = metadata.entry("annotations").or_insert(json!({})).as_object_mut()?;
            // A second restart within one second would change nothing.
            let stamps =
                [*at, *at + TimeDelta::seconds(1)].map(|at| json!(at.to_rfc3339_opts(SecondsFormat::Secs, true)));
            let stamp = stamps.into_iter().find(|stamp| annotations.get(RESTARTED_AT) != Some(stamp))?;
            annotations.insert(RESTARTED_AT.into(), stamp);
            Some(template)
        }
        Write::Pause(_)
        | Write::Resume(_)
        | Write::DeletePods(..)
        | Write::DeleteStuck(_)
        | Write::Settings(_)
        | Write::Advance(..) => None,
    }
}

pub(super) fn paused_after(write: &Write) -> bool {
    matches!(write, Write::Pause(_))
        || (matches!(write, Write::Settings(_) | Write::Advance(..)) && write.workload().paused)
}

/// Tests fields, not the resource version, which every status update changes.
fn operations(write: &Write) -> Vec<Value> {
    let workload = write.workload();
    let mut ops = vec![op("test", "/metadata/uid", json!(workload.uid))];
    // Pausing is safe whatever has landed; everything else rolls out what was previewed.
    if !matches!(write, Write::Pause(_)) {
        ops.push(op("test", "/spec/template", workload.template.json()));
        // The API leaves out `paused: false`, and a test for null passes on what is absent.
        ops.push(op("test", "/spec/paused", if workload.paused { json!(true) } else { Value::Null }));
    }
    ops.extend(template_after(write).map(|template| op("replace", "/spec/template", template)));
    if workload.paused != paused_after(write) {
        ops.push(op("add", "/spec/paused", json!(paused_after(write))));
    }
    if let Write::Settings(change) = write {
        ops.extend(change.preconditions().into_iter().map(|(path, value)| op("test", &path, value)));
        ops.extend(change.writes().into_iter().map(|(path, value)| op("add", &path, value)));
    }
    if let Write::Undo(plan) = write {
        let changes = plan.annotation_changes();
        if !changes.is_empty() && workload.annotations.is_empty() && !workload.has_last_applied {
            ops.push(op("add", "/metadata/annotations", json!({})));
        }
        for (key, value) in changes {
            let path = format!("/metadata/annotations/{}", pointer_step(key.as_ref()));
            ops.extend(value.map_or_else(|| remove(&path).into(), |value| vec![op("add", &path, value)]));
        }
    }
    ops
}

/// The patch, and then the deletion of its pods. The workload's generation after a patch is added to `generations`.
pub(super) async fn make(
    client: &Client,
    write: &Write,
    manager: Option<&str>,
    generations: &mut Vec<(Uid, i64)>,
) -> Outcome {
    let workload = write.workload();
    match write {
        Write::DeleteStuck(deletion) => return delete::stuck_pod(client, deletion).await,
        Write::DeletePods(..) => {
            return match delete::outdated_pods(client, write, workload.generation).await {
                Ok(true) => Outcome::Made,
                Ok(false) => Outcome::NotMade("The pod has become Ready or has gone, so nothing was changed.".into()),
                Err(outcome) => outcome,
            };
        }
        _ => {}
    }
    let now = match apply(client, write, manager.unwrap_or(checks::field_manager(write))).await {
        Ok(now) => now,
        Err(outcome) => return outcome,
    };
    generations.push((workload.uid.clone(), now.generation));
    match dropped(write, &now) {
        Some(why) => Outcome::PartlyMade(format!("The write was made, but not as previewed: {why}.")),
        None => match delete::outdated_pods(client, write, now.generation).await {
            Ok(_) => Outcome::Made,
            Err(outcome) => outcome.after("The undo was made."),
        },
    }
}

/// Gives the workload as the write has left it.
async fn apply(client: &Client, write: &Write, manager: &str) -> Result<Arc<Workload>, Outcome> {
    let error = match send(client, write, Mode { manager, dry_run: false }).await {
        Ok(now) => return Ok(now),
        Err(error) => error,
    };
    if !error.leaves_a_write_unknown() {
        return Err(Outcome::NotMade(explain(client, write, error).await));
    }
    let polling = Polling::new(LANDING, LANDING / 10);
    let doubt = loop {
        match read(client, &write.workload().target).await {
            Ok(now) if shows(write, &now) => return Ok(now),
            _ if polling.again().await => {}
            Ok(_) => {
                break "the workload does not show the change. It was not sent again, and may still land: look at the \
                       history before you repeat it";
            }
            Err(_) => {
                break "the workload cannot be read, so the change may or may not have been made. It was not sent again";
            }
        }
    };
    Err(Outcome::Unknown(format!("No reply came ({}), and {doubt}.", error.message)))
}

/// Asks the server whether it would take the write.
pub(super) async fn dry_run(client: &Client, write: &Write) -> Result<(), Untaken> {
    match write {
        Write::DeletePods(..) => return Ok(()),
        Write::DeleteStuck(deletion) => return delete::stuck_pod_dry_run(client, deletion).await,
        _ => {}
    }
    match send(client, write, Mode { manager: MANAGER, dry_run: true }).await {
        Ok(then) => {
            dropped(write, &then).map_or(Ok(()), |why| Err(Untaken::Refused(format!("Nothing was changed: {why}."))))
        }
        Err(error) if error.refuses_the_write() => Err(Untaken::Refused(explain(client, write, error).await)),
        Err(error) => Err(Untaken::Untried(error)),
    }
}

/// Gives the workload as the write leaves it.
async fn send(client: &Client, write: &Write, mode: Mode<'_>) -> Result<Arc<Workload>, ApiError> {
    if let Some(sent) = promotion::send(client, write, mode).await {
        return sent;
    }
    let Target { namespace, name, kind } = &write.workload().target;
    let (workloads, patch) = (Resource::of(*kind).within(Some(namespace)), Patch::Json(operations(write).into()));
    let object = with_workload_type!(kind, |wrap| wrap(client.patch(workloads, name, patch, mode).await?));
    object.workload().ok_or_else(|| ApiError::new(Failure::Undecodable, format!("{name} is no {kind}")))
}

/// Why the workload lacks settings that were written. The server drops a field whose feature gate is off, and says
/// nothing of it.
fn dropped(write: &Write, now: &Workload) -> Option<String> {
    let Write::Settings(change) = write else { return None };
    match (change.strategy, now.strategy) {
        _ if change.shows_in(now) => None,
        (Some(Strategy::ByOrdinal { unavailable: Some(_), .. }), Strategy::ByOrdinal { unavailable: None, .. }) => {
            Some("the server ignores maxUnavailable, since its feature gate MaxUnavailableStatefulSet is off".into())
        }
        _ => Some(format!("an admission webhook or policy sets {}, {}", count(now.replicas, "replica"), now.strategy)),
    }
}

pub async fn read(client: &Client, target: &Target) -> Result<Arc<Workload>, ApiError> {
    let Target { namespace, name, kind } = target;
    let object = with_workload_type!(kind, |wrap| wrap(
        client.patiently(|| client.get(Resource::of(*kind), namespace, name)).await?
    ));
    object.workload().ok_or_else(|| ApiError::new(Failure::Undecodable, format!("{name} is no {kind}")))
}

pub(super) fn shows(write: &Write, now: &Workload) -> bool {
    if let Some(shows) = promotion::shows(write, now) {
        return shows;
    }
    let template = template_after(write).is_none_or(|template| Template::new(template).same_as(&now.template));
    let settings = if let Write::Settings(change) = write { change.shows_in(now) } else { true };
    now.uid == write.workload().uid && now.paused == paused_after(write) && template && settings
}

pub(super) fn refused(error: &ApiError) -> String {
    format!("The write was refused, so nothing was changed: {error}")
}

/// A failed `test` is a bare 422, so the object has to say which one it was.
async fn explain(client: &Client, write: &Write, error: ApiError) -> String {
    let before = write.workload();
    match error.failure {
        Failure::Forbidden if error.message.contains("cannot patch") => {
            format!("You may not patch this workload, so nothing was changed. The server said: {error}")
        }
        Failure::NotFound => DELETED.into(),
        Failure::Refused(422) => match read(client, &before.target).await {
            Ok(now) if now.uid != before.uid => DELETED.into(),
            Ok(now) if now.template.json() != before.template.json() => TEMPLATE_CHANGED.into(),
            Ok(now) if promotion::has_moved(write, &now) => promotion::MOVED_ON.into(),
            Ok(now) if now.paused != before.paused => PAUSE_CHANGED.into(),
            Ok(now) if matches!(write, Write::Settings(change) if change.is_overtaken(&now)) => {
                settings::OVERTAKEN.into()
            }
            _ => refused(&error),
        },
        _ => refused(&error),
    }
}
