//! One line of a log, read as JSON, as logfmt or as plain text.

use serde_json::Value;

const MESSAGE_KEYS: &[&str] = &["msg", "message", "Message", "@message", "@m", "event", "log", "text"];
const ERROR_KEYS: &[&str] = &["error", "err", "exception", "error.message"];
const TIME_KEYS: &[&str] = &["time", "ts", "timestamp", "@timestamp", "@t"];
const LEVEL_KEYS: &[&str] = &["level", "severity", "lvl", "levelname", "log.level", "@level", "@l", "LogLevel"];
/// A plain line has its level among this many first words.
const HEADER_WORDS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub level: Option<Level>,
    /// The message, without the time and the other fields. Plain text keeps its indent.
    pub text: String,
}

impl Level {
    fn named(word: &str) -> Option<Self> {
        Some(match word.to_lowercase().as_str() {
            "trace" | "debug" | "dbg" | "info" | "inf" | "information" | "notice" => Self::Info,
            "warn" | "warning" | "wrn" => Self::Warning,
            "error" | "err" | "severe" | "fatal" | "ftl" | "panic" | "crit" | "critical" | "emerg" => Self::Error,
            _ => return None,
        })
    }

    /// Pino and Bunyan write a number.
    fn of_field(value: &Value) -> Option<Self> {
        match value.as_u64() {
            Some(10..40) => Some(Self::Info),
            Some(40..50) => Some(Self::Warning),
            Some(50..) => Some(Self::Error),
            _ => Self::named(value.as_str()?),
        }
    }

    /// A level stands out from a sentence by its capitals, its brackets or its colon.
    fn of_plain(line: &str) -> Option<Self> {
        line.split_whitespace().take(HEADER_WORDS).enumerate().find_map(|(place, word)| {
            let bare = word.trim_matches(|c: char| !c.is_alphabetic()).split(':').next()?;
            let stands_out =
                bare == bare.to_uppercase() || word.starts_with('[') || (place == 0 && word.ends_with(':'));
            Self::named(bare).filter(|_| stands_out)
        })
    }
}

impl Line {
    pub fn read(raw: &str) -> Self {
        let fields = serde_json::from_str(raw).ok().or_else(|| logfmt(raw));
        fields.and_then(|fields| Self::of_fields(&fields)).or_else(|| klog(raw)).unwrap_or_else(|| Self::of_plain(raw))
    }

    fn of_fields(fields: &Value) -> Option<Self> {
        // Rust's `tracing` puts the message one level down.
        let message = text_at(fields, MESSAGE_KEYS).or_else(|| text_at(&fields["fields"], MESSAGE_KEYS));
        let level = LEVEL_KEYS.iter().find_map(|key| Level::of_field(&fields[key]));
        let text = match (message, error_in(fields)) {
            (Some(message), Some(error)) if !message.contains(error) => format!("{message}: {error}"),
            (message, error) => message.or(error)?.into(),
        };
        Some(Self { level, text })
    }

    fn of_plain(raw: &str) -> Self {
        let line = without_time(raw);
        // Zap's console format is words and then JSON, with tabs between.
        let with_error = line.rsplit_once('\t').and_then(|(words, fields)| {
            let fields: Value = serde_json::from_str(fields).ok()?;
            Some(format!("{}: {}", words.replace('\t', " "), error_in(&fields)?))
        });
        Self { level: Level::of_plain(line), text: with_error.unwrap_or_else(|| line.into()) }
    }
}

/// A line of JSON, taken apart for reading. Only its time is left out.
pub struct JsonLine {
    pub line: Line,
    /// Such as `DEBUG` or `ERROR`.
    pub level_word: String,
    /// The other fields, as `key=value`.
    pub others: String,
}

impl JsonLine {
    pub fn read(raw: &str) -> Option<Self> {
        let fields: Value = serde_json::from_str(raw).ok()?;
        let line = Line::of_fields(&fields)?;
        let is_told = |key: &str, value: &Value| {
            let is_text = MESSAGE_KEYS.contains(&key) || ERROR_KEYS.contains(&key);
            TIME_KEYS.contains(&key)
                || (LEVEL_KEYS.contains(&key) && line.level.is_some())
                || (is_text && value.as_str().is_some_and(|text| line.text.contains(text.trim())))
        };
        let pair = |(key, value): (&String, &Value)| match value.as_str().filter(|text| !text.contains(' ')) {
            Some(word) => format!("{key}={word}"),
            None => format!("{key}={value}"),
        };
        let others: Vec<_> = fields.as_object()?.iter().filter(|(key, value)| !is_told(key, value)).map(pair).collect();
        let level_word =
            match (LEVEL_KEYS.iter().find_map(|key| fields[key].as_str().filter(|it| it.len() <= 5)), line.level) {
                (Some(word), _) => word.to_uppercase(),
                (_, Some(Level::Error)) => "ERROR".into(),
                (_, Some(Level::Warning)) => "WARN".into(),
                _ => "INFO".into(),
            };
        Some(Self { line, level_word, others: others.join(" ") })
    }
}

/// The first line of the first of these fields that holds text.
fn text_at<'a>(fields: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| fields[key].as_str()?.trim().lines().next())
}

fn error_in(fields: &Value) -> Option<&str> {
    let nested = || ERROR_KEYS.iter().find_map(|key| text_at(&fields[key], MESSAGE_KEYS));
    text_at(fields, ERROR_KEYS).or_else(nested).filter(|error| !matches!(*error, "null" | "<nil>"))
}

/// The fields of a line that is `key=value` throughout.
fn logfmt(raw: &str) -> Option<Value> {
    let words = raw.split_whitespace().next().filter(|first| first.contains('=')).and_then(|_| shlex::split(raw))?;
    words.iter().map(|word| word.split_once('=')).collect()
}

/// `E0302 14:00:05.123456       1 main.go:88] message`, as Kubernetes' own libraries write.
fn klog(raw: &str) -> Option<Line> {
    let (header, message) = raw.split_once("] ")?;
    let (letter, date) = header.split_once(' ')?.0.split_at_checked(1)?;
    let level = match letter {
        _ if date.len() != 4 || !date.bytes().all(|digit| digit.is_ascii_digit()) => return None,
        "I" => Level::Info,
        "W" => Level::Warning,
        "E" | "F" => Level::Error,
        _ => return None,
    };
    Some(Line { level: Some(level), text: message.into() })
}

fn without_time(raw: &str) -> &str {
    let is_time = |word: &str| {
        let separators = word.matches(['-', '/']).count().max(word.matches(':').count());
        separators >= 2 && word.chars().all(|c| c.is_ascii_digit() || "-/:.,+TZ[]".contains(c))
    };
    let mut rest = raw;
    while let Some((_, after)) = rest.split_once([' ', '\t']).filter(|(word, _)| is_time(word)) {
        rest = after.trim_start();
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::Level::{Error, Info, Warning};
    use super::*;

    #[test]
    fn each_format_gives_its_level_and_its_message() {
        for (raw, level, text) in [
            (r#"{"ts":1,"level":"error","caller":"main.go:88","msg":"no mode"}"#, Some(Error), "no mode"),
            (r#"{"level":50,"err":{"message":"refused"},"msg":"no database"}"#, Some(Error), "no database: refused"),
            (r#"{"level":"WARN","fields":{"message":"slow"}}"#, Some(Warning), "slow"),
            (r#"{"level":"info","msg":"done","error":null}"#, Some(Info), "done"),
            (r#"ts=1 level=error msg="cannot load" err="no \"a\" key""#, Some(Error), r#"cannot load: no "a" key"#),
            ("F0302 14:00:05.123456       1 main.go:88] no config", Some(Error), "no config"),
            ("2026-03-02T14:00:05Z\tERROR\tno cache\t{\"error\": \"late\"}", Some(Error), "ERROR no cache: late"),
            ("2026/03/02 14:00:05 [warn] 1#1: old directive", Some(Warning), "[warn] 1#1: old directive"),
            ("WARNING:root:no cache", Some(Warning), "WARNING:root:no cache"),
        ] {
            let line = Line::read(raw);
            assert_eq!((line.level, line.text.as_str()), (level, text), "{raw}");
        }
    }

    #[test]
    fn what_only_looks_like_a_format_stays_whole() {
        let lines = [r#"{"status":500}"#, "42", "PORT=80 is not free", "10.0.0.1:80 refused", "no info found", "a='b"];
        for raw in lines {
            let line = Line::read(raw);
            assert_eq!((line.level, line.text.as_str()), (None, raw));
        }
    }
}
