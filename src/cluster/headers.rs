//! Reads the `Date`, `Retry-After` and `Warning` headers of a reply.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{HeaderMap, HeaderValue, header};

/// A server that asks for more is asked again anyway.
pub const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);

fn time(value: &HeaderValue) -> Option<DateTime<Utc>> {
    Some(DateTime::parse_from_rfc2822(value.to_str().ok()?).ok()?.to_utc())
}

pub fn date(headers: &HeaderMap) -> Option<DateTime<Utc>> {
    time(headers.get(header::DATE)?)
}

/// Seconds, or a time by the server's clock.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?;
    let wait = match value.to_str().ok()?.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => (time(value)? - date(headers)?).to_std().unwrap_or_default(),
    };
    Some(wait.min(MAX_RETRY_AFTER))
}

/// The texts with code 299, the only one that Kubernetes uses.
pub fn warnings(headers: &HeaderMap) -> Vec<String> {
    let mut texts = Vec::new();
    for value in headers.get_all(header::WARNING) {
        let value = String::from_utf8_lossy(value.as_bytes());
        let mut rest = &*value;
        while let Some((code, text, after)) = warning(rest) {
            if code == "299" && !text.is_empty() {
                texts.push(text);
            }
            rest = after;
        }
    }
    texts
}

/// `CODE AGENT "TEXT" ["DATE"]`, and what follows it (RFC 7234, section 5.5).
fn warning(text: &str) -> Option<(&str, String, &str)> {
    let (code, rest) = text.trim_start_matches([' ', ',']).split_once(' ')?;
    let (_agent, rest) = rest.split_once(' ')?;
    let (text, rest) = quoted(rest)?;
    Some((code, text, quoted(rest).map_or(rest, |(_date, rest)| rest)))
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let mut chars = text.trim_start().strip_prefix('"')?.chars();
    let mut inside = String::new();
    loop {
        match chars.next()? {
            '"' => return Some((inside, chars.as_str())),
            '\\' => inside.push(chars.next()?),
            c => inside.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), http::HeaderValue::from_bytes(value.as_bytes()).unwrap()))
            .collect()
    }

    #[test]
    fn warnings_may_be_repeated_joined_escaped_and_dated() {
        let headers = headers(&[
            ("warning", r#"299 - "a, \"b\" \\ é""#),
            ("warning", r#"110 cache "old", 299 - "c" "Sat, 25 Aug 2012 23:34:45 GMT",299 host:1 "d", 299 - "cut"#),
        ]);
        assert_eq!(warnings(&headers), [r#"a, "b" \ é"#, "c", "d"]);
    }

    #[test]
    fn retry_after_is_seconds_or_a_time_by_the_servers_clock() {
        let wait = |value| retry_after(&headers(&[("retry-after", value), ("date", "Sat, 25 Aug 2012 23:34:45 GMT")]));
        assert_eq!(wait("3"), Some(Duration::from_secs(3)));
        assert_eq!(wait("Sat, 25 Aug 2012 23:34:52 GMT"), Some(Duration::from_secs(7)));
        assert_eq!(wait("18446744073709551615"), Some(MAX_RETRY_AFTER));
        assert_eq!(wait("-1"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_warning_survives_quoting(texts in prop::collection::vec(r#"[ -~é]{1,20}"#, 0..4)) {
            let quote = |text: &String| format!(r#"299 - "{}""#, text.replace('\\', r"\\").replace('"', r#"\""#));
            let joined = texts.iter().map(quote).collect::<Vec<_>>().join(", ");
            prop_assert_eq!(warnings(&headers(&[("warning", &joined)])), texts);
        }

        #[test]
        fn arbitrary_headers_are_read_within_bounds(value in r#"[299 "\\,-]{0,30}|\PC*"#) {
            let headers = headers(&[("warning", &value), ("retry-after", &value), ("date", &value)]);
            prop_assert!(warnings(&headers).concat().len() <= value.len());
            prop_assert!(retry_after(&headers) <= Some(MAX_RETRY_AFTER));
        }
    }
}
