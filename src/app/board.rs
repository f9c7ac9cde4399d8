//! One Deployment's panes: what each lists, and where the user is among them.

use std::sync::Arc;

use super::line::matches;
use crate::rollout::facts::Event;
use crate::rollout::history::{Entry, Revision};
use crate::rollout::pending::Group;
use crate::rollout::pod::Pod;
use crate::rollout::report::Rollout;
use crate::rollout::tracker::Sample;
use crate::rollout::{Report, Tracker, Uid};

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

/// A row that the cursor can be on. Indexes are into the report that the items were made from.
#[derive(Clone, Debug)]
pub enum Item {
    /// A ReplicaSet.
    Set(Uid),
    Group(usize),
    Pod(Arc<Pod>),
    Terminating(usize, Arc<Pod>),
    /// A line of the timeline that is no revision.
    Entry(usize),
    Event(Arc<Event>),
}

impl Item {
    /// What keeps the cursor on it when rows come and go.
    fn uid(&self) -> Option<&Uid> {
        match self {
            Self::Set(uid) => Some(uid),
            Self::Pod(pod) | Self::Terminating(_, pod) => Some(&pod.uid),
            Self::Event(event) => Some(&event.uid),
            Self::Group(_) | Self::Entry(_) => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct PaneState {
    pub items: Vec<Item>,
    pub cursor: usize,
    pub filter: String,
    /// Until the user moves it, the cursor stays on the top row, whichever that is.
    moved: bool,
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
    pub availability: Vec<Sample>,
    pub focus: Pane,
    pub zoomed: bool,
    /// The ReplicaSet to compare another with.
    pub mark: Option<Uid>,
    pub helm: super::helm::Helm,
    pub search: Option<super::warnings::Search>,
    panes: [PaneState; 6],
    /// The first verdict chooses the focus, unless the user has.
    placed: bool,
}

impl Board {
    pub fn new(report: Report) -> Self {
        Self {
            report,
            availability: Vec::new(),
            focus: Pane::Revisions,
            zoomed: false,
            mark: None,
            helm: Default::default(),
            search: None,
            panes: Default::default(),
            placed: false,
        }
    }

    pub fn rollout(&self) -> Option<&Rollout> {
        self.report.rollout.as_ref()
    }

    pub fn pane(&self, pane: Pane) -> &PaneState {
        &self.panes[pane as usize]
    }

    pub fn focus_on(&mut self, pane: Pane) {
        (self.focus, self.placed) = (pane, true);
    }

    pub fn move_to(&mut self, cursor: usize) {
        let state = &mut self.panes[self.focus as usize];
        (state.cursor, state.moved, self.placed) = (cursor, true, true);
    }

    pub fn set_filter(&mut self, filter: &str) {
        let state = &mut self.panes[self.focus as usize];
        (state.filter, state.moved) = (filter.into(), false);
    }

    /// After an undo, the next `u` must not take an old choice for a new one.
    pub fn forget_choice(&mut self) {
        self.panes[Pane::Revisions as usize].moved = false;
    }

    /// A choice of revision holds only for the release during which it was made.
    pub fn show(&mut self, report: Report) {
        let current = |report: &Report| {
            report.rollout.as_ref().map(|rollout| rollout.current.as_ref().map(|set| set.uid.clone()))
        };
        if current(&self.report) != current(&report) {
            self.forget_choice();
        }
        self.report = report;
    }

    /// Lists every pane's items anew. The two that can be long are listed only if `extras` are on screen, or in focus.
    pub fn relist(&mut self, tracker: &Tracker, extras: bool) {
        self.availability = tracker.journal.availability.iter().copied().collect();
        if let Some(rollout) = self.report.sure().filter(|_| !self.placed) {
            (self.focus, self.placed) =
                (if rollout.pending.is_empty() { Pane::Revisions } else { Pane::Pending }, true);
        }
        for (pane, state) in Pane::ALL.into_iter().zip(&mut self.panes) {
            let held = state.items.get(state.cursor).and_then(Item::uid).cloned();
            let rollout = self.report.rollout.as_ref().filter(|_| extras || !pane.is_extra() || pane == self.focus);
            let expanded = self.zoomed && pane == self.focus;
            state.items =
                rollout.map(|rollout| items(pane, rollout, tracker, &state.filter, expanded)).unwrap_or_default();
            let found = || state.items.iter().position(|item| held.is_some() && item.uid() == held.as_ref());
            let stay = state.cursor.min(state.items.len().saturating_sub(1));
            state.cursor = if state.moved { found().unwrap_or(stay) } else { 0 };
        }
    }

    pub fn selected(&self) -> Option<&Item> {
        let state = self.pane(self.focus);
        state.items.get(state.cursor)
    }

    /// The old revision that the user has moved to in the timeline.
    pub fn chosen_revision(&self) -> Option<&Revision> {
        let state = self.pane(Pane::Revisions);
        let Item::Set(uid) = state.items.get(state.cursor).filter(|_| state.moved)? else { return None };
        self.rollout()?.revision_of(uid).filter(|revision| !revision.current)
    }

    /// What `u` would go back to.
    pub fn undo_target(&self) -> Option<&Revision> {
        let rollout = self.rollout()?;
        self.chosen_revision().or_else(|| rollout.revision_of(&rollout.last_good.as_ref()?.set))
    }

    pub fn subject(&self) -> Subject {
        let group = |at: usize| self.rollout()?.pending.get(at).filter(|group| !group.pods.is_empty());
        match self.selected() {
            Some(Item::Set(uid)) => Subject::Revision(uid.clone()),
            Some(Item::Pod(pod) | Item::Terminating(_, pod)) => Subject::Pod(pod.uid.clone()),
            Some(Item::Group(at)) => match group(*at) {
                Some(group) => Subject::Pods(group.pods.iter().map(|pod| pod.uid.clone()).collect()),
                None => Subject::Rollout,
            },
            Some(Item::Entry(_) | Item::Event(_)) | None => Subject::Rollout,
        }
    }
}

fn items(pane: Pane, rollout: &Rollout, tracker: &Tracker, filter: &str, expanded: bool) -> Vec<Item> {
    let keep = |text: &dyn Fn() -> String| filter.is_empty() || matches(&text(), filter);
    let pod_kept =
        |pod: &Pod| keep(&|| format!("{} {} {}", pod.name, pod.status(), pod.node.as_deref().unwrap_or_default()));
    match pane {
        Pane::Budgets => {
            let crews = rollout.busy_crews().into_iter().filter(|crew| keep(&|| format!("rev {}", crew.set.revision)));
            crews.map(|crew| Item::Set(crew.set.uid.clone())).collect()
        }
        Pane::Pending => {
            let rows = |(at, group): (usize, &Group)| {
                let whole = keep(&|| format!("{} {}", group.reason, group.details.join(" ")));
                let mut pods = group.pods.iter().filter(|pod| whole || pod_kept(pod)).peekable();
                let heading = (whole || pods.peek().is_some()).then_some(Item::Group(at));
                heading.into_iter().chain(pods.take_while(|_| expanded).cloned().map(Item::Pod)).collect::<Vec<_>>()
            };
            rollout.pending.iter().enumerate().flat_map(rows).collect()
        }
        Pane::Terminating => {
            let leaving = rollout.terminating.iter().enumerate().filter(|(_, leaving)| pod_kept(&leaving.pod));
            let next = rollout.next_to_stop.iter().filter(|pod| pod_kept(pod)).cloned().map(Item::Pod);
            leaving.map(|(at, leaving)| Item::Terminating(at, leaving.pod.clone())).chain(next).collect()
        }
        Pane::Revisions => {
            let item = |(at, entry): (usize, &Entry)| match entry {
                Entry::Revision(r) => {
                    keep(&|| format!("{} {} {}", r.number(), r.summary(), r.set.change_cause().unwrap_or_default()))
                        .then(|| Item::Set(r.set.uid.clone()))
                }
                Entry::Edit(edit) => keep(&|| edit.kind.to_string()).then_some(Item::Entry(at)),
                Entry::Pruned(_) => filter.is_empty().then_some(Item::Entry(at)),
            };
            rollout.history.entries.iter().enumerate().filter_map(item).collect()
        }
        Pane::Pods => {
            // Those that need attention first.
            let rank = |pod: &Pod| (pod.active() && pod.ready, pod.deletion.is_some(), pod.restarts() == 0);
            let pods = rollout.pods().filter(|(_, pod)| pod_kept(pod));
            let mut pods: Vec<_> = pods.map(|(crew, pod)| (rank(pod), -crew.set.revision, pod)).collect();
            pods.sort_unstable_by(|a, b| (a.0, a.1, &a.2.name).cmp(&(b.0, b.1, &b.2.name)));
            pods.into_iter().map(|(.., pod)| Item::Pod(pod.clone())).collect()
        }
        Pane::Events => {
            let events = rollout.events(tracker).into_iter().rev();
            events
                .filter(|e| keep(&|| format!("{} {} {}", e.name, e.reason, e.message)))
                .cloned()
                .map(Item::Event)
                .collect()
        }
    }
}
