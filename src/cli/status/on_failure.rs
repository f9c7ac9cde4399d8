//! `--undo-on-failure`. Nobody is there to read a preview, so it writes only where it is sure.

use anyhow::{Result, anyhow, bail, ensure};

use super::Args;
use crate::cli::{Exit, output, revision, rollback, undo};
use crate::cluster::Link;
use crate::helm::ReleaseId;
use crate::rollout::diagnosis::causes::{Cause, Severity, UndoHelps};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::Kind;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::rollout::revisions::last_good::Why;
use crate::rollout::tracker::Freshness;
use crate::text::{clean, shell_word};
use crate::watch::{Driver, Supervisor, WayBack};

/// Only a failure is undone. A rollout that is slow, paused or replaced may be fine.
fn check_exit(exit: Exit) -> Result<()> {
    match exit {
        Exit::Trouble => Ok(()),
        Exit::Unfinished => bail!("It has not failed, only not finished."),
        Exit::Replaced => bail!("Another release has replaced it."),
        _ => bail!("Its state is not known."),
    }
}

fn check_causes<'a>(causes: impl Iterator<Item = &'a Cause>) -> Result<()> {
    let failing: Vec<_> = causes.filter(|cause| cause.severity > Severity::Waiting).collect();
    match failing.first().filter(|_| failing.iter().all(|cause| cause.undo_helps == UndoHelps::No)) {
        Some(cause) => bail!("An undo would not help against {}.", cause.code),
        None => Ok(()),
    }
}

fn check_workload(args: &Args, rollout: &Rollout) -> Result<()> {
    let target = &rollout.workload.target;
    ensure!(!target.kind.is_done_once(), "A Job has no revision to go back to.");
    ensure!(
        target.kind == Kind::Deployment || !args.targets.writes_only_to_deployments(),
        "With -f, only Deployments are undone. Run: rolltop undo {} -n {} --to-revision last-good",
        shell_word(&target.reference()),
        shell_word(&target.namespace)
    );
    ensure!(rollout.state.troubled(), "It has recovered.");
    let good = rollout.history.last_good.as_ref().map_err(|why| anyhow!(why.sentence(rollout.now)))?;
    check_causes(rollout.causes.iter())?;
    let is_proven = good.why != Why::Guess || rollout.causes.iter().any(|cause| cause.undo_helps == UndoHelps::Yes);
    ensure!(is_proven, "The last good revision, {}, is only a guess.", good.revision);
    Ok(())
}

fn check_release(report: &ReleaseReport) -> Result<()> {
    ensure!(report.freshness == Freshness::Live, report.summary());
    ensure!(report.state.troubled(), "It has recovered.");
    ensure!(
        report.record.as_ref().is_some_and(|record| !record.status.is_pending()),
        "Helm may still be working on it."
    );
    ensure!(!report.members.iter().any(Member::is_running_hook), "A hook's Job is still running.");
    // Helm also calls a release failed when it has only stopped waiting, so the members' own causes decide.
    let of_members = report.causes.iter().filter(|shared| !shared.members.is_empty()).map(|shared| &shared.cause);
    let states = || report.members.iter().filter(|member| member.counts).map(|member| member.row.state);
    let is_only_slow = !states().any(State::troubled) && states().any(|state| state <= State::Progressing);
    ensure!(!is_only_slow, "Helm has stopped waiting, but no member is failing.");
    check_causes(of_members)
}

/// Takes back a whole release, or one failed member. Tells whether a member was undone.
pub async fn undo(args: &Args, undo: &undo::Args, release: &mut Supervisor, exit: Exit) -> bool {
    let Some(link) = release.link().cloned() else { return false };
    if let Some(WayBack::HelmRollback(id)) = release.way_back() {
        roll_back(args, undo, &link, &id, release, exit).await;
        return false;
    }
    let Some(driver) = release.lend_lone().await else { return false };
    undo_member(args, undo, &link, driver, exit).await
}

/// None once `--timeout` has run out again.
async fn in_time<T>(args: &Args, work: impl Future<Output = T>) -> Option<T> {
    if args.timeout.is_zero() { Some(work.await) } else { tokio::time::timeout(args.timeout, work).await.ok() }
}

/// Whether it wrote. The gate's exit status stays as it is.
async fn undo_member(args: &Args, undo: &undo::Args, link: &Link, mut driver: Driver, exit: Exit) -> bool {
    let target = driver.tracker().target.clone();
    let name = target.to_string();
    let made = async {
        check_exit(exit)?;
        driver.settled().await;
        let report = revision::with_evidence(&mut driver).await;
        let rollout = report.sure().ok_or_else(|| anyhow!(report.summary()))?;
        check_workload(args, rollout)?;
        let mut made = Vec::new();
        undo.undo_seen(link, driver, rollout, false, &mut made).await?;
        Ok(made.pop())
    };
    match made.await {
        _ if exit == Exit::Done => false,
        Ok(Some(made)) => {
            tell_ending(&name, in_time(args, undo::follow(link, made, args.output.format, true)).await);
            true
        }
        Ok(None) => false,
        Err(why) => not_undone(&name, &why),
    }
}

/// The same for a whole release.
async fn roll_back(args: &Args, undo: &undo::Args, link: &Link, id: &ReleaseId, driver: &mut Supervisor, exit: Exit) {
    if exit == Exit::Done {
        return;
    }
    let name = format!("helm/{}", id.name);
    let made = async {
        check_exit(exit)?;
        let report = driver.settled().await;
        check_release(&report)?;
        let rollback = crate::cluster::rollback::prepare(&link.client, id, &report, None).await?;
        ensure!(!rollback.plan.is_guess, "The last good revision, {}, is only a guess.", rollback.plan.to);
        if let Some(object) = rollback.plan.deleted_custom_resources.first() {
            bail!("The rollback would delete {object}, and rolltop cannot tell what would be lost with it.");
        }
        Ok(rollback::make(undo, link, &rollback).await?.ok().flatten())
    };
    match made.await {
        Ok(Some(revision)) => {
            let followed = rollback::follow(driver, revision, args.output.format);
            tell_ending(&name, in_time(args, followed).await);
        }
        Ok(None) => {}
        Err(why) => drop(not_undone(&name, &why)),
    }
}

fn not_undone(name: &str, why: &anyhow::Error) -> bool {
    output::note(&clean(&format!("rolltop: {name}: Not undone. {why}")));
    false
}

fn tell_ending(name: &str, followed: Option<Result<Exit>>) {
    let ending = match followed {
        Some(Ok(Exit::Done)) => "It failed and was undone. The undo has finished.".into(),
        Some(Ok(_)) => "It failed and was undone, but the undo did not finish well.".into(),
        Some(Err(error)) => format!("It failed and was undone. The undo could not be followed: {error}"),
        None => "It failed and was undone. The undo had not finished when --timeout ran out again.".into(),
    };
    output::note(&clean(&format!("rolltop: {name}: {ending}")));
}
