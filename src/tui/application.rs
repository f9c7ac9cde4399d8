//! Opens an Argo CD Application from a screen that names it, and goes back to its parent.

use std::sync::Arc;

use anyhow::Result;

use super::Dashboard;
use super::state::App;
use super::state::action::Action;
use crate::document::line::Ink;
use crate::rollout::model::ObjectId;
use crate::watch::owner::Argo;
use crate::watch::{Owner, Supervisor};

impl Dashboard {
    /// `then` is done once its members have been read.
    pub(super) fn open_application(&mut self, id: ObjectId, then: Option<Action>) {
        match self.setup.link.clone() {
            Some(link) => self.opening = std::iter::once(async move { (Argo::at(link, id).await, then) }).collect(),
            None => self.app.say(Ink::Warn, super::effects::UNAVAILABLE),
        }
    }

    pub(super) fn opened(&mut self, argo: Result<Argo>, then: Option<Action>) {
        match argo {
            Ok(argo) => {
                let parent = self.release.as_ref().and_then(Supervisor::owner);
                self.parents.extend(parent.zip(self.setup.link.clone()));
                self.show_release(Arc::new(argo));
                self.app.defer(then);
            }
            Err(error) => self.app.say(Ink::Bad, format!("It cannot be opened: {error:#}")),
        }
    }

    pub(super) fn close_application(&mut self) {
        if let Some((parent, link)) = self.parents.pop() {
            self.setup.link = Some(link);
            self.show_release(parent);
        }
    }

    fn show_release(&mut self, owner: Arc<dyn Owner>) {
        let Some(link) = owner.link().or(self.setup.link.as_ref()).cloned() else { return };
        (self.driver, self.listing, self.workloads, self.helm) = Default::default();
        self.release = Some(Supervisor::new(&link, owner, self.setup.recorder.as_ref(), |driver| driver));
        self.release_rewind = Default::default();
        self.setup.session.context = link.client.identity().context.clone();
        self.setup.link = Some(link);
        self.app = App::new(self.setup.session.clone());
    }
}
