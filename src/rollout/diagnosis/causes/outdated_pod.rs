//! `outdated-pod`: the controller waits for a broken pod of an older revision to be Ready before it will replace it.

use chrono::TimeDelta;

use super::{Cause, CauseCode, Severity, node, patience};
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::pod::Pod;
use crate::text::some_of;

/// How long past its probes' allowance a pod that shows no error may still be starting.
const QUIET_START: TimeDelta = TimeDelta::seconds(30);

pub struct OutdatedPod;

impl WorkloadRule for OutdatedPod {
    fn find(&self, context: &Context) -> Option<Cause> {
        let current = context.current().filter(|_| !context.progress.awaited_old_pods.is_empty())?;
        let mut pods = context.kind().controller().outdated_pods(context, current);
        // Deleting a pod on a lost node only leaves it terminating. `node-lost` tells of it.
        pods.retain(|pod| !node::is_on_lost_node(context, pod));
        let first = pods.first()?;
        let revision = context.revision_of_pod(first)?;
        let names: Vec<_> = pods.iter().map(|pod| pod.name.clone()).collect();
        let (has, it) = if pods.len() == 1 { ("has", "it") } else { ("have", "them") };
        let summary = format!(
            "{} still {has} revision {} and will not be replaced: the controller first waits for {it} to be Ready.",
            some_of(&names),
            revision.number
        );
        let delete = commands::kubectl(context, &["delete", "pod"]).with(&names);
        let fix = format!("Delete {it}, with u in the dashboard; claims and their data stay. {delete}");
        let since = first.readiness_since().max(context.began().unwrap_or_default());
        let probes =
            revision.template.spec.all_containers().flat_map(|(_, c)| c.startup_probe.iter().chain(&c.readiness_probe));
        let allowed = probes.map(patience::allowance).max().unwrap_or_default() + QUIET_START;
        let is_broken = shows_an_error(first) || context.now - first.readiness_since() > allowed;
        let cause = Cause { pods: names, is_old: true, ..Cause::new(CauseCode::OutdatedPod, since, summary, fix) };
        Some(cause.noting([format!("{} is {}", first.name, first.status())]).severity(if is_broken {
            Severity::Blocking
        } else {
            Severity::Waiting
        }))
    }
}

fn shows_an_error(pod: &Pod) -> bool {
    let mut containers = pod.containers.iter();
    pod.unscheduled.is_some()
        || containers.any(|it| it.restarts > 1 || it.waiting().is_some_and(|waiting| !waiting.is_normal()))
}
