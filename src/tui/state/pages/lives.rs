//! A line for each pod's life, or for each group of like ones.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use super::suffix;
use super::time_spent::{self, stage_name};
use crate::document::line::{Ink, Line, line};
use crate::rollout::report::Rollout;
use crate::rollout::tracker::{Life, LifeStage, MAX_LIVES};
use crate::rollout::{Time, Tracker};
use crate::text::span;
use crate::tui::state::chart::{Layer, Palette, Window};

/// Above this many pods, one stands for several.
const MOST_ROWS: usize = 30;

pub fn page(rollout: &Rollout, tracker: &Tracker, width: usize) -> (String, Vec<Line>) {
    let title = String::from("Each pod's life");
    let Some(window) = Window::latest(&tracker.pod_history, rollout.now) else {
        return (title, vec![line(Ink::Faint, "The pods are not known.")]);
    };
    let mut lives = time_spent::lives(tracker, window.start, rollout.now);
    let mut lines = Vec::from_iter(
        time_spent::sentence(&lives, rollout, window).map(|text| line(Ink::Strong, format!("This rollout {text}"))),
    );
    if lives.is_empty() {
        return (title, vec![line(Ink::Faint, "There are no pods.")]);
    }
    let palette = Palette::new(&tracker.pod_history, rollout);
    let layer = |life: &Life| palette.layer(&life.key);
    lives.sort_by_cached_key(|life| {
        (std::cmp::Reverse(layer(life)), life.key.clone(), life.latest(), life.name.clone())
    });
    let each = lives.len().div_ceil(MOST_ROWS);
    let alike = lives.chunk_by(|a, b| (&a.key, a.latest().0) == (&b.key, b.latest().0));
    let cells = width.saturating_sub(56).clamp(18, 80);

    let times = line(Ink::Faint, window.start.format("%T").to_string());
    let times = times.spread(line(Ink::Faint, window.end.format("%T").to_string()), cells);
    lines.extend([Line::default(), Line::default().pad(16).then(times)]);
    let mut drawn = BTreeMap::<_, BTreeSet<_>>::new();
    for group in alike.flat_map(|alike| alike.chunks(each)) {
        let life = &group[group.len() / 2];
        let name = if group.len() > 1 { format!("{}×", group.len()) } else { format!("…{}", suffix(&life.name)) };
        let revision = rollout.revisions.iter().find(|revision| revision.pod_key == life.key);
        let revision = revision.map_or("pruned".into(), |revision| format!("rev {}", revision.number));
        let mut row = line(Ink::Plain, name).pad(8).and(Ink::Faint, revision).pad(16);
        for stage in stages_by_cell(life, window, cells) {
            let (ink, symbol) = stage.map_or((Ink::Plain, " "), |stage| symbol(stage, layer(life)));
            if let Some(stage) = stage {
                drawn.entry(stage).or_default().insert(symbol);
            }
            row = row.and_verbatim(ink, symbol);
        }
        lines.push(row.and(Ink::Plain, "  ").hang().then(story(life, rollout.now)));
    }

    let entry = |(stage, symbols): (_, BTreeSet<_>)| format!("{} {}", String::from_iter(symbols), stage_name(stage));
    let legend: Vec<_> = drawn.into_iter().map(entry).collect();
    lines.extend([Line::default(), line(Ink::Faint, legend.join("  "))]);
    if each > 1 {
        lines.push(line(Ink::Faint, "A row with a count shows the middle one of that many pods."));
    }
    if tracker.pod_history.gone.len() == MAX_LIVES {
        lines.push(line(Ink::Faint, format!("Of the pods that are gone, only the last {MAX_LIVES} are kept.")));
    }
    (title, lines)
}

fn stages_by_cell(life: &Life, window: Window, cells: usize) -> Vec<Option<LifeStage>> {
    let mut row = vec![None; cells];
    for (stage, from, to) in life.periods(window.end).filter(|(_, _, to)| *to >= window.start) {
        let first = window.column_of(from, cells);
        let last = if stage >= LifeStage::Gone { first } else { window.column_of(to, cells) };
        row[first..=last].fill(Some(stage));
    }
    row
}

fn symbol(stage: LifeStage, layer: Layer) -> (Ink, &'static str) {
    match stage {
        LifeStage::WaitingForNode => (Ink::Warn, "·"),
        LifeStage::Creating | LifeStage::Pulling => (Ink::Warn, "▫"),
        LifeStage::Starting => Layer::Starting.symbol(),
        LifeStage::Ready => (Ink::Accent, "◐"),
        LifeStage::Available => layer.symbol(),
        LifeStage::NotReadyAgain => (Ink::Bad, "▼"),
        LifeStage::PreStop => (Ink::Faint, "◌"),
        LifeStage::Sigterm => Layer::Terminating.symbol(),
        LifeStage::Gone => (Ink::Faint, "│"),
        LifeStage::Killed => (Ink::Bad, "✗"),
    }
}

/// `Ready in 11s: 3s pulling, 6s starting`.
fn story(life: &Life, now: Time) -> Line {
    let (stage, since) = life.latest();
    let deleted = life.began(LifeStage::PreStop).or(life.began(LifeStage::Sigterm));
    match (stage, deleted) {
        (LifeStage::Killed, Some(deleted)) => line(Ink::Bad, format!("killed after {}", span(since - deleted))),
        (LifeStage::Gone, Some(deleted)) => line(Ink::Faint, format!("stopped in {}", span(since - deleted))),
        (LifeStage::Gone | LifeStage::Killed, None) => line(Ink::Faint, "gone"),
        (LifeStage::Ready | LifeStage::Available, _) => {
            let steps = life
                .periods(now)
                .filter(|(stage, from, to)| *stage < LifeStage::Ready && *to - *from > TimeDelta::zero());
            let steps: Vec<_> =
                steps.map(|(stage, from, to)| format!("{} {}", span(to - from), stage_name(stage))).collect();
            let took = span(life.began(LifeStage::Ready).unwrap_or(since) - life.created());
            let steps = if steps.len() > 1 { format!(": {}", steps.join(", ")) } else { String::new() };
            line(Ink::Plain, format!("Ready in {took}")).and(Ink::Faint, steps)
        }
        _ => line(Ink::Warn, format!("{} for {}", stage_name(stage), span(now - since))),
    }
}
