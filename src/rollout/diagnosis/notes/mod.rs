//! What is worth knowing and holds nothing up. Each note is a small rule.

mod advice;
mod capacity;
mod errors;
mod leftovers;
mod never_ran;
mod others;
mod replicas_cut;
mod restarted;
mod sigkill;
mod strategy;
mod traffic;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::rollout::diagnosis::Context;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::rule::NoteRule;
use crate::rollout::model::change::Feed;
use crate::rollout::model::shape::codes;

codes! {
    /// Declared from most to least pressing.
    enum NoteCode {
        Outage = "outage",
        UndoReverted = "undo-reverted",
        ReleaseReverted = "release-reverted",
        BadConfig = "bad-config",
        SyncOff = "sync-off",
        OtherCommit = "other-commit",
        SelfDeadlock = "self-deadlock",
        BelowFloor = "below-floor",
        ReplacedAtOnce = "replaced-at-once",
        ErrorsRose = "errors-rose",
        NoBaseline = "no-baseline",
        SelectorMismatch = "selector-mismatch",
        PortMismatch = "port-mismatch",
        MissingReference = "missing-reference",
        EarlierRunFailed = "earlier-run-failed",
        OrphanedPods = "orphaned-pods",
        Preempted = "preempted",
        NeverRan = "never-ran",
        Restarted = "restarted",
        ReplicasCut = "replicas-cut",
        NodeWasLost = "node-was-lost",
        MemberUndone = "member-undone",
        OutOfSync = "out-of-sync",
        PastGrace = "past-grace",
        Finalizer = "finalizer",
        ConfigNewerThanPods = "config-newer-than-pods",
        Unreadable = "unreadable",
        Displaced = "displaced",
        OldPodsKilled = "old-pods-killed",
        MixedVersions = "mixed-versions",
        ApiWarning = "api-warning",
        Held = "held",
        ManifestDrift = "manifest-drift",
        SelectorOverlap = "selector-overlap",
        NotPermitted = "not-permitted",
        NothingShipped = "nothing-shipped",
        ChangedSinceApply = "changed-since-apply",
        NotChecked = "not-checked",
        ResourceState = "resource-state",
        ClockSkew = "clock-skew",
        Autoscaled = "autoscaled",
        NoHistory = "no-history",
        NoReadinessProbe = "no-readiness-probe",
        MutableTag = "mutable-tag",
    }
}

impl NoteCode {
    /// It matters more than any cause, and is shown first.
    pub fn is_alarm(self) -> bool {
        self <= Self::BadConfig
    }

    /// Somebody should look into it. The other notes only inform.
    pub fn needs_attention(self) -> bool {
        self <= Self::Finalizer && !matches!(self, Self::OtherCommit | Self::NodeWasLost | Self::OutOfSync)
    }

    /// It casts doubt on a rollout that has passed.
    pub fn is_about_a_service(self) -> bool {
        matches!(self, Self::SelectorMismatch | Self::PortMismatch)
    }

    /// True of the workload day in, day out, so kept out of the verdict's lines.
    pub fn is_standing_advice(self) -> bool {
        self >= Self::ApiWarning
    }

    pub fn saying(self, summary: impl Into<String>) -> Note {
        Note { code: self, summary: summary.into() }
    }
}

/// No text in a note changes with the clock alone, so that a tick is never news.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Note {
    pub code: NoteCode,
    pub summary: String,
}

const RULES: &[&dyn NoteRule] = &[
    &capacity::Outage,
    &capacity::BelowFloor,
    &capacity::MixedVersions,
    &capacity::SelfDeadlock,
    &strategy::Held,
    &strategy::ReplacedAtOnce,
    &never_ran::NeverRan,
    &restarted::Restarted,
    &sigkill::OldPodsKilled,
    &others::ReleaseReverted,
    &others::Preempted,
    &others::Displaced,
    &replicas_cut::ReplicasCut,
    &leftovers::Finalizer,
    &leftovers::NodeWasLost,
    &leftovers::PastGrace,
    &leftovers::ConfigNewerThanPods,
    &others::UndoReverted,
    &errors::Errors,
    &traffic::SelectorMismatch,
    &traffic::PortMismatch,
    &traffic::OrphanedPods,
    &advice::SelectorOverlap,
    &advice::ClockSkew,
    &advice::Autoscaled,
    &advice::NoHistory,
    &advice::NoReadinessProbe,
    &advice::MutableTag,
    &advice::Unreadable,
];

/// The most pressing first. Adds the rules' feeds to `needs`.
pub fn find(context: &Context, causes: &[Cause], needs: &mut BTreeSet<Feed>) -> Vec<Note> {
    // They are all about rolling out and serving, which a Job does not do.
    let rules = if context.kind().rolls_out() { RULES } else { &[] };
    needs.extend(rules.iter().flat_map(|rule| rule.needs(context)));
    let mut notes: Vec<_> = rules.iter().filter_map(|rule| rule.find(context, causes)).collect();
    notes.extend(context.tracker.warnings.iter().map(|text| NoteCode::ApiWarning.saying(text)));
    let forbidden: BTreeSet<_> = needs.iter().filter(|feed| context.is_forbidden(feed)).map(Feed::noun).collect();
    if !forbidden.is_empty() {
        let nouns = Vec::from_iter(forbidden).join(" or ");
        notes
            .push(NoteCode::NotPermitted.saying(format!("You may not read {nouns}, so this says less than it could.")));
    }
    notes.sort_by_key(|note| note.code);
    notes
}
