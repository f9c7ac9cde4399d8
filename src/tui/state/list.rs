//! The screen of a release: its members under a cursor, and what stands beside them.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use crate::change::offer::Choice;
use crate::document::line::matches;
use crate::rollout::model::ObjectId;
use crate::rollout::report::list::WorkloadRow;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::report::release::argo::children::{self, Child};
use crate::rollout::tracker::PodHistory;
use crate::rollout::{Target, Tracker};

pub struct List {
    pub release: ReleaseReport,
    /// Those that do most harm first.
    pub rows: Vec<WorkloadRow>,
    /// The Applications of an Application. They come after the rows.
    pub children: Vec<Child>,
    /// Its revisions, newest first, once they have been read.
    pub revisions: Vec<Choice>,
    /// Of each member that rolls out.
    pub pod_histories: Vec<PodHistory>,
    /// The place of each member's among them.
    rolling: BTreeMap<Target, usize>,
    /// Of the member that fails worst.
    pub evidence: Evidence,
    pub cursor: usize,
    pub filter: String,
    pub moved: bool,
}

impl List {
    pub fn new(release: ReleaseReport) -> Self {
        let (rows, children, revisions, pod_histories, rolling, evidence, filter) = Default::default();
        Self { release, rows, children, revisions, pod_histories, rolling, evidence, cursor: 0, filter, moved: false }
    }

    /// Takes what only the members' Trackers know. Their logs are of the present.
    pub fn show_members<'a>(&mut self, tracker_of: impl Fn(&ObjectId) -> Option<&'a Tracker>, is_past: bool) {
        let members = || self.release.members.iter().filter_map(|member| Some((member, tracker_of(&member.id)?)));
        let rolling = members().filter(|(_, tracker)| tracker.target.kind.rolls_out());
        let rolling = rolling.enumerate().map(|(place, (_, it))| ((it.target.clone(), place), it.pod_history.clone()));
        (self.rolling, self.pod_histories) = rolling.unzip();
        let failing = members().find(|(member, _)| member.row.state.troubled() && !is_past);
        let failing = failing.and_then(|(member, tracker)| Some((member.report.sure()?, tracker)));
        self.evidence = failing.map(|(rollout, tracker)| Evidence::of_log(rollout, tracker)).unwrap_or_default();
    }

    pub fn pod_history_of(&self, member: &Target) -> Option<&PodHistory> {
        self.pod_histories.get(*self.rolling.get(member)?)
    }

    /// A screen that is opened from the first one has new watches, and its charts would lose what was seen there.
    pub fn continue_from(&mut self, earlier: &Self) {
        for (member, place) in &self.rolling {
            earlier.hand_over(member, &mut self.pod_histories[*place]);
        }
    }

    pub fn hand_over(&self, member: &Target, to: &mut PodHistory) {
        if let Some(earlier) = self.pod_history_of(member) {
            to.continue_from(earlier, self.release.now);
        }
    }

    pub fn selected(&self) -> Option<&WorkloadRow> {
        self.rows.get(self.cursor)
    }

    pub fn child(&self, at: usize) -> Option<&Child> {
        self.children.get(at.checked_sub(self.rows.len())?)
    }

    pub fn length(&self) -> usize {
        self.rows.len() + self.children.len()
    }

    pub fn move_to(&mut self, cursor: usize) {
        self.cursor = cursor;
        self.moved = true;
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.into();
        self.moved = false;
        self.relist();
    }

    pub fn relist(&mut self) {
        let held = self.selected().filter(|_| self.moved).map(|row| row.target.clone());
        let held_child = self.child(self.cursor).filter(|_| self.moved).map(|child| child.id.clone());
        let text = |row: &WorkloadRow| {
            format!("{}/{} {} {}", row.target.namespace, row.target.reference(), row.word(), row.headline)
        };
        let rows = self.release.members.iter().map(|member| &member.row);
        self.rows = rows.filter(|row| self.filter.is_empty() || matches(&text(row), &self.filter)).cloned().collect();
        self.rows.sort_by(|a, b| (a.urgency(), &a.target).cmp(&(b.urgency(), &b.target)));
        let watched = self.release.application.as_ref();
        self.children = watched.map(|watched| children::of(watched, self.release.now)).unwrap_or_default();
        self.children.retain(|child| matches(&format!("{} {}", child.reference(), child.state), &self.filter));
        let child = self.children.iter().position(|child| Some(&child.id) == held_child.as_ref());
        let found = self.rows.iter().position(|row| Some(&row.target) == held.as_ref());
        let stays = if self.moved { self.cursor.min(self.length().saturating_sub(1)) } else { 0 };
        self.cursor = found.or(child.map(|at| at + self.rows.len())).unwrap_or(stays);
    }
}
