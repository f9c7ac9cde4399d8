//! Finds out what was meant to be shipped: runs the deploy command, and compares the file with the cluster.

mod aim;
mod applied;
mod files;
mod line;
mod process;

use std::cell::{Cell, OnceCell};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

pub use aim::Aim;
pub use files::{Files, may_be_absent};
pub use line::CommandLine;
pub use process::Streams;

use super::{Owner, Supervisor};
use crate::cluster::Link;
use crate::platform;
use crate::rollout::model::meta::Stamp;
use crate::rollout::model::shipment::{CommandRun, Mismatch, Phase, Shipment};
use crate::rollout::report::Doubt;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::rollout::tracker::Freshness;
use process::{Ending, Process};

/// Between two looks at a file that has not been applied, or at a server that does not answer.
const PAUSE: Duration = Duration::from_secs(1);
/// How often to look again for what an operator or a controller makes of the command's write.
const SECOND_LOOKS: usize = 2;

/// The user's deploy command.
pub struct DeployCommand {
    pub line: CommandLine,
    /// Its success proves that the file has been applied.
    pub applies_the_file: bool,
    /// Helm stores a new revision of the release that is followed.
    pub makes_a_revision: bool,
}

pub struct Deploy {
    link: Link,
    owner: Arc<dyn Owner>,
    files: Files,
    command: Option<DeployCommand>,
    process: OnceCell<Process>,
    started: OnceCell<Instant>,
    /// How long ago the command had started when the file was first compared.
    age_at_first_look: OnceCell<Duration>,
    was_stopped: Cell<bool>,
    shipment: watch::Sender<Arc<Shipment>>,
}

impl Deploy {
    /// `is_expected` says that the user has just deployed, without rolltop.
    pub fn new(
        link: &Link,
        owner: Arc<dyn Owner>,
        files: Files,
        command: Option<DeployCommand>,
        is_expected: bool,
    ) -> Self {
        let run = command.as_ref().map(|DeployCommand { line, makes_a_revision, .. }| CommandRun {
            name: line.name().into(),
            makes_a_revision: *makes_a_revision,
            goes_back: line.goes_back(),
            ..CommandRun::default()
        });
        let shipment = watch::Sender::new(Arc::new(Shipment { run, is_expected, ..Shipment::default() }));
        Self {
            link: link.clone(),
            owner,
            files,
            command,
            process: OnceCell::new(),
            started: OnceCell::new(),
            age_at_first_look: OnceCell::new(),
            was_stopped: Cell::new(false),
            shipment,
        }
    }

    pub fn shipment(&self) -> watch::Receiver<Arc<Shipment>> {
        self.shipment.subscribe()
    }

    fn change(&self, change: impl FnOnce(&mut Shipment)) {
        self.shipment.send_modify(|shipment| change(Arc::make_mut(shipment)));
    }

    /// The command's name, while it runs.
    pub fn running(&self) -> Option<String> {
        self.process.get().filter(|process| process.progress.borrow().ending.is_none())?;
        Some(self.command.as_ref()?.line.name())
    }

    /// How the command failed, if it has.
    pub fn failure(&self) -> Option<String> {
        let Some(Ending::Failed(reason)) = self.process.get()?.progress.borrow().ending.clone() else { return None };
        (!self.was_stopped.get()).then_some(format!("{} {reason}", self.command.as_ref()?.line.name()))
    }

    /// Without a command, this comes before the watches start, so that none of them is behind what it has seen.
    pub async fn compare_files(&self) -> Result<()> {
        if self.command.is_none() {
            let mismatches = self.files.mismatches(&self.link.client, None, None).await?;
            self.change(|shipment| shipment.mismatches = mismatches);
        }
        Ok(())
    }

    /// Looks at what is running, and starts the command if there is one. It deploys nothing that it could not follow.
    pub async fn start(&self, release: &mut Supervisor, streams: Streams) -> Result<()> {
        let Some(command) = &self.command else { return Ok(()) };
        let report = release.first_look().await?;
        if report.owner.is_none() && report.members.is_empty() && !self.owner.is_missing(&self.link).await {
            self.anew().first_look().await?;
        }
        let mut workloads = report.members.iter().filter_map(Member::workload);
        if let Some(unread) = workloads.find(|it| it.doubt.as_ref().is_some_and(|doubt| *doubt != Doubt::NotFound)) {
            bail!("{}\nNothing was deployed.", unread.summary());
        }
        self.change(|shipment| shipment.run.iter_mut().for_each(|run| run.before = Some(report.marks())));
        self.started.get_or_init(Instant::now);
        let process = Process::start(&command.line, streams)?;
        self.process.get_or_init(|| process);
        Ok(())
    }

    /// Keeps the shipment up to date.
    pub async fn follow(&self) -> Infallible {
        if let Some((command, process)) = self.command.as_ref().zip(self.process.get()) {
            process.ended().await;
            self.take_stock(command, process).await;
        }
        while self.shipment.borrow().unapplied().next().is_some() {
            sleep(PAUSE).await;
            let earlier = self.shipment.borrow().mismatches.clone();
            let mismatches = self.mismatches(Some(&earlier)).await;
            if mismatches != earlier {
                let after = self.look().await;
                self.settle(mismatches, after);
            }
        }
        std::future::pending().await
    }

    /// Reads what the command has left.
    async fn take_stock(&self, command: &DeployCommand, process: &Process) {
        let progress = process.progress.borrow().clone();
        let Some(mut run) = self.shipment.borrow().run.clone() else { return };
        match progress.ending {
            _ if self.was_stopped.get() => run.phase = Phase::Stopped,
            Some(Ending::Succeeded) => run.phase = Phase::Succeeded,
            Some(Ending::Failed(reason)) => {
                (run.phase, run.reason, run.message) =
                    (Phase::Failed, reason, Vec::from(progress.last_lines).join("\n"));
            }
            None => run.phase = Phase::Failed,
        }
        let has_succeeded = run.phase == Phase::Succeeded;
        let mismatches =
            if has_succeeded && !command.applies_the_file { self.mismatches(None).await } else { Vec::new() };
        let mut report = self.look().await;
        for _ in 0..SECOND_LOOKS {
            let is_unchanged = run.before == Some(report.marks()) && !run.makes_a_revision;
            if !(has_succeeded && (is_unchanged || report.rollouts().any(|(_, it)| !it.workload.observed()))) {
                break;
            }
            sleep(PAUSE).await;
            report = self.look().await;
        }
        self.change(|shipment| shipment.run = Some(run));
        self.settle(mismatches, report);
    }

    fn settle(&self, mismatches: Vec<Mismatch>, after: ReleaseReport) {
        self.change(|shipment| {
            shipment.mismatches = mismatches;
            shipment.after = Some(after.marks());
            shipment.after_time = Some(Stamp(after.now));
        });
    }

    async fn mismatches(&self, earlier: Option<&[Mismatch]>) -> Vec<Mismatch> {
        let age = self.started.get().map(|started| *self.age_at_first_look.get_or_init(|| started.elapsed()));
        loop {
            match self.files.mismatches(&self.link.client, earlier, age).await {
                Ok(mismatches) => return mismatches,
                Err(_) => sleep(PAUSE).await,
            }
        }
    }

    /// With new watches, since the others may be behind.
    fn anew(&self) -> Supervisor {
        Supervisor::new(&self.link.with_new_watches(), self.owner.clone(), None, |driver| driver)
    }

    async fn look(&self) -> ReleaseReport {
        loop {
            let mut fresh = self.anew();
            let report = fresh.settled().await;
            if report.freshness == Freshness::Live || fresh.refusal().is_some() {
                return report;
            }
            sleep(PAUSE).await;
        }
    }

    /// After a verdict, waits for the command. If `may_stop`, it ends a Helm that is only waiting, and tells `say` which
    /// of the two it does.
    pub async fn wind_up(&self, release: &mut Supervisor, may_stop: bool, say: impl Fn(String)) {
        let Some((command, process)) = self.command.as_ref().zip(self.process.get()) else { return };
        let mut has_said = false;
        while let Some(name) = self.running() {
            let is_stoppable = may_stop && command.line.may_be_ended() && release.report().helm_only_waits();
            if is_stoppable && !self.was_stopped.replace(true) {
                say(format!("Ending {name}, which is only waiting. Helm stores the revision as failed."));
                process.signal(platform::TERMINATE);
            } else if !has_said {
                say(format!("Waiting for {name}, since ending it could leave its work half done."));
            }
            has_said = true;
            // The watches must be kept moving, and the recording goes on.
            tokio::select! {
                () = process.ended() => {}
                _ = timeout(PAUSE / 2, async { loop { release.advance().await } }) => {}
            }
        }
    }

    /// Passes `signal` on, and any that comes later, until the command has ended.
    pub async fn pass_on(&self, mut signal: Option<i32>) {
        let Some(process) = self.process.get() else { return };
        loop {
            signal.into_iter().for_each(|number| process.signal(number));
            tokio::select! {
                biased;
                status = platform::interrupted() => signal = Some(status - 128),
                () = process.ended() => return,
            }
        }
    }
}
