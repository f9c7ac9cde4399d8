//! The hooks and waves of a sync, in the order in which Argo CD takes them.

use std::collections::BTreeMap;

use crate::rollout::Name;
use crate::rollout::model::application::{Application, OperationState, Resource, SyncStatus};
use crate::text::some_of;

/// Declared from the one that says most of a wave to the one that says least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Failed,
    Running,
    ToCome,
    Done,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Such as `PreSync migrate` or `wave 2`.
    pub label: String,
    pub progress: Progress,
}

fn results(sync: &OperationState) -> impl Iterator<Item = &Resource> {
    sync.sync_result.iter().flat_map(|result| &result.resources)
}

/// Argo CD names a hook only once it has begun, so the hooks to come are missing.
pub fn of(app: &Application, sync: &OperationState) -> Vec<Step> {
    let results: BTreeMap<_, _> = results(sync).map(|result| ((result.id(), &result.hook_type), result)).collect();
    let progress = |result: &Resource| match result.hook_phase {
        phase if phase.has_failed() || result.status == SyncStatus::SyncFailed => Progress::Failed,
        // The last wave is not waited for, and stays `Running` when the sync has ended.
        phase if phase.is_running() && sync.phase.is_running() => Progress::Running,
        _ => Progress::Done,
    };
    let place = |phase: &str| ["PreSync", "Sync", "PostSync", "SyncFail"].iter().position(|it| *it == phase);
    let mut steps = BTreeMap::new();
    for hook in results.values().filter(|result| !result.hook_type.is_empty()) {
        steps.insert((place(&hook.sync_phase), i64::MAX, format!("{} {}", hook.hook_type, hook.name)), progress(hook));
    }
    let no_hook = Name::default();
    let objects = || app.status.resources.iter().filter(|resource| !resource.hook);
    let has_waves = objects().any(|resource| resource.sync_wave != 0);
    for resource in objects() {
        let is_due = resource.status != SyncStatus::Synced && (sync.phase.is_running() || sync.phase.has_failed());
        let untouched = if is_due { Progress::ToCome } else { Progress::Done };
        let own = results.get(&(resource.id(), &no_hook)).map_or(untouched, |result| progress(result));
        let label = if has_waves { format!("wave {}", resource.sync_wave) } else { "apply".into() };
        let wave = steps.entry((place("Sync"), resource.sync_wave, label)).or_insert(own);
        *wave = own.min(*wave);
    }
    steps.into_iter().map(|((.., label), progress)| Step { label, progress }).collect()
}

/// What a running sync waits for, to follow a colon.
pub fn waiting_for(app: &Application, sync: &OperationState) -> String {
    let running: Vec<_> = results(sync).filter(|it| it.hook_phase.is_running() && it.kind != "Namespace").collect();
    let names = some_of(running.iter().map(|it| it.id().reference()));
    let wave =
        |running: &Resource| app.status.resources.iter().find(|it| it.id() == running.id()).map(|it| it.sync_wave);
    let has_waves = app.status.resources.iter().any(|resource| resource.sync_wave != 0);
    match running.first() {
        Some(hook) if !hook.hook_type.is_empty() => format!("waiting for the {} hook {names}", hook.hook_type),
        Some(first) if let (Some(wave), true) = (wave(first), has_waves) => format!("wave {wave} waits for {names}"),
        Some(_) => format!("waiting for {names}"),
        None if sync.message.starts_with("waiting") => sync.message.clone(),
        None => "applying its objects".into(),
    }
}
