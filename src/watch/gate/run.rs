//! The gate's loop: follows a release and tells its news, until every part has an outcome.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::timeout_at;

use super::part::Part;
use super::{Exit, Gate, Outcome, Terms, Verdict};
use crate::recording::player::Control;
use crate::rollout::diagnosis::check;
use crate::rollout::model::ObjectId;
use crate::rollout::report::Doubt;
use crate::rollout::report::release::{Member, ReleaseReport, Stage};
use crate::rollout::{Name, Time, Uid};
use crate::watch::supervisor::REJUDGE;
use crate::watch::{Supervisor, no_verdict};

/// Changes that come closer together make one line.
const BURST: Duration = Duration::from_millis(100);
/// How often to look again for what time alone changes.
const TICK: Duration = Duration::from_millis(500);

/// Whoever is told how the release goes. `is_last` asks for what would otherwise have waited.
pub trait Audience {
    /// Tells whether it printed a line of JSON, which a recording marks.
    fn member(&mut self, report: &ReleaseReport, member: &Member, is_last: bool) -> io::Result<bool>;
    /// Follows the members' news, where the release is judged as a whole.
    fn whole(&mut self, report: &ReleaseReport) -> io::Result<()>;
    /// Something to say once: what the gate waits for, or a note on the shipment.
    fn remark(&mut self, report: &ReleaseReport, remark: &str) -> io::Result<()>;
    /// A member, or with None the whole release, has its outcome.
    fn outcome(&mut self, report: &ReleaseReport, member: Option<&Member>, outcome: &Outcome) -> io::Result<()>;
}

pub struct Ending {
    /// A member that ended before the others is as it was then.
    pub report: ReleaseReport,
    pub exit: Exit,
    /// Why each part that did not pass has ended.
    pub reasons: Vec<String>,
    /// The time of the first report.
    pub started: Time,
    /// False if everything had finished before that.
    pub saw_rollout: bool,
}

/// A member that has ended badly by itself, as a release of one.
pub struct Failed {
    pub id: ObjectId,
    pub release: Supervisor,
    pub exit: Exit,
    pub why_not_undo: Option<&'static str>,
}

/// What rolltop's own write has changed.
#[derive(Default)]
pub struct Written {
    /// The generation that it gave to each workload.
    pub generations: BTreeMap<Uid, i64>,
    /// The owner's revision that it made.
    pub revision: Option<Name>,
    /// How long to stay after the end, where a GitOps tool may revert the write.
    pub stable_for: Duration,
}

/// Follows a write to its end. Reports from before it are ignored.
pub async fn follow_write(supervisor: &mut Supervisor, written: Written, audience: &mut impl Audience) -> Result<Exit> {
    let Written { generations, revision, stable_for } = written;
    let terms = Terms { written: Some(generations), revision, stable_for, ..Terms::default() };
    Ok(Gate::new(terms).run(supervisor, audience).await?.exit)
}

fn all_pass(verdicts: &[Verdict]) -> bool {
    verdicts.iter().all(|verdict| verdict.exit() == Some(Exit::Done))
}

impl Gate {
    /// Follows the release until it has an outcome, the time runs out, or its recording ends.
    pub async fn run(mut self, supervisor: &mut Supervisor, audience: &mut impl Audience) -> Result<Ending> {
        let Some(timeout) = self.terms.timeout else { return self.follow(supervisor, audience).await };
        if let Ok(ending) = timeout_at(self.began + timeout, self.follow(supervisor, audience)).await {
            return ending;
        }
        let waited = humantime::format_duration(timeout);
        let message = format!("timed out after {waited}. The rollout goes on, and nothing was rolled back");
        let report = supervisor.report();
        let mut verdicts = self.judge(&report, false);
        // A success that the loop had not confirmed in time is not one.
        let is_unconfirmed = all_pass(&verdicts);
        for verdict in verdicts.iter_mut().filter(|verdict| is_unconfirmed || verdict.outcome.is_none()) {
            verdict.outcome = Some(Outcome::new(Exit::Unfinished, &message));
        }
        if verdicts.is_empty() && self.ended.is_empty() {
            verdicts.push(Verdict {
                member: None,
                outcome: Some(Outcome::new(Exit::Unfinished, message)),
                is_informed: false,
                waits_for: None,
            });
        }
        self.finish(supervisor, audience, report, verdicts).await
    }

    /// Looks once, at the present or at a recording's end. It waits until a `--check` has passed or has kept failing.
    pub async fn look(mut self, supervisor: &mut Supervisor, audience: &mut impl Audience) -> Result<Ending> {
        supervisor.control(Control::ToEnd);
        let mut report = supervisor.first_look().await?;
        let awaits_check = |member: &Member| {
            let check = member.workload().and_then(|report| report.sure()?.check.as_ref());
            check.is_some_and(|check| check.verdict == check::Verdict::Awaited)
        };
        while report.members.iter().any(awaits_check) && supervisor.step(Duration::ZERO, TICK).await.is_some() {
            report = supervisor.settled().await;
        }
        let verdicts = self.judge(&report, true);
        tell(supervisor, audience, &report, &verdicts, true)?;
        self.finish(supervisor, audience, report, verdicts).await
    }

    async fn follow(&mut self, supervisor: &mut Supervisor, audience: &mut impl Audience) -> Result<Ending> {
        let mut report = supervisor.first_look().await?;
        // What never answered is a wrong address more often than a restart, and waiting would hide that.
        let mut gives_up = self.terms.timeout.is_none() && supervisor.link().is_some();
        // The owner's record and each member come by different watches, so a success may be a member that lags.
        let mut may_lag = report.owner.is_some() && self.terms.revision.is_some();
        let mut is_cut = false;
        loop {
            if let Some(why) = supervisor.refusal() {
                bail!("{why}");
            }
            if report.shipment.is_some()
                && report.stage().is_none()
                && report.owner.is_none()
                && report.members.is_empty()
                && report.state_of_objects().is_none()
            {
                bail!(
                    "no workload in namespace {} matches {}; check the labels and -n",
                    report.subject.namespace,
                    report.subject.name
                );
            }
            let mut verdicts = self.judge(&report, false);
            let is_over = verdicts.iter().all(|verdict| verdict.outcome.is_some());
            if is_over
                && (may_lag || !self.terms.stable_for.is_zero())
                && verdicts.iter().any(|verdict| verdict.exit() == Some(Exit::Done))
                && let Some(mut fresh) = supervisor.anew()
            {
                let fresh = fresh.settled().await;
                let confirmed = self.judge(&fresh, false);
                // The first report knows more, such as the results of the check.
                if !confirmed.iter().map(Verdict::exit).eq(verdicts.iter().map(Verdict::exit)) {
                    (report, verdicts) = (fresh, confirmed);
                }
            }
            for verdict in verdicts.iter_mut().filter(|verdict| verdict.outcome.is_none()) {
                let workload = verdict.member.as_ref().and_then(Member::workload);
                let unreached = workload.filter(|it| it.rollout.is_none() && it.doubt == Some(Doubt::Stale));
                verdict.outcome = match unreached {
                    Some(unreached) if gives_up || is_cut => Some(Outcome::new(Exit::Error, unreached.summary())),
                    _ if is_cut => Some(Outcome::new(Exit::Unfinished, "the recording ends before there is a verdict")),
                    _ => None,
                };
            }
            // An owner that has not answered yet lists no part.
            let is_over = verdicts.iter().all(|verdict| verdict.outcome.is_some())
                && (is_cut
                    || report.shipment.is_some()
                    || report.owner.is_some()
                    || !report.members.is_empty()
                    || report.state_of_objects().is_some());
            tell(supervisor, audience, &report, &verdicts, is_over)?;
            if is_over {
                return self.finish(supervisor, audience, report, verdicts).await;
            }
            for verdict in verdicts.into_iter().filter(|verdict| verdict.exit().is_some_and(|it| it != Exit::Done)) {
                self.end(supervisor, audience, &report, verdict).await?;
            }
            if !report.is_under_way() {
                self.hand_over(supervisor, &report);
            }
            let has_changed = supervisor.step(BURST, TICK).await;
            report = supervisor.report();
            is_cut = has_changed.is_none();
            if is_cut {
                // The live gate looked at other moments than a replay does, so its waits may have begun this much earlier.
                report.now += REJUDGE;
                // No lookup will answer any more.
                self.parts.values_mut().for_each(Part::stop_waiting_for_lookups);
            }
            // A success that came by waiting could be the silence of a dead connection.
            may_lag = report.owner.is_some() || has_changed == Some(false);
            gives_up = false;
        }
    }

    async fn end(
        &mut self,
        supervisor: &mut Supervisor,
        audience: &mut impl Audience,
        report: &ReleaseReport,
        verdict: Verdict,
    ) -> Result<()> {
        let Some(mut outcome) = verdict.outcome.clone() else { return Ok(()) };
        let (link, workload) = (supervisor.link().cloned(), verdict.member.as_ref().and_then(Member::workload));
        if let (Exit::Error, Some(link), Some(workload)) = (outcome.exit, &link, workload) {
            outcome.message = no_verdict(&link.client, workload).await.to_string();
        }
        audience.outcome(report, verdict.member.as_ref(), &outcome)?;
        self.parts.entry(verdict.member.as_ref().map(|member| member.id.clone())).or_default().has_ended = true;
        self.ended.push(Verdict { outcome: Some(outcome), ..verdict });
        Ok(())
    }

    /// Sends on the members that have ended badly since the last call.
    fn hand_over(&mut self, supervisor: &mut Supervisor, report: &ReleaseReport) {
        let (Some(failed), Some(link)) = (&self.failed_members, supervisor.link().cloned()) else { return };
        for verdict in self.ended.iter().skip(std::mem::replace(&mut self.handed_over, self.ended.len())) {
            if let Some((member, exit)) = verdict.member.as_ref().zip(verdict.exit())
                && exit != Exit::Done
                && let Some(driver) = member.workload().and_then(|workload| supervisor.lend(&workload.target))
            {
                let why_not_undo = report.why_not_undo(Some(member), self.started.unwrap_or(report.now));
                let _ = failed.send(Failed {
                    id: member.id.clone(),
                    release: Supervisor::of(&link, driver),
                    exit,
                    why_not_undo,
                });
            }
        }
    }

    async fn finish(
        &mut self,
        supervisor: &mut Supervisor,
        audience: &mut impl Audience,
        report: ReleaseReport,
        verdicts: Vec<Verdict>,
    ) -> Result<Ending> {
        for verdict in verdicts {
            self.end(supervisor, audience, &report, verdict).await?;
        }
        let exit = Exit::worst(&self.ended.iter().filter_map(Verdict::exit).collect::<Vec<_>>());
        self.hand_over(supervisor, &report);
        let outcomes = self.ended.iter().filter_map(|verdict| verdict.outcome.as_ref());
        let mut reasons: Vec<_> = outcomes
            .filter(|it| it.exit != Exit::Done && !it.message.is_empty())
            .map(|it| it.message.clone())
            .collect();
        reasons.dedup();
        let (started, saw_rollout) = (self.started.unwrap_or(report.now), self.saw_rollout);
        let mut members: BTreeMap<_, _> = report.members.iter().map(|member| (&member.id, member)).collect();
        members
            .extend(self.ended.iter().filter_map(|verdict| verdict.member.as_ref()).map(|member| (&member.id, member)));
        let members = members.into_values().cloned().collect();
        Ok(Ending { report: report.with_members(members), exit, reasons, started, saw_rollout })
    }
}

fn tell(
    supervisor: &mut Supervisor,
    audience: &mut impl Audience,
    report: &ReleaseReport,
    verdicts: &[Verdict],
    is_over: bool,
) -> io::Result<()> {
    if let Some(shipment) = &report.shipment {
        match &shipment.stage {
            Stage::UnderWay(waiting_for) if shipment.facts.is_running() => audience.remark(report, waiting_for)?,
            Stage::Unapplied(cause) => audience.remark(report, &cause.summary)?,
            _ => {}
        }
        for note in &shipment.notes {
            audience.remark(report, &format!("Note ({}): {}", note.code, note.summary))?;
        }
    }
    for verdict in verdicts.iter().filter(|verdict| verdict.is_informed) {
        let is_last = is_over || verdict.exit().is_some_and(|exit| exit != Exit::Done);
        let members = verdict.member.as_ref().map_or(report.members.as_slice(), std::slice::from_ref);
        let has_own_part =
            |member: &Member| verdict.member.is_none() && report.owner.is_none() && member.owner.is_none();
        for member in members.iter().filter(|member| !has_own_part(member)) {
            if audience.member(report, member, is_last)? {
                supervisor.printed(member);
            }
        }
        if verdict.member.is_none() {
            audience.whole(report)?;
        }
        verdict.waits_for.iter().try_for_each(|why| audience.remark(report, why))?;
    }
    Ok(())
}
