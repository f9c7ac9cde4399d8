//! A claim whose volume is being made. That takes a while, and is no trouble until it has taken too long.

use chrono::TimeDelta;

use super::{Cause, CauseCode, patience, subject, touches, volumes};
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::Claim;
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::Pod;
use crate::rollout::scheduling::message::{self, Filter};

/// With a WaitForFirstConsumer class the scheduler writes nothing while it waits, so only its silence tells.
const SILENCE: TimeDelta = TimeDelta::seconds(15);

pub struct Provisioning;

fn waiting_pod<'a>(context: &Context, group: &'a Group) -> Option<&'a Pod> {
    let pod = group.pods.first().filter(|_| group.stage == Stage::Unscheduled)?;
    let waits = match &pod.unscheduled {
        Some(pod) => message::parse(&pod.condition.message).iter().any(|rejection| {
            rejection.nodes.is_none() && rejection.filter() == Filter::Volumes && !rejection.reason.contains('"')
                || rejection.reason.contains("VolumeBinding")
        }),
        None => context.now - group.since > SILENCE,
    };
    waits.then_some(pod)
}

/// An ephemeral volume's claim is named after its pod.
fn is_used_by(context: &Context, pod: &Pod, claim: &Claim) -> bool {
    context.workload.claims_of(&pod.name).contains(&claim.name) || claim.name.starts_with(&format!("{}-", pod.name))
}

impl PodRule for Provisioning {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        waiting_pod(context, group).map(|_| volumes::needs(context, group)).unwrap_or_default()
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let pod = waiting_pod(context, group).filter(|_| context.has(&Feed::Claims))?;
        let claims = context.tracker.claims.values();
        let unbound: Vec<_> = claims.filter(|claim| !claim.bound && is_used_by(context, pod, claim)).collect();
        // One that nothing will provision is worse, and has a rule of its own.
        let claim = unbound.iter().min_by_key(|claim| (claim.provisioner.is_some(), &claim.name))?;
        let provisioner = claim.provisioner.as_ref()?;
        let summary = format!(
            "{provisioner} has not yet made the volume of claim {}, for {}.",
            claim.name,
            subject(context, group)
        );
        let fix = "Wait: a volume can take a minute or two. If it does not come, the claim's events say why.";
        let cause = Cause::of(group, CauseCode::VolumeClaim, summary, fix)
            .with_command(commands::kubectl(context, &["describe", "pvc", &claim.name]))
            .noting(
                claim
                    .storage_class
                    .as_ref()
                    .map(|class| format!("{} is Pending, with StorageClass {class}", claim.name)),
            )
            .noting(volumes::refusal(context, claim).map(String::from))
            .severity(patience::of_slow_start(context, group));
        Some(cause.blaming(context, |change| touches(change, &["volumes"])))
    }
}
