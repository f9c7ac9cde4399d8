//! Hides values that look secret, by their key or by their shape, and wherever else they turn up.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::manifest::{self, Document};
use super::tree::{self, Table};
use crate::yaml;

pub const MASK: &str = "<masked>";

/// Secrets shorter than this are hidden only as whole values, since they would match inside ordinary words.
const MIN_SEARCHED: usize = 6;

const SECRET_PARTS: [&str; 10] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "apikey",
    "privatekey",
    "connectionstring",
    "dockerconfig",
];
const SECRET_WORDS: [&str; 9] = ["pass", "pwd", "pw", "dsn", "salt", "auth", "authorization", "cookie", "creds"];
/// Last words of keys that refer to a secret, or describe one, and do not hold it.
const REFERENCES: [&str; 10] =
    ["name", "names", "ref", "path", "file", "enabled", "namespace", "type", "seconds", "mode"];
const PLAIN_KEYS: [&str; 5] = ["topology", "label", "public", "sort", "partition"];
const TOKEN_PREFIXES: [&str; 12] =
    ["AKIA", "ASIA", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk_live_", "sk-", "AIza", "eyJ"];

#[derive(Default)]
pub struct Masker {
    show: bool,
    known: BTreeSet<String>,
}

impl Masker {
    pub fn new(show: bool) -> Self {
        Self { show, known: BTreeSet::new() }
    }

    /// Remembers the secrets among these values, to hide them under other keys and in manifests too.
    pub fn learn(&mut self, values: &Table) {
        let mut found = Vec::new();
        visit(&[], &mut tree::json(values), false, &mut |value, secret| {
            found.extend(value.as_str().filter(|text| secret && text.len() >= MIN_SEARCHED).map(String::from));
        });
        self.known.extend(found.into_iter().flat_map(|secret| [BASE64_STANDARD.encode(&secret), secret]));
    }

    /// The value at `path`, with its secrets hidden.
    pub fn value(&self, path: &[&str], mut value: Value) -> Value {
        if !self.show {
            let inside = (1..path.len()).filter_map(|n| path.get(..n)).fold(false, within_secret);
            visit(path, &mut value, inside, &mut |value, secret| {
                if secret || value.as_str().is_some_and(|text| self.holds_known(text)) {
                    *value = MASK.into();
                }
            });
        }
        value
    }

    /// Prose that may quote values, such as Helm's description of a failure.
    pub fn text(&self, text: &str) -> String {
        if self.show {
            return text.into();
        }
        let text = self.known.iter().rev().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        text.split(' ').map(|word| if looks_secret(word) { MASK } else { word }).collect::<Vec<_>>().join(" ")
    }

    /// A manifest as it was rendered, except that documents with secrets are written anew without them.
    pub fn manifest(&self, text: &str) -> String {
        if self.show {
            return text.into();
        }
        manifest::documents(text).map(|document| format!("---\n{}\n", self.document(&document).trim_end())).collect()
    }

    fn document(&self, document: &Document) -> String {
        let source = document.source().map(|source| format!("# Source: {source}\n")).unwrap_or_default();
        let Ok(Some(object)) = document.parse::<Value>() else {
            return format!("{source}# Not shown: it is empty, or cannot be checked for secrets.");
        };
        let masked = self.value(&[], object.clone());
        let comments_are_safe =
            document.0.lines().skip(1).filter_map(|line| line.split_once('#')).all(|(_, text)| !looks_secret(text));
        if masked == object && comments_are_safe && !self.holds_known(document.0) {
            return document.0.into();
        }
        format!("{source}{}", yaml::to_string(&masked))
    }

    fn holds_known(&self, text: &str) -> bool {
        self.known.iter().any(|secret| text.contains(secret))
    }
}

/// Calls `each` on every string and number, saying whether it looks secret. `inside` is whether its parent does.
fn visit(path: &[&str], value: &mut Value, inside: bool, each: &mut dyn FnMut(&mut Value, bool)) {
    let key = path.last().copied().unwrap_or_default();
    match value {
        Value::Object(map) => {
            let inside = within_secret(inside, path);
            let is_secret = map.get("kind").is_some_and(|kind| kind == "Secret");
            let named = ["name", "key"].iter().filter_map(|label| map.get(*label)?.as_str()).any(names_secret);
            for (key, value) in map {
                let holds = is_secret && matches!(key.as_str(), "data" | "stringData");
                if holds && let Some(data) = value.as_object_mut() {
                    data.values_mut().for_each(|value| each(value, true));
                } else {
                    visit(&[path, &[key]].concat(), value, inside || holds || named && key == "value", each);
                }
            }
        }
        Value::Array(items) => {
            // As in `[--password, hunter2]`.
            let mut after_flag = false;
            for item in items {
                let is_flag = item.as_str().is_some_and(|s| s.starts_with('-') && !s.contains('=') && names_secret(s));
                visit(path, item, inside || after_flag, each);
                after_flag = is_flag;
            }
        }
        Value::Null | Value::Bool(_) => {}
        _ if *value == "" => {}
        _ => {
            let by_key = names_secret(key) || inside && !is_reference(&words(key));
            let secret = by_key || value.as_str().is_some_and(looks_secret);
            each(value, secret);
        }
    }
}

/// Whether everything in the map at `path` is secret. A map named `auth` also holds user names and switches.
fn within_secret(inside: bool, path: &[&str]) -> bool {
    match path {
        [.., "volumes" | "sources", "secret"] => false,
        [.., key] if is_reference(&words(key)) => false,
        [.., key] => inside || names_secret(key) && words(key).last().is_some_and(|word| !word.starts_with("auth")),
        [] => inside,
    }
}

/// `dbPassword`, `DB_PASSWORD` and `db-password` all give `db`, `password`.
fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in key.chars() {
        if c.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_lowercase();
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn is_reference(words: &[String]) -> bool {
    words.last().is_some_and(|last| REFERENCES.contains(&last.as_str()))
        || words.first().is_some_and(|first| first == "existing" || first == "checksum")
        || words.concat().contains("pullsecret")
}

fn names_secret(key: &str) -> bool {
    let words = words(key);
    let joined = words.concat();
    let by_ending = match words.as_slice() {
        [.., kind, last] if last == "key" || last == "keys" => !PLAIN_KEYS.contains(&kind.as_str()),
        [.., last] => SECRET_WORDS.contains(&last.as_str()),
        [] => false,
    };
    !is_reference(&words) && (by_ending || SECRET_PARTS.iter().any(|part| joined.contains(part)))
}

fn looks_secret(text: &str) -> bool {
    let url_password = text.split("://").skip(1).any(|rest| {
        let authority = rest.split(char::is_whitespace).next().and_then(|url| url.split_once('@'));
        authority.is_some_and(|(user, _)| user.contains(':') || !user.contains('/') && user.len() >= 16)
    });
    let pieces: Vec<_> = text.split(['=', ':']).collect();
    let assigns = pieces.windows(2).any(|pair| {
        let [before, after] = pair else { return false };
        let name = before.trim_end_matches([' ', '"', '\'']).rsplit([' ', '\n', '&', '?', ';', ',', '/', '"']).next();
        // `vault-secrets:1.2` is an image, and `password: x` an assignment.
        let is_tag = !text.contains([' ', '=', '"', '\n']);
        !is_tag && name.is_some_and(names_secret) && !matches!(after.trim(), "" | "true" | "false")
    });
    let token = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+".contains(c)).any(|word| {
        let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
        let random = word.len() >= 24 && classes.iter().all(|class| word.bytes().filter(class).count() >= 3);
        random || word.len() >= 20 && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
    });
    url_password || assigns || token || text.contains("PRIVATE KEY-----") || text.starts_with("Bearer ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::helm::tree::{Source, SourceKind};

    #[test]
    fn secrets_are_hidden_by_key_and_by_shape() {
        let values = json!({
            "dbPassword": "S1", "API_KEY": "S1", "auth": {"pass": "S1"}, "secrets": {"db": ["S1"]}, "pin_token": 4711,
            "env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "S1"}], "args": ["--token=S1", "--password", "S1"],
            "url": "postgres://app:S1@db/x", "config": "user = a\npassword = S1\n", "tls": "-----BEGIN PRIVATE KEY-----S1",
            "hook": "https://hooks.example/S1aB3dE5fG7hI9jK1lM3nO5pQ7r", "json": r#"{"clientSecret":"S1"}"#,
            "extra": [{"kind": "Secret", "data": {"name": "S1"}}],
        });
        let masked = Masker::new(false).value(&[], values.clone()).to_string();
        assert!(!masked.contains("S1") && !masked.contains("4711"), "{masked}");
        assert_eq!(Masker::new(false).value(&["secrets", "db"], "x".into()), MASK);
        assert_eq!(Masker::new(true).value(&[], values.clone()), values);
    }

    #[test]
    fn references_and_ordinary_values_stay() {
        let values = json!({
            "existingSecret": "db", "secretName": "tls", "imagePullSecrets": [{"name": "hub"}], "password": "",
            "tolerations": [{"key": "gpu", "value": "yes"}], "topologyKey": "zone", "auth": {"enabled": true, "user": "app"},
            "image": "registry:5000/external-secrets:v1@sha256:0123456789abcdef0123456789abcdef", "bypass": "x",
            "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
            "volumes": [{"secret": {"secretName": "a", "items": [{"key": "k", "path": "p"}]}}],
        });
        assert_eq!(Masker::new(false).value(&[], values.clone()), values);
    }

    #[test]
    fn a_secret_is_followed_into_the_manifest() {
        let mut masker = Masker::new(false);
        let values = json!({"password": "hunter2"});
        masker.learn(&tree::table(values.as_object().unwrap(), &Source::new(SourceKind::File, "f")));
        let manifest =
            "---\n# Source: a\nz: 1\na: 2\n---\n# Source: b\nx: is hunter2\ny: aHVudGVyMg==\n---\nx: 1 # hunter2\n";
        let masked = masker.manifest(manifest);
        assert!(masked.starts_with("---\n# Source: a\nz: 1\na: 2\n---\n# Source: b\n"), "{masked}");
        assert!(!masked.contains("hunter2") && !masked.contains("aHVudGVyMg"), "{masked}");
        assert_eq!(masker.text("bad value hunter2"), "bad value <masked>");
    }
}
