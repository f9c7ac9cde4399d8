//! The dashboard's frames as asciicast v2, drawn without a terminal.

use std::io;

use chrono::TimeDelta;
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use serde_json::json;

use crate::cli::report::json::StatusLine;
use crate::cli::{output, recorded};
use crate::recording::Recording;
use crate::recording::player::Playback;
use crate::recording::summary::Summary;
use crate::recording::timeline::{ReportInterval, Timeline, Visit};
use crate::rollout::{Report, Time, Tracker};
use crate::text;
use crate::tui::state::App;
use crate::tui::view::{self, Theme};

const SHORTEST_INTERVAL: ReportInterval =
    ReportInterval { busy: TimeDelta::milliseconds(200), idle: TimeDelta::seconds(1) };
const MOST_FRAMES: i32 = 2000;
/// A stretch in which only the clocks move is cut to this: long enough to read the verdict.
const IDLE: TimeDelta = TimeDelta::seconds(3);
const CLEAR_AND_HIDE_CURSOR: &str = "\x1b[?25l\x1b[2J";

pub fn size(text: &str) -> Result<Size, &'static str> {
    let parts =
        text.split_once(['x', 'X']).and_then(|(columns, rows)| Some((columns.parse().ok()?, rows.parse().ok()?)));
    let sensible = parts.filter(|(columns, rows)| (40..=400).contains(columns) && (10..=200).contains(rows));
    sensible.map(Size::from).ok_or("write COLUMNSxROWS, from 40x10 to 400x200, such as 120x36")
}

pub fn write(recording: &Recording, timeline: &Timeline, size: Size, theme: Theme) -> io::Result<()> {
    let title = format!("rolltop: {}", timeline.target);
    output::json(&json!({
        "version": 2, "width": size.width, "height": size.height, "timestamp": timeline.start.timestamp(),
        "title": text::clean(&title), "env": {"TERM": "xterm-256color"},
    }))?;
    let mut app = App::new(recorded::session(recording));
    let playback = Playback::new(timeline, Summary::of(timeline).0.moments.list);
    let start = playback.start;
    app.playback = Some(Playback { playing: true, ..playback });
    let mut writer = CastWriter { app, theme, shown: Buffer::empty(Rect::from(size)), elapsed: TimeDelta::zero() };
    writer.emit(CLEAR_AND_HIDE_CURSOR)?;

    let (mut last_news, mut latest, mut idle) = (None, start, TimeDelta::zero());
    timeline.walk(timeline.report_interval(SHORTEST_INTERVAL, MOST_FRAMES), |visit, tracker| {
        let Visit::Report(report) = visit else { return Ok(()) };
        let passed = report.now - std::mem::replace(&mut latest, report.now);
        writer.elapsed += passed.min(IDLE - idle).max(TimeDelta::zero());
        let news = Some((news(report), tracker.caption.clone()));
        idle = if news == last_news { (idle + passed).min(IDLE) } else { TimeDelta::zero() };
        last_news = news;
        if idle < IDLE || report.now == timeline.end { writer.frame(report, tracker) } else { Ok(()) }
    })?;
    // Holds the last frame, and gives its bottom row to the shell.
    writer.elapsed += IDLE;
    writer.emit(&format!("\x1b[{}H\x1b[2K\x1b[?25h", size.height))
}

/// All of a report that does not change by the clock alone.
fn news(report: &Report) -> impl PartialEq + use<> {
    let pending = report.rollout.iter().flat_map(|rollout| &rollout.pending);
    (StatusLine::new(report).timeless(), pending.map(|group| (group.count, group.reason.clone())).collect::<Vec<_>>())
}

struct CastWriter {
    app: App,
    theme: Theme,
    shown: Buffer,
    elapsed: TimeDelta,
}

impl CastWriter {
    fn frame(&mut self, report: &Report, tracker: &Tracker) -> io::Result<()> {
        self.move_to(report.now);
        self.app.caption.clone_from(&tracker.caption);
        self.app.refresh(Some(report.clone()), tracker, view::has_extras(self.shown.area.as_size()));
        let (mut next, mut bytes) = (Buffer::empty(self.shown.area), Vec::new());
        self.app.drawn = view::draw(&mut next, &self.app, self.theme);
        let changed = self.shown.diff(&next);
        if changed.is_empty() {
            return Ok(());
        }
        CrosstermBackend::new(&mut bytes).draw(changed.into_iter())?;
        self.shown = next;
        self.emit(&String::from_utf8_lossy(&bytes))
    }

    fn move_to(&mut self, now: Time) {
        if let Some(playback) = &mut self.app.playback {
            playback.position = now;
            playback.playing = now < playback.end;
        }
    }

    fn emit(&self, text: &str) -> io::Result<()> {
        output::json_verbatim(&(self.elapsed.num_milliseconds() as f64 / 1000.0, "o", text))
    }
}
