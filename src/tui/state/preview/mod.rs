//! The page between asking for a write and making it: its state and its keys. Its words are in `text`.

mod text;
mod typed_name;

use crossterm::event::KeyEvent;

use super::action::Action;
use super::pager::Pager;
use super::{Effect, Ticket};
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::kinds::plan::{Fit, Plan, PlanInput, Play, Warning};
use crate::rollout::report::Rollout;
use crate::rollout::revisions::history::RevisionInfo;
use crate::rollout::revisions::settings::{self, SettingsChange};
use crate::rollout::revisions::undo::{Check, Checked, Finding, FindingCode, Refusal, Write};
use crate::rollout::{Time, Tracker, Uid};

pub use text::{done, finding, name};
pub use typed_name::TypedName;

#[derive(Clone, Debug)]
enum Stage {
    /// There is nothing to confirm, and this is why.
    Closed(String),
    /// No word has come from the checks yet.
    Starting(Write),
    /// With what the checks have found so far.
    Open(Write, Checked),
    Writing(Write),
}

pub struct Preview {
    /// For an undo, the revision. It is held by UID, so it cannot move under the cursor.
    target: Option<Uid>,
    /// No revision could be chosen when it opened, since the evidence was still loading.
    awaits_choice: bool,
    action: Action,
    stage: Stage,
    typed: TypedName,
    /// The user has chosen not to wait for the checks that can block.
    skipped: bool,
    /// Why the pods would not fit with changed settings, once the nodes and the quotas have been read.
    room: Option<Vec<Finding>>,
    /// The cause that an undo would leave.
    beyond_undo: Option<Cause>,
    pub pager: Pager,
    /// Tells this preview's replies from an earlier one's.
    pub ticket: Ticket,
}

/// What a key in the preview asks of the app.
pub enum Response {
    Nothing,
    Effect(Effect),
    Warn(String),
    /// Preview an undo to this revision instead.
    Choose(Uid),
}

const LANDED: &str =
    "The template has changed since this preview: another release has landed. Nothing was changed; look again.";

impl Preview {
    pub fn new(action: Action, target: Option<Uid>, rollout: &Rollout, now: Time, ticket: Ticket) -> Self {
        let workload = rollout.workload.clone();
        let write = match (action, &target) {
            (Action::Pause, _) if workload.paused => Ok(Write::Resume(workload)),
            (Action::Pause, _) => Ok(Write::Pause(workload)),
            (Action::Restart, _) if workload.paused => Err("The Deployment is paused. Resume it with P first.".into()),
            (Action::Restart, _) => Ok(Write::Restart(workload, now)),
            (_, Some(set)) => {
                rollout.plan_undo(set, true).map(|plan| Write::Undo(plan.into())).map_err(|r| r.to_string())
            }
            (_, None) if let Some(deletion) = rollout.plan_deletion() => Ok(deletion),
            (_, None) if choices(rollout).next().is_none() => Err(Refusal::NoHistory.to_string()),
            (_, None) => {
                let why = rollout.history.last_good.as_ref().err().map(|why| why.sentence(now)).unwrap_or_default();
                Err(format!("{why} No revision is chosen. Press j to pick one yourself."))
            }
        };
        let write = write.and_then(|write| write.objection().map_or(Ok(write), |why| Err(why.to_owned())));
        let awaits_choice =
            action == Action::Undo && target.is_none() && write.is_err() && rollout.history.awaits_evidence();
        Self { target, awaits_choice, ..Self::of(action, write, ticket) }
    }

    /// Of a write, or of why there is none.
    pub fn of(action: Action, write: Result<Write, String>, ticket: Ticket) -> Self {
        let stage = write.map_or_else(Stage::Closed, Stage::Starting);
        Self {
            target: None,
            awaits_choice: false,
            room: None,
            beyond_undo: None,
            action,
            stage,
            typed: TypedName::default(),
            skipped: false,
            pager: Pager::default(),
            ticket,
        }
    }

    /// Whether the evidence that it lacked has come.
    pub fn can_now_choose(&self, rollout: &Rollout) -> bool {
        self.awaits_choice && !rollout.history.awaits_evidence()
    }

    fn write(&self) -> Option<&Write> {
        match &self.stage {
            Stage::Closed(_) => None,
            Stage::Starting(write) | Stage::Open(write, _) | Stage::Writing(write) => Some(write),
        }
    }

    fn checked(&self) -> Option<&Checked> {
        if let Stage::Open(_, checked) = &self.stage { Some(checked) } else { None }
    }

    pub fn check(&self) -> Option<Effect> {
        Some(Effect::Check(self.ticket, self.write()?.clone()))
    }

    /// Takes all that the checks have found so far.
    pub fn show_checks(&mut self, checked: Checked) {
        let (Stage::Starting(write) | Stage::Open(write, _)) = &self.stage else { return };
        let write = write.clone();
        // A name that was typed for one blocker does not override another.
        let known = self.checked().map_or(0, |known| blockers(known).count());
        if blockers(&checked).count() > known && self.typed.is(&write.workload().target.name) {
            self.typed = TypedName::default();
        }
        self.stage = match checked.refused {
            Some(why) => Stage::Closed(why),
            None => Stage::Open(write, checked),
        };
    }

    pub fn write_failed(&mut self, why: String) {
        self.stage = Stage::Closed(why);
    }

    pub fn refresh(&mut self, rollout: &Rollout, tracker: &Tracker, context: &str) {
        // The server would refuse a write that a later release has overtaken; this says so before Enter is pressed.
        if let Stage::Starting(write) | Stage::Open(write, _) = &self.stage {
            let (then, now) = (write.workload(), &rollout.workload);
            if !matches!(write, Write::Pause(_)) && (then.uid != now.uid || !then.template.same_as(&now.template)) {
                self.stage = Stage::Closed(LANDED.into());
            } else if let Write::Settings(change) = write {
                self.room = self.room.take().or_else(|| room(change, rollout, tracker));
                if change.is_overtaken(now) {
                    self.stage = Stage::Closed(settings::OVERTAKEN.into());
                }
            }
        }
        self.beyond_undo = rollout.beyond_undo().filter(|_| self.action == Action::Undo).cloned();
        self.pager.lines = text::lines(self, rollout, context).into();
    }

    /// The workload's name, while a blocker stands.
    fn name_to_type(&self) -> Option<&str> {
        blockers(self.checked()?).next()?;
        Some(&self.write()?.workload().target.name)
    }

    /// The checks that have not answered, and whose answer may be a blocker.
    fn awaited_blockers(&self) -> impl Iterator<Item = &Check> {
        self.checked().into_iter().flat_map(|checked| &checked.awaited).filter(|check| check.can_block)
    }

    fn can_confirm(&self) -> bool {
        match self.name_to_type() {
            Some(name) => self.typed.is(name),
            None => self.checked().is_some() && (self.skipped || self.awaited_blockers().next().is_none()),
        }
    }

    /// Whether the key was taken as part of the name.
    pub fn type_key(&mut self, key: KeyEvent) -> bool {
        self.name_to_type().map(String::from).is_some_and(|name| self.typed.take(key, &name))
    }

    /// `None` for an action that is not the preview's own.
    pub fn act(&mut self, action: Action, rollout: &Rollout) -> Option<Response> {
        Some(match action {
            Action::Confirm => self.confirm(),
            Action::SkipChecks => {
                self.skipped = self.checked().is_some();
                Response::Nothing
            }
            Action::Up | Action::Down if self.action == Action::Undo => {
                self.neighbour(rollout, action == Action::Down).map_or(Response::Nothing, Response::Choose)
            }
            _ => return None,
        })
    }

    fn confirm(&mut self) -> Response {
        let Stage::Open(write, _) = &self.stage else { return Response::Nothing };
        if !self.can_confirm() {
            return Response::Warn(match self.name_to_type() {
                Some(name) => format!("Nothing was changed. Type {name} first, or press Esc."),
                None => "Nothing was changed. Wait for the checks, or press s to skip them.".into(),
            });
        }
        let write = write.clone();
        self.stage = Stage::Writing(write.clone());
        Response::Effect(Effect::Write(self.ticket, write))
    }

    /// The next older or newer revision to preview.
    fn neighbour(&self, rollout: &Rollout, older: bool) -> Option<Uid> {
        let uids: Vec<_> = choices(rollout).map(|revision| &revision.uid).collect();
        let to = match uids.iter().position(|uid| Some(*uid) == self.target.as_ref()) {
            _ if matches!(self.stage, Stage::Writing(_)) => return None,
            Some(at) if older => at + 1,
            Some(at) => at.checked_sub(1)?,
            None => 0,
        };
        uids.get(to).map(|uid| (*uid).clone())
    }

    /// The first command on the page: a cause's, a finding's, or else the same write with kubectl.
    pub fn command(&self) -> Option<String> {
        self.beyond_undo.as_ref().and_then(|cause| cause.command.as_ref()).map(ToString::to_string).or_else(|| {
            let checked = self.checked()?;
            checked.findings.iter().find_map(|finding| finding.command.as_ref()).or(checked.kubectl.as_ref()).cloned()
        })
    }
}

/// None until the feeds that the what-if has asked for have answered.
fn room(change: &SettingsChange, rollout: &Rollout, tracker: &Tracker) -> Option<Vec<Finding>> {
    if !Fit::FEEDS.iter().all(|feed| tracker.feeds.answered(feed)) {
        return None;
    }
    let now = PlanInput::about(rollout);
    let (replicas, strategy) = (change.replicas.unwrap_or(now.replicas), change.strategy.unwrap_or(now.strategy));
    let plan = PlanInput { replicas, strategy, play: Play::Rest, ..now }.answer(Some(rollout.cluster(tracker)));
    let warnings = plan.iter().flat_map(Plan::warnings).filter(Warning::is_about_room);
    Some(warnings.map(|warning| Finding::new(FindingCode::WillNotFit, warning.summary)).collect())
}

fn blockers(checked: &Checked) -> impl Iterator<Item = &Finding> {
    checked.findings.iter().filter(|finding| finding.blocks())
}

fn choices(rollout: &Rollout) -> impl Iterator<Item = &RevisionInfo> {
    rollout.history.revisions().filter(|revision| !revision.current)
}
