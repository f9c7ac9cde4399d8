//! Feeds the list of workloads: one watch for each kind, and a closer look at only those that are not plainly well.

mod look;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use futures::future::{join, join_all};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::Driver;
use crate::cluster::{Link, follow_all, follow_listed, follow_services};
use crate::rollout::Uid;
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::change::Update;
use crate::rollout::model::edited::Scaling;
use crate::rollout::model::release::ReleaseName;
use crate::rollout::model::service::Service;
use crate::rollout::model::{Kind, Workload};
use crate::rollout::report::list::{WorkloadRow, may_have_left, plainly_complete};
use crate::rollout::report::overview::{self, Listed, Row, Workloads};
use crate::rollout::tracker::Health;
use crate::source::Object;
use crate::source::objects::service;
use look::Look;

/// How long the first rows wait for the Services.
const SERVICES_PATIENCE: Duration = Duration::from_secs(2);
/// Updates in flight. A full queue slows the watches down instead of growing.
const QUEUE: usize = 256;
/// How many workloads that look well get a closer look because they have just been changed.
const MOST_LATEST: usize = 20;
const MOST_SCALINGS: usize = 200;

/// Which workloads the list shows.
#[derive(Clone)]
pub struct Listing {
    pub kinds: Vec<Kind>,
    /// None for all of them.
    pub namespace: Option<String>,
    pub labels: String,
    /// How far back the timeline goes. None for no timeline.
    pub since: Option<TimeDelta>,
    /// Somebody stays to see whether a new revision logs more errors.
    pub samples_logs: bool,
}

impl Listing {
    /// It leaves no workload out, so releases can be judged.
    pub fn is_whole(&self) -> bool {
        self.labels.is_empty() && self.kinds == Kind::ALL
    }
}

/// Runs until the receiver is dropped. The list is as healthy as the watch of its first kind.
pub fn watch_rows(link: &Link, listing: &Listing) -> watch::Receiver<Workloads> {
    let Listing { kinds, namespace, labels, since, samples_logs } = listing.clone();
    let kinds = if listing.is_whole() { Kind::KNOWN.into() } else { kinds };
    let (shown, receiver) =
        watch::channel(Workloads { loading: kinds.iter().copied().collect(), ..Workloads::default() });
    // The list's wide watches end with it, and do not stay on for the one workload that is opened next.
    let link = link.with_new_watches();
    let rows = Rows {
        first_kind: kinds.first().copied().unwrap_or_default(),
        since,
        samples_logs,
        link: link.clone(),
        shown: shown.clone(),
        tasks: JoinSet::new(),
        followed: Arc::default(),
        workloads: HashMap::new(),
        services: HashMap::new(),
    };
    tokio::spawn(async move {
        let (workload_sender, workloads) = mpsc::channel(QUEUE);
        let (service_sender, services) = mpsc::channel(QUEUE);
        let namespace = namespace.as_deref();
        let kinds = kinds.iter().map(|&kind| follow_all(&link, kind, namespace, &labels, &workload_sender));
        tokio::select! {
            () = shown.closed() => {}
            _ = join(join_all(kinds), follow_services(&link, namespace, &service_sender)) => {}
            () = rows.run(workloads, services) => {}
        }
    });
    receiver
}

struct Rows {
    first_kind: Kind,
    since: Option<TimeDelta>,
    samples_logs: bool,
    link: Link,
    shown: watch::Sender<Workloads>,
    /// Dropping these stops them.
    tasks: JoinSet<()>,
    /// Each row that is being followed holds a clone.
    followed: Arc<()>,
    workloads: HashMap<Uid, ListedWorkload>,
    /// By namespace. They only choose the rows that get a closer look.
    services: HashMap<String, HashMap<Uid, Service>>,
}

struct ListedWorkload {
    workload: Arc<Workload>,
    /// What a closer look starts from.
    object: Object,
    /// False from the start of a new list until that list names it.
    is_confirmed: bool,
    followed: Option<FollowedRow>,
}

/// A row whose pods are being read.
struct FollowedRow {
    task: AbortHandle,
    /// Takes the workload from the list's watch, so that it is not fetched twice.
    updates: mpsc::UnboundedSender<Update<Object>>,
}

impl Rows {
    async fn run(
        mut self,
        mut workloads: mpsc::Receiver<(Kind, Update<Object>)>,
        mut services: mpsc::Receiver<Update<service::Service>>,
    ) {
        let first_services = async {
            while self.shown.borrow().services == Health::Loading {
                self.take_service(services.recv().await?);
            }
            Some(())
        };
        let _ = timeout(SERVICES_PATIENCE, first_services).await;
        loop {
            tokio::select! {
                Some((kind, update)) = workloads.recv() => self.take_workload(kind, update),
                Some(update) = services.recv() => self.take_service(update),
                Some(_) = self.tasks.join_next() => {}
                else => return,
            }
        }
    }

    fn take_workload(&mut self, kind: Kind, update: Update<Object>) {
        let of_kind = self.workloads.iter_mut().filter(|(_, listed)| listed.workload.target.kind == kind);
        match update {
            Update::Listing => of_kind.for_each(|(_, listed)| listed.is_confirmed = false),
            Update::Listed => {
                let gone: Vec<_> = of_kind.filter(|(_, it)| !it.is_confirmed).map(|(uid, _)| uid.clone()).collect();
                gone.iter().for_each(|uid| self.remove(uid));
                self.set_health(kind, Health::Live, &Update::Listed);
                self.choose_latest();
            }
            Update::Put(object) => self.put(object),
            Update::Unreadable { uid, .. } => drop(self.workloads.entry(uid).and_modify(|it| it.is_confirmed = true)),
            Update::Gone(uid) => self.remove(&uid),
            Update::Denied(why) => self.set_health(kind, Health::Denied(why.clone()), &Update::Denied(why)),
            Update::Broken(outage) => self.set_health(kind, Health::Broken(outage.clone()), &Update::Broken(outage)),
            Update::Closed => {}
        }
    }

    fn take_service(&mut self, update: Update<service::Service>) {
        let set_health = |health| self.shown.send_modify(|shown| shown.services = health);
        match update {
            Update::Listing => self.services.clear(),
            Update::Listed => set_health(Health::Live),
            Update::Put(object) => self.put_service(object.metadata.namespace.to_string(), object.fact()),
            Update::Gone(uid) => self.remove_service(&uid),
            Update::Denied(why) => set_health(Health::Denied(why)),
            Update::Broken(outage) => set_health(Health::Broken(outage)),
            Update::Unreadable { .. } | Update::Closed => {}
        }
    }

    fn set_health(&self, kind: Kind, health: Health, update: &Update<Object>) {
        self.shown.send_modify(|shown| {
            shown.loading.remove(&kind);
            match health {
                health if kind == self.first_kind => shown.health = health,
                Health::Live => drop(shown.unchecked.remove(&kind)),
                _ => drop(shown.unchecked.insert(kind)),
            }
        });
        let of_kind = self.workloads.values().filter(|listed| listed.workload.target.kind == kind);
        of_kind.filter_map(ListedWorkload::followed).for_each(|row| row.send(update.clone()));
    }

    fn put(&mut self, object: Object) {
        let Some(workload) = object.workload() else { return };
        let uid = workload.uid.clone();
        let before = self.workloads.remove(&uid);
        let is_changed = before.as_ref().is_some_and(|before| before.workload.generation != workload.generation);
        before.iter().for_each(|before| self.note_scaling(&before.workload, &workload));
        let followed = before.and_then(|before| before.followed);
        let listed = ListedWorkload { workload, object, is_confirmed: true, followed };
        listed.followed().inspect(|row| row.send(Update::Put(listed.object.clone())));
        self.workloads.insert(uid.clone(), listed);
        if is_changed {
            self.choose_latest();
        }
        self.judge(&uid);
    }

    fn note_scaling(&self, before: &Workload, now: &Workload) {
        let kind = now.target.kind;
        if before.replicas != now.replicas && kind.rolls_out() && !kind.controller().is_per_node() {
            let (workload, at) = (now.uid.clone(), self.link.clock.now());
            self.shown.send_modify(|shown| {
                shown.scalings.drain(..shown.scalings.len().saturating_sub(MOST_SCALINGS));
                shown.scalings.push(Scaling { workload, at, from: Some(before.replicas), to: now.replicas });
            });
        }
    }

    fn choose_latest(&mut self) {
        let Some(from) = self.since.map(|since| self.link.clock.now() - since) else { return };
        let changed = self.workloads.values().map(|listed| &listed.workload).filter(|it| it.generation > 1);
        let written = changed.filter(|it| it.run.is_none()).filter_map(|it| Some((it.template_written()?, &it.uid)));
        let mut recent: Vec<_> = written.filter(|(at, _)| *at >= from).collect();
        recent.sort_unstable_by(|a, b| b.cmp(a));
        let latest: BTreeSet<_> = recent.into_iter().take(MOST_LATEST).map(|(_, uid)| uid.clone()).collect();
        let new = &latest - &self.shown.borrow().latest;
        self.shown.send_modify(|shown| shown.latest = latest);
        new.iter().for_each(|uid| self.judge(uid));
    }

    /// A release may change only a Service, and so cut off a workload that gets no update of its own.
    fn put_service(&mut self, namespace: String, service: Service) {
        let before = self.services.entry(namespace.clone()).or_default().insert(service.uid.clone(), service.clone());
        self.judge_around(&namespace, &Vec::from_iter(before.into_iter().chain([service])));
    }

    fn remove_service(&mut self, uid: &Uid) {
        let gone = self.services.iter_mut().find_map(|(namespace, all)| Some((namespace.clone(), all.remove(uid)?)));
        gone.into_iter().for_each(|(namespace, service)| self.judge_around(&namespace, &[service]));
    }

    /// Judges the workloads that one of these states of a Service may have cut off.
    fn judge_around(&mut self, namespace: &str, states: &[Service]) {
        let workloads = self.workloads.values().map(|listed| &listed.workload);
        let affected = workloads
            .filter(|it| it.target.namespace == namespace && states.iter().any(|service| may_have_left(service, it)));
        let affected: Vec<_> = affected.map(|workload| workload.uid.clone()).collect();
        affected.iter().for_each(|uid| self.judge(uid));
    }

    /// Makes a row that is not being followed, and follows it unless it is plainly well.
    fn judge(&mut self, uid: &Uid) {
        let Some(listed) = self.workloads.get_mut(uid).filter(|listed| listed.followed().is_none()) else { return };
        let (workload, now) = (&listed.workload, self.link.clock.now());
        let mut services = self.services.get(&workload.target.namespace).into_iter().flat_map(HashMap::values);
        let may_lack_traffic = workload.run.is_none() && services.any(|service| may_have_left(service, workload));
        let mut row = WorkloadRow::glance(workload, now);
        if may_lack_traffic {
            row.state = State::Unknown;
        }
        let mut is_settled = (plainly_complete(workload, now) && !may_lack_traffic) || overview::is_over(workload, now);
        self.shown.send_modify(|shown| {
            let before = shown.all.remove(uid).filter(|before| before.workload.template.same_as(&workload.template));
            let revisions = before.and_then(|before| before.revisions);
            is_settled &= revisions.is_some() || !shown.latest.contains(uid);
            let (release, row) = (ReleaseName::of(workload), Row::of_workload(&row).into());
            shown.all.insert(uid.clone(), Listed { workload: workload.clone(), release, row, is_settled, revisions });
        });
        if is_settled {
            return;
        }

        let (source, updates) = follow_listed(&self.link, &workload.target);
        let driver = Driver::new(workload.target.clone(), source);
        let (uid, workloads, samples_logs) = (uid.clone(), self.shown.clone(), self.samples_logs);
        let look = Look { driver, uid, workloads, samples_logs, wanted: BTreeSet::new() };
        let row = FollowedRow { task: self.tasks.spawn(Box::new(look).run(self.followed.clone())), updates };
        for update in [Update::Listing, Update::Put(listed.object.clone()), Update::Listed] {
            row.send(update);
        }
        listed.followed = Some(row);
    }

    fn remove(&mut self, uid: &Uid) {
        if let Some(row) = self.workloads.remove(uid).and_then(|listed| listed.followed) {
            row.task.abort();
        }
        self.shown.send_modify(|shown| drop(shown.all.remove(uid)));
    }
}

impl ListedWorkload {
    fn followed(&self) -> Option<&FollowedRow> {
        self.followed.as_ref().filter(|row| !row.task.is_finished())
    }
}

impl FollowedRow {
    fn send(&self, update: Update<Object>) {
        // Its source ends only with its task.
        let _ = self.updates.send(update);
    }
}
