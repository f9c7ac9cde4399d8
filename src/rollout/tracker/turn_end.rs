//! What is kept of a revision when another template replaces it, so that it can be diagnosed later.

use std::sync::Arc;

use super::{Freshness, PodState, Snapshot, Tracker, TurnEnd};
use crate::rollout::model::Workload;
use crate::rollout::model::change::Feed;
use crate::rollout::{Time, Uid};

/// How many pods in each state are kept of a turn that has ended.
const SAMPLED_PODS: usize = 8;

impl Tracker {
    /// What is kept of the current revision when its template is replaced. Data that is not live shows nothing.
    pub(super) fn end_of_turn(&self, workload: &Arc<Workload>, now: Time) -> Option<(Uid, TurnEnd)> {
        if self.feeds.freshness(true) != Freshness::Live || !self.feeds.loaded(&Feed::Pods) {
            return None;
        }
        let snapshot = Snapshot::new(self, workload, now);
        let current = snapshot.current()?;
        let steady = current.steady(now);
        let unsteady = current.size.max(current.counts.active()) - steady;
        let sample = (unsteady > 0 || !snapshot.has_completed()).then(|| Arc::new(self.sample(&snapshot)));
        Some((current.uid.clone(), TurnEnd { at: now, steady, unsteady, sample }))
    }

    /// A small copy: the revisions in use, and a few pods in each state with their events.
    fn sample(&self, snapshot: &Snapshot) -> Self {
        let mut sample = Self::new(self.target.clone());
        sample.workload = Some(snapshot.workload.clone());
        sample.journal = self.journal.sample_for(snapshot.current().map(|current| &current.uid));
        for feed in Feed::CORE {
            sample.feeds.finish(&feed);
        }
        // These tell whether the release was at fault.
        if self.feeds.answered(&Feed::OtherPods) {
            sample.feeds.finish(&Feed::OtherPods);
            sample.other_pods = self.other_pods.clone();
            sample.configs = self.configs.clone();
        }
        for revision in snapshot.revisions.iter().filter(|revision| revision.current || !revision.pods.is_empty()) {
            sample.revisions.insert(revision.uid.clone(), revision.object.clone());
            for pod in PodState::ALL.iter().flat_map(|state| revision.pods.with(*state).iter().take(SAMPLED_PODS)) {
                sample.pods_by_revision.entry(revision.pod_key.clone()).or_default().add(pod);
                for event in self.events.of(&pod.uid).iter().filter(|_| revision.current) {
                    sample.events.put(event.clone());
                }
            }
        }
        sample
    }
}
