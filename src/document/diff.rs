//! Changes and objects as lines. Secrets are masked in them, and can be revealed.

use serde_json::Value;
use similar::DiffTag;

use super::line::{Ink, Line, line};
use crate::rollout::model::diff::{FieldChange, align};
use crate::rollout::model::template::Template;
use crate::secret::{self, MASK};
use crate::yaml;

/// How many unchanged lines stand around a change.
const CONTEXT: usize = 2;
/// Stands in for a secret while an object is written as YAML. Its number follows.
const PLACEHOLDER: &str = "rolltop-masked-value-";

/// `DB_HOST: db → db-new`.
pub fn field(change: &FieldChange) -> Line {
    let (masked, revealed) = (secret::mask(&change.to_string()).into_owned(), change.revealed());
    let revealed = if change.line_count > 0 { &masked } else { &revealed };
    Line::default().hang().and_hiding(Ink::Plain, &masked, revealed).with_new_values()
}

/// The changed lines of a file.
pub fn file_lines(change: &FieldChange) -> impl Iterator<Item = Line> {
    change.lines.iter().filter(|_| change.line_count > 0).map(|changed| {
        let (ink, sign) = if changed.is_added { (Ink::Good, "  + ") } else { (Ink::Bad, "  - ") };
        line(ink, sign).hang().and_hiding(ink, &changed.masked, &changed.revealed)
    })
}

/// An object's YAML, line for line with its secrets and without them.
struct Yaml {
    masked: Vec<String>,
    revealed: Vec<String>,
}

impl Yaml {
    fn of(mut object: Value) -> Self {
        let mut secrets = Vec::new();
        secret::visit(&[], &mut object, &mut |_, value, is_secret| {
            let holds_secret = |text: &str| secret::mask_value(text) != text;
            let is_secret = is_secret || value.as_str().is_some_and(|text| text.contains('\n') && holds_secret(text));
            if is_secret && !secret::shown() && !value.as_str().is_some_and(secret::is_mask) {
                secrets.push(std::mem::replace(value, format!("{PLACEHOLDER}{}", secrets.len()).into()));
            }
        });
        let text = yaml::to_string(&object);
        let both = |line: &str| {
            let secret = line
                .rsplit_once(PLACEHOLDER)
                .and_then(|(key, at)| Some((key, secrets.get(at.parse::<usize>().ok()?)?)));
            match secret {
                Some((key, value)) => (format!("{key}{MASK}"), format!("{key}{value}")),
                None => (secret::mask(line).into_owned(), line.to_owned()),
            }
        };
        let (masked, revealed) = text.lines().map(both).unzip();
        Self { masked, revealed }
    }

    /// What makes two lines the same. A masked value counts with the name above it, so that a swap of two shows.
    fn identities(&self) -> Vec<(&String, Option<&String>)> {
        let name = |at: usize| self.get(at.checked_sub(1)).filter(|_| self.masked[at].ends_with("value: <masked>"));
        self.revealed.iter().enumerate().map(|(at, line)| (line, name(at))).collect()
    }

    /// The keys that enclose a line: `spec › containers › env`.
    fn place(&self, at: usize) -> Option<String> {
        let depth = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
        let (mut within, mut keys) = (depth(self.masked.get(at)?), Vec::new());
        for line in self.masked.iter().take(at).rev() {
            if depth(line) < within {
                within = depth(line);
                keys.insert(0, line.trim_start_matches([' ', '-']).split(':').next().unwrap_or_default());
            }
        }
        (!keys.is_empty()).then(|| keys.join(" › "))
    }

    /// `other` is the line that this one replaces, or that replaces it.
    fn signed(&self, at: usize, ink: Ink, other: Option<&String>) -> Line {
        let sign = match ink {
            Ink::Bad => "- ",
            Ink::Good => "+ ",
            _ => "  ",
        };
        let (start, masked, revealed) = (line(ink, sign).hang(), &self.masked[at], &self.revealed[at]);
        match other {
            Some(other) if other == masked && ink == Ink::Good => {
                start.and_hiding(ink, &masked.replace(MASK, "<masked, different>"), revealed)
            }
            Some(other) if masked == revealed => {
                let [before, changed, after] = differing_words(masked, other);
                start.and_verbatim(ink, before).and_marked(ink, changed).and_verbatim(ink, after)
            }
            _ => start.and_hiding(ink, masked, revealed),
        }
    }

    fn get(&self, at: Option<usize>) -> Option<&String> {
        self.masked.get(at?)
    }
}

/// The words that `text` shares with `other` at its start, those between, and those that it shares at its end.
fn differing_words<'a>(text: &'a str, other: &str) -> [&'a str; 3] {
    let same = |(word, other): (&str, &str)| (word == other).then_some(word.len());
    let start = text.split_inclusive(' ').zip(other.split_inclusive(' ')).map_while(same).sum();
    let ((before, rest), other) = (text.split_at(start), &other[start..]);
    let end: usize = rest.split_inclusive(' ').rev().zip(other.split_inclusive(' ').rev()).map_while(same).sum();
    let (changed, after) = rest.split_at(rest.len() - end);
    // Two lines that share only their indent are different lines.
    if before.trim_matches([' ', '-']).is_empty() { [text, "", ""] } else { [before, changed, after] }
}

/// An object as YAML, with its keys set apart from their values.
pub fn yaml(object: Value) -> Vec<Line> {
    styled(Yaml::of(object))
}

/// The same for YAML that has been masked already.
pub fn masked_yaml(text: &str) -> Vec<Line> {
    let lines: Vec<_> = text.lines().map(String::from).collect();
    styled(Yaml { masked: lines.clone(), revealed: lines })
}

fn styled(Yaml { masked, revealed }: Yaml) -> Vec<Line> {
    let key_ends = yaml::key_ends(&revealed.join("\n"));
    let styled = |(number, (masked, revealed)): (usize, (&String, &String))| {
        let end = key_ends.get(&number).and_then(|column| masked.char_indices().nth(*column));
        let (key, value) = masked.split_at(end.map_or(0, |(at, _)| at));
        Line::default().and_verbatim(Ink::Accent, key).and_hiding(
            Ink::Plain,
            value,
            revealed.strip_prefix(key).unwrap_or(value),
        )
    };
    masked.iter().zip(&revealed).enumerate().map(styled).collect()
}

/// The changed lines of two pod templates' YAML, with the lines around them. Empty where they are the same.
pub fn templates(from: &Template, to: &Template) -> Vec<Line> {
    [from, to].into_iter().for_each(Template::learn_secrets);
    let (old, new) = (Yaml::of(from.plain()), Yaml::of(to.plain()));
    let mut lines = Vec::new();
    for hunk in similar::group_diff_ops(align(&old.identities(), &new.identities()), CONTEXT) {
        let place = hunk.iter().find_map(|run| match run.tag() {
            DiffTag::Equal => None,
            DiffTag::Insert => new.place(run.new_range().start),
            _ => old.place(run.old_range().start),
        });
        lines.extend(place.map(|place| line(Ink::Faint, "@ ").hang().and(Ink::Faint, place)));
        for (tag, removed, added) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                lines.extend(added.map(|at| new.signed(at, Ink::Plain, None)));
                continue;
            }
            let (mut replaced, mut replacing) = (removed.clone(), added.clone());
            lines.extend(removed.map(|at| old.signed(at, Ink::Bad, new.get(replacing.next()))));
            lines.extend(added.map(|at| new.signed(at, Ink::Good, old.get(replaced.next()))));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn between(old: Value, new: Value) -> Vec<Line> {
        let template = |container| Template::new(json!({"spec": {"containers": [container]}}));
        templates(&template(old), &template(new))
    }

    #[test]
    fn a_diff_shows_that_a_secret_changed_and_not_what_it_is() {
        let with = |password, level| json!({"env": [{"name": "DB_PASSWORD", "value": password}, {"name": "LEVEL", "value": level}]});
        let lines = between(with("hunter2", "info"), with("hunter3", "debug"));
        let text: String = lines.iter().map(Line::text).collect();
        assert!(!text.contains("hunter") && text.contains("<masked, different>") && text.contains("debug"), "{text}");
        assert!(lines.iter().any(|line| line.revealed().text().ends_with("value: \"hunter3\"")));
    }

    #[test]
    fn secrets_that_change_places_both_show_as_changed() {
        let with = |new, old| json!({"env": [{"name": "SIGNING_KEY", "value": new}, {"name": "OLD_SIGNING_KEY", "value": old}]});
        let lines = between(with("a", "b"), with("b", "a"));
        assert_eq!(lines.iter().filter(|line| line.text().contains("<masked, different>")).count(), 2);
    }

    #[test]
    fn shows_where_a_change_is_and_which_part_differs() {
        let with = |image| json!({"args": ["a", "b"], "command": ["c", "d"], "image": image, "name": "app"});
        let lines = between(with("api:1"), with("api:2"));
        assert_eq!(lines[0].text(), "@ spec › containers");
        let marked: Vec<_> =
            lines.iter().flat_map(Line::spans).filter(|span| span.marked).map(|it| it.text()).collect();
        assert_eq!(marked, ["api:1", "api:2"]);
        assert_eq!(between(with("a"), with("a")), []);
    }
}
