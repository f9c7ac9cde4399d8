//! What the rules of health may look at. Each lookup that a rule makes is noted, so that the source can answer it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::TimeDelta;

use super::custom::FIX;
use super::{Asked, Followed, Health, Release, Touch, Trouble};
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::object::{Answer, Lookup, Object};
use crate::rollout::model::ObjectId;
use crate::text::near_misses;

/// Work that shows no change for this long is stuck.
const NO_CHANGE: TimeDelta = TimeDelta::minutes(10);

/// What is known of one object.
pub enum Seen<'a> {
    Found(&'a Object),
    Absent,
    Forbidden,
    NotServed,
    /// Why it is not known yet.
    Unknown(String),
}

pub struct Context<'a> {
    release: &'a Release<'a>,
    by_id: BTreeMap<&'a ObjectId, &'a Asked>,
    pub lookups: RefCell<BTreeSet<Lookup>>,
    /// The kinds that may not be read.
    pub forbidden: RefCell<BTreeSet<String>>,
    pub is_loading: Cell<bool>,
}

impl<'a> std::ops::Deref for Context<'a> {
    type Target = Release<'a>;

    fn deref(&self) -> &Release<'a> {
        self.release
    }
}

impl<'a> Context<'a> {
    pub fn new(release: &'a Release<'a>) -> Self {
        let by_id = release.asked.iter().map(|asked| (&asked.id, asked)).collect();
        Self { release, by_id, lookups: RefCell::default(), forbidden: RefCell::default(), is_loading: Cell::default() }
    }

    fn answer(&self, lookup: Lookup) -> Result<&'a [Arc<Object>], Seen<'a>> {
        let kind = &lookup.id.kind;
        let answer = match self.release.answers.get(&lookup) {
            Some(Answer::Found(objects)) => Ok(objects.as_slice()),
            Some(Answer::Forbidden) => Err(Seen::Forbidden),
            Some(Answer::NotServed) => Err(Seen::NotServed),
            Some(Answer::Broken { message }) => {
                Err(Seen::Unknown(format!("the kind {kind} could not be read: {message}")))
            }
            None => {
                self.is_loading.set(true);
                Err(Seen::Unknown(format!("the kind {kind} is being read")))
            }
        };
        self.lookups.borrow_mut().insert(lookup);
        answer
    }

    pub fn list(&self, lookup: Lookup) -> Result<&'a [Arc<Object>], Seen<'a>> {
        let kind = lookup.id.kind.clone();
        self.answer(lookup).inspect_err(|seen| {
            if matches!(seen, Seen::Forbidden) {
                self.forbidden.borrow_mut().insert(kind.into());
            }
        })
    }

    pub fn get(&self, lookup: Lookup) -> Seen<'a> {
        self.list(lookup).map_or_else(|seen| seen, first)
    }

    /// For an object outside the release, where a refusal is not worth a note.
    pub fn get_if_permitted(&self, lookup: Lookup) -> Seen<'a> {
        self.answer(lookup).map_or_else(|seen| seen, first)
    }

    pub fn touch(&self, id: &ObjectId) -> Option<Touch> {
        self.by_id.get(id).map(|asked| asked.touch)
    }

    pub fn deletes(&self, id: &ObjectId) -> bool {
        self.touch(id) == Some(Touch::Deleted)
    }

    pub fn changes_nothing(&self) -> bool {
        self.asked.iter().all(|asked| asked.touch == Touch::Unchanged)
    }

    pub fn asks_for(&self, id: &ObjectId) -> bool {
        self.by_id.get(id).is_some_and(|asked| asked.touch != Touch::Deleted && !asked.is_optional)
    }

    pub fn workload(&self, id: &ObjectId) -> Option<&'a Followed<'a>> {
        self.release.workloads.iter().find(|followed| followed.id == *id)
    }

    /// `3 ready in rev 7, 1 in rev 6`, from a workload that the Service is in front of.
    pub fn endpoints_of(&self, service: &ObjectId) -> Option<String> {
        let mut beside = self.workloads.iter().filter(|followed| followed.id.namespace == service.namespace);
        beside.find_map(|followed| {
            let traffic = followed.traffic.services.iter().find(|it| it.service.name == service.name)?;
            Some(format!("{}: {}", followed.id.reference(), traffic.describe()))
        })
    }

    /// `. The release has Service api`, or nothing.
    pub fn did_you_mean(&self, id: &ObjectId) -> String {
        let is_alike = |other: &&&ObjectId| other.kind == id.kind && other.name != id.name && self.asks_for(other);
        let names = self.by_id.keys().filter(is_alike).map(|other| other.name.as_str());
        near_misses(&id.name, names)
            .first()
            .map(|near| format!(". The release has {} {near}", id.kind))
            .unwrap_or_default()
    }

    /// Whether the object is new, and a workload that came with it has yet to come up.
    pub fn is_starting_beside(&self, object: &Object) -> bool {
        let is_new = |created: Time| self.now - created < NO_CHANGE;
        let mut starting = self.workloads.iter().filter(|followed| followed.state == State::Progressing);
        is_new(object.created()) && starting.any(|followed| is_new(followed.workload.created))
    }

    /// `Working`, or stuck if nothing has `changed` for too long.
    pub(super) fn at_work(&self, id: &ObjectId, why: String, changed: Time) -> Health {
        if self.now - changed < NO_CHANGE {
            return Health::Working { why, since: changed };
        }
        let summary = format!("{id} is not ready, and has not changed for 10 minutes: {why}");
        let trouble = Trouble::new(CauseCode::ResourceNotReady, State::Stuck, summary, FIX);
        Health::Trouble(Trouble { since: Some(changed), ..trouble })
    }
}

fn first(objects: &[Arc<Object>]) -> Seen<'_> {
    objects.first().map_or(Seen::Absent, |object| Seen::Found(object))
}
