//! The what-if page: settings to try or to apply, and the plan that they give. Its words are in `text`.

mod text;

use chrono::TimeDelta;

use super::action::Action;
use super::board::Board;
use super::pager::Pager;
use super::{App, Effect, Page};
use crate::document::line::Ink;
use crate::rollout::kinds::plan::{Basis, Fit, MOST_REPLICAS, PlanInput, Play};
use crate::rollout::kinds::strategies::{PARTITION, SURGE, UNAVAILABLE};
use crate::rollout::model::budget::{Amount, Invalid, Strategy};
use crate::rollout::model::{Kind, Workload};
use crate::rollout::report::Rollout;
use crate::rollout::revisions::settings::SettingsChange;
use crate::rollout::revisions::undo::Write;
use crate::rollout::{Count, Time, Tracker, seconds};

pub use text::TITLE;

/// The lengths of time on offer, in seconds.
const TIMES: [i64; 17] = [0, 1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1800, 3600];
const PLAYS: [Play; 3] = [Play::Release, Play::Rest, Play::Rollover];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Setting {
    Replicas,
    Surge,
    Unavailable,
    Partition,
    Startup,
    Shutdown,
    Strategy,
    Play,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Settings {
    replicas: Count,
    surge: Amount,
    unavailable: Amount,
    partition: Count,
    startup: (TimeDelta, Basis),
    shutdown: (TimeDelta, Basis),
    /// The strategy that is not RollingUpdate, while that is chosen.
    other: Option<Strategy>,
    play: Play,
}

/// What Enter previews.
enum Offer {
    /// The settings that differ from the workload's.
    Tried(SettingsChange),
    /// Where none does, the way out of a deadlock.
    Advice(SettingsChange),
    Nothing,
}

pub struct WhatIf {
    pub pager: Pager,
    setting: Setting,
    settings: Settings,
    /// The workload's own.
    actual: Settings,
    kind: Kind,
    rounds_up: bool,
    /// The second that the page describes. A large plan is too costly to make for every frame.
    written: Option<Time>,
}

fn next<T: Copy + PartialEq>(ring: &[T], from: T, forward: bool) -> T {
    let at = ring.iter().position(|item| *item == from).unwrap_or(0);
    ring.get((at + if forward { 1 } else { ring.len() - 1 }) % ring.len()).copied().unwrap_or(from)
}

fn step_amount(amount: Amount, up: bool) -> Amount {
    match (amount, up) {
        (Amount::Pods(n), true) => Amount::Pods(n.saturating_add(1)),
        (Amount::Pods(n), false) => Amount::Pods(n.saturating_sub(1)),
        (Amount::Percent(n), true) => Amount::Percent((n / 5 * 5).saturating_add(5).min(n.max(100))),
        (Amount::Percent(n), false) => Amount::Percent(n.saturating_sub(1) / 5 * 5),
    }
}

fn step_time((time, _): (TimeDelta, Basis), up: bool) -> (TimeDelta, Basis) {
    let mut times = TIMES.into_iter().map(seconds);
    let to = if up { times.find(|other| *other > time) } else { times.rfind(|other| *other < time) };
    (to.unwrap_or(time), Basis::Given)
}

/// The same number of pods, or the nearest, in the other unit.
fn other_unit(amount: Amount, replicas: Count, rounds_up: bool) -> Amount {
    match amount {
        Amount::Percent(_) => Amount::Pods(amount.of(replicas, rounds_up).try_into().unwrap_or(u32::MAX)),
        Amount::Pods(n) => {
            let percent = (Count::from(n) * 100 + if rounds_up { 0 } else { replicas - 1 }) / replicas.max(1);
            Amount::Percent(percent.clamp((n > 0).into(), 100) as u32)
        }
    }
}

impl Settings {
    fn of(input: &PlanInput) -> Self {
        let PlanInput { replicas, strategy, startup, shutdown, play, .. } = *input;
        let (surge, unavailable) = strategy.amounts();
        let other = Some(strategy).filter(|strategy| !strategy.is_rolling());
        Self { replicas, surge, unavailable, partition: strategy.partition(), startup, shutdown, other, play }
    }

    fn strategy(&self, kind: Kind) -> Result<Strategy, Invalid> {
        let from = Strategy::ByOrdinal { unavailable: None, partition: self.partition };
        let strategy = self.other.map_or_else(|| kind.controller().rolling(from, self.surge, self.unavailable), Ok)?;
        strategy.validate().map(|()| strategy)
    }
}

impl WhatIf {
    fn new(rollout: &Rollout) -> Self {
        let input = PlanInput::about(rollout);
        let settings = Settings::of(&input);
        let mut page = Self {
            pager: Pager::default(),
            setting: Setting::Strategy,
            settings,
            actual: settings,
            kind: input.kind,
            rounds_up: input.strategy.rounds_up(),
            written: None,
        };
        page.setting = page.budgets().first().copied().unwrap_or(Setting::Strategy);
        page
    }

    /// The settings of the chosen strategy.
    fn budgets(&self) -> Vec<Setting> {
        let strategies = self.kind.controller().strategies().filter(|_| self.settings.other.is_none());
        let all = [(SURGE, Setting::Surge), (UNAVAILABLE, Setting::Unavailable), (PARTITION, Setting::Partition)];
        all.into_iter()
            .filter(|(name, _)| strategies.is_some_and(|it| it.settings.contains(name)))
            .map(|(_, it)| it)
            .collect()
    }

    /// The settings that apply, by row.
    fn rows(&self) -> [Vec<Setting>; 2] {
        let numbers = [&[Setting::Replicas][..], &self.budgets(), &[Setting::Startup, Setting::Shutdown]].concat();
        [numbers, vec![Setting::Strategy, Setting::Play]]
    }

    /// What the user has left alone follows the workload, so that applying never takes another's change back.
    fn follow(&mut self, workload: &Workload) {
        fn keep_up<T: Copy + PartialEq>(tried: &mut T, actual: &mut T, now: T) {
            if *tried == *actual {
                *tried = now;
            }
            *actual = now;
        }
        let (tried, actual, strategy) = (&mut self.settings, &mut self.actual, workload.strategy);
        keep_up(&mut tried.replicas, &mut actual.replicas, workload.replicas);
        keep_up(&mut tried.surge, &mut actual.surge, strategy.amounts().0);
        keep_up(&mut tried.unavailable, &mut actual.unavailable, strategy.amounts().1);
        keep_up(&mut tried.partition, &mut actual.partition, strategy.partition());
        keep_up(&mut tried.other, &mut actual.other, Some(strategy).filter(|strategy| !strategy.is_rolling()));
    }

    /// What Enter would preview.
    fn offer(&self, rollout: &Rollout) -> Result<Offer, Invalid> {
        let change = |replicas, strategy| SettingsChange::new(rollout, &rollout.causes, replicas, strategy);
        let Workload { replicas, strategy, .. } = *rollout.workload;
        let is_deadlocked = rollout.causes.iter().any(|cause| cause.deadlock.is_some());
        let advice =
            || change(replicas, strategy.stopping_one_more(replicas)).filter(|_| is_deadlocked).map(Offer::Advice);
        let tried = change(self.settings.replicas, self.settings.strategy(self.kind)?).map(Offer::Tried);
        Ok(tried.or_else(advice).unwrap_or(Offer::Nothing))
    }

    fn act(&mut self, action: Action) {
        let ring = self.rows().concat();
        let (settings, up) = (&mut self.settings, action == Action::More);
        match (action, self.setting) {
            (Action::NextSetting | Action::PreviousSetting, setting) => {
                self.setting = next(&ring, setting, action == Action::NextSetting);
            }
            (Action::Unit, Setting::Surge) => settings.surge = other_unit(settings.surge, settings.replicas, true),
            (Action::Unit, Setting::Unavailable) => {
                settings.unavailable = other_unit(settings.unavailable, settings.replicas, self.rounds_up);
            }
            (Action::Unit, _) => {}
            (_, Setting::Replicas) => {
                let from = settings.replicas - Count::from(!up);
                let by = 10_i64.pow(from.checked_ilog10().unwrap_or(0).saturating_sub(1));
                settings.replicas = (settings.replicas + if up { by } else { -by }).clamp(0, MOST_REPLICAS);
            }
            (_, Setting::Surge) => settings.surge = step_amount(settings.surge, up),
            (_, Setting::Unavailable) => settings.unavailable = step_amount(settings.unavailable, up),
            (_, Setting::Partition) => {
                settings.partition = (settings.partition + if up { 1 } else { -1 }).clamp(0, settings.replicas)
            }
            (_, Setting::Startup) => settings.startup = step_time(settings.startup, up),
            (_, Setting::Shutdown) => settings.shutdown = step_time(settings.shutdown, up),
            (_, Setting::Strategy) => {
                let other = self.kind.controller().strategies().map(|strategies| strategies.other);
                settings.other = other.filter(|_| settings.other.is_none());
            }
            (_, Setting::Play) => settings.play = next(&PLAYS, settings.play, up),
        }
        self.written = None;
    }

    pub fn refresh(&mut self, rollout: &Rollout, tracker: &Tracker, may_apply: bool) {
        let waiting = Fit::FEEDS.iter().any(|feed| !tracker.feeds.answered(feed));
        if self.written.is_some_and(|at| at.timestamp() == rollout.now.timestamp()) {
            return;
        }
        self.follow(&rollout.workload);
        let Settings { replicas, startup, shutdown, play, .. } = self.settings;
        let input = PlanInput { replicas, startup, shutdown, play, ..PlanInput::about(rollout) };
        let answer = (self.settings.strategy(self.kind).map_err(Into::into))
            .and_then(|strategy| PlanInput { strategy, ..input }.answer(Some(rollout.cluster(tracker))));
        let offer = self.offer(rollout).ok().filter(|_| may_apply).unwrap_or(Offer::Nothing);
        self.pager.lines = text::lines(self, &offer, &answer).into();
        self.written = (!waiting).then_some(rollout.now);
    }
}

impl App {
    pub(super) fn what_if(&mut self, action: Action) {
        match (action, self.pages.last_mut()) {
            (Action::WhatIf, _) => {
                self.pages.extend(self.rollout().map(|rollout| Page::WhatIf(WhatIf::new(rollout).into())));
                self.effects.extend(Fit::FEEDS.map(Effect::Pin));
            }
            (_, Some(Page::WhatIf(page))) => page.act(action),
            _ => {}
        }
    }

    pub(super) fn preview_settings(&mut self) {
        let rollout = self.board.as_ref().and_then(Board::rollout);
        let (Some(Page::WhatIf(page)), Some(rollout)) = (self.pages.last_mut(), rollout) else { return };
        page.follow(&rollout.workload);
        match page.offer(rollout) {
            Ok(Offer::Tried(change) | Offer::Advice(change)) => {
                self.preview_write(Action::Apply, Ok(Write::Settings(change.into())));
            }
            Ok(Offer::Nothing) => {
                let what =
                    if page.kind.controller().has_replicas() { "the replicas or the strategy" } else { "the strategy" };
                self.say(Ink::Warn, format!("There is nothing to apply. Change {what} first."));
            }
            Err(refusal) => self.say(Ink::Warn, format!("That cannot be applied: {refusal}.")),
        }
    }

    /// Stops following every pod in the cluster, once the page that asked for them closes.
    pub(super) fn leave_what_if(&mut self) {
        if matches!(self.pages.last(), Some(Page::WhatIf(_))) {
            self.effects.extend(Fit::FEEDS.map(Effect::Unpin));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_unit_keeps_the_number_of_pods() {
        for (replicas, pods) in (1..=100).flat_map(|replicas| (0..=replicas).map(move |pods| (replicas, pods))) {
            for rounds_up in [true, false] {
                let percent = other_unit(Amount::Pods(pods), replicas.into(), rounds_up);
                assert_eq!(other_unit(percent, replicas.into(), rounds_up), Amount::Pods(pods), "of {replicas}");
            }
        }
    }

    #[test]
    fn percentages_move_between_fives_and_stop_at_the_ends() {
        let stepped = |up| [0, 23, 25, 100].map(|n| step_amount(Amount::Percent(n), up));
        assert_eq!(stepped(true), [5, 25, 30, 100].map(Amount::Percent));
        assert_eq!(stepped(false), [0, 20, 20, 95].map(Amount::Percent));
    }
}
