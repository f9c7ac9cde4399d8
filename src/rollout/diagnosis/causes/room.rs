//! `insufficient-resources`: what the pod asks for, against the room on the nodes that it may use.

use std::collections::{BTreeSet, HashMap};

use super::node_choice::PLACEMENT_FIELDS;
use super::{Cause, CauseCode, Severity, agreeing, limit_ranges, own_pods, patience, subject, touches};
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::pod::{AdmittedSpec, Unscheduled};
use crate::rollout::model::quantity::{Quantity, Resources};
use crate::rollout::model::spec::Role;
use crate::rollout::scheduling::fit::{Placement, Room, SLOTS, takes};
use crate::rollout::scheduling::message::Rejection;
use crate::text::some_of;

pub fn insufficient(context: &Context, group: &Group, pod: &Unscheduled, rejections: &[Rejection]) -> Option<Cause> {
    let admitted = &group.pods.first()?.admitted;
    let wanted = &admitted.requests;
    let own_nodes: Vec<_> = group.pods.iter().filter_map(|pod| pod.intended_node()).collect();
    let is_pinned = !own_nodes.is_empty();
    let mut short: Vec<_> =
        rejections.iter().filter_map(Rejection::lacking).collect::<BTreeSet<_>>().into_iter().collect();
    let (nodes_known, others_known) = (context.has(&Feed::Nodes), context.has(&Feed::Neighbours));
    let nodes = context.tracker.nodes.values().filter(|_| nodes_known).map(|node| &**node);
    let others = context.tracker.neighbours.values().filter(|_| others_known).map(|other| &**other);
    let rooms = Placement::from(pod).rooms(nodes, others);
    let roomiest = |resource: &str| rooms.iter().max_by_key(|room| room.free.get(resource));
    let nowhere =
        |resource: &&str| roomiest(resource).is_some_and(|room| room.free.get(resource) < takes(wanted, resource));
    let each_fits_somewhere = !short.iter().any(nowhere);
    if !each_fits_somewhere {
        short.retain(nowhere);
    }

    let amount = |resource: &&str| match *resource {
        SLOTS => "a pod slot".into(),
        _ => format!("{} {resource}", wanted.get(resource).show(resource)),
    };
    let most = |resource: &&str| {
        let room = roomiest(resource)?;
        let free = Quantity(room.free.get(resource).0.max(0)).show(resource);
        Some(match *resource {
            _ if is_pinned && !others_known => return None,
            SLOTS if is_pinned => format!("{} holds as many pods as it may", room.node.name),
            _ if is_pinned => format!("{} has {free} free", room.node.name),
            _ if room.node.allocatable.get(resource).0 == 0 => format!("no usable node has any {resource}"),
            _ if !others_known && each_fits_somewhere => return None,
            _ if !others_known => format!("the largest node has {free}"),
            SLOTS => "every usable node holds as many pods as it may".into(),
            _ => format!("the most free is {free}, on {}", room.node.name),
        })
    };
    let offer = match short.as_slice() {
        [_, _, ..] if each_fits_somewhere && others_known && !rooms.is_empty() => {
            vec!["no node has all that free".into()]
        }
        _ => short.iter().filter_map(most).collect(),
    };
    let asks = format!(
        "{} for {}",
        agreeing(group, "it asks", "each asks"),
        short.iter().map(amount).collect::<Vec<_>>().join(" and ")
    );
    let figures = [vec![asks], offer].concat().join("; ");
    let fits = if is_pinned {
        let nodes = agreeing(group, "does not fit on its own node", "do not fit on their own nodes");
        format!("{nodes}, {}", some_of(own_nodes))
    } else {
        agreeing(group, "fits on no node", "fit on no node").into()
    };
    let summary = format!("{} {fits}: {figures}.", subject(context, group));
    let cause = Cause::of(group, CauseCode::InsufficientResources, summary, advice(context, &short))
        .noting(short.iter().filter_map(|resource| shares(context, admitted, resource)))
        .noting(limit_ranges::filled_in(context, |resource| short.contains(&resource)))
        .noting(short.iter().filter_map(|resource| being_freed(&rooms, resource)))
        .blaming(context, |change| match change {
            Difference::Resource { resource, from, to, .. } => {
                short.contains(&resource.as_str()) && (to > from || to.is_none())
            }
            Difference::ContainerAdded(_) => true,
            _ => touches(change, PLACEMENT_FIELDS),
        });
    Some(settle(context, cause, wanted, &short, (nodes_known && others_known).then_some(&rooms)))
}

/// Whether pods that are going, or that the rollout will stop, make enough room.
fn settle(context: &Context, cause: Cause, wanted: &Resources, short: &[&str], rooms: Option<&Vec<Room>>) -> Cause {
    let old = || context.old().flat_map(|revision| revision.pods.iter()).filter(|pod| !pod.finished());
    let own = |cause| own_pods::in_the_way(context, cause, "the last free room on the nodes");
    let Some(rooms) = rooms else {
        // An old pod that is no smaller, on a node that the new one may use, leaves enough.
        let new = context.workload.template.spec.requests();
        let as_large = |old: &Resources| short.iter().all(|resource| takes(old, resource) >= takes(&new, resource));
        let moved = context.changes.iter().any(|change| touches(change, PLACEMENT_FIELDS));
        let enough = !moved && own_pods::templates(context).any(|old| as_large(&old.spec.requests()));
        return if enough { own(cause) } else { cause };
    };
    if let Some((leaves, node)) = rooms.iter().filter_map(|room| Some((room.fits_by(wanted)?, &room.node.name))).min() {
        let (fix, severity) = match patience::of_departure(context, leaves) {
            None => (format!("Wait: terminating pods are about to free enough on {node}."), Severity::Waiting),
            Some(why) => (
                format!(
                    "{} to the terminating pod that has the room on {node}: {why}.",
                    if context.kind().controller().is_per_node() { "See" } else { "Add a node, or see" }
                ),
                Severity::Blocking,
            ),
        };
        let lead = if severity == Severity::Waiting { "Waiting for terminating pods to make room. " } else { "" };
        return Cause { summary: format!("{lead}{}", cause.summary), fix, severity, ..cause };
    }
    if rooms.iter().any(|room| room.fits(wanted, &[])) {
        // The scheduler has yet to try again, or counts something that is not seen here.
        let fresh = context.tracker.journal.pod_left.is_some_and(|at| context.now - at < own_pods::RETRY);
        return if fresh {
            Cause { fix: "Wait: room has just been freed.".into(), severity: Severity::Waiting, ..cause }
        } else {
            cause
        };
    }
    let by_node: HashMap<_, _> = rooms.iter().map(|room| (&room.node.name, room)).collect();
    let mut beside_old = old().filter_map(|pod| Some((by_node.get(pod.node.as_ref()?)?, &pod.admitted.requests)));
    if beside_old.any(|(room, requests)| room.fits(wanted, &[requests])) { own(cause) } else { cause }
}

/// A new node is of no use to a pod that is meant for another.
fn more_room(context: &Context) -> &'static str {
    if context.kind().controller().is_per_node() { "move other pods off that node" } else { "add a node" }
}

fn advice(context: &Context, short: &[&str]) -> String {
    let containers = || context.workload.template.spec.all_containers().map(|(_, container)| container);
    let more_room = more_room(context);
    // A lower request of cpu or memory brings no device, such as a GPU.
    let lacks_a_device = short.iter().any(|resource| resource.contains('/'));
    let adjustable: Vec<_> = short.iter().filter(|resource| **resource != SLOTS && !lacks_a_device).collect();
    let defaulted = adjustable.iter().find_map(|&&resource| {
        let limited = containers().filter(|container| container.resources.limits.0.contains_key(resource));
        let mut unrequested = limited.filter(|container| !container.resources.requests.0.contains_key(resource));
        Some((resource, &unrequested.next()?.name))
    });
    let cpus = containers().map(|container| container.resources.defaulted_requests().get("cpu").0 / 1000).max();
    if let Some(cpus) = cpus.filter(|cpus| short.contains(&"cpu") && (100..1000).contains(cpus)) {
        return format!("Did you mean {cpus}m? A plain number counts whole CPUs. If not, {more_room}.");
    }
    match defaulted {
        Some((resource, container)) => {
            format!(
                "{container} sets no {resource} request, so it defaults to the limit. Set a lower request, or {more_room}."
            )
        }
        None if adjustable.is_empty() && context.kind().controller().is_per_node() => {
            "Move other pods off that node.".into()
        }
        None if adjustable.is_empty() => "Add a node that has room for it.".into(),
        None => format!("Lower the request, or {more_room}. Lowering the limit frees nothing."),
    }
}

/// How the request comes about, where more than one container has a part in it.
fn shares(context: &Context, admitted: &AdmittedSpec, resource: &str) -> Option<String> {
    let asking =
        admitted.containers.iter().map(|container| (container, container.resources.defaulted_requests().get(resource)));
    let shares: Vec<_> = asking
        .filter(|(_, amount)| amount.0 > 0)
        .map(|(container, amount)| {
            let kind = match container.role {
                _ if context.workload.template.spec.container(&container.name).is_none() => " (injected)",
                Role::Init => " (init: counts alone, if it is the largest)",
                Role::Sidecar | Role::Main => "",
            };
            format!("{} {}{kind}", container.name, amount.show(resource))
        })
        .collect();
    (admitted.containers.len() > 1 && !shares.is_empty()).then(|| format!("{resource} requests: {}", shares.join(", ")))
}

fn being_freed(rooms: &[Room], resource: &str) -> Option<String> {
    let freed = |room: &Room| Quantity(room.leaving.iter().map(|pod| takes(&pod.requests, resource).0).sum());
    let room =
        rooms.iter().filter(|room| freed(room).0 > 0).max_by_key(|room| freed(room).0 + room.free.get(resource).0)?;
    Some(format!("terminating pods will free {} {resource} on {}", freed(room).show(resource), room.node.name))
}
