//! A postStart hook that fails. The kubelet tells of it in a passing status and in an event, and either may come first.

use super::crash::Crash;
use super::{Cause, CauseCode, alters};
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::restarts::BRIEF;
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::model::change::Feed;
use crate::rollout::seconds;

/// The kubelet has said so.
pub struct PostStartFailed;

impl PodRule for PostStartFailed {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        Crash::needs(context, group)
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let has_event =
            || Crash::of(context, group).is_some_and(|crash| crash.event("FailedPostStartHook", "").is_some());
        (group.status()?.post_start_failed || has_event()).then(|| explain(context, group, "fails"))?
    }
}

/// Where no probe has killed it, nothing else sends a signal to a container that has just started.
pub struct KilledAtStart;

impl PodRule for KilledAtStart {
    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let crash = Crash::of(context, group).filter(Crash::was_signalled)?;
        let spec = &context.workload.template.spec;
        spec.container(&crash.status.name)?.lifecycle.post_start.as_ref()?;
        let grace = seconds(if crash.exit.code == 137 { spec.grace_seconds() } else { 0 });
        crash
            .lasted()
            .is_none_or(|lasted| lasted <= BRIEF + grace)
            .then(|| explain(context, group, "probably fails"))?
    }
}

fn explain(context: &Context, group: &Group, fails: &str) -> Option<Cause> {
    let name = group.container.as_ref()?;
    let summary = format!("The postStart hook of {name} {fails}, so the kubelet kills it.");
    let cause = Cause::of(group, CauseCode::StartFailed, summary, "Fix the hook, or remove it.");
    let cause = match Crash::of(context, group) {
        Some(crash) => crash.as_evidence_for(cause),
        None => cause,
    };
    Some(cause.blaming(context, |change| alters(change, name)).undo_may_help(context))
}
