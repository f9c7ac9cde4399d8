//! What each pane lists. Of a long list, only the part that could be on screen is made.

use std::sync::Arc;

use super::board::Pane;
use crate::document::line::matches;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::model::Event;
use crate::rollout::model::pod::Pod;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::history::Entry;
use crate::rollout::tracker::PodState;
use crate::rollout::{Tracker, Uid};

/// How many items are listed past the cursor: more than a page on any screen.
const AHEAD: usize = 250;

/// A row that the cursor can be on. Indexes are into the report that the items were made from.
#[derive(Clone, Debug)]
pub enum Item {
    Revision(Uid),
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
            Self::Revision(uid) => Some(uid),
            Self::Pod(pod) | Self::Terminating(_, pod) => Some(&pod.uid),
            Self::Event(event) => Some(&event.uid),
            Self::Group(_) | Self::Entry(_) => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct PaneState {
    /// From the first to well past the cursor.
    pub items: Vec<Item>,
    /// How many there are in all, where that is known without listing them.
    pub total: Option<usize>,
    pub cursor: usize,
    pub filter: String,
    /// Until the user moves it, the cursor stays on the top row, whichever that is.
    pub(super) moved: bool,
}

impl PaneState {
    pub(super) fn relist(&mut self, mut all: impl Iterator<Item = Item>, total: Option<usize>) {
        self.cursor = if self.moved { self.cursor } else { 0 };
        let mut held = self.items.get(self.cursor).and_then(Item::uid).filter(|_| self.moved).cloned();
        self.items.clear();
        self.total = total;
        while held.is_some() || self.items.len() <= self.cursor.saturating_add(AHEAD) {
            let Some(item) = all.next() else {
                self.total = Some(self.items.len());
                self.cursor = self.cursor.min(self.items.len().saturating_sub(1));
                return;
            };
            if held.take_if(|held| item.uid() == Some(held)).is_some() {
                self.cursor = self.items.len();
            }
            self.items.push(item);
        }
    }
}

/// How many items the pane has without a filter, where that is at hand.
pub(super) fn total(pane: Pane, rollout: &Rollout) -> Option<usize> {
    match pane {
        Pane::Terminating => Some(rollout.terminating.len() + rollout.next_to_stop.len()),
        Pane::Pods => Some(rollout.revisions.iter().map(|revision| revision.pods.len()).sum()),
        _ => None,
    }
}

pub(super) fn items<'a>(
    pane: Pane,
    rollout: &'a Rollout,
    tracker: &'a Tracker,
    filter: &'a str,
    expanded: bool,
) -> Box<dyn Iterator<Item = Item> + 'a> {
    let keep = move |text: &dyn Fn() -> String| filter.is_empty() || matches(&text(), filter);
    let pod_kept =
        move |pod: &Pod| keep(&|| format!("{} {} {}", pod.name, pod.status(), pod.node.as_deref().unwrap_or_default()));
    match pane {
        Pane::Budgets => {
            let revisions = rollout
                .active_revisions()
                .into_iter()
                .filter(move |revision| keep(&|| format!("rev {}", revision.number)));
            Box::new(revisions.map(|revision| Item::Revision(revision.uid.clone())))
        }
        Pane::Pending => {
            let rows = move |(at, group): (usize, &'a Group)| {
                let whole = keep(&|| format!("{} {}", group.reason, group.details.join(" ")));
                let mut pods = group.pods.iter().filter(move |pod| whole || pod_kept(pod)).peekable();
                let heading = (whole || pods.peek().is_some()).then_some(Item::Group(at));
                heading.into_iter().chain(pods.take_while(move |_| expanded).cloned().map(Item::Pod))
            };
            Box::new(rollout.pending.iter().enumerate().flat_map(rows))
        }
        Pane::Terminating => {
            let leaving = rollout.terminating.iter().enumerate().filter(move |(_, one)| pod_kept(&one.pod));
            let next = rollout.next_to_stop.iter().filter(move |pod| pod_kept(pod)).cloned().map(Item::Pod);
            Box::new(leaving.map(|(at, one)| Item::Terminating(at, one.pod.clone())).chain(next))
        }
        Pane::Revisions => {
            let item = move |(at, entry): (usize, &Entry)| match entry {
                Entry::Revision(r) => {
                    keep(&|| format!("{} {} {}", r.number, r.summary(), r.change_cause().unwrap_or_default()))
                        .then(|| Item::Revision(r.uid.clone()))
                }
                Entry::Edit(edit) => keep(&|| edit.kind.to_string()).then_some(Item::Entry(at)),
                Entry::Pruned(_) => filter.is_empty().then_some(Item::Entry(at)),
            };
            Box::new(rollout.history.entries.iter().enumerate().filter_map(item))
        }
        Pane::Pods => {
            // Those that need attention first, and of those the newest revision's.
            let mut revisions: Vec<_> = rollout.revisions.iter().collect();
            revisions.sort_by_key(|revision| std::cmp::Reverse(revision.number));
            let pods = move |state| revisions.clone().into_iter().flat_map(move |revision| revision.pods.with(state));
            Box::new(PodState::ALL.into_iter().flat_map(pods).filter(move |pod| pod_kept(pod)).cloned().map(Item::Pod))
        }
        Pane::Events => {
            let events = rollout.events(tracker).rev();
            let kept =
                events.filter(move |event| keep(&|| format!("{} {} {}", event.name, event.reason, event.message)));
            Box::new(kept.cloned().map(Item::Event))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_made_only_as_far_as_the_cursor_needs() {
        let sets = |numbers: std::ops::Range<usize>| numbers.map(|n| Item::Revision(Uid(n.to_string().into())));
        let mut state = PaneState::default();
        state.relist(sets(1000..5000), None);
        assert_eq!((state.items.len(), state.total), (AHEAD + 1, None));
        state.cursor = 10;
        state.moved = true;
        state.relist(sets(0..5000), None);
        assert_eq!((state.cursor, state.items.len()), (1010, 1011 + AHEAD), "it stays on its item");
        state.relist(sets(2000..5000), None);
        assert_eq!(state.cursor, 1010, "or, where that has gone, in its place");
        state.cursor = usize::MAX;
        state.relist(sets(2000..5000), None);
        assert_eq!((state.cursor, state.total), (2999, Some(3000)));
    }
}
