//! The writes that rolltop can make to one workload, and the plan of an undo.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::finding::{Finding, FindingCode};
use super::settings::SettingsChange;
use super::stuck_pod::PodDeletion;
use crate::rollout::diagnosis::config;
use crate::rollout::kinds::edit::Advance;
use crate::rollout::model::budget::Strategy;
use crate::rollout::model::difference::{self, Difference, short_image};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::spec::ConfigRef;
use crate::rollout::model::{Revision, RevisionNumber, Workload};
use crate::rollout::revisions::history::{History, RevisionInfo};
use crate::rollout::tracker::Snapshot;
use crate::rollout::{Count, Name, Time, Uid};
use crate::text::{count, some_of};

#[derive(Clone, Debug)]
pub enum Write {
    Undo(Box<UndoPlan>),
    Pause(Arc<Workload>),
    Resume(Arc<Workload>),
    Restart(Arc<Workload>, Time),
    /// Outdated pods that the controller would wait for without end.
    DeletePods(Arc<Workload>, Vec<Arc<Pod>>),
    /// A pod that the user has chosen.
    DeleteStuck(Box<PodDeletion>),
    Settings(Box<SettingsChange>),
    Advance(Arc<Workload>, Advance),
}

impl Write {
    /// As it was previewed.
    pub fn workload(&self) -> &Arc<Workload> {
        match self {
            Self::Undo(plan) => &plan.workload,
            Self::DeleteStuck(deletion) => &deletion.workload,
            Self::Settings(change) => &change.workload,
            Self::Pause(workload)
            | Self::Resume(workload)
            | Self::Restart(workload, _)
            | Self::Advance(workload, _)
            | Self::DeletePods(workload, _) => workload,
        }
    }

    /// What is known to stand against it without asking the cluster.
    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Undo(plan) => &plan.findings,
            Self::DeleteStuck(deletion) => &deletion.findings,
            Self::Settings(change) => &change.findings,
            _ => &[],
        }
    }

    /// False if it only deletes pods.
    pub fn is_patch(&self) -> bool {
        !matches!(self, Self::DeletePods(..) | Self::DeleteStuck(_))
    }

    /// Outdated pods are deleted once the controller has seen the template.
    pub fn pods_to_delete(&self) -> &[Arc<Pod>] {
        match self {
            Self::Undo(plan) => &plan.outdated,
            Self::DeletePods(_, pods) => pods,
            Self::DeleteStuck(deletion) => std::slice::from_ref(&deletion.pod),
            _ => &[],
        }
    }

    /// What deleting its outdated pods means.
    pub fn deletion(&self) -> Option<String> {
        let pods =
            Some(self.pods_to_delete()).filter(|pods| !pods.is_empty() && !matches!(self, Self::DeleteStuck(_)))?;
        let claims: Vec<_> = pods.iter().flat_map(|pod| self.workload().claims_of(&pod.name)).collect();
        let data = match claims.as_slice() {
            [] => "Any data that it wrote outside the pod stays as it is.".into(),
            claims => format!("The claims stay, with their data as the bad version left it: {}.", some_of(claims)),
        };
        let names = some_of(pods.iter().map(|pod| &pod.name));
        Some(format!(
            "Deletes {names}, gracefully and only if still not Ready: the controller would wait for ever otherwise. {data}"
        ))
    }

    /// Why it makes no sense for the workload as it is.
    pub fn objection(&self) -> Option<&'static str> {
        match (self, self.workload().paused) {
            _ if !self.workload().target.kind.rolls_out() => {
                Some("A Job does not roll out, so rolltop does not change it.")
            }
            (Self::Pause(workload) | Self::Resume(workload), _) if !workload.target.kind.controller().can_pause() => {
                Some(
                    "Only a Deployment can be paused. A StatefulSet is held by its partition, and a DaemonSet by OnDelete.",
                )
            }
            (Self::Advance(workload, advance), _) => advance.objection(workload.promotion.as_ref()?),
            (Self::Pause(_), true) => Some("It is already paused."),
            (Self::Resume(workload), false) if workload.promotion.as_ref().is_some_and(|it| it.pause.is_some()) => {
                Some("It is not paused by hand. To end the controller's pause, use promote, or A in the dashboard.")
            }
            (Self::Resume(_), false) => Some("It is not paused."),
            (Self::Restart(..), true) => Some("It is paused, so a restart would not roll out. Resume it first."),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct UndoPlan {
    /// The write holds only if the UID and the template are still these.
    pub workload: Arc<Workload>,
    pub target: RevisionInfo,
    pub new_revision: RevisionNumber,
    /// The Deployment is paused, and the same write resumes it.
    pub resume: bool,
    /// How many pods the target lacks.
    pub growth: Count,
    /// The nodes that have a pod of the target already.
    pub target_nodes: BTreeSet<Name>,
    /// What is known to stand against it without asking the cluster.
    pub findings: Vec<Finding>,
    /// What the finding `bad-config` is about.
    bad_configs: Vec<ConfigRef>,
    /// The other good revisions, newest first.
    pub alternatives: Vec<Arc<Revision>>,
    /// The pods of the other revisions, which all stop in the end.
    pub rivals: Vec<Arc<Pod>>,
    /// Those among them that are deleted afterwards, since the controller would never replace them.
    pub outdated: Vec<Arc<Pod>>,
}

/// Why there is nothing to write.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("There is no earlier revision to go back to.")]
    NoHistory,
    #[error("That revision has been deleted, so its template is lost.")]
    Gone,
    #[error("The template already equals revision {0}'s, so there is nothing to undo.")]
    Identical(RevisionNumber),
    #[error("It is paused, so an undo alone would not roll out.")]
    Paused,
}

impl UndoPlan {
    /// To the revision with this UID. `resume` allows it on a paused Deployment.
    pub fn new(snapshot: &Snapshot, history: &History, set: &Uid, resume: bool) -> Result<Self, Refusal> {
        let workload = snapshot.workload.clone();
        let target = history.revision(set).ok_or(Refusal::Gone)?.clone();
        if target.template.same_as(&workload.template) {
            return Err(Refusal::Identical(target.number));
        }
        if workload.paused && !resume {
            return Err(Refusal::Paused);
        }
        let others = history.revisions().filter(|revision| revision.uid != *set);
        let good = others.clone().filter(|other| !other.current && history.objection(other).is_none());
        let rivals = snapshot.pods().filter(|(revision, pod)| revision.uid != *set && !pod.finished());
        let own = snapshot.pods().filter(|(revision, pod)| revision.uid == *set && pod.active());
        let bad_config = history.bad_config.as_ref().filter(|bad| {
            let used = config::used_by(&target.template);
            bad.configs.iter().any(|config| used.contains(config))
        });
        let warning = bad_config.map(|bad| Finding::new(FindingCode::BadConfig, bad.warning()));
        Ok(Self {
            bad_configs: bad_config.map(|bad| bad.configs.clone()).unwrap_or_default(),
            target_nodes: own.filter_map(|(_, pod)| pod.node.clone()).collect(),
            findings: warning.into_iter().chain(known_findings(&workload, history, &target)).collect(),
            alternatives: good.map(|revision| revision.object.clone()).collect(),
            rivals: rivals.map(|(_, pod)| pod.clone()).collect(),
            new_revision: others.map(|other| other.number).max().map_or(0, |highest| highest + 1).max(target.number),
            resume: workload.paused,
            outdated: Vec::new(),
            growth: (workload.replicas - target.counts.active()).max(0),
            target,
            workload,
        })
    }

    /// The rivals that may stop before any new pod is available.
    pub fn stoppable(&self) -> impl Iterator<Item = &Pod> {
        let Workload { strategy, replicas, .. } = *self.workload;
        let may_dip = strategy == Strategy::Recreate || strategy.resolve(replicas).max_unavailable > 0;
        self.rivals.iter().map(AsRef::as_ref).filter(move |pod| may_dip || !pod.ready || !pod.active())
    }

    /// `revision 6 becomes 8`.
    pub fn renumbering(&self) -> String {
        match self.target.number {
            number if number == self.new_revision => format!("revision {number} stays"),
            number => format!("revision {number} becomes {}", self.new_revision),
        }
    }

    /// `Go back to app:v2 (revision 2, which becomes 4). Also: MODE err → ok`.
    pub fn describe(&self) -> String {
        let number = self.target.number;
        let becomes =
            if number == self.new_revision { String::new() } else { format!(", which becomes {}", self.new_revision) };
        let mut changes = difference::between(&self.workload.template, &self.target.template);
        let images: Vec<_> = changes.extract_if(.., |change| matches!(change, Difference::Image { .. })).collect();
        match images.as_slice() {
            [Difference::Image { from, to, .. }] if short_image(from) != short_image(to) => {
                changes.retain(|change| *change != Difference::Restart);
                let also = if changes.is_empty() {
                    String::new()
                } else {
                    format!(" Also: {}", difference::summary(&changes))
                };
                format!("Go back to {} (revision {number}{becomes}).{also}", short_image(to))
            }
            _ => format!("Go back to revision {number}{becomes}: {}", difference::summary(&[images, changes].concat())),
        }
    }

    /// `edited` are such as `ConfigMap settings`. Those that have a stronger warning already are left out.
    pub fn config_not_restored(&self, mut edited: Vec<String>) -> Option<Finding> {
        edited.retain(|name| self.bad_configs.iter().all(|bad| bad.to_string() != *name));
        let (names, revision) = (edited.join(", "), self.target.number);
        let summary = format!("An undo does not restore {names}, edited since revision {revision} began.");
        (!edited.is_empty()).then(|| Finding::new(FindingCode::ConfigNotRestored, summary))
    }

    /// What no undo brings back.
    pub fn not_restored(&self) -> String {
        let (now, then) = (self.workload.replicas, self.target.sized_for);
        let replicas =
            then.filter(|then| *then != now).map(|then| format!(" (now {now}, was {then})")).unwrap_or_default();
        format!("An undo does not change: replicas{replicas}, strategy, ConfigMaps, Secrets, databases.")
    }

    /// The workload's annotations to set, or with `None` to remove.
    pub fn annotation_changes(&self) -> Vec<(Name, Option<String>)> {
        self.workload.target.kind.controller().annotations_after_undo(&self.workload, &self.target)
    }
}

fn known_findings(workload: &Workload, history: &History, target: &RevisionInfo) -> Vec<Finding> {
    let number = target.number;
    let failed = history.objection(target).map(|objection| {
        let better = history.last_good.as_ref().map(|good| format!(" The last good one is {}.", good.revision));
        let summary = format!("Revision {number} {objection}.{}", better.unwrap_or_default());
        Finding::new(FindingCode::TargetFailedBefore, summary)
    });
    // Recreate waits only for the pods of other ReplicaSets.
    let stopping = target.counts.terminating;
    let beside = (workload.strategy == Strategy::Recreate && stopping > 0).then(|| {
        let summary = format!("Recreate will not wait for this revision's {}.", count(stopping, "terminating pod"));
        Finding::new(FindingCode::StartsBesideTerminating, summary)
    });
    let moving: BTreeSet<_> = target.template.spec.movable_images().into_iter().map(short_image).collect();
    let moved = (!moving.is_empty()).then(|| {
        let tags = Vec::from_iter(moving).join(", ");
        Finding::new(FindingCode::MutableTag, format!("{tags} may no longer be the build that revision {number} ran."))
    });
    let owned = Finding::operator(workload, "revert");
    [failed, beside, moved, owned].into_iter().flatten().collect()
}
