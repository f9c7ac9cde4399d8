//! The workloads that a member owns: an operator's StatefulSet, or the runs of a CronJob.

use std::cmp::Reverse;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{Context, Health, Seen};
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::health::object::{CronJob, Facts, Lookup, Object, condition};
use crate::rollout::model::{Kind, ObjectId, meta};
use crate::rollout::{Target, Time};

/// How many of a CronJob's runs are followed where it is all that was asked for.
const MOST_RUNS: usize = 10;
/// A run has no say for this long, so that reading its pods does not interrupt the verdict.
const JUST_BEGUN: TimeDelta = TimeDelta::seconds(3);

/// A workload that is followed because a member owns it.
#[derive(Clone, Debug, PartialEq)]
pub struct Owned {
    pub target: Target,
    pub owner: ObjectId,
    pub say: Say,
}

/// What a workload's state does to the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Say {
    Full,
    /// Its trouble counts, and nothing waits for it to finish.
    IfTroubled,
    None,
}

fn lookup(kind: Kind, owner: &ObjectId, owner_name: &str) -> Lookup {
    let lookup = Lookup::named(kind.api_version(), kind.name(), &owner.namespace, owner_name);
    Lookup { owner_kind: owner.kind.clone(), ..lookup }
}

fn children<'a>(found: &'a [Arc<Object>], owner: &Object) -> impl Iterator<Item = &'a Arc<Object>> {
    found.iter().filter(|it| it.deleted_at.is_none() && it.owners.iter().any(|it| it.uid == owner.uid))
}

fn owned(kind: Kind, owner: &ObjectId, object: &Object, say: Say) -> Owned {
    let target = Target { namespace: owner.namespace.to_string(), name: object.name.to_string(), kind };
    Owned { target, owner: owner.clone(), say }
}

/// Adds a custom resource's workloads to `all`. Returns `Unknown` while some may not be known.
pub fn workloads(context: &Context, id: &ObjectId, object: &Object, all: &mut Vec<Owned>) -> Option<Health> {
    let mut unknown = None;
    for kind in Kind::ALL.into_iter().filter(|kind| kind.is_built_in()) {
        match context.list(lookup(kind, id, "")) {
            Ok(found) => all.extend(children(found, object).map(|it| owned(kind, id, it, Say::Full))),
            Err(Seen::Unknown(why)) => unknown = Some(Health::Unknown(why)),
            Err(_) => {}
        }
    }
    unknown
}

/// Whether a Job has this condition.
fn has(job: &Object, kind: &str) -> bool {
    matches!(&job.facts, Facts::Job(job) if condition(&job.conditions, kind).is_some_and(|it| it.is_true()))
}

/// Adds to `all` the runs that may tell of trouble: those since `began` that no success has followed.
pub fn runs(
    context: &Context,
    id: &ObjectId,
    object: &Object,
    cron_job: &CronJob,
    began: Option<Time>,
    all: &mut Vec<Owned>,
) -> Health {
    let Some(job) = Kind::of_object("batch/v1", "Job") else { return Health::Exists };
    let mut runs: Vec<_> = match context.list(lookup(job, id, &id.name)) {
        Ok(found) => children(found, object).collect(),
        Err(Seen::Unknown(why)) => return Health::Unknown(why),
        Err(_) => return Health::Exists,
    };
    runs.sort_by_key(|run| Reverse((run.created(), &run.name)));
    let new_since = meta::time(cron_job.template_written_at).max(began).unwrap_or(object.created());
    let since_success = runs.iter().take_while(|run| !has(run, "Complete"));
    let (new, earlier): (Vec<&Arc<Object>>, Vec<_>) =
        since_success.copied().partition(|run| run.created() >= new_since);
    // Runs that cannot start pile up, and are all alike. The oldest has had the most time to show it.
    let telling = [new.iter().find(|run| has(run, "Failed")), new.iter().rfind(|run| !has(run, "Failed"))];
    for (at, run) in runs.iter().enumerate() {
        if telling.iter().flatten().any(|it| it.uid == run.uid) {
            let is_just_begun = context.now - run.created() < JUST_BEGUN && !has(run, "Failed");
            all.push(owned(job, id, run, if is_just_begun { Say::None } else { Say::IfTroubled }));
        } else if context.asked.len() == 1 && at < MOST_RUNS {
            all.push(owned(job, id, run, Say::None));
        }
    }
    match earlier.iter().find(|run| has(run, "Failed")) {
        Some(run) => {
            Health::Warning(NoteCode::EarlierRunFailed, format!("An earlier run of {id} has failed: Job {}.", run.name))
        }
        None if cron_job.is_suspended => Health::Note(format!("{id} is suspended.")),
        None => Health::Exists,
    }
}
