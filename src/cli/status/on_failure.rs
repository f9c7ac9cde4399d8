//! `--undo-on-failure`: whether there is a failure that going back would help. Whether that is safe is for `change` to say.

use anyhow::{Result, anyhow, bail, ensure};

use super::Args;
use crate::cli::report::Printer;
use crate::cli::revision::{self, Pick};
use crate::cli::writing::Writer;
use crate::cli::writing::back::{self, Back, Request};
use crate::cli::{Exit, output};
use crate::cluster::Link;
use crate::rollout::diagnosis::causes::{Cause, Severity, UndoHelps};
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::rollout::tracker::Freshness;
use crate::text::clean_lines;
use crate::watch::{self, Driver, Supervisor, WayBack};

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

fn check_workload(rollout: &Rollout) -> Result<()> {
    let kind = rollout.workload.target.kind;
    ensure!(kind.rolls_out(), "A {kind} has no revision to go back to.");
    ensure!(rollout.state.troubled(), "It has recovered.");
    rollout.history.last_good.as_ref().map_err(|why| anyhow!(why.sentence(rollout.now)))?;
    check_causes(rollout.causes.iter())
}

fn check_release(report: &ReleaseReport) -> Result<()> {
    ensure!(report.freshness == Freshness::Live, report.summary());
    ensure!(report.state.troubled(), "It has recovered.");
    // The undo of an Application ends its sync, but must not stop a migration halfway.
    if report.application.is_some() {
        ensure!(!report.members.iter().any(Member::is_running_hook), "A hook's Job is still running.");
        return check_causes(report.causes.iter().map(|shared| &shared.cause));
    }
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

/// Takes back a whole release, or one failed member, and follows that. Tells whether it did. The gate's exit status stays
/// as it is.
pub async fn undo(args: &Args, writer: &Writer, failed: &mut Supervisor, exit: Exit) -> bool {
    let (Some(link), Some(way_back)) = (failed.link().cloned(), failed.way_back()) else { return false };
    if exit == Exit::Done {
        return false;
    }
    let (name, back) = match way_back {
        WayBack::EachMember => {
            let Some(mut driver) = failed.lend_lone().await else { return false };
            let undone = (driver.tracker().target.to_string(), undo_member(writer, &link, &mut driver, exit).await);
            failed.take_back(driver);
            undone
        }
        _ => (failed.report().subject.name, undo_release(writer, &link, &way_back, failed, exit).await),
    };
    let say = |text: &str| output::note(&clean_lines(&format!("rolltop: {name}: {text}")));
    // A change that was blocked, or that went wrong, has said so itself.
    let back = back.inspect_err(|why| say(&format!("Not undone. {why}")));
    let Ok(Back { written: Some(written), .. }) = back else { return false };

    let mut printer = Printer::new(writer.format).shared(matches!(way_back, WayBack::EachMember));
    let followed = watch::follow_write(failed, written, &mut printer);
    let followed =
        if args.timeout.is_zero() { Ok(followed.await) } else { tokio::time::timeout(args.timeout, followed).await };
    say(&match followed {
        Ok(Ok(Exit::Done)) => "It failed and was undone. The undo has finished.".into(),
        Ok(Ok(_)) => "It failed and was undone, but the undo did not finish well.".into(),
        Ok(Err(error)) => format!("It failed and was undone. The undo could not be followed: {error}"),
        Err(_) => "It failed and was undone. The undo had not finished when --timeout ran out again.".into(),
    });
    true
}

async fn undo_member(writer: &Writer, link: &Link, driver: &mut Driver, exit: Exit) -> Result<Back> {
    check_exit(exit)?;
    driver.settled().await;
    let report = revision::with_evidence(driver).await;
    let rollout = report.sure().ok_or_else(|| anyhow!(report.summary()))?;
    check_workload(rollout)?;
    back::workload(
        writer,
        link,
        rollout,
        Request { pick: Pick::LastGood, resume: false, skips_steps: true, is_one_of_many: false },
    )
    .await
}

async fn undo_release(
    writer: &Writer,
    link: &Link,
    way_back: &WayBack,
    release: &mut Supervisor,
    exit: Exit,
) -> Result<Back> {
    check_exit(exit)?;
    let report = release.settled().await;
    check_release(&report)?;
    back::release(writer, link, way_back, &report, None).await
}
