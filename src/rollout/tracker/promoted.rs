//! The current revision of a workload whose status names it by its hash.

use std::sync::Arc;

use super::Tracker;
use crate::rollout::model::promotion::TroubleKind;
use crate::rollout::model::{Revision, Workload};

impl Tracker {
    fn revision_with_hash(&self, workload: &Workload) -> Option<&Arc<Revision>> {
        let hash = &workload.promotion.as_ref()?.current;
        let is_own = |it: &&Arc<Revision>| it.owner.as_ref().is_some_and(|owner| owner.uid == workload.uid);
        self.revisions.values().filter(is_own).find(|it| it.hash == *hash && !self.pruned.contains(&it.uid))
    }

    /// The current revision, or that there is none yet, where the hash decides it. Otherwise the templates do.
    pub(super) fn named_revision(&self) -> Option<Option<&Arc<Revision>>> {
        let workload = self.workload.as_ref()?;
        let (promotion, named) = (workload.promotion.as_ref()?, self.revision_with_hash(workload));
        if promotion.has_reference() || named.is_some_and(|named| named.template.same_as(&workload.template)) {
            return Some(named);
        }
        // A webhook, or a default that rolltop does not know, may make the ReplicaSet's template differ. But the hash
        // is that of the template before while the controller has not read the new one, or refuses it.
        let is_read = workload.observed() && !promotion.has(TroubleKind::InvalidSpec);
        let has_twin = self.own_revisions().iter().any(|it| it.template.same_as(&workload.template));
        named.filter(|it| is_read && !has_twin && it.template.images() == workload.template.images()).map(Some)
    }

    /// A workload whose template is in another object gets its current revision's. Until that revision is known, it
    /// keeps the one that it had.
    pub(super) fn with_referenced_template(&self, workload: Arc<Workload>) -> Arc<Workload> {
        if !workload.promotion.as_ref().is_some_and(|promotion| promotion.has_reference()) {
            return workload;
        }
        let before = self.workload.as_ref().filter(|before| before.uid == workload.uid).map(|before| &before.template);
        match self.revision_with_hash(&workload).map(|revision| &revision.template).or(before) {
            Some(template) => Arc::new(Workload { template: template.clone(), ..Workload::clone(&workload) }),
            None => workload,
        }
    }
}
