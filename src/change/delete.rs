//! Deletes stuck pods, such as the outdated ones that a controller would wait for without end. Never one
//! that is Ready, and never by force.

use std::time::Duration;

use super::Outcome;
use super::patch::{self, Untaken};
use crate::cluster::{ApiError, Client, Failure, Polling, Resource};
use crate::command::Command;
use crate::rollout::Target;
use crate::rollout::model::pod::Pod;
use crate::rollout::revisions::stuck_pod::PodDeletion;
use crate::rollout::revisions::undo::Write;
use crate::source::objects::pod;
use crate::text::some_of;

/// How long the controller may take to see the new template. A pod deleted before that comes back as it was.
const OBSERVING: Duration = Duration::from_secs(30);
/// A crashing pod's status changes often, and each change fails the precondition.
const TRIES: usize = 5;

/// How a request to delete a pod ended, if it did not fail.
#[derive(PartialEq)]
enum Ending {
    Deleted,
    Ready,
    /// It has gone, or something else is deleting it.
    Gone,
}

fn why_not(deletion: &PodDeletion, result: Result<Ending, &ApiError>) -> String {
    match result {
        Ok(Ending::Ready) => "The pod has become Ready, so it was not deleted.".into(),
        Ok(_) => "Something else has deleted the pod. Nothing was changed.".into(),
        Err(error) if error.failure == Failure::Forbidden && error.message.contains("resource \"pods\"") => {
            let command = command_for(&deletion.workload.target, [&*deletion.pod]);
            format!("You may not delete pods, so nothing was changed. Someone who may can run: {command}")
        }
        Err(error) => patch::refused(error),
    }
}

pub(super) async fn stuck_pod(client: &Client, deletion: &PodDeletion) -> Outcome {
    match if_still_broken(client, &deletion.workload.target.namespace, &deletion.pod, false).await {
        Ok(Ending::Deleted) => Outcome::Made,
        Ok(ending) => Outcome::NotMade(why_not(deletion, Ok(ending))),
        Err(error) if error.leaves_a_write_unknown() => Outcome::Unknown(format!(
            "No reply came ({error}), so the pod may or may not have been deleted. The request was not sent again."
        )),
        Err(error) => Outcome::NotMade(why_not(deletion, Err(&error))),
    }
}

pub(super) async fn stuck_pod_dry_run(client: &Client, deletion: &PodDeletion) -> Result<(), Untaken> {
    match if_still_broken(client, &deletion.workload.target.namespace, &deletion.pod, true).await {
        Ok(Ending::Deleted) => Ok(()),
        Ok(ending) => Err(Untaken::Refused(why_not(deletion, Ok(ending)))),
        Err(error) if error.refuses_the_write() => Err(Untaken::Refused(why_not(deletion, Err(&error)))),
        Err(error) => Err(Untaken::Untried(error)),
    }
}

/// The outcome where a write's outdated pods could not be deleted.
pub(super) fn kept(write: &Write, why: &str) -> Outcome {
    let (pods, why) = (some_of(write.pods_to_delete().iter().map(|pod| &pod.name)), why.trim_end_matches('.'));
    Outcome::NotMade(format!("{pods} was not deleted: {why}. The rollout waits until it is: {}", command(write)))
}

/// Whether it deleted any. `generation` is the workload's after the write.
pub(super) async fn outdated_pods(client: &Client, write: &Write, generation: i64) -> Result<bool, Outcome> {
    if write.pods_to_delete().is_empty() {
        return Ok(false);
    }
    observed(client, write, generation).await.map_err(|why| kept(write, &why))?;
    let mut has_deleted = false;
    for pod in write.pods_to_delete() {
        match if_still_broken(client, &write.workload().target.namespace, pod, false).await {
            Ok(ending) => has_deleted |= ending == Ending::Deleted,
            Err(error) if has_deleted => return Err(kept(write, &error.message).after("A pod was deleted.")),
            Err(error) => return Err(kept(write, &error.message)),
        }
    }
    Ok(has_deleted)
}

/// Asks the server whether it would delete the first of a write's outdated pods.
pub(super) async fn dry_run(client: &Client, write: &Write) -> Result<(), ApiError> {
    let Some(pod) = write.pods_to_delete().first() else { return Ok(()) };
    if_still_broken(client, &write.workload().target.namespace, pod, true).await.map(drop)
}

/// The same with kubectl.
pub(super) fn command(write: &Write) -> Command {
    command_for(&write.workload().target, write.pods_to_delete().iter().map(AsRef::as_ref))
}

fn command_for<'a>(target: &Target, pods: impl IntoIterator<Item = &'a Pod>) -> Command {
    Command::kubectl(&["delete", "pod"]).with(pods.into_iter().map(|pod| &pod.name)).in_namespace(&target.namespace)
}

async fn observed(client: &Client, write: &Write, generation: i64) -> Result<(), String> {
    let polling = Polling::new(OBSERVING, Duration::from_millis(200));
    loop {
        let now = patch::read(client, &write.workload().target).await.map_err(|error| error.message)?;
        if !patch::shows(write, &now)
            || (matches!(write, Write::DeletePods(..)) && !now.template.same_as(&write.workload().template))
        {
            return Err("another release has landed. Look again first".into());
        }
        if now.observed_generation >= generation {
            return Ok(());
        }
        if !polling.again().await {
            return Err("the controller has not seen the new template yet".into());
        }
    }
}

async fn if_still_broken(client: &Client, namespace: &str, previewed: &Pod, dry_run: bool) -> Result<Ending, ApiError> {
    let attempt = async || {
        let object: pod::Pod = client.get(Resource::PODS, namespace, &previewed.name).await?;
        let pod = object.fact();
        if pod.uid != previewed.uid || pod.deletion.is_some() {
            return Ok(Ending::Gone);
        }
        if pod.ready {
            return Ok(Ending::Ready);
        }
        // Names are reused, so the UID says which pod. The version says that it has not become Ready since.
        let preconditions = (&pod.uid, object.metadata.resource_version.as_str());
        client.delete(Resource::PODS.within(Some(namespace)), &pod.name, preconditions, dry_run).await?;
        Ok(Ending::Deleted)
    };
    let mut tries = 1;
    loop {
        match attempt().await {
            Err(ApiError { failure: Failure::Refused(409), .. }) if tries < TRIES => tries += 1,
            Err(ApiError { failure: Failure::NotFound, .. }) => return Ok(Ending::Gone),
            done => return done,
        }
    }
}
