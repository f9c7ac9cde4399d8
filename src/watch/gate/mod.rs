//! When following a release ends, and with which status. The verdict is a pure function of the reports seen.
//!
//! A release whose owner has revisions is judged as one part: its members come and go and change their templates, so
//! only the owner's next revision can replace it. In any other release, each workload is a part, and the
//! other objects together are one more. That last part also stands for a shipment that is under way or has failed.

mod part;
mod run;
mod started;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

pub use run::{Audience, Ending, Failed, Written, follow_write};

use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::rollout::{Name, Time, Uid};
use part::{Part, Progress};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Error = 1,
    Usage = 2,
    Trouble = 3,
    Unfinished = 4,
    Replaced = 5,
}

impl Exit {
    /// The status for several targets.
    pub fn worst(all: &[Self]) -> Self {
        let order = [Self::Error, Self::Trouble, Self::Replaced, Self::Unfinished];
        order.into_iter().find(|exit| all.contains(exit)).unwrap_or(Self::Done)
    }

    /// The status of a single look at something in this state.
    pub fn of(state: State, until: Until) -> Self {
        Progress::of(state, until).exit()
    }
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Until {
    /// All replicas run the new revision and are available
    #[default]
    RolledOut,
    /// The same as rolled-out, and no old pod is still running
    Drained,
    /// The same as rolled-out, and it is not held at a pause or a partition
    Promoted,
}

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub until: Until,
    /// None is 30 seconds, and for a crash loop also the kubelet's next restart.
    pub patience: Option<Duration>,
    pub stable_for: Duration,
    /// Containers that have no probe must have run for a while.
    pub tries_unprobed: bool,
    pub timeout: Option<Duration>,
    /// The owner's revision if it has any, or else each workload's.
    pub revision: Option<Name>,
    /// To follow rolltop's own write: the generation that it gave to each workload.
    pub written: Option<BTreeMap<Uid, i64>>,
    /// A failure will be undone, so no message may say that nothing was.
    pub undoes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub exit: Exit,
    /// Empty where the report says it all.
    pub message: String,
}

impl Outcome {
    fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into() }
    }
}

/// How a part stands after a report.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// None for the whole release.
    pub member: Option<Member>,
    /// None means: keep following.
    pub outcome: Option<Outcome>,
    /// False while the report is not worth printing: its lookups are under way, or it is from before rolltop's write.
    is_informed: bool,
    /// Why it does not pass, where its state does not say.
    waits_for: Option<String>,
}

impl Verdict {
    fn exit(&self) -> Option<Exit> {
        self.outcome.as_ref().map(|outcome| outcome.exit)
    }
}

pub struct Gate {
    terms: Terms,
    began: Instant,
    /// By member, or under None for the whole release.
    parts: BTreeMap<Option<ObjectId>, Part>,
    /// The parts that have not passed, as they were then. A part that passes is judged on until the gate ends.
    ended: Vec<Verdict>,
    failed_members: Option<UnboundedSender<Failed>>,
    /// How many of `ended` have been handed over, or passed by.
    handed_over: usize,
    /// The time of the first report.
    started: Option<Time>,
    saw_rollout: bool,
}

impl Gate {
    /// The timeout runs from now.
    pub fn new(terms: Terms) -> Self {
        Self {
            terms,
            began: Instant::now(),
            parts: BTreeMap::new(),
            ended: Vec::new(),
            failed_members: None,
            handed_over: 0,
            started: None,
            saw_rollout: false,
        }
    }

    /// Sends each member that ends badly by itself, as a release of one, so that its undo need not wait for the others.
    pub fn handing_over(self, failed_members: UnboundedSender<Failed>) -> Self {
        Self { failed_members: Some(failed_members), ..self }
    }

    /// The verdicts on the parts that have not ended, in the owner's order. A single look has no patience.
    fn judge(&mut self, report: &ReleaseReport, is_single_look: bool) -> Vec<Verdict> {
        let mut members: Vec<_> = report.members.iter().filter(|member| member.owner.is_none()).map(Some).collect();
        members.sort_by_key(|member| member.map(|member| member.place));
        if report.stage().is_some() && self.parts.get(&None).is_some_and(|whole| whole.has_ended) {
            // The shipment has failed. What it did ship is followed on only to undo it, should it fail too.
            members.retain(|member| self.terms.undoes && report.has_shipped(*member));
        }
        members.extend((report.state_of_objects().is_some() || report.stage().is_some()).then_some(None));
        let parts = if report.owner.is_some() { vec![None] } else { members };
        self.started.get_or_insert(report.now);
        self.saw_rollout |= report.owner.as_ref().is_some_and(|owner| owner.is_working)
            || report.members.iter().filter_map(|member| member.workload()?.sure()).any(|rollout| !rollout.finished);
        let judge = |member: Option<&Member>| {
            let part = self.parts.entry(member.map(|member| member.id.clone())).or_default();
            (!part.has_ended).then(|| part.judge(&self.terms, report, member, is_single_look))
        };
        parts.into_iter().filter_map(judge).collect()
    }
}
