//! The keys of a list, and what the app does with the report of a release.

use super::action::Action;
use super::board::Subject;
use super::list::List;
use super::pages::{self, Content, TextPage};
use super::{App, Effect, Mode, Page};
use crate::document::line::Ink;
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::release::ReleaseReport;

impl App {
    pub fn release(&self) -> Option<&ReleaseReport> {
        self.list.as_ref()?.release.as_ref()
    }

    /// `past` is shown in place of the present, whose news still rings.
    pub fn show_release(&mut self, release: ReleaseReport, past: Option<ReleaseReport>) {
        let was = if self.board.is_none() { self.announced.replace(release.state) } else { None };
        let was = was.filter(|state| *state != State::Unknown);
        if was.is_some_and(|was| was != release.state) && self.session.mode != Mode::Replay && self.board.is_none() {
            self.effects.push(Effect::Bell);
            self.remark.take_if(|remark| remark.until_complete && release.state == State::Complete);
        }
        let list = self.list.get_or_insert_with(|| List::new(Some(release.subject.namespace.clone()), release.now));
        list.show_release(past.unwrap_or(release));
        if self.is_rewound() {
            self.leave_the_present();
        }
    }

    /// Does this once the release has been read.
    pub fn defer(&mut self, action: Option<Action>) {
        self.deferred = action;
    }

    /// Brings the page in front of the release up to date.
    pub fn refresh_release(&mut self) -> Vec<Effect> {
        let is_read = self.release().is_some_and(ReleaseReport::is_answered);
        if let Some(action) = self.deferred.take_if(|_| is_read) {
            self.open_from_list(action);
        }
        match (self.pages.last_mut(), self.list.as_ref().and_then(|list| list.release.as_ref())) {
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

    /// An action on the release, or else on the workload under the cursor, which it opens first.
    pub(super) fn open_from_list(&mut self, action: Action) {
        let page = |content, title| TextPage::new(content, title, Subject::Rollout, Vec::new());
        let has_owner = self.release().map(|release| release.owner.is_some());
        let child = self.list.as_ref().and_then(|list| list.child(list.cursor)).map(|child| child.id.clone());
        match (action, has_owner) {
            (Action::Open, _) if let Some(child) = child => self.effects.push(Effect::OpenApplication(child, None)),
            (Action::Diagnosis, Some(_)) => self.show(page(Content::ReleaseWhy, "Why")),
            (Action::Diff, Some(_)) => self.show(page(Content::ReleaseChanges, "What changed")),
            (Action::Undo, Some(true)) => self.preview_release(None),
            (Action::Open | Action::Undo | Action::Logs, _) => {
                let Some(row) = self.list.as_ref().and_then(List::selected) else { return };
                if self
                    .release()
                    .is_some_and(|it| it.members.iter().any(|member| member.row == *row && !member.is_present()))
                {
                    return self.say(Ink::Warn, format!("{} is not in the cluster.", row.target.reference()));
                }
                self.effects.push(Effect::Follow(Some(row.target.clone())));
                self.deferred = Some(action).filter(|action| *action != Action::Open);
                self.pages.clear();
            }
            _ => {}
        }
    }
}
