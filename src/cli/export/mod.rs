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
use crate::document::Document;
use crate::recording::Recording;
use crate::recording::timeline::Timeline;

/// Turn a recording into an incident report, a terminal cast or status lines
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    file: recorded::File,
    /// What to write to standard output
    #[arg(long, short = 'o', alias = "output", value_enum, default_value = "markdown")]
    format: Format,
    /// In a report, add every cause, timing, diff and event of each workload
    #[arg(long)]
    full: bool,

    /// The size of a cast's screen
    #[arg(long, value_name = "COLUMNSxROWS", default_value = "80x24", value_parser = cast::size)]
    size: Size,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// An incident report of one page
    #[value(alias = "md")]
    Markdown,
    /// The dashboard as asciicast v2, with idle time shortened
    Cast,
    /// The lines of status -o json
    Json,
}

pub async fn run(args: &Args, looks: Looks) -> Result<Exit> {
    let mut recording = args.file.open()?;
    for caveat in recording.caveats() {
        output::note(&caveat);
    }
    match args.format {
        Format::Markdown => output::print_verbatim(&report(&mut recording, args.full).markdown())?,
        Format::Cast => cast::write(recording, args.size, looks.theme()).await?,
        Format::Json => recording.timelines.iter().try_for_each(json)?,
    }
    Ok(Exit::Done)
}

/// One page, of the release or else of each workload. `is_full` adds all that is known of each workload.
fn report(recording: &mut Recording, is_full: bool) -> Document {
    let mut members: Vec<_> = recording.timelines.iter().map(markdown::Writer::new).collect();
    members.sort_by_cached_key(markdown::Writer::fate);
    let (mut document, affected) = release::report(recording, &members, is_full).unwrap_or_default();
    if is_full || document.is_empty() {
        for member in &members {
            let is_affected = affected.contains(&member.target().into());
            document.append(if is_full { member.full(recording, is_affected) } else { member.page(recording) });
        }
    }
    document
}

fn json(timeline: &Timeline) -> std::io::Result<()> {
    let mut last = None;
    timeline.status_reports(|report| {
        let line = StatusLine::new(report);
        let news = line.clone().timeless();
        if last.replace(news.clone()) == Some(news) { Ok(()) } else { output::json(&line) }
    })
}
