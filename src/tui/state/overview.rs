//! The first screen: the releases and the timeline, under one cursor.

use std::sync::Arc;

use chrono::TimeDelta;

use super::action::Action;
use super::board::Subject;
use super::list::List;
use super::pages::{self, Content, TextPage};
use super::{App, Effect, Page};
use crate::document::diff;
use crate::document::line::{Ink, Line, line, matches};
use crate::rollout::Time;
use crate::rollout::model::release::ReleaseName;
use crate::rollout::report::overview::{Detail, Entry, Group, OverviewReport, Row, Screen};
use crate::rollout::tracker::Health;

/// How long the old rows wait for the causes of the new ones.
const SETTLING: TimeDelta = TimeDelta::seconds(2);

pub struct Overview {
    pub report: OverviewReport,
    /// None for all of them.
    pub namespace: Option<String>,
    /// Each with whether it is a member of the release above it.
    pub rows: Vec<(Arc<Row>, bool)>,
    /// For the cursor they come after the rows.
    pub entries: Vec<Entry>,
    /// The release of the explained row, if it has been read in full.
    pub details: Option<List>,
    pub cursor: usize,
    pub filter: String,
    /// Until the user moves it, the cursor stays on the top row, whichever that is.
    moved: bool,
    /// When the workloads were last seen loading again, while the old rows still stand.
    loading_at: Option<Time>,
}

impl Overview {
    pub fn new(namespace: Option<String>, report: OverviewReport) -> Self {
        let (rows, entries, details, filter) = Default::default();
        let mut overview =
            Self { report, namespace, rows, entries, details, cursor: 0, filter, moved: false, loading_at: None };
        overview.relist();
        overview
    }

    pub fn row(&self) -> Option<&Row> {
        self.rows.get(self.cursor).map(|(row, _)| &**row)
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.entries.get(self.cursor.checked_sub(self.rows.len())?)
    }

    pub fn is_on_edit(&self) -> bool {
        self.entry().is_some_and(|entry| {
            matches!(&entry.detail, Detail::Edit(id) if id.kind != "Secret") && entry.what.starts_with("edited")
        })
    }

    /// The place of the row that is explained: the one under the cursor, or the worst while that is in the timeline.
    fn explained_at(&self) -> usize {
        if self.cursor < self.rows.len() { self.cursor } else { 0 }
    }

    /// That row, and its members.
    pub fn explained(&self) -> Option<(&Row, &[Arc<Row>])> {
        let (row, _) = self.rows.get(self.explained_at())?;
        let group = self.report.groups.iter().find(|group| Arc::ptr_eq(&group.row, row));
        Some((row, group.map_or(&[], |group| &group.members)))
    }

    /// The release that the explained row is, or is in.
    pub fn release(&self) -> Option<&ReleaseName> {
        let (row, _) = self.rows.get(..=self.explained_at())?.iter().rfind(|(_, is_member)| !is_member)?;
        if let Screen::Release(name) = &row.opens { Some(name) } else { None }
    }

    pub fn length(&self) -> usize {
        self.rows.len() + self.entries.len()
    }

    pub fn move_to(&mut self, cursor: usize) {
        self.cursor = cursor;
        self.moved = true;
    }

    /// To the top of the other list.
    pub fn switch(&mut self) {
        self.move_to(if self.row().is_some() && !self.entries.is_empty() { self.rows.len() } else { 0 });
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.into();
        self.moved = false;
        self.relist();
    }

    pub fn refresh(&mut self, mut report: OverviewReport, is_settled: bool) {
        // Back from another screen, the old rows stand until the new ones are there, and the cursor with them.
        let is_loading = report.health == Health::Loading;
        let loaded = self.loading_at.filter(|at| !is_settled && report.now - *at < SETTLING);
        self.loading_at = if is_loading && !self.rows.is_empty() { Some(report.now) } else { loaded };
        if self.loading_at.is_some() {
            report.groups = std::mem::take(&mut self.report.groups);
            report.timeline = self.report.timeline.take();
        }
        self.report = report;
        self.relist();
    }

    /// What `u` would take back.
    pub fn undo_target(&self) -> Option<Screen> {
        let row = self.row()?;
        Some(row.undone_with.as_ref().unwrap_or(&row.opens).clone())
    }

    fn relist(&mut self) {
        let held_row = self.row().map(|row| (row.namespace.clone(), row.name.clone()));
        let held_entry = self.entry().map(|entry| (entry.at, entry.object.clone()));
        let filter = self.filter.as_str();
        let fits =
            |row: &Row| matches(&format!("{}/{} {} {}", row.namespace, row.name, row.word(), row.headline), filter);
        self.rows.clear();
        for Group { row, members } in &self.report.groups {
            let is_shown = |member: &&Arc<Row>| if filter.is_empty() { member.needs_attention() } else { fits(member) };
            let mut members = members.iter().filter(is_shown).peekable();
            if filter.is_empty() || members.peek().is_some() || fits(row) {
                self.rows.push((row.clone(), false));
                self.rows.extend(members.map(|member| (member.clone(), true)));
            }
        }
        let fits = |entry: &&Entry| matches(&format!("{} {} {}", entry.object, entry.what, entry.by), filter);
        self.entries = self.report.timeline.iter().flatten().filter(fits).cloned().collect();

        let row = held_row
            .and_then(|held| self.rows.iter().position(|(row, _)| (&row.namespace, &row.name) == (&held.0, &held.1)));
        let entry =
            held_entry.and_then(|held| self.entries.iter().position(|it| (it.at, &it.object) == (held.0, &held.1)));
        let found = row.or(entry.map(|at| at + self.rows.len()));
        self.cursor = if self.moved { found.unwrap_or(self.cursor.min(self.length().saturating_sub(1))) } else { 0 };
    }
}

impl App {
    /// Brings a preview in front of the first screen up to date.
    pub fn refresh_overview(&mut self) {
        if let (Some(Page::Preview(preview)), Some(overview)) = (self.pages.last_mut(), &self.overview) {
            preview.refresh_edit(&self.session.context, overview.report.now);
        }
    }

    /// Opens what the cursor is on, and then acts there.
    pub(super) fn open_from_overview(&mut self, action: Action) {
        let Some(overview) = &self.overview else { return };
        let screen = match (action, overview.entry()) {
            (Action::Open | Action::Diff, Some(entry)) => return self.open_entry(entry.clone()),
            (Action::Undo, Some(Entry { detail: Detail::Edit(id), by, .. })) => {
                return self.preview_restore(id.clone(), Some(by.clone()));
            }
            (Action::Undo, Some(_)) => return self.say(Ink::Warn, "Move to a release first: press Tab."),
            (Action::Undo, _) => overview.undo_target(),
            (Action::Open | Action::Logs | Action::Diagnosis | Action::Diff, _) => {
                overview.row().map(|row| row.opens.clone())
            }
            _ => None,
        };
        if let Some(screen) = screen {
            self.open_screen(screen, Some(action).filter(|action| *action != Action::Open));
        }
    }

    pub(super) fn open_screen(&mut self, screen: Screen, then: Option<Action>) {
        self.pages.clear();
        match screen {
            Screen::Release(name) => self.effects.push(Effect::OpenRelease(name, then)),
            Screen::Workload(target) => {
                self.effects.push(Effect::Follow(Some(target)));
                self.deferred = then;
            }
        }
    }

    fn open_entry(&mut self, entry: Entry) {
        let by = if entry.by.is_empty() { String::new() } else { format!(" by {}", entry.by) };
        let title = format!("{} at {}{by}", entry.object, entry.at.format("%T"));
        let page = |lines: Vec<Line>| TextPage::new(Content::Change, &title, Subject::Rollout, lines);
        match entry.detail {
            Detail::Screen(screen) => self.open_screen(screen, None),
            Detail::Record(record) => self.show(page(pages::release::record(&record))),
            Detail::Templates([from, to]) => self
                .show(page([line(Ink::Strong, &entry.what)].into_iter().chain(diff::templates(&from, &to)).collect())),
            Detail::Edit(id) => {
                let ticket = self.ticket();
                self.show(TextPage::loading(Content::Change, &title, Subject::Rollout, ticket));
                self.effects.push(Effect::LoadEdit(ticket, id, entry.what));
            }
        }
    }
}
