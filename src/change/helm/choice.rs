//! Which revision of a release is the last good one. Revisions are judged one at a time, newest first, so that a long
//! history is never held whole.

use std::collections::BTreeSet;

use super::revision::Rendered;
use crate::helm::manifest;
use crate::rollout::diagnosis::causes::{CauseCode, Severity};
use crate::rollout::diagnosis::config;
use crate::rollout::model::ObjectId;
use crate::rollout::model::service::Service;
use crate::rollout::model::template::Template;
use crate::rollout::report::Rollout;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::revisions::RolloutResult;
use crate::rollout::revisions::history::RevisionInfo;
use crate::rollout::revisions::last_good::Why;

/// Why a revision is not good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objection {
    Failed,
    NeverFinished,
    RolledBack,
    /// It has the same objects as the latest revision, so it has the same fault, if there is one.
    Same,
    EmptiesService(ObjectId),
    TemplateFailed(ObjectId),
    TemplateUndone(ObjectId),
    /// It has the config with which this member now fails, and none of the member's pods started well with that.
    ConfigNeverRan(ObjectId),
}

impl Objection {
    /// To follow "Revision N".
    pub fn describe(&self) -> String {
        match self {
            Self::Failed => "failed".into(),
            Self::NeverFinished => "never finished".into(),
            Self::RolledBack => "was rolled back".into(),
            Self::Same => "has the same objects as the latest revision".into(),
            Self::EmptiesService(service) => format!("leaves {service} with no endpoints"),
            Self::TemplateFailed(member) => format!("has a pod template that failed in {}", member.reference()),
            Self::TemplateUndone(member) => format!("has a pod template that was undone in {}", member.reference()),
            Self::ConfigNeverRan(member) => {
                format!("has config with which no pod of {} has started well", member.reference())
            }
        }
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Failed | Self::TemplateFailed(_) | Self::EmptiesService(_) => "failed",
            Self::NeverFinished => "unfinished",
            Self::RolledBack | Self::TemplateUndone(_) => "undone",
            Self::Same => "the same",
            Self::ConfigNeverRan(_) => "untested",
        }
    }
}

/// What shows that a revision without an objection ran well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    TemplatesRanWell,
    /// It was the deployed revision when this release began.
    WasDeployed,
    None,
}

pub struct Judge<'a> {
    latest: &'a Rendered,
    report: &'a ReleaseReport,
    /// Each rollback so far, newest first: the revision that it went back to, and the one that it made.
    rollbacks: Vec<(u32, u32)>,
    /// The members whose template differs among the revisions so far.
    varied: BTreeSet<ObjectId>,
    /// The revision that was deployed when this release began, once it has been met.
    deployed: Option<u32>,
}

/// A test of whether a Service sends to the pods of a template.
type Reach = fn(&Service, &Template) -> bool;

fn declares_a_port(service: &Service, template: &Template) -> bool {
    service.selects(template) && service.ports.iter().any(|port| port.is_declared_in(template))
}

/// The Services of a revision that reach some of its pods, and those that reach none.
fn by_reach(revision: &Rendered, reaches: Reach) -> (Vec<&ObjectId>, Vec<&ObjectId>) {
    let (templates, services) = (revision.templates(), revision.services());
    services.keys().copied().partition(|id| {
        templates.iter().any(|(namespace, template)| id.namespace == *namespace && reaches(&services[id], template))
    })
}

fn id_of(rollout: &Rollout) -> ObjectId {
    (&rollout.workload.target).into()
}

/// The member's own revision that has the template which this revision of the release rendered.
pub fn revision_of<'r>(revision: &Rendered, rollout: &'r Rollout) -> Option<&'r RevisionInfo> {
    let rendered = revision.objects.get(&id_of(rollout))?;
    let additions = |own: &RevisionInfo| manifest::additions(rendered, &own.template.without_restart());
    let matches = rollout.history.revisions().filter_map(|own| Some((additions(own)?, own)));
    matches.min_by_key(|(additions, _)| *additions).map(|(_, own)| own)
}

impl<'a> Judge<'a> {
    pub fn new(latest: &'a Rendered, report: &'a ReleaseReport) -> Self {
        let rollbacks = Vec::from_iter(latest.rolled_back_to.map(|to| (to, latest.number)));
        Self { latest, report, rollbacks, varied: BTreeSet::new(), deployed: None }
    }

    fn rollouts(&self) -> impl Iterator<Item = &'a Rollout> + use<'a> {
        self.report.rollouts().map(|(_, rollout)| rollout)
    }

    /// Takes in the next older revision, and says what stands against it.
    pub fn next(&mut self, revision: &Rendered) -> Option<Objection> {
        let differs = |id: &ObjectId| revision.template_of(id) != self.latest.template_of(id);
        let varied: Vec<_> = self.rollouts().map(id_of).filter(differs).collect();
        self.varied.extend(varied);
        let objection = self.objection(revision, true);
        if revision.has_succeeded() && objection != Some(Objection::Same) {
            self.deployed.get_or_insert(revision.number);
        }
        self.rollbacks.extend(revision.rolled_back_to.map(|to| (to, revision.number)));
        objection
    }

    /// The same for a revision that has been taken in, once no other was good. A template that every revision has does
    /// not tell a good one from a bad one, so it no longer counts.
    pub fn again(&self, revision: &Rendered) -> Option<Objection> {
        self.objection(revision, false)
    }

    fn objection(&self, revision: &Rendered, every_template_counts: bool) -> Option<Objection> {
        if !revision.has_succeeded() {
            return Some(if revision.status.is_pending() { Objection::NeverFinished } else { Objection::Failed });
        }
        // A rollback to a revision restores it, whatever an earlier rollback went past.
        let rollback = self.rollbacks.iter().find(|(to, made)| (*to..*made).contains(&revision.number));
        if rollback.is_some_and(|(to, _)| *to != revision.number) {
            return Some(Objection::RolledBack);
        }
        if revision.objects == self.latest.objects && !self.only_helm_failed() {
            return Some(Objection::Same);
        }
        if let Some(service) = self.lost_service(revision).or_else(|| self.still_empty_service(revision)) {
            return Some(Objection::EmptiesService(service));
        }
        let counts = |rollout: &&Rollout| every_template_counts || self.varied.contains(&id_of(rollout));
        self.rollouts().filter(counts).find_map(|rollout| self.against_template(revision, rollout))
    }

    /// The latest revision failed in a hook or in Helm itself, and nothing speaks against its objects.
    fn only_helm_failed(&self) -> bool {
        let failing = self.report.members.iter().filter(|member| member.counts && member.hook.is_none());
        let mut causes = failing.flat_map(|member| &member.causes);
        !self.latest.has_succeeded()
            && !self.latest.was_never_ready()
            && !causes.any(|cause| cause.severity > Severity::Waiting)
    }

    fn against_template(&self, revision: &Rendered, rollout: &Rollout) -> Option<Objection> {
        let (own, member) = (revision_of(revision, rollout)?, id_of(rollout));
        let has_failed = match own.result {
            // The cluster judges a template by today's Services, which a rollback replaces.
            Some(RolloutResult::Failed(Some(CauseCode::NoTraffic))) => {
                !revision.services().values().any(|service| service.sends_to(&own.template))
            }
            _ if own.current => own.failed() && self.has_the_same_config(revision, rollout),
            _ => own.failed(),
        };
        // A rollback of the release that went past this template has been weighed by Helm's own records.
        let is_undone = own.undone && !own.current && self.rollbacks.is_empty();
        match (has_failed, is_undone) {
            (true, _) => Some(Objection::TemplateFailed(member)),
            (_, true) => Some(Objection::TemplateUndone(member)),
            _ => None,
        }
    }

    /// A member that fails in its app with this revision's config, and whose Ready pods all started before the revision.
    /// A change of config starts no pod, so only the older revisions can tell whether that config has ever run.
    pub fn unproven_member(&self, revision: &Rendered) -> Option<&'a Rollout> {
        self.rollouts().find(|rollout| {
            let fails = rollout.causes.iter().any(|it| it.severity > Severity::Waiting && it.code.is_in_the_app());
            fails
                && !config::used_by(&rollout.workload.template).is_empty()
                && has_started_before(rollout, revision)
                && self.has_the_same_config(revision, rollout)
        })
    }

    /// Whether the member would read the same ConfigMaps and Secrets as it does now.
    pub fn has_the_same_config(&self, revision: &Rendered, rollout: &Rollout) -> bool {
        let (used, namespace) = (config::used_by(&rollout.workload.template), &rollout.workload.target.namespace);
        let is_used = |id: &&ObjectId| {
            id.namespace == namespace && used.iter().any(|config| config.to_string() == id.to_string())
        };
        let content = |of: &Rendered, id: &ObjectId| {
            of.objects.get(id).map(|object| ["data", "stringData", "binaryData"].map(|field| object[field].clone()))
        };
        let mut ids = revision.objects.keys().chain(self.latest.objects.keys()).filter(is_used);
        ids.all(|id| content(revision, id) == content(self.latest, id))
    }

    /// A Service that reaches pods in the latest revision, and none in this one.
    pub fn lost_service(&self, revision: &Rendered) -> Option<ObjectId> {
        self.lost_by(revision, Service::sends_to)
    }

    fn lost_by(&self, revision: &Rendered, reaches: Reach) -> Option<ObjectId> {
        let ((served, _), (_, empty)) = (by_reach(self.latest, reaches), by_reach(revision, reaches));
        empty.into_iter().find(|id| served.contains(id)).cloned()
    }

    /// A Service that has no endpoints now, and would have none in this revision either.
    fn still_empty_service(&self, revision: &Rendered) -> Option<ObjectId> {
        let is_broken = |id: &&ObjectId| {
            let beside = self.report.members.iter().filter(|member| member.id.namespace == id.namespace);
            beside.flat_map(|member| member.broken_services()).any(|service| service.name == id.name)
        };
        by_reach(revision, Service::sends_to).1.into_iter().find(is_broken).cloned()
    }

    pub fn proof(&self, revision: &Rendered) -> Proof {
        if self.lost_by(revision, declares_a_port).is_some() {
            return Proof::None;
        }
        let has_run_well = |id: &ObjectId| {
            let rollout = self.rollouts().find(|rollout| id_of(rollout) == *id);
            rollout.is_some_and(|rollout| revision_of(revision, rollout).is_some_and(|own| ran_well(own, rollout)))
        };
        let rolls_out = |id: &&ObjectId| id.target().is_some_and(|target| target.kind.rolls_out());
        let mut workloads = revision.objects.keys().filter(rolls_out).peekable();
        match workloads.peek().is_some() && workloads.all(has_run_well) {
            true => Proof::TemplatesRanWell,
            false if self.deployed == Some(revision.number) => Proof::WasDeployed,
            false => Proof::None,
        }
    }
}

/// Whether it has Ready pods, and all of them started before this revision began.
pub fn has_started_before(rollout: &Rollout, revision: &Rendered) -> bool {
    let newest = rollout.pods().filter(|(_, pod)| pod.ready).filter_map(|(_, pod)| config::started(pod)).max();
    newest.zip(revision.began).is_some_and(|(started, began)| started < began)
}

fn ran_well(own: &RevisionInfo, rollout: &Rollout) -> bool {
    if own.current {
        return !rollout.state.troubled() || rollout.has_only_a_broken_service();
    }
    let is_last_good = rollout.last_good().is_some_and(|good| good.uid == own.uid && good.why != Why::Guess);
    is_last_good || own.result == Some(RolloutResult::Completed)
}
