//! Pods of higher priority that took the place of ours. Once ours have gone, only events tell.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::Context;
use super::pending::Stage;
use crate::rollout::model::change::Feed;
use crate::rollout::tracker::PodState;
use crate::rollout::{Name, model::Event};
use crate::text::{count, some_of};

/// A victim's replacement is made as soon as the victim is told to go.
const REPLACED_WITHIN: TimeDelta = TimeDelta::minutes(1);
const NEWS_FOR: TimeDelta = TimeDelta::minutes(10);

/// Past events are worth reading where pods that once had a node now find none, or are seen to be preempted.
pub fn needs(context: &Context) -> Vec<Feed> {
    let refused = context.groups.iter().flat_map(|group| group.pods.first()).any(|pod| pod.unscheduled.is_some());
    let old_is_refused =
        context.old().any(|old| old.pods.with(PodState::Waiting).iter().any(|pod| pod.unscheduled.is_some()));
    let mut disruptions = context.terminating.iter().filter_map(|stopping| stopping.pod.disruption.as_ref());
    let is_seen = disruptions.any(|disruption| disruption.reason == "PreemptionByScheduler");
    if (context.progress.finished && refused) || old_is_refused || is_seen {
        vec![Feed::EventBacklog]
    } else {
        Vec::new()
    }
}

/// The pod that an event says has preempted another, and whether it is one of ours.
fn preemptor<'a>(context: &'a Context, event: &'a Event) -> Option<(&'a Name, bool)> {
    // The message has the pod's UID, and only the second object has its name.
    let uid = event.message.split(' ').nth(3);
    let mut own = context.pods().map(|(_, pod)| pod);
    let own = own.find(|pod| Some(&*pod.uid.0) == uid || Some(&pod.name) == event.related.as_ref());
    own.map(|pod| (&pod.name, true)).or(event.related.as_ref().map(|name| (name, false)))
}

/// `agent, which has a higher priority, preempted 2 pods`, if that was lately, or their replacements still have no node.
pub fn describe(context: &Context) -> Option<String> {
    let unplaced = context.groups.iter().filter(|group| group.stage == Stage::Unscheduled);
    let from = unplaced.map(|group| group.since - REPLACED_WITHIN).fold(context.now - NEWS_FOR, Ord::min);
    let recent = context.tracker.events.iter().rev().take_while(|event| event.last >= from);
    let controller = context.kind().controller();
    let is_ours = |event: &Event| {
        let is_by_own_pod = preemptor(context, event).is_some_and(|(_, is_own)| is_own);
        let mut in_use = context.revisions.iter().filter(|it| it.current || it.size > 0 || is_by_own_pod);
        in_use.any(|revision| controller.concerns(revision, event))
    };
    let events: Vec<_> = recent.filter(|event| event.reason == "Preempted" && is_ours(event)).collect();
    let named =
        |(name, is_own): (&Name, bool)| if is_own { format!("its own new pod {name}") } else { name.to_string() };
    let names: BTreeSet<_> = events.iter().filter_map(|event| preemptor(context, event)).map(named).collect();
    let victims = count(events.iter().map(|event| &event.object).collect::<BTreeSet<_>>().len(), "pod");
    let by = if names.is_empty() { "a pod".into() } else { some_of(names) };
    (!events.is_empty()).then(|| format!("{by}, which has a higher priority, preempted {victims}"))
}
