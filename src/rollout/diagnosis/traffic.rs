//! The Services in front of a workload, and whose pods they send to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use chrono::TimeDelta;

use crate::rollout::model::change::Feed;
use crate::rollout::model::service::{Endpoint, Mismatch, Service};
use crate::rollout::model::template::Template;
use crate::rollout::model::{Revision, RevisionNumber, Workload};
use crate::rollout::tracker::{Health, RevisionPods, Snapshot};
use crate::rollout::{Count, Name, Tracker};

/// Each costs a watch of its EndpointSlices.
const MOST_SERVICES: usize = 16;
/// A revision that ran this shortly before the current one still counts as served, so that a restart or a failed fix
/// does not make an empty Service look like an abandoned one.
const RECENT: TimeDelta = TimeDelta::hours(1);
/// How long after a Service is written its EndpointSlices may still list the pods that it selected before.
const ENDPOINTS_LAG: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// False where the Services are loading, forbidden, or not in the recording.
    pub known: bool,
    /// Those that the release cuts off come first.
    pub services: Vec<ServiceTraffic>,
    pub needs: BTreeSet<Feed>,
    /// What has to be read before the rollout can be called good, in a sentence.
    pub awaited: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ServiceTraffic {
    pub service: Arc<Service>,
    /// The newest recent revision that it sent to, and why it cannot send to the workload's template.
    pub lost: Option<(Arc<Revision>, Mismatch)>,
    /// It comes with the workload, which has replicas, and cannot send to its template.
    pub is_own_and_misses: bool,
    /// None while its EndpointSlices are loading or forbidden.
    pub endpoints: Option<Endpoints>,
}

#[derive(Clone, Debug, Default)]
pub struct Endpoints {
    pub ready: BTreeMap<RevisionNumber, Count>,
    /// Terminating and still serving. They get requests only while none is ready.
    pub terminating: Count,
    /// Listed as ready, though they lack the port.
    pub without_port: Count,
    /// The names of the ready pods that belong to something else.
    pub others: Vec<Name>,
    /// It lists a pod of something else, ready or not.
    pub lists_others: bool,
    /// The Service's ports that pods of the current revision are seen to have, if it lists any of them.
    pub current_ports: Option<BTreeSet<Name>>,
}

/// What can be asked for before the revisions and pods have loaded, so that a verdict need not wait for it afterwards.
pub fn early_feeds(tracker: &Tracker) -> BTreeSet<Feed> {
    let related = |service: &&Arc<Service>| tracker.workload.as_ref().is_some_and(|it| is_meant_for(service, it));
    let services = tracker.services.values().filter(related).take(MOST_SERVICES);
    let slices = services.map(|service| Feed::Endpoints(service.name.clone()));
    slices.chain(tracker.feeds.has_begun(&Feed::Services).then_some(Feed::Services)).collect()
}

fn is_meant_for(service: &Service, workload: &Workload) -> bool {
    let suffix = service.name.strip_prefix(workload.target.name.as_str());
    service.selects(&workload.template)
        || (matches!(suffix, Some("" | "-service" | "-svc")) && !service.selector.is_empty())
}

fn is_read(tracker: &Tracker, feed: &Feed) -> bool {
    tracker.feeds.loaded(feed) && !matches!(tracker.feeds.health(feed), Health::Denied(_))
}

/// Why a feed has been neither read nor refused.
fn awaiting(tracker: &Tracker, feed: &Feed) -> Option<String> {
    match tracker.feeds.health(feed) {
        _ if tracker.feeds.loaded(feed) => None,
        Health::Live | Health::Denied(_) => None,
        Health::Loading => Some(format!("Reading the {}.", feed.noun())),
        Health::Broken(outage) => Some(format!("The {} could not be read yet: {}", feed.noun(), outage.why)),
    }
}

impl Traffic {
    pub fn new(tracker: &Tracker, snapshot: &Snapshot) -> Self {
        // An older recording holds no Services, and is judged without them.
        if !tracker.feeds.has_begun(&Feed::Services) {
            return Self::default();
        }
        let known = is_read(tracker, &Feed::Services);
        let mut services = if known && !tracker.services.is_empty() { related(tracker, snapshot) } else { Vec::new() };
        let mut needs = BTreeSet::from([Feed::Services]);
        let mut awaited = awaiting(tracker, &Feed::Services);
        for traffic in &mut services {
            let feed = Feed::Endpoints(traffic.service.name.clone());
            let was_suspect = traffic.is_suspect();
            if is_read(tracker, &feed) && snapshot.pods_known {
                traffic.read_endpoints(tracker, snapshot);
                let Service { name, written, .. } = &*traffic.service;
                let is_fresh = written.is_some_and(|written| (snapshot.now - written).abs() < ENDPOINTS_LAG);
                if was_suspect && !traffic.is_suspect() && is_fresh {
                    awaited.get_or_insert(format!("Service {name} has just changed. Waiting for its endpoints."));
                }
            } else if was_suspect && awaited.is_none() {
                awaited = awaiting(tracker, &feed);
            }
            needs.insert(feed);
        }
        // The idle half of a blue-green pair may have the Service's name, and nothing else to do with it.
        services.retain(|it| it.lost.is_some() || it.service.selects(&snapshot.workload.template) || it.is_empty());
        Self { known, services, needs, awaited }
    }

    /// Whether a revision had the fault that leaves a Service empty: an earlier one was served, and it is not.
    pub fn was_cut_off(&self, snapshot: &Snapshot, revision: &Revision) -> bool {
        let mut services = self.services.iter().filter(|traffic| traffic.depends_on_workload()).peekable();
        if services.peek().is_none() {
            return false;
        }
        let ran_before =
            |other: &&RevisionPods| other.formerly.iter().chain([&other.number]).any(|it| *it < revision.number);
        let earlier: Vec<_> = recent(snapshot).into_iter().chain(snapshot.current()).filter(ran_before).collect();
        services.any(|it| earlier.iter().any(|old| it.service.mismatch(&old.template, &revision.template).is_some()))
    }

    /// A Service that was edited to suit the new pods, none of which is Ready, and so misses the old ones that are.
    pub fn ahead_of_pods(&self, snapshot: &Snapshot) -> Option<&Service> {
        let began = snapshot.began()?;
        let none_is_ready = snapshot.current()?.counts.available == 0 && snapshot.available() > 0;
        let is_ahead = |traffic: &&ServiceTraffic| {
            let service = &traffic.service;
            let was_edited = service.created < began && service.written > Some(service.created);
            let serving = || snapshot.old().filter(|old| old.counts.available > 0);
            was_edited
                && traffic.is_empty()
                && service.sends_to(&snapshot.workload.template)
                && serving().next().is_some()
                && serving().all(|old| service.misses(&old.template))
        };
        self.services.iter().filter(|_| none_is_ready).find(is_ahead).map(|traffic| &*traffic.service)
    }

    /// The Services that send to `now`'s pods and would be left empty by `then`'s.
    pub fn emptied_by(&self, now: &Template, then: &Template) -> Vec<&Name> {
        let emptied = |it: &&ServiceTraffic| it.depends_on_workload() && it.service.mismatch(now, then).is_some();
        self.services.iter().filter(emptied).map(|traffic| &traffic.service.name).collect()
    }
}

/// The old revisions that a Service may have been serving when this release began, newest first.
fn recent(snapshot: &Snapshot) -> Vec<&RevisionPods> {
    let began = snapshot.began().or(snapshot.current().map(|current| current.created)).unwrap_or(snapshot.now);
    let previous = snapshot.previous().map(|previous| &previous.uid);
    // A ControllerRevision does not say when it lost its pods, so the next revision's creation stands for that.
    let replaced_at = |old: &RevisionPods| {
        let next = || snapshot.revisions.iter().find(|next| old.number.checked_add(1) == Some(next.number));
        old.resized.or_else(|| Some(next()?.created))
    };
    let is_recent = |old: &&RevisionPods| {
        Some(&old.uid) == previous || old.counts.active() > 0 || replaced_at(old).is_some_and(|at| began - at < RECENT)
    };
    let mut recent: Vec<_> = snapshot.old().filter(is_recent).collect();
    recent.sort_by_key(|old| Reverse(old.number));
    recent
}

fn related(tracker: &Tracker, snapshot: &Snapshot) -> Vec<ServiceTraffic> {
    let recent = recent(snapshot);
    let relate = |service: &Arc<Service>| {
        let written = snapshot.workload.promotion.as_ref().map(|promotion| Arc::new(promotion.as_written(service)));
        let service = written.as_ref().unwrap_or(service);
        let ran_beside = |old: &&&RevisionPods| {
            old.counts.active() > 0 || old.resized.is_none_or(|emptied| service.created <= emptied)
        };
        let mismatch = |old: &&RevisionPods| {
            Some((old.object.clone(), service.mismatch(&old.template, &snapshot.workload.template)?))
        };
        let lost = recent.iter().filter(ran_beside).find_map(mismatch);
        let workload = &snapshot.workload;
        let is_own = tracker
            .own_services
            .as_ref()
            .map_or_else(|| service.comes_with(workload), |own| own.contains(&service.name));
        let is_own_and_misses = is_own && workload.replicas > 0 && service.misses(&workload.template);
        let is_related = lost.is_some() || is_own_and_misses || is_meant_for(service, workload);
        is_related.then(|| ServiceTraffic { service: service.clone(), lost, is_own_and_misses, endpoints: None })
    };
    let mut services: Vec<_> = tracker.services.values().filter_map(relate).collect();
    services.sort_by_cached_key(|traffic| {
        (traffic.lost.is_none(), !traffic.is_own_and_misses, traffic.service.name.clone())
    });
    services.truncate(MOST_SERVICES);
    services
}

enum Owner<'a> {
    Revision(&'a RevisionPods),
    /// A pod with the workload's name that is not known: it has just come, or just gone.
    Unknown,
    Other,
}

/// Pods and EndpointSlices come by different watches, so an endpoint may name a pod that is not known.
fn owner<'a>(tracker: &Tracker, snapshot: &'a Snapshot, endpoint: &Endpoint) -> Owner<'a> {
    if let Some(pod) = tracker.pods.get(&endpoint.pod) {
        return snapshot.revision_of_pod(pod).map_or(Owner::Other, Owner::Revision);
    }
    let name = endpoint.pod_name.as_str();
    let prefix = name.rsplit_once('-').map_or(name, |(prefix, _)| prefix);
    // The longest names have lost the end of their prefix.
    let is_cut = name.len() >= 63 && tracker.may_be_ours(name);
    match snapshot.revisions.iter().find(|revision| revision.name == prefix) {
        Some(revision) => Owner::Revision(revision),
        None if is_cut || prefix == snapshot.workload.target.name => Owner::Unknown,
        None => Owner::Other,
    }
}

impl ServiceTraffic {
    /// It cannot send to the template, and its endpoints have not shown otherwise.
    fn is_suspect(&self) -> bool {
        self.lost.is_some() || self.is_own_and_misses
    }

    fn read_endpoints(&mut self, tracker: &Tracker, snapshot: &Snapshot) {
        let mut counts = Endpoints::default();
        let mut reaches_current = false;
        // A pod is listed once for each address family.
        let mut seen = HashSet::new();
        for slice in tracker.endpoint_slices.values().filter(|slice| slice.service == self.service.name) {
            let has_port = match &self.lost {
                Some((_, Mismatch::NamedPort(port))) => slice.ports.contains(&port.name),
                _ => !slice.ports.is_empty() || self.service.ports.is_empty(),
            };
            for endpoint in slice.endpoints.iter().filter(|it| it.pod.0.is_empty() || seen.insert(&it.pod)) {
                let owner = owner(tracker, snapshot, endpoint);
                counts.lists_others |= !matches!(owner, Owner::Revision(_));
                if matches!(owner, Owner::Revision(revision) if revision.current) {
                    counts.current_ports.get_or_insert_default().extend(slice.ports.iter().cloned());
                    reaches_current |= has_port;
                }
                match owner {
                    _ if endpoint.terminating => counts.terminating += Count::from(endpoint.serving && has_port),
                    _ if !endpoint.ready => {}
                    _ if !has_port => counts.without_port += 1,
                    Owner::Revision(revision) => *counts.ready.entry(revision.number).or_default() += 1,
                    Owner::Other => counts.others.push(endpoint.pod_name.clone()),
                    Owner::Unknown => {}
                }
            }
        }
        // Admission or an operator gives the pods what their template lacks.
        if reaches_current {
            self.lost = None;
            self.is_own_and_misses = false;
        }
        counts.others.sort();
        self.endpoints = Some(counts);
    }

    /// It is known to have nothing to send to but this workload's pods.
    pub fn depends_on_workload(&self) -> bool {
        self.service.balances_requests() && self.endpoints.as_ref().is_some_and(|it| it.others.is_empty())
    }

    /// It is known to have no ready endpoint.
    pub fn is_empty(&self) -> bool {
        self.endpoints.as_ref().is_some_and(|it| it.ready.is_empty() && it.others.is_empty())
    }

    /// It comes with the workload, and has no pod at all to send to.
    pub fn is_broken(&self) -> bool {
        self.is_own_and_misses && self.is_empty() && self.endpoints.as_ref().is_some_and(|it| !it.lists_others)
    }

    /// `3 ready in rev 7, 1 in rev 6, 1 terminating`.
    pub fn describe(&self) -> String {
        let Some(endpoints) = &self.endpoints else { return "endpoints not read".into() };
        let revisions = endpoints.ready.iter().rev().map(|(number, pods)| (*pods, format!("in rev {number}")));
        let others = (!endpoints.others.is_empty()).then(|| (endpoints.others.len() as Count, "elsewhere".into()));
        let part = |(at, (pods, place))| format!("{pods} {}{place}", if at == 0 { "ready " } else { "" });
        let mut parts: Vec<_> = revisions.chain(others).enumerate().map(part).collect();
        if parts.is_empty() {
            parts.push("no ready endpoints".into());
        }
        for (pods, words) in [(endpoints.without_port, "without the port"), (endpoints.terminating, "terminating")] {
            parts.extend((pods > 0).then(|| format!("{pods} {words}")));
        }
        parts.join(", ")
    }

    /// `tier=front`: what it selects and the template lacks.
    pub fn missing_labels(&self, template: &Template) -> String {
        let labels = self.service.unmatched(template).map(|(key, value)| format!("{key}={value}"));
        labels.collect::<Vec<_>>().join(",")
    }
}
