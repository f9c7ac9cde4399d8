//! A blocker is overridden by typing the name of what is about to be changed.

use crossterm::event::{KeyCode, KeyEvent};

use crate::document::line::{Ink, Line, line};
use crate::tui::state::action::{self, Action, Scope};

/// As much of the name as has been typed.
#[derive(Default)]
pub struct TypedName(String);

impl TypedName {
    pub fn is(&self, name: &str) -> bool {
        self.0 == name
    }

    /// Whether the key was taken as part of the name. One that cannot begin the name is left to act as usual.
    pub fn take(&mut self, key: KeyEvent, name: &str) -> bool {
        match key.code {
            KeyCode::Backspace => self.0.pop().is_some(),
            _ if self.is(name) => false,
            KeyCode::Char(c) if key.modifiers.is_empty() && (!self.0.is_empty() || name.starts_with(c)) => {
                // A name may begin with the key that copies a blocker's way out. It then does both.
                let copies = self.0.is_empty() && action::lookup(key, Scope::Preview) == Some(Action::Copy);
                self.0.push(c);
                !copies
            }
            _ => false,
        }
    }

    pub fn prompt(&self, name: &str, verb: &str) -> Line {
        let ask = line(Ink::Bad, format!("To {verb} anyway, type ")).and(Ink::Strong, name).and(Ink::Bad, ": ");
        ask.and(Ink::Strong, &self.0).and_marked(Ink::Plain, " ")
    }
}

pub fn enter(ink: Ink, what: String) -> Line {
    Line::default().and_marked(ink, format!(" Enter: {what} ")).and(Ink::Faint, "  Esc cancels")
}
