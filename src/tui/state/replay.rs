//! The keys and clicks that move through the past, and what the app says about recordings.

use crossterm::event::MouseEvent;

use super::{App, Effect, Mode, Page};
use crate::document::line::Ink;
use crate::recording::Saved;
use crate::recording::player::{Control, Playback};

/// Whether a file is being written as rolltop runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RecordingState {
    #[default]
    Off,
    On,
    Stopped,
}

impl App {
    /// The past is on screen, while the present goes on.
    pub fn is_rewound(&self) -> bool {
        self.playback.is_some() && self.session.mode != Mode::Replay
    }

    /// Closes the pages that read or write the cluster as it is now.
    pub(super) fn leave_the_present(&mut self) {
        if self.pages.iter().any(|page| matches!(page, Page::Logs(_))) {
            self.effects.push(Effect::StopLogs);
        }
        self.pages.retain(|page| match page {
            Page::Text(page) => page.awaited.is_none(),
            Page::WhatIf(_) => true,
            Page::Logs(_) | Page::Preview(_) => false,
        });
    }

    /// After a jump to a moment, tells what it is.
    pub fn controlled(&mut self, control: Control, playback: &Playback) {
        let jumped = matches!(control, Control::PreviousMoment | Control::NextMoment);
        if let Some(moment) = playback.moment().filter(|moment| jumped && moment.at == playback.position) {
            let text = format!("{}  {}", moment.at.format("%T"), moment.text);
            let width = self.drawn.scrubber.map_or(usize::MAX, |bar| bar.room);
            self.say(Ink::Plain, crate::text::clip(&crate::secret::mask(&text), width));
        }
    }

    /// Whether the click was on the scrubber.
    pub(super) fn scrub(&mut self, click: MouseEvent) -> bool {
        let Some((bar, playback)) = self.drawn.scrubber.zip(self.playback.as_ref()) else { return false };
        let cell = click.column.checked_sub(bar.left).filter(|cell| click.row == bar.row && *cell < bar.cells);
        let to = cell.map(|cell| playback.time_of(cell.into(), bar.cells.into()));
        self.effects.extend(to.map(|to| Effect::Replay(Control::Seek(to))));
        to.is_some()
    }

    pub(super) fn save(&mut self) {
        self.say(Ink::Plain, "Saving…");
        self.effects.push(Effect::Save);
    }

    pub(super) fn saved(&mut self, result: Result<Saved, String>) {
        match result {
            Ok(Saved { path, since: None }) => self.say(Ink::Good, format!("✓ Saved {}", path.display())),
            Ok(Saved { path, since: Some(since) }) => {
                let dropped = format!("It begins at {}: the start was dropped, to bound memory.", since.format("%T"));
                self.say(Ink::Warn, format!("✓ Saved {}. {dropped}", path.display()));
            }
            Err(why) => self.say(Ink::Bad, format!("Not saved: {why}.")),
        }
    }

    /// `trouble` is told once; the header goes on showing that there was some.
    pub fn recording(&mut self, to_file: bool, trouble: Option<&str>) {
        match trouble {
            Some(_) if self.recording_state == RecordingState::Stopped => {}
            Some(trouble) => {
                self.recording_state = RecordingState::Stopped;
                self.say(Ink::Bad, trouble);
            }
            None => self.recording_state = if to_file { RecordingState::On } else { RecordingState::Off },
        }
    }
}
