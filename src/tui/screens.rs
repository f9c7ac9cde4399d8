//! Goes from one screen to another: the first screen, a release, and an Application's children.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;

use super::Dashboard;
use super::state::action::Action;
use super::state::list::List;
use super::state::overview::Overview as OverviewState;
use super::state::{Message, Ticket};
use crate::cluster::{Link, past};
use crate::document::Document;
use crate::document::line::{Ink, line};
use crate::rollout::model::ObjectId;
use crate::rollout::model::release::ReleaseName;
use crate::rollout::tracker::Freshness;
use crate::watch::owner::Argo;
use crate::watch::{Driver, Overview, Owner, Supervisor, overview};

/// Where Esc leads from a release.
pub(super) struct Parent {
    /// None for the first screen.
    owner: Option<Arc<dyn Owner>>,
    link: Link,
}

impl Dashboard {
    /// Starts feeding the first screen, if that is what is in front.
    pub(super) fn watch_overview(&mut self) {
        if let (None, None, Some(listing), Some(link)) = (&self.driver, &self.release, &self.listing, &self.setup.link)
        {
            self.overview = Some(Overview::new(link, listing));
        }
    }

    /// Unless `fresh`, only the user has changed anything.
    pub(super) fn refresh_overview(&mut self, fresh: bool) {
        let Some((source, listing)) = self.overview.as_mut().zip(self.listing.as_ref()) else { return };
        match (&mut self.app.overview, fresh.then(|| source.report())) {
            (Some(overview), Some((report, is_settled))) => overview.refresh(report, is_settled),
            (none, Some((report, _))) => *none = Some(OverviewState::new(listing.namespace.clone(), report)),
            (_, None) => {}
        }
        if let Some(overview) = &mut self.app.overview {
            overview.details = overview.release().and_then(|name| source.release(name)).and_then(|release| {
                let mut list = List::new(Some(release.report()).filter(|it| it.freshness == Freshness::Live)?);
                list.show_members(|id| release.driver(id).map(Driver::tracker), false);
                Some(list)
            });
        }
        self.app.refresh_overview();
    }

    /// `then` is done once its members have been read.
    pub(super) fn open_application(&mut self, id: ObjectId, then: Option<Action>) {
        self.open(then, async |link| Ok(Arc::new(Argo::at(link, id).await?) as Arc<dyn Owner>));
    }

    pub(super) fn open_release(&mut self, name: ReleaseName, then: Option<Action>) {
        let on_screen = self.app.rollout().map(|rollout| rollout.workload.clone());
        let member = on_screen.or_else(|| self.overview.as_ref()?.member_of(&name));
        self.open(then, async move |link| overview::owner(&link, &name, member.as_deref()).await);
    }

    fn open(&mut self, then: Option<Action>, find: impl AsyncFnOnce(Link) -> Result<Arc<dyn Owner>> + 'static) {
        match self.setup.link.clone() {
            Some(link) => self.opening = Some(async move { (find(link).await, then) }.boxed_local()),
            None => self.app.say(Ink::Warn, super::effects::UNAVAILABLE),
        }
    }

    pub(super) fn opened(&mut self, owner: Result<Arc<dyn Owner>>, then: Option<Action>) {
        self.opening = None;
        match owner {
            Ok(owner) => {
                let parent = self.release.as_ref().and_then(Supervisor::owner);
                let has_parent = parent.is_some() || self.listing.is_some();
                let link = self.setup.link.clone().filter(|_| has_parent);
                self.parents.extend(link.map(|link| Parent { owner: parent, link }));
                self.show(Some(owner));
                self.app.defer(then);
            }
            Err(error) => self.app.say(Ink::Bad, format!("It cannot be opened: {error:#}")),
        }
    }

    pub(super) fn close_release(&mut self) {
        if let Some(Parent { owner, link }) = self.parents.pop() {
            self.setup.link = Some(link);
            self.show(owner);
        }
    }

    /// A release, or with None the first screen.
    fn show(&mut self, owner: Option<Arc<dyn Owner>>) {
        let Some(link) = owner.as_ref().and_then(|owner| owner.link()).or(self.setup.link.as_ref()).cloned() else {
            return;
        };
        (self.driver, self.overview, self.routes, self.helm, self.release_rewind) = Default::default();
        self.release = owner.map(|owner| Supervisor::new(&link, owner, self.setup.recorder.as_ref(), |driver| driver));
        self.setup.session.context = link.client.identity().context.clone();
        self.setup.link = Some(link);
        self.app.reset(self.setup.session.clone());
        self.watch_overview();
    }

    /// `what` is the timeline's sentence for the edit.
    pub(super) fn load_edit(&self, ticket: Ticket, id: ObjectId, what: String) {
        let Some(link) = self.setup.link.clone() else { return };
        self.effect_runner.spawn(async move {
            let mut document = Document::from_iter([line(Ink::Strong, what)]);
            match past::since_applied(&link.client, &id).await {
                Ok((source, changes)) => {
                    let start = document.blank().line(line(Ink::Faint, format!("From {source} to the live object:")));
                    changes.iter().fold(start, |document, change| document.change(change))
                }
                Err(why) => document.blank().line(line(Ink::Faint, format!("{why:#}"))),
            };
            Message::Loaded(ticket, document.page())
        });
    }
}
