//! The incident report of each workload.

use chrono::TimeDelta;

use super::incidents::{self, Incident, Intervention};
use crate::document::line::{Ink, Line, line};
use crate::document::{Document, diff};
use crate::recording::Recording;
use crate::recording::moments::MomentKind;
use crate::recording::summary::{CausePeriod, Shortage, Summary};
use crate::recording::timeline::Timeline;
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::Rollout;
use crate::rollout::tracker::PodHistory;
use crate::rollout::{Report, Target, Time, Tracker};
use crate::text::{count, span};
use crate::tui::state::chart::{Chart, Palette, Window};
use crate::tui::state::pages::time_spent;

const MOST_MOMENTS: usize = 200;
const MOST_EVENTS: usize = 30;
const MOST_RELEASES: usize = 10;
pub(super) const MOST_INCIDENTS: usize = 10;
const MOST_INTERVENTIONS: usize = 3;
const CHART_WIDTH: usize = 78;
const CHART_HEIGHT: usize = 13;

/// These keep a page within 80 lines.
pub(super) const PAGE_MOMENTS: usize = 10;
pub(super) const PAGE_EVIDENCE: usize = 5;
const PAGE_CHART: usize = 9;

/// How a workload fared. Declared in the order of the reports.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    InTrouble,
    Unfinished,
    Recovered,
    Well,
}

/// Pods over time, with the legend.
pub(super) fn picture(histories: &[PodHistory], palette: &Palette, window: Window, is_full: bool) -> Vec<Line> {
    let chart = Chart::new(histories, palette, window);
    let drawing = chart.draw(CHART_WIDTH, chart.full_height().min(if is_full { CHART_HEIGHT } else { PAGE_CHART }));
    let legend: Vec<_> = drawing.legend.iter().map(Line::text).collect();
    drawing.lines.into_iter().chain([Line::default(), legend.join("  ").into()]).collect()
}

/// The first and the last of so many rows.
pub(super) fn shortened<const N: usize>(head: &[&str; N], mut rows: Vec<[String; N]>, most: usize) -> Document {
    let left_out = rows.len().saturating_sub(most);
    let first = (most / 2).min(rows.len());
    rows.drain(first..first + left_out);
    let mut document = Document::default();
    document
        .table(head, rows)
        .lines((left_out > 0).then(|| format!("Left out in the middle: {}.", count(left_out, "row"))));
    document
}

/// Where the recording was made, and what to know before trusting it.
pub(super) fn origin(recording: &Recording, start: Time, end: Time) -> Document {
    let origin = &recording.header.origin;
    let place = match (origin.simulated, origin.context.as_str()) {
        (true, _) => line(Ink::Plain, " in a ").and(Ink::Strong, "simulated").and(Ink::Plain, " cluster"),
        (false, "") => Line::default(),
        (false, context) => format!(" in {context}").into(),
    };
    let (from, length) = (start.format("%Y-%m-%d %H:%M:%S"), span(end - start));
    let times = format!(" from {from} to {} ({length}). Times are UTC.", clock(end, start));
    let mut document = Document::from_iter([line(Ink::Plain, "Recorded").then(place).and(Ink::Plain, times)]);
    document.lines(recording.caveats().iter().map(|caveat| line(Ink::Warn, caveat)));
    document
}

/// What a page says of the incidents that it leaves out.
pub(super) fn others(incidents: usize) -> Option<String> {
    (incidents > 1).then(|| format!("This is one of {incidents} incidents. Export with --full to see each."))
}

/// A time on the same day as `start` is written without the day.
pub(super) fn clock(at: Time, start: Time) -> String {
    at.format(if at.date_naive() == start.date_naive() { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
}

pub(super) fn impact_title(number: usize, incidents: usize) -> String {
    if incidents > 1 { format!("Impact, {number} of {incidents}") } else { "Impact".into() }
}

/// A text after a label in bold.
pub(super) fn fact(label: &str, text: impl AsRef<str>) -> Line {
    line(Ink::Strong, label).and(Ink::Plain, " ").and(Ink::Plain, text)
}

pub(super) fn root_cause(summary: &str, code: CauseCode) -> Line {
    fact("Root cause:", summary).and(Ink::Plain, " (").and_verbatim(Ink::Accent, code.to_string()).and(Ink::Plain, ")")
}

/// Writes the sections of one workload's report.
pub struct Writer {
    pub(super) summary: Summary,
    pub(super) tracker: Tracker,
    start: Time,
    end: Time,
}

impl Writer {
    pub fn new(timeline: &Timeline) -> Self {
        let (summary, tracker) = Summary::of(timeline);
        summary.last_sure.iter().for_each(|rollout| rollout.learn_secrets());
        Self { summary, tracker, start: timeline.start, end: timeline.end }
    }

    pub fn target(&self) -> &Target {
        &self.tracker.target
    }

    pub(super) fn incidents(&self) -> Vec<Incident<'_>> {
        incidents::find(&self.summary, &self.tracker, self.start)
    }

    pub fn fate(&self) -> Fate {
        match self.summary.last.as_ref().map_or(State::Unknown, Report::state) {
            state if state.troubled() => Fate::InTrouble,
            State::Complete | State::Draining if self.incidents().is_empty() => Fate::Well,
            State::Complete | State::Draining => Fate::Recovered,
            _ => Fate::Unfinished,
        }
    }

    fn titled(&self, body: Document) -> Document {
        let mut document = Document::default();
        document.section(format!("Rollout of {}/{}", self.target().namespace, self.target().name), body);
        document
    }

    /// The incident that goes on or else the longest, the picture and a short timeline.
    pub fn page(&self, recording: &Recording) -> Document {
        let (incidents, mut body) = (self.incidents(), Document::default());
        let longest = incidents.iter().max_by_key(|it| it.recovered.unwrap_or(Time::MAX_UTC) - it.began);
        let mut impact =
            longest.map_or_else(|| Document::from_iter([self.no_impact()]), |it| self.incident(it, PAGE_EVIDENCE));
        impact.lines(others(incidents.len()));
        body.section("Impact", impact).section("Overview", self.overview(recording, false));
        let moments = &self.summary.moments.list;
        let telling = moments.iter().filter(|it| moments.len() <= PAGE_MOMENTS || it.kind != MomentKind::Other);
        let rows = telling.map(|it| [self.clock(it.at), span(it.at - self.start), it.text.clone()]).collect();
        body.section("Timeline", shortened(&["Time", "After", "What happened"], rows, PAGE_MOMENTS));
        self.titled(body)
    }

    /// `is_affected` tells that its release names it in a cause, whatever its own pods show.
    pub fn full(&self, recording: &Recording, is_affected: bool) -> Document {
        let (incidents, mut body) = (self.incidents(), Document::default());
        if incidents.is_empty() {
            let impact = if is_affected {
                "It had a part in its release's trouble, which is told above."
            } else {
                self.no_impact()
            };
            body.section("Impact", Document::from_iter([impact]));
        }
        for (number, incident) in (1..).zip(&incidents).take(MOST_INCIDENTS) {
            body.section(impact_title(number, incidents.len()), self.incident(incident, usize::MAX));
        }
        body.section("Overview", self.overview(recording, true));
        body.section("Timeline", self.timeline());
        body.section("Causes", self.causes());
        body.section("Start-up and shutdown times", self.timings());
        body.section("What changed", self.changes(recording.header.masked));
        let Summary { last, last_sure, .. } = &self.summary;
        if let Some(rollout) = last.as_ref().and_then(|last| last.rollout.as_ref()).or(last_sure.as_ref()) {
            body.section("Final conditions", self.conditions(rollout));
            body.section("Events", self.events(rollout));
        }
        self.titled(body)
    }

    fn clock(&self, at: Time) -> String {
        clock(at, self.start)
    }

    fn no_impact(&self) -> &'static str {
        match self.summary.low {
            _ if self.summary.last_sure.as_ref().is_some_and(|it| !it.workload.target.kind.rolls_out()) => {
                "None was seen."
            }
            Some(_) => "None was seen. The rollout was never in trouble, and never had too few pods available.",
            None => "Unknown: the recording does not show the pods.",
        }
    }

    fn incident(&self, incident: &Incident, most_evidence: usize) -> Document {
        let Incident { began, recovered, shortages, before, during, .. } = incident;
        let first_report = self.summary.moments.list.first().map(|moment| moment.at);
        let unseen = shortages.iter().any(|short| short.began_unseen) || Some(*began) <= first_report;
        let earlier = if unseen { " or earlier, since the recording begins there" } else { "" };
        let mut lines = vec![fact("Began:", format!("{} UTC{earlier}", began.format("%F %T")))];

        let (down, mut short): (Vec<&Shortage>, Vec<_>) = shortages.iter().partition(|short| short.lowest == 0);
        // Pods that stop together are seen one by one, and that instant is part of the outage.
        short.retain(|short| down.is_empty() || short.to.unwrap_or(self.end) - short.from >= TimeDelta::seconds(1));
        lines.extend(self.length(&down).map(|length| fact("Down:", "no pod was available ").then(length)));
        if let Some((worst, length)) = short.iter().min_by_key(|short| short.lowest).zip(self.length(&short)) {
            let (floor, wanted) = (worst.limits.floor(), count(worst.limits.replicas, "pod"));
            let fewer = fact("Short:", format!("fewer than {floor} of {wanted} were available "));
            lines.push(fewer.then(length).and(Ink::Plain, format!("; {} at worst", worst.lowest)));
        }
        if shortages.is_empty() && self.summary.low.is_some() {
            lines.push(fact("Availability:", "the number of available pods stayed at or above its minimum"));
        }
        lines.push(match recovered {
            Some(at) => fact("Recovered:", format!("{}, after {}", self.clock(*at), span(*at - *began))),
            None => fact("Not recovered", format!("when the recording ends, at {}", self.clock(self.end))),
        });
        lines.push(fact("What changed:", self.latest(before).unwrap_or("nothing that was seen".into())));
        lines.extend(match (recovered, self.latest(during)) {
            (Some(_), done) => {
                Some(fact("What ended it:", done.unwrap_or("no change to the workload was seen".into())))
            }
            (None, done) => done.map(|done| fact("What was tried:", done)),
        });
        let cause = incident.root_cause.map(|period| &period.cause);
        lines.push(cause.map_or(fact("Root cause:", "none was diagnosed"), |it| root_cause(&it.summary, it.code)));
        let mut document = Document::default();
        document.items(lines).preformatted("text", cause.iter().flat_map(|cause| &cause.evidence).take(most_evidence));
        document
    }

    /// `for 1m, from 14:00:10 to 14:01:10`.
    pub(super) fn length(&self, periods: &[&Shortage]) -> Option<Line> {
        let (from, to) = (self.clock(periods.first()?.from), self.clock(periods.last()?.to.unwrap_or(self.end)));
        let total: TimeDelta = periods.iter().map(|period| period.to.unwrap_or(self.end) - period.from).sum();
        let total = if total < TimeDelta::seconds(1) { "under 1s".into() } else { span(total) };
        let when = match periods.len() {
            1 => format!(", from {from} to {to}"),
            times => format!(" in all, {times} times between {from} and {to}"),
        };
        Some(line(Ink::Plain, "for ").and(Ink::Strong, total).and(Ink::Plain, when))
    }

    pub(super) fn latest(&self, interventions: &[Intervention]) -> Option<String> {
        let describe = |Intervention { at, text, by }: &Intervention| {
            let by = by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default();
            format!("{text} at {}{by}", self.clock(*at))
        };
        let shown = interventions.iter().skip(interventions.len().saturating_sub(MOST_INTERVENTIONS));
        shown.map(describe).reduce(|all, next| format!("{all}; then {next}"))
    }

    fn chart(&self, is_full: bool) -> Vec<Line> {
        let history = &self.tracker.pod_history;
        let Some((rollout, first)) = self.summary.last_sure.as_ref().zip(history.samples.first()) else {
            return Vec::new();
        };
        let window = Window::new(first.at, self.end);
        picture(std::slice::from_ref(history), &Palette::new(history, rollout), window, is_full)
    }

    fn overview(&self, recording: &Recording, is_full: bool) -> Document {
        let mut document = origin(recording, self.start, self.end);
        if let Some(last) = &self.summary.last {
            let release = last.sure().map(|rollout| format!(", {}", rollout.title())).unwrap_or_default();
            document.line(fact(&format!("At the end: {}{release}.", last.state()), last.summary()));
        }
        document.preformatted("text", self.chart(is_full));
        document.items(self.figures().into_iter().take(if is_full { usize::MAX } else { PAGE_EVIDENCE }));
        document
    }

    fn figures(&self) -> Vec<Line> {
        let figure = |name: &str, value: String, rest: String| line(Ink::Plain, name).then(fact(&value, rest));
        let mut lines = Vec::new();
        if let Some(low) = self.summary.low {
            let side = if low.available < low.floor { "below the minimum of" } else { "the minimum is" };
            let rest = format!("at {} ({side} {})", self.clock(low.at), low.floor);
            lines.push(figure("Lowest availability: ", format!("{} of {}", low.available, low.replicas), rest));
        }
        if let Some(peak) = &self.summary.peak {
            let requests = peak.requests.cpu_and_memory().map(|amount| format!(", requesting {amount}"));
            let limit = match peak.terminating {
                0 => format!("the limit is {}", peak.ceiling),
                terminating => format!("{terminating} terminating, which the limit of {} does not count", peak.ceiling),
            };
            let rest = format!("at {}{} ({limit})", self.clock(peak.at), requests.unwrap_or_default());
            lines.push(figure("Peak footprint: ", count(peak.pods, "pod"), rest));
        }
        for note in self.summary.last.iter().filter_map(|last| last.sure()).flat_map(|rollout| &rollout.notes) {
            let code = line(Ink::Plain, "Note ").and_verbatim(Ink::Accent, note.code.to_string());
            lines.push(code.and(Ink::Plain, ": ").and(Ink::Plain, &note.summary));
        }
        lines
    }

    fn timeline(&self) -> Document {
        let moments = &self.summary.moments.list;
        let rows = moments.iter().map(|it| [self.clock(it.at), span(it.at - self.start), it.text.clone()]);
        let mut document = Document::default();
        document.table(&["Time", "After", "What happened"], rows.take(MOST_MOMENTS));
        if let Some(more @ 1..) = moments.len().checked_sub(MOST_MOMENTS) {
            let more = line(Ink::Plain, format!("And {more} more, which "));
            document.line(more.and(Ink::Accent, "--format json").and(Ink::Plain, " lists."));
        }
        document
    }

    fn causes(&self) -> Document {
        let periods = &self.summary.cause_periods;
        let mut document =
            Document::from_iter(periods.is_empty().then_some("Nothing was seen to hold the rollout up."));
        for CausePeriod { cause, revision, from, cleared, pods_back, .. } in periods.iter().take(MOST_MOMENTS) {
            let revision = revision.map(|number| format!(" in rev {number}")).unwrap_or_default();
            let ended = pods_back.or(*cleared);
            let until = ended.map_or("to the end".into(), |at| format!("to {} ({})", self.clock(at), span(at - *from)));
            let mut body = Document::from_iter([format!("Seen from {} {until}. {}", self.clock(*from), cause.summary)]);
            body.preformatted("text", &cause.evidence);
            body.line(format!("Advice at the time: {} {}", cause.fix, cause.outlook()));
            let code = Ink::Accent.verbatim(cause.code);
            document.section(code.and(Ink::Plain, revision), body);
        }
        document
    }

    fn timings(&self) -> Document {
        let (summary, tracker, mut document) = (&self.summary, &self.tracker, Document::default());
        if let Some(rollout) = summary.last_sure.as_ref().filter(|rollout| rollout.workload.target.kind.rolls_out())
            && let Some(window) = Window::latest(&tracker.pod_history, rollout.now)
            && let Some(sentence) =
                time_spent::sentence(&time_spent::lives(tracker, window.start, rollout.now), rollout, window)
        {
            document.line(format!("The latest rollout {sentence}"));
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
            rows if rows.is_empty() => document.line("No pod became Ready or stopped during the recording."),
            rows => document.table(&["Rev", "Phase", "Pods", "Fastest", "Median", "Slowest"], rows),
        };
        document
    }

    fn changes(&self, masked: bool) -> Document {
        let releases = &self.summary.releases;
        let left_out = releases.len().saturating_sub(MOST_RELEASES);
        let mut document =
            Document::from_iter(releases.is_empty().then_some("There is no earlier revision to compare with."));
        document.lines((left_out > 0).then(|| format!("Left out: {}.", count(left_out, "earlier release"))));
        let mut masks = false;
        for release in releases.iter().skip(left_out) {
            let when = if release.over_before { " (before the recording)" } else { "" };
            let (lines, mut body) = (diff::templates(&release.from, &release.to), Document::default());
            masks |= lines.iter().any(|line| line.text().contains("[masked-"));
            body.preformatted("diff", lines);
            document.section(format!("{}{when}", release.title), body);
        }
        if masked && masks {
            document.line("Env values, commands and annotations are masked. Two masks differ where their values do.");
        }
        document
    }

    fn conditions(&self, rollout: &Rollout) -> Document {
        let rows = rollout.workload.conditions.iter().map(|(kind, condition)| {
            let status = condition.status.map_or("Unknown", |holds| if holds { "True" } else { "False" });
            let (reason, message) = (condition.reason.to_string(), condition.message.clone());
            [kind.to_string(), status.into(), self.clock(condition.updated), reason, message]
        });
        let mut document = Document::default();
        if !rollout.workload.conditions.is_empty() {
            document.table(&["Condition", "Status", "Updated", "Reason", "Message"], rows);
        }
        document
    }

    /// Warnings are chosen first, then the workload's own events, then the latest.
    fn events(&self, rollout: &Rollout) -> Document {
        // An event's time is a whole second.
        let during = rollout.events(&self.tracker).filter(|event| event.last.timestamp() >= self.start.timestamp());
        let mut events: Vec<_> = during.collect();
        if events.is_empty() {
            return Document::from_iter(["None occurred during the recording."]);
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
        let mut document = Document::default();
        document.table(&["Last seen", "Type", "Object", "Reason", "Message"], rows);
        if left_out > 0 {
            document.line(format!("Left out: {}, earlier or ordinary.", count(left_out, "event")));
        }
        document
    }
}
