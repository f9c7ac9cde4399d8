//! Which query serves each feed, narrowed on the server as far as the API allows.
//!
//! A new feed is one arm of the `match` below. Paging, liveness and sharing among workloads come with it.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use super::watch::{Field, Query, Subscription, Updates};
use super::{ApiError, Failure, Link, Resource, logs};
use crate::rollout::Target;
use crate::rollout::kinds::registry::{ANALYSIS_LABEL, with_revision_variant};
use crate::rollout::model::LockKind;
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::model::diff::{self, FieldChange, RenamedConfig};
use crate::rollout::model::spec::{ConfigKind, Selector};
use crate::source::{Clock, Delivery, Object};

const QUOTAS: Resource = Resource("/api/v1", "resourcequotas");
const LIMIT_RANGES: Resource = Resource("/api/v1", "limitranges");
const LEASES: Resource = Resource("/apis/coordination.k8s.io/v1", "leases");
const CLAIMS: Resource = Resource("/api/v1", "persistentvolumeclaims");
pub(super) const AUTOSCALERS: Resource = Resource("/apis/autoscaling/v2", "horizontalpodautoscalers");
pub(super) const SERVICES: Resource = Resource("/api/v1", "services");
const ANALYSIS_RUNS: Resource = Resource("/apis/argoproj.io/v1alpha1", "analysisruns");
const ENDPOINT_SLICES: Resource = Resource("/apis/discovery.k8s.io/v1", "endpointslices");
/// The pods that take room on a node.
const TAKING_ROOM: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

/// Stamps changes with the server's time and hands them on.
#[derive(Clone)]
pub struct ChangeSender {
    pub deliveries: mpsc::Sender<Delivery>,
    pub clock: Clock,
}

impl ChangeSender {
    pub async fn send(&self, change: Change<Object>) {
        // Once nobody listens, the task that sends is about to be stopped.
        let _ = self.deliveries.send(Delivery { at: self.clock.now(), change }).await;
    }
}

/// One feed of one workload.
pub struct FeedTask {
    pub feed: Feed,
    pub link: Link,
    pub target: Target,
    /// The workload's.
    pub selector: Arc<Selector>,
    pub sender: ChangeSender,
}

impl FeedTask {
    /// Runs until it is dropped. Workloads that ask for the same, or for much the same, share a watch.
    pub async fn run(self: Box<Self>) {
        let here = |resource| Query::new(resource, Some(&self.target.namespace));
        let named = |resource, name: &str| here(resource).with(Field::Name, name);
        let selected = |resource| here(resource).selected_by(&self.selector);
        // Events have no watch cache, so each list and each new watch of them is work for etcd.
        let events = |field, value, updates| here(Resource::EVENTS).with(field, value).updates(updates).long_lived();
        match &self.feed {
            // It comes from `follow`, or from the list, since it decides the selector.
            Feed::Workload => {}
            // The driver adds it.
            Feed::Check => {}
            Feed::Revisions => {
                let (kind, resource) = (self.target.kind, Resource::revisions_of(self.target.kind));
                let query = if kind.rolls_out() {
                    selected(resource).small_pages()
                } else {
                    named(resource, &self.target.name)
                };
                with_revision_variant!(kind, |wrap| self.watch(query, |object| Object::Revision(wrap(object))).await);
            }
            Feed::Pods => self.watch(selected(Resource::PODS), Object::Pod).await,
            Feed::Events => self.watch(events(Field::Type, "Warning", Updates::All), Object::Event).await,
            Feed::EventsOf(name) => self.watch(events(Field::InvolvedObject, name, Updates::None), Object::Event).await,
            Feed::EventBacklog => self.watch(events(Field::Type, "Normal", Updates::None), Object::Event).await,
            Feed::Nodes => self.watch(Query::new(Resource::NODES, None), Object::Node).await,
            Feed::Neighbours => {
                self.watch(Query::new(Resource::PODS, None).fields(TAKING_ROOM), Object::Neighbour).await
            }
            Feed::OtherPods => self.watch(here(Resource::PODS), Object::OtherPod).await,
            Feed::LimitRanges => self.watch(here(LIMIT_RANGES).long_lived(), Object::LimitRange).await,
            Feed::Locks(LockKind::Lease) => self.watch(here(LEASES), Object::Lease).await,
            Feed::Locks(LockKind::ConfigMap) => {
                self.watch(here(Resource::CONFIG_MAPS).metadata_only().long_lived(), Object::OwnedConfigMap).await;
            }
            Feed::Quotas => self.watch(here(QUOTAS).long_lived(), Object::Quota).await,
            Feed::Claims => self.watch(here(CLAIMS).long_lived(), Object::Claim).await,
            Feed::Autoscalers => self.watch(here(AUTOSCALERS).long_lived(), Object::Autoscaler).await,
            Feed::Analyses(hash) => {
                let match_labels = [(ANALYSIS_LABEL.into(), hash.clone())].into();
                let runs = here(ANALYSIS_RUNS).selected_by(&Selector { match_labels, ..Selector::default() });
                self.watch(runs, Object::Analysis).await;
            }
            Feed::Services => self.watch(here(SERVICES), Object::Service).await,
            Feed::Endpoints(service) => {
                let match_labels = [("kubernetes.io/service-name".into(), service.clone())].into();
                let slices = here(ENDPOINT_SLICES).selected_by(&Selector { match_labels, ..Selector::default() });
                self.watch(slices, Object::EndpointSlice).await;
            }
            Feed::Config(config) => {
                let metadata = |resource| named(resource, &config.name).metadata_only().long_lived();
                match config.kind {
                    ConfigKind::ConfigMap => self.watch(metadata(Resource::CONFIG_MAPS), Object::ConfigMap).await,
                    ConfigKind::Secret => self.watch(metadata(Resource::SECRETS), Object::Secret).await,
                }
            }
            // The reads are boxed, since thousands of tasks that only watch would each keep room for them.
            Feed::ConfigDiff(renamed) => {
                self.answer(Box::pin(self.config_diff(renamed)).await.map(Object::ConfigDiff)).await
            }
            Feed::LogSample(log) => Box::pin(self.sample_log(log)).await,
            // A namespace's own users may get it, but not list or watch it.
            Feed::Namespace => {
                let read =
                    Box::pin(self.link.client.get_metadata(Resource::NAMESPACES, None, &self.target.namespace)).await;
                self.answer(read.map(Object::Namespace)).await;
            }
            Feed::Log(log) => {
                self.answer(Box::pin(logs::tail(&self.link, &self.target.namespace, log)).await.map(Object::Log)).await
            }
        }
    }

    async fn watch<T: DeserializeOwned + Clone + Send + Sync + 'static>(
        &self,
        query: Query,
        wrap: impl Fn(Box<T>) -> Object,
    ) {
        let mut subscription = Box::pin(Subscription::new(&self.link, &self.target, query)).await;
        loop {
            self.send(subscription.next().await.map(|object| wrap(Box::new(object)))).await;
        }
    }

    async fn config_diff(&self, RenamedConfig { from, to }: &RenamedConfig) -> Result<Vec<FieldChange>, ApiError> {
        let resource = if to.kind == ConfigKind::Secret { Resource::SECRETS } else { Resource::CONFIG_MAPS };
        let get = |name| self.link.client.get::<serde_json::Value>(resource, &self.target.namespace, name);
        let (old, new) = futures::future::try_join(get(from.as_str()), get(to.name.as_str())).await?;
        [&old, &new].into_iter().for_each(crate::secret::learn_object);
        let changes = diff::objects(&old, &new);
        let in_data = changes.iter().filter(|change| change.path.fields().next() != Some("metadata"));
        Ok(in_data.map(FieldChange::from).collect())
    }

    /// For a feed that is read once.
    async fn answer(&self, read: Result<Object, ApiError>) {
        match read {
            Ok(object) => self.send(Update::Put(object)).await,
            Err(error) if error.failure == Failure::Forbidden => return self.send(Update::Denied(error.message)).await,
            Err(_) => {}
        }
        self.send(Update::Listed).await;
    }

    pub(super) async fn send(&self, update: Update<Object>) {
        self.sender.send(Change::Feed(self.feed.clone(), update)).await;
    }
}
