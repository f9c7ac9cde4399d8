//! A list of workloads: all that there are, or the members of a release.

use std::sync::Arc;

use crate::document::line::matches;
use crate::rollout::Time;
use crate::rollout::report::list::{WorkloadRow, WorkloadRows};
use crate::rollout::report::release::ReleaseReport;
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
            cursor: 0,
            filter: String::new(),
            moved: false,
        }
    }

    pub fn selected(&self) -> Option<&WorkloadRow> {
        self.rows.get(self.cursor).map(Arc::as_ref)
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
        let text = |row: &WorkloadRow| {
            format!("{}/{} {} {}", row.target.namespace, row.target.short_name(), row.word(), row.headline)
        };
        let members =
            self.release.iter().flat_map(|release| &release.members).map(|member| Arc::new(member.row.clone()));
        let all = self.workloads.rows.values().cloned().chain(members);
        self.rows = all.filter(|row| self.filter.is_empty() || matches(&text(row), &self.filter)).collect();
        self.rows.sort_by(|a, b| (a.urgency(), &a.target).cmp(&(b.urgency(), &b.target)));
        let found = self.rows.iter().position(|row| Some(&row.target) == held.as_ref());
        self.cursor = found.unwrap_or(if self.moved { self.cursor.min(self.rows.len().saturating_sub(1)) } else { 0 });
    }
}
