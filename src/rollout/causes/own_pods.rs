//! A new pod that needs what the Deployment's own old pods hold: an ordinary wait, or a deadlock.

use chrono::TimeDelta;

use super::{Cause, Grip, UndoHelps, patience};
use crate::rollout::census::Crew;
use crate::rollout::controller::{Step, Waiting};
use crate::rollout::scene::Scene;
use crate::rollout::template::Template;

/// The scheduler backs off for up to 10 seconds before it tries a pod again.
pub const RETRY: TimeDelta = TimeDelta::seconds(15);

/// The templates of the revision being replaced, and of any other old one that still has pods.
pub fn templates<'a>(scene: &'a Scene) -> impl Iterator<Item = &'a Template> {
    let with_pods = scene.old().filter(|crew| crew.tally.footprint() > 0);
    with_pods.chain(scene.previous().filter(|_| !scene.finished)).map(|crew| &*crew.set.template)
}

/// Settles a cause that would clear if an old pod gave up `held`.
pub fn in_the_way(scene: &Scene, cause: Cause, held: &str) -> Cause {
    let old = || scene.old().flat_map(|crew| crew.pods.iter()).filter(|pod| !pod.finished());
    let waiting = |cause: Cause, fix: String| {
        Cause { summary: format!("Waiting for an old pod to make way. {}", cause.summary), fix, ..cause }
            .grip(Grip::Waiting)
    };
    if let Some((leaves, pod)) = old().filter_map(|pod| Some((pod.deletion?.deadline, &pod.name))).min() {
        let cause = cause.noting([format!("the terminating pod {pod} still holds {held}")]);
        return match patience::of_departure(scene, leaves) {
            None => waiting(cause, "Wait: an old pod is stopping, and that makes way.".into()),
            Some(why) => Cause { fix: format!("See to the terminating pod {pod}: {why}."), ..cause }.grip(Grip::Holds),
        };
    }
    if scene.tracker.journal.pod_left.is_some_and(|at| scene.now - at < RETRY) {
        return waiting(cause, "Wait: an old pod has just made way.".into());
    }
    if scene.deployment.paused || old().next().is_none() {
        return cause;
    }
    let starting = |crew: &Crew| {
        crew.pods.iter().any(|pod| {
            let itself = || cause.pods.contains(&pod.name);
            pod.active() && pod.node.is_some() && !pod.available(crew.set.min_ready, scene.now) && !itself()
        })
    };
    let one_will_stop = !matches!(scene.step, Step::Wait(Waiting::Headroom(_)))
        || scene.budget.available > scene.budget.limits.floor()
        || scene.old().any(|crew| crew.tally.active() > crew.set.size)
        || scene.current().is_some_and(starting);
    if one_will_stop {
        return waiting(cause, format!("Wait: an old pod will stop and give up {held}."));
    }
    let more = scene.budget.limits.max_unavailable + 1;
    let or = cause.code.more_room().map(|way| format!(", or {way}")).unwrap_or_default();
    let cost = if more >= scene.budget.limits.replicas { ", at the cost of an outage," } else { "" };
    let fix = format!("Waiting will not help. Set maxUnavailable to {more}{cost} so that an old pod stops first{or}.");
    // An undo ends this deadlock only because the old pods are still there. The next release meets it again.
    Cause { fix, undo_helps: UndoHelps::Maybe, deadlock: Some(held.into()), ..cause }.grip(Grip::Holds)
}
