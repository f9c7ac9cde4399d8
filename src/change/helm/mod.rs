//! Going back with `helm rollback`: to which revision, with which effects, and running it.

mod choice;
mod forecast;
mod history;
mod patch;
mod revision;
mod run;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub(super) use run::make;

use super::offer::{Choice, NoChange, Offer, Pick};
use super::{Change, Effect, Finding, FindingCode, Standing, Step, Subject, Words, checks};
use crate::cluster::helm::{self as records, Stored};
use crate::cluster::{Client, helm_program};
use crate::command::Command;
use crate::helm::{Release, ReleaseId, Status};
use crate::rollout::diagnosis::causes::{Cause, CauseCode, Severity, UndoHelps, clear_the_release};
use crate::rollout::model::Workload;
use crate::rollout::model::pod::Phase;
use crate::rollout::model::release::Record;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::revisions::undo::{UndoPlan, Write};
use crate::rollout::tracker::Freshness;
use crate::text::some_of;
use choice::{Objection, Proof};
use forecast::{Basis, Forecast};
use history::{Choosing, HookRun, Walk};

/// Under server-side apply, Helm stops at a field that another manager owns unless it is given this.
pub(super) const FORCE_CONFLICTS: &str = "--force-conflicts";
const NO_HELM: &str = "helm is not on your PATH, so rolltop cannot run it. Run this yourself:";

pub struct Rollback {
    id: ReleaseId,
    basis: Basis,
    /// Helm's, without those that name the cluster.
    arguments: Vec<String>,
    has_helm: bool,
    /// The preview read every object. If not, whoever went ahead has accepted that.
    has_read_all: bool,
    /// What it means for each member that goes back to a revision that the cluster still has.
    pub(super) undos: Vec<UndoPlan>,
    /// Every live workload of the revision, whether it changes or not.
    pub(super) workloads: Vec<Arc<Workload>>,
    /// The namespace and name of the HelmRelease that its objects are labelled with.
    pub(super) flux: Option<(String, String)>,
}

/// Leaves out the manifests, which hold Secrets.
impl fmt::Debug for Rollback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.arguments.fmt(f)
    }
}

impl Rollback {
    /// The latest revision. The rollback is made only while it still is.
    fn from(&self) -> (u32, Status) {
        (self.basis.latest.number, self.basis.latest.status)
    }

    /// The watch of the records may be behind what the plan has read.
    pub(super) fn overtaken_by(&self, record: &Record) -> Option<String> {
        let is_newer = record.revision >= self.from().0 && (record.revision, record.status) != self.from();
        is_newer.then(|| moved(record.revision))
    }

    pub fn to(&self) -> u32 {
        self.basis.target.number
    }

    pub fn new_revision(&self) -> u32 {
        self.basis.latest.number.saturating_add(1)
    }

    /// `revision 1, which Helm saves as revision 4`.
    pub fn renumbering(&self) -> String {
        format!("revision {}, which Helm saves as revision {}", self.to(), self.new_revision())
    }

    fn command(&self) -> Command {
        Command::helm(&[]).with(&self.arguments)
    }

    /// For each workload, the pods that are deleted afterwards, since its controller would wait for them for ever.
    fn deletions(&self) -> impl Iterator<Item = Write> {
        let undos = self.undos.iter().filter(|undo| !undo.outdated.is_empty());
        undos.map(|undo| Write::DeletePods(undo.workload.clone(), undo.outdated.clone()))
    }
}

fn moved(revision: u32) -> String {
    format!("The release is now at revision {revision}. rolltop changed nothing; look again.")
}

/// Empty if the records cannot be listed.
pub(super) async fn choices(client: &Client, id: &ReleaseId, report: &ReleaseReport) -> Vec<Choice> {
    let stored = records::revisions(client, id).await.unwrap_or_default();
    history::walk(&stored, |stored| read(client, stored), report, None).await.choices
}

async fn read(client: &Client, stored: Stored) -> Result<Release, String> {
    records::read(client, &stored).await.map_err(|error| format!("{error}."))
}

pub(super) async fn offer(
    client: &Client,
    id: &ReleaseId,
    report: &ReleaseReport,
    wanted: Option<u32>,
    dry_runs: bool,
) -> Offer {
    if report.freshness != Freshness::Live && wanted.is_none() {
        let why = report.summary();
        return Offer::of_none(format!("The members have not been read, so no revision can be called good. {why}"));
    }
    let (stored, version) = futures::join!(records::revisions(client, id), helm_program::version());
    let stored = match stored {
        Ok(stored) => stored,
        Err(error) => return Offer::of_none(format!("{error}.")),
    };
    let Walk { choices, choosing } = history::walk(&stored, |stored| read(client, stored), report, wanted).await;
    if wanted.is_none() && clear_the_release(report.causes.iter().map(|shared| &shared.cause)) {
        let why = "This is not the release, so no revision is chosen. Pick one yourself to undo it all the same.";
        return Offer { choices, ..Offer::of_none(why) };
    }
    let chosen = choosing.as_ref().map_or(wanted, |choosing| Some(choosing.target.number)).map(Pick::Release);
    let change = match choosing {
        Ok(choosing) => {
            let basis = Basis::new(id, &choosing, version);
            let forecast = forecast::of(client, &basis, dry_runs).await;
            if choosing.is_recorded() && !forecast.effects.iter().any(Effect::is_lasting) {
                let revision = choosing.target.number;
                let why = format!("The release already matches revision {revision}, so there is nothing to undo.");
                Err(NoChange::Done { why, revision })
            } else {
                Ok(change(id, basis, forecast, &choosing, report, version.is_some()))
            }
        }
        Err(none) => Err(none),
    };
    Offer { choices, chosen, change }
}

fn change(
    id: &ReleaseId,
    basis: Basis,
    forecast: Forecast,
    choosing: &Choosing,
    report: &ReleaseReport,
    has_helm: bool,
) -> Change {
    let Forecast { mut effects, mut findings, has_conflicts, workloads, flux } = forecast;
    findings.extend(about_the_revision(choosing, report));
    findings.extend(super::rules::scales_away_serving_pods(&effects, report));
    let to = basis.target.number;
    // Helm's default is to delete all but ten records.
    let words = ["rollback", &id.name, &to.to_string(), "-n", &basis.target.namespace, "--history-max", "0"];
    let arguments = words.into_iter().chain(has_conflicts.then_some(FORCE_CONFLICTS)).map(String::from).collect();
    let undo =
        |(_, rollout): (_, &Rollout)| rollout.plan_undo(&choice::revision_of(&basis.target, rollout)?.uid, true).ok();
    let undos = report.rollouts().filter_map(undo).collect();
    let has_read_all = findings.iter().all(|finding| finding.code != FindingCode::NotRead);
    let rollback = Rollback { id: id.clone(), basis, arguments, has_helm, has_read_all, undos, workloads, flux };

    let mut cautions = Vec::from_iter((!has_helm).then(|| format!("{NO_HELM} {}", rollback.command())));
    let failing = || report.causes.iter().map(|shared| &shared.cause).filter(|it| it.severity > Severity::Waiting);
    let stays =
        |cause: &Cause| cause.undo_helps == UndoHelps::No && !cause.is_old && cause.code != CauseCode::OutdatedPod;
    let beyond_undo = failing().next().filter(|_| failing().all(stays));
    cautions.extend(beyond_undo.map(|cause| format!("This does not remove the cause. {}", cause.summary)));
    for deletion in rollback.deletions() {
        let namespace = &deletion.workload().target.namespace;
        effects.extend(deletion.pods_to_delete().iter().map(|pod| Effect::on_pod(namespace, &pod.name)));
        cautions.extend(deletion.deletion());
    }
    let only_status = "It changes no object. It only sets the release's status to deployed.";
    let words = Words {
        noun: "rollback",
        title: format!("Undo to #{to}"),
        verb: format!("undo to #{to}"),
        headline: format!("Go back to #{to}. Helm saves it as #{}.", rollback.new_revision()),
        details: Vec::from_iter((effects.is_empty() && findings.is_empty()).then(|| only_status.into())),
        cautions,
        limits: Some("An undo cannot restore data, CRDs, or anything outside the release.".into()),
        done: format!("Undone: back to #{to}, which is now #{}.", rollback.new_revision()),
    };
    let change = Change {
        subject: Subject {
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            reference: format!("helm/{}", id.name),
        },
        standing: (choosing.last_good == Some(to)).then(|| standing(to, choosing.proof)),
        command: Some(rollback.command()),
        steps: vec![Step::HelmRollback(rollback.into())],
        instead: None,
        effects,
        findings,
        words,
    };
    change.judged()
}

fn standing(revision: u32, proof: Proof) -> Standing {
    let sentence = match proof {
        Proof::TemplatesRanWell => "The last good revision: its pod templates are known to have run well.",
        Proof::WasDeployed => {
            "The last good revision: it was deployed before this release, and has no sign of failure."
        }
        Proof::None => "Probably the last good revision: it is the newest with no sign of failure.",
    };
    Standing {
        sentence: sentence.into(),
        is_proven: proof == Proof::TemplatesRanWell,
        doubt: (proof == Proof::None).then(|| format!("The last good revision, {revision}, is only a guess.")),
    }
}

/// The findings that rest on the records and the members, and not on the effects.
fn about_the_revision(choosing: &Choosing, report: &ReleaseReport) -> Vec<Finding> {
    let (latest, to) = (&choosing.latest, choosing.target.number);
    let is_abandoned = report.causes.iter().any(|shared| shared.cause.code == CauseCode::ReleasePending);
    let still_running = (latest.status.is_pending() && !is_abandoned).then(|| {
        let (number, status) = (latest.number, latest.status.word());
        let summary = format!(
            "Revision {number} is {status}, so Helm may still be working on it. Wait for that helm command, or stop it first."
        );
        Finding::new(FindingCode::HelmRunning, summary)
    });
    let no_traffic = choosing.lost_service.as_ref().map(|service| {
        let summary = format!("{service} would have no endpoints: in revision {to}, no pod has what it sends to.");
        Finding::new(FindingCode::NoTraffic, summary)
    });
    let objection = choosing.objection.as_ref().filter(|objection| **objection != Objection::Same).map(|objection| {
        let better = choosing.last_good.map(|good| format!(" The last good one is {good}.")).unwrap_or_default();
        Finding::new(FindingCode::TargetFailedBefore, format!("Revision {to} {}.{better}", objection.describe()))
    });
    [still_running, no_traffic, objection, hooks_not_reversed(choosing, report)].into_iter().flatten().collect()
}

fn hooks_not_reversed(choosing: &Choosing, report: &ReleaseReport) -> Option<Finding> {
    let to = choosing.target.number;
    // Helm also calls a hook failed that never had a pod. Only the latest revision's Job can still tell.
    let has_started = |run: &HookRun| {
        let job = report.members.iter().find(|it| it.hook.is_some() && it.is_present() && it.id.name == run.name);
        let job = job.filter(|_| run.revision == choosing.latest.number).and_then(|job| job.workload()?.sure())?;
        let has_a_pod_run = job.pods().any(|(_, pod)| pod.phase != Phase::Pending);
        // A Job that has failed may have deleted its pods.
        (has_a_pod_run || job.failure.is_none()).then_some(has_a_pod_run)
    };
    let (mut sure, mut unsure) = (BTreeSet::new(), BTreeSet::new());
    for run in choosing.hook_runs.iter().filter(|run| run.revision > to) {
        match if run.has_succeeded { Some(true) } else { has_started(run) } {
            Some(true) => sure.insert(&run.name),
            Some(false) => false,
            None => unsure.insert(&run.name),
        };
    }
    let (names, verb) = if sure.is_empty() { (unsure, "may have run") } else { (sure, "has run") };
    let summary = format!(
        "Hook {} {verb} since revision {to}. An undo does not reverse what it did, such as a migration.",
        some_of(&names)
    );
    (!names.is_empty()).then(|| Finding::new(FindingCode::HookNotReversed, summary))
}

/// `helm rollback` puts the objects that name no namespace beside the records.
fn kept_apart(records: &str, objects: &str, name: &str, report: &ReleaseReport) -> NoChange {
    let labelled = report.rollouts().find_map(|(_, rollout)| checks::helm_release_of(&rollout.workload.labels));
    let (namespace, name) = labelled.unwrap_or((records, name));
    let command = Command::new("flux", &["reconcile", "helmrelease", name, "--with-source"]).in_namespace(namespace);
    NoChange::Cannot(format!(
        "The release's records are in namespace {records} and its objects in {objects}, as Flux keeps them. \
         helm rollback would install a second copy in {records}, so nothing was changed. \
         Revert the chart version or the values of HelmRelease {name} in Git, and then run:\n{command}"
    ))
}
