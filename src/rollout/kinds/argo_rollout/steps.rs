//! Where a Rollout stands among its steps, and what part each revision plays.

use std::sync::Arc;

use super::{scale_down_deadline, sizes};
use crate::rollout::Count;
use crate::rollout::kinds::steps::{Role, StepState, Steps};
use crate::rollout::model::analysis::{Analysis, Phase};
use crate::rollout::model::promotion::{Canary, Promotion, Step, Style, TroubleKind};
use crate::rollout::tracker::{RevisionPods, Snapshot, Tracker};

pub fn of(snapshot: &Snapshot, tracker: &Tracker, promotion: &Promotion) -> Steps {
    let analyses = analyses(snapshot, tracker, promotion);
    let is_canary = promotion.is_canary();
    let (position, state) = match promotion.pause {
        _ if promotion.is_promoted() || promotion.is_skipping => (Some(promotion.steps.len()), StepState::Done),
        // An abort sets a canary's index back to 0, so only the analysis tells where it was.
        _ if promotion.has(TroubleKind::Aborted) && is_canary => {
            (analyses.iter().filter(|it| it.phase <= Phase::Error).find_map(|it| it.step), StepState::Failed)
        }
        _ if promotion.trouble.is_some() => (Some(promotion.step), StepState::Failed),
        _ if snapshot.workload.paused => (Some(promotion.step), StepState::Paused),
        Some(pause) if !pause.is_planned || promotion.running_step() == Some(&Step::Pause(None)) => {
            (Some(promotion.step), StepState::Paused)
        }
        _ => (Some(promotion.step), StepState::Running),
    };
    let list = promotion.steps.iter().enumerate().map(|(at, step)| {
        let state = match position {
            Some(position) if at < position => StepState::Done,
            Some(position) if at == position => state,
            _ => StepState::Ahead,
        };
        (promotion.label(step), state)
    });
    Steps {
        name: if is_canary { "Canary" } else { "Blue-green" },
        list: list.collect(),
        ends_at: match (promotion.running_step(), promotion.pause) {
            (Some(Step::Pause(Some(length))), Some(pause)) if state == StepState::Running => {
                Some(pause.since + *length)
            }
            _ => None,
        },
        roles: roles(snapshot, promotion),
        is_routed: !matches!(promotion.style, Style::Canary(Canary { routing: None, .. })),
        analyses,
    }
}

fn analyses(snapshot: &Snapshot, tracker: &Tracker, promotion: &Promotion) -> Vec<Arc<Analysis>> {
    let own = tracker.analyses.values().filter(|it| {
        it.owner.as_ref() == Some(&snapshot.workload.uid) && it.hash == promotion.current && !promotion.is_promoted()
    });
    let mut shown: Vec<_> = own.clone().filter(|it| promotion.analyses.contains(&it.name)).cloned().collect();
    // The status may no longer name the one that aborted it. One from before a retry is not the one that it quotes.
    if let Some(trouble) = promotion.trouble.as_ref().filter(|_| shown.iter().all(|it| it.phase > Phase::Error)) {
        let is_quoted = |it: &&Arc<Analysis>| !it.message.is_empty() && trouble.message.contains(&it.message);
        shown.extend(own.filter(|it| it.phase <= Phase::Error).filter(is_quoted).max_by_key(|it| it.created).cloned());
    }
    shown
}

fn roles(snapshot: &Snapshot, promotion: &Promotion) -> Vec<Role> {
    let (new, stable) = sizes::wanted(&snapshot.workload, promotion);
    let is_aborted = promotion.has(TroubleKind::Aborted) && !promotion.is_promoted();
    let ready = |revision: &RevisionPods| revision.counts.available + revision.counts.in_min_ready;
    let all_ready: Count = snapshot.revisions.iter().map(ready).sum();
    let role = |revision: &RevisionPods| {
        let (is_new, is_stable) = (revision.hash == promotion.current, promotion.is_stable(revision));
        let (is_active, traffic) = match &promotion.style {
            Style::BlueGreen { active, .. } => {
                (*active == revision.hash, Some(if *active == revision.hash { "100%" } else { "0%" }.into()))
            }
            Style::Canary(Canary { routing: Some(routing), .. }) => {
                let told = routing.weights.iter().filter(|(hash, _)| *hash == revision.hash).map(|(_, weight)| weight);
                (false, (!routing.weights.is_empty()).then(|| promotion.percent(told.sum())))
            }
            Style::Canary(_) => {
                (false, Some(format!("{}%", (ready(revision) * 100 + all_ready / 2) / all_ready.max(1))))
            }
        };
        Role {
            name: match () {
                () if is_active => "active",
                () if is_stable => "stable",
                () if is_new => promotion.candidate(),
                () => "old",
            },
            revision: revision.uid.clone(),
            number: revision.number,
            available: revision.counts.available,
            wanted: match () {
                () if is_new && !is_aborted => new,
                () if is_stable && is_aborted => snapshot.workload.replicas,
                () if is_stable => stable.unwrap_or(revision.size),
                () => revision.size,
            },
            traffic,
            stops_at: scale_down_deadline(revision).filter(|_| revision.size > 0),
        }
    };
    let has_part = |it: &&RevisionPods| {
        it.current || it.hash == promotion.current || promotion.is_stable(it) || it.size + it.counts.footprint() > 0
    };
    let mut roles: Vec<_> = snapshot.revisions.iter().filter(has_part).map(role).collect();
    roles.sort_by_key(|role| std::cmp::Reverse(role.number));
    roles
}
