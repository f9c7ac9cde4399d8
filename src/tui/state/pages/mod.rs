//! What each full-screen page says.

mod diagnosis;
mod events;
pub mod help;
mod lives;
pub mod pod;
pub mod release;
pub mod revision;
pub mod time_spent;

use std::collections::HashSet;
use std::sync::Arc;

use super::Ticket;
use super::board::{Board, Subject};
use super::pager::Pager;
use crate::document::line::{Ink, Line, line};
use crate::rollout::model::pod::Pod;
use crate::rollout::report::Rollout;
use crate::rollout::{Tracker, Uid};
use crate::source::ObjectRef;

pub use events::event_line;

/// Above this, the page that goes through every pod is written once a second, and not for each frame and key.
const MANY_PODS: usize = 500;

/// Which page it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Help,
    /// From a revision to another, or to the template that waits for one.
    Diff(Uid, Option<Uid>),
    Yaml(ObjectRef),
    Helm,
    Warnings,
    Lives,
    Details(Subject),
    ReleaseWhy,
    ReleaseChanges,
    /// An entry of the timeline.
    Change,
    /// A preview, as a recording has it.
    Recorded,
    Events(Subject),
    /// The last details that were seen of something that no longer exists.
    Gone,
}

pub struct TextPage {
    pub title: String,
    /// What keys such as `l` and `y` act on while this is open.
    pub subject: Subject,
    pub content: Content,
    /// That of the reply which brings its text.
    pub awaited: Option<Ticket>,
    pub pager: Pager,
    /// The second and the width for which a costly page was last written.
    pub(super) written_for: Option<(i64, usize)>,
}

impl TextPage {
    pub fn new(content: Content, title: impl Into<String>, subject: Subject, lines: Vec<Line>) -> Self {
        Self { title: title.into(), subject, content, awaited: None, pager: Pager::new(lines), written_for: None }
    }

    pub fn loading(content: Content, title: impl Into<String>, subject: Subject, ticket: Ticket) -> Self {
        Self { awaited: Some(ticket), ..Self::new(content, title, subject, vec![line(Ink::Faint, "Loading…")]) }
    }

    pub fn details(subject: Subject) -> Self {
        Self::new(Content::Details(subject.clone()), "", subject, Vec::new())
    }

    pub fn events(subject: Subject) -> Self {
        Self { pager: Pager::tailing(), ..Self::new(Content::Events(subject.clone()), "", subject, Vec::new()) }
    }

    /// Rewrites a page that follows the report.
    pub fn refresh(&mut self, board: &Board, tracker: &Tracker, screen_width: usize) {
        let Some(rollout) = board.rollout() else { return };
        let moment = (rollout.now.timestamp(), screen_width);
        let is_new_second = self.written_for.replace(moment) != Some(moment);
        let written = match &self.content {
            Content::Help | Content::Diff(..) | Content::Yaml(_) | Content::Helm | Content::Gone => return,
            Content::ReleaseWhy | Content::ReleaseChanges | Content::Change | Content::Recorded => return,
            Content::Warnings => Some(board.warnings.page(rollout)),
            Content::Lives if tracker.pods.len() > MANY_PODS && !is_new_second => return,
            Content::Lives => Some(lives::page(rollout, tracker, screen_width.saturating_sub(4))),
            Content::Events(subject) => Some(events::page(subject, rollout, tracker)),
            Content::Details(Subject::Rollout) => Some(diagnosis::page(&board.report, rollout, board.helm.drift())),
            Content::Details(Subject::Revision(uid)) => rollout.revision_of(uid).map(|r| revision::page(r, rollout)),
            Content::Details(subject) => pod::page(&pods_of(subject, rollout), rollout, tracker),
        };
        match written {
            Some((title, lines)) => {
                self.title = title;
                self.pager.lines = lines.into();
            }
            None => {
                self.pager.lines.push_front(line(Ink::Warn, "It is gone. This is the last that was seen of it."));
                self.content = Content::Gone;
            }
        }
    }
}

/// The subject's pods that still exist. The rollout's are the current revision's, or while it has none, any.
pub fn pods_of<'a>(subject: &Subject, rollout: &'a Rollout) -> Vec<&'a Arc<Pod>> {
    let all = rollout.pods();
    match subject {
        Subject::Rollout => {
            let started = rollout.revisions.iter().any(|revision| revision.current && !revision.pods.is_empty());
            all.filter(|(revision, _)| revision.current || !started).map(|(_, pod)| pod).collect()
        }
        Subject::Revision(uid) => all.filter(|(revision, _)| revision.uid == *uid).map(|(_, pod)| pod).collect(),
        Subject::Pod(uid) => all.map(|(_, pod)| pod).filter(|pod| pod.uid == *uid).collect(),
        Subject::Pods(uids) => {
            let uids: HashSet<_> = uids.iter().collect();
            all.map(|(_, pod)| pod).filter(|pod| uids.contains(&pod.uid)).collect()
        }
    }
}

/// The part of a pod's name that tells it from its siblings.
pub fn suffix(name: &str) -> &str {
    name.char_indices().rev().nth(4).and_then(|(at, _)| name.get(at..)).unwrap_or(name)
}

pub fn heading(text: impl AsRef<str>) -> [Line; 2] {
    [Line::default(), line(Ink::Strong, text)]
}

pub fn field(label: &str, value: impl AsRef<str>) -> Line {
    line(Ink::Faint, format!("{label:<13} ")).hang().and(Ink::Plain, value)
}
