//! What is in front, as a recording keeps it, and back again for a cast.

use super::action::Action;
use super::board::Subject;
use super::pages::{self, Content, TextPage};
use super::{App, Page};
use crate::document::line::{Ink, Line, Span};
use crate::recording::view::{View, ViewedPage, ViewedSpan};
use crate::rollout::Time;

const INKS: [(Ink, &str); 6] = [
    (Ink::Strong, "strong"),
    (Ink::Faint, "faint"),
    (Ink::Accent, "accent"),
    (Ink::Good, "good"),
    (Ink::Warn, "warn"),
    (Ink::Bad, "bad"),
];
/// More than a screen holds.
const MOST_LINES: usize = 100;

impl App {
    pub fn shows_help(&self) -> bool {
        matches!(self.pages.last(), Some(Page::Text(page)) if page.content == Content::Help)
    }

    /// Logs, YAML and Helm values are left out, since a recording does not hold them.
    pub fn view(&self, now: Time) -> View {
        let mut view = View { workload: self.board.as_ref().map(|it| (&it.report.target).into()), ..View::default() };
        (view.page, view.uid) = match self.pages.last() {
            Some(Page::Preview(preview)) => {
                let span = |span: &Span| ViewedSpan {
                    ink: INKS.iter().find(|(ink, _)| *ink == span.ink).map_or("", |(_, name)| name).into(),
                    is_marked: span.marked,
                    message: span.text().into(),
                };
                let lines = preview.for_a_recording(now).into_iter().take(MOST_LINES);
                view.lines = lines.map(|line| line.spans().iter().map(span).collect()).collect();
                (Some(ViewedPage::Preview), Vec::new())
            }
            Some(Page::Text(page)) => match &page.content {
                Content::Help => (Some(ViewedPage::Help), Vec::new()),
                Content::ReleaseWhy | Content::Details(Subject::Rollout) => (Some(ViewedPage::Why), Vec::new()),
                Content::ReleaseChanges => (Some(ViewedPage::Diff), Vec::new()),
                Content::Diff(from, to) => (Some(ViewedPage::Diff), [from].into_iter().chain(to).cloned().collect()),
                Content::Lives => (Some(ViewedPage::Lives), Vec::new()),
                Content::Events(_) => (Some(ViewedPage::Events), Vec::new()),
                Content::Details(Subject::Revision(uid)) => (Some(ViewedPage::Revision), vec![uid.clone()]),
                Content::Details(Subject::Pod(uid)) => (Some(ViewedPage::Pods), vec![uid.clone()]),
                Content::Details(Subject::Pods(uids)) => (Some(ViewedPage::Pods), uids.clone()),
                _ => (None, Vec::new()),
            },
            _ => (None, Vec::new()),
        };
        view
    }

    /// Opens the page of a view, in front of the screen that the caller has chosen.
    pub fn show_view(&mut self, view: &View) {
        self.pages.clear();
        match (view.page, view.uid.as_slice()) {
            (Some(ViewedPage::Help), _) => self.help(),
            (Some(ViewedPage::Why), _) => self.open(Action::Diagnosis),
            (Some(ViewedPage::Lives), _) => self.open(Action::Lives),
            (Some(ViewedPage::Events), _) => self.show(TextPage::events(Subject::Rollout)),
            (Some(ViewedPage::Revision), [uid]) => self.show(TextPage::details(Subject::Revision(uid.clone()))),
            (Some(ViewedPage::Pods), uids) => self.show(TextPage::details(Subject::Pods(uids.into()))),
            (Some(ViewedPage::Diff), [from, to]) => {
                let pair = self.rollout().and_then(|it| it.revision_of(from).zip(it.revision_of(to)));
                let Some((from, to)) = pair else { return };
                let (title, content) = (format!("Diff: rev {} → {}", from.number, to.number), Content::Recorded);
                self.show(TextPage::new(
                    content,
                    title,
                    Subject::Rollout,
                    pages::revision::diff(&from.template, &to.template),
                ));
            }
            (Some(ViewedPage::Diff), _) => self.open(Action::Diff),
            (Some(ViewedPage::Preview), _) => {
                let add = |line: Line, span: &ViewedSpan| {
                    let ink = INKS.iter().find(|(_, name)| span.ink == name).map_or(Ink::Plain, |(ink, _)| *ink);
                    if span.is_marked { line.and_marked(ink, &span.message) } else { line.and(ink, &span.message) }
                };
                let mut lines = view.lines.iter().map(|spans| spans.iter().fold(Line::default(), add));
                let title = lines.next().unwrap_or_default().text();
                self.show(TextPage::new(Content::Recorded, title, Subject::Rollout, lines.collect()));
            }
            _ => {}
        }
    }
}
