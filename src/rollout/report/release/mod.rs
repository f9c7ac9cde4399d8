//! Several workloads as one thing, with one verdict: a Helm release, a manifest, or what a selector matches.

pub mod argo;
mod blame;
mod causes;
mod check;
mod helm;
mod member;
mod objects;
mod owner;
mod shipment;
mod way_back;

use std::sync::Arc;

pub use causes::SharedCause;
pub use member::Member;
pub use owner::OwnerStatus;
pub use shipment::{ShipmentStatus, Stage};
pub use way_back::needs_its_release;

use super::{Doubt, Rollout};
use crate::rollout::diagnosis::causes::{CauseCode, Severity};
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::{Asked, Findings, Judged};
use crate::rollout::model::application::Watched;
use crate::rollout::model::pod::{ContainerStatus, Pod};
use crate::rollout::model::release::{self, Listed, Record};
use crate::rollout::model::shipment::Shipment;
use crate::rollout::model::{ObjectId, difference};
use crate::rollout::tracker::{Freshness, Health};
use crate::rollout::{Target, Time};
use crate::text::{count, some_of};

/// What the user asked for, such as `helm/shop` or `-l team=shop`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    pub namespace: String,
    pub name: String,
}

/// Who is in a release now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Membership {
    pub health: Health,
    pub listed: Arc<[Listed]>,
    /// Every object that the owner asks for, of any kind. Empty where only workloads were named.
    pub objects: Arc<[Asked]>,
    /// The owner knows which Services come with each workload. Otherwise that is guessed from the live objects.
    pub lists_services: bool,
    pub record: Option<Arc<Record>>,
    pub application: Option<Arc<Watched>>,
    pub shipment: Option<Arc<Shipment>>,
}

impl Membership {
    /// A release that a deploy command may yet create, or has failed to, has no members and is no error.
    pub fn with_shipment(self, shipment: Option<Arc<Shipment>>) -> Self {
        let is_excused =
            matches!(self.health, Health::Denied(_)) && shipment.as_ref().is_some_and(|it| it.excuses_absence());
        Self { shipment, ..if is_excused { Self::of(Vec::new()) } else { self } }
    }

    pub fn of(listed: Vec<Listed>) -> Self {
        Self { health: Health::Live, listed: listed.into(), lists_services: true, ..Self::default() }
    }

    pub fn of_targets<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Self {
        let listed = targets.into_iter().map(|target| Listed::of(&target.into()));
        Self { lists_services: false, ..Self::of(listed.collect()) }
    }

    pub fn of_record(record: Arc<Record>) -> Self {
        Self {
            objects: record.objects.as_slice().into(),
            record: Some(record.clone()),
            ..Self::of(record.members.clone())
        }
    }
}

#[derive(Clone, Debug)]
pub struct ReleaseReport {
    pub now: Time,
    pub subject: Subject,
    /// There if the owner has revisions, once it has been read.
    pub owner: Option<OwnerStatus>,
    /// There for a Helm release, once it has been read.
    pub record: Option<Arc<Record>>,
    /// There for an Argo CD Application, once it has been read.
    pub application: Option<Arc<Watched>>,
    /// That of the list of members, or of the member that is least fresh.
    pub freshness: Freshness,
    pub state: State,
    pub since: Option<Time>,
    /// Those in most trouble first.
    pub members: Vec<Member>,
    /// The verdicts on the objects that are not workloads.
    pub objects: Arc<Findings>,
    /// The root first.
    pub causes: Vec<SharedCause>,
    pub notes: Vec<Note>,
    /// There if a command was run, or a file differs from the cluster.
    pub shipment: Option<ShipmentStatus>,
}

impl ReleaseReport {
    /// `freshness` is that of the list of members.
    pub fn new(
        subject: Subject,
        record: Option<Arc<Record>>,
        freshness: Freshness,
        mut members: Vec<Member>,
        now: Time,
    ) -> Self {
        let failed_check = check::share_out(&mut members, record.as_deref());
        for (place, member) in members.iter_mut().enumerate() {
            member.place = place;
            member.judge(record.as_deref(), now);
        }
        let mut owner = record.as_deref().map(|record| helm::status(record, &members, now));
        if let Some((owner, cause)) = owner.as_mut().zip(failed_check).filter(|(owner, _)| !owner.is_working) {
            (owner.state, owner.since) = (owner.state.min(State::Degraded), Some(cause.since));
            owner.causes.push(cause);
        }
        let unjudged = Self {
            now,
            subject,
            owner,
            record,
            freshness,
            application: None,
            state: State::Unknown,
            since: None,
            members: Vec::new(),
            objects: Arc::default(),
            causes: Vec::new(),
            notes: Vec::new(),
            shipment: None,
        };
        unjudged.with_members(members)
    }

    /// The verdict with these members, which have been judged already.
    pub fn with_members(self, mut members: Vec<Member>) -> Self {
        members.sort_by_cached_key(|member| (member.row.urgency(), member.row.target.clone()));
        let of_members = members
            .iter()
            .filter(|it| it.counts || it.owner.is_none())
            .filter_map(Member::workload)
            .map(|report| &report.freshness);
        let all = || std::iter::once(&self.freshness).chain(of_members.clone());
        let stale = all().find(|freshness| matches!(freshness, Freshness::Stale(_)));
        let freshness = stale.or(all().find(|it| **it == Freshness::Loading)).cloned().unwrap_or(Freshness::Live);
        let causes = causes::find(self.record.as_deref(), self.owner.as_ref(), &members, self.object_causes());
        let (state, since) = match freshness {
            Freshness::Live => judge(self.owner.as_ref(), &members, self.object_states()),
            _ => (State::Unknown, None),
        };
        let mut notes = notes(self.record.as_deref(), &members, &self.objects);
        notes.extend(self.application.iter().flat_map(|watched| argo::notes(watched, self.now)));
        let shipment = self.shipment.as_ref().map(|shipment| shipment.facts.clone());
        let mut report = Self { freshness, state, since, members, causes, notes, ..self };
        let gone_back = report.gone_back().map(|what| format!("{what}. The next deploy replaces that."));
        report.notes.extend(gone_back.map(|summary| NoteCode::MemberUndone.saying(summary)));
        report.notes.sort_by_key(|note| note.code);
        report.with_shipment(shipment)
    }

    /// How the owner's latest revision fares. A command that has shipped nothing says nothing of it.
    pub fn state_of_revision(&self) -> State {
        match self.freshness == Freshness::Live && !self.has_shipped(None) {
            true => judge(self.owner.as_ref(), &self.members, self.object_states()).0,
            false => self.state,
        }
    }

    /// Whether everything that the rules have asked for has answered.
    pub fn is_answered(&self) -> bool {
        self.freshness != Freshness::Loading && !self.objects.is_loading && self.members.iter().all(Member::is_answered)
    }

    /// The members that roll out, and whose verdict can be relied on.
    pub fn rollouts(&self) -> impl Iterator<Item = (&Member, &Rollout)> {
        let sure = self.members.iter().filter_map(|member| Some((member, member.workload()?.sure()?)));
        sure.filter(|(_, rollout)| rollout.workload.target.kind.rolls_out())
    }

    /// Whether it is in trouble for another reason than pods or crashes that an earlier revision has left.
    pub fn fails_anew(&self) -> bool {
        self.state.troubled()
            && self.causes.iter().any(|it| !it.cause.is_old && it.cause.code != CauseCode::OutdatedPod)
            && !self.has_only_earlier_crashes()
    }

    /// Its only trouble is crashes of runs that began before Helm wrote the latest revision. Those containers wait for
    /// their next start, or have only just had it, so they say nothing yet about the config that is there now.
    pub fn has_only_earlier_crashes(&self) -> bool {
        let Some(written) = self.record.as_ref().and_then(|record| record.finished()) else { return false };
        let crashed_earlier = |pod: &Pod| {
            let mut exits = pod.containers.iter().filter_map(ContainerStatus::last_exit);
            let has_ended = |it: &ContainerStatus| {
                it.running_since().is_none() && it.last_exit().is_some_and(|exit| exit.code != 0)
            };
            (pod.containers.iter().any(has_ended) || pod.just_restarted(self.now).is_some())
                && exits.all(|exit| exit.started.is_some_and(|started| started.timestamp() > 0 && started <= written))
        };
        let is_waiting = |rollout: &Rollout| {
            let mut pods = rollout.pending.iter().flat_map(|group| &group.pods).peekable();
            pods.peek().is_some() && pods.all(|pod| crashed_earlier(pod))
        };
        let mut causes = self.causes.iter().filter(|it| it.cause.severity > Severity::Waiting).peekable();
        causes.peek().is_some()
            && causes.all(|it| it.cause.code.is_in_the_app() && !it.cause.pods.is_empty())
            && self.failing().next().is_some()
            && self.failing().all(is_waiting)
    }

    /// What the release changed, in one line.
    pub fn changes(&self) -> String {
        if let Some(record) = &self.record {
            return record.from.map(|_| release::summary(&record.changes)).unwrap_or_default();
        }
        self.member_changes().collect::<Vec<_>>().join(", ")
    }

    /// What each member that has not finished is changing.
    pub fn member_changes(&self) -> impl Iterator<Item = String> {
        let moving = self.rollouts().filter(|(_, rollout)| rollout.from.is_some() && rollout.state != State::Complete);
        let change = |(member, rollout): (&Member, &Rollout)| {
            format!("{} {}", member.id.name, difference::summary(&rollout.changes))
        };
        moving.map(change)
    }

    /// The one sentence that matters most.
    pub fn summary(&self) -> String {
        let names = |is_meant: fn(State) -> bool| {
            let meant = self.members.iter().filter(|member| member.counts && is_meant(member.row.state));
            let objects = self.objects.objects.iter().filter(|object| object.state().is_some_and(is_meant));
            some_of(meant.map(|member| &member.id).chain(objects.map(|object| &object.id)).map(ObjectId::reference))
        };
        match (&self.freshness, self.causes.first()) {
            (Freshness::Loading, _) => return "Loading.".into(),
            (Freshness::Stale(outage), _) => return format!("No current data: {}", outage.why),
            (_, Some(shared)) if shared.cause.severity > Severity::Waiting => return shared.cause.summary.clone(),
            _ => {}
        }
        let unknown = self
            .members
            .iter()
            .find(|member| member.counts && member.row.state == State::Unknown && self.stage().is_none());
        let moving = names(|state| state <= State::Paused);
        match (unknown, self.owner.as_ref().and_then(|owner| owner.waiting_for.as_ref())) {
            // A sync's own words say which hook or wave it is at.
            (_, Some(waiting_for)) if self.application.is_some() => waiting_for.clone(),
            (Some(member), _) => format!("{}: {}", member.id.reference(), member.row.headline),
            // A workload's row says what it waits for, and an object's words are worth quoting.
            _ if let Some(Judged { id, headline, .. }) =
                self.objects.objects.first().filter(|it| it.needs_attention()) =>
            {
                let name = if moving == id.reference() { String::new() } else { format!(". {}", id.reference()) };
                format!("Waiting for {moving}{name}: {headline}")
            }
            _ if !moving.is_empty() => format!("Waiting for {moving}."),
            (_, Some(waiting_for)) => waiting_for.clone(),
            _ if let Some(Stage::UnderWay(waiting_for)) = self.stage() => waiting_for.clone(),
            _ if !self.members.iter().any(|member| member.counts)
                && let Some(quiet) = self.quiet_objects() =>
            {
                format!("{quiet}, and none is failing.")
            }
            _ if self.members.is_empty() => "There is no workload in it.".into(),
            _ => {
                let members = self.members.iter().filter(|member| member.counts).count();
                format!("{} finished, and none is failing.", count(members, "member"))
            }
        }
    }
}

/// The worst of the members' states and the owner's own, and since when it has held.
fn judge(
    owner: Option<&OwnerStatus>,
    members: &[Member],
    objects: impl Iterator<Item = (State, Option<Time>)>,
) -> (State, Option<Time>) {
    let counted = members.iter().filter(|member| member.counts).map(|member| (member.row.state, member.row.since));
    let all: Vec<_> = counted.chain(objects).chain(owner.map(|owner| (owner.state, owner.since))).collect();
    let state = all.iter().map(|(state, _)| *state).min().unwrap_or(State::Unknown);
    let times = all.iter().filter(|(other, _)| *other == state).filter_map(|(_, since)| *since);
    (state, if state > State::Progressing { times.max() } else { times.min() })
}

/// The members' pressing notes, and what was not checked.
fn notes(record: Option<&Record>, members: &[Member], objects: &Findings) -> Vec<Note> {
    let mut notes = objects.notes.clone();
    for report in members.iter().filter_map(Member::workload) {
        let pressing = report.sure().into_iter().flat_map(|rollout| &rollout.notes);
        let pressing = pressing.filter(|note| {
            note.code <= NoteCode::ErrorsRose || note.code.is_about_a_service() || note.code == NoteCode::NotPermitted
        });
        notes.extend(pressing.map(|note| note.code.saying(format!("{}: {}", report.target.reference(), note.summary))));
    }
    let forbidden = members.iter().filter_map(Member::workload);
    let forbidden = forbidden.filter(|report| matches!(report.doubt, Some(Doubt::Forbidden { .. })));
    let forbidden = some_of(forbidden.map(|report| report.target.reference()));
    if !forbidden.is_empty() {
        notes.push(NoteCode::NotPermitted.saying(format!("Not checked, since you may not read them: {forbidden}.")));
    }
    if let Some(record) = record.filter(|record| !record.unchecked.is_empty()) {
        let summary =
            format!("Not checked, since rolltop does not follow their kinds: {}.", some_of(&record.unchecked));
        notes.push(NoteCode::NotChecked.saying(summary));
    }
    notes.sort_by_key(|note| note.code);
    notes
}
