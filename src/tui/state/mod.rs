//! Interaction state. Messages come in, effects go out, and nothing here draws or does I/O.

pub mod action;
pub mod board;
pub mod chart;
pub mod drawn;
pub mod evidence;
pub mod helm;
mod input;
mod items;
pub mod list;
pub mod logs;
mod open;
pub mod overview;
pub mod pager;
pub mod pages;
pub mod preview;
mod release;
pub mod replay;
#[cfg(test)]
pub mod tests;
mod viewed;
mod warnings;
pub mod what_if;

use std::sync::Arc;

use crossterm::event::Event;

use crate::change::offer::{Choice, Offer};
use crate::change::{Change, Checked, Outcome};
use crate::document::line::{Ink, Line, line};
use crate::recording::Saved;
use crate::recording::player::{Control, Playback};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::model::change::Feed;
use crate::rollout::model::release::{ReleaseName, Status};
use crate::rollout::report::Doubt;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::{Name, Report, Target, Time, Tracker};
use crate::source::{LogLine, LogRequest, ObjectRef};
use action::{Action, Scope};
use board::{Board, Pane};
use drawn::Drawn;
use list::List;
use logs::Logs;
use overview::Overview;
use pager::Pager;
use pages::TextPage;
use preview::Preview;

/// Ties a reply to its request, so that a late one is not taken for a newer one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Live,
    Simulated,
    Replay,
}

/// What does not change while rolltop runs.
#[derive(Clone, Debug)]
pub struct Session {
    pub context: String,
    pub mode: Mode,
    pub readonly: bool,
}

pub enum Message {
    Input(Event),
    Checked(Ticket, Checked),
    Planned(Ticket, Box<Offer>),
    Made(Ticket, Arc<Change>, Outcome),
    Revisions(Ticket, Vec<Choice>),
    Log(Ticket, LogLine),
    Saved(Result<Saved, String>),
    Helm(helm::Reply),
    /// The text of a page that was waiting for it.
    Loaded(Ticket, Vec<Line>),
}

#[derive(Debug)]
pub enum Effect {
    Quit,
    Suspend,
    Bell,
    Copy(String),
    /// Follow this workload, or with `None` go back to the list.
    Follow(Option<Target>),
    /// Show this Argo CD Application, and then do this to it.
    OpenApplication(ObjectId, Option<Action>),
    OpenRelease(ReleaseName, Option<Action>),
    /// Go back to the screen from which this release was opened, if there is one.
    CloseRelease,
    Pin(Feed),
    Unpin(Feed),
    /// The release's way back to this revision, or else to the last good one.
    Plan(Ticket, Box<ReleaseReport>, Option<u32>),
    /// The undo of the latest edit of this object, with the field manager that the timeline names for it.
    PlanRestore(Ticket, ObjectId, Option<Name>),
    Check(Ticket, Arc<Change>),
    Make(Ticket, Arc<Change>),
    FollowLog(Ticket, LogRequest),
    StopLogs,
    Save,
    Replay(Control),
    Helm(helm::Request),
    LoadYaml(Ticket, ObjectRef),
    LoadRevisions(Ticket, Box<ReleaseReport>),
    /// With the sentence that the timeline has for the edit.
    LoadEdit(Ticket, ObjectId, String),
}

/// Covers the panes until Esc.
pub enum Page {
    Text(TextPage),
    Logs(Logs),
    Preview(Box<Preview>),
    WhatIf(Box<what_if::WhatIf>),
}

impl Page {
    pub fn pager(&self) -> &Pager {
        match self {
            Self::Text(page) => &page.pager,
            Self::Logs(logs) => &logs.pager,
            Self::Preview(preview) => &preview.pager,
            Self::WhatIf(page) => &page.pager,
        }
    }

    fn pager_mut(&mut self) -> &mut Pager {
        match self {
            Self::Text(page) => &mut page.pager,
            Self::Logs(logs) => &mut logs.pager,
            Self::Preview(preview) => &mut preview.pager,
            Self::WhatIf(page) => &mut page.pager,
        }
    }
}

/// Stands in the footer until the next key.
pub struct Remark {
    pub text: Line,
    /// It says that a rollout is being followed, so it also goes when that is complete.
    until_complete: bool,
}

pub struct App {
    pub session: Session,
    /// There if rolltop was started without a target. The release and the workload come in front of it.
    pub overview: Option<Overview>,
    pub list: Option<List>,
    pub board: Option<Board>,
    /// The last is in front.
    pub pages: Vec<Page>,
    /// The filter or search being typed.
    pub prompt: Option<tui_input::Input>,
    pub remark: Option<Remark>,
    /// A demo's commentary.
    pub caption: String,
    pub playback: Option<Playback>,
    pub recording_state: replay::RecordingState,
    pub drawn: Drawn,
    /// The last verdict on the present, which the bell has rung for.
    pub announced: Option<State>,
    /// The last revert of an undo that it has rung for.
    reverted: Option<Time>,
    /// A key that acts once its workload or release has been read. Any other key or click drops it.
    deferred: Option<Action>,
    /// The release's revision, status and state at which its revisions were last asked for.
    revisions_asked: Option<(Ticket, (u32, Status, State))>,
    tickets: u64,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            overview: None,
            list: None,
            board: None,
            pages: Vec::new(),
            prompt: None,
            remark: None,
            caption: String::new(),
            playback: None,
            recording_state: replay::RecordingState::Off,
            drawn: Drawn::default(),
            announced: None,
            reverted: None,
            deferred: None,
            revisions_asked: None,
            tickets: 0,
            effects: Vec::new(),
        }
    }

    /// Closes all that is in front of the first screen.
    pub fn reset(&mut self, session: Session) {
        *self = Self { overview: self.overview.take(), tickets: self.tickets, ..Self::new(session) };
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        match message {
            Message::Input(event) => self.input(event),
            Message::Planned(ticket, offer) => self.planned(ticket, *offer),
            Message::Checked(ticket, checked) => self.checked(ticket, checked),
            Message::Made(ticket, change, outcome) => self.made(ticket, &change, &outcome),
            Message::Revisions(ticket, revisions) => {
                let is_awaited = self.revisions_asked.is_some_and(|(asked, _)| asked == ticket);
                if let Some(list) = self.list.as_mut().filter(|_| is_awaited) {
                    list.revisions = revisions;
                }
            }
            Message::Saved(result) => self.saved(result),
            Message::Helm(reply) => self.helm_replied(reply),
            Message::Log(ticket, entry) => {
                let logs =
                    self.pages.iter_mut().find_map(|page| if let Page::Logs(logs) = page { Some(logs) } else { None });
                if let Some(logs) = logs.filter(|logs| logs.ticket == ticket) {
                    logs.add(entry);
                }
            }
            Message::Loaded(ticket, lines) => self.fill(ticket, lines),
        }
        std::mem::take(&mut self.effects)
    }

    /// Brings what is about to be drawn up to date. `report` is `None` where only the user has changed anything.
    pub fn refresh(&mut self, report: Option<Report>, tracker: &Tracker, extras: bool) -> Vec<Effect> {
        if let Some(present) = report.as_ref().filter(|_| !self.is_rewound()) {
            self.announce(present, tracker);
        }
        match (&mut self.board, report) {
            (Some(board), Some(report)) => board.show(report),
            (None, Some(report)) => self.board = Some(Board::new(report)),
            (_, None) => {}
        }
        if self.is_rewound() {
            self.leave_the_present();
        } else {
            self.refresh_helm();
        }
        let may_apply = self.offers(Action::Apply) && !self.is_rewound();
        let Some(board) = &mut self.board else { return Vec::new() };
        board.relist(tracker, self.overview.as_ref().and_then(|overview| overview.details.as_ref()), extras);
        let is_read = board.report.answered;
        if let Some(action) = self.deferred.take_if(|_| is_read) {
            self.remark = None;
            self.open(action);
        }
        if let (Some(Page::Preview(preview)), Some(rollout)) = (self.pages.last(), self.rollout())
            && preview.can_now_choose(rollout)
        {
            self.preview_undo(rollout.last_good().map(|good| good.uid.clone()));
        }
        let Some(board) = &mut self.board else { return Vec::new() };
        let report = &board.report;
        match (self.pages.last_mut(), &report.rollout) {
            (Some(Page::Text(page)), _) => page.refresh(board, tracker, self.drawn.width),
            (Some(Page::Logs(logs)), Some(rollout)) => self.effects.extend(logs.follow(rollout)),
            (Some(Page::WhatIf(page)), Some(rollout)) => page.refresh(rollout, tracker, may_apply),
            (Some(Page::Preview(preview)), Some(rollout)) => preview.refresh(rollout, tracker, &self.session.context),
            _ => {}
        }
        std::mem::take(&mut self.effects)
    }

    /// Rings for news of the present, even while the past is on screen.
    pub fn announce(&mut self, present: &Report, tracker: &Tracker) {
        let state = present.state();
        if present.doubt != Some(Doubt::Loading)
            && self.session.mode != Mode::Replay
            && self.announced.replace(state).is_some_and(|was| was != state)
        {
            self.effects.push(Effect::Bell);
            self.remark.take_if(|remark| remark.until_complete && state == State::Complete);
        }
        let reverted = tracker.journal.revert.as_ref().map(|revert| revert.at);
        if std::mem::replace(&mut self.reverted, reverted) != reverted && reverted.is_some() {
            // The footer may still say that the undo went through.
            self.remark = None;
            self.effects.push(Effect::Bell);
        }
    }

    pub fn scope(&self) -> Scope {
        match self.pages.last() {
            Some(Page::Text(_)) => Scope::Page,
            Some(Page::Logs(_)) => Scope::Logs,
            Some(Page::Preview(_)) => Scope::Preview,
            Some(Page::WhatIf(_)) => Scope::WhatIf,
            None if self.board.is_none() && self.list.is_some() => Scope::Release,
            None if self.board.is_none() && self.overview.is_some() => Scope::List,
            None => Scope::Board,
        }
    }

    /// Why the kind on screen does not have this action, if it does not.
    fn lacks(&self, action: Action) -> Option<String> {
        let kind = self.board.as_ref()?.report.target.kind;
        match action {
            Action::Undo | Action::Pause | Action::Restart | Action::WhatIf if !kind.rolls_out() => {
                Some(format!("A {kind} runs once, so it has no rollout to change."))
            }
            Action::WhatIf => kind.controller().forecaster().err().map(|why| format!("There is no what-if: {why}.")),
            Action::Promote | Action::PromoteFully if !kind.controller().has_steps() => {
                Some(format!("A {kind} has no steps, so there is nothing to promote."))
            }
            _ => None,
        }
    }

    /// Whether an action exists here at all.
    pub fn offers(&self, action: Action) -> bool {
        let replaying = self.session.mode == Mode::Replay;
        match action {
            _ if self.lacks(action).is_some() => false,
            Action::Save => !replaying,
            _ => !(action.writes() && (!self.may_write() || self.is_rewound())),
        }
    }

    /// Whether the present can be changed from here. A rewind is drawn just as it was, so that does not count.
    pub fn may_write(&self) -> bool {
        !self.session.readonly && self.session.mode != Mode::Replay
    }

    /// For the terminal's title bar.
    pub fn title(&self) -> String {
        match &self.board {
            Some(Board { report, .. }) => {
                let state = self.announced.filter(|_| self.is_rewound()).unwrap_or(report.state());
                format!("{state}: {} - rolltop", report.target)
            }
            None if let Some(release) = self.release() => {
                format!("{}: {} - rolltop", release.state, release.subject.name)
            }
            None => format!("{} - rolltop", self.session.context),
        }
    }

    /// The pane that fills the screen, if one does: by zooming, or for want of room beside the others.
    pub fn lone_pane(&self, extras: bool) -> Option<Pane> {
        self.board
            .as_ref()
            .filter(|board| board.zoomed || !board.has_room_for(board.focus, extras))
            .map(|board| board.focus)
    }

    pub fn say(&mut self, ink: Ink, text: impl AsRef<str>) {
        self.remark = Some(Remark { text: line(ink, text), until_complete: false });
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    /// Replaces the text of the page that waits with this ticket.
    fn fill(&mut self, ticket: Ticket, lines: Vec<Line>) {
        let waits = |page: &&mut Page| matches!(page, Page::Text(page) if page.awaited == Some(ticket));
        if let Some(page) = self.pages.iter_mut().find(waits) {
            page.pager_mut().lines = lines.into();
        }
    }

    fn close_pages(&mut self) {
        while !self.pages.is_empty() {
            self.leave_what_if();
            self.pages.pop();
        }
        self.effects.push(Effect::StopLogs);
    }
}
