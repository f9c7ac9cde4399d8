//! Plays a scenario on the simulated cluster. It reads no clock, so the same calls always give the same deliveries.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use chrono::TimeDelta;

use super::cluster::Cluster;
use super::scenario::{Act, Scenario, Step};
use crate::rollout::kinds::edit::Advance;
use crate::rollout::model::change::Feed;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Target, Time};
use crate::source::{Delivery, Object};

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
    pub(super) cluster: Cluster,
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
        let cluster = past(&scenario, MOST_PAST_RESTARTS)?;
        let said = scenario.title.clone();
        let mut simulation = Self { cluster, scenario, audience, step: 0, since: START, held: false, said };
        simulation.cluster.api.caption(&simulation.said);
        simulation.want(&Feed::CORE.into());
        simulation.want(&[Feed::Services].into());
        simulation.play();
        Ok(simulation)
    }

    pub fn target(&self) -> Target {
        let settings = &self.scenario.deployment;
        Target { namespace: settings.namespace().into(), name: settings.name().into(), kind: settings.kind }
    }

    pub fn now(&self) -> Time {
        self.cluster.api.now
    }

    /// The `file:line` of the step that the story is at, until it has ended.
    pub fn place(&self) -> Option<&str> {
        self.scenario.places.get(self.step).map(String::as_str)
    }

    /// For how long it has been at an `until` step.
    pub fn expecting(&self) -> Option<TimeDelta> {
        matches!(self.scenario.story.get(self.step)?, Step::Until(_)).then(|| self.now() - self.since)
    }

    pub fn take_deliveries(&mut self) -> Vec<Delivery> {
        self.cluster.api.take_deliveries()
    }

    pub fn want(&mut self, feeds: &BTreeSet<Feed>) {
        for feed in feeds {
            if let Feed::Log(log) = feed {
                let lines = self.log(&log.pod, log.previous).unwrap_or_default();
                self.cluster.api.answer(feed, Object::Log(lines.into_iter().map(|(_, line)| line).collect()));
            } else {
                self.cluster.api.open(feed);
            }
        }
    }

    /// `end` is a whole second.
    pub fn run_until(&mut self, end: Time) {
        while let Some(next) = self.cluster.wakes().into_iter().chain(self.wakes()).min().filter(|next| *next <= end) {
            self.cluster.api.now = next.max(self.now());
            self.play();
        }
        self.cluster.api.now = end.max(self.now());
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
        self.cluster.settle();
        while let Some(step) = self.scenario.story.get(self.step).filter(|_| !self.held) {
            match step {
                Step::Wait(_) | Step::Invite(_) if self.wakes().is_none_or(|at| at > self.now()) => return,
                Step::Until(moment) if !self.cluster.reached(*moment) => return,
                Step::Say(caption) => {
                    self.said = caption.trim().into();
                    self.cluster.api.caption(&self.said);
                }
                step => act(&mut self.cluster, step),
            }
            self.go_to(self.step + 1);
        }
    }

    fn go_to(&mut self, step: usize) {
        self.step = step;
        self.since = self.now();
    }

    /// A write by the viewer, guarded as a real one is.
    pub fn write(&mut self, write: &Write) -> Result<(), String> {
        if let Some(refusal) = self.refusal(write) {
            return Err(refusal);
        }
        match write {
            Write::Undo(plan) => {
                let set = self.cluster.sets.iter().find(|set| set.id.uid == plan.target.uid);
                let app = set.ok_or("That revision's ReplicaSet is gone, so nothing was changed.")?.app.clone();
                self.cluster.undo(app, VIEWER);
                if plan.resume {
                    self.cluster.set_paused(false, VIEWER);
                }
                self.follow_viewer(Act::Undo);
            }
            Write::DeletePods(..) => self.follow_viewer(Act::Undo),
            Write::DeleteStuck(deletion) => self.cluster.delete_pods(|pod| pod.id.uid == deletion.pod.uid),
            Write::Settings(change) => {
                self.cluster.change_settings(change, VIEWER);
                self.end_story();
            }
            Write::Advance(_, advance) => {
                let (canary, now) = (&mut self.cluster.deployment.canary, self.cluster.api.now);
                match advance {
                    Advance::Abort => canary.abort(now, None),
                    _ => canary.promote(*advance != Advance::Promote),
                }
                if *advance == Advance::Promote { self.follow_viewer(Act::Promote) } else { self.end_story() }
            }
            Write::Restart(..) => {
                self.cluster.restart(VIEWER);
                self.follow_viewer(Act::Restart);
            }
            Write::Pause(_) | Write::Resume(_) => {
                let paused = matches!(write, Write::Pause(_));
                self.cluster.set_paused(paused, VIEWER);
                self.held = paused;
                let waits = "Paused: no more pods are replaced, though those on their way still start. P resumes.";
                self.cluster.api.caption(if paused { waits } else { &self.said });
            }
        }
        self.cluster.delete_pods(|pod| write.pods_to_delete().iter().any(|meant| meant.uid == pod.id.uid));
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
        self.said = "You have taken over. The story ends here, and the simulated cluster goes on.".into();
        self.cluster.api.caption(&self.said);
    }
}

/// The cluster as `before` leaves it.
pub(super) fn past(scenario: &Scenario, most_restarts: usize) -> Result<Cluster> {
    let began = START - FIRST_REVISION - scenario.before.iter().map(Step::lasts).sum::<TimeDelta>();
    let mut cluster = Cluster::new(scenario, began);
    let mut instants = 0;
    let mut restarts = 0;
    let first = [Step::Wait(super::scenario::Span(FIRST_REVISION))];
    // Waits that follow one another pass as one.
    let periods = scenario.before.chunk_by(|_, next| matches!(next, Step::Wait(_)));
    for steps in [first.as_slice()].into_iter().chain(periods) {
        for step in steps {
            act(&mut cluster, step);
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
