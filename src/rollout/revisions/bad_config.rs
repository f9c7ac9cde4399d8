//! An edit of a ConfigMap or Secret that a release failed with. An undo leaves it in place.

use super::RolloutResult;
use super::history::RevisionInfo;
use crate::command::Command;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::diagnosis::{Context, config};
use crate::rollout::model::difference::{self, Difference};
use crate::rollout::model::spec::ConfigRef;
use crate::rollout::model::{Area, RevisionNumber, Writer, last_writer};
use crate::text::some_of;

#[derive(Clone, Debug)]
pub struct BadConfig {
    pub configs: Vec<ConfigRef>,
    /// The revision whose pods failed with them.
    pub failed: RevisionNumber,
    /// That revision changed nothing else in its containers.
    pub is_only_suspect: bool,
    /// That revision is no longer the current one.
    pub is_undone: bool,
    /// The command that restores them, if Helm wrote them.
    pub rollback: Option<Command>,
    /// One of them was last written by hand, and not by Helm.
    pub is_by_hand: bool,
}

impl BadConfig {
    pub(super) fn find(context: &Context, revisions: &[RevisionInfo], causes: &[Cause]) -> Option<Self> {
        let current = revisions.iter().find(|revision| revision.current)?;
        let (failed, older) = if current.came_by_undo {
            let undone = revisions.iter().find(|revision| revision.undone)?;
            let in_the_app = !matches!(undone.result, Some(RolloutResult::Failed(Some(code))) if !code.is_in_the_app());
            (
                Some(undone).filter(|undone| in_the_app && undone.result != Some(RolloutResult::Completed))?,
                context.current()?,
            )
        } else {
            (causes.iter().any(|cause| cause.code.is_in_the_app()).then_some(current)?, context.previous()?)
        };
        let mut configs = config::untested(context, older);
        // An edit after the undo is the repair. So is one that came with it: Helm's rollback writes the config first.
        let came_with_failure = |edited, undo| edited <= undo && edited - failed.began_about <= undo - edited;
        configs.retain(|config| {
            failed.current
                || current.began.or(current.resized).is_some_and(|undo| came_with_failure(config.written(), undo))
        });
        let is_metadata = |change: &Difference| !change.is_in_spec();
        (!configs.is_empty()).then(|| Self {
            configs: configs.iter().map(|config| config.reference.clone()).collect(),
            failed: failed.number,
            is_only_suspect: difference::between(&older.template, &failed.template).iter().all(is_metadata),
            is_undone: !failed.current,
            rollback: config::rollback(context, &configs),
            is_by_hand: configs.iter().filter_map(|it| last_writer(&it.writers, Area::Data)).any(Writer::is_a_person),
        })
    }

    /// What an undo leaves behind.
    pub fn warning(&self) -> String {
        let (names, will) = (some_of(&self.configs), if self.is_only_suspect { "will" } else { "may" });
        if let Some(command) = &self.rollback {
            return format!(
                "An undo does not restore {names}, so any new pod {will} fail. Undo the whole Helm release: {command}"
            );
        }
        format!(
            "An undo does not restore {names}. No pod has started well since its last edit, so any new pod {will} fail \
             as those of revision {} did. Restore it, and restart nothing until then.",
            self.failed
        )
    }

    /// Once the undo has been made.
    pub fn note(&self) -> Option<Note> {
        self.is_undone.then(|| NoteCode::BadConfig.saying(self.warning()))
    }
}
