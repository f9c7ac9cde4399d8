//! Masks secrets: the values that rolltop has read from Secrets, and those that it guesses by their key or their shape.

mod known;
mod names;
mod printed;
mod rules;

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use known::Known;
use names::{KEYED, is_reference, only_counts, words};
pub use names::{is_secret_flag, names_secret};
pub use printed::PrintedObjects;
use rules::TextKind;
pub use rules::is_mask;

pub const MASK: &str = "<masked>";
/// Shorter secrets are not searched for in other text, since they would match inside ordinary words.
const MIN_SEARCHED: usize = 6;

static SHOWN: AtomicBool = AtomicBool::new(false);

/// Given a string or a number, its path, and whether it looks secret.
type Visitor<'a> = dyn FnMut(&[&str], &mut Value, bool) + 'a;

/// For `--show-secrets`: from now on nothing is masked for display. Recordings are masked all the same.
pub fn show() {
    SHOWN.store(true, Ordering::Relaxed);
}

pub fn shown() -> bool {
    SHOWN.load(Ordering::Relaxed)
}

#[cfg(not(test))]
fn with_known<T>(action: impl FnOnce(&mut Known) -> T) -> T {
    use std::sync::{LazyLock, Mutex, PoisonError};
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    action(&mut KNOWN.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Each test has its own thread, and must not see another's secrets.
#[cfg(test)]
fn with_known<T>(action: impl FnOnce(&mut Known) -> T) -> T {
    thread_local!(static KNOWN: std::cell::RefCell<Known> = Default::default());
    KNOWN.with_borrow_mut(action)
}

/// From now on, every text that quotes this value is masked, on screen and in recordings.
pub fn learn(value: &str) {
    with_known(|known| known.learn(value.as_bytes()));
}

/// Learns the values of a Secret. Of any other object, it keeps the name readable. Call it on whatever is read whole.
pub fn learn_object(object: &Value) {
    ["name", "namespace"].iter().filter_map(|field| object["metadata"][field].as_str()).for_each(keep_readable);
    if object["kind"] != "Secret" {
        return;
    }
    // A chart may have forgotten to quote a number, or to encode a value. The API server's error then quotes it.
    let text = |(_, value): (_, &Value)| value.as_str().map_or_else(|| value.to_string(), String::from);
    let values = |field| object[field].as_object().into_iter().flatten().map(text);
    values("stringData").for_each(|value| learn(&value));
    for value in values("data") {
        let decoded = BASE64_STANDARD.decode(&value).unwrap_or_else(|_| value.into());
        with_known(|known| known.learn(&decoded));
    }
}

/// Learns the values in a pod template that look secret, since its programs may repeat them without their names.
pub fn learn_template(mut template: Value) {
    visit(&[], &mut template, &mut |path, value, is_secret| {
        let text = value.as_str().unwrap_or_default();
        match path {
            _ if is_secret => learn_setting(text),
            [.., "image" | "name" | "secretName" | "claimName" | "serviceAccountName"] | [.., "labels", _] => {
                keep_readable(text)
            }
            _ => {}
        }
    });
}

/// Learns a setting that looks secret. Of a URL or a script, only the secret parts are learned.
pub fn learn_setting(text: &str) {
    match rules::find(text, TextKind::Value) {
        parts if parts.is_empty() => learn(text),
        parts => parts.into_iter().for_each(|part| learn(&text[part])),
    }
}

/// Whether a text quotes a value that was learned.
pub fn quotes_known(text: &str) -> bool {
    with_known(|known| !known.find(text).is_empty())
}

/// A Secret may hold the name of a database or a namespace. That name, and any part of it, is never masked.
pub fn keep_readable(name: &str) {
    with_known(|known| known.keep_readable(name));
}

/// A message or a log line, for display.
pub fn mask(text: &str) -> Cow<'_, str> {
    if shown() { text.into() } else { replace(text, |_| MASK.into()) }
}

/// Replaces each secret in a message.
pub fn replace(text: &str, mask: impl Fn(&str) -> String) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    let mut ranges = rules::find(&text, TextKind::Message);
    ranges.extend(with_known(|known| known.find(&text)));
    for range in rules::merged(ranges).into_iter().rev() {
        let masked = mask(&text[range.clone()]);
        text.to_mut().replace_range(range, &masked);
    }
    text
}

/// Whether anything in a text is masked, on screen or in a recording.
pub fn has_mask(text: &str) -> bool {
    text.contains(MASK) || text.contains("[masked-")
}

/// Whether a value holds a secret, whatever its key.
pub fn looks_secret(value: &str) -> bool {
    !rules::find(value, TextKind::Value).is_empty()
}

/// A template or other values, for display.
pub fn masked(value: Value) -> Value {
    if shown() { value } else { masked_at(&[], value) }
}

/// The value at `path`, masked even under `--show-secrets`.
pub fn masked_at(path: &[&str], mut value: Value) -> Value {
    visit(path, &mut value, &mut |path, value, secret| match value.as_str() {
        // A recording's mask says more: it tells equal values from different ones.
        Some(text) if is_mask(text) => {}
        _ if secret => *value = MASK.into(),
        Some(text) if path.last() != Some(&"image") => *value = mask_value(text).into(),
        _ => {}
    });
    value
}

/// A value that is not secret as a whole, masked even under `--show-secrets`. One with several lines may be a file.
pub fn mask_value(text: &str) -> String {
    let text = replace(text, |_| MASK.into());
    match text.split('\n').collect::<Vec<_>>().as_slice() {
        [_] => text.into(),
        lines => (0..lines.len()).map(|at| mask_line_of_file(lines, at)).collect::<Vec<_>>().join("\n"),
    }
}

/// A line of a config file, masked even under `--show-secrets`. Its syntax is unknown, so whatever follows a word that
/// names a secret is masked, and so are the values in a block under such a word.
pub fn mask_line_of_file(lines: &[&str], at: usize) -> String {
    let line = lines.get(at).copied().unwrap_or_default();
    let is_separator = |c: char| !c.is_alphanumeric() && !"_-.".contains(c);
    let sounds_secret = |word: &str| names_secret(word) || word.starts_with("secure");
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut depth = indent(line);
    let mut is_inside = false;
    for above in lines.iter().take(at).rev().filter(|above| !above.trim().is_empty()) {
        if depth == 0 || is_inside {
            break;
        }
        is_inside = indent(above) < depth && above.split(is_separator).any(sounds_secret);
        depth = depth.min(indent(above));
    }
    let pieces = line.split_inclusive(is_separator);
    let name = pieces.clone().position(|piece| {
        let word = piece.trim_end_matches(is_separator);
        sounds_secret(word) || is_inside && !word.is_empty()
    });
    let kept: String = pieces.take(name.map_or(usize::MAX, |at| at + 1)).collect();
    let value = line[kept.len()..].trim_start_matches([' ', '=', ':']);
    match replace(&line[..line.len() - value.len()], |_| MASK.into()) {
        start if !value.is_empty() => format!("{start}{MASK}"),
        _ if is_inside && !line.ends_with(':') => format!("{}{MASK}", &line[..indent(line)]),
        whole => whole.into(),
    }
}

/// Whether a field is secret by its neighbours: a Secret's data, or the value of a variable called `PASSWORD`.
pub fn is_secret_field(object: &Value, field: &str) -> bool {
    match field {
        "data" | "stringData" => object["kind"] == "Secret",
        "value" => ["name", "key"].iter().filter_map(|label| object[label].as_str()).any(names_secret),
        _ => false,
    }
}

/// Calls `each` on every string and number in the value at `path`.
pub fn visit(path: &[&str], value: &mut Value, each: &mut Visitor) {
    let inside = (1..path.len()).filter_map(|n| path.get(..n)).fold(false, within_secret);
    descend(path, value, inside, each);
}

/// `inside` is whether the value's parent looks secret.
fn descend(path: &[&str], value: &mut Value, inside: bool, each: &mut Visitor) {
    let key = path.last().copied().unwrap_or_default();
    match value {
        Value::Object(map) => {
            let inside = within_secret(inside, path);
            let is_secret = map.get("kind").is_some_and(|kind| kind == "Secret");
            let named = ["name", "key"].iter().filter_map(|label| map.get(*label)?.as_str()).any(names_secret);
            for (key, value) in map {
                let holds = is_secret && matches!(key.as_str(), "data" | "stringData");
                if holds && let Some(data) = value.as_object_mut() {
                    data.iter_mut().for_each(|(name, value)| each(&[path, &[key, name]].concat(), value, true));
                } else {
                    descend(&[path, &[key]].concat(), value, inside || holds || named && key == "value", each);
                }
            }
        }
        Value::Array(items) => {
            // As in `[--password, hunter2]`.
            let mut after_flag = false;
            for item in items {
                let is_flag = item.as_str().is_some_and(is_secret_flag);
                descend(path, item, inside || after_flag, each);
                after_flag = is_flag;
            }
        }
        Value::Null | Value::Bool(_) => {}
        _ if *value == "" => {}
        _ => {
            let is_key =
                matches!(path, [.., of, "key"] if words(of).last().is_some_and(|of| KEYED.contains(&of.as_str())));
            let by_key = names_secret(key) || is_key || inside && !is_reference(&words(key));
            let secret = by_key && !is_harmless(path, value) || value.as_str().is_some_and(looks_secret);
            each(path, value, secret);
        }
    }
}

/// What only sounds secret: `maxTokens: 4096`, and the names of a Secret's keys in the common charts.
fn is_harmless(path: &[&str], value: &Value) -> bool {
    match path {
        [.., "secretKeys", key] if key.ends_with("PasswordKey") => true,
        [.., key] => {
            let is_number = value.is_number() || value.as_str().is_some_and(|text| text.parse::<u32>().is_ok());
            is_number && only_counts(key)
        }
        [] => false,
    }
}

/// Whether everything in the map at `path` is secret. A map named `auth` also holds user names and switches.
fn within_secret(inside: bool, path: &[&str]) -> bool {
    match path {
        [.., "volumes" | "sources", "secret"] => false,
        [.., key] if is_reference(&words(key)) => false,
        [.., key] if words(key).concat().ends_with("basicauth") => true,
        [.., key] => inside || names_secret(key) && words(key).last().is_some_and(|word| !word.starts_with("auth")),
        [] => inside,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_hidden_by_key_and_by_shape() {
        let values = json!({
            "dbPassword": "S1", "API_KEY": "S1", "auth": {"pass": "S1"}, "secrets": {"db": ["S1"]}, "pin_token": 4711,
            "env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "S1"}], "args": ["--token=S1", "--password", "S1"],
            "url": "postgres://app:S1@db/x", "config": "user = a\npassword = S1\n", "tls": "-----BEGIN PRIVATE KEY-----S1",
            "hook": "https://hooks.example/S1aB3dE5fG7hI9jK1lM3nO5pQ7r", "json": r#"{"clientSecret":"S1"}"#,
            "extra": [{"kind": "Secret", "data": {"name": "S1"}}],
            "api": {"key": "S1"}, "imagePullSecretPassword": "S1", "dbpass": "S1", "licensekey": "S1", "basicAuth": {"admin": "S1"},
            "command": ["sh", "-c", "mysql --password S1"], "redis": ["--requirepass", "S1"], "db": "app:S1@tcp(db:3306)/shop",
            "MAX_MIND_LICENSE_KEY": "S1", "minIOSecretKey": "S1", "passwords": {"max": "S1"}, "PASSWORD_KEY": "S1",
        });
        let masked = masked(values).to_string();
        assert!(!masked.contains("S1") && !masked.contains("4711"), "{masked}");
    }

    #[test]
    fn a_templates_secret_is_masked_where_a_log_repeats_it() {
        let env = [("DB_PASSWORD", "swordfish"), ("URL", "db://a:hunter2@b"), ("ADMIN_PASSWORD", "postgres")];
        let env = env.map(|(name, value)| json!({"name": name, "value": value}));
        learn_template(json!({"image": "postgres:16", "env": env}));
        let log = mask("postgres refused swordfish and hunter2, then swordfi…");
        assert_eq!(log, "postgres refused <masked> and <masked>, then <masked>…");
    }

    #[test]
    fn references_and_ordinary_values_stay() {
        let values = json!({
            "existingSecret": "db", "secretName": "tls", "imagePullSecrets": [{"name": "hub"}], "password": "",
            "tolerations": [{"key": "gpu", "value": "yes"}], "topologyKey": "zone", "auth": {"enabled": true, "user": "app"},
            "image": "registry:5000/external-secrets:v1@sha256:0123456789abcdef0123456789abcdef", "bypass": "x",
            "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
            "volumes": [{"secret": {"secretName": "a", "items": [{"key": "k", "path": "p"}]}}],
            "valkey": {"port": 1}, "maxTokens": 4096, "secretKeys": {"userPasswordKey": "password"}, "script": "run --auth --fast",
        });
        assert_eq!(masked(values.clone()), values);
    }
}
