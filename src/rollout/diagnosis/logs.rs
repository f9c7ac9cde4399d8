//! What a container's log says: the line that explains a crash, and the last words of one that still runs.

mod explain;
pub mod line;

use chrono::TimeDelta;
pub use explain::explanation;

use super::Context;
use super::pending::Group;
use crate::rollout::model::change::{Feed, LogRef};
use crate::text::clip;

const LINE_WIDTH: usize = 240;
const EXCERPT_LINES: usize = 5;
/// Most containers are Ready sooner, and then their log is never read.
const FIRST_READING: TimeDelta = TimeDelta::seconds(15);
const SECONDS_BETWEEN_READINGS: i64 = 30;

pub fn quote(line: &str) -> String {
    clip(line.trim(), LINE_WIDTH).into()
}

/// The kubelet answers with one of these, and status 200, once it has removed the container or its log file.
pub fn is_kubelet_error(line: &str) -> bool {
    let starts = [
        "unable to retrieve container logs for ",
        "failed to try resolving symlinks in path \"/var/log/pods/",
        "failed to open log file \"/var/log/pods/",
    ];
    starts.iter().any(|start| line.starts_with(start))
}

/// The newest of the logs that have been read that is `wanted` and holds anything.
pub fn newest<'a>(context: &Context<'a>, wanted: impl Fn(&LogRef) -> bool) -> Option<(&'a LogRef, Vec<&'a str>)> {
    let useful = |line: &&String| !line.trim().is_empty() && !is_kubelet_error(line);
    context.tracker.logs.iter().rev().filter(|(log, _)| wanted(log)).find_map(|(log, lines)| {
        let lines: Vec<_> = lines.iter().filter(useful).map(|line| line.trim_end()).collect();
        (!lines.is_empty()).then_some((log, lines))
    })
}

/// Whether the text holds one of these as a whole word, in any case.
pub fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(|word| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// A log's last lines, or those from the explanation on where a stack trace has pushed it out.
pub fn excerpt(lines: &[&str]) -> Vec<String> {
    let tail = lines.len().saturating_sub(EXCERPT_LINES);
    let shown = lines.iter().skip(explain::explaining(lines).map_or(tail, |at| at.min(tail))).take(EXCERPT_LINES);
    shown.map(|line| format!("log: {}", clip(&line::Line::read(line).text, LINE_WIDTH))).collect()
}

fn reading_due(context: &Context, group: &Group) -> Option<LogRef> {
    let status = group.status()?;
    let run = context.now - status.running_since()?;
    (run >= FIRST_READING).then_some(LogRef {
        pod: group.pods.first()?.name.clone(),
        container: status.name.clone(),
        restarts: status.restarts,
        previous: false,
        reading: Some(run.num_seconds() / SECONDS_BETWEEN_READINGS),
    })
}

fn is_same_run(log: &LogRef, due: &LogRef) -> bool {
    log.reading.is_some() && (&log.pod, &log.container, log.restarts) == (&due.pod, &due.container, due.restarts)
}

/// The log of a group's running container. The reading before is kept, so that there is no gap while the next loads.
pub fn needs_while_running(context: &Context, group: &Group) -> Vec<Feed> {
    let Some(due) = reading_due(context, group) else { return Vec::new() };
    let kept = context.tracker.logs.keys().rfind(|log| is_same_run(log, &due)).cloned();
    kept.into_iter().chain([due]).map(Feed::Log).collect()
}

/// What a container that still runs has said.
#[derive(Default)]
pub struct Said {
    /// Its latest warning or error.
    pub warning: Option<String>,
    pub latest: Option<String>,
}

impl Said {
    pub fn by(context: &Context, group: &Group) -> Self {
        let log = reading_due(context, group).and_then(|due| newest(context, |log| is_same_run(log, &due)));
        let Some((_, lines)) = log else { return Self::default() };
        Self { warning: explain::latest_warning(&lines), latest: explain::latest_message(&lines) }
    }

    /// To follow "its": `log last said: …`, with a warning in place of the ordinary lines that came after it.
    pub fn quoted(&self) -> Option<String> {
        let latest = self.latest.as_ref()?;
        Some(match self.warning.as_ref().filter(|warning| *warning != latest) {
            Some(warning) => format!("log last warned: {warning}"),
            None => format!("log last said: {latest}"),
        })
    }

    /// Both lines, to search for hints.
    pub fn words(&self) -> String {
        self.warning.iter().chain(&self.latest).map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}
