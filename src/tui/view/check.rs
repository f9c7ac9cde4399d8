//! The results of `--check` over time, under the chart of pods.

use chrono::TimeDelta;

use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::rollout::diagnosis::check::Check;

/// `check ✓`, with its latest result.
pub fn label(check: &Check) -> Line {
    let label = line(Ink::Plain, "check ");
    match check.passed() {
        Some(true) => label.and(Ink::Good, "✓"),
        Some(false) => label.and(Ink::Bad, "✗"),
        None => label.and(Ink::Faint, "…"),
    }
}

/// The `window` up to `now`. A result lasts until the next, and a column shows any failure in it.
pub fn strip(check: &Check, now: Time, window: TimeDelta, columns: usize) -> Line {
    let results = &check.checks.results;
    let edge = |column: usize| now - window + window / columns.max(1) as i32 * column as i32;
    let ended_by = |column: usize| results.partition_point(|result| result.ended <= edge(column));
    (0..columns).fold(Line::default(), |strip, column| {
        let end = if column + 1 == columns { results.len() } else { ended_by(column + 1) };
        let start = ended_by(column).saturating_sub(1).min(end);
        match results.range(start..end).map(|result| result.passed).min() {
            Some(true) => strip.and(Ink::Good, "─"),
            Some(false) => strip.and(Ink::Bad, "✗"),
            None => strip.and(Ink::Plain, " "),
        }
    })
}
