//! A program in a pseudo-terminal, and the screen that a user would see.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};
use tempfile::TempDir;
use vt100::{MouseProtocolMode, Parser, Screen};

use super::{Rolltop, binary, wait::poll};

/// What a terminal sends for the keys that are not text.
pub mod key {
    pub const ENTER: &str = "\r";
    /// As the kitty protocol's code, since a bare escape byte would merge with the next key into Alt and that key.
    pub const ESC: &str = "\x1b[27u";
    pub const TAB: &str = "\t";
    pub const BACK_TAB: &str = "\x1b[Z";
    pub const BACKSPACE: &str = "\x7f";
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";
    pub const RIGHT: &str = "\x1b[C";
    pub const LEFT: &str = "\x1b[D";
    pub const PAGE_UP: &str = "\x1b[5~";
    pub const PAGE_DOWN: &str = "\x1b[6~";
    pub const CTRL_C: &str = "\x03";
    pub const CTRL_S: &str = "\x13";
    pub const CTRL_Z: &str = "\x1a";
}

/// The program is killed when this is dropped. Columns and rows count from 0.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    input: Arc<Mutex<Box<dyn Write + Send>>>,
    seen: Arc<Mutex<Seen>>,
    reader: JoinHandle<()>,
    _home: Arc<TempDir>,
}

struct Seen {
    parser: Parser<Extras>,
    raw: Vec<u8>,
}

/// What a program asks of a terminal besides drawing.
#[derive(Default)]
struct Extras {
    title: String,
    clipboard: String,
    bells: usize,
    answers: String,
}

impl vt100::Callbacks for Extras {
    fn audible_bell(&mut self, _: &mut Screen) {
        self.bells += 1;
    }

    fn set_window_title(&mut self, _: &mut Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into();
    }

    fn copy_to_clipboard(&mut self, _: &mut Screen, _: &[u8], data: &[u8]) {
        self.clipboard = String::from_utf8_lossy(&BASE64_STANDARD.decode(data).unwrap_or_default()).into();
    }

    fn unhandled_csi(&mut self, screen: &mut Screen, prefix: Option<u8>, _: Option<u8>, params: &[&[u16]], end: char) {
        let (row, column) = screen.cursor_position();
        match (prefix, params, end) {
            (None, [[6]], 'n') => self.answers += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, _, 'c') => self.answers += "\x1b[?62c",
            _ => {}
        }
    }
}

const PAUSE: Duration = Duration::from_millis(40);

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

fn positive(length: u16) -> NonZeroU16 {
    NonZeroU16::new(length).unwrap_or(NonZeroU16::MIN)
}

impl Terminal {
    pub(super) fn start(program: &Rolltop, columns: u16, rows: u16) -> Self {
        let pty = native_pty_system().openpty(size(columns, rows)).unwrap();
        let mut command = CommandBuilder::from_argv(program.argv.clone());
        command.env_clear();
        program.env.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(&program.dir);
        let child = pty.slave.spawn_command(command).unwrap();

        let parser = Parser::new_with_callbacks(positive(rows), positive(columns), 0, Extras::default());
        let seen = Arc::new(Mutex::new(Seen { parser, raw: Vec::new() }));
        let input = Arc::new(Mutex::new(pty.master.take_writer().unwrap()));
        let (mut output, sink, replies) = (pty.master.try_clone_reader().unwrap(), seen.clone(), input.clone());
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 65536];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let mut seen = sink.lock().unwrap();
                seen.raw.extend(&chunk[..length]);
                seen.parser.process(&chunk[..length]);
                let answers = std::mem::take(&mut seen.parser.callbacks_mut().answers);
                drop(seen);
                if !answers.is_empty() {
                    let _ = replies.lock().unwrap().write_all(answers.as_bytes());
                }
            }
        });
        Self { child, master: pty.master, input, seen, reader, _home: program.home.clone() }
    }

    /// Types text, or one of [`key`].
    pub fn press(&self, keys: &str) {
        self.input.lock().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Pastes as a terminal does: marked as a paste only if the program asked for that.
    pub fn paste(&self, text: &str) {
        if self.screen().bracketed_paste() {
            self.press(&format!("\x1b[200~{text}\x1b[201~"))
        } else {
            self.press(text)
        }
    }

    pub fn click(&self, column: u16, row: u16) {
        self.press(&format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", column + 1, row + 1));
    }

    /// Turns the wheel: down when `notches` is positive.
    pub fn wheel(&self, column: u16, row: u16, notches: i16) {
        let button = if notches > 0 { 65 } else { 64 };
        self.press(&format!("\x1b[<{button};{};{}M", column + 1, row + 1).repeat(notches.unsigned_abs().into()));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.seen.lock().unwrap().parser.set_size(positive(rows), positive(columns));
        self.master.resize(size(columns, rows)).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        binary::signal(self.pid(), name);
    }

    /// The screen's cells and modes.
    pub fn screen(&self) -> Screen {
        self.seen.lock().unwrap().parser.screen().clone()
    }

    /// The screen as text, a line for each row.
    pub fn text(&self) -> String {
        let screen = self.screen();
        screen.rows(0, screen.size().1.get()).map(|row| format!("{}\n", row.trim_end())).collect()
    }

    /// The column and row where `text` first shows.
    pub fn find(&self, text: &str) -> Option<(u16, u16)> {
        self.text().lines().zip(0..).find_map(|(line, row)| {
            let column = unicode_width::UnicodeWidthStr::width(line.split_once(text)?.0);
            Some((u16::try_from(column).ok()?, row))
        })
    }

    /// Every byte that the program has written.
    pub fn raw(&self) -> Vec<u8> {
        self.seen.lock().unwrap().raw.clone()
    }

    pub fn title(&self) -> String {
        self.seen.lock().unwrap().parser.callbacks().title.clone()
    }

    /// The text last copied with OSC 52.
    pub fn clipboard(&self) -> String {
        self.seen.lock().unwrap().parser.callbacks().clipboard.clone()
    }

    pub fn bells(&self) -> usize {
        self.seen.lock().unwrap().parser.callbacks().bells
    }

    /// Whether the terminal is fit for a shell: main screen, cursor, echo and line editing; no mouse or paste modes.
    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        let flags = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        let cooked = ["ECHO", "ICANON"].iter().all(|flag| flags.split(['(', ' ', ')']).any(|word| word == *flag));
        let modes = screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste();
        cooked && !modes && screen.mouse_protocol_mode() == MouseProtocolMode::None
    }

    /// Waits until the screen shows `text`, and returns the screen. The rest of that frame may still be on its way.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(&format!("{text:?} on the screen"), |screen| screen.contains(text))
    }

    /// Waits until the screen shows all of `texts` at once.
    #[track_caller]
    pub fn wait_for_all(&self, texts: &[&str]) -> String {
        self.wait_until(&format!("{texts:?} on the screen"), |screen| texts.iter().all(|text| screen.contains(text)))
    }

    #[track_caller]
    pub fn wait_gone(&self, text: &str) -> String {
        self.wait_until(&format!("{text:?} to leave the screen"), |screen| !screen.contains(text))
    }

    /// Waits until `test` passes. It is given the screen's text, and may look at the title or anything else instead.
    #[track_caller]
    pub fn wait_until(&self, what: &str, test: impl Fn(&str) -> bool) -> String {
        let (passed, screen) = poll(what, PAUSE, || {
            let ended = self.reader.is_finished();
            let screen = self.text();
            let passed = test(&screen);
            if passed || ended { Ok((passed, screen)) } else { Err(screen) }
        });
        assert!(passed, "the program ended while waiting for {what}; last saw:\n{screen}");
        screen
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the program to end and for all that it wrote.
    #[track_caller]
    pub fn finish(&mut self) -> ExitStatus {
        poll("the program to end", PAUSE, || {
            self.child.try_wait().unwrap().filter(|_| self.reader.is_finished()).ok_or_else(|| self.text())
        })
    }

    /// Waits for the program to end, and asserts its exit status.
    #[track_caller]
    pub fn exits(&mut self, code: u32) {
        let status = self.finish();
        assert_eq!((status.exit_code(), status.signal()), (code, None), "last saw:\n{}", self.text());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
