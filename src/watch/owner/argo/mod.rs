//! An Argo CD Application. Its status lists the members, which may be in another cluster.

mod git;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::{BoxFuture, select_all};
use tokio::sync::watch::{self, Sender};
use tokio::time::{Instant, timeout};

use super::{Owner, WayBack};
use crate::cluster::application::{self, ApplicationWatch};
use crate::cluster::{self, Link};
use crate::command::{self, Members};
use crate::rollout::Name;
use crate::rollout::model::ObjectId;
use crate::rollout::model::application::{
    Application, Destination, Kinship, SyncStatus, Wanted, Watched, without_login,
};
use crate::rollout::model::meta::Stamp;
use crate::rollout::report::release::{Membership, Subject};
use crate::rollout::tracker::Health;

/// While a sync may be held back, the project's windows are read again this often.
const WINDOWS_LAST: Duration = Duration::from_secs(30);

pub struct Argo {
    /// To the cluster that holds the Application.
    home: Link,
    /// To the cluster that holds its members, if that is another.
    destination: Option<Link>,
    /// Aims the commands that rolltop prints at the right one of the two.
    _commands: Members,
    /// What has been learned so far, from which a fresh look carries on.
    latest: watch::Sender<Watched>,
    has_asked_for_refresh: bool,
}

/// The context for a destination that is not Argo CD's own cluster, or why there is none.
fn context_of(link: &Link, destination: &Destination) -> Result<String, String> {
    let identity = link.client.identity();
    let contexts = identity.options.contexts_at(&destination.server);
    let preferred = contexts.iter().find(|context| **context == identity.context).or(contexts.first());
    preferred.cloned().ok_or_else(|| match destination.server.as_str() {
        "" => format!("it deploys to the cluster that Argo CD calls {}", destination.name),
        server => format!("none of your contexts is for {}", without_login(server)),
    })
}

impl Argo {
    /// Finds the Application and the cluster of its members.
    pub async fn open(link: &Link, name: &str) -> Result<Self> {
        Self::of(link, application::locate(&link.client, name).await?).await
    }

    /// The Application with this id, in the cluster of `link`.
    pub async fn at(link: Link, id: ObjectId) -> Result<Self> {
        Self::of(&link, application::read(&link.client, &id.namespace, &id.name).await?).await
    }

    async fn of(link: &Link, app: Application) -> Result<Self> {
        let identity = link.client.identity();
        let context = match &identity.options.destination_context {
            // The flag may be meant for a child of this Application, whose own members are here.
            _ if app.spec.destination.is_local() => Ok(None),
            Some(context) => Ok(Some(context.clone())),
            None => context_of(link, &app.spec.destination).map(Some),
        };
        let mut watched = Watched { unreached: context.clone().err(), ..Watched::default() };
        let (mut destination, mut flags) = (None, None);
        if let Ok(Some(context)) = context {
            let options = identity.options.for_context(&context);
            let client = cluster::connect(&options).await;
            let client = client.with_context(|| format!("cannot reach the workloads of {}", app.reference()))?;
            flags = Some(options.kubectl_flags(Some(&context), ""));
            destination = Some(Link::new(client));
            watched.context = Some(context.into());
        }
        watched.application = app;
        Ok(Self {
            home: link.clone(),
            destination,
            _commands: command::members_at(flags),
            latest: watch::Sender::new(watched),
            has_asked_for_refresh: false,
        })
    }

    /// Makes it wait for this commit.
    pub async fn awaiting(self, commit: &str) -> Self {
        let commit = Name::from(commit);
        let committed = git::committed(&commit).await.map(Stamp);
        self.latest.send_modify(|watched| watched.wanted = Some(Wanted { commit, committed, ..Wanted::default() }));
        self
    }

    /// Asks Argo CD to look at Git now.
    pub async fn refreshed(self) -> Result<Self> {
        let app = self.latest.borrow().application.clone();
        let asked = application::refresh(&self.home.client, &app).await;
        asked.with_context(|| format!("--refresh needs patch on {}", app.reference()))?;
        Ok(Self { has_asked_for_refresh: true, ..self })
    }

    fn members_link(&self) -> &Link {
        self.destination.as_ref().unwrap_or(&self.home)
    }

    /// Asks `git` about the commits that it has not placed yet. The user may fetch meanwhile, so none stays unknown.
    async fn ask_git(wanted: &mut Wanted, app: &Application) {
        let synced = app.last_sync().map(|sync| sync.commits().all()).unwrap_or_default();
        for commit in app.status.sync.commits.all().iter().chain(synced) {
            if !wanted.is(commit) && !wanted.kinship.contains_key(commit) {
                let kinship = git::kinship(&wanted.commit, commit).await;
                wanted.kinship.extend((kinship != Kinship::Unknown).then(|| (commit.clone(), kinship)));
            }
        }
    }

    async fn run(&self, membership: &Sender<Membership>) {
        let mut watched = self.latest.borrow().clone();
        let Application { metadata, spec, .. } = watched.application.clone();
        let mut own = ApplicationWatch::new(&self.home, &metadata.namespace, Some(&metadata.name));
        // One watch serves all the children in a namespace.
        let mut of_children: BTreeMap<Name, ApplicationWatch> = BTreeMap::new();
        let mut windows_read: Option<Instant> = None;
        let mut refreshed = BTreeSet::new();
        loop {
            let watches = of_children.values_mut().chain([&mut own]).map(|watch| Box::pin(watch.advance()));
            if let Ok(Err(health)) = timeout(WINDOWS_LAST, select_all(watches)).await.map(|(result, ..)| result) {
                membership.send_modify(|membership| membership.health = health);
            }
            let Some(found) = own.known().map(|mut known| known.next().cloned()) else { continue };
            let Some(app) = found else {
                let gone = Health::Denied(format!("app/{} has been deleted, or cannot be read", metadata.name));
                membership.send_modify(|membership| membership.health = gone);
                continue;
            };
            if (&app.spec.destination.server, &app.spec.destination.name)
                != (&spec.destination.server, &spec.destination.name)
            {
                watched.unreached = Some("its destination has changed since rolltop started".into());
            }
            let children: BTreeSet<_> = app.children().filter(|_| watched.unreached.is_none()).collect();
            of_children.retain(|namespace, _| children.iter().any(|child| child.namespace == *namespace));
            for ObjectId { namespace, .. } in &children {
                of_children
                    .entry(namespace.clone())
                    .or_insert_with(|| ApplicationWatch::new(self.members_link(), namespace, None));
            }
            let Some(known) = of_children.values().map(ApplicationWatch::known).collect::<Option<Vec<_>>>() else {
                continue;
            };
            watched.children = known
                .into_iter()
                .flatten()
                .filter(|it| children.contains(&it.id()))
                .map(Application::without_past)
                .collect();
            if app.status.sync.status == SyncStatus::OutOfSync
                && windows_read.is_none_or(|at| at.elapsed() >= WINDOWS_LAST)
            {
                watched.windows = application::windows(&self.home.client, &app).await.unwrap_or_default();
                windows_read = Some(Instant::now());
            }
            if let Some(wanted) = &mut watched.wanted {
                Self::ask_git(wanted, &app).await;
                wanted.is_refreshed |= self.has_asked_for_refresh && !app.is_refreshing();
            }
            watched.observe(app, self.home.clock.now());
            for child in watched.children_behind().filter(|it| self.has_asked_for_refresh && refreshed.insert(it.id()))
            {
                // Where that is not permitted, the next poll does the same.
                let _ = application::refresh(&self.members_link().client, child).await;
            }
            self.latest.send_replace(watched.clone());
            let now = Membership::of_application(watched.clone().into());
            if *membership.borrow() != now {
                membership.send_replace(now);
            }
        }
    }
}

impl Owner for Argo {
    fn subject(&self) -> Subject {
        let metadata = &self.latest.borrow().application.metadata;
        Subject { namespace: metadata.namespace.clone(), name: format!("app/{}", metadata.name) }
    }

    fn follow(self: Arc<Self>, _: Link, membership: Sender<Membership>) -> BoxFuture<'static, ()> {
        Box::pin(async move { self.run(&membership).await })
    }

    fn link(&self) -> Option<&Link> {
        Some(self.members_link())
    }

    fn way_back(&self) -> WayBack {
        WayBack::Sync(self.home.client.clone())
    }
}
