//! The keys of a release, and what the app does with the report of a release.

use super::action::Action;
use super::board::Subject;
use super::list::List;
use super::pages::{self, Content, TextPage};
use super::{App, Effect, Mode, Page};
use crate::change::argo;
use crate::document::line::Ink;
use crate::rollout::Tracker;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::report::overview::Screen;
use crate::rollout::report::release::ReleaseReport;

impl App {
    pub fn release(&self) -> Option<&ReleaseReport> {
        Some(&self.list.as_ref()?.release)
    }

    /// `past` is shown in place of the present, whose news still rings.
    pub fn show_release(&mut self, release: ReleaseReport, past: Option<ReleaseReport>) {
        let was = if self.board.is_none() { self.announced.replace(release.state) } else { None };
        let was = was.filter(|state| *state != State::Unknown);
        if was.is_some_and(|was| was != release.state) && self.session.mode != Mode::Replay && self.board.is_none() {
            self.effects.push(Effect::Bell);
            self.remark.take_if(|remark| remark.until_complete && release.state == State::Complete);
        }
        let release = past.unwrap_or(release);
        let list = match &mut self.list {
            Some(list) => {
                list.release = release;
                list
            }
            none => none.insert(List::new(release)),
        };
        list.relist();
        if self.is_rewound() {
            self.leave_the_present();
        }
    }

    /// Takes what only the members' Trackers know.
    pub fn show_members<'a>(&mut self, tracker_of: impl Fn(&ObjectId) -> Option<&'a Tracker>) {
        let is_past = self.is_rewound();
        let Some(list) = &mut self.list else { return };
        list.show_members(&tracker_of, is_past);
        self.overview.iter().flat_map(|overview| &overview.details).for_each(|earlier| list.continue_from(earlier));
        let mut trackers = list.release.members.iter().filter_map(|member| tracker_of(&member.id));
        if let Some(tracker) = trackers.find(|tracker| !tracker.caption.is_empty()) {
            self.caption = format!("{} {}", self.caption, tracker.caption).trim().into();
        }
    }

    /// Does this once what it needs has been read.
    pub fn defer(&mut self, action: Option<Action>) {
        self.deferred = action;
    }

    /// `u` was pressed, and its preview waits for something to be read.
    pub fn awaits_undo(&self) -> bool {
        self.deferred == Some(Action::Undo)
    }

    /// Brings the page in front of the release up to date.
    pub fn refresh_release(&mut self) -> Vec<Effect> {
        let is_read = self.release().is_some_and(ReleaseReport::is_answered);
        if let Some(action) = self.deferred.take_if(|_| is_read) {
            self.open_from_list(action);
        }
        self.ask_for_revisions(is_read);
        match (self.pages.last_mut(), self.list.as_ref().map(|list| &list.release)) {
            (Some(Page::Preview(preview)), Some(release)) => preview.refresh_release(release, &self.session.context),
            (Some(Page::Text(page)), Some(release)) if page.content == Content::ReleaseWhy => {
                page.pager.lines = pages::release::why(release).into();
            }
            (Some(Page::Text(page)), Some(release)) if page.content == Content::ReleaseChanges => {
                page.pager.lines = pages::release::changes(release).into();
            }
            _ => {}
        }
        std::mem::take(&mut self.effects)
    }

    /// They are read again whenever the latest revision, or how it fares, has changed.
    fn ask_for_revisions(&mut self, is_read: bool) {
        let ticket = self.ticket();
        let Some(List { release, revisions, .. }) = &mut self.list else { return };
        if let Some(watched) = &release.application {
            *revisions = argo::choices(watched, release);
        } else if let Some(record) = release.record.as_ref().filter(|_| is_read && self.playback.is_none()) {
            let verdict = (record.revision, record.status, release.state);
            if self.revisions_asked.is_none_or(|(_, asked)| asked != verdict) {
                self.revisions_asked = Some((ticket, verdict));
                self.effects.push(Effect::LoadRevisions(ticket, release.clone().into()));
            }
        }
    }

    /// An action on the release, or else on the workload under the cursor, which it opens first.
    pub(super) fn open_from_list(&mut self, action: Action) {
        let page = |content, title| TextPage::new(content, title, Subject::Rollout, Vec::new());
        let child = self.list.as_ref().and_then(|list| list.child(list.cursor)).map(|child| child.id.clone());
        let Some(list) = &self.list else { return };
        let release = &list.release;
        let (first, is_alone) = (release.failing().next(), release.failing().count() < 2);
        // With no owner there is no way back for all, so a member that the user has moved to is the one that is meant.
        let is_chosen = release.owner.is_none() && list.moved;
        let member = match action {
            Action::Open if let Some(child) = child => return self.effects.push(Effect::OpenApplication(child, None)),
            Action::Diagnosis => return self.show(page(Content::ReleaseWhy, "Why")),
            Action::Diff => return self.show(page(Content::ReleaseChanges, "What changed")),
            Action::Undo if release.state == State::Unknown && !release.is_answered() => {
                return self.defer(Some(action));
            }
            Action::Undo if !release.is_undone_by_members() || !(is_alone || is_chosen) => {
                return self.preview_release(None);
            }
            Action::Undo if let Some(failing) = first.filter(|_| !is_chosen) => Some(&failing.workload.target),
            Action::Open | Action::Undo | Action::Logs => list.selected().map(|row| &row.target),
            _ => None,
        };
        match release.members.iter().find(|it| Some(&it.row.target) == member) {
            Some(member) if !member.is_present() => {
                self.say(Ink::Warn, format!("{} is not in the cluster.", member.id.reference()))
            }
            Some(member) => {
                let then = Some(action).filter(|action| *action != Action::Open);
                self.open_screen(Screen::Workload(member.row.target.clone()), then);
            }
            None => {}
        }
    }
}
