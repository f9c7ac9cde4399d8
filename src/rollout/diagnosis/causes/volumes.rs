//! `volume-claim` and `volume-mount`.

use super::{Cause, CauseCode, between, own_pods, patience, sentence, setup, subject, touches};
use crate::rollout::Name;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::Claim;
use crate::rollout::model::change::Feed;
use crate::text::some_of;

const MOUNT_FAILURES: &[&str] = &["FailedAttachVolume", "FailedMount", "FailedMapVolume"];

/// The template's claims that an old revision uses too.
fn shared<'a>(context: &'a Context) -> Vec<&'a Name> {
    let claims = context.workload.template.spec.claims();
    claims.filter(|name| own_pods::templates(context).any(|old| old.spec.claims().any(|used| used == *name))).collect()
}

/// Of these claims, the ones with this access mode, or all where the claims may not be read.
fn with_mode<'a>(context: &Context, names: Vec<&'a Name>, mode: &str) -> Vec<&'a Name> {
    let known = context.has(&Feed::Claims);
    let has = |name: &Name| {
        context.tracker.claims.values().any(|claim| claim.name == name && claim.access_modes.iter().any(|m| m == mode))
    };
    names.into_iter().filter(|name| !known || has(name)).collect()
}

/// The claims, and the events of those that the group waits for: only they say why there is no volume.
pub fn needs(context: &Context, group: &Group) -> Vec<Feed> {
    let wanted = context.workload.claims_of(group.pods.first().map_or("", |pod| &pod.name));
    let unbound = context.tracker.claims.values().filter(|claim| !claim.bound && wanted.contains(&claim.name));
    unbound.map(|claim| Feed::EventsOf(claim.name.clone())).chain([Feed::Claims]).collect()
}

/// What the volume controller or the provisioner last gave as its reason.
pub fn refusal<'a>(context: &'a Context, claim: &Claim) -> Option<&'a str> {
    context.tracker.events.of(&claim.uid).iter().rfind(|event| event.warning).map(|event| event.message.as_str())
}

/// `reason` is the scheduler's.
pub fn claim(context: &Context, group: &Group, reason: &str) -> Cause {
    let who = subject(context, group);
    let claims = context.workload.claims_of(group.pods.first().map_or("", |pod| &pod.name));
    let wanted: Vec<_> = claims.iter().collect();
    let all = if wanted.is_empty() { "of an ephemeral volume".into() } else { some_of(&wanted) };
    let command = commands::kubectl(context, &["get", "pvc"]);
    let cause = |summary, fix| Cause::of(group, CauseCode::VolumeClaim, sentence(summary), fix).with_command(command);
    let cause = if let Some(name) = between(reason, "persistentvolumeclaim \"", "\"") {
        match reason.rsplit_once("\" ") {
            Some((_, "not found")) => cause(
                format!("The claim {name} does not exist, and {who} cannot start without it"),
                "Create it, or correct claimName.",
            ),
            _ => cause(format!("The claim {name} cannot be used by {who}: {reason}"), "Repair or replace the claim."),
        }
    } else if reason.contains("ReadWriteOncePod") {
        let names = some_of(with_mode(context, wanted, "ReadWriteOncePod"));
        let summary = format!("The ReadWriteOncePod claim {names} is in use by another pod, which shuts out {who}");
        let cause = cause(summary, "Stop the pod that uses it. Only one replica can ever have it.");
        if !with_mode(context, shared(context), "ReadWriteOncePod").is_empty() {
            return own_pods::in_the_way(context, cause, &format!("the claim {names}"));
        }
        cause
    } else if ["unbound", "volumes to bind", "free storage"].iter().any(|mark| reason.contains(mark)) {
        let unbound: Vec<_> =
            context.tracker.claims.values().filter(|claim| !claim.bound && wanted.contains(&&claim.name)).collect();
        let was_bound =
            context.has(&Feed::Claims) && reason.contains("unbound") && unbound.is_empty() && !wanted.is_empty();
        if was_bound || (context.is_forbidden(&Feed::Claims) && reason.contains("unbound")) {
            let summary = format!("The scheduler found the claim {all} without a volume, for {who}");
            let cause = cause(summary, "Wait: it tries again once the claim is bound.");
            return cause.severity(patience::of_slow_start(context, group)).undo_may_help(context);
        }
        let names = if unbound.is_empty() { all } else { some_of(unbound.iter().map(|claim| &claim.name)) };
        let classes = unbound.iter().map(|claim| match claim.storage_class.as_deref() {
            Some(class) => format!("{} is Pending, with StorageClass {class}", claim.name),
            None => format!("{} is Pending and has no StorageClass, so nothing will provision it", claim.name),
        });
        let fix = "Check its StorageClass and provisioner, or create a volume that matches it.";
        let why = unbound.iter().find_map(|claim| refusal(context, claim)).unwrap_or_default();
        cause(format!("The claim {names} has no volume, so {who} cannot be placed: {why}"), fix).noting(classes)
    } else if ["affinity", "volume zone"].iter().any(|mark| reason.contains(mark)) {
        let summary = format!("The volume of claim {all} is tied to nodes that {who} cannot use");
        cause(summary, "Make room on, or add, a node where the volume is.")
    } else {
        cause(
            format!("The volumes of {who} rule out every usable node: {reason}"),
            "Add a node that can take the volume.",
        )
    };
    cause.blaming(context, |change| touches(change, &["volumes"]))
}

pub struct Mount;

impl PodRule for Mount {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        let mut feeds = setup::needs_for_obstacles(context, group, MOUNT_FAILURES);
        if !feeds.is_empty() && context.workload.has_claims() {
            feeds.push(Feed::Claims);
        }
        feeds
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let events = setup::obstacles(context, group, MOUNT_FAILURES);
        // The kubelet's own summary names no reason, so the attacher's or the mounter's words are better.
        let event =
            events.iter().rfind(|event| !event.message.starts_with("Unable to attach or mount")).or(events.last())?;
        if setup::config_in(&event.message).is_some() {
            return None;
        }
        let cause = |summary, fix| {
            let cause =
                Cause::of(group, CauseCode::VolumeMount, sentence(summary), fix).noting([event.message.clone()]);
            cause
                .with_command(commands::describe_pod(context, group))
                .blaming(context, |change| touches(change, &["volumes", "volumeMounts"]))
                .severity(patience::of_slow_start(context, group))
        };
        let who = subject(context, group);
        if ["Multi-Attach", "Waiting for detach"].iter().any(|mark| event.message.contains(mark)) {
            let claims = context.workload.claims_of(&group.pods.first()?.name);
            let names = some_of(with_mode(context, claims.iter().collect(), "ReadWriteOnce"));
            let summary =
                format!("The ReadWriteOnce volume of claim {names} is attached to another node, which shuts out {who}");
            let cause = cause(summary, "Stop the pod that has it on the other node, or use a ReadWriteMany volume.");
            let own = !with_mode(context, shared(context), "ReadWriteOnce").is_empty();
            return Some(if own {
                own_pods::in_the_way(context, cause, &format!("the volume of claim {names}"))
            } else {
                cause
            });
        }
        let volume = between(&event.message, "for volume \"", "\"")
            .map_or("A volume".into(), |name| format!("The volume {name}"));
        let why = event.message.split_once("\" : ").map_or(event.message.as_str(), |(_, why)| why);
        let fix = match why.starts_with("hostPath type check failed") {
            true => "Correct the hostPath's path or type, or create what it names on the node.",
            false => "Check the volume's source, and its driver on the node.",
        };
        Some(cause(format!("{volume} cannot be mounted for {who}: {why}"), fix))
    }
}
