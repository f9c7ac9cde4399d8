//! A change as people see it: short, and with its secrets masked.

use std::fmt;

use serde_json::Value;
use similar::DiffTag;

use super::{Change, align, written};
use crate::rollout::Name;
use crate::rollout::model::difference::short_image;
use crate::rollout::model::shape::api_shape;
use crate::secret::{self, MASK};
use crate::text::{clip, count};

const VALUE_WIDTH: usize = 60;
const MOST_LINES: usize = 200;
/// A key of a ConfigMap that ends like this holds a file, even if that has one line.
const FILE_ENDINGS: &str =
    "cfg cnf conf config env ini json key netrc npmrc pem pgpass properties sh toml xml yaml yml";

api_shape! {
    /// What is serialized of it holds no secret and no line of a file, so it can be recorded.
    struct FieldChange {
        key: String,
        /// None where the field is absent, and for a file.
        from: Option<String>,
        to: Option<String>,
        image: Option<[Name; 2]>,
        /// How many lines of a file differ.
        line_count: usize,
        /// Those lines, or else the whole values. They are for the dashboard and for `--show-secrets`.
        #[serde(skip)] lines: Vec<ChangedLine>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedLine {
    pub is_added: bool,
    pub masked: String,
    pub revealed: String,
}

/// Whether an annotation's name says that it holds a checksum.
pub fn is_checksum(name: &str) -> bool {
    ["checksum", "hash", "sha256"].iter().any(|word| name.to_lowercase().contains(word))
}

impl Change {
    /// The same change, with a path that begins this many steps further in.
    pub fn below(&self, steps: usize) -> Self {
        Self { path: self.path.skip(steps), ..self.clone() }
    }

    /// The old and the new value, masked even under `--show-secrets`.
    pub fn masked(&self) -> [Option<Value>; 2] {
        let fields: Vec<_> = self.path.fields().collect();
        let mask = |value: Value| if self.is_secret { MASK.into() } else { secret::masked_at(&fields, value) };
        [self.old.clone().map(mask), self.new.clone().map(mask)]
    }

    /// No guess finds every secret in a config file, so its lines are shown only where that was asked for.
    pub fn is_file(&self) -> bool {
        let has_file_name = matches!(self.path.names().as_slice(), ["data" | "binaryData", key]
            if key.rsplit_once('.').is_some_and(|(_, end)| FILE_ENDINGS.split(' ').any(|known| known == end)));
        let has_lines = |value: &Value| value.as_str().is_some_and(|text| text.contains('\n'));
        has_file_name || self.old.iter().chain(&self.new).any(has_lines)
    }

    /// The lines of a file that differ, and how many they are. A line that was replaced counts once.
    fn changed_lines(&self) -> (usize, Vec<ChangedLine>) {
        let texts = [&self.old, &self.new].map(|side| side.as_ref().map(written).unwrap_or_default());
        let [old, new] = texts.each_ref().map(|text| text.lines().collect::<Vec<_>>());
        let is_secret = self.is_secret || self.path.fields().next_back().is_some_and(secret::names_secret);
        let line = |file: &[&str], at: usize, is_added| ChangedLine {
            is_added,
            masked: if is_secret { MASK.into() } else { secret::mask_line_of_file(file, at) },
            revealed: file.get(at).copied().unwrap_or_default().into(),
        };
        let mut runs = align(&old, &new);
        runs.retain(|run| run.tag() != DiffTag::Equal);
        let lines = runs.iter().flat_map(|run| {
            run.old_range().map(|at| line(&old, at, false)).chain(run.new_range().map(|at| line(&new, at, true)))
        });
        let changed = runs.iter().map(|run| run.old_range().len().max(run.new_range().len())).sum();
        (changed, lines.take(MOST_LINES).collect())
    }
}

impl From<&Change> for FieldChange {
    fn from(change: &Change) -> Self {
        let mut field = Self { key: change.path.label(), ..Self::default() };
        if let ("image", Some(Value::String(from)), Some(Value::String(to))) = (&*field.key, &change.old, &change.new) {
            field.image = Some([from.into(), to.into()]);
        } else if change.is_reorder {
            field.key.insert_str(0, "the order of ");
        } else if change.is_file() {
            (field.line_count, field.lines) = change.changed_lines();
        // A short password can be found from its checksum.
        } else if !field.is_checksum() {
            let masked = change.masked().map(|side| side.as_ref().map(as_text));
            let sides = [(false, &change.old), (true, &change.new)].into_iter().zip(masked.clone());
            let lines = sides.filter_map(|((is_added, value), masked)| {
                Some(ChangedLine { is_added, masked: masked?, revealed: as_text(value.as_ref()?) })
            });
            field.lines = lines.collect();
            [field.from, field.to] = shortened(masked);
        }
        field
    }
}

/// An env variable is written as its value.
fn as_text(value: &Value) -> String {
    written(value.get("value").filter(|_| value.get("name").is_some()).unwrap_or(value))
}

/// Long values begin shortly before the place where they differ.
fn shortened(sides: [Option<String>; 2]) -> [Option<String>; 2] {
    let [from, to] = sides.each_ref().map(|side| side.as_deref().unwrap_or_default().chars());
    let same = from.zip(to).take_while(|(from, to)| from == to).count();
    let skipped = if same > VALUE_WIDTH * 2 / 3 && sides[0] != sides[1] { same - VALUE_WIDTH / 3 } else { 0 };
    sides.map(|side| {
        let rest: String = (skipped > 0).then_some('…').into_iter().chain(side?.chars().skip(skipped)).collect();
        Some(if rest.is_empty() { "\"\"".into() } else { clip(&rest, VALUE_WIDTH).into() })
    })
}

impl FieldChange {
    /// A chart puts a checksum on its pods so that they are replaced when their config changes.
    pub fn is_checksum(&self) -> bool {
        self.key.starts_with("annotation ") && is_checksum(&self.key)
    }

    /// As `Display` gives it without `--show-secrets`.
    pub fn masked(&self) -> String {
        self.with_values([self.from.clone(), self.to.clone()])
    }

    /// As `Display` gives it under `--show-secrets`.
    pub fn revealed(&self) -> String {
        let side = |is_added| {
            let lines = self.lines.iter().filter(|line| line.is_added == is_added);
            lines.map(|line| line.revealed.trim().to_owned()).reduce(|all, next| format!("{all}; {next}"))
        };
        if self.lines.iter().all(|line| self.line_count == 0 && line.masked == line.revealed) {
            return self.masked();
        }
        self.with_values([side(false), side(true)])
    }

    fn with_values(&self, values: [Option<String>; 2]) -> String {
        let key = &self.key;
        let is_item = key.strip_suffix(']').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit()));
        match (&self.image, values) {
            (Some([from, to]), _) if short_image(from) == short_image(to) => format!("{from} → {to}"),
            (Some([from, to]), _) => format!("{} → {}", short_image(from), short_image(to)),
            (_, [None, Some(to)]) => format!("{key}: {to} (new)"),
            (_, [Some(from), None]) if is_item || self.line_count > 0 => format!("{key}: {from} (removed)"),
            (_, [Some(_), None]) => format!("{key} removed"),
            (_, [Some(from), Some(to)]) if from != to => format!("{key}: {from} → {to}"),
            _ if self.line_count > 0 => format!("{key} changed in {}", count(self.line_count, "line")),
            // Both values are masked, or say nothing.
            _ => format!("{key} changed"),
        }
    }
}

/// `DB_HOST: db → db-new`, or `app.ini changed in 2 lines`.
impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&if secret::shown() { self.revealed() } else { self.masked() })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        FieldChange::from(self).fmt(f)
    }
}
