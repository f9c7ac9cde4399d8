//! The settings being tried, and what they come to.

use super::{Offer, Setting, Settings, WhatIf};
use crate::document::line::{Ink, Line, line};
use crate::rollout::Count;
use crate::rollout::kinds::plan::{InvalidPlan, Plan, Wave};
use crate::rollout::model::budget::Strategy;
use crate::text::span;

pub const TITLE: &str = "What if (nothing changes until you confirm)";
/// Above this many pods, a symbol stands for several.
const WIDEST_BAR: Count = 40;
/// Of a longer list, the middle is left out.
const MOST_WAVES: usize = 200;

pub(super) fn lines(page: &WhatIf, offer: &Offer, answer: &Result<Plan, InvalidPlan>) -> Vec<Line> {
    let mut lines = Vec::from(page.rows().map(|row| settings_row(page, &row)));
    let enter = |what: String| line(Ink::Accent, "Enter ").hang().and(Ink::Plain, what);
    lines.extend(match offer {
        Offer::Tried(change) => Some(enter(format!("previews the change: {}", change.describe()))),
        Offer::Advice(change) => Some(enter(format!("previews the way out of the deadlock: {}", change.describe()))),
        Offer::Nothing => None,
    });
    lines.push(Line::default());
    match answer {
        Ok(plan) => lines.extend(outcome(plan)),
        Err(refusal) => lines.push(line(Ink::Bad, "✗ ").hang().and(Ink::Bad, format!("Invalid: {refusal}."))),
    }
    lines
}

fn describe(setting: Setting, settings: &Settings) -> (&'static str, String) {
    match setting {
        Setting::Replicas => ("replicas", settings.replicas.to_string()),
        Setting::Surge => ("surge", settings.surge.to_string()),
        Setting::Unavailable => ("unavailable", settings.unavailable.to_string()),
        Setting::Partition => ("partition", settings.partition.to_string()),
        Setting::Startup => ("start-up", span(settings.startup.0)),
        Setting::Shutdown => ("shutdown", span(settings.shutdown.0)),
        Setting::Strategy => ("strategy", settings.other.map_or("RollingUpdate", Strategy::type_name).into()),
        Setting::Play => ("play", settings.play.describe().into()),
    }
}

/// A star marks what differs from the workload.
fn settings_row(page: &WhatIf, settings: &[Setting]) -> Line {
    settings.iter().fold(Line::default(), |row, &setting| {
        let (label, value) = describe(setting, &page.settings);
        let changed = setting != Setting::Play && value != describe(setting, &page.actual).1;
        let is_nodes = setting == Setting::Replicas && page.kind.controller().is_per_node();
        let row = row.and(Ink::Faint, if is_nodes { "nodes" } else { label });
        let row = match setting == page.setting {
            true => row.and_marked(Ink::Accent, format!("[{value}]")),
            false => row.and(if changed { Ink::Warn } else { Ink::Strong }, format!(" {value} ")),
        };
        row.and(Ink::Warn, if changed { "* " } else { "  " })
    })
}

fn outcome(plan: &Plan) -> Vec<Line> {
    let field = |label: &str| line(Ink::Faint, format!("{label:<9} ")).hang();
    let (strategy, limits) = (plan.input.strategy, plan.forecast.budget.limits);
    let [surge, unavailable] = strategy.explain(limits.replicas);
    let budgets =
        format!("surge {} ({surge}), unavailable {} ({unavailable})", limits.max_surge, limits.max_unavailable);
    let mut lines = Vec::from_iter(strategy.is_rolling().then(|| field("budgets").and(Ink::Plain, budgets)));
    lines.extend(plan.outcome().into_iter().map(|(label, text)| field(label).and(Ink::Plain, text)));
    lines.extend(plan.warnings().into_iter().map(|warning| {
        let (ink, mark) = if warning.is_grave() { (Ink::Bad, "✗ ") } else { (Ink::Warn, "! ") };
        line(ink, mark).hang().and(ink, warning.summary)
    }));
    lines.push(Line::default());
    let waves = &plan.forecast.waves;
    let each = (plan.forecast.budget.footprint + WIDEST_BAR - 1) / WIDEST_BAR;
    for (at, wave) in waves.iter().enumerate() {
        if at < MOST_WAVES / 2 || waves.len() - at <= MOST_WAVES / 2 {
            lines.push(row(wave, each.max(1)));
        } else if at == MOST_WAVES / 2 {
            lines.push(line(Ink::Faint, format!("… {} more", waves.len() - MOST_WAVES)));
        }
    }
    lines.extend([Line::default(), line(Ink::Faint, plan.assumptions())]);
    lines
}

/// `each` is how many pods one symbol stands for.
fn row(wave: &Wave, each: Count) -> Line {
    let bar = |symbol: &str, pods: Count| symbol.repeat(((pods.max(0) + each - 1) / each) as usize);
    let starting = wave.sizes.new + wave.sizes.old - wave.available;
    line(Ink::Faint, span(wave.at))
        .pad(10)
        .and(Ink::Plain, format!("new {}, old {} ", wave.sizes.new, wave.sizes.old))
        .pad(30)
        .and(Ink::Good, bar("●", wave.available))
        .and(Ink::Warn, bar("○", starting))
        .and(Ink::Faint, bar("◌", wave.terminating))
        .and(Ink::Faint, format!(" {}", wave.pods()))
}
