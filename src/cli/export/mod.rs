//! `rolltop export`: a recording as an incident report, a terminal cast or the lines of `status`.

mod cast;
mod incidents;
mod markdown;
mod release;

use anyhow::Result;
use ratatui::layout::Size;

use super::report::json::StatusLine;
use super::screen::Looks;
use super::{Exit, output, recorded};
use crate::recording::timeline::Timeline;

/// Turn a recording into an incident report, a terminal cast or status lines
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    file: recorded::File,
    /// What to write to standard output
    #[arg(long, short = 'o', alias = "output", value_enum, default_value = "markdown")]
    format: Format,
    /// The size of a cast's screen
    #[arg(long, value_name = "COLUMNSxROWS", default_value = "80x24", value_parser = cast::size)]
    size: Size,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// An incident report
    #[value(alias = "md")]
    Markdown,
    /// The dashboard as asciicast v2, with idle time shortened
    Cast,
    /// The lines of status -o json
    Json,
}

pub fn run(args: &Args, looks: Looks) -> Result<Exit> {
    let mut recording = args.file.open()?;
    for caveat in recording.caveats() {
        output::note(&caveat);
    }
    match args.format {
        Format::Markdown => {
            let members = markdown::reports(&recording);
            let parts: Vec<_> =
                release::report(&mut recording).into_iter().chain(members).map(|part| part.markdown()).collect();
            output::print_verbatim(&parts.join("\n\n"))?;
        }
        Format::Cast => {
            let timeline = recorded::take_one(&mut recording)?;
            cast::write(&recording, &timeline, args.size, looks.theme())?;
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
