//! What has changed in a namespace, and when trouble began. It needs only what the cluster still holds.

use std::cmp::Reverse;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{Group, Listed, Screen, Sources, Workloads};
use crate::rollout::diagnosis::config;
use crate::rollout::model::edited::{Edited, HelmRevision, Scaling, Written};
use crate::rollout::model::release::{Record, ReleaseName, Tool};
use crate::rollout::model::spec::ConfigKind;
use crate::rollout::model::template::Template;
use crate::rollout::model::{Area, ObjectId, Workload, last_writer};
use crate::rollout::report::Rollout;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::report::release::argo::commits;
use crate::rollout::revisions::history::RevisionInfo;
use crate::rollout::{Name, Time};
use crate::text::some_of;

/// The cluster dates a write to a whole second.
const SLACK: TimeDelta = TimeDelta::seconds(1);
/// What a tool writes within this after one of its releases began is part of that release.
const RELEASE_LASTS: TimeDelta = TimeDelta::minutes(15);
/// A manager that owns more keys than this is not taken to have changed them all.
const MOST_KEYS: usize = 3;
/// Sentences are made only for so many of the newest edits.
const MOST_EDITS: usize = 200;

#[derive(Clone, Debug)]
pub struct Entry {
    pub at: Time,
    pub namespace: Name,
    /// Such as `helm/shop` or `secret/smtp`.
    pub object: Name,
    pub what: String,
    /// A field manager or a user. Empty where it is not known.
    pub by: Name,
    /// It is the start of trouble, and no change.
    pub is_trouble: bool,
    pub detail: Detail,
}

/// Where more is to be found.
#[derive(Clone, Debug)]
pub enum Detail {
    Screen(Screen),
    Record(Arc<Record>),
    Templates([Arc<Template>; 2]),
    /// The live object can be compared with what was applied.
    Edit(ObjectId),
}

impl Entry {
    fn of_workload(workload: &Workload, at: Time, what: String, by: Option<&Name>) -> Self {
        let target = &workload.target;
        Self {
            at,
            namespace: target.namespace.as_str().into(),
            object: target.reference().into(),
            what,
            by: by.cloned().unwrap_or_default(),
            is_trouble: false,
            detail: Detail::Screen(Screen::Workload(target.clone())),
        }
    }

    fn of_release(release: &ReleaseName, at: Time, what: String, by: Name) -> Self {
        let (namespace, object) = (release.namespace.clone(), release.to_string().into());
        let detail = Detail::Screen(Screen::Release(release.clone()));
        Self { at, namespace, object, what, by, is_trouble: false, detail }
    }
}

/// An entry for each revision whose start is known.
pub fn revisions(rollout: &Rollout) -> Vec<Entry> {
    let entry = |revision: &RevisionInfo| {
        let at = revision.began.or(rollout.workload.template_written().filter(|_| revision.current))?;
        let how = if revision.came_by_undo { "undo, as " } else { "" };
        let what = format!("{how}rev {}: {}", revision.number, revision.summary());
        let entry = Entry::of_workload(&rollout.workload, at, what, revision.author.as_ref());
        Some(match rollout.history.revisions().find(|before| before.number == revision.number - 1) {
            Some(before) => {
                Entry { detail: Detail::Templates([before.template.clone(), revision.template.clone()]), ..entry }
            }
            None => entry,
        })
    };
    rollout.history.revisions().filter_map(entry).collect()
}

pub(super) fn of(sources: &Sources, groups: &[Group], from: Time) -> Vec<Entry> {
    let Sources { workloads, past, reports, .. } = sources;
    let helm = past.iter().flat_map(|past| past.helm.values()).filter(|revision| revision.created >= Some(from));
    let mut releases: Vec<_> = helm.filter_map(of_helm).map(|entry| (Tool::Helm, entry)).collect();
    releases.extend(reports.iter().flat_map(|(name, report)| syncs(name, report)).map(|it| (Tool::ArgoCd, it)));
    let is_own = |manager: &str, at: Time| {
        let tool = Tool::of_manager(manager);
        let is_part =
            |(its, release): &(Tool, Entry)| Some(*its) == tool && (-SLACK..RELEASE_LASTS).contains(&(at - release.at));
        at >= from && !(tool.is_some() && releases.iter().any(is_part))
    };

    let mut entries = of_workloads(workloads, is_own);
    let events = past.iter().flat_map(|past| past.scalings.values());
    entries.extend(scalings(workloads, events).filter(|entry| is_own(&entry.by, entry.at)));
    let objects = past.iter().flat_map(|past| past.objects.values());
    let writes = objects.flat_map(|object| object.writes.iter().map(move |write| (write.at, (object, write))));
    let writes = newest(writes.filter(|(at, (_, write))| is_own(&write.manager, *at)));
    entries.extend(writes.filter_map(|(object, write)| edit(object, write, workloads)));
    entries.extend(troubles(groups, from));
    entries.extend(releases.into_iter().map(|(_, entry)| entry).filter(|entry| entry.at >= from));
    entries.sort_by(|a, b| (b.at, b.is_trouble, &a.object).cmp(&(a.at, a.is_trouble, &b.object)));
    entries
}

fn newest<T>(dated: impl Iterator<Item = (Time, T)>) -> impl Iterator<Item = T> {
    let mut dated: Vec<_> = dated.collect();
    dated.sort_by_key(|(at, _)| Reverse(*at));
    dated.into_iter().take(MOST_EDITS).map(|(_, item)| item)
}

fn of_helm(revision: &HelmRevision) -> Option<Entry> {
    let record = revision.record.as_ref();
    let numbers = record.map_or_else(|| format!("#{}", revision.number), |record| record.revisions());
    let how = match record {
        Some(record) if record.is_rollback => " undo",
        _ if revision.number == 1 => " installed",
        _ => "",
    };
    let status = if revision.status.succeeded() { String::new() } else { format!(" ({})", revision.status.word()) };
    let compared = record.filter(|record| record.from.is_some());
    let changes = compared.map(|record| format!(": {}", record.brief())).unwrap_or_default();
    let what = format!("{numbers}{how}{status}{changes}");
    let entry = Entry::of_release(&revision.release, revision.created?, what, Tool::Helm.manager().into());
    Some(Entry { detail: compared.map_or(entry.detail, |record| Detail::Record(record.clone())), ..entry })
}

fn syncs(name: &ReleaseName, report: &ReleaseReport) -> Vec<Entry> {
    let Some(watched) = &report.application else { return Vec::new() };
    let by = |user: &Name| if user.is_empty() { Tool::ArgoCd.manager().into() } else { user.clone() };
    let history = commits::history(watched, &report.members);
    let finished = history.iter().filter_map(|synced| {
        let what = format!("synced {}: {}", synced.entry.commits, synced.summary);
        let what = what.trim_end_matches([':', ' ']).into();
        Some(Entry::of_release(name, synced.began()?, what, by(&synced.entry.initiated_by.username)))
    });
    // A sync that has not succeeded is in no history.
    let last = watched.application.last_sync().filter(|sync| sync.phase.is_running() || sync.phase.has_failed());
    let unfinished = last.and_then(|sync| {
        let what = format!("sync of {} ({})", sync.commits(), sync.phase.word());
        Some(Entry::of_release(name, sync.started_at?.0, what, by(&sync.operation.initiated_by.username)))
    });
    finished.chain(unfinished).collect()
}

/// A workload whose revisions have not been read has an entry from its metadata alone.
fn of_workloads(workloads: &Workloads, is_own: impl Fn(&str, Time) -> bool) -> Vec<Entry> {
    let read = workloads.all.values().flat_map(|listed| {
        // Only a workload's latest revisions have a known writer. The others are taken for its release's.
        let tool = listed.release.as_ref().map_or("", |release| release.tool.manager());
        let is_own = &is_own;
        listed.revisions.iter().flatten().filter(move |it| is_own(if it.by.is_empty() { tool } else { &it.by }, it.at))
    });
    let unread = workloads.all.values().filter(|listed| listed.revisions.is_none() && listed.workload.run.is_none());
    let unread = unread.filter_map(|Listed { workload, .. }| {
        let writer = last_writer(&workload.writers, Area::Template).filter(|it| is_own(&it.manager, it.at))?;
        Some((writer.at, (workload, writer)))
    });
    let unread = newest(unread).map(|(workload, writer)| {
        let verb = if writer.at - workload.created <= SLACK { "created" } else { "changed" };
        let what = format!("{verb}: {}", workload.template.short_images());
        Entry::of_workload(workload, writer.at, what, Some(&writer.manager))
    });
    read.cloned().chain(unread).collect()
}

/// A write to `scale` leaves no time. The controller's events have one, and those after a rollout are scaling.
fn scalings<'a>(workloads: &'a Workloads, events: impl Iterator<Item = &'a Scaling>) -> impl Iterator<Item = Entry> {
    let is_scaling = |event: &&Scaling| {
        let workload = workloads.all.get(&event.workload).map(|listed| &listed.workload);
        let finished =
            workload.filter(|it| it.completed_revision.is_some()).and_then(|it| it.conditions.get("Progressing"));
        let is_same = |seen: &Scaling| {
            (&seen.workload, seen.to) == (&event.workload, event.to) && (seen.at - event.at).abs() <= SLACK * 5
        };
        finished.is_some_and(|finished| event.at > finished.updated) && !workloads.scalings.iter().any(is_same)
    };
    let all = events.filter(is_scaling).chain(&workloads.scalings).map(|scaling| (scaling.at, scaling));
    newest(all).filter_map(|Scaling { workload, at, from, to }| {
        let workload = &workloads.all.get(workload)?.workload;
        let what = from.map_or_else(|| format!("scaled to {to}"), |from| format!("scaled {from} → {to}"));
        let writer = last_writer(&workload.writers, Area::Replicas).filter(|_| workload.replicas == *to);
        Some(Entry::of_workload(workload, *at, what, writer.map(|writer| &writer.manager)))
    })
}

/// None for new config that nothing reads.
fn edit(object: &Edited, write: &Written, workloads: &Workloads) -> Option<Entry> {
    let Edited { id, selector, backends, .. } = object;
    let beside = workloads.all.values().map(|listed| &listed.workload);
    let beside = beside.filter(|workload| workload.run.is_none() && workload.target.namespace == id.namespace);
    let those = |test: &dyn Fn(&Template) -> bool| -> Vec<_> {
        beside.clone().filter(|workload| test(&workload.template)).map(|it| it.target.reference()).collect()
    };
    let config = [(ConfigKind::ConfigMap, "ConfigMap"), (ConfigKind::Secret, "Secret")];
    let config = config.into_iter().find(|(_, kind)| id.kind == *kind).map(|(kind, _)| kind);
    let is_new = write.at - object.created <= SLACK;
    let reach = match config {
        Some(kind) => match those(&|it| config::used_by(it).iter().any(|it| it.kind == kind && it.name == id.name)) {
            readers if readers.is_empty() && is_new => return None,
            readers if readers.is_empty() => "; no workload reads it".into(),
            readers => format!("; read by {}", some_of(readers)),
        },
        None if !backends.is_empty() => {
            format!("; sends to {}", some_of(backends.iter().map(|it| format!("svc/{it}"))))
        }
        None if selector.is_empty() => String::new(),
        None => match those(&|it| selector.iter().all(|(key, value)| it.labels.get(key) == Some(value))) {
            selected if selected.is_empty() => "; selects no workload".into(),
            selected => format!("; sends to {}", some_of(selected)),
        },
    };
    let made_it = object.writes.iter().all(|other| other.manager == write.manager) && write.keys.len() > 1;
    let what = match write.keys.as_slice() {
        _ if is_new => format!("created{reach}"),
        keys if made_it || keys.is_empty() || keys.len() > MOST_KEYS => format!("edited{reach}"),
        keys => format!("edited {}{reach}", keys.join(", ")),
    };
    Some(Entry {
        at: write.at,
        namespace: id.namespace.clone(),
        object: id.reference().into(),
        what,
        by: write.manager.clone(),
        is_trouble: false,
        detail: Detail::Edit(id.clone()),
    })
}

/// The members that are in trouble, or else the release itself.
fn troubles(groups: &[Group], from: Time) -> impl Iterator<Item = Entry> {
    let rows = groups.iter().flat_map(|Group { row, members }| {
        let is_told = members.iter().any(|member| member.state.troubled());
        members.iter().chain((!is_told).then_some(row))
    });
    let began = rows.filter(|row| row.state.troubled()).filter_map(move |row| row.began().map(|at| (at, (at, row))));
    newest(began.filter(move |(at, _)| *at >= from)).map(|(at, row)| Entry {
        at,
        namespace: row.namespace.clone(),
        object: row.name.clone(),
        what: row.cause.map_or_else(|| row.word(), |code| format!("{}: {code}", row.word())),
        by: Name::default(),
        is_trouble: true,
        detail: Detail::Screen(row.opens.clone()),
    })
}
