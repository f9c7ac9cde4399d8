//! `replicas-cut`: a manifest that still has `replicas` overwrites what an autoscaler has set.

use std::sync::Arc;

use chrono::TimeDelta;

use super::{Note, NoteCode};
use crate::rollout::Count;
use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::rule::NoteRule;
use crate::rollout::diagnosis::scaling::{self, Scaling};
use crate::rollout::model::change::Feed;
use crate::rollout::model::{Event, Writer};

const NEWS_FOR: TimeDelta = TimeDelta::minutes(10);
/// The controller acts on a write within this time.
const REACTION: TimeDelta = TimeDelta::seconds(3);

pub struct ReplicasCut;

fn seen<'a>(context: &Context<'a>) -> Option<Scaling<'a>> {
    let mut recent = scaling::newest_first(context).take_while(|scaling| context.now - scaling.at < NEWS_FOR);
    // Scaling to 0 is how an autoscaler is switched off.
    recent.find(|scaling| !scaling.is_by_autoscaler() && (1..scaling.from).contains(&scaling.to))
}

/// The recent writes from before rolltop began to watch, other than the controllers' own.
fn earlier_writes<'a>(context: &'a Context) -> impl Iterator<Item = &'a Writer> {
    let watched_from = context.tracker.journal.watched_from;
    context.workload.writers.iter().filter(move |writer| {
        let is_an_apply = !writer.scaled && writer.manager != scaling::CONTROLLER_MANAGER;
        is_an_apply && context.now - writer.at < NEWS_FOR && Some(writer.at) <= watched_from
    })
}

/// Most workloads have no autoscaler, and are spared the search.
fn may_have_been_cut(context: &Context) -> bool {
    let replicas = context.workload.replicas;
    let is_scaled = context.workload.writers.iter().any(|writer| writer.scaled);
    let was_larger = context.revisions.iter().any(|revision| revision.sized_for > Some(replicas));
    let sheds_pods = context.total(|counts| counts.terminating) > replicas;
    (is_scaled || was_larger || sheds_pods) && earlier_writes(context).next().is_some()
}

/// The sizes in `Scaled down replica set NAME from 5 to 2`. Before 1.32 it is `to 2 from 5`.
fn scaled_down(event: &Event) -> Option<(Count, Count)> {
    let after = |word: &str| event.message.split(' ').skip_while(|it| *it != word).nth(1)?.parse().ok();
    after("from").zip(after("to")).filter(|_| event.message.starts_with("Scaled down replica set "))
}

/// The controller scales before it rolls, so its events show a cut as a step larger than any of a rollout's.
fn by_events<'a>(context: &'a Context) -> Option<Scaling<'a>> {
    let workload = &context.workload;
    let autoscaler = scaling::autoscaler(context)?;
    let events = context.tracker.events.of(&workload.uid);
    events.iter().rev().find_map(|event| {
        let (from, to) = scaled_down(event)?;
        let is_then = |at| (at..=at + REACTION).contains(&event.last);
        let writer = earlier_writes(context).filter(|writer| is_then(writer.at)).max_by_key(|writer| writer.at)?;
        let is_a_step_up = |other: &Arc<Event>| other.message.starts_with("Scaled up") && is_then(other.last);
        let limits = workload.strategy.resolve(from);
        let largest_step = limits.max_unavailable + limits.max_surge;
        let is_a_step = from - to <= largest_step && events.iter().any(is_a_step_up);
        let is_the_autoscalers = to == workload.replicas && autoscaler.last_scaled.is_some_and(is_then);
        (to > 0 && !is_a_step && !is_the_autoscalers).then_some(Scaling {
            at: writer.at,
            by: Some(&writer.manager),
            from,
            to,
        })
    })
}

impl NoteRule for ReplicasCut {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        if seen(context).is_some() {
            return vec![Feed::Autoscalers];
        }
        let events = scaling::autoscaler(context).map(|_| Feed::EventsOf(context.workload.target.name.as_str().into()));
        if may_have_been_cut(context) { events.into_iter().chain([Feed::Autoscalers]).collect() } else { Vec::new() }
    }

    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let Scaling { by, from, to, .. } = seen(context).or_else(|| by_events(context))?;
        let autoscaler = &scaling::autoscaler(context)?.name;
        let by = by.map_or("A write", |by| by.as_str());
        Some(NoteCode::ReplicasCut.saying(format!(
            "{by} cut replicas from {from} to {to}, though the autoscaler {autoscaler} sets them. Leave replicas out of the manifest."
        )))
    }
}
