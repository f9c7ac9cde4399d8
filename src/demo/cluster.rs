//! The simulated cluster: one workload, and everything that acts on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::api::{Api, Identity, decode, stamp};
use super::app::App;
use super::deployment::{Deployment, HISTORY_LIMIT};
use super::nodes::Nodes;
use super::pod::Pod;
use super::replica_set::{Crowding, ReplicaSet};
use super::scenario::{Moment, Release, Scenario};
use super::service::Service;
use crate::rollout::kinds::replica_set::ReplicaSetState;
use crate::rollout::model::Counts;
use crate::rollout::model::change::Feed;
use crate::rollout::model::spec::{ConfigKind, ConfigRef};
use crate::rollout::revisions::settings::SettingsChange;
use crate::rollout::{Count, Time};
use crate::source::Object;

const ARGO: &str = "argocd-controller";

pub struct Cluster {
    pub api: Api,
    pub deployment: Deployment,
    /// Oldest first.
    pub sets: Vec<ReplicaSet>,
    pub nodes: Nodes,
    service: Option<Service>,
    /// Each ConfigMap, with its last write.
    pub configs: BTreeMap<String, (Identity, Time)>,
    /// The latest release, as Git has it, and the field manager that applies it.
    released: Arc<App>,
    releaser: &'static str,
    heals_at: Option<Time>,
}

impl Cluster {
    pub fn new(scenario: &Scenario, now: Time) -> Self {
        let settings = &scenario.deployment;
        let mut api = Api::new(now, settings.namespace());
        let released = Arc::new(App::first(settings.name(), &scenario.pod));
        let releaser = if settings.self_heal.is_some() { ARGO } else { "kubectl" };
        let mut cluster = Self {
            nodes: Nodes::new(&scenario.nodes, &mut api),
            deployment: Deployment::create(&mut api, settings, &released, releaser),
            service: scenario.service.as_ref().map(|it| Service::create(&mut api, settings.name(), &it.selector)),
            api,
            sets: Vec::new(),
            configs: BTreeMap::new(),
            released,
            releaser,
            heals_at: None,
        };
        if settings.kind.controller().is_per_node() {
            cluster.deployment.replicas = cluster.nodes.open().len() as Count;
        }
        cluster.provide_config();
        cluster
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.sets.iter().flat_map(|set| &set.pods)
    }

    pub fn release(&mut self, release: &Release) {
        self.released = Arc::new(self.released.then(release));
        self.heals_at = None;
        self.provide_config();
        self.set_template(self.released.clone(), self.releaser);
    }

    /// The ReplicaSet that `kubectl rollout undo` would choose.
    pub fn previous(&self) -> Option<&ReplicaSet> {
        let template = &self.deployment.app.template;
        self.sets.iter().filter(|set| !set.app.template.same_as(template)).max_by_key(|set| set.revision)
    }

    pub fn undo(&mut self, to: Arc<App>, by: &'static str) {
        let drifts = !to.template.same_as(&self.released.template);
        self.heals_at = self.deployment.settings.self_heal.filter(|_| drifts).map(|delay| self.api.now + delay.0);
        self.set_template(to, by);
    }

    pub fn restart(&mut self, by: &'static str) {
        self.set_template(Arc::new(self.deployment.app.restarted(self.api.now)), by);
    }

    fn set_template(&mut self, app: Arc<App>, by: &'static str) {
        self.deployment.app = app;
        self.deployment.written(&mut self.api, by, &["template"]);
    }

    pub fn set_paused(&mut self, paused: bool, by: &'static str) {
        self.deployment.paused = paused;
        self.deployment.written(&mut self.api, by, &["paused"]);
    }

    pub fn scale(&mut self, replicas: Count) {
        self.deployment.replicas = replicas;
        self.deployment.written(&mut self.api, "kubectl-scale", &["replicas"]);
    }

    pub fn set_strategy(&mut self, change: &super::scenario::StrategyChange) {
        self.deployment.strategy = self.deployment.settings.with_strategy(change).strategy();
        self.deployment.written(&mut self.api, "kubectl-patch", &["strategy"]);
    }

    pub fn change_settings(&mut self, change: &SettingsChange, by: &'static str) {
        let workload = &mut self.deployment;
        workload.replicas = change.replicas.unwrap_or(workload.replicas);
        workload.strategy = change.strategy.unwrap_or(workload.strategy);
        let fields = [change.replicas.map(|_| "replicas"), change.strategy.map(|_| "strategy")];
        workload.written(&mut self.api, by, &Vec::from_iter(fields.into_iter().flatten()));
    }

    fn provide_config(&mut self) {
        if let Some(name) = self.released.config_map.clone().filter(|name| !self.configs.contains_key(&name.0)) {
            self.write_config(&name.0, self.releaser);
        }
    }

    pub fn write_config(&mut self, name: &str, by: &str) {
        let api = &mut self.api;
        let (id, written) =
            self.configs.entry(name.into()).or_insert_with(|| (api.create("ConfigMap", name.into()), api.now));
        *written = api.now;
        let manifest = json!({"metadata": {
            "uid": id.uid, "name": name, "creationTimestamp": stamp(id.created),
            "managedFields": [{"manager": by, "time": stamp(api.now), "fieldsV1": {"f:data": {}}}],
        }});
        let feed = Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, name: name.into() });
        api.put(feed, &id.uid, Object::ConfigMap(decode(&manifest)));
    }

    pub fn reached(&self, moment: Moment) -> bool {
        match moment {
            Moment::RolledOut => self.deployment.complete(),
            Moment::Drained => self.deployment.complete() && self.pods().all(|pod| pod.fact.active()),
            Moment::Deadline => self.deployment.timed_out(),
            Moment::Held => self.deployment.canary.is_held(),
            Moment::Aborted => self.deployment.canary.is_aborted(),
            Moment::Reverted => self.heals_at.is_none(),
        }
    }

    /// When something next happens by itself.
    pub fn wakes(&self) -> Option<Time> {
        let pods = self.sets.iter().filter_map(|set| set.wakes(self.api.now));
        pods.chain(self.controller_wakes()).min()
    }

    fn controller_wakes(&self) -> impl Iterator<Item = Time> {
        let step = self.deployment.canary.wakes.filter(|at| *at > self.api.now);
        [self.deployment.deadline(), step, self.heals_at].into_iter().flatten()
    }

    /// How many containers start again at an instant.
    pub fn restarts_at(&self, instant: Time) -> usize {
        self.pods().filter(|pod| pod.is_backing_off() && pod.due == Some(instant)).count()
    }

    /// Skips what failing pods would only do again and again, up to `end` or until anything else happens.
    pub fn skip_repeats(&mut self, end: Time) {
        let pods = self.pods().filter(|pod| pod.period().is_none()).filter_map(|pod| pod.due);
        let available = self.sets.iter().filter_map(|set| set.next_available(self.api.now));
        let until = pods.chain(available).chain(self.controller_wakes()).fold(end, Time::min);
        for pod in self.sets.iter_mut().flat_map(|set| &mut set.pods) {
            pod.skip_repeats(&mut self.api, until);
        }
    }

    /// Lets every controller do all that it can at this instant.
    pub fn settle(&mut self) {
        if self.heals_at.take_if(|at| *at <= self.api.now).is_some() {
            self.set_template(self.released.clone(), ARGO);
        }
        loop {
            self.run_pods();
            if !self.sync() {
                break;
            }
        }
        if let Some(service) = &self.service {
            service.sync(&mut self.api, &self.sets);
        }
    }

    fn run_pods(&mut self) {
        let mut crowding = Crowding::new();
        for pod in self.sets.iter().flat_map(ReplicaSet::active) {
            *crowding.entry(pod.fact.node.clone()).or_default() += 1;
        }
        for set in &mut self.sets {
            set.pods.iter_mut().for_each(|pod| pod.tend(&mut self.api, &mut self.nodes));
            set.sync(&mut self.api, &crowding);
        }
        for pod in self.sets.iter_mut().flat_map(|set| &mut set.pods) {
            pod.schedule(&mut self.api, &mut self.nodes);
        }
    }

    fn new_set(&self) -> Option<usize> {
        self.sets.iter().position(|set| set.app.template.same_as(&self.deployment.app.template))
    }

    /// One sync of the workload's controller. Tells whether it did anything.
    fn sync(&mut self) -> bool {
        let new = self.new_set();
        new.into_iter().for_each(|new| self.make_newest(new));
        self.report(new);
        self.deployment.settings.simulated().sync(self, new)
    }

    /// Adds a revision with the workload's template and no pods, and gives its index.
    pub fn add_revision(&mut self) -> usize {
        let Deployment { id, app, settings, .. } = &self.deployment;
        let mut set = ReplicaSet::create(&mut self.api, id, app, settings);
        set.revision = self.sets.iter().map(|set| set.revision).max().unwrap_or(0) + 1;
        self.deployment.created_set(&set.id.name, self.api.now);
        self.sets.push(set);
        self.sets.len() - 1
    }

    /// Deletes pods that are not Ready, as rolltop does after an undo.
    pub fn delete_pods(&mut self, is_meant: impl Fn(&Pod) -> bool) {
        let pods = self.sets.iter_mut().flat_map(|set| &mut set.pods);
        for pod in pods.filter(|pod| pod.fact.active() && !pod.fact.ready && is_meant(pod)) {
            pod.delete(&mut self.api);
        }
    }

    pub fn resize(&mut self, at: usize, sizing: ReplicaSetState) {
        let Some(set) = self.sets.get_mut(at) else { return };
        let (from, to) = (std::mem::replace(&mut set.sizing, sizing).size, sizing.size);
        set.publish(&mut self.api);
        if from != to {
            let way = if to > from { "up" } else { "down" };
            let message = format!("Scaled {way} replica set {} from {from} to {to}", set.id.name);
            self.api.tell(&self.deployment.id, None, "ScalingReplicaSet", message);
        }
    }

    /// A ReplicaSet that is used again is renumbered, and takes the Deployment's annotations.
    fn make_newest(&mut self, at: usize) {
        let highest = self.sets.iter().map(|set| set.revision).max().unwrap_or(0);
        let app = &self.deployment.app;
        let stale = |set: &&mut ReplicaSet| set.revision < highest || !Arc::ptr_eq(&set.app, app);
        let Some(set) = self.sets.get_mut(at).filter(stale) else { return };
        if set.revision < highest {
            set.formerly.push(std::mem::replace(&mut set.revision, highest + 1));
        }
        set.app = app.clone();
        set.publish(&mut self.api);
    }

    fn report(&mut self, new: Option<usize>) {
        let new = new.and_then(|at| self.sets.get(at));
        let sum = |count: fn(&Counts) -> Count| self.sets.iter().map(|set| count(&set.counts)).sum();
        let counts = Counts {
            replicas: sum(|counts| counts.replicas),
            updated: new.map_or(0, |set| set.counts.replicas),
            ready: sum(|counts| counts.ready),
            available: sum(|counts| counts.available),
        };
        self.deployment.report(&mut self.api, counts, new.map(|set| (&set.id, set.revision)));
    }

    /// Deletes the empty ReplicaSets beyond the history limit.
    pub fn prune(&mut self, new: Option<usize>) {
        let old = self.sets.iter().enumerate().filter(|(at, _)| Some(*at) != new);
        let mut beyond: Vec<_> = old.map(|(_, set)| set.revision).collect();
        beyond.sort_unstable();
        beyond.truncate(if self.deployment.complete() { beyond.len().saturating_sub(HISTORY_LIMIT) } else { 0 });
        for set in self.sets.extract_if(.., |set| beyond.contains(&set.revision) && set.pods.is_empty()) {
            self.api.remove(Feed::Revisions, &set.id.uid);
        }
    }
}
