//! The objects of a release that are not workloads, and what they mean for the members that are.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Member, ReleaseReport, SharedCause};
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::object::Answers;
use crate::rollout::health::{Asked, Findings, Followed, Judged, Release, Say, Standing};
use crate::rollout::model::{ObjectId, meta};
use crate::rollout::report::Doubt;
use crate::text::count;

const PARKED: &str = "parked";

impl ReleaseReport {
    /// The same report, with the verdicts on `asked` too.
    pub fn with_objects(mut self, asked: &[Asked], answers: &Answers) -> Self {
        if asked.is_empty() {
            return self;
        }
        let mut members = std::mem::take(&mut self.members);
        let workloads = members.iter().filter(|member| member.is_present()).filter_map(followed).collect();
        let began = self.record.as_ref().and_then(|record| meta::time(record.creation_timestamp));
        let is_applying = self.owner.as_ref().is_some_and(|owner| owner.is_working);
        let has_jobs = members.iter().any(|member| !member.row.target.kind.rolls_out());
        let findings =
            Findings::of(&Release { asked, answers, workloads, began, is_applying, has_jobs, now: self.now });
        members.iter_mut().for_each(|member| member.take_findings(&findings));
        Self { objects: Arc::new(findings), ..self }.with_members(members)
    }

    /// The worst state of what the gate of a single workload cannot see: the other objects, and the workloads that
    /// they own. None if there are no such objects.
    pub fn state_of_objects(&self) -> Option<State> {
        let Findings { objects, workloads, .. } = &*self.objects;
        let owned = self.members.iter().filter(|member| member.owner.is_some() && member.counts);
        let states = objects.iter().chain(workloads).filter_map(Judged::state).chain(owned.map(|it| it.row.state));
        states.chain((!objects.is_empty()).then_some(State::Complete)).min()
    }

    /// Why there is no verdict on objects that have no owner: none of them is there, or none may be read.
    pub fn nothing_to_judge(&self) -> Option<String> {
        let objects = &self.objects.objects;
        let first = &objects.first().filter(|_| self.members.is_empty())?.id;
        let is_missing = |it: &Judged| it.cause.as_ref().is_some_and(|it| it.code == CauseCode::MissingMember);
        if objects.iter().all(|it| is_missing(it) || it.standing == Standing::Absent) {
            return Some(format!("there is no {first} in namespace {}; check the name and -n", first.namespace));
        }
        let is_forbidden = objects.iter().all(|it| it.standing == Standing::Forbidden);
        is_forbidden.then(|| format!("you may not list and watch the kind {}; ask for that permission", first.kind))
    }

    /// `12 other objects exist`: those that take no row, since nothing is wrong with them.
    pub fn quiet_objects(&self) -> Option<String> {
        let is_quiet = |it: &&Judged| matches!(it.standing, Standing::Exists | Standing::Is(State::Complete));
        let quiet = self.objects.objects.iter().filter(is_quiet).count();
        let noun = if self.members.is_empty() { "object" } else { "other object" };
        (quiet > 0).then(|| format!("{} {}", count(quiet, noun), if quiet == 1 { "exists" } else { "exist" }))
    }

    /// The states of the objects that have a say in the verdict.
    pub(super) fn object_states(&self) -> impl Iterator<Item = (State, Option<Time>)> {
        let objects = &self.objects.objects;
        // Where nothing has a health to read, it is enough that all exist.
        let all_exist = objects.iter().any(|it| it.standing == Standing::Exists).then_some((State::Complete, None));
        objects.iter().filter_map(|it| Some((it.state()?, it.since))).chain(all_exist)
    }

    /// Those of one code and one reason, such as ten Ingresses to one missing Service, make one cause.
    pub(super) fn object_causes(&self) -> Vec<SharedCause> {
        // Only an owner can take such objects back, and only to a revision that it has.
        let can_go_back = self.owner.is_some() && self.record.as_ref().is_none_or(|record| record.from.is_some());
        let mut alike: BTreeMap<_, SharedCause> = BTreeMap::new();
        for Judged { id, cause, .. } in self.objects.objects.iter().chain(&self.objects.workloads) {
            let Some(cause) = cause else { continue };
            let first = || {
                let undo_helps = if can_go_back { cause.undo_helps } else { UndoHelps::No };
                let cause = Cause { undo_helps, is_of_helm: self.record.is_some(), ..cause.clone() };
                SharedCause { cause, members: Vec::new(), context: None }
            };
            let reason = cause.summary.replacen(&id.to_string(), &id.kind, 1);
            alike.entry((cause.code, reason)).or_insert_with(first).members.push(id.clone());
        }
        let with_others = |mut shared: SharedCause| {
            let others = crate::text::some_of(shared.members.iter().skip(1).map(ObjectId::reference));
            shared.context = (!others.is_empty()).then(|| format!("The same holds for {others}."));
            shared
        };
        alike.into_values().map(with_others).collect()
    }
}

fn followed(member: &Member) -> Option<Followed<'_>> {
    let rollout = member.workload()?.sure()?;
    Some(Followed {
        id: member.id.clone(),
        workload: &rollout.workload,
        traffic: &rollout.traffic,
        state: rollout.state,
        template_created: rollout.current().map(|current| current.created),
    })
}

impl Member {
    fn take_findings(&mut self, findings: &Findings) {
        let row = &mut self.row;
        if let Some(judged) = findings.workloads.iter().find(|judged| judged.id == self.id) {
            row.state = judged.state().unwrap_or(row.state);
            row.since = judged.since;
            row.cause = judged.cause.as_ref().map(|cause| cause.code);
            row.headline = judged.headline.clone();
            row.label = None;
            self.is_judged_as_object = true;
        } else if let Some(keeper) = findings.parked.get(&self.id).filter(|_| !row.state.troubled()) {
            row.label = Some(PARKED);
            row.headline = format!("{} keeps it at 0.", keeper.reference());
            self.owner = Some(keeper.clone());
            self.counts = false;
        }
        if let Some(owned) = findings.owned.iter().find(|owned| owned.target == row.target) {
            let doubt = self.report.doubt.as_ref();
            // Its owner may delete it at any time.
            let is_gone = matches!(doubt, Some(Doubt::NotFound | Doubt::Deleted | Doubt::Forbidden { .. }));
            self.counts &= match owned.say {
                Say::Full => !is_gone,
                Say::IfTroubled => !is_gone && (row.state.troubled() || doubt.is_some()),
                Say::None => false,
            };
            // The release did not ask for it, so it cannot have left it unchanged.
            row.label = row.label.filter(|label| *label == PARKED);
            self.owner = Some(owned.owner.clone());
        }
    }
}
