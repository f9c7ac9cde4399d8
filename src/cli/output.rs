//! The only way that commands print. Everything is cleaned on its way out, and what looks secret is masked.

use std::io::{self, Write};
use std::sync::LazyLock;

use serde::Serialize;

use crate::document::Document;
use crate::document::line::Line;
use crate::{secret, text};

/// The fields of JSON output that hold names, codes and commands, which masking never alters.
const NEVER_MASKED: [&str; 6] = ["code", "command", "kind", "name", "namespace", "state"];

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Output {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t, value_name = "FORMAT")]
    pub format: Format,
}

/// A result, on stdout.
pub fn document(document: &Document) -> io::Result<()> {
    print_verbatim(&document.text())
}

/// A document that is not a result, on stderr.
pub fn note_document(document: &Document) {
    let _ = writeln!(io::stderr(), "{}", harmless(document.text()));
}

/// A result that is plain text, on stdout.
pub fn print(lines: &str) -> io::Result<()> {
    print_verbatim(&mask_lines(lines))
}

/// A result that the caller has masked already, or that must not change.
pub fn print_verbatim(lines: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", harmless(text::clean_lines(lines)))
}

pub fn is_under_github_actions() -> bool {
    static IS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("GITHUB_ACTIONS").is_some_and(|it| it == "true"));
    *IS
}

/// GitHub's runner obeys a line that starts with `::`, and `##[` anywhere. A pod's log must not give it orders.
fn harmless(text: String) -> String {
    if !is_under_github_actions() {
        return text;
    }
    let line =
        |line: &str| if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line.into() };
    text.replace("##[", "## [").split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// An order of rolltop's own to that runner. It goes to stderr, since stdout may hold JSON.
pub fn workflow_command(command: &str, message: &str) {
    let _ = writeln!(io::stderr(), "::{}::{}", text::clean(command), text::clean(message));
}

/// A result as one line of JSON, on stdout.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    print_verbatim(&text::clean_json(&mask_json(&serde_json::to_string(value)?)?))
}

/// JSON that the caller has masked already.
pub fn json_verbatim(value: &impl Serialize) -> io::Result<()> {
    print_verbatim(&text::clean_json(&serde_json::to_string(value)?))
}

/// Anything that is not a result, on stderr.
pub fn note(lines: &str) {
    let _ = writeln!(io::stderr(), "{}", harmless(text::clean_lines(&mask_lines(lines))));
}

/// A report as JSON with its schema's number, or as lines. The caller masks the JSON: Helm values are masked by their keys.
pub fn report<T: Serialize>(output: Output, report: &T, lines: impl FnOnce() -> Vec<Line>) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: u8,
        #[serde(flatten)]
        report: &'a T,
    }
    match output.format {
        Format::Json => json_verbatim(&Versioned { schema: 1, report }),
        Format::Text => document(&lines().into_iter().collect()),
    }
}

fn mask_lines(lines: &str) -> String {
    lines.split('\n').map(secret::mask).collect::<Vec<_>>().join("\n")
}

/// Masks inside each string. Going through a `Value` would sort the fields.
fn mask_json(mut json: &str) -> serde_json::Result<String> {
    let mut masked = String::with_capacity(json.len());
    let mut previous = String::new();
    while let Some(start) = json.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&json[start..]).into_iter::<String>();
        let string = strings.next().transpose()?.unwrap_or_default();
        let (between, rest) = (&json[..start], &json[start + strings.byte_offset()..]);
        let stays = rest.starts_with(':') || between == ":" && NEVER_MASKED.contains(&previous.as_str());
        masked += between;
        masked += &serde_json::to_string(&if stays { string.as_str().into() } else { secret::mask(&string) })?;
        (json, previous) = (rest, string);
    }
    Ok(masked + json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_names_and_codes_stay_even_if_a_secret_holds_them() {
        ["summary", "crash-loop"].into_iter().for_each(secret::learn);
        let masked = mask_json(r#"{"code":"crash-loop","summary":"a crash-loop"}"#).unwrap();
        assert_eq!(masked, r#"{"code":"crash-loop","summary":"a <masked>"}"#);
    }

    #[test]
    fn masked_json_keeps_its_shape() {
        let json = r#"{"z":["said \"password=a\\b\"",1],"a":"\n"}"#;
        assert_eq!(mask_json(json).unwrap(), r#"{"z":["said \"password=<masked>\"",1],"a":"\n"}"#);
    }
}
