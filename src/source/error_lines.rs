//! Recognises errors in a log by their level, and tells which of them are alike.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::{Map, Value};

const LEVEL_KEYS: [&str; 8] = ["level", "severity", "lvl", "levelname", "loglevel", "log.level", "log_level", "@l"];
const ERROR_LEVELS: [&str; 11] =
    ["error", "err", "eror", "fatal", "panic", "dpanic", "critical", "crit", "severe", "alert", "emergency"];
const OTHER_LEVELS: [&str; 6] = ["trace", "debug", "info", "notice", "warn", "warning"];
/// pino and Bunyan write levels as numbers.
const ERROR_NUMBERS: std::ops::RangeInclusive<u64> = 50..=60;
/// In a plain line, the level comes after no more than a time, a thread and a logger's name.
const PLAIN_PREFIX: usize = 100;

/// What to quote of a line, if it is an error.
pub fn error_text(line: &str) -> Option<String> {
    let line = crate::text::without_colours(line);
    let line = line.trim_end();
    if let Ok(fields) = serde_json::from_str::<Map<String, Value>>(line) {
        let texts = ["msg", "message", "event", "error", "err"].iter().filter_map(|key| fields.get(*key)?.as_str());
        let text = texts.collect::<Vec<_>>().join(": ");
        return is_json_error(&fields).then(|| if text.is_empty() { line.into() } else { text });
    }
    klog_level(line).or_else(|| logfmt_level(line)).or_else(|| plain_level(line))?.then(|| line.into())
}

/// Equal for lines that differ only in numbers and ids. It differs between runs, so a recording gives no line away.
pub fn likeness(text: &str) -> u32 {
    static SALT: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let is_id = |word: &str| {
        word.contains(char::is_numeric) || (word.len() >= 8 && word.bytes().all(|c| c.is_ascii_hexdigit()))
    };
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty() && !is_id(word));
    SALT.hash_one(words.collect::<Vec<_>>()) as u32
}

/// Whether it is an error's, if the word is a level.
fn level(word: &str) -> Option<bool> {
    let is_among = |levels: &[&str]| levels.iter().any(|level| level.eq_ignore_ascii_case(word));
    if is_among(&ERROR_LEVELS) { Some(true) } else { is_among(&OTHER_LEVELS).then_some(false) }
}

fn is_level_key(key: &str) -> bool {
    LEVEL_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key))
}

fn is_json_error(fields: &Map<String, Value>) -> bool {
    let value = fields.iter().find(|(key, _)| is_level_key(key)).map(|(_, value)| value);
    match value.or_else(|| fields.get("log")?.get("level")) {
        Some(Value::String(word)) => level(word) == Some(true),
        Some(number) => number.as_u64().is_some_and(|number| ERROR_NUMBERS.contains(&number)),
        None => false,
    }
}

/// `E0302 14:00:00.000000 …`
fn klog_level(line: &str) -> Option<bool> {
    let [letter @ (b'I' | b'W' | b'E' | b'F'), date @ .., b' '] = line.as_bytes().get(..6)? else { return None };
    date.iter().all(u8::is_ascii_digit).then_some(matches!(letter, b'E' | b'F'))
}

/// `level=error`, or the same in a line of JSON that was cut short.
fn logfmt_level(line: &str) -> Option<bool> {
    let pairs = line.split([' ', ',', '{']).filter_map(|pair| pair.split_once('=').or(pair.split_once("\":")));
    pairs.filter(|(key, _)| is_level_key(key.trim_matches('"'))).find_map(|(_, value)| level(value.trim_matches('"')))
}

/// The first level that is written as one: `ERROR`, `[error]`, between tabs, or `error:` at the start.
fn plain_level(line: &str) -> Option<bool> {
    let start = line.get(..line.floor_char_boundary(PLAIN_PREFIX))?;
    // The lines of a stack trace are indented, and belong to the error above them.
    let words = start.split(' ').filter(|_| !line.starts_with([' ', '\t'])).enumerate();
    let mut levels = words.flat_map(|(at, word)| word.split('\t').map(move |part| (at, part, part != word)));
    levels.find_map(|(at, word, is_tabbed)| {
        let bare = word.trim_start_matches(|c: char| "[(<|".contains(c));
        let bare = bare.split(|c: char| ":])>|".contains(c)).next()?;
        let is_marked = is_tabbed || word.starts_with('[') || (at == 0 && word.ends_with(':'));
        level(bare).filter(|_| is_marked || !bare.contains(char::is_lowercase))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_known_by_its_level() {
        for line in [
            r#"{"ts":1,"level":"error","msg":"no table"}"#,
            r#"{"level":50,"msg":"no table"}"#,
            r#"{"severity": "CRITICAL"}"#,
            r#"{"log":{"level":"ERROR"},"message":"no table"}"#,
            r#"{"level":"error","msg":"a line that was cut sh"#,
            r#"time="2026-03-02T14:00:00Z" level=error msg="info is missing""#,
            "E0302 14:00:00.123456       1 sync.go:12] no table",
            "2026-03-02 14:00:00,123 [main] ERROR c.shop.Orders - no table",
            "ERROR:root:no table",
            "2026/03/02 14:00:00 [error] 7#7: no upstream",
            "2026-03-02T14:00:00Z\terror\torders\tno table",
            "\x1b[1;31mERROR\x1b[0m no table",
            "panic: nil map",
        ] {
            assert!(error_text(line).is_some(), "{line}");
        }
    }

    #[test]
    fn a_line_that_only_speaks_of_errors_is_none() {
        for line in [
            r#"{"level":"info","msg":"ERROR level=error","error":null}"#,
            r#"{"level":30,"err":"x"}"#,
            r#"level=info msg="ERROR count is 0" level=error"#,
            "I0302 14:00:00.123456       1 sync.go:12] ERROR budget is fine",
            "2026-03-02 14:00:00 INFO retrying after ERROR",
            "GET /ERROR/page 200 errors=0",
            "finished with no error",
            "\tat shop.ERROR (Orders.java:3) ERROR",
            "",
        ] {
            assert_eq!(error_text(line), None, "{line}");
        }
    }

    #[test]
    fn lines_are_alike_but_for_numbers_and_ids() {
        let first = likeness("14:00:01 order 17 (3f2a9c1e-abcd-4e0f-beef-0123456789ab) failed in 1.5ms on deadbeef");
        assert_eq!(
            first,
            likeness("14:00:59 order 4021 (00000000-1111-4222-8333-cafecafecafe) failed in 20s on 0a1b2c3d")
        );
        assert_ne!(
            first,
            likeness("14:00:01 refund 17 (3f2a9c1e-abcd-4e0f-beef-0123456789ab) failed in 1.5ms on deadbeef")
        );
    }
}
