//! Measurements that decide whether a new revision is promoted.

use super::shape::codes;
use super::{Count, Name, Time, Uid};
use crate::text::count;

/// How many of a metric's latest values are shown.
const VALUES_SHOWN: usize = 3;

codes! {
    /// Declared from worst to best.
    enum Phase {
        Failed = "failed",
        /// The value could not be read.
        Error = "error",
        Inconclusive = "inconclusive",
        Running = "running",
        Successful = "successful",
    }
}

#[derive(Clone, Debug)]
pub struct Analysis {
    pub uid: Uid,
    pub name: Name,
    pub owner: Option<Uid>,
    /// The hash of the revision that it measures.
    pub hash: Name,
    /// The index of the step that started it, if one did.
    pub step: Option<usize>,
    pub created: Time,
    pub phase: Phase,
    pub message: String,
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: Name,
    pub phase: Phase,
    /// Its result decides nothing.
    pub is_dry_run: bool,
    pub success_condition: String,
    pub failure_condition: String,
    /// Those that have ended, oldest first. The controller keeps the last ten.
    pub measurements: Vec<Measurement>,
    /// How many more failures, or errors in a row, abort the release. None where there is no limit, or it is not known.
    pub failures_to_abort: Option<Count>,
    pub errors_to_abort: Option<Count>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    pub phase: Phase,
    pub value: String,
    pub message: String,
    pub at: Option<Time>,
}

impl Measurement {
    /// Prometheus gives one number as a list, with all of its digits.
    pub fn short_value(&self) -> String {
        let number = self.value.trim_start_matches('[').trim_end_matches(']').parse::<f64>();
        let rounded = number.and_then(|number| format!("{number:.5e}").parse::<f64>());
        rounded.map_or_else(|_| self.value.clone(), |number| number.to_string())
    }
}

impl Metric {
    pub fn last(&self, phase: Phase) -> Option<&Measurement> {
        self.measurements.iter().rfind(|measurement| measurement.phase == phase)
    }

    /// Its latest value has failed, and it goes on measuring.
    pub fn is_failing(&self) -> bool {
        let has_failed = self.measurements.last().is_some_and(|last| last.phase == Phase::Failed);
        has_failed && self.phase == Phase::Running && !self.is_dry_run
    }

    /// `needs result < 0.05`, or `fails if result > 0.1`.
    pub fn condition(&self) -> Option<String> {
        let parts = [("needs", &self.success_condition), ("fails if", &self.failure_condition)];
        let given = parts.into_iter().filter(|(_, condition)| !condition.trim().is_empty());
        given.map(|(verb, condition)| format!("{verb} {}", condition.trim())).reduce(|a, b| format!("{a}, {b}"))
    }

    /// `0.01 0.06 0.07 (needs result < 0.05)`.
    pub fn values(&self) -> String {
        let read = self.measurements.iter().filter(|it| it.phase != Phase::Error && !it.value.is_empty());
        let mut values: Vec<_> = read.rev().take(VALUES_SHOWN).map(Measurement::short_value).collect();
        values.reverse();
        values.extend(self.measurements.is_empty().then(|| "no value yet".into()));
        values.extend(self.condition().map(|condition| format!("({condition})")));
        values.join(" ")
    }

    /// How it stands against its limits, unless it has passed.
    pub fn outlook(&self) -> Option<String> {
        let aborts = |left: Count, noun| format!("{} abort{}", count(left, noun), if left == 1 { "s" } else { "" });
        let is_unread = self.measurements.last().is_some_and(|last| last.phase == Phase::Error);
        Some(match self.phase {
            _ if self.is_dry_run => "a dry run, which decides nothing".into(),
            Phase::Successful => return None,
            Phase::Failed => "failed".into(),
            Phase::Error => "could not be read".into(),
            Phase::Inconclusive => "inconclusive".into(),
            Phase::Running if is_unread => match self.errors_to_abort {
                Some(left) => format!("cannot be read; {}", aborts(left, "more error")),
                None => "cannot be read".into(),
            },
            Phase::Running if self.last(Phase::Failed).is_some() => aborts(self.failures_to_abort?, "more failure"),
            Phase::Running => format!("aborts at {}", count(self.failures_to_abort?, "failure")),
        })
    }
}
