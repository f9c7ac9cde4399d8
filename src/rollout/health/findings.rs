//! Runs the rule of each object, and tells trouble that the release brought from trouble that it found.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use super::routes::{self, Path};
use super::{
    Asked, Context, Followed, Health, Owned, Release, Seen, Touch, Trouble, built_in, custom, owned, references,
};
use crate::command::Command;
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::object::{Facts, Lookup, Object, Reference, condition};
use crate::rollout::model::ObjectId;
use crate::rollout::model::promotion::TemplateSource;
use crate::text::{clip, some_of};

/// The objects of one `kubectl apply` are written within about this long.
pub const ONE_APPLY: TimeDelta = TimeDelta::minutes(1);
/// How long the custom resources of a release may take to make an object that something else needs.
const MADE_BY_AN_OPERATOR: TimeDelta = TimeDelta::minutes(10);
/// These run pods, and have no rollout.
const UNFOLLOWED: [&str; 2] = ["ReplicaSet", "ReplicationController"];
const LONGEST_SUMMARY: usize = 400;

/// How an object stands in its release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It has a say in the verdict.
    Is(State),
    Forbidden,
    /// It has no health to read, or none that earns a tick.
    Exists,
    /// It is not there, and need not be.
    Absent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judged {
    pub id: ObjectId,
    pub standing: Standing,
    pub since: Option<Time>,
    /// What is wrong or awaited. Empty if nothing is.
    pub headline: String,
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The objects that are not workloads, with those in most trouble first.
    pub objects: Vec<Judged>,
    /// The workloads that look well and whose next pod cannot start, or for which that is not known yet.
    pub workloads: Vec<Judged>,
    pub owned: Vec<Owned>,
    /// The workloads that have no pods because a member keeps them so, each with that member.
    pub parked: BTreeMap<ObjectId, ObjectId>,
    /// The bare Pods for which Ready only means started, each with when it turned Ready.
    pub unprobed_pods: Vec<(ObjectId, Time)>,
    pub paths: Vec<Path>,
    pub notes: Vec<Note>,
    /// What the source is to answer.
    pub lookups: BTreeSet<Lookup>,
    /// Some lookup has no answer yet.
    pub is_loading: bool,
    /// When the release began, by its owner or else by its latest write.
    pub began: Option<Time>,
}

impl Judged {
    pub fn state(&self) -> Option<State> {
        if let Standing::Is(state) = self.standing { Some(state) } else { None }
    }

    /// Its standing in a word.
    pub fn word(&self) -> String {
        match self.standing {
            Standing::Is(state) => state.to_string(),
            Standing::Forbidden => State::Unknown.to_string(),
            Standing::Exists => "exists".into(),
            Standing::Absent => "absent".into(),
        }
    }

    /// Whether it deserves a row on the screen.
    pub fn needs_attention(&self) -> bool {
        self.state().is_some_and(|state| state != State::Complete)
    }
}

impl Findings {
    pub fn of(release: &Release) -> Self {
        let context = Context::new(release);
        let asked = release.asked.iter().filter(|asked| asked.is_judged_by_lookup());
        let seen: Vec<_> = asked.map(|asked| (asked, context.get_if_permitted(asked.lookup()))).collect();
        let live = || seen.iter().filter_map(|(asked, seen)| Some((&asked.id, found(seen)?)));
        let templates_written = release.workloads.iter().filter_map(|it| it.workload.template_written());
        let written: BTreeMap<_, _> = live().map(|(id, object)| (id, object.written())).collect();
        let began =
            release.began.or_else(|| Some(written.values().copied().chain(templates_written).max()? - ONE_APPLY));
        let mut findings = Self { began, ..Self::default() };

        let mut healths = Vec::new();
        let mut is_operator_at_work = false;
        for (asked, seen) in &seen {
            let health = findings.health(&context, asked, seen);
            let is_custom = found(seen).is_some_and(|object| matches!(object.facts, Facts::Custom(_)));
            is_operator_at_work |= is_custom && matches!(health, Health::Working { .. });
            healths.push((&asked.id, health));
        }
        let objects = healths.len();
        for followed in release.workloads.iter().filter(|it| it.is_finished() && it.workload.target.kind.rolls_out()) {
            let needs = Reference::needed_by(&followed.workload.template.spec);
            let has_pods = followed.workload.replicas > 0;
            healths.extend(references::health(&context, &followed.id, &needs, has_pods).map(|it| (&followed.id, it)));
        }

        let is_recent = began.is_some_and(|began| release.now - began < MADE_BY_AN_OPERATOR);
        let may_yet_come = release.is_applying || (is_operator_at_work && is_recent);
        let blame = Blame { context: &context, began, written, may_yet_come };
        let mut judged: Vec<_> = healths.into_iter().map(|(id, it)| blame.judge(id, it, &mut findings.notes)).collect();
        findings.workloads = judged.split_off(objects);
        findings.workloads.retain(|judged| judged.state().is_some());
        findings.parked.extend(release.workloads.iter().filter_map(|keeper| parked_by(&context, keeper)));
        judged.sort_by(|a, b| (a.standing, &a.id).cmp(&(b.standing, &b.id)));
        findings.objects = judged;
        findings.note_what_is_forbidden(&context);
        findings.is_loading = context.is_loading.get();
        findings.lookups = context.lookups.take();
        findings
    }

    fn health(&mut self, context: &Context, asked: &Asked, seen: &Seen) -> Health {
        let id = &asked.id;
        let missing = |summary| {
            let fix = "Deploy again, which creates what is missing.";
            Health::Trouble(Trouble::new(CauseCode::MissingMember, State::Degraded, summary, fix))
        };
        match seen {
            Seen::Found(object) => self.health_of_found(context, id, object),
            Seen::Unknown(why) => Health::Unknown(why.clone()),
            Seen::Forbidden => Health::Forbidden,
            Seen::Absent | Seen::NotServed if asked.is_optional => Health::Absent,
            // Its kinds have moved to other groups, where the object may live on.
            Seen::NotServed if id.group == "extensions" => Health::Note(format!("{id} is of an API that is gone.")),
            Seen::NotServed => missing(format!("{id} is in the release, and the cluster has no kind {}", id.kind)),
            Seen::Absent => missing(format!("{id} is in the release, and not in the cluster")),
        }
    }

    fn health_of_found(&mut self, context: &Context, id: &ObjectId, object: &Object) -> Health {
        self.paths.extend(routes::paths(context, id, object).unwrap_or_default());
        match &object.facts {
            Facts::None if UNFOLLOWED.contains(&id.kind.as_str()) => {
                Health::Warning(NoteCode::NotChecked, format!("Not checked: the pods of {id}."))
            }
            Facts::None | Facts::Job(_) | Facts::Event(_) => Health::Exists,
            Facts::Service(service) => built_in::service(id, service),
            Facts::Claim(claim) => built_in::claim(context, id, object, claim),
            Facts::Autoscaler(autoscaler) => built_in::autoscaler(context, id, autoscaler),
            Facts::DisruptionBudget(budget) => built_in::disruption_budget(id, budget),
            Facts::ApiService(status) => built_in::api_service(context, id, object, status),
            Facts::Pod(pod) => {
                let ready = condition(&pod.conditions, "Ready").filter(|ready| ready.is_true() && pod.is_unprobed);
                self.unprobed_pods.extend(ready.and_then(|ready| Some((id.clone(), ready.changed()?))));
                built_in::pod(context, id, object, pod)
            }
            Facts::Ingress(ingress) => {
                routes::health(context, id, object).unwrap_or_else(|| match ingress.has_address {
                    true => Health::Exists,
                    false => Health::Note(format!("{id} has no address yet.")),
                })
            }
            Facts::CronJob(cron_job) => {
                let runs = owned::runs(context, id, object, cron_job, self.began, &mut self.owned);
                references::health(context, id, &cron_job.needs, false).unwrap_or(runs)
            }
            Facts::Custom(custom) => {
                let scaled = custom.scales.as_ref().and_then(|it| context.workload(&it.lookup(&id.namespace).id));
                if let Some(parked) = scaled.filter(|followed| followed.workload.replicas == 0) {
                    self.parked.insert(parked.id.clone(), id.clone());
                }
                let unknown = owned::workloads(context, id, object, &mut self.owned);
                match custom::health(context, id, object, custom) {
                    health @ (Health::Trouble(_) | Health::Working { .. }) => health,
                    health => unknown.unwrap_or(health),
                }
            }
        }
    }

    fn note_what_is_forbidden(&mut self, context: &Context) {
        let unread: Vec<_> =
            self.objects.iter().filter(|it| it.standing == Standing::Forbidden).map(|it| &it.id).collect();
        let mut kinds = context.forbidden.take();
        kinds.retain(|kind| unread.iter().all(|id| id.kind != kind));
        let mut say = |text| self.notes.push(NoteCode::NotPermitted.saying(text));
        if !unread.is_empty() {
            say(format!("Not checked, since you may not read them: {}.", name_all(&unread)));
        }
        if !kinds.is_empty() {
            say(format!(
                "You may not read the kind {}, so this says less than it could.",
                Vec::from_iter(kinds).join(" or ")
            ));
        }
    }
}

/// The workload at 0 whose template a Rollout runs, and that Rollout.
fn parked_by(context: &Context, keeper: &Followed) -> Option<(ObjectId, ObjectId)> {
    let TemplateSource::Reference { kind, name, .. } = &keeper.workload.promotion.as_ref()?.source else { return None };
    let parked = context.workload(&Lookup::named("apps/v1", kind, &keeper.id.namespace, name).id)?;
    (parked.workload.replicas == 0).then(|| (parked.id.clone(), keeper.id.clone()))
}

fn found<'a>(seen: &Seen<'a>) -> Option<&'a Object> {
    if let Seen::Found(object) = seen { Some(object) } else { None }
}

/// `ConfigMap a, b; Service web`: every kind, and a few names of each.
fn name_all(ids: &[&ObjectId]) -> String {
    let of_kind = |ids: &[&ObjectId]| Some(format!("{} {}", ids.first()?.kind, some_of(ids.iter().map(|id| &id.name))));
    ids.chunk_by(|a, b| a.kind == b.kind).filter_map(of_kind).collect::<Vec<_>>().join("; ")
}

/// Ends with one full stop, whatever the cluster's words ended with.
fn sentence(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}.", clip(&line, LONGEST_SUMMARY).trim_end_matches(['.', ' ', ':']))
}

struct Blame<'a> {
    context: &'a Context<'a>,
    began: Option<Time>,
    /// When each object that was found was last written.
    written: BTreeMap<&'a ObjectId, Time>,
    /// An object that is missing may be about to be made.
    may_yet_come: bool,
}

impl Blame<'_> {
    fn judge(&self, id: &ObjectId, health: Health, notes: &mut Vec<Note>) -> Judged {
        let plain = |standing| Judged { id: id.clone(), standing, since: None, headline: String::new(), cause: None };
        let saying = |state, why: &str, since| Judged { since, headline: sentence(why), ..plain(Standing::Is(state)) };
        let mut noting = |code: NoteCode, text: &str| {
            notes.push(code.saying(sentence(text)));
            plain(Standing::Exists)
        };
        match health {
            Health::Exists => plain(Standing::Exists),
            Health::Absent => plain(Standing::Absent),
            Health::Forbidden => plain(Standing::Forbidden),
            Health::Healthy => plain(Standing::Is(State::Complete)),
            Health::Note(text) => noting(NoteCode::ResourceState, &text),
            Health::Warning(code, text) => noting(code, &text),
            Health::Unknown(why) => saying(State::Unknown, &why, None),
            Health::Working { why, since } => saying(State::Progressing, &why, Some(since)),
            Health::Trouble(trouble) if trouble.lacks.is_some() && self.may_yet_come => {
                saying(State::Progressing, &trouble.summary, self.began)
            }
            Health::Trouble(trouble) => {
                let state = trouble.state;
                let cause = self.cause(id, trouble);
                let judged = saying(state, &cause.summary, Some(cause.since));
                Judged { cause: Some(cause), ..judged }
            }
        }
    }

    fn written(&self, id: &ObjectId) -> Option<Time> {
        self.written.get(id).copied().or_else(|| self.context.workload(id)?.workload.template_written())
    }

    fn is_changed(&self, id: &ObjectId) -> bool {
        match self.context.touch(id) {
            Some(Touch::Changed | Touch::Deleted) => true,
            Some(Touch::Unknown) => self.written(id).is_none_or(|written| Some(written) >= self.began),
            Some(Touch::Unchanged) | None => false,
        }
    }

    fn cause(&self, id: &ObjectId, trouble: Trouble) -> Cause {
        let Trouble { code, summary, fix, evidence, since, lacks, .. } = trouble;
        let is_changed = self.is_changed(id) || lacks.is_some_and(|other| self.is_changed(&other));
        let written = self.written(id);
        let began = since.or(written.max(self.began.filter(|_| is_changed))).or(self.began).unwrap_or(self.context.now);
        let mut cause = Cause::new(code, began, sentence(&summary), fix).noting(evidence);
        if code != CauseCode::MissingMember {
            let kind = [id.kind.to_lowercase().as_str(), &id.group].join(".");
            let describe = Command::kubectl(&["describe", kind.trim_end_matches('.'), &id.name]);
            cause = cause.with_command(describe.in_namespace(&id.namespace));
        }
        let origin = match since {
            Some(since) if is_changed && Some(since) < self.context.began => {
                let cause = cause.noting(["it was in trouble before this revision too".into()]);
                return Cause { undo_helps: UndoHelps::Maybe, ..cause };
            }
            _ if is_changed => return Cause { undo_helps: UndoHelps::Yes, ..cause },
            // What the release did change may have broken it.
            Some(since) if Some(since) >= self.began => return Cause { undo_helps: UndoHelps::Maybe, ..cause },
            Some(_) => super::OLDER,
            None => "The release did not change it, so this is older or has another source.",
        };
        Cause { is_old: true, summary: format!("{} {origin}", cause.summary), ..cause }
    }
}
