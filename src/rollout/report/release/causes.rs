//! Why a release is held up: its members' causes, with those of one reason as one, and what only Helm's record tells.

use std::cmp::Reverse;

use chrono::TimeDelta;

use super::Member;
use crate::command::Command;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::config;
use crate::rollout::model::meta;
use crate::rollout::model::release::{Record, Status};
use crate::rollout::model::service::Service;
use crate::rollout::{Target, Time};
use crate::text::some_of;

/// Helm waits five minutes at a time unless told otherwise, and leaves no sign when it is killed.
const LONG_PENDING: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone, Debug)]
pub struct SharedCause {
    /// Its summary begins with the members' names.
    pub cause: Cause,
    pub members: Vec<Target>,
    /// What ties it to the release, in a sentence.
    pub context: Option<String>,
}

/// The root first.
pub fn find(record: Option<&Record>, members: &[Member], now: Time) -> Vec<SharedCause> {
    let mut alike: Vec<(Reason, Cause, Vec<&Member>)> = Vec::new();
    for member in members.iter().filter(|member| member.counts) {
        for cause in of_member(record, member, now) {
            let reason = Reason::of(&cause, member);
            match alike.iter_mut().find(|(known, ..)| *known == reason) {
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
    let mut causes: Vec<_> = alike.into_iter().map(|(_, cause, members)| share(record, cause, &members)).collect();
    let of_helm = record.and_then(|record| of_record(record, members, now));
    causes.extend(of_helm.map(|cause| SharedCause { cause, members: Vec::new(), context: None }));
    causes.iter_mut().for_each(|shared| shared.cause.is_of_helm = record.is_some());
    causes.sort_by_key(|shared| (Reverse(shared.cause.severity), shared.cause.code));
    causes
}

/// What a cause says, without the words that differ from one member to the next.
#[derive(PartialEq)]
struct Reason(CauseCode, Vec<String>);

impl Reason {
    fn of(cause: &Cause, member: &Member) -> Self {
        let containers = member.report.rollout.iter().flat_map(|it| it.workload.template.spec.all_containers());
        let own: Vec<_> =
            containers.map(|(_, it)| it.name.as_str()).chain([member.report.target.name.as_str()]).collect();
        // Counts and times have no letters but these, and a count also decides the ends of "pods" and "fails".
        let is_word = |word: &&str| word.chars().any(|c| c.is_alphabetic() && !matches!(c, 'T' | 'Z'));
        // A second sentence adds what is suspected, which may differ too.
        let words = cause
            .summary
            .split(". ")
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()));
        let words =
            words.filter(is_word).filter(|word| !own.contains(word) && !["is", "are", "has", "have"].contains(word));
        Self(cause.code, words.map(|word| word.trim_end_matches('s').into()).collect())
    }
}

fn of_member(record: Option<&Record>, member: &Member, now: Time) -> Vec<Cause> {
    let began = record.and_then(|record| meta::time(record.creation_timestamp)).unwrap_or(now);
    let headline = || member.row.headline.clone();
    match (member.report.sure().filter(|_| !member.is_absent), member.row.cause) {
        (Some(rollout), _) => rollout.causes.clone(),
        (None, Some(code @ CauseCode::JobFailed)) => {
            let fix = "Upgrade again while rolltop watches, and it catches the Job's log.";
            vec![Cause::new(code, began, headline(), fix)]
        }
        (None, Some(code)) => {
            vec![Cause::new(code, began, headline(), "Run helm upgrade again, which creates what is missing.")]
        }
        (None, None) => Vec::new(),
    }
}

fn share(record: Option<&Record>, mut cause: Cause, members: &[&Member]) -> SharedCause {
    let mut targets: Vec<_> = members.iter().map(|member| member.report.target.clone()).collect();
    targets.sort();
    targets.dedup();
    // A Job's own summary names it.
    if !(cause.code == CauseCode::JobFailed && members.iter().all(|member| member.is_present()) && targets.len() == 1) {
        cause.summary = format!("{}: {}", some_of(targets.iter().map(Target::reference)), cause.summary);
    }
    let mut context = None;
    if let Some(record) = record.filter(|record| record.from.is_some() || cause.code == CauseCode::JobFailed) {
        let is_changed = |service: &Service| record.change_of("Service", &service.name).is_some();
        if let Some(config) = changed_config(record, members).filter(|_| reads_config(cause.code)) {
            let who = if targets.len() > 1 { "They all read" } else { "It reads" };
            context = Some(format!("{who} {config}, which this release changed."));
            cause.fix =
                "Correct that config and upgrade again, or roll the release back, which restores it too.".into();
            cause.undo_helps = UndoHelps::Yes;
        } else if cause.code == CauseCode::NoTraffic
            && members.iter().flat_map(|member| member.broken_services()).any(is_changed)
        {
            context = Some("This release changed that Service.".into());
            cause.undo_helps = UndoHelps::Yes;
        } else if members.iter().any(|member| member.hook.is_some()) {
            context = Some(what_was_applied(record));
            cause.undo_helps = if record.from.is_some() { UndoHelps::Maybe } else { UndoHelps::No };
        }
    }
    SharedCause { cause, members: targets, context }
}

fn reads_config(code: CauseCode) -> bool {
    code.is_in_the_app() || code == CauseCode::MissingConfig
}

/// A ConfigMap or a Secret that the release changed, and that all these members use.
fn changed_config(record: &Record, members: &[&Member]) -> Option<String> {
    let used = |member: &&Member| member.report.rollout.as_ref().map(|it| config::used_by(&it.workload.template));
    let shared = members.iter().filter_map(used).reduce(|all, more| &all & &more)?;
    let change =
        record.changes.iter().find(|change| record.applied && shared.iter().any(|config| change.is_of(config)))?;
    Some(format!("{} {}", change.kind, change.name))
}

fn what_was_applied(record: &Record) -> String {
    match (record.applied, record.from) {
        (true, _) => format!("The objects of revision {} have been applied.", record.revision),
        (false, Some(from)) => {
            format!("Nothing of revision {} has been applied: revision {from} still runs.", record.revision)
        }
        (false, None) => "Nothing of the release has been applied.".into(),
    }
}

fn of_record(record: &Record, members: &[Member], now: Time) -> Option<Cause> {
    let began = meta::time(record.start_time.or(record.creation_timestamp)).unwrap_or(now);
    let (revision, status) = (record.revision, record.status.word());
    let cause = match record.status {
        Status::Failed => {
            let why = record.message.split_once(" failed: ").map_or(record.message.as_str(), |(_, why)| why);
            let summary =
                format!("Helm says that revision {revision} has failed: {}.", why.trim_end_matches(['.', '\n']));
            Cause::new(CauseCode::ReleaseFailed, began, summary, "Fix what failed and upgrade again, or roll back.")
        }
        _ if record.status.is_pending()
            && now - began > LONG_PENDING
            && !members.iter().any(Member::is_running_hook) =>
        {
            let summary =
                format!("Revision {revision} has been {status} for over 10 minutes, so Helm may have been killed.");
            let fix = "Helm refuses upgrades while a revision is pending. If no Helm is running, roll back.";
            Cause::new(CauseCode::ReleasePending, began + LONG_PENDING, summary, fix)
        }
        _ => return None,
    };
    let Record { name, namespace, .. } = record;
    Some(match record.from {
        Some(_) => {
            let only_status = "Fix what failed and upgrade again. A rollback only clears Helm's failed status.";
            let cause = match record.status == Status::Failed && !record.applied {
                true => Cause { fix: only_status.into(), undo_helps: UndoHelps::Maybe, ..cause },
                false => Cause { undo_helps: UndoHelps::Yes, ..cause },
            };
            cause.noting([what_was_applied(record)]).with_command(Command::rolltop(&[
                "undo",
                &format!("helm/{name}"),
                "-n",
                namespace,
            ]))
        }
        None => Cause {
            fix: "There is no revision to go back to. Fix it, uninstall it, and install it again.".into(),
            ..cause
        }
        .with_command(Command::helm(&["uninstall", name, "-n", namespace])),
    })
}
