//! Opens a preview, and hands it the replies that it waits for.

use super::{Preview, Response, Stage};
use crate::change::offer::{NoChange, Offer, Pick};
use crate::change::{Change, Checked, Outcome};
use crate::document::line::{Ink, line};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Name, Uid};
use crate::tui::state::action::Action;
use crate::tui::state::{App, Effect, Page, Remark, Ticket};

impl App {
    /// Of a write to the workload on screen, or of why there is none.
    pub(in crate::tui::state) fn preview_write(&mut self, action: Action, write: Result<Write, String>) {
        let change = write.and_then(|write| Change::of_write(write, self.rollout()));
        let preview = Preview::of(action, change, self.ticket());
        self.show_preview(preview);
    }

    pub(in crate::tui::state) fn preview_promotion(&mut self, action: Action) {
        let Some(rollout) = self.rollout() else { return };
        let change = Change::of_promotion(rollout, action == Action::PromoteFully);
        let preview = Preview::of(action, change, self.ticket());
        self.show_preview(preview);
    }

    /// Of an undo of the workload on screen, to the revision with this UID.
    pub(in crate::tui::state) fn preview_undo(&mut self, revision: Option<Uid>) {
        // The Application that this member was opened from would revert it, from whichever cluster.
        if self.release().and_then(|release| release.application.as_ref()).is_some_and(|it| it.application.self_heals())
        {
            self.board = None;
            self.effects.push(Effect::Follow(None));
            return self.preview_release(None);
        }
        let ticket = self.ticket();
        let Some(rollout) = self.rollout() else { return };
        let offer = Offer::of_workload(rollout, revision);
        let awaits_choice = offer.chosen.is_none() && offer.change.is_err() && rollout.history.awaits_evidence();
        self.show_preview(Preview { awaits_choice, ..Preview::of_offer(offer, ticket) });
    }

    /// Of the release's way back to this revision, or else to the last good one.
    pub(in crate::tui::state) fn preview_release(&mut self, revision: Option<u32>) {
        let ticket = self.ticket();
        let Some(release) = self.release() else { return };
        if release.is_undone_by_members() && revision.is_none() && release.failing().nth(1).is_some() {
            let preview = Preview::of_offer(Offer::of_members(release), ticket);
            return self.show_preview(Preview { is_of_release: true, ..preview });
        }
        self.effects.push(Effect::Plan(ticket, release.clone().into(), revision));
        // The table stays while the next revision is read.
        let choices = self.front_preview().map(|preview| std::mem::take(&mut preview.choices)).unwrap_or_default();
        let planning = Preview::at(Action::Undo, Stage::Planning, ticket);
        self.show_preview(Preview { is_of_release: true, choices, chosen: revision.map(Pick::Release), ..planning });
    }

    /// Of putting back what the latest edit by hand has changed in this object.
    pub(in crate::tui::state) fn preview_restore(&mut self, id: ObjectId, by: Option<Name>) {
        let ticket = self.ticket();
        self.effects.push(Effect::PlanRestore(ticket, id.clone(), by));
        self.show_preview(Preview { edited: Some(id), ..Preview::at(Action::Undo, Stage::Planning, ticket) });
    }

    fn show_preview(&mut self, preview: Preview) {
        self.effects.extend(preview.check());
        self.pages.retain(|page| !matches!(page, Page::Preview(_)));
        self.pages.push(Page::Preview(preview.into()));
    }

    fn front_preview(&mut self) -> Option<&mut Preview> {
        if let Some(Page::Preview(preview)) = self.pages.last_mut() { Some(preview) } else { None }
    }

    fn waiting_preview(&mut self, ticket: Ticket) -> Option<&mut Preview> {
        self.pages.iter_mut().find_map(|page| match page {
            Page::Preview(preview) if preview.ticket == ticket => Some(preview.as_mut()),
            _ => None,
        })
    }

    /// Whether a preview is in front, and took the action.
    pub(in crate::tui::state) fn act_in_preview(&mut self, action: Action) -> bool {
        match self.front_preview().and_then(|preview| preview.act(action)) {
            None => return false,
            Some(Response::Nothing) => {}
            Some(Response::Effect(effect)) => self.effects.push(effect),
            Some(Response::Warn(warning)) => self.say(Ink::Warn, warning),
            Some(Response::Choose(Pick::Revision(uid))) => self.preview_undo(Some(uid)),
            Some(Response::Choose(Pick::Release(revision))) => self.preview_release(Some(revision)),
            Some(Response::Application(id)) => self.effects.push(Effect::OpenApplication(id, Some(Action::Undo))),
            Some(Response::Instead(change)) => {
                let preview = Preview::of(Action::Instead, Ok(*change), self.ticket());
                let is_of_release = self.front_preview().is_some_and(|before| before.is_of_release);
                self.show_preview(Preview { is_of_release, ..preview });
            }
        }
        true
    }

    pub(in crate::tui::state) fn planned(&mut self, ticket: Ticket, offer: Offer) {
        let Some(preview) = self.waiting_preview(ticket) else { return };
        let (edited, is_of_release) = (preview.edited.take(), preview.is_of_release);
        let why_not = match (&edited, &offer.change) {
            (Some(id), Err(NoChange::Cannot(why))) => Some(format!("rolltop cannot restore {id}. {why}")),
            _ => None,
        };
        *preview = Preview { is_of_release, edited, ..Preview::of_offer(offer, ticket) };
        let check = preview.check();
        // The workload's own undo is what is left, and its preview says that the config stays as it is.
        if let Some((board, why_not)) = self.board.as_ref().zip(why_not) {
            self.preview_undo(board.undo_target().map(|target| target.uid.clone()));
            return self.say(Ink::Warn, why_not);
        }
        self.effects.extend(check);
    }

    pub(in crate::tui::state) fn checked(&mut self, ticket: Ticket, checked: Checked) {
        if let Some(preview) = self.waiting_preview(ticket) {
            preview.show_checks(checked);
        }
    }

    pub(in crate::tui::state) fn made(&mut self, ticket: Ticket, change: &Change, outcome: &Outcome) {
        let preview = self.waiting_preview(ticket);
        let (is_open, is_of_release) = (preview.is_some(), preview.as_ref().is_some_and(|it| it.is_of_release));
        match (outcome.problem(), preview) {
            (Some(why), Some(preview)) => return preview.stage = Stage::Closed(why.into()),
            (Some(why), None) => return self.say(Ink::Bad, why),
            (None, _) if is_open => self.close_pages(),
            (None, _) => {}
        }
        if let Some(board) = &mut self.board {
            board.forget_choice();
        }
        let is_over = is_of_release && self.release().is_some_and(|release| release.state == State::Complete);
        let following = if change.replaces_pods() && !is_over { " Following it." } else { "" };
        let text = line(Ink::Good, format!("✓ {}{following}", change.words.done));
        self.remark = Some(Remark { text, until_complete: change.replaces_pods() });
    }
}
