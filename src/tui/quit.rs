//! Quitting while a write is under way: the process would end before the request is sent, or answered.

use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyModifiers};

use super::terminal::Terminal;
use super::{Dashboard, Ending, if_any};
use crate::change::Change;
use crate::document::line::Ink;
use crate::platform::Signal;
use crate::tui::state::Message;
use crate::tui::view;
use crate::watch::{Driver, Supervisor};

/// `NAMESPACE/NAME`.
fn name(change: &Change) -> String {
    format!("{}/{}", change.subject.namespace, change.subject.name)
}

impl Dashboard {
    /// If the message answers a write, how that ended.
    pub(super) fn settle_write(&mut self, message: &Message) -> Option<Result<String, String>> {
        let Message::Made(ticket, change, outcome) = message else { return None };
        self.writes.retain(|(under_way, _)| under_way != ticket);
        let said = |text: &str| format!("{}: {text}", name(change));
        Some(outcome.problem().map_or_else(|| Ok(said(&change.words.done)), |why| Err(said(why))))
    }

    /// Waits for the writes under way, until the user presses Ctrl-C or another signal comes.
    pub(super) async fn finish_writes(&mut self, terminal: &mut Terminal) -> Ending {
        self.app.say(Ink::Warn, "Waiting for the write to finish. Ctrl-C leaves without knowing how it ended.");
        let mut has_terminal = terminal.draw(|buffer| drop(view::draw(buffer, &self.app, self.setup.theme))).is_ok();
        let mut outcomes = Vec::new();
        let mut failed = false;
        while !self.writes.is_empty() {
            tokio::select! {
                biased;
                Some(message) = self.replies.recv() => {
                    let Some(outcome) = self.settle_write(&message) else { continue };
                    failed |= outcome.is_err();
                    outcomes.push(outcome.unwrap_or_else(|why| why));
                }
                event = terminal.event(), if has_terminal => match event {
                    Some(event) if is_ctrl_c(&event) => break,
                    event => has_terminal = event.is_some(),
                },
                signal = self.signals.next() => if matches!(signal, Signal::End) { break },
                // A source takes no command while its deliveries wait.
                () = if_any(self.driver.as_mut().map(Driver::advance)) => {}
                () = if_any(self.release.as_mut().map(Supervisor::advance)) => {}
            }
        }
        outcomes.extend(self.unknown_outcomes());
        let text = outcomes.join("\n");
        Ending::AfterWrite(if failed || !self.writes.is_empty() { Err(text) } else { Ok(text) })
    }

    /// Leaves without waiting for any write.
    pub(super) fn leave_now(&self) -> Ending {
        if self.writes.is_empty() { Ending::Quit } else { Ending::AfterWrite(Err(self.unknown_outcomes().join("\n"))) }
    }

    fn unknown_outcomes(&self) -> Vec<String> {
        let unknown = |(_, change): &(_, Arc<Change>)| {
            let (name, noun) = (name(change), change.words.noun);
            format!("{name}: The outcome of the {noun} is unknown. Look at its history before you repeat it.")
        };
        self.writes.iter().map(unknown).collect()
    }
}

fn is_ctrl_c(event: &Event) -> bool {
    let key = event.as_key_press_event();
    key.is_some_and(|key| key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL))
}
