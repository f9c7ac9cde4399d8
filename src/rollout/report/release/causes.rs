//! Why a release is held up: its members' causes, with those of one reason as one, and what only its owner tells.

use std::cmp::Reverse;

use super::helm::what_was_applied;
use super::{Member, OwnerStatus};
use crate::rollout::Name;
use crate::rollout::diagnosis::causes::{Blame, Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::config;
use crate::rollout::health::OLDER;
use crate::rollout::model::ObjectId;
use crate::rollout::model::release::Record;
use crate::rollout::model::service::Service;
use crate::text::some_of;

#[derive(Clone, Debug)]
pub struct SharedCause {
    /// Its summary begins with the members' names.
    pub cause: Cause,
    pub members: Vec<ObjectId>,
    /// What ties it to the release, in a sentence.
    pub context: Option<String>,
}

/// The root first.
pub fn find(
    record: Option<&Record>,
    owner: Option<&OwnerStatus>,
    members: &[Member],
    of_objects: Vec<SharedCause>,
) -> Vec<SharedCause> {
    let mut alike: Vec<(Reason, Cause, Vec<&Member>)> = Vec::new();
    for member in members.iter().filter(|member| member.counts) {
        for cause in member.causes.iter().cloned() {
            let reason = Reason::of(&cause, member);
            match alike.iter_mut().find(|(known, first, _)| *known == reason && first.blame == cause.blame) {
                Some((_, first, all)) => {
                    first.severity = first.severity.max(cause.severity);
                    first.since = first.since.min(cause.since);
                    first.undo_helps = first.undo_helps.min(cause.undo_helps);
                    first.is_old &= cause.is_old;
                    first.early_exit = first.early_exit.zip(cause.early_exit).map(|(a, b)| a.max(b));
                    first.pods.extend(cause.pods);
                    if cause.summary.len() < first.summary.len() {
                        first.summary = cause.summary;
                    }
                    all.push(member);
                }
                None => alike.push((reason, cause, vec![member])),
            }
        }
    }
    for (_, cause, _) in &mut alike {
        super::blame::settle(cause, members, record, owner);
    }
    let mut causes: Vec<_> = alike.into_iter().map(|(_, cause, members)| share(record, cause, &members)).collect();
    causes.extend(of_objects);
    let of_owner = owner.into_iter().flat_map(|owner| owner.causes.iter().cloned());
    causes.extend(of_owner.map(|cause| SharedCause { cause, members: Vec::new(), context: None }));
    // A first revision has nothing before it, so an undo that helps there is a workload's own.
    let is_of_helm = |cause: &Cause| record.is_some_and(|it| it.from.is_some() || cause.undo_helps == UndoHelps::No);
    causes.iter_mut().for_each(|shared| shared.cause.is_of_helm = is_of_helm(&shared.cause));
    causes.sort_by_key(|shared| (Reverse(shared.cause.severity), shared.cause.code));
    causes
}

/// A cause's facts, without the times and the names that differ from one member to the next.
#[derive(PartialEq)]
struct Reason(CauseCode, Vec<String>);

impl Reason {
    fn of(cause: &Cause, member: &Member) -> Self {
        if cause.facts.is_empty() {
            return Self(cause.code, vec![cause.summary.clone()]);
        }
        let containers = member.report.rollout.iter().flat_map(|it| it.workload.template.spec.all_containers());
        let names = containers.map(|(_, it)| it.name.as_str()).chain([member.id.name.as_str()]);
        let own: Vec<_> = names.chain(cause.pods.iter().map(|pod| pod.as_str())).collect();
        let is_time = |word: &str| {
            let is_stamp = word.chars().all(|c| c.is_ascii_digit() || "-/:.,+TZ".contains(c));
            is_stamp && (word.matches(':').count() >= 2 || word.matches(['-', '/']).count() == 2)
        };
        let words = cause.facts.iter().flat_map(|fact| fact.split_whitespace());
        let words = words.map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()));
        Self(cause.code, words.filter(|word| !own.contains(word) && !is_time(word)).map(String::from).collect())
    }
}

fn share(record: Option<&Record>, mut cause: Cause, members: &[&Member]) -> SharedCause {
    let mut targets: Vec<_> = members.iter().map(|member| member.id.clone()).collect();
    targets.sort();
    targets.dedup();
    // A Job's own summary names it.
    if !(cause.code == CauseCode::JobFailed && members.iter().all(|member| member.is_present()) && targets.len() == 1) {
        cause.summary = format!("{}: {}", some_of(targets.iter().map(ObjectId::reference)), cause.summary);
    }
    let mut context = None;
    if let Some(record) = record.filter(|record| record.from.is_some() || cause.code == CauseCode::JobFailed) {
        let changes_its_service = |member: &&Member| {
            let id = |name: &Name| ObjectId {
                group: "".into(),
                kind: "Service".into(),
                name: name.clone(),
                ..member.id.clone()
            };
            member.broken_services().any(|service| record.change_of(&id(&service.name)).is_some())
        };
        // Config that somebody else has written since is no longer the release's.
        let mut bad_configs = members.iter().filter_map(|it| it.report.rollout.as_ref()?.history.bad_config.as_ref());
        let was_edited = bad_configs.any(|bad| bad.is_by_hand);
        // A rollback's config is the remedy for what began before it, while the pods recover.
        let is_remedy = record.is_rollback && record.creation_timestamp.is_some_and(|began| cause.since < began.0);
        let may_be_config = reads_config(cause.code) && cause.blame != Blame::Cleared && !was_edited && !is_remedy;
        let is_edited = |service: &&Service| service.written.zip(record.finished()).is_some_and(|(at, end)| at > end);
        let edited_service = members.iter().flat_map(|member| member.broken_services()).find(is_edited);
        if let Some(config) = changed_config(record, members).filter(|_| may_be_config) {
            let who = if targets.len() > 1 { "They all read" } else { "It reads" };
            context = Some(format!("{who} {config}, which this release changed."));
            cause.fix = "Correct that config and upgrade again, or undo the release, which restores it too.".into();
            cause.undo_helps = if cause.blame == Blame::Open { UndoHelps::Yes } else { UndoHelps::Maybe };
        } else if cause.code == CauseCode::NoTraffic && members.iter().any(changes_its_service) {
            context = Some("This release changed that Service.".into());
            cause.undo_helps = UndoHelps::Yes;
        } else if let Some(service) = edited_service.filter(|_| cause.code == CauseCode::NoTraffic) {
            context = Some(format!("Service {} was edited after this release.", service.name));
            cause.fix = "Undo that edit: press u on it in the namespace's timeline. Or correct the Service.".into();
            cause.undo_helps = UndoHelps::Maybe;
        } else if members.iter().any(|member| member.hook.is_some()) {
            context = Some(what_was_applied(record));
            cause.undo_helps = if record.from.is_some() { UndoHelps::Maybe } else { UndoHelps::No };
        } else if is_older(record, &cause, members) {
            context = Some(OLDER.into());
            cause.undo_helps = UndoHelps::No;
            cause.is_old = true;
        }
    }
    SharedCause { cause, members: targets, context }
}

/// Whether it began before the latest revision, which changed none of these members.
fn is_older(record: &Record, cause: &Cause, members: &[&Member]) -> bool {
    let is_changed = |member: &&Member| record.change_of(member.owner.as_ref().unwrap_or(&member.id)).is_some();
    let is_earlier = record.creation_timestamp.is_some_and(|began| cause.since < began.0);
    is_earlier && !(record.applied && members.iter().any(is_changed))
}

fn reads_config(code: CauseCode) -> bool {
    code.is_in_the_app() || code == CauseCode::MissingConfig
}

/// A ConfigMap or a Secret that the release changed, and that all these members use.
fn changed_config(record: &Record, members: &[&Member]) -> Option<String> {
    let used = |member: &&Member| member.report.rollout.as_ref().map(|it| config::used_by(&it.workload.template));
    let shared = members.iter().filter_map(used).reduce(|all, more| &all & &more)?;
    let beside = record.changes.iter().filter(|change| members.iter().all(|member| change.is_in(&member.id.namespace)));
    let change =
        beside.into_iter().find(|change| record.applied && shared.iter().any(|config| change.is_of(config)))?;
    Some(format!("{} {}", change.kind, change.name))
}
