//! The terminal's answer to the question what its background is.
//!
//! The crates that ask wait for the answer, which delays the first frame, and they leave a late one to be taken for
//! keys. Here nothing waits: the answer is picked out from among the keys whenever it comes.

use crossterm::event::{Event, KeyCode, KeyModifiers};

use super::view::Rgb;

/// OSC 11.
pub const QUESTION: &str = "\x1b]11;?\x1b\\";
const OPENING: &str = "11;rgb";

/// What has come of `ESC ] 11;rgb:1717/1919/1d1d ESC \`. crossterm reads each `ESC` as Alt with the next key.
#[derive(Default)]
pub struct Answer {
    text: Option<String>,
    /// A slow link may part an `ESC` from what follows it.
    follows_escape: bool,
}

#[derive(Debug, PartialEq)]
pub enum Heard {
    Other(Event),
    Part,
    Background(Rgb),
}

impl Answer {
    pub fn hear(&mut self, event: Event) -> Heard {
        let Event::Key(key) = event else { return Heard::Other(event) };
        let follows_escape = std::mem::replace(&mut self.follows_escape, key.code == KeyCode::Esc);
        let is_parted = follows_escape && matches!(key.code, KeyCode::Char(']' | '\\'));
        match (self.text.take(), key.code, if is_parted { KeyModifiers::ALT } else { key.modifiers }) {
            (Some(text), KeyCode::Esc, _) if text.len() > OPENING.len() => self.text = Some(text),
            (_, KeyCode::Char(']'), KeyModifiers::ALT) => self.text = Some(String::new()),
            // Some terminals end it with a bell.
            (Some(text), KeyCode::Char('\\'), KeyModifiers::ALT)
            | (Some(text), KeyCode::Char('g'), KeyModifiers::CONTROL) => {
                return colour(&text).map_or(Heard::Part, Heard::Background);
            }
            (Some(text), KeyCode::Char(next), KeyModifiers::NONE | KeyModifiers::SHIFT) if continues(&text, next) => {
                self.text = Some(format!("{text}{next}"))
            }
            _ => return Heard::Other(event),
        }
        Heard::Part
    }
}

fn continues(text: &str, next: char) -> bool {
    match OPENING.chars().nth(text.len()) {
        Some(expected) => next == expected,
        None => next.is_ascii_hexdigit() || matches!(next, ':' | '/'),
    }
}

/// Each part has one to four hexadecimal digits.
fn colour(text: &str) -> Option<Rgb> {
    let mut parts = text.split_once(':')?.1.split('/');
    let mut next = || u8::from_str_radix(parts.next()?.repeat(2).get(..2)?, 16).ok();
    Some([next()?, next()?, next()?])
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyEvent;

    use super::*;

    /// What is left of these keys, of which `^` stands for Esc, and `~` for Alt with the next one.
    fn heard(keys: &str) -> Vec<Heard> {
        let (mut answer, mut keys, mut heard) = (Answer::default(), keys.chars(), Vec::new());
        while let Some(key) = keys.next() {
            let (key, with) =
                if key == '~' { (keys.next().unwrap(), KeyModifiers::ALT) } else { (key, KeyModifiers::NONE) };
            let key = if key == '^' { KeyCode::Esc } else { KeyCode::Char(key) };
            heard.push(answer.hear(Event::Key(KeyEvent::new(key, with))));
        }
        heard.retain(|heard| *heard != Heard::Part);
        heard
    }

    #[test]
    fn the_answer_is_no_key_and_takes_none_with_it() {
        let key = |key| Heard::Other(Event::Key(KeyCode::Char(key).into()));
        assert_eq!(heard("j~]11;rgb:fdfd/f6f6/e3e3~\\1"), [key('j'), Heard::Background([0xfd, 0xf6, 0xe3]), key('1')]);
        assert_eq!(heard("~]11;rgba:1/22/333/ffff~\\"), [Heard::Background([0x11, 0x22, 0x33])]);
        assert_eq!(heard("~]11;rgb://~\\q"), [key('q')]);
        assert_eq!(heard("^]11;rgb:d/e/d^\\")[1..], [Heard::Background([0xdd, 0xee, 0xdd])], "it came in parts");
        assert_eq!(heard("~]q1"), [key('q'), key('1')], "the user has pressed Alt-]");
    }
}
