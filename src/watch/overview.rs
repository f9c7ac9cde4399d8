//! Feeds the first screen: the list of workloads, the namespace's past, and the releases that are read in full.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::{FutureExt, LocalBoxFuture};
use futures::stream::{FuturesUnordered, StreamExt};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::list::{Listing, watch_rows};
use super::owner::{Argo, Helm};
use super::{Owner, Supervisor};
use crate::cluster::{Link, application, past};
use crate::helm::ReleaseId;
use crate::rollout::Time;
use crate::rollout::model::application::Clue;
use crate::rollout::model::edited::Past;
use crate::rollout::model::release::{ReleaseName, Tool};
use crate::rollout::model::{ObjectId, Workload};
use crate::rollout::report::overview::{self, Glance, OverviewReport, Sources, Workloads};
use crate::rollout::tracker::{Freshness, Health};

/// So many releases are read in full. The others are judged by their workloads and by Helm's status.
const MOST_RELEASES: usize = 20;
/// Releases with no sign of trouble or change are read only as far as they have so many workloads in all.
const MOST_CALM_WORKLOADS: usize = 100;

type Opened = (ReleaseName, Option<Arc<dyn Owner>>);

pub struct Overview {
    link: Link,
    listing: Listing,
    workloads: watch::Receiver<Workloads>,
    past: Option<watch::Receiver<Past>>,
    /// Dropping it stops the watches of the past.
    _following: JoinSet<()>,
    /// None while its owner is looked for, and for good if none is found.
    releases: BTreeMap<ReleaseName, Option<Supervisor>>,
    opening: FuturesUnordered<LocalBoxFuture<'static, Opened>>,
}

impl Overview {
    pub fn new(link: &Link, listing: &Listing) -> Self {
        let (workloads, mut following) = (watch_rows(link, listing), JoinSet::new());
        let past = listing.is_whole().then(|| {
            let (link, namespace, mut workloads) =
                (link.with_new_watches(), listing.namespace.clone(), workloads.clone());
            let (sender, past) = watch::channel(past::unread(namespace.as_deref(), listing.since.is_some()));
            let since = listing.since;
            following.spawn(async move {
                // The rows come first, and their replies have set the clock.
                drop(workloads.wait_for(|workloads| workloads.health == Health::Live).await);
                past::follow(&link, namespace.as_deref(), since.map(|since| link.clock.now() - since), &sender).await;
            });
            past
        });
        Self {
            link: link.with_new_watches(),
            listing: listing.clone(),
            workloads,
            past,
            _following: following,
            releases: BTreeMap::new(),
            opening: FuturesUnordered::new(),
        }
    }

    /// Waits for a change. Safe to cancel.
    pub async fn advance(&mut self) {
        let mut releases: FuturesUnordered<_> = self.releases.values_mut().flatten().map(Supervisor::advance).collect();
        let past = futures::future::OptionFuture::from(self.past.as_mut().map(watch::Receiver::changed));
        let opened = tokio::select! {
            Ok(()) = self.workloads.changed() => None,
            Some(Ok(())) = past => None,
            Some(()) = releases.next() => None,
            Some(opened) = self.opening.next() => Some(opened),
            else => std::future::pending().await,
        };
        drop(releases);
        if let Some((name, Some(owner))) = opened
            && let Some(release) = self.releases.get_mut(&name)
        {
            *release = Some(Supervisor::new(&self.link, owner, None, |driver| driver));
        }
    }

    /// Also tells whether all that it rests on has been read.
    pub fn report(&mut self) -> (OverviewReport, bool) {
        self.choose_releases();
        let followed = self.releases.iter_mut().filter_map(|(name, it)| Some((name, it.as_mut()?.report())));
        let reports: Vec<_> = followed.collect();
        let (workloads, past) = (self.workloads.borrow(), self.past.as_ref().map(watch::Receiver::borrow));
        let is_settled = workloads.is_settled()
            && past.as_ref().is_none_or(|past| past.loading.is_empty())
            && self.opening.is_empty()
            && reports.iter().all(|(_, report)| report.is_answered());
        let live = reports.iter().filter(|(_, report)| report.freshness == Freshness::Live);
        let sources = Sources {
            workloads: &workloads,
            past: past.as_deref(),
            reports: live.map(|(name, report)| (*name, report)).collect(),
            since: self.listing.since.filter(|_| past.is_some()),
            now: self.link.clock.now(),
        };
        (OverviewReport::new(&sources), is_settled)
    }

    /// None unless it is being read in full.
    pub fn release(&mut self, name: &ReleaseName) -> Option<&mut Supervisor> {
        self.releases.get_mut(name)?.as_mut()
    }

    /// One of a release's workloads, by which its owner can be found.
    pub fn member_of(&self, release: &ReleaseName) -> Option<Arc<Workload>> {
        let workloads = self.workloads.borrow();
        workloads.all.values().find(|it| it.release.as_ref() == Some(release)).map(|it| it.workload.clone())
    }

    /// Those in trouble come first, and then those that were changed last.
    fn choose_releases(&mut self) {
        let (workloads, Some(past)) = (self.workloads.borrow(), self.past.as_ref().map(watch::Receiver::borrow)) else {
            return;
        };
        if !workloads.loading.is_empty() {
            return;
        }
        let from = self.link.clock.now() - self.listing.since.unwrap_or(chrono::TimeDelta::hours(1));
        let mut releases: Vec<_> = overview::releases(&workloads, &past).into_iter().collect();
        releases.retain(|(name, _)| name.tool != Tool::Helm || past.knows_helm());
        releases.sort_by_cached_key(|(_, glance)| Reverse((is_in_trouble(glance), changed(glance))));
        let mut room = if self.listing.namespace.is_some() { MOST_CALM_WORKLOADS } else { 0 };
        releases.retain(|(_, glance)| {
            is_in_trouble(glance) || changed(glance) >= Some(from) || {
                room = room.saturating_sub(glance.members.len());
                room > 0
            }
        });
        releases.truncate(MOST_RELEASES);

        self.releases.retain(|name, _| releases.iter().any(|(chosen, _)| *chosen == name));
        for (name, glance) in releases {
            self.releases.entry(name.clone()).or_insert_with(|| {
                let (link, name) = (self.link.clone(), name.clone());
                let member = glance.members.first().map(|listed| listed.workload.clone());
                let opened = async move { (name.clone(), owner(&link, &name, member.as_deref()).await.ok()) };
                self.opening.push(opened.boxed_local());
                None
            });
        }
    }
}

fn is_in_trouble(glance: &Glance) -> bool {
    glance.members.iter().any(|member| member.row.state.troubled())
        || glance.latest.is_some_and(|latest| !latest.status.succeeded())
}

fn changed(glance: &Glance) -> Option<Time> {
    let written = glance.members.iter().filter_map(|member| member.workload.template_written());
    written.max().max(glance.latest.and_then(|latest| latest.created))
}

/// `member` is one of the release's workloads, if it has any.
pub async fn owner(link: &Link, release: &ReleaseName, member: Option<&Workload>) -> anyhow::Result<Arc<dyn Owner>> {
    if release.tool == Tool::Helm {
        let flux_namespace = member.and_then(|member| member.labels.get("helm.toolkit.fluxcd.io/namespace"));
        let id = ReleaseId::new(&release.namespace, &release.name);
        return Ok(Arc::new(Helm(ReleaseId { flux_namespace: flux_namespace.map(ToString::to_string), ..id })));
    }
    let mut found = None;
    if let Some((member, clue)) = member.and_then(|member| Some((member, Clue::of_workload(member)?))) {
        found = application::find(&link.client, &clue, &ObjectId::from(&member.target)).await?;
    }
    // An Application for another cluster may list a workload of the same name.
    match found.filter(|app| app.spec.destination.is_local()) {
        Some(app) => Ok(Arc::new(Argo::at(link.clone(), app.id()).await?)),
        None => anyhow::bail!("{release} is not in this cluster; open it with the --context that Argo CD runs in"),
    }
}
