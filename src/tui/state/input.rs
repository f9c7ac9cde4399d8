//! Turns keys, clicks and pastes into actions, and sends each to whatever is in front.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use tui_input::InputRequest;

use super::action::{self, Action, Scope};
use super::board::{Board, Pane};
use super::drawn::DrawnList;
use super::overview::Overview;
use super::{App, Effect, Mode, Page};
use crate::document::line::Ink;
use crate::recording::player::Control;

const WHEEL_ROWS: usize = 3;
const LONGEST_PASTE: usize = 200;

impl App {
    pub(super) fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            Event::Mouse(mouse) => self.mouse(mouse),
            // Pasted text can only ever be searched for.
            Event::Paste(text) => {
                for c in text.chars().filter(|c| !c.is_control()).take(LONGEST_PASTE) {
                    self.edit(InputRequest::InsertChar(c));
                }
            }
            _ => {}
        }
    }

    fn key(&mut self, key: KeyEvent) {
        self.remark = None;
        self.deferred = None;
        if self.prompt.is_some() && self.prompt_key(key) {
            return;
        }
        if let Some(Page::Preview(preview)) = self.pages.last_mut()
            && preview.type_key(key)
        {
            return;
        }
        match action::lookup(key, self.scope()) {
            Some(action) if self.is_rewound() && action.needs_the_present() => {
                self.say(Ink::Warn, "This is the past. Press > to return to the present first.")
            }
            Some(action) if self.offers(action) => self.act(action),
            Some(action) if let Some(why) = self.lacks(action) => {
                let back = if self.release().is_some() && self.pages.is_empty() {
                    " Esc goes back to the release."
                } else {
                    ""
                };
                self.say(Ink::Warn, format!("{why}{back}"))
            }
            Some(action) if action.writes() && self.session.mode == Mode::Replay => {
                self.say(Ink::Warn, "A replay cannot change anything.")
            }
            Some(action) if action.writes() => {
                self.say(Ink::Warn, "rolltop is read-only (--readonly), so it changes nothing.")
            }
            _ => {}
        }
    }

    /// Whether the prompt took the key.
    fn prompt_key(&mut self, key: KeyEvent) -> bool {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char('u') if control => self.edit(InputRequest::DeleteLine),
            KeyCode::Char('w') if control => self.edit(InputRequest::DeletePrevWord),
            KeyCode::Char(c) if !control => self.edit(InputRequest::InsertChar(c)),
            KeyCode::Backspace => self.edit(InputRequest::DeletePrevChar),
            KeyCode::Delete => self.edit(InputRequest::DeleteNextChar),
            KeyCode::Left => self.edit(InputRequest::GoToPrevChar),
            KeyCode::Right => self.edit(InputRequest::GoToNextChar),
            KeyCode::Home => self.edit(InputRequest::GoToStart),
            KeyCode::End => self.edit(InputRequest::GoToEnd),
            KeyCode::Esc => {
                self.prompt = None;
                self.set_query("");
            }
            KeyCode::Enter => {
                self.prompt = None;
                // Events are searched back from their end. A log has been filtered already.
                let is_filtered = |page: &&Page| matches!(page, Page::Logs(_)) && !page.pager().lines.is_empty();
                let page = self.pages.last().filter(|page| !is_filtered(page));
                if let Some(following) = page.map(|page| page.pager().following) {
                    self.find(!following);
                }
            }
            _ => return false,
        }
        true
    }

    fn edit(&mut self, request: InputRequest) {
        let Some(prompt) = &mut self.prompt else { return };
        prompt.handle(request);
        let query = prompt.value().to_owned();
        self.set_query(&query);
    }

    /// The filter or search of whatever is in front.
    pub fn query(&self) -> &str {
        match (self.pages.last(), &self.board, &self.list) {
            (Some(page), ..) => &page.pager().query,
            (_, Some(board), _) => &board.pane(board.focus).filter,
            (.., Some(list)) => &list.filter,
            _ => self.overview.as_ref().map_or("", |overview| &overview.filter),
        }
    }

    fn set_query(&mut self, query: &str) {
        match (self.pages.last_mut(), &mut self.board, &mut self.list) {
            (Some(Page::Logs(logs)), ..) => logs.filter(query),
            (Some(page), ..) => page.pager_mut().search(query),
            (_, Some(board), _) => board.set_filter(query),
            (.., Some(list)) => list.set_filter(query),
            _ => self.overview.iter_mut().for_each(|overview| overview.set_filter(query)),
        }
    }

    fn find(&mut self, forward: bool) {
        let Some(pager) = self.pages.last_mut().map(Page::pager_mut).filter(|pager| !pager.query.is_empty()) else {
            return;
        };
        if !pager.find(forward, self.drawn.page) {
            self.say(Ink::Warn, "No match.");
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        if !matches!(mouse.kind, MouseEventKind::Up(_)) && self.deferred.take().is_some() {
            self.remark = None;
        }
        let wheel = match mouse.kind {
            MouseEventKind::ScrollUp => Some(Action::Up),
            MouseEventKind::ScrollDown => Some(Action::Down),
            MouseEventKind::Down(MouseButton::Left) if self.scrub(mouse) => return,
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return,
        };
        // The wheel scrolls a preview and never changes its target.
        if let Some(page) = self.pages.last_mut() {
            if let Some(action) = wheel {
                for _ in 0..WHEEL_ROWS {
                    page.pager_mut().act(action, self.drawn.page);
                }
            }
            return;
        }
        let Some((pane, item)) = self.drawn.at(mouse.column, mouse.row) else { return };
        let was = (self.board.as_ref().map(|board| board.focus), self.cursor().map(|(at, _)| at));
        if let (Some(pane), Some(board)) = (pane, &mut self.board) {
            board.focus_on(pane);
        }
        match (wheel, item) {
            (Some(action), _) => self.act(action),
            (None, Some(_)) if was == (pane, item) => self.act(Action::Open),
            (None, Some(item)) => self.move_to(item),
            (None, None) => {}
        }
    }

    /// The cursor of the list in front, and how many items that may have.
    fn cursor(&self) -> Option<(usize, usize)> {
        let pane = self
            .board
            .as_ref()
            .map(|board| board.pane(board.focus))
            .map(|pane| (pane.cursor, pane.total.unwrap_or(usize::MAX)));
        let list = self.list.as_ref().map(|list| (list.cursor, list.length()));
        pane.or(list).or(self.overview.as_ref().map(|overview| (overview.cursor, overview.length())))
    }

    fn move_to(&mut self, item: usize) {
        match (&mut self.board, &mut self.list) {
            (Some(board), _) => board.move_to(item),
            (_, Some(list)) => list.move_to(item),
            _ => self.overview.iter_mut().for_each(|overview| overview.move_to(item)),
        }
    }

    fn act(&mut self, action: Action) {
        if self.act_in_preview(action) {
            return;
        }
        match action {
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Save => self.save(),
            Action::Replay(control) => self.effects.push(Effect::Replay(control)),
            Action::Back => self.back(),
            Action::Filter => self.prompt = Some(self.query().into()),
            Action::NextMatch | Action::PreviousMatch => self.find(action == Action::NextMatch),
            Action::NextPane | Action::PreviousPane | Action::Focus(_) | Action::Zoom => self.arrange(action),
            Action::Up | Action::Down | Action::PageUp | Action::PageDown | Action::Top | Action::Bottom => {
                self.navigate(action)
            }
            Action::Left | Action::Right | Action::Wrap | Action::Reveal => self.navigate(action),
            _ => self.open(action),
        }
    }

    fn navigate(&mut self, action: Action) {
        if let Some(page) = self.pages.last_mut() {
            return page.pager_mut().act(action, self.drawn.page);
        }
        let page = self.drawn.list(self.board.as_ref().map(|board| board.focus)).map_or(1, DrawnList::page);
        if let Some(to) = self.cursor().and_then(|(cursor, count)| action::moved(action, cursor, count, page)) {
            self.move_to(to);
        }
    }

    fn arrange(&mut self, action: Action) {
        let Some(board) = &mut self.board else { return self.overview.iter_mut().for_each(Overview::switch) };
        // Tab goes round what is on screen, or round the four where only one is.
        let beside = |pane: &Pane| {
            if self.drawn.lists.len() > 1 { self.drawn.list(Some(*pane)).is_some() } else { !pane.is_extra() }
        };
        let ring: Vec<_> = Pane::ALL.into_iter().filter(beside).collect();
        let at = ring.iter().position(|pane| *pane == board.focus).unwrap_or(ring.len() - 1);
        match action {
            Action::Focus(pane) => board.focus_on(pane),
            Action::NextPane => board.focus_on(ring[(at + 1) % ring.len()]),
            Action::PreviousPane => board.focus_on(ring[(at + ring.len() - 1) % ring.len()]),
            _ => board.zoomed = !board.zoomed,
        }
    }

    /// Whether Esc leads anywhere from the panes.
    pub fn can_go_back(&self) -> bool {
        let shows_one_pane =
            |board: &Board| board.can_zoom_out() || (board.focus.is_extra() && self.drawn.lists.len() == 1);
        self.list.is_some() || self.overview.is_some() || self.board.as_ref().is_some_and(shows_one_pane)
    }

    fn back(&mut self) {
        if !self.query().is_empty() {
            return self.set_query("");
        }
        if self.scope() == Scope::Logs {
            self.effects.push(Effect::StopLogs);
        }
        self.leave_what_if();
        let alone = self.drawn.lists.len() == 1;
        let rewound = self.is_rewound();
        match (self.pages.pop(), &mut self.board) {
            (None, _) if rewound => self.effects.push(Effect::Replay(Control::ToEnd)),
            (None, Some(board)) if board.can_zoom_out() => board.zoomed = false,
            (None, Some(board)) if board.focus.is_extra() && alone => board.focus_on(Pane::Budgets),
            (None, Some(_)) if self.list.is_some() || self.overview.is_some() => {
                self.board = None;
                self.announced = None;
                self.effects.push(Effect::Follow(None));
            }
            (None, None) if self.list.is_some() => self.effects.push(Effect::CloseRelease),
            _ => {}
        }
    }
}
