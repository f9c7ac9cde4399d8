//! Runs a driver for each member of a release, and makes one report of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::TimeDelta;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::owner::Names;
use super::slot::Slot;
use super::{Driver, Objects, Owner, WayBack};
use crate::cluster::Link;
use crate::recording::player::{Control, Playback};
use crate::recording::{Recorder, Recording, ReleasePlayer, ReleaseRecorder};
use crate::rollout::model::ObjectId;
use crate::rollout::model::change::Outage;
use crate::rollout::model::release::{Asked, Listed};
use crate::rollout::model::shipment::Shipment;
use crate::rollout::report::release::{Member, Membership, ReleaseReport, Subject};
use crate::rollout::tracker::{Freshness, Health};
use crate::rollout::{Target, Time};
use crate::source::Clock;

/// A member that has not changed is judged again after this long, for what time alone changes.
pub(super) const REJUDGE: TimeDelta = TimeDelta::milliseconds(900);
/// How long the first look waits for a server that throttles the owner's requests.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(5);
/// How long the first look waits for the objects that are not workloads.
const OBJECTS_PATIENCE: Duration = Duration::from_secs(15);

struct Live {
    link: Link,
    owner: Arc<dyn Owner>,
    membership: watch::Receiver<Membership>,
    /// Dropping it stops the owner's watches.
    _following: JoinSet<()>,
    /// A channel whose value stays the default, where nothing is known of what was meant to be shipped.
    shipment: watch::Receiver<Arc<Shipment>>,
    /// The shipment no longer counts once a later revision has replaced it.
    shipment_expires: bool,
    prepare: Box<dyn Fn(Driver) -> Driver>,
    recording: Option<ReleaseRecorder>,
}

enum Input {
    Live(Box<Live>),
    Replay(Box<ReleasePlayer>),
    /// Its members never change.
    Simulated(Clock),
}

pub struct Supervisor {
    subject: Subject,
    input: Input,
    membership: Membership,
    slots: BTreeMap<ObjectId, Slot>,
    objects: Objects,
    /// The workloads that are followed because a member owns them.
    owned: Vec<Listed>,
}

impl Supervisor {
    /// `prepare` sets up each member's driver.
    pub fn new(
        link: &Link,
        owner: Arc<dyn Owner>,
        recorder: Option<&Recorder>,
        prepare: impl Fn(Driver) -> Driver + 'static,
    ) -> Self {
        Self::on(&owner.link().unwrap_or(link).clone(), owner, recorder, prepare)
    }

    /// `link` is to the members' cluster.
    fn on(
        link: &Link,
        owner: Arc<dyn Owner>,
        recorder: Option<&Recorder>,
        prepare: impl Fn(Driver) -> Driver + 'static,
    ) -> Self {
        let (subject, recorder) = (owner.subject(), recorder.cloned());
        let (sender, membership) = watch::channel(Membership::default());
        let objects = Objects::live(link, recorder.as_ref());
        let live = Live {
            link: link.clone(),
            membership,
            shipment: watch::channel(Arc::default()).1,
            shipment_expires: false,
            _following: JoinSet::from_iter([owner.clone().follow(link.clone(), sender)]),
            owner,
            recording: recorder.as_ref().map(|recorder| ReleaseRecorder::new(recorder, subject.clone())),
            prepare: Box::new(move |driver| prepare(driver).recorded(recorder.as_ref())),
        };
        Self {
            subject,
            input: Input::Live(live.into()),
            membership: Membership::default(),
            slots: BTreeMap::new(),
            objects,
            owned: Vec::new(),
        }
    }

    /// Holds what runs against what was meant to be shipped. A dashboard's shipment `expires` with the next revision.
    pub fn expect(&mut self, shipment: watch::Receiver<Arc<Shipment>>, expires: bool) {
        if let Input::Live(live) = &mut self.input {
            (live.shipment, live.shipment_expires) = (shipment, expires);
        }
    }

    pub fn forget_shipment(&mut self) {
        self.expect(watch::channel(Arc::default()).1, false);
    }

    /// A release of one workload, whose driver has been following it already.
    pub fn of(link: &Link, driver: Driver) -> Self {
        let owner = Arc::new(Names::of(vec![driver.tracker().target.clone()]));
        Self { slots: [Slot::of(driver)].into(), ..Self::new(link, owner, None, |driver| driver) }
    }

    /// The workloads of a demo.
    pub fn simulated(subject: Subject, drivers: Vec<Driver>, clock: Clock, recorder: &Recorder) -> Self {
        let membership = Membership::of_targets(drivers.iter().map(|driver| &driver.tracker().target));
        ReleaseRecorder::new(recorder, subject.clone()).record(clock.now(), &membership);
        Self {
            subject,
            input: Input::Simulated(clock),
            membership,
            slots: drivers.into_iter().map(|driver| Slot::of(driver.recorded(Some(recorder)))).collect(),
            objects: Objects::Replay(Default::default()),
            owned: Vec::new(),
        }
    }

    /// Takes the recording's timelines. Stopped at the start. None if it has no timeline.
    pub fn replay(recording: &mut Recording) -> Option<Self> {
        let player =
            ReleasePlayer::new(std::mem::take(&mut recording.releases), &recording.timelines, &recording.answers);
        let drivers: Vec<_> = recording.timelines.drain(..).map(Driver::replay).collect();
        let playbacks = drivers.iter().filter_map(|driver| Some((&driver.tracker().target, driver.playback()?)));
        let player = player?.with_moments(playbacks);
        Some(Self {
            subject: player.subject.clone(),
            input: Input::Replay(player.into()),
            membership: Membership::default(),
            slots: drivers.into_iter().map(Slot::of).collect(),
            objects: Objects::Replay(std::mem::take(&mut recording.answers)),
            owned: Vec::new(),
        })
    }

    fn live(&self) -> Option<&Live> {
        if let Input::Live(live) = &self.input { Some(live) } else { None }
    }

    /// None for a replay.
    pub fn link(&self) -> Option<&Link> {
        self.live().map(|live| &live.link)
    }

    /// None for a replay.
    pub fn owner(&self) -> Option<Arc<dyn Owner>> {
        self.live().map(|live| live.owner.clone())
    }

    /// None for a replay.
    pub fn way_back(&self) -> Option<WayBack> {
        self.live().map(|live| live.owner.way_back())
    }

    /// Follows the same release with new watches. None for a replay.
    pub(super) fn anew(&self) -> Option<Self> {
        let live = self.live()?;
        let mut fresh = Self::on(&live.link.with_new_watches(), live.owner.clone(), None, |driver| driver);
        fresh.expect(live.shipment.clone(), live.shipment_expires);
        Some(fresh)
    }

    pub fn now(&self) -> Time {
        match &self.input {
            Input::Live(live) => live.link.clock.now(),
            Input::Replay(player) => player.playback().position,
            Input::Simulated(clock) => clock.now(),
        }
    }

    pub fn playback(&self) -> Option<&Playback> {
        if let Input::Replay(player) = &self.input { Some(player.playback()) } else { None }
    }

    pub fn control(&mut self, control: Control) {
        if let Input::Replay(player) = &mut self.input {
            player.control(control);
        }
    }

    /// Why the members cannot be known, if waiting will not help.
    pub fn refusal(&self) -> Option<&str> {
        if let Health::Denied(why) = &self.membership.health { Some(why) } else { None }
    }

    /// A member's driver, for its own screen or its own undo. Its row stays as it is until [`Self::take_back`].
    pub fn lend(&mut self, target: &Target) -> Option<Driver> {
        self.slots.get_mut(&target.into())?.driver.take()
    }

    /// The driver of the only member, once the owner has listed them. None if there are several.
    pub async fn lend_lone(&mut self) -> Option<Driver> {
        while self.membership.health == Health::Loading {
            self.advance().await;
        }
        let ([lone], []) = (&*self.membership.listed, &*self.membership.objects) else { return None };
        self.lend(&lone.id().target()?)
    }

    pub fn take_back(&mut self, mut driver: Driver) {
        match self.playback() {
            Some(_) => self.control(Control::Seek(driver.now())),
            None => driver.control(Control::ToEnd),
        }
        if driver.playback().is_some_and(|playback| playback.playing) {
            driver.control(Control::PlayOrPause);
        }
        if let Some(slot) = self.slots.get_mut(&(&driver.tracker().target).into()).filter(|it| it.driver.is_none()) {
            slot.driver = Some(driver);
            slot.has_changed = true;
        }
    }

    /// None for one that is lent.
    pub fn driver(&self, id: &ObjectId) -> Option<&Driver> {
        self.slots.get(id)?.driver.as_ref()
    }

    pub fn drivers(&mut self) -> impl Iterator<Item = &mut Driver> {
        self.slots.values_mut().filter_map(|slot| slot.driver.as_mut())
    }

    /// Tells the recording that this member's report was printed.
    pub(super) fn printed(&mut self, member: &Member) {
        let driver = self.slots.get_mut(&member.id).and_then(|slot| slot.driver.as_mut());
        if let Some((driver, report)) = driver.zip(member.workload()) {
            driver.printed(report);
        }
    }

    /// Waits for changes and applies those that have come. Safe to cancel.
    pub async fn advance(&mut self) {
        if self.take_membership() {
            return;
        }
        let Live { membership, shipment, .. } = match &mut self.input {
            Input::Live(live) => &mut **live,
            Input::Replay(player) => return player.advance().await,
            Input::Simulated(_) => {
                return self
                    .slots
                    .values_mut()
                    .map(Slot::advance)
                    .collect::<FuturesUnordered<_>>()
                    .next()
                    .map(drop)
                    .await;
            }
        };
        let mut members: FuturesUnordered<_> = self.slots.values_mut().map(Slot::advance).collect();
        tokio::select! {
            Ok(()) = membership.changed() => {}
            Ok(()) = shipment.changed() => {}
            () = self.objects.advance() => {}
            Some(()) = members.next() => while members.next().now_or_never().flatten().is_some() {},
            else => std::future::pending().await,
        }
        drop(members);
        self.take_membership();
    }

    /// Moves on to the next moment that is worth a report: after a burst of changes, or after `quiet` without any.
    /// Tells whether there was a change. A replay jumps there, and gives None at its end.
    pub async fn step(&mut self, burst: Duration, quiet: Duration) -> Option<bool> {
        if let Input::Replay(player) = &mut self.input {
            return player.step(burst, quiet);
        }
        let began = Instant::now();
        let has_changed = timeout_at(began + quiet, self.advance()).await.is_ok();
        // Polling every member costs the same for one change as for many, so a large release lets them gather.
        let pause = Duration::from_micros(100) * self.slots.len() as u32;
        while has_changed && Instant::now() < began + burst && timeout_at(began + burst, self.advance()).await.is_ok() {
            if pause >= Duration::from_millis(2) {
                tokio::time::sleep(pause.min(burst)).await;
            }
        }
        Some(has_changed)
    }

    /// Starts and stops drivers to match what the owner said last. Tells whether that was new.
    fn take_membership(&mut self) -> bool {
        let Input::Live(live) = &mut self.input else { return false };
        let shipment = Some(live.shipment.borrow_and_update().clone()).filter(|it| **it != Shipment::default());
        let latest = live.membership.borrow_and_update().clone().with_shipment(shipment);
        if latest == self.membership {
            return false;
        }
        self.membership = latest;
        if let Some(recording) = live.recording.as_mut().filter(|_| self.membership.health == Health::Live) {
            recording.record(live.link.clock.now(), &self.membership);
        }
        self.objects
            .want(&self.membership.objects.iter().filter(|it| it.is_judged_by_lookup()).map(Asked::lookup).collect());
        self.fit_slots();
        if self.membership.lists_services {
            self.pass_on_services();
        }
        true
    }

    /// Starts and stops drivers to match the listed and the owned workloads.
    fn fit_slots(&mut self) {
        let Input::Live(live) = &self.input else { return };
        let ids: BTreeSet<_> = self.membership.listed.iter().chain(&self.owned).map(Listed::id).collect();
        self.slots.retain(|id, _| ids.contains(id));
        for id in ids {
            let Some(target) = id.target() else { continue };
            let start = || Slot::of((live.prepare)(super::follow(&live.link, &target))).1;
            self.slots.entry(id).or_insert_with(start).has_changed = true;
        }
    }

    fn pass_on_services(&mut self) {
        for listed in self.membership.listed.iter() {
            if let Some(driver) = self.slots.get_mut(&listed.id()).and_then(|slot| slot.driver.as_mut()) {
                driver.set_own_services(listed.services.iter().map(|service| service.name.clone()).collect());
            }
        }
    }

    pub fn report(&mut self) -> ReleaseReport {
        let report = self.judge();
        let is_listed = |id: &ObjectId| self.membership.listed.iter().any(|listed| listed.id() == *id);
        let ids: BTreeSet<_> = report.objects.owned.iter().map(|owned| ObjectId::from(&owned.target)).collect();
        let owned: Vec<_> = ids.iter().filter(|id| !is_listed(id)).map(Listed::of).collect();
        if owned == self.owned {
            return report;
        }
        self.owned = owned;
        self.fit_slots();
        self.judge()
    }

    fn judge(&mut self) -> ReleaseReport {
        self.take_membership();
        let now = self.now();
        let is_replay = self.playback().is_some();
        if let Input::Replay(player) = &self.input {
            self.membership = player.membership();
        }
        let Membership { health, listed, objects, record, .. } = &self.membership;
        let mut members = Vec::new();
        for listed in listed.iter().chain(&self.owned) {
            let Some(slot) = self.slots.get_mut(&listed.id()) else { continue };
            let is_due = slot.report.as_ref().is_none_or(|report| now - report.now > REJUDGE);
            if let Some(driver) = slot.driver.as_mut().filter(|_| slot.has_changed || is_due || is_replay) {
                if is_replay {
                    driver.control(Control::Seek(now));
                }
                slot.report = Some(driver.report().into());
                slot.has_changed = false;
            }
            members.extend(slot.report.clone().map(|report| Member::new(report, listed)));
        }
        let freshness = match health {
            Health::Loading => Freshness::Loading,
            Health::Live => Freshness::Live,
            Health::Broken(outage) => Freshness::Stale(outage.clone()),
            Health::Denied(why) => {
                Freshness::Stale(Outage { since: now, why: why.clone(), retry_at: None, throttled: false })
            }
        };
        let report = ReleaseReport::new(self.subject.clone(), record.clone(), freshness, members, now);
        let report = report
            .with_application(self.membership.application.as_ref())
            .with_objects(objects, self.objects.answers(now));
        self.objects.want(&report.objects.lookups);
        let report = report.with_shipment(self.membership.shipment.clone());
        if self.live().is_some_and(|live| live.shipment_expires) && report.has_moved_on() {
            self.forget_shipment();
            return self.judge();
        }
        report
    }

    /// The first report whose feeds have all answered, for commands that look once. A replay's is that of its position.
    pub async fn settled(&mut self) -> ReleaseReport {
        let throttled_until = Instant::now() + THROTTLE_PATIENCE;
        while self.live().is_some() {
            self.take_membership();
            match &self.membership.health {
                Health::Loading => self.advance().await,
                Health::Broken(outage) if outage.throttled && Instant::now() < throttled_until => {
                    let _ = timeout_at(throttled_until, self.advance()).await;
                }
                _ => {
                    let unsettled = watch::Sender::new(self.slots.len());
                    futures::future::join_all(self.slots.values_mut().map(|slot| slot.settle(&unsettled))).await;
                    if !self.take_membership() && !self.settle_objects().await {
                        break;
                    }
                }
            }
        }
        self.report()
    }

    /// Waits for the answers about the other objects. Tells whether they name workloads that have yet to be read.
    async fn settle_objects(&mut self) -> bool {
        let deadline = Instant::now() + OBJECTS_PATIENCE;
        while !self.membership.objects.is_empty() {
            let report = self.report();
            if !report.objects.is_loading || timeout_at(deadline, self.advance()).await.is_err() {
                let is_unread =
                    |member: &Member| member.workload().is_some_and(|it| it.freshness == Freshness::Loading);
                return report.members.iter().any(|member| member.owner.is_some() && is_unread(member));
            }
        }
        false
    }

    /// A settled report, or an error if the owner could not say who is in the release.
    pub async fn first_look(&mut self) -> Result<ReleaseReport> {
        let report = self.settled().await;
        match &self.membership.health {
            Health::Denied(why) => bail!("{why}"),
            Health::Broken(_) if self.membership.listed.is_empty() && report.owner.is_none() => bail!(report.summary()),
            _ => Ok(report),
        }
    }
}
