//! A plan as text and as JSON. The JSON fields are a contract: add to them, rename nothing.

use serde::Serialize;

use crate::document::Document;
use crate::rollout::kinds::plan::{Capacity, Plan, Play, Sizes, Warning, Wave};
use crate::rollout::model::budget::Budget;
use crate::rollout::{Count, Name};
use crate::text::{clean, count, span};

/// Of a longer list, the middle is left out.
const MOST_WAVES: usize = 12;

/// Which workload a plan is for, as far as that is known.
#[derive(Default, Serialize)]
pub struct Subject {
    pub namespace: Option<String>,
    pub name: Option<String>,
}

pub fn text(subject: &Subject, plan: &Plan) -> String {
    let (input, limits) = (&plan.input, plan.forecast.budget.limits);
    let names: Vec<_> = subject.namespace.iter().chain(&subject.name).map(String::as_str).collect();
    let name = if names.is_empty() { String::new() } else { format!("{}: ", names.join("/")) };
    let unit = if input.kind.controller().has_replicas() { "replica" } else { "node" };
    let title = format!("{name}{}, {}: {}", count(limits.replicas, unit), input.strategy, input.play.describe());
    let [surge, unavailable] = input.strategy.explain(limits.replicas);
    let budgets = [
        ("surge", format!("{} ({surge})", limits.max_surge)),
        ("unavailable", format!("{} ({unavailable})", limits.max_unavailable)),
    ];
    let budgets = budgets.into_iter().filter(|_| input.strategy.is_rolling());
    let rows: Vec<_> = budgets.chain(plan.outcome()).map(|(label, text)| vec![format!("  {label}"), text]).collect();
    let warnings =
        plan.warnings().into_iter().map(|w| clean(&format!("Warning ({}): {}", w.code, w.summary)).into_owned());
    let parts = [
        format!("{}\n{}", clean(&title), Document::default().table(&[], rows).text()),
        waves(&plan.forecast.waves),
        plan.assumptions(),
        warnings.collect::<Vec<_>>().join("\n"),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn waves(waves: &[Wave]) -> String {
    let row = |(wave, number): (&Wave, usize)| {
        let Wave { started, stopped, sizes, available, terminating, .. } = *wave;
        let counts = [started, stopped, sizes.new, sizes.old, available, terminating, wave.pods()];
        [format!("  {number}"), span(wave.at)].into_iter().chain(counts.map(|n| n.to_string())).collect()
    };
    let mut rows: Vec<Vec<_>> = waves.iter().zip(1..).map(row).collect();
    if rows.is_empty() {
        return String::new();
    }
    if rows.len() > MOST_WAVES {
        rows.splice(MOST_WAVES - 4..rows.len() - 3, [vec!["  …".into()]]);
    }
    let head = ["  WAVE", "AT", "START", "STOP", "NEW", "OLD", "AVAILABLE", "TERMINATING", "PODS"];
    rows.insert(0, head.map(String::from).into());
    Document::default().table(&[], rows).text()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Json<'a> {
    schema: u8,
    #[serde(flatten)]
    subject: &'a Subject,
    strategy: &'static str,
    play: Play,
    budget: Budget,
    steps: &'a [Sizes],
    waves: Vec<WaveLine>,
    peak: Peak,
    finishes: bool,
    duration_seconds: i64,
    drained_seconds: i64,
    outage_seconds: i64,
    startup_seconds: i64,
    min_ready_seconds: i64,
    shutdown_seconds: i64,
    fit: Option<Vec<SpaceLine<'a>>>,
    warnings: Vec<Warning>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WaveLine {
    at_seconds: i64,
    started: Count,
    stopped: Count,
    #[serde(flatten)]
    sizes: Sizes,
    available: Count,
    terminating: Count,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Peak {
    pods: Count,
    cpu_millis: i128,
    memory_bytes: i128,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SpaceLine<'a> {
    quota: Option<&'a Name>,
    fits: bool,
    room: Count,
    wanted: Count,
    wanted_at_peak: Count,
}

impl<'a> Json<'a> {
    pub fn new(subject: &'a Subject, plan: &'a Plan) -> Self {
        let Plan { input, forecast, fit } = plan;
        let wave = |&Wave { at, started, stopped, sizes, available, terminating }| WaveLine {
            at_seconds: at.num_seconds(),
            started,
            stopped,
            sizes,
            available,
            terminating,
        };
        let space = |space: &'a Capacity| SpaceLine {
            quota: space.quota.as_ref().map(|(name, _)| name),
            fits: space.room >= space.wanted && space.holds(input.replicas),
            room: space.room,
            wanted: space.wanted,
            wanted_at_peak: space.wanted_at_peak,
        };
        Self {
            schema: 1,
            subject,
            strategy: input.strategy.type_name(),
            play: input.play,
            budget: forecast.budget,
            steps: &forecast.steps,
            waves: forecast.waves.iter().map(wave).collect(),
            peak: Peak {
                pods: forecast.budget.footprint,
                cpu_millis: forecast.peak.get("cpu").0,
                memory_bytes: forecast.peak.get("memory").0 / 1000,
            },
            finishes: plan.finishes(),
            duration_seconds: forecast.rolled_out.num_seconds(),
            drained_seconds: forecast.drained.num_seconds(),
            outage_seconds: forecast.outage.num_seconds(),
            startup_seconds: input.startup.0.num_seconds(),
            min_ready_seconds: input.min_ready.num_seconds(),
            shutdown_seconds: input.shutdown.0.num_seconds(),
            fit: fit.as_ref().map(|fit| fit.spaces.iter().map(space).collect()),
            warnings: plan.warnings(),
        }
    }
}
