//! The part of the incident report that is about a Helm release or an Argo CD Application as a whole.

use chrono::TimeDelta;

use super::markdown::{MOST_INCIDENTS, clock, fact, impact_title, root_cause};
use crate::document::Document;
use crate::recording::Recording;
use crate::recording::player::Control;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::{Name, Time};
use crate::text::span;
use crate::watch::Supervisor;

const MOST_ROWS: usize = 200;
const MOST_CHANGES: usize = 20;
/// By this long after a moment, the logs and events that explain it have usually been read.
const LOOKUPS: TimeDelta = TimeDelta::seconds(2);

/// None unless the recording is of a Helm release or an Application. It takes the recording's timelines.
pub fn report(recording: &mut Recording) -> Option<Document> {
    let mut reports = changes_of_verdict(recording)?;
    let last_state = reports.last()?.state;
    reports.retain(|report| report.state != State::Unknown);
    let first = reports.first()?;
    let mut rest = reports.iter().peekable();
    let mut incidents = Vec::new();
    while let Some(began) = rest.find(|report| report.state.troubled()) {
        let is_over = |report: &&ReleaseReport| matches!(report.state, State::Complete | State::Draining);
        let during: Vec<_> = std::iter::from_fn(|| rest.next_if(|report| !is_over(report))).collect();
        let same_revision = |report: &&ReleaseReport| revision(report) == revision(began) && report.state.troubled();
        let best_explained = during.into_iter().rfind(same_revision).unwrap_or(began);
        incidents.push((began, best_explained, rest.next()));
    }
    let mut body = Document::default();
    if incidents.is_empty() {
        body.section("Impact", Document::from_iter(["None was seen. The release was never in trouble."]));
    }
    for (number, (began, explained, recovered)) in (1..).zip(&incidents).take(MOST_INCIDENTS) {
        body.section(impact_title(number, incidents.len()), incident(first.now, began, explained, *recovered));
    }
    body.line(fact(&format!("At the end: {last_state}."), "Each member's own report follows the timeline."));
    let row = |report: &ReleaseReport| {
        let helm = report.record.as_ref().map(|record| format!("{} ({})", record.revisions(), record.status.word()));
        let revision = helm.or_else(|| Some(report.owner.as_ref()?.revisions.clone()));
        [clock(report.now, first.now), revision.unwrap_or_default(), report.state.to_string(), report.summary()]
    };
    let head = ["Time", if first.record.is_some() { "Helm revision" } else { "Commit" }, "State", "What happened"];
    let mut timeline = Document::default();
    timeline.table(&head, reports.iter().take(MOST_ROWS).map(row));
    if reports.len() > MOST_ROWS {
        timeline.line(format!("Only the first {MOST_ROWS} of {} rows are shown.", reports.len()));
    }
    body.section("Timeline", timeline);
    let mut document = Document::default();
    document.section(format!("Release {} in {}", first.subject.name, first.subject.namespace), body);
    Some(document)
}

fn revision(report: &ReleaseReport) -> Option<Name> {
    report.owner.as_ref().map(|owner| owner.revision.clone())
}

/// The reports at which Helm's revision, the state or the first cause is new.
fn changes_of_verdict(recording: &mut Recording) -> Option<Vec<ReleaseReport>> {
    recording
        .releases
        .iter()
        .find(|entry| entry.membership.record.is_some() || entry.membership.application.is_some())?;
    let mut times: Vec<_> = recording.releases.iter().map(|entry| entry.at).collect();
    let mut driver = Supervisor::replay(recording)?;
    let playback = driver.playback()?;
    times.extend(playback.moments.iter().flat_map(|moment| [moment.at, moment.at + LOOKUPS]));
    times.push(playback.end);
    times.sort_unstable();
    times.dedup();
    let verdict = |it: &ReleaseReport| (revision(it), it.state, it.state.troubled().then(|| it.summary()));
    let mut reports: Vec<ReleaseReport> = Vec::new();
    for time in times {
        driver.control(Control::Seek(time));
        let report = driver.report();
        match reports.last_mut().filter(|last| verdict(last) == verdict(&report)) {
            // The later one has more evidence.
            Some(last) if last.state.troubled() => last.causes = report.causes,
            Some(_) => {}
            None => reports.push(report),
        }
    }
    Some(reports)
}

fn incident(
    start: Time,
    began: &ReleaseReport,
    explained: &ReleaseReport,
    recovered: Option<&ReleaseReport>,
) -> Document {
    let since = began.since.map_or(began.now, |since| since.min(began.now));
    let end = match recovered {
        Some(end) => fact("Recovered:", format!("{}, after {}", clock(end.now, start), span(end.now - since))),
        None => fact("Not recovered", "when the recording ends"),
    };
    let mut document = Document::default();
    document.items([fact("Began:", format!("{} UTC", since.format("%F %T"))), end]);
    if let Some(record) = explained.record.as_ref().filter(|record| record.from.is_some()) {
        let unapplied = if record.applied { "" } else { ", of which nothing was applied" };
        let mut changes = Document::default();
        changes.items(record.changes.iter().take(MOST_CHANGES).map(ToString::to_string));
        document.item(fact("What changed:", format!("Helm revision {}{unapplied}", record.revisions())), changes);
    }
    if let Some(record) = recovered.and_then(|end| end.record.as_ref()) {
        let ending = match (recovered.and_then(revision) == revision(began), record.is_rollback) {
            (true, _) => "nothing that Helm did".into(),
            (false, true) => format!("a rollback, which made Helm revision {}", record.revision),
            (false, false) => format!("an upgrade to Helm revision {}", record.revision),
        };
        document.items([fact("What ended it:", ending)]);
    }
    if let Some(owner) = explained.owner.as_ref().filter(|_| explained.application.is_some()) {
        document.items([fact("What changed:", format!("{} {}", owner.revisions, explained.changes()))]);
        let ended_by = |end: &ReleaseReport| match end.notes.iter().find(|note| note.code == NoteCode::SyncOff) {
            Some(undo) => Some(format!("an undo. {}", undo.summary)),
            None if revision(end) == revision(began) => Some("no new commit".into()),
            None => Some(format!("the sync of {}", end.owner.as_ref()?.revisions)),
        };
        document.items(recovered.and_then(ended_by).map(|what| fact("What ended it:", what)));
    }
    if let Some(shared) = explained.causes.first() {
        let said = format!("{} {}", shared.cause.summary, shared.context.as_deref().unwrap_or_default());
        document.items([root_cause(said.trim_end(), shared.cause.code)]).preformatted("text", &shared.cause.evidence);
    }
    document
}
