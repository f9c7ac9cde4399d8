//! The plan of a `helm rollback`: which revision is the last good one, and what going back to it does.

use std::sync::Arc;

use serde_json::Value;

use super::release::Hook;
use super::{Release, ReleaseId, Status, changes, manifest, members};
use crate::rollout::diagnosis::causes::{Cause, CauseCode, UndoHelps};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::release::{ObjectChange, ObjectName, Verb};
use crate::rollout::model::{RevisionNumber, Workload};
use crate::rollout::report::Rollout;
use crate::rollout::report::release::{Member, ReleaseReport};
use crate::rollout::revisions::RolloutResult;
use crate::rollout::revisions::history::RevisionInfo;
use crate::rollout::revisions::last_good::Why;
use crate::rollout::revisions::undo::{Finding, FindingCode, UndoPlan, Write};
use crate::text::some_of;

#[derive(Clone, Debug)]
pub struct RollbackPlan {
    pub id: ReleaseId,
    /// The latest revision. The rollback is made only while it still is.
    pub from: (u32, Status),
    pub to: u32,
    pub is_last_good: bool,
    /// Nothing shows that the target ran well, only that it did not fail.
    pub is_guess: bool,
    pub changes: Vec<ObjectChange>,
    pub findings: Vec<Finding>,
    /// The hooks that Helm runs for it.
    pub hooks: Vec<ObjectName>,
    pub deleted_custom_resources: Vec<ObjectName>,
    /// What it means for each member that goes back to a revision that the cluster still has.
    pub undos: Vec<UndoPlan>,
    /// Every member, for finding out who else manages the release.
    pub workloads: Vec<Arc<Workload>>,
}

/// A plan, once the cluster and this machine have been checked.
#[derive(Clone, Debug)]
pub struct Rollback {
    pub plan: RollbackPlan,
    /// Helm's arguments, without those that name the cluster.
    pub arguments: Vec<String>,
    /// The whole of it, to copy.
    pub line: String,
    /// Why rolltop cannot run it.
    pub obstacle: Option<&'static str>,
}

impl Rollback {
    pub fn is_blocked(&self) -> bool {
        self.plan.findings.iter().any(Finding::blocks)
    }

    /// What it does, in sentences: one for each object, and one for each workload that has a pod deleted.
    pub fn steps(&self) -> Vec<String> {
        let changes = self.plan.changes.iter().map(|change| format!("It {change}."));
        let hooks = self.plan.hooks.iter().map(|hook| format!("It runs the hook {hook}."));
        let mut steps: Vec<_> = changes.chain(hooks).collect();
        if steps.is_empty() {
            steps.push("It changes no object. It only sets the release's status to deployed.".into());
        }
        let deletions = self.plan.outdated().map(|(workload, pods)| Write::DeletePods(workload.clone(), pods.into()));
        steps.extend(deletions.filter_map(|write| write.deletion()));
        steps
    }
}

/// Why there is nothing to roll back to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The release has no earlier revision to go back to.")]
    NoHistory,
    #[error("A rollback to revision {0} was already made, and the release is not failing.")]
    AlreadyRolledBack(u32),
    #[error(
        "The rollback was already made, but an outdated pod still blocks {0}. To delete the pod, open {0} and press u, or run:\nrolltop undo {0} -n {2} --to-revision {1}"
    )]
    PodLeft(String, RevisionNumber, String),
    #[error("The release already matches revision {0}, so there is nothing to roll back.")]
    Identical(u32),
    #[error("No earlier revision is good: each has failed, was rolled back, or has the same fault.")]
    NoneGood,
    #[error("Helm has no revision {0} of this release; see helm history.")]
    NoSuchRevision(u32),
    #[error("The release is now at revision {0}. rolltop changed nothing; look again.")]
    Moved(u32),
}

/// A test of a rendered Service against a rendered workload.
type Reach = fn(&Value, &Value) -> bool;

/// One revision, with its manifest read.
struct Candidate<'a> {
    release: &'a Release,
    objects: Vec<Value>,
}

impl Candidate<'_> {
    fn object(&self, kind: &str, name: &str) -> Option<&Value> {
        self.objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
    }

    fn workload(&self, rollout: &Rollout) -> Option<&Value> {
        self.object(rollout.workload.target.kind.name(), &rollout.workload.target.name)
    }

    /// The member's own revision that has the template which this one rendered.
    fn revision_of<'r>(&self, rollout: &'r Rollout) -> Option<&'r RevisionInfo> {
        let rendered = self.workload(rollout)?;
        let additions = |revision: &RevisionInfo| manifest::additions(rendered, &revision.template.without_restart());
        let matches = rollout.history.revisions().filter_map(|revision| Some((additions(revision)?, revision)));
        matches.min_by_key(|(additions, _)| *additions).map(|(_, revision)| revision)
    }

    fn services(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|object| object["kind"] == "Service")
    }

    fn has_pods_for(&self, service: &Value, reaches: Reach) -> bool {
        self.objects.iter().any(|object| reaches(service, object))
    }

    /// A Service that reaches pods in `latest`, and none in this revision.
    fn lost_service(&self, latest: &Candidate, reaches: Reach) -> Option<ObjectName> {
        let has_selector = |service: &&Value| service["spec"]["selector"].as_object().is_some_and(|it| !it.is_empty());
        let mut empty = self.services().filter(has_selector).filter(|service| !self.has_pods_for(service, reaches));
        let is_served = |service: &&Value| {
            members::twin(service, &latest.objects).is_some_and(|twin| latest.has_pods_for(twin, reaches))
        };
        empty.find(is_served).map(members::name_of)
    }

    /// Whether the member failed with this revision's template. The cluster judges an old template by today's
    /// Services, which a rollback replaces.
    fn failed_in(&self, rollout: &Rollout) -> bool {
        let Some((revision, rendered)) = self.revision_of(rollout).zip(self.workload(rollout)) else { return false };
        match revision.result {
            Some(RolloutResult::Failed(Some(CauseCode::NoTraffic))) if !revision.current => {
                !self.services().any(|service| members::sends_to(service, rendered))
            }
            _ => revision.failed(),
        }
    }

    /// Why it is not good, to follow "Revision N". `all` is newest first.
    fn objection(&self, all: &[Candidate], report: &ReleaseReport) -> Option<String> {
        let number = self.release.revision;
        if self.release.has_failed() || !self.release.status.succeeded() {
            return Some(if self.release.status.is_pending() { "never finished" } else { "failed" }.into());
        }
        // A rollback to a revision restores it, whatever an earlier rollback went past.
        let mut rollbacks =
            all.iter().filter_map(|later| Some((later.release.rolled_back_to()?, later.release.revision)));
        if rollbacks.find(|(to, made)| (*to..*made).contains(&number)).is_some_and(|(to, _)| to != number) {
            return Some("was rolled back".into());
        }
        if let Some(service) = all.first().and_then(|latest| self.lost_service(latest, members::sends_to)) {
            return Some(format!("leaves {service} with no endpoints"));
        }
        for (member, rollout) in report.rollouts() {
            let name = member.report.target.reference();
            let template = |candidate: &Candidate| candidate.workload(rollout).map(|it| it["spec"]["template"].clone());
            // A template that every revision has is not what tells a good one from a bad one.
            let varies = || all.iter().filter_map(template).any(|other| Some(other) != template(self));
            if self.failed_in(rollout) && varies() {
                return Some(format!("has a pod template that failed in {name}"));
            }
            for service in member.broken_services() {
                if self
                    .object("Service", &service.name)
                    .is_some_and(|service| !self.has_pods_for(service, members::sends_to))
                {
                    return Some(format!("also leaves Service {} with no endpoints", service.name));
                }
            }
        }
        None
    }

    /// Whether each of its workloads is known to have run well with its template.
    fn is_proven(&self, report: &ReleaseReport) -> bool {
        let mut workloads =
            self.objects.iter().filter(|it| members::kind_of(it).is_some_and(|kind| !kind.is_done_once()));
        workloads.all(|rendered| {
            let mut rollouts = report.rollouts().map(|(_, rollout)| rollout);
            let Some(rollout) = rollouts.find(|rollout| self.workload(rollout) == Some(rendered)) else { return false };
            self.revision_of(rollout).is_some_and(|revision| match revision.current {
                true => !rollout.state.troubled() || rollout.has_only_a_broken_service(),
                false => {
                    let is_last_good = rollout.last_good().filter(|good| good.uid == revision.uid);
                    let is_cut_off = |it: &Cause| it.code == CauseCode::NoTraffic && it.undo_helps != UndoHelps::No;
                    let had_traffic = rollout.causes.iter().any(is_cut_off);
                    is_last_good.is_some_and(|good| good.why != Why::Guess || had_traffic)
                        || revision.result == Some(RolloutResult::Completed)
                }
            })
        })
    }
}

impl RollbackPlan {
    /// To the revision `wanted`, or else the last good one. `releases` are newest first.
    pub fn new(
        id: &ReleaseId,
        releases: &[Release],
        report: &ReleaseReport,
        wanted: Option<u32>,
    ) -> Result<Self, Refusal> {
        let read = |release| Candidate {
            release,
            objects: manifest::objects(manifest::documents(&release.manifest)).collect(),
        };
        let all: Vec<_> = releases.iter().map(read).collect();
        let (latest, earlier) =
            all.split_first().filter(|(_, earlier)| !earlier.is_empty()).ok_or(Refusal::NoHistory)?;
        if report.record.as_ref().is_some_and(|record| record.revision != latest.release.revision) {
            return Err(Refusal::Moved(latest.release.revision));
        }
        // A failed or pending revision is worth leaving even for one with the same objects.
        let differs = |other: &Candidate| !latest.release.status.succeeded() || other.objects != latest.objects;
        let last_good = match latest.release.rolled_back_to() {
            Some(to) if latest.release.status.succeeded() && !report.fails_anew() => {
                let held = report.rollouts().find(|(_, rollout)| rollout.plan_deletion().is_some());
                let pod_left = |(member, rollout): (&Member, &Rollout)| {
                    let target = &member.report.target;
                    Refusal::PodLeft(
                        target.reference(),
                        rollout.revision().unwrap_or_default(),
                        target.namespace.clone(),
                    )
                };
                Err(held.map_or(Refusal::AlreadyRolledBack(to), pod_left))
            }
            _ => earlier.iter().find(|it| differs(it) && it.objection(&all, report).is_none()).ok_or(Refusal::NoneGood),
        };
        let target = match wanted {
            None => last_good.clone()?,
            Some(number) => {
                all.iter().find(|it| it.release.revision == number).ok_or(Refusal::NoSuchRevision(number))?
            }
        };
        let to = target.release.revision;
        if !differs(target) || to == latest.release.revision {
            return Err(Refusal::Identical(to));
        }
        // Helm deletes by the highest revision, whatever became of that one.
        let in_cluster = latest;
        let changes = changes::between(in_cluster.release, target.release);
        let undo = |(_, rollout): (_, &Rollout)| rollout.plan_undo(&target.revision_of(rollout)?.uid, true).ok();
        let empties_service = target.lost_service(latest, members::sends_to).map(|service| {
            let summary = format!("{service} would have no endpoints: in revision {to}, no pod has what it sends to.");
            Finding::new(FindingCode::NoTraffic, summary)
        });
        let objection = target.objection(&all, report).map(|objection| {
            let better = last_good.as_ref().map(|good| format!(" The last good one is {}.", good.release.revision));
            Finding::new(
                FindingCode::TargetFailedBefore,
                format!("Revision {to} {objection}.{}", better.unwrap_or_default()),
            )
        });
        let is_deleted = |object: &&Value| {
            let ObjectName { kind, name } = members::name_of(object);
            changes.iter().any(|change| change.verb == Verb::Deletes && change.kind == kind && change.name == name)
        };
        let deleted: Vec<_> = in_cluster.objects.iter().filter(is_deleted).collect();
        let runs_on_rollback = |hook: &&Hook| hook.events.iter().flatten().any(|event| event.ends_with("-rollback"));
        let hooks = target.release.hooks.iter().filter(runs_on_rollback);
        let findings = [
            still_running(latest.release, report),
            empties_service,
            objection,
            data_lost(&deleted),
            hooks_not_reversed(releases, to),
        ];
        Ok(Self {
            id: id.clone(),
            from: (latest.release.revision, latest.release.status),
            to,
            is_last_good: last_good.is_ok_and(|good| good.release.revision == to),
            is_guess: !target.is_proven(report) || target.lost_service(latest, members::surely_sends_to).is_some(),
            findings: findings.into_iter().flatten().collect(),
            hooks: hooks
                .map(|hook| ObjectName { kind: hook.kind.as_str().into(), name: hook.name.as_str().into() })
                .collect(),
            deleted_custom_resources: deleted
                .iter()
                .copied()
                .filter(|it| members::is_custom(it))
                .map(members::name_of)
                .collect(),
            changes,
            undos: report.rollouts().filter_map(undo).collect(),
            workloads: report.rollouts().map(|(_, rollout)| rollout.workload.clone()).collect(),
        })
    }

    /// The pods that are deleted afterwards, since their controller would wait for them for ever.
    pub fn outdated(&self) -> impl Iterator<Item = (&Arc<Workload>, &[Arc<Pod>])> {
        self.undos
            .iter()
            .filter(|undo| !undo.outdated.is_empty())
            .map(|undo| (&undo.workload, undo.outdated.as_slice()))
    }

    /// `revision 1, which Helm saves as revision 4`.
    pub fn renumbering(&self) -> String {
        format!("revision {}, which Helm saves as revision {}", self.to, self.from.0.saturating_add(1))
    }

    /// How sure the choice is, if it is the last good revision.
    pub fn standing(&self) -> Option<&'static str> {
        self.is_last_good.then_some(match self.is_guess {
            true => "Probably the last good revision: it is the newest with no sign of failure.",
            false => "The last good revision: its pod templates are known to have run well.",
        })
    }
}

pub const NOT_RESTORED: &str = "A rollback cannot restore data, CRDs, or anything outside the release.";

/// `latest` has just been read, and the report may be a moment older.
fn still_running(latest: &Release, report: &ReleaseReport) -> Option<Finding> {
    let is_abandoned = report.causes.iter().any(|shared| shared.cause.code == CauseCode::ReleasePending);
    let summary = format!(
        "Revision {} is {}, so Helm may still be working on it. Wait for that helm command, or stop it first.",
        latest.revision,
        latest.status.word()
    );
    (latest.status.is_pending() && !is_abandoned).then(|| Finding::new(FindingCode::HelmRunning, summary))
}

fn data_lost(deleted: &[&Value]) -> Option<Finding> {
    const HOLDING_DATA: [&str; 4] =
        ["PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];
    let holds_data = |object: &&Value| {
        HOLDING_DATA.iter().any(|kind| object["kind"] == *kind)
            || object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
    };
    let names = some_of(deleted.iter().copied().filter(holds_data).map(members::name_of));
    let summary = format!("The rollback deletes {names}, and the data in it may be lost forever.");
    (!names.is_empty()).then(|| Finding::new(FindingCode::DeletesData, summary))
}

fn hooks_not_reversed(releases: &[Release], to: u32) -> Option<Finding> {
    let later = releases.iter().filter(|release| release.revision > to).flat_map(members::hooks);
    let ran = later.filter(|(stored, _)| ["Job", "Pod"].contains(&stored.kind.as_str()));
    let ran = ran.filter(|(stored, _)| stored.last_run.as_ref().is_some_and(|run| !run.phase.is_empty()));
    let names: std::collections::BTreeSet<_> = ran.map(|(stored, _)| &stored.name).collect();
    let summary = format!(
        "Hook {} has run since revision {to}. A rollback does not reverse what it did, such as a migration.",
        some_of(&names)
    );
    (!names.is_empty()).then(|| Finding::new(FindingCode::HookNotReversed, summary))
}

#[cfg(test)]
mod tests;
