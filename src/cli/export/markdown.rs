//! The incident report. Every word from the recording passes through `escape` or goes inside a fence.

use chrono::TimeDelta;

use super::incidents::{self, Incident, Intervention};
use crate::document::line::Line;
use crate::recording::Recording;
use crate::recording::summary::{CausePeriod, Shortage, Summary};
use crate::recording::timeline::Timeline;
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::Rollout;
use crate::rollout::{Report, Time, Tracker};
use crate::text::{clean, count, span};
use crate::tui::state::chart::{Chart, Window};
use crate::tui::state::pages::time_spent;
use crate::{diff, secret};

const MOST_MOMENTS: usize = 200;
const MOST_EVENTS: usize = 30;
const MOST_RELEASES: usize = 10;
pub(super) const MOST_INCIDENTS: usize = 10;
const MOST_INTERVENTIONS: usize = 3;
const CHART_WIDTH: usize = 78;
const CHART_HEIGHT: usize = 13;

/// A report for each workload, those that had trouble first.
pub fn reports(recording: &Recording) -> String {
    let mut reports: Vec<_> = recording.timelines.iter().map(|timeline| report(recording, timeline)).collect();
    reports.sort_by_key(|(rank, _)| *rank);
    reports.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n\n")
}

/// How a workload fared. Declared in the order of the reports.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    InTrouble,
    Unfinished,
    Recovered,
    Well,
}

fn report(recording: &Recording, timeline: &Timeline) -> (Fate, String) {
    let (summary, tracker) = Summary::of(timeline);
    let incidents = incidents::find(&summary, &tracker, timeline.start);
    let mut page = Page::new(timeline.start);
    page.add(format!("# Rollout of {}/{}", escape(&timeline.target.namespace), escape(&timeline.target.name)));
    page.impact(&incidents, &summary, timeline.end);
    page.overview(recording, timeline, &summary);
    page.chart(&summary, &tracker, timeline.end);
    page.figures(&summary);
    page.timeline(&summary, timeline.start);
    page.causes(&summary.cause_periods);
    page.timings(&summary, &tracker);
    page.changes(&summary, recording.header.masked);
    if let Some(rollout) = summary.last.as_ref().and_then(|last| last.rollout.as_ref()).or(summary.last_sure.as_ref()) {
        page.conditions(rollout);
        page.events(rollout, &tracker, timeline.start);
    }
    let fate = match summary.last.as_ref().map_or(State::Unknown, Report::state) {
        state if state.troubled() => Fate::InTrouble,
        State::Complete | State::Draining if incidents.is_empty() => Fate::Well,
        State::Complete | State::Draining => Fate::Recovered,
        _ => Fate::Unfinished,
    };
    (fate, page.text())
}

/// Text that no Markdown reader takes for markup, HTML, a table's edge or a link, anywhere but at a line's start.
pub(super) fn escape(text: &str) -> String {
    let mut out = String::new();
    for c in clean(&secret::mask(text)).chars() {
        if "\\`*_[]<>|#&~$".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    // No backslash stops a mention or a mail link; a word joiner does. A digest stays fit to copy.
    let out = out.replace('@', "@&#8288;").replace("@&#8288;sha256:", "@sha256:");
    out.replace("://", "\\://").replace("www.", "www\\.")
}

pub(super) struct Page {
    blocks: Vec<String>,
    /// Times on this day are written without it.
    day: Time,
}

impl Page {
    pub fn new(day: Time) -> Self {
        Self { blocks: Vec::new(), day }
    }

    pub fn text(self) -> String {
        self.blocks.join("\n\n")
    }

    pub fn add(&mut self, markdown: impl Into<String>) {
        self.blocks.push(markdown.into());
    }

    pub fn clock(&self, at: Time) -> String {
        at.format(if at.date_naive() == self.day.date_naive() { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
    }

    pub fn table<const N: usize>(&mut self, head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let row = |cells: [String; N]| format!("| {} |", cells.map(|cell| escape(&cell)).join(" | "));
        let head = [row(head.map(String::from)), format!("|{}", "---|".repeat(N))];
        self.add(head.into_iter().chain(rows.into_iter().map(row)).collect::<Vec<_>>().join("\n"));
    }

    /// The fence is longer than any run of backticks inside it.
    pub fn fenced(&mut self, language: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        let text = lines
            .into_iter()
            .map(|line| clean(&secret::mask(line.as_ref())).into_owned())
            .collect::<Vec<_>>()
            .join("\n");
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        self.add(format!("{fence}{language}\n{text}\n{fence}"));
    }

    pub fn impact_heading(&mut self, number: usize, incidents: usize) {
        self.add(if incidents > 1 { format!("## Impact, {number} of {incidents}") } else { "## Impact".into() });
    }

    fn impact(&mut self, incidents: &[Incident], summary: &Summary, end: Time) {
        if incidents.is_empty() {
            self.add("## Impact");
            self.add(match summary.low {
                _ if summary.last_sure.as_ref().is_some_and(|it| it.workload.run.is_some()) => "None was seen.",
                Some(_) => "None was seen. The rollout was never in trouble, and never had too few pods available.",
                None => "Unknown: the recording does not show the pods.",
            });
        }
        for (number, incident) in (1..).zip(incidents).take(MOST_INCIDENTS) {
            self.impact_heading(number, incidents.len());
            self.incident(incident, summary, end);
        }
    }

    fn incident(&mut self, incident: &Incident, summary: &Summary, end: Time) {
        let Incident { began, recovered, shortages, root_cause, before, during } = incident;
        let first_report = summary.moments.list.first().map(|moment| moment.at);
        let unseen = shortages.iter().any(|short| short.began_unseen) || Some(*began) <= first_report;
        let earlier = if unseen { " or earlier, since the recording begins there" } else { "" };
        let mut lines = vec![format!("- **Began:** {} UTC{earlier}", began.format("%F %T"))];

        let (down, mut short): (Vec<&Shortage>, Vec<_>) = shortages.iter().partition(|short| short.lowest == 0);
        // Pods that stop together are seen one by one, and that instant is part of the outage.
        short.retain(|short| down.is_empty() || short.to.unwrap_or(end) - short.from >= TimeDelta::seconds(1));
        if let Some(length) = self.length(&down, end) {
            lines.push(format!("- **Down:** no pod was available {length}"));
        }
        if let Some((worst, length)) = short.iter().min_by_key(|short| short.lowest).zip(self.length(&short, end)) {
            let (floor, wanted) = (worst.limits.floor(), count(worst.limits.replicas, "pod"));
            lines.push(format!(
                "- **Short:** fewer than {floor} of {wanted} were available {length}; {} at worst",
                worst.lowest
            ));
        }
        if shortages.is_empty() && summary.low.is_some() {
            lines.push("- **Availability:** the number of available pods stayed at or above its minimum".into());
        }
        lines.push(match recovered {
            Some(at) => format!("- **Recovered:** {}, after {}", self.clock(*at), span(*at - *began)),
            None => format!("- **Not recovered** when the recording ends, at {}", self.clock(end)),
        });
        lines.push(format!("- **What changed:** {}", self.latest(before).unwrap_or("nothing that was seen".into())));
        match (recovered, self.latest(during)) {
            (Some(_), Some(done)) => lines.push(format!("- **What ended it:** {done}")),
            (Some(_), None) => lines.push("- **What ended it:** no change to the workload was seen".into()),
            (None, Some(done)) => lines.push(format!("- **What was tried:** {done}")),
            (None, None) => {}
        }
        let cause = root_cause.map(|period| &period.cause);
        lines.push(match cause {
            Some(cause) => format!("- **Root cause:** {} (`{}`)", escape(&cause.summary), cause.code),
            None => "- **Root cause:** none was diagnosed".into(),
        });
        self.add(lines.join("\n"));
        if let Some(cause) = cause.filter(|cause| !cause.evidence.is_empty()) {
            self.fenced("text", &cause.evidence);
        }
    }

    /// `for 1m, from 14:00:10 to 14:01:10`.
    fn length(&self, periods: &[&Shortage], end: Time) -> Option<String> {
        let (from, to) = (self.clock(periods.first()?.from), self.clock(periods.last()?.to.unwrap_or(end)));
        let total: TimeDelta = periods.iter().map(|period| period.to.unwrap_or(end) - period.from).sum();
        let total = if total < TimeDelta::seconds(1) { "under 1s".into() } else { span(total) };
        Some(match periods.len() {
            1 => format!("for **{total}**, from {from} to {to}"),
            times => format!("for **{total}** in all, {times} times between {from} and {to}"),
        })
    }

    fn latest(&self, interventions: &[Intervention]) -> Option<String> {
        let describe = |Intervention { at, text, by }: &Intervention| {
            let by = by.as_ref().map(|by| format!(", by {}", escape(by))).unwrap_or_default();
            format!("{} at {}{by}", escape(text), self.clock(*at))
        };
        let shown = interventions.iter().skip(interventions.len().saturating_sub(MOST_INTERVENTIONS));
        shown.map(describe).reduce(|all, next| format!("{all}; then {next}"))
    }

    fn chart(&mut self, summary: &Summary, tracker: &Tracker, end: Time) {
        let history = &tracker.pod_history;
        let Some((rollout, first)) = summary.last_sure.as_ref().zip(history.samples.first()) else { return };
        let drawing = Chart::new(history, rollout, Window::new(first.at, end)).draw(CHART_WIDTH, CHART_HEIGHT);
        let legend: Vec<_> = drawing.legend.iter().map(Line::text).collect();
        let rows = drawing.lines.iter().map(|row| row.text().trim_end().to_owned());
        self.fenced("text", rows.chain([String::new(), legend.join("  ")]));
    }

    fn overview(&mut self, recording: &Recording, timeline: &Timeline, summary: &Summary) {
        let origin = &recording.header.origin;
        self.add("## Overview");
        let place = match (origin.simulated, origin.context.as_str()) {
            (true, _) => " in a **simulated** cluster".into(),
            (false, "") => String::new(),
            (false, context) => format!(" in {}", escape(context)),
        };
        let (start, length) = (timeline.start.format("%Y-%m-%d %H:%M:%S"), span(timeline.end - timeline.start));
        self.add(format!("Recorded{place} from {start} to {} ({length}). Times are UTC.", self.clock(timeline.end)));
        for caveat in recording.caveats() {
            self.add(format!("> {}", escape(&caveat)));
        }
        if let Some(last) = &summary.last {
            let release = last.sure().map(|rollout| format!(", {}", escape(&rollout.title()))).unwrap_or_default();
            self.add(format!("**At the end: {}{release}.** {}", last.state(), escape(&last.summary())));
        }
    }

    fn figures(&mut self, summary: &Summary) {
        let mut lines = Vec::new();
        if let Some(low) = summary.low {
            let side = if low.available < low.floor { "below the minimum of" } else { "the minimum is" };
            let (available, replicas, at) = (low.available, low.replicas, self.clock(low.at));
            lines.push(format!("- Lowest availability: **{available} of {replicas}** at {at} ({side} {})", low.floor));
        }
        if let Some(peak) = &summary.peak {
            let requests = peak.requests.cpu_and_memory().map(|amount| format!(", requesting {amount}"));
            let limit = match peak.terminating {
                0 => format!("the limit is {}", peak.ceiling),
                terminating => format!("{terminating} terminating, which the limit of {} does not count", peak.ceiling),
            };
            lines.push(format!(
                "- Peak footprint: **{}** at {}{} ({limit})",
                count(peak.pods, "pod"),
                self.clock(peak.at),
                requests.unwrap_or_default(),
            ));
        }
        let notes = summary.last.iter().filter_map(|last| last.sure()).flat_map(|rollout| &rollout.notes);
        lines.extend(notes.map(|note| format!("- Note `{}`: {}", note.code, escape(&note.summary))));
        if !lines.is_empty() {
            self.add(lines.join("\n"));
        }
    }

    fn timeline(&mut self, summary: &Summary, start: Time) {
        self.add("## Timeline");
        let rows: Vec<_> = (summary.moments.list.iter().take(MOST_MOMENTS))
            .map(|moment| [self.clock(moment.at), span(moment.at - start), moment.text.clone()])
            .collect();
        self.table(["Time", "After", "What happened"], rows);
        if let Some(more @ 1..) = summary.moments.list.len().checked_sub(MOST_MOMENTS) {
            self.add(format!("And {more} more, which `--format json` lists."));
        }
    }

    fn causes(&mut self, cause_periods: &[CausePeriod]) {
        self.add("## Causes");
        if cause_periods.is_empty() {
            self.add("Nothing was seen to hold the rollout up.");
        }
        for CausePeriod { cause, revision, from, cleared, pods_back, .. } in cause_periods.iter().take(MOST_MOMENTS) {
            let revision = revision.map(|number| format!(" in rev {number}")).unwrap_or_default();
            self.add(format!("### `{}`{revision}", cause.code));
            let ended = pods_back.or(*cleared);
            let until = ended.map_or("to the end".into(), |at| format!("to {} ({})", self.clock(at), span(at - *from)));
            self.add(format!("Seen from {} {until}. {}", self.clock(*from), escape(&cause.summary)));
            if !cause.evidence.is_empty() {
                self.fenced("text", &cause.evidence);
            }
            self.add(format!("Advice at the time: {} {}", escape(&cause.fix), cause.outlook()));
        }
    }

    fn timings(&mut self, summary: &Summary, tracker: &Tracker) {
        self.add("## Start-up and shutdown times");
        if let Some(rollout) = summary.last_sure.as_ref().filter(|rollout| rollout.workload.run.is_none())
            && let Some(window) = Window::latest(&tracker.pod_history, rollout.now)
            && let Some(sentence) =
                time_spent::sentence(&time_spent::lives(tracker, window.start, rollout.now), rollout, window)
        {
            self.add(format!("The latest rollout {}", escape(&sentence)));
        }
        let row = |number, what: &str, times: &[TimeDelta]| {
            let mut times = times.to_vec();
            times.sort_unstable();
            let [fastest, median, slowest] =
                [times.first()?, times.get(times.len() / 2)?, times.last()?].map(|t| span(*t));
            Some([format!("{number}"), what.into(), times.len().to_string(), fastest, median, slowest])
        };
        let rows = summary.timings.iter().rev().flat_map(|(number, timings)| {
            let killed = if timings.killed > 0 { format!(", {} past grace", timings.killed) } else { String::new() };
            [
                row(number, "start-up (created to Ready)", &timings.start_ups),
                row(number, &format!("shutdown (deleted to stopped{killed})"), &timings.shutdowns),
            ]
        });
        match rows.flatten().collect::<Vec<_>>() {
            rows if rows.is_empty() => self.add("No pod became Ready or stopped during the recording."),
            rows => self.table(["Rev", "Phase", "Pods", "Fastest", "Median", "Slowest"], rows),
        }
    }

    fn changes(&mut self, summary: &Summary, masked: bool) {
        self.add("## What changed");
        match summary.releases.len().saturating_sub(MOST_RELEASES) {
            _ if summary.releases.is_empty() => return self.add("There is no earlier revision to compare with."),
            0 => {}
            more => self.add(format!("Left out: {}.", count(more, "earlier release"))),
        }
        let mut masks = false;
        for release in summary.releases.iter().rev().take(MOST_RELEASES).rev() {
            let when = if release.over_before { " (before the recording)" } else { "" };
            self.add(format!("### {}{when}", escape(&release.title)));
            let lines: Vec<_> = diff::discreetly(&release.from, &release.to).iter().map(ToString::to_string).collect();
            masks |= lines.iter().any(|line| line.contains("[masked-"));
            self.fenced("diff", lines);
        }
        if masked && masks {
            self.add("Env values, commands and annotations are masked. Two masks differ where their values do.");
        }
    }

    fn conditions(&mut self, rollout: &Rollout) {
        let rows = rollout.workload.conditions.iter().map(|(kind, condition)| {
            let status = condition.status.map_or("Unknown", |holds| if holds { "True" } else { "False" });
            let (reason, message) = (condition.reason.to_string(), condition.message.clone());
            [kind.to_string(), status.into(), self.clock(condition.updated), reason, message]
        });
        let rows: Vec<_> = rows.collect();
        if rows.is_empty() {
            return;
        }
        self.add("## Final conditions");
        self.table(["Condition", "Status", "Updated", "Reason", "Message"], rows);
    }

    /// Warnings are chosen first, then the workload's own events, then the latest.
    fn events(&mut self, rollout: &Rollout, tracker: &Tracker, start: Time) {
        self.add("## Events");
        // An event's time is a whole second.
        let during = rollout.events(tracker).filter(|event| event.last.timestamp() >= start.timestamp());
        let mut events: Vec<_> = during.collect();
        if events.is_empty() {
            return self.add("None occurred during the recording.");
        }
        events
            .sort_by_key(|event| std::cmp::Reverse((event.warning, event.object == rollout.workload.uid, event.last)));
        let left_out = events.len().saturating_sub(MOST_EVENTS);
        events.truncate(MOST_EVENTS);
        events.sort_by_key(|event| (event.last, event.first, event.kind == "Pod"));
        let rows = events.into_iter().map(|event| {
            let kind = if event.warning { "Warning" } else { "Normal" };
            let times = if event.count > 1 { format!(" (×{})", event.count) } else { String::new() };
            let (object, reason) = (format!("{} {}", event.kind, event.name), format!("{}{times}", event.reason));
            [self.clock(event.last), kind.into(), object, reason, event.message.clone()]
        });
        let rows: Vec<_> = rows.collect();
        self.table(["Last seen", "Type", "Object", "Reason", "Message"], rows);
        if left_out > 0 {
            self.add(format!("Left out: {}, earlier or ordinary.", count(left_out, "event")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_markup() {
        assert_eq!(
            escape("![x](http://a.example) <b>|`c`\n# d\x1b"),
            r"!\[x\](http\://a.example) \<b\>\|\`c\` \# d\\x1b"
        );
    }

    #[test]
    fn text_cannot_close_its_fence() {
        let mut page = Page { blocks: Vec::new(), day: Time::default() };
        page.fenced("text", ["````", "a\n```"]);
        assert_eq!(page.blocks, ["`````text\n````\na ```\n`````"]);
    }
}
