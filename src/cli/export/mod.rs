//! `rolltop export`: a recording as an incident report, a terminal cast or the lines of `status`.

mod markdown;

use anyhow::Result;

use super::report::json::StatusLine;
use super::{Exit, output, replay};
use crate::recording::timeline::Timeline;

/// Turn a recording into an incident report, a terminal cast or status lines
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    file: replay::File,
    /// What to write to standard output
    #[arg(long, short = 'o', alias = "output", value_enum, default_value = "markdown")]
    format: Format,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// An incident report
    #[value(alias = "md")]
    Markdown,
    /// The lines of status -o json
    Json,
}

pub fn run(args: &Args) -> Result<Exit> {
    let recording = args.file.open()?;
    recording.caveats().iter().for_each(|caveat| output::note(caveat));
    match args.format {
        Format::Markdown => {
            let reports = recording.timelines.iter().map(|timeline| markdown::report(&recording, timeline));
            output::print(&reports.collect::<Vec<_>>().join("\n\n"))?;
        }
        Format::Json => recording.timelines.iter().try_for_each(json)?,
    }
    Ok(Exit::Done)
}

fn json(timeline: &Timeline) -> std::io::Result<()> {
    let mut last = None;
    timeline.status_reports(|report| {
        let line = StatusLine::new(report);
        let news = line.clone().timeless();
        if last.replace(news.clone()) == Some(news) { Ok(()) } else { output::json(&line) }
    })
}
