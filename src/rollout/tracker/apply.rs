//! How each change alters what the Tracker knows.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::journal::CurrentRevision;
use super::{Health, Journal, LogSamples, MarkKind, PodHistory, Store, Tracker};
use crate::rollout::model::change::{Change, Fact, Feed, Update};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::template::Template;
use crate::rollout::model::{Counts, Revision, Workload};
use crate::rollout::{Count, Time, Uid};

const MAX_WARNINGS: usize = 50;

impl Tracker {
    pub fn apply(&mut self, change: Change, now: Time) {
        let affects_pods = !matches!(&change, Change::Feed(feed, _) if !Feed::CORE.contains(feed));
        match change {
            Change::Feed(_, Update::Put(Fact::Event(event))) if !self.may_be_ours(&event.name) => {}
            Change::Feed(feed, update) => self.update(feed, update, now),
            Change::Contact(outage) => self.feeds.contact = outage,
            Change::Caption(text) => self.caption = text,
            Change::OwnServices(names) => self.own_services = Some(names),
            Change::Skew(seconds) => self.skew = seconds,
            Change::Warning(text) if self.warnings.len() >= MAX_WARNINGS || self.warnings.contains(&text) => {}
            Change::Warning(text) => self.warnings.push(text),
        }
        if affects_pods {
            self.count_pods(now);
        }
    }

    fn update(&mut self, feed: Feed, update: Update<Fact>, now: Time) {
        // A gap or a new list counts too, since it may hide a change.
        if self.feeds.answered(&feed) && Feed::CORE.contains(&feed) {
            self.journal.last_change = Some(now);
        }
        if matches!(feed, Feed::LogSample(_)) {
            self.log_samples.has_begun |= matches!(update, Update::Listing | Update::Put(_));
            self.log_samples.is_forbidden |= matches!(update, Update::Denied(_));
        }
        match update {
            Update::Listing => self.feeds.begin(feed.clone(), self.uids(&feed)),
            Update::Listed => self.feeds.finish(&feed).iter().for_each(|uid| self.remove(&feed, uid, now)),
            Update::Put(fact) => self.put(&feed, fact, now),
            Update::Gone(uid) => self.remove(&feed, &uid, now),
            Update::Unreadable { uid, name } => self.feeds.unreadable(&feed, uid, name),
            Update::Denied(why) => self.feeds.set(feed.clone(), Health::Denied(why)),
            Update::Broken(outage) => self.feeds.broken(feed.clone(), outage),
            Update::Closed => {
                self.uids(&feed).iter().for_each(|uid| self.remove(&feed, uid, now));
                if let Feed::Log(log) = &feed {
                    self.logs.remove(log);
                }
                self.feeds.forget(&feed);
            }
        }
        if matches!(feed, Feed::Workload | Feed::Revisions) {
            self.follow_generation();
        }
        // Revisions that own their pods also count them, which spares this work for each of thousands of pods.
        let counts_changed = feed == Feed::Pods && self.revisions.values().next().is_some_and(|it| !it.owns_pods());
        if counts_changed || matches!(feed, Feed::Workload | Feed::Revisions) {
            self.observe(now);
        }
    }

    fn observe(&mut self, now: Time) {
        let Some(workload) = self.workload.clone().filter(|_| self.feeds.loaded(&Feed::Revisions)) else { return };
        let available = |revision: &Revision| match self.pods_by_revision.get(&revision.pod_key) {
            Some(pods) if !revision.owns_pods() => {
                pods.by_availability(workload.min_ready, now).iter().map(|(pods, _)| pods.len() as Count).sum()
            }
            _ => revision.status.available,
        };
        let revisions = self.own_revisions();
        let current = self.current_revision().map(|revision| CurrentRevision {
            object: revision.clone(),
            available: available(revision),
            is_youngest: revisions.iter().all(|other| other.created <= revision.created),
        });
        self.journal.observe(&workload, current, now);
    }

    fn put(&mut self, feed: &Feed, fact: Fact, now: Time) {
        fn keep<T>(store: &mut Store<T>, uid: Uid, item: T) -> Uid {
            store.insert(uid.clone(), Arc::new(item));
            uid
        }
        let uid = match fact {
            Fact::Workload(workload) => self.put_workload(workload, now),
            Fact::Revision(set) => {
                // One that left the selector may come back.
                self.pruned.remove(&set.uid);
                let uid = keep(&mut self.revisions, set.uid.clone(), set);
                if let Some(workload) = self.workload.clone().filter(|workload| workload.promotion.is_some()) {
                    self.put_workload(workload, now);
                }
                uid
            }
            Fact::Pod(pod) => self.put_pod(pod),
            Fact::Node(node) => keep(&mut self.nodes, node.uid.clone(), node),
            Fact::Neighbour(pod) => keep(&mut self.neighbours, pod.uid.clone(), pod),
            Fact::OtherPod(pod) => keep(&mut self.other_pods, pod.uid.clone(), pod),
            Fact::LimitRange(range) => keep(&mut self.limit_ranges, range.uid.clone(), range),
            Fact::Lock(lock) => keep(&mut self.locks, lock.uid.clone(), lock),
            Fact::Quota(quota) => keep(&mut self.quotas, quota.uid.clone(), quota),
            Fact::Claim(claim) => keep(&mut self.claims, claim.uid.clone(), claim),
            Fact::Namespace(namespace) => self.namespace.insert(namespace).uid.clone(),
            Fact::Autoscaler(scaler) => keep(&mut self.autoscalers, scaler.uid.clone(), scaler),
            Fact::Analysis(analysis) => keep(&mut self.analyses, analysis.uid.clone(), analysis),
            Fact::Service(service) => keep(&mut self.services, service.uid.clone(), service),
            Fact::EndpointSlice(slice) => keep(&mut self.endpoint_slices, slice.uid.clone(), slice),
            Fact::Config(config) => {
                let is_recreated = self.feeds.loaded(feed) && !self.configs.contains_key(&config.reference);
                self.journal.config_seen(&config, is_recreated);
                let uid = config.uid.clone();
                self.configs.insert(config.reference.clone(), config);
                uid
            }
            Fact::Event(event) => {
                let is_telling = event.warning || event.reason == "Pulling";
                let pod = self.pods.get(&event.object).filter(|pod| is_telling || pod.deletion.is_some());
                let pod = pod.map(|pod| pod.uid.clone()).and_then(|uid| self.take_pod(&uid));
                self.events.put(Arc::new(event));
                if let Some(pod) = pod {
                    self.add_pod(Arc::unwrap_or_clone(pod));
                }
                return;
            }
            Fact::Check(run) => return self.checks.add(run, now),
            Fact::LogSample(sample) => {
                if let Feed::LogSample(log) = feed {
                    let current = self.current_revision().map(|revision| revision.uid.clone());
                    self.log_samples.add(log, sample, current.as_ref());
                }
                return;
            }
            Fact::ConfigDiff(fields) => {
                if let Feed::ConfigDiff(renamed) = feed {
                    self.config_diffs.insert(renamed.clone(), fields);
                }
                return;
            }
            Fact::Log(lines) => {
                if let Feed::Log(log) = feed {
                    self.logs.insert(log.clone(), lines);
                }
                return;
            }
        };
        self.feeds.seen(feed, &uid);
    }

    /// Whether a template was in use before. Its revision may also be there because its watch is ahead of the workload's.
    fn has_had(&self, template: &Template) -> bool {
        let all = self.own_revisions();
        let is_new = |it: &Revision| {
            let is_latest = all.iter().all(|other| other.number <= it.number && other.created <= it.created);
            is_latest && it.formerly.is_empty() && self.journal.turn_of(it).is_none()
        };
        all.iter().any(|revision| revision.template.same_as(template) && !is_new(revision))
    }

    fn put_workload(&mut self, workload: Arc<Workload>, now: Time) -> Uid {
        let workload = self.with_referenced_template(workload);
        match self.workload.clone().filter(|before| before.uid == workload.uid) {
            Some(before) => {
                if !before.template.same_as(&workload.template) && !before.template.spec.containers.is_empty() {
                    let end = self.end_of_turn(&before, now);
                    let returning = self.has_had(&workload.template);
                    self.log_samples = LogSamples::default();
                    self.journal.template_changed(&before, &workload, end, returning, now);
                    self.pod_history.mark(now, if returning { MarkKind::Undo } else { MarkKind::Release });
                }
                self.journal.spec_changed(&before, &workload, now);
            }
            // The same name with another UID is another workload, with no past.
            None => {
                self.journal = Journal::starting_from(&workload, now);
                self.pod_history = PodHistory::default();
            }
        }
        self.feeds.select(&workload.selector);
        self.deleted = None;
        self.workload.insert(workload).uid.clone()
    }

    fn put_pod(&mut self, mut pod: Pod) -> Uid {
        if let Some(before) = self.take_pod(&pod.uid) {
            pod.remember(&before);
        }
        self.add_pod(pod)
    }

    pub(super) fn add_pod(&mut self, mut pod: Pod) -> Uid {
        self.assign_revision(&mut pod);
        pod.note_events(self.events.of(&pod.uid));
        let key = pod.key();
        if let Some(key) = &key {
            self.pod_starts.note(key, &pod);
            // The pods of a revision share one copy of what is equal in them.
            match self.admitted.get_key_value(key) {
                Some((known, spec)) if *spec == pod.admitted => {
                    pod.owner = Some(known.owner.clone());
                    pod.admitted = spec.clone();
                }
                _ => drop(self.admitted.insert(key.clone(), pod.admitted.clone())),
            }
        }
        let pod = Arc::new(pod);
        if let Some(key) = key {
            self.pods_by_revision.entry(key).or_default().add(&pod);
        }
        self.pods.insert(pod.uid.clone(), pod.clone());
        pod.uid.clone()
    }

    pub(super) fn take_pod(&mut self, uid: &Uid) -> Option<Arc<Pod>> {
        let pod = self.pods.remove(uid)?;
        if let Some(Entry::Occupied(mut sorted)) = pod.key().map(|key| self.pods_by_revision.entry(key)) {
            sorted.get_mut().remove(&pod);
            if sorted.get().is_empty() {
                self.admitted.remove(&sorted.remove_entry().0);
            }
        }
        Some(pod)
    }

    fn drop_pruned(&mut self) {
        let has_pods =
            |uid: &Uid| self.revisions.get(uid).is_some_and(|it| self.pods_by_revision.contains_key(&it.pod_key));
        let emptied: Vec<_> = self.pruned.extract_if(.., |uid| !has_pods(uid)).collect();
        for uid in emptied {
            // One that is deleted comes back at once under the same name, if it has the workload's template.
            if let Some(gone) = self.revisions.remove(&uid)
                && self.revisions.values().all(|other| other.name != gone.name)
            {
                self.events.forget_revision(&gone.name);
            }
        }
    }

    fn uids(&self, feed: &Feed) -> Vec<Uid> {
        match feed {
            Feed::Workload => self.workload.iter().map(|workload| workload.uid.clone()).collect(),
            Feed::Revisions => self.revisions.keys().cloned().collect(),
            Feed::Pods => self.pods.keys().cloned().collect(),
            Feed::Nodes => self.nodes.keys().cloned().collect(),
            Feed::Neighbours => self.neighbours.keys().cloned().collect(),
            Feed::OtherPods => self.other_pods.keys().cloned().collect(),
            Feed::LimitRanges => self.limit_ranges.keys().cloned().collect(),
            Feed::Locks(kind) => {
                self.locks.values().filter(|lock| lock.kind == *kind).map(|lock| lock.uid.clone()).collect()
            }
            Feed::Quotas => self.quotas.keys().cloned().collect(),
            Feed::Claims => self.claims.keys().cloned().collect(),
            Feed::Namespace => self.namespace.iter().map(|namespace| namespace.uid.clone()).collect(),
            Feed::Autoscalers => self.autoscalers.keys().cloned().collect(),
            Feed::Analyses(hash) => {
                self.analyses.values().filter(|it| it.hash == hash).map(|it| it.uid.clone()).collect()
            }
            Feed::Services => self.services.keys().cloned().collect(),
            Feed::Endpoints(service) => {
                let slices = self.endpoint_slices.values().filter(|slice| slice.service == service);
                slices.map(|slice| slice.uid.clone()).collect()
            }
            Feed::Config(config) => self.configs.get(config).iter().map(|config| config.uid.clone()).collect(),
            Feed::Events
            | Feed::EventsOf(_)
            | Feed::EventBacklog
            | Feed::Log(_)
            | Feed::LogSample(_)
            | Feed::ConfigDiff(_)
            | Feed::Check => Vec::new(),
        }
    }

    fn remove(&mut self, feed: &Feed, uid: &Uid, now: Time) {
        self.feeds.seen(feed, uid);
        if self.outlives_deletion(feed, uid) {
            self.deleted = self.deleted.or((*feed == Feed::Workload).then_some(now));
            return;
        }
        match feed {
            Feed::Workload => {
                if self.workload.take_if(|workload| workload.uid == *uid).is_some() {
                    self.deleted = Some(now);
                }
            }
            Feed::Revisions => {
                if let Some(set) = self.revisions.get_mut(uid).map(Arc::make_mut) {
                    set.size = 0;
                    set.status = Counts::default();
                    self.pruned.insert(uid.clone());
                }
                let known: BTreeSet<_> = self.revisions.values().map(|revision| &revision.pod_key).collect();
                self.pod_starts.retain(|key| known.contains(key) || self.pods_by_revision.contains_key(key));
                self.journal.forget(uid);
                self.drop_pruned();
            }
            Feed::Pods => {
                if let Some(pod) = self.take_pod(uid) {
                    self.journal.pod_left = Some(now);
                    self.keep_life(&pod, now);
                    self.journal.departures.add(&pod, now);
                }
                self.drop_pruned();
            }
            Feed::Nodes => drop(self.nodes.remove(uid)),
            Feed::Neighbours => drop(self.neighbours.remove(uid)),
            Feed::OtherPods => drop(self.other_pods.remove(uid)),
            Feed::LimitRanges => drop(self.limit_ranges.remove(uid)),
            Feed::Locks(_) => drop(self.locks.remove(uid)),
            Feed::Quotas => drop(self.quotas.remove(uid)),
            Feed::Claims => drop(self.claims.remove(uid)),
            Feed::Namespace => self.namespace = None,
            Feed::Autoscalers => drop(self.autoscalers.remove(uid)),
            Feed::Analyses(_) => drop(self.analyses.remove(uid)),
            Feed::Services => drop(self.services.remove(uid)),
            Feed::Endpoints(_) => drop(self.endpoint_slices.remove(uid)),
            Feed::Config(_) => self.configs.retain(|_, config| config.uid != *uid),
            // Events outlive their expiry.
            Feed::Events
            | Feed::EventsOf(_)
            | Feed::EventBacklog
            | Feed::Log(_)
            | Feed::LogSample(_)
            | Feed::ConfigDiff(_)
            | Feed::Check => {}
        }
    }
}
