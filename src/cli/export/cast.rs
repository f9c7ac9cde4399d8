//! The dashboard's frames as asciicast v2, drawn without a terminal.

use std::io;

use anyhow::{Context, Result};
use chrono::TimeDelta;
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use serde_json::json;

use crate::cli::report::json::StatusLine;
use crate::cli::{output, recorded};
use crate::recording::Recording;
use crate::recording::player::{Control, Playback};
use crate::recording::view::View;
use crate::rollout::Report;
use crate::rollout::report::release::ReleaseReport;
use crate::text;
use crate::tui::state::App;
use crate::tui::view::{self, Theme};
use crate::watch::{Driver, Supervisor};

const BUSY_INTERVAL: TimeDelta = TimeDelta::milliseconds(200);
const IDLE_INTERVAL: TimeDelta = TimeDelta::seconds(1);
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

pub async fn write(mut recording: Recording, size: Size, theme: Theme) -> Result<()> {
    let is_release = !recording.releases.is_empty();
    if !is_release {
        recording.timelines = vec![recorded::take_one(&mut recording)?];
    }
    let lone = recording.timelines.first().filter(|_| !is_release).map(|timeline| timeline.target.clone());
    let (app, views) = (App::new(recorded::session(&recording)), std::mem::take(&mut recording.views));
    let mut release = Supervisor::replay(&mut recording).context("the recording holds no workload")?;
    let Playback { start, end, .. } = *release.playback().context("the recording holds no workload")?;
    let title = lone.as_ref().map_or_else(|| release.report().subject.name, ToString::to_string);
    output::json(&json!({
        "version": 2, "width": size.width, "height": size.height, "timestamp": start.timestamp(),
        "title": text::clean(&format!("rolltop: {title}")), "env": {"TERM": "xterm-256color"},
    }))?;
    let mut writer = CastWriter { app, theme, shown: Buffer::empty(Rect::from(size)), elapsed: TimeDelta::zero() };
    writer.emit(CLEAR_AND_HIDE_CURSOR)?;

    let least = (end - start) / MOST_FRAMES;
    let [busy, quiet] = [BUSY_INTERVAL, IDLE_INTERVAL].map(|interval| interval.max(least).to_std().unwrap_or_default());
    let (mut last_news, mut latest, mut idle) = (None, start, TimeDelta::zero());
    loop {
        let report = release.report();
        let mut view =
            views.iter().rfind(|(at, _)| *at <= report.now).map(|(_, view)| view.clone()).unwrap_or_default();
        if let Some(lone) = lone.as_ref().map(Into::into).filter(|lone| view.workload.as_ref() != Some(lone)) {
            view = View { workload: Some(lone), ..View::default() };
        }
        let passed = report.now - std::mem::replace(&mut latest, report.now);
        writer.elapsed += passed.min(IDLE - idle).max(TimeDelta::zero());
        let trackers = report.members.iter().filter_map(|member| release.driver(&member.id)).map(Driver::tracker);
        let captions: Vec<_> = trackers.map(|tracker| tracker.caption.clone()).collect();
        let members: Vec<_> = report.members.iter().map(|member| news(&member.report)).collect();
        let news = Some((members, captions, report.state, view.page, view.workload.clone()));
        idle = if news == last_news { (idle + passed).min(IDLE) } else { TimeDelta::zero() };
        last_news = news;
        if idle < IDLE || report.now == end {
            writer.frame(&release, report, &view)?;
        }
        if release.step(busy, quiet).await.is_none() {
            break;
        }
        // A page that was open for a moment falls between two steps.
        if let Some((at, _)) = views.iter().find(|(at, _)| latest < *at && *at < release.now()) {
            release.control(Control::Seek(*at));
        }
    }
    // Holds the last frame, and gives its bottom row to the shell.
    writer.elapsed += IDLE;
    Ok(writer.emit(&format!("\x1b[{}H\x1b[2K\x1b[?25h", size.height))?)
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
    fn frame(&mut self, release: &Supervisor, report: ReleaseReport, view: &View) -> io::Result<()> {
        let app = &mut self.app;
        app.playback = release.playback().map(|it| Playback { playing: it.position < it.end, ..it.clone() });
        let member = report.members.iter().find(|member| view.workload.as_ref() == Some(&member.id));
        let member =
            member.and_then(|member| Some((Report::clone(&member.report), release.driver(&member.id)?.tracker())));
        app.board.take_if(|board| member.as_ref().is_none_or(|(report, _)| report.target != board.report.target));
        app.caption.clear();
        if let Some((report, tracker)) = member {
            let extras = view::has_extras(self.shown.area.as_size());
            app.caption.clone_from(&tracker.caption);
            app.refresh(Some(report), tracker, extras);
            app.show_view(view);
            app.refresh(None, tracker, extras);
        } else {
            app.show_release(report, None);
            app.show_members(|id| release.driver(id).map(Driver::tracker));
            app.show_view(view);
            app.refresh_release();
        }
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

    fn emit(&self, text: &str) -> io::Result<()> {
        output::json_verbatim(&(self.elapsed.num_milliseconds() as f64 / 1000.0, "o", text))
    }
}
