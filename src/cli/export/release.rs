//! The incident report of a release as a whole.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::markdown::{
    MOST_INCIDENTS, PAGE_EVIDENCE, PAGE_MOMENTS, Writer, clock, fact, impact_title, origin, others, picture,
    root_cause, shortened,
};
use crate::document::Document;
use crate::document::line::Line;
use crate::recording::Recording;
use crate::recording::player::Control;
use crate::recording::summary::Shortage;
use crate::rollout::diagnosis::causes::Severity;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::report::list::Harm;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::{Name, Time};
use crate::text::{some_of, span};
use crate::tui::state::chart::{Palette, Window};
use crate::watch::Supervisor;

const MOST_ROWS: usize = 200;
/// Of the members that were hit, and of the objects that changed.
const MOST_ITEMS: usize = 20;
const PAGE_ITEMS: usize = 6;
/// By this long after a moment, the logs and events that explain it have usually been read.
const LOOKUPS: TimeDelta = TimeDelta::seconds(2);

/// From the report in which trouble began to the one in which it was over.
struct Incident<'a> {
    began: &'a ReleaseReport,
    /// The one that knows most of the cause.
    explained: &'a ReleaseReport,
    during: Vec<&'a ReleaseReport>,
    recovered: Option<&'a ReleaseReport>,
}

/// Also gives the members that were hit. None unless the recording is of a release, whose timelines it then takes.
pub fn report(recording: &mut Recording, members: &[Writer], is_full: bool) -> Option<(Document, BTreeSet<ObjectId>)> {
    let (mut reports, end) = changes_of_verdict(recording)?;
    let (start, last_state) = (reports.first()?.now, reports.last()?.state);
    reports.retain(|report| report.state != State::Unknown);
    let subject = &reports.first()?.subject;
    let incidents = incidents(&reports);
    let affected: BTreeSet<_> = incidents.iter().flat_map(Incident::affected).collect();

    let mut body = Document::default();
    let longest =
        incidents.iter().max_by_key(|it| it.recovered.map_or(Time::MAX_UTC, |report| report.now) - it.began.now);
    if incidents.is_empty() {
        body.section("Impact", Document::from_iter(["None was seen. The release was never in trouble."]));
    } else if let Some(longest) = longest.filter(|_| !is_full) {
        body.section("Impact", longest.tell(start, members, false)).lines(others(incidents.len()));
    } else {
        for (number, incident) in (1..).zip(&incidents).take(MOST_INCIDENTS) {
            body.section(impact_title(number, incidents.len()), incident.tell(start, members, true));
        }
    }

    let mut overview = origin(recording, start, end);
    let spared = members.iter().filter(|it| !affected.contains(&it.target().into()) && it.incidents().is_empty());
    let spared = some_of(spared.map(|member| member.target().reference()));
    let spared = if spared.is_empty() { spared } else { format!("Never in trouble: {spared}.") };
    overview.line(fact(&format!("At the end: {last_state}."), spared));
    let rolling = members.iter().filter(|member| member.target().kind.rolls_out());
    let histories: Vec<_> = rolling.map(|member| member.tracker.pod_history.clone()).collect();
    if histories.iter().any(|history| !history.samples.is_empty()) {
        overview.preformatted("text", picture(&histories, &Palette::default(), Window::new(start, end), is_full));
    }
    body.section("Overview", overview);

    let row = |report: &ReleaseReport| {
        let helm = report.record.as_ref().map(|record| format!("{} ({})", record.revisions(), record.status.word()));
        let revision = helm.or_else(|| Some(report.owner.as_ref()?.revisions.clone()));
        [clock(report.now, start), revision.unwrap_or_default(), report.state.to_string(), report.summary()]
    };
    let (head, most) = (["Time", "Revision", "State", "What happened"], if is_full { MOST_ROWS } else { PAGE_MOMENTS });
    body.section("Timeline", shortened(&head, reports.iter().map(row).collect(), most));
    let mut document = Document::default();
    document.section(format!("Release {} in {}", subject.name, subject.namespace), body);
    Some((document, affected))
}

fn incidents(reports: &[ReleaseReport]) -> Vec<Incident<'_>> {
    let (mut rest, mut incidents) = (reports.iter().peekable(), Vec::new());
    while let Some(began) = rest.find(|report| report.state.troubled()) {
        let is_over = |report: &&ReleaseReport| matches!(report.state, State::Complete | State::Draining);
        let during: Vec<_> =
            [began].into_iter().chain(std::iter::from_fn(|| rest.next_if(|it| !is_over(it)))).collect();
        let same_revision = |report: &&ReleaseReport| revision(report) == revision(began) && report.state.troubled();
        let explained = during.iter().copied().rfind(same_revision).unwrap_or(began);
        incidents.push(Incident { began, explained, during, recovered: rest.next() });
    }
    incidents
}

fn revision(report: &ReleaseReport) -> Option<Name> {
    report.owner.as_ref().map(|owner| owner.revision.clone())
}

/// The reports at which the revision, the state or the first cause is new, and when the recording ends.
fn changes_of_verdict(recording: &mut Recording) -> Option<(Vec<ReleaseReport>, Time)> {
    recording.releases.first()?;
    let mut times: Vec<_> = recording.releases.iter().map(|entry| entry.at).collect();
    let mut driver = Supervisor::replay(recording)?;
    let playback = driver.playback()?;
    times.extend(playback.moments.iter().flat_map(|moment| [moment.at, moment.at + LOOKUPS]));
    let end = playback.end;
    times.push(end);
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
    Some((reports, end))
}

impl Incident<'_> {
    fn affected(&self) -> BTreeSet<ObjectId> {
        let troubled = self.during.iter().filter(|report| report.state.troubled());
        let failing = troubled.flat_map(|report| &report.causes).filter(|it| it.cause.severity > Severity::Waiting);
        failing.flat_map(|shared| shared.members.clone()).collect()
    }

    fn tell(&self, start: Time, members: &[Writer], is_full: bool) -> Document {
        let Self { began, explained, recovered, .. } = *self;
        let (most, since) =
            (if is_full { MOST_ITEMS } else { PAGE_ITEMS }, began.since.map_or(began.now, |it| it.min(began.now)));
        let list = |lines: Vec<Line>| {
            let more = lines.len().saturating_sub(most);
            let mut list = Document::default();
            list.items(lines.into_iter().take(most)).items((more > 0).then(|| format!("and {more} more")));
            list
        };
        let mut document = list(self.harm(since, members));
        let end = match recovered {
            Some(end) => fact("Recovered:", format!("{}, after {}", clock(end.now, start), span(end.now - since))),
            None => fact("Not recovered", "when the recording ends"),
        };
        document.items([fact("Began:", format!("{} UTC", since.format("%F %T"))), end]);
        if let Some(shared) = explained.causes.first() {
            let said = format!("{} {}", shared.cause.summary, shared.context.as_deref().unwrap_or_default());
            let mut evidence = Document::default();
            evidence
                .preformatted("text", shared.cause.evidence.iter().take(if is_full { most } else { PAGE_EVIDENCE }));
            document.item(root_cause(said.trim_end(), shared.cause.code), evidence);
        }
        let (what, changes): (_, Vec<_>) = match (&explained.record, &explained.owner) {
            (Some(record), _) => {
                let unapplied = if record.applied { "" } else { ", of which nothing was applied" };
                let changes = record.changes.iter().map(|change| change.to_string().into());
                (format!("Helm revision {}{unapplied}", record.revisions()), changes.collect())
            }
            (_, Some(owner)) => (format!("{} {}", owner.revisions, explained.changes()), Vec::new()),
            _ => (String::new(), explained.member_changes().map(Line::from).collect()),
        };
        let what = if what.is_empty() && changes.is_empty() { "nothing that was seen".into() } else { what };
        document.item(fact("What changed:", what), list(changes));
        document.items(recovered.map(|end| fact("What ended it:", self.ending(end, members))));
        document
    }

    /// A line for each member that was short of pods, or that a cause names.
    fn harm(&self, since: Time, members: &[Writer]) -> Vec<Line> {
        let (mut named, mut lines, until) = (self.affected(), Vec::new(), self.recovered.map(|report| report.now));
        let is_within =
            |it: &&Shortage| it.to.is_none_or(|to| to >= since) && until.is_none_or(|until| it.from <= until);
        for member in members {
            let shortages: Vec<_> = member.summary.shortages.iter().filter(is_within).collect();
            let Some(worst) = shortages.iter().min_by_key(|short| short.lowest) else { continue };
            let alike: Vec<_> =
                shortages.iter().copied().filter(|it| (it.lowest == 0) == (worst.lowest == 0)).collect();
            let what = match worst.lowest {
                0 => "no pod was available ".into(),
                lowest => format!("only {lowest} of {} pods were available ", worst.limits.replicas),
            };
            named.remove(&member.target().into());
            let line = fact(&format!("{}:", member.target().reference()), what);
            lines.push((worst.lowest, line.then(member.length(&alike).unwrap_or_default())));
        }
        for id in named {
            let rows = self.during.iter().flat_map(|report| &report.members).filter(|member| member.id == id);
            let (rank, what) = match (rows.map(|member| member.row.harm).min(), id.target()) {
                (Some(Harm::Outage), _) => (0, "no request could reach its pods"),
                (_, Some(target)) if target.kind.rolls_out() => {
                    (i64::MAX, "it was failing, and kept its minimum of available pods")
                }
                _ => (i64::MAX, "it failed"),
            };
            lines.push((rank, fact(&format!("{}:", id.reference()), what)));
        }
        lines.sort_by_key(|(rank, _)| *rank);
        lines.into_iter().map(|(_, line)| line).collect()
    }

    fn ending(&self, end: &ReleaseReport, members: &[Writer]) -> String {
        let is_new = revision(end) != revision(self.began);
        match (&end.record, &end.owner, end.notes.iter().find(|note| note.code == NoteCode::SyncOff)) {
            (.., Some(undo)) => format!("an undo. {}", undo.summary),
            (Some(record), ..) if is_new && record.is_rollback => {
                format!("an undo, which made Helm revision #{}", record.revision)
            }
            (Some(record), ..) if is_new => format!("an upgrade to Helm revision #{}", record.revision),
            (_, Some(owner), _) if is_new => format!("the sync of {}", owner.revisions),
            _ => {
                let done = members.iter().filter_map(|member| {
                    let own = member.incidents().into_iter().rfind(|it| it.began <= end.now)?;
                    Some(format!("{}: {}", member.target().reference(), member.latest(&own.during)?))
                });
                let done = done.take(3).reduce(|all, next| format!("{all}; {next}"));
                done.unwrap_or("no new revision, and no change to a workload that was seen".into())
            }
        }
    }
}
