//! Follows a release to its verdict, beside the deploy command, and undoes a failure if that was asked for.

use anyhow::Result;
use futures::StreamExt;

use super::{Args, github, on_failure};
use crate::cli::exit::Interrupted;
use crate::cli::report::Printer;
use crate::cli::report::release::UNDONE;
use crate::cli::writing::Writer;
use crate::cli::{Exit, output};
use crate::platform;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::text::{age, clean};
use crate::watch::deploy::{Deploy, Streams};
use crate::watch::gate::{Ending, Failed};
use crate::watch::{Gate, Supervisor};

impl Args {
    /// Whatever ends the gate, the command is not left behind.
    pub(super) async fn judge_live(
        &self,
        gate: Gate,
        mut release: Supervisor,
        deploy: &Deploy,
        undo: Option<&Writer>,
    ) -> Result<Exit> {
        let judged = async {
            let input = self.targets.standard_input();
            deploy
                .start(&mut release, Streams { input, beside_dashboard: false, print: Box::new(output::note) })
                .await?;
            tokio::select! {
                biased;
                never = deploy.follow() => match never {},
                exit = self.judge(gate, &mut release, Some(deploy), undo) => exit,
            }
        };
        let ended = match undo {
            Some(undo) => undo.interruptible(judged).await,
            None => tokio::select! {
                biased;
                status = platform::interrupted() => Err(Interrupted(status).into()),
                exit = judged => exit,
            },
        };
        if let Some(name) = deploy.running() {
            output::note(&format!("rolltop: Waiting for {name} to end."));
            let interrupted = ended.as_ref().err().and_then(|error| error.downcast_ref());
            deploy.pass_on(interrupted.map(Interrupted::signal)).await;
        }
        ended
    }

    /// `deploy` is None for a replay.
    pub(super) async fn judge(
        &self,
        gate: Gate,
        release: &mut Supervisor,
        deploy: Option<&Deploy>,
        undo: Option<&Writer>,
    ) -> Result<Exit> {
        if !self.watch {
            let ending = gate.look(release, &mut Printer::for_a_single_look(self.output.format)).await?;
            github::verdict(&ending.report, ending.exit, &ending.reasons);
            return Ok(ending.exit);
        }
        let mut printer = Printer::new(self.output.format);
        let (failed, mut failures) = tokio::sync::mpsc::unbounded_channel();
        let gate = match undo.map(move |_| failed) {
            Some(failed) => gate.handing_over(failed),
            None => gate,
        };
        let undo_member = async |Failed { id, mut release, exit, why_not_undo }| {
            let name = format!("{}/{}", id.namespace, id.name);
            self.undo(undo?, &mut release, exit, &name, why_not_undo).await.then_some(id)
        };
        let undos = futures::stream::poll_fn(|context| failures.poll_recv(context)).map(undo_member);
        let undos = undos.buffer_unordered(usize::MAX).collect::<Vec<_>>();
        let (ending, undone) = tokio::join!(gate.run(release, &mut printer), undos);
        let mut ending = ending?;
        for member in ending.report.members.iter_mut().filter(|member| undone.contains(&Some(member.id.clone()))) {
            member.row.label = Some(UNDONE);
        }
        printer.finish(&ending.report)?;
        github::verdict(&ending.report, ending.exit, &ending.reasons);
        let Some(deploy) = deploy else { return Ok(ending.exit) };
        if !self.deploy.given() {
            tell_age(&ending);
        }
        let name = &ending.report.subject.name;
        let may_stop = matches!(ending.exit, Exit::Trouble | Exit::Unfinished);
        deploy.wind_up(release, may_stop, |text| output::note(&format!("rolltop: {text}"))).await;
        let late_failure = deploy.failure().filter(|_| ending.report.is_under_way());
        late_failure.iter().for_each(|failure| output::note(&format!("rolltop: {failure}.")));
        if let Some(undo) = undo.filter(|_| ending.exit != Exit::Done) {
            if ending.report.owner.is_some() {
                let why_not = after_the_command(release).await.why_not_undo(None, ending.started);
                release.forget_shipment();
                self.undo(undo, release, ending.exit, name, why_not).await;
            } else if undone.is_empty() {
                output::note(&clean(&format!("rolltop: {name}: Not undone. Nothing that was shipped has failed.")));
            }
        }
        Ok(Exit::worst(&[ending.exit, late_failure.map_or(Exit::Done, |_| Exit::Trouble)]))
    }

    /// Tells whether a member was undone.
    async fn undo(
        &self,
        undo: &Writer,
        release: &mut Supervisor,
        exit: Exit,
        name: &str,
        why_not: Option<&str>,
    ) -> bool {
        match why_not.filter(|_| exit == Exit::Trouble) {
            Some(why_not) => {
                output::note(&clean(&format!("rolltop: {name}: Not undone. {why_not}")));
                false
            }
            None => on_failure::undo(self, undo, release, exit).await,
        }
    }
}

/// The command may have changed the release since the verdict, as Helm does when it rolls back by itself.
async fn after_the_command(release: &mut Supervisor) -> ReleaseReport {
    while release.report().is_under_way() {
        release.advance().await;
    }
    release.settled().await
}

/// With no command, the revision that was judged may be any that happened to be there.
fn tell_age(Ending { report, exit, saw_rollout, .. }: &Ending) {
    let of_member = |member: &Member| {
        let rollout = member.workload()?.sure().filter(|rollout| rollout.workload.target.kind.rolls_out())?;
        let began = rollout.began().or(rollout.workload.template_written()).unwrap_or(rollout.current()?.created);
        Some((began, format!("Revision {} of {}", rollout.revision()?, member.id.reference())))
    };
    let newest = match &report.owner {
        Some(owner) => {
            let began = report.record.as_ref().and_then(|record| record.began()).or(owner.since);
            began.map(|began| (began, format!("Revision {} of {}", owner.revision, report.subject.name)))
        }
        None => report.members.iter().filter_map(of_member).max(),
    };
    if let Some((began, revision)) = newest.filter(|_| *exit != Exit::Error) {
        let is_one = report.owner.is_some() || report.members.len() == 1;
        let (newest, old) = (if is_one { "" } else { ", the newest," }, age(report.now - began));
        let unseen = if *saw_rollout { "" } else { " rolltop saw no rollout, and judged what was there already." };
        output::note(&clean(&format!("{revision}{newest} is {old} old.{unseen}")));
    }
}
