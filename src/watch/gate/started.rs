//! Where Ready only means started, a pod that is about to exit looks healthy. So its containers must run for a while.

use chrono::TimeDelta;

use crate::rollout::Time;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::model::spec::Role;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::Member;
use crate::text::some_of;

const TRIAL: TimeDelta = TimeDelta::seconds(15);

/// When the youngest container of the current revision started, if nothing else shows that it works.
fn last_start(rollout: &Rollout) -> Option<Time> {
    let workload = &rollout.workload;
    if !workload.min_ready.is_zero() || rollout.notes.iter().all(|note| note.code != NoteCode::NoReadinessProbe) {
        return None;
    }
    let starts = rollout.current()?.pods.iter().filter(|pod| pod.active()).flat_map(|pod| {
        let lasting = pod.containers.iter().filter(|status| status.role != Role::Init);
        // The node's clock may be behind, and a container that has just ended may still count as Ready.
        lasting.map(|status| status.running_since().unwrap_or(rollout.now).max(pod.created))
    });
    starts.max()
}

/// Why these members do not pass yet, though they have been done since `done`. Pods that come later do not prolong it.
pub(super) fn wait<'a>(members: impl Iterator<Item = &'a Member>, done: Time, now: Time) -> Option<String> {
    let is_young = |member: &&Member| {
        member
            .workload()
            .and_then(|report| last_start(report.sure()?))
            .is_some_and(|start| now < start.min(done) + TRIAL)
    };
    let young = some_of(members.filter(is_young).map(|member| member.id.reference()));
    (!young.is_empty()).then(|| {
        format!(
            "{young}: with no readiness probe, Ready only means started. Waiting until the new containers have run for {}s; \
             --stable-for 0 turns this off.",
            TRIAL.num_seconds()
        )
    })
}
