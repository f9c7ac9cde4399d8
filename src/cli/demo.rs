//! `rolltop demo`: plays a scenario on a simulated cluster.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::exit::{Exit, Usage};
use super::output::{self, Format};
use super::record;
use super::report::NewsPrinter;
use super::screen::{Looks, has_terminal};
use crate::demo::{Audience, SCENARIOS, Scenario, Simulation, Stepper, live};
use crate::document::Document;
use crate::recording::{Origin, Recorder, ReleaseRecorder, TargetRecorder};
use crate::rollout::Target;
use crate::rollout::model::change::{Change, Feed};
use crate::rollout::report::release::Membership;
use crate::source::Clock;
use crate::tui::state::{Mode, Session};
use crate::tui::{self, Setup, Start};
use crate::watch::owner::Names;
use crate::watch::{Driver, Supervisor};
use crate::{input, text};

const CONTEXT: &str = "demo";
/// How much simulated time an `until` step may take when nobody is there to quit.
const PATIENCE: TimeDelta = TimeDelta::hours(2);

/// Watch a rollout on a simulated cluster
///
/// You need no real cluster. Undo, pause and restart change only the simulated one. Without a terminal, or with -o, it
/// prints the same lines as `status`, makes any undo or restart that the scenario asks for, and then ends.
#[derive(clap::Parser)]
pub struct Args {
    /// A scenario that --list shows, or a file of your own; - for standard input
    #[arg(value_name = "SCENARIO | FILE", default_value = "tour")]
    scenario: String,
    /// List the built-in scenarios
    #[arg(long, conflicts_with_all = ["scenario", "source"])]
    list: bool,
    /// Print the scenario's YAML, as a starting point for your own
    #[arg(long)]
    source: bool,
    /// The speed, from 0.1 to 1000; 1 is real time
    #[arg(long, value_name = "X", default_value = "1", value_parser = speed)]
    speed: f64,
    /// Print lines in this format, even on a terminal
    #[arg(short = 'o', long = "output", value_enum, value_name = "FORMAT")]
    format: Option<Format>,
    #[command(flatten)]
    record: record::Args,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    let speed = text.trim_end_matches('x').parse().ok().filter(|speed| (0.1..=1000.0).contains(speed));
    speed.ok_or("write a number from 0.1 to 1000, such as 2")
}

pub async fn run(args: Args, looks: Looks, readonly: bool) -> Result<Exit> {
    let format = args.format.unwrap_or_default();
    if args.list {
        return list(format);
    }
    let (text, name) = find(&args.scenario)?;
    let scenario = Scenario::parse(&text, &name)?;
    if args.source {
        output::print_verbatim(&text)?;
        return Ok(Exit::Done);
    }
    let origin = Origin { context: CONTEXT.into(), simulated: true };
    if args.format.is_some() || !has_terminal() {
        scenario.check_printable()?;
        let simulation = Simulation::new(scenario, Audience::Nobody)?;
        let recorder = args.record.if_asked(origin)?;
        return record::during(recorder.as_ref(), narrate(simulation, args.speed, format, recorder.as_ref())).await;
    }
    // Someone who may not write could never take up an invitation.
    let simulation = Simulation::new(scenario, if readonly { Audience::Nobody } else { Audience::Viewer })?;
    let (targets, recorder) = (simulation.targets(), args.record.always(origin)?);
    let (subject, sources) = (Names::of(targets.clone()).subject, live::start(simulation, args.speed));
    let clock = sources.first().map(|source| source.clock.clone()).context("the scenario has no workload")?;
    let drivers: Vec<_> =
        targets.into_iter().zip(sources).map(|(target, source)| Driver::new(target, source)).collect();
    let start = match <[Driver; 1]>::try_from(drivers) {
        Ok([lone]) => Start::Rollout(lone.into()),
        Err(drivers) => Start::Release(Supervisor::simulated(subject, drivers, clock, &recorder).into()),
    };
    let setup = Setup {
        session: Session { context: CONTEXT.into(), mode: Mode::Simulated, readonly },
        theme: looks.theme(),
        link: None,
        caveats: Vec::new(),
        recorder: Some(recorder.clone()),
    };
    let ending = tui::run(start, setup).await;
    record::finish(&recorder);
    ending.map(|_| Exit::Done)
}

/// A scenario's text, and how errors name it.
fn find(wanted: &str) -> Result<(String, String)> {
    if let Some((name, text)) = SCENARIOS.iter().find(|(name, _)| *name == wanted) {
        return Ok((text.to_string(), name.to_string()));
    }
    let path = Path::new(wanted);
    if wanted == "-" || path.exists() || path.extension().is_some() || path.components().count() > 1 {
        return Ok((input::read_text(path)?, input::name(path)));
    }
    let near = text::near_misses(wanted, SCENARIOS.iter().map(|(name, _)| *name));
    let advice = near.first().map_or("see rolltop demo --list".into(), |name| format!("did you mean {name}?"));
    bail!(Usage(format!("there is no scenario or file named `{wanted}`; {advice}")))
}

fn list(format: Format) -> Result<Exit> {
    #[derive(Serialize)]
    struct Listed {
        schema: u8,
        name: &'static str,
        title: String,
    }
    let mut rows = Vec::new();
    for (name, text) in SCENARIOS {
        let title = Scenario::parse(text, name)?.title;
        match format {
            Format::Json => output::json(&Listed { schema: 1, name, title })?,
            Format::Text => rows.push(vec![name.to_string(), title]),
        }
    }
    if format == Format::Text {
        output::document(Document::default().table(&[], rows))?;
    }
    Ok(Exit::Done)
}

/// Looks once in each simulated second, however fast they pass, so that every run prints the same.
async fn narrate(simulation: Simulation, speed: f64, format: Format, recorder: Option<&Recorder>) -> Result<Exit> {
    // The first caption is the scenario's title.
    let mut lead = "Simulated:";
    let (targets, mut stepper, began) = (simulation.targets(), Stepper::new(simulation), Instant::now());
    let (time, clock) = watch::channel(stepper.simulation.now());
    let clock = Clock::new(move || *clock.borrow());
    if let Some(recorder) = recorder {
        let subject = Names::of(targets.clone()).subject;
        ReleaseRecorder::new(recorder, subject).record(clock.now(), &Membership::of_targets(&targets));
    }
    let output = |target: &Target| {
        let printer = NewsPrinter::new(format).naming((targets.len() > 1).then(|| target.reference()));
        (printer, recorder.map(|recorder| TargetRecorder::new(recorder, target.clone(), clock.clone())))
    };
    let mut outputs: Vec<_> = targets.iter().map(output).collect();
    stepper.simulation.want(&[Feed::Events, Feed::EventBacklog].into());

    for second in 0..u32::MAX {
        sleep_until(began + Duration::from_secs(second.into()).div_f64(speed)).await;
        let mut delivered = Vec::new();
        let reports = stepper.step_each_to(second.into(), |at, delivery| {
            if let (0, Change::Caption(caption)) = (at, &delivery.change) {
                output::note(&format!("{} {}", std::mem::replace(&mut lead, "»"), text::clean(caption)));
            }
            delivered.extend(recorder.is_some().then(|| (at, delivery.clone())));
        });
        let each = reports.iter().zip(&mut outputs).zip(&stepper.trackers);
        for (at, ((report, (printer, recording)), tracker)) in each.enumerate() {
            let printed = printer.print(report, false)?;
            let Some(recording) = recording else { continue };
            time.send_replace(report.now);
            recording.wait_for_room().await;
            for (_, delivery) in delivered.extract_if(.., |(its, _)| *its == at) {
                recording.record(delivery, tracker);
            }
            if printed { recording.printed(report.now) } else { recording.tick(report.now) }
        }

        let simulation = &stepper.simulation;
        let Some(place) = simulation.place() else { break };
        if simulation.expecting().is_some_and(|waited| waited > PATIENCE) {
            bail!("{place}: this has not come about in {}; check that it can", text::span(PATIENCE));
        }
    }
    Ok(Exit::Done)
}
