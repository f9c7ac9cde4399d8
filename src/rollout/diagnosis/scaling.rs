//! Who has been setting `replicas`.

use super::Context;
use crate::rollout::model::Autoscaler;
use crate::rollout::model::change::Feed;
use crate::rollout::tracker::EditKind;
use crate::rollout::{Count, Name, Time};

/// Every HorizontalPodAutoscaler writes under this one name.
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// A change of `replicas` that was seen as it happened.
#[derive(Clone, Copy)]
pub struct Scaling<'a> {
    pub at: Time,
    pub by: Option<&'a Name>,
    pub from: Count,
    pub to: Count,
}

impl Scaling<'_> {
    pub fn is_by_autoscaler(&self) -> bool {
        self.by.is_some_and(|by| by == CONTROLLER_MANAGER)
    }
}

pub fn newest_first<'a>(context: &Context<'a>) -> impl Iterator<Item = Scaling<'a>> + use<'a> {
    context.tracker.journal.edits.iter().rev().filter_map(|edit| match edit.kind {
        EditKind::Scaled { from: Some(from), to } => Some(Scaling { at: edit.at, by: edit.by.as_ref(), from, to }),
        _ => None,
    })
}

/// The one that scales this workload, once `Feed::Autoscalers` has loaded.
pub fn autoscaler<'a>(context: &Context<'a>) -> Option<&'a Autoscaler> {
    let mut all = context.tracker.autoscalers.values().filter(|_| context.has(&Feed::Autoscalers));
    let workload = Some((context.kind(), context.workload.target.name.as_str().into()));
    all.find(|scaler| scaler.scales == workload).map(|scaler| &**scaler)
}
