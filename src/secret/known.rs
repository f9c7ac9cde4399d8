//! The secret values that rolltop has read, and where a text quotes them.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::MIN_SEARCHED;
use super::rules::{self, TextKind};

/// Secrets also hold settings and user names. Masking these would hide the words of every message.
const COMMON: &str = "access admin123 administrator always application backend cluster complete config database debug \
    default degraded deployed development disable disabled draining elastic enabled failed frontend grafana internal \
    keycloak localhost mariadb master mongodb normal password paused pending postgres postgresql prefer primary \
    production progressing public rabbitmq readonly release replica require required running sandbox secret server \
    service staging standard system testing unknown username verify-full warning worker 127.0.0.1 0.0.0.0";
/// What URLs leave as it is.
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A part of a value counts as the value where a text was cut after this many of its bytes, with no mark.
const SHORTEST_STUMP: usize = 16;
/// Of a file in a Secret, only lines and words this long are searched for alone. Shorter ones are its syntax.
const SHORTEST_PART: usize = 16;

#[derive(Default)]
pub struct Known {
    /// Each form of each value, by its first bytes.
    forms: HashMap<[u8; MIN_SEARCHED], BTreeSet<Box<str>>>,
    /// Names that are on screen anyway.
    names: BTreeSet<Box<str>>,
}

impl Known {
    pub fn learn(&mut self, value: &[u8]) {
        // Nobody reads base64, so that is masked even for a short or a common value.
        self.add(BASE64_STANDARD.encode(value));
        self.add(BASE64_STANDARD_NO_PAD.encode(value));
        let Ok(text) = str::from_utf8(value) else { return };
        // `echo secret | base64` leaves a line break at the end, which a log does not show.
        if !is_searched(text.trim()) {
            return;
        }
        self.add_encodings(text.trim());
        let mut parts: Vec<_> = rules::find(text, TextKind::Value).into_iter().map(|range| &text[range]).collect();
        if text.trim().contains('\n') {
            let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '-']));
            parts.extend(lines.clone().filter(|line| line.len() >= SHORTEST_PART));
            parts.extend(lines.filter_map(rules::setting).filter(|value| value.len() >= SHORTEST_PART));
        }
        parts.into_iter().filter(|part| is_searched(part)).for_each(|part| self.add_encodings(part));
    }

    pub fn keep_readable(&mut self, name: &str) {
        if name.len() >= MIN_SEARCHED && !self.names.contains(name) {
            self.names.insert(name.into());
        }
    }

    fn add_encodings(&mut self, text: &str) {
        let json = serde_json::Value::from(text).to_string();
        let json = &json[1..json.len() - 1];
        let url = utf8_percent_encode(text, URL_ESCAPED).to_string();
        let forms = [
            text.to_owned(),
            json.to_owned(),
            // Go's JSON, JSON inside a quoted string, a shell's trace, YAML, and a URL.
            json.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e"),
            json.replace('\\', r"\\").replace('"', "\\\""),
            text.replace('\'', r"'\''"),
            text.replace('\'', "''"),
            url.replace("%20", "+"),
            url,
            text.bytes().map(|byte| format!("{byte:02x}")).collect(),
            BASE64_STANDARD_NO_PAD.encode(text),
            BASE64_URL_SAFE_NO_PAD.encode(text),
        ];
        forms.into_iter().for_each(|form| self.add(form));
        // Inside longer base64, as in `user:PASSWORD`, it may begin at any of three places in a group of bytes.
        for skipped in 0..3 {
            let groups = text.as_bytes().get(skipped..).unwrap_or_default().as_chunks::<3>().0;
            if groups.len() >= 2 {
                self.add(BASE64_STANDARD_NO_PAD.encode(groups.as_flattened()));
            }
        }
    }

    fn add(&mut self, form: String) {
        if let Some(start) = form.as_bytes().first_chunk() {
            self.forms.entry(*start).or_default().insert(form.into());
        }
    }

    /// Where the text quotes a value, whole or cut short.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.forms.is_empty() {
            return Vec::new();
        }
        let found = text.char_indices().filter_map(|(at, _)| {
            let rest = &text[at..];
            let forms = self.forms.get(rest.as_bytes().first_chunk()?)?;
            let length = forms.iter().filter_map(|form| quoted_length(rest, form)).max()?;
            let is_name = self.names.iter().any(|name| name.contains(&rest[..length]));
            (!is_name).then_some(at..at + length)
        });
        found.collect()
    }
}

/// Ports, switches and common words stay readable, and so does a recording's own mask.
fn is_searched(value: &str) -> bool {
    let is_common = COMMON.split_whitespace().any(|word| word.eq_ignore_ascii_case(value));
    value.len() >= MIN_SEARCHED && !is_common && !rules::is_mask(value)
}

/// How much of the start of `text` is `form`, if that is all of it, or all that a cut has left of it.
fn quoted_length(text: &str, form: &str) -> Option<usize> {
    let same = text.chars().zip(form.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum();
    let rest = &text[same..];
    let is_cut = rest.starts_with('…') || rest.starts_with("...") || rest.is_empty() && same >= SHORTEST_STUMP;
    (same == form.len() || is_cut).then_some(same)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::secret::{keep_readable, learn_object, mask};

    #[test]
    fn a_value_is_masked_in_each_encoding() {
        let value = "it's <a> \"b\"/c9";
        learn_object(&json!({"kind": "Secret", "data": {"conn": BASE64_STANDARD.encode(format!("{value}\n"))}}));
        for quoted in [
            value,
            r#"it's \u003ca\u003e \"b\"/c9"#,
            r#"it'\''s <a> "b"/c9"#,
            "it%27s%20%3Ca%3E%20%22b%22%2Fc9",
            &BASE64_STANDARD_NO_PAD.encode(format!("{value}\n")),
        ] {
            assert_eq!(mask(&format!("got {quoted} here")), "got <masked> here");
        }
        assert_eq!(mask("cut at it's <a…"), "cut at <masked>…");
        for user in ["a", "ab", "abc"] {
            assert!(mask(&BASE64_STANDARD.encode(format!("{user}:{value}"))).contains("<masked>"));
        }
    }

    #[test]
    fn the_parts_of_a_file_and_the_password_in_a_url_are_masked_alone() {
        let data = json!({"url": "db://app:swordfish@db/x", "file": "[a]\nlicence = plain-words-only-here\n"});
        learn_object(&json!({"kind": "Secret", "stringData": data}));
        assert_eq!(mask("no swordfish, plain-words-only-here"), "no <masked>, <masked>");
    }

    #[test]
    fn short_values_common_words_and_names_stay() {
        let data = json!({"a": "postgres", "b": "true", "c": "5432", "d": "orders-db", "e": "Complete"});
        learn_object(&json!({"kind": "Secret", "stringData": data}));
        keep_readable("orders-db-primary");
        let text = "postgres at orders-db-primary-0:5432 is complete: true";
        assert_eq!(mask(text), text);
    }
}
