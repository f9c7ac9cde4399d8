//! The health of a custom resource.

use chrono::TimeDelta;

use super::signs::{self, Sign};
use super::table::{self, Entry, Meaning};
use super::{Context, Health, Trouble, routes};
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::object::{Condition, Custom, Object, Status};
use crate::rollout::model::{ObjectId, meta};

/// How long a controller gets to write a first status, or one for a new spec, before it is taken to write none.
const FIRST_STATUS: TimeDelta = TimeDelta::seconds(5);
/// A controller that parks a workload changes its template, and writes its own status about then.
const SAME_STEP: TimeDelta = TimeDelta::seconds(2);

pub fn health(context: &Context, id: &ObjectId, object: &Object, custom: &Custom) -> Health {
    let entry = table::entry(id);
    let status = &custom.status;
    let written = object.written();
    let status_written = meta::time(object.status_written_at);
    let conditions_changed = status.conditions.iter().filter_map(Condition::changed).max();
    // Some controllers write their status on a timer, which is no progress.
    let reported =
        if entry.is_some() { conditions_changed.max(status_written) } else { conditions_changed.or(status_written) };
    let changed = reported.unwrap_or(written).max(written);

    if let Some(broken) = routes::health(context, id, object) {
        return broken;
    }
    if custom.is_paused {
        return Health::Note(format!("{id} is paused, so its controller does not act on it."));
    }
    let Some(conditions) = signs::current(status, object.generation) else {
        return context.at_work(id, "its controller has not yet seen its latest spec".into(), changed);
    };
    if let Some(since) = reported.and_then(|at| unseen_template(context, id, custom, entry, at)) {
        return context.at_work(id, "it has not yet begun to roll out the new pod template".into(), since);
    }
    let has_status = *status != Status::default();
    let names_a_generation =
        status.observed_generation.is_some() || conditions.iter().any(|it| it.observed_generation.is_some());
    let is_of_this_spec = has_status && (names_a_generation || status_written.is_none_or(|at| at >= written));
    if !is_of_this_spec && context.now - written < FIRST_STATUS {
        return context.at_work(id, "its controller has not yet reported on it".into(), written);
    }
    let sign = entry.and_then(|entry| signs::by_table(entry, status, &conditions));
    let Some(sign) = sign.or_else(|| signs::by_general_rule(status, &conditions)) else {
        return match entry {
            Some(entry) if has_status || !entry.optional_status => {
                context.at_work(id, "no controller has called it ready".into(), changed)
            }
            Some(_) => Health::Note(format!("No controller has reported on {id}.")),
            None => Health::Exists,
        };
    };
    let since = sign.since.unwrap_or(changed);
    match sign.meaning {
        Meaning::Healthy => Health::Healthy,
        Meaning::Paused => Health::Note(format!("{id} is paused: {}", quote(&sign))),
        Meaning::Waiting => Health::Working { why: quote(&sign), since },
        Meaning::Working => context.at_work(id, quote(&sign), changed),
        // What a new object needs may be among the pods that are still starting.
        Meaning::Failed if context.is_starting_beside(object) => context.at_work(id, quote(&sign), changed),
        Meaning::Failed => {
            let summary = format!("{id} is not ready: {}", quote(&sign));
            let trouble = Trouble::new(CauseCode::ResourceNotReady, State::Stuck, summary, FIX);
            Health::Trouble(Trouble { since: Some(since), evidence: vec![sign.label], ..trouble })
        }
    }
}

pub const FIX: &str = "Fix what its message reports. Its events, and its controller's log, may say more.";

pub fn quote(sign: &Sign) -> String {
    if sign.message.is_empty() { sign.label.clone() } else { sign.message.clone() }
}

/// When the workload that it rolls out got a new template, if its status is older than that.
fn unseen_template(
    context: &Context,
    id: &ObjectId,
    custom: &Custom,
    entry: Option<&Entry>,
    reported: Time,
) -> Option<Time> {
    let scaled = custom.scales.as_ref().filter(|_| entry.is_some_and(|entry| entry.rolls_out))?;
    let created = context.workload(&scaled.lookup(&id.namespace).id)?.template_created?;
    (created > reported + SAME_STEP).then_some(created)
}
