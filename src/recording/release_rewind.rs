//! The past of a live release: its reports at the moments when they said something new.

use std::collections::VecDeque;

use chrono::TimeDelta;

use super::moments::{Moment, MomentKind};
use super::player::{Control, Playback, Player};
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::tracker::Freshness;
use crate::rollout::{Target, Time, Tracker};

/// Counts that change closer together than this are not all kept.
const SPACING: TimeDelta = TimeDelta::seconds(1);
/// In members' reports of about 8 KiB. Past it, the oldest reports are dropped.
const CAPACITY: usize = 2000;

#[derive(Default)]
pub struct ReleaseRewind {
    reports: VecDeque<ReleaseReport>,
    /// There while the past is shown. It has no steps, so the Tracker that it moves stays empty.
    clock: Option<(Player, Tracker)>,
    now: Time,
}

fn verdict(report: &ReleaseReport) -> (State, Option<&str>) {
    (report.state, report.owner.as_ref().map(|owner| owner.revision.as_str()))
}

fn weight(report: &ReleaseReport) -> usize {
    1 + report.members.iter().map(|member| 1 + member.row.replicas.max(0) as usize / 100).sum::<usize>()
}

impl ReleaseRewind {
    /// Takes a report of the present.
    pub fn see(&mut self, report: &ReleaseReport) {
        self.now = report.now;
        let is_news = |last: &ReleaseReport| {
            let has_same_rows = last.members.iter().map(|it| &it.row).eq(report.members.iter().map(|it| &it.row));
            verdict(last) != verdict(report)
                || (report.now - last.now >= SPACING && !(has_same_rows && last.summary() == report.summary()))
        };
        if report.freshness != Freshness::Loading && self.reports.back().is_none_or(is_news) {
            self.reports.push_back(report.clone());
            while self.reports.len() > 10 && self.reports.iter().map(weight).sum::<usize>() > CAPACITY {
                self.reports.pop_front();
            }
        }
        if self.clock.is_some() {
            let Playback { start, end, moments, .. } = self.whole();
            self.clock.iter_mut().for_each(|(player, _)| {
                player.playback = Playback { start, end, moments: moments.clone(), ..player.playback }
            });
        }
    }

    /// Stopped at the present.
    fn whole(&self) -> Playback {
        let (mut before, mut moments) = (None, Vec::new());
        for report in &self.reports {
            let (state, revision) = verdict(report);
            let kind = match before.replace((state, revision)) {
                Some(before) if before == (state, revision) => continue,
                Some((_, earlier)) if earlier != revision => MomentKind::Release,
                _ if state.troubled() => MomentKind::Trouble,
                _ if state == State::Complete => MomentKind::Finished,
                _ => MomentKind::Other,
            };
            moments.push(Moment { at: report.now, kind, text: format!("{state}: {}", report.summary()) });
        }
        let start = self.reports.front().map_or(self.now, |first| first.now.min(self.now));
        Playback { position: self.now, ..Playback::stopped(start, self.now, moments) }
    }

    pub fn playback(&self) -> Option<&Playback> {
        self.clock.as_ref().map(|(player, _)| player.playback())
    }

    /// None while the present is shown.
    pub fn shown(&self) -> Option<ReleaseReport> {
        let now = self.playback()?.position;
        let report = self.reports.iter().rfind(|report| report.now <= now).or(self.reports.front())?;
        Some(ReleaseReport { now, ..report.clone() })
    }

    pub fn control(&mut self, control: Control) {
        if self.clock.is_none() && control.goes_back() && !self.reports.is_empty() {
            let nobody = Target { namespace: String::new(), name: String::new(), kind: Default::default() };
            self.clock = Some((Player::empty(self.whole()), Tracker::new(nobody)));
        }
        if let Some((player, tracker)) = &mut self.clock {
            player.control(control, tracker);
        }
        self.return_at_the_end();
    }

    /// Plays on. Safe to cancel. Never returns unless it is playing.
    pub async fn advance(&mut self) {
        let Some((player, tracker)) = &mut self.clock else { return std::future::pending().await };
        player.wait().await;
        player.catch_up(tracker);
        self.return_at_the_end();
    }

    fn return_at_the_end(&mut self) {
        self.clock.take_if(|(player, _)| player.playback.position >= player.playback.end);
    }
}
