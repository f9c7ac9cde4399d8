//! A workload's own pods may clear a release, but only its owner knows what else the release did.

use super::{Member, OwnerStatus};
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Blame, Cause, SUSPECT_FOR};
use crate::rollout::model::release::Record;

/// Settles whether the release is to blame for a cause of its members.
pub fn settle(cause: &mut Cause, all: &[Member], record: Option<&Record>, owner: Option<&OwnerStatus>) {
    if cause.blame <= Blame::Doubted {
        return;
    }
    // The changes to these are what their own pods have cleared.
    let is_cleared = |member: &&Member| member.causes.iter().any(|cause| cause.blame > Blame::Doubted);
    let cleared: Vec<_> = all.iter().filter(is_cleared).collect();
    let is_recent = |began: Time| (cause.since - began).abs() < SUSPECT_FOR;
    let side_effect = match (owner, record) {
        (Some(owner), _) if !owner.since.is_none_or(is_recent) => None,
        (Some(_), Some(record)) => side_effect(record, &cleared),
        (Some(_), None) => Some("its hooks and its other changes were not checked".into()),
        (None, _) if cause.blame == Blame::UpToOwner => return,
        (None, _) => {
            let has_rolled = |member: &&Member| {
                let rollout = member.report.rollout.as_ref().filter(|rollout| rollout.from.is_some());
                rollout.and_then(|rollout| rollout.began()).is_some_and(is_recent)
            };
            let mut others = all.iter().filter(|member| !is_cleared(member));
            others.find(has_rolled).map(|other| format!("the release also changed {}", other.id.reference()))
        }
    };
    match side_effect {
        Some(effect) => cause.doubt_release(&effect),
        None => cause.clear_release(),
    }
}

fn side_effect(record: &Record, cleared: &[&Member]) -> Option<String> {
    record.from?;
    if let Some(hook) = record.members.iter().find(|listed| listed.hook.is_some()) {
        return Some(format!("the release ran the hook {}, which may have migrated data", hook.name));
    }
    let own: Vec<_> = cleared.iter().filter_map(|member| record.change_of(&member.id)).collect();
    let other = record.changes.iter().find(|change| !own.contains(change))?;
    Some(format!("the release also changed {} {}", other.kind, other.name))
}
