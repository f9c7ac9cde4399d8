//! Prints what the gate sees, for one workload or for a release, live or replayed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::json::StatusLine;
use super::release::{self, ReleaseLine};
use super::{NewsPrinter, text};
use crate::cli::output::{self, Format};
use crate::document::Document;
use crate::rollout::Name;
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::text::clean;
use crate::watch::Exit;
use crate::watch::gate::{Audience, Outcome};

#[derive(Default)]
pub struct Printer {
    format: Format,
    /// It prints each report in full, once, and no news.
    is_single_look: bool,
    /// Other printers write to the same log.
    is_shared: bool,
    members: BTreeMap<ObjectId, NewsPrinter>,
    /// The last line about each object that is not a workload.
    objects: BTreeMap<ObjectId, String>,
    remarks: BTreeSet<String>,
    has_printed_table: bool,
    last_line: Option<ReleaseLine>,
    last_verdict: Option<(State, Name, Option<CauseCode>)>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    pub fn for_a_single_look(format: Format) -> Self {
        Self { is_single_look: true, ..Self::new(format) }
    }

    /// For a workload that is followed beside others, by a gate of its own.
    pub fn shared(self, is_shared: bool) -> Self {
        Self { is_shared, ..self }
    }

    /// Ends the log of several members that were judged one by one with their table.
    pub fn finish(&self, report: &ReleaseReport) -> io::Result<()> {
        let is_due =
            report.members.len() > 1 || (report.state_of_objects().is_some() && report.nothing_to_judge().is_none());
        if !self.has_printed_table && is_due { self.table(report) } else { Ok(()) }
    }

    fn table(&self, report: &ReleaseReport) -> io::Result<()> {
        if self.format == Format::Text {
            output::document(Document::default().blank().append(release::ending(report)))
        } else {
            Ok(())
        }
    }

    fn is_one_of_many(&self, report: &ReleaseReport) -> bool {
        self.is_shared || report.owner.is_some() || report.members.len() > 1
    }
}

impl Audience for Printer {
    fn member(&mut self, release: &ReleaseReport, member: &Member, is_last: bool) -> io::Result<bool> {
        let Some(report) = member.workload().filter(|_| member.is_present()) else { return Ok(false) };
        let is_new = !self.members.contains_key(&member.id);
        let has_table = self.format == Format::Text && (release.owner.is_some() || member.owner.is_some());
        match self.format {
            // A member that has been well all along is only a row of the table at the end.
            _ if has_table && (self.is_single_look || (is_new && report.state() == State::Complete)) => Ok(false),
            // What could not be read at all gets an error, and no line.
            _ if release.owner.is_none() && is_new && is_last && report.rollout.is_none() => Ok(false),
            Format::Json if self.is_single_look => output::json(&StatusLine::new(report)).map(|()| true),
            Format::Text if self.is_single_look && report.doubt.is_some() => Ok(false),
            Format::Text if self.is_single_look => output::document(&text::full(report)).map(|()| false),
            format => {
                let new = if self.is_one_of_many(release) { NewsPrinter::one_of_many } else { NewsPrinter::new };
                self.members.entry(member.id.clone()).or_insert_with(|| new(format)).print(report, is_last)
            }
        }
    }

    fn whole(&mut self, report: &ReleaseReport) -> io::Result<()> {
        match (self.format, &report.owner) {
            (Format::Json, _) => {
                let line = ReleaseLine::new(report);
                if self.last_line.replace(line.clone().timeless()) != self.last_line {
                    output::json(&line)?;
                }
            }
            (Format::Text, Some(owner)) if !self.is_single_look => {
                let cause = report.causes.first().filter(|_| report.state.troubled());
                let step = [&owner.revision, owner.waiting_for.as_deref().unwrap_or_default()].concat();
                let verdict = (report.state, step.into(), cause.map(|it| it.cause.code));
                if self.last_verdict.replace(verdict) != self.last_verdict {
                    let news =
                        format!("{} {}: {}. {}", report.subject.name, report.state, owner.revisions, report.summary());
                    output::print(&text::stamped(report.now, &clean(&news)))?;
                }
            }
            (Format::Text, None) if !self.is_single_look => {
                for object in report.objects.objects.iter().filter(|object| object.needs_attention()) {
                    let news = format!("{} {}: {}", object.id.reference(), object.word(), object.headline);
                    if self.objects.insert(object.id.clone(), news.clone()).as_ref() != Some(&news) {
                        output::print(&text::stamped(report.now, &clean(&news)))?;
                    }
                }
            }
            (Format::Text, _) => {}
        }
        Ok(())
    }

    fn remark(&mut self, report: &ReleaseReport, remark: &str) -> io::Result<()> {
        match self.format {
            _ if !self.remarks.insert(remark.into()) => {}
            Format::Text => output::print(&text::stamped(report.now, &clean(remark)))?,
            Format::Json => output::note(&clean(remark)),
        }
        Ok(())
    }

    fn outcome(&mut self, release: &ReleaseReport, member: Option<&Member>, outcome: &Outcome) -> io::Result<()> {
        let Outcome { exit, message } = outcome;
        let report = member.and_then(Member::workload).filter(|report| report.doubt.is_none());
        if let Some(report) = report.filter(|_| self.format == Format::Text && !self.is_single_look) {
            let ending = match (exit, self.is_one_of_many(release)) {
                (Exit::Trouble | Exit::Unfinished, false) => {
                    Some(Document::default().blank().append(text::full(report)).clone())
                }
                (Exit::Done, is_one_of_many) => text::after_passing(report, is_one_of_many),
                _ => None,
            };
            ending.map_or(Ok(()), |ending| output::document(&ending))?;
        } else if member.is_some_and(|it| !it.is_present() && !it.causes.is_empty()) && !self.is_one_of_many(release) {
            // A Job that is gone has no report of its own.
            self.whole(release)?;
            self.table(release)?;
        } else if member.is_none()
            && (release.owner.is_some()
                || release.stage().is_some()
                || (self.is_single_look && release.nothing_to_judge().is_none()))
        {
            self.has_printed_table = true;
            self.table(release)?;
        }
        match (member, exit) {
            _ if message.is_empty() => {}
            (Some(_), Exit::Done) => output::note(&clean(message)),
            (Some(_), Exit::Error) => output::note(&format!("rolltop: {message}")),
            (Some(Member { id, .. }), _) => output::note(&format!("rolltop: {}/{}: {message}", id.namespace, id.name)),
            (None, _) => output::note(&format!("rolltop: {}: {message}", release.subject.name)),
        }
        Ok(())
    }
}
