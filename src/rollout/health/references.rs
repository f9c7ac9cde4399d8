//! What a pod template names and the cluster lacks. The running pods do not notice, and the next one cannot start.

use super::{Context, Health, Seen, Trouble};
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::object::Reference;
use crate::rollout::model::{ObjectId, meta};

/// `has_pods` is false for a CronJob or a workload at 0. A CSI driver keeps some Secrets only while a pod runs, so
/// for those only what the release deleted counts.
pub fn health(context: &Context, id: &ObjectId, needs: &[Reference], has_pods: bool) -> Option<Health> {
    let mut worst = None;
    for need in needs {
        let lookup = need.lookup(&id.namespace);
        let needed = lookup.id.clone();
        let is_deleted = context.deletes(&needed);
        // A member that is missing is told of by itself.
        if !is_deleted && (!has_pods || context.asks_for(&needed)) {
            continue;
        }
        let seen = if is_deleted { context.get(lookup) } else { context.get_if_permitted(lookup) };
        let since = match seen {
            Seen::Absent => None,
            // A claim stays while a pod uses it, and no other pod may.
            Seen::Found(object) if object.deleted_at.is_some() && need.kind == "PersistentVolumeClaim" => {
                meta::time(object.deleted_at)
            }
            Seen::Unknown(why) => {
                worst = worst.filter(|it| matches!(it, Health::Trouble(_))).or(Some(Health::Unknown(why)));
                continue;
            }
            _ => continue,
        };
        let fate = match (is_deleted, since) {
            (true, _) => "this release deleted",
            (false, Some(_)) => "is being deleted",
            (false, None) => "does not exist",
        };
        // Charts' Jobs make passwords and certificates, which no manifest shows. So only a retry is surely at fault.
        if !is_deleted && since.is_none() && context.has_jobs && !context.changes_nothing() {
            let text =
                format!("The next pod of {id} needs {needed}, which does not exist. A Job may be meant to make it");
            worst.get_or_insert(Health::Warning(NoteCode::MissingReference, text));
            continue;
        }
        if let Some(Health::Trouble(first)) = &mut worst {
            first.evidence.push(format!("it also needs {needed}, which {fate}"));
            continue;
        }
        let code = match need.kind.as_str() {
            "ServiceAccount" => CauseCode::MissingServiceAccount,
            "PersistentVolumeClaim" => CauseCode::VolumeClaim,
            _ => CauseCode::MissingConfig,
        };
        let summary = format!("The next pod of {id} cannot start: it needs {needed}, which {fate}");
        let fix = "Put it back, or take it out of the pod template. Do not restart the pods until then.";
        let trouble = Trouble::new(code, State::Degraded, summary, fix);
        worst = Some(Health::Trouble(Trouble { lacks: Some(needed), since, ..trouble }));
    }
    worst
}
