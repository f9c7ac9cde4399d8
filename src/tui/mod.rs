//! The event loop: connects the terminal and a driver to the app, and draws when there is something to show.

mod background;
mod changes;
mod effects;
mod frame_limiter;
mod helm;
mod quit;
mod release;
mod routes;
mod screens;
pub mod state;
mod terminal;
pub mod view;

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::change::Change;
use crate::cluster::{Link, TerminalRequest};
use crate::platform::{self, Signal, Signals};
use crate::recording::view::ViewRecorder;
use crate::recording::{Recorder, ReleaseRewind};
use crate::rollout::model::change::Feed;
use crate::rollout::report::Doubt;
use crate::rollout::tracker::Health;
use crate::rollout::{Report, Time};
use crate::watch::list::Listing;
use crate::watch::{Driver, Objects, Overview, Owner, Supervisor};
use effects::EffectRunner;
use frame_limiter::FrameLimiter;
use state::action::Action;
use state::{App, Effect, Message, Session, Ticket};
use terminal::Terminal;
use view::Theme;

/// A near cluster answers within this time. Drawing "Loading" meanwhile would only delay the first data.
const BEFORE_LOADING: Duration = Duration::from_millis(100);

pub enum Start {
    Rollout(Box<Driver>),
    Release(Box<Supervisor>),
    List(Listing),
}

pub struct Setup {
    pub session: Session,
    pub theme: Theme,
    /// None for a demo or a replay.
    pub link: Option<Link>,
    /// What the user should know before trusting a replay.
    pub caveats: Vec<String>,
    /// Takes every driver's deliveries. None for a replay.
    pub recorder: Option<Recorder>,
}

/// Why the dashboard closed.
pub enum Ending {
    Quit,
    /// The user quit during a write. This is how it ended, or that nobody knows.
    AfterWrite(Result<String, String>),
    /// There never was anything to show; the caller says why, where it stays readable.
    NoRollout(Box<Report>),
    NoList(String),
}

/// What the terminal has to be given up for.
enum Interruption {
    End(Ending),
    Suspend,
    Login(TerminalRequest),
}

/// The owner of a release that is being opened, and what to do once it is on screen.
type Opened = (Result<Arc<dyn Owner>>, Option<Action>);

struct Dashboard {
    app: App,
    setup: Setup,
    driver: Option<Driver>,
    /// While a member is open, `driver` is on loan from this.
    release: Option<Supervisor>,
    /// The routes in the namespaces of the workloads that have been open since the list was.
    routes: Option<Objects>,
    parents: Vec<screens::Parent>,
    opening: Option<LocalBoxFuture<'static, Opened>>,
    release_rewind: ReleaseRewind,
    listing: Option<Listing>,
    /// There while the first screen is in front.
    overview: Option<Overview>,
    views: Option<ViewRecorder>,
    effect_runner: EffectRunner,
    helm: helm::HelmTasks,
    replies: mpsc::Receiver<Message>,
    writes: Vec<(Ticket, Arc<Change>)>,
    logins: Option<mpsc::Receiver<TerminalRequest>>,
    signals: Signals,
    frame_limiter: FrameLimiter,
    /// The cluster has answered with something to show.
    started: bool,
}

pub async fn run(start: Start, setup: Setup) -> Result<Ending> {
    terminal::guard_against_panics();
    let (effect_runner, replies) = EffectRunner::new();
    let mut dashboard = Dashboard {
        app: App::new(setup.session.clone()),
        driver: None,
        release: None,
        routes: None,
        parents: Vec::new(),
        opening: None,
        release_rewind: ReleaseRewind::default(),
        listing: None,
        overview: None,
        views: setup.recorder.as_ref().map(ViewRecorder::new),
        effect_runner,
        helm: Default::default(),
        replies,
        writes: Vec::new(),
        logins: setup.link.as_ref().map(|link| link.client.terminal_requests()),
        signals: Signals::new()?,
        frame_limiter: FrameLimiter::default(),
        started: setup.link.is_none(),
        setup,
    };
    match start {
        Start::Rollout(driver) => dashboard.follow(*driver),
        Start::Release(release) => dashboard.release = Some(*release),
        Start::List(listing) => dashboard.listing = Some(listing),
    }
    dashboard.watch_overview();
    loop {
        let mut terminal = Terminal::take().context("cannot use the terminal")?;
        let mut interruption = dashboard.serve(&mut terminal).await;
        // An error here is a terminal that has gone, which must not cut a write in half either.
        if matches!(interruption, Err(_) | Ok(Interruption::End(_))) && !dashboard.writes.is_empty() {
            interruption = Ok(Interruption::End(dashboard.finish_writes(&mut terminal).await));
        }
        terminal.give_back().await;
        match interruption? {
            Interruption::End(ending) => return Ok(ending),
            Interruption::Suspend => platform::suspend(),
            Interruption::Login(request) => {
                let _ = request.granted.send(());
                tokio::select! {
                    _ = request.returned => {}
                    Signal::End = dashboard.signals.next() => return Ok(dashboard.leave_now()),
                }
            }
        }
    }
}

/// Waits for `future` if there is one, and otherwise for ever.
async fn if_any<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

impl Dashboard {
    fn follow(&mut self, driver: Driver) {
        let mut driver = driver.sampling_logs(self.setup.link.is_some());
        driver.keep_past();
        driver.pin(Feed::Events);
        driver.pin(Feed::EventsOf(driver.tracker().target.name.as_str().into()));
        self.driver = Some(driver.recorded(self.setup.recorder.as_ref()));
        self.overview = None;
    }

    async fn serve(&mut self, terminal: &mut Terminal) -> Result<Interruption> {
        // Whether there is data that the screen does not show yet, and when the clocks on it next tick.
        let (mut behind, mut tick) = (true, Instant::now());
        let shows_loading_at = Instant::now() + BEFORE_LOADING;
        loop {
            let mut due = if behind { self.frame_limiter.next().min(tick) } else { tick };
            if self.driver.as_ref().is_some_and(|driver| !driver.tracker().feeds.answered(&Feed::Revisions)) {
                due = due.max(shows_loading_at);
            }
            let (mut effects, mut awaited) = (Vec::new(), false);
            // A replay of a release waits while one member is played.
            let release_runs = self.driver.is_none() || self.setup.session.mode != state::Mode::Replay;
            // `Some(fresh)` draws, with a fresh report or with the last one.
            let mut frame = None;
            tokio::select! {
                biased;
                event = terminal.event() => {
                    let Some(event) = event else { return Ok(Interruption::End(Ending::Quit)) };
                    effects = self.app.update(Message::Input(event));
                    frame = Some(false);
                }
                signal = self.signals.next() => return Ok(match signal {
                    Signal::End => Interruption::End(Ending::Quit),
                    Signal::Suspend => Interruption::Suspend,
                }),
                Some(request) = if_any(self.logins.as_mut().map(mpsc::Receiver::recv)) => return Ok(Interruption::Login(request)),
                () = until(due) => frame = Some(true),
                Some(message) = self.replies.recv() => {
                    awaited = !matches!(message, Message::Log(..));
                    self.settle_write(&message);
                    effects = self.app.update(message);
                    behind = true;
                }
                (owner, then) = if_any(self.opening.as_mut()) => {
                    self.opened(owner, then);
                    frame = Some(true);
                }
                () = if_any(self.driver.as_mut().map(Driver::advance)) => behind = true,
                () = if_any(self.release.as_mut().filter(|_| release_runs).map(Supervisor::advance)) => behind = true,
                () = if_any(self.routes.as_mut().map(Objects::advance)) => behind = true,
                () = self.release_rewind.advance() => behind = true,
                () = if_any(self.overview.as_mut().map(Overview::advance)) => behind = true,
            }
            // What the user has asked for does not wait its turn.
            if awaited || !effects.is_empty() {
                tick = Instant::now();
            }
            if let Some(interruption) = self.carry_out(effects, terminal)? {
                return Ok(interruption);
            }
            let Some(fresh) = frame else { continue };
            let began = Instant::now();
            let effects = self.refresh(fresh, view::has_extras(terminal.size()?));
            self.refresh_routes();
            if let Some(interruption) = self.dead_end().map(Interruption::End).or(self.carry_out(effects, terminal)?) {
                return Ok(interruption);
            }
            terminal.set_title(&self.app.title())?;
            // Until the cluster has answered, rolltop may end at once with an error.
            let theme = &mut self.setup.theme;
            if self.started && theme.background.is_none() && theme.colours != view::Colours::None {
                theme.background = terminal.background()?;
            }
            terminal.draw(|buffer| self.app.drawn = view::draw(buffer, &self.app, self.setup.theme))?;
            self.record_view();
            if fresh {
                self.frame_limiter.drew(began, Instant::now());
                behind = false;
                tick = Instant::now() + self.until_next_second();
            }
        }
    }

    /// The time of the workload or the release that is open.
    fn now(&self) -> Option<Time> {
        self.driver.as_ref().map(Driver::now).or(self.release.as_ref().map(Supervisor::now))
    }

    fn record_view(&mut self) {
        // Until there is a verdict, the clock may not have been set by the server's.
        let has_verdict = self.app.rollout().is_some() || self.app.release().is_some_and(|it| it.since.is_some());
        if let (Some(now), Some(views), true) = (self.now(), &mut self.views, has_verdict && !self.app.is_rewound()) {
            views.record(now, self.app.view(now));
        }
    }

    fn until_next_second(&self) -> Duration {
        let now = self.now().or(self.setup.link.as_ref().map(|link| link.clock.now()));
        Duration::from_millis(1001 - u64::from(now.unwrap_or_default().timestamp_subsec_millis().min(900)))
    }

    fn refresh(&mut self, fresh: bool, extras: bool) -> Vec<Effect> {
        self.refresh_overview(fresh);
        if let Some(recorder) = &self.setup.recorder {
            self.app.recording(recorder.file().is_some(), recorder.trouble());
        }
        let effects = self.refresh_release(fresh);
        let Some(driver) = &mut self.driver else { return effects };
        let shown = driver.rewound().map_or(driver.tracker(), |(_, past)| past);
        self.app.caption = format!("{} {}", self.setup.caveats.join(" "), shown.caption).trim().into();
        // In a replay a key may have moved the clock.
        let was_playing_back = std::mem::replace(&mut self.app.playback, driver.playback().cloned()).is_some();
        let moved = was_playing_back || self.app.playback.is_some();
        let report = (fresh || moved || self.app.board.is_none()).then(|| driver.report());
        let Some((playback, past)) = driver.rewound() else {
            return self.app.refresh(report, driver.tracker(), extras);
        };
        if let Some(present) = &report {
            self.app.announce(present, driver.tracker());
        }
        self.app.refresh(Some(Report::new(past, playback.position)), past, extras)
    }

    /// A first answer that leaves nothing to wait for.
    fn dead_end(&mut self) -> Option<Ending> {
        match (&self.app.board, &self.app.overview) {
            _ if self.started => return None,
            _ if let Some(why) = self.release.as_ref().and_then(Supervisor::refusal) => {
                return Some(Ending::NoList(why.into()));
            }
            (Some(board), _) if board.report.freshness.is_throttled() => return None,
            (Some(board), _) if board.report.rollout.is_none() => {
                return (board.report.doubt != Some(Doubt::Loading))
                    .then(|| Ending::NoRollout(board.report.clone().into()));
            }
            (None, Some(overview)) => match &overview.report.health {
                Health::Loading => return None,
                Health::Broken(outage) if outage.throttled => return None,
                Health::Denied(why) => {
                    return Some(Ending::NoList(format!("{why}. Name a workload, or choose a namespace with -n")));
                }
                Health::Broken(outage) => return Some(Ending::NoList(outage.why.clone())),
                Health::Live => {}
            },
            _ => {}
        }
        self.started = true;
        None
    }

    fn carry_out(&mut self, effects: Vec<Effect>, terminal: &Terminal) -> Result<Option<Interruption>> {
        for effect in effects {
            match (effect, &self.setup.link, &mut self.driver) {
                (Effect::Quit, ..) => return Ok(Some(Interruption::End(Ending::Quit))),
                (Effect::Suspend, ..) => return Ok(Some(Interruption::Suspend)),
                (Effect::Bell, ..) => terminal.ring()?,
                (Effect::Copy(text), ..) => terminal.copy(&text)?,
                (Effect::Follow(target), ..) if self.release.is_some() => self.open_member(target.as_ref()),
                (Effect::OpenApplication(id, then), ..) => self.open_application(id, then),
                (Effect::OpenRelease(name, then), ..) => self.open_release(name, then),
                (Effect::CloseRelease, ..) => self.close_release(),
                (Effect::LoadEdit(ticket, id, what), ..) => self.load_edit(ticket, id, what),
                (Effect::LoadRevisions(ticket, report), ..) => self.load_revisions(ticket, report),
                (Effect::Plan(ticket, report, wanted), ..) => self.plan(ticket, report, wanted),
                (Effect::PlanRestore(ticket, id, by), ..) => self.plan_restore(ticket, id, by),
                (Effect::Check(ticket, change), ..) => self.check(ticket, change),
                (Effect::Make(ticket, change), ..) => self.make(ticket, change),
                (Effect::Follow(Some(target)), Some(link), _) => self.follow(crate::watch::follow(link, &target)),
                (Effect::Follow(_), ..) => {
                    self.driver = None;
                    self.routes = None;
                    self.helm = Default::default();
                    self.watch_overview();
                }
                (Effect::Save, _, driver) => {
                    let members = self.release.iter_mut().flat_map(Supervisor::drivers);
                    driver.iter_mut().chain(members).for_each(Driver::record_time);
                    if let Some(saved) = self.setup.recorder.as_ref().map(Recorder::save) {
                        self.effect_runner.spawn(async { Message::Saved(saved.await) });
                    }
                }
                (Effect::Replay(control), _, Some(driver)) => {
                    driver.control(control);
                    if let Some(playback) = driver.playback() {
                        self.app.controlled(control, playback);
                    }
                }
                (Effect::Replay(control), _, None) => self.control_release(control),
                (Effect::Helm(request), Some(link), _) => {
                    self.helm.run(request, link, self.effect_runner.messages.clone())
                }
                (effect, _, Some(driver)) => self.effect_runner.run(effect, driver),
                (_, _, None) => {}
            }
        }
        Ok(None)
    }
}

/// Unlike a timer, which rounds up to its next millisecond, returns at once for a moment that has passed.
async fn until(due: Instant) {
    if due > Instant::now() {
        sleep_until(due).await;
    }
}
