//! The page between asking for a `helm rollback` and running it: its state, its keys and its words.

use crossterm::event::KeyEvent;

use super::action::Action;
use super::pager::Pager;
use super::preview::{self, TypedName};
use super::{App, Effect, Page, Remark, Ticket};
use crate::document::line::{Ink, Line, line};
use crate::helm::ReleaseId;
use crate::helm::rollback::{NOT_RESTORED, Refusal, Rollback};
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::release::ReleaseReport;

#[derive(Debug)]
pub enum Request {
    /// To this revision, or else to the last good one.
    Prepare(Ticket, ReleaseId, Box<ReleaseReport>, Option<u32>),
    Apply(Ticket, Box<Rollback>),
}

enum Stage {
    Preparing,
    /// There is nothing to confirm, and this is why.
    Closed(String),
    Open(Box<Rollback>),
    Running(Box<Rollback>),
}

pub struct RollbackPage {
    ticket: Ticket,
    /// The revision that is shown or asked for. None is the last good one, while that is not known.
    revision: Option<u32>,
    stage: Stage,
    typed: TypedName,
    pub pager: Pager,
}

pub fn done(rollback: &Rollback) -> String {
    format!("Rolled back to {}.", rollback.plan.renumbering())
}

impl RollbackPage {
    pub fn title(&self) -> String {
        self.revision.map_or("Roll back".into(), |revision| format!("Roll back to #{revision}"))
    }

    fn runnable(&self) -> Option<&Rollback> {
        if let Stage::Open(rollback) = &self.stage {
            Some(&**rollback).filter(|it| it.obstacle.is_none())
        } else {
            None
        }
    }

    /// The release's name, while a blocker stands.
    fn name_to_type(&self) -> Option<&str> {
        self.runnable().filter(|rollback| rollback.is_blocked()).map(|rollback| rollback.plan.id.name.as_str())
    }

    /// Whether the key was taken as part of the name.
    pub fn type_key(&mut self, key: KeyEvent) -> bool {
        self.name_to_type().map(String::from).is_some_and(|name| self.typed.take(key, &name))
    }

    /// The first command on the page.
    pub fn command(&self) -> Option<&String> {
        let Stage::Open(rollback) = &self.stage else { return None };
        rollback.plan.findings.iter().find_map(|finding| finding.command.as_ref()).or(Some(&rollback.line))
    }

    /// What Enter would do now.
    pub fn prompt(&self) -> Line {
        let verb = |rollback: &Rollback| format!("roll back to #{}", rollback.plan.to);
        match (&self.stage, self.runnable()) {
            (Stage::Preparing, _) => line(Ink::Faint, "Reading the release…"),
            (Stage::Running(_), _) => line(Ink::Warn, "Helm is rolling back…"),
            (_, Some(rollback)) => self.typed.prompt(self.name_to_type(), verb(rollback)),
            (_, None) => line(Ink::Faint, "Esc goes back."),
        }
    }

    pub fn refresh(&mut self, release: &ReleaseReport, context: &str) {
        if let (Stage::Open(rollback), Some(record)) = (&self.stage, &release.record)
            && record.revision >= rollback.plan.from.0
            && (record.revision, record.status) != rollback.plan.from
        {
            self.stage = Stage::Closed(Refusal::Moved(record.revision).to_string());
        }
        let place = line(Ink::Faint, "context ").and(Ink::Strong, context).and(Ink::Faint, "   namespace ");
        let place =
            place.and(Ink::Strong, &release.subject.namespace).and(Ink::Strong, format!("   {}", release.subject.name));
        let mut lines = vec![place.and(Ink::Faint, "   j older, k newer"), Line::default()];
        match &self.stage {
            Stage::Preparing => {}
            Stage::Closed(why) => lines.push(line(Ink::Warn, why)),
            Stage::Open(rollback) | Stage::Running(rollback) => lines.extend(describe(rollback)),
        }
        self.pager.lines = lines.into();
    }
}

fn describe(rollback: &Rollback) -> Vec<Line> {
    let plan = &rollback.plan;
    let mut lines = vec![line(Ink::Strong, format!("Go back to {}.", plan.renumbering()))];
    // A tick above a blocker, or beside a guess, would read as leave to go ahead.
    let mark = if plan.is_guess || rollback.is_blocked() { line(Ink::Faint, "· ") } else { line(Ink::Good, "✓ ") };
    lines.extend(plan.standing().map(|standing| mark.hang().and(Ink::Plain, standing)));
    lines.extend(plan.findings.iter().flat_map(preview::finding));
    lines.push(Line::default());
    lines.extend(rollback.steps().into_iter().map(|step| line(Ink::Faint, "· ").hang().and(Ink::Plain, step)));
    lines.extend([Line::default(), line(Ink::Faint, NOT_RESTORED)]);
    let command = |ink| line(Ink::Faint, "$ ").hang().and(ink, &rollback.line);
    match rollback.obstacle {
        Some(obstacle) => drop(lines.splice(0..0, [line(Ink::Warn, obstacle), command(Ink::Accent), Line::default()])),
        None => lines.push(command(Ink::Faint)),
    }
    lines
}

impl App {
    pub(super) fn start_rollback(&mut self, revision: Option<u32>) {
        let ticket = self.ticket();
        let Some((release, record)) = self.release().and_then(|it| Some((it, it.record.as_ref()?))) else { return };
        let id = ReleaseId::new(&record.namespace, &record.name);
        let request = Request::Prepare(ticket, id, release.clone().into(), revision);
        self.effects.push(Effect::Rollback(request));
        let page = RollbackPage {
            ticket,
            revision,
            stage: Stage::Preparing,
            typed: TypedName::default(),
            pager: Pager::default(),
        };
        self.pages.retain(|page| !matches!(page, Page::Rollback(_)));
        self.pages.push(Page::Rollback(page.into()));
    }

    /// Whether the page is in front, and took the action.
    pub(super) fn act_in_rollback(&mut self, action: Action) -> bool {
        let latest = self.release().and_then(|release| release.record.as_ref()).map_or(0, |record| record.revision);
        let Some(Page::Rollback(page)) = self.pages.last_mut() else { return false };
        let shown = page.revision.unwrap_or(latest);
        match (action, page.name_to_type(), page.runnable()) {
            (Action::Up | Action::Down, ..) if matches!(page.stage, Stage::Running(_)) => {}
            (Action::Down, ..) if shown > 1 => self.start_rollback(Some(shown - 1)),
            (Action::Up, ..) if shown.saturating_add(1) < latest => self.start_rollback(Some(shown + 1)),
            (Action::Confirm, Some(name), _) if !page.typed.is(name) => {
                let warning = format!("Nothing was changed. Type {name} first, or press Esc.");
                self.say(Ink::Warn, warning);
            }
            (Action::Confirm, _, Some(rollback)) => {
                let rollback = Box::new(rollback.clone());
                self.effects.push(Effect::Rollback(Request::Apply(page.ticket, rollback.clone())));
                page.stage = Stage::Running(rollback);
            }
            (Action::Up | Action::Down | Action::Confirm | Action::SkipChecks, ..) => {}
            _ => return false,
        }
        true
    }

    fn rollback_page(&mut self, ticket: Ticket) -> Option<&mut RollbackPage> {
        self.pages.iter_mut().find_map(|page| match page {
            Page::Rollback(page) if page.ticket == ticket => Some(page.as_mut()),
            _ => None,
        })
    }

    pub(super) fn rollback_prepared(&mut self, ticket: Ticket, prepared: Result<Box<Rollback>, String>) {
        let Some(page) = self.rollback_page(ticket) else { return };
        page.revision = prepared.as_ref().map_or(page.revision, |rollback| Some(rollback.plan.to));
        page.stage = prepared.map_or_else(Stage::Closed, Stage::Open);
    }

    pub(super) fn rolled_back(&mut self, ticket: Ticket, result: Result<(), String>) {
        match (result, self.rollback_page(ticket)) {
            (Err(why), Some(page)) => page.stage = Stage::Closed(why),
            (Err(why), None) => self.say(Ink::Bad, why),
            (Ok(()), _) => {
                self.pages.retain(|page| !matches!(page, Page::Rollback(page) if page.ticket == ticket));
                let is_complete = self.release().is_some_and(|release| release.state == State::Complete);
                let text =
                    line(Ink::Good, format!("✓ Rolled back.{}", if is_complete { "" } else { " Following it." }));
                self.remark = Some(Remark { text, until_complete: true });
            }
        }
    }
}
