//! The patches of `kubectl argo rollouts` (pkg/kubectl-argo-rollouts/cmd), each with tests that the plugin's lack.

use chrono::SecondsFormat;
use serde_json::{Value, json};

use crate::rollout::Time;
use crate::rollout::kinds::edit::{Advance, Destination, Edit, GuardedPatch};
use crate::rollout::model::Workload;
use crate::rollout::model::patch::op;
use crate::rollout::model::promotion::{Promotion, Style, TemplateSource};

const WORKLOAD_GENERATION: &str = "/metadata/annotations/rollout.argoproj.io~1workload-generation";

fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// In the order in which they are sent.
pub fn patches(workload: &Workload, promotion: &Promotion, edit: &Edit) -> Vec<GuardedPatch> {
    let same_object = || vec![op("test", "/metadata/uid", &workload.uid)];
    let same_spec = || {
        let template = match &promotion.source {
            TemplateSource::Own(template) => op("test", "/spec/template", template.json()),
            TemplateSource::Reference { generation, .. } => {
                op("test", WORKLOAD_GENERATION, generation.map(|generation| generation.to_string()))
            }
        };
        // A test for null passes on what is absent.
        [same_object(), vec![template, op("test", "/spec/paused", promotion.written_pause)]].concat()
    };
    let same_stable = || op("test", "/status/stableRS", &promotion.stable);
    let same_release =
        || [same_spec(), vec![same_stable(), op("test", "/status/currentPodHash", &promotion.current)]].concat();
    let patch = |to, tests: Vec<Value>, writes: Vec<Value>| GuardedPatch { to, operations: [tests, writes].concat() };
    let paused = |paused: bool| op("add", "/spec/paused", paused);
    vec![match edit {
        // Pausing is safe whatever has landed.
        Edit::Paused(true) => patch(Destination::Workload, same_object(), vec![paused(true)]),
        Edit::Paused(false) => patch(Destination::Workload, same_spec(), vec![paused(false)]),
        Edit::Restart(at) => patch(Destination::Workload, same_spec(), vec![op("add", "/spec/restartAt", stamp(*at))]),
        Edit::Template { template, resume } => {
            let tests = [same_spec(), vec![same_stable()]].concat();
            let TemplateSource::Reference { kind, name, generation } = &promotion.source else {
                let writes =
                    [op("replace", "/spec/template", template)].into_iter().chain(resume.then(|| paused(false)));
                return vec![patch(Destination::Workload, tests, writes.collect())];
            };
            // The plugin writes to `/spec/template` of a PodTemplate too, which has no such field.
            let (api, plural, path) = match kind.as_str() {
                "PodTemplate" => ("/api/v1", "podtemplates", "/template"),
                "ReplicaSet" => ("/apis/apps/v1", "replicasets", "/spec/template"),
                _ => ("/apis/apps/v1", "deployments", "/spec/template"),
            };
            let unedited = vec![op("test", "/metadata/generation", generation)];
            let undo = patch(
                Destination::Other { api, plural, name: name.clone() },
                unedited,
                vec![op("replace", path, template)],
            );
            let resumed = resume.then(|| patch(Destination::Workload, same_object(), vec![paused(false)]));
            return [patch(Destination::Workload, tests, Vec::new()), undo].into_iter().chain(resumed).collect();
        }
        Edit::Advance(Advance::Abort) => {
            patch(Destination::Status, same_release(), vec![op("add", "/status/abort", true)])
        }
        Edit::Advance(Advance::SkipSteps(hash)) => {
            let after_undo = || [same_object(), vec![op("test", "/status/currentPodHash", hash)]].concat();
            let mut tests = if *hash == promotion.current { same_release() } else { after_undo() };
            // Skipping clears an abort, so one that came after the preview must stop it.
            tests.extend((*hash == promotion.current).then(|| op("test", "/status/abort", promotion.written_abort)));
            patch(Destination::Status, tests, vec![op("add", "/status/promoteFull", true)])
        }
        Edit::Advance(Advance::Promote) => {
            let mut tests = same_release();
            tests.extend(
                promotion.pause.map(|pause| op("test", "/status/pauseConditions/0/startTime", stamp(pause.since))),
            );
            let mut writes = vec![json!({"op": "remove", "path": "/status/pauseConditions"})];
            if matches!(promotion.style, Style::Canary(_)) && !promotion.steps.is_empty() {
                tests.push(op("test", "/status/currentStepIndex", promotion.step));
            }
            if promotion.is_step_inconclusive {
                let next = (promotion.step + 1).min(promotion.steps.len());
                writes
                    .extend([op("add", "/status/controllerPause", false), op("add", "/status/currentStepIndex", next)]);
            }
            patch(Destination::Status, tests, writes)
        }
    }]
}
