//! What the cluster can tell of a change before it is made. The checks run side by side, and only the request timeout
//! ends one.

mod admission;
mod applied;
mod argo;
mod autoscaler;
mod flux;
mod gitops;
mod references;
mod room;

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::patch::{self, Untaken};
use super::{Change, Rollback, Step, delete};
use crate::cluster::{ApiError, Client, Failure};
use crate::rollout::revisions::finding::{Check, Checked, Finding, FindingCode, Gap};
use crate::rollout::revisions::undo::Write;

pub(super) use flux::{field_manager, helm_release_of};

const DRY_RUN: Check = Check { subject: "the server's dry run", can_block: true };
const REFERENCES: Check = Check { subject: "config and volumes", can_block: true };
const ARGO: Check = Check { subject: "Argo CD", can_block: true };
const FLUX: Check = Check { subject: "Flux", can_block: true };
const AUTOSCALER: Check = Check { subject: "autoscalers", can_block: true };
const ADMISSION: Check = Check { subject: "admission", can_block: false };
const DELETION: Check = Check { subject: "deleting the pod", can_block: false };
const ROOM: Check = Check { subject: "room on nodes", can_block: false };
const HELM: Check = Check { subject: "Helm", can_block: false };
const LAST_APPLIED: Check = Check { subject: "the last applied manifest", can_block: false };

/// Why a request left something unchecked.
pub(super) fn gap(error: &ApiError) -> Gap {
    match error.failure {
        _ if error.is_dry_run_unsupported() => Gap::NoDryRun,
        Failure::Forbidden => Gap::Forbidden,
        _ => Gap::NoAnswer,
    }
}

/// What one check has to tell.
#[derive(Default)]
struct Found {
    findings: Vec<Finding>,
    unchecked: Vec<(Gap, String)>,
    /// Why the server would refuse the write.
    refused: Option<String>,
}

impl Found {
    fn gap(gap: Gap, what: &str) -> Self {
        Self { unchecked: vec![(gap, what.into())], ..Self::default() }
    }
}

impl From<Finding> for Found {
    fn from(finding: Finding) -> Self {
        Self { findings: vec![finding], ..Self::default() }
    }
}

/// The checks of one change. Dropping it stops those that have not answered.
pub struct Checks<'a> {
    running: FuturesUnordered<BoxFuture<'a, (usize, Found)>>,
    /// In the order in which they were started, each with its answer once it has one.
    answers: Vec<(Check, Option<Found>)>,
    known: &'a [Finding],
}

impl<'a> Checks<'a> {
    /// `dry_runs` allows dry runs, which are write requests even though they change nothing.
    pub fn start(client: &'a Client, change: &'a Change, dry_runs: bool) -> Self {
        let mut checks = Self { running: FuturesUnordered::new(), answers: Vec::new(), known: &change.findings };
        checks.add(REFERENCES, references::check(client, change));
        for undo in change.undos() {
            if dry_runs {
                checks.add(ADMISSION, admission::check(client, undo));
            }
            checks.add(ROOM, room::check(client, undo));
        }
        for step in &change.steps {
            match step {
                Step::Write(write) => checks.add_write(client, write, dry_runs),
                Step::Sync(sync) => {
                    checks.add(ARGO, argo::check_sync(sync));
                    if dry_runs {
                        checks.add(DRY_RUN, async { answer_of(super::argo::dry_run(sync).await) });
                    }
                }
                Step::HelmRollback(rollback) => checks.add_rollback(client, rollback),
                // Its effect comes from its dry run.
                Step::Restore(_) => {}
            }
        }
        // A check that does not apply answers at once, and is never shown as awaited.
        while checks.advance().now_or_never() == Some(true) {}
        checks
    }

    fn add_write(&mut self, client: &'a Client, write: &'a Write, dry_runs: bool) {
        // A GitOps tool leaves a pause, a restart and a deleted pod alone.
        if matches!(write, Write::Undo(_) | Write::Settings(_)) {
            self.add(ARGO, argo::check(client, write));
            self.add(FLUX, flux::check(client, write));
        }
        match write {
            Write::Undo(plan) => {
                self.add(HELM, applied::helm(client, plan));
                self.add(LAST_APPLIED, applied::last_applied(client, plan));
            }
            Write::Settings(change) => {
                self.add(AUTOSCALER, autoscaler::check(client, change));
                self.add(HELM, applied::helm_sets(client, change));
                self.add(LAST_APPLIED, applied::last_applied_sets(client, change));
            }
            _ => {}
        }
        if dry_runs {
            self.add(DRY_RUN, dry_run(client, write));
            self.add(DELETION, may_delete(client, write));
        }
    }

    /// Its dry runs have been made already, since its effects come from them.
    fn add_rollback(&mut self, client: &'a Client, rollback: &'a Rollback) {
        if let Some((namespace, name)) = &rollback.flux {
            self.add(FLUX, flux::check_rollback(client, (namespace, name)));
        }
        // Where no template goes back, a restart stands for a change that none of Argo CD's ignore rules covers.
        let any_change = rollback.workloads.first().filter(|_| rollback.undos.is_empty());
        let any_change = any_change.map(|workload| Write::Restart(workload.clone(), client.now()));
        for write in rollback.undos.iter().map(|undo| Write::Undo(undo.clone().into())).chain(any_change) {
            self.add(ARGO, async move { argo::check(client, &write).await });
        }
    }

    fn add(&mut self, check: Check, answer: impl Future<Output = Found> + Send + 'a) {
        let index = self.answers.len();
        self.answers.push((check, None));
        self.running.push(answer.map(move |found| (index, found)).boxed());
    }

    /// Waits for one more answer. False once all have answered.
    pub async fn advance(&mut self) -> bool {
        let Some((index, found)) = self.running.next().await else { return false };
        self.answers[index].1 = Some(found);
        true
    }

    /// What the checks have found so far.
    pub fn checked(&self) -> Checked {
        let answered = || self.answers.iter().filter_map(|(check, found)| Some((*check, found.as_ref()?)));
        let awaited = self.answers.iter().filter(|(_, found)| found.is_none()).map(|(check, _)| *check);
        Checked {
            findings: merge(self.known.into(), answered()),
            refused: answered().find_map(|(_, found)| found.refused.clone()),
            awaited: distinct(awaited),
        }
    }

    /// Stops waiting, and names what has not answered as not checked.
    pub fn finish(mut self) -> Checked {
        for (check, found) in &mut self.answers {
            found.get_or_insert_with(|| Found::gap(Gap::NoAnswer, check.subject));
        }
        self.checked()
    }
}

/// Several members may each have the same check, and give the same answer.
fn distinct<T: PartialEq>(all: impl IntoIterator<Item = T>) -> Vec<T> {
    all.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

async fn dry_run(client: &Client, write: &Write) -> Found {
    answer_of(patch::dry_run(client, write).await)
}

fn answer_of(dry_run: Result<(), Untaken>) -> Found {
    match dry_run {
        Ok(()) => Found::default(),
        Err(Untaken::Untried(error)) => Found::gap(gap(&error), DRY_RUN.subject),
        Err(Untaken::Refused(why)) => Found { refused: Some(why), ..Found::default() },
    }
}

async fn may_delete(client: &Client, write: &Write) -> Found {
    // The dry run has tried a pod that the user has chosen.
    if matches!(write, Write::DeleteStuck(_)) {
        return Found::default();
    }
    match delete::dry_run(client, write).await {
        Ok(()) => Found::default(),
        Err(error) if error.failure == Failure::Forbidden => {
            let summary = "You may not delete pods, so the rollout will wait until someone runs:".into();
            Finding::new(FindingCode::PodNotDeleted, summary).with_command(delete::command(write)).into()
        }
        Err(error) => Found::gap(gap(&error), DELETION.subject),
    }
}

/// Blockers first, and all that went unchecked for one reason in one line.
fn merge<'a>(mut findings: Vec<Finding>, answers: impl Iterator<Item = (Check, &'a Found)>) -> Vec<Finding> {
    let mut gaps = BTreeMap::<Gap, (Vec<&str>, bool)>::new();
    for (check, found) in answers {
        findings.extend_from_slice(&found.findings);
        for (gap, what) in &found.unchecked {
            let (subjects, can_block) = gaps.entry(*gap).or_default();
            subjects.push(what);
            *can_block |= check.can_block;
        }
    }
    // A GitOps tool or an operator writes that annotation itself, and its own finding says more.
    if findings.iter().any(Finding::may_revert) {
        findings.retain(|finding| finding.code != FindingCode::LastAppliedStale);
    }
    findings.extend(gaps.into_iter().map(|(gap, (subjects, can_block))| gap.finding(&distinct(subjects), can_block)));
    findings.sort_by_key(|finding| finding.code);
    distinct(findings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Reader;

    #[test]
    fn blockers_lead_and_gaps_share_a_line() {
        let finding = |code| Found::from(Finding::new(code, code.to_string()));
        let answers = [
            (REFERENCES, Found::gap(Gap::Forbidden, "Secret db")),
            (HELM, finding(FindingCode::MutableTag)),
            (HELM, Found::gap(Gap::NoAnswer, "Helm")),
            (ADMISSION, Found::gap(Gap::Forbidden, "admission")),
            (REFERENCES, finding(FindingCode::MissingReference)),
        ];
        let merged = merge(Vec::new(), answers.iter().map(|(check, found)| (*check, found)));
        assert_eq!(
            Vec::from_iter(merged.iter().map(|finding| (finding.summary.as_str(), finding.blocks(Reader::Nobody)))),
            [
                ("missing-reference", true),
                ("mutable-tag", false),
                ("Not checked (forbidden): Secret db, admission.", false),
                ("Not checked (no answer): Helm.", false),
            ]
        );
    }
}
