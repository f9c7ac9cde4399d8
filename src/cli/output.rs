//! The only way that commands print. Everything is cleaned on its way out.

use std::io::{self, Write};

use serde::Serialize;

use crate::text;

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
pub fn print(lines: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::clean_lines(lines))
}

/// A result as one line of JSON, on stdout.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::clean_json(&serde_json::to_string(value)?))
}

/// Anything that is not a result, on stderr.
pub fn note(lines: &str) {
    let _ = writeln!(io::stderr(), "{}", text::clean_lines(lines));
}

/// A report as JSON with its schema's number, or as lines that no text inside them can break.
pub fn report<T: Serialize>(output: Output, report: &T, lines: impl FnOnce() -> Vec<String>) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: u8,
        #[serde(flatten)]
        report: &'a T,
    }
    match output.format {
        Format::Json => json(&Versioned { schema: 1, report }),
        Format::Text => print(&lines().iter().map(|line| text::clean(line)).collect::<Vec<_>>().join("\n")),
    }
}
