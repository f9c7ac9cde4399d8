//! The Helm release in the header and behind `v`. None of it passes through the Tracker, so none can be recorded.

use super::board::Subject;
use super::pages::{Content, TextPage};
use super::{App, Effect, Message, Mode, Page, Ticket};
use crate::document::diff;
use crate::document::line::{Ink, Line, Tone, line};
use crate::helm::{Choice, ReleaseId, Status, Views};
use crate::rollout::diagnosis::config;
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::model::difference::{self, Difference};
use crate::rollout::model::release::{self, FieldChange, Record};
use crate::rollout::report::Rollout;
use crate::rollout::{Report, Target, Uid};

#[derive(Debug)]
pub enum Request {
    /// Follow the labels of a release's records, in place of any other.
    Watch(Ticket, ReleaseId),
    Read(Ticket, Target, Choice),
    /// What the latest revision changed.
    Record(Ticket, ReleaseId),
    Deprecations(Ticket, Target),
}

pub enum Reply {
    Latest(Ticket, Latest),
    Read(Ticket, Result<Box<Views>, String>),
    /// None if it could not be read.
    Record(Ticket, Option<Box<Record>>),
    Deprecations(Ticket, Vec<Line>),
}

impl From<Reply> for Message {
    fn from(reply: Reply) -> Self {
        Self::Helm(reply)
    }
}

/// The newest revision, where it is known.
pub type Latest = Option<(u32, Status)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tab {
    Values,
    History,
    Diff,
    Manifest,
}

const TABS: [(Tab, &str); 4] =
    [(Tab::Values, "values"), (Tab::History, "history"), (Tab::Diff, "diff"), (Tab::Manifest, "manifest")];

#[derive(Default)]
pub struct Helm {
    watched: Option<(Ticket, ReleaseId)>,
    latest: Latest,
    /// The watch has said what the latest revision is, or that it cannot tell.
    has_answered: bool,
    /// The generation and the revision at which the record was asked for. It is read only to explain a new checksum, or trouble.
    asked: Option<(Ticket, (i64, Latest))>,
    is_reading: bool,
    record: Option<Box<Record>>,
    /// There from the first `v` on.
    page: Option<HelmPage>,
}

struct HelmPage {
    ticket: Ticket,
    choice: Choice,
    tab: Tab,
    /// The workload's generation and the release's latest revision when the last read began.
    read_at: (i64, Latest),
    reading: bool,
    views: Option<Result<Box<Views>, String>>,
}

impl Helm {
    /// What the rollout changes. Where the release has changed its config, that stands in place of the checksums.
    pub fn changes(&self, rollout: &Rollout) -> String {
        let others: Vec<_> = rollout.changes.iter().filter(|change| !is_checksum(change)).cloned().collect();
        match self.config_changes(rollout) {
            None => difference::summary(&rollout.changes),
            Some(config) if others.is_empty() => config,
            Some(config) => format!("{config}, {}", difference::summary(&others)),
        }
    }

    /// What the release changed in the config that a new checksum stands for.
    pub fn config_changes(&self, rollout: &Rollout) -> Option<String> {
        let target = &rollout.workload.target;
        let came_by_undo = rollout.history.revisions().any(|revision| revision.came_by_undo);
        let explains = |record: &&Record| {
            let own = record.change_of(&target.into());
            own.is_some_and(|own| own.fields.iter().any(FieldChange::is_checksum))
                && record.applied
                && (record.is_rollback || !came_by_undo)
        };
        let used = config::used_by(&rollout.workload.template);
        let record = self.record.as_deref().filter(|_| has_new_checksum(rollout)).filter(explains);
        let configs: Vec<_> = record
            .iter()
            .flat_map(|record| &record.changes)
            .filter(|it| used.iter().any(|used| it.is_of(used)))
            .collect();
        (!configs.is_empty()).then(|| release::brief(configs))
    }

    pub fn is_readable(&self) -> bool {
        self.latest.is_some()
    }

    /// Whether an answer is still to come that may show that the workload has to be undone with its release.
    pub fn is_awaited(&self, report: &Report) -> bool {
        let lacks_record = report.rollout.as_ref().is_some_and(|rollout| self.lacks_record(rollout));
        self.watched.is_some() && (!report.answered || !self.has_answered || self.is_reading || lacks_record)
    }

    fn lacks_record(&self, rollout: &Rollout) -> bool {
        self.latest.is_some()
            && self.asked.is_none_or(|asked| asked.1 != (rollout.workload.generation, self.latest))
            && (has_new_checksum(rollout) || rollout.state.troubled())
    }

    /// The latest revision, if it has been read.
    pub fn record(&self) -> Option<&Record> {
        self.record.as_deref().filter(|record| self.latest.is_some_and(|(number, _)| number == record.revision))
    }

    /// The note `manifest-drift`, once the release has been read.
    pub fn drift(&self) -> Option<Note> {
        let views = self.page.as_ref()?.views.as_ref()?.as_ref().ok()?;
        Some(NoteCode::ManifestDrift.saying(views.drift.as_ref()?))
    }
}

pub fn is_checksum(change: &Difference) -> bool {
    matches!(change, Difference::Annotation(name) if release::is_checksum(name))
}

fn has_new_checksum(rollout: &Rollout) -> bool {
    rollout.changes.iter().any(is_checksum)
}

impl HelmPage {
    fn next_tab(&mut self) {
        self.tab = TABS[(self.tab as usize + 1) % TABS.len()].0;
    }

    fn text_page(&self, subject: Subject) -> TextPage {
        let names = TABS.map(|(tab, name)| if tab == self.tab { format!("[{name}]") } else { name.into() });
        let title = format!("Helm: {}  (v for the next)", names.join(" "));
        TextPage { awaited: Some(self.ticket), ..TextPage::new(Content::Helm, title, subject, self.lines()) }
    }

    fn lines(&self) -> Vec<Line> {
        let warning = |why: &String| vec![Tone::Warning.line(why)];
        let views = match &self.views {
            None => return vec![line(Ink::Faint, "Reading the release…")],
            Some(Err(why)) => return warning(why),
            Some(Ok(views)) => views,
        };
        match self.tab {
            Tab::Values => views.values.clone(),
            Tab::History => views.history.clone(),
            Tab::Diff => views.diff.clone(),
            Tab::Manifest => views.manifest.as_deref().map_or_else(warning, diff::masked_yaml),
        }
    }
}

impl App {
    /// For the header: the release, and how many warnings the API server has sent. The name gives way first.
    pub fn badges(&self, room: usize) -> Line {
        let notes = self.rollout().into_iter().flat_map(|rollout| &rollout.notes);
        let warnings = match notes.filter(|note| note.code == NoteCode::ApiWarning).count() {
            0 => Line::default(),
            count => line(Ink::Warn, format!("! {count}  ")),
        };
        let Some(helm @ Helm { watched: Some((_, id)), latest, .. }) = self.board.as_ref().map(|board| &board.helm)
        else {
            return warnings;
        };
        let trouble = match latest.map(|(_, status)| status) {
            Some(Status::Failed) => line(Ink::Bad, " failed"),
            Some(status) if status.is_pending() => line(Ink::Warn, " pending"),
            Some(status) if !status.succeeded() => line(Ink::Warn, format!(" {}", status.word())),
            _ => line(Ink::Warn, if helm.drift().is_some() { " drifted" } else { "" }),
        };
        let revision = latest.map(|(revision, _)| format!(" #{revision}")).unwrap_or_default();
        let badge = |name: &str| {
            line(Ink::Faint, format!("helm{name}{revision}"))
                .then(trouble.clone())
                .and(Ink::Plain, "  ")
                .then(warnings.clone())
        };
        match (badge(&format!("/{}", id.name)), badge("")) {
            (long, _) if long.width() <= room => long,
            (_, short) if short.width() <= room || trouble.width() > 0 => short,
            _ => warnings,
        }
    }

    /// `v`: opens the page for the revision under the cursor, or turns to its next tab.
    pub(super) fn open_helm(&mut self, subject: Subject) {
        if self.session.mode != Mode::Live {
            return self.say(Ink::Warn, "Helm values are read from a cluster; demos and recordings hold none.");
        }
        let ticket = self.ticket();
        let Some(board) = &mut self.board else { return };
        if let (Some(page), Some(Page::Text(shown))) = (&mut board.helm.page, self.pages.last_mut())
            && shown.content == Content::Helm
        {
            page.next_tab();
            *shown = page.text_page(subject);
            return;
        }
        let Some(rollout) = &board.report.rollout else { return };
        let number = |uid: &Uid, or_current: bool| {
            u64::try_from(rollout.revision_of(uid).filter(|revision| or_current || !revision.current)?.number).ok()
        };
        // Until the controller has made the new revision, a cursor that was not moved rests on the old one.
        let is_chosen = !self.pages.is_empty() || board.pane(board.focus).moved;
        let shown = match &subject {
            Subject::Revision(uid) if is_chosen => number(uid, false),
            _ => None,
        };
        let choice = Choice { shown, marked: board.mark.as_ref().and_then(|uid| number(uid, true)) };
        let read_at = (rollout.workload.generation, board.helm.latest);
        let page = HelmPage { ticket, choice, tab: Tab::Values, read_at, reading: true, views: None };
        self.pages.retain(|open| !matches!(open, Page::Text(open) if open.content == Content::Helm));
        self.pages.push(Page::Text(page.text_page(subject)));
        board.helm.page = Some(page);
        self.effects.push(Effect::Helm(Request::Read(ticket, board.report.target.clone(), choice)));
    }

    pub(super) fn helm_replied(&mut self, reply: Reply) {
        let Some(board) = &mut self.board else { return };
        let helm = &mut board.helm;
        match reply {
            Reply::Latest(ticket, latest) if helm.watched.as_ref().is_some_and(|w| w.0 == ticket) => {
                (helm.latest, helm.has_answered) = (latest, true)
            }
            Reply::Record(ticket, record) if helm.asked.is_some_and(|asked| asked.0 == ticket) => {
                (helm.record, helm.is_reading) = (record.or(helm.record.take()), false)
            }
            Reply::Latest(..) | Reply::Record(..) => {}
            Reply::Read(ticket, views) => {
                let Some(page) = helm.page.as_mut().filter(|page| page.ticket == ticket) else { return };
                page.views = Some(views);
                page.reading = false;
                let lines = page.lines();
                self.fill(ticket, lines);
            }
            Reply::Deprecations(ticket, report) => board.warnings.show_deprecations(ticket, &report),
        }
    }

    /// Follows the workload's release, and reads it again once what was read is out of date.
    pub(super) fn refresh_helm(&mut self) {
        let Some(workload) = self.rollout().filter(|_| self.session.mode == Mode::Live).map(|r| r.workload.clone())
        else {
            return;
        };
        let ticket = self.ticket();
        let Some(board) = &mut self.board else { return };
        let helm = &mut board.helm;
        let labels = workload.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let annotations = workload.annotations.iter().map(|(key, value)| (key.to_string(), value.clone())).collect();
        let id = ReleaseId::of(&labels, &annotations);
        if helm.watched.as_ref().map(|watched| &watched.1) != id.as_ref() {
            helm.watched = id.clone().map(|id| (ticket, id));
            (helm.latest, helm.has_answered) = (None, false);
            self.effects.extend(id.map(|id| Effect::Helm(Request::Watch(ticket, id))));
        }
        let now = (workload.generation, helm.latest);
        if let Some((_, id)) = &helm.watched
            && board.report.rollout.as_ref().is_some_and(|rollout| helm.lacks_record(rollout))
        {
            (helm.asked, helm.is_reading) = (Some((ticket, now)), true);
            self.effects.push(Effect::Helm(Request::Record(ticket, id.clone())));
        }
        if let Some(page) = helm.page.as_mut().filter(|page| !page.reading && page.read_at != now) {
            page.read_at = now;
            page.reading = true;
            self.effects.push(Effect::Helm(Request::Read(page.ticket, workload.target.clone(), page.choice)));
        }
    }
}
