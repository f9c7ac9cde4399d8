//! The part of the incident report that is about a Helm release or an Argo CD Application as a whole.

use chrono::TimeDelta;

use super::markdown::{MOST_INCIDENTS, Page, escape};
use crate::recording::Recording;
use crate::recording::player::Control;
use crate::rollout::Name;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::release::ReleaseReport;
use crate::text::span;
use crate::watch::Supervisor;

const MOST_ROWS: usize = 200;
const MOST_CHANGES: usize = 20;
/// By this long after a moment, the logs and events that explain it have usually been read.
const LOOKUPS: TimeDelta = TimeDelta::seconds(2);

/// None unless the recording is of a Helm release or an Application. It takes the recording's timelines.
pub fn report(recording: &mut Recording) -> Option<String> {
    let mut reports = changes_of_verdict(recording)?;
    let last_state = reports.last()?.state;
    reports.retain(|report| report.state != State::Unknown);
    let first = reports.first()?;
    let mut page = Page::new(first.now);
    page.add(format!("# Release {} in {}", escape(&first.subject.name), escape(&first.subject.namespace)));
    let mut rest = reports.iter().peekable();
    let mut incidents = Vec::new();
    while let Some(began) = rest.find(|report| report.state.troubled()) {
        let is_over = |report: &&ReleaseReport| matches!(report.state, State::Complete | State::Draining);
        let during: Vec<_> = std::iter::from_fn(|| rest.next_if(|report| !is_over(report))).collect();
        let same_revision = |report: &&ReleaseReport| revision(report) == revision(began) && report.state.troubled();
        let best_explained = during.into_iter().rfind(same_revision).unwrap_or(began);
        incidents.push((began, best_explained, rest.next()));
    }
    if incidents.is_empty() {
        page.add("## Impact");
        page.add("None was seen. The release was never in trouble.");
    }
    for (number, (began, explained, recovered)) in (1..).zip(&incidents).take(MOST_INCIDENTS) {
        page.impact_heading(number, incidents.len());
        incident(&mut page, began, explained, *recovered);
    }
    page.add(format!("**At the end: {last_state}.** Each member's own report follows the timeline."));
    page.add("## Timeline");
    let row = |report: &ReleaseReport| {
        let helm = report.record.as_ref().map(|record| format!("{} ({})", record.revisions(), record.status.word()));
        let revision = helm.or_else(|| Some(report.owner.as_ref()?.revisions.clone()));
        [page.clock(report.now), revision.unwrap_or_default(), report.state.to_string(), report.summary()]
    };
    let rows: Vec<_> = reports.iter().take(MOST_ROWS).map(row).collect();
    page.table(
        ["Time", if first.record.is_some() { "Helm revision" } else { "Commit" }, "State", "What happened"],
        rows,
    );
    if reports.len() > MOST_ROWS {
        page.add(format!("Only the first {MOST_ROWS} of {} rows are shown.", reports.len()));
    }
    Some(page.text())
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

fn incident(page: &mut Page, began: &ReleaseReport, explained: &ReleaseReport, recovered: Option<&ReleaseReport>) {
    let since = began.since.map_or(began.now, |since| since.min(began.now));
    let mut lines = vec![format!("- **Began:** {} UTC", since.format("%F %T"))];
    lines.push(match recovered {
        Some(end) => format!("- **Recovered:** {}, after {}", page.clock(end.now), span(end.now - since)),
        None => "- **Not recovered** when the recording ends".into(),
    });
    if let Some(record) = explained.record.as_ref().filter(|record| record.from.is_some()) {
        let unapplied = if record.applied { "" } else { ", of which nothing was applied" };
        lines.push(format!("- **What changed:** Helm revision {}{unapplied}", escape(&record.revisions())));
        lines.extend(record.changes.iter().take(MOST_CHANGES).map(|it| format!("  - {}", escape(&it.to_string()))));
    }
    if let Some(record) = recovered.and_then(|end| end.record.as_ref()) {
        lines.push(match (recovered.and_then(revision) == revision(began), record.is_rollback) {
            (true, _) => "- **What ended it:** nothing that Helm did".into(),
            (false, true) => format!("- **What ended it:** a rollback, which made Helm revision {}", record.revision),
            (false, false) => format!("- **What ended it:** an upgrade to Helm revision {}", record.revision),
        });
    }
    if let Some(owner) = explained.owner.as_ref().filter(|_| explained.application.is_some()) {
        lines.push(format!("- **What changed:** {} {}", escape(&owner.revisions), escape(&explained.changes())));
        let ended_by = |end: &ReleaseReport| match end.notes.iter().find(|note| note.code == NoteCode::SyncOff) {
            Some(undo) => Some(format!("an undo. {}", undo.summary)),
            None if revision(end) == revision(began) => Some("no new commit".into()),
            None => Some(format!("the sync of {}", end.owner.as_ref()?.revisions)),
        };
        lines.extend(recovered.and_then(ended_by).map(|what| format!("- **What ended it:** {}", escape(&what))));
    }
    let root = explained.causes.first();
    lines.extend(root.map(|shared| {
        let said = format!("{} {}", shared.cause.summary, shared.context.as_deref().unwrap_or_default());
        format!("- **Root cause:** {} (`{}`)", escape(said.trim_end()), shared.cause.code)
    }));
    page.add(lines.join("\n"));
    if let Some(shared) = root.filter(|shared| !shared.cause.evidence.is_empty()) {
        page.fenced("text", &shared.cause.evidence);
    }
}
