//! Takes the terminal over, and gives it back however rolltop ends.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, Event, EventStream};
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, SetTitle};
use crossterm::{cursor, execute};
use futures::stream::{SelectAll, StreamExt, select_all};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;
use tokio::time::{Instant, timeout_at};

use super::background::{self, Answer, Heard};
use super::view::Rgb;
use crate::text;

/// Clicks and the wheel, but not every move of the pointer, which crossterm's own command asks for.
const REPORT_CLICKS: &str = "\x1b[?1000h\x1b[?1006h";
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

/// Enough for a slow link. Some terminals never answer.
const ANSWER_TIME: Duration = Duration::from_millis(400);

static TAKEN: AtomicBool = AtomicBool::new(false);

/// Dropping it restores the terminal and stops reading keys.
pub struct Terminal {
    screen: ratatui::Terminal<CrosstermBackend<BufWriter<Screen>>>,
    /// Polled only once it has been woken: each poll of the bare stream contends with its reading thread.
    events: SelectAll<EventStream>,
    title: String,
    /// There once the terminal has been asked for its background, with the time by which the answer is due.
    answer: Option<(Instant, Answer)>,
    background: Option<Rgb>,
}

/// Standard output, for as long as the terminal is taken. ratatui writes once more as it is dropped, and panics if
/// the terminal has closed by then, which would cut a recording short.
struct Screen;

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if TAKEN.load(SeqCst) { io::stdout().write(bytes) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        if TAKEN.load(SeqCst) { io::stdout().flush() } else { Ok(()) }
    }
}

fn restore() {
    if TAKEN.swap(false, SeqCst) {
        let _ = execute!(
            io::stdout(),
            DisableBracketedPaste,
            DisableMouseCapture,
            LeaveAlternateScreen,
            cursor::Show,
            Print(RESTORE_TITLE)
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// Restores the terminal before a panic's message is printed, and ends the process: a dashboard that has lost one of
/// its tasks would go on looking live.
pub fn guard_against_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report(panic);
        std::process::exit(1);
    }));
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, Screen)))?;
        terminal::enable_raw_mode()?;
        TAKEN.store(true, SeqCst);
        let events = select_all([EventStream::new()]);
        let taken = Self { screen, events, title: String::new(), answer: None, background: None };
        execute!(
            io::stdout(),
            Print(SAVE_TITLE),
            EnterAlternateScreen,
            Clear(ClearType::All),
            Print(REPORT_CLICKS),
            EnableBracketedPaste
        )?;
        Ok(taken)
    }

    /// `None` once the terminal has gone.
    pub async fn event(&mut self) -> Option<Event> {
        let event = loop {
            let event = self.events.next().await?.ok()?;
            let Some((_, answer)) = &mut self.answer else { break event };
            match answer.hear(event) {
                Heard::Other(event) => break event,
                Heard::Part => {}
                Heard::Background(colour) => {
                    self.background = Some(colour);
                    // Any event has the screen drawn again, and this one does no more.
                    break Event::FocusGained;
                }
            }
        };
        // Resized and back before a frame was drawn, the terminal has lost cells that ratatui believes are there.
        if let Event::Resize(width, height) = event {
            self.screen.resize(Size::new(width, height).into()).ok()?;
        }
        Some(event)
    }

    /// None until the terminal has answered, which the first call asks it to. Windows would give the answer as other keys.
    pub fn background(&mut self) -> io::Result<Option<Rgb>> {
        if self.answer.is_none() && cfg!(unix) {
            self.answer = Some((Instant::now() + ANSWER_TIME, Answer::default()));
            execute!(io::stdout(), Print(background::QUESTION))?;
        }
        Ok(self.background)
    }

    /// An answer that is still on its way would otherwise be typed into the shell.
    pub async fn give_back(mut self) {
        let Some(due) = self.answer.as_ref().map(|(due, _)| *due) else { return };
        while self.background.is_none()
            && Instant::now() < due
            && matches!(timeout_at(due, self.event()).await, Ok(Some(_)))
        {}
    }

    pub fn size(&self) -> io::Result<Size> {
        self.screen.size()
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        self.screen.draw(|frame| draw(frame.buffer_mut())).map(drop)
    }

    pub fn set_title(&mut self, title: &str) -> io::Result<()> {
        if self.title != title {
            title.clone_into(&mut self.title);
            execute!(io::stdout(), SetTitle(text::clean(title)))?;
        }
        Ok(())
    }

    pub fn ring(&self) -> io::Result<()> {
        io::stdout().write_all(b"\x07")
    }

    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again in a pseudo-terminal, where it panics.
    #[test]
    fn a_panic_is_printed_on_a_restored_terminal() {
        const INSIDE: &str = "ROLLTOP_TEST_PANIC";
        if std::env::var_os(INSIDE).is_some() {
            guard_against_panics();
            let _terminal = Terminal::take().unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_is_printed_on_a_restored_terminal"]);
        command.env(INSIDE, "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut output = Vec::new();
        let _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut output);
        assert_eq!(child.wait().unwrap().exit_code(), 1);
        let output = String::from_utf8(output).unwrap();
        let (before, after) = output.split_once("\x1b[?1049l").unwrap();
        assert!(before.contains("\x1b[?1049h") && after.contains("\x1b[?25h"));
        // Only outside raw mode does a line feed gain its carriage return.
        assert!(after.contains("on purpose\r\n"), "{after:?}");
    }
}
