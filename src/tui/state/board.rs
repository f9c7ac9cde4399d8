//! One workload's panes: which has the focus, and what the user has chosen in them.

pub use super::items::{Item, PaneState};

use chrono::TimeDelta;

use super::chart::Palette;
use super::evidence::Evidence;
use super::items::{items, total};
use super::list::List;
use crate::rollout::health::routes::Path;
use crate::rollout::model::release::Tool;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::history::{Entry, RevisionInfo};
use crate::rollout::tracker::{Edit, EditKind, PodHistory};
use crate::rollout::{Report, Tracker, Uid};

/// Helm applies a release's config and its workloads within this time.
const ONE_APPLY: TimeDelta = TimeDelta::seconds(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Budgets,
    Pending,
    Terminating,
    Revisions,
    Pods,
    Events,
}

impl Pane {
    pub const ALL: [Self; 6] =
        [Self::Budgets, Self::Pending, Self::Terminating, Self::Revisions, Self::Pods, Self::Events];

    /// Shown beside the others only on a large terminal.
    pub fn is_extra(self) -> bool {
        matches!(self, Self::Pods | Self::Events)
    }
}

/// What details, logs, events and YAML are asked of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Rollout,
    Revision(Uid),
    /// Pods that share a fault.
    Pods(Vec<Uid>),
    Pod(Uid),
}

pub struct Board {
    pub report: Report,
    pub pod_history: PodHistory,
    pub palette: Palette,
    pub evidence: Evidence,
    /// From the routes to its Services, the broken ones first.
    pub paths: Vec<Path>,
    pub focus: Pane,
    pub zoomed: bool,
    /// The revision to compare another with.
    pub mark: Option<Uid>,
    pub helm: super::helm::Helm,
    pub warnings: super::warnings::Warnings,
    panes: [PaneState; 6],
    /// The first verdict chooses the focus, unless the user has.
    focus_chosen: bool,
}

impl Board {
    pub fn new(report: Report) -> Self {
        // A Job has no budgets and no revisions, so its screen is the pane with its pods and its log.
        let is_job = !report.target.kind.rolls_out();
        Self {
            report,
            pod_history: PodHistory::default(),
            palette: Palette::default(),
            evidence: Evidence::default(),
            focus: if is_job { Pane::Pending } else { Pane::Revisions },
            paths: Vec::new(),
            zoomed: is_job,
            mark: None,
            helm: Default::default(),
            warnings: Default::default(),
            panes: Default::default(),
            focus_chosen: is_job,
        }
    }

    pub fn rollout(&self) -> Option<&Rollout> {
        self.report.rollout.as_ref()
    }

    pub fn pane(&self, pane: Pane) -> &PaneState {
        &self.panes[pane as usize]
    }

    /// It is in trouble and no pod is terminating, so the evidence and the pods take the room of that pane.
    pub fn shows_trouble(&self) -> bool {
        let is_troubled = |it: &Rollout| it.state.troubled() && it.terminating.is_empty() && it.steps.is_none();
        self.report.sure().is_some_and(is_troubled) && self.focus != Pane::Terminating
    }

    /// Whether the pane has a place beside the others. `extras` tells whether the terminal has room for all.
    pub fn has_room_for(&self, pane: Pane, extras: bool) -> bool {
        extras || !pane.is_extra() || (pane == Pane::Pods && self.shows_trouble())
    }

    /// A Job has one pane to show, so it stays zoomed in.
    pub fn can_zoom_out(&self) -> bool {
        self.zoomed && self.report.target.kind.rolls_out()
    }

    pub fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        self.focus_chosen = true;
    }

    pub fn move_to(&mut self, cursor: usize) {
        let state = &mut self.panes[self.focus as usize];
        state.cursor = cursor;
        state.moved = true;
        self.focus_chosen = true;
    }

    pub fn set_filter(&mut self, filter: &str) {
        let state = &mut self.panes[self.focus as usize];
        state.filter = filter.into();
        state.moved = false;
    }

    /// After an undo, the next `u` must not take an old choice for a new one.
    pub fn forget_choice(&mut self) {
        self.panes[Pane::Revisions as usize].moved = false;
    }

    /// A choice of revision holds only for the release during which it was made.
    pub fn show(&mut self, report: Report) {
        let current =
            |report: &Report| report.rollout.as_ref().map(|rollout| rollout.current().map(|set| set.uid.clone()));
        if current(&self.report) != current(&report) {
            self.forget_choice();
        }
        self.report = report;
    }

    /// Lists every pane's items anew. The two that can be long are listed only if `extras` are on screen, or in focus.
    /// `earlier` is the release that the first screen showed.
    pub fn relist(&mut self, tracker: &Tracker, earlier: Option<&List>, extras: bool) {
        self.pod_history = tracker.pod_history.clone();
        earlier.inspect(|earlier| earlier.hand_over(&tracker.target, &mut self.pod_history));
        let config = self.rollout().and_then(|rollout| self.helm.config_changes(rollout));
        let told = self.rollout().filter(|_| config.is_some()).map(edits_of_its_release).unwrap_or_default();
        if let Some(rollout) = &self.report.rollout {
            self.evidence = Evidence::new(rollout, tracker, config);
            self.palette = Palette::new(&self.pod_history, rollout);
        }
        if let Some(rollout) = self.report.sure().filter(|_| !self.focus_chosen) {
            self.focus_on(if rollout.pending.is_empty() { Pane::Revisions } else { Pane::Pending });
        }
        let shown = Pane::ALL.map(|pane| self.has_room_for(pane, extras) || pane == self.focus);
        for (pane, state) in Pane::ALL.into_iter().zip(&mut self.panes) {
            let rollout = self.report.rollout.as_ref().filter(|_| shown[pane as usize]);
            let expanded = self.zoomed && pane == self.focus;
            let filter = state.filter.clone();
            let all = rollout.into_iter().flat_map(|rollout| items(pane, rollout, tracker, &filter, expanded));
            let all = all.filter(|item| !matches!(item, Item::Entry(at) if told.contains(at)));
            state.relist(all, rollout.filter(|_| filter.is_empty()).and_then(|rollout| total(pane, rollout)));
        }
    }

    pub fn selected(&self) -> Option<&Item> {
        let state = self.pane(self.focus);
        state.items.get(state.cursor)
    }

    /// The old revision that the user has moved to in the timeline.
    pub fn chosen_revision(&self) -> Option<&RevisionInfo> {
        let state = self.pane(Pane::Revisions);
        let Item::Revision(uid) = state.items.get(state.cursor).filter(|_| state.moved)? else { return None };
        self.rollout()?.revision_of(uid).filter(|revision| !revision.current)
    }

    /// What `u` would go back to.
    pub fn undo_target(&self) -> Option<&RevisionInfo> {
        let rollout = self.rollout()?;
        self.chosen_revision().or_else(|| rollout.revision_of(&rollout.last_good()?.uid))
    }

    pub fn subject(&self) -> Subject {
        let group = |at: usize| self.rollout()?.pending.get(at).filter(|group| !group.pods.is_empty());
        match self.selected() {
            Some(Item::Revision(uid)) => Subject::Revision(uid.clone()),
            Some(Item::Pod(pod) | Item::Terminating(_, pod)) => Subject::Pod(pod.uid.clone()),
            Some(Item::Group(at)) => match group(*at) {
                Some(group) => Subject::Pods(group.pods.iter().map(|pod| pod.uid.clone()).collect()),
                None => Subject::Rollout,
            },
            Some(Item::Entry(_) | Item::Event(_)) | None => Subject::Rollout,
        }
    }
}

/// Helm's edits of config that came with the current revision. The revision's row already shows them.
fn edits_of_its_release(rollout: &Rollout) -> Vec<usize> {
    let began = rollout.history.revisions().find(|revision| revision.current).and_then(|revision| revision.began);
    let came_with = |edit: &Edit| {
        matches!(edit.kind, EditKind::Config(_))
            && edit.dated
            && edit.by.as_deref().and_then(Tool::of_manager) == Some(Tool::Helm)
            && began.is_some_and(|began| (edit.at - began).abs() <= ONE_APPLY)
    };
    let entries = rollout.history.entries.iter().enumerate();
    entries.filter(|(_, entry)| matches!(entry, Entry::Edit(edit) if came_with(edit))).map(|(at, _)| at).collect()
}
