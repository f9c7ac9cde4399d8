//! All the releases of a namespace or of the cluster, by harm, and what has changed there.

mod listed;
mod row;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::TimeDelta;

pub use listed::{Listed, Workloads};
pub use row::{Row, Screen};
pub use timeline::{Detail, Entry, revisions};

use super::release::{ReleaseReport, needs_its_release};
use crate::rollout::model::edited::{HelmRevision, Past};
use crate::rollout::model::release::{ReleaseName, Status, Tool};
use crate::rollout::model::{ObjectId, Workload};
use crate::rollout::tracker::{Freshness, Health};
use crate::rollout::{Time, Uid};

/// For how long a Job that has failed is listed.
const FAILED_JOBS_STAY: TimeDelta = TimeDelta::hours(24);

#[derive(Clone, Debug)]
pub struct OverviewReport {
    pub now: Time,
    /// Those that do most harm first.
    pub groups: Vec<Group>,
    /// Newest first. None where it was not asked for.
    pub timeline: Option<Vec<Entry>>,
    pub health: Health,
    pub freshness: Freshness,
    /// What the rows leave out, and what the timeline does, each in a sentence.
    pub not_checked: Option<String>,
    pub not_in_timeline: Option<String>,
}

/// A release with its members, or a workload that belongs to none.
#[derive(Clone, Debug)]
pub struct Group {
    pub row: Arc<Row>,
    /// The worst first.
    pub members: Vec<Arc<Row>>,
}

/// What an overview is made from.
pub struct Sources<'a> {
    pub workloads: &'a Workloads,
    /// None for a plain list of workloads, which has no releases.
    pub past: Option<&'a Past>,
    /// The releases that have been read in full.
    pub reports: BTreeMap<&'a ReleaseName, &'a ReleaseReport>,
    /// How far back the timeline goes.
    pub since: Option<TimeDelta>,
    pub now: Time,
}

/// A Job that has succeeded, or that failed long ago.
pub fn is_over(workload: &Workload, now: Time) -> bool {
    workload.run.as_ref().is_some_and(|run| {
        run.completed.is_some() || run.failure.as_ref().is_some_and(|failure| now - failure.since > FAILED_JOBS_STAY)
    })
}

/// What is known of a release before it has been read.
#[derive(Default)]
pub struct Glance<'a> {
    pub members: Vec<&'a Listed>,
    pub latest: Option<&'a HelmRevision>,
}

/// Every release that a workload or one of Helm's records names.
pub fn releases<'a>(workloads: &'a Workloads, past: &'a Past) -> BTreeMap<&'a ReleaseName, Glance<'a>> {
    let mut releases = BTreeMap::<_, Glance>::new();
    for listed in workloads.all.values() {
        if let Some(release) = &listed.release {
            releases.entry(release).or_default().members.push(listed);
        }
    }
    for revision in past.helm.values() {
        let latest = &mut releases.entry(&revision.release).or_default().latest;
        *latest = latest.filter(|latest| latest.number > revision.number).or(Some(revision));
    }
    releases.retain(|_, it| !it.members.is_empty() || it.latest.is_some_and(|it| it.status != Status::Uninstalled));
    releases
}

impl OverviewReport {
    pub fn new(sources: &Sources) -> Self {
        let Sources { workloads, past, reports, now, .. } = sources;
        let successes = last_successes(workloads);
        let is_shown = |listed: &&Listed| is_shown(listed, &successes, past.is_some_and(Past::knows_helm));
        let mut groups = Vec::new();
        for (name, glance) in past.map(|past| releases(workloads, past)).unwrap_or_default() {
            let report = reports.get(name).copied();
            let glanced = || glance.members.iter().copied().filter(is_shown).map(|it| it.row.clone()).collect();
            let mut members = report.map_or_else(glanced, |report| members(name, report, &glance));
            members.sort_by(|a, b| (a.urgency, &a.name).cmp(&(b.urgency, &b.name)));
            groups.push(Group { row: Row::of_release(name, &members, glance.latest, report).into(), members });
        }
        let members = reports.values().flat_map(|report| &report.members);
        let members: BTreeSet<_> = members.map(|member| &member.row.target).collect();
        let is_alone =
            |it: &&Listed| past.is_none() || (it.release.is_none() && !members.contains(&it.workload.target));
        let alone = workloads.all.values().filter(is_alone).filter(is_shown);
        groups.extend(alone.map(|listed| Group { row: listed.row.clone(), members: Vec::new() }));
        groups.sort_by(|Group { row: a, .. }, Group { row: b, .. }| {
            (a.urgency, &a.namespace, &a.name).cmp(&(b.urgency, &b.namespace, &b.name))
        });
        let unread = past.map(|past| Vec::from_iter(past.unread.iter().copied())).unwrap_or_default();
        Self {
            now: *now,
            timeline: sources.since.map(|since| timeline::of(sources, &groups, *now - since)),
            groups,
            health: workloads.health.clone(),
            freshness: workloads.freshness(),
            not_checked: workloads.not_checked().or_else(|| helm_not_checked(sources)),
            not_in_timeline: (!unread.is_empty()).then(|| format!("Could not list {}.", unread.join(", "))),
        }
    }
}

fn helm_not_checked(Sources { workloads, past, .. }: &Sources) -> Option<String> {
    let has_helm = || workloads.all.values().flat_map(|it| &it.release).any(|release| release.tool == Tool::Helm);
    (past.is_some_and(|past| past.unread.contains("secrets")) && has_helm())
        .then(|| "Not checked: Helm's records are Secrets, which could not be listed.".into())
}

/// For each owner of Jobs, such as a CronJob, when its latest Job that succeeded was made.
fn last_successes(workloads: &Workloads) -> BTreeMap<&Uid, Time> {
    let mut last = BTreeMap::new();
    for Listed { workload, .. } in workloads.all.values() {
        if let Some((owner, _)) = workload.owner.as_ref().zip(workload.run.as_ref().and_then(|run| run.completed)) {
            let made = last.entry(&owner.uid).or_insert(workload.created);
            *made = workload.created.max(*made);
        }
    }
    last
}

/// A Job is shown only while it is in trouble, and no later run has succeeded. Helm's records tell of their own hooks.
fn is_shown(Listed { workload, row, .. }: &Listed, successes: &BTreeMap<&Uid, Time>, knows_helm: bool) -> bool {
    let success = || successes.get(&workload.owner.as_ref()?.uid);
    workload.run.is_none()
        || (row.state.troubled()
            && success().is_none_or(|made| *made < workload.created)
            && !(knows_helm && workload.annotations.contains_key("helm.sh/hook")))
}

fn members(name: &ReleaseName, report: &ReleaseReport, glance: &Glance) -> Vec<Arc<Row>> {
    let workloads = report.members.iter().filter(|member| member.counts).map(|member| {
        // Only the list compares the logs of two revisions.
        let warning = glance.members.iter().find(|it| it.row.warns && ObjectId::from(&it.workload.target) == member.id);
        let mut row = match warning.filter(|_| !member.row.state.troubled()) {
            Some(listed) => Row::clone(&listed.row),
            None => Row::of_workload(&member.row),
        };
        let with_record = member.report.sure().zip(report.record.as_ref());
        let is_enough = member.hook.is_none()
            && report.application.is_none()
            && with_record.is_some_and(|(rollout, record)| !needs_its_release(rollout, Some(record)));
        row.undone_with = (!is_enough).then(|| Screen::Release(name.clone()));
        if !member.is_present() {
            row.opens = Screen::Release(name.clone());
        }
        row
    });
    let objects = report.objects.objects.iter().filter(|object| object.needs_attention());
    workloads.chain(objects.map(|object| Row::of_object(name, object))).map(Arc::new).collect()
}
