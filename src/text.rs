//! Makes text from a cluster or a file safe to show, and words numbers for people.

use std::borrow::Cow;

use chrono::TimeDelta;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Whether a character could move the cursor, start an escape sequence or reorder what follows it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that a terminal shows and does not obey. Line breaks and tabs become spaces.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => out.push(' '),
            '\0'..='\u{ff}' if is_unsafe(c) => out.push_str(&format!("\\x{:02x}", c as u32)),
            _ if is_unsafe(c) => out.extend(c.escape_unicode()),
            _ => out.push(c),
        }
    }
    Cow::Owned(out)
}

/// For reading a line that a program has coloured.
pub fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
    [first].into_iter().chain(rest.map(|part| part.strip_prefix('m').unwrap_or(part))).collect()
}

/// Like [`clean`], but keeps line breaks.
pub fn clean_lines(text: &str) -> String {
    text.lines().map(clean).collect::<Vec<_>>().join("\n")
}

/// JSON allows C1 controls and bidirectional marks raw in strings; this writes them as the equal `\u` escapes.
pub fn clean_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'.. if is_unsafe(c) => out.push_str(&format!("\\u{:04x}", c as u32)),
            _ => out.push(c),
        }
    }
    out
}

/// Cuts to `width` columns, with an ellipsis where something was cut.
pub fn clip(text: &str, width: usize) -> Cow<'_, str> {
    let (mut used, mut keep) = (0, 0);
    for (at, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        if used > width {
            return Cow::Owned(if width == 0 { String::new() } else { format!("{}…", &text[..keep]) });
        }
        if used < width {
            keep = at + grapheme.len();
        }
    }
    Cow::Borrowed(text)
}

/// A word that a POSIX shell reads back as exactly `word`, for commands that the user may copy.
pub fn shell_word(word: &str) -> String {
    let word = clean(word);
    shlex::try_quote(&word).map_or_else(|_| "''".into(), Cow::into_owned)
}

/// `1 pod`, `2 pods`.
pub fn count<N: std::fmt::Display>(n: N, noun: &str) -> String {
    let n = n.to_string();
    format!("{n} {noun}{}", if n == "1" { "" } else { "s" })
}

/// `1 of 2 available`, or `3 available (2 wanted)`.
pub fn out_of(n: i64, wanted: i64, what: &str) -> String {
    if n > wanted { format!("{n} {what} ({wanted} wanted)") } else { format!("{n} of {wanted} {what}") }
}

/// A span in its two largest units: `48s`, `3m12s`, `2h05m`, `3d4h`.
pub fn span(span: TimeDelta) -> String {
    match span.num_seconds().max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 if s % 60 == 0 => format!("{}m", s / 60),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ ..86400 => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d{}h", s / 86400, s % 86400 / 3600),
    }
}

/// A span in its largest unit: `48s`, `3m`, `2h`, `3d`.
pub fn age(span: TimeDelta) -> String {
    match span.num_seconds().max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..86400 => format!("{}h", s / 3600),
        s => format!("{}d", s / 86400),
    }
}

/// The candidates that `typed` may be a slip for, nearest first.
pub fn near_misses<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let reach = (typed.len() / 3).clamp(1, 3);
    let mut near: Vec<_> = candidates
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(typed, name), name))
        .filter(|&(distance, name)| distance <= reach || name.contains(typed) || typed.contains(name))
        .collect();
    near.sort_unstable();
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

/// Up to three names, and how many more there are.
pub fn some_of<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(3).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_become_visible_text() {
        assert_eq!(clean("a\x1b[2J\u{9b}b\u{202e}c\nd"), "a\\x1b[2J\\x9bb\\u{202e}c d");
    }

    #[test]
    fn json_keeps_its_value_when_cleaned() {
        let value = "\x1b\u{9b}\u{202e}é";
        let json = clean_json(&serde_json::to_string(value).unwrap());
        assert!(!json.contains(is_unsafe));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), value);
    }

    #[test]
    fn clipping_counts_columns() {
        assert_eq!(clip("日本語です", 6), "日本…");
        assert_eq!(clip("abc", 3), "abc");
        assert_eq!(clip("abcd", 3), "ab…");
    }

    #[test]
    fn spans_read_as_people_say_them() {
        let spans = [-5, 48, 192, 600, 7500, 273_600].map(|s| span(TimeDelta::seconds(s)));
        assert_eq!(spans, ["0s", "48s", "3m12s", "10m", "2h05m", "3d4h"]);
    }

    #[test]
    fn near_misses_include_slips_and_parts() {
        assert_eq!(near_misses("aip", ["api", "worker"]), ["api"]);
        assert_eq!(near_misses("api", ["shop-api", "db"]), ["shop-api"]);
    }
}
