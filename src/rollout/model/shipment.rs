//! What was meant to be shipped: the deploy command's run, and how the cluster differs from the file. No secret value is
//! in here, so it can be shown and recorded.

use serde::{Deserialize, Serialize};

use super::diff::FieldChange;
use super::meta::Stamp;
use super::shape::api_shape;
use super::{Name, ObjectId, RevisionNumber, Uid};

api_shape! {
    struct Shipment {
        run: Option<CommandRun>,
        mismatches: Vec<Mismatch>,
        /// What was there once the command had ended and the file was compared. Reports from before that do not count.
        after: Option<Marks>,
        after_time: Option<Stamp>,
        /// The user has just deployed, so a rollback in its place is a failure.
        is_expected: bool,
    }
    struct CommandRun {
        /// Such as `helm upgrade`. Its arguments may hold secrets.
        name: Name,
        phase: Phase,
        /// How it failed, such as `exited with 1`.
        reason: String,
        /// The last lines that it printed, if it failed.
        message: String,
        /// Helm stores a new revision whenever it succeeds.
        makes_a_revision: bool,
        /// It is meant to go back to an earlier revision.
        goes_back: bool,
        /// None until rolltop has looked, and started it.
        before: Option<Marks>,
    }
    /// Which revision of everything was in the cluster at one moment.
    struct Marks { revision: Option<Name>, workloads: Vec<Mark> }
    struct Mark { id: ObjectId, uid: Uid, generation: i64, revision: Option<Uid>, number: Option<RevisionNumber> }
    /// An object of the file that the cluster does not show as it is written.
    struct Mismatch { id: ObjectId, #[serde(rename = "type")] kind: MismatchKind, fields: Vec<FieldChange> }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Running,
    Succeeded,
    Failed,
    /// rolltop ended it, because the rollout had failed.
    Stopped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MismatchKind {
    #[default]
    NotApplied,
    GoneBack,
    Absent,
    /// It was applied, and then changed.
    Changed,
    Unread,
}

impl Shipment {
    pub fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.phase == Phase::Running)
    }

    /// Whether the release need not exist: the command may yet create it, or its absence is the command's failure.
    pub fn excuses_absence(&self) -> bool {
        let was_seen = self.after.as_ref().is_some_and(|after| after.revision.is_some());
        self.run.as_ref().is_some_and(|run| run.phase != Phase::Succeeded || run.makes_a_revision || was_seen)
    }

    pub fn unapplied(&self) -> impl Iterator<Item = &Mismatch> {
        self.mismatches.iter().filter(|mismatch| mismatch.is_unapplied())
    }
}

impl Mismatch {
    pub fn is_unapplied(&self) -> bool {
        self.kind <= MismatchKind::Absent
    }
}

impl Marks {
    pub fn of(&self, id: &ObjectId) -> Option<&Mark> {
        self.workloads.iter().find(|mark| mark.id == *id)
    }
}
