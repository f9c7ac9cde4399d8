//! Whether the nodes have room for the pods that the target lacks.

use std::collections::HashMap;

use futures::future;

use super::{Found, ROOM};
use crate::cluster::{ApiError, Client, Resource};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::{Neighbour, Node};
use crate::rollout::revisions::finding::{Finding, FindingCode, Gap};
use crate::rollout::revisions::undo::UndoPlan;
use crate::rollout::scheduling::fit::{AsAdmitted, Placement, Room};
use crate::rollout::{Count, Name};
use crate::source::objects::{others, pod};
use crate::text::{count, some_of};

/// How many nodes' pods are listed side by side, and how many in all.
const AT_ONCE: usize = 5;
const MOST_NODES: usize = 100;

pub(super) async fn check(client: &Client, plan: &UndoPlan) -> Found {
    // Where pods are per node, the replicas follow the template, so today's say nothing of the target's.
    let is_per_node = plan.workload.target.kind.controller().is_per_node();
    if (plan.growth == 0 && !is_per_node) || takes_their_place(plan) {
        return Found::default();
    }
    look(client, plan, is_per_node).await.unwrap_or_else(|error| Found::gap(super::gap(&error), ROOM.subject))
}

/// Pods that go where today's go, and ask for no more, fit where those stop. That spares listing any pods.
fn takes_their_place(plan: &UndoPlan) -> bool {
    let (now, then) = (&plan.workload.template.spec, &plan.target.template.spec);
    let held = now.requests();
    plan.stoppable().any(|pod| pod.node.is_some())
        && (&now.node_selector, &now.affinity, &now.tolerations)
            == (&then.node_selector, &then.affinity, &then.tolerations)
        && then.requests().0.iter().all(|(resource, wanted)| *wanted <= held.get(resource))
}

fn warning(summary: String) -> Result<Found, ApiError> {
    Ok(Finding::new(FindingCode::WillNotFit, summary).into())
}

async fn look(client: &Client, plan: &UndoPlan, is_per_node: bool) -> Result<Found, ApiError> {
    let spec = &plan.target.template.spec;
    let admitted = AsAdmitted::new(spec, plan.rivals.iter().map(|pod| (&plan.workload.template.spec, &*pod.admitted)));
    let placement = admitted.placement();
    let wanted = spec.requests();
    let nodes: Vec<others::Node> = client.list_all(Resource::NODES.within(None)).await?;
    let nodes: Vec<Node> = nodes.iter().map(others::Node::fact).filter(|node| placement.allows(node)).collect();
    if nodes.is_empty() {
        return warning("No node accepts the new pods. Check their node selector and tolerations.".into());
    }
    if wanted.0.is_empty() {
        return Ok(Found::default());
    }
    if is_per_node {
        full_nodes(client, plan, placement, nodes, &wanted).await
    } else {
        shortage(client, plan, placement, nodes, &wanted).await
    }
}

/// The nodes on which their own pod does not fit.
async fn full_nodes(
    client: &Client,
    plan: &UndoPlan,
    placement: Placement<'_>,
    mut nodes: Vec<Node>,
    wanted: &Resources,
) -> Result<Found, ApiError> {
    nodes.retain(|node| !plan.target_nodes.contains(&node.name));
    // With surge, a node's old pod goes only once its new one is available.
    let surges = !plan.workload.strategy.amounts().0.is_zero();
    let mut full = Vec::new();
    for batch in nodes.chunks(AT_ONCE).take(MOST_NODES / AT_ONCE) {
        let lists: Vec<_> = batch.iter().map(|node| staying_pods(client, node)).collect();
        let staying = future::try_join_all(lists).await?;
        for room in placement.rooms(batch, staying.iter().flatten()) {
            let gone = plan.rivals.iter().map(AsRef::as_ref).filter(|_| !surges);
            if capacity(std::slice::from_ref(&room), wanted, gone) == 0 {
                full.push(room.node.name.clone());
            }
        }
    }
    let mut found =
        if nodes.len() > MOST_NODES { Found::gap(Gap::TooManyNodes, ROOM.subject) } else { Found::default() };
    if !full.is_empty() {
        let size = wanted.cpu_and_memory().map(|size| format!(" ({size})")).unwrap_or_default();
        let summary = format!("The new pod{size} does not fit on {}.", some_of(full));
        found.findings.push(Finding::new(FindingCode::WillNotFit, summary));
    }
    Ok(found)
}

/// Looks at a few nodes at a time, and stops as soon as they have room: a large cluster's pods would fill a slow link.
async fn shortage(
    client: &Client,
    plan: &UndoPlan,
    placement: Placement<'_>,
    mut nodes: Vec<Node>,
    wanted: &Resources,
) -> Result<Found, ApiError> {
    // A node that is too small even when empty needs no look.
    nodes.retain(|node| placement.rooms([node], []).iter().any(|room| room.fits(wanted, &[])));
    let mut at_first = 0;
    let mut in_the_end = 0;
    for batch in nodes.chunks(AT_ONCE).take(MOST_NODES / AT_ONCE) {
        let lists: Vec<_> = batch.iter().map(|node| staying_pods(client, node)).collect();
        let staying = future::try_join_all(lists).await?;
        let rooms = placement.rooms(batch, staying.iter().flatten());
        at_first += capacity(&rooms, wanted, plan.stoppable());
        in_the_end += capacity(&rooms, wanted, plan.rivals.iter().map(AsRef::as_ref));
        if at_first > 0 && in_the_end >= plan.growth {
            return Ok(Found::default());
        }
    }
    let each = wanted.cpu_and_memory().map(|each| format!(" ({each} each)")).unwrap_or_default();
    if nodes.len() > MOST_NODES {
        Ok(Found::gap(Gap::TooManyNodes, ROOM.subject))
    } else if in_the_end < plan.growth {
        warning(format!("The nodes have room for {in_the_end} of the {}{each}.", count(plan.growth, "new pod")))
    } else {
        warning(format!("No node has room for a new pod{each}, and no pod can stop first."))
    }
}

/// The pods that take room on a node, and are not terminating.
async fn staying_pods(client: &Client, node: &Node) -> Result<Vec<Neighbour>, ApiError> {
    let fields = format!("spec.nodeName={},status.phase!=Succeeded,status.phase!=Failed", node.name);
    // The API server's cache has an index of pods by node.
    let pods: Vec<pod::Neighbour> = client.list_cached(Resource::PODS.within(None), &fields).await?;
    Ok(pods.iter().map(pod::Neighbour::fact).filter(|pod| pod.leaves.is_none()).collect())
}

/// How many pods fit once those in `gone` have left.
fn capacity<'a>(rooms: &[Room], wanted: &Resources, gone: impl Iterator<Item = &'a Pod>) -> Count {
    let mut freed = HashMap::<&Name, Vec<&Resources>>::new();
    for pod in gone.filter(|pod| pod.active()) {
        if let Some(node) = &pod.node {
            freed.entry(node).or_default().push(&pod.admitted.requests);
        }
    }
    rooms.iter().map(|room| room.capacity(wanted, freed.get(&room.node.name).map_or(&[], Vec::as_slice))).sum()
}
