//! Plays a scenario on the simulated cluster. It reads no clock, so the same calls always give the same deliveries.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use chrono::TimeDelta;

use super::cluster::Cluster;
use super::scenario::{Act, Moment, Scenario, Step};
use crate::rollout::kinds::edit::Advance;
use crate::rollout::model::change::Feed;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Target, Time};

/// Every story starts at 2026-03-02 14:00:00 UTC.
pub const START: Time = Time::from_timestamp_nanos(1_772_460_000_000_000_000);
/// How long the first revision has run when `before` begins.
const FIRST_REVISION: TimeDelta = TimeDelta::days(1);
/// The most instants at which anything happens `before`, which bounds the wait for the first frame.
const MOST_PAST_INSTANTS: usize = 20_000;
/// The most container restarts that are played `before`. Hundreds can fall on one instant.
const MOST_PAST_RESTARTS: usize = 50_000;
/// How long an invitation stands when nobody is there to take it up.
const COURTESY: TimeDelta = TimeDelta::seconds(5);
const VIEWER: &str = "rolltop";
const KUBECTL: &str = "kubectl-rollout";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Someone at the keys, for whom an invitation waits.
    Viewer,
    Nobody,
}

pub struct Simulation {
    /// One for each workload, with nodes of its own. There is at least one.
    pub(super) clusters: Vec<Cluster>,
    /// The workloads whose release in the story has not been undone.
    released: BTreeSet<usize>,
    scenario: Scenario,
    audience: Audience,
    /// The step that the story is at, and since when.
    step: usize,
    since: Time,
    /// The viewer has paused the Deployment, and with it the story.
    held: bool,
    said: String,
}

impl Simulation {
    /// At the story's first instant, with the core feeds listed.
    pub fn new(scenario: Scenario, audience: Audience) -> Result<Self> {
        let of_one = |(at, one)| past(&one, at == 0, MOST_PAST_RESTARTS);
        let clusters = scenario.of_each().enumerate().map(of_one).collect::<Result<_>>()?;
        let (released, said) = Default::default();
        let mut simulation = Self { clusters, released, scenario, audience, step: 0, since: START, held: false, said };
        simulation.say(simulation.scenario.title.clone());
        simulation.want(&Feed::CORE.into());
        simulation.want(&[Feed::Services].into());
        simulation.play();
        Ok(simulation)
    }

    pub fn targets(&self) -> Vec<Target> {
        self.clusters.iter().map(Cluster::target).collect()
    }

    pub fn now(&self) -> Time {
        self.clusters.first().map_or(START, |cluster| cluster.api.now)
    }

    fn set_time(&mut self, now: Time) {
        self.clusters.iter_mut().for_each(|cluster| cluster.api.now = now.max(cluster.api.now));
    }

    fn say(&mut self, caption: String) {
        self.clusters.iter_mut().for_each(|cluster| cluster.api.caption(&caption));
        self.said = caption;
    }

    /// The `file:line` of the step that the story is at, until it has ended.
    pub fn place(&self) -> Option<&str> {
        self.scenario.places.get(self.step).map(String::as_str)
    }

    /// For how long it has been at an `until` step.
    pub fn expecting(&self) -> Option<TimeDelta> {
        matches!(self.scenario.story.get(self.step)?, Step::Until(_)).then(|| self.now() - self.since)
    }

    /// For every workload.
    pub fn want(&mut self, feeds: &BTreeSet<Feed>) {
        self.clusters.iter_mut().for_each(|cluster| cluster.want(feeds));
    }

    /// `end` is a whole second.
    pub fn run_until(&mut self, end: Time) {
        let next = |it: &Self| it.clusters.iter().filter_map(Cluster::wakes).chain(it.wakes()).min();
        while let Some(next) = next(self).filter(|next| *next <= end) {
            self.set_time(next);
            self.play();
        }
        self.set_time(end);
    }

    /// When the story next moves by the clock.
    fn wakes(&self) -> Option<Time> {
        match self.scenario.story.get(self.step).filter(|_| !self.held)? {
            Step::Wait(span) => Some(self.since + span.0),
            Step::Invite(_) if self.audience == Audience::Nobody => Some(self.since + COURTESY),
            _ => None,
        }
    }

    /// Takes every step that can be taken at this instant.
    fn play(&mut self) {
        self.clusters.iter_mut().for_each(Cluster::settle);
        while let Some(step) = self.scenario.story.get(self.step).filter(|_| !self.held).cloned() {
            match step {
                Step::Wait(_) | Step::Invite(_) if self.wakes().is_none_or(|at| at > self.now()) => return,
                Step::Until(moment) if !self.has_reached(moment) => return,
                Step::Say(caption) => self.say(caption.trim().into()),
                step => self.act(&step),
            }
            self.go_to(self.step + 1);
        }
    }

    /// Every workload has to finish. The other moments are the first workload's.
    fn has_reached(&self, moment: Moment) -> bool {
        let count = if matches!(moment, Moment::RolledOut | Moment::Drained) { usize::MAX } else { 1 };
        self.clusters.iter().take(count).all(|cluster| cluster.reached(moment))
    }

    /// An undo takes back every release of the story so far.
    fn act(&mut self, step: &Step) {
        let is_undo = matches!(step, Step::Undo | Step::Invite(Act::Undo));
        let undone = if is_undo { std::mem::take(&mut self.released) } else { BTreeSet::new() };
        for (at, cluster) in self.clusters.iter_mut().enumerate() {
            if undone.contains(&at) || (undone.is_empty() && is_for(step, cluster, at == 0)) {
                act(cluster, step);
                self.released.extend(matches!(step, Step::Release(_)).then_some(at));
            }
        }
    }

    fn go_to(&mut self, step: usize) {
        self.step = step;
        self.since = self.now();
    }

    /// A write by the viewer, guarded as a real one is.
    pub fn write(&mut self, write: &Write) -> Result<(), String> {
        let mut clusters = self.clusters.iter_mut().enumerate();
        let (at, cluster) = clusters.find(|(_, it)| it.target() == write.workload().target).ok_or("It is gone.")?;
        if let Some(refusal) = cluster.refusal(write) {
            return Err(refusal);
        }
        // The invitation that it may take up. Any other write ends the story, unless it only holds it.
        let mut taken_up = None;
        match write {
            Write::Undo(plan) => {
                let set = cluster.sets.iter().find(|set| set.id.uid == plan.target.uid);
                let app = set.ok_or("That revision's ReplicaSet is gone, so nothing was changed.")?.app.clone();
                cluster.undo(app, VIEWER);
                if plan.resume {
                    cluster.set_paused(false, VIEWER);
                }
                taken_up = Some(Act::Undo);
            }
            Write::DeletePods(..) => taken_up = Some(Act::Undo),
            Write::DeleteStuck(deletion) => cluster.delete_pods(|pod| pod.id.uid == deletion.pod.uid),
            Write::Settings(change) => cluster.change_settings(change, VIEWER),
            Write::Advance(_, advance) => {
                let (canary, now) = (&mut cluster.deployment.canary, cluster.api.now);
                match advance {
                    Advance::Abort => canary.abort(now, None),
                    _ => canary.promote(*advance != Advance::Promote),
                }
                taken_up = (*advance == Advance::Promote).then_some(Act::Promote);
            }
            Write::Restart(..) => {
                cluster.restart(VIEWER);
                taken_up = Some(Act::Restart);
            }
            Write::Pause(_) | Write::Resume(_) => {
                self.held = matches!(write, Write::Pause(_));
                cluster.set_paused(self.held, VIEWER);
                let waits = "Paused: no more pods are replaced, though those on their way still start. P resumes.";
                cluster.api.caption(if self.held { waits } else { &self.said });
            }
        }
        cluster.delete_pods(|pod| write.pods_to_delete().iter().any(|meant| meant.uid == pod.id.uid));
        match taken_up {
            Some(Act::Undo) if self.released.remove(&at) && !self.released.is_empty() => {}
            Some(act) => self.follow_viewer(act),
            None if matches!(write, Write::Settings(_) | Write::Advance(..)) => self.end_story(),
            None => {}
        }
        self.play();
        Ok(())
    }

    /// An invitation may be taken up early. Anything else makes the rest of the story untrue, so it ends.
    fn follow_viewer(&mut self, act: Act) {
        self.held = false;
        let mut rest = self.scenario.story.iter().enumerate().skip(self.step);
        match rest.find(|(_, step)| !matches!(step, Step::Say(_) | Step::Wait(_) | Step::Until(_))) {
            Some((at, Step::Invite(invited))) if *invited == act => self.go_to(at + 1),
            _ => self.end_story(),
        }
    }

    fn end_story(&mut self) {
        self.go_to(self.scenario.story.len());
        self.say("You have taken over. The story ends here, and the simulated cluster goes on.".into());
    }
}

/// The cluster as `before` leaves it.
pub(super) fn past(scenario: &Scenario, is_first: bool, most_restarts: usize) -> Result<Cluster> {
    let began = START - FIRST_REVISION - scenario.before.iter().map(Step::lasts).sum::<TimeDelta>();
    let mut cluster = Cluster::new(scenario, began);
    cluster.settle();
    let mut instants = 0;
    let mut restarts = 0;
    let first = [Step::Wait(super::scenario::Span(FIRST_REVISION))];
    // Waits that follow one another pass as one.
    let periods = scenario.before.chunk_by(|_, next| matches!(next, Step::Wait(_)));
    for steps in [first.as_slice()].into_iter().chain(periods) {
        for step in steps {
            if is_for(step, &cluster, is_first) {
                act(&mut cluster, step);
            }
        }
        let end = cluster.api.now + steps.iter().map(Step::lasts).sum::<TimeDelta>();
        while let Some(next) = cluster.wakes().filter(|next| *next <= end) {
            instants += 1;
            restarts += cluster.restarts_at(next);
            if instants > MOST_PAST_INSTANTS || restarts > most_restarts {
                bail!(
                    "`before` passes the limit of {MOST_PAST_INSTANTS} steps of the clock or {most_restarts} container \
                     restarts; give it fewer releases or replicas"
                );
            }
            cluster.api.now = next;
            cluster.settle();
            cluster.skip_repeats(end);
        }
        cluster.api.now = end;
    }
    Ok(cluster)
}

/// A step is for the first workload, unless it names another.
fn is_for(step: &Step, cluster: &Cluster, is_first: bool) -> bool {
    match step {
        Step::Release(release) if let Some(name) = &release.of => name.0 == cluster.deployment.settings.name(),
        _ => is_first,
    }
}

/// Makes a step's change, if it has one.
fn act(cluster: &mut Cluster, step: &Step) {
    let by = if matches!(step, Step::Invite(_)) { VIEWER } else { KUBECTL };
    match step {
        Step::Release(release) => cluster.release(release),
        Step::Scale(replicas) => cluster.scale(replicas.0),
        Step::Strategy(change) => cluster.set_strategy(change),
        Step::EditConfig(name) => cluster.write_config(&name.0, "kubectl-edit"),
        Step::Undo | Step::Invite(Act::Undo) => {
            if let Some(app) = cluster.previous().map(|set| set.app.clone()) {
                cluster.undo(app, by);
            }
            // Unlike kubectl, rolltop also deletes the pod that a StatefulSet would wait for.
            if by == VIEWER && cluster.deployment.settings.simulated().waits_for_outdated_pods() {
                cluster.delete_pods(|_| true);
            }
        }
        Step::Restart | Step::Invite(Act::Restart) => cluster.restart(by),
        Step::Promote | Step::Invite(Act::Promote) => cluster.deployment.canary.promote(false),
        Step::Pause | Step::Resume => cluster.set_paused(matches!(step, Step::Pause), by),
        Step::Say(_) | Step::Wait(_) | Step::Until(_) => {}
    }
    cluster.settle();
}
