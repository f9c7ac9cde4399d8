//! Feeds the list of workloads: one watch for each kind, and a closer look at only those that are not plainly well.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join, join_all};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, timeout};

use super::Driver;
use crate::cluster::{Link, follow_all, follow_listed, follow_services};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::change::{Feed, Update};
use crate::rollout::model::service::Service;
use crate::rollout::model::{Kind, Workload};
use crate::rollout::report::list::{WorkloadRow, WorkloadRows, may_have_left, plainly_complete};
use crate::rollout::tracker::Health;
use crate::rollout::{Report, Uid};
use crate::source::objects::service;
use crate::source::{Command, Object};

/// Changes that come closer together make one report.
const BURST: Duration = Duration::from_millis(200);
/// How often to look again for what time alone changes.
const TICK: Duration = Duration::from_secs(2);
/// Rows that are in trouble already are judged again in turn, one in this time, so that thousands of them can rest.
const TURN: Duration = Duration::from_millis(25);
/// How long the first rows wait for the Services.
const SERVICES_PATIENCE: Duration = Duration::from_secs(2);
/// Updates in flight. A full queue slows the watches down instead of growing.
const QUEUE: usize = 256;

/// Which workloads the list shows.
#[derive(Clone)]
pub struct Listing {
    pub kinds: Vec<Kind>,
    /// None for all of them.
    pub namespace: Option<String>,
    pub labels: String,
}

/// Runs until the receiver is dropped. The list is as healthy as the watch of its first kind.
pub fn watch_rows(link: &Link, listing: &Listing) -> watch::Receiver<WorkloadRows> {
    let Listing { kinds, namespace, labels } = listing.clone();
    let (shown, receiver) =
        watch::channel(WorkloadRows { loading: kinds.iter().copied().collect(), ..WorkloadRows::default() });
    // The list's wide watches end with it, and do not stay on for the one workload that is opened next.
    let link = link.with_new_watches();
    let rows = Rows {
        first_kind: kinds.first().copied().unwrap_or_default(),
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
    link: Link,
    shown: watch::Sender<WorkloadRows>,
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
            Update::Gone(uid) => self.services.values_mut().for_each(|services| drop(services.remove(&uid))),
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
        let followed = self.workloads.remove(&uid).and_then(|before| before.followed);
        let listed = ListedWorkload { workload, object, is_confirmed: true, followed };
        listed.followed().inspect(|row| row.send(Update::Put(listed.object.clone())));
        self.workloads.insert(uid.clone(), listed);
        self.judge(&uid);
    }

    /// A release may change only a Service, and so cut off a workload that gets no update of its own.
    fn put_service(&mut self, namespace: String, service: Service) {
        let workloads = self.workloads.values().map(|listed| &listed.workload);
        let affected = workloads.filter(|it| it.target.namespace == namespace && may_have_left(&service, it));
        let affected: Vec<_> = affected.map(|workload| workload.uid.clone()).collect();
        self.services.entry(namespace).or_default().insert(service.uid.clone(), service);
        affected.iter().for_each(|uid| self.judge(uid));
    }

    /// Makes a row that is not being followed, and follows it unless it is plainly well.
    fn judge(&mut self, uid: &Uid) {
        let Some(listed) = self.workloads.get_mut(uid).filter(|listed| listed.followed().is_none()) else { return };
        let (workload, now) = (&listed.workload, self.link.clock.now());
        let mut services = self.services.get(&workload.target.namespace).into_iter().flat_map(HashMap::values);
        let may_lack_traffic = services.any(|service| may_have_left(service, workload));
        let mut summary = WorkloadRow::glance(workload, now);
        if may_lack_traffic {
            summary.state = State::Unknown;
            summary.is_settled = false;
        }
        self.shown.send_modify(|shown| drop(shown.rows.insert(uid.clone(), Arc::new(summary))));
        if plainly_complete(workload, now) && !may_lack_traffic {
            return;
        }
        let (source, updates) = follow_listed(&self.link, &workload.target);
        let driver = Driver::new(workload.target.clone(), source);
        let row = FollowedRow {
            task: self.tasks.spawn(update_row(driver, uid.clone(), self.shown.clone(), self.followed.clone())),
            updates,
        };
        for update in [Update::Listing, Update::Put(listed.object.clone()), Update::Listed] {
            row.send(update);
        }
        listed.followed = Some(row);
    }

    fn remove(&mut self, uid: &Uid) {
        if let Some(row) = self.workloads.remove(uid).and_then(|listed| listed.followed) {
            row.task.abort();
        }
        self.shown.send_modify(|shown| drop(shown.rows.remove(uid)));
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

/// Keeps one row up to date until its rollout is complete.
async fn update_row(mut driver: Driver, uid: Uid, workloads: watch::Sender<WorkloadRows>, followed: Arc<()>) {
    let mut wanted = BTreeSet::new();
    loop {
        let (state, answered) = judge_row(&driver, &uid, &workloads, &mut wanted);
        if state == State::Complete && answered {
            return;
        }
        let tick = if state.troubled() { TICK.max(TURN * Arc::strong_count(&followed) as u32) } else { TICK };
        if timeout(tick, driver.advance()).await.is_ok() && !driver.tracker().loading() && answered {
            driver.advance_until(Instant::now() + BURST).await;
        }
    }
}

/// Gives the row's state, and whether all that it rests on has been read.
fn judge_row(
    driver: &Driver,
    uid: &Uid,
    workloads: &watch::Sender<WorkloadRows>,
    wanted: &mut BTreeSet<Feed>,
) -> (State, bool) {
    let report = Report::new(driver.tracker(), driver.now());
    // What spans the cluster, or serves only a note, is left for the workload's own screen.
    let cheap = |feed: &&Feed| {
        !matches!(feed, Feed::Nodes | Feed::Neighbours | Feed::Autoscalers | Feed::Config(_) | Feed::ConfigDiff(_))
    };
    let needs: BTreeSet<_> = report.needs.iter().filter(cheap).cloned().collect();
    let answered = !driver.tracker().loading() && needs.iter().all(|feed| driver.tracker().feeds.answered(feed));
    if needs != *wanted {
        *wanted = needs.clone();
        driver.send(Command::Want(needs));
    }
    if let Some(workload) = driver.tracker().workload.as_ref().filter(|_| !driver.tracker().loading()) {
        let summary =
            Arc::new(WorkloadRow { is_settled: answered, ..WorkloadRow::glance(workload, report.now).with(&report) });
        workloads.send_if_modified(|workloads| {
            workloads.rows.get_mut(uid).is_some_and(|row| std::mem::replace(row, summary.clone()) != summary)
        });
    }
    (report.state(), answered)
}
