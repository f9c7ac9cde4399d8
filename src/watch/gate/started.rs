//! Where Ready only means started, a pod that is about to exit looks healthy. So its containers must run for a while.

use chrono::TimeDelta;

use crate::rollout::Time;
use crate::rollout::model::spec::Role;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::text::some_of;

const TRIAL: TimeDelta = TimeDelta::seconds(15);

/// When the current revision's youngest container started, of those for which nothing else shows that they work.
fn last_start(rollout: &Rollout) -> Option<Time> {
    let workload = &rollout.workload;
    if !workload.min_ready.is_zero() || !workload.target.kind.rolls_out() {
        return None;
    }
    let starts = rollout.current()?.pods.iter().filter(|pod| pod.active()).flat_map(|pod| {
        let lasting = pod.containers.iter().filter(|status| status.role != Role::Init);
        let lasting =
            lasting.filter(|status| workload.template.spec.container(&status.name).is_some_and(|it| !it.is_probed()));
        // The node's clock may be behind, and a container that has just ended may still count as Ready.
        lasting.map(|status| status.running_since().unwrap_or(rollout.now).max(pod.created))
    });
    starts.max()
}

/// Why this member, or with None the release, does not pass yet, though it has been done since `done`. Pods that come
/// later do not prolong it.
pub(super) fn wait(report: &ReleaseReport, member: Option<&Member>, done: Time, now: Time) -> Option<String> {
    let members = member.map_or(&report.members[..], std::slice::from_ref).iter();
    let workloads = members.filter_map(|member| Some((&member.id, last_start(member.workload()?.sure()?)?)));
    let bare_pods = report.objects.unprobed_pods.iter().filter(|_| member.is_none()).map(|(id, start)| (id, *start));
    let young = workloads.chain(bare_pods).filter(|(_, start)| now < done.min(*start) + TRIAL);
    let young = some_of(young.map(|(id, _)| id.reference()));
    (!young.is_empty()).then(|| {
        format!(
            "{young}: with no readiness probe, Ready only means started. Waiting until the new containers have run for {}s; \
             --stable-for 0 turns this off.",
            TRIAL.num_seconds()
        )
    })
}
