//! A new pod that waits for something that only one pod may have, while the old one stops only once it is Ready.
//!
//! The remedy stops the pods that work, so it is given only where the cluster shows what the old pod holds.

use std::sync::Arc;

use serde_json::json;

use super::suspects::{Suspect, is_port_taken, paths_in};
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::{Context, commands, logs};
use crate::rollout::model::LockKind;
use crate::rollout::model::change::Feed;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::spec::{PodSpec, Volume};
use crate::rollout::tracker::RevisionPods;

const LOCKS: &[&str] = &["lock", "locked", "lockfile", "flock"];
/// A lock that is told of with these words is inside a database server.
const IN_A_DATABASE: &[&str] = &["table", "row", "advisory", "transaction", "changelog", "migration", "redis"];
const ELECTIONS: &[&str] = &["lease", "leaderelection", "election", "leadership"];
const LEADER: &[&str] = &["the leader", "become leader", "leader lock"];
const USED_UP: &[&str] =
    &["too many connections", "too many clients", "connection slots", "from the pool", "max number of clients"];

/// The Ready pods of old revisions, unless a new pod is Ready beside them, which shows that they are in nobody's way.
fn old_pods<'a>(context: &'a Context) -> impl Iterator<Item = (&'a RevisionPods, &'a Arc<Pod>)> {
    let is_held = context.progress.overlaps && context.current().is_some_and(|current| current.counts.available == 0);
    let old = context.old().filter(move |_| is_held);
    old.flat_map(|old| old.pods.iter().filter(|pod| pod.active() && pod.ready).map(move |pod| (old, pod)))
}

fn has_phrase(said: &str, phrases: &[&str]) -> bool {
    let said = said.to_lowercase();
    phrases.iter().any(|phrase| said.contains(phrase))
}

fn is_about_an_election(said: &str) -> bool {
    logs::has_word(said, ELECTIONS) || has_phrase(said, LEADER)
}

pub fn needs(context: &Context, said: &str) -> Vec<Feed> {
    let is_wanted = is_about_an_election(said) && old_pods(context).next().is_some();
    if is_wanted { [LockKind::Lease, LockKind::ConfigMap].map(Feed::Locks).into() } else { Vec::new() }
}

pub fn find(context: &Context, group: &Group, said: &str) -> Option<Suspect> {
    let (_, first) = old_pods(context).next()?;
    let holding = |(old, pod): (&RevisionPods, &Arc<Pod>)| {
        let held = leader_lock(context, pod, said)
            .or_else(|| host_port(group, [&context.workload.template.spec, &old.template.spec], pod, said))
            .or_else(|| file_lock(context, group, old, pod, said))?;
        Some(format!("The old pod {} {held}.", pod.name))
    };
    if let Some(reason) = old_pods(context).find_map(holding) {
        return Some(stopping_first(context, reason));
    }
    let hint = match () {
        () if is_about_an_election(said) => "may be the leader, though no Lease is known to show that",
        () if has_phrase(said, USED_UP) => "may have used up the connections that they share",
        () => return None,
    };
    Some(Suspect::Hint(format!("The old pod {} {hint}.", first.name)))
}

fn stopping_first(context: &Context, reason: String) -> Suspect {
    if context.progress.steps.is_some() {
        let fix = "If the new pod needs it, it cannot run beside the stable pods, as every step has it do.".into();
        return Suspect::Found { reason, fix, command: None };
    }
    let recreate = json!({"strategy": {"type": "Recreate", "rollingUpdate": null}});
    let (remedy, command) = match context.kind().controller().is_per_node() {
        true => ("Set maxSurge to 0 and maxUnavailable to 1", None),
        false => ("Use the Recreate strategy", commands::patch_spec(context, recreate)),
    };
    let fix = format!(
        "If the new pod needs it, waiting will not help: the old pod must stop first. {remedy} (w in the dashboard), at the cost of a short outage."
    );
    Suspect::Found { reason, fix, command }
}

/// A pod may hold a Lease for other work, so the log must name it, or say that it waits to lead.
fn leader_lock(context: &Context, pod: &Pod, said: &str) -> Option<String> {
    let waits_to_lead = has_phrase(said, &["acquir", "become", "not the leader"]);
    let mut held = context.tracker.locks.values().filter(|lock| lock.is_held_by(&pod.name));
    let lock = held.find(|lock| is_about_an_election(said) && (waits_to_lead || said.contains(lock.name.as_str())))?;
    Some(format!("holds the {:?} {}", lock.kind, lock.name))
}

fn shares_a_node(group: &Group, pod: &Pod) -> bool {
    group.pods.iter().any(|new| new.node == pod.node)
}

fn host_port(group: &Group, specs: [&PodSpec; 2], pod: &Pod, said: &str) -> Option<String> {
    let share_the_network = specs.iter().all(|spec| spec.host_network) && shares_a_node(group, pod);
    (is_port_taken(said) && share_the_network).then(|| "probably has that port of the node".into())
}

/// The lock must be able to lie on storage that the container writes to, and that the old pod mounts too.
fn file_lock(context: &Context, group: &Group, old: &RevisionPods, pod: &Pod, said: &str) -> Option<String> {
    let is_a_lock = logs::has_word(said, LOCKS) || said.contains("another process");
    if !is_a_lock || logs::has_word(said, IN_A_DATABASE) {
        return None;
    }
    let new = &context.workload.template.spec;
    let storage = |volume: &Volume| match (&volume.persistent_volume_claim, &volume.host_path) {
        (Some(claim), _) => Some(format!("the claim {}", claim.claim_name)),
        (_, Some(host)) if shares_a_node(group, pod) => Some(format!("the node's {}", host.path)),
        _ => None,
    };
    let paths = paths_in(said);
    let mounts = new.container(group.container.as_ref()?)?.volume_mounts.iter().filter(|mount| !mount.read_only);
    let mounts =
        mounts.filter(|mount| paths.is_empty() || paths.iter().any(|path| path.starts_with(&mount.mount_path)));
    let mut mounted = mounts.filter_map(|mount| storage(new.volumes.iter().find(|volume| volume.name == mount.name)?));
    let shared = mounted.find(|it| old.template.spec.volumes.iter().filter_map(storage).any(|used| used == *it))?;
    Some(format!("probably holds a lock on {shared}, which both mount"))
}
