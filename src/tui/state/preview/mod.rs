//! The page between asking for a change and making it: its state and its keys. Its words are in `text`.

mod open;
mod text;
mod typed_name;

use std::sync::Arc;

use crossterm::event::KeyEvent;

use super::action::Action;
use super::pager::Pager;
use super::{Effect, Ticket};
use crate::change::offer::{self, Choice, Offer, Pick};
use crate::change::policy::{self, Consent, Decision};
use crate::change::{Change, Checked, Finding, FindingCode, Reader};
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::kinds::plan::{Fit, Plan, PlanInput, Play, Warning};
use crate::rollout::model::ObjectId;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::revisions::settings::SettingsChange;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Time, Tracker};
use typed_name::TypedName;

enum Stage {
    /// The release and its objects are being read.
    Planning,
    /// There is nothing to confirm, and this is why.
    Closed(String),
    /// With what the checks have found so far, once the first word has come from them.
    Open(Arc<Change>, Option<Checked>),
    Making(Arc<Change>),
}

pub struct Preview {
    action: Action,
    /// It is about a whole release, and not the workload on screen.
    is_of_release: bool,
    /// It is about the latest edit of this object.
    edited: Option<ObjectId>,
    /// The revisions to go back to, newest first. Empty for any other change.
    choices: Vec<Choice>,
    chosen: Option<Pick>,
    /// No revision could be chosen when it opened, since the evidence was still loading.
    awaits_choice: bool,
    stage: Stage,
    typed: TypedName,
    /// The user has chosen not to wait for the checks that can block.
    skips_checks: bool,
    /// Why the pods would not fit with changed settings, once the nodes and the quotas have been read.
    room: Option<Vec<Finding>>,
    /// The cause that an undo would leave.
    beyond_undo: Option<Cause>,
    pub pager: Pager,
    /// Tells this preview's replies from an earlier one's.
    ticket: Ticket,
}

/// What a key in the preview asks of the app.
enum Response {
    Nothing,
    Effect(Effect),
    Warn(String),
    /// Preview the way back to this revision instead.
    Choose(Pick),
    Instead(Box<Change>),
    /// Undo this Argo CD Application instead.
    Application(ObjectId),
}

impl Preview {
    fn at(action: Action, stage: Stage, ticket: Ticket) -> Self {
        Self {
            action,
            is_of_release: false,
            edited: None,
            choices: Vec::new(),
            chosen: None,
            awaits_choice: false,
            stage,
            typed: TypedName::default(),
            skips_checks: false,
            room: None,
            beyond_undo: None,
            pager: Pager::default(),
            ticket,
        }
    }

    /// Of a change, or of why there is none.
    fn of(action: Action, change: Result<Change, String>, ticket: Ticket) -> Self {
        Self::at(action, change.map_or_else(Stage::Closed, |change| Stage::Open(change.into(), None)), ticket)
    }

    fn of_offer(Offer { choices, chosen, change }: Offer, ticket: Ticket) -> Self {
        Self { choices, chosen, ..Self::of(Action::Undo, change.map_err(|why| why.to_string()), ticket) }
    }

    /// Whether the evidence that it lacked has come.
    pub fn can_now_choose(&self, rollout: &Rollout) -> bool {
        self.awaits_choice && !rollout.history.awaits_evidence()
    }

    fn change(&self) -> Option<&Arc<Change>> {
        match &self.stage {
            Stage::Planning | Stage::Closed(_) => None,
            Stage::Open(change, _) | Stage::Making(change) => Some(change),
        }
    }

    fn checked(&self) -> Option<&Checked> {
        if let Stage::Open(_, checked) = &self.stage { checked.as_ref() } else { None }
    }

    fn check(&self) -> Option<Effect> {
        Some(Effect::Check(self.ticket, self.change()?.clone()))
    }

    /// Takes all that the checks have found so far.
    fn show_checks(&mut self, checked: Checked) {
        let blockers = |checked: &Checked| checked.findings.iter().filter(|it| it.blocks(Reader::Person)).count();
        let Stage::Open(change, known) = &mut self.stage else { return };
        // A name that was typed for one blocker does not override another.
        if blockers(&checked) > known.as_ref().map_or(0, blockers) && self.typed.is(&change.subject.name) {
            self.typed = TypedName::default();
        }
        match checked.refused {
            Some(why) => self.stage = Stage::Closed(why),
            None => *known = Some(checked),
        }
    }

    pub fn refresh(&mut self, rollout: &Rollout, tracker: &Tracker, context: &str) {
        if self.edited.is_some() {
            return self.refresh_edit(context, rollout.now);
        }
        if let Stage::Open(change, _) = &self.stage {
            if let Some(Write::Settings(settings)) = change.writes().next() {
                self.room = self.room.take().or_else(|| room(settings, rollout, tracker));
            }
            if let Some(why) = change.overtaken_in(&rollout.workload) {
                self.stage = Stage::Closed(why);
            }
        }
        if self.action == Action::Undo && !self.is_of_release {
            self.choices = offer::choices(rollout);
            self.beyond_undo = rollout.beyond_undo().cloned();
        }
        let target = &rollout.workload.target;
        let place = text::place(context, &target.namespace, &target.reference());
        self.pager.lines = text::document(self, place, rollout.now).page().into();
    }

    pub fn refresh_edit(&mut self, context: &str, now: Time) {
        if let Some(id) = &self.edited {
            self.pager.lines =
                text::document(self, text::place(context, &id.namespace, &id.reference()), now).page().into();
        }
    }

    pub fn refresh_release(&mut self, release: &ReleaseReport, context: &str) {
        if let Stage::Open(change, _) = &self.stage
            && let Some(why) = change.overtaken_in_release(release)
        {
            self.stage = Stage::Closed(why);
        }
        let place = text::place(context, &release.subject.namespace, &release.subject.name);
        self.pager.lines = text::document(self, place, release.now).page().into();
    }

    /// None until the first word has come from the checks.
    fn decision(&self, consent: Consent) -> Option<Decision<'_>> {
        Some(policy::decide(self.checked()?, None, consent))
    }

    fn consent(&self) -> Consent {
        let overrides_blockers = self.change().is_some_and(|change| self.typed.is(&change.subject.name));
        Consent { reader: Reader::Person, overrides_blockers, skips_checks: self.skips_checks }
    }

    /// The name that overrides a blocker, while one stands.
    fn name_to_type(&self) -> Option<&str> {
        let is_blocked = self.decision(Consent::of(Reader::Person)) == Some(Decision::Blocked);
        self.change().filter(|_| is_blocked).map(|change| change.subject.name.as_str())
    }

    /// The smaller change that is on offer while a blocker stands, or the same undo without its steps.
    fn instead(&self) -> Option<&Change> {
        let change = self.change()?;
        self.name_to_type().and(change.instead.as_deref()).or(change.skipping_steps())
    }

    /// The Argo CD Application that would revert this, and that can be taken back itself.
    fn application(&self) -> Option<&ObjectId> {
        self.checked()?.findings.iter().find_map(|finding| finding.application.as_ref())
    }

    /// Whether the key was taken as part of the name.
    pub fn type_key(&mut self, key: KeyEvent) -> bool {
        self.name_to_type().map(String::from).is_some_and(|name| self.typed.take(key, &name))
    }

    /// `None` for an action that is not the preview's own.
    fn act(&mut self, action: Action) -> Option<Response> {
        Some(match action {
            Action::Confirm => self.confirm(),
            Action::SkipChecks => {
                self.skips_checks = self.checked().is_some();
                Response::Nothing
            }
            Action::Instead if let Some(id) = self.application() => Response::Application(id.clone()),
            Action::Instead => self.instead().cloned().map(Box::new).map_or(Response::Nothing, Response::Instead),
            Action::Up | Action::Down if self.action == Action::Undo && !self.choices.is_empty() => {
                self.neighbour(action == Action::Down).map_or(Response::Nothing, Response::Choose)
            }
            _ => return None,
        })
    }

    fn confirm(&mut self) -> Response {
        let Some((change, decision)) = self.change().cloned().zip(self.decision(self.consent())) else {
            return Response::Nothing;
        };
        match decision {
            Decision::Go => {
                self.stage = Stage::Making(change.clone());
                Response::Effect(Effect::Make(self.ticket, change))
            }
            Decision::Wait => {
                Response::Warn("Nothing was changed. Wait for the checks, or press s to skip them.".into())
            }
            Decision::Blocked => {
                Response::Warn(format!("Nothing was changed. Type {} first, or press Esc.", change.subject.name))
            }
            Decision::Refused(why) => Response::Warn(why.into()),
        }
    }

    /// The next older or newer revision to preview.
    fn neighbour(&self, older: bool) -> Option<Pick> {
        let picks: Vec<_> = self.choices.iter().filter_map(|choice| choice.pick.as_ref()).collect();
        let to = match picks.iter().position(|pick| Some(*pick) == self.chosen.as_ref()) {
            _ if matches!(self.stage, Stage::Making(_)) => return None,
            Some(at) if older => at + 1,
            Some(at) => at.checked_sub(1)?,
            None => 0,
        };
        picks.get(to).map(|pick| (*pick).clone())
    }

    /// The first command on the page: a cause's, a finding's, or else the same change with kubectl or Helm.
    pub fn command(&self) -> Option<String> {
        let of_cause = self.beyond_undo.as_ref().and_then(|cause| cause.command.as_ref()).map(ToString::to_string);
        let of_finding = || self.checked()?.findings.iter().find_map(Finding::command);
        of_cause.or_else(of_finding).or_else(|| Some(self.change()?.command.as_ref()?.to_string()))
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
