//! Hides a release's secret values, wherever they turn up.

use std::collections::BTreeSet;

use serde_json::Value;

use super::manifest::{self, Document};
use super::tree::{self, Table};
use crate::rollout::model::diff::written;
use crate::secret::{self, MASK, looks_secret};
use crate::yaml;

/// Secrets shorter than this are hidden only where they stand, or a PIN of 1 would hide the replicas.
const MIN_FOLLOWED: usize = 4;

#[derive(Default)]
pub struct Masker {
    /// These are masked where another value equals them, even if they are too short or common to be searched for.
    known: BTreeSet<String>,
    /// For a value that is secret only by its neighbours, and is shown without them.
    places: BTreeSet<String>,
}

impl Masker {
    /// Remembers the secrets among these values, to hide them under other keys and in manifests too.
    pub fn learn(&mut self, values: &Table) {
        secret::visit(&[], &mut tree::json(values), &mut |path, value, secret| {
            let text = written(value);
            self.places.extend(secret.then(|| tree::key(path)));
            if secret && text.len() >= MIN_FOLLOWED {
                secret::learn_setting(&text);
                self.known.insert(text);
            }
        });
    }

    /// The value at `path`, with its secrets hidden.
    pub fn value(&self, path: &[&str], mut value: Value) -> Value {
        if secret::shown() {
            return value;
        }
        let placed = !value.is_array() && !value.is_object() && self.places.contains(&tree::key(path));
        secret::visit(path, &mut value, &mut |path, value, secret| {
            // A password of `postgres` must not hide which image runs.
            let repeats = |text: String| {
                path.last() != Some(&"image") && (self.known.contains(&text) || secret::quotes_known(&text))
            };
            if secret || placed || repeats(written(value)) {
                *value = MASK.into();
            } else if let Some(text) = value.as_str() {
                *value = secret::mask_value(text).into();
            }
        });
        value
    }

    /// Prose that may quote values, such as Helm's description of a failure. It is masked even under `--show-secrets`.
    pub fn text(&self, text: &str) -> String {
        secret::replace(text, |_| MASK.into()).into()
    }

    /// A manifest as it was rendered, except that documents with secrets are written anew without them.
    pub fn manifest(&self, text: &str) -> String {
        if secret::shown() {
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
        if masked == object && comments_are_safe && !secret::quotes_known(document.0) {
            return document.0.into();
        }
        format!("{source}{}", yaml::to_string(&masked))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::helm::tree::{Source, SourceKind};

    fn knowing(values: Value) -> Masker {
        let mut masker = Masker::default();
        masker.learn(&tree::table(values.as_object().unwrap(), &Source::new(SourceKind::File, "f")));
        masker
    }

    #[test]
    fn a_secret_is_hidden_in_any_form_and_on_its_own() {
        let masker = knowing(json!({
            "password": 12345678, "token": "87654321", "apiKey": "abc12", "pass": "postgres", "pin": {"name": "PASSWORD", "value": 1},
        }));
        for copy in [json!("db/12345678"), json!(87654321), json!("abc12")] {
            assert_eq!(masker.value(&["other"], copy), MASK);
        }
        assert_eq!(masker.value(&["pin", "value"], 1.into()), MASK);
        assert_eq!(masker.value(&["secrets", "db"], "x".into()), MASK);
        assert_eq!(masker.value(&["replicas"], 1.into()), 1);
        assert_eq!(masker.value(&["image"], "postgres:16".into()), "postgres:16");
    }

    #[test]
    fn a_secret_is_followed_into_the_manifest() {
        let masker = knowing(json!({"password": "hunter2"}));
        let manifest =
            "---\n# Source: a\nz: 1\na: 2\n---\n# Source: b\nx: is hunter2\ny: aHVudGVyMg==\n---\nx: 1 # hunter2\n";
        let masked = masker.manifest(manifest);
        assert!(masked.starts_with("---\n# Source: a\nz: 1\na: 2\n---\n# Source: b\n"), "{masked}");
        assert!(!masked.contains("hunter2") && !masked.contains("aHVudGVyMg"), "{masked}");
        assert_eq!(masker.text("bad value hunter2"), "bad value <masked>");
    }
}
