//! How a release can break pods that it did not replace: through config that they share, or a migration.

use chrono::TimeDelta;

use crate::rollout::Time;
use crate::rollout::diagnosis::{Context, config};
use crate::rollout::model::difference::Difference;
use crate::rollout::model::{Area, helm_release, last_writer};

/// A release's config and hooks are not suspected of a failure that begins this long after it.
pub const SUSPECT_FOR: TimeDelta = TimeDelta::hours(1);
/// Config is written, and hooks run, within this time of the template's change.
const SAME_RELEASE: TimeDelta = TimeDelta::minutes(10);

/// When the release began, unless that was long before the failure.
fn recent_release(context: &Context, failed: Time) -> Option<Time> {
    let began = context.began().or(context.workload.template_written()).unwrap_or(failed);
    (failed - began < SUSPECT_FOR).then_some(began)
}

/// What the release did beyond replacing its pods.
pub fn find(context: &Context, failed: Time) -> Option<String> {
    let began = recent_release(context, failed)?;
    let previous = context.previous()?;
    let came_with_it = |at: Time| at > previous.created && (at - began).abs() < SAME_RELEASE;
    let shared = config::used_by(&previous.template);
    let mut configs = context.tracker.configs.values().filter(|config| shared.contains(&config.reference));
    if let Some(config) = configs.find(|config| came_with_it(config.written())) {
        return Some(format!("{} changed with the release", config.reference));
    }
    let mut services = context.traffic.services.iter().map(|traffic| &traffic.service);
    if let Some(service) = services.find(|service| service.written.is_some_and(came_with_it)) {
        return Some(format!("Service {} changed with the release", service.name));
    }
    let mut jobs = context.tracker.other_pods.values().filter(|pod| came_with_it(pod.created));
    if let Some(job) = jobs.find_map(|pod| pod.one_off_job()) {
        return Some(format!("Job {job} ran with the release, and may have migrated data"));
    }
    let is_init = |name: &str| context.workload.template.spec.init_containers.iter().any(|init| init.name == name);
    context.changes.iter().find_map(|change| match change {
        // The config itself may be a Secret that cannot be read.
        Difference::Annotation(key) if key.contains("checksum") => {
            Some(format!("the annotation {key} shows that config changed with the release"))
        }
        Difference::Image { container, .. } | Difference::ContainerAdded(container) if is_init(container) => {
            Some(format!("the release changed the init container {container}, which may have migrated data"))
        }
        _ => None,
    })
}

/// Helm and Argo CD run hooks, and often delete them afterwards, so only their own records tell.
pub fn may_have_run_hook(context: &Context, failed: Time) -> bool {
    let workload = &context.workload;
    let writer = last_writer(&workload.writers, Area::Template).map_or("", |writer| writer.manager.as_str());
    let is_managed = helm_release(&workload.annotations).is_some() || writer.starts_with("argocd");
    is_managed && !writer.starts_with("kubectl") && recent_release(context, failed).is_some()
}
