//! A list of workloads: all that there are, or the members of a release.

use std::sync::Arc;

use crate::document::line::matches;
use crate::rollout::Time;
use crate::rollout::report::list::{WorkloadRow, WorkloadRows};
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::report::release::argo::children::{self, Child};
use crate::rollout::tracker::{Freshness, Health};

pub struct List {
    pub workloads: WorkloadRows,
    /// If there is one, the rows are its members.
    pub release: Option<ReleaseReport>,
    pub now: Time,
    /// None for all of them.
    pub namespace: Option<String>,
    /// Those that do most harm first.
    pub rows: Vec<Arc<WorkloadRow>>,
    /// The Applications of an Application. They come after the rows.
    pub children: Vec<Child>,
    pub cursor: usize,
    pub filter: String,
    moved: bool,
}

impl List {
    pub fn new(namespace: Option<String>, now: Time) -> Self {
        Self {
            workloads: WorkloadRows::default(),
            release: None,
            now,
            namespace,
            rows: Vec::new(),
            children: Vec::new(),
            cursor: 0,
            filter: String::new(),
            moved: false,
        }
    }

    pub fn selected(&self) -> Option<&WorkloadRow> {
        self.rows.get(self.cursor).map(Arc::as_ref)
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

    pub fn refresh(&mut self, workloads: WorkloadRows, now: Time) {
        // Back from a workload, the old rows stand until the new ones are all there, and the cursor with them.
        let rows = if workloads.health == Health::Loading && self.moved {
            std::mem::take(&mut self.workloads.rows)
        } else {
            workloads.rows
        };
        self.workloads = WorkloadRows { rows, ..workloads };
        self.now = now;
        self.relist();
    }

    pub fn show_release(&mut self, release: ReleaseReport) {
        self.workloads.health = if release.freshness == Freshness::Loading { Health::Loading } else { Health::Live };
        self.now = release.now;
        self.release = Some(release);
        self.relist();
    }

    fn relist(&mut self) {
        let held = self.selected().filter(|_| self.moved).map(|row| row.target.clone());
        let held_child = self.child(self.cursor).map(|child| child.id.clone());
        let text = |row: &WorkloadRow| {
            format!("{}/{} {} {}", row.target.namespace, row.target.short_name(), row.word(), row.headline)
        };
        let members =
            self.release.iter().flat_map(|release| &release.members).map(|member| Arc::new(member.row.clone()));
        let all = self.workloads.rows.values().cloned().chain(members);
        self.rows = all.filter(|row| self.filter.is_empty() || matches(&text(row), &self.filter)).collect();
        self.rows.sort_by(|a, b| (a.urgency(), &a.target).cmp(&(b.urgency(), &b.target)));
        let held_child = held_child.filter(|_| self.moved);
        let watched = self.release.as_ref().and_then(|release| release.application.as_ref());
        self.children = watched.map(|watched| children::of(watched, self.now)).unwrap_or_default();
        self.children.retain(|child| {
            self.filter.is_empty() || matches(&format!("{} {}", child.reference(), child.state), &self.filter)
        });
        let child = self
            .children
            .iter()
            .position(|child| Some(&child.id) == held_child.as_ref())
            .map(|at| at + self.rows.len());
        let found = self.rows.iter().position(|row| Some(&row.target) == held.as_ref());
        self.cursor =
            found.or(child).unwrap_or(if self.moved { self.cursor.min(self.length().saturating_sub(1)) } else { 0 });
    }
}
