//! The actions that open a page, or act on what the cursor is on.

use super::action::{Action, Scope};
use super::board::{Board, Item, Pane, Subject};
use super::logs::Logs;
use super::pages::{self, Content, TextPage, pods_of};
use super::{App, Effect, Mode, Page};
use crate::document::line::Ink;
use crate::rollout::model::ObjectId;
use crate::rollout::model::change::Feed;
use crate::rollout::model::release::{ReleaseName, Tool};
use crate::rollout::report::Rollout;
use crate::rollout::report::overview::Screen;
use crate::rollout::report::release::needs_its_release;
use crate::rollout::revisions::stuck_pod::PodDeletion;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Name, Uid};
use crate::source::ObjectRef;

impl App {
    pub(super) fn open(&mut self, action: Action) {
        match action {
            Action::Help => self.help(),
            Action::Copy => self.copy(),
            _ if self.board.is_none() && self.list.is_none() => self.open_from_overview(action),
            _ if self.board.is_none() => self.open_from_list(action),
            _ if self.rollout().is_none() => {}
            Action::Undo if self.awaits_helm() => {
                self.say(
                    Ink::Plain,
                    "Reading the Helm release, to see whether it must be undone as a whole. Or press 4, and choose a revision.",
                );
                self.defer(Some(action));
            }
            Action::Undo => {
                let viewed = self.viewed_revision().filter(|_| self.scope() == Scope::Page);
                match self.release_to_undo().filter(|_| viewed.is_none()) {
                    Some(release) => self.undo_release(release),
                    None if let Some(id) = self.edit_to_undo().filter(|_| viewed.is_none()) => {
                        self.preview_restore(id, None)
                    }
                    None => self.preview_undo(viewed.or_else(|| Some(self.board.as_ref()?.undo_target()?.uid.clone()))),
                }
            }
            Action::Pause | Action::Restart => self.preview_pause_or_restart(action),
            Action::Promote | Action::PromoteFully => self.preview_promotion(action),
            Action::DeletePod => self.preview_deletion(),
            Action::Apply => self.preview_settings(),
            Action::Open => self.details(),
            Action::Diagnosis => self.show(TextPage::details(Subject::Rollout)),
            Action::Lives => self.show(TextPage::new(Content::Lives, "", Subject::Rollout, Vec::new())),
            Action::Events => self.events(),
            Action::Logs | Action::PreviousLogs => self.logs(None, action == Action::PreviousLogs),
            Action::NextContainer => {
                if let (Some(Page::Logs(logs)), Some(rollout)) = (self.pages.last(), self.rollout()) {
                    self.logs(logs.next_container(rollout), logs.previous);
                }
            }
            Action::WhatIf | Action::NextSetting | Action::PreviousSetting => self.what_if(action),
            Action::More | Action::Less | Action::Unit => self.what_if(action),
            Action::Yaml => self.yaml(),
            Action::Diff => self.diff(),
            Action::Values => self.open_helm(self.subject()),
            Action::Warnings => self.open_warnings(),
            Action::Mark => self.mark(),
            _ => {}
        }
    }

    pub fn rollout(&self) -> Option<&Rollout> {
        self.board.as_ref()?.rollout()
    }

    /// Until Helm's record has been read, an undo of the workload alone could leave its new config in place.
    fn awaits_helm(&self) -> bool {
        let board = self.board.as_ref().filter(|board| board.chosen_revision().is_none());
        self.release().is_none_or(|release| release.record.is_none())
            && board.is_some_and(|board| board.helm.is_awaited(&board.report))
    }

    /// The Helm release to undo in place of the workload on screen, where it changed the workload's config too.
    pub fn release_to_undo(&self) -> Option<ReleaseName> {
        let board = self.board.as_ref().filter(|board| board.chosen_revision().is_none())?;
        let (rollout, of_release) = (board.rollout()?, self.release().and_then(|release| release.record.as_deref()));
        let can_be_read = self.session.mode == Mode::Live && (of_release.is_some() || board.helm.is_readable());
        ReleaseName::of(&rollout.workload).filter(|release| {
            release.tool == Tool::Helm && can_be_read && needs_its_release(rollout, of_release.or(board.helm.record()))
        })
    }

    /// The ConfigMap to restore in place of an undo of the workload on screen.
    pub fn edit_to_undo(&self) -> Option<ObjectId> {
        let board =
            self.board.as_ref().filter(|it| it.chosen_revision().is_none() && self.session.mode == Mode::Live)?;
        board.rollout()?.edit_to_undo()
    }

    fn undo_release(&mut self, release: ReleaseName) {
        if self.release().is_none_or(|open| open.record.is_none()) {
            return self.open_screen(Screen::Release(release), Some(Action::Undo));
        }
        self.close_pages();
        self.board = None;
        self.effects.push(Effect::Follow(None));
        self.preview_release(None);
    }

    fn subject(&self) -> Subject {
        match self.pages.last() {
            Some(Page::Text(page)) => page.subject.clone(),
            Some(Page::Logs(logs)) => logs.subject.clone(),
            _ => self.board.as_ref().map_or(Subject::Rollout, Board::subject),
        }
    }

    /// The old revision that the subject is, unless it is a bad one whose page was left open.
    fn viewed_revision(&self) -> Option<Uid> {
        let Subject::Revision(uid) = self.subject() else { return None };
        self.rollout()?.revision_of(&uid).filter(|r| !r.current && !r.failed() && !r.undone).map(|_| uid)
    }

    /// A key pressed twice opens one page.
    pub(super) fn show(&mut self, page: TextPage) {
        self.pages.pop_if(|open| matches!(open, Page::Text(open) if open.content == page.content));
        self.pages.push(Page::Text(page));
    }

    pub(super) fn help(&mut self) {
        if self.pages.pop_if(|page| matches!(page, Page::Text(page) if page.content == Content::Help)).is_none() {
            let lines =
                pages::help::lines(self.scope(), self.drawn.width.saturating_sub(4), |action| self.offers(action));
            self.show(TextPage::new(Content::Help, "Keys", Subject::Rollout, lines));
        }
    }

    fn details(&mut self) {
        let Some(board) = &self.board else { return };
        let subject = match (board.focus, board.selected()) {
            (Pane::Events, _) => return self.events(),
            (Pane::Budgets, _) | (_, Some(Item::Entry(_))) => Subject::Rollout,
            _ => board.subject(),
        };
        self.pin_events(&subject);
        self.show(TextPage::details(subject));
    }

    fn events(&mut self) {
        let subject = match self.subject() {
            pod @ Subject::Pod(_) => pod,
            _ => Subject::Rollout,
        };
        self.effects.extend((subject == Subject::Rollout).then_some(Effect::Pin(Feed::EventBacklog)));
        self.pin_events(&subject);
        self.show(TextPage::events(subject));
    }

    fn pin_events(&mut self, subject: &Subject) {
        if let Some(ObjectRef::Pod(name)) = self.object(subject) {
            self.effects.push(Effect::Pin(Feed::EventsOf(name)));
        }
    }

    fn object(&self, subject: &Subject) -> Option<ObjectRef> {
        let rollout = self.rollout()?;
        Some(match subject {
            Subject::Rollout => ObjectRef::Workload,
            Subject::Revision(uid) => {
                let revision = rollout.revision_of(uid)?;
                if revision.current { ObjectRef::Workload } else { ObjectRef::Revision(revision.name.clone()) }
            }
            Subject::Pod(_) | Subject::Pods(_) => ObjectRef::Pod(pods_of(subject, rollout).first()?.name.clone()),
        })
    }

    fn name(&self, object: &ObjectRef) -> String {
        match object {
            ObjectRef::Workload => {
                self.board.as_ref().map(|board| board.report.target.name.clone()).unwrap_or_default()
            }
            ObjectRef::Revision(name) | ObjectRef::Pod(name) => name.to_string(),
        }
    }

    fn yaml(&mut self) {
        let (subject, ticket) = (self.subject(), self.ticket());
        let Some(object) = self.object(&subject) else { return self.say(Ink::Warn, "It is gone.") };
        let title = format!("YAML of {}", self.name(&object));
        self.show(TextPage::loading(Content::Yaml(object.clone()), title, subject, ticket));
        self.effects.push(Effect::LoadYaml(ticket, object));
    }

    fn logs(&mut self, container: Option<Name>, previous: bool) {
        let (subject, ticket) = (self.subject(), self.ticket());
        let Some(rollout) = self.rollout() else { return };
        match Logs::new(subject, container, previous, rollout, ticket) {
            Ok(logs) => {
                self.pages.retain(|page| !matches!(page, Page::Logs(_)));
                self.pages.push(Page::Logs(logs));
                self.effects.push(Effect::StopLogs);
            }
            Err(why) => self.say(Ink::Warn, why),
        }
    }

    /// From the marked revision, or else from the one before.
    fn diff(&mut self) {
        let subject = self.subject();
        let Some((board, rollout)) = self.board.as_ref().zip(self.rollout()) else { return };
        let to = if let Subject::Revision(uid) = &subject { rollout.revision_of(uid) } else { None };
        let to = to.or(rollout.history.revisions().find(|revision| revision.current));
        let marked = board
            .mark
            .as_ref()
            .filter(|uid| to.is_none_or(|to| to.uid != **uid))
            .and_then(|uid| rollout.revision_of(uid));
        let before = match to {
            Some(to) if to.current && !rollout.finished => rollout.replaced(),
            Some(to) => rollout
                .history
                .revisions()
                .find(|other| other.formerly.contains(&(to.number - 1)) || other.number == to.number - 1),
            None => rollout.replaced(),
        };
        let Some(from) = marked.or(before) else {
            return self.say(Ink::Warn, "There is no earlier revision to compare it with. Mark another with m.");
        };
        let title = format!(
            "Diff: rev {} → {}",
            from.number,
            to.map_or("the waiting template".into(), |to| to.number.to_string())
        );
        let lines = pages::revision::diff(&from.template, to.map_or(&rollout.workload.template, |to| &to.template));
        let content = Content::Diff(from.uid.clone(), to.map(|to| to.uid.clone()));
        self.show(TextPage::new(content, title, subject, lines));
    }

    fn mark(&mut self) {
        let Some(board) = &mut self.board else { return };
        let Subject::Revision(uid) = board.subject() else {
            return self.say(Ink::Warn, "Move to a revision first: press 4.");
        };
        board.mark = Some(uid).filter(|uid| board.mark.as_ref() != Some(uid));
        let remark =
            if board.mark.is_some() { "Marked. Move to another revision and press d." } else { "Mark removed." };
        self.say(Ink::Plain, remark);
    }

    fn copy(&mut self) {
        let copied = match (self.pages.last(), &self.list) {
            (Some(Page::Preview(preview)), _) => preview
                .command()
                .map(|command| (format!("the {} line", command.split(' ').next().unwrap_or_default()), command)),
            (Some(page), _) => Some(("the page".into(), page.pager().text())),
            (None, Some(list)) if self.board.is_none() => {
                list.selected().map(|row| (row.target.name.clone(), row.target.name.clone()))
            }
            (None, None) if self.board.is_none() => {
                let row = self.overview.as_ref().and_then(|overview| overview.row());
                row.and_then(|row| row.name.rsplit('/').next()).map(|name| (name.into(), name.into()))
            }
            _ => self.object(&self.subject()).map(|object| (self.name(&object), self.name(&object))),
        };
        let Some((what, text)) = copied else { return self.say(Ink::Warn, "There is nothing to copy.") };
        self.say(Ink::Good, format!("Copied {what}, if your terminal allows OSC 52."));
        self.effects.push(Effect::Copy(text));
    }

    fn preview_pause_or_restart(&mut self, action: Action) {
        let Some((board, rollout)) = self.board.as_ref().zip(self.rollout()) else { return };
        let workload = rollout.workload.clone();
        let write = match (action, workload.paused) {
            (Action::Pause, true) => Ok(Write::Resume(workload)),
            (Action::Pause, false) => Ok(Write::Pause(workload)),
            (_, true) => Err(format!("The {} is paused. Resume it with P first.", workload.target.kind)),
            (_, false) => Ok(Write::Restart(workload, board.report.now)),
        };
        self.preview_write(action, write);
    }

    /// Of the pod or the group under the cursor, or else of the workload's first stuck pod.
    fn preview_deletion(&mut self) {
        let subject = self.subject();
        let Some(rollout) = self.rollout() else { return };
        let pods = match subject {
            Subject::Pod(_) | Subject::Pods(_) => pods_of(&subject, rollout),
            _ => rollout.pods().map(|(_, pod)| pod).collect(),
        };
        let write = PodDeletion::new(rollout, &rollout.causes, &pods).map(|it| Write::DeleteStuck(it.into()));
        self.preview_write(Action::DeletePod, write);
    }
}
